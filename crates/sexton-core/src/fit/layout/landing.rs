//! Where a pod's replacement may land, and whether each of those nodes is a better one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::fmt;

use super::Layout;
use super::index::{Index, ZONE};
use super::scores::SHUT_OUT;
use crate::fit::{Fleet, NoRoom, Obstacle, PodInfos};
use crate::model::{Cluster, PodKey};
use crate::text::Text;

/// A host that is this near the best may win, since the scheduler rounds.
const MARGIN: i64 = 1;
/// The scheduler scores every feasible node up to this many.
const ALWAYS_SCORED: usize = 100;
/// Of the runs of nodes that it may score in a larger cluster, one in this many may have a wrong winner.
const TOLERATED_RUNS: usize = 20;

/// What speaks against a host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Drawback {
    NoBetter,
    Worsens(&'static str),
    Overloads(Text),
    Unmeasured,
    Unfit(Obstacle),
}

pub(crate) struct Landing {
    pub(crate) host: usize,
    /// How many others score as well.
    pub(crate) ties: usize,
}

#[derive(Debug, Clone)]
pub(crate) enum Refusal {
    Unknown(NoRoom),
    /// What rules out each host that would be better, with how many have it, the commonest first.
    NoneWould(Vec<(Drawback, usize)>),
    ComesBack,
    MayLandOn(Text, Drawback),
    /// The scheduler scores only so many nodes.
    MayOverlook(usize),
}

impl fmt::Display for Drawback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoBetter => f.write_str("it would be no better off"),
            Self::Worsens(what) => write!(f, "{what} would get worse"),
            Self::Overloads(resource) => write!(f, "{resource} would be over the limit"),
            Self::Unmeasured => f.write_str("there are no metrics"),
            Self::Unfit(obstacle) => obstacle.fmt(f),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(why) => why.fmt(f),
            Self::NoneWould(all) if all.is_empty() => f.write_str("no other node is better"),
            Self::NoneWould(all) => {
                let each = all.iter().map(|(why, nodes)| {
                    format!("{why} ({nodes} node{})", if *nodes == 1 { "" } else { "s" })
                });
                write!(f, "no better node can take it: {}", each.collect::<Vec<_>>().join(", "))
            }
            Self::ComesBack => {
                f.write_str("the scheduler may put its replacement on the same node")
            }
            Self::MayLandOn(node, why) => write!(f, "the scheduler may choose {node}: {why}"),
            Self::MayOverlook(count) => {
                write!(f, "the scheduler scores only {count} nodes, and may see no better one")
            }
        }
    }
}

/// Sexton's own cautions. The scheduler would put a pod there, and it would never start.
fn passes_the_filters(obstacle: &Obstacle) -> bool {
    matches!(obstacle, Obstacle::Platform(..) | Obstacle::ClaimInUse(_) | Obstacle::NoDriver(_))
}

fn tally<'d>(drawbacks: impl Iterator<Item = &'d Drawback>) -> Refusal {
    let mut all: Vec<(Drawback, usize)> = Vec::new();
    for drawback in drawbacks.filter(|it| **it != Drawback::NoBetter) {
        match all.iter_mut().find(|it| it.0 == *drawback) {
            Some(known) => known.1 += 1,
            None => all.push((drawback.clone(), 1)),
        }
    }
    all.sort_by_key(|it| Reverse(it.1));
    Refusal::NoneWould(all)
}

/// The places in `scores` of those that may win.
fn winners(scores: &[i64]) -> impl Iterator<Item = usize> {
    let best = scores.iter().copied().max().filter(|it| *it != SHUT_OUT);
    (0..scores.len()).filter(move |it| best.is_some_and(|best| scores[*it] >= best - MARGIN))
}

/// The highest of each `length` values in a row, going round.
fn run_maxima(values: &[i64], length: usize) -> Vec<i64> {
    let (mut leaders, mut maxima) =
        (VecDeque::<(usize, i64)>::new(), Vec::with_capacity(values.len()));
    for (place, value) in values.iter().copied().cycle().take(values.len() + length - 1).enumerate()
    {
        while leaders.pop_back_if(|it| it.1 <= value).is_some() {}
        leaders.push_back((place, value));
        leaders.pop_front_if(|it| it.0 + length <= place);
        maxima.extend(leaders.front().filter(|_| place + 1 >= length).map(|it| it.1));
    }
    maxima
}

impl Index<'_> {
    /// The scheduler goes through the zones in turn, and in each by name or by age, as it came to know the nodes.
    fn orders(&self) -> &[Vec<usize>; 2] {
        self.orders.get_or_init(|| {
            [false, true].map(|by_age| {
                let mut hosts: Vec<_> =
                    self.hosts.iter().map(|it| &it.node.meta).enumerate().collect();
                hosts.sort_by_key(|it| it.1.created.filter(|_| by_age));
                let mut turns = BTreeMap::<_, usize>::new();
                let turn = |(host, node): (usize, &crate::model::Meta)| {
                    let turn = turns.entry(node.labels.get(ZONE).cloned()).or_default();
                    *turn += 1;
                    (*turn, host)
                };
                let mut order: Vec<_> = hosts.into_iter().map(turn).collect();
                order.sort_by_key(|it| it.0);
                order.into_iter().map(|it| it.1).collect()
            })
        })
    }
}

impl Layout<'_> {
    /// Where a pod's replacement lands, if only hosts without a drawback may win. Its own host has one.
    pub(crate) fn landing(
        &mut self,
        pod: usize,
        mut drawbacks: Vec<Option<Drawback>>,
    ) -> Result<Landing, Refusal> {
        let feasible = self.filter(pod, &mut drawbacks)?;
        let all = self.scores(pod, &feasible);
        let mut possible = all.iter().flat_map(|it| winners(it)).map(|it| feasible[it]);
        if let Some((host, why)) = possible.find_map(|it| Some((it, drawbacks[it].clone()?))) {
            let name = self.node(host).meta.name.clone();
            return Err(if self.place(pod) == Some(host) {
                Refusal::ComesBack
            } else {
                Refusal::MayLandOn(name, why)
            });
        }
        let scores = &all[0];
        self.check_runs(&feasible, scores, &drawbacks)?;
        let best = (0..feasible.len())
            .rev()
            .max_by_key(|it| scores[*it])
            .ok_or(Refusal::NoneWould(Vec::new()))?;
        Ok(Landing { host: feasible[best], ties: winners(scores).count() - 1 })
    }

    /// The hosts that the scheduler would score. The costly test is spared where no host is of use.
    fn filter(
        &mut self,
        pod: usize,
        drawbacks: &mut [Option<Drawback>],
    ) -> Result<Vec<usize>, Refusal> {
        let (good, bad): (Vec<_>, Vec<_>) =
            (0..drawbacks.len()).partition(|it| drawbacks[*it].is_none());
        if good.is_empty() {
            return Err(tally(drawbacks.iter().flatten()));
        }
        self.lifted(pod, |layout| {
            let test = layout.simulator.test_for(layout.pod(pod)).map_err(Refusal::Unknown)?;
            let mut feasible = Vec::new();
            for hosts in [good, bad] {
                for host in hosts {
                    let obstacle = test(host);
                    feasible
                        .extend(obstacle.as_ref().is_none_or(passes_the_filters).then_some(host));
                    drawbacks[host] = drawbacks[host].take().or(obstacle.map(Drawback::Unfit));
                }
                if drawbacks.iter().all(Option::is_some) {
                    return Err(tally(drawbacks.iter().flatten()));
                }
            }
            feasible.sort_unstable();
            Ok(feasible)
        })
    }

    /// Whether its replacement would surely stay Pending.
    pub(crate) fn fits_nowhere(&mut self, pod: usize) -> bool {
        self.lifted(pod, |layout| {
            let test = layout.simulator.test_for(layout.pod(pod));
            test.is_ok_and(|test| {
                (0..layout.hosts()).all(|it| test(it).is_some_and(|it| !passes_the_filters(&it)))
            })
        })
    }

    /// Only the simulator is told, so `look` must not count pods.
    fn lifted<T>(&mut self, pod: usize, look: impl FnOnce(&Self) -> T) -> T {
        let own = self.place(pod);
        self.simulator.put(pod, None);
        let seen = look(self);
        self.simulator.put(pod, own);
        seen
    }

    /// In a large cluster the scheduler scores one run of the feasible nodes, from wherever it last stopped.
    fn check_runs(
        &self,
        feasible: &[usize],
        scores: &[i64],
        drawbacks: &[Option<Drawback>],
    ) -> Result<(), Refusal> {
        let percent = 50_usize.saturating_sub(self.hosts() / 125).max(5);
        let length = (self.hosts() * percent / 100).max(ALWAYS_SCORED);
        if feasible.len() <= length || feasible.iter().all(|it| drawbacks[*it].is_none()) {
            return Ok(());
        }
        let mut by_host = vec![None; self.hosts()];
        feasible.iter().zip(scores).for_each(|(host, score)| by_host[*host] = Some(*score));
        for order in self.index.orders() {
            let [good, bad] = [true, false].map(|is_good| {
                let score = |host: &usize| {
                    by_host[*host]
                        .map(|it| if drawbacks[*host].is_none() == is_good { it } else { SHUT_OUT })
                };
                run_maxima(&order.iter().filter_map(score).collect::<Vec<_>>(), length)
            });
            let wrong = good.iter().zip(bad).filter(|(good, bad)| bad + MARGIN >= **good).count();
            if wrong * TOLERATED_RUNS > feasible.len() {
                return Err(Refusal::MayOverlook(length));
            }
        }
        Ok(())
    }
}

/// The nodes that the scheduler may choose for a pod that has none, in a cluster whose nodes it all scores.
pub fn likely_nodes(cluster: &Cluster, fleet: &Fleet, pod: &PodKey) -> Vec<Text> {
    let pods = PodInfos::of(cluster, fleet, false, |_| None);
    let Some(pod) = pods.index_of(pod) else { return Vec::new() };
    let mut layout = Layout::new(&pods, cluster, fleet);
    let feasible = layout.filter(pod, &mut vec![None; layout.hosts()]).unwrap_or_default();
    let all = layout.scores(pod, &feasible);
    let hosts: std::collections::BTreeSet<_> = all.iter().flat_map(|it| winners(it)).collect();
    hosts.into_iter().map(|it| layout.node(feasible[it]).meta.name.clone()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_maximum_of_each_run_is_that_of_a_plain_search() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let values: Vec<_> = (0..random.usize(1..12)).map(|_| random.i64(0..6)).collect();
            let length = random.usize(1..=values.len());
            let plain = (0..values.len())
                .filter_map(|start| values.iter().cycle().skip(start).take(length).max().copied());
            assert_eq!(super::run_maxima(&values, length), plain.collect::<Vec<_>>());
        }
    }
}
