//! Listing and watching one collection for ever, and catching up after a stall.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::mpsc::Sender;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::definition::Definition;
use super::events::{Event, Watch};
use super::{Feed, Update};
use crate::ApiError;
use crate::client::is_older;

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY_WHEN_DENIED: Duration = Duration::from_secs(30);
/// Silence proves nothing, so each watch is ended after about this long to show that it was alive.
const WATCH_SECONDS: std::ops::Range<u64> = 20..30;
/// The server accepts a watch from a version that is too old, and fails it at once.
const HOLDS_AFTER: Duration = Duration::from_millis(200);
const HOLDS_AFTER_A_FAILED_WATCH: Duration = Duration::from_secs(2);
/// A replay that the server cut short after a second would have had more events than this.
const FEW_EVENTS: usize = 50;

/// The latest stall of this process that a feed has reported everything up to.
#[derive(Clone)]
pub(crate) struct Progress {
    stalls: watch::Receiver<u64>,
    caught_up: Arc<AtomicU64>,
}

/// For a reader that acts on nothing, and so need not catch up.
impl Default for Progress {
    fn default() -> Self {
        Self::new(watch::channel(0).1)
    }
}

impl Progress {
    /// What depends on a feed that is not watching is held back in any case.
    const NOT_WATCHING: u64 = u64::MAX;

    /// The feed catches up whenever `stalls` rises.
    pub(crate) fn new(stalls: watch::Receiver<u64>) -> Self {
        Self { stalls, caught_up: Arc::new(Self::NOT_WATCHING.into()) }
    }

    pub(crate) fn has_caught_up(&self, stalls: u64) -> bool {
        self.caught_up.load(Ordering::SeqCst) >= stalls
    }

    fn set(&self, stalls: u64) {
        self.caught_up.store(stalls, Ordering::SeqCst);
    }

    async fn next_stall(mut self) -> Option<u64> {
        let caught_up = self.caught_up.load(Ordering::SeqCst);
        self.stalls.wait_for(|it| *it > caught_up).await.ok().map(|it| *it)
    }
}

struct Follower<T, M> {
    feed: Feed<T>,
    updates: Sender<M>,
    wrap: Box<dyn Fn(Update<T>) -> M + Send + Sync>,
    progress: Progress,
    definition: Definition,
    version: String,
    /// When the latest list's watch was opened, if one was.
    opened: Option<Instant>,
}

impl<T> Feed<T> {
    /// Lists and watches for ever. After any failure it lists again: that alone proves freshness.
    /// `wrap` makes each update a message of the reader's.
    pub(crate) async fn follow<M>(
        self,
        updates: Sender<M>,
        wrap: impl Fn(Update<T>) -> M + Send + Sync + 'static,
        progress: Progress,
    ) {
        let ((definition, version, opened), wrap) = (Default::default(), Box::new(wrap));
        let mut it = Follower { feed: self, updates, wrap, progress, definition, version, opened };
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_RETRY)
            .with_max_delay(LONGEST_RETRY_WHEN_DENIED)
            .with_jitter()
            .without_max_times();
        let (mut pauses, mut holds_after) = (backoff.build(), HOLDS_AFTER);
        loop {
            let began = Instant::now();
            let Err(error) = it.list_and_watch(holds_after).await;
            let longest =
                if error.code() == Some(403) { LONGEST_RETRY_WHEN_DENIED } else { LONGEST_RETRY };
            if began.elapsed() > longest {
                pauses = backoff.build();
            }
            let has_failed_soon =
                it.opened.take().is_some_and(|at| at.elapsed() < HOLDS_AFTER_A_FAILED_WATCH);
            holds_after = if has_failed_soon { HOLDS_AFTER_A_FAILED_WATCH } else { HOLDS_AFTER };
            it.report(Update::Lost(error)).await;
            it.progress.set(Progress::NOT_WATCHING);
            sleep(pauses.next().unwrap_or(longest).min(longest)).await;
        }
    }
}

impl<T, M> Follower<T, M> {
    async fn list_and_watch(&mut self, holds_after: Duration) -> Result<Infallible, ApiError> {
        let stalls = self.feed.api.freshness.stalls();
        let mut whole = Vec::new();
        let receive = |mut update| {
            match &mut update {
                Update::Page(items) if self.feed.is_whole => whole.append(items),
                _ => whole.clear(),
            }
            self.report(update)
        };
        let mut listed = self.feed.list(receive).await;
        if self.feed.is_of_budgets {
            listed = self.definition.vouch(&self.feed.api, listed).await;
        }
        self.version = listed?;
        // A list that cannot be followed is stale at once, so it is done only when its watch has held.
        let mut watch = self.feed.watch(&self.version, fastrand::u64(WATCH_SECONDS)).await?;
        self.opened = Some(Instant::now());
        let first = timeout(holds_after, watch.next(&self.feed)).await;
        let first = first.unwrap_or(Ok(None))?;
        self.progress.set(stalls);
        self.report(Update::Listed(whole, self.version.clone())).await;
        if let Some(event) = first {
            self.pass_on(event).await?;
        }
        loop {
            let not_too_soon = Instant::now() + FIRST_RETRY;
            let next_stall = self.progress.clone().next_stall();
            let stall = tokio::select! {
                biased;
                Some(stall) = next_stall => Some(stall),
                ended = self.pass_on_all(watch) => ended.map(|_| None)?,
            };
            if let Some(stall) = stall {
                self.catch_up().await?;
                self.progress.set(stall);
            }
            sleep_until(not_too_soon).await;
            watch = self.feed.watch(&self.version, fastrand::u64(WATCH_SECONDS)).await?;
        }
    }

    /// A new watch begins with all that was missed. One that the server ends in good order has had it.
    async fn catch_up(&mut self) -> Result<(), ApiError> {
        let mut present = None;
        loop {
            let watch = self.feed.watch(&self.version, 1).await?;
            if self.pass_on_all(watch).await? < FEW_EVENTS {
                return Ok(());
            }
            if present.is_none() {
                present = Some(self.feed.collection.version(&self.feed.api).await?);
            }
            if present.as_ref().is_some_and(|it| !is_older(&self.version, it)) {
                return Ok(());
            }
        }
    }

    /// Returns how many events there were.
    async fn pass_on_all(&mut self, mut watch: Watch) -> Result<usize, ApiError> {
        let mut count = 0;
        while let Some(event) = watch.next(&self.feed).await? {
            self.pass_on(event).await?;
            self.feed.give_way().await;
            count += 1;
        }
        Ok(count)
    }

    /// The version moves last, so that the next watch repeats an event if this is cancelled.
    async fn pass_on(&mut self, Event { update, version }: Event<T>) -> Result<(), ApiError> {
        if is_older(&version, &self.version) {
            return Ok(());
        }
        if self.feed.is_of_budgets && matches!(update, Some(Update::Deleted(..))) {
            self.definition.vouch_for_a_deletion(&self.feed.api).await?;
        }
        if let Some(update) = update {
            self.report(update).await;
        }
        self.version = version;
        Ok(())
    }

    async fn report(&self, update: Update<T>) {
        // The receiver goes only with the controller, which then ends this task too.
        let _ = self.updates.send((self.wrap)(update)).await;
    }
}
