//! Which pods move: always one of those that are worst off, until none that is left can be helped.
//!
//! The choice goes by the cluster as it is and by nothing earlier, so once the first move has been
//! made, choosing again gives the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashSet};
use std::sync::Arc;

use super::candidates::{Candidate, Goal};
use super::gauge::PERCENT;
use super::state::{Guards, State, Step};
use crate::fit::Misplacement;
use crate::pod::plan::Inputs;
use crate::pod::policy::Protection;
use crate::pod::rule::{Cause, Course, Move};
use crate::select::Selection;
use crate::text::Text;

/// As many as the ledger has slots. The others are judged once these have been made.
const MOST_MOVES: usize = 500;

/// Each try looks at every node. Once so many have been looked at in vain, a refusal stands for the pods like it.
const MOST_WEIGHED_IN_VAIN: usize = 2_000_000;

/// What a move must take off a node that cannot be brought under its limit.
const LEAST_RELIEF: i64 = 5 * PERCENT;

struct Chooser<'a, 'c, 'p> {
    inputs: Inputs<'c>,
    goals: &'c [Goal<'a>],
    /// The goals whose limits a move must keep to.
    in_force: Vec<usize>,
    state: State<'a>,
    /// Before any move.
    start: State<'a>,
    candidates: &'c mut [Candidate<'p>],
    moved: usize,
    has_one_pending: bool,
    weighed_in_vain: usize,
    /// By goal and fault: the owners whose pods have been refused since then, and with `nodeUsage` the hosts.
    refused: HashSet<(usize, Option<Misplacement>, Likeness<'p>)>,
}

#[derive(PartialEq, Eq, Hash)]
enum Likeness<'p> {
    Owner(&'p Text),
    Host(usize),
}

pub(super) fn choose<'a>(
    inputs: Inputs<'_>,
    state: &State<'a>,
    goals: &[Goal<'a>],
    candidates: &mut [Candidate<'_>],
) {
    // A dry run shows what it would do alone, and uses up nothing that a live policy needs.
    let together = |a: &Goal<'_>, b: &Goal<'_>| {
        !a.policy.dry_run && !b.policy.dry_run || Arc::ptr_eq(a.policy, b.policy)
    };
    let (live, mut first) = (goals.iter().filter(|it| !it.policy.dry_run).count(), 0);
    for group in goals.chunk_by(together) {
        let own = first..first + group.len();
        first = own.end;
        let moves = inputs.ledger.map_or(&[][..], |it| it.moves());
        let mut chooser = Chooser {
            inputs,
            goals,
            in_force: (0..live.min(own.start)).chain(own.clone()).collect(),
            state: state.clone(),
            start: state.clone(),
            candidates,
            moved: 0,
            weighed_in_vain: 0,
            refused: HashSet::new(),
            has_one_pending: moves.iter().any(|it| it.to.is_none()),
        };
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        let open = chooser
            .candidates
            .iter()
            .enumerate()
            .filter(|(_, it)| own.contains(&it.goal) && it.course.is_none());
        for (number, it) in open {
            lines
                .entry((!it.is_due, it.kind.is_none(), it.kind, it.goal))
                .or_default()
                .push(number);
        }
        for ((_, is_usage, _, goal), line) in lines {
            if is_usage { chooser.relieve(goal, &line) } else { chooser.mend(&line) }
        }
        let Chooser { state, .. } = chooser;
        for it in candidates
            .iter_mut()
            .filter(|it| own.contains(&it.goal) && !matches!(it.course, Some(Course::Moves(_))))
        {
            if state.severity(&goals[it.goal], it).is_none() {
                it.course = Some(Course::Spared);
            }
        }
    }
}

impl Chooser<'_, '_, '_> {
    fn severity(&self, number: usize) -> Option<i64> {
        let it = &self.candidates[number];
        self.state.severity(&self.goals[it.goal], it)
    }

    /// Of pods that are as badly off, one on a node that is over a limit goes first, since that mends both.
    fn mend(&mut self, line: &[usize]) {
        let mut ranked = line.to_vec();
        ranked.sort_by_cached_key(|number| {
            let Candidate { pod, host, order, .. } = &self.candidates[*number];
            let gauges = self.in_force.iter().filter_map(|it| self.state.gauges[*it].as_ref());
            let excess: i64 = gauges.map(|it| it.excess(*host, &[])).sum();
            (order.clone(), excess == 0, pod.priority, pod.deletion_cost(), *number)
        });
        let entry =
            |(rank, number): (usize, usize)| Some((self.severity(number)?, Reverse(rank), number));
        let mut heap: BinaryHeap<_> = ranked.into_iter().enumerate().filter_map(entry).collect();
        while let Some((known, rank, number)) = heap.pop().filter(|_| self.moved < MOST_MOVES) {
            match self.severity(number) {
                Some(severity) if severity < known => heap.push((severity, rank, number)),
                Some(severity) => drop(self.try_to_move(number, severity)),
                None => {}
            }
        }
    }

    /// From the node that is furthest over: the least pod that is enough, or else the one that helps most.
    fn relieve(&mut self, goal: usize, line: &[usize]) {
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        for it in line {
            by_host.entry(self.candidates[*it].host).or_default().push(*it);
        }
        let excess = |state: &State<'_>, host| {
            state.gauges[goal].as_ref().map_or(0, |it| it.excess(host, &[]))
        };
        let mut heap: BinaryHeap<_> =
            by_host.keys().map(|it| (excess(&self.state, *it), Reverse(*it))).collect();
        while let Some((over, Reverse(host))) =
            heap.pop().filter(|it| it.0 > 0 && self.moved < MOST_MOVES)
        {
            let Some((gauge, waiting)) =
                self.state.gauges[goal].as_ref().zip(by_host.get_mut(&host))
            else {
                return;
            };
            waiting.retain(|it| self.state.layout.place(self.candidates[*it].index) == Some(host));
            let load =
                |it: &Candidate<'_>| gauge.load(&self.state.layout.pod(it.index).needs, it.sample);
            let loads = waiting.iter().map(|it| load(&self.candidates[*it]));
            let all =
                loads.reduce(|a, b| a.iter().zip(b).map(|(a, b)| a.saturating_add(b)).collect());
            let least =
                if gauge.excess(host, &all.unwrap_or_default()) == 0 { 1 } else { LEAST_RELIEF };
            let key = |number: &usize| {
                let it = &self.candidates[*number];
                let load = load(it);
                let left = gauge.excess(host, &load);
                (
                    over - left < least && left > 0,
                    it.order.clone(),
                    left,
                    it.pod.priority,
                    it.pod.deletion_cost(),
                    gauge.size(host, &load),
                    *number,
                )
            };
            let mut ranked: Vec<_> = waiting.iter().map(key).collect();
            ranked.sort();
            for (is_useless, .., number) in ranked {
                waiting.retain(|it| *it != number);
                if is_useless {
                    self.candidates[number].course = Some(Course::Stays(
                        "it takes too little of that for a move to help".into(),
                    ));
                } else if self.try_to_move(number, over) {
                    heap.push((excess(&self.state, host), Reverse(host)));
                    break;
                }
            }
        }
    }

    /// Decides one candidate, and returns whether it moves.
    fn try_to_move(&mut self, number: usize, severity: i64) -> bool {
        let it = &self.candidates[number];
        let likenesses = [
            it.pod.owner.as_ref().map(|it| Likeness::Owner(&it.uid)),
            it.kind.is_none().then_some(Likeness::Host(it.host)),
        ];
        let likenesses: Vec<_> =
            likenesses.into_iter().flatten().map(|own| (it.goal, it.kind, own)).collect();
        if likenesses.iter().any(|it| self.refused.contains(it)) {
            let why = "a pod of its workload or its node has no better one, and the cluster is too large to try each";
            self.candidates[number].course = Some(Course::Stays(why.into()));
            return false;
        }
        let goal = &self.goals[it.goal];
        let minds_duplicates = self.in_force.iter().map(|it| &self.goals[*it]).any(|other| {
            other.test.misplaced.contains(&Misplacement::Duplicates)
                && !matches!(other.policy.select(it.pod, self.inputs.cluster), Selection::Out(_))
        });
        let guards = Guards { goals: &self.in_force, minds_duplicates };
        let may_wait = it.kind.is_some_and(Misplacement::is_required)
            && goal.policy.allow.contains(&Protection::NoRoom);
        let (host, ties, gain, follows) = match self.state.attempt(goal, it, &guards) {
            Ok(Step { host, ties, gain }) => {
                let stands_alone = self.moved == 0
                    || self.start.severity(goal, it).is_some()
                        && self.start.attempt(goal, it, &guards).is_ok();
                (Some(host), ties, gain, !stands_alone)
            }
            Err(_) if may_wait && self.state.layout.fits_nowhere(it.index) => {
                let follows = std::mem::replace(&mut self.has_one_pending, true)
                    || !self.start.layout.fits_nowhere(it.index);
                (None, 0, "its replacement will be Pending until a node is added".into(), follows)
            }
            Err(why) => {
                self.weighed_in_vain += self.state.layout.hosts();
                self.refused.extend(
                    likenesses.into_iter().filter(|_| self.weighed_in_vain > MOST_WEIGHED_IN_VAIN),
                );
                self.candidates[number].course = Some(Course::Stays(why.to_string().into()));
                return false;
            }
        };
        self.state.make(it, host);
        let load = it.sample.map(|it| [it.cpu, it.memory]);
        let (cause, destination) = (
            Cause { kind: it.kind, severity, load },
            host.map(|it| self.state.layout.node(it).meta.name.clone()),
        );
        self.candidates[number].course = Some(Course::Moves(Move {
            destination,
            ties,
            gain: gain.into(),
            rank: self.moved,
            follows,
            cause,
        }));
        self.moved += 1;
        true
    }
}
