//! Whole nodes and storage, as their feeds report them.

use std::sync::Arc;

use sexton_core::fit::{Part, StorageObject};
use sexton_core::model::Node;

use super::Nodes;
use crate::watch::Update;

/// Whether two versions of a node are alike to a plan for nodes, as after a heartbeat or an image's pull.
pub(super) fn are_alike(a: Option<&Arc<Node>>, b: Option<&Arc<Node>>) -> bool {
    let Some((a, b)) = a.zip(b) else { return a == b };
    if Arc::ptr_eq(a, b) {
        return true;
    }
    let (resource_version, images) = (a.resource_version.clone(), a.images.clone());
    **a == Node { resource_version, images, ..Node::clone(b) }
}

impl Nodes {
    /// Returns whether it can change where the scheduler puts a pod.
    pub(crate) fn apply_nodes(&mut self, update: Update<Arc<Node>>) -> bool {
        // Image runs may be all that watches them.
        if !self.watched.contains(&Part::Nodes) {
            return false;
        }
        let (is_alike, has_new_images) = match &update {
            Update::Stored(node, _) => {
                let known = self.fleet.nodes.get(&node.meta.name);
                (are_alike(Some(node), known), known.is_some_and(|it| it.images != node.images))
            }
            _ => (false, false),
        };
        let mut retirements = self.retirements().iter();
        match &update {
            Update::Stored(node, _) | Update::Deleted(node, _)
                if retirements.all(|it| it.node != node.meta.name) => {}
            Update::Stored(..) | Update::Deleted(..) => self.stepping.hurry(),
            Update::Page(_) => {}
            Update::Listing | Update::Listed(..) | Update::Lost(_) => self.hurry(),
        }
        self.node_reducer.apply(update, &mut self.fleet.nodes);
        self.note_coverage(Part::Nodes, self.node_reducer.is_current);
        if !is_alike {
            self.touch();
        }
        !is_alike || has_new_images
    }

    pub(crate) fn apply_storage(&mut self, part: Part, update: Update<StorageObject>) {
        let is_of_a_list = !matches!(update, Update::Stored(..) | Update::Deleted(..));
        let reducer = self.storage_reducers.entry(part).or_default();
        reducer.apply_to_storage(update, part, &mut self.fleet.storage);
        let is_current = reducer.is_current;
        self.note_coverage(part, is_current);
        if is_of_a_list { self.touch() } else { self.observe_storage() }
    }

    fn note_coverage(&mut self, part: Part, is_current: bool) {
        if is_current {
            self.fleet.lost.remove(&part);
        } else {
            self.fleet.lost.insert(part);
        }
    }
}
