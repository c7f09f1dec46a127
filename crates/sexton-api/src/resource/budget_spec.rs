//! A Budget as users write it. Each doc comment is what `kubectl explain` shows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sexton_core::time::WindowLength;

use super::node_spec::SecretKey;
use super::spec::{Amount, Duration, Requirement, Scope};

/// Limits on disruption that every policy shares.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct BudgetSpec {
    /// What is limited.
    pub(super) target: Target,
    /// The objects that it applies to. Without it, all of them.
    pub(super) scope: Option<Scope>,
    /// Workload, Namespace, Node, or {label: KEY}. The limits then hold in each group.
    #[schemars(with = "Option<super::spec::OneOrMore>")]
    pub(super) group_by: Option<Value>,
    /// Removals in progress are all in one group, and the next group starts when that is done.
    pub(super) one_group_at_a_time: Option<bool>,
    /// Every limit that is active must hold.
    #[schemars(length(max = 64))]
    pub(super) limits: Option<Vec<Limit>>,
    /// Nothing is removed outside these windows.
    #[schemars(length(max = 64))]
    pub(super) only_during: Option<Vec<Window>>,
    /// Nothing is removed while any of these has an alert, or cannot be read.
    #[schemars(length(max = 8))]
    pub(super) closed_while: Option<Vec<Closure>>,
    /// How long a removal may hold its slot. The default is 15m for pods and 1h for nodes.
    pub(super) slot_timeout: Option<Duration>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(super) enum Target {
    Pods,
    Nodes,
    ImageRuns,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Limit {
    /// How many at once, as a count or a percentage that rounds up. With per, how many in that time.
    pub(super) max: Amount,
    /// Makes it a rate, over a sliding window of this length.
    pub(super) per: Option<Duration>,
    /// It is active only from each tick of this cron line, for duration.
    pub(super) schedule: Option<String>,
    /// How long it is active from each tick, in w, d, h and m.
    #[schemars(extend("pattern" = WindowLength::PATTERN, "maxLength" = 32, "x-kubernetes-validations" = above_zero()))]
    pub(super) duration: Option<String>,
    /// The IANA time zone of the schedule. The default is UTC.
    pub(super) time_zone: Option<String>,
    /// It is active from this timestamp on.
    pub(super) from: Option<String>,
    /// It is active before this timestamp.
    pub(super) until: Option<String>,
    /// The rule names, or for nodes the reasons, whose removals it gates. It still counts every removal.
    pub(super) reasons: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Window {
    /// When it opens, as a cron line.
    pub(super) schedule: String,
    /// How long it stays open, in w, d, h and m.
    #[schemars(extend("pattern" = WindowLength::PATTERN, "maxLength" = 32, "x-kubernetes-validations" = above_zero()))]
    pub(super) duration: String,
    /// The IANA time zone of the schedule. The default is UTC.
    pub(super) time_zone: Option<String>,
    /// The rule names, or for nodes the reasons, that it is for. A removal that no window is for does not wait.
    #[schemars(length(max = 16))]
    pub(super) reasons: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Closure {
    /// The alerts that close the budget.
    pub(super) alerts: Alerts,
    /// The rule names, or for nodes the reasons, whose removals it holds. Without it, all of them.
    #[schemars(length(max = 16))]
    pub(super) reasons: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Alerts {
    /// The address of a Prometheus, or of an Alertmanager, whose silenced and inhibited alerts do not count.
    pub(super) url: String,
    /// Labels that an alert must have, with their exact values.
    pub(super) match_labels: Option<BTreeMap<String, String>>,
    /// Requirements that must all hold of an alert's labels.
    pub(super) match_expressions: Option<Vec<Requirement>>,
    /// A regular expression that some part of an alert's name must match.
    pub(super) match_names: Option<String>,
    /// A regular expression for the names of alerts that do not count.
    pub(super) ignore_names: Option<String>,
    /// A Prometheus's pending alerts count too.
    pub(super) include_pending: Option<bool>,
    /// An Alertmanager that started less than this long ago counts as unreadable. The default is 2m.
    pub(super) warm_up: Option<Duration>,
    /// The time limit for one reading. The default is 10s.
    pub(super) http_timeout: Option<Duration>,
    /// The certificates to trust instead of the system's, in PEM.
    #[schemars(extend("maxLength" = 65536))]
    pub(super) ca_bundle: Option<String>,
    /// A bearer token. The default key is token, and the Secret's annotation sexton.dev/webhook-url must name the url.
    pub(super) token_secret_ref: Option<SecretKey>,
}

fn above_zero() -> Value {
    json!([{"rule": "self.matches('[1-9]')", "message": "must be above zero"}])
}
