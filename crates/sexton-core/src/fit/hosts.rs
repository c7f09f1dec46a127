//! The simulator's hosts, ranked, so that the best for a pod is found without trying them all.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Deref;

use super::host::{NodeInfo, PODS};
use crate::model::Resources;

/// The most that any one of some hosts has of each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Most {
    appeal: i64,
    /// CPU, memory and pods, with what placeholders would give up.
    room: [i64; 3],
}

/// Of a range of hosts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Summary {
    /// Of those that take pods.
    open: Option<Most>,
    /// Of those of them that are not to be replaced.
    lasting: Option<Most>,
    has_placeholders: bool,
}

impl Summary {
    fn of(host: &NodeInfo<'_>) -> Self {
        let room = |name| host.free.get(name).saturating_add(host.yielded.get(name).max(0));
        let open = (!host.is_leaving && !host.is_shut)
            .then(|| Most { appeal: host.appeal, room: ["cpu", "memory", &PODS].map(room) });
        Self {
            open,
            lasting: open.filter(|_| !host.is_to_be_replaced),
            has_placeholders: host.yielded.get(&PODS) > 0,
        }
    }

    fn with(self, other: Self) -> Self {
        let greater = |a: Most, b: Most| Most {
            appeal: a.appeal.max(b.appeal),
            room: std::array::from_fn(|it| a.room[it].max(b.room[it])),
        };
        let both = |a: Option<Most>, b| a.into_iter().chain(b).reduce(greater);
        Self {
            open: both(self.open, other.open),
            lasting: both(self.lasting, other.lasting),
            has_placeholders: self.has_placeholders || other.has_placeholders,
        }
    }
}

/// What a pod looks for.
pub(super) struct Search<'s> {
    pub(super) requests: &'s Resources,
    pub(super) avoids_due_nodes: bool,
    /// What is added to a host's appeal, and the most that it can be.
    pub(super) bonus: &'s dyn Fn(usize) -> i64,
    pub(super) most_bonus: i64,
    pub(super) fits: &'s dyn Fn(usize) -> bool,
}

/// Of two hosts with the same appeal, the first is better.
type Rank = Option<(i64, Reverse<usize>)>;

#[derive(Debug, Clone)]
pub(super) struct Hosts<'a> {
    all: Vec<NodeInfo<'a>>,
    /// A binary tree, with its root at 1 and the children of `n` at `2n` and `2n + 1`. Its second half is the hosts.
    tree: Vec<Summary>,
    /// How many changes there have been.
    version: usize,
    /// The hosts of the latest changes. To go through more than there are hosts would save nothing.
    changed: VecDeque<usize>,
}

impl<'a> Deref for Hosts<'a> {
    type Target = [NodeInfo<'a>];

    fn deref(&self) -> &Self::Target {
        &self.all
    }
}

impl<'a> Hosts<'a> {
    pub(super) fn new(all: Vec<NodeInfo<'a>>) -> Self {
        let mut hosts = Self { all, tree: Vec::new(), version: 0, changed: VecDeque::new() };
        hosts.rank_all();
        hosts
    }

    fn rank_all(&mut self) {
        self.tree = vec![Summary::default(); 2 * self.len().next_power_of_two()];
        (0..self.len()).for_each(|host| self.rank(host));
    }

    pub(super) fn version(&self) -> usize {
        self.version
    }

    /// The hosts that have changed, come or gone since a version. `None` if that is too long ago.
    pub(super) fn changed_since(&self, version: usize) -> Option<Vec<usize>> {
        let first = self.changed.len().checked_sub(self.version - version)?;
        let mut hosts: Vec<_> = self.changed.range(first..).copied().collect();
        hosts.sort_unstable();
        hosts.dedup();
        Some(hosts)
    }

    fn width(&self) -> usize {
        self.tree.len() / 2
    }

    fn rank(&mut self, host: usize) {
        self.version += 1;
        self.changed.push_back(host);
        if self.changed.len() > self.len() {
            self.changed.pop_front();
        }
        let (mut at, mut summary) =
            (self.width() + host, self.all.get(host).map(Summary::of).unwrap_or_default());
        while at > 0 && self.tree[at] != summary {
            self.tree[at] = summary;
            (at, summary) = (at / 2, summary.with(self.tree[at ^ 1]));
        }
    }

    /// The only way to change a host, so that its rank is never stale.
    pub(super) fn change<T>(
        &mut self,
        host: usize,
        change: impl FnOnce(&mut NodeInfo<'a>) -> T,
    ) -> T {
        let result = change(&mut self.all[host]);
        self.all[host].rate();
        self.rank(host);
        result
    }

    pub(super) fn push(&mut self, host: NodeInfo<'a>) {
        self.all.push(host);
        if self.len() > self.width() {
            self.rank_all();
        } else {
            self.rank(self.len() - 1);
        }
    }

    /// Takes away the last, if there are more than `kept`.
    pub(super) fn pop_beyond(&mut self, kept: usize) -> Option<NodeInfo<'a>> {
        let host = (self.len() > kept).then(|| self.all.pop())??;
        self.rank(self.len());
        Some(host)
    }

    pub(super) fn have_placeholders(&self) -> bool {
        self.tree[1].has_placeholders
    }

    /// The host with the most appeal that the pod fits on.
    pub(super) fn best(&self, search: &Search<'_>) -> Option<usize> {
        let (wanted, mut found) =
            ([search.requests.get("cpu"), search.requests.get("memory"), 1], None);
        let hope = |at: usize| {
            let Summary { open, lasting, .. } = self.tree[at];
            let most = if search.avoids_due_nodes { lasting } else { open }?;
            let first = (at << (self.width().ilog2() - at.ilog2())) - self.width();
            let has_room =
                wanted.iter().zip(most.room).all(|(wanted, room)| *wanted <= room.max(0));
            has_room.then(|| (most.appeal.saturating_add(search.most_bonus), Reverse(first)))
        };
        let mut ranges: Vec<(Rank, usize)> = vec![(hope(1), 1)];
        while let Some((most, at)) = ranges.pop() {
            if most <= found {
                continue;
            }
            if let Some(host) = at.checked_sub(self.width()) {
                let rank =
                    Some((self[host].appeal.saturating_add((search.bonus)(host)), Reverse(host)));
                if rank > found && (search.fits)(host) {
                    found = rank;
                }
            } else {
                let [left, right] = [2 * at, 2 * at + 1].map(|it| (hope(it), it));
                ranges.extend([left.min(right), left.max(right)]);
            }
        }
        found.map(|(_, Reverse(host))| host)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use fastrand::Rng;

    use super::*;
    use crate::model::Node;

    fn resources(cpu: i64, memory: i64, pods: i64) -> Resources {
        BTreeMap::from([("cpu".into(), cpu), ("memory".into(), memory), (PODS.clone(), pods)])
            .into()
    }

    #[test]
    fn the_best_host_is_the_one_that_trying_them_all_finds() {
        let node = Node { allocatable: resources(4, 4, 4), is_ready: true, ..Node::default() };
        let (mut random, mut hosts, mut hits) = (Rng::with_seed(0), Hosts::new(Vec::new()), 0);
        for _ in 0..5000 {
            match random.u8(..100) {
                0..3 => hosts.push(NodeInfo::of(&node)),
                3 => drop(hosts.pop_beyond(0)),
                _ if hosts.is_empty() => {}
                _ => hosts.change(random.usize(..hosts.len()), |it| {
                    it.free = resources(random.i64(-1..5), random.i64(-1..5), random.i64(0..3));
                    [it.is_leaving, it.is_shut, it.is_due, it.is_to_be_replaced] =
                        [0; 4].map(|_| random.u8(..4) == 0);
                }),
            }
            let (requests, avoids_due_nodes) =
                (resources(random.i64(0..5), random.i64(0..5), 0), random.bool());
            let most_bonus = random.i64(0..2) * 500;
            let drawn: Vec<_> = hosts
                .iter()
                .map(|_| (random.bool(), random.i64(-most_bonus..=most_bonus)))
                .collect();
            let fits = |index: usize| {
                let it = &hosts[index];
                drawn[index].0
                    && !(it.is_leaving || it.is_shut || avoids_due_nodes && it.is_to_be_replaced)
                    && it.free.covers(&requests)
                    && it.free.get(&PODS) > 0
            };
            let bonus = |index: usize| drawn[index].1;
            let best = (0..hosts.len())
                .filter(|it| fits(*it))
                .min_by_key(|it| Reverse(hosts[*it].appeal + bonus(*it)));
            let search = Search {
                requests: &requests,
                avoids_due_nodes,
                bonus: &bonus,
                most_bonus,
                fits: &fits,
            };
            assert_eq!(hosts.best(&search), best);
            hits += usize::from(best.is_some());
        }
        assert!((1000..4900).contains(&hits), "{hits}");
    }
}
