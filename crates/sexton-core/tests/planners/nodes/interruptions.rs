//! Nodes that their clouds are about to take, or may.

use fixtures::objects::{ago, condition, later};
use fixtures::yard::{Yard, at_once, node, nodes, pod, policy, unready, with};
use serde_json::{Value, json};
use sexton_core::pause::Pause;

use super::reports::{REBALANCE, SPOT, is_cordoned, returning};

fn tainted(key: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}})
}

fn with_condition(kind: &str, status: &str, message: &str) -> Value {
    let own = with(condition(kind, status, ago("1m")), json!({"message": message}));
    let ready = (kind != "Ready").then(|| condition("Ready", "True", ago("1d")));
    json!({"status": {"conditions": ready.into_iter().chain([own]).collect::<Value>()}})
}

#[test]
fn each_signal_is_certain_or_only_advice() {
    let labelled = |key: &str, value: String| json!({"metadata": {"labels": {format!("cloud.google.com/{key}"): value}}});
    let scheduled = |at: sexton_core::time::Time| {
        labelled("scheduled-maintenance-time", at.unix_seconds().to_string())
    };
    let (certain, advice) = (Some("a0 Remove Interrupted"), Some("a0 Defer Interrupted Budget"));
    let own = "{taints: [example.com/doom], conditions: [{type: Doom}], advice: {taints: [example.com/maybe]}}";
    for (spec, patch, expected) in [
        ("{}", tainted(SPOT), certain),
        ("{}", tainted("aws-node-termination-handler/asg-lifecycle-termination"), certain),
        ("{}", tainted("cloud.google.com/impending-node-termination"), certain),
        ("{}", labelled("active-node-maintenance", "ONGOING".into()), certain),
        ("{}", with_condition("VMEventScheduled", "True", "Preempt Scheduled: soon"), certain),
        ("{}", with_condition("VMEventScheduled", "True", "Redeploy Scheduled: soon"), certain),
        ("{}", with_condition("Ready", "False", "node is shutting down"), certain),
        ("{}", with_condition("GracefulNodeShutdownInProgress", "True", ""), certain),
        ("{}", tainted(REBALANCE), advice),
        ("{}", tainted("aws-node-termination-handler/scheduled-maintenance"), advice),
        ("{}", with_condition("VMEventScheduled", "True", "Freeze Scheduled: soon"), advice),
        ("{}", scheduled(later("30m")), advice),
        ("{}", scheduled(later("2d")), Some("a0 Wait Interrupted")),
        ("{}", scheduled(ago("2d")), None),
        ("{}", with_condition("VMEventScheduled", "False", "Preempt Scheduled: soon"), None),
        ("{}", with_condition("Ready", "False", "PLEG is not healthy"), None),
        ("{}", with(tainted(SPOT), unready("Unknown", ago("1m"))), None),
        (own, tainted("example.com/doom"), certain),
        (own, with_condition("Doom", "True", ""), certain),
        (own, tainted("example.com/maybe"), advice),
        (own, tainted(SPOT), None),
        ("{taints: [example.com/doom], builtIn: true}", tainted(SPOT), certain),
    ] {
        let resources = returning(&format!("interruption: {spec}")) + &at_once("0");
        let yard = Yard::new(&resources, [with(node("a0"), patch.clone()), node("a1")]);
        assert_eq!(yard.verdicts().first().map(String::as_str), expected, "{spec} {patch}");
    }
}

#[test]
fn all_that_may_move_does_and_what_is_protected_stays() {
    let yard =
        Yard::new(&returning("interruption: {}, minNodes: 5"), [with(node("a0"), tainted(SPOT))]);
    let mut yard = yard.and([
        pod("web-0", "a0", "1"),
        pod("dns-0", "a0", "0").in_namespace("kube-system"),
        pod("job-0", "a0", "0").owned_by("Job", "job"),
        pod("kept-0", "a0", "0")
            .with(json!({"metadata": {"annotations": {"karpenter.sh/do-not-evict": "true"}}})),
    ]);
    let mut evicted = yard.run(6).all("evict");
    evicted.sort();
    // There is no room for either, and there would be none by waiting.
    assert_eq!(evicted, ["dns-0", "web-0"]);
    yard.skip("5h");
    assert!(
        yard.run(5).message("a0").starts_with("Evicting: 2 pods are left; the pod shop/job-0:")
    );
}

#[test]
fn a_pause_and_a_keep_hold_even_an_interruption_and_it_holds_the_rest_of_the_budget() {
    let resources = policy("a", "interruption: {}, expireAfter: 30d") + &at_once("1");
    let mut yard = Yard::new(
        &resources,
        [with(node("a0"), tainted(SPOT)), with(node("a1"), tainted(SPOT)), node("a2")],
    );
    assert_eq!(
        yard.verdicts(),
        ["a0 Remove Interrupted", "a1 Remove Interrupted", "a2 Defer Expired Budget"]
    );
    yard.patch("a1", json!({"metadata": {"annotations": {"sexton.dev/keep": "true"}}}));
    yard.pause = Some(Pause { since: None, until: None, reason: None });
    assert!(yard.run(5).all("began").is_empty());
    yard.pause = None;
    assert_eq!(yard.run(10).stages(), ["a0 Drained"]);
}

#[test]
fn a_notice_takes_over_a_drain_that_is_waiting_and_repair_takes_over_a_silent_node() {
    let repair =
        "repair: {conditions: [{type: Ready, status: Unknown, for: 1m}], maxUnhealthy: 100%}";
    let resources = policy("a", &format!("interruption: {{}}, {repair}"))
        + &fixtures::budget("limits: [{max: 1}]");
    let mut yard = Yard::new(&resources, [with(node("a0"), tainted(REBALANCE)), node("z0")])
        .and([pod("web-0", "a0", "1")]);
    yard.run_until("a0 Checking");
    yard.apply(
        &(policy("a", &format!("interruption: {{}}, {repair}"))
            + &fixtures::budget("limits: [{max: 0}]")),
    );
    assert!(yard.run(20).all("evict").is_empty());
    yard.taint("a0", SPOT, Some("NoSchedule"));
    assert_eq!(yard.run(12).all("evict"), ["web-0"]);
    yard.patch("a0", unready("Unknown", yard.now));
    assert!(yard.run(5).stages().is_empty() && !is_cordoned(&mut yard, "a0"));
    yard.skip("1h");
    assert_eq!(yard.verdicts(), ["a0 Remove Unhealthy"]);
}

#[test]
fn a_condition_of_its_own_on_much_of_the_pool_drains_none_of_it() {
    let mut yard = Yard::new(
        &returning("interruption: {conditions: [{type: Doom}], builtIn: true}"),
        nodes("a", 4),
    );
    for name in ["a0", "a1", "a2"] {
        yard.patch(name, with_condition("Doom", "True", ""));
    }
    yard.patch("a2", tainted(SPOT));
    assert_eq!(
        yard.verdicts(),
        [
            "a2 Remove Interrupted",
            "a0 Block Interrupted TooManyUnhealthy",
            "a1 Block Interrupted TooManyUnhealthy"
        ]
    );
}
