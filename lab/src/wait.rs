//! Polling with a deadline.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::Error;

/// Calls `probe` until it returns a value. `what` completes "waited in vain for …".
pub fn wait_for<T>(
    what: &str,
    timeout: Duration,
    mut probe: impl FnMut() -> Option<T>,
) -> Result<T, Error> {
    let started = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        // Read before probing, so that a stalled machine still gets one look after the deadline.
        let expired = started.elapsed() >= timeout;
        if let Some(value) = probe() {
            return Ok(value);
        }
        if expired {
            return Err(Error::Timeout { what: what.to_owned(), timeout });
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}
