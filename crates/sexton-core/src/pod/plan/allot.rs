//! The second pass: the order in which pods get what is scarce.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet, VecDeque};

use super::judge::{Active, Case};
use super::order::Place;
use super::tally::Tally;
use super::{Inputs, Judgement, Origin, Verdict};
use crate::budget::Account;
use crate::fit::PodInfos;

/// A candidate, as the indexes of a case and of a judgement in it.
type Candidate = (usize, usize);

/// Turns each unprotected `Remove` into a real one, or says what it must wait for.
pub(super) fn allot(inputs: Inputs<'_>, policies: &[Active<'_>], cases: &mut [Case]) {
    let (dry, live): (Vec<_>, Vec<_>) =
        policies.iter().map(|it| it.policy).partition(|it| it.dry_run);
    // A dry run shows what it would do alone, and uses up nothing that a live policy needs.
    let of_policies = live.iter().flat_map(|policy| line_up(cases, |it| it.is(policy)));
    let shared =
        line_up(cases, |it| it.request().is_some()).into_iter().chain(of_policies).collect();
    let lines: Vec<Vec<_>> = [shared]
        .into_iter()
        .chain(dry.iter().map(|policy| line_up(cases, |it| it.is(policy))))
        .collect();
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

/// The candidates of one policy, or of all requests, in their order.
fn line_up(cases: &[Case], is_wanted: impl Fn(&Origin) -> bool) -> Vec<Candidate> {
    let is_candidate = |it: &Judgement| is_wanted(&it.origin) && it.verdict == Verdict::Remove;
    let mut line: Vec<_> = (cases.iter().enumerate())
        .filter_map(|(number, case)| {
            let index = case.judgements.iter().position(is_candidate)?;
            Some((Place::of(&case.pod, &case.judgements[index]), (number, index)))
        })
        .collect();
    line.sort_by(|a, b| a.0.compare(&b.0));
    line.into_iter().map(|(_, candidate)| candidate).collect()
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
