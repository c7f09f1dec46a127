//! How unbalanced a cluster is. This shares no code with Sexton.

use std::collections::BTreeSet;

use super::cluster::{App, Cluster, NODE_MILLICORES, Node, Places, Wish};

/// In percent of a node's CPU.
pub(super) const LIMIT: i64 = 70;

#[derive(Default, Clone, Copy)]
pub(super) struct Balance {
    /// Pods that break a taint, a required affinity or anti-affinity, or a spread that is required.
    pub(super) broken: usize,
    /// Pods that miss a preference or a soft spread, or that are over their node's share of replicas.
    pub(super) unmet: usize,
    pub(super) overloaded: usize,
    /// What those are over by, in millicores.
    excess: i64,
}

impl Balance {
    /// Broken constraints count first, then unmet preferences, and then overload.
    pub(super) fn beats(self, other: Self) -> bool {
        let changes = [
            self.broken.cmp(&other.broken),
            self.unmet.cmp(&other.unmet),
            self.excess.cmp(&other.excess),
        ];
        changes.into_iter().find(|it| it.is_ne()).is_some_and(std::cmp::Ordering::is_lt)
    }
}

fn counts(places: &[usize], domains: usize, domain: impl Fn(usize) -> usize) -> Vec<usize> {
    let mut counts = vec![0; domains];
    for place in places {
        counts[domain(*place)] += 1;
    }
    counts
}

impl Cluster {
    pub(super) fn balance(&self, places: &Places) -> Balance {
        let (mut balance, mut used) = (Balance::default(), vec![0; self.nodes.len()]);
        for (app, places) in self.apps.iter().zip(places) {
            for place in places {
                used[*place] += app.millicores;
            }
            let (broken, unmet) = self.faults(app, places);
            (balance.broken, balance.unmet) = (balance.broken + broken, balance.unmet + unmet);
        }
        let over = used.iter().map(|it| it - NODE_MILLICORES * LIMIT / 100).filter(|it| *it > 0);
        Balance { overloaded: over.clone().count(), excess: over.sum(), ..balance }
    }

    fn faults(&self, app: &App, places: &[usize]) -> (usize, usize) {
        let on =
            |test: fn(&Node) -> bool| places.iter().filter(|it| test(&self.nodes[**it])).count();
        let zones = counts(places, 3, |it| self.nodes[it].zone);
        let skew: usize =
            zones.iter().map(|it| it.saturating_sub(zones.iter().min().unwrap_or(&0) + 1)).sum();
        let open = self
            .nodes
            .iter()
            .filter(|it| !it.is_tainted && (app.wish != Wish::FastDisk || it.has_a_fast_disk))
            .count();
        let share = places.len().div_ceil(open.max(1));
        let duplicates: usize = counts(places, self.nodes.len(), |it| it)
            .iter()
            .map(|it| it.saturating_sub(share))
            .sum();
        let (broken, unmet) = match app.wish {
            Wish::None => (0, 0),
            Wish::FastDisk => (on(|it| !it.has_a_fast_disk), 0),
            Wish::Spot => (0, on(|it| !it.is_spot)),
            Wish::Apart => (places.len() - places.iter().collect::<BTreeSet<_>>().len(), 0),
            Wish::Zones => (skew, 0),
            Wish::SoftZones => (0, skew),
        };
        (broken + on(|it| it.is_tainted), unmet + duplicates)
    }
}
