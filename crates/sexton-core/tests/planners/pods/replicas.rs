//! Which pods stand in for each other, and how many of them may be down.

use fixtures::objects::{Pod, ago, custom, later, noon, object, pod, replicas};
use fixtures::policy;
use fixtures::world::{World, verdicts};
use serde_json::{Value, json};
use sexton_api::state::Stored;
use sexton_core::model::PodKey;
use sexton_core::pod::ledger::Ledger;
use sexton_core::pod::plan::Decision;

const OLD: &str = "rules: [{name: old, olderThan: 1d}]";

fn under_one_resource(spec: &str) -> World {
    let owned = |name| {
        object(
            "Deployment",
            name,
            json!({"metadata": {"ownerReferences": [custom("shop")]}, "spec": {"replicas": 2}}),
        )
    };
    World::new(
        &policy(&format!("{OLD}, {spec}")),
        [replicas("api", 2), replicas("web", 2)].concat(),
    )
    .with(["api", "web"].map(owned))
}

fn key(name: &str) -> PodKey {
    PodKey { namespace: "shop".into(), name: name.into() }
}

#[test]
fn max_unavailable_holds_for_each_deployment_and_for_the_resource_above_them() {
    let removed = |spec| -> Vec<_> {
        under_one_resource(spec).reserve(noon()).iter().map(|it| it.pod.name.to_string()).collect()
    };
    assert_eq!(removed("maxUnavailable: 1"), ["api-0"]);
    assert_eq!(removed("maxUnavailable: '50%', allow: [LastReplica]"), ["api-0", "web-0"]);
    assert_eq!(removed("maxUnavailable: 4"), ["api-0", "web-0"]);
}

#[test]
fn a_slot_is_freed_by_its_own_deployment_and_not_by_a_sibling() {
    let mut world = under_one_resource("maxUnavailable: 1");
    world.reserve(noon());
    world.delete(&key("api-0"));
    world.see(pod("web-2").of("web").born(noon()), noon());
    world.snapshot.settle(later("1m"));
    assert_eq!(world.snapshot.ledger.as_ref().unwrap().slots().len(), 1);
    world.see(pod("api-2").of("api").born(noon()), noon());
    world.snapshot.settle(later("1m"));
    assert_eq!(world.snapshot.ledger.as_ref().unwrap().slots(), []);
}

#[test]
fn a_stored_slot_of_the_top_owner_counts_against_every_deployment_beneath_it() {
    let mut world = under_one_resource("maxUnavailable: '50%'");
    let slot = json!({
        "uid": "gone", "name": "gone", "resourceVersion": "1", "policy": "p", "action": "Evict", "wasReady": true,
        "workload": {"namespace": "shop", "kind": "Thing", "name": "shop"}, "readyBefore": 5, "reserved": noon(), "timesOut": later("15m"),
    });
    let stored =
        json!({"data": {"ledger.json": json!({"version": 1, "slots": [slot]}).to_string()}});
    world.snapshot.ledger =
        Ok(Ledger::from_config_map(&serde_json::from_value(stored).unwrap()).unwrap());
    assert_eq!(
        world.verdicts(noon()),
        ["api-0", "api-1", "web-0", "web-1"].map(|it| format!("{it} Defer MaxUnavailable"))
    );
}

#[test]
fn under_a_custom_owner_only_pods_of_one_role_and_revision_are_replicas() {
    let member = |name: &str| pod(name).of_an_operator("db");
    let image = json!({"spec": {"containers": [{"name": "app", "image": "app:2"}]}});
    let pair = |key: &str, [a, b]: [&str; 2], are_replicas| {
        (
            member(&format!("db-{a}")).label(key, a),
            member(&format!("db-{b}")).label(key, b),
            are_replicas,
        )
    };
    let table: [(Pod, Pod, bool); 13] = [
        pair("revision", ["v1", "v2"], false),
        pair("shard", ["0", "1"], false),
        pair("x.test/revisionUID", ["aa", "bb"], false),
        pair("x.test/index", ["orders", "users"], false),
        pair("x.test/pod-index", ["0", "1"], true),
        pair("topology.kubernetes.io/zone", ["east", "west"], true),
        (member("db-1"), member("db-2"), true),
        (
            member("db-1").label("instance", "db-1").label("serial", "1"),
            member("db-2").label("instance", "db-2").label("serial", "2"),
            true,
        ),
        (
            member("db-abc").label("x.test/instance-id", "abc"),
            member("db-xyz").label("x.test/instance-id", "xyz"),
            true,
        ),
        (member("db-1").label("role", "primary"), member("db-2").label("role", "standby"), false),
        (member("db-head").label("role", "head"), member("db-tail").label("role", "tail"), false),
        (member("db-1").label("revision", "7f"), member("db-2").label("revision", "8a"), false),
        (member("db-1"), member("db-2").with(image), false),
    ];
    for (row, (first, second, are_replicas)) in table.into_iter().enumerate() {
        let verdict = verdicts(OLD, [first, second.born(ago("1h"))])
            .into_iter()
            .find(|it| !it.ends_with("Wait"))
            .unwrap();
        assert!(
            verdict.ends_with(if are_replicas { " Remove" } else { " Block LastReplica" }),
            "row {row}: {verdict}"
        );
    }
}

#[test]
fn a_custom_owners_missing_pod_counts_as_down() {
    let members = |count: usize| {
        (0..count).map(|it| pod(&format!("db-{it}")).of_an_operator("db")).collect::<Vec<_>>()
    };
    let goes = |world: &World, at| world.plan(at).decisions.iter().any(Decision::removes);
    assert!(goes(&World::new(&policy(OLD), members(2)), noon()));

    let status = json!({"disruptionsAllowed": 1, "currentHealthy": 2, "desiredHealthy": 1, "expectedPods": 3});
    let pdb: Value =
        object("PodDisruptionBudget", "db", json!({"spec": {"selector": {}}, "status": status}));
    assert!(!goes(&World::new(&policy(OLD), members(2)).with([pdb]), noon()));

    let mut world = World::new(&policy(OLD), members(3));
    let lost = world.snapshot.cluster.pod(&key("db-2")).unwrap().clone();
    world.delete(&key("db-2"));
    assert!(world.snapshot.clocks.observe_loss(&lost, &world.snapshot.cluster, noon()));
    assert!(!goes(&world, later("14m")));
    assert_eq!(world.plan(noon()).decisions[0].next_change(noon()), Some(later("15m")));
    assert!(goes(&world, later("15m")));
    world.see(pod("db-3").of_an_operator("db").born(noon()), noon());
    assert!(goes(&world, later("1m")));
}

#[test]
fn unready_members_go_one_at_a_time_each_once_the_last_is_back() {
    let claim = json!({"persistentVolumeClaim": {"claimName": "c"}});
    let like_members = ["db-0", "db-1"]
        .map(|it| pod(it).of_an_operator("db").mounting("/data", claim.clone()).unready(ago("2h")));
    assert_eq!(
        verdicts("rules: [{name: unready, unreadyFor: 1h}]", like_members),
        ["db-0 Remove", "db-1 Defer MaxUnavailable"]
    );

    let member = |name: &str| pod(name).owned_by("StatefulSet", "db");
    let set = object("StatefulSet", "db", json!({"spec": {"replicas": 3}}));
    let members = ["db-0", "db-1", "db-2"].map(|it| member(it).unready(ago("2h")));
    let mut world =
        World::new(&policy("rules: [{name: unready, unreadyFor: 1h}]"), members).with([set]);
    assert_eq!(world.reserve(noon()).len(), 1);
    let successor = || member("db-0").born(noon()).with(json!({"metadata": {"uid": "next"}}));
    world.see(successor().unready(noon()), noon());
    assert!(world.reserve(later("1m")).is_empty());
    world.see(successor(), later("2m"));
    assert_eq!(
        world.reserve(later("2m")).iter().map(|it| it.pod.name.as_str()).collect::<Vec<_>>(),
        ["db-1"]
    );
}

#[test]
fn a_member_that_is_going_is_waited_for_though_its_set_has_been_scaled_down() {
    let member = |name: &str| pod(name).owned_by("StatefulSet", "db");
    let set = |replicas: u32| object("StatefulSet", "db", json!({"spec": {"replicas": replicas}}));
    let rules = policy("rules: [{name: unready, unreadyFor: 1h}, {name: old, olderThan: 1h}]");
    for going in ["db-0", "db-2"] {
        let members = ["db-0", "db-1", "db-2"].map(|it| member(it).born(ago("3h")));
        let mut world = World::new(&rules, members).with([set(3)]);
        world.see(member(going).born(ago("3h")).unready(ago("2h")), noon());
        assert_eq!(world.reserve(noon()).len(), 1);
        world.see(member(going).unready(ago("2h")).terminating(later("30s")), noon());
        let mut world = world.with([set(2)]);
        assert!(world.reserve(later("10s")).is_empty(), "{going}");
    }
}
