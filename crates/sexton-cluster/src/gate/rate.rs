//! How many removals may be sent a second.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};
use tokio::time::Instant;

pub(super) struct Rate {
    limiter:
        Option<RateLimiter<NotKeyed, InMemoryState, Timer, NoOpMiddleware<std::time::Instant>>>,
    /// When to ask again, after a refusal.
    pub(super) next: Instant,
}

/// The runtime's, which its sleeps go by.
struct Timer;

impl Clock for Timer {
    type Instant = std::time::Instant;

    fn now(&self) -> Self::Instant {
        Instant::now().into()
    }
}

impl Rate {
    /// Zero lifts the limit. Idling earns as many more at once as `burst` has time for.
    pub(super) fn new(per_second: f64, burst: Duration) -> Self {
        let quota = Duration::try_from_secs_f64(1.0 / per_second).ok().and_then(Quota::with_period);
        let limiter = quota.map(|quota| {
            let more = burst.as_nanos() / quota.replenish_interval().as_nanos();
            let most = NonZeroU32::MIN.saturating_add(more.try_into().unwrap_or(u32::MAX));
            RateLimiter::direct_with_clock(quota.allow_burst(most), Timer)
        });
        Self { limiter, next: Instant::now() }
    }

    /// Whether one more may go now, which is then counted.
    pub(super) fn take(&mut self) -> bool {
        let refusal = self.limiter.as_ref().and_then(|it| it.check().err());
        refusal.map(|it| self.next = it.earliest_possible().into()).is_none()
    }
}
