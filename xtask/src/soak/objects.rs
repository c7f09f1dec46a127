//! What the checker reads of a pod and of a node.

use std::fmt;

use jiff::Timestamp;
use serde_json::Value;

use super::census::{each, text};
use super::rules::{
    BATCH, DATA, DEDICATED, DISK, KEEP, KEPT_NODE, LEAVING, ORDER, Pool, SHOP, TTL,
};

pub(super) fn time(object: &Value, pointer: &str) -> Option<Timestamp> {
    text(object, pointer).parse().ok()
}

/// One version of a pod.
pub(super) struct Pod {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) app: String,
    pub(super) node: String,
    pub(super) job: String,
    pub(super) phase: String,
    pub(super) created: Timestamp,
    pub(super) is_kept: bool,
    pub(super) is_primary: bool,
    /// What its removal would lose.
    pub(super) holds: Option<&'static str>,
    pub(super) deadline: Option<Timestamp>,
    /// Since when, to the second below.
    pub(super) ready: Option<Timestamp>,
    pub(super) is_terminating: bool,
}

impl Pod {
    pub(super) fn read(pod: &Value) -> Self {
        let annotations = &pod["metadata"]["annotations"];
        let mut conditions = each(&pod["status"]["conditions"]);
        let ready = conditions.find(|it| it["type"] == "Ready" && it["status"] == "True");
        Self {
            namespace: text(pod, "/metadata/namespace").into(),
            name: text(pod, "/metadata/name").into(),
            app: text(pod, "/metadata/labels/app").into(),
            node: text(pod, "/spec/nodeName").into(),
            job: text(pod, "/metadata/labels/job-name").into(),
            phase: text(pod, "/status/phase").into(),
            is_kept: annotations[KEEP].is_string() || pod["spec"]["nodeName"] == KEPT_NODE,
            created: time(pod, "/metadata/creationTimestamp").unwrap_or_default(),
            is_primary: pod["metadata"]["labels"]["role"] == "primary",
            holds: holds(pod),
            deadline: time(&annotations[TTL], ""),
            ready: ready.and_then(|it| time(it, "/lastTransitionTime")),
            is_terminating: pod["metadata"]["deletionTimestamp"].is_string(),
        }
    }

    /// Whether a pod policy takes it by then.
    pub(super) fn is_due(&self, by: Timestamp) -> bool {
        [SHOP, BATCH, DATA].contains(&self.namespace.as_str())
            && self.holds.is_none()
            && !self.is_kept
            && (self.phase == "Failed" || self.deadline.is_some_and(|deadline| deadline <= by))
    }
}

fn holds(pod: &Value) -> Option<&'static str> {
    let has = |kind| each(&pod["spec"]["volumes"]).any(|it| it[kind].is_object());
    match (text(pod, "/metadata/namespace"), text(pod, "/metadata/labels/app")) {
        (DATA, _) if has("hostPath") => Some("a hostPath"),
        (DATA, _) if has("emptyDir") => Some("an emptyDir"),
        // One of its pods runs once and never ends, and its operator counts the one that has failed.
        (DATA, "workflow") => Some("an operator's work"),
        (DATA, "stubborn") => Some("the only primary"),
        _ => None,
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} ({}", self.namespace, self.name, self.phase)?;
        self.deadline.iter().try_for_each(|deadline| write!(f, ", due at {deadline}"))?;
        f.write_str(if self.is_kept { ", kept)" } else { ")" })
    }
}

/// One version of a node.
#[expect(clippy::struct_excessive_bools, reason = "they are separate facts")]
pub(super) struct Node {
    pub(super) name: String,
    pub(super) created: Timestamp,
    pub(super) pool: Option<Pool>,
    pub(super) is_kept: bool,
    pub(super) is_leaving: bool,
    pub(super) is_cordoned: bool,
    /// Whether it has any of Sexton's taints, a cordon or an order.
    pub(super) is_marked: bool,
    /// Whether the balanced Deployment's pods are misplaced on it.
    pub(super) is_unsuitable: bool,
    pub(super) boot: String,
    /// The boot that it is ordered to end.
    pub(super) order: Option<String>,
    pub(super) has_sentinel: bool,
}

impl Node {
    pub(super) fn read(node: &Value) -> Self {
        let taints: Vec<_> = each(&node["spec"]["taints"]).map(|it| text(it, "/key")).collect();
        let (labels, is_cordoned) =
            (&node["metadata"]["labels"], node["spec"]["unschedulable"] == true);
        let order = node["metadata"]["annotations"][ORDER].as_str();
        let mut conditions = each(&node["status"]["conditions"]);
        Self {
            name: text(node, "/metadata/name").into(),
            created: time(node, "/metadata/creationTimestamp").unwrap_or(Timestamp::MAX),
            pool: serde_json::from_value(labels["pool"].clone()).ok(),
            is_kept: node["metadata"]["annotations"][KEEP].is_string(),
            is_leaving: taints.contains(&LEAVING),
            is_cordoned,
            is_marked: is_cordoned
                || order.is_some()
                || taints.iter().any(|it| it.starts_with("sexton.dev/")),
            is_unsuitable: labels[DISK].is_null() || taints.contains(&DEDICATED),
            boot: text(node, "/status/nodeInfo/bootID").into(),
            order: order.and_then(|it| it.split(' ').next()).map(Into::into),
            has_sentinel: conditions
                .any(|it| it["type"] == "sexton.dev/RebootRequired" && it["status"] == "True"),
        }
    }
}
