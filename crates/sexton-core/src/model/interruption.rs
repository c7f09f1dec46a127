//! How clouds and their termination handlers say that a node is about to be taken.

use super::{ConditionStatus, Node};
use crate::time::Time;

/// The taints of a node that will be stopped within minutes.
const CERTAIN_TAINTS: [&str; 3] = [
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/asg-lifecycle-termination",
    "cloud.google.com/impending-node-termination",
];
/// Those of one that may be, or that has days.
pub(super) const ADVISORY_TAINTS: [&str; 2] = [
    "aws-node-termination-handler/rebalance-recommendation",
    "aws-node-termination-handler/scheduled-maintenance",
];
const GKE_ACTIVE: &str = "cloud.google.com/active-node-maintenance";
const GKE_SCHEDULED: &str = "cloud.google.com/scheduled-maintenance-time";
pub(super) const AKS_CONDITION: &str = "VMEventScheduled";
/// A Freeze is only a pause of a few seconds.
const AKS_CERTAIN_EVENTS: [&str; 4] = ["Preempt", "Terminate", "Redeploy", "Reboot"];
const SHUTDOWN_CONDITION: &str = "GracefulNodeShutdownInProgress";

fn is_true(node: &Node, kind: &str) -> bool {
    node.condition(kind).is_some_and(|it| it.status == ConditionStatus::True)
}

fn taint_among(node: &Node, keys: &[&str]) -> Option<String> {
    keys.iter().find(|key| node.has_taint(key)).map(|key| format!("it has the taint {key}"))
}

/// What shows that the node will be stopped.
pub(crate) fn notice(node: &Node) -> Option<String> {
    let event = node.message(AKS_CONDITION).filter(|_| is_true(node, AKS_CONDITION));
    let event = event.and_then(|it| AKS_CERTAIN_EVENTS.into_iter().find(|name| it.contains(name)));
    let is_ongoing = node.meta.labels.get(GKE_ACTIVE).is_some_and(|it| it == "ONGOING");
    let is_stopping = is_true(node, SHUTDOWN_CONDITION)
        || node.message("Ready").is_some_and(|it| it.contains("node is shutting down"));
    taint_among(node, &CERTAIN_TAINTS)
        .or_else(|| event.map(|it| format!("its cloud has scheduled a {it}")))
        .or_else(|| is_ongoing.then(|| format!("it has the label {GKE_ACTIVE}=ONGOING")))
        .or_else(|| is_stopping.then(|| "it is shutting down".into()))
}

/// What shows that it may be.
pub(crate) fn advice(node: &Node) -> Option<String> {
    taint_among(node, &ADVISORY_TAINTS)
        .or_else(|| is_true(node, AKS_CONDITION).then(|| "its cloud has scheduled an event".into()))
}

/// When its host is to be serviced, where the cloud says.
pub(crate) fn scheduled(node: &Node) -> Option<Time> {
    node.meta.labels.get(GKE_SCHEDULED)?.parse().ok().map(Time::from_unix_seconds)
}
