//! A budget's `reasons`, beside the rules that they name. One that is misspelt gates nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use sexton_core::budget::{Budget, Target};
use sexton_core::node::Reason;

use super::{Checked, Resource, slips};

/// The names of the rules that budgets can tell apart.
#[derive(Debug, Default)]
pub struct RuleNames {
    of_pods: BTreeSet<String>,
    of_images: BTreeSet<String>,
}

impl RuleNames {
    /// Those of the cluster-wide policies. A tenant's must not be able to make a budget invalid.
    pub fn of<'a>(resources: impl IntoIterator<Item = &'a Checked>) -> Self {
        let mut names = Self::default();
        for checked in resources.into_iter().filter(|it| it.identity.namespace.is_none()) {
            match &checked.resource {
                Some(Resource::PodPolicy(policy)) => {
                    names.of_pods.extend(policy.rules.iter().map(|it| it.name().to_string()));
                }
                Some(Resource::ImagePolicy(policy)) => {
                    names.of_images.extend(policy.rules.iter().map(|it| it.name.to_string()));
                }
                _ => {}
            }
        }
        names
    }

    /// The first reason that names no rule, and nearly names one that its list does not.
    pub(super) fn slip_in(&self, budget: &Budget) -> Option<String> {
        let rules = match budget.target? {
            Target::Pods => &self.of_pods,
            Target::ImageRuns => &self.of_images,
            Target::Nodes => return None,
        };
        let rules: Vec<_> = rules.iter().map(String::as_str).collect();
        budget.reason_lists().find_map(|(field, index, reasons)| {
            let is_listed = |name: &str| reasons.iter().any(|it| it.eq_ignore_ascii_case(name));
            let is_of_drains =
                |word: &str| Reason::ALL.iter().any(|it| it.as_str().eq_ignore_ascii_case(word));
            reasons.iter().filter(|it| it.len() > 3 && !is_of_drains(it)).find_map(|word| {
                let meant = slips::in_any_case(word, &rules)?;
                (!is_listed(meant) && series(meant) != series(word)).then(|| {
                    format!(
                        "spec.{field}[{index}].reasons: no rule is named {word:?}; did you mean `{meant}`? If not, list that too"
                    )
                })
            })
        })
    }

    /// The budget that `checked` is, which such a slip makes invalid.
    pub fn budget(&self, checked: &Checked) -> Option<Arc<Budget>> {
        let mut budget = checked.budget()?;
        if let Some(slip) = self.slip_in(&budget) {
            Arc::make_mut(&mut budget).invalid = Some(slip.into());
        }
        Some(budget)
    }
}

/// What `tier-1` and `tier-2`, or `team-a` and `team-b`, have in common. They differ on purpose.
fn series(name: &str) -> &str {
    match name.rsplit_once(['-', '_', '.']) {
        Some((stem, end)) if end.len() == 1 => stem,
        _ => name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-'),
    }
}
