//! Which parts of a budget apply at a given time, and when that changes.

use std::collections::BTreeSet;
use std::fmt;

use super::{Budget, Limit, is_for};
use crate::text::Text;
use crate::time::{Schedule, Time, WindowLength};

/// Enough to follow hourly windows through a fortnight. A window that outlasts it has no known end.
const MOST_OVERLAPS: usize = 400;

/// Open from each tick of a schedule, for a fixed length: `[tick, tick + length)`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Window {
    pub schedule: Schedule,
    pub length: WindowLength,
    /// Of `onlyDuring`: the removals that it is for; all, if empty.
    pub reasons: Vec<Text>,
}

impl Window {
    /// When it closes in the end, if it opens again so soon after its first tick that it stays open for longer.
    pub fn overlap(&self, after: Time) -> Option<(Time, Time)> {
        let windows = std::iter::once(self);
        let closed = closing(&windows, after).unwrap_or(Ok(after)).ok()?;
        let opens = self.schedule.next_after(closed);
        let closes = closing(&windows, opens)?.ok()?;
        (self.schedule.next_after(opens) < opens + self.length.duration())
            .then_some((opens, closes))
    }

    /// The end of the latest opening that covers `time`, if one does.
    fn covering(&self, time: Time) -> Option<Time> {
        let length = self.length.duration();
        let is_open = self.schedule.next_after(time - length) <= time;
        is_open.then(|| self.schedule.latest_at(time)).flatten().map(|tick| tick + length)
    }
}

/// When overlapping openings end at last: `Ok` if that is known, or else `Err` with how far they
/// were followed. `None` if no window is open now.
fn closing<'a>(
    windows: &(impl Iterator<Item = &'a Window> + Clone),
    now: Time,
) -> Option<Result<Time, Time>> {
    let extend = |time| windows.clone().filter_map(|window| window.covering(time)).max();
    let mut end = extend(now)?;
    for _ in 0..MOST_OVERLAPS {
        match extend(end) {
            Some(later) if later > end => end = later,
            _ => return Some(Ok(end)),
        }
    }
    Some(Err(end))
}

fn opening<'a>(windows: impl Iterator<Item = &'a Window>, now: Time) -> Option<Time> {
    windows.map(|window| window.schedule.next_after(now)).min()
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

/// When `onlyDuring` next opens, where it is closed.
#[derive(Debug, Clone, Default)]
pub struct Closures {
    /// For a reason that no window names.
    pub usual: Option<Time>,
    pub by_reason: Vec<(Text, Option<Time>)>,
}

impl Closures {
    /// `None` is a reason that cannot be trusted, for which it must be open to all.
    pub(super) fn until(&self, reason: Option<&str>) -> Option<Time> {
        let mut named = self.by_reason.iter();
        match reason {
            Some(reason) => {
                named.find(|it| it.0.eq_ignore_ascii_case(reason)).map_or(self.usual, |it| it.1)
            }
            None => named.map(|it| it.1).fold(self.usual, Option::max),
        }
    }
}

/// A budget's windows and dates, worked out for one instant.
#[derive(Debug, Clone)]
pub struct Calendar {
    pub(super) now: Time,
    pub(super) limits: Vec<Activity>,
    pub(super) closures: Closures,
    pub next_change: Option<Time>,
}

impl Budget {
    pub fn calendar(&self, now: Time) -> Calendar {
        let (limits, mut changes): (Vec<_>, Vec<_>) =
            self.limits.iter().map(|limit| limit.activity(now)).unzip();
        let mut closed_until = |reason: &str| {
            let windows = self.only_during.iter().filter(|it| is_for(&it.reasons, Some(reason)));
            let open_until = closing(&windows, now).map(|(Ok(end) | Err(end))| end);
            let opens = if open_until.is_none() { opening(windows, now) } else { None };
            changes.push(open_until.or(opens));
            opens
        };
        let by_reason =
            self.window_reasons().into_iter().map(|it| (it.clone(), closed_until(it))).collect();
        let closures = Closures { by_reason, usual: closed_until("") };
        Calendar { now, limits, closures, next_change: changes.into_iter().flatten().min() }
    }

    /// The reasons that its `onlyDuring` windows name.
    pub(super) fn window_reasons(&self) -> BTreeSet<&Text> {
        self.only_during.iter().flat_map(|it| &it.reasons).collect()
    }
}

impl Limit {
    /// Whether it applies, and when that may next change.
    fn activity(&self, now: Time) -> (Activity, Option<Time>) {
        let windows = self.window.iter();
        let before_until = |time: Option<Time>| time.into_iter().chain(self.until).min();
        if self.until.is_some_and(|until| until <= now) {
            return (Activity::Inactive, None);
        }
        if let Some(from) = self.from.filter(|from| *from > now) {
            return (Activity::Inactive, Some(from));
        }
        match closing(&windows, now) {
            None if self.window.is_none() => (Activity::Active(self.until), self.until),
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
