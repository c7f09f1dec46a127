//! Adding to the history, in the background.

use sexton_core::history::{History, Removal};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};

use crate::pace::has_come;
use crate::state::saver::{Saved, Saver};

const MOST_AT_ONCE: usize = 4096;

impl Saved for History {
    const FAILURE: &str = "cannot write the history, so explain will not know these removals";
    const BYTES_PER_SECOND: u64 = 60_000;
    const STAYS_IN_MEMORY: bool = false;
}

/// Goes on until the channel is closed, and then writes what is left.
pub(super) async fn write_history(
    mut saver: Saver<History>,
    mut removals: UnboundedReceiver<Removal>,
) {
    let (mut unwritten, mut batch, mut is_open) = (History::default(), Vec::new(), true);
    while is_open {
        tokio::select! {
            biased;
            () = sleep_until(saver.due().unwrap_or_else(Instant::now)), if saver.due().is_some() => {}
            count = removals.recv_many(&mut batch, MOST_AT_ONCE) => {
                is_open = count > 0;
                saver.pace.want_at(is_open.then(Instant::now));
                if is_open && batch.len() < MOST_AT_ONCE {
                    continue;
                }
            }
        }
        unwritten.add(std::mem::take(&mut batch));
        if has_come(saver.due()) || !is_open && saver.due().is_some() {
            let latest = unwritten.clone();
            saver.save(move |stored| {
                let mut whole = stored.clone();
                whole.add(latest.removals().rev().cloned());
                whole
            });
            if let Some(Ok(())) = saver.finished().await {
                unwritten = History::default();
            }
        }
    }
}
