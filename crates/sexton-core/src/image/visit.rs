//! One node's part in a run.

use std::hash::Hasher;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use super::{Ending, Fault, Skip};
use crate::time::{Duration, Time};

const LONGEST_NAME: usize = 63;
const FIRST_RETRY: Duration = Duration::seconds(10);
const LONGEST_RETRY: Duration = Duration::seconds(320);

/// What became of one node.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Visit {
    /// The node's name. One of over 63 characters is cut, and ends in ~ and a hash.
    pub name: String,
    /// Pending, Running, Succeeded, Failed or Skipped.
    pub outcome: VisitOutcome,
    /// Why it failed, is skipped or is to be tried again, as one word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The same for people. Only the first 100 nodes with one keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// How many of its workers are over.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub attempts: u32,
    /// How many of those count toward the retries.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retried: u32,
    /// When it may be tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Time>,
    /// How many images were removed or, in a dry run, would have been.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub removed: u32,
    /// Their size, as the runtime counts it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum VisitOutcome {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Skipped,
}

fn is_zero<T: Default + PartialEq>(number: &T) -> bool {
    *number == T::default()
}

/// A node's name as a run lists it, short enough that 5,000 fit in one object.
pub(super) fn listed_name(node: &str) -> String {
    if node.len() <= LONGEST_NAME {
        return node.into();
    }
    let mut hasher = SipHasher13::new();
    hasher.write(node.as_bytes());
    format!("{}~{:016x}", &node[..node.floor_char_boundary(LONGEST_NAME - 17)], hasher.finish())
}

impl Visit {
    /// Whether nothing can change it any more. A skipped node may yet turn Ready.
    pub(super) fn is_final(&self) -> bool {
        matches!(self.outcome, VisitOutcome::Succeeded | VisitOutcome::Failed)
    }

    fn set(&mut self, outcome: VisitOutcome, fault: Option<&Fault>) {
        self.outcome = outcome;
        self.reason = fault.map(|it| it.reason.clone());
        self.message = fault.map(|it| it.message.clone());
        self.retry_at = None;
    }

    pub(super) fn skip(&mut self, reason: &str) {
        self.set(VisitOutcome::Skipped, None);
        self.reason = Some(reason.into());
    }

    pub(super) fn fail(&mut self, fault: &Fault) {
        self.set(VisitOutcome::Failed, Some(fault));
    }

    /// Follows whether the node can be visited, while it has no worker.
    pub(super) fn await_turn(&mut self, skip: Option<Skip>) {
        match (skip, self.outcome) {
            // Neither being away nor going away is a failure, whatever was tried before.
            (Some(skip), _) => self.skip(skip.reason()),
            (None, VisitOutcome::Skipped) => self.set(VisitOutcome::Pending, None),
            (None, _) => self.outcome = VisitOutcome::Pending,
        }
    }

    /// Takes in how a worker ended.
    pub(super) fn conclude(&mut self, ending: &Ending, retries: u32, now: Time) {
        let fault = match ending {
            Ending::Unsent => return self.set(VisitOutcome::Pending, None),
            Ending::Broke(fault) => fault,
            Ending::Reported(report) => {
                self.removed = self.removed.saturating_add(report.count());
                self.bytes = self.bytes.saturating_add(report.bytes).min(i64::MAX.unsigned_abs());
                match &report.fault {
                    Some(fault) if report.was_interrupted() => fault,
                    Some(fault) => return self.fail(fault),
                    None if report.paused => {
                        self.set(VisitOutcome::Pending, None);
                        return self.wait("Paused", now + FIRST_RETRY);
                    }
                    None => return self.set(VisitOutcome::Succeeded, None),
                }
            }
        };
        if self.retried >= retries {
            return self.fail(fault);
        }
        self.set(VisitOutcome::Pending, Some(fault));
        self.wait(&fault.reason, now + FIRST_RETRY.doubled(self.retried, LONGEST_RETRY));
        self.retried += 1;
    }

    fn wait(&mut self, reason: &str, until: Time) {
        (self.reason, self.retry_at) = (Some(reason.into()), Some(until.next_whole_second()));
    }
}
