//! The few seconds of the simulation that each commit runs.

use std::process::Command;

use simulation::{Count, Tally, simulate};

/// Even seeds are the short ones.
fn short_seeds(count: u64) -> impl Iterator<Item = u64> {
    (0..count).map(|it| 2 * it)
}

#[test]
fn no_rule_is_broken_while_there_is_work_and_there_are_faults() {
    let mut total = Tally::default();
    for seed in short_seeds(8) {
        let outcome = simulate(seed, false);
        assert_eq!(outcome.violation, None, "see `cargo simulate --replay {seed}`");
        total.add(&outcome.tally);
    }
    let expected = [
        Count::DeadPodsDeleted,
        Count::LivePodsRemoved,
        Count::DrainsBegun,
        Count::WritesBesideAnotherLeader,
        Count::Crashes,
        Count::RepliesLost,
        Count::RepliesLate,
        Count::WatchEventsLate,
        Count::ClockSteps,
    ];
    for count in expected {
        assert!(total.get(count) > 0, "there are no {count} in:\n{total}");
    }
}

/// Another process has other keys for its hash maps, and other addresses.
#[test]
fn a_seed_replays_exactly_in_another_process() {
    for seed in short_seeds(2) {
        let mut replay = Command::new(env!("CARGO_BIN_EXE_simulation"));
        let output = replay.args(["--replay", &seed.to_string()]).output().unwrap();
        let digest = format!("digest {:016x}", simulate(seed, false).digest);
        assert!(String::from_utf8(output.stdout).unwrap().contains(&digest), "seed {seed}");
    }
}
