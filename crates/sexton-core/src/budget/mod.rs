//! Budgets: limits on disruption that every policy shares.
//!
//! The arithmetic here knows nothing of pods. It takes a group's [`Usage`] and gives its [`Headroom`];
//! what counts as a group's size, and as in use, is up to each target's `UsageSource`. A
//! `BudgetBook` follows that usage through one plan.

mod account;
mod alerts;
mod balance;
mod book;
mod calendar;
mod history;
mod past;
mod room;
mod spans;
mod timetable;

use std::fmt;
use std::sync::Arc;

pub use account::{Account, Charge};
pub use alerts::{AlertCheck, AlertReading, AlertSource, AlertState};
pub use balance::Balance;
pub(crate) use book::{BudgetBook, BudgetMembership, UsageSource, View};
pub use calendar::{Calendar, Closures, Window};
pub(crate) use history::Histories;
pub(crate) use past::{Past, is_grouped_as};
pub use room::{Headroom, Hold, LimitHeadroom, Usage};
pub use spans::{Effect, Span};
pub(crate) use timetable::{Runs, Timetables};

use crate::amount::Amount;
use crate::model::Meta;
use crate::select::Scope;
use crate::text::Text;
use crate::time::{Duration, Time};

#[derive(Debug, Clone, Default)]
pub struct Budget {
    pub name: Text,
    /// `None` only if it is invalid, and then it stands for every target.
    pub target: Option<Target>,
    pub scope: Scope,
    pub group_by: Option<GroupBy>,
    pub one_group_at_a_time: bool,
    pub limits: Vec<Arc<Limit>>,
    pub only_during: Vec<Window>,
    pub closed_while: Vec<AlertCheck>,
    pub slot_timeout: Option<Duration>,
    /// What is wrong with it. It then blocks all that it selects.
    pub invalid: Option<Text>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum Target {
    Pods,
    Nodes,
    ImageRuns,
}

/// How a budget's objects are split into groups, in each of which its limits hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GroupBy {
    Workload,
    Namespace,
    Node,
    Label(Text),
}

impl GroupBy {
    /// The name of the group whose label `key` has this value.
    pub(crate) fn label_group(key: &str, value: Option<&Text>) -> Text {
        value.map_or_else(|| format!("(no {key})"), |value| format!("{key}={value}")).into()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Limit {
    /// How many at once or, with `per`, in that much time.
    pub max: Amount,
    /// The length of the sliding window that makes it a rate.
    pub per: Option<Duration>,
    /// It is active only while this is open.
    pub window: Option<Window>,
    /// It is active from this instant on.
    pub from: Option<Time>,
    /// It is active before this instant.
    pub until: Option<Time>,
    /// The removals that it gates; all, if empty. It counts every removal regardless.
    pub reasons: Vec<Text>,
}

impl Budget {
    pub fn targets(&self, target: Target) -> bool {
        self.target.is_none_or(|own| own == target)
    }

    /// A node's group, if the budget has that target and selects the node.
    pub(crate) fn group_of_node(&self, target: Target, node: &Meta) -> Option<Text> {
        let is_selected = self.targets(target) && self.scope.selector.matches(&node.labels);
        is_selected.then(|| match &self.group_by {
            Some(GroupBy::Label(key)) => GroupBy::label_group(key, node.labels.get(key)),
            Some(_) => node.name.clone(),
            None => Text::new(),
        })
    }

    /// Whether some limit always caps how many go at once, and so takes a default's place.
    pub(crate) fn has_a_standing_limit(&self) -> bool {
        self.limits.iter().any(|limit| {
            let Limit { max: _, per, window, from, until, reasons } = &**limit;
            per.is_none() && window.is_none() && from.or(*until).is_none() && reasons.is_empty()
        })
    }

    /// Each list of reasons, with the field and the index that have it.
    pub fn reason_lists(&self) -> impl Iterator<Item = (&'static str, usize, &[Text])> {
        let limits =
            self.limits.iter().enumerate().map(|(index, it)| ("limits", index, &*it.reasons));
        let windows = self
            .only_during
            .iter()
            .enumerate()
            .map(|(index, it)| ("onlyDuring", index, &*it.reasons));
        let alerts = self
            .closed_while
            .iter()
            .enumerate()
            .map(|(index, it)| ("closedWhile", index, &*it.reasons));
        limits.chain(windows).chain(alerts)
    }

    /// Whether there is any time at which it allows nothing.
    pub(crate) fn ever_closes(&self) -> bool {
        !self.only_during.is_empty()
            || self.limits.iter().any(|it| it.is_a_freeze())
            || self.closing_alert(None).is_some()
    }

    /// How long a removal must be remembered, if it has a rate.
    pub fn memory(&self) -> Option<Duration> {
        self.limits.iter().filter_map(|limit| limit.per).max()
    }

    /// Whether any limit depends on a group's size.
    pub fn has_percentages(&self) -> bool {
        self.limits.iter().any(|limit| matches!(limit.max, Amount::Percent(1..)))
    }

    pub fn annotation_keys(&self) -> impl Iterator<Item = Text> {
        self.scope.annotations.iter().map(|(key, _)| key.clone())
    }
}

impl Limit {
    /// Whether it allows nothing, however large the group.
    pub(crate) fn is_a_freeze(&self) -> bool {
        self.max.of(1) == 0
    }
}

/// Whether a limit or a window with these `reasons` is for this one. `None` is a reason that cannot be trusted.
fn is_for(reasons: &[Text], reason: Option<&str>) -> bool {
    reasons.is_empty()
        || reason.is_none_or(|reason| reasons.iter().any(|it| it.eq_ignore_ascii_case(reason)))
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.per {
            Some(per) => write!(f, "{} per {per}", self.max)?,
            None => write!(f, "{} at once", self.max)?,
        }
        self.window.iter().try_for_each(|window| write!(f, ", {window}"))?;
        self.from.iter().try_for_each(|from| write!(f, ", from {from}"))?;
        self.until.iter().try_for_each(|until| write!(f, ", until {until}"))?;
        if self.reasons.is_empty() {
            Ok(())
        } else {
            write!(f, ", for {}", self.reasons.join(" or "))
        }
    }
}
