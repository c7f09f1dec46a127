//! What does not change as pods move, each part worked out once and when it is first asked for.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::rc::Rc;

use super::relations::{Counter, Relation};
use super::scores::Image;
use crate::fit::host::NodeInfo;
use crate::fit::{PodInfo, Simulator};
use crate::model::{
    Cluster, Labels, Needs, NodeTerm, Pod, PodTerm, Requirement, Selector, Spread, Toleration,
};
use crate::text::Text;

pub(super) const ZONE: &str = "topology.kubernetes.io/zone";

/// In ascending order.
pub(super) type Pods = Rc<[usize]>;
/// Whether each host is among them.
pub(super) type Hosts = Rc<[bool]>;

#[derive(Clone)]
pub(super) struct Memo<K, V>(RefCell<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub(super) fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        self.0.borrow_mut().entry(key).or_insert_with(make).clone()
    }
}

/// The domains of one label, by number.
pub(super) struct Topology {
    pub(super) of_host: Vec<Option<usize>>,
    pub(super) size: usize,
}

/// The hosts whose pods are counted, and their domains.
pub(super) struct Region {
    pub(super) topology: Rc<Topology>,
    pub(super) hosts: Hosts,
    /// Whether each domain has such a host.
    pub(super) domains: Vec<bool>,
    pub(super) size: usize,
}

/// What makes a [`Region`].
#[derive(Default, PartialEq, Eq, Hash)]
struct Reach<'a> {
    /// `None` has each host for a domain.
    key: Option<&'a str>,
    affinity: Option<(&'a Selector, &'a Option<Vec<NodeTerm>>)>,
    tolerations: Option<(&'a [Toleration], &'a [Toleration])>,
    labels: Vec<&'a Text>,
    takes_pods: bool,
}

type Selection<'a> = (&'a Selector, &'a [Text], Option<&'a Selector>);

pub(super) struct Index<'a> {
    pub(super) pod_infos: Vec<&'a PodInfo>,
    /// `None` for one that is yet to be made.
    pub(super) pods: Vec<Option<&'a Pod>>,
    pub(super) hosts: Vec<NodeInfo<'a>>,
    namespaces: &'a HashMap<Text, Labels>,
    by_label: OnceCell<HashMap<(&'a Text, &'a Text), Vec<usize>>>,
    replicas: OnceCell<Vec<Option<Pods>>>,
    selections: Memo<Selection<'a>, Pods>,
    topologies: Memo<Option<&'a str>, Rc<Topology>>,
    regions: Memo<Reach<'a>, Rc<Region>>,
    preferences: Memo<&'a [(i64, NodeTerm)], Rc<[i64]>>,
    pub(super) aimed_at: OnceCell<Vec<Vec<Relation<'a>>>>,
    pub(super) counters: OnceCell<Vec<Vec<Counter<'a>>>>,
    pub(super) images: OnceCell<HashMap<&'a str, Image>>,
    pub(super) orders: OnceCell<[Vec<usize>; 2]>,
}

impl<'a> Index<'a> {
    pub(super) fn new(simulator: &Simulator<'a>, cluster: &'a Cluster) -> Self {
        let pod_infos: Vec<_> = simulator.pod_infos.iter().map(|it| it.0).collect();
        let (by_label, replicas, aimed_at, counters, images, orders) = Default::default();
        let (selections, topologies, regions, preferences) = Default::default();
        Self {
            pods: pod_infos.iter().map(|it| cluster.pod(&it.key).map(AsRef::as_ref)).collect(),
            pod_infos,
            hosts: simulator.hosts.to_vec(),
            namespaces: simulator.namespaces,
            by_label,
            replicas,
            selections,
            topologies,
            regions,
            preferences,
            aimed_at,
            counters,
            images,
            orders,
        }
    }

    pub(super) fn selected_by(&self, term: &'a PodTerm) -> Pods {
        let namespaces = term.namespace_selector.as_ref();
        term.selector
            .as_ref()
            .map(|it| self.select((it, &term.namespaces, namespaces)))
            .unwrap_or_default()
    }

    /// The scheduler counts nothing for a selector that takes everything.
    pub(super) fn counted_by(&self, spread: &'a Spread, pod: &'a PodInfo) -> Pods {
        let selector = spread.selector.as_ref().filter(|it| !it.0.is_empty());
        let own = std::slice::from_ref(&pod.key.namespace);
        selector.map(|it| self.select((it, own, None))).unwrap_or_default()
    }

    fn select(&self, key @ (selector, namespaces, by_label): Selection<'a>) -> Pods {
        self.selections.get(key, || {
            let is_selected = |pod: &usize| {
                let PodInfo { key, labels, .. } = self.pod_infos[*pod];
                let has = |it: &Selector| {
                    it.0.is_empty()
                        || self.namespaces.get(&key.namespace).is_some_and(|own| it.matches(own))
                };
                (namespaces.contains(&key.namespace) || by_label.is_some_and(has))
                    && selector.matches(labels)
            };
            let mut pods = self.shortlist(selector);
            pods.retain(is_selected);
            pods.sort_unstable();
            pods.dedup();
            pods.into()
        })
    }

    /// The pods with the rarest label that a selector asks for.
    fn shortlist(&self, selector: &'a Selector) -> Vec<usize> {
        let by_label = self.by_label.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for (index, pod) in self.pod_infos.iter().enumerate() {
                pod.labels.iter().for_each(|label| all.entry(label).or_default().push(index));
            }
            all
        });
        let lists = selector.0.iter().filter_map(|(key, requirement)| {
            let Requirement::In(values) = requirement else { return None };
            Some(values.iter().filter_map(move |value| by_label.get(&(key, value))))
        });
        let rarest = lists.min_by_key(|it| it.clone().map(Vec::len).sum::<usize>());
        rarest.map_or_else(
            || (0..self.pod_infos.len()).collect(),
            |it| it.flatten().copied().collect(),
        )
    }

    /// The pods of its direct owner that are like it, itself included.
    pub(super) fn replicas(&self, pod: usize) -> Option<&Pods> {
        let all = self.replicas.get_or_init(|| {
            let mut owners = HashMap::<_, Vec<_>>::new();
            for (index, pod) in self.pods.iter().enumerate() {
                if let Some((pod, owner)) = pod.and_then(|it| Some((it, it.owner.as_ref()?))) {
                    let role = pod.has_custom_owner().then(|| pod.role());
                    owners
                        .entry((&pod.namespace, &owner.kind, &owner.name, role))
                        .or_default()
                        .push(index);
                }
            }
            let mut all = vec![None; self.pods.len()];
            for replicas in owners.into_values().map(Pods::from) {
                replicas.iter().for_each(|it| all[*it] = Some(Rc::clone(&replicas)));
            }
            all
        });
        all[pod].as_ref()
    }

    fn topology(&self, key: Option<&'a str>) -> Rc<Topology> {
        self.topologies.get(key, || {
            let mut numbers = BTreeMap::new();
            let of_host = self.hosts.iter().map(|NodeInfo { node, .. }| {
                let value = key.map_or(Some(&node.meta.name), |key| node.meta.labels.get(key))?;
                let next = numbers.len();
                Some(*numbers.entry(value).or_insert(next))
            });
            Rc::new(Topology { of_host: of_host.collect(), size: numbers.len() })
        })
    }

    fn region(&self, reach: Reach<'a>, is_in: impl Fn(&NodeInfo<'a>) -> bool) -> Rc<Region> {
        let key = reach.key;
        self.regions.get(reach, || {
            let (topology, hosts): (_, Hosts) =
                (self.topology(key), self.hosts.iter().map(is_in).collect());
            let mut domains = vec![false; topology.size];
            for (domain, _) in topology.of_host.iter().zip(&*hosts).filter(|it| *it.1) {
                domain.inspect(|it| domains[*it] = true);
            }
            Rc::new(Region {
                size: domains.iter().filter(|it| **it).count(),
                topology,
                hosts,
                domains,
            })
        })
    }

    /// Every host, by a label.
    pub(super) fn everywhere(&self, key: &'a str) -> Rc<Region> {
        self.region(Reach { key: Some(key), ..Reach::default() }, |_| true)
    }

    /// The hosts that a pod's node affinity allows, by a label.
    pub(super) fn allowed(&self, needs: &'a Needs, key: &'a str) -> Rc<Region> {
        let affinity = Some((&needs.node_selector, &needs.node_affinity));
        self.region(Reach { key: Some(key), affinity, ..Reach::default() }, |it| {
            needs.allows(&it.node.meta)
        })
    }

    /// The hosts that would take it if they had room, each by itself.
    pub(super) fn open_to(&self, needs: &'a Needs) -> Rc<Region> {
        let reach = Reach {
            affinity: Some((&needs.node_selector, &needs.node_affinity)),
            tolerations: Some((&needs.tolerations, &[])),
            takes_pods: true,
            ..Reach::default()
        };
        self.region(reach, |it| it.bars(needs).is_none())
    }

    /// The hosts that one of the constraints in `all` counts.
    pub(super) fn spread_over(
        &self,
        needs: &'a Needs,
        spread: &'a Spread,
        all: &'a [Spread],
    ) -> Rc<Region> {
        let reach = Reach {
            key: Some(&spread.topology_key),
            affinity: spread
                .honours_affinity
                .then_some((&needs.node_selector, &needs.node_affinity)),
            tolerations: spread
                .honours_taints
                .then_some((&needs.tolerations, &needs.passing_tolerations)),
            labels: all.iter().map(|it| &it.topology_key).collect(),
            takes_pods: false,
        };
        self.region(reach, |host| {
            all.iter().all(|it| host.node.meta.labels.get(&it.topology_key).is_some())
                && (!spread.honours_affinity || needs.allows(&host.node.meta))
                && (!spread.honours_taints || host.is_tolerated_for_now(needs))
        })
    }

    /// The weight of a pod's preferred node affinity that each host does not meet.
    pub(super) fn missed_weights(&self, needs: &'a Needs) -> Rc<[i64]> {
        let terms = &needs.preferences.nodes;
        self.preferences.get(terms, || {
            let missed = |host: &NodeInfo<'_>| {
                let is_met =
                    |term| NodeTerm::any_holds(std::slice::from_ref(term), &host.node.meta);
                terms.iter().filter(|it| !is_met(&it.1)).map(|it| it.0).sum()
            };
            self.hosts.iter().map(missed).collect()
        })
    }
}
