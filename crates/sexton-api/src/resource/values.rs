//! Single values that several resources share.

use sexton_core::amount::Amount;
use sexton_core::text::shorten;
use sexton_core::time::{Duration, Time, Zone};

use super::problem::Problems;
use super::spec::{self, NumberOrText};
use crate::input::Path;

pub(super) fn duration(
    spec: Option<&spec::Duration>,
    path: &Path,
    problems: &mut Problems,
) -> Option<Duration> {
    problems.check(path, spec?.text().parse())
}

/// A duration for which zero has no meaning, or a dangerous one.
pub(super) fn positive_duration(
    spec: Option<&spec::Duration>,
    path: &Path,
    problems: &mut Problems,
) -> Option<Duration> {
    let duration = duration(spec, path, problems)?;
    if duration == Duration::ZERO {
        problems.error(path, "it must be above zero", "write 1s or more, or leave the key out");
    }
    Some(duration)
}

pub(super) fn amount(spec: &spec::Amount, path: &Path, problems: &mut Problems) -> Option<Amount> {
    let text = spec.text();
    let digits = text.strip_suffix('%').unwrap_or(&text);
    let amount = match spec {
        _ if !digits.bytes().all(|byte| byte.is_ascii_digit()) => None,
        NumberOrText::Text(_) if digits != text => {
            digits.parse().ok().filter(|percent| *percent <= 100).map(Amount::Percent)
        }
        _ => digits.parse::<i32>().ok().map(|count| Amount::Count(count.unsigned_abs())),
    };
    if amount.is_none() {
        let message = format!("{:?} is not a count or a percentage", shorten(&text));
        problems.error(path, message, "write a whole number such as 2, or 0% to 100%");
    }
    amount
}

pub(super) fn zone(spec: Option<&str>, path: &Path, problems: &mut Problems) -> Option<Zone> {
    problems.check(path, spec?.parse())
}

/// Where a schedule is tried from, so that a check says the same on every day. It is months from any change of the clocks.
pub(super) fn sample_time() -> Time {
    Time::from_unix_seconds(1_798_761_600)
}

/// A hash to store. The API server orders keys in its own way, so their order does not count.
pub fn revision(value: &serde_json::Value) -> sexton_core::text::Text {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    format!("{:016x}", siphasher::sip::SipHasher13::new().hash(sorted.to_string().as_bytes()))
        .into()
}

pub(super) fn percentage(spec: &spec::Amount, path: &Path, problems: &mut Problems) -> Option<u8> {
    let Amount::Percent(percent) = amount(spec, path, problems)? else {
        problems.error(path, "it must be a percentage", "write it like \"10%\"");
        return None;
    };
    Some(percent)
}
