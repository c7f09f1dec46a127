//! The example clusters and policies, and the planners on them.

use std::sync::Arc;

use serde_json::{Value, json};
use sexton_api::input::SourceFile;
use sexton_api::resource::{self, Checked, Loaded};
use sexton_api::snapshot::Snapshot;
use sexton_core::model::Projection;
use sexton_core::node;
use sexton_core::pod::plan;
use sexton_core::pod::policy::Privilege;
use sexton_core::time::Time;

const POLICIES: [&str; 4] = [
    include_str!("../examples/policies/tidy.yaml"),
    include_str!("../examples/policies/budgets.yaml"),
    include_str!("../examples/nodes/general.yaml"),
    include_str!("../examples/nodes/elastic.yaml"),
];
const PODS: &str = include_str!("../examples/snapshots/pods.json");
pub(crate) const NODES: &str = include_str!("../examples/snapshots/elastic.yaml");

thread_local! {
    pub(crate) static CLUSTER: Snapshot = {
        let Some(snapshot) = read(&[PODS, NODES]) else { unreachable!("the examples are sound") };
        snapshot
    };
    pub(crate) static LOADED: Loaded = resource::load(&sources(&POLICIES), None);
}

pub(crate) fn now() -> Time {
    Time::from_unix_seconds(1_798_200_000)
}

pub(crate) fn source(input: &[u8]) -> Option<SourceFile> {
    SourceFile::from_reader("input".into(), input, 1 << 30).ok()
}

pub(crate) fn sources(texts: &[&str]) -> Vec<SourceFile> {
    texts.iter().filter_map(|it| source(it.as_bytes())).collect()
}

pub(crate) fn everything() -> Projection {
    let mut filter = Projection::default();
    filter.want_placement();
    filter
}

pub(crate) fn read(texts: &[&str]) -> Option<Snapshot> {
    Snapshot::read(&sources(texts), &everything()).ok()
}

pub(crate) fn load(kind: &str, spec: &Value) -> Loaded {
    let object = json!({"apiVersion": sexton_api::API_VERSION, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    resource::load(&sources(&[&object.to_string()]), None)
}

/// Gives the UIDs of the pods that are to go.
pub(crate) fn plan_with(snapshot: &Snapshot, Loaded { resources, .. }: &Loaded) -> Vec<String> {
    let of_pods = resources.iter().filter_map(|it| it.pod_policy(&Privilege::ALL));
    let of_pods: Vec<_> = of_pods.map(Arc::new).collect();
    let of_nodes: Vec<_> = resources.iter().filter_map(Checked::node_policy_or_claim).collect();
    let budgets: Vec<_> = resources.iter().filter_map(Checked::budget).collect();
    let inputs = snapshot.inputs(&of_pods, &budgets, now(), true);
    if let Some(nodes) = &snapshot.nodes {
        node::plan(nodes.inputs(inputs, &of_nodes, true));
    }
    let decisions = plan::plan(inputs).decisions;
    assert!(decisions.iter().all(|it| !it.judgement.message(now()).is_empty()));
    let going = decisions.iter().filter(|it| matches!(it.judgement.verdict, plan::Verdict::Remove));
    going.map(|it| it.pod.uid.to_string()).collect()
}
