//! Which nodes' verdicts a change in the cluster can bear on.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::review::Replan;
use crate::model::{Cluster, Object, Pdb, Phase, Pod, Workload};
use crate::text::Text;

/// What has changed since the nodes were last planned or reviewed.
#[derive(Debug, Default)]
pub struct Touched {
    pub(super) nodes: BTreeSet<Text>,
    /// The pods under each of these may be judged otherwise, wherever they are.
    owners: HashSet<Workload>,
    /// Pods have come, gone or changed in a way that could alter where others fit.
    pub(super) room: bool,
    pub(super) has_storage: bool,
    pub(super) replan: Replan,
}

/// Whether all that has happened to a running pod is that its containers have restarted.
fn has_only_restarted(before: &Pod, after: &Pod) -> bool {
    let containers = |pod: &Pod| {
        pod.containers.iter().map(|it| (it.name.clone(), it.image.clone())).collect::<Vec<_>>()
    };
    let rest = |pod: &Pod| Pod {
        resource_version: Text::new(),
        containers: Box::default(),
        ..pod.clone()
    };
    after.phase == Phase::Running
        && containers(before) == containers(after)
        && rest(before) == rest(after)
}

impl Touched {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
            && self.owners.is_empty()
            && !self.room
            && !self.has_storage
            && self.replan == Replan::Never
    }

    /// How many nodes are known to await a review.
    pub fn backlog(&self) -> usize {
        self.nodes.len()
    }

    /// Says that something has changed which only bears on nodes that are due and not held.
    pub fn add_room(&mut self) {
        self.room = true;
    }

    /// Says that a claim, a volume or a limit on them has changed.
    pub fn add_storage(&mut self) {
        self.has_storage = true;
    }

    /// Whether a change of an object bears on any node, or on where pods fit.
    pub fn matters(before: Option<&Object>, after: Option<&Object>) -> bool {
        match (before, after) {
            (Some(Object::Pod(a)), Some(Object::Pod(b))) => !has_only_restarted(a, b),
            (Some(Object::Owner(a)), Some(Object::Owner(b))) => !a.is_like(b),
            _ => before != after,
        }
    }

    /// Takes in such a change, which `cluster` has already.
    pub fn add(&mut self, cluster: &Cluster, before: Option<&Object>, after: Option<&Object>) {
        for object in before.into_iter().chain(after) {
            match object {
                Object::Pod(pod) => self.add_pod(pod, cluster),
                Object::Owner(owner) => {
                    self.owners.extend([owner.identity(), cluster.top_of(&owner.workload_above())]);
                    self.room = true;
                }
                Object::Pdb(pdb) => self.add_pdb(pdb, cluster),
                Object::Namespace(namespace) => {
                    cluster.pods_in(&namespace.name).for_each(|it| self.add_pod(it, cluster));
                }
                // A pool's size, its health and its budgets rest on each of its nodes.
                Object::Node(_) => self.replan = Replan::Soon,
            }
        }
    }

    fn add_pod(&mut self, pod: &Arc<Pod>, cluster: &Cluster) {
        self.nodes.extend(pod.node.clone());
        self.room = true;
        // A node may have to be launched for the first, and the second holds every node.
        if pod.unschedulable_since().is_some() || !pod.is_dead() && pod.needs.is_none() {
            self.replan = Replan::Soon;
        }
        if !pod.is_a_daemon() {
            // It may own other pods itself, as a Spark driver does.
            let itself = Workload {
                namespace: pod.namespace.clone(),
                kind: arcstr::literal!("Pod"),
                name: pod.name.clone(),
            };
            self.owners.extend([cluster.workload_of(pod), itself]);
        }
    }

    /// A PDB also tells how many of an operator's pods are down, selected or not.
    fn add_pdb(&mut self, pdb: &Pdb, cluster: &Cluster) {
        let mut selected: Vec<_> =
            cluster.pods_in(&pdb.namespace).filter(|it| pdb.selects(it)).collect();
        selected.dedup_by(|a, b| a.is_a_replica_of(b));
        self.owners.extend(selected.into_iter().map(|it| cluster.workload_of(it)));
    }

    /// Turns owners into the nodes of their pods, as far as those are `wanted`.
    pub(super) fn expand(&mut self, cluster: &Cluster, wanted: impl Fn(&Text) -> bool) {
        for owner in self.owners.drain() {
            let nodes = cluster.pods_under(&owner).into_iter().filter_map(|it| it.node.as_ref());
            self.nodes.extend(nodes.filter(|it| wanted(it)).cloned());
        }
    }
}
