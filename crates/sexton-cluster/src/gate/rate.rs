use std::time::Duration;

use tokio::time::Instant;

pub(super) struct Rate {
    /// Zero lifts the limit.
    per_second: f64,
    burst: f64,
    tokens: f64,
    refilled: Instant,
}

impl Rate {
    /// It holds a tenth of a second's worth, so that there is hardly a burst.
    pub(super) fn new(per_second: f64, now: Instant) -> Self {
        Self { per_second, burst: 1.0 + per_second / 10.0, tokens: 1.0, refilled: now }
    }

    pub(super) fn with_burst(self, burst: f64) -> Self {
        Self { burst, tokens: burst, ..self }
    }

    /// How many of `wanted` may go now.
    pub(super) fn allows(&mut self, wanted: u16, now: Instant) -> u16 {
        if self.per_second == 0.0 {
            return wanted;
        }
        let earned = now.saturating_duration_since(self.refilled).as_secs_f64() * self.per_second;
        self.tokens = (self.tokens + earned).min(self.burst);
        self.refilled = now;
        (1..=wanted).rev().find(|count| f64::from(*count) <= self.tokens).unwrap_or(0)
    }

    pub(super) fn spend(&mut self) {
        self.tokens = (self.tokens - 1.0).max(0.0);
    }

    /// How long after the last look the next one may go.
    pub(super) fn wait(&self) -> Duration {
        Duration::try_from_secs_f64((1.0 - self.tokens) / self.per_second).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_seconds_let_through_ten_seconds_worth() {
        for (per_second, expected) in [(0.5, 5..=6), (5.0, 50..=51), (50.0, 499..=501)] {
            let start = Instant::now();
            let mut rate = Rate::new(per_second, start);
            let mut sent = 0;
            for millis in 0..=10_000 {
                for _ in 0..rate.allows(16, start + Duration::from_millis(millis)) {
                    rate.spend();
                    sent += 1;
                }
            }
            assert!(expected.contains(&sent), "{sent} at {per_second} a second");
        }
    }

    #[test]
    fn idling_earns_only_a_small_burst() {
        let start = Instant::now();
        assert_eq!(Rate::new(50.0, start).allows(16, start + Duration::from_hours(1)), 6);
        assert_eq!(Rate::new(0.0, start).allows(16, start), 16);
    }
}
