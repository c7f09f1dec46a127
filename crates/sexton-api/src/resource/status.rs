//! What the controller reports on a resource.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sexton_core::time::Time;

use super::Checked;

/// What the controller last made of the policy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PolicyStatus {
    /// The generation of the spec that this describes.
    pub observed_generation: i64,
    /// Ready says whether the policy is in force, and if not, why.
    pub conditions: Vec<Condition>,
    /// The pods that the policy matches now, by verdict.
    pub pods: PodCounts,
    /// How many pods the policy has removed.
    pub removed: u64,
    /// When it last removed one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub last_removal_time: Option<Time>,
}

/// Pods by verdict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PodCounts {
    /// Being removed, or would be without dryRun.
    pub due: u64,
    /// Their time is not up yet.
    pub waiting: u64,
    /// Due, and waiting their turn.
    pub deferred: u64,
    /// Due, and protected.
    pub blocked: u64,
    /// Due, and their removals have failed.
    pub failing: u64,
}

/// A standard Kubernetes condition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready or, of a Maintenance, Complete.
    pub r#type: String,
    /// True or False, or Unknown until a controller has seen it.
    pub status: String,
    /// Why, as one word.
    pub reason: String,
    /// Why, for people.
    pub message: String,
    /// The generation of the spec that this describes.
    #[serde(default)]
    pub observed_generation: i64,
    /// When the status last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_transition_time: Time,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Readiness {
    Active,
    /// It is, but may not do what was meant.
    Warning(String),
    DryRun,
    Suspended,
    Invalid(String),
    /// It uses what the controller does not lend to a namespace.
    NotPermitted(String),
    /// The controller lacks something that it needs.
    Unable(String),
    /// It would cost more than its namespace may.
    SetAside(String),
    /// Its removals are sent, and fail.
    Failing(String),
    Paused(String),
    /// The last controller was told to stop, and none has taken over.
    Stopped,
}

impl Condition {
    /// It keeps the time of an `earlier` one with the same type and status.
    pub(super) fn new(
        kind: &str,
        holds: bool,
        (reason, message): (&str, &str),
        generation: i64,
        earlier: &[Self],
        now: Time,
    ) -> Self {
        let status = if holds { "True" } else { "False" };
        let same = earlier.iter().find(|it| it.r#type == kind && it.status == status);
        Self {
            r#type: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: generation,
            last_transition_time: same.map_or(now.whole_seconds(), |it| it.last_transition_time),
        }
    }

    /// What the API server shows until a controller has written a status.
    pub(super) fn unseen() -> Self {
        let message = "no controller has seen it: start one with the chart, `sexton manifests --image` or `sexton run`";
        let unseen = Self::new(
            "Ready",
            false,
            ("NoController", message),
            0,
            &[],
            Time::from_unix_seconds(0),
        );
        Self { status: "Unknown".into(), ..unseen }
    }

    /// Whether it says that the controller lacks something, or is not there.
    pub fn is_of_the_controller(&self) -> bool {
        matches!(&*self.reason, "CannotRun" | "Stopped" | "NoController")
    }
}

impl Readiness {
    pub fn invalid(checked: &Checked) -> Self {
        Self::Invalid(checked.error().unwrap_or_else(|| "its file has errors".into()))
    }

    /// The Ready condition, keeping the time of an `earlier` one with the same status.
    pub fn condition(&self, generation: i64, earlier: &[Condition], now: Time) -> Condition {
        let (is_ready, reason, message) = match self {
            Self::Active => (true, "Active", "in force"),
            Self::Warning(warning) => (true, "Warning", warning.as_str()),
            Self::DryRun => (true, "DryRun", "reporting what it would remove"),
            Self::Suspended => (false, "Suspended", "spec.suspend is true"),
            Self::Invalid(error) => (false, "Invalid", error.as_str()),
            Self::NotPermitted(what) => (false, "NotPermitted", what.as_str()),
            Self::Unable(why) => (false, "CannotRun", why.as_str()),
            Self::SetAside(why) => (false, "SetAside", why.as_str()),
            Self::Failing(why) => (false, "Failing", why.as_str()),
            Self::Paused(pause) => (false, "Paused", pause.as_str()),
            Self::Stopped => {
                (false, "Stopped", "its controller has stopped, and no other has taken over")
            }
        };
        Condition::new("Ready", is_ready, (reason, message), generation, earlier, now)
    }
}

impl Checked {
    pub fn generation(&self) -> i64 {
        self.object["metadata"]["generation"].as_i64().unwrap_or(0)
    }

    /// The Ready condition that a controller last gave it.
    pub fn condition(&self) -> Option<Condition> {
        Condition::deserialize(&self.object["status"]["conditions"][0]).ok()
    }

    pub fn policy_status(&self) -> PolicyStatus {
        PolicyStatus::deserialize(&self.object["status"]).unwrap_or_default()
    }

    /// Whether a controller has seen this very spec, and lent it all that it asks for.
    pub fn was_permitted(&self) -> bool {
        let status = self.policy_status();
        let is_permitted = |it: &Condition| {
            it.status == "True"
                || matches!(
                    &*it.reason,
                    "SetAside" | "Failing" | "CannotRun" | "Paused" | "Stopped"
                )
        };
        status.observed_generation == self.generation()
            && status.conditions.iter().any(|it| it.r#type == "Ready" && is_permitted(it))
    }
}
