//! When some work that goes on in the background is next to begin.

use std::time::Duration;

use sexton_core::time::Time;
use tokio::time::Instant;

#[derive(Default)]
pub(crate) struct Pace {
    /// When it is next needed, if it is.
    wanted: Option<Instant>,
    rests_until: Option<Instant>,
    is_hurried: bool,
}

/// The instant of a time, but no further off than a minute: the wall clock can jump, and timers cannot.
pub(crate) fn instant_of(time: Time, now: Time) -> Instant {
    Instant::now() + (time - now).to_std().min(Duration::from_mins(1))
}

pub(crate) fn has_come(instant: Option<Instant>) -> bool {
    instant.is_some_and(|at| at <= Instant::now())
}

impl Pace {
    pub(crate) fn due(&self) -> Option<Instant> {
        self.wanted.map(|at| self.allows(at))
    }

    /// The earliest that it may begin, if it is wanted at `at`.
    pub(crate) fn allows(&self, at: Instant) -> Instant {
        self.rests_until.filter(|_| !self.is_hurried).map_or(at, |end| at.max(end))
    }

    pub(crate) fn want_at(&mut self, at: Option<Instant>) {
        self.wanted = self.wanted.into_iter().chain(at).min();
    }

    /// Calls for it once it has rested.
    pub(crate) fn touch(&mut self) {
        self.want_at(Some(Instant::now()));
    }

    /// Calls for it at once.
    pub(crate) fn hurry(&mut self) {
        self.touch();
        self.is_hurried = true;
    }

    /// What calls for it from now on is for the next time.
    pub(crate) fn begin(&mut self) {
        (self.wanted, self.is_hurried) = (None, false);
    }

    pub(crate) fn rest(&mut self, length: Duration) {
        self.rests_until = Some(Instant::now() + length);
    }
}
