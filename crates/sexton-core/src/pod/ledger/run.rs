use serde::{Deserialize, Serialize};

use super::{Ledger, Removal};
use crate::pod::policy::PolicyId;
use crate::text::Text;
use crate::time::Time;

const MOST_RUNS: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub tick: Time,
    /// What it has used of `maxPerRun`.
    pub removed: u32,
    /// How many runs there have been on record. It gives each `run --once` a draw of its own.
    pub number: u32,
}

/// Runs by hand are counted apart, so that they cannot reset the count of a scheduled one.
fn key(policy: &PolicyId, by_hand: bool) -> Text {
    if by_hand { format!("{policy} --once") } else { policy.to_string() }.into()
}

impl Ledger {
    /// The run at `tick`, as far as it has got.
    pub(crate) fn run(&self, policy: &PolicyId, tick: Time, by_hand: bool) -> Run {
        match self.runs.get(&key(policy, by_hand)) {
            // A later tick on record is another process's: its count binds this one too.
            Some(run) if run.tick >= tick => *run,
            earlier => {
                let number = earlier.map_or(0, |run| run.number.wrapping_add(1));
                Run { tick, removed: 0, number }
            }
        }
    }

    /// Puts a `run --once` on record, so that the next one draws other pods.
    pub fn begin_run_by_hand(&mut self, policy: &PolicyId, tick: Time) {
        self.store_run(key(policy, true), self.run(policy, tick, true));
    }

    pub(super) fn count_in_run(&mut self, removal: &Removal<'_>) {
        if let Some((at, by_hand)) = removal.run {
            let mut run = self.run(removal.policy, at, by_hand);
            run.removed = run.removed.saturating_add(1);
            self.store_run(key(removal.policy, by_hand), run);
        }
    }

    pub(super) fn uncount_in_run(&mut self, removal: &Removal<'_>) {
        if let Some((at, by_hand)) = removal.run
            && let Some(run) = self.runs.get_mut(&key(removal.policy, by_hand))
            && run.tick == at
        {
            run.removed = run.removed.saturating_sub(1);
        }
    }

    pub(crate) fn has_refunded(&self, policy: &PolicyId, earlier: &Self) -> bool {
        let removed = |ledger: &Self| ledger.runs.get(&key(policy, false)).map(|run| run.removed);
        removed(self) < removed(earlier)
    }

    fn store_run(&mut self, key: Text, run: Run) {
        self.runs.insert(key, run);
        if self.runs.len() > MOST_RUNS
            && let Some((oldest, _)) = self.runs.iter().min_by_key(|(_, run)| run.tick)
        {
            self.runs.remove(&oldest.clone());
        }
    }
}
