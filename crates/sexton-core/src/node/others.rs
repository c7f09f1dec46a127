//! Nodes that are not Sexton's to take: those that are starting, those that another tool is taking
//! down, and those that are no machine.

use std::fmt;

use super::context::NodeContext;
use super::occupant::moves;
use super::{Finding, Fleet, HoldReason, Reason, marks};
use crate::fit::{LEAVING_TAINT, Needs};
use crate::model::{ConditionStatus, Effect, Node, Pod, Taint, annotation};
use crate::text::Text;
use crate::time::{Duration, Time};

/// How much longer repair waits for a node that someone else has in hand.
const PATIENCE_OF_REPAIR: Duration = Duration::minutes(45);
/// A node that has not finished starting by then is not going to.
const LONGEST_START: Duration = Duration::minutes(15);

/// How the keys begin of the taints that say that a node is about to be stopped.
const STOPPING: [&str; 6] = [
    "ToBeDeletedByClusterAutoscaler",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "medik8s.io/drain",
];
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
const KURED: &str = "weave.works/kured-reboot-in-progress";
const FLATCAR: &str = "flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress";

/// What shows that someone else has a node in hand.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Taken {
    /// A taint, by its key.
    Stopping(Text),
    /// An annotation, by its key.
    Rebooting(&'static str),
    /// Its cordon.
    Cordoned,
}

impl Taken {
    pub(super) fn of(node: &Node) -> Option<Self> {
        let annotations = &node.meta.annotations;
        let state = annotations.get(annotation::MACHINE_CONFIG_STATE).and_then(Result::ok);
        let reboots = [
            (KURED, annotations.get(KURED).is_some()),
            (FLATCAR, annotations.is_true(FLATCAR)),
            (annotation::MACHINE_CONFIG_STATE, state.is_some_and(|it| it == "Working")),
        ];
        (stopping_taint(node).map(|it| Self::Stopping(it.key.as_str().into())))
            .or_else(|| reboots.into_iter().find(|it| it.1).map(|it| Self::Rebooting(it.0)))
            .or_else(|| has_anothers_cordon(node).then_some(Self::Cordoned))
    }
}

impl fmt::Display for Taken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopping(key) => {
                write!(f, "another tool is taking it down, as its taint {key} shows")
            }
            Self::Rebooting(key) => {
                write!(f, "another tool is rebooting it, as its annotation {key} shows")
            }
            Self::Cordoned => f.write_str("someone else has cordoned it, and may want it back"),
        }
    }
}

fn hard_taints(node: &Node) -> impl Iterator<Item = &Taint> {
    node.taints.iter().filter(|it| it.effect != Effect::PreferNoSchedule)
}

fn stopping_taint(node: &Node) -> Option<&Taint> {
    hard_taints(node).find(|it| STOPPING.iter().any(|key| it.key.starts_with(key)))
}

pub(super) fn has_anothers_cordon(node: &Node) -> bool {
    node.is_cordoned && !marks::has_own_cordon(node) && !marks::is_retired(node)
}

/// Whether someone else has taken it out of service, or is about to.
pub(super) fn is_out_of_service(node: &Node) -> bool {
    Taken::of(node).is_some()
}

/// Whether its pods are about to be stopped by someone else. A plain cordon may stay for weeks.
pub(crate) fn is_emptied_by_another(node: &Node) -> bool {
    Taken::of(node).is_some_and(|it| it != Taken::Cordoned)
}

/// Whether a pod that still shows as Ready is lost already, and not by Sexton's doing.
pub(crate) fn is_taken_by_another(pod: &Pod, fleet: Option<&Fleet>) -> bool {
    let node = fleet.zip(pod.node.as_ref()).and_then(|(fleet, name)| fleet.nodes.get(name));
    let is_lost = |node: &Node| {
        let is_down = !node.is_ready && !node.conditions.is_empty();
        !node.has_taint(LEAVING_TAINT) && (is_down || stopping_taint(node).is_some())
    };
    pod.is_ready()
        && (pod.condition_is_true("DisruptionTarget") || node.is_some_and(|it| is_lost(it)))
}

/// Whether it stands for a service that runs pods, and is no machine.
pub(super) fn is_virtual(node: &Node) -> bool {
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
    pub(super) fn is_anothers(&self, node: &Node, finding: &Finding) -> Option<HoldReason> {
        let taken = Taken::of(node).and_then(|by| {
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
    pub(super) fn starting(&self, node: &Node, reason: Reason) -> Option<HoldReason> {
        let until = self.end_of_start(node)?;
        let taints = || hard_taints(node).filter(|it| !it.key.starts_with("sexton.dev/"));
        let is_of_a_start = |taint: &&Taint| {
            let key = taint.key.to_ascii_lowercase();
            // Kubernetes gives its own to any node that breaks.
            let is_of_a_fault =
                reason.rules().takes_unready_nodes && key.starts_with("node.kubernetes.io/");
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
        Some(HoldReason::Starting { sign, until })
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
