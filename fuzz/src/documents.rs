//! The readers of whole files, and the planners on what they accept.

use std::sync::Arc;

use sexton_api::input::SourceFile;
use sexton_api::resource::{self, Checked, ConfigFile, Loaded, SchedulerConfig};
use sexton_api::snapshot::Snapshot;
use sexton_compat::import::Document;
use sexton_core::model::Projection;
use sexton_core::node;
use sexton_core::pod::plan;
use sexton_core::pod::policy::Privilege;
use sexton_core::time::Time;

const POLICIES: [&str; 3] = [
    include_str!("../examples/policies/tidy.yaml"),
    include_str!("../examples/nodes/general.yaml"),
    include_str!("../examples/nodes/elastic.yaml"),
];
const CLUSTER: [&str; 2] = [
    include_str!("../examples/snapshots/pods.json"),
    include_str!("../examples/snapshots/elastic.yaml"),
];

fn source(input: &[u8]) -> Option<SourceFile> {
    SourceFile::from_reader("input".into(), input, 1 << 30).ok()
}

fn sources(texts: &[&str]) -> Vec<SourceFile> {
    texts.iter().filter_map(|it| source(it.as_bytes())).collect()
}

fn everything() -> Projection {
    let mut filter = Projection::default();
    filter.want_placement();
    filter
}

/// All that comes out is valid, and removes nothing.
pub(crate) fn import(input: &[u8]) {
    let Some(Ok(documents)) = source(input).map(|it| Document::all_in(&it)) else { return };
    for made in sexton_compat::import::import(documents).resources {
        let loaded = resource::load(&sources(&[&made.to_string()]), None);
        assert!(!loaded.has_errors(), "{made}: {:?}", loaded.diagnostics);
        assert!(made["kind"] == "Budget" || made["spec"]["dryRun"] == true, "{made}");
    }
}

/// Whatever is accepted can be planned with.
pub(crate) fn policy(input: &[u8]) {
    thread_local! {
        static SNAPSHOT: Option<Snapshot> = Snapshot::read(&sources(&CLUSTER), &everything()).ok();
    }
    let Some(source) = source(input) else { return };
    let _ = (ConfigFile::read(&source), SchedulerConfig::read(&source));
    let loaded = resource::load(&[source], Some("seeds"));
    assert!(loaded.has_errors() || loaded.resources.iter().all(|it| it.resource.is_some()));
    SNAPSHOT.with(|snapshot| {
        let Some(snapshot) = snapshot else { unreachable!("the example snapshot is sound") };
        plan_with(snapshot, &loaded);
    });
}

/// Whatever is accepted can be planned for.
pub(crate) fn snapshot(input: &[u8]) {
    thread_local! {
        static LOADED: Loaded = resource::load(&sources(&POLICIES), None);
    }
    if let Some(Ok(snapshot)) = source(input).map(|it| Snapshot::read(&[it], &everything())) {
        LOADED.with(|loaded| plan_with(&snapshot, loaded));
    }
}

fn plan_with(snapshot: &Snapshot, Loaded { resources, .. }: &Loaded) {
    let now = Time::from_unix_seconds(1_798_200_000);
    let of_pods = resources.iter().filter_map(|it| it.pod_policy(&Privilege::ALL));
    let of_pods: Vec<_> = of_pods.map(Arc::new).collect();
    let of_nodes: Vec<_> = resources.iter().filter_map(Checked::node_policy_or_claim).collect();
    let budgets: Vec<_> = resources.iter().filter_map(Checked::budget).collect();
    let inputs = snapshot.inputs(&of_pods, &budgets, now, true);
    for decision in plan::plan(inputs).decisions {
        assert!(!decision.judgement.message(now).is_empty());
    }
    if let Some(nodes) = &snapshot.nodes {
        node::plan(nodes.inputs(inputs, &of_nodes, true));
    }
}
