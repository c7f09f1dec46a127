//! The cluster's pods, as the fit simulator takes them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::occupant::is_fixture;
use super::scene::Scene;
use crate::fit::{Needs, Storage, Tenant};
use crate::model::{Cluster, Labels, Pod, PodKey, Workload};
use crate::text::Text;

const MOST_UNBORN: u32 = 100;

/// What the simulator borrows.
pub(super) struct Ground {
    pub(super) tenants: Vec<Tenant>,
    pub(super) namespaces: HashMap<Text, Labels>,
}

impl Ground {
    pub(super) fn of(scene: &Scene<'_>) -> Self {
        let cluster = scene.inputs.pods.cluster;
        let launches = scene.pools.iter().any(|pool| pool.policy.launch.is_some());
        let tenant = |pod: &Arc<Pod>| {
            // Its successor is made only once it has gone, and nothing else holds room for that.
            let is_to_follow = pod.owner_kind() == Some("StatefulSet") && pod.node.is_some();
            Some(Tenant {
                key: pod.key(),
                labels: pod.labels.clone(),
                node: pod.node.clone(),
                is_terminating: pod.is_terminating() && !is_to_follow,
                is_fixture: is_fixture(pod),
                needs: if launches {
                    placeable(pod, &scene.inputs.fleet.storage)
                } else {
                    pod.needs.clone()
                }?,
            })
        };
        let takes_room = |pod: &&Arc<Pod>| !pod.is_dead() && !pod.gated;
        Self {
            tenants: cluster
                .pods()
                .filter(takes_room)
                .filter_map(tenant)
                .chain(unborn(cluster))
                .collect(),
            namespaces: cluster
                .namespaces()
                .map(|it| (it.name.clone(), it.labels.clone()))
                .collect(),
        }
    }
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
    let unmodelled = needs.unmodelled.clone().filter(|it| it != Needs::EPHEMERAL_VOLUME);
    Some(Arc::new(Needs { claims, unmodelled, ..Needs::clone(needs) }))
}

/// The replicas that StatefulSets have yet to make, since they make them one after another. Each is
/// taken to be like a sibling, but for its volumes.
fn unborn(cluster: &Cluster) -> impl Iterator<Item = Tenant> {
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
            Some(Tenant {
                key,
                labels,
                node: None,
                is_terminating: false,
                is_fixture: false,
                needs: needs.clone()?,
            })
        })
    })
}
