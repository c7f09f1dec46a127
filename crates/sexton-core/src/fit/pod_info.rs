//! A pod as the simulator holds it.

use std::sync::Arc;

use super::host::{NodeInfo, hard_taint};
use super::{Obstacle, Platform};
use crate::model::marks::LEAVING_TAINT;
use crate::model::{Labels, Needs, Node, PodKey};
use crate::text::Text;

/// A pod that has not finished, as the scheduler sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PodInfo {
    pub key: PodKey,
    pub labels: Labels,
    pub node: Option<Text>,
    /// It is being deleted. It still takes room, and needs none elsewhere.
    pub is_terminating: bool,
    /// How much it matters that it finds room.
    pub standing: Standing,
    /// The scheduler would take room for it from pods of negative priority.
    pub preempts: bool,
    /// The platforms that its images are seen to run on.
    pub also_runs_on: Vec<Platform>,
    pub needs: Arc<Needs>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Serving,
    /// It is not, so the repair of its node does not wait for room for it.
    Down,
    /// It has a negative priority and nothing protects it, so it gives its room up.
    Placeholder,
    Fixture,
}

impl PodInfo {
    pub fn is_fixture(&self) -> bool {
        self.standing == Standing::Fixture
    }

    /// Whether the scheduler has no way to tell the two apart.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.key.namespace == other.key.namespace
            && (&self.needs, &self.labels) == (&other.needs, &other.labels)
    }
}

impl Needs {
    /// What keeps it off a node, however much room that has.
    pub(crate) fn is_kept_off(&self, node: &Node) -> Option<Obstacle> {
        NodeInfo::of(node).bars(self)
    }

    /// Whether the taint of a leaving node does not keep it off.
    pub(crate) fn tolerates_leaving(&self) -> bool {
        let taint = hard_taint(LEAVING_TAINT);
        taint.is_tolerated_by(&self.tolerations) || taint.is_tolerated_by(&self.passing_tolerations)
    }
}
