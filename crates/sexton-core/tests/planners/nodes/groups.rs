//! What the planner makes of Cluster API's groups.

use fixtures::objects::{ago, condition};
use fixtures::yard::{Yard, at_once, node, nodes, pod, policy, with};
use serde_json::{Value, json};
use sexton_core::model::marks::LEAVING_TAINT;
use sexton_core::node;

use super::choosing::{DRIFT, EMPTY};

/// A MachineDeployment of three with a MachineSet, and a Machine for each of `a0` to `a2`.
fn machine_deployment() -> Vec<Value> {
    let object = |kind: &str, name: &str, owner: Option<(&str, &str)>, rest| {
        let owners = owner.map(
            |(kind, name)| json!([{"kind": kind, "name": name, "uid": name, "controller": true}]),
        );
        let metadata = json!({"name": name, "uid": name, "namespace": "fleet", "generation": 1, "ownerReferences": owners});
        with(
            json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata}),
            rest,
        )
    };
    let machines = (0..3).map(|index| {
        let rest = json!({"spec": {"providerID": format!("lab://a{index}")}, "status": {"nodeRef": {"name": format!("a{index}")}}});
        object("Machine", &format!("m{index}"), Some(("MachineSet", "set")), rest)
    });
    let group = object("MachineDeployment", "md", None, json!({"spec": {"replicas": 3}}));
    [group, object("MachineSet", "set", Some(("MachineDeployment", "md")), json!({}))]
        .into_iter()
        .chain(machines)
        .collect()
}

#[test]
fn cluster_api_is_asked_only_for_what_it_can_do() {
    let annotated = |key: &str, value: &str| json!({"metadata": {"annotations": {format!("cluster.x-k8s.io/{key}"): value}}});
    let least = |value| annotated("cluster-api-autoscaler-node-group-min-size", value);
    let (all, busy) =
        ("Matched Matched Matched", "RolloutInProgress RolloutInProgress RolloutInProgress");
    let owners = |owners| json!({"metadata": {"ownerReferences": owners}});
    let managed = |manager: &str, field: &str| json!({"metadata": {"managedFields": [{"manager": manager, "fieldsV1": {"f:spec": {field: {}}}}]}});
    for (spec, object, patch, expected) in [
        (EMPTY, "md", managed("capi-topology", "f:replicas"), "Provider Provider Provider"),
        (EMPTY, "md", managed("kustomize-controller", "f:replicas"), "Provider Provider Provider"),
        (DRIFT, "md", managed("capi-topology", "f:replicas"), all),
        (EMPTY, "md", managed("capi-topology", "f:template"), all),
        (EMPTY, "md", managed("kubectl", "f:replicas"), all),
        (EMPTY, "md", json!({}), all),
        (EMPTY, "md", least("2"), "Matched GroupMinimum GroupMinimum"),
        (DRIFT, "md", least("3"), all),
        (EMPTY, "md", least("two"), "Provider Provider Provider"),
        (EMPTY, "md", json!({"status": {"upToDateReplicas": 0}}), all),
        (DRIFT, "md", json!({"spec": {"replicas": 4}}), busy),
        (DRIFT, "set", annotated("paused", ""), "Provider Provider Provider"),
        (EMPTY, "md", json!({"status": {"observedGeneration": 0}}), busy),
        (EMPTY, "md", json!({"spec": {"replicas": 4}}), busy),
        (DRIFT, "md", json!({"spec": {"paused": true}}), "Provider Provider Provider"),
        (
            DRIFT,
            "m0",
            json!({"status": {"conditions": [condition("Paused", "True", ago("1m"))]}}),
            "Provider Matched Matched",
        ),
        (
            EMPTY,
            "m1",
            annotated("delete-machine", ""),
            "RolloutInProgress Matched RolloutInProgress",
        ),
        (
            DRIFT,
            "m0",
            json!({"spec": {"providerID": "lab://elsewhere"}}),
            "Provider Matched Matched",
        ),
        (DRIFT, "m0", json!({"spec": {"providerID": null}}), "Provider Matched Matched"),
        (
            DRIFT,
            "m0",
            json!({"metadata": {"labels": {"cluster.x-k8s.io/control-plane": ""}}}),
            "Provider Matched Matched",
        ),
        (
            DRIFT,
            "m0",
            json!({"metadata": {"deletionTimestamp": ago("1m")}}),
            "InProgress RolloutInProgress RolloutInProgress",
        ),
        (DRIFT, "m0", owners(json!(null)), "Provider RolloutInProgress RolloutInProgress"),
        (
            EMPTY,
            "m0",
            owners(json!([{"kind": "MachinePool", "uid": "x", "controller": true}])),
            "Provider RolloutInProgress RolloutInProgress",
        ),
    ] {
        let resources =
            policy("a", &format!("{spec}, provider: {{clusterAPI: {{}}}}")) + &at_once("3");
        let mut yard = Yard::new(&resources, nodes("a", 3)).and(machine_deployment());
        yard.patch(object, patch.clone());
        let mut decisions = yard.plan().decisions;
        decisions.sort_by_key(|it| it.node.meta.name.clone());
        let reasons: Vec<_> = decisions.iter().map(|it| it.judgement.verdict.reason()).collect();
        assert_eq!(reasons.join(" "), expected, "{spec} {patch}");
    }
}

#[test]
fn a_groups_minimum_counts_the_shrinks_in_progress_and_leaves_replacement_open() {
    let spec = "empty: {after: 0s}, provider: {clusterAPI: {}}";
    let mut yard =
        Yard::new(&(policy("a", spec) + &at_once("3")), nodes("a", 3)).and(machine_deployment());
    let least = json!({"cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": "2"});
    yard.patch("md", json!({"metadata": {"annotations": least}}));
    assert_eq!(yard.run(3).all("began"), ["a0"]);
    yard.apply(&(policy("a", &format!("{spec}, expireAfter: 1d")) + &at_once("3")));
    assert_eq!(yard.verdicts()[..2], ["a1 Remove Expired", "a2 Remove Expired"]);
}

#[test]
fn shrinks_of_one_group_are_handed_over_one_at_a_time() {
    let resources = policy("a", "empty: {after: 0s}, provider: {clusterAPI: {}}") + &at_once("2");
    let mut yard = Yard::new(&resources, nodes("a", 3)).and(machine_deployment());
    let target = |yard: &Yard, index: usize| {
        Some(yard.ledger.retirements()[index].target.clone()?.shrink?.replicas)
    };
    yard.provider = Box::new(|_| node::Answer::Unknown("silence".into()));
    yard.run(20);
    assert_eq!((target(&yard, 0), target(&yard, 1)), (Some(2), None));
    // The write had gone through. The target stands, and is not worked out again from the new size.
    yard.patch("md", json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}}));
    yard.run(20);
    assert_eq!((target(&yard, 0), target(&yard, 1)), (Some(2), None));
    yard.provider = Box::new(|it| {
        if it.node == "a0" { node::Answer::Taken } else { node::Answer::Unknown("silence".into()) }
    });
    yard.delete("m0");
    yard.run(40);
    assert_eq!(
        (yard.stages(), target(&yard, 0)),
        (vec!["a1 Releasing".into(), "a2 Releasing".into()], Some(1))
    );
}

#[test]
fn a_shrink_and_a_replacement_in_one_group_are_never_handed_over_together() {
    let spec = "empty: {after: 0s}, expireAfter: 1d, provider: {clusterAPI: {}}";
    let pods = [pod("web-0", "a1", "1")];
    let mut yard = Yard::new(&(policy("a", spec) + &at_once("2")), nodes("a", 2))
        .and([node("z0")])
        .and(machine_deployment())
        .and(pods);
    yard.provider = Box::new(|_| node::Answer::Unknown("silence".into()));
    yard.run(30);
    assert!(
        yard.stages() == ["a0 Releasing", "a1 Releasing"]
            && yard.all("asked").iter().all(|it| it == "a0")
    );
    // It is lowered and marked, and Cluster API has yet to act.
    yard.cloud.is_idle = true;
    yard.patch("md", json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}}));
    yard.patch(
        "m0",
        json!({"metadata": {"annotations": {"cluster.x-k8s.io/delete-machine": "sexton"}}}),
    );
    yard.provider = Box::new(|_| node::Answer::Taken);
    assert_eq!(yard.run(60).message("a1"), "Releasing: MachineDeployment/md has yet to give up m0");
    yard.delete("m0");
    assert_eq!(yard.run(3).all("taken"), ["a0", "a1"]);
}

#[test]
fn a_shrink_is_not_sent_again_if_another_machine_would_go() {
    let mut yard =
        Yard::new(&policy("a", "empty: {after: 0s}, provider: {clusterAPI: {}}"), nodes("a", 1))
            .and(machine_deployment());
    yard.provider = Box::new(|_| node::Answer::Unknown("silence".into()));
    yard.run(20)
        .patch("m2", json!({"metadata": {"annotations": {"cluster.x-k8s.io/delete-machine": ""}}}));
    yard.provider = Box::new(|_| panic!("m2 would go in its place"));
    assert_eq!(
        yard.run(60).message("a0"),
        "Releasing: MachineDeployment/md has m2 marked to go first"
    );
    assert!(yard.ledger.retirements()[0].target.is_none());
}

#[test]
fn an_overdue_node_that_is_taken_back_has_its_machines_mark_withdrawn() {
    let mut yard =
        Yard::new(&policy("a", "empty: {after: 0s}, provider: {clusterAPI: {}}"), nodes("a", 1))
            .and(machine_deployment());
    yard.provider = Box::new(|_| node::Answer::Unknown("silence".into()));
    yard.run(20);
    let called = yard.ledger.retirements()[0].clone();
    yard.ledger.answer(&called, &node::Answer::Taken, true, yard.now);
    yard.skip("1h");
    assert_eq!(yard.run(1).stages(), ["a0 Overdue"]);
    yard.taint("a0", LEAVING_TAINT, None);
    assert_eq!(yard.plan().drains.progress[0].step, node::Step::Withdraw);
    assert!(yard.run(4).stages().is_empty());
}
