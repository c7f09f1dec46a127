//! One namespace's owners, and what each of them owns.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::Owner;
use crate::text::Text;

/// An owner's kind and name.
pub(super) type Id<'a> = (&'a Text, &'a Text);

/// Something that owns, whether or not its own object has been read.
#[derive(Debug, Clone, Default)]
pub(super) struct Entry {
    pub(super) object: Option<Arc<Owner>>,
    /// The names of its own pods, and of those whose ReplicaSet's name implies that it is their Deployment.
    pub(super) pods: BTreeSet<Text>,
    /// The kind and the name of each owner that it owns.
    pub(super) owners: BTreeSet<(Text, Text)>,
}

/// By kind, and then by name.
#[derive(Debug, Clone, Default)]
pub(super) struct Owners(BTreeMap<Text, HashMap<Text, Entry>>);

impl Owners {
    pub(super) fn get(&self, (kind, name): Id<'_>) -> Option<&Entry> {
        self.0.get(kind)?.get(name)
    }

    pub(super) fn object(&self, id: Id<'_>) -> Option<&Owner> {
        self.get(id)?.object.as_deref()
    }

    /// In no order.
    pub(super) fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Owner> + use<'_> {
        self.0.get(kind).into_iter().flat_map(HashMap::values).filter_map(|it| it.object.as_deref())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The only way to change an entry, so that an empty one never stays.
    pub(super) fn change<T>(
        &mut self,
        (kind, name): Id<'_>,
        change: impl FnOnce(&mut Entry) -> T,
    ) -> T {
        let of_kind = self.0.entry(kind.clone()).or_default();
        let entry = of_kind.entry(name.clone()).or_default();
        let result = change(entry);
        if entry.object.is_none() && entry.pods.is_empty() && entry.owners.is_empty() {
            of_kind.remove(name);
        }
        if of_kind.is_empty() {
            self.0.remove(kind);
        }
        result
    }
}
