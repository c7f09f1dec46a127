//! Since when pods have been misplaced and nodes over a limit, and what nodes use on average.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Clocks, Since, TimeSource};
use crate::model::Sample;
use crate::text::Text;
use crate::time::{Duration, Time};

/// A change of usage shows in the average by two thirds after this long.
const SMOOTHING: Duration = Duration::minutes(1);
/// An average that is younger is not written again.
const LEAST_STEP: Duration = Duration::seconds(10);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placements {
    /// By the test, and the pod or the node.
    #[serde(default)]
    pub(crate) faults: BTreeMap<Text, Time>,
    /// By node.
    #[serde(default)]
    pub(crate) averages: BTreeMap<Text, Sample>,
}

impl Placements {
    pub(super) fn is_empty(&self) -> bool {
        self.faults.is_empty() && self.averages.is_empty()
    }

    /// What is left out starts afresh, which only holds a move back.
    pub(super) fn cut_to(&self, most: usize) -> Self {
        Self {
            faults: self.faults.iter().take(most).map(|(key, at)| (key.clone(), *at)).collect(),
            averages: self.averages.iter().take(most).map(|(key, it)| (key.clone(), *it)).collect(),
        }
    }
}

impl Clocks {
    /// Returns whether the record changed.
    pub fn observe_placements(&mut self, seen: Placements) -> bool {
        std::mem::replace(&mut self.placements, seen) != self.placements
    }

    pub fn placements(&self) -> &Placements {
        &self.placements
    }

    /// Nothing on a pod says when its place became wrong, so without a record that is now.
    pub(crate) fn at_fault_since(&self, key: &str, now: Time) -> Since {
        let recorded = self.placements.faults.get(key).copied();
        Since {
            at: recorded.unwrap_or(now),
            source: TimeSource::Record,
            unrecorded: recorded.is_none(),
        }
    }

    /// A node's average, if it has used this much since that was last worked out.
    #[expect(
        clippy::cast_precision_loss,
        clippy::cast_possible_truncation,
        reason = "an average needs no more"
    )]
    pub(crate) fn average(&self, node: &str, latest: Sample, now: Time) -> Sample {
        let Some(before) = self.placements.averages.get(node) else {
            return Sample { at: now, ..latest };
        };
        if now - before.at < LEAST_STEP {
            return *before;
        }
        let kept = (-(now - before.at).to_std().div_duration_f64(SMOOTHING.to_std())).exp();
        let blend = |before: i64, latest: i64| {
            latest.saturating_add((before.saturating_sub(latest) as f64 * kept) as i64)
        };
        Sample {
            at: now,
            cpu: blend(before.cpu, latest.cpu),
            memory: blend(before.memory, latest.memory),
        }
    }
}
