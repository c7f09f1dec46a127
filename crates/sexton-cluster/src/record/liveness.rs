//! Whether the controller's loop turns and has all that it needs, for probes and scrapes.

use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use super::Metrics;

/// The loop turns every second, unless it is waiting for a few requests of ten seconds each.
const LONGEST_TURN: Duration = Duration::from_mins(2);
/// A scrape that waits longer gets the gauges as they were.
const SCRAPE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Liveness {
    /// When the loop last turned, and what it lacked. `None` while it starts.
    latest: watch::Sender<Option<(Instant, Option<String>)>>,
    asked: Notify,
    measured: Notify,
}

impl Metrics {
    /// Fails if the loop is stuck, which a restart may mend. Waiting for the API server is not that.
    pub fn health(&self) -> Result<(), String> {
        self.health_at(Instant::now())
    }

    fn health_at(&self, now: Instant) -> Result<(), String> {
        match self.liveness.latest.borrow().as_ref().map(|(at, _)| now.duration_since(*at)) {
            Some(silence) if silence > LONGEST_TURN => {
                Err(format!("the loop has not turned for {}s", silence.as_secs()))
            }
            _ => Ok(()),
        }
    }

    /// Fails unless it could act now, whether or not it leads.
    pub fn readiness(&self) -> Result<(), String> {
        self.health()?;
        match &*self.liveness.latest.borrow() {
            None => Err("it has not read the cluster yet".into()),
            Some((_, lack)) => lack.clone().map_or(Ok(()), Err),
        }
    }

    /// Has the controller set the gauges, so that it spends nothing on them between scrapes.
    pub async fn refresh(&self) {
        if self.liveness.latest.borrow().is_some() {
            let measured = self.liveness.measured.notified();
            self.liveness.asked.notify_one();
            let _ = timeout(SCRAPE_PATIENCE, measured).await;
        }
    }

    pub(crate) fn beat(&self, lack: Option<String>) {
        self.liveness.latest.send_replace(Some((Instant::now(), lack)));
    }

    pub(crate) async fn asked(&self) {
        self.liveness.asked.notified().await;
    }

    pub(crate) fn answer(&self) {
        self.liveness.measured.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_that_has_stopped_turning_is_unhealthy_and_one_that_starts_is_only_unready() {
        let metrics = Metrics::default();
        assert_eq!((metrics.health().is_ok(), metrics.readiness().is_ok()), (true, false));
        metrics.beat(None);
        assert_eq!(metrics.readiness(), Ok(()));
        let later = metrics.health_at(Instant::now() + LONGEST_TURN + Duration::from_secs(1));
        assert!(later.is_err_and(|it| it.starts_with("the loop has not turned for")));
    }
}
