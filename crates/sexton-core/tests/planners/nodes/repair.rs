//! Repair that does no more harm than the fault.

use fixtures::budget;
use fixtures::objects::{self, ago, condition, pdb};
use fixtures::yard::{Yard, node, nodes, pod, policy, unready, with};
use serde_json::{Value, json};

const CONDITIONS: &str = "conditions: [{type: Ready, status: Unknown, for: 10m}, {type: Stuck, status: 'True', for: 10m}]";

fn repair(pool: &str, rest: &str) -> String {
    policy(pool, &format!("repair: {{{CONDITIONS}}}, drain: {{timeout: 1m}}, {rest} minNodes: 0"))
}

fn ailing() -> Value {
    with(
        node("a0"),
        json!({"status": {"conditions": [condition("Ready", "True", ago("9d")), condition("Stuck", "True", ago("1h"))]}}),
    )
}

fn silent(name: &str, since: &str) -> Value {
    with(node(name), unready("Unknown", ago(since)))
}

#[test]
fn a_node_that_is_still_ready_needs_room_for_the_pods_that_serve() {
    let verdicts = |node: Value, web: objects::Pod| {
        Yard::new(&repair("a", ""), [node, self::node("b0")])
            .and([web, pod("api-0", "b0", "3")])
            .verdicts()
    };
    let web = || pod("web-0", "a0", "3");
    assert_eq!(verdicts(ailing(), web()), ["a0 Block Unhealthy NoRoom"]);
    assert_eq!(verdicts(ailing(), web().unready(ago("1h"))), ["a0 Remove Unhealthy"]);
    assert_eq!(verdicts(silent("a0", "1h"), web().unready(ago("1h"))), ["a0 Remove Unhealthy"]);
}

#[test]
fn a_pod_that_serves_is_never_taken_past_its_pdb() {
    let objects = |allowed| {
        [ailing(), node("b0"), pod("web-0", "a0", "1").into(), pdb("web", "web", allowed)]
    };
    assert_eq!(
        Yard::new(&repair("a", ""), objects(0)).verdicts(),
        ["a0 Block Unhealthy PodDisruptionBudget"]
    );
    let mut yard = Yard::new(&repair("a", ""), objects(1));
    yard.run_until("a0 Checking");
    yard.patch("web", json!({"status": {"disruptionsAllowed": 0}}));
    assert!(yard.run(130).all("taken").is_empty());
    assert!(yard.all("undone")[0].ends_with("allows no more disruptions; 1 pod is left"));
}

#[test]
fn a_freeze_of_pods_holds_a_repair_past_its_timeout() {
    for broken in [ailing(), silent("a0", "1h")] {
        let mut yard =
            Yard::new(&repair("a", ""), [broken, node("b0"), pod("web-0", "a0", "1").into()]);
        yard.run_until("a0 Checking");
        yard.apply(&(repair("a", "") + &budget("limits: [{max: 0}]")));
        assert_eq!(yard.run(200).stages(), ["a0 Evicting"]);
        assert_eq!(
            yard.message("a0"),
            "Evicting: 1 pod is left; the pod shop/web-0: the budget b allows 0 at once"
        );
    }
}

#[test]
fn a_silent_node_with_a_member_goes_only_once_its_machine_is_known_to_be_off() {
    let fence = |key: &str| json!({"spec": {"taints": [{"key": key, "effect": "NoExecute"}]}});
    let member = || pod("db-0", "a0", "1").owned_by("StatefulSet", "db").unready(ago("1h"));
    let table = [
        ("provider: {deleteNode: {}},", json!({}), member(), false),
        ("provider: {deleteNode: {}},", json!({}), member().terminating(ago("30m")), false),
        ("provider: {cordon: {}},", json!({}), member(), false),
        ("", json!({}), member(), true),
        ("provider: {deleteNode: {}},", fence("node.kubernetes.io/out-of-service"), member(), true),
        (
            "provider: {deleteNode: {}},",
            fence("node.cloudprovider.kubernetes.io/shutdown"),
            member(),
            true,
        ),
        ("provider: {deleteNode: {}},", json!({}), member().failed("Evicted", ago("1h")), true),
    ];
    for (row, (provider, patch, pod, goes)) in table.into_iter().enumerate() {
        let verdicts = Yard::new(
            &repair("a", provider),
            [with(silent("a0", "1h"), patch), node("b0"), pod.into()],
        )
        .verdicts();
        assert_eq!(
            verdicts,
            [if goes { "a0 Remove Unhealthy" } else { "a0 Block Unhealthy Unfenced" }],
            "row {row}"
        );
    }
}

#[test]
fn repair_stops_when_much_of_the_cluster_is_unhealthy() {
    let verdicts = |broken: usize, limit: &str| {
        let others = (0..broken).map(|it| silent(&format!("c{it}"), "1m"));
        let resources = policy("a", &format!("repair: {{{CONDITIONS}, {limit}}}"));
        Yard::new(
            &resources,
            [silent("a0", "1h")].into_iter().chain(others).chain(nodes("b", 9 - broken)),
        )
        .verdicts()
    };
    assert_eq!(verdicts(1, ""), ["a0 Remove Unhealthy"]);
    assert_eq!(verdicts(1, "maxUnhealthy: 1"), ["a0 Remove Unhealthy"]);
    assert_eq!(verdicts(2, ""), ["a0 Block Unhealthy TooManyUnhealthy"]);
    assert_eq!(verdicts(2, "maxUnhealthy: '50%'"), ["a0 Remove Unhealthy"]);
}

#[test]
fn repair_waits_longer_for_a_cordoned_node_and_never_lifts_that_cordon() {
    let cordoned = with(silent("a0", "50m"), json!({"spec": {"unschedulable": true}}));
    let mut yard = Yard::new(&repair("a", ""), [cordoned, node("b0")]);
    assert_eq!(yard.verdicts(), ["a0 Defer Unhealthy OtherTool"]);
    yard.skip("5m");
    yard.run_until("a0 Checking");
    yard.patch("a0", unready("True", ago("0s")));
    assert!(yard.run(5).stages().is_empty());
    assert_eq!(yard.get("a0")["spec"]["unschedulable"], true);
}
