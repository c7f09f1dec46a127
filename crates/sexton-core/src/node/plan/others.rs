//! Nodes that are not Sexton's to take: those that are starting, those that another tool is taking
//! down, and those that are no machine.

use super::context::NodeContext;
use super::occupant::moves;
use crate::model::taken::{Taken, hard_taints};
use crate::model::{ConditionStatus, Needs, Node, Taint};
use crate::node::{Finding, HoldReason, Reason};
use crate::text::Text;
use crate::time::{Duration, Time};

/// How much longer repair waits for a node that someone else has in hand.
const PATIENCE_OF_REPAIR: Duration = Duration::minutes(45);
/// A node that has not finished starting by then is not going to.
const LONGEST_START: Duration = Duration::minutes(15);

/// Words in the keys of the taints that a node has until its agents are up.
const STARTING: [&str; 11] = [
    "bootstrap",
    "ignore-taint",
    "initializ",
    "network-unavailable",
    "nidhogg",
    "not-ready",
    "notready",
    "readiness",
    "startup",
    "unready",
    "unregistered",
];

/// Whether it stands for a service that runs pods, and is no machine.
pub fn is_virtual(node: &Node) -> bool {
    let labels = &node.meta.labels;
    let says_so =
        |text: &str| text.starts_with("virtual-kubelet") || text.starts_with("virtual-node");
    let is_a_type = |key: &str| key.rsplit('/').next() == Some("type");
    node.taints.iter().any(|it| says_so(&it.key))
        || labels
            .iter()
            .any(|(key, value)| key.split('/').any(says_so) || is_a_type(key) && says_so(value))
        || labels.get("eks.amazonaws.com/compute-type").is_some_and(|it| it == "fargate")
        || node.kubelet.contains("-vk-")
}

impl NodeContext<'_> {
    /// What leaves a node to someone else, for now.
    pub(crate) fn is_anothers(&self, node: &Node, finding: &Finding) -> Option<HoldReason> {
        // One that is being deleted is held as that, for good.
        let updating = self
            .taken
            .get(&node.meta.name)
            .map(|it| it.0.clone())
            .filter(|it| *it == Taken::MachineUpdating);
        // A node that is to come back is drained even so, and stays as closed as it was.
        let taken = Taken::of(node).filter(|it| !(finding.reason.returns() && it.only_closes()));
        let taken = taken.or(updating).and_then(|by| {
            let clock = finding.clock.as_ref().filter(|_| finding.reason.rules().is_urgent);
            let until = clock.map(|it| it.since + it.wait + PATIENCE_OF_REPAIR);
            until.is_none_or(|it| it > self.now).then_some(HoldReason::Taken { by, until })
        });
        taken.or_else(|| self.starting(node, finding.reason))
    }

    fn end_of_start(&self, node: &Node) -> Option<Time> {
        node.meta.created.map(|created| created + LONGEST_START).filter(|end| *end > self.now)
    }

    /// What shows that a young node has yet to come into service.
    pub(crate) fn starting(&self, node: &Node, reason: Reason) -> Option<HoldReason> {
        let until = self.end_of_start(node).filter(|_| reason != Reason::Maintenance)?;
        let taints = || hard_taints(node).filter(|it| !it.key.starts_with("sexton.dev/"));
        let is_of_a_start = |taint: &&Taint| {
            let key = taint.key.to_ascii_lowercase();
            // Kubernetes gives its own to any node that breaks.
            let is_of_a_fault =
                reason.rules().is_a_repair && key.starts_with("node.kubernetes.io/");
            !is_of_a_fault && STARTING.iter().any(|word| key.contains(word))
        };
        let keeps_a_pod_waiting =
            |taint: &&Taint| reason.is_of_surplus() && self.holds_off_a_pod(node, taint);
        let label = |key| node.meta.labels.get(key).is_some();
        let sign = if let Some(taint) =
            taints().find(is_of_a_start).or_else(|| taints().find(keeps_a_pod_waiting))
        {
            format!("it has the taint {}", taint.key)
        } else if label("karpenter.sh/registered") && !label("karpenter.sh/initialized") {
            "Karpenter has not initialized it".into()
        } else if let Some(name) = self.awaited_device(node).filter(|_| reason.is_of_surplus()) {
            format!("a pod is waiting for {name}, which it may yet offer")
        } else if self.has_never_been_ready(node) {
            "it has yet to be Ready".into()
        } else {
            return None;
        };
        Some(HoldReason::Starting { sign, until: Some(until) })
    }

    fn has_never_been_ready(&self, node: &Node) -> bool {
        let ready = node
            .conditions
            .iter()
            .find(|it| it.kind == "Ready" && it.status == ConditionStatus::False);
        let since = ready.and_then(|it| it.since).zip(node.meta.created);
        // A kubelet registers its node as not Ready, by its own clock.
        since.is_some_and(|(since, created)| {
            (since - created).max(created - since) <= Duration::seconds(5)
        }) && !self.pods_on(node).iter().any(|pod| moves(pod))
    }

    /// An extended resource that a waiting pod lacks on this node: its plugin may still be starting.
    fn awaited_device(&self, node: &Node) -> Option<Text> {
        let could_come =
            |needs: &&&Needs| needs.allows(&node.meta) && node.admits(&needs.tolerations);
        let mut wanted =
            self.unschedulable().iter().filter(could_come).flat_map(|it| it.requests.iter());
        let lacking = wanted.find(|(name, count)| {
            *count > 0 && name.contains('/') && node.allocatable.get(name) == 0
        });
        lacking.map(|(name, _)| name.clone())
    }

    /// Whether a taint that no settled node has is what keeps a waiting pod off this one.
    fn holds_off_a_pod(&self, node: &Node, taint: &Taint) -> bool {
        let mut waiting = self.unschedulable().iter();
        let mut settled =
            self.inputs.fleet.nodes.values().filter(|it| self.end_of_start(it).is_none());
        waiting.any(|needs| {
            needs.allows(&node.meta)
                && node.allocatable.covers(&needs.requests)
                && !taint.is_tolerated_by(&needs.tolerations)
        }) && !settled.any(|it| it.has_taint(&taint.key))
    }
}
