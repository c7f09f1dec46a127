//! Pod policies as users write them, and the parts that all resources share.
//! Each doc comment is what `kubectl explain` shows.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use sexton_core::fit::Misplacement;
use sexton_core::model::{ConditionStatus, Phase, Trait};
use sexton_core::pod::policy::{Order, Protection};
use sexton_core::pod::rule::UsageSource;

/// Which pods to remove, and how.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct PodPolicySpec {
    /// The pods that the policy may touch. Without it, all that it can see.
    pub(super) scope: Option<Scope>,
    /// A pod is removed when any one rule matches it.
    #[schemars(length(max = 64))]
    pub(super) rules: Vec<Rule>,
    /// Which pods go first. Later keys break ties, and then the namespace and name.
    pub(super) order: Option<Vec<Order>>,
    /// How many matching dead pods to keep in each workload, newest first.
    pub(super) keep_newest: Option<u32>,
    /// How live pods are removed. The default is Evict. Dead pods are always deleted.
    pub(super) action: Option<Action>,
    /// How many of a workload's pods may be down, as a count or a percentage. The default is 1.
    pub(super) max_unavailable: Option<Amount>,
    /// Protections to lift. ActiveJob holds pods whose work would be lost, since they would not simply be run again, and finished pods whose custom owner is still running. LocalData holds pods whose removal would destroy the only copy of some data. NoRoom holds Ready pods whose replacement could not be scheduled.
    pub(super) allow: Option<Vec<Protection>>,
    /// When to act, as a cron line or @every. Without it, a pod goes when its time is up.
    pub(super) schedule: Option<String>,
    /// The IANA time zone of the schedule. The default is UTC.
    pub(super) time_zone: Option<String>,
    /// The most pods to remove at one tick of the schedule.
    #[schemars(range(min = 1))]
    pub(super) max_per_run: Option<u32>,
    /// Replaces the termination grace period of live pods.
    pub(super) grace_period: Option<Duration>,
    /// How long before its removal a pod gets an Event that announces it.
    pub(super) notify_before: Option<Duration>,
    /// Force-deletes the pods that a terminatingFor rule matches.
    pub(super) force: Option<bool>,
    /// Reports what the policy would do, and removes nothing.
    pub(super) dry_run: Option<bool>,
    /// Switches the policy off.
    pub(super) suspend: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Scope {
    /// Namespaces to include. In a name, * and ? are wildcards.
    pub(super) namespaces: Option<Vec<String>>,
    /// Namespaces to leave out. In a name, * and ? are wildcards.
    pub(super) exclude_namespaces: Option<Vec<String>>,
    /// Labels that the pod's namespace must have.
    pub(super) namespace_selector: Option<Selector>,
    /// Labels that the pod must have.
    pub(super) selector: Option<Selector>,
    /// Annotations that the pod must have, each with a value or a list of values. * and ? are wildcards.
    pub(super) annotations: Option<BTreeMap<String, OneOrMore>>,
    /// Kinds of direct or top owner to include. None stands for a pod with no owner.
    pub(super) owner_kinds: Option<Vec<String>>,
    /// Kinds of direct or top owner to leave out. None stands for a pod with no owner.
    pub(super) exclude_owner_kinds: Option<Vec<String>>,
    /// Leaves out pods that have any of these. LocalStorage is an emptyDir or a hostPath, and OtherOwner an owner that is not its controller.
    pub(super) exclude_pods_with: Option<Vec<Trait>>,
    /// Labels that the pod's node must have.
    pub(super) node_selector: Option<Selector>,
    /// The pod must be on a node that is Ready.
    pub(super) ready_nodes_only: Option<bool>,
    /// Leaves out a pod whose direct owner has fewer pods than this. Not for a Budget.
    #[schemars(range(min = 2))]
    pub(super) min_replicas: Option<u32>,
    /// The pod must be under a PodDisruptionBudget. Not for a Budget.
    pub(super) with_pod_disruption_budget_only: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Selector {
    /// Labels and their exact values.
    #[schemars(extend("additionalProperties" = {"type": "string", "minLength": 0}))]
    pub(super) match_labels: Option<BTreeMap<String, String>>,
    /// Requirements that must all hold.
    pub(super) match_expressions: Option<Vec<Requirement>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Requirement {
    /// The label.
    pub(super) key: String,
    /// What is asked of it.
    pub(super) operator: Operator,
    /// The values, for In and NotIn.
    pub(super) values: Option<Vec<String>>,
}

/// Every field of a rule must match. A list matches when any entry does.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Rule {
    /// Shown in plans, Events and metrics. The default is rule-1, rule-2 and so on.
    pub(super) name: Option<String>,
    /// The phase, status.reason or the word that kubectl shows, in any letter case.
    pub(super) status: Option<Vec<String>>,
    /// The phase.
    pub(super) phases: Option<Vec<Phase>>,
    /// status.reason, in any letter case.
    pub(super) status_reasons: Option<Vec<String>>,
    /// The pod's conditions.
    pub(super) conditions: Option<Vec<Condition>>,
    /// Why a container is waiting or terminated, in any letter case.
    pub(super) container_reasons: Option<Vec<String>>,
    /// The exit code of a terminated container.
    pub(super) exit_codes: Option<Vec<i32>>,
    /// The pod is not where it asks to be, in one of these ways. It goes only if its replacement will land better.
    pub(super) misplaced: Option<Vec<Misplacement>>,
    /// Which taints count for misplaced: [Taints].
    pub(super) taints: Option<Taints>,
    /// The pod's node is over a limit. The fewest pods go that bring it under, and only to nodes that stay under.
    pub(super) node_usage: Option<NodeUsage>,
    /// How long the pod must have been in the state that the fields above describe.
    pub(super) r#for: Option<Duration>,
    /// The pod was created at least this long ago.
    pub(super) older_than: Option<Duration>,
    /// The pod's kubelet started it at least this long ago, whatever its phase is now.
    pub(super) since_start: Option<Duration>,
    /// The pod is live and has not been Ready for this long.
    pub(super) unready_for: Option<Duration>,
    /// The pod is this long past its deletion deadline.
    pub(super) terminating_for: Option<Duration>,
    /// One container has restarted often.
    pub(super) restarts: Option<Restarts>,
    /// The pod has outlived the lifetime in one of its annotations.
    pub(super) ttl: Option<Ttl>,
    /// The probability that a pod is drawn at each tick of the schedule.
    #[schemars(range(min = 0, max = 1))]
    pub(super) chance: Option<f64>,
    /// A CEL expression over `pod` that must be true.
    pub(super) expression: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Condition {
    /// The condition's type. Without it, any condition that has the reason.
    pub(super) r#type: Option<String>,
    /// Its status.
    pub(super) status: Option<ConditionStatus>,
    /// Its reason.
    pub(super) reason: Option<String>,
    /// How long it must have had that status.
    pub(super) r#for: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Taints {
    /// Only these count, each as key or key=value. Without it, all but those that Kubernetes and autoscalers set in passing.
    pub(super) include: Option<Vec<String>>,
    /// These never count.
    pub(super) exclude: Option<Vec<String>>,
    /// PreferNoSchedule taints count too, and not only NoSchedule ones.
    pub(super) prefer_no_schedule: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct NodeUsage {
    /// Percentages of what a node can allocate, by resource. A node is over the limit if any one is passed.
    pub(super) above: Option<BTreeMap<String, Amount>>,
    /// Instead of above: how many points over the mean of the nodes.
    pub(super) above_mean: Option<BTreeMap<String, Amount>>,
    /// Requests, which is the default, or Metrics for what the metrics API measures of cpu and memory.
    pub(super) source: Option<UsageSource>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Restarts {
    /// How many restarts of one container.
    #[schemars(range(min = 1))]
    pub(super) at_least: u32,
    /// How far back to count. Without it, the pod's whole life.
    pub(super) within: Option<Duration>,
    /// Adds up the restarts of these containers, over the pod's whole life, instead of taking each alone.
    pub(super) sum_of: Option<Containers>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(super) enum Containers {
    AppContainers,
    AllContainers,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Ttl {
    /// The annotation with a duration from creation, or a timestamp. The default is sexton.dev/ttl.
    pub(super) annotation: Option<String>,
    /// The lifetime of pods without the annotation. Without it, they do not match.
    pub(super) default: Option<Duration>,
    /// The longest lifetime that a pod can ask for.
    pub(super) max: Duration,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(super) enum Action {
    Evict,
    Delete,
    Restart,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(super) enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// A number is let through so that it can be refused with a hint, and so that `0` works.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum NumberOrText {
    Number(serde_json::Number),
    Text(String),
}

#[derive(Deserialize)]
pub(super) struct Duration(pub(super) NumberOrText);

impl Duration {
    pub(super) fn text(&self) -> String {
        self.0.text()
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    /// `kubectl explain` goes by the type, and the API server by the rest, which lets `0` through.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "duration", "x-kubernetes-int-or-string": true})
    }
}

pub(super) type Amount = NumberOrText;

impl NumberOrText {
    pub(super) fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

impl JsonSchema for NumberOrText {
    fn schema_name() -> Cow<'static, str> {
        "NumberOrText".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true})
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum OneOrMore {
    One(String),
    More(Vec<String>),
    Neither(serde::de::IgnoredAny),
}

impl JsonSchema for OneOrMore {
    fn schema_name() -> Cow<'static, str> {
        "OneOrMore".into()
    }

    /// A CRD has no way to say "text or a list", so only Sexton checks it.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true})
    }
}
