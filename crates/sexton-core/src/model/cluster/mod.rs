//! The objects of a cluster, and the indexes that are kept as they change.

mod counts;
mod workloads;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use self::counts::CountCache;
use self::workloads::implied_deployment;
use super::owners::{Entry, Id, Owners};
use super::pdb::Pdbs;
use super::pool::Pool;
use super::{
    Coverage, Meta, Needs, Object, Owner, OwnerKind, Pdb, Pod, PodKey, Resource, Workload,
};
use crate::text::Text;

/// A copy of a cluster shares each part until that changes, so making one holds nothing up.
type ByNamespace<T> = BTreeMap<Text, Arc<BTreeMap<Text, T>>>;

/// Everything that is known of a cluster, indexed.
#[derive(Debug, Clone, Default)]
pub struct Cluster {
    pods: ByNamespace<Arc<Pod>>,
    namespaces: BTreeMap<Text, Meta>,
    nodes: BTreeMap<Text, Meta>,
    pdbs: BTreeMap<Text, Arc<Pdbs>>,
    owners: HashMap<Text, Arc<Owners>>,
    /// Each node's pods, by namespace and name.
    on_nodes: HashMap<Text, Arc<Vec<Arc<Pod>>>>,
    pod_count: usize,
    /// How many live pods were read without what they ask of a node.
    without_needs: usize,
    /// The pods that an eviction or a preemption is taking down.
    disrupted: BTreeSet<PodKey>,
    unschedulable: BTreeSet<PodKey>,
    coverage: BTreeMap<Resource, Coverage>,
    pool: Pool,
    counts: CountCache,
}

impl Cluster {
    /// Adds an object, and returns the one that it replaces.
    pub fn insert(&mut self, object: Object) -> Option<Object> {
        // Most changes of a node are heartbeats.
        if !matches!(&object, Object::Node(meta) if self.nodes.get(&meta.name) == Some(meta)) {
            let (resource, namespace, name) = object.address();
            self.forget_counts(resource, &namespace, &name);
        }
        match object {
            Object::Pod(pod) => self.insert_pod(pod).map(Object::Pod),
            Object::Namespace(meta) => {
                self.namespaces.insert(meta.name.clone(), meta).map(Object::Namespace)
            }
            Object::Node(mut meta) => {
                self.pool.share_meta(&mut meta);
                self.nodes.insert(meta.name.clone(), meta).map(Object::Node)
            }
            Object::Pdb(pdb) => {
                let replaced =
                    self.remove(Resource::PodDisruptionBudgets, &pdb.namespace, &pdb.name);
                Arc::make_mut(self.pdbs.entry(pdb.namespace.clone()).or_default()).insert(pdb);
                replaced
            }
            Object::Owner(owner) => self.insert_owner(owner).map(Object::Owner),
        }
    }

    fn insert_pod(&mut self, mut pod: Arc<Pod>) -> Option<Arc<Pod>> {
        let is_bound_by_owner = self.is_bound_by_owner(&pod);
        let own = Arc::make_mut(&mut pod);
        own.is_bound_by_owner = is_bound_by_owner;
        // The indexes go on sharing its name.
        if let Some(earlier) = self.pods.get(&own.namespace).and_then(|it| it.get(&own.name)) {
            own.name = earlier.name.clone();
        }
        self.pool.share(own);
        let siblings = Arc::make_mut(self.pods.entry(pod.namespace.clone()).or_default());
        let replaced = siblings.insert(pod.name.clone(), Arc::clone(&pod));
        let has_moved =
            replaced.as_ref().is_none_or(|it| (&it.owner, &it.labels) != (&pod.owner, &pod.labels));
        if let Some(earlier) = &replaced {
            self.index(earlier, false, has_moved);
        }
        self.index(&pod, true, has_moved);
        replaced
    }

    /// Adds a pod to the indexes, or takes it out of them.
    fn index(&mut self, pod: &Arc<Pod>, is_there: bool, by_owner: bool) {
        let count = |count: &mut usize| *count = if is_there { *count + 1 } else { *count - 1 };
        count(&mut self.pod_count);
        if !pod.is_dead() && pod.needs.is_none() {
            count(&mut self.without_needs);
        }
        if pod.is_being_disrupted() {
            include(&mut self.disrupted, pod.key(), is_there);
        }
        if pod.unschedulable_since().is_some() {
            include(&mut self.unschedulable, pod.key(), is_there);
        }
        if let Some(node) = &pod.node {
            let pods = Arc::make_mut(self.on_nodes.entry(node.clone()).or_default());
            match pods
                .binary_search_by_key(&(&pod.namespace, &pod.name), |it| (&it.namespace, &it.name))
            {
                Ok(at) if !is_there => drop(pods.remove(at)),
                Err(at) if is_there => pods.insert(at, Arc::clone(pod)),
                _ => {}
            }
            if pods.is_empty() {
                self.on_nodes.remove(node);
            }
        }
        if let Some(owner) = pod.owner.as_deref().filter(|_| by_owner) {
            let implied = implied_deployment(pod);
            for id in
                [(&owner.kind, &owner.name)].into_iter().chain(implied.as_ref().map(Workload::id))
            {
                self.change_owner(&pod.namespace, id, |it| {
                    include(&mut it.pods, pod.name.clone(), is_there)
                });
            }
        }
    }

    fn change_owner<T>(
        &mut self,
        namespace: &Text,
        id: Id<'_>,
        change: impl FnOnce(&mut Entry) -> T,
    ) -> T {
        let owners = Arc::make_mut(self.owners.entry(namespace.clone()).or_default());
        let result = owners.change(id, change);
        if owners.is_empty() {
            self.owners.remove(namespace);
        }
        result
    }

    fn insert_owner(&mut self, mut owner: Owner) -> Option<Owner> {
        self.pool.share_owner(&mut owner);
        let (identity, is_bound) = (owner.identity(), owner.node_name.is_some());
        let replaced = self.remove_owner(&identity);
        if let Some(parent) = &owner.owner {
            let own = (identity.kind.clone(), identity.name.clone());
            self.change_owner(&owner.namespace, (&parent.kind, &parent.name), |it| {
                it.owners.insert(own)
            });
        }
        self.change_owner(&identity.namespace, identity.id(), |it| it.object = Some(owner.into()));
        if is_bound || replaced.as_ref().is_some_and(|it| it.node_name.is_some()) {
            for pod in self.pods_under(&identity).into_iter().cloned().collect::<Vec<_>>() {
                self.insert_pod(pod);
            }
        }
        replaced
    }

    fn remove_owner(&mut self, identity: &Workload) -> Option<Owner> {
        self.owner(identity)?;
        let owner = self.change_owner(&identity.namespace, identity.id(), |it| it.object.take())?;
        if let Some(parent) = &owner.owner {
            let own = (identity.kind.clone(), identity.name.clone());
            self.change_owner(&identity.namespace, (&parent.kind, &parent.name), |it| {
                it.owners.remove(&own)
            });
        }
        Some(Arc::unwrap_or_clone(owner))
    }

    fn is_bound_by_owner(&self, pod: &Pod) -> bool {
        let owner = pod
            .owner
            .as_ref()
            .and_then(|it| self.owners.get(&pod.namespace)?.object((&it.kind, &it.name)));
        owner.is_some_and(|it| it.node_name.is_some() && it.node_name == pod.node)
    }

    fn forget_counts(&mut self, resource: Resource, namespace: &str, name: &str) {
        match resource {
            Resource::Nodes => self.counts = CountCache::default(),
            Resource::Namespaces => self.counts.forget(name),
            _ => self.counts.forget(namespace),
        }
    }

    pub fn remove(&mut self, resource: Resource, namespace: &Text, name: &Text) -> Option<Object> {
        self.forget_counts(resource, namespace, name);
        match resource {
            Resource::Pods => {
                let pod = take(&mut self.pods, namespace, name)?;
                self.index(&pod, false, true);
                Some(Object::Pod(pod))
            }
            Resource::Namespaces => self.namespaces.remove(name).map(Object::Namespace),
            Resource::Nodes => self.nodes.remove(name).map(Object::Node),
            Resource::PodDisruptionBudgets => {
                let siblings = self.pdbs.get_mut(namespace)?;
                let taken = Arc::make_mut(siblings).remove(name);
                if siblings.is_empty() {
                    self.pdbs.remove(namespace);
                }
                taken.map(Object::Pdb)
            }
            Resource::Owners(kind) => {
                let identity = Workload {
                    namespace: namespace.clone(),
                    kind: kind.text(),
                    name: name.clone(),
                };
                self.remove_owner(&identity).map(Object::Owner)
            }
        }
    }

    /// Every object of one resource, by namespace and name.
    pub fn objects(&self, resource: Resource) -> Box<dyn Iterator<Item = Object> + '_> {
        match resource {
            Resource::Pods => Box::new(self.pods().cloned().map(Object::Pod)),
            Resource::Namespaces => {
                Box::new(self.namespaces.values().cloned().map(Object::Namespace))
            }
            Resource::Nodes => Box::new(self.nodes.values().cloned().map(Object::Node)),
            Resource::PodDisruptionBudgets => {
                Box::new(self.pdbs.values().flat_map(|it| it.values()).cloned().map(Object::Pdb))
            }
            Resource::Owners(kind) => {
                Box::new(self.owners_of_kind(kind).into_iter().cloned().map(Object::Owner))
            }
        }
    }

    fn owners_of_kind(&self, kind: OwnerKind) -> Vec<&Owner> {
        let mut all: Vec<_> =
            self.owners.values().flat_map(|it| it.of_kind(kind.as_str())).collect();
        all.sort_unstable_by_key(|it| (&it.namespace, &it.name));
        all
    }

    pub fn coverage(&self, resource: Resource) -> Coverage {
        self.coverage.get(&resource).copied().unwrap_or_default()
    }

    pub fn set_coverage(&mut self, resource: Resource, coverage: Coverage) {
        if self.coverage.insert(resource, coverage) != Some(coverage) {
            self.counts = CountCache::default();
        }
    }

    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.values().flat_map(|it| it.values())
    }

    pub fn pods_in(&self, namespace: &str) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.pods.get(namespace).into_iter().flat_map(|it| it.values())
    }

    pub fn pod_count(&self) -> usize {
        self.pod_count
    }

    /// A node's pods, dead ones too, by namespace and name.
    pub fn pods_on(&self, node: &str) -> &[Arc<Pod>] {
        self.on_nodes.get(node).map_or(&[], |it| it.as_slice())
    }

    /// The live pods of which it is not known what they ask of a node.
    pub(crate) fn pods_without_needs(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods()
            .take_while(|_| self.without_needs > 0)
            .filter(|it| !it.is_dead() && it.needs.is_none())
    }

    /// The namespaces that have a pod.
    pub(crate) fn pod_namespaces(&self) -> impl Iterator<Item = &Text> {
        self.pods.keys()
    }

    pub(crate) fn pdbs(&self) -> impl Iterator<Item = &Pdb> {
        self.pdbs.values().flat_map(|it| it.values())
    }

    pub fn pod(&self, key: &PodKey) -> Option<&Arc<Pod>> {
        self.pods.get(&key.namespace)?.get(&key.name)
    }

    pub(crate) fn disrupted(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.disrupted.iter().filter_map(|key| self.pod(key))
    }

    /// The pods that the scheduler says fit nowhere.
    pub fn unschedulable_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.unschedulable.iter().filter_map(|key| self.pod(key))
    }

    /// What those ask for, once for each run of replicas.
    pub(crate) fn unschedulable(&self) -> Vec<&Needs> {
        let pods = self.unschedulable_pods();
        let mut all: Vec<_> = pods.filter_map(|pod| pod.needs.as_deref()).collect();
        all.dedup();
        all
    }

    pub fn namespace(&self, name: &str) -> Option<&Meta> {
        self.namespaces.get(name)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &Meta> {
        self.namespaces.values()
    }

    pub fn node(&self, name: &str) -> Option<&Meta> {
        self.nodes.get(name)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Meta> {
        self.nodes.values()
    }

    /// What each DaemonSet's pods ask of a node.
    pub(crate) fn daemons(&self) -> impl Iterator<Item = &Needs> {
        self.owners_of_kind(OwnerKind::DaemonSet)
            .into_iter()
            .filter_map(|owner| owner.needs.as_deref())
    }

    pub fn owner(&self, identity: &Workload) -> Option<&Owner> {
        self.entry(identity)?.object.as_deref()
    }

    fn entry(&self, identity: &Workload) -> Option<&Entry> {
        self.owners.get(&identity.namespace)?.get(identity.id())
    }

    pub(crate) fn pdbs_selecting<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Pdb> {
        self.pdbs.get(&pod.namespace).into_iter().flat_map(|it| it.selecting(pod))
    }
}

impl Extend<Object> for Cluster {
    fn extend<I: IntoIterator<Item = Object>>(&mut self, objects: I) {
        for object in objects {
            self.insert(object);
        }
    }
}

fn include<T: Ord>(set: &mut BTreeSet<T>, member: T, is_there: bool) {
    if is_there {
        set.insert(member);
    } else {
        set.remove(&member);
    }
}

fn take<T: Clone>(objects: &mut ByNamespace<T>, namespace: &str, name: &str) -> Option<T> {
    let siblings = objects.get_mut(namespace)?;
    let taken = Arc::make_mut(siblings).remove(name);
    if siblings.is_empty() {
        objects.remove(namespace);
    }
    taken
}
