//! Whether what was planned a moment ago may still be sent.
//!
//! A process that was frozen wakes with its timers due and its watches behind. A thread of its own
//! notices the gap, since it goes on ticking while the controller merely computes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use sexton_core::time::Time;

use super::{Api, Clock};

const TICK: Duration = Duration::from_millis(200);
const SHORTEST_STALL: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct Freshness(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// By both clocks, since the timer stops while the machine sleeps. `None` if nothing ticks.
    ticked: Option<(Instant, SystemTime)>,
    stalls: u64,
    /// How many of those the watches have caught up with.
    caught_up: u64,
    /// How often everything that was planned has been outdated.
    changes: u64,
}

/// The moment at which a request was decided on.
#[derive(Clone)]
pub(crate) struct Stamp {
    pub(crate) at: Time,
    /// When a window that the decision went by next opens or closes.
    pub(crate) holds_until: Option<Time>,
    changes: u64,
    clock: Clock,
    freshness: Freshness,
}

impl Freshness {
    /// Whichever thread runs first after a stall counts it.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((timer, wall)) = state.ticked {
            state.ticked = Some((Instant::now(), SystemTime::now()));
            let gap = timer.elapsed().max(wall.elapsed().unwrap_or_default());
            state.stalls += u64::from(gap >= SHORTEST_STALL);
        }
        state
    }

    pub(crate) fn stalls(&self) -> u64 {
        self.state().stalls
    }

    /// Says that the cache has all that happened up to the end of this stall.
    pub(crate) fn note_caught_up(&self, stalls: u64) {
        let mut state = self.state();
        (state.caught_up, state.changes) = (stalls, state.changes + 1);
    }

    /// Says that the pause, a budget or a policy of the whole cluster has changed.
    pub(crate) fn outdate(&self) {
        self.state().changes += 1;
    }
}

impl Api {
    /// Has a controller that uses this client wait for its watches after the process has stalled.
    pub fn watch_for_stalls(&self) -> std::io::Result<()> {
        let freshness = self.freshness.clone();
        freshness.state().ticked = Some((Instant::now(), SystemTime::now()));
        let tick = move || {
            loop {
                std::thread::sleep(TICK);
                drop(freshness.state());
            }
        };
        std::thread::Builder::new().name("stalls".into()).spawn(tick).map(drop)
    }

    pub(crate) fn stamp(&self, at: Time) -> Stamp {
        let (clock, freshness) = (self.clock.clone(), self.freshness.clone());
        Stamp { at, holds_until: None, changes: self.freshness.state().changes, clock, freshness }
    }
}

impl Stamp {
    /// Whether there has been no stall and no such change since, the watches are not behind, and its time is not up.
    pub(crate) fn holds(&self) -> bool {
        let state = self.freshness.state();
        state.changes == self.changes
            && state.caught_up == state.stalls
            && !self.holds_until.is_some_and(|at| self.clock.may_be_past(at))
    }

    pub(crate) fn may_be_older_than(&self, age: sexton_core::time::Duration) -> bool {
        self.clock.may_be_past(self.at + age)
    }
}
