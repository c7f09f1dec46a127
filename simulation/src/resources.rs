//! Policies and budgets as the manual defines them, for the fields that the users here write.
//!
//! This is a second reading, with none of Sexton's code. Any other key makes a resource invalid.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::objects::{Health, Node, Pod};
use crate::time::{MINUTE, Millis, SECOND, moment};

/// How long a scheduled run lasts.
const RUN: Millis = 5 * MINUTE;

/// In seconds or minutes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Length(pub(crate) Millis);

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        let (count, unit) = text.split_at(text.len() - 1);
        Ok(Self(count.parse::<i64>().unwrap() * if unit == "m" { MINUTE } else { SECOND }))
    }
}

/// `*/N * * * *`, where N divides an hour.
#[derive(Clone, Copy)]
pub(crate) struct Schedule(Millis);

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        Ok(Self(text[2..].split(' ').next().unwrap().parse::<i64>().unwrap() * MINUTE))
    }
}

impl Schedule {
    pub(crate) fn last_tick(self, at: Millis) -> Millis {
        at - at.rem_euclid(self.0)
    }

    fn is_open(self, length: Millis, at: Millis) -> bool {
        at < self.last_tick(at) + length
    }
}

/// A count, or a percentage that rounds up.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Amount {
    Count(i64),
    Percent(String),
}

impl Amount {
    pub(crate) fn of(&self, whole: i64) -> i64 {
        match self {
            Self::Count(count) => *count,
            Self::Percent(text) => {
                (whole * text.trim_end_matches('%').parse::<i64>().unwrap() + 99) / 100
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Selector {
    match_labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Labels {
    app: Option<String>,
    pool: Option<String>,
}

impl Selector {
    pub(crate) fn has_node(&self, node: &Node) -> bool {
        self.match_labels.pool.as_ref().is_none_or(|it| *it == node.pool)
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Scope {
    pub(crate) namespaces: Option<Vec<String>>,
    pub(crate) selector: Selector,
}

impl Scope {
    pub(crate) fn has_pod(&self, pod: &Pod) -> bool {
        self.namespaces.as_ref().is_none_or(|it| it.contains(&pod.key.namespace))
            && self.selector.match_labels.app.as_ref().is_none_or(|it| *it == pod.app)
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Rule {
    name: String,
    phases: Option<Vec<String>>,
    r#for: Length,
    older_than: Option<Length>,
    unready_for: Option<Length>,
    misplaced: Option<Vec<String>>,
}

impl Rule {
    fn matches(&self, pod: &Pod, at: Millis, has_a_duplicate: bool) -> bool {
        let has_lasted = |since: Option<Millis>, length: Length| {
            since.is_some_and(|since| since + length.0 <= at)
        };
        let has_a_phase = |phases: &Vec<String>| {
            phases.contains(&pod.phase.to_string()) && has_lasted(pod.finished, self.r#for)
        };
        self.phases.as_ref().is_none_or(has_a_phase)
            && self.older_than.is_none_or(|it| has_lasted(Some(pod.created), it))
            && self.unready_for.is_none_or(|it| !pod.is_ready && has_lasted(pod.since, it))
            && (self.misplaced.is_none() || has_a_duplicate)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum Action {
    #[default]
    Evict,
    Delete,
    Restart,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub(crate) struct PodPolicy {
    pub(crate) dry_run: bool,
    pub(crate) suspend: bool,
    pub(crate) scope: Scope,
    rules: Vec<Rule>,
    pub(crate) action: Action,
    pub(crate) allow: Vec<String>,
    pub(crate) max_unavailable: Option<Amount>,
    pub(crate) schedule: Option<Schedule>,
    pub(crate) max_per_run: Option<usize>,
}

impl PodPolicy {
    /// Whether the pod is due for a clock that is anywhere from `earliest` to `latest`.
    pub(crate) fn matches(
        &self,
        pod: &Pod,
        (earliest, latest): (Millis, Millis),
        has_a_duplicate: bool,
    ) -> bool {
        let at = self.schedule.map_or(latest, |it| it.last_tick(latest));
        self.scope.has_pod(pod)
            && (self.schedule.is_none() || earliest < at + RUN)
            && self.rules.iter().any(|it| it.matches(pod, at, has_a_duplicate))
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub(crate) struct DrainSettings {
    pub(crate) allow: Vec<String>,
    pub(crate) surge: Option<bool>,
    pub(crate) max_unavailable: Option<Amount>,
    timeout: Option<Length>,
}

/// A NodePolicy or a Maintenance.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub(crate) struct NodePolicy {
    pub(crate) dry_run: bool,
    pub(crate) suspend: bool,
    pub(crate) selector: Selector,
    expire_after: Option<Length>,
    empty: Value,
    underutilized: Value,
    drift: Value,
    repair: Value,
    reboot: Value,
    pub(crate) launch: Value,
    pub(crate) min_nodes: usize,
    pub(crate) drain: DrainSettings,
    pub(crate) provider: Value,
    pub(crate) nodes: Option<Vec<String>>,
    until: Value,
    pub(crate) action: Value,
}

impl NodePolicy {
    /// Whether the node has this reason to go, for such a clock. That it is empty is left to the caller.
    pub(crate) fn matches(
        &self,
        node: &Node,
        reason: &str,
        (earliest, latest): (Millis, Millis),
    ) -> bool {
        let is_broken = |condition: &Value| {
            let status = if node.health == Health::Silent { "Unknown" } else { "False" };
            let length = Length::deserialize(&condition["for"]).unwrap().0;
            !node.is_ready() && condition["status"] == status && node.since + length <= latest
        };
        self.selector.has_node(node)
            && match reason {
                "Expired" => self.expire_after.is_some_and(|it| node.created + it.0 <= latest),
                "Empty" => self.empty.is_object(),
                "Underutilized" => self.underutilized.is_object(),
                "Drifted" => {
                    self.drift.is_object() && self.drift["kubeletVersion"] != *node.kubelet_version
                }
                "Unhealthy" => crate::objects::items(&self.repair["conditions"]).any(is_broken),
                "RebootRequired" => self.reboot.is_object() && node.wants_a_reboot,
                "Maintenance" => {
                    self.nodes.iter().flatten().any(|it| it == node.name())
                        && moment(&self.until).is_none_or(|end| earliest < end)
                }
                _ => false,
            }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub(crate) struct ImagePolicy {
    pub(crate) suspend: bool,
    schedule: Option<Schedule>,
    rules: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Limit {
    pub(crate) max: Amount,
    pub(crate) per: Option<Length>,
    schedule: Option<Schedule>,
    #[serde(default)]
    duration: Length,
    #[serde(default)]
    from: Value,
    #[serde(default)]
    until: Value,
}

impl Limit {
    pub(crate) fn is_active(&self, at: Millis) -> bool {
        self.schedule.is_none_or(|it| it.is_open(self.duration.0, at))
            && moment(&self.from).is_none_or(|it| it <= at)
            && moment(&self.until).is_none_or(|it| at < it)
    }

    /// Whether it is an at-once limit that is always active, and so replaces a default.
    pub(crate) fn is_plain(&self) -> bool {
        self.per.is_none() && self.schedule.is_none() && self.from.is_null() && self.until.is_null()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Opening {
    schedule: Schedule,
    duration: Length,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum Target {
    Pods,
    Nodes,
    ImageRuns,
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) enum GroupBy {
    Workload,
    Namespace,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Budget {
    pub(crate) target: Target,
    #[serde(default)]
    pub(crate) scope: Scope,
    group_by: Option<GroupBy>,
    #[serde(default)]
    pub(crate) limits: Vec<Limit>,
    #[serde(default)]
    only_during: Vec<Opening>,
    pub(crate) slot_timeout: Option<Length>,
    /// With any of these it is invalid, and blocks what it selects.
    #[serde(flatten)]
    pub(crate) unknown: serde_json::Map<String, Value>,
}

impl Budget {
    /// Whether it is frozen or outside its windows.
    pub(crate) fn is_closed(&self, at: Millis) -> bool {
        let is_open = |it: &Opening| it.schedule.is_open(it.duration.0, at);
        self.limits.iter().any(|it| matches!(it.max, Amount::Count(0)) && it.is_active(at))
            || !self.only_during.is_empty() && !self.only_during.iter().any(is_open)
    }

    /// Whether two pods are both in its scope, and in one group.
    pub(crate) fn groups(&self, pod: &Pod, other: &Pod) -> bool {
        self.scope.has_pod(pod)
            && self.scope.has_pod(other)
            && match self.group_by {
                None => true,
                Some(GroupBy::Workload) => pod.app == other.app,
                Some(GroupBy::Namespace) => pod.key.namespace == other.key.namespace,
            }
    }
}

/// One version of a resource's spec.
pub(crate) struct Resource<T> {
    pub(crate) name: String,
    pub(crate) since: Millis,
    /// `None` if it is invalid.
    pub(crate) spec: Option<T>,
}
