//! What has been spent: the one record that makes limits hold across policies and processes.
//!
//! The planner reads it, and the gate changes it by a checked write before any live pod goes.

mod backoff;
mod run;
mod slot;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use backoff::{Backoff, BackoffCause};
pub use run::Run;
pub use slot::{SLOT_TIMEOUT, Slot, SlotState, UNSENT_AFTER};

use crate::model::{Cluster, Workload};
use crate::plan::{Decision, Group};
use crate::policy::PodPolicy;
use crate::text::Text;
use crate::time::Time;

/// Keeps the ledger small enough to be written quickly. At this many, live removals wait.
pub const MOST_SLOTS: usize = 500;

/// Removals in progress, what each scheduled run has used, and workloads that are backed off.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    #[serde(default)]
    slots: Vec<Slot>,
    /// By policy.
    #[serde(default)]
    runs: BTreeMap<Text, Run>,
    #[serde(default)]
    backoffs: Vec<Backoff>,
}

impl Ledger {
    /// The removals of live pods that are in progress, oldest first.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub(crate) fn slots_of(&self, workload: &Workload) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(move |slot| slot.workload == *workload)
    }

    /// The groups that have gained room since `earlier`.
    pub fn freed_since(&self, earlier: &Self, policies: &[Arc<PodPolicy>]) -> Vec<Group> {
        let is_freed = |slot: &&Slot| self.slots.iter().all(|kept| kept.uid != slot.uid);
        let freed = earlier.slots.iter().filter(is_freed);
        let lifted = earlier.backoffs.iter().filter(|backoff| !self.backoffs.contains(backoff));
        let workloads = freed.map(|slot| &slot.workload).chain(lifted.map(|it| &it.workload));
        let mut groups: Vec<_> = workloads.cloned().map(Group::Workload).collect();
        groups.extend((self.slots.len() < earlier.slots.len()).then_some(Group::Ledger));
        let refunded = policies.iter().filter(|policy| self.has_refunded(&policy.id, earlier));
        groups.extend(refunded.map(|policy| Group::Run(policy.id.clone())));
        groups
    }

    /// Spends what a removal needs. The planner has found that there is room.
    pub fn reserve(&mut self, decision: &Decision, cluster: &Cluster, now: Time) {
        self.count_in_run(&decision.judgement);
        if decision.takes_a_slot() {
            let slot = Slot::new(decision, cluster, self, now);
            self.count_round(decision, cluster, now);
            self.slots.push(slot);
        }
    }

    /// Gives back what was reserved for a removal that is known not to have happened.
    pub fn release(&mut self, decision: &Decision) {
        self.uncount_in_run(&decision.judgement);
        self.slots.retain(|slot| slot.uid != decision.pod.uid);
    }

    /// Frees each slot that is over and that `is_sure` vouches for, and returns those.
    ///
    /// The caller knows how fresh and how wide its view of the cluster is; the ledger does not.
    pub fn settle(
        &mut self,
        cluster: &Cluster,
        now: Time,
        is_sure: impl Fn(&Slot, SlotState) -> bool,
    ) -> Vec<(Slot, SlotState)> {
        let mut freed = Vec::new();
        let mut index = 0;
        // One at a time: a Ready replacement frees one slot, not every slot of its workload.
        while let Some(slot) = self.slots.get(index) {
            let state = slot.state(cluster, self, now);
            if state == SlotState::Open || !is_sure(slot, state) {
                index += 1;
                continue;
            }
            let slot = self.slots.remove(index);
            if state == SlotState::TimedOut {
                self.back_off_after_timeout(&slot);
            }
            freed.push((slot, state));
        }
        self.backoffs.retain(|backoff| backoff.forget > now);
        freed
    }
}
