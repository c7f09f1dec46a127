//! Drains that keep services up: one replica at a time, surging, and waiting for operators.

use fixtures::objects::{self, ago, custom, deployment, object, pdb};
use fixtures::yard::{Yard, at_once, node, nodes, pod, policy, unready, with};
use serde_json::{Value, json};
use sexton_core::model::marks;
use sexton_core::node;

const EXPIRED: &str = "expireAfter: 30d";

/// How many evictions go out at once from two nodes, which have all of `web` between them.
fn first_evictions(drain: &str, kind: &str, count: u32, more: Vec<Value>) -> usize {
    let pods = (0..count)
        .map(|it| pod(&format!("web-{it}"), &format!("a{}", it % 2), "10m").owned_by(kind, "web"));
    let resources =
        policy("a", &format!("{EXPIRED}, drain: {{timeout: 1h, {drain}}}")) + &at_once("2");
    let mut yard = Yard::new(&resources, [nodes("a", 2), nodes("b", 1), more].concat()).and(pods);
    yard.objects.push(object(kind, "web", json!({"spec": {"replicas": count}})));
    yard.run_until("a0 Evicting");
    yard.run(2).all("evict").len()
}

#[test]
fn drains_together_take_one_replica_at_a_time_or_a_tenth() {
    let table = [
        ("", "ReplicaSet", 2, None, 1),
        ("", "ReplicaSet", 19, None, 1),
        ("", "ReplicaSet", 30, None, 3),
        ("", "StatefulSet", 30, None, 1),
        ("maxUnavailable: 4", "ReplicaSet", 10, None, 4),
        ("maxUnavailable: '50%'", "StatefulSet", 10, None, 5),
        ("", "ReplicaSet", 10, Some(6), 6),
        ("maxUnavailable: 2", "ReplicaSet", 10, Some(6), 2),
    ];
    for (drain, kind, count, allowed, expected) in table {
        let pdb = Vec::from_iter(allowed.map(|it| pdb("web", "web", it)));
        assert_eq!(
            first_evictions(drain, kind, count, pdb),
            expected,
            "{drain} {kind} {count} {allowed:?}"
        );
    }
}

#[test]
fn a_small_role_goes_one_at_a_time_however_large_its_owner_is() {
    let of = |role: &str, number: u32, node| {
        pod(&format!("{role}-{number}"), node, "10m")
            .of_an_operator("ray")
            .label("app", "ray")
            .label("role", role)
    };
    let pods =
        (0..2).map(|it| of("head", it, "a0")).chain((0..28).map(|it| of("worker", it, "b0")));
    let mut yard = Yard::new(&policy("a", EXPIRED), [node("a0"), node("b0")]).and(pods);
    yard.run_until("a0 Evicting");
    assert_eq!(yard.run(2).all("evict"), ["head-0"]);
}

#[test]
fn a_drain_that_could_only_wait_for_an_unready_replica_does_not_begin() {
    let yard = |node| {
        let pods = [pod("web-0", "a0", "1"), pod("web-1", node, "1").unready(ago("1h"))];
        Yard::new(&policy("a", EXPIRED), [self::node("a0"), self::node("b0"), deployment("web", 2)])
            .and(pods)
    };
    assert_eq!(yard("b0").verdicts(), ["a0 Defer Expired MaxUnavailable"]);
    let mut both = yard("a0");
    assert_eq!(both.run(20).all("evict"), ["web-1"]);
    both.patch("web-1+", unready("True", both.now));
    assert_eq!(both.run(5).all("evict"), ["web-1", "web-0"]);
}

#[test]
fn a_drain_does_not_begin_while_another_tool_is_taking_the_other_replica() {
    let stopping =
        json!({"spec": {"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}});
    let objects = [node("a0"), with(node("b0"), stopping), node("b1"), deployment("web", 2)];
    let yard = Yard::new(&policy("a", EXPIRED), objects)
        .and([pod("web-0", "a0", "1"), pod("web-1", "b0", "1")]);
    // As the controller asks: it gives the nodes once, and not again with the pods.
    let plan = yard.with_inputs(&yard.snapshot(), |mut inputs| {
        inputs.pods.fleet = None;
        node::plan(inputs)
    });
    assert_eq!(plan.decisions[0].judgement.verdict.reason(), "MaxUnavailable");
}

#[test]
fn an_only_replica_is_surged_or_else_the_plan_says_that_it_will_be_down() {
    let recreate = json!({"spec": {"replicas": 1, "strategy": {"type": "Recreate"}}});
    let table = [
        ("", deployment("web", 1), "Restart", false),
        ("surge: false", deployment("web", 1), "Evict", true),
        ("", object("Deployment", "web", recreate), "Evict", true),
    ];
    for (drain, owner, action, is_down) in table {
        let resources = policy("a", &format!("{EXPIRED}, drain: {{timeout: 1h, {drain}}}"));
        let plan =
            Yard::new(&resources, [node("a0"), node("b0"), owner, pod("web-0", "a0", "1").into()])
                .plan();
        let placement = &plan.decisions[0].pods[0];
        assert_eq!(
            (placement.action.unwrap().to_string(), placement.causes_downtime),
            (action.into(), is_down)
        );
    }
}

#[test]
fn without_the_right_to_surge_a_drain_that_needs_it_does_not_begin() {
    let yard = Yard::new(
        &(policy("a", EXPIRED) + &at_once("2")),
        [node("a0"), node("a1"), node("b0"), deployment("web", 1)],
    )
    .and([pod("web-0", "a0", "1")]);
    let mut snapshot = yard.snapshot();
    snapshot.nodes.as_mut().unwrap().fleet.cannot_surge = true;
    let plan = yard.with_inputs(&snapshot, node::plan);
    let reasons: Vec<_> = plan
        .decisions
        .iter()
        .map(|it| (it.node.meta.name.as_str(), it.judgement.verdict.reason()))
        .collect();
    assert_eq!(reasons, [("a1", "Matched"), ("a0", "MissingRights")]);
}

fn with_a_primary(primary: objects::Pod) -> Yard {
    Yard::new(&policy("a", EXPIRED), [node("a0"), node("b0"), pdb("primary", "db", 0)])
        .and([primary, pod("web-0", "a0", "1")])
}

#[test]
fn nothing_is_evicted_until_the_operator_has_made_way_for_the_cordon() {
    let mut yard = with_a_primary(pod("db-0", "a0", "1").of_an_operator("db"));
    assert!(yard.run(60).all("evict").is_empty());
    assert_eq!(yard.get("a0")["spec"]["unschedulable"], true);
    assert!(
        yard.message("a0").starts_with("Checking: waiting for the operator of the pod shop/db-0")
    );
    yard.patch("db-0", json!({"metadata": {"labels": {"app": "standby"}}}));
    assert_eq!(yard.run(10).all("taken"), ["a0"]);
}

#[test]
fn an_operator_that_does_not_make_way_has_its_node_back() {
    let mut yard = with_a_primary(pod("db-0", "a0", "1").of_an_operator("db"));
    yard.run(10).skip("5m");
    assert!(yard.run(5).all("undone")[0].contains("did not make way"));
    assert_eq!(
        (yard.verdicts(), yard.all("evict")),
        (vec!["a0 Defer Expired BackedOff".into()], vec![])
    );
    let node = yard.get("a0");
    assert!(
        node["spec"]["unschedulable"].is_null()
            && node["metadata"]["annotations"][marks::CORDONED].is_null()
    );
}

#[test]
fn only_an_operators_pods_are_waited_for() {
    let member = || pod("db-0", "a0", "1").owned_by("StatefulSet", "db");
    let set = |owners: Value| {
        object(
            "StatefulSet",
            "db",
            json!({"metadata": {"ownerReferences": owners}, "spec": {"replicas": 1}}),
        )
    };
    let blocked = ["a0 Block Expired PodDisruptionBudget"];
    assert_eq!(with_a_primary(pod("db-0", "a0", "1")).verdicts(), blocked);
    assert_eq!(with_a_primary(member()).and([set(json!([]))]).verdicts(), blocked);
    assert_eq!(
        with_a_primary(member()).and([set(json!([custom("db")]))]).verdicts(),
        ["a0 Remove Expired"]
    );
}

#[test]
fn a_pod_that_runs_once_goes_only_if_its_operator_withdraws_the_pdb() {
    let begun = || {
        let mut yard = with_a_primary(pod("db-0", "a0", "1").of_an_operator("db").running_once());
        yard.run(10);
        yard
    };
    let mut withdrawn = begun();
    withdrawn.delete("primary");
    assert_eq!(withdrawn.run(10).all("evict"), ["db-0", "web-0"]);

    let mut migrated = begun().and([pod("db-1", "b0", "1").of_an_operator("db").running_once()]);
    migrated.patch("db-0", json!({"status": {"phase": "Succeeded"}}));
    assert_eq!(migrated.run(10).all("taken"), ["a0"]);

    let mut underused = with_a_primary(pod("db-0", "a0", "1").of_an_operator("db").running_once());
    underused.apply(&policy("a", "underutilized: {after: 0s}"));
    assert_eq!(underused.verdicts(), ["a0 Block Underutilized ActiveJob"]);

    let mut for_good = with_a_primary(pod("db-0", "a0", "1").of_an_operator("db").running_once());
    for_good.patch("primary", json!({"status": {"desiredHealthy": 9999, "expectedPods": 1}}));
    assert_eq!(for_good.verdicts(), ["a0 Block Expired ActiveJob"]);

    let mut opened = begun();
    opened.patch("primary", json!({"status": {"disruptionsAllowed": 1}}));
    assert!(opened.run(10).all("evict").is_empty());
    assert_eq!(opened.verdicts(), ["a0 Block Expired ActiveJob"]);
}

#[test]
fn a_drain_that_is_uncordoned_is_undone_and_backed_off() {
    let mut yard = with_a_primary(pod("db-0", "a0", "1").of_an_operator("db"));
    yard.run(10).patch("a0", json!({"spec": {"unschedulable": null}}));
    assert_eq!(yard.run(5).all("undone"), ["a0: it was uncordoned"]);
    assert_eq!(yard.verdicts(), ["a0 Defer Expired BackedOff"]);
}
