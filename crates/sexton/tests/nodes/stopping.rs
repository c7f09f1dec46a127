//! Drains across a stall of the controller, and when their ledger is deleted.

use serde_json::json;

use super::pool::{DRIFT, Pool, node_path};
use crate::support::proxy::{Proxy, Request};
use crate::support::sandbox::{Controller, until};

fn start(pool: &Pool) -> Controller {
    let resources = pool.resources(&format!("{DRIFT}, provider: {{deleteNode: {{}}}}"), 1);
    pool.controller(&["-f", &pool.file(&resources), "--leader-elect=false"])
}

#[test]
fn a_node_that_is_made_anew_during_a_stall_loses_no_pod_to_the_old_ones_drain() {
    let mut pool = Pool::new();
    let name = pool.maker.node("old");
    pool.workload("Deployment", "web", Some(2), json!({}));
    pool.wait_for_ready_pods(2);
    pool.maker.node("new");
    let is_the_last_read =
        |it: &Request| it.line.starts_with("GET") && it.line.contains("/pods/web-");
    let (proxy, hold) = Proxy::holding(&mut pool.sandbox, is_the_last_read);
    let controller = start(&pool);
    hold.wait();
    controller.stall(|| {
        proxy.hang_watches();
        let mut node = pool.node(&name);
        pool.lab.api().delete(&node_path(&name)).unwrap();
        let labels = json!({"pool": pool.namespace, "image": "new"});
        (node["metadata"], node["spec"]) = (json!({"name": name, "labels": labels}), json!({}));
        pool.lab.api().create(&node).unwrap();
        drop(hold);
    });
    until("the old node's record to close", || pool.retirements().is_empty());
    controller.stop();
    assert!(proxy.requests(Request::is_removal).is_empty());
}

#[test]
fn a_hand_over_that_is_on_record_is_not_made_after_a_stall_that_hid_a_pause() {
    let mut pool = Pool::new();
    let (name, admin) = (pool.maker.node("old"), pool.sandbox.twin());
    let is_the_hand_over = |it: &Request| it.body.contains(r#"inDoubt\":true"#);
    let (proxy, hold) = Proxy::holding(&mut pool.sandbox, is_the_hand_over);
    let controller = start(&pool);
    hold.wait();
    controller.stall(|| {
        proxy.hang_watches();
        admin.sexton(&["pause"]).ok();
        drop(hold);
    });
    until("the drain to be undone", || pool.is_unmarked(&name));
    assert!(proxy.requests(Request::is_removal).is_empty());
}

#[test]
fn a_node_ledger_that_vanishes_in_a_drain_is_written_back_and_the_drain_goes_on() {
    let pool = Pool::new();
    let (name, api) = (pool.maker.node("old"), pool.lab.api());
    let metadata = json!({"annotations": {"lab.sexton.dev/kubelet": "ignore"}});
    let spec = json!({"nodeName": name, "terminationGracePeriodSeconds": 600});
    pool.pod("slow", json!({"metadata": metadata, "spec": spec}));
    api.delete(&pool.path("api/v1", "pods/slow")).unwrap();
    let controller = start(&pool);
    controller.wait_for_line(&json!({"stage": "Evicting"}));
    let began = pool.retirements()[0]["began"].clone();

    api.delete(&pool.path("api/v1", "configmaps/sexton-node-ledger")).unwrap();
    controller.wait_for_line(&json!({"level": "WARN", "name": "sexton-node-ledger"}));
    until("the same record", || pool.retirements().first().is_some_and(|it| it["began"] == began));
    api.delete(&pool.path("api/v1", "pods/slow?gracePeriodSeconds=0")).unwrap();
    until("the node to go", || pool.find_node(&name).is_none());
}
