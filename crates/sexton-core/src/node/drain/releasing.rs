//! Handing a node to its provider, and giving up without undoing what the provider may have done.

use super::{DrainPlanner, Next, Step, Underway, back_out, wait};
use crate::node::launch::contested;
use crate::node::{HoldReason, Penalty, Retirement, Setback, Shrink, Stage, Target};
use crate::pod::plan::Blocker;
use crate::time::Duration;

/// How old an inventory that is acted on can be.
const INVENTORY_LAG: Duration = Duration::seconds(10);

impl<'s> DrainPlanner<'_, 's> {
    pub(super) fn releasing(&mut self, underway: Underway<'s>) -> Next {
        let Underway { retirement, pool, .. } = underway;
        let (provider, note) = (&pool.policy.provider, &retirement.note);

        if let Some(pod) = self.remaining(underway).first() {
            let why = format!("the pod {} arrived in spite of the taint", pod.key());
            return self.give_up(retirement, why, Some(Penalty::Node));
        }
        if provider.is_autoscaler() {
            return self.offering(underway);
        }
        self.consults.extend(pool.policy.source());
        if let Some(hold_reason) = self.doubt_of_the_target(underway) {
            return self.withdraw(retirement, hold_reason.to_string());
        }
        let target = match &retirement.target {
            Some(recorded) => Ok(Some(recorded.clone())),
            None => self.target(underway),
        };
        let status = match &target {
            Err(hold_reason) => hold_reason.to_string(),
            Ok(_) if note.is_empty() => format!("handing it to its provider, {}", provider.name()),
            Ok(_) => format!("its provider, {}, is being asked again: {note}", provider.name()),
        };
        if self.has_come(retirement.times_out()) {
            let why = format!("{} was not taken in time: {status}", retirement.node);
            return self.give_up(retirement, why, Some(Penalty::Pool));
        }
        match target {
            Err(it) if it.defers() || matches!(it, HoldReason::Protected(Blocker::Doubt(_))) => {
                wait(status)
            }
            Err(_) => back_out(status, Some(Penalty::Node)),
            Ok(_) if !retirement.retry_at.is_none_or(|at| self.has_come(at)) => wait(status),
            Ok(target) => {
                let roll = self.context.roll(pool, retirement.reason);
                (Step::HandOver { provider: provider.clone(), target, roll }, status)
            }
        }
    }

    fn target(
        &mut self,
        Underway { retirement, node, pool }: Underway<'s>,
    ) -> Result<Option<Target>, HoldReason> {
        let Some(backing) = self.context.backing(pool.policy, node, retirement.action()) else {
            return Ok(None);
        };
        let (mut backing, unrest) = backing?;
        backing.floor(0).or(unrest).map_or(Ok(()), Err)?;
        match self
            .context
            .roster(pool.policy, backing.machine)
            .and_then(|it| it.imbalance(backing, &[]))
        {
            // Its successor is in another zone. Replaced too, it leaves a spare node and no uneven zones.
            Some(_) if !retirement.reason.is_of_surplus() => backing.shrinks = None,
            Some(_)
                if self.context.leaving().any(|it| {
                    it.uid != retirement.uid
                        && it.stage.is_underway()
                        && it.began <= retirement.began
                }) =>
            {
                return Err(HoldReason::GroupBusy {
                    group: "its group".into(),
                    why: "is to give up a node of another zone first".into(),
                });
            }
            Some(why) => return Err(HoldReason::Provider(why)),
            None => {}
        }
        let target = backing.target();
        let Some(path) = &target.group else { return Ok(Some(target)) };
        // An inventory does not show a hand-over that is under way, nor always one that is just over.
        let recent: Vec<_> =
            self.context.leaving().filter_map(|it| Some((it, it.target.as_ref()?))).collect();
        let recent = recent.into_iter().filter(|(it, other)| {
            let is_unseen = |theirs: &Shrink| {
                backing.shrinks.is_some_and(|it| it.generation <= theirs.generation)
            };
            other.group == target.group
                && (it.stage == Stage::Releasing
                    || !self.has_come(it.since + INVENTORY_LAG)
                    || other.shrink.as_ref().is_some_and(is_unseen))
        });
        let mut others: Vec<_> = recent.map(|(_, other)| other.shrink.is_some()).collect();
        others.extend(self.handing_over.get(path));
        // Two replacements do not get in each other's way.
        let busy = |why: &str| HoldReason::GroupBusy { group: "its group".into(), why: why.into() };
        if others.iter().any(|is_a_shrink| *is_a_shrink || target.shrink.is_some()) {
            return Err(busy("is giving up another node"));
        }
        if backing.shrinks.is_some_and(|group| contested(self.context, group)) {
            return Err(busy("is changing size for a launch"));
        }
        self.handing_over.insert(path.clone(), target.shrink.is_some());
        Ok(Some(target))
    }

    /// Why a recorded target, which may not have taken effect, must not simply be sent again.
    fn doubt_of_the_target(
        &self,
        Underway { retirement, node, pool }: Underway<'s>,
    ) -> Option<HoldReason> {
        let recorded = retirement.target.as_ref()?;
        match self.context.backing(pool.policy, node, retirement.action())? {
            // Such a group has no generation that would stop the request.
            Ok((backing, unrest))
                if recorded.shrink.is_some() && backing.shrinks.is_some_and(|it| it.terminates) =>
            {
                let imbalance =
                    self.context.roster(pool.policy, backing.machine)?.imbalance(backing, &[]);
                backing.floor(0).or(unrest).or(imbalance.map(HoldReason::Provider))
            }
            // Then the provider sends nothing, and only finds out what happened.
            Ok((backing, _)) if backing.target().shrink != recorded.shrink => None,
            Ok((backing, unrest)) => backing.floor(0).or(unrest),
            Err(hold_reason) => Some(hold_reason),
        }
    }

    /// Backs out, once it is certain that the provider does not have the node.
    pub(super) fn give_up(
        &mut self,
        retirement: &Retirement,
        why: String,
        penalty: Option<Penalty>,
    ) -> Next {
        if !retirement.in_doubt || retirement.provider.is_autoscaler() {
            return back_out(why, penalty);
        }
        self.withdraw(retirement, why)
    }

    fn withdraw(&mut self, retirement: &Retirement, mut why: String) -> Next {
        why.push_str(", and its provider may have it");
        let settled = retirement.called.map(|at| at + retirement.longest_call());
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
