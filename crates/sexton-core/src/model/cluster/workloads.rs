//! Following owner references: up from a pod to its workload, and down to a workload's pods.

use std::sync::Arc;

use arcstr::literal;

use super::Cluster;
use crate::model::owners::{Id, Owners};
use crate::model::{OwnerKind, Pod, Workload};

/// Owner references can be made to form a loop; no honest chain is this long.
const LONGEST_OWNER_CHAIN: usize = 8;

impl Cluster {
    /// The pod's controlling owners, from the direct one up.
    pub fn owners_of(&self, pod: &Pod) -> impl Iterator<Item = Workload> + use<> {
        let owners = self.with_chain_of(pod, |chain| {
            chain.map(|id| Workload::at(&pod.namespace, id)).collect::<Vec<_>>()
        });
        owners.into_iter()
    }

    /// The same without a copy of each, since plans ask this of every pod.
    fn with_chain_of<T>(
        &self,
        pod: &Pod,
        look: impl FnOnce(&mut dyn Iterator<Item = Id<'_>>) -> T,
    ) -> T {
        let Some(direct) = pod.owner.as_deref().map(|it| (&it.kind, &it.name)) else {
            return look(&mut std::iter::empty());
        };
        let owners = self.owners.get(&pod.namespace).map(Arc::as_ref);
        let Some(object) = owners.and_then(|it| it.object(direct)) else {
            let implied = implied_deployment(pod);
            return look(
                &mut [direct]
                    .into_iter()
                    .chain(chain_from(owners, implied.as_ref().map(Workload::id))),
            );
        };
        let above = chain_from(owners, object.owner.as_ref().map(|it| (&it.kind, &it.name)));
        look(&mut [direct].into_iter().chain(above).take(LONGEST_OWNER_CHAIN))
    }

    /// The pod's top controlling owner.
    pub fn workload_of(&self, pod: &Pod) -> Workload {
        let itself = (&literal!("Pod"), &pod.name);
        self.with_chain_of(pod, |chain| {
            Workload::at(&pod.namespace, chain.last().unwrap_or(itself))
        })
    }

    /// The owner whose pods are this one's replicas: the highest Deployment, StatefulSet or
    /// DaemonSet, or else a ReplicaSet, or else the top owner.
    pub fn scale_unit_of(&self, pod: &Pod) -> Workload {
        let rank = |(kind, _): &Id<'_>| match OwnerKind::named(kind) {
            Some(OwnerKind::Deployment | OwnerKind::StatefulSet | OwnerKind::DaemonSet) => 2,
            Some(OwnerKind::ReplicaSet | OwnerKind::ReplicationController) => 1,
            Some(OwnerKind::Job) | None => 0,
        };
        let itself = (&literal!("Pod"), &pod.name);
        self.with_chain_of(pod, |chain| {
            Workload::at(&pod.namespace, chain.max_by_key(rank).unwrap_or(itself))
        })
    }

    /// The top of the chain of owners that starts at `identity`.
    pub fn top_of(&self, identity: &Workload) -> Workload {
        let chain =
            chain_from(self.owners.get(&identity.namespace).map(Arc::as_ref), Some(identity.id()));
        Workload::at(&identity.namespace, chain.last().unwrap_or(identity.id()))
    }

    /// Every pod at or below an owner, dead ones too, by name.
    pub fn pods_under(&self, owner: &Workload) -> Vec<&Arc<Pod>> {
        let (owners, mut names) = (self.owners.get(&owner.namespace), Vec::new());
        let mut level = Vec::from_iter(self.entry(owner));
        // A pod that owns others, as a Spark driver does, is not one of their replicas.
        if owner.kind == "Pod" && level.iter().all(|it| it.pods.is_empty()) {
            names.push(&owner.name);
        }
        for _ in 0..=LONGEST_OWNER_CHAIN {
            names.extend(level.iter().flat_map(|it| &it.pods));
            level = level
                .iter()
                .flat_map(|it| &it.owners)
                .filter_map(|(kind, name)| owners?.get((kind, name)))
                .collect();
        }
        names.sort();
        names.dedup();
        let pods = self.pods.get(&owner.namespace);
        names.into_iter().filter_map(|name| pods?.get(name)).collect()
    }

    /// How many pods its direct owner has, itself and dead ones included. `None` if it has no owner.
    pub(crate) fn siblings(&self, pod: &Pod) -> Option<u32> {
        let entry = self.entry(&Workload::of(&pod.namespace, pod.owner.as_deref()?));
        Some(entry.map_or(0, |it| it.pods.len()).max(1).try_into().unwrap_or(u32::MAX))
    }

    /// Every pod of a workload, dead ones too, by name.
    pub fn pods_of(&self, workload: &Workload) -> Vec<&Arc<Pod>> {
        let mut pods = self.pods_under(workload);
        // Replicas come in a row, and have one answer.
        let mut known: Option<(&Arc<Pod>, bool)> = None;
        pods.retain(|pod| {
            let same = known.filter(|(other, _)| other.is_a_replica_of(pod));
            known.insert(same.unwrap_or_else(|| (pod, self.workload_of(pod) == *workload))).1
        });
        pods
    }

    /// How many pods a workload wants, if it or the objects that it owns say.
    pub fn desired(&self, workload: &Workload) -> Option<u32> {
        let entry = self.entry(workload)?;
        if let Some(owner) = &entry.object {
            return owner.desired;
        }
        let owners = self.owners.get(&workload.namespace).filter(|_| !entry.owners.is_empty())?;
        entry.owners.iter().try_fold(0_u32, |sum, (kind, name)| {
            Some(sum.saturating_add(owners.object((kind, name))?.desired?))
        })
    }
}

fn chain_from<'a>(
    owners: Option<&'a Owners>,
    first: Option<Id<'a>>,
) -> impl Iterator<Item = Id<'a>> {
    let parent =
        move |child: &Id<'a>| owners?.object(*child)?.owner.as_ref().map(|it| (&it.kind, &it.name));
    std::iter::successors(first, parent).take(LONGEST_OWNER_CHAIN)
}

/// A Deployment names its ReplicaSets `<deployment>-<hash>` and puts the hash on their pods.
pub(super) fn implied_deployment(pod: &Pod) -> Option<Workload> {
    let owner = pod.owner.as_deref().filter(|owner| owner.kind == "ReplicaSet")?;
    let hash = pod.labels.get("pod-template-hash")?;
    let name = owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')?.into();
    Some(Workload { namespace: pod.namespace.clone(), kind: literal!("Deployment"), name })
}
