//! How much a budget still allows in one group.

use std::fmt;
use std::sync::Arc;

use super::calendar::{Activity, Calendar, Closures};
use super::{Budget, Limit, is_for};
use crate::text::Text;
use crate::time::{Duration, Time};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Usage {
    /// What percentages are of.
    pub size: u32,
    pub in_progress: u32,
    /// When the first of those is freed at the latest.
    pub first_timeout: Option<Time>,
    /// Recent removals, those in progress too, as times and counts, oldest first.
    pub recent: Vec<(Time, u32)>,
}

impl Usage {
    /// Counts one more removal, which starts at `now` and is freed by `timeout` if that is known.
    pub fn spend(&mut self, now: Time, timeout: Option<Time>) {
        self.in_progress = self.in_progress.saturating_add(1);
        self.first_timeout = self.first_timeout.into_iter().chain(timeout).min();
        match self.recent.binary_search_by_key(&now, |(time, _)| *time) {
            Ok(index) => self.recent[index].1 += 1,
            Err(index) => self.recent.insert(index, (now, 1)),
        }
    }

    fn within(&self, per: Duration, now: Time) -> impl Iterator<Item = (Time, u32)> {
        self.recent
            .iter()
            .map(move |(time, count)| (*time + per, *count))
            .filter(move |(expires, _)| *expires > now)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LimitHeadroom {
    pub active: bool,
    /// Its `max`, as a count.
    pub allowed: u32,
    pub used: u32,
    /// If it is full, when time alone makes room.
    pub opens: Option<Time>,
}

#[derive(Debug, Clone)]
pub struct Headroom<'a> {
    budget: &'a Budget,
    pub closures: Closures,
    /// One for each of the budget's limits.
    pub limits: Vec<LimitHeadroom>,
    first_timeout: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hold {
    Closed { opens: Time },
    Alerted { why: Text },
    Full { limit: Arc<Limit>, room: LimitHeadroom, first_timeout: Option<Time> },
    OtherGroup { busy: Text },
}

impl Budget {
    /// What allows no removal for `reason` at all, whatever has been spent.
    pub(crate) fn freeze(&self, calendar: &Calendar, reason: Option<&str>) -> Option<Hold> {
        self.room(calendar, &Usage { size: 1, ..Usage::default() }).hold(reason)
    }

    /// Its numbers for a group with this usage. `calendar` must be its own.
    pub fn room(&self, calendar: &Calendar, usage: &Usage) -> Headroom<'_> {
        let limits = self.limits.iter().zip(&calendar.limits).map(|(limit, activity)| {
            let allowed = limit.max.of(usage.size);
            let counted = || limit.per.into_iter().flat_map(|per| usage.within(per, calendar.now));
            let used = match limit.per {
                Some(_) => counted().fold(0_u32, |sum, (_, count)| sum.saturating_add(count)),
                None => usage.in_progress,
            };
            let mut left = used;
            let drains = counted().find(|(_, count)| {
                left = left.saturating_sub(*count);
                left < allowed
            });
            let opens = match *activity {
                // A slot can come back at any moment, so nothing is known of a limit on those.
                Activity::Active(ends)
                    if used >= allowed && (allowed == 0 || limit.per.is_some()) =>
                {
                    ends.into_iter().chain(drains.map(|(expires, _)| expires)).min()
                }
                _ => None,
            };
            LimitHeadroom { active: *activity != Activity::Inactive, allowed, used, opens }
        });
        Headroom {
            budget: self,
            closures: calendar.closures.clone(),
            limits: limits.collect(),
            first_timeout: usage.first_timeout,
        }
    }
}

impl Headroom<'_> {
    fn gating(&self, reason: Option<&str>) -> impl Iterator<Item = (&Arc<Limit>, &LimitHeadroom)> {
        self.budget
            .limits
            .iter()
            .zip(&self.limits)
            .filter(move |(limit, room)| room.active && is_for(&limit.reasons, reason))
    }

    /// How many more removals for `reason` may start now. `None` if there is no limit.
    ///
    /// With no reason, every limit applies.
    pub fn available(&self, reason: Option<&str>) -> Option<u32> {
        let left = self.gating(reason).map(|(_, room)| room.allowed.saturating_sub(room.used));
        let is_closed =
            self.closures.until(reason).is_some() || self.budget.closing_alert(reason).is_some();
        left.chain(is_closed.then_some(0)).min()
    }

    /// What stops one more removal for `reason`: of several, the one that lasts longest.
    pub fn hold(&self, reason: Option<&str>) -> Option<Hold> {
        let full = self.gating(reason).filter(|(_, room)| room.used >= room.allowed);
        let full = full.map(|(limit, room)| Hold::Full {
            limit: Arc::clone(limit),
            room: *room,
            first_timeout: self.first_timeout,
        });
        full.chain(self.closures.until(reason).map(|opens| Hold::Closed { opens }))
            .chain(
                self.budget
                    .closing_alert(reason)
                    .map(|it| Hold::Alerted { why: it.message.as_str().into() }),
            )
            .max_by_key(Hold::lasts)
    }
}

impl Hold {
    pub fn opens(&self) -> Option<Time> {
        match self {
            Self::Closed { opens } => Some(*opens),
            Self::Full { room, .. } => room.opens,
            Self::Alerted { .. } | Self::OtherGroup { .. } => None,
        }
    }

    /// Whether there is room that others have taken, as opposed to none at all.
    pub(crate) fn is_contest(&self) -> bool {
        !matches!(
            self,
            Self::Closed { .. }
                | Self::Alerted { .. }
                | Self::Full { room: LimitHeadroom { allowed: 0, .. }, .. }
        )
    }

    pub(crate) fn lasts(&self) -> Time {
        self.opens().unwrap_or(if self.is_contest() { Time::MIN } else { Time::MAX })
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (limit, LimitHeadroom { allowed, used, opens, .. }, first_timeout) = match self {
            Self::Closed { opens } => {
                return write!(f, "is outside its onlyDuring windows until {opens}");
            }
            Self::Alerted { why } => return write!(f, "is closed while {why}"),
            Self::OtherGroup { busy } => {
                return write!(f, "takes one group at a time, and is busy with {busy}");
            }
            Self::Full { limit, room, first_timeout } => (limit, room, first_timeout),
        };
        write!(f, "allows {limit}")?;
        if *allowed > 0 {
            write!(f, ": {used} of {allowed} used")?;
        }

        match (opens, first_timeout) {
            (Some(opens), _) => write!(f, "; a slot opens at {}", opens.next_whole_second()),
            (None, Some(latest)) if *allowed > 0 => {
                write!(
                    f,
                    "; a slot opens when a workload has recovered, by {} at the latest",
                    latest.next_whole_second()
                )
            }
            (None, _) => Ok(()),
        }
    }
}
