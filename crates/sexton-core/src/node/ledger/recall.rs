//! Putting a node back by hand, with `sexton undrain`.

use super::NodeLedger;
use crate::model::Node;
use crate::node::{Author, Penalty, Setback, Stage, Step};
use crate::time::{Duration, Time};

/// Why a node cannot be put back by hand.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RecallError {
    #[error(
        "the Maintenance {0} has it, and would drain it again; `kubectl delete maintenance {0}` puts its nodes back"
    )]
    OfAMaintenance(String),
    #[error(
        "the NodePolicy {0} has it, and would drain it again; the annotation sexton.dev/keep on the node ends that"
    )]
    OfAPolicy(String),
    #[error("its provider, {0}, may be taking it away")]
    Released(&'static str),
    #[error("it is rebooting")]
    Rebooting,
}

impl NodeLedger {
    /// Records that the node's marks are to come off. Returns whether anything was on record of it.
    pub fn recall(&mut self, node: &Node, now: Time) -> Result<bool, RecallError> {
        let Some(it) = self.retirements.iter().find(|it| it.uid == node.uid) else {
            return Ok(false);
        };
        let is_booting = it.absence.reboot.as_ref().is_some_and(|reboot| {
            reboot.boot_id == node.boot_id
                && now < it.since + Duration::seconds(reboot.timeout_seconds)
        });
        let setback = Setback {
            why: "`sexton undrain` has put it back".into(),
            penalty: Some(Penalty::Node),
        };
        let step = match (it.stage, Author::of(&it.policy)) {
            (stage, _) if stage.is_back() => return Ok(true),
            _ if it.may_be_taken() => {
                return Err(RecallError::Released(it.provider.name()));
            }
            (Stage::Stalled, _) => Step::Return(setback),
            (Stage::Rebooting, _) if is_booting => return Err(RecallError::Rebooting),
            (_, (Author::Maintenance, name)) if !it.from_file => {
                return Err(RecallError::OfAMaintenance(name.into()));
            }
            (_, (_, name)) if !it.from_file => return Err(RecallError::OfAPolicy(name.into())),
            (stage, _) if stage.is_underway() => Step::BackOut(setback),
            _ => Step::Return(setback),
        };
        self.record(&node.uid, &step, now);
        Ok(true)
    }

    /// Frees the slot of a node whose marks are off.
    pub fn close_recalled(&mut self, node: &Node, now: Time) {
        if self.retirements.iter().any(|it| it.uid == node.uid && it.stage.is_back()) {
            self.record(&node.uid, &Step::Close, now);
        }
    }
}
