//! Cron fields and the search for the next matching wall-clock time. Written here because no
//! crate agrees with robfig/cron on what `?`, `*/1` and `1,*` mean in a day field.

use jiff::civil::{Date, DateTime};

use crate::text::shorten;

/// Why one field of a cron line cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the {field} {text:?} {problem}")]
pub struct CronError {
    field: &'static str,
    text: String,
    problem: String,
}

struct Field {
    name: &'static str,
    min: u8,
    max: u8,
    names: &'static [&'static str],
}

const SECOND: Field = Field { name: "second", min: 0, max: 59, names: &[] };
const MINUTE: Field = Field { name: "minute", min: 0, max: 59, names: &[] };
const HOUR: Field = Field { name: "hour", min: 0, max: 23, names: &[] };
const DAY: Field = Field { name: "day of the month", min: 1, max: 31, names: &[] };
const MONTH: Field = Field {
    name: "month",
    min: 1,
    max: 12,
    names: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
const WEEKDAY: Field = Field {
    name: "weekday",
    min: 0,
    max: 6,
    names: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"],
};

/// The longest wait for any date that exists: 29 February across a century year.
const MOST_DAYS_BETWEEN_HITS: usize = 8 * 366;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Values {
    bits: u64,
    /// Written as `*` or `?` with no step above 1, which changes how the day fields combine.
    wildcard: bool,
}

impl Values {
    fn has(self, value: i8) -> bool {
        self.bits >> value & 1 == 1
    }

    fn from(self, first: i8) -> impl Iterator<Item = i8> {
        (first..60).filter(move |value| self.has(*value))
    }
}

impl Field {
    fn parse(&self, text: &str) -> Result<Values, CronError> {
        let mut values = Values { bits: 0, wildcard: false };
        for part in text.split(',') {
            let part = self.range(part).map_err(|problem| CronError {
                field: self.name,
                text: shorten(text),
                problem,
            })?;
            values.bits |= part.bits;
            values.wildcard |= part.wildcard;
        }
        Ok(values)
    }

    fn range(&self, text: &str) -> Result<Values, String> {
        let (range, step) = match text.split_once('/') {
            None => (text, None),
            Some((range, step)) => match step.parse::<usize>() {
                Ok(step @ 1..) => (range, Some(step)),
                _ => return Err("needs a step of 1 or more after the slash".into()),
            },
        };
        let wildcard = matches!(range, "*" | "?");
        let (first, last) = match range.split_once('-') {
            _ if wildcard => (self.min, self.max),
            Some((first, last)) => (self.value(first)?, self.value(last)?),
            None => {
                let first = self.value(range)?;
                (first, if step.is_some() { self.max.max(first) } else { first })
            }
        };
        let size = self.max - self.min + 1;
        let last = if last < first { last + size } else { last };
        let bits = (first..=last)
            .step_by(step.unwrap_or(1))
            .fold(0, |bits, value| bits | 1 << (self.min + (value - self.min) % size));
        Ok(Values { bits, wildcard: wildcard && step.unwrap_or(1) == 1 })
    }

    fn value(&self, text: &str) -> Result<u8, String> {
        let named = (self.min..).zip(self.names).find(|(_, name)| name.eq_ignore_ascii_case(text));
        // 7 is Sunday again: `range` folds it onto 0.
        let max = if self.name == WEEKDAY.name { 7 } else { self.max };
        named
            .map(|(value, _)| value)
            .or_else(|| text.parse().ok().filter(|value| (self.min..=max).contains(value)))
            .ok_or_else(|| match self.names {
                [first, .., last] => format!("must be {} to {max}, or {first} to {last}", self.min),
                _ => format!("must be {} to {max}", self.min),
            })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Cron {
    seconds: Values,
    minutes: Values,
    hours: Values,
    days: Values,
    months: Values,
    weekdays: Values,
}

impl Cron {
    pub(super) fn parse(fields: [&str; 6]) -> Result<Self, CronError> {
        let [second, minute, hour, day, month, weekday] = fields;
        Ok(Self {
            seconds: SECOND.parse(second)?,
            minutes: MINUTE.parse(minute)?,
            hours: HOUR.parse(hour)?,
            days: DAY.parse(day)?,
            months: MONTH.parse(month)?,
            weekdays: WEEKDAY.parse(weekday)?,
        })
    }

    /// The first matching wall-clock time at or after `start`.
    pub(super) fn first_from(&self, start: DateTime) -> Option<DateTime> {
        let mut date = start.date();
        let mut earliest = (start.hour(), start.minute(), start.second());
        for _ in 0..=MOST_DAYS_BETWEEN_HITS {
            if !self.months.has(date.month()) {
                date = date.last_of_month();
            }
            if self.matches_date(date)
                && let Some((hour, minute, second)) = self.first_time_from(earliest)
            {
                return Some(date.at(hour, minute, second, 0));
            }
            date = date.tomorrow().ok()?;
            earliest = (0, 0, 0);
        }
        None
    }

    fn matches_date(&self, date: Date) -> bool {
        let day = self.days.has(date.day());
        let weekday = self.weekdays.has(date.weekday().to_sunday_zero_offset());
        let either_is_open = self.days.wildcard || self.weekdays.wildcard;
        self.months.has(date.month())
            && if either_is_open { day && weekday } else { day || weekday }
    }

    fn first_time_from(&self, (hour, minute, second): (i8, i8, i8)) -> Option<(i8, i8, i8)> {
        self.hours.from(hour).find_map(|h| {
            self.minutes.from(if h == hour { minute } else { 0 }).find_map(|m| {
                let first = if (h, m) == (hour, minute) { second } else { 0 };
                self.seconds.from(first).next().map(|s| (h, m, s))
            })
        })
    }
}
