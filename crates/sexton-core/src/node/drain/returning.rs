//! Keeping a drained node out of service for as long as that is wanted, and putting it back.

use super::{Adoption, DrainPlanner, Next, Step, Underway, wait};
use crate::model::Node;
use crate::model::marks::Marks;
use crate::node::plan::pool::Pool;
use crate::node::{Action, Author, HoldReason, Penalty, Reason, Retirement, Setback, Stage};

const REASONS: [Reason; 3] = [Reason::Interrupted, Reason::Maintenance, Reason::Advised];

impl<'s> DrainPlanner<'_, 's> {
    /// In doubt it stays drained, since someone may have its machine open.
    pub(super) fn drained(&mut self, retirement: &'s Retirement, node: &'s Node) -> Next {
        let give_back = |why: &str, penalty| {
            (Step::Return(Setback { why: why.into(), penalty }), why.to_owned())
        };
        let is_by_command = retirement.author() == Author::Command;
        if !node.is_cordoned {
            return give_back("it was uncordoned", (!is_by_command).then_some(Penalty::Node));
        }
        let own = self.pool_of(retirement).and_then(|it| it.policy.maintenance.as_ref());
        let has_lapsed = retirement.absence.until.is_some_and(|until| self.has_come(until))
            || own.is_some_and(|it| it.is_over(self.context.now));
        let end = if is_by_command {
            // Its command has yet to see that it is drained.
            (has_lapsed && self.pool_of(retirement).is_none()).then_some("its time is up")
        } else {
            self.end_of_its_policy(retirement, node, has_lapsed)
        };
        match self.adoption(retirement, node, end.is_some()) {
            Some(Ok(adoption)) => {
                let message = format!("{} keeps it drained", Author::title(&adoption.policy));
                return (Step::Adopt(adoption), message);
            }
            Some(Err(hold_reason)) => {
                self.warning = Some(("DrainBlocked", hold_reason.to_string()))
            }
            None => {}
        }
        match end {
            // Repair would take a machine that is only still switched off.
            Some(why) if has_lapsed && !node.is_ready && self.is_still_asked_for(retirement) => {
                wait(format!("{why}, and it is not Ready"))
            }
            Some(why) => give_back(why, None),
            // No controller may be there to take other marks off.
            None if is_by_command && !Marks::Cordoned.are_on(node) => {
                (Step::Mark(Marks::Cordoned), "leaving it with a plain cordon".into())
            }
            None => {
                let purpose = Some(&retirement.absence.purpose).filter(|it| !it.is_empty());
                let purpose = purpose.map(|it| format!(" ({it})")).unwrap_or_default();
                let until =
                    retirement.absence.until.map(|it| format!(", until {}", it.whole_seconds()));
                wait(format!("it is drained{purpose}{}", until.unwrap_or_default()))
            }
        }
    }

    fn is_still_asked_for(&self, retirement: &Retirement) -> bool {
        retirement.author() == Author::Command
            || !self.is_own(retirement)
            || self.pool_of(retirement).is_some()
    }

    /// Why its policy no longer wants it drained, if that is certain.
    fn end_of_its_policy(
        &self,
        retirement: &Retirement,
        node: &Node,
        has_lapsed: bool,
    ) -> Option<&'static str> {
        if self.unseen_policy(retirement).is_some() {
            return None;
        } else if !self.is_own(retirement) {
            // A resource's end may have been moved, which only its own controller would know.
            return (has_lapsed && retirement.from_file).then_some("its time is up");
        }
        match self.pool_of(retirement) {
            Some(pool) if pool.policy.is_invalid => None,
            Some(pool) if !pool.policy.dry_run => {
                self.wish(pool, node).is_none().then_some(match retirement.reason {
                    Reason::Maintenance => "its maintenance is over",
                    _ => "it is no longer Interrupted",
                })
            }
            _ => Some(self.lack_of_policy(retirement)),
        }
    }

    /// The reason for which a pool wants the node drained, and no more than that.
    fn wish(&self, pool: &Pool<'_>, node: &Node) -> Option<Reason> {
        let member = pool.member(&node.meta.name).filter(|_| !pool.policy.dry_run)?;
        REASONS.into_iter().find(|it| {
            pool.policy.action(*it) == Action::Drain && member.is_due(*it, self.context.now)
        })
    }

    /// A command takes a node over from anyone, and so does a policy for which pods are left on it. Otherwise
    /// a policy takes it from one that is done with it, or from an earlier version of itself.
    fn adoption(
        &mut self,
        retirement: &'s Retirement,
        node: &'s Node,
        is_free: bool,
    ) -> Option<Result<Adoption, HoldReason>> {
        let (context, own) = (self.context, self.pool_of(retirement).map(|it| &it.policy.name));
        context.pools_of(node).find_map(|pool @ Pool { policy, .. }| {
            let is_own = own == Some(&policy.name);
            let reason = self
                .wish(pool, node)
                .filter(|_| !is_own || retirement.revision != policy.revision)?;
            let mut left = self.present(Underway { retirement, node, pool });
            left.retain(|pod| pod.is_active());
            let mut protections =
                left.iter().filter_map(|pod| context.pod_protection(pod, node, &policy.drain));
            if let Some(protection) = protections.next().filter(|_| !reason.rules().is_inevitable) {
                return Some(Err(protection));
            }
            (is_free || is_own || policy.author() == Author::Command || !left.is_empty()).then(
                || {
                    Ok(Adoption {
                        policy: policy.name.clone(),
                        revision: policy.revision.clone(),
                        reason,
                        from_file: context.inputs.planner.from_files,
                        absence: context.absence(node, policy, reason),
                        has_pods: !left.is_empty(),
                    })
                },
            )
        })
    }

    pub(super) fn returning(retirement: &Retirement, node: &Node) -> Next {
        let has_rebooted = retirement.absence.reboot.is_some() && !retirement.is_backed_off;
        let step = match Marks::None.are_on(node) {
            false => Step::Mark(Marks::None),
            true if has_rebooted => Step::Enter(Stage::Recovering),
            true => Step::Close,
        };
        (step, retirement.note.to_string())
    }
}
