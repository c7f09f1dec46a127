//! What people are told of a drain that does not end.

use fixtures::resource;
use serde_json::json;

use super::pool::{DRIFT, Pool, node_path};
use crate::cluster::notifications::{messages, receiver};
use crate::support::sandbox::until;

#[test]
fn a_drain_that_is_stuck_and_then_undone_is_told_of_once_each_and_status_shows_it() {
    let pool = Pool::new();
    let old = pool.maker.node("old");
    pool.workload("Deployment", "web", Some(2), json!({}));
    pool.wait_for_ready_pods(2);
    pool.maker.node("new");
    for pod in pool.names() {
        pool.patch_pod(
            &pod,
            &json!({"metadata": {"annotations": {"lab.sexton.dev/kubelet": "ignore"}}}),
        );
    }
    let server = receiver(&pool, "chat", || 200);
    let spec = "events: [DrainStuck, DrainUndone], stuckAfter: 8s, batch: {idle: 0s}, webhook: {urlSecretRef: {name: chat}, format: JSON}";
    let file = pool.file(
        &(pool.resources(&format!("{DRIFT}, provider: {{deleteNode: {{}}}}"), 1)
            + &resource("Notifier", "chat", spec)),
    );
    let controller = pool.controller(&["-f", &file]);
    let told = |words: &str| {
        messages(&server).iter().filter(|it| it["groups"].to_string().contains(words)).count()
    };
    until("word of the drain", || told("Evicting for") == 1);
    let status = pool.sexton(&["status", "-f", &file, "-o", "json"]).ok().json();
    let drain =
        status["inProgress"].as_array().unwrap().iter().find(|it| it["kind"] == "Node").unwrap();
    assert_eq!(
        json!([drain["name"], drain["state"], status["budgets"][0]["inUse"]]),
        json!([old, "Evicting", 1])
    );

    pool.lab
        .api()
        .merge_patch(&node_path(&old), &json!({"spec": {"unschedulable": false}}))
        .unwrap();
    until("word of its end", || told("DrainUndone") == 1);
    controller.stop();
    assert_eq!((told("Evicting for"), told("it was uncordoned"), told("Removed")), (1, 1, 0));
}
