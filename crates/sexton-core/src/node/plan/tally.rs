//! What the retirements that a plan has admitted so far use of budgets, pools and groups.

use std::collections::HashMap;

use super::budgets::NodeBudgets;
use super::context::NodeContext;
use super::decision::Reservation;
use super::judge::Case;
use crate::node::provider::inventory::Backing;
use crate::node::{Action, HoldReason, Reason};
use crate::pod::plan::Deferral;
use crate::text::Text;

/// Looking for a successor in vain is what costs the most. The next plan goes on from there.
const MOST_MISSES: usize = 20;

#[derive(Clone)]
pub(crate) struct Tally<'s> {
    context: &'s NodeContext<'s>,
    pub(crate) budgets: NodeBudgets<'s>,
    /// Nodes in service that go with no successor first, by pool.
    taken: HashMap<&'s Text, u32>,
    /// Replicas that each group will give up and still shows, by its path.
    promised: HashMap<&'s Text, u32>,
    space: usize,
    has_control_plane_node: bool,
    /// What the rest of the line waits for, repairs apart.
    pub(crate) stop: Option<HoldReason>,
    misses: usize,
}

impl<'s> Tally<'s> {
    pub(crate) fn new(context: &'s NodeContext<'s>) -> Self {
        let mut promised = HashMap::new();
        for retirement in context.leaving().filter(|it| it.stage.is_underway()) {
            let group = retirement.node_in(context.inputs.fleet).and_then(|node| {
                let policy = context.pools_of(node).next()?.policy;
                context.backing(policy, node, retirement.action())?.ok()?.0.shrinks
            });
            if let Some(group) = group {
                *promised.entry(&group.path).or_default() += 1;
            }
        }
        let space = context.space().retirements;
        let (budgets, stop) = (NodeBudgets::new(context), context.unheard_on_those_that_go());
        Self {
            context,
            budgets,
            taken: HashMap::new(),
            promised,
            space,
            stop,
            misses: 0,
            has_control_plane_node: false,
        }
    }

    /// Notes that those admitted so far have left a node no way to a successor.
    pub(crate) fn miss(&mut self) {
        self.misses += 1;
        if self.misses == MOST_MISSES {
            self.stop = Some(HoldReason::SwapTaken);
        }
    }

    fn backing(&self, case: &Case<'s>, action: Action) -> Option<Backing<'s>> {
        Some(self.context.backing(case.pool.policy, case.node, action)?.ok()?.0)
    }

    pub(crate) fn taken(&self, case: &Case<'s>) -> u32 {
        self.taken.get(&case.pool.policy.name).copied().unwrap_or(0)
    }

    /// How many others of the node's group are going.
    pub(crate) fn promised(&self, case: &Case<'s>) -> u32 {
        let group = self.backing(case, Action::Shrink).and_then(|it| it.shrinks);
        group.and_then(|it| self.promised.get(&it.path)).copied().unwrap_or(0)
    }

    /// What stops one more retirement, room apart. With `may_launch`, a successor can see to `minNodes`.
    pub(crate) fn hold(
        &self,
        case: &Case<'s>,
        reason: Reason,
        may_launch: bool,
    ) -> Option<HoldReason> {
        let (context, policy, taken) = (self.context, case.pool.policy, self.taken(case));
        let is_spared = may_launch && case.pool.can_spare_with_a_successor(taken);
        let backoff = || {
            context.inputs.ledger.ok()?.backoff(
                policy,
                Some(case.node),
                context.inputs.planner,
                context.now,
            )
        };
        (case.pool.floor(case.member, taken).filter(|_| !is_spared))
            .or_else(|| {
                self.backing(case, policy.provider.action(reason))?.floor(self.promised(case))
            })
            .or_else(|| {
                let is_second = self.has_control_plane_node
                    && context.takes_from_the_control_plane(policy, case.node);
                is_second.then(super::control_plane::is_giving_up_another)
            })
            .or_else(|| context.pause())
            .or_else(|| context.pool_backoff(policy).or_else(backoff))
            .or_else(|| self.budgets.hold(case.node, reason))
            .or_else(|| (self.space == 0).then_some(HoldReason::Limit(Deferral::LedgerFull)))
            .or_else(|| self.stop.clone().filter(|_| !reason.rules().is_urgent))
    }

    /// With `is_made_up_for`, a successor takes its place in service first.
    pub(crate) fn spend(
        &mut self,
        case: &Case<'s>,
        action: Action,
        is_made_up_for: bool,
    ) -> Reservation {
        let policy = case.pool.policy;
        self.space -= 1;
        self.has_control_plane_node |= self.context.takes_from_the_control_plane(policy, case.node);
        *self.taken.entry(&policy.name).or_default() +=
            u32::from(case.member.serves() && !is_made_up_for);
        if let Some(group) = self.backing(case, action).and_then(|it| it.shrinks) {
            *self.promised.entry(&group.path).or_default() += 1;
        }
        Reservation { is_made_up_for, ..self.budgets.spend(case.node, policy.revision.clone()) }
    }
}
