//! The scope and rule fields that imports rest on, in the controller and through a snapshot.

use fixtures::policy;
use lab::Lab;
use serde_json::json;

use crate::support::command::offline;
use crate::support::sandbox::{Sandbox, until};

#[test]
fn a_nodes_labels_and_readiness_and_a_pods_volumes_narrow_the_preview_and_the_run_alike() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(3).controllers(false));
    let patch_node = |path: &str, patch| {
        sandbox.lab.api().merge_patch(&format!("/api/v1/nodes/{path}"), &patch).unwrap()
    };
    let set_ready = |status| {
        patch_node(
            "node-1/status",
            json!({"status": {"conditions": [{"type": "Ready", "status": status}]}}),
        )
    };
    let label = |node| patch_node(node, json!({"metadata": {"labels": {"pool": "a"}}}));
    set_ready("Unknown");
    label("node-0");
    label("node-1");
    for (name, spec) in [
        ("plain", json!({})),
        ("scratch", json!({"volumes": [{"name": "v", "emptyDir": {}}]})),
        ("unready-node", json!({"nodeName": "node-1"})),
        ("other-pool", json!({"nodeName": "node-2"})),
        ("nowhere", json!({"nodeName": null})),
    ] {
        sandbox.pod(name, json!({"spec": spec}));
        sandbox.set_status(name, &json!({"phase": "Failed"}));
    }
    let scope = "scope: {nodeSelector: {matchLabels: {pool: a}}, readyNodesOnly: true, excludePodsWith: [LocalStorage]}";
    let file = sandbox.file(&policy(&format!("{scope}, rules: [{{phases: [Failed]}}]")));
    let plan = ["plan", "-f", &file, "-o", "json"];
    assert_eq!(sandbox.sexton(&plan).ok().decisions(&["name", "verdict"]), ["plain Remove"]);
    for snapshot in [
        sandbox.sexton(&["snapshot"]),
        sandbox.kubectl(&["get", "pods,nodes", "-A", "-o", "json"], ""),
    ] {
        let ran = offline(&[&plan[..], &["--snapshot", "-"]].concat(), snapshot.ok().stdout).ok();
        assert_eq!(ran.decisions(&["name", "verdict"]), ["plain Remove"]);
    }

    let controller = sandbox.controller(&["-f", &file]);
    until("the first to go", || !sandbox.has("plain"));
    assert_eq!(sandbox.names(), ["nowhere", "other-pool", "scratch", "unready-node"]);
    set_ready("True");
    until("the pod of the node that has recovered to go", || !sandbox.has("unready-node"));
    label("node-2");
    until("the pod of the node that has joined to go", || !sandbox.has("other-pool"));
    assert_eq!(sandbox.names(), ["nowhere", "scratch"]);
    controller.stop();
}
