use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use arcstr::literal;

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
type ByOwner<T> = HashMap<Workload, Arc<BTreeSet<T>>>;

/// Everything that is known of a cluster, indexed.
#[derive(Debug, Clone, Default)]
pub struct Cluster {
    pods: ByNamespace<Arc<Pod>>,
    namespaces: BTreeMap<Text, Meta>,
    nodes: BTreeMap<Text, Meta>,
    pdbs: BTreeMap<Text, Arc<Pdbs>>,
    owners: BTreeMap<Workload, Owner>,
    /// Pod names under each direct owner, and under the Deployment that a ReplicaSet's name implies.
    owned_pods: ByOwner<Text>,
    owned_owners: ByOwner<Workload>,
    /// The pods that an eviction or a preemption is taking down.
    disrupted: BTreeSet<PodKey>,
    unschedulable: BTreeSet<PodKey>,
    coverage: BTreeMap<Resource, Coverage>,
    pool: Pool,
}

impl Cluster {
    /// Adds an object, and returns the one that it replaces.
    pub fn insert(&mut self, object: Object) -> Option<Object> {
        let (resource, namespace, name) = object.address();
        let replaced = self.remove(resource, &namespace, &name);
        match object {
            Object::Pod(mut pod) => {
                Arc::make_mut(&mut pod).is_bound_by_owner = self.is_bound_by_owner(&pod);
                self.pool.share(Arc::make_mut(&mut pod));
                self.disrupted.extend(pod.is_being_disrupted().then(|| pod.key()));
                self.unschedulable.extend(pod.unschedulable_since().map(|_| pod.key()));
                for owner in index_keys(&pod) {
                    Arc::make_mut(self.owned_pods.entry(owner).or_default()).insert(name.clone());
                }
                Arc::make_mut(self.pods.entry(namespace).or_default()).insert(name, pod);
            }
            Object::Namespace(meta) => drop(self.namespaces.insert(name, meta)),
            Object::Node(meta) => drop(self.nodes.insert(name, meta)),
            Object::Pdb(pdb) => Arc::make_mut(self.pdbs.entry(namespace).or_default()).insert(pdb),
            Object::Owner(owner) => {
                if let Some(parent) = &owner.owner {
                    let parent = Workload::of(&namespace, parent);
                    Arc::make_mut(self.owned_owners.entry(parent).or_default())
                        .insert(owner.identity());
                }
                let was_bound =
                    matches!(&replaced, Some(Object::Owner(it)) if it.node_name.is_some());
                let (identity, is_bound) = (owner.identity(), owner.node_name.is_some());
                self.owners.insert(identity.clone(), owner);
                if was_bound || is_bound {
                    for pod in self.pods_under(&identity).into_iter().cloned().collect::<Vec<_>>() {
                        self.insert(Object::Pod(pod));
                    }
                }
            }
        }
        replaced
    }

    fn is_bound_by_owner(&self, pod: &Pod) -> bool {
        let owner = pod.owner.as_ref().and_then(|it| self.owner(&Workload::of(&pod.namespace, it)));
        owner.is_some_and(|it| it.node_name.is_some() && it.node_name == pod.node)
    }

    pub fn remove(&mut self, resource: Resource, namespace: &Text, name: &Text) -> Option<Object> {
        match resource {
            Resource::Pods => {
                let pod = take(&mut self.pods, namespace, name)?;
                self.disrupted.remove(&pod.key());
                self.unschedulable.remove(&pod.key());
                index_keys(&pod).for_each(|owner| unlink(&mut self.owned_pods, &owner, name));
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
                let kind = kind.as_str().into();
                let identity = Workload { namespace: namespace.clone(), kind, name: name.clone() };
                let owner = self.owners.remove(&identity)?;
                if let Some(parent) = &owner.owner {
                    unlink(&mut self.owned_owners, &Workload::of(namespace, parent), &identity);
                }
                Some(Object::Owner(owner))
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
            Resource::Owners(kind) => Box::new(
                self.owners.values().filter(move |it| it.kind == kind).cloned().map(Object::Owner),
            ),
        }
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

    /// What the pods that fit nowhere ask for, once for each run of replicas.
    pub(crate) fn unschedulable(&self) -> Vec<&Needs> {
        let pods = self.unschedulable.iter().filter_map(|key| self.pod(key));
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
        self.owners.values().filter_map(|owner| owner.needs.as_deref())
    }

    pub fn owner(&self, identity: &Workload) -> Option<&Owner> {
        self.owners.get(identity)
    }

    pub(crate) fn pdbs_selecting<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Pdb> {
        self.pdbs.get(&pod.namespace).into_iter().flat_map(|it| it.selecting(pod))
    }

    /// The pod's controlling owners, from the direct one up.
    pub fn owners_of(&self, pod: &Pod) -> impl Iterator<Item = Workload> {
        let direct = pod.owner.as_deref().map(|owner| Workload::of(&pod.namespace, owner));
        let is_unread = direct.as_ref().is_some_and(|direct| !self.owners.contains_key(direct));
        match is_unread.then(|| implied_deployment(pod)).flatten() {
            Some(deployment) => direct.into_iter().chain(self.chain_from(Some(deployment))),
            None => None.into_iter().chain(self.chain_from(direct)),
        }
    }

    fn chain_from(&self, first: Option<Workload>) -> impl Iterator<Item = Workload> {
        let parent = |child: &Workload| {
            Some(Workload::of(&child.namespace, self.owners.get(child)?.owner.as_ref()?))
        };
        std::iter::successors(first, parent).take(LONGEST_OWNER_CHAIN)
    }

    /// The pod's top controlling owner.
    pub fn workload_of(&self, pod: &Pod) -> Workload {
        self.owners_of(pod).last().unwrap_or_else(|| Workload {
            namespace: pod.namespace.clone(),
            kind: literal!("Pod"),
            name: pod.name.clone(),
        })
    }

    /// The owner whose pods are this one's replicas: the highest Deployment, StatefulSet or
    /// DaemonSet, or else a ReplicaSet, or else the top owner.
    pub fn scale_unit_of(&self, pod: &Pod) -> Workload {
        let owners = self.owners_of(pod).filter_map(|owner| match OwnerKind::named(&owner.kind)? {
            OwnerKind::Deployment | OwnerKind::StatefulSet | OwnerKind::DaemonSet => {
                Some((true, owner))
            }
            OwnerKind::ReplicaSet | OwnerKind::ReplicationController => Some((false, owner)),
            OwnerKind::Job => None,
        });
        let highest = owners.max_by_key(|(spans_revisions, _)| *spans_revisions);
        highest.map_or_else(|| self.workload_of(pod), |(_, owner)| owner)
    }

    /// The top of the chain of owners that starts at `identity`.
    pub fn top_of(&self, identity: Workload) -> Workload {
        self.chain_from(Some(identity.clone())).last().unwrap_or(identity)
    }

    /// Every pod at or below an owner, dead ones too, by name.
    pub fn pods_under(&self, owner: &Workload) -> Vec<&Arc<Pod>> {
        let mut names = BTreeSet::new();
        // A pod that owns others, as a Spark driver does, is not one of their replicas.
        if owner.kind == "Pod" && !self.owned_pods.contains_key(owner) {
            names.insert(&owner.name);
        }
        let mut level = vec![owner];
        for _ in 0..=LONGEST_OWNER_CHAIN {
            names
                .extend(level.iter().filter_map(|it| self.owned_pods.get(it)).flat_map(|it| &**it));
            level = level
                .iter()
                .filter_map(|it| self.owned_owners.get(it))
                .flat_map(|it| &**it)
                .collect();
        }
        let pods = self.pods.get(&owner.namespace);
        names.into_iter().filter_map(|name| pods?.get(name)).collect()
    }

    /// How many pods its direct owner has, itself and dead ones included. `None` if it has no owner.
    pub(crate) fn siblings(&self, pod: &Pod) -> Option<u32> {
        let pods = self.owned_pods.get(&Workload::of(&pod.namespace, pod.owner.as_deref()?));
        Some(pods.map_or(1, |it| it.len().try_into().unwrap_or(u32::MAX)))
    }

    /// Every pod of a workload, dead ones too, by name.
    pub fn pods_of(&self, workload: &Workload) -> Vec<&Arc<Pod>> {
        let mut pods = self.pods_under(workload);
        pods.retain(|pod| self.workload_of(pod) == *workload);
        pods
    }

    /// How many pods a workload wants, if it or the objects that it owns say.
    pub fn desired(&self, workload: &Workload) -> Option<u32> {
        if let Some(owner) = self.owners.get(workload) {
            return owner.desired;
        }
        let children = self.owned_owners.get(workload)?;
        children.iter().try_fold(0_u32, |sum, child| {
            Some(sum.saturating_add(self.owners.get(child)?.desired?))
        })
    }
}

/// A Deployment names its ReplicaSets `<deployment>-<hash>` and puts the hash on their pods.
fn implied_deployment(pod: &Pod) -> Option<Workload> {
    let owner = pod.owner.as_deref().filter(|owner| owner.kind == "ReplicaSet")?;
    let hash = pod.labels.get("pod-template-hash")?;
    let name = owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')?.into();
    Some(Workload { namespace: pod.namespace.clone(), kind: literal!("Deployment"), name })
}

fn index_keys(pod: &Pod) -> impl Iterator<Item = Workload> + use<> {
    let direct = pod.owner.as_deref().map(|owner| Workload::of(&pod.namespace, owner));
    direct.into_iter().chain(implied_deployment(pod))
}

fn take<T: Clone>(objects: &mut ByNamespace<T>, namespace: &str, name: &str) -> Option<T> {
    let siblings = objects.get_mut(namespace)?;
    let taken = Arc::make_mut(siblings).remove(name);
    if siblings.is_empty() {
        objects.remove(namespace);
    }
    taken
}

fn unlink<T: Ord + Clone>(index: &mut ByOwner<T>, owner: &Workload, member: &T) {
    if let Some(members) = index.get_mut(owner) {
        Arc::make_mut(members).remove(member);
        if members.is_empty() {
            index.remove(owner);
        }
    }
}
