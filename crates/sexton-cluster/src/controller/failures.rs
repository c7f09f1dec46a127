//! The policies whose removals come to nothing, so that their conditions can say so.

use std::collections::HashMap;

use sexton_api::resource::{PodCounts, Readiness};
use sexton_core::pod::plan::Outcome;
use sexton_core::pod::policy::PolicyId;
use sexton_core::text::cut;

/// A refusal or two is how a PodDisruptionBudget or an operator asks for a moment.
const REFUSALS_BEFORE_A_WARNING: u32 = 3;
const LONGEST_CAUSE: usize = 500;

/// For each policy, the last removal that did not work since one did.
#[derive(Default)]
pub(super) struct Failures(HashMap<PolicyId, Readiness>);

impl Failures {
    /// `attempts` is how many removals of that pod have come to nothing.
    pub(super) fn note(&mut self, policy: &PolicyId, outcome: &Outcome, attempts: u32) {
        let cause = cut(outcome.detail().unwrap_or_default(), LONGEST_CAUSE);
        let readiness = match outcome {
            Outcome::Removed => return self.forget(|it| it == policy),
            Outcome::Failed(_) | Outcome::Unknown(_) => {
                Readiness::Failing(format!("its removals fail: {cause}"))
            }
            Outcome::Refused(_) | Outcome::Denied(_) if attempts >= REFUSALS_BEFORE_A_WARNING => {
                Readiness::Warning(format!("its evictions keep being refused: {cause}"))
            }
            _ => return,
        };
        self.0.insert(policy.clone(), readiness);
    }

    /// Forgets those of the policies that have nothing left to try.
    pub(super) fn forget_idle(&mut self, counts: impl Fn(&PolicyId) -> PodCounts) {
        self.forget(|policy| {
            matches!(counts(policy), PodCounts { due: 0, deferred: 0, failing: 0, .. })
        });
    }

    fn forget(&mut self, is_over: impl Fn(&PolicyId) -> bool) {
        self.0.retain(|policy, _| !is_over(policy));
    }

    pub(super) fn of(&self, policy: &PolicyId) -> Option<&Readiness> {
        self.0.get(policy)
    }
}
