//! What a node costs.

use std::fmt;
use std::iter::Sum;
use std::ops::Sub;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::quantity;
use crate::text::shorten;

const MILLION: i64 = 1_000_000;
/// Low enough for every sum to be exact as a JSON number.
const HIGHEST: i64 = MILLION * MILLION;

/// An amount of money an hour, to a millionth, in whatever currency the provider uses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "f64", try_from = "f64")]
pub struct Price(i64);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a price from 0 to 1000000, such as 0.098")]
pub struct PriceError(String);

impl Price {
    pub(crate) fn millionths(self) -> u64 {
        self.0.unsigned_abs()
    }

    /// The whole percentage of this price that paying `other` instead would save.
    pub(crate) fn saving(self, other: Self) -> i64 {
        (self.0 - other.0).saturating_mul(100) / self.0.max(1)
    }
}

impl FromStr for Price {
    type Err = PriceError;

    fn from_str(text: &str) -> Result<Self, PriceError> {
        let number = Some(text.trim()).filter(|it| it.ends_with(|c: char| c.is_ascii_digit()));
        let millionths = number.and_then(|it| quantity::parse(it, 6).ok());
        millionths.filter(|it| *it <= HIGHEST).map(Self).ok_or_else(|| PriceError(shorten(text)))
    }
}

impl TryFrom<f64> for Price {
    type Error = PriceError;

    fn try_from(number: f64) -> Result<Self, PriceError> {
        format!("{number:.6}").parse()
    }
}

impl From<Price> for f64 {
    #[expect(clippy::cast_precision_loss, reason = "prices are far below 2^53 millionths")]
    fn from(Price(millionths): Price) -> Self {
        millionths as Self / 1e6
    }
}

impl Sub for Price {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Price {
    fn sum<I: Iterator<Item = Self>>(prices: I) -> Self {
        Self(prices.fold(0, |sum, it| sum.saturating_add(it.0)))
    }
}

/// With at least two decimals. `{:+}` shows the sign.
impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (whole, fraction) = (self.0.abs() / MILLION, format!("{:06}", self.0.abs() % MILLION));
        f.pad_integral(self.0 >= 0, "", &format!("{whole}.{:0<2}", fraction.trim_end_matches('0')))
    }
}
