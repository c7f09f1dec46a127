//! What a Maintenance or a command asks of some nodes. The planner takes either as a node policy.

use std::collections::BTreeSet;

use crate::model::{Node, reboot};
use crate::node::{Author, Finding, NodePolicy, Provider, Reason};
use crate::text::{Text, cut};
use crate::time::{Duration, Time};

#[derive(Debug, Clone, Default)]
pub struct Maintenance {
    /// The nodes that it names, if it does not select them.
    pub nodes: Option<BTreeSet<Text>>,
    pub from: Option<Time>,
    pub until: Option<Time>,
    /// In the place of `until`: how long each node stays drained.
    pub length: Option<Duration>,
    /// When the cluster stored it. A file and a command have no such time.
    pub created: Option<Time>,
    /// When its command was started, if it is a command's.
    pub launched: Option<Time>,
    /// What the ledger has its start under, where it has no time of its own.
    pub key: Text,
    /// Why, in its author's words.
    pub purpose: Text,
    /// How many of its nodes may be out for a reboot at once.
    pub at_once: u32,
}

impl Maintenance {
    /// In bytes.
    pub const LONGEST_PURPOSE: usize = 200;

    /// As much of someone's words as is kept, on one line.
    pub fn purpose(words: &str) -> Text {
        let words = words
            .split(|it: char| it.is_whitespace() || it.is_control())
            .filter(|it| !it.is_empty());
        cut(&words.collect::<Vec<_>>().join(" "), Self::LONGEST_PURPOSE).into()
    }

    /// A node that has booted since then needs no other reboot.
    pub(crate) fn start(&self) -> Option<Time> {
        self.from.max(self.created)
    }

    /// When a node whose drain began then is to be put back.
    pub(crate) fn end(&self, began: Time) -> Option<Time> {
        self.until.or(self.length.map(|length| (began + length).next_whole_second()))
    }

    pub fn is_over(&self, now: Time) -> bool {
        self.until.is_some_and(|until| until <= now)
    }
}

pub(crate) fn has_booted_since(node: &Node, start: Time) -> bool {
    reboot::last_rebooted(node) >= Some(start) || node.meta.created > Some(start)
}

impl NodePolicy {
    /// Whether it is a maintenance that wants this node drained now.
    pub fn keeps_drained(&self, node: &Node, now: Time) -> bool {
        let is_on = |it: &Maintenance| it.from <= Some(now) && !it.is_over(now);
        self.maintenance.as_ref().is_some_and(is_on)
            && self.provider == Provider::None
            && !(self.dry_run || self.suspend || self.is_invalid)
            && self.exclusion(node).is_none()
    }

    pub fn author(&self) -> Author {
        Author::of(&self.name).0
    }

    /// `start` is that of its reboots.
    pub(super) fn maintenance_of(&self, node: &Node, start: Time, now: Time) -> Option<Finding> {
        let maintenance = self.maintenance.as_ref().filter(|it| !it.is_over(now))?;
        if self.provider == Provider::Agent && has_booted_since(node, start) {
            return None;
        }
        let purpose = Some(maintenance.purpose.as_str()).filter(|it| !it.is_empty());
        let until = maintenance.until.map(|it| format!(", until {}", it.whole_seconds()));
        let state =
            format!("{}{}", purpose.unwrap_or("it is asked for"), until.unwrap_or_default());
        Some(Finding::new(Reason::Maintenance, state, None).not_before(maintenance.from))
    }
}
