//! A ledger as its watch and this process's own writes have left it.

use std::time::Duration;

use serde_json::Value;
use sexton_api::state::Stored;
use sexton_core::pause::Pauses;
use tokio::time::{Instant, sleep};

use crate::Api;
use crate::state::store::{Store, StoreError};
use crate::watch::{Change, Item, Update};

/// After a failure it is left alone this long, so that other work is not kept waiting.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(5);

pub(crate) struct LedgerStore<T> {
    store: Store<T>,
    /// A dry run changes only its own copy.
    dry_run: bool,
    /// What the list in progress has found.
    listed: Option<Value>,
    unreadable: Option<String>,
    /// Why the last write failed, and when to try again.
    unwritable: Option<(String, Instant)>,
}

/// Why a write may not be acted on.
pub(crate) enum Unwritten {
    /// Another process wrote first. The error is that of reading what it wrote.
    Overtaken(Option<StoreError>),
    /// It may have gone through all the same.
    Failed(StoreError),
}

impl Unwritten {
    pub(crate) fn error(&self) -> Option<&StoreError> {
        match self {
            Self::Overtaken(error) => error.as_ref(),
            Self::Failed(error) => Some(error),
        }
    }
}

impl<T: Stored> LedgerStore<T> {
    pub(crate) fn new(api: &Api, namespace: &str, dry_run: bool) -> Self {
        Self {
            store: Store::new(api, namespace),
            dry_run,
            listed: None,
            unreadable: Some("it has not been read yet".into()),
            unwritable: None,
        }
    }

    /// The ledger, or why it cannot be used.
    pub(crate) fn value(&self) -> Result<&T, &str> {
        let failure = self.unreadable.as_ref().or(self.unwritable.as_ref().map(|(why, _)| why));
        failure.map_or(Ok(self.store.value()), |why| Err(why))
    }

    pub(crate) fn pauses(&self) -> &Pauses {
        self.store.pauses()
    }

    /// Whether it has to be written even if nothing changes.
    pub(crate) fn is_owed(&self) -> bool {
        self.store.is_owed()
    }

    /// Has the ConfigMap made, though it may be empty. Returns whether nothing need wait for that.
    pub(crate) fn insist(&mut self) -> bool {
        self.dry_run || self.store.insist()
    }

    pub(crate) fn apply(&mut self, update: Update) {
        let config_map = |item| if let Item::ConfigMap(it) = item { Some(*it) } else { None };
        let (current, version) = match update {
            Update::Listing => return self.listed = None,
            Update::Page(items) => return self.listed = items.into_iter().find_map(config_map),
            Update::Lost(error) => return self.unreadable = Some(error.to_string()),
            Update::Listed { version } => (self.listed.take(), version),
            Update::Changed { change: Change::Stored(item), version } => {
                (config_map(item), version)
            }
            Update::Changed { change: Change::Deleted(_), version } => (None, version),
        };
        // After a loss nothing was written, so an older version means that etcd was restored.
        if self.unreadable.is_some() || !self.store.is_past(&version) {
            self.unreadable = self.store.accept(current).err().map(|error| error.to_string());
        }
    }

    /// When a failed write may be tried again.
    pub(crate) fn resumes(&self) -> Option<Instant> {
        self.unwritable.as_ref().map(|(_, until)| *until)
    }

    /// Returns whether it has just resumed.
    pub(crate) fn resume_if_rested(&mut self) -> bool {
        self.unwritable.take_if(|(_, until)| *until <= Instant::now()).is_some()
    }

    /// Makes one checked write, if there is anything to change.
    pub(crate) async fn write(&mut self, next: T) -> Result<(), Unwritten> {
        if self.dry_run || next == *self.store.value() && !self.is_owed() {
            self.store.pretend(next);
            return Ok(());
        }
        let unwritten = match self.store.save(next).await {
            Ok(()) => return Ok(()),
            Err(StoreError::Conflict) => {
                sleep(Duration::from_millis(fastrand::u64(..40))).await;
                Unwritten::Overtaken(self.store.load().await.err())
            }
            Err(error) => Unwritten::Failed(error),
        };
        self.unwritable =
            unwritten.error().map(|it| (it.to_string(), Instant::now() + REST_AFTER_FAILURE));
        Err(unwritten)
    }
}
