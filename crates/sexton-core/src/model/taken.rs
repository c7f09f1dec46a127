//! What shows that someone else has a node in hand.

use std::fmt;

use super::interruption::ADVISORY_TAINTS;
use super::{Effect, Node, Taint, annotation, marks};
use crate::text::Text;

/// How the keys begin of the taints that say that a node is about to be stopped.
const STOPPING: [&str; 6] = [
    super::autoscaler::TO_BE_DELETED,
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "medik8s.io/drain",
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
    /// The taint of one that may be stopped, by its key.
    Advised(&'static str),
    Cordoned,
    MachineDeleted,
    MachineUpdating,
    Warm,
}

impl Taken {
    pub(crate) fn of(node: &Node) -> Option<Self> {
        let annotations = &node.meta.annotations;
        let state = annotations.get(annotation::MACHINE_CONFIG_STATE).and_then(Result::ok);
        let reboots = [
            (KURED, annotations.get(KURED).is_some()),
            (FLATCAR, annotations.is_true(FLATCAR)),
            (annotation::MACHINE_CONFIG_STATE, state.is_some_and(|it| it == "Working")),
        ];
        (stopping_taint(node).map(|it| Self::Stopping(it.key.as_str().into())))
            .or_else(|| reboots.into_iter().find(|it| it.1).map(|it| Self::Rebooting(it.0)))
            .or_else(|| {
                ADVISORY_TAINTS.into_iter().find(|it| node.has_taint(it)).map(Self::Advised)
            })
            .or_else(|| has_anothers_cordon(node).then_some(Self::Cordoned))
    }
}

impl Taken {
    /// Whether the node only takes no new pods, and nobody is known to be stopping those that it has.
    pub(crate) fn only_closes(&self) -> bool {
        matches!(self, Self::Advised(_) | Self::Cordoned)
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
            Self::Advised(key) => write!(f, "its cloud may take it, as its taint {key} shows"),
            Self::Cordoned => f.write_str("someone else has cordoned it, and may want it back"),
            Self::Warm => f.write_str("its instance is in a warm pool"),
            Self::MachineDeleted => f.write_str("its machine is being deleted"),
            Self::MachineUpdating => f.write_str("Cluster API is updating its Machine in place"),
        }
    }
}

pub(crate) fn hard_taints(node: &Node) -> impl Iterator<Item = &Taint> {
    node.taints.iter().filter(|it| it.effect != Effect::PreferNoSchedule)
}

pub(crate) fn stopping_taint(node: &Node) -> Option<&Taint> {
    let mut certain = hard_taints(node).filter(|it| !ADVISORY_TAINTS.contains(&it.key.as_str()));
    certain.find(|it| STOPPING.iter().any(|key| it.key.starts_with(key)))
}

pub(crate) fn has_anothers_cordon(node: &Node) -> bool {
    node.is_cordoned && !marks::has_own_cordon(node) && !marks::is_retired(node)
}

/// Whether someone else has taken it out of service, or is about to.
pub(crate) fn is_out_of_service(node: &Node) -> bool {
    Taken::of(node).is_some()
}

/// Whether its pods are about to be stopped by someone else. A plain cordon may stay for weeks.
pub(crate) fn is_emptied_by_another(node: &Node) -> bool {
    Taken::of(node).is_some_and(|it| it != Taken::Cordoned)
}
