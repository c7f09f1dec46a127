//! From a feed's updates to changes of a store. A list is taken in place, so no object is held twice.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use sexton_api::resource::{Checked, Identity};
use sexton_core::fit::{Part, Storage, StorageObject};
use sexton_core::model::{Node, Object, PodKey};
use sexton_core::text::Text;

use super::Update;
use crate::ApiError;

/// Something that one key tells from the rest of its collection.
pub(crate) trait Keyed {
    type Key: Clone + Ord + Hash;

    fn key(&self) -> Self::Key;
}

pub(crate) struct Reducer<T: Keyed> {
    /// What was in the store before the list in progress, and has not come again.
    unconfirmed: HashSet<T::Key>,
    pub(crate) is_current: bool,
    /// Why it was lost, until it is current again.
    pub(crate) failure: Option<ApiError>,
    pub(crate) version: String,
}

/// A reducer with a plain map for its store.
pub(crate) struct Table<T: Keyed> {
    pub(crate) reducer: Reducer<T>,
    pub(crate) items: BTreeMap<T::Key, T>,
}

impl<T: Keyed> Default for Reducer<T> {
    fn default() -> Self {
        Self {
            unconfirmed: HashSet::new(),
            is_current: false,
            failure: None,
            version: String::new(),
        }
    }
}

impl<T: Keyed> Default for Table<T> {
    fn default() -> Self {
        Self { reducer: Reducer::default(), items: BTreeMap::new() }
    }
}

impl<T: Keyed> Reducer<T> {
    /// Gives each key that changes, with what it has now. `keys` gives those in the store.
    pub(crate) fn reduce(
        &mut self,
        update: Update<T>,
        keys: impl FnOnce() -> HashSet<T::Key>,
    ) -> Vec<(T::Key, Option<T>)> {
        let mut confirm = |item: T| {
            let key = item.key();
            self.unconfirmed.remove(&key);
            (key, Some(item))
        };
        let (changes, version) = match update {
            Update::Listing => {
                (self.is_current, self.unconfirmed) = (false, keys());
                return Vec::new();
            }
            Update::Lost(error) => {
                (self.is_current, self.failure) = (false, Some(error));
                return Vec::new();
            }
            Update::Page(items) => return items.into_iter().map(confirm).collect(),
            Update::Listed(items, version) => {
                let mut changes: Vec<_> = items.into_iter().map(confirm).collect();
                changes.extend(
                    std::mem::take(&mut self.unconfirmed).into_iter().map(|key| (key, None)),
                );
                (self.is_current, self.failure) = (true, None);
                (changes, version)
            }
            Update::Stored(item, version) => (vec![confirm(item)], version),
            Update::Deleted(item, version) => (vec![(item.key(), None)], version),
        };
        self.version = version;
        changes
    }

    /// Returns whether anything changed.
    pub(crate) fn apply(&mut self, update: Update<T>, items: &mut BTreeMap<T::Key, T>) -> bool
    where
        T: PartialEq,
    {
        let mut has_changed = !matches!(update, Update::Stored(..));
        for (key, item) in self.reduce(update, || items.keys().cloned().collect()) {
            has_changed |= items.remove(&key) != item;
            items.extend(item.map(|item| (key, item)));
        }
        has_changed
    }
}

impl Reducer<StorageObject> {
    pub(crate) fn apply_to_storage(
        &mut self,
        update: Update<StorageObject>,
        part: Part,
        storage: &mut Arc<Storage>,
    ) {
        for (key, object) in self.reduce(update, || storage.keys(part)) {
            match object {
                Some(object) => Arc::make_mut(storage).insert(object),
                None => Arc::make_mut(storage).remove(part, &key),
            }
        }
    }
}

impl<T: Keyed + PartialEq> Table<T> {
    pub(crate) fn apply(&mut self, update: Update<T>) -> bool {
        self.reducer.apply(update, &mut self.items)
    }
}

impl Keyed for Object {
    type Key = PodKey;

    fn key(&self) -> PodKey {
        let (_, namespace, name) = self.address();
        PodKey { namespace, name }
    }
}

impl Keyed for StorageObject {
    type Key = PodKey;

    fn key(&self) -> PodKey {
        self.address().1
    }
}

impl Keyed for Checked {
    type Key = Identity;

    fn key(&self) -> Identity {
        self.identity.clone()
    }
}

impl Keyed for Arc<Node> {
    type Key = Text;

    fn key(&self) -> Text {
        self.meta.name.clone()
    }
}

impl<T> Keyed for (Text, T) {
    type Key = Text;

    fn key(&self) -> Text {
        self.0.clone()
    }
}
