//! The cluster as it is, and as it was at each moment of the last few minutes.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use fixtures::server::Change;
use serde::Deserialize;

use crate::objects::{CORES, Job, KEEP, Keep, Machine, Node, Pod, Scaled, text};
use crate::resources::{Budget, ImagePolicy, NodePolicy, PodPolicy, Resource};
use crate::stored::{Drain, NODE_LEDGER, Stored};
use crate::time::{MINUTE, Millis};

/// Longer than any view can be stale, with any request late on top of that.
const MEMORY: Millis = 5 * MINUTE;

/// By name. A copy shares all that it has, until it is changed.
pub(crate) struct Map<T>(Arc<BTreeMap<Arc<str>, Arc<T>>>);

impl<T> Default for Map<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Map<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Map<T> {
    pub(crate) fn get(&self, name: &str) -> Option<&Arc<T>> {
        self.0.get(name)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<T>> + Clone {
        self.0.values()
    }

    fn follow(&mut self, change: &Change, read: impl FnOnce() -> T) {
        let (all, name) = (Arc::make_mut(&mut self.0), change.key.name.as_str());
        if change.is_deletion {
            all.remove(name);
        } else {
            all.insert(name.into(), read().into());
        }
    }
}

/// The cluster at one moment. No two objects of a kind have one name.
#[derive(Clone, Default)]
pub(crate) struct View {
    pub(crate) pods: Map<Pod>,
    pub(crate) nodes: Map<Node>,
    pub(crate) namespaces: Map<Keep>,
    pub(crate) workloads: Map<Scaled>,
    /// The status of each, by its workload.
    pub(crate) pdbs: Map<serde_json::Value>,
    /// The node of each bound local volume.
    pub(crate) volumes: Map<String>,
    pub(crate) groups: Map<Scaled>,
    pub(crate) machines: Map<Machine>,
    pub(crate) jobs: Map<Job>,
    pub(crate) pod_policies: Map<Resource<PodPolicy>>,
    pub(crate) node_policies: Map<Resource<NodePolicy>>,
    pub(crate) image_policies: Map<Resource<ImagePolicy>>,
    pub(crate) budgets: Map<Resource<Budget>>,
    stored: Map<Stored>,
}

fn resource<T: for<'a> Deserialize<'a>>(change: &Change, since: Millis) -> Resource<T> {
    let spec = T::deserialize(&change.object["spec"]).ok();
    Resource { name: change.key.name.clone(), since, spec }
}

impl View {
    /// Returns whether the change is to anything that it has.
    fn follow(&mut self, change: &Change, now: Millis) -> bool {
        let (key, object) = (&change.key, &**change.object);
        let has_a_new_spec = || {
            change.is_deletion
                || change.before.as_ref().is_none_or(|it| it["spec"] != object["spec"])
        };
        match key.plural.as_str() {
            "pods" => self.pods.follow(change, || Pod::read(key, object)),
            "nodes" => self.nodes.follow(change, || Node::read(key, object)),
            "namespaces" => self.namespaces.follow(change, || Keep::of(object, KEEP)),
            "deployments" | "statefulsets" => {
                self.workloads.follow(change, || Scaled::read(key, object))
            }
            "poddisruptionbudgets" => self.pdbs.follow(change, || object["status"].clone()),
            "persistentvolumes" => self.volumes.follow(change, || {
                let terms = &object["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"];
                text(&terms[0]["matchExpressions"][0]["values"][0])
            }),
            "machinedeployments" => self.groups.follow(change, || Scaled::read(key, object)),
            "machines" => self.machines.follow(change, || Machine::read(key, object)),
            "jobs" => self.jobs.follow(change, || Job::read(key, object)),
            "clusterpodpolicies" | "podpolicies" if has_a_new_spec() => {
                self.pod_policies.follow(change, || {
                    let mut policy: Resource<PodPolicy> = resource(change, now);
                    if let Some(spec) = policy.spec.as_mut().filter(|_| !key.namespace.is_empty()) {
                        spec.scope.namespaces = Some(vec![key.namespace.clone()]);
                    }
                    policy
                })
            }
            "nodepolicies" | "maintenances" if has_a_new_spec() => {
                self.node_policies.follow(change, || resource(change, now))
            }
            "imagepolicies" if has_a_new_spec() => {
                self.image_policies.follow(change, || resource(change, now))
            }
            "budgets" if has_a_new_spec() => self.budgets.follow(change, || resource(change, now)),
            "configmaps" if let Some(stored) = Stored::read(&key.name, object) => {
                self.stored.follow(change, || stored)
            }
            _ => return false,
        }
        true
    }

    /// One that is missing is empty.
    pub(crate) fn stored(&self, name: &str) -> &Stored {
        static EMPTY: LazyLock<Stored> = LazyLock::new(Stored::default);
        self.stored.get(name).map_or(&EMPTY, |it| it)
    }

    pub(crate) fn drain_of(&self, node: &Node) -> Option<&Drain> {
        self.stored(NODE_LEDGER).drains.iter().find(|it| it.uid == node.uid)
    }

    pub(crate) fn pods_on(&self, node: &str) -> impl Iterator<Item = &Arc<Pod>> + Clone {
        self.pods.all().filter(move |it| it.node == node)
    }

    pub(crate) fn pods_of(&self, app: &str) -> impl Iterator<Item = &Arc<Pod>> + Clone {
        self.pods.all().filter(move |it| it.app == app)
    }

    pub(crate) fn ready(&self, app: &str) -> i64 {
        count(self.pods_of(app).filter(|it| it.serves()))
    }

    pub(crate) fn desired(&self, app: &str) -> Option<i64> {
        self.workloads.get(app).map(|it| it.replicas)
    }

    /// The millicores that are left on a node when these pods are counted.
    pub(crate) fn room(&self, node: &str, counts: impl Fn(&Pod) -> bool) -> i64 {
        let pods = self.pods_on(node).filter(|it| !it.is_dead() && counts(it));
        CORES * 1000 - pods.map(|it| it.millicores).sum::<i64>()
    }
}

pub(crate) fn count(items: impl Iterator) -> i64 {
    items.count().try_into().unwrap()
}

/// Each view with when it began, the oldest first.
pub(crate) struct Timeline(Vec<(Millis, View)>);

impl Default for Timeline {
    fn default() -> Self {
        Self(vec![(Millis::MIN, View::default())])
    }
}

impl Timeline {
    pub(crate) fn now(&self) -> &View {
        &self.0.last().unwrap().1
    }

    /// Returns whether there is a new view.
    pub(crate) fn follow(&mut self, change: &Change, now: Millis) -> bool {
        let mut view = self.now().clone();
        let is_new = view.follow(change, now);
        self.0.extend(is_new.then_some((now, view)));
        if self.0.get(64).is_some_and(|it| it.0 < now - MEMORY) {
            self.0.drain(..64);
        }
        is_new
    }

    /// Every view that held at any moment from `from` to `to`.
    pub(crate) fn during(&self, from: Millis, to: Millis) -> Window<'_> {
        let first = self.0.partition_point(|it| it.0 < from).saturating_sub(1);
        let end = self.0.partition_point(|it| it.0 <= to).max(first + 1);
        Window { views: &self.0[first..end], from }
    }
}

/// The views that a process may have gone by. Each kind of object may be from another of them.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    views: &'a [(Millis, View)],
    pub(crate) from: Millis,
}

impl<'a> Window<'a> {
    pub(crate) fn views(self) -> impl Iterator<Item = &'a View> + Clone {
        self.views.iter().map(|it| &it.1)
    }

    pub(crate) fn last(self) -> &'a View {
        &self.views.last().unwrap().1
    }

    pub(crate) fn ever(self, holds: impl FnMut(&'a View) -> bool) -> bool {
        self.views().any(holds)
    }

    pub(crate) fn always(self, holds: impl FnMut(&'a View) -> bool) -> bool {
        self.views().all(holds)
    }

    /// Each version that any object of a kind had.
    pub(crate) fn versions<T>(self, kind: impl Fn(&'a View) -> &'a Map<T>) -> Vec<&'a Arc<T>> {
        let mut found: Vec<&Arc<T>> = Vec::new();
        let mut maps: Vec<_> = self.views().map(kind).collect();
        maps.dedup_by(|a, b| Arc::ptr_eq(&a.0, &b.0));
        for version in maps.into_iter().flat_map(Map::all) {
            if !found.iter().any(|it| Arc::ptr_eq(it, version)) {
                found.push(version);
            }
        }
        found
    }

    /// The budgets that were the same all along, each with its spec.
    pub(crate) fn budgets(self) -> impl Iterator<Item = (&'a Resource<Budget>, &'a Budget)> {
        let all = self.last().budgets.all().filter(move |it| it.since < self.from);
        all.map(|it| (&**it, it.spec.as_ref().unwrap()))
    }
}
