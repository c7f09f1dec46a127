//! What the ledger records of a node that is to come back, and of reboots that have no start of their own.

use std::collections::BTreeSet;
use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use super::{MEMORY, NodeLedger};
use crate::model::Workload;
use crate::node::{Author, Maintenance};
use crate::text::Text;
use crate::time::Time;

const MOST_WORKLOADS: usize = 128;
const MOST_STARTS: usize = 50;
/// What an [`Absence`] can take, with the longest purpose.
pub(super) const MOST_BYTES: usize = 1000 + MOST_WORKLOADS * 9;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Absence {
    /// When a drained node is put back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub purpose: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reboot: Option<RebootRecord>,
}

/// All that any process needs to see a reboot through.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RebootRecord {
    /// The boot that is to end.
    pub(crate) boot_id: Text,
    pub(crate) timeout_seconds: i64,
    pub(crate) pause_seconds: i64,
    /// Those that had Ready pods on the node.
    pub(crate) workloads: Workloads,
}

/// Hashes, since the names of a full node's workloads would fill the ledger.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Workloads(BTreeSet<u32>);

fn hash(Workload { namespace, kind, name }: &Workload) -> u32 {
    let mut hasher = SipHasher13::new();
    hasher.write(format!("{namespace}/{kind}/{name}").as_bytes());
    u32::try_from(hasher.finish() >> 38).unwrap_or_default()
}

impl Workloads {
    pub(crate) fn of(all: impl Iterator<Item = Workload>) -> Self {
        let hashes: BTreeSet<_> = all.map(|it| hash(&it)).collect();
        Self(hashes.into_iter().take(MOST_WORKLOADS).collect())
    }

    pub(crate) fn contains(&self, workload: &Workload) -> bool {
        self.0.contains(&hash(workload))
    }
}

impl Absence {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn boot_id(&self) -> Option<&Text> {
        self.reboot.as_ref().map(|it| &it.boot_id)
    }
}

/// When the first node of some reboots was begun, and when the latest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Start {
    first: Time,
    latest: Time,
}

impl Start {
    /// A command that is run again a day later is a new request.
    fn has_lapsed(self, key: &str, now: Time) -> bool {
        Author::of(key).0 == Author::Command && self.latest + MEMORY <= now
    }
}

impl NodeLedger {
    /// From when a boot counts for this maintenance.
    pub(crate) fn start_of(&self, maintenance: &Maintenance, now: Time) -> Time {
        // It must not lapse under a command that is still running.
        let launched = maintenance.launched.unwrap_or(now);
        let recorded = self
            .starts
            .get(&maintenance.key)
            .filter(|it| !it.has_lapsed(&maintenance.key, launched));
        maintenance.start().or(recorded.map(|it| it.first)).unwrap_or(launched)
    }

    pub(super) fn note_start(&mut self, (key, first): &(Text, Time), now: Time) {
        self.starts.insert(key.clone(), Start { first: *first, latest: now });
        let oldest = self.starts.iter().min_by_key(|it| it.1.latest).map(|it| it.0.clone());
        if let Some(oldest) = oldest.filter(|_| self.starts.len() > MOST_STARTS) {
            self.starts.remove(&oldest);
        }
    }

    /// Has the same command reboot its nodes afresh.
    pub fn forget_start(&mut self, maintenance: &Maintenance) {
        self.starts.remove(&maintenance.key);
    }
}
