use std::str::FromStr;

use super::Duration;
use crate::text::shorten;

/// The length of a window: whole minutes, above zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WindowLength(Duration);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a window length: write w, d, h and m in that order, each at most once, \
     adding up to more than zero, such as 1h10m"
)]
pub struct WindowLengthError(String);

/// Each unit with its length in minutes and the most digits it may have. The digit limits keep
/// every sum in range, so that a pattern alone can decide what is valid.
const UNITS: [(char, i64, usize); 4] =
    [('w', 7 * 24 * 60, 3), ('d', 24 * 60, 4), ('h', 60, 5), ('m', 1, 7)];

impl WindowLength {
    /// With one digit that is not zero, this pattern accepts exactly what [`FromStr`] does.
    pub const PATTERN: &str = "^([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?(0s)?$";

    pub fn duration(self) -> Duration {
        self.0
    }
}

impl FromStr for WindowLength {
    type Err = WindowLengthError;

    fn from_str(text: &str) -> Result<Self, WindowLengthError> {
        let mut rest = text;
        let mut minutes = 0;
        for (unit, length, most_digits) in UNITS {
            let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
            let (number, tail) = rest.split_at(digits);
            if digits <= most_digits
                && let (Ok(count), Some(tail)) = (number.parse::<i64>(), tail.strip_prefix(unit))
            {
                minutes += count * length;
                rest = tail;
            }
        }
        if minutes > 0 && matches!(rest, "" | "0s") {
            Ok(Self(Duration::minutes(minutes)))
        } else {
            Err(WindowLengthError(shorten(text)))
        }
    }
}
