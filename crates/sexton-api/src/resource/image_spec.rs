//! An ImagePolicy as users write it. Each doc comment is what `kubectl explain` shows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use sexton_core::image::{Severity, Status};
use sexton_core::model::Effect;

use super::spec::{Duration, NumberOrText, Selector};

/// Which container images to remove from nodes, and when.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ImagePolicySpec {
    /// When to run, as a cron line or @every. Without it, once for each change of the spec.
    pub(super) schedule: Option<String>,
    /// The IANA time zone of the schedule. The default is UTC.
    pub(super) time_zone: Option<String>,
    /// An image that nothing uses is removed when any one rule matches it.
    #[schemars(length(max = 64))]
    pub(super) rules: Vec<Rule>,
    /// Images that this policy leaves, by any of their names. * and ? are wildcards.
    pub(super) keep: Option<Vec<String>>,
    /// Protections to lift. LocalImage holds an image that was imported or built on the node.
    pub(super) allow: Option<Vec<ImageProtection>>,
    /// The nodes to clean. Without it, all that run Linux.
    pub(super) nodes: Option<Nodes>,
    /// How the worker on each node runs.
    pub(super) worker: Option<Worker>,
    /// The share of visited nodes that must succeed for a run to. The default is 1.
    #[schemars(range(min = 0, max = 1))]
    pub(super) success_ratio: Option<f64>,
    /// What is kept after a run.
    pub(super) cleanup: Option<Cleanup>,
    /// Runs the workers and reports what they would remove, and removes nothing.
    pub(super) dry_run: Option<bool>,
    /// Switches the policy off, and cancels its run.
    pub(super) suspend: Option<bool>,
}

#[derive(PartialEq, Eq, Deserialize, JsonSchema)]
pub(super) enum ImageProtection {
    LocalImage,
}

/// Every field of a rule must match. A list matches when any entry does.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Rule {
    /// Shown in plans, Events and metrics. The default is rule-1, rule-2 and so on.
    pub(super) name: Option<String>,
    /// Tags, digests or ids, such as alpine:3.7. * and ? are wildcards.
    pub(super) names: Option<Vec<String>>,
    /// True matches every image that nothing uses.
    pub(super) unused: Option<bool>,
    /// Nothing on the node has used the image for this long.
    pub(super) unused_for: Option<Duration>,
    /// A scanner finds vulnerabilities in it.
    pub(super) vulnerable: Option<Vulnerable>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Vulnerable {
    /// Trivy, which is the default, Grype, or a name from the controller's configuration.
    pub(super) scanner: Option<String>,
    /// The severities that count: a set, not a threshold. The default is CRITICAL and HIGH.
    pub(super) severities: Option<Vec<Severity>>,
    /// Only findings with a fix count.
    pub(super) ignore_unfixed: Option<bool>,
    /// Findings with these statuses do not count.
    pub(super) ignore_statuses: Option<Vec<Status>>,
    /// An operating system past its end of life counts too, whatever the findings.
    pub(super) end_of_life: Option<bool>,
    /// The time limit for one image, with any download of the database. The default is 10m.
    pub(super) timeout: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nodes {
    /// Only nodes that match one of these selectors.
    #[schemars(length(max = 16))]
    pub(super) include: Option<Vec<Selector>>,
    /// No node that matches one of these selectors.
    #[schemars(length(max = 16))]
    pub(super) exclude: Option<Vec<Selector>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Worker {
    /// The time limit for one node. The default is 10m, or 1h with a scanner.
    pub(super) timeout: Option<Duration>,
    /// How often a worker that was turned away, evicted or lost is replaced. The default is 2.
    #[schemars(range(max = 10))]
    pub(super) retries: Option<u32>,
    /// The taints to tolerate. Nodes with others are skipped. The default is all.
    #[schemars(length(max = 64))]
    pub(super) tolerations: Option<Vec<Toleration>>,
    /// Replaces the default requests and limits.
    pub(super) resources: Option<Resources>,
    /// The worker's priority. A system-critical class lets the kubelet evict workloads for it.
    pub(super) priority_class_name: Option<String>,
    /// Secrets in the workers' namespace to pull the worker's image with.
    #[schemars(length(max = 64))]
    pub(super) image_pull_secrets: Option<Vec<SecretName>>,
    /// Labels to add to the worker's pod.
    pub(super) labels: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Toleration {
    /// The taint's key. Without it, all keys.
    pub(super) key: Option<String>,
    /// Equal, which is the default, or Exists.
    pub(super) operator: Option<TolerationOperator>,
    /// The taint's value, for Equal.
    pub(super) value: Option<String>,
    /// The taint's effect. Without it, all effects.
    pub(super) effect: Option<Effect>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(super) enum TolerationOperator {
    Equal,
    Exists,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Resources {
    /// What the kubelet must have free.
    pub(super) requests: Option<Quantities>,
    /// What the worker may use.
    pub(super) limits: Option<Quantities>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) struct Quantities {
    /// Cores, such as 100m.
    pub(super) cpu: Option<NumberOrText>,
    /// Memory, such as 64Mi.
    pub(super) memory: Option<NumberOrText>,
    /// Scratch space, in which scanners unpack images.
    pub(super) ephemeral_storage: Option<NumberOrText>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SecretName {
    /// The Secret's name.
    pub(super) name: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Cleanup {
    /// How long workers and their logs are kept after a run that succeeded. The default is 0s.
    pub(super) delay_on_success: Option<Duration>,
    /// The same after a run that failed. The default is 24h.
    pub(super) delay_on_failure: Option<Duration>,
    /// How many finished ImageRuns are kept. The default is 5.
    #[schemars(range(min = 1, max = 100))]
    pub(super) keep_runs: Option<u32>,
}
