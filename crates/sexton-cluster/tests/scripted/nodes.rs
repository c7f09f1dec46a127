//! Node plans, while the cluster changes under them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fixtures::objects::{ago, deployment, later, noon};
use fixtures::yard::{self, at_once, node, pod, unready, with};
use serde_json::{Value, json};
use sexton_core::time;
use tokio::time::sleep;

use crate::server::{Answer, Server};
use crate::{Cluster, STATE, apply};

type Change = fn(&Server);

/// Its clocks are read just before its first plan begins.
const SPEC: &str = "expireAfter: 30d, empty: {after: 1h}, provider: {deleteNode: {}}";

/// `a0` is due, and its pod fits on `a1`.
fn with_an_expired_node() -> Cluster {
    let cluster = Cluster::new(&yard::policy("a", SPEC));
    cluster.server.put(node("a0"));
    cluster.server.put(young("a1"));
    cluster.server.put(deployment("web", 2));
    cluster.server.put(pod("web-0", "a0", "1"));
    cluster.server.put(pod("web-1", "a1", "1"));
    cluster
}

fn young(name: &str) -> Value {
    with(node(name), json!({"metadata": {"creationTimestamp": ago("1d")}}))
}

fn namespace(name: &str) -> Value {
    json!({"kind": "Namespace", "metadata": {"name": name}})
}

fn kept(object: impl Into<Value>) -> Value {
    with(object.into(), json!({"metadata": {"annotations": {"sexton.dev/keep": "true"}}}))
}

#[tokio::test(start_paused = true)]
async fn a_node_is_closed_then_emptied_and_only_then_deleted() {
    let cluster = with_an_expired_node();
    cluster.run_for(30).await;
    let mut sent = cluster.names(&["PATCH nodes/", "POST pods", "DELETE"]);
    sent.dedup();
    assert_eq!(sent, ["PATCH nodes/a0", "POST pods/web-0/eviction", "DELETE nodes/a0"]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_reserved_that_a_change_during_the_plan_has_ruled_out() {
    let changes: [(&str, Change); 8] = [
        ("nothing", |_| {}),
        ("a freeze", |it| apply(it, &at_once("0"))),
        ("a suspended policy", |it| {
            apply(it, &yard::policy("a", &format!("{SPEC}, suspend: true")))
        }),
        ("a kept node", |it| drop(it.put(kept(node("a0"))))),
        ("a kept pod", |it| drop(it.put(kept(pod("web-0", "a0", "1"))))),
        ("a kept namespace", |it| drop(it.put(kept(namespace("shop"))))),
        ("a pod with no owner", |it| drop(it.put(pod("lone", "a0", "1").ownerless()))),
        ("a broken node, which takes the slot", |it| {
            drop(it.put(with(young("a2"), unready("False", ago("1s")))))
        }),
    ];
    for (what, change) in changes {
        let (cluster, mut change) = (with_an_expired_node(), Some(change));
        // The change is on its way to the cache as the plan begins without it.
        cluster.server.on("GET configmaps/sexton-node-clocks", move |server| {
            change.take().inspect(|change| change(server));
            Answer::After(Duration::from_secs(1))
        });
        cluster.run_for(20).await;
        let ledger = cluster.server.get("configmaps", STATE, "sexton-node-ledger");
        assert_eq!(ledger.is_some(), what == "nothing", "{what}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_on_a_ledger_that_another_process_has_written_since_is_made_again() {
    let cluster = with_an_expired_node();
    let mut is_first = true;
    cluster.server.on("GET configmaps/sexton-node-clocks", move |server| {
        if std::mem::take(&mut is_first) {
            server.put(json!({"kind": "ConfigMap", "metadata": {"name": "sexton-node-ledger", "namespace": STATE, "labels": {"by": "another"}}}));
        }
        Answer::After(Duration::from_secs(1))
    });
    cluster.run_for(30).await;
    let ledger = cluster.server.get("configmaps", STATE, "sexton-node-ledger").unwrap();
    assert_eq!(ledger["metadata"]["labels"]["by"], "another");
    assert_eq!(cluster.names(&["DELETE"]), ["DELETE nodes/a0"]);
}

#[tokio::test(start_paused = true)]
async fn no_eviction_is_sent_from_a_node_that_was_uncordoned_while_it_was_prepared() {
    let cluster = with_an_expired_node();
    cluster.server.on("GET pods/web-0", |server| {
        server.put(with(
            server.get("nodes", "", "a0").unwrap(),
            json!({"spec": {"unschedulable": null}}),
        ));
        Answer::After(Duration::from_secs(1))
    });
    cluster.run_for(30).await;
    assert_eq!(cluster.names(&["GET pods/", "POST pods", "DELETE"]), ["GET pods/web-0"]);
    assert_eq!(cluster.server.get("nodes", "", "a0").unwrap()["spec"]["taints"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn no_eviction_is_sent_once_a_freeze_has_begun_however_long_nodes_take_to_plan() {
    let slow = || Cluster { plans_take: Duration::from_secs(2), ..with_an_expired_node() };
    let free = slow();
    free.run_for(300).await;
    let [prepared] = free.times("GET pods/web-0")[..] else {
        panic!("{:?}", free.names(&["GET pods"]))
    };

    let (cluster, from) = (slow(), later(&format!("{}s", prepared + 2)));
    apply(&cluster.server, &yard::budget(&format!("limits: [{{max: 0, from: '{from}'}}]")));
    cluster.server.on("GET pods/web-0", |_| Answer::After(Duration::from_secs(2)));
    cluster.run_for(300).await;
    assert_eq!(cluster.names(&["GET pods/", "POST pods", "DELETE"]), ["GET pods/web-0"]);
}

#[tokio::test(start_paused = true)]
async fn no_node_is_handed_over_if_a_freeze_begins_while_that_is_recorded() {
    let deletions = async |frozen_from: u64| {
        let (cluster, from) = (with_an_expired_node(), later(&format!("{frozen_from}s")));
        apply(&cluster.server, &yard::budget(&format!("limits: [{{max: 0, from: '{from}'}}]")));
        let slowly = |_: &Server| Answer::After(Duration::from_secs(2));
        cluster.server.on("PUT configmaps/sexton-node-ledger", slowly);
        cluster.run_for(120).await;
        cluster.times("DELETE nodes/a0")
    };
    let [sent] = deletions(600).await[..] else { panic!("the node is deleted once") };
    assert_eq!(deletions(sent).await, [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_taint_that_lands_after_its_drain_was_undone_is_taken_off() {
    let (cluster, mut is_first) = (with_an_expired_node(), true);
    cluster.server.on("PATCH nodes/a0", move |server| {
        if !std::mem::take(&mut is_first) {
            return Answer::AsUsual;
        }
        server.put(kept(pod("web-0", "a0", "1")));
        Answer::Status(504)
    });
    let a0 = || cluster.server.get("nodes", "", "a0").unwrap();
    let script = async {
        sleep(Duration::from_secs(20)).await;
        let taint =
            json!({"key": "sexton.dev/leaving", "value": "Expired", "effect": "NoSchedule"});
        cluster.server.put(with(a0(), json!({"spec": {"taints": [taint]}})));
        sleep(Duration::from_mins(1)).await;
    };
    cluster.run_until(script).await;
    assert_eq!(a0()["spec"]["taints"], json!([]));
    assert_eq!(cluster.names(&["POST pods", "DELETE"]), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_time_of_another_replicas_later_removal_is_not_overwritten() {
    let cluster = with_an_expired_node();
    let policy = || cluster.server.get("nodepolicies", "", "a").unwrap();
    let later = json!(noon() + time::Duration::seconds(50));
    let script = async {
        sleep(Duration::from_mins(1)).await;
        assert!(policy()["status"]["lastRemovalTime"].is_string());
        cluster.server.put(with(policy(), json!({"status": {"lastRemovalTime": later}})));
        sleep(Duration::from_mins(1)).await;
    };
    cluster.run_until(script).await;
    assert_eq!(policy()["status"]["lastRemovalTime"], later);
}

#[tokio::test(start_paused = true)]
async fn all_nodes_are_planned_again_only_for_a_change_that_could_alter_a_choice() {
    let changes: [(&str, Change, bool); 7] = [
        (
            "a restart",
            |it| {
                let status = json!({"containerStatuses": [{"name": "app", "ready": true, "restartCount": 3, "state": {"running": {}}}]});
                it.put(with(it.get("pods", "shop", "web-1").unwrap(), json!({"status": status})));
            },
            false,
        ),
        (
            "a heartbeat",
            |it| {
                let mut node = it.get("nodes", "", "a1").unwrap();
                node["status"]["conditions"][0]["lastHeartbeatTime"] = json!(it.now());
                it.put(node);
            },
            false,
        ),
        ("a pod on a node that is not due", |it| drop(it.put(pod("web-2", "a1", "1"))), false),
        ("a new namespace", |it| drop(it.put(namespace("new"))), false),
        ("a keep on a namespace", |it| drop(it.put(kept(namespace("shop")))), false),
        ("the end of a keep", |it| drop(it.put(pod("web-0", "a0", "1"))), true),
        ("a new node", |it| drop(it.put(young("a2"))), true),
    ];
    for (what, change, is_planned_for) in changes {
        let cluster = with_an_expired_node();
        cluster.server.put(kept(pod("web-0", "a0", "1")));
        let script = async {
            sleep(Duration::from_secs(20)).await;
            let before = cluster.plans.load(Ordering::Relaxed);
            change(&cluster.server);
            sleep(Duration::from_secs(20)).await;
            assert_eq!(cluster.plans.load(Ordering::Relaxed) > before, is_planned_for, "{what}");
        };
        cluster.run_until(script).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_goes_as_soon_as_its_pods_namespace_is_no_longer_kept() {
    let cluster = with_an_expired_node();
    cluster.server.put(kept(namespace("shop")));
    let script = async {
        sleep(Duration::from_secs(20)).await;
        cluster.server.put(namespace("shop"));
        sleep(Duration::from_secs(30)).await;
    };
    cluster.run_until(script).await;
    assert_eq!(cluster.times("PATCH nodes/a0").first(), Some(&20));
    assert_eq!(cluster.names(&["DELETE"]), ["DELETE nodes/a0"]);
}

#[tokio::test(start_paused = true)]
async fn only_rebalancing_plans_again_when_a_node_pulls_an_image() {
    let cluster = with_an_expired_node();
    cluster.server.put(kept(pod("web-0", "a0", "1")));
    let spec = json!({"rules": [{"name": "broken", "misplaced": ["Taints"]}]});
    cluster.server.put(json!({
        "apiVersion": "sexton.dev/v1alpha1", "kind": "ClusterPodPolicy", "metadata": {"name": "move"}, "spec": spec,
    }));
    let script = async {
        sleep(Duration::from_secs(20)).await;
        let before = cluster.plans.load(Ordering::Relaxed);
        let images = json!([{"names": ["app:2"], "sizeBytes": 1_000_000}]);
        let node = cluster.server.get("nodes", "", "a1").unwrap();
        cluster.server.put(with(node, json!({"status": {"images": images}})));
        sleep(Duration::from_secs(20)).await;
        assert_eq!(cluster.plans.load(Ordering::Relaxed) - before, 1);
    };
    cluster.run_until(script).await;
}

#[tokio::test(start_paused = true)]
async fn a_rebooted_nodes_slot_is_freed_though_its_policy_went_before_this_process_led() {
    let cluster = Cluster::new(&at_once("1"));
    let uid = cluster.server.put(node("a0"))["metadata"]["uid"].take();
    cluster.server.put(deployment("web", 1));
    cluster.server.put(pod("web-0", "a0", "1"));
    let reboot =
        json!({"bootId": "old", "timeoutSeconds": 900, "pauseSeconds": 0, "workloads": []});
    let retirement = json!({
        "node": "a0", "uid": uid, "policy": "a", "reason": "RebootRequired", "provider": "agent",
        "stage": "Recovering", "began": ago("5m"), "since": ago("1m"), "absence": {"reboot": reboot},
        "fromFile": false, "revision": "1", "holder": "another", "renewed": ago("1m"), "slotTimeoutSeconds": 900,
    });
    let data =
        json!({"ledger.json": json!({"version": 2, "retirements": [retirement]}).to_string()});
    let metadata = json!({"namespace": STATE, "name": "sexton-node-ledger"});
    cluster.server.put(json!({"kind": "ConfigMap", "metadata": metadata, "data": data}));
    cluster.run_for(600).await;
    let ledger = cluster.server.get("configmaps", STATE, "sexton-node-ledger").unwrap();
    let ledger: Value =
        serde_json::from_str(ledger["data"]["ledger.json"].as_str().unwrap()).unwrap();
    assert_eq!(ledger["retirements"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_taint_that_a_silent_watch_does_not_show_has_not_been_taken_off() {
    for is_taken_off in [false, true] {
        // The first process stops with the drain under way.
        let cluster = with_an_expired_node();
        let has_stopped = Arc::new(AtomicBool::new(false));
        let may_evict = has_stopped.clone();
        cluster.server.on("GET pods/web-0", move |_| {
            if may_evict.load(Ordering::Relaxed) { Answer::AsUsual } else { Answer::Status(503) }
        });
        cluster.run_for(15).await;
        has_stopped.store(true, Ordering::Relaxed);

        // The second lists the node without its taint, and its first watch tells nothing.
        let tainted = cluster.server.get("nodes", "", "a0").unwrap();
        cluster.server.put(with(tainted.clone(), json!({"spec": {"taints": []}})));
        let mut unheard = (!is_taken_off).then_some(tainted);
        cluster.server.on("WATCH nodes", move |server| {
            unheard.take().map(|it| server.put(it)).map_or(Answer::AsUsual, |_| Answer::Silence)
        });
        cluster.run_for(180).await;
        assert_eq!(cluster.names(&["DELETE nodes/a0"]).is_empty(), is_taken_off);
        let node = cluster.server.get("nodes", "", "a0");
        assert!(node.is_none_or(|it| it["spec"]["unschedulable"] != true));
    }
}
