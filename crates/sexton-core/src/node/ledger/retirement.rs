//! One node's way out, as the ledger records it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::budget::Charge;
use crate::fit::Fleet;
use crate::model::Node;
use crate::node::{Absence, Action, Author, Provider, Reason, Succession, Target};
use crate::text::Text;
use crate::time::{Duration, Time};

/// Where a retirement stands. Each stage is recorded before anything is done for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Stage {
    // Its slot is reserved, and its successor is waited for.
    Launching,
    // Its slot is reserved, and it is getting the taint and the cordon.
    Tainting,
    // Pods that were on their way are given time to land, operators to make way, and it is judged again.
    Checking,
    Evicting,
    // Its volumes are waited for.
    Detaching,
    // It is being handed to its provider.
    Releasing,
    // Its provider has it, and nothing is undone any more.
    Released,
    // Its provider has not taken it away in time. Its slot is free.
    Overdue,
    // Its marks are being taken off.
    Undoing,
    // It is empty, and stays out of service for as long as that is wanted.
    Drained,
    // Its agent is being told to reboot it. Until the agent answers, the order can be withdrawn.
    Ordering,
    // Its agent has the order, and it is waited for.
    Rebooting,
    // It has not come back from its reboot. It keeps its slot, and halts its pool.
    Stalled,
    // It is being put back in service.
    Returning,
    // It is in service, and keeps its slot until the workloads that it had are Ready.
    Recovering,
}

impl Stage {
    /// Whether no pod has been touched yet.
    pub(crate) fn precedes_evictions(self) -> bool {
        matches!(self, Self::Launching | Self::Tainting | Self::Checking)
    }

    /// Whether its provider has not been asked yet.
    pub(crate) fn precedes_hand_over(self) -> bool {
        self.is_underway() && self != Self::Releasing
    }

    /// Whether the node should have its taint by now.
    pub fn follows_tainting(self) -> bool {
        !matches!(self, Self::Launching | Self::Tainting)
    }

    /// Whether the node is still on its way out, and its policy can call that off.
    pub fn is_underway(self) -> bool {
        match self {
            Self::Launching
            | Self::Tainting
            | Self::Checking
            | Self::Evicting
            | Self::Detaching
            | Self::Releasing
            | Self::Ordering => true,
            Self::Released
            | Self::Overdue
            | Self::Undoing
            | Self::Drained
            | Self::Rebooting
            | Self::Stalled
            | Self::Returning
            | Self::Recovering => false,
        }
    }

    /// Whether the node takes pods again, or is about to.
    pub fn is_back(self) -> bool {
        matches!(self, Self::Undoing | Self::Returning | Self::Recovering)
    }

    /// Whether only time or a person brings the next step.
    pub fn is_at_rest(self) -> bool {
        matches!(self, Self::Overdue | Self::Drained | Self::Stalled)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setback {
    pub why: String,
    /// What is left alone for a while because of it.
    pub penalty: Option<Penalty>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Penalty {
    Node,
    Pool,
}

/// One node, from its reservation until it is gone or back in service.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retirement {
    pub node: Text,
    pub uid: Text,
    pub policy: Text,
    pub reason: Reason,
    pub provider: Provider,
    pub stage: Stage,
    /// When it was reserved.
    pub began: Time,
    /// When it reached its stage.
    pub since: Time,
    /// The provider's latest failure, or why it is being undone.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub note: Text,
    #[serde(default)]
    pub charges: Vec<Charge>,
    /// The object that the provider is to remove.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// A request to the provider may have taken effect.
    #[serde(default)]
    pub in_doubt: bool,
    /// It is being undone for a failure, and not for a change of mind.
    #[serde(default)]
    pub is_backed_off: bool,
    /// Whether its pods count on a new node.
    #[serde(default, skip_serializing_if = "Succession::is_none")]
    pub succession: Succession,
    /// The launches of those nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub successors: Vec<Text>,
    #[serde(default, skip_serializing_if = "Absence::is_empty")]
    pub absence: Absence,
    /// The UIDs of the pods that run once, and whose operators were to make way as it began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) awaited: Vec<Text>,
    /// When its successors were Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) succeeded: Option<Time>,
    pub(crate) from_file: bool,
    /// The policy's, as it began.
    pub(crate) revision: Text,
    /// The process that looks after it, and when that last said so.
    pub(crate) holder: Text,
    pub(crate) renewed: Time,
    pub(crate) slot_timeout_seconds: i64,
    /// When its evictions began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) evicting: Option<Time>,
    /// When it was last handed over, unless that has been followed up, and when the next call may be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) called: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) retry_at: Option<Time>,
    /// How long that call may take to have its effect. A webhook's settings are not stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) call_seconds: Option<i64>,
    #[serde(default)]
    pub(crate) failures: u32,
}

impl Retirement {
    pub fn action(&self) -> Action {
        self.succession.action(&self.provider, self.reason)
    }

    /// Its node, and not another of the same name.
    pub fn node_in<'a>(&self, fleet: &'a Fleet) -> Option<&'a Arc<Node>> {
        fleet.nodes.get(&self.node).filter(|node| node.uid == self.uid)
    }

    pub fn author(&self) -> Author {
        Author::of(&self.policy).0
    }

    /// Whether it has lasted `limit` in a stage that should have ended by itself.
    pub fn is_stuck(&self, limit: Duration, now: Time) -> bool {
        match self.stage {
            Stage::Overdue | Stage::Stalled => true,
            // Those have time limits of their own, or none.
            Stage::Drained | Stage::Rebooting | Stage::Recovering => false,
            _ if self.is_offered() => false,
            _ => self.since + limit <= now,
        }
    }

    /// Whether a node that is to come back has, since `earlier`, been drained or come through its reboot.
    pub fn is_served_since(&self, earlier: &Self) -> bool {
        match (earlier.stage, self.stage) {
            (Stage::Rebooting | Stage::Stalled, Stage::Returning) => !self.is_backed_off,
            (before, stage) => stage == Stage::Drained && before != stage,
        }
    }

    /// Whether it is drained, and waits for Cluster Autoscaler.
    pub fn is_offered(&self) -> bool {
        self.stage == Stage::Releasing && self.in_doubt && self.provider.is_autoscaler()
    }

    /// Whether its provider may be taking it away, so that it must not be put back by hand.
    pub fn may_be_taken(&self) -> bool {
        let is_asked = self.in_doubt || self.stage == Stage::Releasing;
        matches!(self.stage, Stage::Released | Stage::Overdue)
            || is_asked && !self.provider.is_autoscaler()
    }

    pub fn holds_a_slot(&self) -> bool {
        self.stage != Stage::Overdue
    }

    pub(crate) fn longest_call(&self) -> Duration {
        self.call_seconds.map_or_else(|| self.provider.longest_call(), Duration::seconds)
    }

    /// When a stage that depends on the provider has lasted too long.
    pub(crate) fn times_out(&self) -> Time {
        self.since + Duration::seconds(self.slot_timeout_seconds)
    }
}
