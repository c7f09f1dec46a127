//! How often work is done whose cost grows with the cluster.

use std::time::Duration;

use sexton_core::time::Time;
use tokio::time::Instant;

/// It rests for this many times as long as it took, which bounds its share of a core.
const REST_PER_COST: u32 = 10;

pub(super) struct Pace {
    least_rest: Duration,
    not_before: Instant,
    /// When it is next needed, if it is.
    wanted: Option<Instant>,
}

impl Pace {
    pub(super) fn new(least_rest: Duration) -> Self {
        Self { least_rest, not_before: Instant::now(), wanted: None }
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.wanted.map(|at| at.max(self.not_before))
    }

    pub(super) fn is_due(&self) -> bool {
        self.due().is_some_and(|at| at <= Instant::now())
    }

    pub(super) fn want_at(&mut self, at: Option<Instant>) {
        self.wanted = self.wanted.into_iter().chain(at).min();
    }

    /// No further off than a minute: deadlines are wall-clock times, and sleeps are not.
    pub(super) fn want_by(&mut self, time: Option<Time>) {
        let wait = time.map(|time| (time - crate::now()).to_std().min(Duration::from_mins(1)));
        self.want_at(wait.map(|wait| Instant::now() + wait));
    }

    pub(super) fn touch(&mut self) {
        self.want_at(Some(Instant::now()));
    }

    /// Calls for it at once.
    pub(super) fn hurry(&mut self) {
        self.not_before = Instant::now();
        self.wanted = Some(self.not_before);
    }

    pub(super) fn done(&mut self, cost: Duration) {
        self.wanted = None;
        self.not_before = Instant::now() + self.least_rest.max(cost * REST_PER_COST);
    }
}
