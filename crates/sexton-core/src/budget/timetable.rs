//! The first moment at which a schedule, some budgets and a pause all let something go.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Budget;
use crate::pause::Pause;
use crate::text::Text;
use crate::time::{Duration, Schedule, Time};
use crate::verdict::{Held, Prospect, VerdictKind};

/// Every cron line but a leap day's repeats within this.
const HORIZON: Duration = Duration::hours(400 * 24);
/// Enough for two windows that take turns each hour to reach the horizon.
const MOST_STEPS: usize = 20_000;

/// A policy's runs, each of which may act for a `length` from its tick.
#[derive(Clone, Copy)]
pub(crate) struct Runs<'a> {
    pub(crate) policy: &'a Text,
    pub(crate) schedule: &'a Schedule,
    pub(crate) length: Duration,
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Runs(Runs<'a>),
    Budget(&'a Budget),
}

/// From a moment until `until`, the first opening is this one, or the moment itself once that has come.
struct Stretch {
    until: Time,
    opening: Prospect,
}

/// A schedule by its address, the reason, and the budgets' indexes.
type Key = (Option<*const Schedule>, Option<Text>, Vec<usize>);

/// Remembers its answers, since thousands of objects have the same schedule and budgets.
pub(crate) struct Timetables<'a> {
    budgets: &'a [Arc<Budget>],
    pause: Option<&'a Pause>,
    known: HashMap<Key, BTreeMap<Time, Stretch>>,
}

impl Part<'_> {
    /// Until when it is open, or else when it opens if it ever does.
    fn state(self, reason: Option<&str>, at: Time) -> Result<Time, Option<Time>> {
        match self {
            Self::Runs(Runs { schedule, length, .. }) => {
                let tick = schedule.next_after(at - length - Duration::from_nanos(1000));
                if tick <= at { Ok(tick + length) } else { Err(Some(tick)) }
            }
            Self::Budget(budget) => {
                let calendar = budget.calendar(at);
                let hold = budget.freeze(&calendar, reason);
                hold.map_or(Ok(calendar.next_change.unwrap_or(Time::MAX)), |it| Err(it.opens()))
            }
        }
    }

    fn title(self) -> String {
        match self {
            Self::Runs(Runs { policy, schedule, .. }) => {
                format!("the schedule \"{schedule}\" of {policy}")
            }
            Self::Budget(budget) => format!("the budget {}", budget.name),
        }
    }

    fn held(self, reason: Option<&str>, at: Time) -> Held {
        let (code, message) = match self {
            Self::Runs(it) => {
                ("Schedule", format!("the policy next runs at {}", it.schedule.next_after(at)))
            }
            Self::Budget(budget) => {
                let hold = budget.freeze(&budget.calendar(at), reason);
                (
                    "Budget",
                    format!(
                        "{} {}",
                        self.title(),
                        hold.map(|it| it.to_string()).unwrap_or_default()
                    ),
                )
            }
        };
        Held { verdict: VerdictKind::Defer, reason: code, message }
    }

    /// After this it only repeats itself.
    fn last_date(self) -> Option<Time> {
        let Self::Budget(budget) = self else { return None };
        budget.limits.iter().flat_map(|it| [it.from, it.until]).max()?
    }
}

fn search(
    parts: &[Part<'_>],
    reason: Option<&str>,
    from: Time,
    known: &BTreeMap<Time, Stretch>,
) -> Stretch {
    let horizon = parts.iter().filter_map(|it| it.last_date()).fold(from, Time::max) + HORIZON;
    let for_good = |then| Stretch { until: Time::MAX, opening: Prospect { earliest: None, then } };
    // When each part was last in the way.
    let (mut at, mut closed) = (from, vec![None; parts.len()]);
    let last_hold = |closed: &[Option<Time>]| {
        let (when, index) = closed.iter().zip(0..).max()?;
        let mut held = parts[index].held(reason, (*when)?);
        let budgets =
            parts.iter().zip(closed).filter(|it| matches!(it, (Part::Budget(_), Some(_))));
        let budgets: Vec<_> = budgets.map(|it| it.0.title()).collect();
        if matches!(parts[index], Part::Runs(_)) && !budgets.is_empty() {
            held.message = format!(
                "{}, its first run that is not closed by {}",
                held.message,
                budgets.join(" or ")
            );
        }
        Some(held)
    };
    for _ in 0..MOST_STEPS {
        if let Some((_, it)) = known.range(..=at).next_back().filter(|it| it.1.opening.is_never()) {
            return for_good(it.opening.then.clone());
        }
        let states = parts
            .iter()
            .zip(0..)
            .map(|(it, index)| it.state(reason, at).map_err(|opens| (index, opens)));
        match states.collect::<Result<Vec<_>, _>>() {
            Ok(ends) => {
                let until = ends.into_iter().min().unwrap_or(Time::MAX);
                return Stretch {
                    until,
                    opening: Prospect { earliest: Some(at), then: last_hold(&closed) },
                };
            }
            Err((index, opens)) => {
                closed[index] = Some(at);
                let Some(opens) = opens else { return for_good(last_hold(&closed)) };
                at = opens;
            }
        }
        let lately =
            |it: &(&Part<'_>, &Option<Time>)| *it.1 > Some(horizon - HORIZON + Duration::hours(24));
        if at > horizon && parts.iter().zip(&closed).filter(lately).count() > 1 {
            let names: Vec<_> =
                parts.iter().zip(&closed).filter(lately).map(|it| it.0.title()).collect();
            let message = format!("{} are never open together", names.join(" and "));
            return for_good(Some(Held {
                verdict: VerdictKind::Block,
                reason: Held::NEVER_OPEN,
                message,
            }));
        }
    }
    for_good(last_hold(&closed))
}

impl<'a> Timetables<'a> {
    pub(crate) fn new(budgets: &'a [Arc<Budget>], pause: Option<&'a Pause>) -> Self {
        Self { budgets, pause, known: HashMap::new() }
    }

    /// Moves a prospect on to when the pause is over, and the runs and the budgets of these indexes are all open.
    pub(crate) fn wait(
        &mut self,
        prospect: &mut Prospect,
        runs: Option<Runs<'_>>,
        budgets: impl IntoIterator<Item = usize>,
        reason: Option<&Text>,
    ) {
        if let Some(pause) = self.pause {
            prospect.wait_for(pause.until, || Held {
                verdict: VerdictKind::Defer,
                reason: "Paused",
                message: pause.to_string(),
            });
        }
        let mut budgets: Vec<_> =
            budgets.into_iter().filter(|it| self.budgets[*it].ever_closes()).collect();
        let Some(from) = prospect.earliest.filter(|_| runs.is_some() || !budgets.is_empty()) else {
            return;
        };
        budgets.sort_unstable();
        budgets.dedup();
        let of_budgets = budgets.iter().map(|it| Part::Budget(&self.budgets[*it]));
        let parts: Vec<_> = of_budgets.chain(runs.map(Part::Runs)).collect();
        let key = (runs.map(|it| std::ptr::from_ref(it.schedule)), reason.cloned(), budgets);
        let known = self.known.entry(key).or_default();
        let is_known = known.range(..=from).next_back().is_some_and(|it| from < it.1.until);
        if !is_known {
            known.insert(from, search(&parts, reason.map(Text::as_str), from, known));
        }
        if let Some((_, Stretch { opening: Prospect { earliest, then: Some(held) }, .. })) =
            known.range(..=from).next_back()
        {
            prospect.wait_for(*earliest, || held.clone());
        }
    }
}
