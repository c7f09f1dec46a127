//! Keeping the alerts of every budget's `closedWhile` read.

use std::sync::Arc;
use std::time::Duration;

use sexton_api::resource::ReportedAlerts;
use sexton_core::budget::{AlertReading, AlertSource, AlertState, Budget};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Controller;
use crate::Api;
use crate::alerts::{BETWEEN_ATTEMPTS, read_alerts};
use crate::pace::has_come;

const READ_EVERY: Duration = Duration::from_secs(5);

struct Watched {
    source: Arc<AlertSource>,
    /// With when it was begun.
    reading: Option<(AlertReading, Instant)>,
    /// `None` while it is being read.
    read_at: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Alerts {
    watched: Vec<Watched>,
    reads: JoinSet<(Arc<AlertSource>, AlertReading, Instant)>,
}

impl Watched {
    /// Two readings of two attempts each end within this, unless the process has stalled.
    fn lifetime(&self) -> Duration {
        READ_EVERY * 2 + (self.source.endpoint.timeout.to_std() * 2 + BETWEEN_ATTEMPTS) * 2
    }
}

impl Alerts {
    /// Keeps the readings of the sources that stay.
    pub(super) fn follow(&mut self, budgets: &[Arc<Budget>]) {
        let sources = || budgets.iter().flat_map(|it| &it.closed_while).map(|it| &it.source);
        self.watched.retain(|known| sources().any(|it| *it == known.source));
        for source in sources() {
            if self.watched.iter().all(|it| it.source != *source) {
                self.watched.push(Watched {
                    source: Arc::clone(source),
                    reading: None,
                    read_at: Some(Instant::now()),
                });
            }
        }
    }

    pub(super) fn has_read_all(&self) -> bool {
        self.watched.iter().all(|it| it.reading.is_some())
    }

    pub(super) fn apply_to(&self, budget: &mut Arc<Budget>) {
        let reading = |source: &Arc<AlertSource>| {
            Some(self.watched.iter().find(|it| it.source == *source)?.reading.clone()?.0)
        };
        let readings: Vec<_> = budget.closed_while.iter().map(|it| reading(&it.source)).collect();
        budget.take_readings(readings);
    }

    fn is_due(&self) -> bool {
        self.watched.iter().any(|it| has_come(it.read_at))
    }

    /// Begins the readings that are due. Returns whether any has grown too old to go by.
    fn tend(&mut self, api: &Api, namespace: &str, reported: &ReportedAlerts) -> bool {
        let (now, mut has_lapsed) = (Instant::now(), false);
        for watched in &mut self.watched {
            let lifetime = watched.lifetime();
            has_lapsed |= watched.reading.take_if(|it| it.1 + lifetime < now).is_some();
            if watched.read_at.take_if(|at| *at <= now).is_some() {
                let (api, namespace, source) =
                    (api.clone(), namespace.to_owned(), Arc::clone(&watched.source));
                let second_hand = reported.get(&source).cloned();
                self.reads.spawn(async move {
                    let own = read_alerts(&api, &namespace, &source).await;
                    let reading =
                        second_hand.filter(|_| own.state == AlertState::Unreadable).unwrap_or(own);

                    (source, reading, now)
                });
            }
        }
        has_lapsed
    }

    /// Waits for a reading, and returns whether it differs from the last. `None` if none is in progress.
    pub(super) async fn finished(&mut self) -> Option<bool> {
        let (source, reading, begun) = self.reads.join_next().await?.ok()?;
        let Some(watched) = self.watched.iter_mut().find(|it| it.source == source) else {
            return Some(false);
        };
        let is_new = watched.reading.as_ref().is_none_or(|it| it.0 != reading);
        let (url, why) = (&*source.endpoint.url, &*reading.message);
        match reading.state {
            _ if !is_new => {}
            AlertState::Quiet => tracing::info!(url, "no alert closes a budget"),
            AlertState::Firing => tracing::info!(url, why, "a budget is closed"),
            AlertState::Unreadable => tracing::warn!(url, why, "a budget is closed"),
        }
        (watched.reading, watched.read_at) =
            (Some((reading, begun)), Some(Instant::now() + READ_EVERY));
        Some(is_new)
    }
}

impl Controller {
    pub(super) fn tend_alerts(&mut self) {
        // Another process may lack the network or the Secret that the cluster's controller has.
        let is_wanted = !self.is_the_clusters_own() && self.resources.alerts.is_due();
        let budgets = is_wanted.then(|| self.resources.in_the_cluster()).into_iter().flatten();
        let reported = ReportedAlerts::of(budgets, Some(self.now()));
        let has_lapsed =
            self.resources.alerts.tend(&self.api, &self.view.state_namespace, &reported);
        self.follow_alerts(has_lapsed);
    }

    pub(super) fn follow_alerts(&mut self, changed: bool) {
        if changed {
            self.resources.take_alerts();
            self.api.freshness.outdate();
            self.follow_policies(true);
        }
    }

    /// So that the first plan has them.
    pub(super) async fn read_alerts(&mut self) {
        self.tend_alerts();
        while !self.resources.alerts.has_read_all()
            && let Some(changed) = self.resources.alerts.finished().await
        {
            self.follow_alerts(changed);
        }
    }
}
