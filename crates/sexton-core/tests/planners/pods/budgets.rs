//! Budgets over pods.

use fixtures::objects::*;
use fixtures::world::World;
use fixtures::{budget, policy, resource};
use serde_json::{Value, json};
use sexton_api::resource::{Checked, Kind};
use sexton_api::state::Stored;
use sexton_core::pause::Pause;
use sexton_core::pod::plan::Decision;
use sexton_core::time::{Duration, Time};
use sexton_core::verdict::VerdictKind;

const OLD: &str =
    "rules: [{name: leaky, olderThan: 1d}], maxUnavailable: '100%', allow: [LastReplica]";

fn world(budget_spec: &str, pods: impl IntoIterator<Item = Pod>) -> World {
    World::new(&(policy(OLD) + &budget(budget_spec)), pods)
}

fn names(removals: &[Decision]) -> String {
    removals.iter().map(|it| it.pod.name.as_str()).collect::<Vec<_>>().join(" ")
}

/// Removes what may go at `now`, and has a Ready replacement take each one's place.
fn roll(world: &mut World, now: Time) -> Vec<Decision> {
    let removals = world.reserve(now);
    for Decision { pod: old, workload, .. } in &removals {
        world.snapshot.ledger.as_mut().unwrap().confirm(&old.uid, now, now);
        world.delete(&old.key());
        world.see(
            pod(&format!("new-{}", old.name))
                .of(&workload.name)
                .in_namespace(&old.namespace)
                .born(now),
            now,
        );
    }
    removals
}

fn first_deferral(world: &World, now: Time) -> (String, Option<Time>) {
    let deferred = world
        .plan(now)
        .decisions
        .into_iter()
        .find(|it| it.judgement.verdict.kind() == VerdictKind::Defer)
        .unwrap();
    (deferred.judgement.message(now), deferred.judgement.verdict.not_before())
}

#[test]
fn a_limit_holds_across_workloads_and_policies_and_the_dead_ignore_it() {
    let policies = ["a", "b", "c"]
        .map(|name| resource("ClusterPodPolicy", name, &format!("{OLD}, order: [Random]")))
        .concat();
    let dead = replicas("gone", 3).into_iter().map(|pod| pod.failed("Evicted", ago("1h")));
    let pods = replicas("web", 4)
        .into_iter()
        .chain([pod("sick").unready(ago("1h"))])
        .chain(replicas("db", 4))
        .chain(dead);
    let mut world = World::new(&(policies + &budget("limits: [{max: 2}]")), pods);
    let (live, dead): (Vec<_>, Vec<_>) =
        world.reserve(noon()).into_iter().partition(Decision::takes_a_slot);
    assert_eq!((live.len(), dead.len()), (2, 3));
    assert!(!world.reserve(later("1s")).iter().any(Decision::takes_a_slot));
}

#[test]
fn a_deferral_names_the_budget_the_limit_the_numbers_and_when_a_slot_opens() {
    for (spec, message, opens) in [
        (
            "limits: [{max: '10%'}]",
            "the budget b allows 10% at once: 2 of 2 used; a slot opens when a workload has recovered, by 2026-12-25T12:15:00Z at the latest",
            None,
        ),
        (
            "groupBy: Workload, limits: [{max: 3, per: 1h}]",
            "in shop/Deployment/web, the budget b allows 3 per 1h: 3 of 3 used; a slot opens at 2026-12-25T13:00:00Z",
            Some("1h"),
        ),
        (
            "limits: [{max: 5}, {max: 0, schedule: '0 7 * * mon-fri', duration: 1h10m, timeZone: America/New_York}]",
            "the budget b allows 0 at once, for 1h10m from \"0 7 * * mon-fri\"; a slot opens at 2026-12-25T13:10:00Z",
            Some("1h10m"),
        ),
        (
            "limits: [{max: 0, schedule: '0 10-13 * * *', duration: 1h}]",
            "the budget b allows 0 at once, for 1h from \"0 10-13 * * *\"; a slot opens at 2026-12-25T14:00:00Z",
            Some("2h"),
        ),
        (
            "limits: [{max: 0, until: '2026-12-27T12:00:00Z'}]",
            "the budget b allows 0 at once, until 2026-12-27T12:00:00Z; a slot opens at 2026-12-27T12:00:00Z",
            Some("2d"),
        ),
        (
            "onlyDuring: [{schedule: '0 22 * * *', duration: 8h}]",
            "the budget b is outside its onlyDuring windows until 2026-12-25T22:00:00Z",
            Some("10h"),
        ),
    ] {
        assert_eq!(
            first_deferral(&world(spec, replicas("web", 11)), noon()),
            (message.into(), opens.map(later))
        );
    }
}

#[test]
fn dated_limits_and_windows_hold_from_their_start_to_just_before_their_end() {
    let freeze = world(
        "limits: [{max: 0, from: '2026-12-25T13:00:00Z', until: '2026-12-25T14:00:00Z'}]",
        [pod("a")],
    );
    let window = world(
        "onlyDuring: [{schedule: '0 14 * * *', duration: 1h, timeZone: Europe/Berlin}]",
        [pod("a")],
    );
    for (at, is_inside) in [("59m59s", false), ("1h", true), ("1h59m59s", true), ("2h", false)] {
        assert_eq!(
            freeze.verdicts(later(at)),
            [if is_inside { "a Defer Budget" } else { "a Remove" }],
            "{at}"
        );
        assert_eq!(
            window.verdicts(later(at)),
            [if is_inside { "a Remove" } else { "a Defer Budget" }],
            "{at}"
        );
    }
}

#[test]
fn a_rate_slides() {
    let mut world = world("limits: [{max: 1}, {max: 3, per: 1h}]", replicas("web", 8));
    let minutes = (0..200)
        .step_by(10)
        .filter(|minute| !roll(&mut world, noon() + Duration::minutes(*minute)).is_empty());
    assert_eq!(minutes.collect::<Vec<_>>(), [0, 10, 20, 60, 70, 80, 120, 130]);
}

#[test]
fn a_removal_that_did_not_happen_costs_a_rate_nothing() {
    let mut world = world("limits: [{max: 1, per: 1h}]", replicas("web", 3));
    let refused = world.reserve(noon()).remove(0);
    world.snapshot.ledger.as_mut().unwrap().release(&refused, noon());
    assert_eq!(world.reserve(later("1s")).len(), 1);
    assert_eq!(world.reserve(later("10s")).len(), 0);
    assert_eq!(world.reserve(later("31s")).len(), 1, "it was never sent");
}

#[test]
fn a_percentage_is_of_desired_replicas_or_else_of_live_pods() {
    let spec = "groupBy: Workload, limits: [{max: '20%'}]";
    let pods = || [replicas("db", 6), replicas("web", 5)].concat();
    assert_eq!(names(&world(spec, pods()).reserve(noon())), "db-0 db-1 web-0");
    assert_eq!(
        names(&world(spec, pods()).with([deployment("db", 5)]).reserve(noon())),
        "db-0 web-0"
    );

    let mut shrinking = world("limits: [{max: '100%'}]", replicas("web", 3));
    for removal in shrinking.plan(noon()).decisions.into_iter().take(2) {
        shrinking.snapshot.ledger.as_mut().unwrap().reserve(
            &removal,
            &shrinking.snapshot.cluster,
            noon(),
        );
        shrinking.delete(&removal.pod.key());
    }
    assert_eq!(shrinking.verdicts(noon()), ["web-2 Remove"], "a run does not shrink its own limit");
}

#[test]
fn limits_hold_in_each_group_and_only_over_the_scope() {
    let on = |name, namespace, node| {
        pod(name).in_namespace(namespace).with(json!({"spec": {"nodeName": node}}))
    };
    let pods =
        [on("a", "one", "n1"), on("b", "one", "n2"), on("c", "two", "n2"), on("d", "two", "n3")];
    let nodes = [("n1", "east"), ("n2", "west"), ("n3", "west")]
        .map(|(name, zone)| object("Node", name, json!({"metadata": {"labels": {"zone": zone}}})));
    for (extra, expected) in [
        ("groupBy: Namespace", "a c"),
        ("groupBy: Node", "a b d"),
        ("groupBy: {label: zone}", "a b"),
        ("groupBy: {label: absent}", "a"),
        ("scope: {namespaces: [two]}", "a b c"),
    ] {
        let mut removals = world(&format!("limits: [{{max: 1}}], {extra}"), pods.clone())
            .with(nodes.clone())
            .reserve(noon());
        removals.sort_by_key(|it| it.pod.name.clone());
        assert_eq!(names(&removals), expected, "{extra}");
    }
}

#[test]
fn one_group_at_a_time_finishes_a_zone_before_it_starts_the_next() {
    let pods =
        (0..9).map(|index| pod(&format!("p{index}")).label("zone", ["b", "c", "a"][index % 3]));
    let mut world =
        world("groupBy: {label: zone}, oneGroupAtATime: true, limits: [{max: 2}]", pods);
    assert!(
        first_deferral(&world, noon())
            .0
            .ends_with("takes one group at a time, and is busy with zone=b")
    );
    let waves: Vec<_> =
        (0..6).map(|minute| names(&roll(&mut world, noon() + Duration::minutes(minute)))).collect();
    assert_eq!(waves, ["p0 p3", "p6", "p1 p4", "p7", "p2 p5", "p8"]);
}

#[test]
fn contested_slots_go_round_the_namespaces_whichever_policy_asks() {
    let team = |name: &'static str, count| {
        replicas(name, count).into_iter().map(move |pod| pod.in_namespace(name))
    };
    let only = |name| {
        resource("ClusterPodPolicy", name, &format!("{OLD}, scope: {{namespaces: [{name}]}}"))
    };
    let rolled = |max| {
        let policies =
            ["a", "b", "c"].map(only).concat() + &budget(&format!("limits: [{{max: {max}}}]"));
        let mut world = World::new(&policies, team("a", 4).chain(team("b", 2)).chain(team("c", 1)));
        (0..7)
            .map(|minute| names(&roll(&mut world, noon() + Duration::minutes(minute))))
            .collect::<Vec<_>>()
            .join("|")
    };
    assert_eq!(rolled(1), "a-0|b-0|c-0|a-1|b-1|a-2|a-3");
    assert_eq!(rolled(4), "a-0 b-0 c-0 a-1|a-2 a-3 b-1|||||");
}

#[test]
fn reasons_pick_what_a_limit_gates_and_it_counts_everything() {
    let rules = "rules: [{name: sick, unreadyFor: 1m}, {name: leaky, olderThan: 1d}], maxUnavailable: '100%'";
    let limit = budget("limits: [{max: 1, reasons: [leaky]}]");
    let pods = || [pod("a").unready(ago("1h")), pod("b").unready(ago("1h")), pod("c"), pod("d")];
    let found = World::new(&(policy(rules) + &limit), pods()).verdicts(noon());
    assert_eq!(found, ["a Remove", "b Remove", "c Defer Budget", "d Defer Budget"]);
    let tenant = World::new(&(resource("PodPolicy", "p", rules) + &limit), pods()).verdicts(noon());
    assert_eq!(
        tenant[..2],
        ["a Remove", "b Defer Budget"],
        "a tenant cannot name its way around a limit"
    );
}

#[test]
fn an_invalid_budget_blocks_what_it_selects_or_else_its_whole_target() {
    let pods = [pod("a"), pod("b").in_namespace("bank"), pod("dead").failed("Evicted", ago("1h"))];
    let bad = json!([{"max": "lots"}]);
    for (spec, blocked) in [
        (json!({"target": "Pods", "scope": {"namespaces": ["bank"]}, "limits": bad}), "b"),
        (
            json!({"target": "Pods", "scope": {"namespaces": ["bank"], "selectr": {}}, "limits": [{"max": 9}]}),
            "b a",
        ),
        (
            json!({"target": "Pods", "scope": {"namespaces": ["Bank"]}, "limits": [{"max": 9}]}),
            "b a",
        ),
        (
            json!({"target": "pod", "scope": {"namespaces": ["bank"]}, "limits": [{"max": 9}]}),
            "b a",
        ),
        (Value::Null, "b a"),
        (json!({"target": "Nodes", "limits": bad}), ""),
    ] {
        let mut world = World::new(&policy(OLD), pods.clone());
        let object =
            json!({"apiVersion": "sexton.dev/v1alpha1", "metadata": {"name": "b"}, "spec": spec});
        world.budgets.extend(Checked::from_cluster(Kind::Budget, object).budget());
        let mut decisions = world.plan(noon()).decisions;
        decisions.retain(|it| it.judgement.verdict.reason() == "InvalidBudget");
        assert_eq!(names(&decisions), blocked, "{spec}");
        assert!(
            decisions.iter().all(|it| it
                .judgement
                .message(noon())
                .starts_with("the budget b is invalid: spec"))
        );
    }
}

#[test]
fn slot_timeout_is_the_budgets_to_set_and_a_freeze_holds_a_force_delete() {
    let mut slow =
        world("limits: [{max: 1}], slotTimeout: 1h", [pod("a").of("a"), pod("b").of("b")]);
    let first = slow.reserve(noon()).remove(0);
    slow.delete(&first.pod.key());
    assert_eq!((slow.reserve(later("59m")).len(), slow.reserve(later("1h")).len()), (0, 1));

    let force = policy("rules: [{terminatingFor: 1m}], force: true");
    let stuck = || [pod("a").terminating(ago("1h")), pod("b").terminating(ago("1h"))];
    assert_eq!(
        World::new(&(force.clone() + &budget("limits: [{max: 0}]")), stuck()).verdicts(noon())[0],
        "a Defer Budget"
    );
    assert_eq!(
        World::new(&(force + &budget("limits: [{max: 1}]")), stuck()).verdicts(noon()),
        ["a Remove", "b Remove"]
    );
}

#[test]
fn a_pause_holds_the_dead_too_until_it_expires() {
    let mut world =
        World::new(&policy(OLD), [pod("dead").failed("Evicted", ago("1h")), pod("live")]);
    world.snapshot.pause = Some(Pause { since: None, until: Some(later("1h")), reason: None });
    assert_eq!(world.verdicts(noon()), ["dead Defer Paused", "live Defer Paused"]);
    assert_eq!(world.verdicts(later("1h")), ["dead Remove", "live Remove"]);
}

#[test]
fn the_ledger_stays_small_and_stops_removals_before_it_could_overflow() {
    let mut steady = world("limits: [{max: 2}, {max: 500, per: 1d}]", replicas("web", 600));
    let removed: usize =
        (0..300).map(|minute| roll(&mut steady, noon() + Duration::minutes(minute)).len()).sum();
    assert_eq!(removed, 500);
    let size = |world: &World| {
        json!(world.snapshot.ledger.as_ref().unwrap().to_config_map("s")).to_string().len()
    };
    assert!(size(&steady) < 4000, "{}", size(&steady));

    let long = "x".repeat(230);
    let pods = (0..1500).map(|index| pod(&format!("{long}{index}")).of(&format!("{long}{index}")));
    let mut wide = world("groupBy: Workload, limits: [{max: 1, per: 1w}]", pods);
    for minute in 0..4 {
        roll(&mut wide, noon() + Duration::minutes(minute));
        assert!(size(&wide) < 1_000_000, "{}", size(&wide));
    }
    assert!(wide.verdicts(later("1h")).iter().any(|line| line.ends_with("Defer LedgerFull")));
}
