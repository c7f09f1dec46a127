//! Maintenances and commands: nodes that are drained or rebooted, and put back.

use std::sync::Arc;

use fixtures::agents::{Fault, metal};
use fixtures::objects::{ago, condition, later, noon, pdb};
use fixtures::resource;
use fixtures::yard::{Yard, at_once, node, nodes, pod, policy, unready, with};
use serde_json::json;
use sexton_core::forecast::expected_finishes;
use sexton_core::model::marks;
use sexton_core::node::{self, Author, Maintenance, NodePolicy, Provider, RecallError};
use sexton_core::pause::Pause;
use sexton_core::time::Duration;

use super::draining::is_unmarked;
use super::reports::{is_cordoned, patched};

fn maintenance(spec: &str) -> String {
    resource("Maintenance", "m", spec)
}

const OF_A: &str = "selector: {matchLabels: {pool: a}}";

fn command(provider: Provider, names: &[&str]) -> NodePolicy {
    let name =
        Author::Command.policy_name(if provider == Provider::Agent { "reboot" } else { "drain" });
    let nodes = Some(names.iter().map(|it| (*it).into()).collect());
    let maintenance =
        Some(Maintenance { nodes, key: name.clone(), at_once: 1, ..Maintenance::default() });
    NodePolicy { name, provider, maintenance, control_plane: true, ..NodePolicy::default() }
}

/// `name State Reason` for each node of the Maintenance or the command.
fn standings(yard: &Yard) -> Vec<String> {
    yard.with_inputs(&yard.snapshot(), |inputs| {
        let policy = inputs.policies.unwrap().iter().find(|it| it.maintenance.is_some()).unwrap();
        let all = node::standings(inputs, &node::plan(inputs), policy);
        all.iter()
            .map(|it| format!("{} {} {}", it.node, it.state, it.reason).trim().into())
            .collect()
    })
}

fn rack(spec: &str) -> Yard {
    Yard::new(spec, [node("a0"), node("a1"), node("z0")])
        .and([pod("web-0", "a0", "1"), pod("api-0", "a1", "1")])
}

fn metals(spec: &str, count: usize) -> Yard {
    Yard::new(spec, (0..count).map(|index| metal(&format!("a{index}"), None))).and([node("z0")])
}

#[test]
fn a_maintenance_keeps_its_nodes_drained_from_its_start_to_its_end() {
    let mut yard = rack(&maintenance(&format!(
        "{OF_A}, from: '{}', until: '{}', reason: power",
        later("1h"),
        later("3h")
    )));
    assert_eq!(yard.verdicts(), ["a0 Wait Maintenance", "a1 Wait Maintenance"]);
    assert_eq!(standings(yard.run(3)), ["a0 Planned NotYetDue", "a1 Planned NotYetDue"]);
    let expected = yard.with_inputs(&yard.snapshot(), expected_finishes)["Maintenance/m"];
    assert!((later("1h5s")..later("1h1m")).contains(&expected), "{expected}");
    yard.skip("1h");
    assert_eq!(standings(yard.run(15)), ["a0 Drained Drained", "a1 Drained Drained"]);
    assert_eq!(
        yard.message("a0"),
        format!("Drained: it is drained (power), until {}", later("3h"))
    );
    // One is still switched off at the end.
    yard.patch("a1", unready("Unknown", yard.now));
    yard.skip("2h");
    assert_eq!(yard.run(5).stages(), ["a1 Drained"]);
    yard.patch("a1", unready("True", yard.now));
    assert_eq!(standings(yard.run(5)), ["a0 Ended", "a1 Ended"]);
    assert!(
        ["a0", "a1"].iter().all(|it| is_unmarked(&mut yard, it) && !is_cordoned(&mut yard, it))
    );
    assert_eq!(yard.all("began").len(), 2);
}

#[test]
fn only_what_says_so_puts_a_drained_node_back() {
    type Change = fn(&mut Yard);
    let changes: [(&str, Change, bool); 9] = [
        ("deleted", |yard| yard.apply(""), true),
        (
            "suspended",
            |yard| yard.apply(&resource("Maintenance", "broken", "nodes: [a0], suspend: true")),
            true,
        ),
        (
            "for another node",
            |yard| yard.apply(&resource("Maintenance", "broken", "nodes: [z9]")),
            true,
        ),
        ("uncordoned", |yard| yard.patch("a0", json!({"spec": {"unschedulable": null}})), true),
        (
            "invalid",
            |yard| yard.apply(&resource("Maintenance", "broken", "nodes: [a0], untill: x")),
            false,
        ),
        ("replaced by another", |yard| yard.apply(&maintenance("nodes: [a0]")), false),
        (
            "paused",
            |yard| yard.pause = Some(Pause { since: None, until: None, reason: None }),
            false,
        ),
        (
            "frozen",
            |yard| yard.apply(&(resource("Maintenance", "broken", "nodes: [a0]") + &at_once("0"))),
            false,
        ),
        ("switched off", |yard| yard.patch("a0", unready("Unknown", noon())), false),
    ];
    for (what, change, returns) in changes {
        let mut yard = rack(&resource("Maintenance", "broken", "nodes: [a0]"));
        yard.run_until("a0 Drained");
        change(&mut yard);
        yard.run(5).skip("10m");
        assert_eq!(yard.run(5).all("returned").len(), usize::from(returns), "{what}");
        assert_eq!(is_cordoned(&mut yard, "a0"), !returns, "{what}");
    }
}

#[test]
fn a_drained_node_holds_its_slot_in_every_budget_and_in_its_pools_default() {
    let expiry = policy("a", "expireAfter: 30d");
    let mut yard = rack(&maintenance("nodes: [a0]"));
    yard.run_until("a0 Drained");
    yard.apply(&(maintenance("nodes: [a0]") + &expiry));
    yard.skip("30d");
    assert_eq!(yard.verdicts(), ["a0 Defer Maintenance InProgress", "a1 Defer Expired Budget"]);

    // Two that want one node do not both have it, and neither is a conflict.
    let yard = rack(&(maintenance(OF_A) + &expiry + &at_once("3")));
    assert_eq!(yard.removals().len(), 2);
    assert!(
        yard.plan().decisions.iter().all(|it| it.also_matched[0].verdict.reason() == "InProgress")
    );

    let mut yard = rack(&(maintenance(OF_A) + &at_once("1")));
    assert_eq!(standings(yard.run(15)), ["a0 Drained Drained", "a1 Blocked Budget"]);
    // A dry run's pool has no say.
    assert_eq!(
        rack(&(maintenance(OF_A) + &policy("a", "expireAfter: 90d, dryRun: true")))
            .removals()
            .len(),
        2
    );
}

#[test]
fn what_would_lose_something_blocks_a_node_and_what_is_against_giving_it_up_does_not() {
    let annotated = |key: &str| json!({"metadata": {"annotations": {key: "true"}}});
    for (patch, expected) in [
        (annotated("sexton.dev/keep"), "a0 Blocked Keep"),
        (annotated("karpenter.sh/do-not-disrupt"), "a0 Blocked DoNotDisrupt"),
        (annotated("cluster-autoscaler.kubernetes.io/scale-down-disabled"), "a0 Waiting Matched"),
        (annotated("weave.works/kured-reboot-in-progress"), "a0 Waiting OtherTool"),
        (json!({"spec": {"unschedulable": true}}), "a0 Waiting Matched"),
        (unready("Unknown", ago("1h")), "a0 Waiting Matched"),
        (json!({"metadata": {"creationTimestamp": ago("1m")}}), "a0 Waiting Matched"),
    ] {
        let mut yard = rack(&(maintenance("nodes: [a0]") + &at_once("1")));
        yard.patch("a0", patch.clone());
        assert_eq!(standings(&yard), [expected], "{patch}");
    }
    let mut yard = rack(&maintenance("nodes: [a0, a7]"));
    yard.patch("web-0", json!({"metadata": {"ownerReferences": null}}));
    assert_eq!(standings(&yard), ["a0 Blocked Ownerless", "a7 Blocked NotFound"]);

    // A budget that is only waiting for a replica is worth waiting for.
    for (desired, expected) in
        [(1, "a0 Waiting PodDisruptionBudget"), (2, "a0 Blocked PodDisruptionBudget")]
    {
        let status = json!({"status": {"expectedPods": 2, "desiredHealthy": desired}});
        assert_eq!(
            standings(&rack(&maintenance("nodes: [a0]")).and([with(pdb("web", "web", 0), status)])),
            [expected]
        );
    }
}

#[test]
fn a_maintenance_reboots_each_node_once_and_returns_it_before_the_next() {
    for (reboot, most) in [("", 1), (", reboot: {atOnce: 2}", 2)] {
        let mut yard =
            metals(&(maintenance(&format!("{OF_A}, action: Reboot{reboot}")) + &at_once("3")), 4);
        let out = (0..110).map(|_| yard.run(1).stages().len()).max();
        assert_eq!(
            (out, yard.all("booted")),
            (Some(most), ["a0", "a1", "a2", "a3"].map(String::from).into())
        );
        // Neither a node that joins, nor the passing of time, calls for more.
        yard.skip("9d");
        yard.objects
            .push(with(metal("a4", None), json!({"metadata": {"creationTimestamp": yard.now}})));
        assert!(
            standings(yard.run(10)).iter().all(|it| it.ends_with("Rebooted"))
                && yard.all("began").len() == 4
        );
    }
}

#[test]
fn a_node_whose_earlier_cordon_is_lifted_at_the_last_is_cordoned_again_before_it_goes() {
    let expired = Yard::new(
        &policy("a", "expireAfter: 1d, provider: {deleteNode: {}}"),
        [node("a0"), node("b0")],
    );
    for (mut yard, stage) in [(patched(1, "", ""), "a0 Ordering"), (expired, "a0 Releasing")] {
        yard.run_until(stage);
        // So it would be if the cordon had been there before the drain, and was lifted now.
        let annotations = json!({marks::CORDONED: null});
        yard.patch(
            "a0",
            json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": null}}),
        );
        let before = yard.history.len();
        yard.round();
        assert!(is_cordoned(&mut yard, "a0"), "{:?}", &yard.history[before..]);
        assert!(yard.all("ordered").is_empty() && yard.stages() == [stage]);
        assert!(yard.run(30).stages().is_empty() && yard.all("undone").is_empty());
    }
}

#[test]
fn a_reboot_is_withdrawn_until_its_agent_has_it_and_seen_through_after() {
    let paused = || Some(Pause { since: None, until: None, reason: None });
    let mut yard = patched(1, "", "");
    yard.agents.faults.insert("a0".into(), Fault::Deaf);
    yard.run_until("a0 Ordering");
    yard.run(2).pause = paused();
    assert!(yard.run(4).stages().is_empty() && yard.all("ordered") == ["a0"]);
    assert_eq!(yard.get("a0")["metadata"]["annotations"], json!({}));

    let mut yard = patched(1, "", "");
    yard.run_until("a0 Rebooting");
    yard.pause = paused();
    yard.apply("");
    assert_eq!(yard.run(20).all("returned"), ["a0: it is back from its reboot"]);
    assert!(
        !is_cordoned(&mut yard, "a0")
            && yard.get("a0")["metadata"]["annotations"][marks::REBOOTED_AT].is_string()
    );
}

#[test]
fn an_agent_that_is_missing_deaf_or_refused_costs_one_drain_at_most() {
    assert_eq!(
        standings(&rack(&maintenance("nodes: [a0], action: Reboot"))),
        ["a0 Blocked NoAgent"]
    );
    for (fault, why) in [
        (Fault::Deaf, "did not take the order to reboot in 2m"),
        (Fault::Refused, "could not reboot it: so it says"),
    ] {
        let mut yard = patched(2, "", &at_once("1"));
        yard.agents.faults.insert("a0".into(), fault);
        yard.run(15).skip("2m");
        assert_eq!(yard.run(20).all("undone"), [format!("a0: the agent of a0 {why}")]);
        assert!(yard.all("began") == ["a0"] && !is_cordoned(&mut yard, "a0"));
    }
}

#[test]
fn a_node_is_back_only_with_a_new_boot_readiness_and_no_trigger() {
    let spec = super::reports::returning(
        "reboot: {conditions: [{type: KernelDeadlock, for: 1m}], maxUnhealthy: 100%}",
    );
    let mut yard = metals(&(spec + &at_once("2")), 2);
    yard.agents.faults.insert("a0".into(), Fault::Lost);
    yard.set_condition("a0", condition("KernelDeadlock", "True", ago("2m")));
    yard.run_until("a0 Rebooting");
    yard.set_condition("a0", condition("Ready", "True", yard.now));
    assert_eq!(yard.run(2).message("a0"), "Rebooting: its boot ID has not changed");
    yard.boot("a0", false);
    yard.set_condition("a0", condition("Ready", "False", yard.now));
    assert_eq!(yard.run(2).message("a0"), "Rebooting: it has booted, and is not Ready");
    yard.set_condition("a0", condition("Ready", "True", yard.now));
    yard.set_condition("a1", condition("KernelDeadlock", "True", ago("2m")));
    assert!(
        yard.run(2)
            .message("a0")
            .starts_with("Rebooting: it has booted, and still KernelDeadlock is True")
    );
    assert_eq!(yard.message("a1"), "it waits for the trigger of a0 to clear after its reboot");
    yard.set_condition("a0", condition("KernelDeadlock", "False", yard.now));
    assert_eq!(yard.run(2).all("returned"), ["a0: it is back from its reboot"]);
}

#[test]
fn the_control_plane_keeps_its_quorum() {
    let label = json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}});
    for (size, spec, done) in [
        (1, "action: Drain", 1),
        (3, "action: Drain", 1),
        (5, "action: Drain", 2),
        (1, "action: Reboot", 0),
        (1, "action: Reboot, drain: {allow: [Quorum]}", 1),
        (3, "action: Reboot, reboot: {atOnce: 3}", 3),
    ] {
        let members = (0..size).map(|index| with(metal(&format!("a{index}"), None), label.clone()));
        let mut yard = Yard::new(&maintenance(&format!("{OF_A}, {spec}")), members);
        let out = (0..80)
            .map(|_| yard.run(1).stages().iter().filter(|it| it.ends_with("Rebooting")).count())
            .max();
        assert_eq!(yard.all("drained").len() + yard.all("booted").len(), done, "{size} {spec}");
        assert!(out <= Some(1));
    }
}

#[test]
fn a_command_leaves_a_plain_cordon_that_any_controller_lifts_when_its_time_is_up() {
    let mut yard = rack(&policy("a", "expireAfter: 90d"));
    let mut drain = command(Provider::None, &["a0", "a1"]);
    drain.maintenance.as_mut().unwrap().length = Some(Duration::hours(4));
    yard.command = Some(Arc::new(drain));
    // The pool's default is one of its two nodes.
    assert_eq!(standings(yard.run(15)), ["a0 Drained Drained", "a1 Blocked Budget"]);
    assert!(is_unmarked(&mut yard, "a0") && is_cordoned(&mut yard, "a0"));
    yard.command = None;
    yard.skip("3h59m");
    assert_eq!(yard.run(5).stages(), ["a0 Drained"]);
    yard.skip("1m");
    assert_eq!(yard.run(5).all("returned"), ["a0: its time is up"]);
}

#[test]
fn a_command_takes_over_a_drained_node_so_that_the_end_of_a_maintenance_does_not_return_it() {
    let mut yard = rack(&maintenance("nodes: [a0]"));
    yard.run_until("a0 Drained");
    yard.command = Some(Arc::new(command(Provider::None, &["a0"])));
    assert_eq!(standings(yard.run(3)), ["a0 Drained Drained"]);
    yard.command = None;
    yard.apply("");
    assert!(yard.run(5).all("returned").is_empty() && is_cordoned(&mut yard, "a0"));
}

#[test]
fn a_node_that_was_drained_of_some_pods_is_drained_of_the_rest_or_said_to_be_blocked() {
    for (has_an_owner, expected) in
        [(true, "a0 Drained Drained"), (false, "a0 Blocked DrainBlocked")]
    {
        let other = pod("db-0", "a0", "1");
        let other = if has_an_owner {
            other
        } else {
            other.with(json!({"metadata": {"ownerReferences": null}}))
        };
        let (mut yard, mut partial) = (rack("").and([other]), command(Provider::None, &["a0"]));
        partial.drain.pod_selector =
            serde_json::from_value(json!([["app", {"In": ["web"]}]])).unwrap();
        yard.command = Some(Arc::new(partial));
        assert_eq!(standings(yard.run(15)), ["a0 Drained Drained"]);
        assert_eq!(yard.all("evict"), ["web-0"]);
        yard.command =
            Some(Arc::new(NodePolicy { revision: "2".into(), ..command(Provider::None, &["a0"]) }));
        assert_ne!(standings(&yard), ["a0 Drained Drained"]);
        assert_eq!(standings(yard.run(15)), [expected]);
        assert_eq!(yard.all("evict").len(), 1 + usize::from(has_an_owner));
        assert!(is_cordoned(&mut yard, "a0"));
    }
}

#[test]
fn a_preview_says_which_nodes_the_slots_of_its_own_drains_will_block() {
    let mut yard = rack(&at_once("1"));
    yard.command = Some(Arc::new(command(Provider::None, &["a0", "a1"])));
    assert_eq!(standings(&yard), ["a0 Waiting Matched", "a1 Blocked Budget"]);
    assert_eq!(standings(yard.run(15)), ["a0 Drained Drained", "a1 Blocked Budget"]);
}

#[test]
fn a_preview_says_that_the_last_node_cannot_be_drained_too() {
    let mut yard =
        Yard::new("", nodes("a", 2)).and([pod("web-0", "a0", "1"), pod("api-0", "a1", "1")]);
    yard.command = Some(Arc::new(command(Provider::None, &["a0", "a1"])));
    assert_eq!(standings(&yard), ["a0 Waiting Matched", "a1 Blocked RoomTaken"]);
    assert_eq!(standings(yard.run(20)), ["a0 Drained Drained", "a1 Blocked NoRoom"]);
}

#[test]
fn a_command_that_waits_for_days_reboots_no_node_twice() {
    let (mut yard, mut slow) = (
        metals(&fixtures::yard::budget("limits: [{max: 1, per: 2d}]"), 2),
        command(Provider::Agent, &["a0", "a1"]),
    );
    slow.maintenance.as_mut().unwrap().launched = Some(yard.now);
    yard.command = Some(Arc::new(slow));
    yard.run(90).skip("49h");
    yard.run(90).skip("49h");
    assert_eq!(standings(yard.run(5)), ["a0 Rebooted", "a1 Rebooted"]);
}

#[test]
fn a_drain_that_is_resumed_has_the_end_that_is_asked_for_now() {
    let (mut yard, mut first) = (rack(""), command(Provider::None, &["a0"]));
    first.maintenance.as_mut().unwrap().length = Some(Duration::hours(1));
    yard.command = Some(Arc::new(first));
    yard.run_until("a0 Checking");
    yard.command =
        Some(Arc::new(NodePolicy { revision: "2".into(), ..command(Provider::None, &["a0"]) }));
    yard.run_until("a0 Drained");
    yard.command = None;
    yard.skip("2h");
    assert_eq!(yard.run(5).stages(), ["a0 Drained"]);
}

#[test]
fn a_node_that_is_switched_off_stays_drained_when_the_end_is_brought_forward() {
    let mut yard = rack(&maintenance("nodes: [a0]"));
    yard.run_until("a0 Drained");
    yard.patch("a0", unready("Unknown", yard.now));
    yard.apply(&maintenance(&format!("nodes: [a0], until: '{}'", noon())));
    assert_eq!(yard.run(5).stages(), ["a0 Drained"]);
}

#[test]
fn a_command_goes_on_with_a_stalled_node_that_has_come_back() {
    let mut yard = metals("", 1);
    yard.agents.faults.insert("a0".into(), Fault::Lost);
    yard.command = Some(Arc::new(command(Provider::Agent, &["a0"])));
    yard.run(20).skip("1h");
    assert_eq!(standings(yard.run(2)), ["a0 Blocked Stalled"]);
    yard.patch(
        "a0",
        with(unready("True", yard.now), json!({"status": {"nodeInfo": {"bootID": "next"}}})),
    );
    assert_eq!(standings(&yard), ["a0 InProgress Stalled"]);
}

#[test]
fn undrain_refuses_what_a_resource_would_drain_again_and_ends_a_stall() {
    let recall = |yard: &mut Yard| {
        let node = Arc::clone(&yard.snapshot().nodes.unwrap().fleet.nodes["a0"]);
        yard.ledger.recall(&node, yard.now)
    };
    let mut yard = rack(&maintenance("nodes: [a0]"));
    assert_eq!(recall(&mut yard), Ok(false));
    yard.run_until("a0 Drained");
    assert_eq!(recall(&mut yard), Err(RecallError::OfAMaintenance("m".into())));

    let mut yard = patched(2, "", &at_once("2"));
    yard.agents.faults.insert("a0".into(), Fault::Persistent);
    yard.run_until("a0 Rebooting");
    assert_eq!(recall(&mut yard), Err(RecallError::Rebooting));
    yard.run_until("a0 Stalled");
    assert_eq!(recall(&mut yard), Ok(true));
    assert!(yard.run(20).stages().is_empty() && !is_cordoned(&mut yard, "a0"));
}

#[test]
fn the_conditions_follow_the_ledger_and_leave_those_of_others_alone() {
    let changes = |yard: &Yard| -> Vec<String> {
        let all = yard.plan().drains.conditions.into_iter().flat_map(|it| {
            let set = it.set.into_iter().map(|it| format!("+{}", it.0.as_str()));
            set.chain(it.clear.into_iter().map(|it| format!("-{}", it.as_str())))
        });
        all.collect()
    };
    let mut yard =
        Yard::new(&maintenance(&format!("nodes: [a0], from: '{}'", later("1m"))), nodes("a", 2));
    yard.set_condition(
        "a1",
        with(condition("Drained", "True", noon()), json!({"reason": "AdminRequested"})),
    );
    assert_eq!(changes(&yard), ["+MaintenancePlanned"]);
    yard.set_condition(
        "a0",
        with(
            condition("MaintenancePlanned", "True", noon()),
            json!({"reason": "SextonMaintenance"}),
        ),
    );
    yard.skip("1m");
    assert_eq!(
        changes(yard.run(2)),
        ["+MaintenanceInProgress", "+DrainInProgress", "-MaintenancePlanned"]
    );
    assert_eq!(
        changes(yard.run(15)),
        ["+MaintenanceInProgress", "+Drained", "-MaintenancePlanned"]
    );
}
