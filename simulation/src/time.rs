//! Simulated time, as milliseconds since the server's noon.

use std::sync::LazyLock;

use jiff::Timestamp;
use serde_json::Value;

/// A moment or a length.
pub(crate) type Millis = i64;

pub(crate) const SECOND: Millis = 1000;
pub(crate) const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;

static NOON: LazyLock<Millis> =
    LazyLock::new(|| fixtures::objects::noon().timestamp().as_millisecond());

/// In whole seconds, as Kubernetes writes it.
pub(crate) fn timestamp(at: Millis) -> String {
    Timestamp::from_second((*NOON + at).div_euclid(SECOND)).unwrap().to_string()
}

pub(crate) fn moment(timestamp: &Value) -> Option<Millis> {
    Some(timestamp.as_str()?.parse::<Timestamp>().ok()?.as_millisecond() - *NOON)
}

pub(crate) fn to_std(length: Millis) -> std::time::Duration {
    std::time::Duration::from_millis(length.try_into().unwrap_or(0))
}

pub(crate) fn from_std(length: std::time::Duration) -> Millis {
    length.as_millis().try_into().unwrap()
}

/// As the objects' timestamps have it, but with milliseconds and no date.
pub(crate) fn show(at: Millis) -> String {
    Timestamp::from_millisecond(*NOON + at).unwrap().strftime("%H:%M:%S%.3f").to_string()
}
