//! Choosing new nodes for pods that fit nowhere.
//!
//! `packing` proposes, knowing only sizes and which pods cannot share a node. The simulator then
//! places each pod by every filter, and one that it refuses gets a node of its own.

use std::collections::{BTreeSet, HashMap};

use typed_arena::Arena;

use super::host::PODS;
use super::packing::{Class, Kind, pack};
use super::{Attempt, Blueprint, PodInfo, Simulator, Stocks};
use crate::model::{HOSTNAME_LABEL, Needs, Node};
use crate::text::Text;

/// A kind of node, and what one costs.
pub(crate) type Choice<'a> = (&'a Blueprint, u64);

/// One new node, as a place among the choices, and its pods.
pub(crate) type Provisioned = (usize, Vec<usize>);

/// Pods that are alike, and the choices that they can go to.
struct Lot {
    pods: Vec<usize>,
    allowed: Vec<bool>,
}

/// The labels other than the host name by which its place depends on other pods'.
fn wide_keys(needs: &Needs) -> BTreeSet<&Text> {
    let terms = needs.affinity.iter().chain(&needs.anti_affinity).map(|it| &it.topology_key);
    let keys = terms.chain(needs.spread.iter().map(|it| &it.topology_key));
    keys.filter(|key| *key != HOSTNAME_LABEL).collect()
}

impl<'a> Simulator<'a> {
    /// Adds the cheapest nodes that it can find for `pods`, and takes them from `stocks`.
    pub(crate) fn provision(
        &mut self,
        mut pods: Vec<usize>,
        choices: &[Choice<'a>],
        stocks: &mut Stocks,
        arena: &'a Arena<Node>,
    ) -> (Vec<Provisioned>, Attempt) {
        self.sort_largest_first(&mut pods);
        let first = self.hosts.len();
        let before = pods.iter().map(|it| (*it, self.pod_infos[*it].1)).collect();
        for pod in &pods {
            self.put(*pod, None);
        }
        let lots = self.lots(&pods, choices, stocks, arena);
        let names = pods.iter().flat_map(|it| self.pod_info(*it).needs.requests.iter());
        let names: BTreeSet<_> = names.map(|(name, _)| name).chain([&PODS]).collect();
        let kinds = choices.iter().map(|(blueprint, cost)| Kind {
            room: names.iter().map(|name| blueprint.node.allocatable.get(name)).collect(),
            cost: *cost,
            draws: &blueprint.draws,
        });
        let bins = pack(
            &kinds.collect::<Vec<_>>(),
            &self.classes(&lots, &names),
            stocks,
            self.is_sketching,
        );

        let (mut built, mut places) = (Vec::new(), HashMap::new());
        let mut queues: Vec<_> = lots.iter().map(|lot| lot.pods.iter()).collect();
        for bin in bins {
            let host = self.build(choices[bin.kind].0, arena);
            built.push(bin.kind);
            for (lot, count) in bin.load {
                places.extend(queues[lot].by_ref().take(count).map(|pod| (*pod, host)));
            }
        }
        pods.retain(|pod| places.get(pod).and_then(|it| self.assume_on(*pod, [*it])).is_none());
        let mut hopeless: Option<&PodInfo> = None;
        for pod in pods {
            let is_placed = hopeless.is_none_or(|it| !it.is_like(self.pod_info(pod)))
                && (self.assume_on(pod, first..self.hosts.len()).is_some()
                    || self
                        .build_for(pod, choices, stocks, arena)
                        .map(|it| built.push(it))
                        .is_some());
            hopeless = (!is_placed).then(|| self.pod_info(pod));
        }
        let all = built.into_iter().zip(self.hosts[first..].iter().map(|it| it.residents.clone()));
        let (used, empty): (Vec<_>, Vec<_>) = all.partition(|(_, pods)| !pods.is_empty());
        for (choice, _) in &empty {
            stocks.put_back(&choices[*choice].0.draws);
        }
        (used, Attempt { before, built: Some(first), ..Attempt::default() })
    }

    /// Tries each pod on an empty node of every kind. One whose place depends on others' by zone or
    /// the like is given its zone now, with a node to itself, so that the next sees it there.
    fn lots(
        &mut self,
        pods: &[usize],
        choices: &[Choice<'a>],
        stocks: &Stocks,
        arena: &'a Arena<Node>,
    ) -> Vec<Lot> {
        let first = self.hosts.len();
        let probes = choices
            .iter()
            .map(|(it, _)| stocks.lack(&it.draws).is_none().then(|| self.build(it, arena)));
        let probes: Vec<_> = probes.collect();
        let (mut lots, mut known) = (Vec::<Lot>::new(), HashMap::new());
        for &pod in pods {
            let pod_info = self.pod_info(pod);
            let keys = wide_keys(&pod_info.needs);
            let is_like =
                |lot: &&mut Lot| keys.is_empty() && self.pod_info(lot.pods[0]).is_like(pod_info);
            if let Some(lot) = lots.last_mut().filter(is_like) {
                lot.pods.push(pod);
                continue;
            }
            let Ok(mut allowed) = self.test_for(pod_info).map(|test| {
                probes
                    .iter()
                    .map(|it| it.is_some_and(|host| test(host).is_none()))
                    .collect::<Vec<_>>()
            }) else {
                continue;
            };
            let passed = choices.iter().zip(&allowed).filter(|(_, it)| **it && !keys.is_empty());
            if let Some((&(cheapest, _), _)) = passed.min_by_key(|((_, cost), _)| *cost) {
                let place = |it: &'a Blueprint| keys.iter().map(|key| it.node.meta.labels.get(key));
                for ((other, _), allowed) in choices.iter().zip(&mut allowed) {
                    *allowed &= place(other).eq(place(cheapest));
                }
                let host = self.build(cheapest, arena);
                self.put(pod, Some(host));
            }
            let likeness =
                (&pod_info.key.namespace, &pod_info.needs, &pod_info.labels, allowed.clone());
            let lot = *known.entry(likeness).or_insert(lots.len());
            match lots.get_mut(lot) {
                Some(lot) => lot.pods.push(pod),
                None => lots.push(Lot { pods: vec![pod], allowed }),
            }
        }
        for pod in pods {
            self.put(*pod, None);
        }
        self.demolish(first);
        lots
    }

    fn classes(&self, lots: &[Lot], names: &BTreeSet<&Text>) -> Vec<Class> {
        let examples: Vec<_> = lots.iter().map(|lot| self.pod_info(lot.pods[0])).collect();
        let mut clashes = vec![BTreeSet::new(); lots.len()];
        for (index, pod) in examples.iter().enumerate() {
            let Needs { host_ports, anti_affinity, spread, .. } = &*pod.needs;
            let minds = !(host_ports.is_empty() && anti_affinity.is_empty() && spread.is_empty());
            for (other, theirs) in examples.iter().enumerate().take_while(|_| minds) {
                if self.most_beside(pod, theirs) == 1 {
                    clashes[index].insert(other);
                    clashes[other].insert(index);
                }
            }
        }
        let classes = lots.iter().zip(examples).zip(clashes).map(|((lot, pod), clashes)| Class {
            size: (names.iter())
                .map(|name| if **name == PODS { 1 } else { pod.needs.requests.get(name) })
                .collect(),
            count: lot.pods.len(),
            allowed: lot.allowed.clone(),
            most: self.most_beside(pod, pod),
            clashes: clashes.into_iter().collect(),
        });
        classes.collect()
    }

    /// How many pods like `other` a new node can have if it has `pod`, counting that as one.
    fn most_beside(&self, pod: &PodInfo, other: &PodInfo) -> usize {
        let Needs { host_ports, anti_affinity, spread, .. } = &*pod.needs;
        let theirs = &other.needs.host_ports;
        let mut terms = anti_affinity.iter().filter(|it| it.topology_key == HOSTNAME_LABEL);
        if host_ports.iter().any(|own| theirs.iter().any(|it| own.clashes_with(it)))
            || terms.any(|term| term.selects(other, self.namespaces) != Ok(false))
        {
            return 1;
        }
        let counting = spread.iter().filter(|it| {
            it.topology_key == HOSTNAME_LABEL
                && pod.key.namespace == other.key.namespace
                && it.selector.as_ref().is_some_and(|it| it.matches(&other.labels))
        });
        counting.map(|it| it.max_skew.max(1)).min().unwrap_or(usize::MAX)
    }

    /// Adds the cheapest node that takes this pod, and gives its place among the choices.
    fn build_for(
        &mut self,
        pod: usize,
        choices: &[Choice<'a>],
        stocks: &mut Stocks,
        arena: &'a Arena<Node>,
    ) -> Option<usize> {
        let needs = &self.pod_info(pod).needs;
        let mut order: Vec<_> = (0..choices.len()).collect();
        order.retain(|it| {
            let Blueprint { node, draws, .. } = choices[*it].0;
            node.allocatable.covers(&needs.requests) && stocks.lack(draws).is_none()
        });
        order.sort_by_key(|it| choices[*it].1);
        let choice = order.into_iter().find(|choice| {
            let host = self.build(choices[*choice].0, arena);
            self.assume_on(pod, [host]).ok_or_else(|| self.demolish(host)).is_ok()
        })?;
        stocks.take(&choices[choice].0.draws);
        Some(choice)
    }
}
