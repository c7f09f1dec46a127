//! Workers' slots, when requests fail and processes change.

use std::time::Duration;

use fixtures::objects::{ago, later};
use fixtures::yard::node;
use serde_json::{Value, json};

use crate::server::Answer;
use crate::{Cluster, STATE};

/// Its policy and its run are gone, and it times out in five minutes.
fn with_a_workers_slot() -> Cluster {
    let cluster = Cluster::new("");
    let slot = json!({"run": "gone", "policy": "nightly", "node": "node-0", "attempt": 1, "job": "worker", "reserved": ago("1m"), "timesOut": later("5m")});
    let data = json!({"ledger.json": json!({"version": 1, "slots": [slot]}).to_string()});
    let metadata = json!({"namespace": STATE, "name": "sexton-image-ledger"});
    cluster.server.put(json!({"kind": "ConfigMap", "metadata": metadata, "data": data}));
    cluster.server.put(node("node-0"));
    cluster
}

fn slots(cluster: &Cluster) -> usize {
    let ledger = cluster.server.get("configmaps", STATE, "sexton-image-ledger").unwrap();
    let ledger: Value =
        serde_json::from_str(ledger["data"]["ledger.json"].as_str().unwrap()).unwrap();
    ledger["slots"].as_array().unwrap().len()
}

#[tokio::test(start_paused = true)]
async fn a_workers_slot_is_freed_though_its_policy_went_before_this_process_led() {
    let cluster = with_a_workers_slot();
    cluster.run_for(30).await;
    assert_eq!(slots(&cluster), 0);
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_the_watch_does_not_show_keeps_its_slot_until_that_times_out() {
    for (seconds, expected) in [(280, 1), (320, 0)] {
        let cluster = with_a_workers_slot();
        // Without the label of a run, no watch shows it.
        cluster
            .server
            .put(json!({"kind": "Job", "metadata": {"namespace": "workers", "name": "worker"}}));
        cluster.run_for(seconds).await;
        assert_eq!(slots(&cluster), expected, "after {seconds} s");
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_that_the_watch_does_not_show_yet_has_not_gone() {
    for (exists, expected) in [(true, 1), (false, 0)] {
        let cluster = with_a_workers_slot();
        cluster.server.delete_unseen(&cluster.server.get("nodes", "", "node-0").unwrap());
        cluster.server.on("WATCH nodes", |_| Answer::Silence);
        // A round begins with this, so the nodes have been listed by then.
        cluster.server.on("LIST imageruns", move |server| {
            if exists {
                server.put(node("node-0"));
            }
            Answer::AsUsual
        });
        cluster.run_for(30).await;
        assert_eq!(slots(&cluster), expected);
    }
}

/// Its run begins at once, on one node.
fn with_an_image_policy() -> Cluster {
    let cluster = Cluster::new(
        "{apiVersion: sexton.dev/v1alpha1, kind: ImagePolicy, metadata: {name: p}, spec: {rules: [{name: unused, unused: true}]}}",
    );
    cluster.server.put(node("node-0"));
    cluster
}

#[tokio::test(start_paused = true)]
async fn a_slots_job_is_asked_for_again_only_if_the_first_request_cannot_still_land() {
    let cases = [
        ("too many requests", Answer::Status(429), 2),
        ("a gateway's timeout", Answer::Status(504), 1),
        ("no answer", Answer::After(Duration::from_mins(1)), 1),
    ];
    for (what, answer, requests) in cases {
        let (cluster, mut first) = (with_an_image_policy(), Some(answer));
        cluster.server.on("POST jobs", move |_| first.take().unwrap_or(Answer::AsUsual));
        cluster.run_for(120).await;
        let (own, later): (Vec<_>, Vec<_>) =
            cluster.times("POST jobs").into_iter().partition(|it| *it < 45);
        assert_eq!((own.len(), own.len() + later.len()), (requests, 2), "{what}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_process_asks_for_the_job_of_a_slot_that_another_has_reserved() {
    let (cluster, mut first) = (with_an_image_policy(), Some(Answer::Status(504)));
    cluster.server.on("POST jobs", move |_| first.take().unwrap_or(Answer::AsUsual));
    cluster.run_for(5).await;
    cluster.run_for(120).await;
    let [first, second] = cluster.times("POST jobs")[..] else {
        panic!("the node gets one more slot")
    };
    assert!(second >= first + 45, "{first} and {second}");
}
