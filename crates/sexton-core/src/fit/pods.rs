//! The cluster's pods, as the fit simulator takes them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::platform::Platforms;
use super::{Fleet, PodInfo, Simulator, Standing, Storage};
use crate::amount::count;
use crate::model::{Cluster, Coverage, Labels, Needs, OwnerKind, Pod, PodKey, Resource, Workload};
use crate::text::Text;

const MOST_UNBORN: u32 = 100;

/// What the simulator borrows.
pub struct PodInfos {
    /// The pods that exist, by key, and then those that are to come.
    pub pod_infos: Vec<PodInfo>,
    born: usize,
    namespaces: HashMap<Text, Labels>,
}

impl PodInfos {
    /// `standing` says what node policies make of a pod, where that is not what its shape says.
    /// Without `launches`, a pod whose claim is not bound takes no room, since it may wait for ever.
    pub fn of(
        cluster: &Cluster,
        fleet: &Fleet,
        launches: bool,
        standing: impl Fn(&Pod) -> Option<Standing>,
    ) -> Self {
        let platforms = Platforms::of(cluster, fleet);
        let pod_info = |pod: &Arc<Pod>| {
            let usual = if pod.is_ready() { Standing::Serving } else { Standing::Down };
            Some(PodInfo {
                key: pod.key(),
                labels: pod.labels.clone(),
                node: pod.node.clone(),
                is_terminating: pod.is_terminating() && !has_a_successor_to_come(pod, cluster),
                standing: standing(pod).unwrap_or(if pod.is_a_fixture() {
                    Standing::Fixture
                } else {
                    usual
                }),
                preempts: pod.priority >= 0
                    && pod.needs.as_ref().is_some_and(|it| !it.never_preempts),
                also_runs_on: platforms.others_of(pod),
                needs: if launches { placeable(pod, &fleet.storage) } else { pod.needs.clone() }?,
            })
        };
        let takes_room = |pod: &&Arc<Pod>| !pod.is_dead() && !pod.gated;
        let mut pod_infos: Vec<_> =
            cluster.pods().filter(takes_room).filter_map(pod_info).collect();
        let born = pod_infos.len();
        pod_infos.extend(unborn(cluster));
        Self {
            pod_infos,
            born,
            namespaces: cluster
                .namespaces()
                .map(|it| (it.name.clone(), it.labels.clone()))
                .collect(),
        }
    }

    pub(crate) fn index_of(&self, pod: &PodKey) -> Option<usize> {
        self.pod_infos[..self.born].binary_search_by(|it| it.key.cmp(pod)).ok()
    }

    pub fn simulator<'a>(&'a self, fleet: &'a Fleet) -> Simulator<'a> {
        let nodes = fleet.nodes.values().map(Arc::as_ref);
        Simulator::new(nodes, &self.pod_infos, &fleet.storage, &self.namespaces)
    }
}

/// A member's successor is made only once it has gone, and nothing else holds room for that. None
/// comes if its StatefulSet is being scaled down or deleted.
fn has_a_successor_to_come(pod: &Pod, cluster: &Cluster) -> bool {
    let Some(set) =
        cluster.owners_of(pod).next().filter(|_| pod.is_a_member() && pod.node.is_some())
    else {
        return false;
    };
    let Some(desired) = cluster.desired(&set) else {
        let is_read =
            cluster.coverage(Resource::Owners(OwnerKind::StatefulSet)) == Coverage::Current;
        return !is_read || pod.has_custom_owner();
    };
    count(cluster.pods_under(&set).iter().filter(|it| it.is_active())) < desired
}

/// A pod that has no node yet may have claims that are bound only once it has one. It needs a
/// node launched all the same.
fn placeable(pod: &Pod, storage: &Storage) -> Option<Arc<Needs>> {
    let needs = pod.needs.as_ref()?;
    let is_unbound = |name: &Text| {
        let key = PodKey { namespace: pod.namespace.clone(), name: name.clone() };
        storage.claims.get(&key).is_some_and(|claim| claim.volume.is_none())
    };
    if pod.node.is_some() || !needs.claims.iter().any(is_unbound) {
        return Some(Arc::clone(needs));
    }
    let claims = needs.claims.iter().filter(|name| !is_unbound(name)).cloned().collect();

    Some(Arc::new(Needs { claims, ..Needs::clone(needs) }))
}

/// The replicas that StatefulSets have yet to make, since they make them one after another. Each is
/// taken to be like a sibling, but for its volumes.
fn unborn(cluster: &Cluster) -> impl Iterator<Item = PodInfo> {
    let mut sets: BTreeMap<Workload, (u32, &Arc<Pod>)> = BTreeMap::new();
    let members =
        cluster.pods().filter(|pod| !pod.is_dead() && pod.owner_kind() == Some("StatefulSet"));
    for (set, pod) in members.filter_map(|pod| Some((cluster.owners_of(pod).next()?, pod))) {
        sets.entry(set).or_insert((0, pod)).0 += 1;
    }
    sets.into_iter().flat_map(|(set, (born, sibling))| {
        let missing =
            cluster.desired(&set).map_or(0, |it| it.saturating_sub(born).min(MOST_UNBORN));
        let needs = sibling.needs.iter().filter(move |_| missing > 0);
        let needs =
            needs.map(|it| Arc::new(Needs { claims: Vec::new(), ..Needs::clone(it) })).next();
        (1..=missing).filter_map(move |number| {
            let name = format!("{} (replica {number} to come)", set.name).into();
            let (key, labels) =
                (PodKey { namespace: set.namespace.clone(), name }, sibling.labels.clone());
            Some(PodInfo {
                key,
                labels,
                node: None,
                is_terminating: false,
                standing: Standing::Down,
                preempts: false,
                also_runs_on: Vec::new(),
                needs: needs.clone()?,
            })
        })
    })
}
