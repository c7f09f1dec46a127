use std::fmt;
use std::num::NonZeroI64;
use std::ops::{Add, Sub};
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Duration;

const MICROS_PER_SECOND: i64 = 1_000_000;
const FIRST: i64 = -62_135_596_800 * MICROS_PER_SECOND;
const LAST: i64 = 253_402_207_200 * MICROS_PER_SECOND;

/// An instant, to the microsecond. Arithmetic saturates at the ends of RFC 3339's range.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(
    /// Microseconds since just before year 1. Never zero, so that `Option<Time>` takes no more room.
    NonZeroI64,
);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a timestamp such as 2026-12-25T10:00:00Z")]
pub struct TimeError(String);

impl Time {
    /// The first instant of year 1.
    pub const MIN: Self = Self::from_unix_micros(FIRST);
    /// The last instant that every time zone can still name.
    pub const MAX: Self = Self::from_unix_micros(LAST);

    /// The instant that many seconds after the Unix epoch.
    pub fn from_unix_seconds(seconds: i64) -> Self {
        Self::from_unix_micros(seconds.saturating_mul(MICROS_PER_SECOND))
    }

    /// The instant that many microseconds after the Unix epoch.
    pub const fn from_unix_micros(micros: i64) -> Self {
        let clamped = match micros {
            ..FIRST => FIRST,
            FIRST..LAST => micros,
            LAST.. => LAST,
        };
        match NonZeroI64::new(clamped - FIRST + 1) {
            Some(since_first) => Self(since_first),
            None => Self(NonZeroI64::MAX),
        }
    }

    /// Whole seconds since the Unix epoch, rounded down.
    pub fn unix_seconds(self) -> i64 {
        self.unix_micros().div_euclid(MICROS_PER_SECOND)
    }

    pub fn unix_micros(self) -> i64 {
        self.0.get() - 1 + FIRST
    }

    /// This instant without its fraction of a second, as Kubernetes stores times.
    pub fn whole_seconds(self) -> Self {
        Self::from_unix_seconds(self.unix_seconds())
    }

    /// This instant, or the next that has no fraction of a second.
    pub fn next_whole_second(self) -> Self {
        Self::from_unix_micros(self.unix_micros() + MICROS_PER_SECOND - 1).whole_seconds()
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.unix_micros()).unwrap_or(Timestamp::MAX)
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self::from_unix_micros(timestamp.as_microsecond())
    }
}

impl From<std::time::SystemTime> for Time {
    fn from(time: std::time::SystemTime) -> Self {
        Timestamp::try_from(time).map_or(Self::MAX, Self::from)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_unix_micros(self.unix_micros().saturating_add(duration.micros_rounded_up()))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_unix_micros(self.unix_micros().saturating_sub(duration.micros_rounded_up()))
    }
}

impl Sub for Time {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos((self.unix_micros() - earlier.unix_micros()).saturating_mul(1000))
    }
}

impl FromStr for Time {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        match text.parse::<Timestamp>() {
            Ok(timestamp) => Ok(timestamp.into()),
            // The usual way to write "never" is a day past jiff's range.
            Err(_) if text.starts_with("9999-12-3") => Ok(Self::MAX),
            Err(_) => Err(TimeError(crate::text::shorten(text))),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// From text, or from the whole seconds that Kubernetes' protobuf has.
impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Time;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a timestamp such as 2026-12-25T10:00:00Z")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Time, E> {
                text.parse().map_err(E::custom)
            }
        }

        if deserializer.is_human_readable() {
            deserializer.deserialize_str(Visitor)
        } else {
            i64::deserialize(deserializer).map(Self::from_unix_seconds)
        }
    }
}

impl schemars::JsonSchema for Time {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "format": "date-time"})
    }
}
