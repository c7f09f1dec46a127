use std::fmt;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};

use super::cron::{Cron, CronError};
use super::{Duration, DurationError, Time};
use crate::text::{did_you_mean, shorten};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Zone(TimeZone);

/// A name that is not in the time zone database.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{name:?} is not an IANA time zone such as {example}")]
pub struct ZoneError {
    name: String,
    example: String,
}

impl Zone {
    /// What a clock there shows: `Fri 2026-12-25 10:07`.
    pub fn clock(&self, time: Time) -> String {
        let instant = jiff::Timestamp::from_second(time.unix_seconds());
        instant.map_or_else(
            |_| time.to_string(),
            |it| self.0.to_datetime(it).strftime("%a %F %R").to_string(),
        )
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = ZoneError;

    fn from_str(name: &str) -> Result<Self, ZoneError> {
        // Never the machine's database: a laptop's preview must agree with the controller.
        let database = TimeZoneDatabase::bundled();
        match database.get(name) {
            Ok(zone) if !zone.is_unknown() => Ok(Self(zone)),
            _ => {
                let known: Vec<String> = database.available().map(|n| n.to_string()).collect();
                let example = did_you_mean(name, known.iter().map(String::as_str))
                    .unwrap_or("Europe/Berlin")
                    .to_owned();
                Err(ZoneError { name: shorten(name), example })
            }
        }
    }
}

/// A cron line or a fixed interval. It is known to fire.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Schedule {
    text: Box<str>,
    ticks: Ticks,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Ticks {
    Cron(Cron, Zone),
    EverySeconds(i64),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    #[error("a schedule has 5 fields (minute, hour, day, month, weekday), not {0}")]
    FieldCount(usize),
    #[error(transparent)]
    Field(#[from] CronError),
    #[error("{0:?} is not @yearly, @monthly, @weekly, @daily, @hourly or @every with a duration")]
    UnknownDescriptor(String),
    #[error(transparent)]
    Interval(#[from] DurationError),
    #[error("@every needs a whole number of seconds, 1s or more")]
    IntervalNotWholeSeconds,
    #[error("a window opens on a whole minute: write 5 fields, without seconds or @every")]
    NotForWindows,
    #[error("{0:?} never fires: no such date exists")]
    NeverFires(String),
    #[error(transparent)]
    Zone(#[from] ZoneError),
    #[error("the schedule names a time zone and so does timeZone: keep only timeZone")]
    TwoZones,
}

impl Schedule {
    /// Reads a policy's schedule, which may have a seconds field or be `@every`.
    pub fn for_policy(text: &str, zone: Option<Zone>) -> Result<Self, ScheduleError> {
        Self::parse(text, zone, true)
    }

    /// Reads the schedule that opens a window: five fields or a descriptor such as `@daily`.
    pub fn for_window(text: &str, zone: Option<Zone>) -> Result<Self, ScheduleError> {
        Self::parse(text, zone, false)
    }

    fn parse(text: &str, mut zone: Option<Zone>, seconds: bool) -> Result<Self, ScheduleError> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let mut fields = words.as_slice();
        if let [first, rest @ ..] = fields
            && let Some(name) = first.strip_prefix("CRON_TZ=").or(first.strip_prefix("TZ="))
        {
            if zone.replace(name.parse()?).is_some() {
                return Err(ScheduleError::TwoZones);
            }
            fields = rest;
        }
        let cron = match *fields {
            ["@every", _] if !seconds => return Err(ScheduleError::NotForWindows),
            ["@every", interval] => {
                let interval: Duration = interval.parse()?;
                let whole = interval.seconds_rounded_up();
                if whole == 0 || Duration::seconds(whole) != interval {
                    return Err(ScheduleError::IntervalNotWholeSeconds);
                }
                return Ok(Self { text: text.trim().into(), ticks: Ticks::EverySeconds(whole) });
            }
            ["@yearly" | "@annually"] => ["0", "0", "0", "1", "1", "*"],
            ["@monthly"] => ["0", "0", "0", "1", "*", "*"],
            ["@weekly"] => ["0", "0", "0", "*", "*", "0"],
            ["@daily" | "@midnight"] => ["0", "0", "0", "*", "*", "*"],
            ["@hourly"] => ["0", "0", "*", "*", "*", "*"],
            [first, ..] if first.starts_with('@') => {
                return Err(ScheduleError::UnknownDescriptor(shorten(text)));
            }
            [minute, hour, day, month, weekday] => ["0", minute, hour, day, month, weekday],
            [_, _, _, _, _, _] if !seconds => return Err(ScheduleError::NotForWindows),
            [second, minute, hour, day, month, weekday] => {
                [second, minute, hour, day, month, weekday]
            }
            _ => return Err(ScheduleError::FieldCount(fields.len())),
        };
        let cron = Cron::parse(cron)?;
        if cron.first_from(DateTime::ZERO).is_none() {
            return Err(ScheduleError::NeverFires(shorten(text)));
        }
        Ok(Self { text: text.trim().into(), ticks: Ticks::Cron(cron, zone.unwrap_or_default()) })
    }

    /// The first tick strictly after `time`; [`Time::MAX`] if the calendar ends first.
    pub fn next_after(&self, time: Time) -> Time {
        match &self.ticks {
            Ticks::EverySeconds(step) => {
                Time::from_unix_seconds((time.unix_seconds().div_euclid(*step) + 1) * step)
            }
            Ticks::Cron(cron, Zone(zone)) => next_hit(cron, zone, time).unwrap_or(Time::MAX),
        }
    }

    /// The last tick at or before `time`.
    pub fn latest_at(&self, time: Time) -> Option<Time> {
        // Bisects on `next_after`, so the two directions cannot disagree around a clock change.
        let has_tick_after = |second| self.next_after(Time::from_unix_seconds(second)) <= time;
        let mut high = time.unix_seconds();
        let mut low = (0..34).map(|power| high - (1 << power)).find(|low| has_tick_after(*low))?;
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if has_tick_after(middle) { &mut low } else { &mut high }) = middle;
        }
        Some(Time::from_unix_seconds(high))
    }
}

fn next_hit(cron: &Cron, zone: &TimeZone, after: Time) -> Option<Time> {
    const SECOND: jiff::SignedDuration = jiff::SignedDuration::from_secs(1);
    let start = after.whole_seconds().timestamp();
    let mut wall = zone.to_datetime(start);
    loop {
        wall = cron.first_from(wall.checked_add(SECOND).ok()?)?;
        let hit = match zone.to_ambiguous_timestamp(wall).offset() {
            // In the second pass of a repeated hour, none of it is left to fire.
            AmbiguousOffset::Fold { before, .. } if before.to_timestamp(wall).ok()? <= start => {
                let change = zone.following(before.to_timestamp(wall).ok()?).next()?.timestamp();
                wall = before.to_datetime(change).checked_sub(SECOND).ok()?;
                continue;
            }
            // A repeated time fires on its first pass only.
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Fold { before: offset, .. } => offset.to_timestamp(wall).ok()?,
            // A skipped time fires as the gap ends.
            AmbiguousOffset::Gap { after: offset, .. } => {
                zone.following(offset.to_timestamp(wall).ok()?).next()?.timestamp()
            }
        };
        if Time::from(hit) > after {
            return Some(hit.into());
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
