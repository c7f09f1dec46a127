//! All that a cluster stores, from which others can start.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// One key of etcd's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// In base64.
    pub key: String,
    /// In base64.
    #[serde(default)]
    pub value: String,
}

/// All that a cluster stores. See [`crate::Builder::contents`].
#[derive(Clone)]
pub struct Contents {
    pub(crate) len: usize,
    pub(crate) entry: Arc<dyn Fn(usize) -> Entry + Send + Sync>,
}

impl Contents {
    /// So many entries, each made only when it is stored, since they may take gigabytes.
    pub fn from_fn(len: usize, entry: impl Fn(usize) -> Entry + Send + Sync + 'static) -> Self {
        Self { len, entry: Arc::new(entry) }
    }

    /// Each entry in turn.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        (0..self.len).map(&*self.entry)
    }
}

impl From<Vec<Entry>> for Contents {
    fn from(entries: Vec<Entry>) -> Self {
        Self::from_fn(entries.len(), move |it| entries[it].clone())
    }
}

impl Default for Contents {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl fmt::Debug for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} entries", self.len)
    }
}
