//! How many hosts each obstacle keeps a pod from, without a look at every host for every pod.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

use super::Obstacle;
use super::by_host::MOST_QUESTIONS;
use super::hosts::Hosts;

pub(super) type Counts = BTreeMap<Obstacle, usize>;

/// By the question that many pods share.
#[derive(Debug, Clone)]
pub(super) struct Tallies<Q>(RefCell<HashMap<Q, Tally>>);

#[derive(Debug, Clone, Default)]
struct Tally {
    /// The version of the hosts that it is of.
    version: Option<usize>,
    barred: HashMap<usize, Obstacle>,
    counts: Counts,
    /// The hosts that the question leaves open.
    open: BTreeSet<usize>,
}

impl Tally {
    fn update(&mut self, hosts: &Hosts<'_>, shared: impl Fn(usize) -> Option<Obstacle>) {
        let changed = self.version.and_then(|it| hosts.changed_since(it)).unwrap_or_else(|| {
            *self = Self::default();
            (0..hosts.len()).collect()
        });
        for host in changed {
            self.open.remove(&host);
            if let Some(earlier) = self.barred.remove(&host) {
                *self.counts.entry(earlier).or_default() -= 1;
            }
            match (host < hosts.len()).then(|| shared(host)) {
                Some(Some(obstacle)) => {
                    *self.counts.entry(obstacle.clone()).or_default() += 1;
                    self.barred.insert(host, obstacle);
                }
                Some(None) => drop(self.open.insert(host)),
                None => {}
            }
        }
        self.counts.retain(|_, count| *count > 0);
        self.version = Some(hosts.version());
    }
}

pub(super) fn count(mut counts: Counts, obstacles: impl Iterator<Item = Obstacle>) -> Counts {
    for obstacle in obstacles {
        *counts.entry(obstacle).or_default() += 1;
    }
    counts
}

impl<Q: Hash + Eq> Tallies<Q> {
    pub(super) fn new() -> Self {
        Self(RefCell::default())
    }

    /// Counts what `whole` says of each host. That begins with `shared`, which rests on the host and the question alone.
    pub(super) fn count(
        &self,
        question: Q,
        hosts: &Hosts<'_>,
        shared: impl Fn(usize) -> Option<Obstacle>,
        whole: impl Fn(usize) -> Option<Obstacle>,
    ) -> Counts {
        let one_by_one = || count(Counts::new(), (0..hosts.len()).filter_map(&whole));
        let mut known = self.0.borrow_mut();
        if known.len() >= MOST_QUESTIONS && !known.contains_key(&question) {
            return one_by_one();
        }
        let tally = known.entry(question).or_default();
        tally.update(hosts, shared);
        let counts = count(tally.counts.clone(), tally.open.iter().copied().filter_map(&whole));
        debug_assert_eq!(counts, one_by_one());
        counts
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::fit::host::NodeInfo;
    use crate::model::Node;

    #[test]
    fn a_tally_that_is_kept_up_to_date_is_the_one_that_counting_afresh_gives() {
        let (node, mut random) = (Node::default(), Rng::with_seed(0));
        let (mut hosts, tallies) = (Hosts::new(Vec::new()), Tallies::new());
        for step in 0..5000 {
            match random.u8(..100) {
                0..4 => hosts.push(NodeInfo::of(&node)),
                4..7 => drop(hosts.pop_beyond(0)),
                _ if hosts.is_empty() => {}
                _ => hosts.change(random.usize(..hosts.len()), |it| {
                    [it.is_leaving, it.is_shut] = [random.bool(), random.bool()];
                }),
            }
            let shared = |it: usize| hosts[it].is_leaving.then_some(Obstacle::Leaving);
            let whole = |it: usize| shared(it).or(hosts[it].is_shut.then_some(Obstacle::Cordoned));
            // One question is asked after every change, and the last after more than are remembered.
            for question in [1, 7, 200].into_iter().filter(|it| step % it == 0) {
                let afresh = count(Counts::new(), (0..hosts.len()).filter_map(whole));
                assert_eq!(tallies.count(question, &hosts, shared, whole), afresh, "step {step}");
            }
        }
    }
}
