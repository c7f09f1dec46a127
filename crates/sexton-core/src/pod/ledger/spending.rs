//! The pod ledger's side of budgets: what they have spent, and whose turn it is.

use std::sync::Arc;

use super::{Ledger, Slot};
use crate::budget::{Budget, Charge, Past};
use crate::model::Cluster;
use crate::text::Text;

/// How many turns are remembered. One that is forgotten was the longest ago, and so comes first.
const MOST_TURNS: usize = 200;

impl Ledger {
    /// The finished removals that one of `budgets` counts.
    pub(crate) fn past<'a>(
        &'a self,
        budget: &Budget,
        budgets: &[Arc<Budget>],
        cluster: &'a Cluster,
    ) -> Past<'a> {
        self.histories.past(budget, budgets, Some(cluster))
    }

    /// Where a namespace stands in the queue for a budget's slots: the lower, the sooner.
    pub(crate) fn turn_of(&self, budget: &str, namespace: &str) -> Option<usize> {
        self.served.iter().position(|served| served.0 == budget && served.1 == namespace)
    }

    /// The group that a budget last took a removal from.
    pub(crate) fn last_group(&self, budget: &str) -> Option<&Text> {
        self.last_groups
            .iter()
            .find(|account| account.budget == budget)
            .map(|account| &account.group)
    }

    pub(super) fn take_turn(&mut self, slot: &Slot) {
        for Charge { account, .. } in &slot.charges {
            let turn = (account.budget.clone(), slot.workload.namespace.clone());
            to_the_back(&mut self.served, turn.clone(), |served| *served == turn);
        }
        for Charge { account, .. } in slot.charges.iter().filter(|it| !it.account.group.is_empty())
        {
            to_the_back(&mut self.last_groups, account.clone(), |last| {
                last.budget == account.budget
            });
        }
    }
}

fn to_the_back<T>(queue: &mut Vec<T>, item: T, is_same: impl Fn(&T) -> bool) {
    queue.retain(|other| !is_same(other));
    queue.push(item);
    queue.drain(..queue.len().saturating_sub(MOST_TURNS));
}
