//! States whose beginning only a record can tell.

use fixtures::objects::*;
use fixtures::policy;
use fixtures::world::World;
use serde_json::{Value, json};
use sexton_api::state::Stored;
use sexton_core::pod::clocks::Clocks;
use sexton_core::time::{Duration, Time};

fn watching(rule: &str) -> World {
    World::new(&policy(&format!("rules: [{{{rule}}}]")), [pod("a")])
}

/// The controller stops, and starts again with only what it stored.
fn restart(world: &mut World) {
    let stored = world.snapshot.clocks.to_config_map("sexton-system");
    world.snapshot.clocks = Clocks::from_config_map(&stored).unwrap();
    let key = world.snapshot.cluster.pods().next().unwrap().key();
    world.delete(&key);
}

/// The three states of run number `run`, which starts at `start` and crashes after `lasts`.
fn crash(run: u32, start: Time, lasts: &str) -> [(Pod, Time); 3] {
    let finish = start + lasts.parse().unwrap();
    let earlier = ended("Error", 1, start - Duration::minutes(3), start - Duration::minutes(2));
    let end = ended("Error", 1, start, finish);
    let base = pod("a").unready(finish);
    [
        (pod("a").unready(start).container(run, running(start), earlier.clone()), start),
        (base.clone().container(run, end.clone(), earlier), finish),
        (base.container(run, waiting("CrashLoopBackOff"), end), finish + Duration::seconds(10)),
    ]
}

fn see_all(world: &mut World, sightings: impl IntoIterator<Item = (Pod, Time)>) {
    for (pod, now) in sightings {
        world.see(pod, now);
    }
}

#[test]
fn a_crash_loop_keeps_its_clock_through_every_flip_and_a_restart() {
    for rule in ["status: [CrashLoopBackOff]", "containerReasons: [Error]", "exitCodes: [1]"] {
        let mut world = watching(&format!("{rule}, for: 30m"));
        see_all(&mut world, crash(1, noon(), "5s"));
        for run in 2..8 {
            let [running, terminated, backing_off] =
                crash(run, noon() + Duration::minutes(i64::from(run) * 4), "5s");
            if run == 4 {
                restart(&mut world);
            }
            world.see(running.0, running.1);
            assert_eq!(
                world.due(running.1),
                None,
                "a running container is never judged to be crashing"
            );
            for (pod, now) in [terminated, backing_off] {
                world.see(pod, now);
                assert_eq!(world.due(now), Some(later("30m5s")), "{rule}, run {run}");
            }
        }
    }
}

#[test]
fn a_healthy_run_or_room_for_one_starts_the_clock_again() {
    let mut world = watching("status: [CrashLoopBackOff], for: 30m");
    see_all(&mut world, crash(1, noon(), "5s"));
    see_all(&mut world, crash(2, later("1m"), "11m"));
    assert_eq!(world.due(later("13m")), Some(later("42m")));

    restart(&mut world);
    see_all(&mut world, crash(6, later("1h"), "5s").into_iter().skip(2));
    assert_eq!(world.due(later("61m")), Some(later("1h30m5s")));
}

#[test]
fn without_a_record_a_crash_loop_counts_from_its_last_crash_and_says_so() {
    let [.., (crashing, _)] = crash(9, ago("1m"), "5s");
    let plan = World::new(&policy("rules: [{status: [CrashLoopBackOff], for: 30m}]"), [crashing])
        .plan(noon());
    let judgement = &plan.decisions[0].judgement;
    assert_eq!(judgement.verdict.not_before(), Some(later("29m5s")));
    assert!(judgement.message(noon()).contains("no record of when it began"));
}

#[test]
fn a_pull_failure_counts_from_when_it_was_seen_to_begin_and_survives_its_flips() {
    let pulling = |reason| {
        pod("a").born(ago("20m")).unready(ago("20m")).container(0, waiting(reason), Value::Null)
    };
    let mut world = World::new(
        &policy("rules: [{status: [ErrImagePull], for: 10m}]"),
        [pulling("ContainerCreating")],
    );
    for (minute, reason) in
        (0..).zip(["ErrImagePull", "ImagePullBackOff", "ErrImagePull", "ImagePullBackOff"])
    {
        if minute == 2 {
            restart(&mut world);
        }
        world.see(pulling(reason), noon() + Duration::minutes(minute));
        assert_eq!(world.due(later("5m")), Some(later("10m")), "{reason} at minute {minute}");
    }
    world.see(pod("a").born(ago("20m")), later("6m"));
    assert_eq!(world.snapshot.clocks, Clocks::default());
}

#[test]
fn a_death_that_moves_no_timestamp_is_dated_by_the_record() {
    let unready = pod("a").unready(ago("1d"));
    let mut world = World::new(&policy("rules: [{status: [Evicted], for: 5m}]"), [unready.clone()]);
    let lost = json!({"terminated": {"reason": "ContainerStatusUnknown", "exitCode": 137, "finishedAt": null}});
    let evicted = unready
        .container(0, lost, Value::Null)
        .with(json!({"status": {"phase": "Failed", "reason": "Evicted"}}));
    world.see(evicted.clone(), noon());
    restart(&mut world);
    world.see(evicted, later("3m"));
    assert_eq!(world.due(later("3m")), Some(later("5m")));
}

#[test]
fn time_behind_a_scheduling_gate_is_not_time_pending() {
    let mut world = World::new(
        &policy("rules: [{status: [Pending], for: 30m}]"),
        [pod("a").unscheduled("SchedulingGated")],
    );
    world.see(pod("a").unscheduled("Unschedulable"), noon());
    assert_eq!(world.due(noon()), Some(later("30m")));
}

#[test]
fn an_old_pods_restarts_count_only_where_they_are_known_to_be_recent() {
    let mut world = watching("restarts: {atLeast: 4, within: 1h}");
    for run in 0..4 {
        assert_eq!(world.due(later("15m")), None);
        see_all(
            &mut world,
            crash(100 + run, noon() + Duration::minutes(i64::from(run) * 3), "5s")
                .into_iter()
                .skip(2),
        );
    }
    assert_eq!(world.verdicts(later("59m")), ["a Remove"]);
    assert_eq!(world.due(later("1h")), None, "the first of the four has left the window");
    world.snapshot.clocks = Clocks::default();
    assert_eq!(world.due(later("15m")), None);
}

#[test]
fn the_record_of_one_pod_is_bounded_and_still_spans_its_window() {
    let mut world = watching("restarts: {atLeast: 100, within: 1d}");
    for run in 1..=200 {
        see_all(
            &mut world,
            crash(1000 + run, noon() + Duration::minutes(i64::from(run) * 5), "5s"),
        );
    }
    assert!(serde_json::to_string(&world.snapshot.clocks).unwrap().len() < 1000);
    assert_eq!(world.verdicts(later("17h")), ["a Remove"]);
}

#[test]
fn a_record_does_not_outlive_a_run_that_nobody_watched() {
    let pulling =
        |last_state| pod("a").unready(ago("1m")).container(0, waiting("ErrImagePull"), last_state);
    let mut world = watching("status: [ErrImagePull], for: 30m");
    world.see(pulling(Value::Null).unready(ago("3d")), ago("3d"));
    restart(&mut world);
    world.see(pulling(ended("Error", 1, ago("2d"), ago("1m"))), noon());
    assert_eq!(world.due(noon()), Some(later("29m")));
}

#[test]
fn how_an_earlier_run_ended_says_nothing_of_the_present_one() {
    let mut world = watching("containerReasons: [OOMKilled], for: 1m");
    let killed = ended("OOMKilled", 137, ago("5m"), ago("4m"));
    world.see(pod("a").unready(ago("4m")).container(1, killed.clone(), Value::Null), ago("4m"));
    world.see(
        pod("a").unready(ago("4m")).container(1, waiting("CrashLoopBackOff"), killed),
        ago("4m"),
    );
    assert_eq!(world.due(ago("4m")), Some(ago("3m")));
    for (pod, now) in crash(2, ago("1m"), "5s") {
        world.see(pod, now);
        assert_eq!(world.due(noon()), None);
    }
}
