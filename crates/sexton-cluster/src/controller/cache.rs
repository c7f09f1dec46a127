//! The cluster as the feeds report it, and what each change means must be planned again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sexton_core::model::{Cluster, Coverage, Object, Owner, Pod, Resource, annotation};
use sexton_core::pod::plan::Group;
use sexton_core::text::Text;

use super::work_queue::Dirty;
use crate::watch::{Change, Item, Update};

/// A pod as it was and as it is.
pub(super) type PodChange = (Option<Arc<Pod>>, Option<Arc<Pod>>);

pub(super) struct Cache {
    pub(super) cluster: Cluster,
    /// How far the feed of pods has got.
    pub(super) pods_version: String,
    /// For each list in progress, what was cached before it and has not come again.
    unconfirmed: HashMap<Resource, HashSet<(Text, Text)>>,
    stands_alone: bool,
}

impl Cache {
    pub(super) fn new(stands_alone: bool) -> Self {
        let mut cluster = Cluster::default();
        Resource::all().for_each(|resource| cluster.set_coverage(resource, Coverage::Lost));
        Self { cluster, pods_version: String::new(), unconfirmed: HashMap::new(), stands_alone }
    }

    /// Takes in an update, and tells `on_pod` of each pod that it changed.
    pub(super) fn apply(
        &mut self,
        resource: Resource,
        update: Update,
        dirty: &mut Dirty,
        mut on_pod: impl FnMut(&Cluster, PodChange),
    ) {
        let mut report = |cluster: &Cluster,
                          before: Option<Object>,
                          after: Option<Object>,
                          dirty: &mut Dirty| {
            mark(cluster, before.as_ref(), after.as_ref(), dirty);
            let pod = |object| if let Some(Object::Pod(pod)) = object { Some(pod) } else { None };
            if resource == Resource::Pods {
                on_pod(cluster, (pod(before), pod(after)));
            }
        };
        // A list is followed by a plan of everything, so what it changes is not tracked.
        let mut untracked = Dirty { everything: true, ..Dirty::default() };
        let version = match update {
            Update::Listing => {
                let cached = self.cluster.objects(resource).map(|object| object.address());
                self.unconfirmed.insert(
                    resource,
                    cached.map(|(_, namespace, name)| (namespace, name)).collect(),
                );
                if self.cluster.coverage(resource) == Coverage::Current {
                    self.cover(resource, Coverage::Lost, dirty);
                }
                return;
            }
            Update::Page(items) => {
                for (before, after) in
                    items.into_iter().filter_map(|item| self.store(item)).collect::<Vec<_>>()
                {
                    report(&self.cluster, before, Some(after), &mut untracked);
                }
                return;
            }
            Update::Lost(error) => {
                let is_optional =
                    self.stands_alone && matches!(resource, Resource::Nodes | Resource::Namespaces);
                let does_without = is_optional && error.is_denied_or_absent();
                return self.cover(
                    resource,
                    if does_without { Coverage::Unchecked } else { Coverage::Lost },
                    dirty,
                );
            }
            Update::Listed { version } => {
                for (namespace, name) in self.unconfirmed.remove(&resource).unwrap_or_default() {
                    let before = self.cluster.remove(resource, &namespace, &name);
                    report(&self.cluster, before, None, &mut untracked);
                }
                self.cover(resource, Coverage::Current, dirty);
                version
            }
            Update::Changed { change: Change::Stored(item), version } => {
                if let Some((before, after)) = self.store(item) {
                    report(&self.cluster, before, Some(after), dirty);
                }
                version
            }
            Update::Changed { change: Change::Deleted(item), version } => {
                if let Item::Object(object) = item {
                    let (_, namespace, name) = object.address();
                    let before = self.cluster.remove(resource, &namespace, &name);
                    report(&self.cluster, before, None, dirty);
                }
                version
            }
        };
        if resource == Resource::Pods {
            self.pods_version = version;
        }
    }

    fn cover(&mut self, resource: Resource, coverage: Coverage, dirty: &mut Dirty) {
        dirty.everything |= self.cluster.coverage(resource) != coverage;
        self.cluster.set_coverage(resource, coverage);
    }

    /// Returns the object as it was and as it is.
    fn store(&mut self, item: Item) -> Option<(Option<Object>, Object)> {
        let Item::Object(object) = item else { return None };
        let (resource, namespace, name) = object.address();
        let key = sexton_core::model::PodKey { namespace, name };
        // The cluster shares a pod's text as it takes it, so the copy to keep is the cluster's.
        let copy = (resource != Resource::Pods).then(|| object.clone());
        let before = self.cluster.insert(object);
        let after = copy.or_else(|| self.cluster.pod(&key).cloned().map(Object::Pod))?;
        if let Some(unconfirmed) = self.unconfirmed.get_mut(&resource) {
            unconfirmed.remove(&(key.namespace, key.name));
        }
        Some((before, after))
    }
}

/// Marks the pods whose verdicts can depend on this change.
fn mark(cluster: &Cluster, before: Option<&Object>, after: Option<&Object>, dirty: &mut Dirty) {
    if dirty.everything || before == after {
        return;
    }
    let mut mark_pods =
        |pods: &mut dyn Iterator<Item = &Arc<Pod>>| dirty.pods.extend(pods.map(|pod| pod.key()));
    match (before, after) {
        (Some(Object::Pdb(a)), Some(Object::Pdb(b))) if a.selector == b.selector => {
            dirty.groups.insert(Group::Pdb(b.namespace.clone(), b.name.clone()));
        }
        (Some(Object::Owner(a)), Some(Object::Owner(b))) if a.owner == b.owner => {
            if *a != (Owner { resource_version: a.resource_version.clone(), ..b.clone() }) {
                dirty.groups.insert(Group::Workload(cluster.top_of(b.identity())));
            }
        }
        (Some(Object::Node(a)), Some(Object::Node(b)))
            if (&a.labels, a.readiness) == (&b.labels, b.readiness)
                && a.annotations.get(annotation::KEEP) == b.annotations.get(annotation::KEEP) => {}
        _ => {
            for object in before.into_iter().chain(after) {
                match object {
                    Object::Namespace(namespace) => {
                        mark_pods(&mut cluster.pods_in(&namespace.name))
                    }
                    Object::Pdb(pdb) => mark_pods(&mut cluster.pods_in(&pdb.namespace)),
                    Object::Node(node) => {
                        mark_pods(
                            &mut cluster.pods().filter(|pod| pod.node.as_ref() == Some(&node.name)),
                        );
                    }

                    Object::Owner(owner) => {
                        mark_pods(&mut cluster.pods_under(&owner.identity()).into_iter());
                        let top = cluster.top_of(owner.workload_above());
                        dirty.groups.insert(Group::Workload(top));
                    }
                    Object::Pod(pod) => {
                        mark_pods(&mut std::iter::once(pod));
                        // Budgets count another tool's eviction for as long as its pod is terminating.
                        if pod.is_terminating() && pod.condition("DisruptionTarget").is_some() {
                            dirty.groups.insert(Group::Ledger);
                        }
                        // A dead pod that goes frees nothing for the rest of its workload.
                        if !pod.is_dead()
                            || after.is_some() && !pod.is_terminating() && before != Some(object)
                        {
                            dirty.groups.insert(Group::Workload(cluster.workload_of(pod)));
                        }
                    }
                }
            }
        }
    }
}
