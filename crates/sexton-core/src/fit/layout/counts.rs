//! How many of some pods each domain has.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Layout;
use super::index::{Memo, Pods, Region};

/// By the addresses of the pods and of the region, which the index keeps alive, until a pod moves.
pub(super) type CountsByKey = Memo<(*const [usize], *const Region, bool), Rc<Counts>>;

pub(super) struct Counts {
    pods: Pods,
    pub(super) region: Rc<Region>,
    /// A domain that is not here has none.
    by_domain: BTreeMap<usize, i64>,
    pub(super) least: i64,
    /// How many of the pods are not terminating, wherever they are.
    pub(super) staying: i64,
}

impl Region {
    pub(super) fn domain(&self, host: usize) -> Option<usize> {
        self.topology.of_host[host].filter(|_| self.hosts[host])
    }
}

impl Counts {
    pub(super) fn has(&self, pod: usize) -> bool {
        self.pods.binary_search(&pod).is_ok()
    }

    /// In a host's domain.
    pub(super) fn around(&self, host: usize) -> i64 {
        self.region.domain(host).and_then(|it| self.by_domain.get(&it)).copied().unwrap_or(0)
    }

    /// For each domain, but for a pod that is on a host.
    pub(super) fn by_domain(&self, without: Option<(usize, usize)>) -> Vec<i64> {
        let mut all = vec![0; self.region.topology.size];
        self.by_domain.iter().for_each(|(domain, count)| all[*domain] = *count);
        if let Some(own) =
            without.filter(|it| self.has(it.0)).and_then(|it| self.region.domain(it.1))
        {
            all[own] -= 1;
        }
        all
    }

    /// The same for each host's domain, or `None` if it has none.
    pub(super) fn by_host(
        &self,
        without: Option<(usize, usize)>,
    ) -> impl Iterator<Item = Option<i64>> {
        let all = self.by_domain(without);
        self.region.topology.of_host.iter().map(move |it| it.map(|domain| all[domain]))
    }
}

impl Layout<'_> {
    pub(super) fn count(
        &self,
        pods: &Pods,
        region: &Rc<Region>,
        with_terminating: bool,
    ) -> Rc<Counts> {
        self.counts.get((Rc::as_ptr(pods), Rc::as_ptr(region), with_terminating), || {
            let mut by_domain = BTreeMap::new();
            let counted =
                pods.iter().filter(|it| with_terminating || !self.pod(**it).is_terminating);
            for domain in counted.filter_map(|it| region.domain(self.place(*it)?)) {
                *by_domain.entry(domain).or_default() += 1;
            }
            let least =
                by_domain.values().min().filter(|_| by_domain.len() == region.size).copied();
            let staying = number(pods.iter().filter(|it| !self.pod(**it).is_terminating).count());
            let (pods, region) = (Rc::clone(pods), Rc::clone(region));
            Rc::new(Counts { pods, region, by_domain, least: least.unwrap_or(0), staying })
        })
    }

    /// A pod with its host, to leave it out of counts.
    pub(super) fn itself(&self, pod: usize) -> Option<(usize, usize)> {
        Some((pod, self.place(pod)?))
    }
}

pub(super) fn number(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
