//! The loop's side of removals that are under way: the last word before each is sent, and what came of it.

use std::sync::Arc;

use sexton_core::model::Pod;
use sexton_core::pod::ledger::{Ledger, Slot};
use sexton_core::pod::plan::{self, Decision, Inputs, Outcome};
use sexton_core::pod::policy::Action;
use sexton_core::time::{Duration, Time};

use super::Controller;
use crate::gate::{Removal, RemovalState, Sent};

const LOOK_FOR_DENIALS_EVERY: Duration = Duration::seconds(2);

impl Controller {
    fn judge(&self, pod: &Arc<Pod>, ledger: &Ledger, now: Time) -> Option<Decision> {
        plan::plan_pods(Inputs { ledger: Ok(ledger), ..self.inputs(now) }, [pod]).decisions.pop()
    }

    /// Whether the planner still calls for a removal, but for what its own reservation has spent.
    fn stands(&self, removal: &Removal) -> bool {
        let Decision { pod, judgement, .. } = &removal.decision;
        let is_alike = |fresh: Decision| {
            fresh.removes()
                && fresh.judgement.action == judgement.action
                && fresh.judgement.origin.id() == judgement.origin.id()
        };
        let cached = self.cache.cluster.pod(&pod.key());
        cached.is_some_and(|it| it.resource_version == pod.resource_version)
            && self.gate.pod_ledger.ledger().is_ok()
            && removal
                .planned_on()
                .and_then(|it| self.judge(pod, it, self.now()))
                .is_some_and(is_alike)
    }

    /// Reserving a removal and reading its pod take time, so it is judged once more when those are done.
    pub(super) async fn send_prepared(&mut self) {
        let prepared = self.gate.take_prepared(|it| !self.nodes.postpones(&it.decision));
        if prepared.is_empty() {
            return;
        }
        for removal in prepared {
            if self.election.leads() && self.stands(&removal) {
                self.note_restart(&removal.decision);
                self.gate.send(removal);
            } else {
                self.conclude(removal.withdraw());
            }
        }
        // So that they leave before the next plan, however long that takes.
        tokio::task::yield_now().await;
    }

    /// The rollout may have taken the others by the time that the answer comes.
    fn note_restart(&mut self, Decision { pod, scale_unit, judgement, .. }: &Decision) {
        if judgement.action == Action::Restart {
            let others = self
                .cache
                .cluster
                .pods_under(scale_unit)
                .into_iter()
                .filter(|it| it.uid != pod.uid && it.is_active());
            self.restarting.insert(pod.uid.clone(), others.cloned().collect());
        }
    }

    pub(super) fn withdraw_prepared(&mut self) {
        for removal in self.gate.take_prepared(|_| true) {
            self.conclude(removal.withdraw());
        }
    }

    /// Some webhooks deny an eviction only until they are ready for it. It is sent again in its slot.
    pub(super) async fn send_denied_again(&mut self, now: Time) {
        if self.resend_at.is_some_and(|at| at > now) {
            return;
        }
        let slots = self.gate.pod_ledger.ledger().into_iter().flat_map(Ledger::slots);
        let denied: Vec<_> = slots.filter(|it| it.denied.is_some()).cloned().collect();
        self.resend_at = (!denied.is_empty()).then(|| now + LOOK_FOR_DENIALS_EVERY);
        for slot in denied {
            if let Some((decision, planned_on)) = self.judge_without(&slot, now)
                && self.gate.take_room(1) == 1
            {
                self.gate.admit_again(decision, planned_on, slot.reserved, now).await;
            }
        }
    }

    /// The removal that would be planned if this slot were free, and the ledger as it would then be.
    fn judge_without(&self, slot: &Slot, now: Time) -> Option<(Decision, Ledger)> {
        let pod = self.cache.cluster.pod(&slot.key()).filter(|pod| pod.uid == slot.uid)?;
        let is_resting = self.gate.refusals().get(&pod.uid).is_some_and(|it| it.until > now);
        if is_resting || pod.is_dead() || pod.is_terminating() || self.gate.has_sent(pod) {
            return None;
        }
        let mut ledger = self.gate.pod_ledger.ledger().ok()?.clone();
        let in_progress = self.judge(pod, &ledger, now)?;
        ledger.release(&in_progress, slot.reserved);
        // A drain that has come to its `force` plans a delete, which must not wait for the slot.
        let is_the_same = |it: &Decision| {
            it.judgement.action != Action::Restart
                && it.judgement.origin.id().to_string() == *slot.policy
        };
        let decision =
            self.judge(pod, &ledger, now).filter(|it| self.sends(it) && is_the_same(it))?;
        Some((decision, ledger))
    }

    pub(super) fn follow_removal(&mut self, state: RemovalState) {
        match state {
            RemovalState::Prepared(removal) => self.gate.hold(*removal),
            RemovalState::Over(sent) => self.conclude(*sent),
        }
    }

    fn conclude(&mut self, sent: Sent) {
        let decision = &sent.decision;
        let (now, pod, key) = (self.now(), &decision.pod, decision.pod.key());
        let is_cached = self.cache.cluster.pod(&key).is_some_and(|cached| cached.uid == pod.uid);
        self.gate.conclude(&sent, is_cached, now);
        let outcome = sent.outcome;
        // The first denial is on record, and stands for those that follow.
        if !(sent.is_repeat && matches!(outcome, Outcome::Denied(_))) {
            self.recorder.removal(decision, &decision.judgement, &outcome, now);
        }
        self.failures.note(decision.judgement.origin.id(), &outcome, self.gate.attempts(&pod.uid));
        let others = self.restarting.remove(&pod.uid);
        if outcome == Outcome::Removed {
            if let Some(others) = &others {
                self.recorder.restart(decision, others, &self.cache.cluster, now);
            }
            let count = 1 + others.map_or(0, |it| it.len() as u64);
            self.resources.count_removals(decision.judgement.origin.id(), count, now);
        }
        if let Some(once) = self.once.as_mut().filter(|_| !sent.is_withdrawn) {
            once.conclude(&key, outcome, self.gate.attempts(&pod.uid));
        }
        self.dirty.pods.insert(key);
    }
}
