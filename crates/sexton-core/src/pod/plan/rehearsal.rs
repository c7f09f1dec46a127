//! One pod at a time, under one policy, at any time. What is counted for one pod serves the next.

use std::cell::OnceCell;
use std::sync::Arc;

use super::accounts::Sizes;
use super::counts::Counts;
use super::judge::{Judge, Judged};
use super::tally::Tally;
use super::{Inputs, Judgement, NO_REQUESTS, Origin, Verdict};
use crate::model::Pod;
use crate::pod::ledger::{Ledger, Space};
use crate::time::Time;

pub(crate) struct Rehearsal<'a> {
    inputs: Inputs<'a>,
    counts: Counts,
    sizes: Sizes,
    space: Space,
}

impl<'a> Rehearsal<'a> {
    pub(crate) fn new(inputs: Inputs<'a>) -> Self {
        let space = inputs.ledger.map(Ledger::space).unwrap_or_default();
        Self { inputs, counts: Counts::default(), sizes: Sizes::default(), space }
    }

    /// What a plan for this pod alone would say. `None` if the policy does not match it then.
    pub(crate) fn judge(
        &mut self,
        pod: &Arc<Pod>,
        origin: &Origin,
        now: Time,
    ) -> Option<Judgement> {
        // Room is simulated once for a whole plan, and is too costly to simulate for each pod alone.
        let fleet = None;
        let (policies, requests) = match origin {
            Origin::Request(_) => (&[][..], self.inputs.requests),
            Origin::Policy(policy) => (std::slice::from_ref(policy), &NO_REQUESTS),
        };
        let inputs = Inputs { fleet, policies, requests, now, ..self.inputs };
        let mut judge = Judge::new(inputs);
        judge.counts = std::mem::take(&mut self.counts);
        let heard = match judge.case(pod) {
            Judged::Case(case) => Some((judge.health(&case.workload).clone(), case)),
            Judged::NoMatch | Judged::Leaving(_) => None,
        };
        self.counts = judge.counts;
        let (health, mut case) = heard?;
        let mut judgement = case.judgements.pop()?;
        if judgement.verdict == Verdict::Remove {
            let pods = OnceCell::new();
            let mut tally = Tally::with_space(inputs, &pods, self.space);
            tally.health.insert(case.workload.clone(), health);
            tally.book.source.sizes = std::mem::take(&mut self.sizes).into();
            judgement.verdict = tally.admit(&mut case, &mut judgement);
            self.sizes = tally.book.source.sizes.take();
        }
        Some(judgement)
    }
}

impl Judgement {
    /// When time alone may next free a pod that does not go at `now`: its hold ends, or another rule comes due.
    pub(crate) fn next_chance(&self, now: Time) -> Option<Time> {
        let moments = [self.verdict.not_before(), self.revisit].into_iter().flatten();
        moments.filter(|it| *it > now && self.verdict != Verdict::Remove).min()
    }
}
