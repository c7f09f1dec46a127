//! Everything that bears on one node, from the same code that plans for it.

use std::sync::Arc;

use super::budgets::NodeBudgets;
use super::context::NodeContext;
use super::judge::Judge;
use super::room::{PlacementState, outcome};
use crate::budget::Balance;
use crate::fit::Effort;
use crate::model::Node;
use crate::node::{
    Decision, Finding, HoldReason, Inputs, NodePolicy, Placement, Reason, look_ahead, plan,
};

/// Why one node does or does not go, and what removing it would do.
#[derive(Debug, Clone)]
pub struct Explanation {
    pub node: Arc<Node>,
    pub decision: Option<Decision>,
    /// What keeps it, whether or not it is due.
    pub protection: Option<HoldReason>,
    pub policies: Vec<PolicyExplanation>,
    pub pods: Vec<Placement>,
    pub budgets: Vec<Balance>,
}

#[derive(Debug, Clone)]
pub struct PolicyExplanation {
    pub policy: Arc<NodePolicy>,
    pub excluded_by: Option<&'static str>,
    /// Each reason that it asks for, unless the node is left out or the policy is suspended.
    pub reasons: Vec<(Reason, Option<Finding>)>,
}

pub fn explain(inputs: Inputs<'_>, node: &Arc<Node>) -> Explanation {
    let mut decision = plan(inputs).decisions.into_iter().find(|it| Arc::ptr_eq(&it.node, node));
    look_ahead(inputs, decision.as_mut_slice());
    let context = NodeContext::new(inputs);
    let policies = inputs.policies.into_iter().flatten().map(|policy| {
        let pool = context.pools_of(node).find(|pool| Arc::ptr_eq(pool.policy, policy));
        let member = pool.and_then(|pool| pool.member(&node.meta.name));
        // Advice shares its name with an interruption, so only one of them is shown.
        let has_advice = member.is_some_and(|it| it.finding(Reason::Advised).is_some());
        let hidden = if has_advice { Reason::Interrupted } else { Reason::Advised };
        let asked = Reason::ALL.into_iter().filter(|it| policy.asks_for(*it) && *it != hidden);
        let reasons = asked.filter_map(|reason| Some((reason, member?.finding(reason).cloned())));
        PolicyExplanation {
            policy: Arc::clone(policy),
            excluded_by: policy.exclusion(node),
            reasons: reasons.collect(),
        }
    });
    let mut policies: Vec<_> = policies.collect();
    policies.sort_by(|a, b| a.policy.name.cmp(&b.policy.name));

    let judged_by = decision
        .as_ref()
        .and_then(|own| context.pools_of(node).find(|it| it.policy.name == own.judgement.policy));
    let plain = NodePolicy::default();
    let policy = judged_by.map(|it| &**it.policy).or(context.policy_of(node)).unwrap_or(&plain);
    let drain = &policy.drain;
    let reason = decision.as_ref().map_or(Reason::Underutilized, |it| it.judgement.reason);
    let mut pods = if let Some(decision) = decision.as_ref().filter(|it| !it.pods.is_empty()) {
        decision.pods.clone()
    } else {
        let trial = context.pools_of(node).next().filter(|pool| pool.policy.dry_run);
        let mut room = PlacementState::new(&context, trial);
        room.depart(node, drain.departure(node, reason));
        let attempts = [room.attempt(node, Effort::EveryPod)];
        room.placements(node, drain, reason, &outcome(&attempts), false)
    };
    let mut judge = Judge::new(&context);
    for Placement { pod, hold_reasons, .. } in &mut pods {
        hold_reasons.splice(0..0, judge.hold_reasons(pod, node, drain, reason));
    }
    Explanation {
        node: Arc::clone(node),
        protection: context
            .protection(node, policy, reason)
            .or_else(|| context.local_data(node, policy, reason)),
        budgets: NodeBudgets::new(&context).balances(node),
        decision,
        policies,
        pods,
    }
}
