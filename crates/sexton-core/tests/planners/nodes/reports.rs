//! Twelve public reports about kured, draino and termination handlers, each with what should happen.

use fixtures::agents::{Fault, metal};
use fixtures::objects::{ago, condition, pdb};
use fixtures::resource;
use fixtures::yard::{Yard, at_once, budget, node, pod, with};
use serde_json::json;
use sexton_core::model::marks::LEAVING_TAINT;

pub(super) const SPOT: &str = "aws-node-termination-handler/spot-itn";
pub(super) const REBALANCE: &str = "aws-node-termination-handler/rebalance-recommendation";

/// A NodePolicy for the pool `a`, with no provider.
pub(super) fn returning(spec: &str) -> String {
    resource("NodePolicy", "a", &format!("selector: {{matchLabels: {{pool: a}}}}, {spec}"))
}

/// `a0`, `a1` and so on, which have needed a reboot in that order, and `z0`, which has room.
pub(super) fn patched(count: usize, reboot: &str, budget: &str) -> Yard {
    let nodes =
        (0..count).map(|index| metal(&format!("a{index}"), Some(ago(&format!("{}h", 20 - index)))));
    Yard::new(&(returning(&format!("reboot: {{sentinel: true, {reboot}}}")) + budget), nodes)
        .and([node("z0")])
}

pub(super) fn is_cordoned(yard: &mut Yard, name: &str) -> bool {
    yard.get(name)["spec"].get("unschedulable") == Some(&json!(true))
}

fn tainted(yard: &Yard) -> usize {
    yard.objects
        .iter()
        .filter(|it| it["spec"]["taints"].to_string().contains(LEAVING_TAINT))
        .count()
}

#[test]
fn the_slot_of_a_node_that_an_autoscaler_deletes_is_free_at_once() {
    let mut yard = patched(2, "", &at_once("1"));
    yard.agents.faults.insert("a0".into(), Fault::Lost);
    yard.run_until("a0 Rebooting");
    yard.delete("a0");
    assert_eq!(yard.run(2).stages(), ["a1 Tainting"]);
}

#[test]
fn a_node_that_is_late_counts_while_it_is_down_and_is_restored_whenever_it_returns() {
    let mut yard = patched(2, "timeout: 10m", &at_once("2"));
    yard.agents.faults.insert("a0".into(), Fault::Lost);
    yard.patch("a1", json!({"metadata": {"annotations": {"sexton.dev/keep": "true"}}}));
    yard.run_until("a0 Rebooting");
    yard.skip("3d");
    yard.patch("a1", json!({"metadata": {"annotations": {"sexton.dev/keep": null}}}));
    yard.run(10);
    assert_eq!(yard.all("stalled"), ["a0: after 10m, its boot ID has not changed"]);
    assert_eq!(
        yard.verdicts(),
        ["a0 Defer RebootRequired InProgress", "a1 Block RebootRequired RebootStalled"]
    );
    assert!(yard.ledger.retirements()[0].holds_a_slot() && is_cordoned(&mut yard, "a0"));
    yard.boot("a0", false);
    yard.run(40);
    assert_eq!(yard.all("booted"), ["a0", "a1"]);
    assert!(yard.stages().is_empty() && !is_cordoned(&mut yard, "a0"));
}

#[test]
fn a_trigger_that_survives_its_reboot_halts_the_pool() {
    let mut yard = patched(3, "", &at_once("1"));
    yard.agents.faults.insert("a0".into(), Fault::Persistent);
    yard.run(40).skip("7d");
    yard.run(20);
    assert_eq!(yard.all("ordered"), ["a0"]);
    assert_eq!(
        yard.message("a1"),
        "its pool is halted, since a0 is not back from its reboot: it has booted, and its sentinel file is still there; \
         `sexton undrain a0` gives up on that"
    );
}

#[test]
fn a_budget_that_never_allows_an_eviction_stops_no_other_node() {
    let mut yard =
        patched(2, "", &at_once("1")).and([pod("db-0", "a0", "1")]).and([pdb("db", "db", 0)]);
    yard.run(40);
    assert_eq!((yard.all("began"), yard.all("booted")), (vec!["a1".into()], vec!["a1".into()]));
    assert!(yard.message("a0").contains("PodDisruptionBudget db"), "{}", yard.message("a0"));

    // One that closes only once the drain has begun.
    let mut yard = patched(2, "", &at_once("1")).and([pod("db-0", "a0", "1")]);
    yard.run_until("a0 Checking");
    yard.objects.push(pdb("db", "db", 0));
    yard.run(10).skip("1h");
    yard.run(40);
    assert!(yard.all("undone")[0].contains("PodDisruptionBudget db"), "{:?}", yard.history);
    assert!(yard.all("ordered") == ["a1"] && !is_cordoned(&mut yard, "a0"));
}

#[test]
fn a_pod_that_is_made_again_elsewhere_is_neither_evicted_nor_waited_for() {
    let member = |node, uid| {
        pod("db-0", node, "1").owned_by("StatefulSet", "db").with(json!({"metadata": {"uid": uid}}))
    };
    let mut yard = patched(1, "", "").and([member("a0", "old")]);
    yard.run_until("a0 Evicting");
    yard.delete("db-0");
    let mut yard = yard.and([member("z0", "new")]);
    yard.run(30);
    assert!(
        yard.all("evict").is_empty() && yard.all("booted") == ["a0"] && yard.stages().is_empty()
    );
}

#[test]
fn the_next_node_waits_for_the_workloads_of_the_last_and_then_for_the_pause() {
    let mut yard = patched(2, "pause: 5m", &at_once("1")).and([pod("slow-0", "a0", "1")]);
    yard.run_until("a0 Ordering");
    let ready =
        |status, since| json!({"status": {"conditions": [condition("Ready", status, since)]}});
    yard.patch("slow-0+", ready("False", yard.now));
    yard.run(30).skip("30m");
    assert_eq!(yard.run(3).stages(), ["a0 Recovering"]);
    assert_eq!(
        yard.message("a0"),
        "Recovering: it is back in service, and the pod shop/slow-0+ has yet to be Ready"
    );
    yard.patch("slow-0+", ready("True", yard.now));
    yard.skip("4m50s");
    assert_eq!(yard.run(5).stages(), ["a0 Recovering"]);
    assert_eq!(yard.run(10).all("began"), ["a0", "a1"]);
}

#[test]
fn the_nodes_that_have_waited_longest_go_first() {
    let policy = returning("reboot: {sentinel: true}") + &at_once("3");
    let nodes = [
        metal("a0", Some(ago("1h"))),
        metal("a1", Some(ago("9d"))),
        metal("a2", Some(ago("2d"))),
        metal("a3", None),
    ];
    // The cheapest to drain is the one that was patched last.
    let yard = Yard::new(&policy, nodes).and([
        pod("web-0", "a1", "1"),
        pod("api-0", "a1", "1"),
        pod("db-0", "a2", "1"),
    ]);
    assert_eq!(yard.removals(), ["a1", "a2", "a0"]);
}

#[test]
fn a_node_with_a_blocking_pod_holds_no_slot() {
    let yard = patched(2, "blockingPods: [{matchLabels: {app: backup}}]", &at_once("1"));
    let mut yard = yard.and([pod("backup-0", "a0", "1")]);
    assert_eq!(
        yard.verdicts(),
        ["a1 Remove RebootRequired", "a0 Block RebootRequired DoNotDisrupt"]
    );
    assert_eq!(yard.run(40).all("began"), ["a1"]);
}

#[test]
fn a_node_that_someone_has_cordoned_is_drained_before_its_reboot_and_stays_cordoned() {
    let mut yard = patched(2, "", &at_once("1")).and([pod("web-0", "a0", "1")]);
    for name in ["a0", "a1"] {
        yard.patch(name, json!({"spec": {"unschedulable": true}}));
    }
    yard.run(70);
    assert!(
        yard.when("evict web-0") < yard.when("ordered a0")
            && yard.when("booted a0") < yard.when("began a1")
    );
    assert!(
        yard.stages().is_empty() && is_cordoned(&mut yard, "a0") && is_cordoned(&mut yard, "a1")
    );
}

#[test]
fn a_condition_on_most_nodes_trips_a_breaker_and_only_nodes_with_a_slot_are_tainted() {
    let policy = returning("reboot: {conditions: [{type: KernelDeadlock}], maxUnhealthy: 50%}")
        + &at_once("1");
    let mut yard = Yard::new(&policy, (0..8).map(|index| metal(&format!("a{index}"), None)));
    let deadlock = |yard: &mut Yard, nodes: std::ops::Range<usize>| {
        nodes.for_each(|index| {
            yard.set_condition(&format!("a{index}"), condition("KernelDeadlock", "True", ago("1m")))
        })
    };
    deadlock(&mut yard, 0..4);
    assert_eq!(tainted(yard.run(3)), 1);
    deadlock(&mut yard, 4..6);
    assert_eq!(tainted(yard.run(30)), 0);
    assert!(yard.all("ordered").is_empty());
    assert_eq!(
        yard.message("a5"),
        "6 of the pool's 8 nodes are unhealthy, and reboots stop above 4"
    );
}

#[test]
fn advice_obeys_the_budgets_and_its_node_returns_when_it_passes() {
    let freeze = with(
        condition("VMEventScheduled", "True", ago("1m")),
        json!({"message": "Freeze Scheduled: soon"}),
    );
    let mut yard = Yard::new(
        &(returning("interruption: {}") + &at_once("0")),
        [node("a0"), node("a1"), node("z0")],
    );
    yard = yard.and([pod("web-0", "a0", "1"), pod("web-1", "a1", "1")]);
    yard.taint("a0", REBALANCE, Some("NoSchedule"));
    yard.set_condition("a1", freeze);
    assert_eq!(yard.verdicts(), ["a0 Defer Interrupted Budget", "a1 Defer Interrupted Budget"]);
    yard.apply(&(returning("interruption: {}") + &at_once("1")));
    assert_eq!(yard.run(20).stages(), ["a0 Drained"]);
    yard.taint("a0", REBALANCE, None);
    assert_eq!(yard.run(20).stages(), ["a1 Drained"]);
    yard.set_condition("a1", condition("VMEventScheduled", "False", yard.now));
    assert!(
        yard.run(5).stages().is_empty()
            && !is_cordoned(&mut yard, "a0")
            && !is_cordoned(&mut yard, "a1")
    );
}

#[test]
fn a_spot_notice_drains_at_once_outside_the_window_and_only_an_opt_in_passes_a_pdb() {
    let closed = "onlyDuring: [{schedule: '0 3 * * *', duration: 1h}]";
    let budgets = budget(&format!("limits: [{{max: 1}}], {closed}")) + &fixtures::budget(closed);
    let mut yard = Yard::new(
        &(returning("interruption: {}, drain: {force: true, timeout: 10s}") + &budgets),
        [node("a0"), node("z0")],
    );
    yard = yard.and([pod("web-0", "a0", "1"), pod("db-0", "a0", "1")]).and([pdb("db", "db", 0)]);
    yard.taint("a0", SPOT, Some("NoSchedule"));
    assert_eq!(yard.run(6).all("evict"), ["web-0"]);
    assert_eq!(yard.run(100).stages(), ["a0 Evicting"]);
    assert_eq!(
        yard.ledger.retirements()[0]
            .charges
            .iter()
            .map(|it| it.account.budget.as_str())
            .collect::<Vec<_>>(),
        ["(default)", "nodes"]
    );
    assert!(
        yard.all("warned")[0].contains("PodDisruptionBudget db") && yard.all("delete").is_empty()
    );
    yard.apply(&(returning("interruption: {forceAfter: 90s}") + &budgets));
    assert_eq!(yard.run(3).all("delete"), ["db-0"]);
}
