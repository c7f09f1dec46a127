//! kured's days and times of day, as a budget's windows.

use std::collections::BTreeSet;

use sexton_core::text::shorten;
use sexton_core::time::Duration;

use crate::fields::Fault;

const DAYS: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
const MINUTES_IN_A_DAY: u32 = 24 * 60;

pub(super) struct Window {
    days: BTreeSet<usize>,
    /// In seconds from midnight. Both are inside it.
    start: u32,
    end: u32,
}

fn day(word: &str) -> Result<usize, Fault> {
    let lower = word.to_lowercase();
    let by_name = || {
        DAYS.iter()
            .position(|it| *it == lower || matches!(lower.len(), 2 | 3) && it.starts_with(&lower))
    };
    word.parse()
        .ok()
        .filter(|it| *it < 7)
        .or_else(by_name)
        .ok_or_else(|| format!("--reboot-days: {:?} is not a day", shorten(word)))
}

/// As in `22:00`, `22:00:30`, `22`, `10pm` and `10:30pm`.
fn time_of_day(text: &str) -> Option<u32> {
    let half = [("am", 0), ("pm", 12)]
        .into_iter()
        .find_map(|(end, hours)| Some((text.strip_suffix(end)?, hours)));
    let parts: Vec<_> = half.map_or(text, |it| it.0).split(':').collect();
    let widths: Vec<_> = parts.iter().map(|it| it.len()).collect();
    let is_a_form = match half {
        Some(_) => matches!(widths[..], [1 | 2] | [2, 2]),
        None => matches!(widths[..], [1 | 2] | [1 | 2, 2] | [1 | 2, 2, 2]),
    };
    let number = |index: usize, below: u32| {
        let part = parts.get(index).unwrap_or(&"0");
        part.parse::<u32>()
            .ok()
            .filter(|it| *it < below && part.bytes().all(|it| it.is_ascii_digit()))
    };
    let hours = match half {
        Some((_, more)) => number(0, 13)? % 12 + more,
        None => number(0, 24)?,
    };
    is_a_form.then_some(hours * 3600 + number(1, 60)? * 60 + number(2, 60)?)
}

impl Window {
    pub(super) fn new(
        days: Option<&[String]>,
        start: Option<&str>,
        end: Option<&str>,
    ) -> Result<Self, Fault> {
        let words =
            days.into_iter().flatten().flat_map(|it| it.split(',')).filter(|it| !it.is_empty());
        let time = |flag, text: &str| {
            time_of_day(text).ok_or_else(|| {
                format!("--{flag}: {:?} is not a time that kured reads", shorten(text))
            })
        };
        Ok(Self {
            days: if days.is_some() {
                words.map(day).collect::<Result<_, _>>()?
            } else {
                (0..7).collect()
            },
            start: time("start-time", start.unwrap_or("0:00"))?,
            end: time("end-time", end.unwrap_or("23:59:59"))?,
        })
    }

    /// kured goes by the weekday of the moment, so a window over midnight is both ends of each listed day.
    pub(super) fn is_split(&self) -> bool {
        self.start > self.end && self.days.len() < 7
    }

    pub(super) fn has_seconds(&self) -> bool {
        !self.start.is_multiple_of(60) || !matches!(self.end % 60, 0 | 59)
    }

    /// The cron line and the length of each opening, in whole minutes inside kured's. `None` if it never closes.
    pub(super) fn openings(&self) -> Option<Vec<(String, Duration)>> {
        let (start, end) = (self.start.div_ceil(60), (self.end + 1) / 60);
        let spans = match self.start > self.end {
            false => vec![(start, end)],
            true if self.is_split() => vec![(0, end), (start, MINUTES_IN_A_DAY)],
            true => vec![(start, end + MINUTES_IN_A_DAY)],
        };
        let is_daily = self.days.len() == 7;
        if is_daily && spans.iter().any(|(from, to)| *to >= from + MINUTES_IN_A_DAY) {
            return None;
        }
        let days = if is_daily {
            "*".into()
        } else {
            self.days.iter().map(|it| &DAYS[*it][..3]).collect::<Vec<_>>().join(",")
        };
        let spans = spans.into_iter().filter(|(from, to)| from < to && !days.is_empty());
        let opening = |(from, to): (u32, u32)| {
            (
                format!("{} {} * * {days}", from % 60, from / 60 % 24),
                Duration::minutes((to - from).into()),
            )
        };
        Some(spans.map(opening).collect())
    }
}
