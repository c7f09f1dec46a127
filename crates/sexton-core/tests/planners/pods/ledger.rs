//! Slots and back-offs, over time.

use fixtures::objects::*;
use fixtures::policy;
use fixtures::world::World;
use sexton_core::time::Duration;

fn rolling(extra: &str, count: u32) -> World {
    let spec = policy(&format!("rules: [{{olderThan: 1d}}], {extra}"));
    World::new(&spec, replicas("web", count as usize)).with([deployment("web", count)])
}

#[test]
fn the_next_replica_waits_until_the_replacement_is_ready() {
    let mut world = rolling("", 3);
    let first = world.reserve(noon()).remove(0);
    assert_eq!(
        world.verdicts(noon())[..2],
        ["web-0 Defer InProgress", "web-1 Defer MaxUnavailable"]
    );
    world.delete(&first.pod.key());
    world.see(pod("new").born(noon()).unready(noon()), noon());
    assert!(world.reserve(later("1m")).is_empty());
    world.see(pod("new").born(noon()), later("2m"));
    assert_eq!(world.reserve(later("2m"))[0].pod.name, "web-1");
}

#[test]
fn one_ready_replacement_frees_one_slot() {
    let mut world = rolling("maxUnavailable: 2", 6);
    for removal in world.reserve(noon()) {
        world.delete(&removal.pod.key());
    }
    world.see(pod("new").born(noon()), noon());
    world.snapshot.settle(later("1s"));
    assert_eq!(world.snapshot.ledger.as_ref().unwrap().slots().len(), 1);
    assert_eq!(world.reserve(later("1s")).len(), 1);
}

#[test]
fn a_reservation_that_was_never_used_comes_back() {
    let mut world = rolling("", 3);
    assert_eq!(world.reserve(noon()).len(), 1);
    assert!(world.reserve(later("29s")).is_empty());
    assert_eq!(world.reserve(later("30s"))[0].pod.name, "web-0");
}

#[test]
fn a_workload_that_does_not_recover_is_backed_off() {
    let mut world = rolling("maxUnavailable: 1", 3);
    let first = world.reserve(noon()).remove(0);
    world.delete(&first.pod.key());
    assert!(world.reserve(later("15m")).is_empty());
    world.see(pod("new").born(later("16m")), later("16m"));
    assert_eq!(world.verdicts(later("29m"))[0], "web-1 Defer BackedOff");
    assert_eq!(world.reserve(later("30m")).len(), 1);
}

#[test]
fn replacements_that_keep_matching_are_backed_off_for_longer_and_longer() {
    let broken = |number, at| pod(&format!("web-{number}")).born(at).unready(at);
    let mut world = World::new(&policy("rules: [{unreadyFor: 2m}]"), [broken(0, noon())]);
    let mut minutes = Vec::new();
    for minute in 0..240 {
        let now = noon() + Duration::minutes(minute);
        for removal in world.reserve(now) {
            minutes.push(minute);
            world.delete(&removal.pod.key());
            world.see(broken(minute, now), now);
        }
    }
    assert_eq!(minutes, [2, 4, 6, 23, 55, 117, 239]);
}

#[test]
fn many_bad_replicas_are_one_round_and_a_daily_recycling_is_none() {
    let broken = replicas("web", 9).into_iter().map(|pod| pod.born(ago("5m")).unready(ago("5m")));
    let mut world = World::new(&policy("rules: [{unreadyFor: 2m}]"), broken);
    assert_eq!(world.reserve(noon()).len(), 9);

    let mut world = rolling("allow: [LastReplica]", 1);
    for day in 0..10 {
        let now = noon() + Duration::hours(24 * day);
        let removal = world.reserve(now).remove(0);
        world.delete(&removal.pod.key());
        world.see(pod(&format!("day-{day}")).born(now), now);
    }
}

#[test]
fn pods_that_a_pod_owns_are_replicas_and_their_owner_is_not_one() {
    let executor = |name| pod(name).owned_by("Pod", "driver");
    let spec = policy("rules: [{olderThan: 1d}], allow: [Ownerless]");
    let mut world =
        World::new(&spec, [pod("driver").ownerless(), executor("a"), executor("b"), executor("c")]);
    assert_eq!(world.verdicts(noon())[3], "driver Block LastReplica");
    let first = world.reserve(noon()).remove(0);
    world.delete(&first.pod.key());
    assert!(world.reserve(later("1m")).is_empty());
}

#[test]
fn a_percentage_of_a_workload_with_no_stated_size_does_not_shrink_as_its_pods_go() {
    let mut world =
        World::new(&policy("rules: [{olderThan: 1d}], maxUnavailable: '50%'"), replicas("web", 5));
    let first = world.plan(noon()).decisions.remove(0);
    world.snapshot.ledger.as_mut().unwrap().reserve(&first, &world.snapshot.cluster, noon());
    world.see(pod("web-0").terminating(later("30s")), noon());
    assert_eq!(world.reserve(noon()).len(), 2);
}
