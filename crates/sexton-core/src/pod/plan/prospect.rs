//! What each pod that waits for a time will meet then. The controller has no need of this, and previews do.

use super::judge::{Case, Judge};
use super::tick::runs_of;
use super::{Decision, Inputs, Judgement, Verdict, accounts};
use crate::budget::Timetables;
use crate::model::Pod;
use crate::time::Time;
use crate::verdict::{Held, Prospect, VerdictKind};

/// Gives a [`Prospect`] to each judgement that names a time.
pub fn look_ahead(inputs: Inputs<'_>, decisions: &mut [Decision]) {
    let mut judge = Judge::new(inputs);
    let mut timetables =
        Timetables::new(inputs.budgets.unwrap_or_default(), inputs.pause_in_force());
    for Decision { pod, judgement, also_matched, .. } in decisions {
        for judgement in std::iter::once(judgement).chain(also_matched) {
            let Some(from) = judgement.verdict.not_before() else { continue };
            let mut prospect = Prospect::at(from);
            if !matches!(judgement.verdict, Verdict::Defer(_)) {
                let mut case = Case::new(pod, inputs.cluster);
                judge.join_budgets(&case, judgement);
                for blocker in judge.blockers(&mut case, judgement) {
                    let held = || Held {
                        verdict: VerdictKind::Block,
                        reason: blocker.code(),
                        message: blocker.to_string(),
                    };
                    prospect.wait_for(blocker.until(), held);
                }
            }
            let runs = judgement
                .origin
                .policy()
                .filter(|_| inputs.once.is_none())
                .and_then(|it| runs_of(it));
            let budgets = judgement.memberships.iter().map(|it| it.index);
            timetables.wait(&mut prospect, runs, budgets, judgement.reason_for_budgets());
            judgement.prospect = Some(prospect.into());
        }
    }
}

/// The indexes of the budgets that select a pod.
pub(crate) fn budgets_of(pod: &Pod, inputs: Inputs<'_>) -> impl Iterator<Item = usize> + use<> {
    accounts::memberships(pod, inputs).into_iter().map(|it| it.index)
}

impl Judgement {
    /// The earliest that the pod can go, where that is known.
    pub fn not_before(&self) -> Option<Time> {
        let own = self.verdict.not_before();
        let due = own.filter(|_| matches!(self.verdict, Verdict::Wait(_)));
        self.prospect.as_ref().map_or(own, |it| it.not_before(due))
    }

    /// When one of its policy's other rules next starts or stops matching.
    pub(crate) fn revisit(&self) -> Option<Time> {
        self.revisit
    }
}
