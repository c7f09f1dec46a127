//! What each node that waits for a time will meet then. Where its pods would fit then cannot be told now.

use super::context::NodeContext;
use super::judge::Judge;
use crate::budget::{Target, Timetables};
use crate::node::{Decision, Inputs, Judgement, Verdict};
use crate::pod::plan::budgets_of;
use crate::text::Text;
use crate::time::Time;
use crate::verdict::{Held, Prospect, VerdictKind};

/// Gives a [`Prospect`] to each decision that names a time.
pub fn look_ahead(inputs: Inputs<'_>, decisions: &mut [Decision]) {
    if decisions.iter().all(|it| it.judgement.verdict.not_before().is_none()) {
        return;
    }
    let (context, budgets) = (NodeContext::new(inputs), inputs.pods.budgets.unwrap_or_default());
    let mut judge = Judge::new(&context);
    let mut timetables = Timetables::new(budgets, inputs.pods.pause_in_force());
    for Decision { node, judgement, .. } in decisions {
        let Some(from) = judgement.verdict.not_before() else { continue };
        let mut prospect = Prospect::at(from);
        for blocker in judge.blockers(node, judgement) {
            let held = || Held {
                verdict: VerdictKind::Block,
                reason: blocker.code(),
                message: blocker.to_string(),
            };
            prospect.wait_for(blocker.until(), held);
        }
        let drain = context
            .pools_of(node)
            .find(|it| it.policy.name == judgement.policy)
            .map(|it| &it.policy.drain);
        let is_a_repair = judgement.reason.rules().is_a_repair;
        let spending = context.pods_on(node).iter().filter(|pod| {
            drain.is_some_and(|it| it.moves(pod)) && (pod.is_ready() || !is_a_repair)
        });
        let own = (0..budgets.len())
            .filter(|it| budgets[*it].group_of_node(Target::Nodes, &node.meta).is_some());
        let all = own.chain(spending.flat_map(|pod| budgets_of(pod, inputs.pods)));
        let all = all.filter(|_| !judgement.reason.rules().is_inevitable);
        timetables.wait(&mut prospect, None, all, Some(&Text::from(judgement.reason.as_str())));
        judgement.prospect = Some(prospect);
    }
}

impl Judgement {
    /// The earliest that the node can go, where that is known.
    pub fn not_before(&self) -> Option<Time> {
        let own = self.verdict.not_before();
        let due = own.filter(|_| matches!(self.verdict, Verdict::Wait(_)));
        self.prospect.as_ref().map_or(own, |it| it.not_before(due))
    }
}
