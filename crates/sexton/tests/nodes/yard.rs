//! The node planner over a cluster of JSON objects, with stand-ins for all that acts on its plans.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use sexton_api::resource::{self, Checked};
use sexton_api::snapshot::Snapshot;
use sexton_api::state::Stored;
use sexton_core::fit::LEAVING_TAINT;
use sexton_core::ledger::Ledger;
use sexton_core::model::Projection;
use sexton_core::node::{
    self, Answer, InventorySource, Marks, NodeClocks, NodeLedger, Plan, Planner, Progress,
    Provider, Retirement, Step, Succession, marks,
};
use sexton_core::pause::Pause;
use sexton_core::plan;
use sexton_core::time::{Duration, Time};

use super::cloud::Cloud;
use crate::support::objects::{self, ago, condition, merge, noon};
use crate::support::resource;
use crate::support::world::source;

/// A Ready node with four cores, 40 days old, of the pool that its name starts with.
pub(super) fn node(name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "uid": format!("uid-{name}"), "creationTimestamp": ago("40d"), "labels": {"pool": &name[..1]}},
        "spec": {"providerID": format!("lab://{name}")},
        "status": {
            "allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"},
            "conditions": [condition("Ready", "True", ago("40d"))],
            "nodeInfo": {"kubeletVersion": "v1.33.4-eks-1", "osImage": "Lab OS 1"},
        },
    })
}

/// `a0`, `a1` and so on.
pub(super) fn nodes(pool: &str, count: usize) -> Vec<Value> {
    (0..count).map(|index| node(&format!("{pool}{index}"))).collect()
}

/// A Ready pod of the Deployment that its name starts with.
pub(super) fn pod(name: &str, node: &str, cpu: &str) -> objects::Pod {
    let containers =
        json!([{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": cpu}}}]);
    let pod = objects::pod(name).of(name.split('-').next().unwrap());
    pod.with(json!({"spec": {"nodeName": node, "containers": containers}}))
}

pub(super) fn with(mut object: Value, patch: Value) -> Value {
    merge(&mut object, patch);
    object
}

/// What makes a pod one that the scheduler has had no node for, since then.
pub(super) fn unschedulable(since: Time) -> Value {
    let scheduled =
        with(condition("PodScheduled", "False", since), json!({"reason": "Unschedulable"}));
    json!({"spec": {"nodeName": null}, "status": {"phase": "Pending", "conditions": [scheduled]}})
}

pub(super) fn unready(status: &str, since: Time) -> Value {
    json!({"status": {"conditions": [condition("Ready", status, since)]}})
}

/// A NodePolicy for the pool of its name. Its provider is a webhook, unless `spec` names one.
pub(super) fn policy(pool: &str, spec: &str) -> String {
    let provider = if spec.contains("provider") {
        ""
    } else {
        ", provider: {webhook: {url: 'http://localhost'}}"
    };
    resource(
        "NodePolicy",
        pool,
        &format!("selector: {{matchLabels: {{pool: {pool}}}}}, {spec}{provider}"),
    )
}

pub(super) fn budget(spec: &str) -> String {
    resource("Budget", "nodes", &format!("target: Nodes, {spec}"))
}

pub(super) fn at_once(max: &str) -> String {
    budget(&format!("limits: [{{max: {max}}}]"))
}

pub(super) struct Yard {
    pub(super) objects: Vec<Value>,
    pub(super) now: Time,
    pub(super) ledger: NodeLedger,
    pub(super) pause: Option<Pause>,
    /// What the provider says. A node that it takes is gone at once.
    pub(super) provider: Box<dyn FnMut(&Retirement) -> Answer>,
    /// What is merged into a taken node to make its successor. With null there is none.
    pub(super) successor: Value,
    /// What has happened, as times and lines such as `taken a0`.
    pub(super) history: Vec<(Time, String)>,
    /// What launches nodes.
    pub(super) cloud: Cloud,
    resources: Vec<Checked>,
    pod_ledger: Ledger,
    clocks: NodeClocks,
}

impl Yard {
    pub(super) fn new(resources: &str, objects: impl IntoIterator<Item = Value>) -> Self {
        let mut yard = Self {
            objects: objects.into_iter().collect(),
            now: noon(),
            ledger: NodeLedger::default(),
            pause: None,
            provider: Box::new(|_| Answer::Taken),
            successor: Value::Null,
            history: Vec::new(),
            cloud: Cloud::default(),
            resources: Vec::new(),
            pod_ledger: Ledger::default(),
            clocks: NodeClocks::default(),
        };
        yard.apply(resources);
        yard
    }

    pub(super) fn and(mut self, objects: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        self.objects.extend(objects.into_iter().map(Into::into));
        self
    }

    /// Replaces the policies and budgets.
    pub(super) fn apply(&mut self, resources: &str) {
        let loaded = resource::load(&source(resources), None);
        self.resources = loaded.resources;
        let is_sound = |it: &Checked| it.resource.is_some() || it.identity.name == "broken";
        assert!(self.resources.iter().all(is_sound), "{:#?}", loaded.diagnostics);
    }

    pub(super) fn get(&mut self, name: &str) -> &mut Value {
        self.objects.iter_mut().find(|it| it["metadata"]["name"] == name).unwrap()
    }

    pub(super) fn patch(&mut self, name: &str, patch: Value) {
        merge(self.get(name), patch);
    }

    pub(super) fn delete(&mut self, name: &str) {
        self.objects.retain(|it| it["metadata"]["name"] != name && it["spec"]["nodeName"] != name);
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let mut filter = Projection::default();
        filter.want_placement();
        for resource in self.resources.iter().filter_map(|it| it.resource.as_ref()) {
            resource.widen(&mut filter);
        }
        let list = json!({"kind": "List", "items": self.objects}).to_string();
        let mut snapshot = Snapshot::read(&source(&list), &filter).unwrap();
        (snapshot.ledger, snapshot.pause) = (Ok(self.pod_ledger.clone()), self.pause.clone());
        let state = snapshot.nodes.as_mut().unwrap();
        (state.ledger, state.clocks) = (Ok(self.ledger.clone()), self.clocks.clone());
        for policy in self.resources.iter().filter_map(Checked::node_policy) {
            match policy.source() {
                Some(source @ InventorySource::Offerings(_)) => {
                    drop(state.inventories.insert(source, self.cloud.inventory()))
                }
                source => drop(source.inspect(|source| state.look_for(source))),
            }
        }
        snapshot
    }

    pub(super) fn with_inputs<T>(
        &self,
        snapshot: &Snapshot,
        work: impl FnOnce(node::Inputs<'_>) -> T,
    ) -> T {
        let policies: Vec<_> =
            self.resources.iter().filter_map(Checked::node_policy_or_claim).collect();
        let budgets: Vec<_> = self.resources.iter().filter_map(Checked::budget).collect();
        let pods = snapshot.inputs(&[], &budgets, self.now, false);
        work(snapshot.nodes.as_ref().unwrap().inputs(pods, &policies, false))
    }

    pub(super) fn plan(&self) -> Plan {
        self.with_inputs(&self.snapshot(), node::plan)
    }

    /// `name Verdict Rule Reason` for each node, in the plan's order.
    pub(super) fn verdicts(&self) -> Vec<String> {
        let line = |node::Decision { node, judgement, .. }: &node::Decision| {
            let line =
                format!("{} {} {}", node.meta.name, judgement.verdict.kind(), judgement.reason);
            match judgement.verdict.reason() {
                "Matched" | "NotYetDue" => line,
                reason => format!("{line} {reason}"),
            }
        };
        self.plan().decisions.iter().map(line).collect()
    }

    pub(super) fn removals(&self) -> Vec<String> {
        let removals = self.plan().decisions.into_iter().filter(node::Decision::removes);
        removals.map(|it| it.node.meta.name.to_string()).collect()
    }

    pub(super) fn message(&self, node: &str) -> String {
        let decision = self.plan().decisions.into_iter().find(|it| it.node.meta.name == node);
        decision.unwrap().judgement.message(self.now)
    }

    /// `name Stage` for each retirement.
    pub(super) fn stages(&self) -> Vec<String> {
        self.ledger.retirements().iter().map(|it| format!("{} {}", it.node, it.stage)).collect()
    }

    /// The rest of each line of the history that starts with this word.
    pub(super) fn all(&self, word: &str) -> Vec<String> {
        self.history
            .iter()
            .filter_map(|(_, line)| Some(line.strip_prefix(word)?.trim().into()))
            .collect()
    }

    pub(super) fn when(&self, line: &str) -> Time {
        self.history.iter().find(|(_, it)| it == line).unwrap_or_else(|| panic!("no {line}")).0
    }

    pub(super) fn skip(&mut self, length: &str) {
        self.now = self.now + length.parse::<Duration>().unwrap();
    }

    /// A round a second.
    pub(super) fn run(&mut self, seconds: usize) -> &mut Self {
        for _ in 0..seconds {
            self.round();
        }
        self
    }

    pub(super) fn run_until(&mut self, stage: &str) {
        for _ in 0..120 {
            if self.stages().iter().any(|it| it == stage) {
                return;
            }
            self.round();
        }
        panic!("never {stage}: {:?} {:?}", self.verdicts(), self.history);
    }

    /// What the controller does in one turn, and then a second passes.
    pub(super) fn round(&mut self) {
        self.tend_the_cloud();
        let (mut snapshot, now) = (self.snapshot(), self.now);
        let state = snapshot.nodes.as_mut().unwrap();
        self.clocks.review(&state.fleet, &snapshot.cluster, now);
        state.clocks = self.clocks.clone();
        snapshot.ledger.as_mut().unwrap().settle(&snapshot.cluster, now, |_, _| true);
        self.pod_ledger = snapshot.ledger.clone().unwrap();
        let plan = self.with_inputs(&snapshot, node::plan);
        let planner = Planner { from_files: false, instance: "preview" };
        self.evict(&snapshot, &plan);
        for progress in &plan.drains.progress {
            progress
                .renewal
                .as_ref()
                .inspect(|it| self.ledger.renew(&progress.retirement.uid, it, planner, now));
            self.take(progress);
        }
        for decision in plan.decisions.iter().filter(|it| it.removes()) {
            self.ledger.reserve(decision, planner, now);
            self.history.push((now, format!("began {}", decision.node.meta.name)));
        }
        self.launch(&plan);
        self.ledger.forget_old(&plan, planner, now);
        let mut ledger = self.ledger.clone();
        let steering = self.with_inputs(&snapshot, |inputs| ledger.steer(&plan, inputs));
        self.ledger = ledger;
        for (name, is_due) in steering {
            self.taint(&name, marks::DUE_TAINT, is_due.then_some("PreferNoSchedule"));
        }
        // What is stored must be all that the next round needs.
        self.ledger = NodeLedger::from_config_map(&self.ledger.to_config_map("")).unwrap();
        self.skip("1s");
    }

    pub(super) fn taint(&mut self, node: &str, key: &str, effect: Option<&str>) {
        let Some(node) = self.objects.iter_mut().find(|it| it["metadata"]["name"] == node) else {
            return;
        };
        let others =
            node["spec"]["taints"].as_array().into_iter().flatten().filter(|it| it["key"] != key);
        node["spec"]["taints"] =
            others.cloned().chain(effect.map(|it| json!({"key": key, "effect": it}))).collect();
    }

    fn mark(&mut self, node: &str, wanted: Marks) {
        self.taint(node, LEAVING_TAINT, (wanted != Marks::None).then_some("NoSchedule"));
        let label = (wanted == Marks::Unlisted).then_some(marks::UNLISTED_VALUE);
        self.patch(node, json!({"metadata": {"labels": {marks::UNLISTED_LABEL: label}}}));
        let now = self.get(node);
        let (is_cordoned, is_own) = (
            now["spec"].get("unschedulable") == Some(&json!(true)),
            now.pointer("/metadata/annotations")
                .is_some_and(|it| it.get(marks::CORDONED).is_some()),
        );
        let cordon = |on: bool| json!({"metadata": {"annotations": {marks::CORDONED: on.then_some("Expired")}}, "spec": {"unschedulable": on.then_some(true)}});
        match wanted {
            Marks::None if is_own => self.patch(node, cordon(false)),
            Marks::Tainted | Marks::Unlisted if !is_cordoned => self.patch(node, cordon(true)),
            _ => {}
        }
    }

    fn take(&mut self, Progress { retirement: before, step, warning, .. }: &Progress) {
        let (name, now) = (before.node.as_str(), self.now);
        self.ledger.record(&before.uid, step, now);
        self.history.extend(warning.iter().map(|it| (now, format!("warned {name}: {it}"))));
        let recorded = self.ledger.retirements().iter().find(|it| it.uid == before.uid).cloned();
        let answer = match step {
            Step::Mark(marks) => return self.mark(name, *marks),
            Step::BackOut(setback) => {
                return self.history.push((now, format!("undone {name}: {}", setback.why)));
            }
            Step::TimeOut(setback) => {
                return self.history.push((now, format!("overdue {name}: {}", setback.why)));
            }
            Step::HandOver { .. } => (self.provider)(recorded.as_ref().unwrap()),
            Step::Withdraw if matches!(before.provider, Provider::Webhook(_)) => {
                Answer::Unknown("who knows".into())
            }
            Step::Withdraw => Answer::Withdrawn,
            _ => return,
        };
        self.ledger.answer(&recorded.unwrap(), &answer, before.in_doubt, now);
        if answer != Answer::Taken {
            return self.history.push((now, format!("asked {name}")));
        }
        self.history.push((now, format!("taken {name}")));
        self.mark(name, Marks::None);
        let mut successor = self.get(name).clone();
        self.delete(name);
        if let (Step::HandOver { target: Some(target), .. }, false) = (step, self.cloud.is_idle) {
            self.discard(target);
        }
        if !self.successor.is_null() && before.succession != Succession::LaunchFirst {
            let name = format!("{name}+");
            merge(
                &mut successor,
                json!({"metadata": {"name": name, "uid": name, "creationTimestamp": now}}),
            );
            self.objects.push(with(successor, self.successor.clone()));
        }
    }

    /// An evicted pod is gone at once, and its replacement is Ready where the planner found room.
    fn evict(&mut self, snapshot: &Snapshot, plan: &Plan) {
        let of_rules = self.resources.iter().filter_map(|it| it.pod_policy(&[]).map(Arc::new));
        let policies: Vec<_> = of_rules.chain(plan.drains.policies.iter().cloned()).collect();
        let (removals, places) = self.with_inputs(snapshot, |inputs| {
            let mut removals =
                plan::plan(plan::Inputs { policies: &policies, ..inputs.pods }).decisions;
            removals.retain(plan::Decision::removes);
            let draining = plan.drains.progress.iter().filter(|_| !removals.is_empty());
            let draining = draining.filter_map(|it| it.retirement.node_in(inputs.fleet));
            let places = draining.flat_map(|node| node::explain(inputs, node).pods);
            let places: BTreeMap<_, _> =
                places.map(|it| (it.pod.name.clone(), it.destination)).collect();
            (removals, places)
        });
        for removal in removals {
            self.pod_ledger.reserve(&removal, &snapshot.cluster, self.now);
            let (name, action) = (removal.pod.name.as_str(), removal.judgement.action);
            self.history.push((self.now, format!("{} {name}", action.to_string().to_lowercase())));
            let node = places.get(name).cloned().flatten().filter(|it| !it.starts_with("new "));
            let (successor, now) = (format!("{name}+"), self.now);
            if node.is_none() {
                self.patch(name, unschedulable(now));
            }
            let metadata = json!({"name": successor, "uid": successor, "creationTimestamp": now});
            self.patch(name, json!({"metadata": metadata, "spec": {"nodeName": node}}));
        }
    }
}
