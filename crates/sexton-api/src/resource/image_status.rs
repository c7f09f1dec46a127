//! What the controller reports on an ImagePolicy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sexton_core::image::{Phase, Run};
use sexton_core::time::Time;

use super::{Checked, Condition, Readiness};

/// What the controller last made of the policy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ImagePolicyStatus {
    /// The generation of the spec that this describes.
    observed_generation: i64,
    /// Ready says whether the policy is in force, and if not, why.
    conditions: Vec<Condition>,
    /// Its newest ImageRun.
    last_run: Option<LastRun>,
    /// The schedule's next tick.
    pub next_run: Option<Time>,
}

/// A run, in brief.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LastRun {
    /// The ImageRun's name.
    pub name: String,
    /// Running, Succeeded, Failed, NoNodes or Cancelled.
    pub phase: Phase,
    /// The outcome, or what the run is waiting for.
    pub message: String,
}

impl From<&Run> for LastRun {
    fn from(Run { name, status, .. }: &Run) -> Self {
        Self { name: name.to_string(), phase: status.phase, message: status.message.clone() }
    }
}

impl ImagePolicyStatus {
    /// The status that `checked` should have. With no `last_run`, the one that it names stays.
    pub fn new(
        checked: &Checked,
        readiness: &Readiness,
        last_run: Option<LastRun>,
        now: Time,
    ) -> Self {
        let earlier = Self::deserialize(&checked.object["status"]).unwrap_or_default();
        let condition = readiness.condition(checked.generation(), &earlier.conditions, now);
        let schedule = checked.image_policy().and_then(|policy| policy.schedule.as_ref());
        Self {
            observed_generation: checked.generation(),
            next_run: schedule.filter(|_| condition.status == "True").map(|it| it.next_after(now)),
            conditions: vec![condition],
            last_run: last_run.or(earlier.last_run),
        }
    }
}
