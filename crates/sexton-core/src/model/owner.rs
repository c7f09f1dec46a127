use arcstr::literal;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Needs;
use super::owners::Id;
use crate::text::Text;
use crate::time::Time;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct OwnerRef {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
    pub uid: Text,
}

impl OwnerRef {
    /// Whether it is not one of Kubernetes' own controllers. Others have a kind called `Job` too.
    pub fn is_custom(&self) -> bool {
        let group = self.api_version.split_once('/').map_or("", |(group, _)| group);
        let is_built_in = OwnerKind::named(&self.kind).is_some() || self.kind == "Node";
        !(is_built_in && matches!(group, "" | "apps" | "batch" | "extensions"))
    }
}

/// The kinds of owner whose objects Sexton reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
pub enum OwnerKind {
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
}

impl OwnerKind {
    pub const ALL: [Self; 6] = [
        Self::DaemonSet,
        Self::Deployment,
        Self::Job,
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::StatefulSet,
    ];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The same as a text that costs no memory.
    pub(crate) fn text(self) -> Text {
        match self {
            Self::DaemonSet => literal!("DaemonSet"),
            Self::Deployment => literal!("Deployment"),
            Self::Job => literal!("Job"),
            Self::ReplicaSet => literal!("ReplicaSet"),
            Self::ReplicationController => literal!("ReplicationController"),
            Self::StatefulSet => literal!("StatefulSet"),
        }
    }

    pub fn named(kind: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.as_str() == kind)
    }
}

/// An object that owns pods, directly or through another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner {
    pub kind: OwnerKind,
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub resource_version: Text,
    pub owner: Option<OwnerRef>,
    /// How many pods it wants running now, where it says.
    pub desired: Option<u32>,
    /// The `nodeName` in its template, with which its pods never meet the scheduler.
    pub node_name: Option<Text>,
    /// Deployments only.
    pub rollout: Option<Box<Rollout>>,
    /// DaemonSets only: what each of its pods asks of a node.
    pub needs: Option<Arc<Needs>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rollout {
    /// Extra pods it may start; 0 under the Recreate strategy.
    pub max_surge: u32,
    /// Pods it may take down before their replacements are ready.
    pub max_unavailable: u32,
    pub paused: bool,
    pub in_progress: bool,
    pub restarted: Option<Time>,
}

impl Owner {
    /// Whether two versions differ in nothing that was read but their `resourceVersion`.
    pub fn is_like(&self, other: &Self) -> bool {
        *self == Self { resource_version: self.resource_version.clone(), ..other.clone() }
    }

    /// Its own kind and name. That is a workload only if nothing owns it in turn.
    pub fn identity(&self) -> Workload {
        let kind = self.kind.text();
        Workload { namespace: self.namespace.clone(), kind, name: self.name.clone() }
    }

    /// What owns it, or else itself.
    pub fn workload_above(&self) -> Workload {
        self.owner.as_ref().map_or_else(|| self.identity(), |it| Workload::of(&self.namespace, it))
    }
}

/// The top controlling owner of some pods. An ownerless pod is its own, of kind `Pod`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Workload {
    pub namespace: Text,
    pub kind: Text,
    pub name: Text,
}

impl Workload {
    pub(super) fn of(namespace: &Text, owner: &OwnerRef) -> Self {
        Self::at(namespace, (&owner.kind, &owner.name))
    }

    pub(super) fn at(namespace: &Text, (kind, name): Id<'_>) -> Self {
        Self { namespace: namespace.clone(), kind: kind.clone(), name: name.clone() }
    }

    pub(super) fn id(&self) -> Id<'_> {
        (&self.kind, &self.name)
    }

    /// Whether this is the pod of that name itself, which nothing owns.
    pub(crate) fn is_the_pod(&self, name: &str) -> bool {
        self.kind == "Pod" && self.name == name
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}
