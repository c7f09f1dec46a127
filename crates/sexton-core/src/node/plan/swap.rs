//! Consolidation that takes a new node: one or several underused nodes for one that costs less.

use std::collections::VecDeque;

use super::allot::Allotment;
use super::judge::Case;
use crate::node::launch::Swap;
use crate::node::{Action, HoldReason, Reason, Verdict};
use crate::price::Price;

/// Together with the first, in the order of the line. Other combinations are not tried.
const MOST_TOGETHER: usize = 10;
const MOST_CONSIDERED: usize = 30;
const REASON: Reason = Reason::Underutilized;

impl Swap {
    fn of_all(cases: &[&mut Case<'_>]) -> Self {
        let swaps = || cases.iter().filter_map(|case| case.swap.as_ref());
        let mut left = crate::model::Resources::default();
        swaps().for_each(|swap| left.add(&swap.left));
        Self { price: swaps().map(|swap| swap.price).sum(), left }
    }
}

impl Case<'_> {
    /// It is the last of the reasons.
    fn verdict_as_underused(&mut self) -> Option<&mut Verdict> {
        self.verdicts.last_mut()
    }

    /// Says why it does not go, unless that is that it could not go alone anyway.
    fn put_off(&mut self, hold_reason: HoldReason) {
        if let Some(verdict @ Verdict::Remove) = self.verdict_as_underused() {
            *verdict = Verdict::Held(hold_reason);
        }
    }
}

impl<'s> Allotment<'_, 's> {
    /// Gives those that are admitted.
    pub(crate) fn admit_swaps<'c>(
        &mut self,
        mut line: VecDeque<&'c mut Case<'s>>,
    ) -> Vec<&'c mut Case<'s>> {
        let mut admitted = Vec::new();
        while let Some(first) = line.pop_front() {
            if let Some(hold_reason) = self.tally.hold(first, REASON, true) {
                first.put_off(hold_reason);
                continue;
            }
            let (policy, mut group) = (first.pool.policy, self.gather(first, &mut line));
            let mut best = (Price::default(), 0);
            for size in 1..=group.len() {
                let nodes: Vec<_> = group[..size].iter().map(|case| &**case.node).collect();
                if let Ok((way, saving)) =
                    self.room.swap(policy, &nodes, &Swap::of_all(&group[..size]), None)
                {
                    self.room.take_back(way.attempt);
                    best = if saving > best.0 { (saving, size) } else { best };
                }
            }
            group.drain(best.1.max(1)..).rev().for_each(|case| line.push_front(case));
            let nodes: Vec<_> = group.iter().map(|case| &**case.node).collect();
            match self.room.swap(policy, &nodes, &Swap::of_all(&group), None) {
                Ok((way, _)) => {
                    let verdicts = group.iter_mut().filter_map(|it| it.verdict_as_underused());
                    verdicts.for_each(|verdict| *verdict = Verdict::Remove);
                    self.grant(&mut group, REASON, way);
                    admitted.extend(group);
                }
                Err(hold_reason) => {
                    // One that could not go alone either is no miss, or it would starve the rest.
                    if group[0].open().next().is_some() {
                        self.tally.miss();
                    }
                    group[0].put_off(hold_reason.unwrap_or(HoldReason::SwapTaken));
                }
            }
        }
        admitted
    }

    /// The first, and those after it that budgets would let go with it and that one node could hold.
    fn gather<'c>(
        &self,
        first: &'c mut Case<'s>,
        line: &mut VecDeque<&'c mut Case<'s>>,
    ) -> Vec<&'c mut Case<'s>> {
        let (policy, mut tally) = (first.pool.policy, self.tally.clone());
        tally.spend(first, (REASON, Action::Shrink), true);
        let (mut group, mut passed_over) = (vec![first], Vec::new());
        while group.len() < MOST_TOGETHER && passed_over.len() < MOST_CONSIDERED {
            let Some(next) = line.pop_front() else { break };
            let may_go =
                next.pool.policy.name == policy.name && tally.hold(next, REASON, false).is_none();
            group.push(next);
            if may_go && self.room.could_hold(policy, &Swap::of_all(&group).left) {
                tally.spend(group[group.len() - 1], (REASON, Action::Shrink), false);
            } else {
                passed_over.extend(group.pop());
            }
        }
        passed_over.into_iter().rev().for_each(|case| line.push_front(case));
        group
    }
}
