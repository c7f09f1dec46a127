//! Go's duration grammar, plus `d` and `w`. No crate gives Go's value for every input: they
//! compute in floating point, or take the empty string for zero.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;

use crate::text::shorten;

const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// The size of `i64::MIN`: no term and no sum may pass it.
const MAGNITUDE_LIMIT: u64 = 1 << 63;

/// No duration needs more, and an annotation that holds one is read at every plan.
const LONGEST_TEXT: usize = 128;

/// A length of time, to the nanosecond, up to about 292 years.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(i64);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("{number} has no unit: {hint}")]
    BareNumber { number: String, hint: String },
    #[error("{0:?} ends in a number with no unit: the units are ns, us, ms, s, m, h, d and w")]
    MissingUnit(String),
    #[error("{text:?} has the unknown unit {unit:?}: the units are ns, us, ms, s, m, h, d and w")]
    UnknownUnit { text: String, unit: String },
    #[error("{0:?} is not a duration such as 90s, 1h30m or 7d")]
    Malformed(String),
    #[error("{0:?} is longer than the limit of about 292 years")]
    TooLong(String),
    #[error("{0:?} is negative, which has no meaning here")]
    Negative(String),
}

impl Duration {
    pub const ZERO: Self = Self(0);

    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(SECOND))
    }

    pub const fn minutes(minutes: i64) -> Self {
        Self(minutes.saturating_mul(MINUTE))
    }

    pub const fn hours(hours: i64) -> Self {
        Self(hours.saturating_mul(HOUR))
    }

    pub const fn nanos(self) -> i64 {
        self.0
    }

    /// As a back-off grows: doubled so many times, but no longer than `longest`.
    pub fn doubled(self, times: u32, longest: Self) -> Self {
        Self::from_nanos(self.nanos().saturating_mul(1 << times.min(32))).min(longest)
    }

    /// Whole seconds, rounded up, so that a short grace period never becomes none.
    pub const fn seconds_rounded_up(self) -> i64 {
        self.0 / SECOND + (self.0 % SECOND > 0) as i64
    }

    pub(super) const fn micros_rounded_up(self) -> i64 {
        self.0 / 1000 + (self.0 % 1000 > 0) as i64
    }

    /// The standard library's form; a negative duration becomes zero.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_nanos(self.0.try_into().unwrap_or(0))
    }

    /// The two largest units only, for people to read: `3d4h`, `12m5s`.
    pub fn rough(self) -> Self {
        let step = match self.0.saturating_abs() {
            DAY.. => HOUR,
            HOUR.. => MINUTE,
            _ => SECOND,
        };
        Self(self.0 - self.0 % step)
    }

    /// Reads a duration that may be negative. [`FromStr`] refuses those.
    pub fn parse_signed(text: &str) -> Result<Self, DurationError> {
        let negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        if unsigned == "0" {
            return Ok(Self::ZERO);
        }
        let too_long = || DurationError::TooLong(shorten(text));
        let mut rest = unsigned;
        let mut total: u64 = 0;
        loop {
            let (whole, after_whole) = split_while(rest, |c| c.is_ascii_digit());
            let (fraction, after_number) = match after_whole.strip_prefix('.') {
                Some(after_dot) => split_while(after_dot, |c| c.is_ascii_digit()),
                None => ("", after_whole),
            };
            if whole.is_empty() && fraction.is_empty() {
                return Err(DurationError::Malformed(shorten(text)));
            }
            let (unit, after_unit) = split_while(after_number, |c| c != '.' && !c.is_ascii_digit());
            let unit = match unit_nanos(unit) {
                Some(nanos) => nanos,
                None if unit.is_empty() && after_unit.is_empty() && rest == unsigned => {
                    return Err(bare_number(text));
                }
                None if unit.is_empty() => return Err(DurationError::MissingUnit(shorten(text))),
                None => {
                    let (text, unit) = (shorten(text), shorten(unit));
                    return Err(DurationError::UnknownUnit { text, unit });
                }
            };
            total = term(whole, fraction, unit)
                .and_then(|term| total.checked_add(term))
                .filter(|total| *total <= MAGNITUDE_LIMIT)
                .ok_or_else(too_long)?;
            rest = after_unit;
            if rest.is_empty() {
                break;
            }
        }
        let signed = if negative { -i128::from(total) } else { i128::from(total) };
        i64::try_from(signed).map(Self).map_err(|_| too_long())
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

fn unit_nanos(unit: &str) -> Option<u64> {
    let nanos = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        "d" => DAY,
        "w" => 7 * DAY,
        _ => return None,
    };
    Some(nanos.unsigned_abs())
}

#[expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "Go scales the fraction in floating point, and its rounding is part of the value"
)]
fn term(whole: &str, fraction: &str, unit: u64) -> Option<u64> {
    let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
    let (mut numerator, mut scale) = (0_u64, 1_f64);
    for digit in fraction.bytes() {
        let next = numerator
            .checked_mul(10)
            .and_then(|shifted| shifted.checked_add(u64::from(digit - b'0')))
            .filter(|next| *next <= MAGNITUDE_LIMIT);
        let Some(next) = next else { break };
        numerator = next;
        scale *= 10.0;
    }
    let fraction = (numerator as f64 * (unit as f64 / scale)) as u64;
    whole.checked_mul(unit)?.checked_add(fraction)
}

fn bare_number(text: &str) -> DurationError {
    let number = shorten(text);
    let hint = match text.parse::<i64>() {
        Ok(nanos) if nanos >= 1_000_000 => {
            format!("write {} if it meant nanoseconds", Duration(nanos))
        }
        _ => format!("write {number}s if it meant seconds, or {number}m for minutes"),
    };
    DurationError::BareNumber { number, hint }
}

impl FromStr for Duration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        if text.len() > LONGEST_TEXT {
            return Err(DurationError::Malformed(shorten(text)));
        }
        match Self::parse_signed(text)? {
            Self(..0) => Err(DurationError::Negative(shorten(text))),
            duration => Ok(duration),
        }
    }
}

impl Add for Duration {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// Exact, and without empty units: `1d2h`, `1m30s`, `500ms`.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => return f.write_str("0s"),
            ..0 => f.write_str("-")?,
            _ => {}
        }
        let mut rest = self.0.unsigned_abs();
        for name in ["d", "h", "m", "s", "ms", "us", "ns"] {
            let unit = unit_nanos(name).ok_or(fmt::Error)?;
            if rest >= unit {
                write!(f, "{}{name}", rest / unit)?;
                rest %= unit;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
