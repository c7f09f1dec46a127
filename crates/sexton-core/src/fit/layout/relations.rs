//! The affinities between pods that the scheduler weighs, in both directions.

use std::collections::{HashMap, HashSet};

use super::Layout;
use super::index::{Index, Pods};
use crate::model::{PodTerm, Spread};

/// What a running pod's required affinity for a new one weighs.
const REQUIRED_WEIGHT: i64 = 1;

/// Some pods that draw one pod to their domains or, with a negative weight, repel it.
#[derive(Clone)]
pub(super) struct Relation<'a> {
    pub(super) weight: i64,
    pub(super) pods: Pods,
    pub(super) term: &'a PodTerm,
    /// The term is theirs, and they require it.
    pub(super) is_required: bool,
}

/// A pod, one of its spread constraints, and all that it has of that kind.
pub(super) type Counter<'a> = (usize, &'a Spread, &'a [Spread]);

impl<'a> Index<'a> {
    /// The spread constraints that count a pod, each once.
    pub(super) fn counters(&self, pod: usize) -> &[Counter<'a>] {
        let counters = self.counters.get_or_init(|| {
            let (mut all, mut seen) = (vec![Vec::new(); self.pod_infos.len()], HashSet::new());
            for (holder, pod) in
                self.pod_infos.iter().copied().enumerate().filter(|it| !it.1.is_terminating)
            {
                for list in [&pod.needs.spread, &pod.needs.preferences.spread] {
                    for spread in list.iter().filter(|it| seen.insert((&pod.key.namespace, *it))) {
                        self.counted_by(spread, pod)
                            .iter()
                            .for_each(|it| all[*it].push((holder, spread, list.as_slice())));
                    }
                }
            }
            all
        });
        &counters[pod]
    }

    pub(super) fn own_relations(&self, pod: usize) -> impl Iterator<Item = Relation<'a>> {
        self.pod_infos[pod].needs.preferences.pods.iter().map(|(weight, term)| Relation {
            weight: *weight,
            pods: self.selected_by(term),
            term,
            is_required: false,
        })
    }

    /// Its own, and those of the pods whose terms select it.
    pub(super) fn relations(&self, pod: usize) -> impl Iterator<Item = Relation<'a>> {
        let aimed_at = self.aimed_at.get_or_init(|| {
            let mut holders = HashMap::<_, Vec<_>>::new();
            for (index, pod) in self.pod_infos.iter().enumerate() {
                let preferred = pod.needs.preferences.pods.iter().map(|it| (it.0, &it.1, false));
                let required = pod.needs.affinity.iter().map(|it| (REQUIRED_WEIGHT, it, true));
                preferred.chain(required).for_each(|it| holders.entry(it).or_default().push(index));
            }
            let mut all = vec![Vec::new(); self.pod_infos.len()];
            for ((weight, term, is_required), pods) in holders {
                let relation = Relation { weight, pods: pods.into(), term, is_required };
                self.selected_by(term).iter().for_each(|it| all[*it].push(relation.clone()));
            }
            all
        });
        self.own_relations(pod).chain(aimed_at[pod].iter().cloned())
    }
}

impl<'a> Layout<'a> {
    /// What the wanted relations of a pod weigh on each host. `None` if it has none.
    pub(super) fn pull(
        &self,
        pod: usize,
        is_wanted: impl Fn(&Relation<'a>) -> bool,
        with_terminating: bool,
        without: Option<(usize, usize)>,
    ) -> Option<Vec<i64>> {
        let mut all = None;
        for Relation { weight, pods, term, .. } in self.index.relations(pod).filter(is_wanted) {
            let counts =
                self.count(&pods, &self.index.everywhere(&term.topology_key), with_terminating);
            let sums = all.get_or_insert_with(|| vec![0; self.hosts()]);
            for (sum, count) in sums.iter_mut().zip(counts.by_host(without)) {
                *sum += weight * count.unwrap_or(0);
            }
        }
        all
    }

    /// The weight of preferred anti-affinity that would be broken with a pod on each host.
    pub(super) fn repulsion(&self, pod: usize) -> Option<Vec<i64>> {
        let pull = self.pull(pod, |it| it.weight < 0, false, self.itself(pod))?;
        Some(pull.into_iter().map(|it| -it).collect())
    }

    /// Whether a host's domain has any of these pods, but for this one.
    pub(super) fn is_beside(
        &self,
        pod: usize,
        host: usize,
        pods: &Pods,
        term: &'a PodTerm,
    ) -> bool {
        let counts = self.count(pods, &self.index.everywhere(&term.topology_key), false);
        counts.around(host) > i64::from(counts.has(pod))
    }
}
