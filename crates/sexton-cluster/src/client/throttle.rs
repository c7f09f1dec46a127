//! Holding back the requests that the server has asked not to be sent again yet.
//!
//! Such a request fails at once with the server's last answer. It is never queued, since by the
//! time that it could go, whatever it was judged on would be old.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::Method;
use tokio::time::Instant;

use super::ApiError;

type Refusals = HashMap<(Method, String), (Instant, ApiError)>;

#[derive(Clone, Default)]
pub(super) struct Throttle(Arc<Mutex<Refusals>>);

/// A list, its pages and its watch are all one to the server.
fn key(method: &Method, path: &str) -> (Method, String) {
    (method.clone(), path.split('?').next().unwrap_or(path).into())
}

impl Throttle {
    fn refusals(&self) -> MutexGuard<'_, Refusals> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn check(&self, method: &Method, path: &str) -> Result<(), ApiError> {
        let refusals = self.refusals();
        let Some((until, error)) = refusals.get(&key(method, path)) else { return Ok(()) };
        let Some(left) = until.checked_duration_since(Instant::now()) else { return Ok(()) };
        let mut error = error.clone();
        if let ApiError::Status { retry_after, .. } = &mut error {
            *retry_after = Some(left);
        }
        Err(error)
    }

    pub(super) fn hear(&self, method: &Method, path: &str, error: &ApiError) {
        let Some(pause) = error.retry_after().filter(|_| error.is_of_load()) else { return };
        let (mut refusals, now) = (self.refusals(), Instant::now());
        if refusals.len() == refusals.capacity() {
            refusals.retain(|_, (until, _)| *until > now);
        }
        refusals.insert(key(method, path), (now + pause, error.clone()));
    }
}
