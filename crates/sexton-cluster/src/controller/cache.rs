//! The cluster as the feeds report it, and what each change means must be planned again.

use std::collections::BTreeMap;
use std::sync::Arc;

use sexton_core::model::{Cluster, Coverage, Object, Pod, PodKey, Resource, annotation};
use sexton_core::pod::plan::Group;

use super::feeds::does_without;
use super::topic::Topic;
use super::work_queue::Dirty;
use crate::View;
use crate::watch::{Keyed, Reducer, Update};

/// An object as it was and as it is.
pub(super) type Change = (Option<Object>, Option<Object>);

pub(super) struct Cache {
    pub(super) cluster: Cluster,
    reducers: BTreeMap<Resource, Reducer<Object>>,
    view: View,
}

impl Cache {
    pub(super) fn new(view: &View) -> Self {
        let mut cluster = Cluster::default();
        Resource::all().for_each(|resource| cluster.set_coverage(resource, Coverage::Lost));
        Self { cluster, reducers: BTreeMap::new(), view: view.clone() }
    }

    pub(super) fn pods_version(&self) -> &str {
        self.reducers.get(&Resource::Pods).map_or("", |it| &it.version)
    }

    /// Takes in an update, and tells `on_change` of each object in it.
    pub(super) fn apply(
        &mut self,
        resource: Resource,
        update: Update<Object>,
        dirty: &mut Dirty,
        mut on_change: impl FnMut(&Cluster, Change),
    ) {
        let (cluster, reducer) = (&mut self.cluster, self.reducers.entry(resource).or_default());
        let changes =
            reducer.reduce(update, || cluster.objects(resource).map(|it| it.key()).collect());
        let coverage = match &reducer.failure {
            _ if reducer.is_current => Coverage::Current,
            Some(error) if does_without(&self.view, Topic::Objects(resource), error) => {
                Coverage::Unchecked
            }
            _ => Coverage::Lost,
        };
        dirty.everything |= cluster.coverage(resource) != coverage;
        for (key, object) in changes {
            let (before, after) = store(cluster, resource, &key, object);
            // A list is followed by a plan of everything, so what it changes is not tracked.
            if reducer.is_current {
                mark(cluster, before.as_ref(), after.as_ref(), dirty);
            }
            on_change(cluster, (before, after));
        }
        cluster.set_coverage(resource, coverage);
    }
}

/// Returns the object as it was and as it is.
fn store(
    cluster: &mut Cluster,
    resource: Resource,
    key: &PodKey,
    object: Option<Object>,
) -> Change {
    let cached = |cluster: &Cluster| cluster.pod(key).cloned().map(Object::Pod);
    match object {
        None => (cluster.remove(resource, &key.namespace, &key.name), None),
        // A plan in progress may share the old copy, and both would then be held.
        Some(Object::Pod(pod)) if cluster.pod(key) == Some(&pod) => {
            (cached(cluster), cached(cluster))
        }
        // The cluster shares a pod's text as it takes it, so the copy to keep is the cluster's.
        Some(pod @ Object::Pod(_)) => (cluster.insert(pod), cached(cluster)),
        Some(other) => (cluster.insert(other.clone()), Some(other)),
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
            if !a.is_like(b) {
                dirty.groups.insert(Group::Workload(cluster.top_of(&b.identity())));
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
                    Object::Node(node) => mark_pods(&mut cluster.pods_on(&node.name).iter()),

                    Object::Owner(owner) => {
                        mark_pods(&mut cluster.pods_under(&owner.identity()).into_iter());
                        let top = cluster.top_of(&owner.workload_above());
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
