//! The marks that Cluster Autoscaler leaves on nodes, and the one by which Sexton keeps it from a node.

use super::{Node, annotation, marks};
use crate::text::Text;

pub const TO_BE_DELETED: &str = "ToBeDeletedByClusterAutoscaler";
pub const DELETION_CANDIDATE: &str = "DeletionCandidateOfClusterAutoscaler";
/// A word in the name of its image.
pub(crate) const IMAGE: &str = "cluster-autoscaler";

pub fn is_being_deleted(node: &Node) -> bool {
    node.meta.is_deleted || node.has_taint(TO_BE_DELETED)
}

pub(crate) fn has_tainted(node: &Node) -> bool {
    node.has_taint(TO_BE_DELETED) || node.has_taint(DELETION_CANDIDATE)
}

/// The node for whose drain Sexton has turned scale-down off on this one.
pub fn shielded_for(node: &Node) -> Option<&Text> {
    node.meta.annotations.get(marks::SHIELDED_FOR)?.ok()
}

/// Whether anyone has said if it may be scaled down. That is never overwritten.
pub(crate) fn has_the_annotation(node: &Node) -> bool {
    node.meta.annotations.get(annotation::SCALE_DOWN_DISABLED).is_some()
}
