//! What the scheduler's extenders have said of a pod.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Obstacle;
use crate::text::Text;
use crate::time::Time;

/// The answers of all extenders about one pod.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Opinion {
    /// When they were asked.
    pub asked: Time,
    /// The nodes that they were asked about.
    pub offered: Arc<BTreeSet<Text>>,
    /// Those of them that a filter did not pass, each with why.
    pub refused: BTreeMap<Text, Text>,
    /// Each score that is not zero, times its extender's weight.
    pub scores: BTreeMap<Text, i64>,
}

impl Opinion {
    /// A node that has only just been launched is given the benefit of the doubt until they are
    /// asked again, which they are before any eviction.
    pub(super) fn obstacle(&self, node: &Text, is_new: bool) -> Option<Obstacle> {
        let unasked = || "extenders have not been asked about it yet".into();
        let unasked = (!is_new && !self.offered.contains(node)).then(unasked);
        self.refused.get(node).cloned().or(unasked).map(Obstacle::Extender)
    }
}
