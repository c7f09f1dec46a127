//! The time: this machine's, for as long as the API server agrees with it.
//!
//! Deadlines, rates and slots are times that every replica must read alike. So each reply's `Date`
//! narrows down the server's time, and a clock that is stepped is overruled until it is right again.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use sexton_core::time::{Duration, Time};
use tokio::time::Instant;

/// A proxy's `Date` can be this stale, and a good clock is not overruled for that.
const TOLERANCE: Duration = Duration::seconds(1);
/// Beyond this, one of the two clocks is broken and there is no telling which.
pub(crate) const GREATEST_SKEW: Duration = Duration::minutes(1);
/// Two machines' timers run apart by less than one part in this many.
const DRIFT: i64 = 1000;

/// The time of one cluster. Its copies share what they hear.
#[derive(Clone)]
pub struct Clock {
    wall: Arc<dyn Fn() -> Time + Send + Sync>,
    server: Arc<Mutex<ServerClock>>,
}

impl Default for Clock {
    fn default() -> Self {
        Self::new(|| SystemTime::now().into())
    }
}

impl Clock {
    /// `wall` reads this machine's clock.
    pub fn new(wall: impl Fn() -> Time + Send + Sync + 'static) -> Self {
        Self { wall: Arc::new(wall), server: Arc::default() }
    }

    /// The time that plans are made for. The planner reads no clock: it is told.
    pub fn now(&self) -> Time {
        self.server().now(self.read())
    }

    /// How far this machine's clock is from the API server's, if that is too far to act on either.
    pub fn skew(&self) -> Option<Skew> {
        self.server().skew(self.read())
    }

    /// Whether a deadline may have passed. A machine that has slept may be further on than it knows.
    pub(crate) fn may_be_past(&self, deadline: Time) -> bool {
        self.server().latest(self.read()) > deadline
    }

    /// Takes in the `Date` of the reply to a request that was `sent` then.
    pub(super) fn hear(&self, date: SystemTime, sent: Instant) {
        self.server().hear(date.into(), sent, self.read());
    }

    fn server(&self) -> MutexGuard<'_, ServerClock> {
        self.server.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&self) -> Reading {
        Reading { wall: (self.wall)(), timer: Instant::now() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Skew {
    own: Time,
    servers: Time,
}

impl fmt::Display for Skew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { own, servers } = *self;
        let (gap, side) =
            if own > servers { (own - servers, "ahead of") } else { (servers - own, "behind") };
        let gap = Duration::seconds(gap.seconds_rounded_up());
        write!(f, "this machine's clock is {gap} {side} the API server's")
    }
}

/// This machine's clock, which can be stepped, and its timer, which cannot.
#[derive(Clone, Copy)]
struct Reading {
    wall: Time,
    timer: Instant,
}

impl Reading {
    fn since(self, earlier: Instant) -> Duration {
        let elapsed = self.timer.saturating_duration_since(earlier);
        Duration::from_nanos(elapsed.as_nanos().try_into().unwrap_or(i64::MAX))
    }
}

/// The earliest and the latest that the server's time was at its last reply.
#[derive(Default)]
struct ServerClock(Option<(Time, Time, Reading)>);

impl ServerClock {
    fn bounds(&self, reading: Reading) -> Option<(Time, Time)> {
        let (earliest, latest, heard) = self.0?;
        let elapsed = reading.since(heard.timer);
        let drift = Duration::from_nanos(elapsed.nanos() / DRIFT);
        Some((earliest + elapsed - drift, latest + elapsed + drift))
    }

    fn hear(&mut self, date: Time, sent: Instant, reading: Reading) {
        // It has whole seconds, and was written at some moment of the exchange.
        let told = (date, date + Duration::seconds(1) + reading.since(sent));
        let narrowed = self.bounds(reading).map(|it| (it.0.max(told.0), it.1.min(told.1)));
        let (earliest, latest) = narrowed.filter(|it| it.0 <= it.1).unwrap_or(told);
        self.0 = Some((earliest, latest, reading));
    }

    fn now(&self, reading: Reading) -> Time {
        match self.bounds(reading) {
            Some((earliest, latest))
                if !(earliest - TOLERANCE..=latest + TOLERANCE).contains(&reading.wall) =>
            {
                earliest
            }
            _ => reading.wall,
        }
    }

    fn latest(&self, reading: Reading) -> Time {
        let now = self.now(reading);
        // The timer stops during sleep, which until the next reply looks just like a step.
        self.0.map_or(now, |(earliest, _, heard)| now.max(earliest + (reading.wall - heard.wall)))
    }

    fn skew(&self, reading: Reading) -> Option<Skew> {
        let (own, servers) = (reading.wall, self.now(reading));
        (own > servers + GREATEST_SKEW || own < servers - GREATEST_SKEW)
            .then_some(Skew { own, servers })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A server whose time is true, and a machine whose clock is `ahead` of it.
    struct Bench {
        clock: ServerClock,
        began: Instant,
        millis: u32,
        ahead: Duration,
    }

    impl Bench {
        /// After some replies, each of which took 10 ms.
        fn new() -> Self {
            let (clock, began) = (ServerClock(None), Instant::now());
            let mut bench = Self { clock, began, millis: 0, ahead: Duration::ZERO };
            (0..30).for_each(|_| bench.ask());
            bench
        }

        fn truth(&self) -> Time {
            Time::from_unix_micros(1_800_000_000_000_000 + i64::from(self.millis) * 1000)
        }

        fn reading(&self) -> Reading {
            let timer = self.began + std::time::Duration::from_millis(self.millis.into());
            Reading { wall: self.truth() + self.ahead, timer }
        }

        fn ask(&mut self) {
            self.millis += 2027;
            let (sent, date) = (self.reading().timer, self.truth().whole_seconds());
            self.millis += 10;
            self.clock.hear(date, sent, self.reading());
        }

        fn error_in_millis(&self) -> i64 {
            (self.clock.now(self.reading()) - self.truth()).nanos() / 1_000_000
        }
    }

    #[test]
    fn a_good_clock_is_taken_as_it_is() {
        let mut bench = Bench::new();
        assert_eq!(bench.error_in_millis(), 0);
        bench.millis += 3_600_000;
        assert_eq!((bench.error_in_millis(), bench.clock.skew(bench.reading())), (0, None));
    }

    #[test]
    fn a_step_is_overruled_at_once_and_a_long_one_stops_all_work() {
        for (seconds, said) in
            [(3, None), (-45, None), (3600, Some("ahead of")), (-86_400, Some("behind"))]
        {
            let mut bench = Bench { ahead: Duration::seconds(seconds), ..Bench::new() };
            for _ in 0..3 {
                assert!((-150..=0).contains(&bench.error_in_millis()), "{seconds}");
                let skew = bench.clock.skew(bench.reading()).map(|it| it.to_string());
                assert_eq!(skew.is_some(), said.is_some(), "{skew:?}");
                assert!(skew.zip(said).is_none_or(|(skew, said)| skew.contains(said)));
                bench.ask();
            }
            bench.ahead = Duration::ZERO;
            assert_eq!(bench.error_in_millis(), 0);
        }
    }

    #[test]
    fn after_what_may_have_been_sleep_a_deadline_counts_as_past_until_the_server_has_spoken() {
        let mut bench = Bench { ahead: Duration::seconds(40), ..Bench::new() };
        let deadline = bench.truth() + Duration::seconds(10);
        assert!(bench.clock.latest(bench.reading()) > deadline);
        bench.ask();
        assert!(bench.clock.latest(bench.reading()) < deadline);
    }

    #[test]
    fn a_server_whose_own_clock_is_stepped_is_not_believed_over_this_one() {
        let mut bench = Bench::new();
        let reading = bench.reading();
        bench.clock.hear(bench.truth() + Duration::hours(1), reading.timer, reading);
        assert!(bench.clock.skew(reading).is_some());
        bench.ask();
        assert_eq!((bench.error_in_millis(), bench.clock.skew(bench.reading())), (0, None));
    }
}
