use serde::{Deserialize, Serialize};

use super::{Charge, Ledger};
use crate::amount::count;
use crate::model::{Cluster, Coverage, Owner, OwnerKind, Pod, PodKey, Resource, Workload};
use crate::plan::Decision;
use crate::policy::Action;
use crate::text::Text;
use crate::time::{Duration, Time};

/// How long a workload has to recover before its slot is freed regardless, unless a budget says.
pub(crate) const SLOT_TIMEOUT: Duration = Duration::minutes(15);

/// A removal that has left no mark by now was never sent. The gate's deadlines are all shorter.
const UNSENT_AFTER: Duration = Duration::seconds(30);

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
    /// When it is freed even if the workload has not recovered.
    pub times_out: Time,
    /// When the API server accepted it, if a rate needs to know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) accepted: Option<Time>,
    /// When its eviction was last sent, once an admission webhook has denied it. The webhook may be moving the pod itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denied: Option<Time>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) charges: Vec<Charge>,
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
    /// Its time has run out, and this process cannot tell what came of it.
    Lapsed,
}

impl Slot {
    /// The time that rates give it, if it is freed `now`.
    pub(super) fn counts_from(&self, now: Time) -> Time {
        self.latest_effect().min(now.max(self.reserved))
    }

    pub(super) fn new(decision: &Decision, cluster: &Cluster, ledger: &Ledger, now: Time) -> Self {
        let Decision { pod, workload, judgement, .. } = decision;
        let reservation = decision.reservation.as_deref();
        let charges = reservation.map(|it| it.charges.clone()).unwrap_or_default();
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
            times_out: reservation.map_or(now + SLOT_TIMEOUT, |it| it.times_out),
            accepted: None,
            denied: None,
            charges,
            ready_before: earlier.fold(serving(workload, cluster, ledger), u32::max),
        }
    }

    /// Where its pod is.
    pub fn key(&self) -> PodKey {
        PodKey { namespace: self.workload.namespace.clone(), name: self.name.clone() }
    }

    /// The latest that the removal can have taken effect.
    pub(super) fn latest_effect(&self) -> Time {
        let unanswered = self.reserved + UNSENT_AFTER;
        self.accepted.unwrap_or(self.denied.map_or(unanswered, |_| self.times_out.max(unanswered)))
    }

    pub(super) fn weight(&self) -> usize {
        weight(&self.name, &self.workload, &self.charges)
    }

    /// When to look at it again, since time alone can change its state.
    pub(super) fn next_look(&self, now: Time) -> Time {
        let changes = [self.reserved + UNSENT_AFTER, self.times_out];
        changes.into_iter().filter(|at| *at > now).fold(now + UNSENT_AFTER, Time::min)
    }

    /// Where the removal stands, going by `cluster`.
    pub fn state(&self, cluster: &Cluster, ledger: &Ledger, now: Time) -> SlotState {
        // A pod that its operator has moved may be left behind, finished.
        let is_there = |pod: &Pod| pod.uid == self.uid && !(self.denied.is_some() && pod.is_dead());
        match cluster.pod(&self.key()).filter(|pod| is_there(pod)) {
            None if self.workload_has_recovered(cluster, ledger) => SlotState::Recovered,
            // However short its timeout, the request may still be on its way.
            Some(pod) if self.left_no_mark(pod, cluster) => {
                if now >= self.reserved + UNSENT_AFTER {
                    SlotState::Unsent
                } else {
                    SlotState::Open
                }
            }
            _ if now >= self.times_out => SlotState::TimedOut,
            _ => SlotState::Open,
        }
    }

    pub(super) fn has_run_out(&self, now: Time) -> bool {
        now >= self.times_out.max(self.reserved + UNSENT_AFTER)
    }

    /// Whether the workload was asked to restart when this slot was reserved, or since.
    pub fn has_restarted(&self, workload: &Owner) -> bool {
        workload.rollout.as_ref().and_then(|it| it.restarted) >= Some(self.reserved.whole_seconds())
    }

    fn left_no_mark(&self, pod: &Pod, cluster: &Cluster) -> bool {
        let is_restarting = self.action == Action::Restart
            && cluster.owner(&self.workload).is_some_and(|it| self.has_restarted(it));
        !pod.is_terminating() && !is_restarting && self.denied.is_none()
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
        // A rollout starts new pods first, so its Ready count never shows that it is still going on.
        let rollout = cluster.owner(workload).and_then(|owner| owner.rollout.as_deref());
        let is_rolling = self.action == Action::Restart && rollout.is_some_and(|it| it.in_progress);
        workload.is_the_pod(&self.name) || was_deleted || explained >= wanted && !is_rolling
    }
}

/// About as many bytes as a slot takes when stored, or as its charges leave in the histories.
pub(super) fn weight(pod: &str, workload: &Workload, charges: &[Charge]) -> usize {
    let Workload { namespace, kind, name } = workload;
    let charges = charges.iter().map(Charge::weight);
    450 + pod.len() + namespace.len() + kind.len() + name.len() + charges.sum::<usize>()
}

/// The workload's Ready pods that are not about to be removed.
fn serving(workload: &Workload, cluster: &Cluster, ledger: &Ledger) -> u32 {
    let reserved: Vec<_> = ledger.slots_of(workload).map(|slot| &slot.uid).collect();
    let pods = cluster.pods_of(workload).into_iter();
    count(pods.filter(|pod| pod.is_ready() && !reserved.contains(&&pod.uid)))
}
