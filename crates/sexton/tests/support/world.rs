//! The planner, with a cluster that a test can change and a controller's memory.

use std::sync::Arc;

use serde_json::{Value, json};
use sexton_api::input::SourceFile;
use sexton_api::resource;
use sexton_api::snapshot::Snapshot;
use sexton_api::wire;
use sexton_api::wire::Encoded;
use sexton_core::budget::Budget;
use sexton_core::clocks::Sighting;
use sexton_core::model::{self, Object, PodKey, Projection};
use sexton_core::plan::{Decision, Inputs, Plan, plan};
use sexton_core::policy::PodPolicy;
use sexton_core::time::Time;

use super::objects::{Pod, noon};

pub(crate) struct World {
    pub(crate) snapshot: Snapshot,
    pub(crate) policies: Vec<Arc<PodPolicy>>,
    pub(crate) budgets: Vec<Arc<Budget>>,
    pub(crate) once: bool,
    filter: Projection,
}

pub(crate) fn source(text: &str) -> Vec<SourceFile> {
    vec![SourceFile { name: "test".into(), text: text.into() }]
}

/// `name Verdict Reason` for each pod, in the plan's order, under one policy at noon.
pub(crate) fn verdicts(spec: &str, pods: impl IntoIterator<Item = Pod>) -> Vec<String> {
    World::new(&super::policy(spec), pods).verdicts(noon())
}

impl World {
    pub(crate) fn new(policies: &str, objects: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let loaded = resource::load(&source(policies), Some("shop"));
        assert!(!loaded.has_errors(), "{:#?}", loaded.diagnostics);
        let mut filter = Projection::default();
        for checked in &loaded.resources {
            checked.widen(&mut filter);
        }
        let items: Value = objects.into_iter().map(Into::into).collect();
        let list = json!({"kind": "List", "items": items}).to_string();
        Self {
            snapshot: Snapshot::read(&source(&list), &filter).unwrap(),
            policies: loaded
                .resources
                .iter()
                .filter_map(|it| it.pod_policy(&[]))
                .map(Arc::new)
                .collect(),
            budgets: loaded.resources.iter().filter_map(resource::Checked::budget).collect(),
            once: false,
            filter,
        }
    }

    pub(crate) fn with(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        for object in objects {
            let resource =
                model::Resource::all().find(|it| wire::type_of(*it).1 == object["kind"]).unwrap();
            self.snapshot.cluster.insert(
                wire::decode(resource, Encoded::Json(&object.to_string()), &self.filter).unwrap(),
            );
        }
        self
    }

    /// Changes a pod as a watch would report it at `now`.
    pub(crate) fn see(&mut self, pod: Pod, now: Time) {
        let object = wire::decode(
            model::Resource::Pods,
            Encoded::Json(&Value::from(pod).to_string()),
            &self.filter,
        )
        .unwrap();
        let Object::Pod(pod) = object.clone() else { panic!("not a pod") };
        let before = match self.snapshot.cluster.insert(object) {
            Some(Object::Pod(before)) => Some(before),
            _ => None,
        };
        self.snapshot.clocks.observe(Sighting {
            pod: &pod,
            before: before.as_deref(),
            now,
            watching_since: Time::MIN,
            restart_window: self.policies.iter().filter_map(|policy| policy.restart_window()).max(),
        });
    }

    pub(crate) fn delete(&mut self, PodKey { namespace, name }: &PodKey) {
        self.snapshot.cluster.remove(model::Resource::Pods, namespace, name).unwrap();
    }

    pub(crate) fn inputs(&self, now: Time) -> Inputs<'_> {
        self.snapshot.inputs(&self.policies, &self.budgets, now, self.once)
    }

    pub(crate) fn plan(&self, now: Time) -> Plan {
        plan(self.inputs(now))
    }

    pub(crate) fn verdicts(&self, now: Time) -> Vec<String> {
        let line = |Decision { pod, judgement, .. }: &Decision| match judgement.verdict.reason() {
            "Matched" | "NotYetDue" => format!("{} {}", pod.name, judgement.verdict.kind()),
            reason => format!("{} {} {reason}", pod.name, judgement.verdict.kind()),
        };
        self.plan(now).decisions.iter().map(line).collect()
    }

    /// From when the one matching pod is due.
    pub(crate) fn due(&self, now: Time) -> Option<Time> {
        self.plan(now).decisions.first().map(|decision| decision.judgement.found.due())
    }

    /// Settles the ledger, plans, and reserves every removal, as the gate would.
    pub(crate) fn reserve(&mut self, now: Time) -> Vec<Decision> {
        self.snapshot.settle(now);
        let mut removals = self.plan(now).decisions;
        removals.retain(Decision::removes);
        for removal in &removals {
            self.snapshot.ledger.as_mut().unwrap().reserve(removal, &self.snapshot.cluster, now);
        }
        removals
    }
}
