use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::model::{Cluster, Coverage, OwnerKind, Pod, PodKey, Resource, Workload};
use crate::plan::Decision;
use crate::policy::Action;
use crate::text::Text;
use crate::time::{Duration, Time};

/// How long a workload has to recover before its slot is freed regardless.
pub const SLOT_TIMEOUT: Duration = Duration::minutes(15);

/// A removal that has left no mark by now was never sent. The gate's deadlines are all shorter.
pub const UNSENT_AFTER: Duration = Duration::seconds(30);

/// One live pod's removal, from its reservation until its workload has recovered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "undocumented fields are those of a decision")]
pub struct Slot {
    pub uid: Text,
    pub name: Text,
    /// The version of the pod that was judged.
    pub resource_version: Text,
    pub workload: Workload,
    pub policy: Text,
    pub action: Action,
    pub reserved: Time,
    /// The pod was Ready, so its removal takes something down.
    pub was_ready: bool,
    /// The Ready count that the workload must get back to.
    pub ready_before: u32,
}

/// Where a slot's removal stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SlotState {
    /// In progress.
    Open,
    /// The pod is gone, and its workload is whole again.
    Recovered,
    /// The removal was reserved and never took effect.
    Unsent,
    /// The workload has not recovered in time.
    TimedOut,
}

impl Slot {
    pub(super) fn new(decision: &Decision, cluster: &Cluster, ledger: &Ledger, now: Time) -> Self {
        let Decision { pod, workload, judgement, .. } = decision;
        let earlier = ledger.slots_of(workload).map(|slot| slot.ready_before);
        Self {
            uid: pod.uid.clone(),
            name: pod.name.clone(),
            resource_version: pod.resource_version.clone(),
            workload: workload.clone(),
            policy: judgement.policy.id.to_string().into(),
            action: judgement.action,
            reserved: now,
            was_ready: pod.is_ready(),
            ready_before: earlier.fold(serving(workload, cluster, ledger), u32::max),
        }
    }

    /// Where its pod is.
    pub fn key(&self) -> PodKey {
        PodKey { namespace: self.workload.namespace.clone(), name: self.name.clone() }
    }

    /// When to look at it again, since time alone can change its state.
    pub fn next_look(&self, now: Time) -> Time {
        let changes = [self.reserved + UNSENT_AFTER, self.reserved + SLOT_TIMEOUT];
        changes.into_iter().filter(|at| *at > now).fold(now + UNSENT_AFTER, Time::min)
    }

    /// Where the removal stands, going by `cluster`.
    pub fn state(&self, cluster: &Cluster, ledger: &Ledger, now: Time) -> SlotState {
        match cluster.pod(&self.key()).filter(|pod| pod.uid == self.uid) {
            None if self.workload_has_recovered(cluster, ledger) => SlotState::Recovered,
            Some(pod) if now >= self.reserved + UNSENT_AFTER && self.left_no_mark(pod, cluster) => {
                SlotState::Unsent
            }
            _ if now >= self.reserved + SLOT_TIMEOUT => SlotState::TimedOut,
            _ => SlotState::Open,
        }
    }

    fn left_no_mark(&self, pod: &Pod, cluster: &Cluster) -> bool {
        let restarted = || cluster.owner(&self.workload)?.rollout.as_ref()?.restarted;
        let is_restarting =
            self.action == Action::Restart && restarted() >= Some(self.reserved.whole_seconds());
        !pod.is_terminating() && !is_restarting
    }

    fn workload_has_recovered(&self, cluster: &Cluster, ledger: &Ledger) -> bool {
        let workload = &self.workload;
        let was_deleted = OwnerKind::named(&workload.kind).is_some_and(|kind| {
            cluster.coverage(Resource::Owners(kind)) == Coverage::Current
                && cluster.owner(workload).is_none()
                && cluster.pods_of(workload).is_empty()
        });
        let wanted = self.ready_before.min(cluster.desired(workload).unwrap_or(u32::MAX));
        let others =
            ledger.slots_of(workload).filter(|slot| slot.was_ready && slot.uid != self.uid);
        let explained = serving(workload, cluster, ledger).saturating_add(count(others));
        workload.is_lone_pod() || was_deleted || explained >= wanted
    }
}

/// The workload's Ready pods that are not about to be removed.
fn serving(workload: &Workload, cluster: &Cluster, ledger: &Ledger) -> u32 {
    let reserved: Vec<_> = ledger.slots_of(workload).map(|slot| &slot.uid).collect();
    let pods = cluster.pods_of(workload).into_iter();
    count(pods.filter(|pod| pod.is_ready() && !reserved.contains(&&pod.uid)))
}

fn count<T>(items: impl Iterator<Item = T>) -> u32 {
    items.count().try_into().unwrap_or(u32::MAX)
}
