//! Whether what was planned a moment ago may still be sent.
//!
//! A process that was frozen wakes with its timers due and its watches behind. A thread of its own
//! notices the gap, since it goes on ticking while the controller merely computes.

use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant, SystemTime};

const TICK: Duration = Duration::from_millis(200);
const SHORTEST_STALL: Duration = Duration::from_secs(1);

struct State {
    /// By both clocks, since the timer stops while the machine sleeps. `None` if nothing ticks.
    ticked: Option<(Instant, SystemTime)>,
    stalls: u64,
    /// How many of those the watches have caught up with.
    caught_up: u64,
    /// How often everything that was planned has been outdated.
    changes: u64,
}

/// Whichever thread runs first after a stall counts it.
fn state() -> MutexGuard<'static, State> {
    static STATE: Mutex<State> =
        Mutex::new(State { ticked: None, stalls: 0, caught_up: 0, changes: 0 });
    let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((timer, wall)) = state.ticked {
        state.ticked = Some((Instant::now(), SystemTime::now()));
        let gap = timer.elapsed().max(wall.elapsed().unwrap_or_default());
        state.stalls += u64::from(gap >= SHORTEST_STALL);
    }
    state
}

pub(crate) fn watch_for_stalls() {
    static STARTED: Once = Once::new();
    let tick = || {
        loop {
            std::thread::sleep(TICK);
            drop(state());
        }
    };
    STARTED.call_once(|| match std::thread::Builder::new().name("stalls".into()).spawn(tick) {
        Ok(_) => state().ticked = Some((Instant::now(), SystemTime::now())),
        Err(error) => tracing::warn!(%error, "cannot start the thread that notices stalls"),
    });
}

/// How often this process has stalled.
pub(crate) fn stalls() -> u64 {
    state().stalls
}

/// Says that the cache has all that happened up to the end of this stall.
pub(crate) fn note_caught_up(stalls: u64) {
    let mut state = state();
    (state.caught_up, state.changes) = (stalls, state.changes + 1);
}

/// Says that the pause, a budget or a policy of the whole cluster has changed.
pub(crate) fn outdate() {
    state().changes += 1;
}

/// The moment at which a request was decided on.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub(crate) fn now() -> Self {
        Self(state().changes)
    }

    /// Whether there has been no stall and no such change since, and the watches are not behind.
    pub(crate) fn holds(self) -> bool {
        let state = state();
        state.changes == self.0 && state.caught_up == state.stalls
    }
}
