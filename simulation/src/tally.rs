//! How much a run did, which shows that it has not passed by doing nothing.

use std::collections::BTreeMap;
use std::fmt;

use crate::time::{HOUR, Millis};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "title_case")]
pub enum Count {
    Requests,
    DeadPodsDeleted,
    LivePodsRemoved,
    DeploymentsRestarted,
    DrainsBegun,
    DrainsUndone,
    NodesRemoved,
    NodesRebooted,
    NodesLaunched,
    ImageWorkers,
    /// Writes to a ledger that came within a minute of another running process's.
    WritesBesideAnotherLeader,
    Crashes,
    Shutdowns,
    RequestsLost,
    RequestsRefused,
    RequestsLate,
    RepliesLost,
    RepliesLate,
    WatchEventsLate,
    WatchesHung,
    WatchesBroken,
    WatchesExpired,
    ClockSteps,
    Pauses,
    Freezes,
    Keeps,
    ResourcesChanged,
    StateDeletedOrDamaged,
    DisruptionsByOthers,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    pub seeds: u64,
    /// The simulated time in which a controller that may act was running.
    pub running: Millis,
    counts: BTreeMap<Count, u64>,
}

impl Tally {
    pub(crate) fn count(&mut self, count: Count) {
        *self.counts.entry(count).or_default() += 1;
    }

    pub fn get(&self, count: Count) -> u64 {
        self.counts.get(&count).copied().unwrap_or(0)
    }

    pub fn add(&mut self, other: &Self) {
        self.seeds += other.seeds;
        self.running += other.running;
        for (count, number) in &other.counts {
            *self.counts.entry(*count).or_default() += number;
        }
    }

    #[expect(clippy::cast_precision_loss, reason = "it is only shown")]
    pub fn hours(&self) -> f64 {
        self.running as f64 / HOUR as f64
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:>14} seeds\n{:>14.1} simulated hours", self.seeds, self.hours())?;
        <Count as strum::IntoEnumIterator>::iter().try_for_each(|it| {
            writeln!(f, "{:>14} {}", self.get(it), it.to_string().to_lowercase())
        })
    }
}
