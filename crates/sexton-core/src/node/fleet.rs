//! What node policies read besides what pod policies do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Extenders;
use crate::fit::Storage;
use crate::model::Node;
use crate::text::Text;

/// Whole nodes, and the storage that ties pods to them.
#[derive(Debug, Clone, Default)]
pub struct Fleet {
    /// By name.
    pub nodes: BTreeMap<Text, Arc<Node>>,
    /// Claims, volumes, limits and attachments.
    pub storage: Storage,
    /// What the scheduler's extenders have said.
    pub extenders: Extenders,
    /// The parts whose view is missing or stale. With any, no node goes.
    pub lost: BTreeSet<Part>,
}

/// One kind of object in a [`Fleet`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the variants are Kubernetes' own")]
pub enum Part {
    Nodes,
    PersistentVolumeClaims,
    PersistentVolumes,
    CsiNodes,
    VolumeAttachments,
}

impl Part {
    /// Every part.
    pub const ALL: [Self; 5] = [
        Self::Nodes,
        Self::PersistentVolumeClaims,
        Self::PersistentVolumes,
        Self::CsiNodes,
        Self::VolumeAttachments,
    ];

    /// The name in API paths and RBAC rules.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Nodes => "nodes",
            Self::PersistentVolumeClaims => "persistentvolumeclaims",
            Self::PersistentVolumes => "persistentvolumes",
            Self::CsiNodes => "csinodes",
            Self::VolumeAttachments => "volumeattachments",
        }
    }
}

impl Fleet {
    /// Drops every object of one part.
    pub fn clear(&mut self, part: Part) {
        let Storage { claims, volumes, limits, attached, csi_nodes, attachments } =
            &mut self.storage;
        match part {
            Part::Nodes => self.nodes.clear(),
            Part::PersistentVolumeClaims => claims.clear(),
            Part::PersistentVolumes => volumes.clear(),
            Part::CsiNodes => (*limits, *csi_nodes) = Default::default(),
            Part::VolumeAttachments => (*attached, *attachments) = Default::default(),
        }
    }
}
