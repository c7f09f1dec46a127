//! Adding to the history, in the background. It is read for each write, and not kept in memory.

use std::time::Duration;

use sexton_core::history::{History, Removal};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};

use crate::Api;
use crate::state::store::{Store, StoreError};

const PACE: Duration = Duration::from_secs(1);
/// A long history is written less often, so that etcd takes about this much a second at most.
const BYTES_PER_SECOND: usize = 60_000;
const PACE_AFTER_FAILURE: Duration = Duration::from_secs(30);
const MOST_CONFLICTS: usize = 5;
const MOST_AT_ONCE: usize = 4096;

/// Goes on until the channel is closed, and then writes what is left.
pub(super) async fn write_history(
    api: Api,
    namespace: String,
    mut removals: UnboundedReceiver<Removal>,
) {
    let (mut unwritten, mut not_before, mut has_warned) =
        (History::default(), Instant::now(), false);
    let (mut batch, mut is_open) = (Vec::new(), true);
    while is_open {
        let has_any = !batch.is_empty() || unwritten != History::default();
        tokio::select! {
            biased;
            () = sleep_until(not_before), if has_any => {}
            count = removals.recv_many(&mut batch, MOST_AT_ONCE) => {
                is_open = count > 0;
                if is_open && batch.len() < MOST_AT_ONCE {
                    continue;
                }
            }
        }
        unwritten.add(std::mem::take(&mut batch));
        if unwritten == History::default() || is_open && Instant::now() < not_before {
            continue;
        }
        match append(&api, &namespace, &unwritten).await {
            Ok(bytes) => {
                (unwritten, has_warned) = (History::default(), false);
                not_before =
                    Instant::now() + PACE * (1 + bytes / BYTES_PER_SECOND).try_into().unwrap_or(1);
            }
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%error, "cannot write the history, so explain will not know these removals");
                }
                not_before = Instant::now() + PACE_AFTER_FAILURE;
            }
        }
    }
}

/// Gives the size of the whole.
async fn append(api: &Api, namespace: &str, latest: &History) -> Result<usize, StoreError> {
    let mut store = Store::<History>::new(api, namespace);
    for _ in 0..MOST_CONFLICTS {
        store.load().await?;
        let mut whole = store.value().clone();
        whole.add(latest.removals().rev().cloned());
        match store.save(whole).await {
            Err(StoreError::Conflict) => {}
            saved => return saved.map(|()| store.value().bytes()),
        }
    }
    Err(StoreError::Conflict)
}
