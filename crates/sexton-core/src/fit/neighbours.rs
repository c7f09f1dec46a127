//! The constraints that depend on where other pods are: affinity, anti-affinity and spread.

use std::collections::{HashMap, HashSet};

use super::host::NodeInfo;
use super::simulator::Simulator;
use super::{Obstacle, PodInfo};
use crate::model::{Labels, Node, PodTerm, Spread};
use crate::text::Text;

/// A label and one of its values: the nodes that count as one place.
type Domain<'a> = (&'a str, &'a Text);

/// What the other pods mean for one pod, worked out once for all nodes.
pub(super) struct Neighbours<'a> {
    pod_info: &'a PodInfo,
    /// Where its affinity is met.
    attracting: HashSet<Domain<'a>>,
    /// No pod is like the ones that it wants to be near, but it is, so it may start anywhere.
    is_first: bool,
    /// Where its anti-affinity, or another pod's, shuts it out.
    repelling: HashSet<Domain<'a>>,
    /// One for each spread constraint.
    crowding: Vec<Crowding<'a>>,
}

fn domain<'a>(node: &'a Node, key: &'a str) -> Option<Domain<'a>> {
    Some((key, node.meta.labels.get(key)?))
}

impl<'a> Neighbours<'a> {
    /// With `with_leaving`, the pods that are yet to be moved off leaving nodes are still there.
    ///
    /// An `Err` names a namespace whose labels it would have to know.
    pub(super) fn of(
        pod_info: &'a PodInfo,
        cluster: &Simulator<'a>,
        with_leaving: bool,
    ) -> Result<Self, Text> {
        let needs = &*pod_info.needs;
        let selects = |term: &PodTerm, pod: &PodInfo| term.selects(pod, cluster.namespaces);
        let selects_all = |pod: &PodInfo| {
            needs.affinity.iter().try_fold(!needs.affinity.is_empty(), |all, it| {
                Ok::<_, Text>(all && selects(it, pod)?)
            })
        };
        let (mut attracting, mut repelling, mut has_kin) = (HashSet::new(), HashSet::new(), false);
        for cohort in cluster.cohorts.around(pod_info) {
            let other = cohort.example;
            let mut keys = Vec::new();
            for (terms, target) in
                [(&needs.anti_affinity, other), (&other.needs.anti_affinity, pod_info)]
            {
                for term in terms {
                    keys.extend(selects(term, target)?.then_some(term.topology_key.as_str()));
                }
            }
            let attracts = selects_all(other)?;
            let is_relevant = attracts || !keys.is_empty();
            for (pod, host) in cluster.placed(cohort, with_leaving).take_while(|_| is_relevant) {
                repelling.extend(keys.iter().filter_map(|key| domain(host.node, key)));
                let terms = needs.affinity.iter().filter(|_| attracts);
                for near in terms.filter_map(|term| domain(host.node, &term.topology_key)) {
                    has_kin = true;
                    // One that is about to go is nothing to stay near.
                    attracting.extend((!pod.is_terminating && !host.is_leaving).then_some(near));
                }
            }
        }
        let is_first = !has_kin && selects_all(pod_info)?;
        let crowding =
            needs.spread.iter().map(|it| Crowding::of(it, pod_info, cluster, with_leaving));
        Ok(Self { pod_info, attracting, is_first, repelling, crowding: crowding.collect() })
    }

    pub(super) fn obstacle(&self, node: &Node) -> Option<Obstacle> {
        let (needs, labels) = (&self.pod_info.needs, &node.meta.labels);
        let is_met = |key: &Text| {
            domain(node, key).is_some_and(|it| self.is_first || self.attracting.contains(&it))
        };
        if let Some(term) = needs.affinity.iter().find(|term| !is_met(&term.topology_key)) {
            return Some(Obstacle::PodAffinity(term.topology_key.clone()));
        }
        let mut places = labels.iter().take_while(|_| !self.repelling.is_empty());
        if let Some((key, _)) =
            places.find(|(key, value)| self.repelling.contains(&(key.as_str(), value)))
        {
            return Some(Obstacle::PodAntiAffinity(key.clone()));
        }
        let mut spread = needs.spread.iter().map(|it| &it.topology_key).zip(&self.crowding);
        let closed =
            spread.find(|(key, crowding)| labels.get(key).is_none_or(|it| !crowding.is_open(it)));
        closed.map(|(key, _)| Obstacle::TopologySpread(key.clone()))
    }
}

/// How full each domain of one spread constraint is.
struct Crowding<'a> {
    /// A domain that is not here has no pod.
    counts: HashMap<&'a Text, usize>,
    /// The most that a domain may have, and still take this pod. `None` if none can.
    most: Option<usize>,
}

impl<'a> Crowding<'a> {
    /// A leaving node is still a domain while it drains, with fewer and fewer pods in it. So a
    /// spread by host name holds its pods back until the node has gone, unless it honours taints.
    fn of(
        spread: &'a Spread,
        pod_info: &PodInfo,
        cluster: &Simulator<'a>,
        with_leaving: bool,
    ) -> Self {
        let needs = &pod_info.needs;
        let value = |host: &NodeInfo<'a>| {
            let node = host.node;
            let counts =
                needs.spread.iter().all(|it| node.meta.labels.get(&it.topology_key).is_some())
                    && (!spread.honours_affinity || needs.allows(&node.meta))
                    && (!spread.honours_taints || host.is_tolerated_for_now(needs));
            node.meta.labels.get(&spread.topology_key).filter(|_| counts)
        };
        let mut counts = HashMap::new();
        // The scheduler counts nothing for a selector that takes everything.
        let selector = spread.selector.as_ref().filter(|it| !it.0.is_empty());
        let namespace = &pod_info.key.namespace;
        for cohort in selector.into_iter().flat_map(|it| cluster.cohorts.matching(namespace, it)) {
            let staying =
                cluster.placed(cohort, with_leaving).filter(|(pod, _)| !pod.is_terminating);
            for value in staying.filter_map(|(_, host)| value(host)) {
                *counts.entry(value).or_default() += 1;
            }
        }
        let is_empty = |name: &Text| !counts.contains_key(name);
        let has_an_empty_one =
            cluster.has_a_host_by(&spread.topology_key, is_empty, |it| value(it).is_some());
        let is_even = !has_an_empty_one && counts.len() >= spread.min_domains;
        let least = counts.values().min().copied().filter(|_| is_even).unwrap_or(0);
        let own =
            usize::from(spread.selector.as_ref().is_some_and(|it| it.matches(&pod_info.labels)));
        Self { counts, most: least.saturating_add(spread.max_skew).checked_sub(own) }
    }

    fn is_open(&self, domain: &Text) -> bool {
        Some(self.counts.get(domain).copied().unwrap_or(0)) <= self.most
    }
}

impl PodTerm {
    pub(super) fn selects(
        &self,
        pod: &PodInfo,
        namespaces: &HashMap<Text, Labels>,
    ) -> Result<bool, Text> {
        let namespace = &pod.key.namespace;
        match &self.namespace_selector {
            _ if self.selector.as_ref().is_none_or(|it| !it.matches(&pod.labels)) => Ok(false),
            _ if self.namespaces.contains(namespace) => Ok(true),
            None => Ok(false),
            Some(all) if all.0.is_empty() => Ok(true),
            Some(selector) => {
                namespaces.get(namespace).map(|it| selector.matches(it)).ok_or(namespace.clone())
            }
        }
    }
}
