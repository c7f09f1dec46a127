//! Leaving a workload alone when removing its pods does not help.

use serde::{Deserialize, Serialize};

use super::{Ledger, Removal, Slot};
use crate::model::{Cluster, Pod, Workload};
use crate::time::{Duration, Time};

const ROUNDS_BEFORE_BACKOFF: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::minutes(15);
const LONGEST_BACKOFF: Duration = Duration::hours(24);
/// How long after a round or a back-off the next round still counts as part of the same trouble.
const MEMORY: Duration = Duration::hours(1);
const MOST_BACKOFFS: usize = 500;

/// One workload's run of removals that did not help.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backoff {
    pub workload: Workload,
    pub cause: BackoffCause,
    /// How many times in a row.
    pub rounds: u32,
    pub until: Time,
    /// The newest creation time among its pods as the round began: any later pod is a replacement.
    newest_pod: Time,
    pub(super) forget: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum BackoffCause {
    /// Its replacements keep matching.
    Rematching,
    /// It did not recover from a removal.
    NotRecovering,
    /// The replacement of a pod that was moved landed no better.
    LandedNoBetter,
}

pub(crate) fn length(doublings: u32) -> Duration {
    FIRST_BACKOFF.doubled(doublings, LONGEST_BACKOFF)
}

/// The round, from 1, that a failure is in. Several within one back-off are one round.
pub(crate) fn next_round(earlier: Option<(u32, Time)>, now: Time) -> u32 {
    earlier.map_or(1, |(rounds, until)| rounds.saturating_add((until <= now).into()).max(1))
}

impl Ledger {
    pub(crate) fn backoff(
        &self,
        workload: &Workload,
        pod: &Pod,
        was_born_bad: bool,
        now: Time,
    ) -> Option<&Backoff> {
        self.backoffs.iter().filter(|it| it.workload == *workload && it.until > now).find(|it| {
            match it.cause {
                BackoffCause::Rematching => pod.created > it.newest_pod && was_born_bad,
                BackoffCause::NotRecovering => true,
                BackoffCause::LandedNoBetter => false,
            }
        })
    }

    /// The back-off that holds every pod of a workload, if any.
    pub(crate) fn lack_of_recovery(
        &self,
        workload: impl Fn() -> Workload,
        now: Time,
    ) -> Option<&Backoff> {
        let mut all = self.backoffs.iter().filter(|it| it.cause == BackoffCause::NotRecovering);
        all.find(|it| it.until > now && it.workload == workload())
    }

    pub(super) fn count_round(&mut self, removal: &Removal<'_>, cluster: &Cluster, now: Time) {
        let &Removal { pod, workload, born_bad, .. } = removal;
        let Some(due) = born_bad.filter(|_| !workload.is_the_pod(&pod.name)) else { return };
        let earlier = self.take_backoff(workload, BackoffCause::Rematching);
        let backoff = match earlier {
            Some(same_round) if pod.created <= same_round.newest_pod => same_round,
            _ => {
                let rounds = earlier.map_or(1, |earlier| earlier.rounds.saturating_add(1));
                // The replacement needs this long to match, so a pause starts after it.
                let next_match = now + (due - pod.created);
                let pause = rounds.checked_sub(ROUNDS_BEFORE_BACKOFF).map(length);
                let until = pause.map_or(now, |pause| next_match + pause);
                let created = cluster.pods_of(workload).into_iter().map(|pod| pod.created);
                Backoff {
                    workload: workload.clone(),
                    cause: BackoffCause::Rematching,
                    rounds,
                    until,
                    newest_pod: created.fold(pod.created, Time::max),
                    forget: until.max(next_match) + MEMORY,
                }
            }
        };
        self.store_backoff(backoff);
    }

    pub(super) fn back_off_after_timeout(&mut self, slot: &Slot) {
        if slot.workload.is_the_pod(&slot.name) {
            return;
        }
        self.back_off(&slot.workload, BackoffCause::NotRecovering, slot.times_out, slot.reserved);
    }

    pub(super) fn back_off_after_miss(&mut self, workload: &Workload, now: Time) {
        self.back_off(workload, BackoffCause::LandedNoBetter, now, now);
    }

    fn back_off(&mut self, workload: &Workload, cause: BackoffCause, from: Time, began: Time) {
        let earlier = self.take_backoff(workload, cause);
        let rounds = next_round(earlier.map(|it| (it.rounds, it.until)), from);
        let (until, newest_pod) = (from + length(rounds - 1), began.whole_seconds());
        self.store_backoff(Backoff {
            workload: workload.clone(),
            cause,
            rounds,
            until,
            newest_pod,
            forget: until + MEMORY,
        });
    }

    /// The back-off that keeps a workload's pods from being moved, if any.
    pub(crate) fn backoff_of_moves(&self, workload: &Workload, now: Time) -> Option<&Backoff> {
        self.backoffs_at(now)
            .find(|it| it.workload == *workload && it.cause != BackoffCause::Rematching)
    }

    fn take_backoff(&mut self, workload: &Workload, cause: BackoffCause) -> Option<Backoff> {
        let index =
            self.backoffs.iter().position(|it| it.workload == *workload && it.cause == cause);
        index.map(|index| self.backoffs.remove(index))
    }

    fn store_backoff(&mut self, backoff: Backoff) {
        self.backoffs.push(backoff);
        let least_pressing = self.backoffs.iter().enumerate().min_by_key(|(_, it)| it.until);
        if let Some((index, _)) = least_pressing.filter(|_| self.backoffs.len() > MOST_BACKOFFS) {
            self.backoffs.remove(index);
        }
    }
}
