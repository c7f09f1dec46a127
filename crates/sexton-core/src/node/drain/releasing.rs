//! Handing a node to its provider, and giving up without undoing what the provider may have done.

use super::{Next, Step, Surveyor, Underway, back_out, wait};
use crate::node::ledger::Roll;
use crate::node::{Hindrance, Penalty, Reason, Retirement, Setback, Stage, Target};
use crate::plan::Blocker;
use crate::time::Time;

impl<'s> Surveyor<'_, 's> {
    pub(super) fn releasing(&mut self, underway: Underway<'s>) -> Next {
        let Underway { retirement, pool, .. } = underway;
        let (provider, note) = (&pool.policy.provider, &retirement.note);
        if let Some(pod) = self.remaining(underway).first() {
            let why = format!("the pod {} arrived in spite of the taint", pod.key());
            return self.give_up(retirement, why, Some(Penalty::Node));
        }
        let target = match &retirement.target {
            Some(recorded) => Ok(Some(recorded.clone())),
            None => self.target(underway),
        };
        let status = match &target {
            Err(hindrance) => hindrance.to_string(),
            Ok(_) if note.is_empty() => format!("handing it to its provider, {}", provider.name()),
            Ok(_) => format!("its provider, {}, is being asked again: {note}", provider.name()),
        };
        if self.has_come(retirement.times_out()) {
            let why = format!("{} was not taken in time: {status}", retirement.node);
            return self.give_up(retirement, why, Some(Penalty::Pool));
        }
        match target {
            Err(it) if it.defers() || matches!(it, Hindrance::Protected(Blocker::Doubt(_))) => {
                wait(status)
            }
            Err(_) => back_out(status, Some(Penalty::Node)),
            Ok(_) if !retirement.retry_at.is_none_or(|at| self.has_come(at)) => wait(status),
            Ok(target) => {
                let roll = self.roll(underway);
                (Step::HandOver { provider: provider.clone(), target, roll }, status)
            }
        }
    }

    fn target(
        &mut self,
        Underway { retirement, node, pool }: Underway<'s>,
    ) -> Result<Option<Target>, Hindrance> {
        let Some(backing) = self.scene.backing(pool.policy, node, retirement.reason) else {
            return Ok(None);
        };
        let (backing, unrest) = backing?;
        backing.floor(0).or(unrest).map_or(Ok(()), Err)?;
        let Some(group) = backing.shrinks else { return Ok(Some(backing.target())) };
        // Two targets that were worked out from one size would lower it once, for two nodes.
        let mut shrinks = self
            .scene
            .leaving()
            .filter_map(|it| Some((it.stage, it.target.as_ref()?.shrink.as_ref()?)));
        let is_taken = shrinks.any(|(stage, it)| {
            it.path == group.path
                && (stage == Stage::Releasing || it.generation >= group.generation)
        });
        if is_taken || !self.shrinking.insert(group.path.clone()) {
            return Err(Hindrance::GroupBusy {
                group: group.name.clone(),
                why: "is giving up another node".into(),
            });
        }
        Ok(Some(backing.target()))
    }

    fn roll(&self, Underway { retirement, pool, .. }: Underway<'s>) -> Option<Roll> {
        let drift = pool.policy.drift.as_ref().filter(|_| retirement.reason == Reason::Drifted)?;
        let inputs = self.scene.inputs;
        let so_far = inputs.ledger.ok()?.newest_before_roll(pool.policy, inputs.planner);
        let newest =
            so_far.or_else(|| pool.members.iter().filter_map(|it| it.node.meta.created).max());
        Some(Roll {
            revision: drift.revision.clone(),
            newest: newest.unwrap_or(Time::MIN),
            seen: self.scene.now,
        })
    }

    /// Backs out, once it is certain that the provider does not have the node.
    pub(super) fn give_up(
        &mut self,
        retirement: &Retirement,
        why: String,
        penalty: Option<Penalty>,
    ) -> Next {
        if !retirement.in_doubt {
            return back_out(why, penalty);
        }
        let why = format!("{why}, and its provider may have it");
        let settled = retirement.called.map(|at| at + retirement.provider.longest_call());
        if !settled.max(retirement.retry_at).is_none_or(|at| self.has_come(at)) {
            return wait(why);
        }
        // It is asked at least once, however late: only its provider can take a mark off a machine.
        if retirement.called.is_none() && self.has_come(retirement.times_out()) {
            (Step::TimeOut(Setback { why: why.clone(), penalty: Some(Penalty::Pool) }), why)
        } else {
            (Step::Withdraw, why)
        }
    }
}
