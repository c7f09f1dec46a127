//! When pods go, and what is written first.

use std::time::Duration;

use fixtures::objects::{ago, deployment, noon, pod, replicas};
use fixtures::yard::node;
use fixtures::{budget, policy};
use serde_json::Value;
use tokio::time::sleep;

use crate::server::Answer;
use crate::{Cluster, STATE, apply};

const DEAD: &str = "rules: [{name: dead, phases: [Failed]}]";
const EVICTION: &str = "POST pods/web-0/eviction";

/// Three replicas, of which only `web-0` is due.
pub(crate) fn with_an_old_replica() -> Cluster {
    let cluster = Cluster::new(&policy("rules: [{name: old, olderThan: 7d}]"));
    cluster.server.put(node("node-0"));
    cluster.server.put(deployment("web", 3));
    for replica in replicas("web", 3) {
        cluster.server.put(replica);
    }
    cluster.server.put(pod("web-0").born(ago("8d")));
    cluster
}

#[tokio::test(start_paused = true)]
async fn a_pod_goes_at_its_deadline_and_nothing_is_listed_again_meanwhile() {
    let cluster = Cluster::new(&policy("rules: [{name: dead, phases: [Failed], for: 20m}]"));
    cluster.server.put(pod("job").failed("Error", noon()));
    cluster.run_for(1300).await;
    assert_eq!(cluster.times("DELETE pods/job"), [1200]);
    assert_eq!(cluster.times("LIST pods").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_eviction_follows_its_reservation_and_is_not_sent_without_one() {
    let cluster = with_an_old_replica();
    let mut failures = [409, 500, 500].into_iter();
    cluster
        .server
        .on("POST configmaps", move |_| failures.next().map_or(Answer::AsUsual, Answer::Status));
    cluster.run_for(30).await;
    let sent = cluster.names(&["POST configmaps", "GET pods/", "POST pods"]);
    assert_eq!(
        sent[..6],
        [["POST configmaps"; 4].as_slice(), &["GET pods/web-0", EVICTION]].concat()
    );
    // The ledger is left alone for five seconds after each failure.
    assert_eq!(cluster.times(EVICTION), [10]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_eviction_is_tried_less_and_less_often_and_never_becomes_a_delete() {
    let cluster = with_an_old_replica();
    cluster.server.on(EVICTION, |_| Answer::Status(429));
    cluster.run_for(1200).await;
    assert_eq!(cluster.times(EVICTION), [0, 2, 6, 14, 30, 62, 126, 254, 510, 810, 1110]);
    assert_eq!(cluster.times("DELETE"), [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_freeze_that_comes_after_the_reservation_stops_the_eviction() {
    let cluster = with_an_old_replica();
    cluster.server.on("GET pods/web-0", |server| {
        apply(server, &budget("limits: [{max: 0}]"));
        Answer::After(Duration::from_secs(1))
    });
    cluster.run_for(60).await;
    assert_eq!((cluster.times("GET pods/web-0"), cluster.times(EVICTION)), (vec![0], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_ledger_that_is_damaged_after_the_reservation_stops_the_eviction() {
    let cluster = with_an_old_replica();
    cluster.server.on("GET pods/web-0", |server| {
        let mut ledger = server.get("configmaps", STATE, "sexton-ledger").unwrap();
        ledger["data"]["ledger.json"] = "{".into();
        server.put(ledger);
        Answer::After(Duration::from_secs(1))
    });
    cluster.run_for(60).await;
    assert_eq!((cluster.times("GET pods/web-0"), cluster.times(EVICTION)), (vec![0], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_backlog_goes_at_the_rate_and_its_history_is_written_at_a_pace() {
    for (qps, count, last) in [(0.5, 10, 18), (20.0, 200, 10), (0.0, 200, 0)] {
        let cluster = Cluster { qps, ..Cluster::new(&policy(DEAD)) };
        for index in 0..count {
            cluster.server.put(pod(&format!("job-{index}")).failed("Error", ago("1h")));
        }
        cluster.run_for(30).await;
        let deleted = cluster.times("DELETE pods");
        assert_eq!((deleted.len(), deleted.last()), (count, Some(&last)), "at {qps} a second");

        let history = cluster.server.get("configmaps", STATE, "sexton-history").unwrap();
        let history: Value =
            serde_json::from_str(history["data"]["history.json"].as_str().unwrap()).unwrap();
        assert_eq!(history["removals"].as_array().unwrap().len(), count);
        let writes = cluster.times("PUT configmaps/sexton-history");
        assert!(writes.is_sorted_by(|a, b| a < b), "{writes:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_went_while_no_watch_was_open_is_dropped_by_the_next_list() {
    let later = "rules: [{name: dead, phases: [Failed], for: 1m}]";
    for (plural, namespace, name, deleted) in
        [("pods", "shop", "a", &["DELETE pods/b"][..]), ("clusterpodpolicies", "", "p", &[])]
    {
        let cluster = Cluster::new(&policy(later));
        for name in ["a", "b"] {
            cluster.server.put(pod(name).failed("Error", noon()));
        }
        let script = async {
            sleep(Duration::from_secs(10)).await;
            cluster.server.delete_unseen(&cluster.server.get(plural, namespace, name).unwrap());
            sleep(Duration::from_secs(90)).await;
        };
        cluster.run_until(script).await;
        assert_eq!(cluster.names(&["DELETE"]), deleted);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_dies_in_its_slot_is_deleted_once_the_slot_is_free() {
    let cluster = with_an_old_replica();
    let rules = "rules: [{name: dead, phases: [Failed]}, {name: old, olderThan: 7d}]";
    apply(&cluster.server, &policy(rules));
    cluster.server.on(EVICTION, |server| {
        server.put(pod("web-0").born(ago("8d")).failed("Error", noon()));
        Answer::Status(504)
    });
    cluster.run_for(120).await;
    assert_eq!(cluster.names(&["POST pods", "DELETE"]), [EVICTION, "DELETE pods/web-0"]);
}
