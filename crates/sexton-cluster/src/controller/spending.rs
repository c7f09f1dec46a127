//! Keeping up with the ledger: freeing its slots, and waking whoever waits for one.

use sexton_core::budget::Account;
use sexton_core::model::{Coverage, Resource};
use sexton_core::pod::ledger::{Ledger, SlotState};
use sexton_core::pod::plan::Group;
use sexton_core::time::{Duration, Time};

use super::Controller;

/// Pods come and go all the time, so what that does to percentages is looked at only this often.
const RESIZE_AFTER: Duration = Duration::seconds(2);

impl Controller {
    /// Wakes the pods that were waiting for what the ledger has since freed.
    pub(super) fn follow_ledger(&mut self) {
        let pause = self.gate.pod_ledger.pause().map(Option::<&_>::cloned).map_err(|_| ());
        if pause != self.planned_pause {
            match &pause {
                Ok(Some(pause)) => tracing::warn!(why = pause.to_string(), "paused"),
                Ok(None) if self.planned_pause.is_ok() => tracing::info!("resumed"),
                _ => {}
            }
            (self.planned_pause, self.dirty.everything) = (pause, true);
            self.images.touch();
            self.nodes.hurry();
        }
        let ledger = self.gate.pod_ledger.ledger().ok();
        if ledger == self.planned_with.as_ref() {
            return;
        }
        match (ledger, &self.planned_with) {
            (Some(ledger), Some(earlier)) => {
                let (groups, pods) = ledger.freed_since(earlier, self.resources.policies());
                self.dirty.groups.extend(groups);
                // A pod that has died in its slot is in no group, and waits for that slot alone.
                self.dirty.pods.extend(pods)
            }
            _ => self.dirty.everything = true,
        }
        self.planned_with = ledger.cloned();
        self.nodes.observe_room();
        self.statuses.touch();
        self.settle_at = Some(self.now());
    }

    pub(super) fn has_current_pods(&self) -> bool {
        self.cache.cluster.coverage(Resource::Pods) == Coverage::Current
    }

    pub(super) fn touches_a_slot(&self) -> bool {
        let is_touched =
            |workload: &_| self.dirty.groups.contains(&Group::Workload(Clone::clone(workload)));
        let mut slots = self.gate.pod_ledger.ledger().into_iter().flat_map(Ledger::slots);
        slots.any(|slot| {
            self.dirty.everything
                || is_touched(&slot.workload)
                || self.dirty.pods.contains(&slot.key())
        })
    }

    pub(super) async fn settle(&mut self, now: Time) {
        self.settle_at = None;
        if !self.has_current_pods() {
            self.gate.pod_ledger.change(now, |_| {}).await;
            return;
        }
        let freed =
            self.gate.pod_ledger.settle(&self.cache.cluster, self.cache.pods_version(), now).await;
        for (slot, _) in freed.iter().flatten().filter(|(_, state)| *state == SlotState::TimedOut) {
            self.recorder.timed_out(slot);
        }
        self.settle_at =
            self.gate.pod_ledger.ledger().ok().and_then(|ledger| ledger.next_look(now));
    }

    /// Wakes the pods that wait for a percentage, some time after any workload has changed.
    pub(super) fn follow_sizes(&mut self, now: Time) {
        let budgets = self.resources.budgets().unwrap_or_default();
        let goes_by_size = |name| budgets.iter().any(|it| it.has_percentages() && it.name == name);
        if self.resize_at.take_if(|at| *at <= now).is_some() {
            let is_woken = |group: &&Group| matches!(group, Group::Budget(Account { budget, .. }) if goes_by_size(budget.clone()));
            self.dirty.groups.extend(self.work_queue.groups().filter(is_woken).cloned());
            self.statuses.touch();
        } else if budgets.iter().any(|budget| budget.has_percentages())
            && self.dirty.groups.iter().any(|group| matches!(group, Group::Workload(_)))
        {
            self.resize_at.get_or_insert(now + RESIZE_AFTER);
        }
    }
}
