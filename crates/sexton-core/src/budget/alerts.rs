//! `closedWhile`: alerts that close a budget. Whoever has a budget in force reads them, and puts in what it found.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Budget, is_for};
use crate::expression::NamePattern;
use crate::model::{Labels, Selector};
use crate::text::{Text, shorten};
use crate::time::Duration;
use crate::webhook::Webhook;

const MOST_NAMED: usize = 3;

#[derive(Debug, Clone)]
pub struct AlertCheck {
    pub source: Arc<AlertSource>,
    /// The removals that it holds; all, if empty.
    pub reasons: Vec<Text>,
    pub reading: AlertReading,
}

/// Some of the alerts of one Prometheus or Alertmanager.
#[derive(Debug, PartialEq, Eq)]
pub struct AlertSource {
    pub endpoint: Webhook,
    pub selector: Selector,
    pub only_names: Option<NamePattern>,
    pub ignored_names: Option<NamePattern>,
    pub includes_pending: bool,
    /// An Alertmanager forgets its alerts when it stops, and is not believed for this long after it starts.
    pub warm_up: Duration,
}

/// What an entry of closedWhile last found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AlertReading {
    /// The budget is closed unless this is Quiet.
    pub state: AlertState,
    /// Which alerts are firing, or why they cannot be read.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AlertState {
    Quiet,
    Firing,
    Unreadable,
}

impl AlertReading {
    pub const QUIET: Self = Self { state: AlertState::Quiet, message: String::new() };

    pub fn unreadable(cause: &str) -> Self {
        Self {
            state: AlertState::Unreadable,
            message: format!("its alerts cannot be read: {cause}"),
        }
    }

    /// The same, for someone who may not know the alerts' names or their address.
    #[must_use]
    pub fn without_names(&self) -> Self {
        let message = match self.state {
            AlertState::Quiet => "",
            AlertState::Firing => "an alert is firing",
            AlertState::Unreadable => "its alerts cannot be read",
        };
        Self { state: self.state, message: message.into() }
    }
}

impl AlertSource {
    fn counts(&self, alert: &Labels) -> bool {
        let name = alert.get("alertname").map_or("", Text::as_str);
        let finds = |pattern: &Option<NamePattern>| pattern.as_ref()?.finds(name);
        self.selector.matches(alert)
            && finds(&self.only_names) != Some(false)
            && finds(&self.ignored_names) != Some(true)
    }

    /// Of the alerts that are active, each with its labels.
    pub fn judge(&self, alerts: impl IntoIterator<Item = Labels>) -> AlertReading {
        let name = |it: Labels| it.get("alertname").map_or("(unnamed)".into(), |it| shorten(it));
        let names: std::collections::BTreeSet<_> =
            alerts.into_iter().filter(|it| self.counts(it)).map(name).collect();
        let listed =
            names.iter().take(MOST_NAMED).map(String::as_str).collect::<Vec<_>>().join(", ");
        let message = match names.len() {
            0 => return AlertReading::QUIET,
            1 => format!("the alert {listed} is firing"),
            2..=MOST_NAMED => format!("the alerts {listed} are firing"),
            all => format!("the alerts {listed} and {} more are firing", all - MOST_NAMED),
        };
        AlertReading { state: AlertState::Firing, message }
    }
}

impl Budget {
    /// What closes it to `reason`. With no reason, every entry applies.
    pub fn closing_alert(&self, reason: Option<&str>) -> Option<&AlertReading> {
        let own = self.closed_while.iter().filter(|it| is_for(&it.reasons, reason));
        own.map(|it| &it.reading).find(|it| it.state != AlertState::Quiet)
    }

    /// Puts in a reading for each entry of `closedWhile`, in their order. An entry with none stays closed.
    pub fn take_readings(
        self: &mut Arc<Self>,
        readings: impl IntoIterator<Item = Option<AlertReading>>,
    ) {
        for (index, reading) in (0..self.closed_while.len()).zip(readings) {
            if let Some(reading) = reading {
                Arc::make_mut(self).closed_while[index].reading = reading;
            }
        }
    }
}
