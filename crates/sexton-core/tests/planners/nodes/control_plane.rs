//! The control plane keeps its quorum.

use fixtures::machines::machine;
use fixtures::objects::{ago, condition};
use fixtures::yard::{Yard, at_once, nodes, policy, unready, with};
use serde_json::{Value, json};

const PROVIDERS: [&str; 3] =
    ["clusterAPI: {}", "deleteNode: {}", "webhook: {url: 'http://localhost'}"];

fn roles(api: bool, etcd: bool) -> Value {
    let labels = json!({"node-role.kubernetes.io/control-plane": api.then_some(""), "node-role.kubernetes.io/etcd": etcd.then_some("")});
    json!({"metadata": {"labels": labels}})
}

fn member(node: &str) -> Value {
    let owner =
        json!({"kind": "KubeadmControlPlane", "name": "lab", "uid": "lab", "controller": true});
    let metadata =
        json!({"labels": {"cluster.x-k8s.io/control-plane": ""}, "ownerReferences": [owner]});
    with(machine("", node), json!({"metadata": metadata}))
}

/// All of its nodes have expired, and the budget would let all go.
fn yard(provider: &str, size: usize) -> Yard {
    let repair =
        "repair: {conditions: [{type: Ready, status: 'False', for: 1m}], maxUnhealthy: '100%'}";
    let spec = format!("controlPlane: true, expireAfter: 1d, {repair}, provider: {{{provider}}}");
    let all = nodes("a", size).into_iter().map(|it| with(it, roles(true, false)));
    Yard::new(&(policy("a", &spec) + &at_once("'100%'")), all)
        .and((0..size).map(|index| member(&format!("a{index}"))))
}

fn reasons(yard: &Yard) -> String {
    let mut decisions = yard.plan().decisions;
    decisions.sort_by_key(|it| it.node.meta.name.clone());
    let reasons: Vec<_> = decisions.iter().map(|it| it.judgement.verdict.reason()).collect();
    reasons.join(" ").replace("RolloutInProgress", "Waits")
}

#[test]
fn one_node_goes_at_a_time_and_only_while_the_others_have_a_quorum() {
    for (size, broken, expected) in [
        (1, 0, "Quorum"),
        (1, 1, "Quorum"),
        (2, 0, "Quorum Quorum"),
        (3, 0, "Matched Waits Waits"),
        (3, 1, "Matched Quorum Quorum"),
        (3, 2, "Quorum Quorum Quorum"),
        (4, 0, "Waits Waits Waits Waits"),
        (4, 1, "Matched Quorum Quorum Quorum"),
        (5, 2, "Matched Waits Quorum Quorum Quorum"),
    ] {
        for provider in PROVIDERS {
            let mut yard = yard(provider, size);
            for index in 0..broken {
                yard.patch(&format!("a{index}"), unready("False", ago("1h")));
            }
            assert_eq!(reasons(&yard), expected, "{provider}: {broken} of {size}");
        }
    }
    assert_eq!(reasons(&yard("cordon: {}", 1)), "Matched");
}

#[test]
fn a_machine_counts_though_its_node_shows_nothing() {
    let says =
        |kind, status| json!({"status": {"conditions": [condition(kind, status, ago("1m"))]}});
    for (patch, expected) in [
        (says("EtcdMemberHealthy", "False"), "Quorum Quorum Matched"),
        (says("Updating", "True"), "Waits Waits OtherTool"),
        (json!({"metadata": {"deletionTimestamp": ago("1m")}}), "Waits Waits InProgress"),
        (
            json!({"spec": {"clusterName": "lab"}, "metadata": {"labels": null}}),
            "Matched Waits Waits",
        ),
    ] {
        let mut yard = yard(PROVIDERS[0], 3);
        yard.patch("m-a2", patch.clone());
        assert_eq!(reasons(&yard), expected, "{patch}");
    }
    let mut unlabelled = yard(PROVIDERS[0], 1);
    unlabelled.patch("a0", roles(false, false));
    assert_eq!(reasons(&unlabelled), "Quorum");
    assert_eq!(reasons(&yard(PROVIDERS[0], 3).and([member("coming")])), "Quorum Quorum Quorum");
}

#[test]
fn etcd_and_the_api_are_each_kept_where_they_are_on_different_nodes() {
    for (etcd, expected) in [(3, "Matched Waits Waits Quorum"), (1, "Quorum Matched Waits Waits")] {
        let mut yard = yard(PROVIDERS[2], 4);
        for index in 0..4 {
            yard.patch(&format!("a{index}"), roles(index >= etcd, index < etcd));
        }
        assert_eq!(reasons(&yard), expected);
    }
}

#[test]
fn a_drain_is_undone_when_another_member_fails_and_the_next_waits_for_the_replacement() {
    let mut failing = yard(PROVIDERS[0], 3);
    failing.run_until("a0 Checking");
    failing.patch("a1", unready("Unknown", failing.now));
    assert!(failing.run(60).all("taken").is_empty() && failing.stages().is_empty());
    assert!(failing.all("undone")[0].contains("etcd needs 2 of its 3 nodes"));
    for size in [3, 5] {
        assert_eq!(yard(PROVIDERS[0], size).run(120).all("taken"), ["a0"]);
    }
}
