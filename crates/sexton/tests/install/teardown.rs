//! `sexton teardown`, after a controller has gone in the middle of its work.

use fixtures::resource;
use lab::Lab;
use serde_json::{Value, json};

use crate::support::command::{SEXTON, run};
use crate::support::sandbox::{Sandbox, until};

#[test]
fn it_undoes_a_drain_and_deletes_workers_and_touches_nothing_else() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(2));
    let api = sandbox.lab.api();
    let node = |name: &str| api.get(&format!("/api/v1/nodes/{name}")).unwrap();
    let patch = |name: &str, patch: Value| {
        api.merge_patch(&format!("/api/v1/nodes/{name}"), &patch).unwrap()
    };
    let (theirs, unlisted) = (
        json!({"key": "theirs", "effect": "PreferNoSchedule"}),
        "node.kubernetes.io/exclude-from-external-load-balancers",
    );
    patch("node-0", json!({"metadata": {"labels": {"pool": "a"}}, "spec": {"taints": [theirs]}}));
    patch("node-1", json!({"spec": {"unschedulable": true}}));
    // It never finishes terminating, so the drain stays where it is.
    let pod = sandbox.deployment("web", 1, &json!({})).remove(0);
    sandbox.patch_pod(
        &pod,
        &json!({"metadata": {"annotations": {"lab.sexton.dev/kubelet": "ignore"}}}),
    );
    let due = json!({"key": "sexton.dev/due", "effect": "PreferNoSchedule"});
    patch(
        "node-1",
        json!({"metadata": {"labels": {unlisted: "true"}}, "spec": {"unschedulable": null, "taints": [due]}}),
    );
    sandbox.install(&["--with-images"]);
    sandbox.kubectl(&["create", "job", "theirs", "--image=a", "-n", "sexton-workers"], "").ok();
    sandbox.kubectl(&["create", "job", "worker", "--image=a", "-n", "sexton-workers"], "").ok();
    sandbox
        .kubectl(
            &[
                "label",
                "job",
                "worker",
                "-n",
                "sexton-workers",
                &format!("{}=1", sexton_api::worker::RUN_LABEL),
            ],
            "",
        )
        .ok();

    let spec = "selector: {matchLabels: {pool: a}}, drift: {labels: {image: new}}, drain: {allow: [ActiveJob]}, provider: {deleteNode: {}}";
    let controller = sandbox.controller(&["-f", &sandbox.file(&resource("NodePolicy", "a", spec))]);
    until("the eviction", || !sandbox.has(&pod));
    sandbox.sexton(&["teardown"]).fails(1, "a controller is still running");
    assert!(sandbox.sexton(&["teardown", "--dry-run"]).ok().stdout.contains("node/node-0"));
    drop(controller);

    let before = node("node-0");
    let elsewhere = |flags: &[&str]| {
        let mut command = sandbox.lab.command(SEXTON);
        command.args(["teardown", "--state-namespace=elsewhere"]).args(flags);
        run(command, "")
    };
    elsewhere(&[]).fails(1, "the ledger in elsewhere has no record of it");
    assert!(elsewhere(&["--force", "--dry-run"]).ok().stdout.contains("node/node-0: took off"));
    let preview = sandbox.sexton(&["teardown", "--dry-run"]).ok().stdout;
    assert_eq!(node("node-0"), before);
    let done = sandbox.sexton(&["teardown"]).ok().stdout;
    assert_eq!(done, preview.replace(" (dry run)", ""));
    assert_eq!(
        done,
        format!(
            "node/node-0: took off sexton.dev/leaving, {unlisted}, sexton.dev/cordoned\nnode/node-1: took off sexton.dev/due\njob/worker: deleted\n"
        )
    );
    // Kubernetes takes its own taint off a moment after the cordon.
    until("only their taint to be left", || node("node-0")["spec"]["taints"] == json!([theirs]));
    assert!(node("node-0")["spec"]["unschedulable"].is_null());
    assert_eq!(
        json!(["node-0", "node-1"].map(|it| node(it)["metadata"]["labels"][unlisted].clone())),
        json!([null, "true"])
    );
    assert_eq!(
        sandbox.kubectl(&["get", "jobs", "-n", "sexton-workers", "-o", "name"], "").stdout,
        "job.batch/theirs\n"
    );
    sandbox.sexton(&["teardown"]).ok().says("nothing was left behind");

    // As if its provider had been asked.
    let mut ledger = sandbox.state_key("node-ledger", "ledger");
    ledger["retirements"][0]["stage"] = "Released".into();
    api.merge_patch(
        &sandbox.path("api/v1", "configmaps/sexton-node-ledger"),
        &json!({"data": {"ledger.json": ledger.to_string()}}),
    )
    .unwrap();
    patch("node-0", json!({"spec": before["spec"]}));
    sandbox.sexton(&["teardown"]).ok().says("node-0 keeps its marks");
    assert_eq!(node("node-0")["spec"]["taints"], before["spec"]["taints"]);
}
