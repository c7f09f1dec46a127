//! What holds back every request of a kind: pauses, freezes and doubts.

use super::{Checker, Rule, Verdict, Write, fail_if};
use crate::objects::Keep;
use crate::resources::Budget;
use crate::stored::{CLUSTER_PAUSE, POD_LEDGER};
use crate::time::Millis;
use crate::timeline::{View, Window};

impl Checker {
    pub(super) fn obeys_the_pause(&self, write: &Write<'_>, window: Window<'_>) -> Verdict {
        let latest = write.clock(write.sent.at).1;
        for name in [POD_LEDGER, CLUSTER_PAUSE] {
            let is_paused = window.always(|it| it.stored(name).is_paused_at(latest));
            fail_if!(is_paused, Rule::Stop, "{name} has a pause");
        }
        let knew = write.sent.knew_the_pause.filter(|at| *at < window.from);
        fail_if!(
            self.pause.is_some_and(|(since, end)| knew >= Some(since) && latest < end),
            Rule::Stop,
            "a pause that the process knew of has vanished, and its author has not lifted it"
        );
        Ok(())
    }
}

/// `selects` picks the budgets of what goes, and `clock` is the span of time that the process may have gone by.
pub(super) fn obeys_freezes(
    window: Window<'_>,
    (earliest, latest): (Millis, Millis),
    selects: impl Fn(&Budget) -> bool,
) -> Verdict {
    for (budget, spec) in window.budgets().filter(|it| selects(it.1)) {
        let name = &budget.name;
        fail_if!(!spec.unknown.is_empty(), Rule::Doubt, "the budget {name} is invalid");
        // No window here is open for less than a minute.
        let is_closed = spec.is_closed(earliest) && spec.is_closed(latest);
        fail_if!(is_closed, Rule::Stop, "the budget {name} is frozen or closed");
    }
    Ok(())
}

/// The process must have trusted its clock and its watches of `needed` at some moment from `since` on.
pub(super) fn has_no_doubt(write: &Write<'_>, since: Millis, needed: &[&str]) -> Verdict {
    let is_skewed = write.sent.skewed_since.is_some_and(|at| at < since);
    fail_if!(is_skewed, Rule::Doubt, "its clock is out by more than a minute");
    for (name, at) in &write.sent.unwatched {
        let is_needed =
            needed.contains(&name.as_str()) || [POD_LEDGER, CLUSTER_PAUSE].contains(&name.as_str());
        fail_if!(is_needed && *at < since, Rule::Doubt, "its watch of {name} is down");
    }
    Ok(())
}

/// `rule` is the one that is broken if the annotation can be read.
pub(super) fn obeys_a_keep<'a>(
    write: &Write<'_>,
    window: Window<'a>,
    (rule, what): (Rule, &str),
    keep: impl Fn(&'a View) -> Option<Keep>,
) -> Verdict {
    let latest = write.clock(write.sent.at).1;
    let rule = if keep(window.last()) == Some(Keep::Unreadable) { Rule::Doubt } else { rule };
    let is_kept = window.always(|it| keep(it).is_some_and(|it| it.holds_at(latest)));
    fail_if!(is_kept, rule, "{what} is kept");
    Ok(())
}
