//! What it takes to tell where pods can run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Extenders, Storage};
use crate::model::taken::stopping_taint;
use crate::model::{Metrics, Node, Pod, marks};
use crate::text::Text;

/// Whole nodes, and the storage that ties pods to them.
#[derive(Debug, Clone, Default)]
pub struct Fleet {
    pub nodes: BTreeMap<Text, Arc<Node>>,
    pub storage: Arc<Storage>,
    pub extenders: Extenders,
    pub metrics: Arc<Metrics>,
    /// The parts whose view is missing or stale. With any that is essential, no node goes.
    pub lost: BTreeSet<Part>,
    /// The pods of other namespaces are not known, and so neither is the room on any node.
    pub is_of_one_namespace: bool,
    /// The controller is known to lack the right to patch Deployments.
    pub cannot_surge: bool,
    /// The cluster's Maintenances cannot be read, so none is known to have been deleted.
    pub lacks_maintenances: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Nodes,
    PersistentVolumeClaims,
    PersistentVolumes,
    CsiNodes,
    StorageClasses,
    VolumeAttachments,
}

impl Part {
    pub const ALL: [Self; 6] = [
        Self::Nodes,
        Self::PersistentVolumeClaims,
        Self::PersistentVolumes,
        Self::CsiNodes,
        Self::StorageClasses,
        Self::VolumeAttachments,
    ];

    /// Without classes, only the pods that have an ephemeral volume cannot be placed.
    pub fn is_essential(self) -> bool {
        self != Self::StorageClasses
    }

    /// The name in API paths and RBAC rules.
    pub fn plural(self) -> &'static str {
        self.into()
    }
}

/// Whether a pod that still shows as Ready is lost already, and not by Sexton's doing.
pub(crate) fn is_taken_by_another(pod: &Pod, fleet: Option<&Fleet>) -> bool {
    let node = fleet.zip(pod.node.as_ref()).and_then(|(fleet, name)| fleet.nodes.get(name));
    let is_lost = |node: &Node| {
        let is_down = !node.is_ready && !node.conditions.is_empty();
        !node.has_taint(marks::LEAVING_TAINT) && (is_down || stopping_taint(node).is_some())
    };
    pod.is_ready()
        && (pod.condition_is_true("DisruptionTarget") || node.is_some_and(|it| is_lost(it)))
}
