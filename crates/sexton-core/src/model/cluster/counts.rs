//! What has been counted of each namespace's pods, kept until something that it rests on changes.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::Cluster;
use crate::text::Text;

/// A number for each group.
pub(crate) type Counts = HashMap<Text, u32>;

/// What each was counted for, such as a budget. Its address is not reused while this points to it.
type Counted = Vec<(Weak<dyn Any + Send + Sync>, Arc<Counts>)>;

#[derive(Debug, Default)]
pub(super) struct CountCache(Mutex<HashMap<Text, Counted>>);

impl Clone for CountCache {
    fn clone(&self) -> Self {
        Self(self.by_namespace().clone().into())
    }
}

impl CountCache {
    fn by_namespace(&self) -> MutexGuard<'_, HashMap<Text, Counted>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn forget(&self, namespace: &str) {
        self.by_namespace().remove(namespace);
    }
}

impl Cluster {
    /// What `count` gives. It may read `purpose`, the namespace, what is in it, and the nodes.
    pub(crate) fn counted(
        &self,
        namespace: &Text,
        purpose: &Arc<impl Any + Send + Sync>,
        count: impl FnOnce() -> Counts,
    ) -> Arc<Counts> {
        let mut all = self.counts.by_namespace();
        let counted = all.entry(namespace.clone()).or_default();
        let known =
            counted.iter().find(|it| std::ptr::addr_eq(it.0.as_ptr(), Arc::as_ptr(purpose)));
        if let Some((_, counts)) = known {
            return Arc::clone(counts);
        }
        let (purpose, counts) = (Arc::downgrade(purpose), Arc::new(count()));
        counted.retain(|it| it.0.strong_count() > 0);
        counted.push((purpose, Arc::clone(&counts)));
        counts
    }
}
