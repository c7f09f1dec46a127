//! What each pod on a node means for its drain.

use std::sync::Arc;

use crate::model::Pod;
use crate::node::Drain;
use crate::pod::plan::is_critical;
use crate::pod::policy::Protection;
use crate::time::Time;

/// A disruption cost of 1.
const UNIT: i64 = 1 << 27;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Moves,
    Terminating,
    /// It goes with its node: a DaemonSet's, a mirror pod, an image worker, or one that may stay pinned.
    Fixture,
    /// It has finished, or is long past its deletion deadline.
    Over,
}

/// The groups that a drain takes in turn, each only once the one before has gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wave {
    Ordinary,
    Critical,
    Own,
}

/// Cluster API reads its value in any case, and with or without the dash.
pub(super) fn has_drain_label(pod: &Pod, behaviour: &str) -> bool {
    let value = pod.labels.get("cluster.x-k8s.io/drain");
    value.is_some_and(|it| it.replacen('-', "", 1).eq_ignore_ascii_case(behaviour))
}

pub(crate) fn moves(pod: &Pod) -> bool {
    pod.is_active() && !pod.is_a_fixture()
}

impl Drain {
    pub(crate) fn selects(&self, pod: &Pod) -> bool {
        self.pod_selector.matches(&pod.labels)
    }

    pub(crate) fn stuck_at(&self, pod: &Pod) -> Option<Time> {
        pod.deletion_deadline.map(|deadline| deadline + self.stuck_after)
    }

    /// Whether it leaves the pod to go with its node.
    pub(crate) fn leaves(&self, pod: &Pod) -> bool {
        pod.is_a_fixture()
            || !self.selects(pod)
            || self.heeds_skip && has_drain_label(pod, "skip")
            || self.allow.contains(&Protection::Pinned) && pod.owner.is_some() && pod.is_pinned()
    }

    pub(crate) fn moves(&self, pod: &Pod) -> bool {
        pod.is_active() && !self.leaves(pod)
    }
}

/// Whether its replacement could be put on the same node, in spite of the taint.
pub(crate) fn could_return(pod: &Pod) -> bool {
    pod.owner.is_some() && pod.needs.as_ref().is_some_and(|needs| needs.tolerates_leaving())
}

impl Role {
    pub(crate) fn of(pod: &Pod, drain: &Drain, now: Time) -> Self {
        match drain.stuck_at(pod) {
            _ if pod.is_dead() => Self::Over,
            _ if drain.leaves(pod) => Self::Fixture,
            Some(stuck_at) if stuck_at <= now => Self::Over,
            Some(_) => Self::Terminating,
            None => Self::Moves,
        }
    }
}

impl Wave {
    pub(crate) fn of(pod: &Pod) -> Self {
        if pod.is_own() {
            Self::Own
        } else if is_critical(pod) {
            Self::Critical
        } else {
            Self::Ordinary
        }
    }
}

/// What moving these pods costs, in [`UNIT`]s. Each counts for 1, and from 0 to 10 by its deletion
/// cost and priority, on Karpenter's scale.
pub(crate) fn disruption_cost(pods: &[Arc<Pod>]) -> i64 {
    let cost = |pod: &Pod| UNIT + i64::from(pod.deletion_cost()) + 4 * i64::from(pod.priority);
    pods.iter().filter(|pod| moves(pod)).map(|pod| cost(pod).clamp(0, 10 * UNIT)).sum()
}
