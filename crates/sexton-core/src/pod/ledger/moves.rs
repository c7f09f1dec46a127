//! The pods that were evicted to go to a better node, until it is known where their replacements landed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Ledger, Removal};
use crate::model::{Cluster, Pod, Workload};
use crate::pod::rule::Cause;
use crate::text::Text;
use crate::time::{Duration, Time};

const MOST_MOVES: usize = 50;
/// What one can take when stored.
pub(super) const MOST_BYTES: usize = 2000;
const MOST_TWINS: usize = 4;
/// The next `run --once` may come a day later.
const AWAITED_FOR: Duration = Duration::hours(25);
/// A pod that is made later is of a scale-up.
const REPLACED_WITHIN: Duration = Duration::hours(1);
/// Metrics and their average have caught up with a move by then.
pub(crate) const METRICS_LAG: Duration = Duration::minutes(3);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MoveRecord {
    pub(crate) uid: Text,
    pub(crate) workload: Workload,
    /// The owner of its pod's replicas, if that is below `workload`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scale_unit: Option<Workload>,
    pub(crate) policy: Text,
    pub(crate) rule: Text,
    pub(crate) reserved: Time,
    pub(crate) from: Text,
    /// Where it is expected, and then where it landed.
    pub(crate) to: Option<Text>,
    pub(crate) cause: Cause,
    /// A replacement is created then or later, and is none of `twins`, which were created in that second.
    since: Time,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    twins: Vec<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) landed: Option<Time>,
}

/// Where the replacement of a moved pod has been seen.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Landing {
    /// The moved pod's.
    pub(crate) uid: Text,
    pub workload: Workload,
    pub from: Text,
    pub node: Text,
    pub is_better: bool,
    /// When the replacement was made.
    pub(crate) at: Time,
}

impl MoveRecord {
    fn replicas<'a>(&self, cluster: &'a Cluster) -> Vec<&'a Arc<Pod>> {
        cluster.pods_under(self.scale_unit.as_ref().unwrap_or(&self.workload))
    }

    /// The pods that may be its replacement, the oldest first. There is none while the pod itself stays.
    pub(crate) fn replacements<'a>(&self, cluster: &'a Cluster) -> Vec<&'a Arc<Pod>> {
        let mut pods = self.replicas(cluster);
        let stays = pods.iter().any(|it| it.uid == self.uid && it.is_active());
        pods.retain(|it| {
            !stays
                && it.is_active()
                && (self.since..=self.reserved + REPLACED_WITHIN).contains(&it.created)
                && !self.twins.contains(&it.uid)
        });
        pods.sort_by_key(|it| it.created);
        pods
    }
}

impl Ledger {
    pub(crate) fn moves(&self) -> &[MoveRecord] {
        &self.moves
    }

    /// Whether one more can be recorded without forgetting a load that metrics do not show yet.
    pub fn has_room_for_a_move(&self) -> bool {
        self.moves.iter().filter(|it| it.landed.is_some()).count() < MOST_MOVES
    }

    pub(super) fn note_move(&mut self, removal: &Removal<'_>, cluster: &Cluster, now: Time) {
        let &Removal { pod, workload, scale_unit, policy, .. } = removal;
        let Some(((rule, planned), from)) = removal.planned_move.zip(pod.node.clone()) else {
            return;
        };
        let replicas = cluster.pods_under(scale_unit);
        let newest = replicas.iter().map(|it| it.created).fold(pod.created, Time::max);
        let twins: Vec<_> =
            replicas.iter().filter(|it| it.created == newest).map(|it| it.uid.clone()).collect();
        let (since, twins) = if twins.len() > MOST_TWINS {
            (newest + Duration::seconds(1), Vec::new())
        } else {
            (newest, twins)
        };
        self.moves.retain(|it| it.uid != pod.uid);
        if self.moves.len() >= MOST_MOVES {
            self.moves.remove(self.moves.iter().position(|it| it.landed.is_none()).unwrap_or(0));
        }
        self.moves.push(MoveRecord {
            uid: pod.uid.clone(),
            workload: workload.clone(),
            scale_unit: (scale_unit != workload).then(|| scale_unit.clone()),
            policy: policy.name.clone(),
            rule: rule.clone(),
            reserved: now,
            from,
            to: planned.destination.clone(),
            cause: planned.cause.clone(),
            since,
            twins,
            landed: None,
        });
    }

    pub(super) fn forget_move(&mut self, uid: &str, reserved: Time) {
        self.moves.retain(|it| it.uid != uid || it.reserved != reserved);
    }

    /// Notes a landing. One that is no better backs its workload off.
    pub fn land(&mut self, landing: &Landing, now: Time) {
        let Some(record) =
            self.moves.iter_mut().find(|it| it.uid == landing.uid && it.landed.is_none())
        else {
            return;
        };
        (record.to, record.landed) = (Some(landing.node.clone()), Some(landing.at));
        self.moves.retain(|it| it.landed.is_none() || it.cause.load.is_some());
        if !landing.is_better {
            self.back_off_after_miss(&landing.workload, now);
        }
    }

    pub(super) fn forget_old_moves(&mut self, cluster: &Cluster, now: Time) {
        let is_awaited = |it: &MoveRecord| {
            self.slots.iter().any(|slot| slot.uid == it.uid)
                || it
                    .replacements(cluster)
                    .iter()
                    .any(|own| own.node.is_none() || now < it.reserved + AWAITED_FOR)
        };
        self.moves
            .retain(|it| it.landed.map_or_else(|| is_awaited(it), |at| now < at + METRICS_LAG));
    }

    /// When the next load is no longer added to the metrics.
    pub(super) fn moves_change(&self, now: Time) -> Option<Time> {
        self.moves
            .iter()
            .filter_map(|it| Some(it.landed? + METRICS_LAG))
            .min()
            .map(|it| it.max(now + Duration::seconds(1)))
    }
}
