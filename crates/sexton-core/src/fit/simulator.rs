//! A cluster in which pods can be moved.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use super::by_host::ByHost;
use super::cohorts::{Cohort, Cohorts};
use super::host::NodeInfo;
use super::hosts::Hosts;
use super::storage::Places;
use super::tally::Tallies;
use super::{Obstacle, Opinion, PodInfo, Storage};
use crate::model::{
    Labels, Needs, Node, NodeTerm, PodKey, Resources, Selector, SelectorIndex, Spread, Toleration,
};
use crate::text::Text;

/// What a node has of a resource that only an extender counts.
pub(crate) const UNCOUNTED: i64 = i64::MAX / 2;

/// The hosts that have each value of one label.
pub(super) type Domains<'a> = BTreeMap<&'a Text, Vec<usize>>;

/// The cluster as it would be after the moves made so far.
#[derive(Debug, Clone)]
pub struct Simulator<'a> {
    /// The nodes that exist, by name, and then those that do not.
    pub(super) hosts: Hosts<'a>,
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
    /// The moved pods whose places depend on where other pods are, by those pods' labels.
    pub(super) dependants: SelectorIndex<usize>,
    /// While those are moved again: the successors that are shut to all but them.
    pub(super) places: HashMap<usize, usize>,
    /// One of each run of alike pods that are waiting for a node and fit on none.
    pub(super) unplaced: Vec<usize>,
    pub(super) cohorts: Cohorts<'a>,
    /// By label.
    pub(super) domains: HashMap<&'a Text, Domains<'a>>,
    /// The host that `has_a_host_by` last found.
    last_found: Cell<usize>,
    pub(super) claimants: HashMap<&'a PodKey, Vec<usize>>,
    /// What a node has against pods that ask this of it, whatever is on it.
    pub(super) objections: ByHost<Asked<'a>, Option<Obstacle>>,
    /// Whether a volume with this affinity and these labels of place can be had on a node.
    pub(super) reach: ByHost<(&'a Option<Vec<NodeTerm>>, Places<'a>), bool>,
    /// Of pods that ask the same, by whether they preempt and whether they avoid due nodes.
    pub(super) tallies: Tallies<(Asked<'a>, &'a Resources, [bool; 2])>,
}

type Asked<'a> = (&'a Selector, &'a Option<Vec<NodeTerm>>, &'a [Toleration]);

pub(super) fn asked_by(needs: &Needs) -> Asked<'_> {
    (&needs.node_selector, &needs.node_affinity, &needs.tolerations)
}

/// What selects the pods whose going could unsettle this one. Any node's going may leave too few domains.
fn depended_on(PodInfo { needs, .. }: &PodInfo) -> impl Iterator<Item = &Selector> {
    static ALL: Selector = Selector(Vec::new());
    let spread = needs
        .spread
        .iter()
        .map(|it| if it.min_domains > 1 { Some(&ALL) } else { it.selector.as_ref() });
    needs.affinity.iter().map(|it| it.selector.as_ref()).chain(spread).flatten()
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
        let pod_infos: Vec<_> = pod_infos.into_iter().collect();
        let (domains, claimants, dependants, unplaced) = Default::default();
        let mut simulator = Self {
            real: hosts.len(),
            objections: ByHost::new(hosts.len()),
            reach: ByHost::new(hosts.len()),
            tallies: Tallies::new(),
            avoids_due_nodes: false,
            is_sketching: false,
            opinions: HashMap::new(),
            ignored: &[],
            hosts: Hosts::new(hosts),
            namespaces,
            storage,
            pod_infos: Vec::new(),
            dependants,
            places: HashMap::new(),
            unplaced,
            cohorts: Cohorts::of(pod_infos.iter().copied()),
            domains,
            last_found: Cell::new(0),
            claimants,
        };
        for (index, pod_info) in pod_infos.into_iter().enumerate() {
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
        for host in (0..self.hosts.len()).take_while(|_| !ignored.is_empty()) {
            self.hosts.change(host, |host| {
                for name in ignored.iter().filter(|it| host.node.allocatable.get(it) == 0) {
                    host.free.set(name, UNCOUNTED);
                }
            });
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
        let is_away = |host: Option<usize>| {
            host.is_some_and(|it| pod_info.node.as_ref() != Some(&self.hosts[it].node.meta.name))
        };
        match (is_away(from), is_away(to)) {
            (false, true) => depended_on(pod_info).for_each(|it| self.dependants.insert(index, it)),
            (true, false) => {
                depended_on(pod_info).for_each(|it| self.dependants.remove(&index, it))
            }
            _ => {}
        }
        if let Some(host) = from {
            self.hosts.change(host, |it| it.lose(index, pod_info));
        }
        if let Some(host) = to {
            self.hosts.change(host, |it| it.gain(index, pod_info));
        }
    }

    /// Whether some host that `counts` has a value of this label that `is_wanted`.
    ///
    /// It looks on from the last that it found, so as not to pass every leaving node again for each pod.
    pub(super) fn has_a_host_by(
        &self,
        key: &Text,
        is_wanted: impl Fn(&Text) -> bool,
        counts: impl Fn(&NodeInfo<'a>) -> bool,
    ) -> bool {
        let value = |host: &NodeInfo<'a>| host.node.meta.labels.get(key);
        let Some(domains) = self.domains.get(key) else {
            return self.hosts.iter().any(|it| value(it).is_some_and(&is_wanted) && counts(it));
        };
        let (last, least) = (self.last_found.get(), Text::default());
        let first = self.hosts.get(last).and_then(value).unwrap_or(&least);
        let all = domains.range::<&Text, _>(first..).chain(domains.range::<&Text, _>(..first));
        let found = all.filter(|(value, _)| is_wanted(value)).find_map(|(_, hosts)| {
            let (earlier, later) = hosts.split_at(hosts.partition_point(|it| *it < last));
            later.iter().chain(earlier).find(|it| counts(&self.hosts[**it]))
        });
        found.inspect(|host| self.last_found.set(**host)).is_some()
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
