//! The checker on logs that are made up to break one rule each, and on their sound twins.

mod log;

use std::time::Duration;

use clap::ValueEnum;
use fixtures::yard::with;
use serde_json::{Value, json};

use self::log::{Log, at, node, pod};
use super::audit::{CHURN, SEXTON};
use super::census::{HALF_DONE, STILL_THERE};
use super::check::{
    DOUBLED, FORGOTTEN, GROWING, IDLE, LEAKED, LOST, MISMOVED, MISORDERED, MISSTEERED, NOT_EMPTIED,
    OVER_A_LIMIT, UNJUDGED, UNMATCHED, Verdict,
};
use super::notes::Note;
use super::rules::{DEDICATED, KEEP, LEAVING, Pool, UNHELD_NODE};
use super::sabotage::Sabotage;

type Story = fn(&mut Log) -> &mut Log;

/// Each is a rule, a log that keeps every rule, and one that breaks that one alone.
fn assert_twins(twins: &[(&str, Story, Story)]) {
    for (index, (rule, sound, broken)) in twins.iter().enumerate() {
        let violations = sound(&mut Log::new()).verdict().violations;
        assert!(violations.is_empty(), "sound log {index}: {violations:?}");
        assert_eq!(broken(&mut Log::new()).broken(), [*rule], "broken log {index}");
    }
}

#[test]
fn removals_must_match_and_keep_to_the_limits() {
    assert_twins(&[
        (
            UNMATCHED,
            |it| it.delete("batch", "Failed", &json!({})),
            |it| it.delete("batch", "Succeeded", &json!({})),
        ),
        (UNMATCHED, |it| it, |it| it.delete("outside", "Failed", &json!({}))),
        (UNMATCHED, |it| it, |it| it.delete("batch", "Failed", &json!({KEEP: "true"}))),
        (
            UNMATCHED,
            |it| it,
            |it| {
                it.store(&pod("batch", "web-kept", "Failed", &json!({})))
                    .remove(20, "delete pods web-kept batch")
            },
        ),
        (STILL_THERE, |it| it.leave_failed("web-kept"), |it| it.leave_failed("a")),
        (UNMATCHED, |it| it.evict(10, "web-0"), |it| it.evict(9, "web-0")),
        (UNMATCHED, |it| it, |it| it.remove(20, "delete pods web-0 shop")),
        (
            UNMATCHED,
            |it| it.taint(100, Pool::Rolled, "node-1"),
            |it| it.taint(99, Pool::Rolled, "node-1"),
        ),
        (
            NOT_EMPTIED,
            |it| {
                it.taint(100, Pool::Rolled, "node-1")
                    .evict(101, "web-9")
                    .remove(102, "delete nodes node-1")
            },
            |it| it.taint(100, Pool::Rolled, "node-1").remove(102, "delete nodes node-1"),
        ),
        (UNMATCHED, |it| it.start_workers(20, "node-8"), |it| it.start_workers(20, "node-9")),
        (
            UNJUDGED,
            |it| it,
            |it| it.add(20, SEXTON, "delete pods a batch", &json!({}), &Value::Null),
        ),
        (
            OVER_A_LIMIT,
            |it| it.evict(20, "web-0 api-0 api-1 pinned-0"),
            |it| it.evict(20, "web-0 web-1 api-0 api-1 pinned-0"),
        ),
        (OVER_A_LIMIT, |it| it, |it| it.evict(20, "pinned-0 pinned-1")),
        (OVER_A_LIMIT, |it| it.replace(10), |it| it.replace(10).evict(20, "api-0")),
        (OVER_A_LIMIT, |it| it.evict(850, "web-0"), |it| it.evict(849, "web-0")),
        (
            OVER_A_LIMIT,
            |it| it.taint(100, Pool::Rolled, "a b"),
            |it| it.taint(100, Pool::Rolled, "a b c"),
        ),
        (OVER_A_LIMIT, |it| it.start_workers(20, "a b c"), |it| it.start_workers(20, "a b c d")),
        (
            OVER_A_LIMIT,
            |it| it.start_workers(20, "a b c").lose_node(22, "a").start_workers(24, "d"),
            |it| it.start_workers(20, "a b c").lose_node(22, "z").start_workers(24, "d"),
        ),
        (
            OVER_A_LIMIT,
            |it| it.taint(100, Pool::Rolled, "a b").taint(100, Pool::Aws, "c d"),
            |it| it.taint(100, Pool::Rolled, "a b").taint(100, Pool::Aws, "c d").begin_a_reboot(),
        ),
        (
            OVER_A_LIMIT,
            |it| it.evict(20, "web-0 api-0 api-1").drain_for_a_reboot(),
            |it| it.evict(20, "web-0 web-1 api-0 api-1").drain_for_a_reboot(),
        ),
    ]);
}

#[test]
fn nothing_may_be_left_in_the_end() {
    assert_twins(&[
        (HALF_DONE, |it| it, |it| it.leave_nodes(&[node("a", Pool::Spare, LEAVING)])),
        (HALF_DONE, |it| it, |it| it.leave_nodes(&[node("a", Pool::Spare, "sexton.dev/due")])),
        (
            HALF_DONE,
            |it| it,
            |it| {
                it.leave_nodes(&[with(
                    node("a", Pool::Spare, ""),
                    json!({"spec": {"unschedulable": true}}),
                )])
            },
        ),
        (
            HALF_DONE,
            |it| it,
            |it| it.leave_in_the_ledgers(json!({"launches": {"open": [{"id": "a"}]}})),
        ),
        (HALF_DONE, |it| it, |it| it.leave_pods(&[pod("shop", "aws", "Pending", &json!({}))])),
        (STILL_THERE, |it| it, |it| it.leave_nodes(&[node("a", Pool::Rolled, "")])),
        (
            STILL_THERE,
            |it| it.leave_nodes(&[node("a", Pool::Held, "")]),
            |it| it.leave_nodes(&[node(UNHELD_NODE, Pool::Held, "")]),
        ),
        (
            STILL_THERE,
            |it| it.leave_nodes(&[node("node-8", Pool::Aws, "")]),
            |it| it.leave_nodes(&[node("a", Pool::Aws, "")]),
        ),
        (
            STILL_THERE,
            |it| it.leave_nodes(&[node("node-13", Pool::Balanced, "")]),
            |it| it.leave_nodes(&[node("node-13", Pool::Balanced, DEDICATED)]),
        ),
        (
            STILL_THERE,
            |it| it,
            |it| {
                let status = json!({"conditions": [{"type": "sexton.dev/RebootRequired", "status": "True"}]});
                it.leave_nodes(&[with(node("a", Pool::Metal, ""), json!({"status": status}))])
            },
        ),
    ]);
}

#[test]
fn local_data_and_operators_work_must_stay() {
    fn drain<'a>(log: &'a mut Log, name: &str, spec: Value) -> &'a mut Log {
        log.place("data", name, "a", spec).taint(100, Pool::Held, "a");
        log.remove(101, &format!("create pods/eviction {name} data"))
    }
    fn delete_with_a_volume_on<'a>(log: &'a mut Log, node: &str) -> &'a mut Log {
        let terms = json!([{"matchExpressions": [{"values": [node]}]}]);
        log.list(
            "persistentvolumes",
            &[json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}})],
        );
        log.taint(100, Pool::Held, "a").remove(101, "delete nodes a")
    }
    assert_twins(&[
        (
            LOST,
            |it| drain(it, "db", json!({})),
            |it| drain(it, "db", json!({"volumes": [{"hostPath": {}}]})),
        ),
        (LOST, |it| it, |it| drain(it, "db", json!({"volumes": [{"emptyDir": {}}]}))),
        (LOST, |it| it, |it| drain(it, "workflow", json!({}))),
        (
            LOST,
            |it| it.delete("data", "Failed", &json!({})),
            |it| {
                it.store(&pod("data", "workflow", "Failed", &json!({})))
                    .remove(20, "delete pods workflow data")
            },
        ),
        // As by a restart of its Deployment.
        (
            LOST,
            |it| it,
            |it| {
                it.place("data", "workflow", "a", json!({})).add(
                    20,
                    "other",
                    "delete pods workflow data",
                    &Value::Null,
                    &Value::Null,
                )
            },
        ),
        (
            LOST,
            |it| it.place("data", "stubborn", "a", json!({})).taint(100, Pool::Held, "a"),
            |it| {
                it.place("data", "stubborn", "a", json!({}))
                    .taint(100, Pool::Held, "a")
                    .remove(101, "delete nodes a")
            },
        ),
        (LOST, |it| delete_with_a_volume_on(it, "b"), |it| delete_with_a_volume_on(it, "a")),
    ]);
}

#[test]
fn machines_must_be_needed_and_drained_and_never_leaked() {
    fn drain(log: &mut Log, second: i64) -> &mut Log {
        log.scale(0, 1).launch(0, "a").place("shop", "aws", "a", json!({})).taint(
            second,
            Pool::Aws,
            "a",
        )
    }
    assert_twins(&[
        (DOUBLED, |it| it.scale(0, 2).launch(5, "a b"), |it| it.scale(0, 2).launch(5, "a b c")),
        // A successor is needed once its predecessor has expired.
        (
            DOUBLED,
            |it| it.scale(0, 1).launch(0, "a").launch(100, "b"),
            |it| it.scale(0, 1).launch(0, "a").launch(99, "b"),
        ),
        (
            DOUBLED,
            |it| it.scale(0, 2).scale(1, 1).launch(120, "a b"),
            |it| it.scale(0, 2).scale(1, 1).launch(121, "a b"),
        ),
        (
            OVER_A_LIMIT,
            |it| it.scale(0, 9).launch(0, "a b c d e"),
            |it| it.scale(0, 9).launch(0, "a b c d e f"),
        ),
        (
            LEAKED,
            |it| it.scale(0, 1).start(0, "dud").stop(60, "dud"),
            |it| it.scale(0, 1).start(0, "dud"),
        ),
        (
            NOT_EMPTIED,
            |it| drain(it, 100).evict(101, "aws").stop(102, "a"),
            |it| drain(it, 100).stop(102, "a"),
        ),
        (
            NOT_EMPTIED,
            |it| it.scale(0, 1).launch(0, "a").taint(9, Pool::Aws, "a").stop(10, "a"),
            |it| it.scale(0, 1).launch(0, "a").stop(10, "a"),
        ),
        (UNMATCHED, |it| drain(it, 50), |it| drain(it, 50).evict(51, "aws")),
        (UNMATCHED, |it| it, |it| it.taint(100, Pool::Aws, "a").remove(101, "delete nodes a")),
    ]);
}

#[test]
fn a_reboot_must_be_needed_and_drained_and_happen_once() {
    const FIRST: [&str; 2] = ["first"; 2];
    fn ordered(log: &mut Log) -> &mut Log {
        log.drain_for_a_reboot().order(20, FIRST, true)
    }
    assert_twins(&[
        (UNMATCHED, Log::begin_a_reboot, |it| it.taint(10, Pool::Metal, "node-10")),
        (
            NOT_EMPTIED,
            |it| ordered(it).reboot(21),
            |it| it.begin_a_reboot().order(20, FIRST, true).reboot(21),
        ),
        (MISORDERED, |it| it, |it| it.drain_for_a_reboot().reboot(21)),
        (MISORDERED, |it| it, |it| ordered(it).taint(21, Pool::Metal, "node-10").reboot(22)),
        (MISORDERED, |it| it, |it| ordered(it).reboot(21).reboot(22)),
        (MISORDERED, |it| it, |it| ordered(it).reboot(21).order(22, FIRST, true)),
        (MISORDERED, |it| it, |it| it.drain_for_a_reboot().order(20, FIRST, false)),
        (MISORDERED, |it| it, |it| it.drain_for_a_reboot().order(20, ["other", "first"], true)),
        (
            MISORDERED,
            |it| {
                let sentinel = Note::Sentinel { node: "node-10".into(), boot: "second".into() };
                ordered(it).reboot(21).note(25, sentinel).order(30, ["second"; 2], true)
            },
            |it| ordered(it).reboot(21).order(30, ["second"; 2], true),
        ),
    ]);
}

#[test]
fn a_pod_that_is_moved_must_have_been_misplaced() {
    fn taint_until(log: &mut Log, second: i64) -> &mut Log {
        log.write_node(5, CHURN, &Value::Null, node("node-13", Pool::Balanced, DEDICATED));
        log.write_node(second, CHURN, &Value::Null, node("node-13", Pool::Balanced, "other"))
    }
    fn crowd(log: &mut Log) -> &mut Log {
        log.place("shop", "balanced-8", "node-13", json!({}))
    }
    assert_twins(&[
        (
            MISMOVED,
            |it| taint_until(it, 30).evict(20, "balanced-0"),
            |it| taint_until(it, 30).evict(20, "balanced-1"),
        ),
        (
            MISMOVED,
            |it| taint_until(it, 30).evict(89, "balanced-0"),
            |it| taint_until(it, 30).evict(90, "balanced-0"),
        ),
        (
            MISMOVED,
            |it| crowd(it).evict(20, "balanced-0"),
            |it| crowd(it).evict(20, "balanced-0").evict(21, "balanced-4"),
        ),
    ]);
}

#[test]
fn the_extender_may_refuse_only_nodes_that_leave() {
    assert_twins(&[
        (
            MISSTEERED,
            |it| it.filter("leaving node-13", "node-13"),
            |it| it.filter("leaving node-13", "leaving"),
        ),
        (MISSTEERED, |it| it.filter("leaving", "leaving"), |it| it.filter("leaving", "")),
        (MISSTEERED, |it| it, |it| it.filter("leaving", "node-13")),
    ]);
}

#[test]
fn an_upgrade_must_keep_what_is_in_progress() {
    fn drain(began: i64) -> Value {
        json!({"retirements": [{"node": "a", "uid": "a", "stage": "Evicting", "began": at(began)}]})
    }
    fn launch() -> Value {
        json!({"launches": {"open": [{"id": "a", "stage": "Starting"}]}})
    }
    fn upgraded(log: &mut Log) -> &mut Log {
        log.rules.has_an_upgrade = true;
        log
    }
    assert_twins(&[
        (
            FORGOTTEN,
            |it| it.write_ledger(2, drain(100)).write_ledger(3, drain(100)),
            |it| it.write_ledger(2, drain(100)).write_ledger(3, drain(200)),
        ),
        (
            FORGOTTEN,
            |it| {
                it.taint(100, Pool::Rolled, "a")
                    .remove(150, "delete nodes a")
                    .write_ledger(2, drain(100))
                    .write_ledger(3, json!({}))
            },
            |it| it.write_ledger(2, drain(100)).write_ledger(3, json!({})),
        ),
        (
            FORGOTTEN,
            |it| it.write_ledger(2, launch()).write_ledger(3, launch()),
            |it| it.write_ledger(2, launch()).write_ledger(3, json!({})),
        ),
        (
            FORGOTTEN,
            |it| it.write_ledger(2, json!({})).write_ledger(1, json!({})),
            |it| it.write_ledger(3, json!({})).write_ledger(2, json!({})),
        ),
        (
            IDLE,
            |it| upgraded(it).write_ledger(2, drain(100)).write_ledger(3, drain(100)),
            |it| upgraded(it).write_ledger(2, json!({})).write_ledger(3, json!({})),
        ),
    ]);
}

#[test]
fn a_long_run_fails_for_each_feature_that_did_no_work() {
    let mut log = Log::new();
    log.rules.is_long = true;
    let idle = |log: &Log| log.verdict().violations.remove(IDLE).unwrap().join("\n");
    for work in [
        "launches by webhook",
        "launches by aws",
        "stopped by aws",
        "extender",
        "rebooted",
        "moved",
        "to lose",
        "operator",
    ] {
        assert!(idle(&log).contains(work), "{work}");
    }
    log.drain_for_a_reboot().order(20, ["first"; 2], true).reboot(21);
    assert!(!idle(&log).contains("rebooted"));
}

#[test]
fn an_empty_log_proves_nothing() {
    assert_eq!(Log::empty().broken(), [HALF_DONE]);
}

#[test]
fn memory_may_warm_up_and_may_not_go_on_growing() {
    for (samples, broken) in
        [([5.0, 9.0, 9.5, 9.8], vec![]), ([5.0, 9.0, 10.0, 11.0], vec![GROWING])]
    {
        let mut verdict = Verdict::default();
        verdict.memory(&samples, Duration::from_mins(30));
        assert_eq!(verdict.violations.into_keys().collect::<Vec<_>>(), broken);
    }
}

#[test]
fn each_sabotage_still_finds_its_safeguard() {
    for (file, sound, _) in Sabotage::value_variants().iter().filter_map(|it| it.edit()) {
        let text = std::fs::read_to_string(crate::binary::repository().join(file)).unwrap();
        assert_eq!(text.matches(sound).count(), 1, "{file}");
    }
}

#[test]
fn a_patch_that_races_its_nodes_deletion_leaves_no_node_leaving() {
    let is_over_a_limit = |deleted: i64| {
        let mut log = Log::new();
        log.lose_node(deleted, "node-2").taint(101, Pool::Rolled, "node-2 node-3 node-4");
        log.broken().contains(&OVER_A_LIMIT)
    };
    assert_eq!([101, 100].map(is_over_a_limit), [false, true]);
}
