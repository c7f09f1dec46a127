//! Explaining what has gone.

use fixtures::policy;
use serde_json::{Value, json};
use sexton_api::state::Stored;
use sexton_core::history::{History, Removal};
use sexton_core::time::Duration;

use crate::support::command::offline;
use crate::support::sandbox::{Sandbox, until};

const STORED: &str = "crates/sexton/tests/watching/stored/history-1.json";
const EVICTED: &str = "rules: [{name: evicted, status: [Evicted]}]";

#[test]
fn a_removed_pod_is_explained_from_the_cluster_and_from_a_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.dead_pod("db-0");
    let uid = sandbox.pods()[0]["metadata"]["uid"].clone();
    sandbox.with_policies(&["run", "--once", "--dry-run"], &policy(EVICTED)).ok();
    assert_eq!(sandbox.state("history"), Value::Null);
    sandbox.with_policies(&["run", "--once"], &policy(EVICTED)).ok();

    let explain = ["explain", "pod/db-0", "-o", "json"];
    let gone = sandbox.sexton(&explain).ok().json();
    assert_eq!(
        json!([gone["status"], gone["object"]["uid"], gone["decisions"]]),
        json!(["Gone", uid, []])
    );
    let fields = ["policy", "rule", "action", "outcome", "status", "owner", "node"]
        .map(|key| &gone["removals"][0][key]);
    assert_eq!(
        json!(fields),
        json!(["p", "evicted", "Delete", "Removed", "Evicted", "Pod/db-0", "node-0"])
    );
    let snapshot = sandbox.sexton(&["snapshot"]).ok().stdout;
    assert_eq!(
        offline(&[&explain[..], &["--snapshot", "-"]].concat(), &snapshot).ok().json()["removals"],
        gone["removals"]
    );
    offline(&[&explain[..], &["--snapshot", "-", "-n", "other"]].concat(), &snapshot)
        .fails(1, "no removal of it is on record");

    // Its successor has the same name, and another controller takes it.
    sandbox.dead_pod("db-0");
    let living = sandbox.sexton(&explain).ok().json();
    assert_eq!(json!([living["status"], living["removals"]]), json!(["Evicted", gone["removals"]]));
    let controller = sandbox.controller(&["-f", &sandbox.file(&policy(EVICTED))]);
    until("both on record", || sandbox.sexton(&explain).json()["removals"][1]["uid"] == uid);
    controller.stop();
}

#[test]
fn a_history_that_cannot_be_read_stops_no_removal_and_is_not_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.create(
        "v1",
        "ConfigMap",
        "sexton-history",
        json!({"data": {"history.json": r#"{"version":2}"#}}),
    );
    sandbox.dead_pod("dead");
    sandbox
        .with_policies(&["run", "--once"], &policy(EVICTED))
        .ok()
        .says("cannot write the history");
    assert_eq!(sandbox.state("history"), json!({"version": 2}));
    sandbox.sexton(&["explain", "pod/dead"]).fails(1, "has format version 2");
}

#[test]
fn version_1_is_read_whole() {
    let explain = |object| {
        offline(&["explain", object, "--snapshot", STORED, "--at", "2026-12-26T10:00:00Z"], "")
            .ok()
            .stdout
    };
    let pod = explain("pod/web-0");
    for words in [
        "2026-12-25T09:00:00Z, 1d1h ago",
        "policy recycle, rule old (Evict; the API server's answer was lost)",
        "StatefulSet/web",
    ] {
        assert!(pod.contains(words), "{pod}");
    }
    assert!(explain("node/worker-1").contains("policy general, rule Expired (Replace)"));
}

#[test]
fn it_stays_within_a_config_map_and_a_sweep_of_the_dead_pushes_out_no_live_pod() {
    let stored = std::fs::read_to_string(crate::support::repository().join(STORED)).unwrap();
    let mut history = History::from_config_map(&serde_json::from_str(&stored).unwrap()).unwrap();
    let live = history.removals().last().unwrap().clone();
    let later = |index: i64, dead| Removal {
        at: live.at + Duration::hours(2) + Duration::seconds(index),
        uid: format!("{dead}-{index}").into(),
        message: "\"".repeat(126).into(),
        dead,
        ..live.clone()
    };
    history.add((0..20_000).map(|index| later(index, true)));
    assert_eq!(
        (history.removals().next(), history.removals().last()),
        (Some(&later(19_999, true)), Some(&live))
    );
    history.add((0..20_000).map(|index| later(index, false)));
    assert!((500_000..=600_000).contains(&json!(history).to_string().len()));
}
