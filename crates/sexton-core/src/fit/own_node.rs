//! Whether a pod's affinity and spread surely let its replacement onto the pod's own node.
//!
//! This looks only at the pods that they name, where a simulator is built from all. So it may say
//! no to what the simulator allows, and never the reverse.

use std::collections::HashMap;

use super::Fleet;
use crate::model::{Cluster, Needs, Node, Pod, PodTerm, Spread, marks, taken};
use crate::text::Text;

pub(crate) struct OwnNode<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) fleet: &'a Fleet,
    pub(crate) pod: &'a Pod,
    pub(crate) needs: &'a Needs,
    pub(crate) node: &'a Node,
}

impl<'a> OwnNode<'a> {
    pub(crate) fn is_surely_open(&self) -> bool {
        self.meets_affinity() && self.needs.spread.iter().all(|it| self.meets(it) == Some(true))
    }

    fn others_in(&self, namespace: &Text) -> impl Iterator<Item = &'a Pod> + use<'a> {
        let own = &self.pod.uid;
        let all = self.cluster.pods_in(namespace).map(AsRef::as_ref);
        all.filter(move |it: &&Pod| it.uid != *own && it.is_active())
    }

    /// A pod's node, unless it has none yet or is about to lose it.
    fn lasting_node(&self, pod: &Pod) -> Option<&'a Node> {
        let node = self.fleet.nodes.get(pod.node.as_ref()?)?;
        (!marks::is_marked(node) && !taken::is_emptied_by_another(node)).then_some(node)
    }

    fn meets_affinity(&self) -> bool {
        let Some(first) = self.needs.affinity.first() else { return true };
        let is_near = |term: &PodTerm, other: &Pod| {
            let domain = |node: &'a Node| node.meta.labels.get(&term.topology_key);
            term.namespaces.contains(&other.namespace)
                && term.selector.as_ref().is_some_and(|it| it.matches(&other.labels))
                && self
                    .lasting_node(other)
                    .and_then(domain)
                    .is_some_and(|it| domain(self.node) == Some(it))
        };
        let mut others = first.namespaces.iter().flat_map(|it| self.others_in(it));
        others.any(|other| self.needs.affinity.iter().all(|term| is_near(term, other)))
    }

    /// `None` if a pod that it selects is on the move, or may not be counted.
    fn meets(&self, spread: &Spread) -> Option<bool> {
        let domain = |node: &'a Node| node.meta.labels.get(&spread.topology_key);
        let is_counted = |node: &&Node| {
            self.needs.suits(node)
                && self
                    .needs
                    .spread
                    .iter()
                    .all(|it| node.meta.labels.get(&it.topology_key).is_some())
        };
        let selector = spread.selector.as_ref().filter(|it| !it.0.is_empty())?;
        let mut counts = HashMap::from([(domain(self.node)?, 0)]);
        for other in self.others_in(&self.pod.namespace).filter(|it| selector.matches(&it.labels)) {
            *counts.entry(domain(self.lasting_node(other).filter(is_counted)?)?).or_default() += 1;
        }
        let is_in_an_empty_one = |node: &'a Node| {
            domain(node).is_some_and(|it| !counts.contains_key(it))
                && (!spread.honours_affinity || self.needs.allows(&node.meta))
        };
        let (own, least) = (counts[domain(self.node)?], counts.values().min()?);
        let is_even = || {
            counts.len() >= spread.min_domains
                && !self.fleet.nodes.values().any(|it| is_in_an_empty_one(it))
        };
        Some(own < spread.max_skew || own - least < spread.max_skew && is_even())
    }
}
