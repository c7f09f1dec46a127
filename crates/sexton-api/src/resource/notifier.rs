//! A Notifier, as users write it and as the controller takes it. Each doc comment is what `kubectl explain` shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_core::notification::{Event, Format, Notifier};
use sexton_core::select::Glob;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

use super::names::Name;
use super::node_spec::SecretKey;
use super::problem::Problems;
use super::provider::{http_timeout, roots, secret};
use super::values::{duration, positive_duration};
use super::{Checked, Condition, spec};
use crate::input::Path;

/// Where to post what Sexton has removed, and what needs a person.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct NotifierSpec {
    /// Where its messages go.
    webhook: Webhook,
    /// What it tells of. Without it, all of these.
    events: Option<Vec<Event>>,
    /// The policies that it tells of, a PodPolicy as namespace/name. In a name, * and ? are wildcards.
    #[schemars(length(max = 64))]
    policies: Option<Vec<String>>,
    /// The namespaces whose pods it tells of, which leaves out nodes and images. In a name, * and ? are wildcards.
    #[schemars(length(max = 64))]
    namespaces: Option<Vec<String>>,
    /// What its messages call this cluster.
    #[schemars(extend("maxLength" = 100))]
    cluster_name: Option<String>,
    /// A drain that has been in one stage for this long is stuck. The default is 10m.
    stuck_after: Option<spec::Duration>,
    /// How long it gathers before it sends one message.
    batch: Option<Batch>,
    /// Switches it off.
    suspend: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Webhook {
    /// The URL. The default key is url, and the Secret's annotation sexton.dev/notifier must name this Notifier.
    url_secret_ref: SecretKey,
    /// Slack is text for a chat, and JSON is for programs. The default is Slack.
    format: Option<Format>,
    /// The time limit for one request. The default is 10s.
    http_timeout: Option<spec::Duration>,
    /// The certificates to trust instead of the system's, in PEM.
    #[schemars(extend("maxLength" = 65536))]
    ca_bundle: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Batch {
    /// Until nothing new has happened for this long. The default is 10s.
    idle: Option<spec::Duration>,
    /// Or until the first has waited this long. The default is 5m.
    max: Option<spec::Duration>,
}

/// Whether its messages arrive.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NotifierStatus {
    /// The generation of the spec that this describes.
    pub observed_generation: i64,
    /// Ready says whether it can send, and if not, why.
    pub conditions: Vec<Condition>,
    /// When its receiver last took a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_sent_time: Option<Time>,
}

impl NotifierStatus {
    pub fn of(checked: &Checked) -> Self {
        Self::deserialize(&checked.object["status"]).unwrap_or_default()
    }
}

/// The result means nothing if any error was added to `problems`.
pub(super) fn check(
    name: Text,
    spec: &Value,
    path: &Path,
    problems: &mut Problems,
) -> Option<Notifier> {
    let spec = problems.check(path, NotifierSpec::deserialize(spec))?;
    let globs = |patterns: Vec<String>| patterns.iter().map(|it| Glob::new(it)).collect();
    let (Batch { idle, max }, at) = (spec.batch.unwrap_or_default(), path.to("batch"));
    let batch_idle = duration(idle.as_ref(), &at.to("idle"), problems);
    let batch_max = duration(max.as_ref(), &at.to("max"), problems).unwrap_or(Duration::minutes(5));
    if batch_idle > Some(batch_max) {
        problems.error(&at.to("idle"), format!("it is above the max of {batch_max}"), "raise max");
    }
    let (webhook, at) = (spec.webhook, path.to("webhook"));
    let stuck_after =
        positive_duration(spec.stuck_after.as_ref(), &path.to("stuckAfter"), problems);
    Some(Notifier {
        name,
        cluster: spec.cluster_name.map(Into::into),
        events: spec.events.unwrap_or_default(),
        policies: globs(Name::Word.list(spec.policies, &path.to("policies"), problems)),
        namespaces: globs(Name::NamespacePattern.list(
            spec.namespaces,
            &path.to("namespaces"),
            problems,
        )),
        stuck_after: stuck_after.unwrap_or(Duration::minutes(10)),
        batch_idle: batch_idle.unwrap_or(Duration::seconds(10)),
        batch_max,
        format: webhook.format.unwrap_or(Format::Slack),
        url: secret(webhook.url_secret_ref, "url", &at.to("urlSecretRef"), problems),
        timeout: http_timeout(webhook.http_timeout.as_ref(), &at, problems),
        roots: roots(webhook.ca_bundle, &at, problems),
        suspend: spec.suspend.unwrap_or(false),
    })
}
