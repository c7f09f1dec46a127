//! Everything that bears on one pod, from the same code that plans for it.

use std::sync::Arc;

use super::judge::{Case, Judge};
use super::{Blocker, Decision, Inputs, Judgement, Moves, Origin, accounts, look_ahead, plan};
use crate::budget::Balance;
use crate::model::{Pod, Workload};

use crate::pod::rule::Finding;
use crate::select::Selection;
use crate::text::Text;

#[derive(Debug, Clone)]
pub struct Explanation {
    pub pod: Arc<Pod>,
    pub workload: Workload,
    pub decision: Option<Decision>,
    pub policies: Vec<PolicyExplanation>,
    /// Every budget that selects it, unless it is dead.
    pub budgets: Vec<Balance>,
    /// The names of those that select it, if it is dead.
    pub ignored_budgets: Vec<Text>,
}

#[derive(Debug, Clone)]
pub struct PolicyExplanation {
    /// The policy, or its request for this pod.
    pub origin: Origin,
    pub selection: Selection,
    /// Each rule by name, unless the pod is out of scope or the policy is suspended.
    pub rules: Vec<(Text, Finding)>,
    /// Its judgement in the whole plan, if it has one.
    pub judgement: Option<Judgement>,
    /// Everything that protects a matching pod now, whether or not its time is up.
    pub blockers: Vec<Blocker>,
}

pub fn explain(inputs: Inputs<'_>, pod: &Arc<Pod>) -> Explanation {
    let moves = inputs.moves.is_none().then(|| Moves::find(inputs, |_| true));
    let inputs = Inputs { moves: inputs.moves.or(moves.as_ref()), ..inputs };
    let mut decision = plan(inputs).decisions.into_iter().find(|it| Arc::ptr_eq(&it.pod, pod));
    look_ahead(inputs, decision.as_mut_slice());
    let workload = inputs.cluster.workload_of(pod);
    let mut judge = Judge::new(inputs);
    let mut policies = Vec::new();
    for policy in inputs.policies {
        let selection = policy.select(pod, inputs.cluster);

        let active = judge.policies().iter().copied().find(|it| Arc::ptr_eq(it.policy, policy));
        let active = active.filter(|_| !matches!(selection, Selection::Out(_)));
        let rules = active
            .into_iter()
            .flat_map(|active| policy.rules.iter().enumerate().map(move |it| (active, it)));
        let rules = rules.map(|(active, (index, rule))| {
            let finding = match judge.find(policy, index, pod) {
                Finding::Yes(found) if judge.turn(active, rule, &found, pod).is_none() => {
                    Finding::No("chance")
                }
                Finding::No(field)
                    if inputs.rebalancing_obstacle().is_some()
                        && rule.placement().is_some_and(|it| it.field() == field) =>
                {
                    Finding::Unjudged(field)
                }
                finding => finding,
            };
            (rule.name().clone(), finding)
        });
        let rules = rules.collect();
        let mut judgements = decision.iter().flat_map(Decision::judgements);
        let judgement = judgements.find(|it| it.origin.is(policy)).cloned();
        let mut case = Case::new(pod, inputs.cluster);
        let blockers =
            judgement.as_ref().map(|it| judge.blockers(&mut case, it)).unwrap_or_default();
        policies.push(PolicyExplanation {
            origin: Origin::Policy(Arc::clone(policy)),
            selection,
            rules,
            judgement,
            blockers,
        });
    }
    for judgement in
        decision.iter().flat_map(Decision::judgements).filter(|it| it.origin.request().is_some())
    {
        policies.push(PolicyExplanation {
            origin: judgement.origin.clone(),
            selection: Selection::In,
            rules: vec![(judgement.rule_name().clone(), Finding::Yes(judgement.found.clone()))],
            blockers: judge.blockers(&mut Case::new(pod, inputs.cluster), judgement),
            judgement: Some(judgement.clone()),
        });
    }
    policies.sort_by(|a, b| a.origin.id().cmp(b.origin.id()));
    let book = accounts::open(inputs);
    let (ignored, heeded): (Vec<_>, Vec<_>) =
        accounts::memberships(pod, inputs).into_iter().partition(|_| pod.is_dead());
    let budgets = heeded.iter().map(|member| book.balance(member)).collect();
    let ignored_budgets = ignored.iter().map(|it| it.budget.name.clone()).collect();
    Explanation { pod: Arc::clone(pod), workload, decision, policies, budgets, ignored_budgets }
}
