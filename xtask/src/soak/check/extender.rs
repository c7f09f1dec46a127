//! What the extender told the scheduler.

use std::collections::HashSet;

use super::{Checker, MISSTEERED};
use crate::soak::notes::Note;
use crate::soak::objects::Node;
use crate::soak::rules::Pool;

impl Checker<'_> {
    /// A replica's view and its clock may both be off, so this asks whether a node leaves and not when.
    pub(super) fn extender(&mut self) {
        let leaves =
            |it: &&Node| !it.is_kept && it.pool.is_some_and(|it| Pool::DRAINED.contains(&it));
        let nodes = self.audit.nodes.values().filter_map(|it| Some(&it.values().next_back()?.1));
        let leaving: HashSet<_> = nodes.filter(leaves).map(|it| &it.name).collect();
        let (mut answers, mut steered) = (0, 0);
        for (at, note) in &self.audit.notes {
            let Note::Filtered { offered, passed } = note else { continue };
            let mut refused = offered.iter().filter(|it| !passed.contains(it));
            answers += 1;
            steered += usize::from(passed.len() < offered.len());
            if passed.is_empty()
                || passed.iter().any(|it| !offered.contains(it))
                || refused.any(|it| !leaving.contains(it))
            {
                self.verdict.broken(
                    MISSTEERED,
                    *at,
                    format!("of {offered:?} it passed {passed:?}"),
                );
            }
        }
        self.verdict.figure(answers, "pods that the scheduler asked the extender about");
        self.verdict.work(steered, "pods that the extender kept off a node", self.rules.is_long);
    }
}
