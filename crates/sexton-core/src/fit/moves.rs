//! Emptying nodes in a [`Simulator`], and taking that back.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::{Departure, NoRoom, PodInfo, Simulator, Standing};
use crate::model::{Labels, PodKey};
use crate::text::Text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Move {
    pub(crate) pod: PodKey,
    /// A node that it fits on, or why there is none.
    pub(crate) to: Result<Text, NoRoom>,
}

/// How far to go on once a pod is known to fit nowhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    UntilOneIsStranded,
    /// The same, without finding out why that one fits nowhere.
    UntilOneIsStrandedUnexplained,
    EveryPod,
    /// The same, without finding out why one fits nowhere.
    EveryPodUnexplained,
}

impl Effort {
    fn stops(self) -> bool {
        matches!(self, Self::UntilOneIsStranded | Self::UntilOneIsStrandedUnexplained)
    }

    /// That takes a look at every node, so it is left out where the answer is not shown.
    fn explains(self, may_wait: bool) -> bool {
        match self {
            Self::UntilOneIsStranded | Self::EveryPod => true,
            Self::UntilOneIsStrandedUnexplained => may_wait,
            Self::EveryPodUnexplained => false,
        }
    }
}

/// The moves that emptying some nodes called for. They stand until they are taken back.
#[derive(Default)]
pub(crate) struct Attempt {
    pub(crate) moves: Vec<Move>,
    /// Each host, and whether it was leaving already.
    pub(super) hosts: Vec<(usize, bool)>,
    /// Each pod that it touched, and where that was.
    pub(super) before: Vec<(usize, Option<usize>)>,
    /// The first of the hosts that it added.
    pub(super) built: Option<usize>,
}

impl Attempt {
    pub(crate) fn stranded(&self) -> Option<(&PodKey, &NoRoom)> {
        self.moves
            .iter()
            .find_map(|it| Some((&it.pod, it.to.as_ref().err().filter(|why| why.holds())?)))
    }
}

impl Simulator<'_> {
    /// Makes a node the last choice of every pod.
    pub(crate) fn deprioritize(&mut self, node: &str, is_to_be_replaced: bool) {
        if let Some(host) = self.host_of(node) {
            self.hosts
                .change(host, |it| (it.is_due, it.is_to_be_replaced) = (true, is_to_be_replaced));
        }
    }

    /// Says why a node would be emptied.
    pub(crate) fn set_departure(&mut self, node: &str, departure: Departure) {
        if let Some(host) = self.host_of(node) {
            self.hosts.change(host, |it| it.departure = departure);
        }
    }

    /// Takes a pod away and places its replacement, after the waiting pods that fit where it was. If
    /// that fits nowhere, nothing is changed.
    pub(crate) fn replace(&mut self, index: usize) -> Result<(), NoRoom> {
        let (pod_info, from) = self.pod_infos[index];
        self.put(index, None);
        let mut assumed = Vec::new();
        if let Some(host) = from {
            let waiting_pods: Vec<_> = self
                .unplaced
                .iter()
                .map(|it| self.pod_info(*it))
                .filter(|it| self.fits_on(it, host))
                .collect();
            for other in (0..self.pod_infos.len()).take_while(|_| !waiting_pods.is_empty()) {
                let (waiting, place) = self.pod_infos[other];
                let is_waiting = place.is_none()
                    && waiting.node.is_none()
                    && waiting_pods.iter().any(|it| it.is_like(waiting));
                if is_waiting && self.assume_on(other, [host]).is_some() {
                    assumed.push(other);
                }
            }
        }
        let best = self.best_host(pod_info, true, false);
        if best.is_err() {
            for other in assumed {
                self.put(other, None);
            }
        }
        self.put(index, best.as_ref().ok().copied().or(from));
        best.map(drop)
    }

    /// Says whether it was so before.
    fn set_leaving(&mut self, host: usize, is_leaving: bool) -> bool {
        self.hosts.change(host, |it| std::mem::replace(&mut it.is_leaving, is_leaving))
    }

    /// Marks a node as leaving, and moves nothing yet.
    pub(crate) fn close(&mut self, node: &str) {
        if let Some(host) = self.host_of(node) {
            self.set_leaving(host, true);
        }
    }

    /// Gives room to the pods that are waiting for a node, where they fit. Returns the others.
    pub(crate) fn assume_pending(&mut self) -> Vec<usize> {
        let is_waiting = |it: &PodInfo| it.node.is_none() && !it.is_fixture() && !it.is_terminating;
        for index in 0..self.pod_infos.len() {
            let (pod_info, _) = self.pod_infos[index];
            // Replicas that fit nowhere come in their thousands, and one answers for all.
            let is_alike = |it: &usize| self.pod_info(*it).is_like(pod_info);
            if is_waiting(pod_info)
                && !self.unplaced.last().is_some_and(is_alike)
                && self.assume(index, Effort::EveryPodUnexplained).is_err()
            {
                self.unplaced.push(index);
            }
        }
        let is_unplaced =
            |it: &usize| is_waiting(self.pod_info(*it)) && self.pod_infos[*it].1.is_none();
        (0..self.pod_infos.len()).filter(is_unplaced).collect()
    }

    /// Gives each pod that is waiting for a node one that it fits on, if there is any.
    pub(crate) fn place_pending(&mut self) -> Vec<(PodKey, Text)> {
        self.assume_pending();
        let placed = self.pod_infos.iter().filter(|(it, _)| it.node.is_none());
        placed
            .filter_map(|(it, host)| {
                Some((it.key.clone(), self.hosts[(*host)?].node.meta.name.clone()))
            })
            .collect()
    }

    /// Moves a pod to the first of these hosts that it fits on, and says which that was.
    pub(crate) fn assume_on(
        &mut self,
        pod: usize,
        hosts: impl IntoIterator<Item = usize>,
    ) -> Option<usize> {
        let (pod_info, from) = self.pod_infos[pod];
        self.put(pod, None);
        let test = self.test_for(pod_info).ok();
        let host = test.and_then(|test| hosts.into_iter().find(|host| test(*host).is_none()));
        self.put(pod, host.or(from));
        host
    }

    /// The pods that would have to move and are still on a node that is being emptied.
    pub(crate) fn left_on(&self, node: &str) -> Vec<usize> {
        self.host_of(node).into_iter().flat_map(|host| self.movable(host)).collect()
    }

    /// A waiting pod that fits nowhere, and that would fit on this leaving node if it stayed.
    pub(crate) fn waiting_pod(&mut self, node: &str) -> Option<PodKey> {
        let host = self.host_of(node)?;
        let was_leaving = self.set_leaving(host, false);
        let mut unplaced = self.unplaced.iter().map(|it| self.pod_infos[*it].0);
        let waiting_pod =
            unplaced.find(|pod_info| self.fits_on(pod_info, host)).map(|it| it.key.clone());
        self.set_leaving(host, was_leaving);
        waiting_pod
    }

    /// Moves the pods of several nodes as far as they go, the largest of them all first.
    pub(crate) fn rehouse<'n>(&mut self, nodes: impl Iterator<Item = &'n Text>) -> Vec<Move> {
        let hosts: Vec<_> = nodes.filter_map(|node| self.host_of(node)).collect();
        let pods = hosts.into_iter().flat_map(|host| self.movable(host)).collect();
        self.relocate(pods, Effort::EveryPod)
    }

    /// Marks a node as leaving, and moves its pods as far as they go. Pods that were moved earlier
    /// are moved again if they had come to this node, or if their places depended on its pods.
    pub(crate) fn attempt(&mut self, node: &str, effort: Effort) -> Attempt {
        self.attempt_all(&[node], effort)
    }

    /// The same for several nodes that leave together.
    pub(crate) fn attempt_all(&mut self, nodes: &[impl AsRef<str>], effort: Effort) -> Attempt {
        let from: Vec<_> = nodes.iter().filter_map(|node| self.host_of(node.as_ref())).collect();
        let hosts = from.iter().map(|it| (*it, self.set_leaving(*it, true))).collect();
        let unsettled = self.unsettled_by(&from);
        let own = from.iter().flat_map(|host| self.movable(*host));
        let pods: Vec<_> = own.chain(unsettled.iter().copied()).collect();
        let before = pods.iter().map(|it| (*it, self.pod_infos[*it].1)).collect();
        for pod in unsettled {
            let (pod_info, host) = self.pod_infos[pod];
            self.places.extend(host.filter(|it| self.hosts[*it].is_shut).map(|host| (pod, host)));
            self.put(pod, pod_info.node.as_ref().and_then(|home| self.host_of(home)));
        }
        let is_surplus = from.iter().all(|it| self.hosts[*it].departure == Departure::Surplus);
        let moves = if is_surplus && effort != Effort::EveryPodUnexplained {
            self.relocate_in_any_order(pods, effort)
        } else {
            self.relocate(pods, effort)
        };
        self.places.clear();
        Attempt { moves, hosts, before, built: None }
    }

    /// The pods that were moved earlier, and whose places depend on these hosts' pods.
    fn unsettled_by(&self, hosts: &[usize]) -> BTreeSet<usize> {
        let residents = hosts
            .iter()
            .flat_map(|it| &self.hosts[*it].residents)
            .take_while(|_| !self.dependants.is_empty());
        // A host may have no pod, and still be a domain.
        let none = Labels::default();
        let labels: HashSet<_> =
            residents.map(|it| &self.pod_info(*it).labels).chain([&none]).collect();
        let mut pods: BTreeSet<_> =
            labels.into_iter().flat_map(|it| self.dependants.candidates(it)).copied().collect();
        pods.retain(|pod| {
            hosts.iter().all(|host| self.pod_infos[*pod].1 != Some(*host))
                && hosts.iter().any(|host| self.depends_on(*pod, *host))
        });
        pods
    }

    fn movable(&self, host: usize) -> impl Iterator<Item = usize> {
        let residents = self.hosts[host].residents.iter().copied();
        residents.filter(|it| {
            !self.pod_infos[*it].0.is_fixture() && !self.pod_infos[*it].0.is_terminating
        })
    }

    pub(crate) fn sort_largest_first(&self, pods: &mut [usize]) {
        pods.sort_by_key(|it| {
            let PodInfo { key, needs, .. } = self.pod_infos[*it].0;
            (Reverse((needs.requests.get("cpu"), needs.requests.get("memory"))), key)
        });
    }

    fn relocate(&mut self, mut pods: Vec<usize>, effort: Effort) -> Vec<Move> {
        self.sort_largest_first(&mut pods);
        self.relocate_in_order(&pods, effort)
    }

    /// The scheduler takes replacements as they come, and small ones may take the only room for a large one.
    /// Nothing is launched for that one when a node was only underused, so its drain would be in vain.
    fn relocate_in_any_order(&mut self, mut pods: Vec<usize>, effort: Effort) -> Vec<Move> {
        self.sort_largest_first(&mut pods);
        let places = |simulator: &Self| {
            pods.iter().map(|it| (*it, simulator.pod_infos[*it].1)).collect::<Vec<_>>()
        };
        let before = places(self);
        let mut moves = self.relocate_in_order(&pods, effort);
        if moves.iter().any(|it| it.to.is_err()) || self.is_order_harmless(&pods) {
            return moves;
        }
        let after = places(self);
        self.put_all(before);
        pods.reverse();
        let unlucky = self
            .relocate_in_order(&pods, Effort::EveryPodUnexplained)
            .into_iter()
            .find(|it| it.to.is_err());
        self.put_all(after);
        if let Some(own) = unlucky.and_then(|it| moves.iter_mut().find(|own| own.pod == it.pod)) {
            own.to = Err(NoRoom::Tight);
        }
        moves
    }

    /// Whether pods that have been placed are of one size, or have left room on two nodes for more of the largest.
    fn is_order_harmless(&self, pods: &[usize]) -> bool {
        let requests = |pod: &usize| &self.pod_info(*pod).needs.requests;
        let has_spare_room = |name| {
            let largest = pods.iter().max_by_key(|it| requests(it).get(name));
            largest.is_some_and(|it| self.fits_on_two(self.pod_info(*it)))
        };
        pods.windows(2).all(|it| requests(&it[0]) == requests(&it[1]))
            || ["cpu", "memory"].into_iter().all(has_spare_room)
    }

    fn put_all(&mut self, places: Vec<(usize, Option<usize>)>) {
        for (pod, host) in places {
            self.put(pod, host);
        }
    }

    fn relocate_in_order(&mut self, pods: &[usize], effort: Effort) -> Vec<Move> {
        let mut results = Vec::new();
        for pod in pods {
            results.push(self.assume(*pod, effort));
            let is_stranded =
                results.last().is_some_and(|it| it.as_ref().is_err_and(NoRoom::holds))
                    && !self.may_follow(*pod);
            if is_stranded && effort.stops() {
                break;
            }
        }
        let mut has_moved = results.iter().any(Result::is_ok);
        while std::mem::take(&mut has_moved) {
            for (pod, result) in pods.iter().zip(&mut results) {
                if result.is_err() && self.may_follow(*pod) {
                    *result = self.assume(*pod, effort);
                    has_moved |= result.is_ok();
                }
            }
        }
        let keys = pods.iter().map(|it| self.pod_infos[*it].0.key.clone());
        keys.zip(results).map(|(pod, to)| Move { pod, to }).collect()
    }

    /// Undoes the latest attempt.
    pub(crate) fn take_back(&mut self, Attempt { hosts, before, built, .. }: Attempt) {
        for (host, was_leaving) in hosts {
            self.set_leaving(host, was_leaving);
        }
        self.put_all(before);
        self.demolish(built.unwrap_or(self.hosts.len()));
    }

    /// Whether a pod that fits nowhere may do so once others have moved.
    fn may_follow(&self, pod: usize) -> bool {
        let needs = &self.pod_infos[pod].0.needs;
        !(needs.affinity.is_empty() && needs.spread.is_empty() && needs.claims.is_empty())
    }

    /// Whether a pod's affinity or spread could stop holding when this host is emptied.
    fn depends_on(&self, pod: usize, host: usize) -> bool {
        let PodInfo { key, needs, .. } = self.pod_infos[pod].0;
        let residents = || self.hosts[host].residents.iter().map(|it| self.pod_infos[*it].0);
        let counts_any = |selector: &Option<crate::model::Selector>| {
            selector.iter().any(|selector| residents().any(|it| selector.matches(&it.labels)))
        };
        let has_neighbours = || residents().any(|it| it.key.namespace == key.namespace);
        needs.affinity.iter().any(|term| counts_any(&term.selector))
            || (needs.spread.iter())
                .any(|it| it.min_domains > 1 || has_neighbours() && counts_any(&it.selector))
    }

    /// Moves a pod to the emptiest node that it fits on, or else leaves it where it is.
    fn assume(&mut self, index: usize, effort: Effort) -> Result<Text, NoRoom> {
        if let Some(place) = self.places.get(&index).copied() {
            self.open([place], true);
            let assumed = self.assume_on(index, [place]);
            self.open([place], false);
            if assumed.is_some() {
                return Ok(self.hosts[place].node.meta.name.clone());
            }
        }
        let (pod_info, from) = self.pod_infos[index];
        self.put(index, None);

        let departure = self.home_of(pod_info).map_or(Departure::Surplus, |it| it.departure);
        let may_wait = departure
            >= match pod_info.standing {
                Standing::Placeholder => Departure::Replacement,
                Standing::Down => Departure::Repair,
                Standing::Serving | Standing::Fixture => Departure::Regardless,
            };
        let explains = effort.explains(may_wait);
        let mut best = self.best_host(pod_info, explains, false);
        if best.is_err()
            && departure > Departure::Surplus
            && pod_info.preempts
            && self.hosts.have_placeholders()
        {
            best = self.best_host(pod_info, explains, true);
        }
        self.put(index, best.as_ref().ok().copied().or(from));
        best.map(|host| self.hosts[host].node.meta.name.clone())
            .map_err(|why| if may_wait { NoRoom::Accepted(why.into()) } else { why })
    }
}
