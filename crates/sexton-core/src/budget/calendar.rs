//! Which parts of a budget apply at a given time, and when that changes.

use std::fmt;

use super::{Budget, Limit};
use crate::time::{Schedule, Time, WindowLength};

/// Enough to follow hourly windows through a fortnight. A window that outlasts it has no known end.
const MOST_OVERLAPS: usize = 400;

/// Open from each tick of a schedule, for a fixed length: `[tick, tick + length)`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Window {
    pub schedule: Schedule,
    pub length: WindowLength,
}

impl Window {
    /// The end of the latest opening that covers `time`, if one does.
    fn covering(&self, time: Time) -> Option<Time> {
        let length = self.length.duration();
        let is_open = self.schedule.next_after(time - length) <= time;
        is_open.then(|| self.schedule.latest_at(time)).flatten().map(|tick| tick + length)
    }
}

/// When overlapping openings end at last: `Ok` if that is known, or else `Err` with how far they
/// were followed. `None` if no window is open now.
fn closing(windows: &[Window], now: Time) -> Option<Result<Time, Time>> {
    let extend = |time| windows.iter().filter_map(|window| window.covering(time)).max();
    let mut end = extend(now)?;
    for _ in 0..MOST_OVERLAPS {
        match extend(end) {
            Some(later) if later > end => end = later,
            _ => return Some(Ok(end)),
        }
    }
    Some(Err(end))
}

fn opening(windows: &[Window], now: Time) -> Option<Time> {
    windows.iter().map(|window| window.schedule.next_after(now)).min()
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "for {} from \"{}\"", self.length.duration(), self.schedule)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Inactive,
    /// With when it stops applying, if that is known.
    Active(Option<Time>),
}

/// A budget's windows and dates, worked out for one instant.
#[derive(Debug, Clone)]
pub struct Calendar {
    pub(super) now: Time,
    pub(super) limits: Vec<Activity>,
    /// When `onlyDuring` next opens, if it is closed.
    pub(super) closed_until: Option<Time>,
    pub next_change: Option<Time>,
}

impl Budget {
    pub fn calendar(&self, now: Time) -> Calendar {
        let (limits, changes): (Vec<_>, Vec<_>) =
            self.limits.iter().map(|limit| limit.activity(now)).unzip();
        let open_until = closing(&self.only_during, now).map(|(Ok(end) | Err(end))| end);
        let closed_until =
            if open_until.is_none() { opening(&self.only_during, now) } else { None };
        let next_change = changes.into_iter().chain([open_until, closed_until]).flatten().min();
        Calendar { now, limits, closed_until, next_change }
    }
}

impl Limit {
    /// Whether it applies, and when that may next change.
    fn activity(&self, now: Time) -> (Activity, Option<Time>) {
        let windows = self.window.as_slice();
        let before_until = |time: Option<Time>| time.into_iter().chain(self.until).min();
        if self.until.is_some_and(|until| until <= now) {
            return (Activity::Inactive, None);
        }
        if let Some(from) = self.from.filter(|from| *from > now) {
            return (Activity::Inactive, Some(from));
        }
        match closing(windows, now) {
            None if windows.is_empty() => (Activity::Active(self.until), self.until),
            None => (
                Activity::Inactive,
                opening(windows, now).filter(|at| self.until.is_none_or(|until| *at < until)),
            ),
            Some(Ok(end)) => (Activity::Active(before_until(Some(end))), before_until(Some(end))),
            Some(Err(end)) => (
                Activity::Active(self.until.filter(|until| *until <= end)),
                before_until(Some(end)),
            ),
        }
    }
}
