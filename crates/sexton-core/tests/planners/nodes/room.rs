//! Whether there is room for a node's pods, and who else that room is promised to.

use fixtures::objects::{ago, condition, later, object};
use fixtures::yard::{Yard, at_once, node, nodes, pod, policy, with};
use serde_json::json;

use super::choosing::{DRIFT, EMPTY, REQUIRED, UNDERUSED, verdict};

#[test]
fn free_room_is_never_counted_twice() {
    let pods =
        |cpu| (0..4).map(move |index| pod(&format!("web-{index}"), &format!("a{index}"), cpu));
    let resources = policy("a", UNDERUSED) + &at_once("100%");
    let packed = Yard::new(&resources, nodes("a", 4)).and(pods("1"));
    assert_eq!(packed.removals(), ["a0", "a1", "a2"]);
    let places =
        packed.plan().decisions.into_iter().flat_map(|it| it.pods).filter_map(|it| it.destination);
    assert_eq!(places.collect::<Vec<_>>(), ["a3"; 3]);

    let mut yard = Yard::new(&resources, nodes("a", 4)).and(pods("2"));
    let expected =
        ["a0 Remove Underutilized", "a1 Remove Underutilized", "a2 Defer Underutilized RoomTaken"];
    assert_eq!(yard.verdicts()[..3], expected);
    // The same while those two are on their way, and when a pod is waiting for the room.
    assert_eq!(
        yard.run(1).verdicts()[2..],
        ["a2 Block Underutilized NoRoom", "a3 Block Underutilized NoRoom"]
    );
    let waiting = [pod("new", "", "2").unscheduled("Unschedulable")];
    assert_eq!(
        Yard::new(&resources, nodes("a", 4)).and(pods("2")).and(waiting.clone()).removals().len(),
        1
    );
    assert_eq!(
        Yard::new(&policy("a", EMPTY), nodes("a", 1)).and(waiting).verdicts(),
        ["a0 Block Empty NoRoom"]
    );
}

#[test]
fn a_pod_is_not_sent_to_join_one_that_then_leaves() {
    let zone =
        |name: &str, zone: &str| with(node(name), json!({"metadata": {"labels": {"zone": zone}}}));
    let term = json!({"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": "zone"});
    let near = json!({"spec": {"affinity": {"podAffinity": {REQUIRED: [term]}}}});
    // Only z1 has room for the cache, and then none for the pod that must be near it.
    let pods =
        [pod("api", "a0", "1").with(near), pod("cache", "a1", "4"), pod("filler", "z0", "3")];
    let objects = [zone("a0", "x"), zone("a1", "x"), zone("z0", "x"), zone("z1", "y")];
    let yard = Yard::new(&(policy("a", DRIFT) + &at_once("2")), objects).and(pods);
    assert_eq!(yard.verdicts(), ["a0 Remove Drifted", "a1 Defer Drifted RoomTaken"]);
}

#[test]
fn room_is_kept_for_pods_that_are_to_come() {
    let db = |name, node| pod(name, node, "3").owned_by("StatefulSet", "db");
    let set = |replicas: u32| object("StatefulSet", "db", json!({"spec": {"replicas": replicas}}));
    assert_eq!(verdict(EMPTY, json!({}), [set(1), db("db-0", "z0").into()]), "Remove Empty");
    assert_eq!(verdict(EMPTY, json!({}), [set(2), db("db-0", "z0").into()]), "Block Empty NoRoom");
    let restarting = db("db-1", "a0").terminating(later("1m"));
    assert_eq!(
        verdict(EMPTY, json!({}), [set(2), db("db-0", "z0").into(), restarting.into()]),
        "Block Empty NoRoom"
    );
    // It is too large for a0 as that is now, and not for a0 once it has been emptied.
    let pods = [
        pod("web-0", "a0", "1"),
        pod("hog", "z0", "1"),
        pod("large", "", "4").unscheduled("Unschedulable"),
    ];
    assert_eq!(
        verdict(UNDERUSED, json!({}), pods.clone().map(Into::into)),
        "Block Underutilized NoRoom"
    );
    assert_eq!(verdict(DRIFT, json!({}), pods.map(Into::into)), "Remove Drifted");
}

#[test]
fn a_node_that_repair_will_take_is_no_room_for_others() {
    let spec = "underutilized: {after: 0s}, repair: {conditions: [{type: KernelDeadlock, status: 'True', for: 30m}]}";
    let conditions =
        [condition("Ready", "True", ago("1d")), condition("KernelDeadlock", "True", ago("5m"))];
    let yard = Yard::new(
        &policy("a", spec),
        [node("a0"), with(node("a1"), json!({"status": {"conditions": conditions}}))],
    );
    assert!(
        yard.and([pod("web-0", "a0", "1")])
            .verdicts()
            .contains(&"a0 Block Underutilized NoRoom".into())
    );
}

#[test]
fn an_underused_node_stays_if_its_small_pod_could_take_the_only_room_of_its_large_one() {
    let yard = |spec, filler| {
        let pods = [
            pod("small", "a0", "1"),
            pod("large", "a0", "3"),
            pod("x", "z0", "1"),
            pod("y", "z1", filler),
        ];
        Yard::new(&policy("a", spec), nodes("a", 1)).and(nodes("z", 2)).and(pods)
    };
    assert_eq!(yard(UNDERUSED, "3").verdicts(), ["a0 Block Underutilized NoRoom"]);
    assert_eq!(
        yard(UNDERUSED, "3").message("a0"),
        "the pod shop/large: smaller pods of its node could take the only room for it"
    );
    assert_eq!(yard(UNDERUSED, "1").verdicts(), ["a0 Remove Underutilized"]);
    // A node that has to go is worth the chance, and gets a new node for a pod that is left over.
    assert_eq!(yard(DRIFT, "3").verdicts(), ["a0 Remove Drifted"]);
}
