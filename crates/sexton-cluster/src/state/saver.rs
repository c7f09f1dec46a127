//! Writing a record in the background, no more often than etcd should have to take it.

use std::time::Duration;

use sexton_api::state::Stored;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::store::{Store, StoreError};
use crate::Api;
use crate::pace::Pace;

const REST_AFTER_FAILURE: Duration = Duration::from_secs(30);

/// A record that no limit rests on, and so may be written a little late.
pub(crate) trait Saved: Stored + Send + Sync + 'static {
    /// What is logged if it cannot be written.
    const FAILURE: &str;
    const LEAST_REST: Duration = Duration::from_secs(1);
    /// A large one is written less often.
    const BYTES_PER_SECOND: u64;
    /// Without this it is read for each write, and so is not restored if it is deleted.
    const STAYS_IN_MEMORY: bool = true;
}

pub(crate) struct Saver<T> {
    /// `None` while a write has it.
    store: Option<Store<T>>,
    write: JoinSet<(Store<T>, Result<usize, StoreError>)>,
    pub(crate) pace: Pace,
    pub(crate) has_failed: bool,
}

impl<T: Saved> Saver<T> {
    pub(crate) fn new(api: &Api, namespace: &str) -> Self {
        let store = Some(Store::new(api, namespace));
        Self { store, write: JoinSet::new(), pace: Pace::default(), has_failed: false }
    }

    pub(crate) async fn load(&mut self) -> Result<T, StoreError> {
        self.finished().await;
        let Some(store) = &mut self.store else { return Ok(T::default()) };
        store.load().await.cloned()
    }

    /// When the next write may start, if one is needed.
    pub(crate) fn due(&self) -> Option<Instant> {
        self.pace.due().filter(|_| self.store.is_some())
    }

    /// Starts writing what `update` makes of the stored record.
    pub(crate) fn save(&mut self, update: impl Fn(&T) -> T + Send + 'static) {
        let Some(mut store) = self.store.take() else { return };
        self.pace.begin();
        self.write.spawn(async move {
            let written = store.update(update).await;
            (if T::STAYS_IN_MEMORY { store } else { store.unread() }, written)
        });
    }

    /// Waits for the write in progress. `None` if there is none.
    pub(crate) async fn finished(&mut self) -> Option<Result<(), StoreError>> {
        let (store, written) = self.write.join_next().await?.ok()?;
        self.store = Some(store);
        match &written {
            Ok(bytes) => {
                let by_size = Duration::from_secs(*bytes as u64 / T::BYTES_PER_SECOND);
                self.pace.rest(T::LEAST_REST.max(by_size));
            }
            Err(error) => {
                if !self.has_failed {
                    tracing::warn!(%error, "{}", T::FAILURE);
                }
                self.pace.touch();
                self.pace.rest(REST_AFTER_FAILURE);
            }
        }
        self.has_failed = written.is_err();
        Some(written.map(drop))
    }
}
