//! The kinds of object that a cluster holds.

use std::sync::Arc;

use super::{Meta, Owner, OwnerKind, Pdb, Pod};
use crate::text::Text;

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
