//! Putting what happens on record: a log line, an Event, a metric, the history and a notification.

pub(crate) mod events;
mod gauges;
mod history;
mod images;
mod launches;
mod liveness;
mod metrics;
mod nodes;
mod notifications;
mod pods;
mod recent;
mod reports;
mod status;

use std::num::NonZeroUsize;
use std::time::Duration;

use lru::LruCache;
use sexton_core::history::Removal;
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::sync::mpsc::{self, Sender, UnboundedSender};
use tokio::task::JoinHandle;

use events::Event;
pub(crate) use gauges::Gauge;
pub(crate) use images::{News, What};
pub use metrics::Metrics;
use notifications::Notifications;
pub(crate) use reports::{publish, report_path};
pub(crate) use status::StatusWriter;

use crate::client::Clock;
use crate::state::saver::Saver;
use crate::{Api, View};

const MOST_QUEUED_EVENTS: usize = 4096;
const LAST_WRITES_DEADLINE: Duration = Duration::from_secs(5);

/// How many warnings are remembered, so as not to be given twice.
const MOST_WARNINGS: NonZeroUsize = NonZeroUsize::new(20_000).unwrap();

pub(crate) struct Recorder {
    pub(crate) metrics: Metrics,
    /// A dry run writes no Events.
    events: Option<(Sender<Event>, JoinHandle<()>)>,
    /// Nor any history. Its writer keeps what is queued within bounds.
    history: Option<(UnboundedSender<Removal>, JoinHandle<()>)>,
    /// Each namespace's own. A controller that is confined to one has its whole history there.
    reports: Option<(UnboundedSender<Removal>, JoinHandle<()>)>,
    pub(crate) notifications: Notifications,
    clock: Clock,
    /// When each warning may be given again, by what it is about and its reason.
    warned: LruCache<(Text, &'static str), Time>,
}

impl Recorder {
    pub(crate) fn new(api: &Api, view: &View, metrics: Metrics, dry_run: bool) -> Self {
        let events = (!dry_run).then(|| {
            let (sender, receiver) = mpsc::channel(MOST_QUEUED_EVENTS);
            let lost = metrics.events_lost.clone();
            (sender, tokio::spawn(events::write_events(api.clone(), receiver, lost)))
        });
        let history = (!dry_run).then(|| {
            let (sender, receiver) = mpsc::unbounded_channel();
            let saver = Saver::new(api, &view.state_namespace);
            (sender, tokio::spawn(history::write_history(saver, receiver)))
        });
        let reports = (!dry_run && !view.namespace_only).then(|| {
            let (sender, receiver) = mpsc::unbounded_channel();
            (sender, tokio::spawn(reports::write_histories(api.clone(), receiver)))
        });
        let (notifications, warned) =
            (Notifications::new(api, &view.state_namespace), LruCache::sparse(MOST_WARNINGS));
        Self { metrics, events, history, reports, notifications, clock: api.clock.clone(), warned }
    }

    fn remember(&self, removal: Option<&Removal>) {
        let Some(removal) = removal else { return };
        let writers =
            self.history.iter().chain(self.reports.iter().filter(|_| removal.namespace.is_some()));
        for (sender, _) in writers {
            // The writers end only with the recorder.
            let _ = sender.send(removal.clone());
        }
    }

    fn emit(&self, event: Event) {
        if self.events.as_ref().is_some_and(|(sender, _)| sender.try_send(event).is_err()) {
            self.metrics.events_lost.inc();
        }
    }

    /// Writes what is still queued.
    pub(crate) async fn close(self) {
        let tasks =
            [self.events.map(|it| it.1), self.history.map(|it| it.1), self.reports.map(|it| it.1)];
        let all = futures_util::future::join_all(
            tasks.into_iter().flatten().chain(self.notifications.close()),
        );
        if tokio::time::timeout(LAST_WRITES_DEADLINE, all).await.is_err() {
            tracing::warn!("some Events, history or notifications were not written in time");
        }
    }
}

/// Adds the message if the reason is a fault, and not the policy's own doing.
pub(crate) fn note_fault(faults: &mut Vec<String>, reason: &str, message: impl FnOnce() -> String) {
    if matches!(reason, "InvalidBudget" | "LedgerUnavailable" | "MissingData" | "AskingExtenders") {
        let fault = message();
        faults.extend((!faults.contains(&fault)).then_some(fault));
    }
}
