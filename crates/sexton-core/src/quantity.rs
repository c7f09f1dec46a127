//! Kubernetes' quantities, exactly. kube_quantity goes through `f64`, and reads a bare `Mi` as zero.

use crate::text::shorten;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity")]
pub struct QuantityError(String);

/// More digits than this cannot be multiplied by the largest unit without overflow.
const MOST_DIGITS: usize = 19;

/// A quantity that is not negative, times 10^`scale`, rounded up as the scheduler rounds it.
/// One that is too large to count is the largest that can be.
pub fn parse(text: &str, scale: u8) -> Result<i64, QuantityError> {
    read(text, scale.into()).ok_or_else(|| QuantityError(shorten(text)))
}

fn read(text: &str, scale: i64) -> Option<i64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - unit.len()];
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if number.len() == usize::from(number.contains('.')) || fraction.contains('.') {
        return None;
    }
    let place = |units: &[&str]| units.iter().position(|it| *it == unit)?.try_into().ok();
    let binary = place(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|it: i64| 10 * (it + 1));
    let decimal = match place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        _ if binary.is_some() => 0,
        Some(place) => 3 * place - 9,
        None => unit.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
    };
    let digits = format!("{whole}{fraction}");
    let digits = digits.trim_start_matches('0');
    let (kept, dropped) = digits.split_at(digits.len().min(MOST_DIGITS));
    let mantissa = kept.parse::<u128>().unwrap_or(0) + u128::from(dropped.contains(|c| c != '0'));
    let value = mantissa << binary.unwrap_or(0);
    let length = |text: &str| i64::try_from(text.len()).ok();
    let exponent = decimal + scale + length(dropped)? - length(fraction)?;
    let power = 10_u128.saturating_pow(exponent.unsigned_abs().try_into().unwrap_or(u32::MAX));
    let value = if exponent < 0 { value.div_ceil(power) } else { value.saturating_mul(power) };
    Some(value.try_into().unwrap_or(i64::MAX))
}
