//! What the scheduler's extenders have said of a pod.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Obstacle;
use crate::text::Text;
use crate::time::Time;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Opinion {
    pub asked: Time,
    pub offered: Arc<BTreeSet<Text>>,
    /// Those of them that a filter did not pass, each with why.
    pub refused: BTreeMap<Text, Text>,
    /// Why a filter that is not ignorable gave no answer. It would pass no new node either.
    pub failed: Option<Text>,
    /// Each score that is not zero, times its extender's weight.
    pub scores: BTreeMap<Text, i64>,
}

impl Opinion {
    /// They cannot be asked about a node that is not Ready yet. No eviction counts on one.
    pub(super) fn obstacle(&self, node: &Text, is_new: bool) -> Option<Obstacle> {
        let unasked = || "extenders have not been asked about it yet".into();
        let unasked = (!is_new && !self.offered.contains(node)).then(unasked);
        self.refused.get(node).or(self.failed.as_ref()).cloned().or(unasked).map(Obstacle::Extender)
    }
}
