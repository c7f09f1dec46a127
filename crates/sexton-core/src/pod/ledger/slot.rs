use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Ledger, Removal};
use crate::amount::count;
use crate::budget::Charge;
use crate::model::{Cluster, Coverage, Owner, OwnerKind, Pod, PodKey, Resource, Workload};
use crate::pod::policy::Action;
use crate::text::Text;
use crate::time::{Duration, Time};

/// How long a workload has to recover before its slot is freed regardless, unless a budget says.
pub(crate) const SLOT_TIMEOUT: Duration = Duration::minutes(15);

/// A removal that has left no mark by now was never sent. The gate's deadlines are all shorter.
const UNSENT_AFTER: Duration = Duration::seconds(30);

/// One live pod's removal, from its reservation until its workload has recovered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Slot {
    pub uid: Text,
    pub name: Text,
    /// The version of the pod that was judged.
    pub resource_version: Text,
    pub workload: Workload,
    /// The owner of its pod's replicas, if that is below `workload`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) scale_unit: Option<Workload>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) node: Option<Text>,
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
    pub(crate) charges: Vec<Charge>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SlotState {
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

    pub(super) fn new(
        removal: &Removal<'_>,
        cluster: &Cluster,
        ledger: &Ledger,
        now: Time,
    ) -> Self {
        let &Removal { pod, workload, scale_unit, policy, action, times_out, charges, .. } =
            removal;
        let mut slot = Self {
            uid: pod.uid.clone(),
            name: pod.name.clone(),
            resource_version: pod.resource_version.clone(),
            workload: workload.clone(),
            scale_unit: (scale_unit != workload).then(|| scale_unit.clone()),
            node: pod.node.clone(),
            policy: policy.to_string().into(),
            action,
            reserved: now,
            was_ready: pod.is_ready(),
            times_out: times_out.unwrap_or(now + SLOT_TIMEOUT),
            accepted: None,
            denied: None,
            charges: charges.into(),
            ready_before: 0,
        };
        // Members go one at a time, so even an unready one's successor is waited for.
        let wanted =
            slot.serving(cluster, ledger) + u32::from(pod.has_an_identity() && !pod.is_ready());
        slot.ready_before = slot.siblings(ledger).map(|it| it.ready_before).fold(wanted, u32::max);
        slot
    }

    pub fn scale_unit(&self) -> &Workload {
        self.scale_unit.as_ref().unwrap_or(&self.workload)
    }

    /// Whether it counts against this part of its workload. One that names no part counts against all.
    pub(crate) fn is_of(&self, scale_unit: &Workload) -> bool {
        self.scale_unit.as_ref().is_none_or(|own| own == scale_unit)
    }

    /// Its pod's replicas, dead ones too.
    pub(crate) fn replicas<'a>(&self, cluster: &'a Cluster) -> Vec<&'a Arc<Pod>> {
        match &self.scale_unit {
            Some(scale_unit) => cluster.pods_under(scale_unit),
            None => cluster.pods_of(&self.workload),
        }
    }

    /// The other slots of those replicas.
    fn siblings<'a>(&'a self, ledger: &'a Ledger) -> impl Iterator<Item = &'a Self> {
        let is_sibling = |it: &&Self| self.scale_unit.is_none() || it.scale_unit == self.scale_unit;
        ledger.slots_of(&self.workload).filter(|it| it.uid != self.uid).filter(is_sibling)
    }

    /// How many of those replicas are Ready, and not about to be removed.
    fn serving(&self, cluster: &Cluster, ledger: &Ledger) -> u32 {
        let reserved: Vec<_> = ledger.slots_of(&self.workload).map(|slot| &slot.uid).collect();
        let pods = self.replicas(cluster).into_iter();
        count(pods.filter(|pod| pod.is_ready() && !reserved.contains(&&pod.uid)))
    }

    pub fn key(&self) -> PodKey {
        PodKey { namespace: self.workload.namespace.clone(), name: self.name.clone() }
    }

    /// The latest that the removal can have taken effect.
    pub(crate) fn latest_effect(&self) -> Time {
        let unanswered = self.reserved + UNSENT_AFTER;
        self.accepted.unwrap_or(self.denied.map_or(unanswered, |_| self.times_out.max(unanswered)))
    }

    pub(super) fn weight(&self) -> usize {
        let owners = [Some(&self.workload), self.scale_unit.as_ref()].into_iter().flatten();
        weight(&self.name, self.node.as_deref(), owners, &self.charges)
    }

    /// When to look at it again, since time alone can change its state.
    pub(super) fn next_look(&self, now: Time) -> Time {
        let changes = [self.reserved + UNSENT_AFTER, self.times_out];
        changes.into_iter().filter(|at| *at > now).fold(now + UNSENT_AFTER, Time::min)
    }

    /// Where the removal stands, going by `cluster`.
    pub fn state(&self, cluster: &Cluster, ledger: &Ledger, now: Time) -> SlotState {
        // A pod that its operator has moved may be left behind, finished.
        let is_moved = |pod: &Pod| self.denied.is_some() && pod.is_dead();
        // One that has stopped may be kept in the API for days by a finalizer.
        let has_stopped = |pod: &Pod| {
            pod.finalizers.is_some()
                && pod.deletion_deadline.is_some_and(|at| at <= now || pod.is_dead())
        };
        let is_there = |pod: &Pod| pod.uid == self.uid && !is_moved(pod) && !has_stopped(pod);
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
            // Its pod is slow to go, which is no fault of a workload that is whole again.
            Some(_)
                if now >= self.times_out
                    && self.denied.is_none()
                    && self.workload_has_recovered(cluster, ledger) =>
            {
                SlotState::Recovered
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
            && cluster.owner(self.scale_unit()).is_some_and(|it| self.has_restarted(it));
        !pod.is_terminating() && !is_restarting && self.denied.is_none()
    }

    fn workload_has_recovered(&self, cluster: &Cluster, ledger: &Ledger) -> bool {
        let workload = self.scale_unit();
        let was_deleted = OwnerKind::named(&workload.kind).is_some_and(|kind| {
            cluster.coverage(Resource::Owners(kind)) == Coverage::Current
                && cluster.owner(workload).is_none()
                && self.replicas(cluster).is_empty()
        });
        let wanted = self.ready_before.min(cluster.desired(workload).unwrap_or(u32::MAX));
        let others = self.siblings(ledger).filter(|slot| slot.was_ready);
        let explained = self.serving(cluster, ledger).saturating_add(count(others));
        // A rollout starts new pods first, so its Ready count never shows that it is still going on.
        let rollout = cluster.owner(workload).and_then(|owner| owner.rollout.as_deref());
        let is_rolling = self.action == Action::Restart && rollout.is_some_and(|it| it.in_progress);
        workload.is_the_pod(&self.name) || was_deleted || explained >= wanted && !is_rolling
    }
}

/// About as many bytes as a slot takes when stored, or as its charges leave in the histories.
pub(super) fn weight<'a>(
    pod: &str,
    node: Option<&str>,
    owners: impl Iterator<Item = &'a Workload>,
    charges: &[Charge],
) -> usize {
    let owners = owners.map(|it| 50 + it.namespace.len() + it.kind.len() + it.name.len());
    let parts = owners.chain(charges.iter().map(Charge::weight));
    410 + pod.len() + node.map_or(0, str::len) + parts.sum::<usize>()
}
