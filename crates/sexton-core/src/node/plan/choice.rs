//! What a plan would begin. The cluster moves on while a plan is made, so that is judged again first.

use super::context::NodeContext;
use super::judge::Judge;
use super::tally::Tally;
use crate::model::PodKey;
use crate::node::{Decision, Inputs, Plan, Planned};
use crate::text::Text;
use crate::time::Time;

#[derive(Debug, Clone)]
pub struct Choice {
    /// The time of the plan.
    pub at: Time,
    /// In the order to begin them.
    pub removals: Vec<Decision>,
    pub launches: Vec<Planned>,
}

impl Choice {
    pub fn of(plan: &Plan, at: Time) -> Self {
        let removals = plan.decisions.iter().filter(|it| it.removes()).cloned().collect();
        let launches = plan.demand.launches.iter().filter(|it| it.launches()).cloned().collect();
        Self { at, removals, launches }
    }

    /// Nodes that share a successor go together or not at all, since one alone may not pay for it.
    pub fn retain(&mut self, mut stands: impl FnMut(&mut Decision) -> bool) {
        let dropped = self.removals.extract_if(.., |it| !stands(it));
        let orphans: Vec<_> = dropped.flat_map(|it| it.successors).map(|it| it.id).collect();
        self.removals.retain(|it| it.successors.iter().all(|own| !orphans.contains(&own.id)));
    }

    /// Drops what the policies, the budgets and the pods no longer call for. Room is not looked at
    /// again: that is the costly part, and a drain does so before its first eviction.
    pub fn confirm(&mut self, inputs: Inputs<'_>) {
        if self.removals.is_empty() && self.launches.is_empty() {
            return;
        }
        let context = &NodeContext::new(inputs);
        let (mut judge, mut tally) = (Judge::new(context), Tally::new(context));
        self.retain(|decision| confirm(decision, context, &mut judge, &mut tally).is_some());

        let needs_a_node = |key: &PodKey| {
            let is_leaving = |node: &Text| context.leaving().any(|it| it.node == *node);
            inputs
                .pods
                .cluster
                .pod(key)
                .is_some_and(|pod| pod.is_active() && pod.node.as_ref().is_none_or(is_leaving))
        };
        let is_halted = context.blind_spot.is_some() || context.pause().is_some();
        self.launches.retain(|it| !is_halted && it.pods.iter().any(needs_a_node));
    }
}

/// Spends what the removal needs, if it may still go for the same reason.
fn confirm<'s>(
    Decision { node, judgement, reservation, .. }: &mut Decision,
    context: &'s NodeContext<'s>,
    judge: &mut Judge<'s>,
    tally: &mut Tally<'s>,
) -> Option<()> {
    let pool = context
        .pools_of(node)
        .find(|it| it.policy.name == judgement.policy && !it.policy.dry_run)?;
    let member = pool.member(&node.meta.name).filter(|it| {
        it.node.uid == node.uid
            && it.node.boot_id == node.boot_id
            && context.retirement(node).is_none()
    })?;
    let (case, reservation) = (judge.case(pool, member, None), reservation.as_mut()?);
    case.open().find(|(_, reason)| *reason == judgement.reason)?;
    let is_free = tally.hold(&case, judgement.reason, reservation.is_made_up_for).is_none();
    is_free.then(|| {
        reservation.charges = tally
            .spend(&case, (judgement.reason, judgement.action()), reservation.is_made_up_for)
            .charges
    })
}
