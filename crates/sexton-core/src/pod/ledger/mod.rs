//! What removals of pods have spent: the record that makes limits hold across policies and processes.
//!
//! The planner reads it, and the gate changes it by a checked write before any live pod goes.

mod backoff;
mod moves;
mod run;
mod slot;
mod spending;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use backoff::{Backoff, BackoffCause};
pub(crate) use backoff::{length as backoff_length, next_round};
pub(crate) use moves::METRICS_LAG;
pub use moves::{Landing, MoveRecord};
pub use run::Run;
pub(crate) use slot::SLOT_TIMEOUT;
pub use slot::{Slot, SlotState};

use crate::budget::{Account, Charge, Histories};
use crate::model::{Cluster, Pod, Workload};
use crate::pod::policy::{Action, PolicyId};
use crate::pod::rule::Move;
use crate::text::Text;
use crate::time::{Duration, Time};

/// Keeps the ledger small enough to be written quickly. At this many, live removals wait.
const MOST_SLOTS: usize = 500;
/// The same for the bytes that slots and rates take. With the rest, that fits a ConfigMap's 1 MiB.
const MOST_BYTES: usize = 400_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Space {
    slots: usize,
    bytes: usize,
}

impl Space {
    pub(crate) fn is_used_up(self) -> bool {
        self.slots == 0 || self.bytes == 0
    }

    pub(crate) fn take(
        &mut self,
        pod: &Pod,
        workload: &Workload,
        scale_unit: &Workload,
        charges: &[Charge],
    ) {
        let owners = [workload].into_iter().chain((scale_unit != workload).then_some(scale_unit));
        let weight = slot::weight(&pod.name, pod.node.as_deref(), owners, charges);
        (self.slots, self.bytes) =
            (self.slots.saturating_sub(1), self.bytes.saturating_sub(weight));
    }
}

/// What the ledger is told of one removal.
pub struct Removal<'a> {
    pub(crate) pod: &'a Pod,
    pub(crate) workload: &'a Workload,
    pub(crate) scale_unit: &'a Workload,
    pub(crate) policy: &'a PolicyId,
    pub(crate) action: Action,
    pub(crate) takes_a_slot: bool,
    pub(crate) times_out: Option<Time>,
    pub(crate) charges: &'a [Charge],
    /// The tick of the run whose `maxPerRun` it uses, and whether that was by hand.
    pub(crate) run: Option<(Time, bool)>,
    /// When it came due, if it matched so soon that its replacement may do no better.
    pub(crate) born_bad: Option<Time>,
    /// Where it is to go, and by which rule.
    pub(crate) planned_move: Option<(&'a Text, &'a Move)>,
}

/// Removals in progress, what each scheduled run has used, and workloads that are backed off.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    #[serde(default)]
    slots: Vec<Slot>,
    /// By policy.
    #[serde(default)]
    runs: BTreeMap<Text, Run>,
    #[serde(default)]
    pub(super) backoffs: Vec<Backoff>,
    #[serde(default)]
    pub(super) histories: Histories,
    /// Each budget and a namespace that it has served, the longest ago first.
    #[serde(default)]
    served: Vec<(Text, Text)>,
    #[serde(default)]
    last_groups: Vec<Account>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    moves: Vec<MoveRecord>,
}

impl Ledger {
    /// The removals of live pods that are in progress, oldest first.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// The workloads that are being left alone.
    pub fn backoffs_at(&self, now: Time) -> impl Iterator<Item = &Backoff> {
        self.backoffs.iter().filter(move |it| it.until > now)
    }

    pub(crate) fn space(&self) -> Space {
        let bytes = self
            .slots
            .iter()
            .map(Slot::weight)
            .chain([self.histories.weight(), self.moves.len() * moves::MOST_BYTES]);
        Space {
            slots: MOST_SLOTS.saturating_sub(self.slots.len()),
            bytes: MOST_BYTES.saturating_sub(bytes.sum()),
        }
    }

    pub(crate) fn slots_of(&self, workload: &Workload) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(move |slot| slot.workload == *workload)
    }

    /// Spends what a removal needs. The planner has found that there is room.
    pub fn reserve<'a>(&mut self, removal: impl Into<Removal<'a>>, cluster: &Cluster, now: Time) {
        let removal = &removal.into();
        self.count_in_run(removal);
        if removal.takes_a_slot {
            let slot = Slot::new(removal, cluster, self, now);
            self.count_round(removal, cluster, now);
            self.note_move(removal, cluster, now);
            self.take_turn(&slot);
            self.slots.push(slot);
        }
    }

    /// Gives back what was spent at `reserved` on a removal that is known not to have happened.
    ///
    /// The time tells its slot from one that another process has taken for the same pod since.
    pub fn release<'a>(&mut self, removal: impl Into<Removal<'a>>, reserved: Time) {
        let (removal, before) = (removal.into(), self.slots.len());
        self.slots.retain(|slot| slot.uid != removal.pod.uid || slot.reserved != reserved);
        self.forget_move(&removal.pod.uid, reserved);
        if self.slots.len() < before || !removal.takes_a_slot {
            self.uncount_in_run(&removal);
        }
    }

    /// Notes when the API server accepted a removal, which is when rates count it from.
    pub fn confirm(&mut self, uid: &str, reserved: Time, accepted: Time) {
        let has_a_rate = |slot: &Slot| slot.charges.iter().any(|it| it.remember_seconds.is_some());
        let slot = self.slots.iter_mut().find(|slot| slot.uid == uid && slot.reserved == reserved);
        if let Some(slot) = slot.filter(|slot| has_a_rate(slot) || slot.denied.is_some()) {
            if slot.denied.is_some() && slot.accepted.is_none() {
                // The workload's time to recover starts only now.
                slot.times_out = accepted + (slot.times_out - slot.reserved);
            }
            slot.accepted = Some(accepted);
        }
    }

    /// Notes that a webhook has denied an eviction, or that one which it denied is sent again.
    pub fn deny(&mut self, uid: &str, reserved: Time, at: Time) {
        if let Some(slot) =
            self.slots.iter_mut().find(|it| it.uid == uid && it.reserved == reserved)
        {
            slot.denied = slot.denied.max(Some(at));
        }
    }

    /// When time alone next changes the ledger, or calls for a look at it.
    pub fn next_look(&self, now: Time) -> Option<Time> {
        let slots = self.slots.iter().map(|slot| slot.next_look(now));
        slots
            .chain(self.moves_change(now))
            .chain(self.space().is_used_up().then(|| now + Duration::minutes(1)))
            .min()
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
            let state = match slot.state(cluster, self, now) {
                state if state != SlotState::Open && is_sure(slot, state) => state,
                _ if slot.has_run_out(now) => SlotState::Lapsed,
                _ => {
                    index += 1;
                    continue;
                }
            };
            let slot = self.slots.remove(index);
            if state == SlotState::TimedOut {
                self.back_off_after_timeout(&slot);
            }
            if state == SlotState::Unsent {
                self.forget_move(&slot.uid, slot.reserved);
            } else {
                self.histories.remember(&slot.charges, slot.counts_from(now));
            }
            freed.push((slot, state));
        }
        self.histories.forget_old(now);
        self.forget_old_moves(cluster, now);
        self.backoffs.retain(|backoff| backoff.forget > now);
        freed
    }
}
