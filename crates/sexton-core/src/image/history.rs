//! A node's record of when each image was last used, which the CRI does not keep.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Image, Inventory, Key};
use crate::time::Time;

/// What has been seen of each image on one node.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    /// By id.
    images: BTreeMap<Key, Record>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    first_seen: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_used: Option<Time>,
    /// Sorted.
    tags: Vec<String>,
}

/// Since when an image is known not to have been used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Idle {
    pub since: Time,
    /// What it is the time of.
    pub source: IdleSource,
}

/// What an idle time counts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IdleSource {
    RecordBegan,
    FirstSeen,
    LastUsed,
}

impl fmt::Display for IdleSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RecordBegan => "the start of the controller's record",
            Self::FirstSeen => "first sight",
            Self::LastUsed => "its last use",
        })
    }
}

impl History {
    /// Takes in a look at the whole node, and forgets the images that have gone.
    pub fn observe(&mut self, inventory: &Inventory, now: Time) {
        let mut earlier = std::mem::take(&mut self.images);
        for image in &inventory.images {
            let id = Key::of(&image.id);
            self.images.extend(earlier.remove_entry(&id));
            self.observe_one(image, inventory, now);
        }
    }

    /// Takes in a look at one image.
    pub fn observe_one(&mut self, image: &Image, inventory: &Inventory, now: Time) {
        let mut tags = image.tags.clone();
        tags.sort();
        let new = || Record { first_seen: now, last_used: None, tags: tags.clone() };
        let record = self.images.entry(Key::of(&image.id)).or_insert_with(new);
        // A new tag is a pull. A lost one may have been used up to the moment that it moved.
        if record.tags != tags || inventory.user_of(image).is_some() {
            (record.tags, record.last_used) = (tags, record.last_used.max(Some(now)));
        }
    }

    /// Counts each image with one of these keys as used at `now`.
    pub fn note_used(&mut self, keys: &[Key], inventory: &Inventory, now: Time) {
        for image in
            inventory.images.iter().filter(|it| it.aliases().any(|key| keys.contains(&key)))
        {
            if let Some(record) = self.images.get_mut(&Key::of(&image.id)) {
                record.last_used = record.last_used.max(Some(now));
            }
        }
    }

    /// Forgets an image that was removed, so that its next pull counts from first sight.
    pub fn forget(&mut self, image: &Image) {
        self.images.remove(&Key::of(&image.id));
    }

    pub(super) fn idle(&self, image: &Image, now: Time) -> Idle {
        let record = self.images.get(&Key::of(&image.id));
        let first =
            Idle { since: record.map_or(now, |it| it.first_seen), source: IdleSource::FirstSeen };
        let used = record.and_then(|it| it.last_used);
        used.map_or(first, |since| first.max(Idle { since, source: IdleSource::LastUsed }))
    }
}
