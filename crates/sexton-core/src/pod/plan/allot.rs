//! The second pass: the order in which pods get what is scarce.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use super::judge::{Active, Case};
use super::order::Place;
use super::tally::Tally;
use super::{Inputs, Verdict};
use crate::budget::Account;
use crate::fit::PodInfos;
use crate::pod::policy::PodPolicy;

/// A candidate, as the indexes of a case and of a judgement in it.
type Candidate = (usize, usize);

/// Turns each unprotected `Remove` into a real one, or says what it must wait for.
pub(super) fn allot(inputs: Inputs<'_>, policies: &[Active<'_>], cases: &mut [Case]) {
    let (dry, live): (Vec<_>, Vec<_>) =
        policies.iter().map(|it| it.policy).partition(|it| it.dry_run);
    let mut candidates = Candidates::of(cases);
    // A dry run shows what it would do alone, and uses up nothing that a live policy needs.
    let shared = [None].into_iter().chain(live.into_iter().map(Some));
    let mut lines = vec![shared.flat_map(|it| candidates.line_up(it)).collect()];
    lines.extend(dry.into_iter().map(|policy| candidates.line_up(Some(policy))));
    lines.retain(|it| !it.is_empty());
    let pods = OnceCell::new();
    let mut allotter = Allotter { inputs, pods: &pods, cases, place: 0 };
    for line in lines {
        let mut tally = Tally::new(inputs, &pods);
        for candidate in &line {
            allotter.admit(&mut tally, *candidate);
        }
        if !tally.contested.is_empty() {
            allotter.share_out(&line, &tally.contested);
        }
    }
}

/// By policy, and under `None` those of all requests.
struct Candidates<'a>(HashMap<Option<*const PodPolicy>, Vec<(Place<'a>, Candidate)>>);

impl<'a> Candidates<'a> {
    fn of(cases: &'a [Case]) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for (number, Case { pod, judgements, .. }) in cases.iter().enumerate() {
            for (index, it) in
                judgements.iter().enumerate().filter(|it| it.1.verdict == Verdict::Remove)
            {
                let line = all.entry(it.origin.policy().map(Arc::as_ptr)).or_default();
                line.push((Place::of(pod, it), (number, index)));
            }
        }
        Self(all)
    }

    fn line_up(&mut self, policy: Option<&Arc<PodPolicy>>) -> Vec<Candidate> {
        let mut line = self.0.remove(&policy.map(Arc::as_ptr)).unwrap_or_default();
        line.sort_by(|a, b| a.0.compare(&b.0));
        line.into_iter().map(|(_, candidate)| candidate).collect()
    }
}

struct Allotter<'a, 'c> {
    inputs: Inputs<'a>,
    pods: &'a OnceCell<PodInfos>,
    cases: &'c mut [Case],
    place: usize,
}

impl Allotter<'_, '_> {
    /// Returns whether the candidate used anything up.
    fn admit(&mut self, tally: &mut Tally<'_>, (case, index): Candidate) -> bool {
        let case = &mut self.cases[case];
        let mut judgements = std::mem::take(&mut case.judgements);
        let (judgement, before) = (&mut judgements[index], tally.admitted());
        self.place += 1;
        (judgement.verdict, judgement.place) = (tally.admit(case, judgement), self.place);
        case.judgements = judgements;
        tally.admitted() > before
    }

    /// Goes through the line afresh, now that some budgets are known not to have room for all.
    ///
    /// Requests come first. Slots go round the namespaces in turn, so that none can starve another,
    /// and a budget that takes one group at a time stays with its group for as long as that has work.
    fn share_out(&mut self, line: &[Candidate], contested: &HashSet<Account>) {
        let ledger = self.inputs.ledger.ok();
        let mut tally = Tally::new(self.inputs, self.pods);
        let mut rounds: [BTreeMap<_, VecDeque<_>>; 3] = Default::default();
        for candidate in line {
            let Case { pod, judgements, .. } = &self.cases[candidate.0];
            let memberships = &judgements[candidate.1].memberships;
            let Some(contest) =
                memberships.iter().find(|member| contested.contains(&member.contest()))
            else {
                self.admit(&mut tally, *candidate);
                continue;
            };
            let would_switch_groups = memberships.iter().any(|member| {
                let last = ledger.and_then(|ledger| ledger.last_group(&member.budget.name));
                member.budget.one_group_at_a_time
                    && last.is_some_and(|last| *last != member.account.group)
            });
            let turn = (
                ledger.and_then(|ledger| ledger.turn_of(&contest.budget.name, &pod.namespace)),
                pod.namespace.clone(),
            );
            let round = if judgements[candidate.1].origin.request().is_some() {
                0
            } else {
                1 + usize::from(would_switch_groups)
            };
            rounds[round].entry(turn).or_default().push_back(*candidate);
        }
        for queues in rounds {
            let mut queues: VecDeque<_> = queues.into_values().collect();
            while let Some(mut queue) = queues.pop_front() {
                if std::iter::from_fn(|| queue.pop_front()).any(|next| self.admit(&mut tally, next))
                {
                    queues.push_back(queue);
                }
            }
        }
    }
}
