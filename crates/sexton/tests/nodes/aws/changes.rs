//! What the controller does to an account.

use serde_json::json;

use super::super::conformance::{EVERYTHING, passes};
use super::super::kills::{Kills, Step};
use super::super::pool::is_cordoned;
use super::account::{Group, Supply};
use super::{DRIFT, EMPTY, PROVIDER, pool_with};
use crate::support::sandbox::{eventually, until};

const LAUNCH: &str = "launch: {batch: {idle: 0s}, timeout: 6s}";
/// What is written just before each call to AWS, and just after.
const STEPS: [Step; 3] = [
    ("PUT", r#"inDoubt\":{\"resize"#),
    ("PUT", r#"stage\":\"Starting"#),
    ("PUT", r#"inDoubt\":true"#),
];

#[test]
fn a_full_group_at_its_minimum_is_rolled_with_each_successor_first_across_kills() {
    let (mut pool, account) = pool_with([(Group { least: 2, ..Group::named("g") }, 2)]);
    pool.replicas("web", 2, "3", json!({}));
    pool.wait_for_ready_pods(2);
    account.state().latest = 2;
    let old = account.nodes("g");
    let file = pool.file(
        &pool.resources(&format!("{DRIFT}, launch: {{}}, empty: {{after: 1h}}, {PROVIDER}"), 2),
    );
    let kills = Kills::at(&mut pool, &STEPS);
    let controller = kills
        .run_until(&pool, &["-f", &file], || old.iter().all(|it| pool.find_node(it).is_none()));
    until("the ledger to empty", || pool.retirements().is_empty());
    controller.stop();

    let mut changes = account.changes();
    changes[1..].sort();
    let mut expected =
        ["set g to 4".to_owned(), format!("shrink {}", old[0]), format!("shrink {}", old[1])];
    expected[1..].sort();
    assert_eq!(changes, expected);
    pool.wait_for_ready_pods(2);
}

#[test]
fn a_node_whose_successor_is_in_another_zone_is_replaced_and_its_group_stays_even() {
    let (pool, account) = pool_with([(Group { zones: vec!["a", "b"], ..Group::named("g") }, 2)]);
    pool.replicas("web", 2, "3", json!({}));
    pool.wait_for_ready_pods(2);
    let old = account.nodes("g").remove(1);
    account.state().instance(&old).template.0 = "lt-former";
    let controller = pool.controller(&[
        "-f",
        &pool.file(
            &pool.resources(&format!("{DRIFT}, launch: {{}}, empty: {{after: 1h}}, {PROVIDER}"), 1),
        ),
    ]);
    until("the node to go", || pool.find_node(&old).is_none());
    controller.stop();
    assert_eq!(account.changes(), ["set g to 3".into(), format!("replace {old}")]);
}

#[test]
fn a_launch_that_fails_never_lowers_its_group_and_the_next_does_not_raise_it_again() {
    let (pool, account) = pool_with([(Group::named("g"), 1)]);
    account.state().group("g").supply = Supply::SoldOut;
    pool.replicas("web", 2, "3", json!({}));
    // A change to the policy lifts the back-off.
    for after in ["1h", "2h"] {
        account.state().group("g").failed =
            Some(crate::support::now() + sexton_core::time::Duration::minutes(1))
                .filter(|_| after == "2h");
        let file = pool.file(&pool.resources(
            &format!("empty: {{after: {after}}}, launch: {{batch: {{idle: 0s}}, timeout: 30s}}, {PROVIDER}"),
            1,
        ));
        let controller = pool.controller(&["-f", &file]);
        until("the launch to end", || {
            controller.lines(&json!({})).iter().any(|it| {
                it.to_string().contains("there is no capacity; AutoScalingGroup/g still wants")
            })
        });
        controller.stop();
        assert_eq!(account.changes(), ["set g to 2"]);
    }
}

#[test]
fn of_a_broken_template_only_the_instance_that_never_joined_goes() {
    let (pool, account) = pool_with([(Group::named("g"), 1)]);
    pool.replicas("web", 1, "3", json!({}));
    pool.wait_for_ready_pods(1);
    let old = account.nodes("g");
    account.state().group("g").supply = Supply::NeverJoins;
    account.state().latest = 2;
    let file = pool
        .file(&pool.resources(&format!("{DRIFT}, {LAUNCH}, empty: {{after: 1h}}, {PROVIDER}"), 1));
    let controller = pool.controller(&["-f", &file]);
    until("its successor to be taken back", || {
        account.changes().len() == 2 && pool.launches().is_empty() && pool.retirements().is_empty()
    });
    controller.stop();
    assert_eq!(account.changes(), ["set g to 2", "shrink (no node)"]);
    let planned =
        pool.sexton(&["plan", "-f", &file, "-o", "json"]).ok().decisions(&["verdict", "message"]);
    assert!(
        planned[0].starts_with("Block") && planned[0].contains("g is left alone until"),
        "{planned:?}"
    );
    assert!(pool.is_unmarked(&old[0]));
}

#[test]
fn an_instance_that_joins_while_its_termination_is_in_doubt_stays() {
    let (pool, account) = pool_with([(Group::named("g"), 1)]);
    account.state().group("g").supply = Supply::NeverJoins;
    account.state().fails_to_terminate = true;
    pool.replicas("web", 2, "3", json!({}));
    let controller = pool.controller(&[
        "-f",
        &pool.file(&pool.resources(&format!("{LAUNCH}, empty: {{after: 1h}}, {PROVIDER}"), 1)),
    ]);
    until("an attempt", || account.calls("TerminateInstanceInAutoScalingGroup") > 0);
    let late = account.state().group("g").instances[1].id.clone();
    pool.maker.node_with("any", json!({"spec": {"providerID": format!("aws:///a/{late}")}}));
    until("the launch to end", || pool.launches().is_empty());
    controller.stop();
    assert_eq!(account.changes(), ["set g to 2"]);
}

#[test]
fn a_node_that_vanishes_in_its_drain_frees_its_slot_and_lowers_nothing() {
    let (pool, account) = pool_with([(Group { least: 1, ..Group::named("g") }, 2)]);
    let controller =
        pool.controller(&["-f", &pool.file(&pool.resources(&format!("{EMPTY}, {PROVIDER}"), 1))]);
    let first = eventually("a drain", || {
        account.nodes("g").into_iter().find(|it| is_cordoned(&pool.node(it)))
    });
    controller.stall(|| account.lose(&first));
    until("another to go", || account.nodes("g").len() == 1 && pool.retirements().is_empty());
    controller.stop();
    assert_eq!(account.changes().len(), 1);
    assert_eq!(account.state().group("g").desired, 1);
}

#[test]
fn it_passes_the_check_of_providers() {
    let (pool, account) = pool_with([(Group::named("g"), 2)]);
    let exercises =
        passes(&pool, &account.nodes("g")[0], &format!("{EVERYTHING}, {PROVIDER}"), || {});
    assert_eq!(exercises, ["Launch", "Replace", "Remove"]);
    assert_eq!((account.changes().len(), account.nodes("g").len()), (4, 1));
}
