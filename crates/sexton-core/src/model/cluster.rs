use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use arcstr::literal;

use super::owners::{Entry, Id, Owners};
use super::pdb::Pdbs;
use super::pool::Pool;
use super::{Meta, Needs, Owner, OwnerKind, Pdb, Pod, PodKey, Workload};
use crate::text::Text;

/// Owner references can be made to form a loop; no honest chain is this long.
const LONGEST_OWNER_CHAIN: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    Pods,
    Namespaces,
    Nodes,
    PodDisruptionBudgets,
    Owners(OwnerKind),
}

impl Resource {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Pods, Self::Namespaces, Self::Nodes, Self::PodDisruptionBudgets]
            .into_iter()
            .chain(OwnerKind::ALL.map(Self::Owners))
    }

    /// The name in API paths and RBAC rules.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Pods => "pods",
            Self::Namespaces => "namespaces",
            Self::Nodes => "nodes",
            Self::PodDisruptionBudgets => "poddisruptionbudgets",
            Self::Owners(OwnerKind::DaemonSet) => "daemonsets",
            Self::Owners(OwnerKind::Deployment) => "deployments",
            Self::Owners(OwnerKind::Job) => "jobs",
            Self::Owners(OwnerKind::ReplicaSet) => "replicasets",
            Self::Owners(OwnerKind::ReplicationController) => "replicationcontrollers",
            Self::Owners(OwnerKind::StatefulSet) => "statefulsets",
        }
    }
}

/// How far the view of one resource can be trusted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Coverage {
    /// Read in full, and up to date.
    Current,
    /// Perhaps partial, and accepted as that: verdicts use what there is.
    #[default]
    Unchecked,
    /// Unreadable or stale: every removal that depends on it is held back.
    Lost,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Object {
    Pod(Arc<Pod>),
    Namespace(Meta),
    Node(Meta),
    Pdb(Pdb),
    Owner(Owner),
}

impl Object {
    /// Its resource, namespace (empty if it has none) and name.
    pub fn address(&self) -> (Resource, Text, Text) {
        let (resource, namespace, name) = match self {
            Self::Pod(pod) => (Resource::Pods, Some(&pod.namespace), &pod.name),
            Self::Namespace(meta) => (Resource::Namespaces, None, &meta.name),
            Self::Node(meta) => (Resource::Nodes, None, &meta.name),
            Self::Pdb(pdb) => (Resource::PodDisruptionBudgets, Some(&pdb.namespace), &pdb.name),
            Self::Owner(it) => (Resource::Owners(it.kind), Some(&it.namespace), &it.name),
        };
        (resource, namespace.cloned().unwrap_or_default(), name.clone())
    }
}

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
}

impl Cluster {
    /// Adds an object, and returns the one that it replaces.
    pub fn insert(&mut self, object: Object) -> Option<Object> {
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

    pub fn remove(&mut self, resource: Resource, namespace: &Text, name: &Text) -> Option<Object> {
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
        self.coverage.insert(resource, coverage);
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
fn implied_deployment(pod: &Pod) -> Option<Workload> {
    let owner = pod.owner.as_deref().filter(|owner| owner.kind == "ReplicaSet")?;
    let hash = pod.labels.get("pod-template-hash")?;
    let name = owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')?.into();
    Some(Workload { namespace: pod.namespace.clone(), kind: literal!("Deployment"), name })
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
