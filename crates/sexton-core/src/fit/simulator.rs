//! A cluster in which pods can be moved.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::host::{NodeInfo, PODS};
use super::neighbours::Cohort;
use super::{Opinion, PodInfo, Standing, Storage};
use crate::model::{Labels, Node, PodKey, Resources, Spread};
use crate::text::Text;

/// What a node has of a resource that only an extender counts.
pub(crate) const UNCOUNTED: i64 = i64::MAX / 2;

/// The hosts that have each value of one label.
pub(super) type Domains<'a> = BTreeMap<&'a Text, Vec<usize>>;

/// The cluster as it would be after the moves made so far.
#[derive(Debug, Clone)]
pub struct Simulator<'a> {
    /// The nodes that exist, by name, and then those that do not.
    pub(super) hosts: Vec<NodeInfo<'a>>,
    pub(super) real: usize,
    /// No pod may go to a node that is due to be replaced.
    pub(crate) avoids_due_nodes: bool,
    /// New nodes are chosen quickly, since all that is asked is whether there are any.
    pub(crate) is_sketching: bool,
    pub(super) opinions: HashMap<&'a PodKey, &'a Opinion>,
    /// The resources that the scheduler leaves to extenders.
    pub(super) ignored: &'a [Text],
    pub(super) namespaces: &'a HashMap<Text, Labels>,
    pub(super) storage: &'a Storage,
    /// Each pod, with the host that it is on.
    pub(super) pod_infos: Vec<(&'a PodInfo, Option<usize>)>,
    /// The moved pods whose places depend on where other pods are.
    pub(super) dependants: BTreeSet<usize>,
    /// While those are moved again: the successors that are shut to all but them.
    pub(super) places: HashMap<usize, usize>,
    /// One of each run of alike pods that are waiting for a node and fit on none.
    pub(super) unplaced: Vec<usize>,
    cohorts: BTreeMap<&'a Text, Vec<Cohort<'a>>>,
    /// The cohorts that have anti-affinity, as places in `cohorts`, by the namespace that it is
    /// aimed at. `None` is any.
    repellent: HashMap<Option<&'a Text>, BTreeSet<(&'a Text, usize)>>,
    /// By label.
    pub(super) domains: HashMap<&'a Text, Domains<'a>>,
    pub(super) claimants: HashMap<&'a PodKey, Vec<usize>>,
}

fn domains_of<'a>(hosts: &[NodeInfo<'a>], key: &str) -> Domains<'a> {
    let mut domains = Domains::new();
    for (index, host) in hosts.iter().enumerate() {
        if let Some(value) = host.node.meta.labels.get(key) {
            domains.entry(value).or_default().push(index);
        }
    }
    domains
}

impl<'a> Simulator<'a> {
    /// Starts from where the pods are. A node that has Sexton's taint is leaving already.
    pub(super) fn new(
        nodes: impl IntoIterator<Item = &'a Node>,
        pod_infos: impl IntoIterator<Item = &'a PodInfo>,
        storage: &'a Storage,
        namespaces: &'a HashMap<Text, Labels>,
    ) -> Self {
        let mut hosts: Vec<_> = nodes.into_iter().map(NodeInfo::of).collect();
        hosts.sort_by_key(|host| &host.node.meta.name);
        let (cohorts, repellent, domains, claimants, dependants, unplaced) = Default::default();
        let mut simulator = Self {
            real: hosts.len(),
            avoids_due_nodes: false,
            is_sketching: false,
            opinions: HashMap::new(),
            ignored: &[],
            hosts,
            namespaces,
            storage,
            pod_infos: Vec::new(),
            dependants,
            places: HashMap::new(),
            unplaced,
            cohorts,
            repellent,
            domains,
            claimants,
        };
        let mut known: HashMap<(&Text, &Labels), usize> = HashMap::new();
        for (index, pod_info) in pod_infos.into_iter().enumerate() {
            let namespace = &pod_info.key.namespace;
            let cohorts = simulator.cohorts.entry(namespace).or_default();
            let is_alike = |it: &usize| {
                cohorts[*it].example.needs.anti_affinity == pod_info.needs.anti_affinity
            };
            let cohort = known
                .get(&(namespace, &pod_info.labels))
                .copied()
                .filter(is_alike)
                .unwrap_or(cohorts.len());
            if cohort == cohorts.len() {
                cohorts.push(Cohort { example: pod_info, members: Vec::new() });
                known.insert((namespace, &pod_info.labels), cohort);
                for term in &pod_info.needs.anti_affinity {
                    let any = term.namespace_selector.is_some().then_some(None);
                    for aim in term.namespaces.iter().map(Some).chain(any) {
                        simulator.repellent.entry(aim).or_default().insert((namespace, cohort));
                    }
                }
            }
            cohorts[cohort].members.push(index);
            for mount in storage.mounts(pod_info).flatten() {
                simulator.claimants.entry(mount.key).or_default().push(index);
            }
            for Spread { topology_key, .. } in &pod_info.needs.spread {
                simulator
                    .domains
                    .entry(topology_key)
                    .or_insert_with(|| domains_of(&simulator.hosts, topology_key));
            }
            simulator.pod_infos.push((pod_info, None));
            simulator.put(index, pod_info.node.as_ref().and_then(|node| simulator.host_of(node)));
        }
        simulator
    }

    /// Holds pods to what extenders have said of them. Of the `ignored` resources, a kubelet still
    /// counts those that its node lists.
    pub(crate) fn heed(&mut self, opinions: HashMap<&'a PodKey, &'a Opinion>, ignored: &'a [Text]) {
        (self.opinions, self.ignored) = (opinions, ignored);
        for host in &mut self.hosts {
            for name in ignored.iter().filter(|it| host.node.allocatable.get(it) == 0) {
                host.free.set(name, UNCOUNTED);
            }
        }
    }

    pub(crate) fn pod_info(&self, index: usize) -> &'a PodInfo {
        self.pod_infos[index].0
    }

    pub(super) fn host_of(&self, node: &str) -> Option<usize> {
        self.hosts[..self.real].binary_search_by_key(&node, |host| &host.node.meta.name).ok()
    }

    /// The host that a pod is bound to.
    pub(super) fn home_of(&self, pod_info: &PodInfo) -> Option<&NodeInfo<'a>> {
        Some(&self.hosts[self.host_of(pod_info.node.as_ref()?)?])
    }

    /// Takes a pod off its host, if it is on one, and puts it on this.
    pub(super) fn put(&mut self, index: usize, to: Option<usize>) {
        let (pod_info, from) = self.pod_infos[index];
        self.pod_infos[index].1 = to;
        let is_away =
            to.is_some_and(|to| pod_info.node.as_ref() != Some(&self.hosts[to].node.meta.name));
        if is_away && !(pod_info.needs.affinity.is_empty() && pod_info.needs.spread.is_empty()) {
            self.dependants.insert(index);
        } else {
            self.dependants.remove(&index);
        }
        for (host, arrives) in [(from, false), (to, true)] {
            let Some(host) = host.map(|host| &mut self.hosts[host]) else { continue };

            host.free.set(&PODS, host.free.get(&PODS) + if arrives { -1 } else { 1 });
            if pod_info.standing == Standing::Placeholder {
                host.yielded.set(&PODS, host.yielded.get(&PODS) + if arrives { 1 } else { -1 });
                let change = if arrives { Resources::add } else { Resources::subtract };
                change(&mut host.yielded, &pod_info.needs.requests);
            }
            if arrives {
                host.free.subtract(&pod_info.needs.requests);
                host.residents.push(index);
            } else {
                host.free.add(&pod_info.needs.requests);
                host.residents.retain(|other| *other != index);
            }
            host.rate();
        }
    }

    /// The cohorts that a pod's affinities could name, and those whose anti-affinity could name it.
    pub(super) fn cohorts_around(&self, pod_info: &'a PodInfo) -> Vec<&Cohort<'a>> {
        let terms = || pod_info.needs.affinity.iter().chain(&pod_info.needs.anti_affinity);
        if terms().any(|term| term.namespace_selector.is_some()) {
            return self.cohorts.values().flatten().collect();
        }
        let named: BTreeSet<_> = terms().flat_map(|term| &term.namespaces).collect();
        let aimed = [None, Some(&pod_info.key.namespace)]
            .into_iter()
            .filter_map(|it| self.repellent.get(&it));
        let others = aimed.flatten().filter(|(namespace, _)| !named.contains(namespace));
        let others = others.filter_map(|(namespace, it)| self.cohorts.get(namespace)?.get(*it));
        named.iter().flat_map(|namespace| self.cohorts_in(namespace)).chain(others).collect()
    }

    /// Each value of a label that some pod spreads by, with the hosts that have it.
    pub(super) fn hosts_by(&self, key: &Text) -> Option<&Domains<'a>> {
        self.domains.get(key)
    }

    pub(super) fn cohorts_in(&self, namespace: &Text) -> impl Iterator<Item = &Cohort<'a>> {
        self.cohorts.get(namespace).into_iter().flatten()
    }

    /// A cohort's pods that are on a node, each with that node.
    pub(super) fn placed(
        &self,
        cohort: &Cohort<'a>,
        with_leaving: bool,
    ) -> impl Iterator<Item = (&'a PodInfo, &NodeInfo<'a>)> {
        let placed = cohort
            .members
            .iter()
            .filter_map(|it| Some((self.pod_infos[*it].0, &self.hosts[self.pod_infos[*it].1?])));
        placed.filter(move |(pod, host)| with_leaving || !host.is_leaving || pod.is_fixture())
    }
}
