//! Whole nodes and storage, as their feeds report them.

use std::sync::Arc;

use sexton_api::wire::StorageKind;
use sexton_core::fit::{Fleet, Part};

use crate::watch::{Change, FleetItem, Item, Topic, Update};

/// Image runs watch the same nodes.
pub(crate) const WHOLE_NODES: Topic = Topic::Fleet(crate::watch::Part::Nodes);

/// Each part of a fleet, with its feed.
pub(crate) fn topics() -> impl Iterator<Item = (Part, Topic)> {
    let storage = StorageKind::ALL.map(|kind| (kind.part(), Topic::Storage(kind)));
    [(Part::Nodes, WHOLE_NODES)].into_iter().chain(storage)
}

pub(crate) fn store(fleet: &mut Fleet, item: &Item) {
    match item {
        Item::Storage(object) => fleet.storage.insert((**object).clone()),
        Item::Fleet(name, item) => {
            if let FleetItem::Node(node) = &**item {
                fleet.nodes.insert(name.clone(), Arc::clone(node));
            }
        }
        _ => {}
    }
}

pub(super) fn apply(fleet: &mut Fleet, part: Part, update: &Update) {
    match update {
        Update::Listing => {
            fleet.lost.insert(part);
            fleet.clear(part);
        }
        Update::Page(items) => items.iter().for_each(|item| store(fleet, item)),
        Update::Listed { .. } => drop(fleet.lost.remove(&part)),
        Update::Lost(_) => drop(fleet.lost.insert(part)),
        Update::Changed { change: Change::Stored(item), .. } => store(fleet, item),
        Update::Changed { change: Change::Deleted(item), .. } => match item {
            Item::Storage(object) => fleet.storage.remove(object),
            Item::Fleet(name, _) => drop(fleet.nodes.remove(name)),
            _ => {}
        },
    }
}
