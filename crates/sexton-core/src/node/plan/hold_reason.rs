//! Why a node that is due does not go: each reason with its code and its sentence.

use std::fmt;

use crate::fit::NoRoom;
use crate::model::PodKey;
use crate::model::taken::Taken;
use crate::pod::plan::{Blocker, Deferral, protection_text};
use crate::price::Price;
use crate::text::Text;
use crate::time::Time;

/// What protects a node, or makes it wait its turn.
#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
pub enum HoldReason {
    Conflict(Vec<Text>),
    Protected(Blocker),
    ProtectedPod(PodKey, Blocker),
    Tolerating(PodKey),
    NoRoom(PodKey, NoRoom),
    Wanted(PodKey),
    MinNodes(u32),
    Unfenced(PodKey, &'static str),
    CannotSurge(PodKey),
    TooManyUnhealthy {
        among: &'static str,
        /// What stops, with the verb.
        stops: &'static str,
        unhealthy: u32,
        size: u32,
        allowed: u32,
    },
    BornDrifted(Text),
    Provider(String),
    Quorum(String),
    GroupMinimum {
        group: Text,
        least: u32,
    },
    NoAgent,
    /// A node that has not come back from its reboot, and why.
    RebootStalled(Text, Text),
    /// With the command that takes the marks off.
    StrayTaint(String),
    /// Lack of room or `minNodes`, and why a successor does not lift it.
    NoSuccessor(Box<HoldReason>, String),
    SmallSaving {
        offering: Text,
        old: Price,
        new: Price,
        least: u8,
    },
    // The rest only defer.
    /// It waits for the reboots of other nodes, as this says.
    OtherReboots(String),
    Unheard(PodKey),
    JustLaunched,
    Starting {
        sign: String,
        until: Option<Time>,
    },
    Taken {
        by: Taken,
        until: Option<Time>,
    },
    SwapTaken,
    /// An empty node that is soon to go, and that its pods would move to.
    Idle(Text),
    InProgress(String),
    AlreadyLeaving,
    NotReady,
    Limit(Deferral),
    Budget(Deferral, Counted),
    PodBudget(PodKey, Deferral),
    RoomTaken(PodKey),
    GroupBusy {
        group: Text,
        why: String,
    },
    BackedOff {
        is_pool: bool,
        why: Text,
        until: Time,
    },
}

/// How many of the nodes that a budget has in use are not being drained.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counted {
    /// They are not Ready.
    pub broken: u32,
    /// Someone else has taken them out of service.
    pub taken: u32,
    /// They are drained and cordoned, and have no successor.
    pub retired: u32,
}

impl Counted {
    pub(crate) fn total(self) -> u32 {
        self.broken + self.taken + self.retired
    }
}

impl fmt::Display for Counted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [
            (self.broken, "not Ready"),
            (self.taken, "cordoned, tainted or taken by someone else"),
            (self.retired, "retired and neither deleted nor replaced"),
        ];
        let some: Vec<_> = kinds
            .iter()
            .filter(|it| it.0 > 0)
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        if some.is_empty() { Ok(()) } else { write!(f, " (counting {})", some.join(", ")) }
    }
}

impl HoldReason {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Protected(blocker) | Self::ProtectedPod(_, blocker) => blocker.code(),
            Self::NoRoom(..) | Self::Wanted(_) => "NoRoom",
            Self::CannotSurge(_) => "MissingRights",
            Self::Taken { .. } => "OtherTool",
            Self::NoSuccessor(cause, _) => cause.code(),
            Self::Unheard(_) => "AskingExtenders",
            Self::InProgress(_) | Self::AlreadyLeaving => "InProgress",
            Self::Limit(it) | Self::Budget(it, _) | Self::PodBudget(_, it) => it.code(),
            Self::RoomTaken(_) | Self::SwapTaken | Self::Idle(_) => "RoomTaken",
            Self::GroupBusy { .. } => "RolloutInProgress",
            _ => self.into(),
        }
    }

    /// Whether the node is only waiting its turn.
    pub(crate) fn defers(&self) -> bool {
        if let Self::NoSuccessor(cause, _) = self {
            return cause.defers();
        }
        matches!(
            self,
            Self::OtherReboots(_)
                | Self::InProgress(_)
                | Self::Unheard(_)
                | Self::JustLaunched
                | Self::Starting { .. }
                | Self::Taken { .. }
                | Self::SwapTaken
                | Self::Idle(_)
                | Self::AlreadyLeaving
                | Self::NotReady
                | Self::Limit(_)
                | Self::Budget(..)
                | Self::PodBudget(..)
                | Self::RoomTaken(_)
                | Self::GroupBusy { .. }
                | Self::BackedOff { .. }
        )
    }

    /// The same, with why there is no successor if one was looked for.
    pub(crate) fn without_successor(self, why: Option<String>) -> Self {
        match why {
            Some(why) => Self::NoSuccessor(self.into(), why),
            None => self,
        }
    }

    pub(crate) fn until(&self) -> Option<Time> {
        match self {
            Self::Protected(blocker) | Self::ProtectedPod(_, blocker) => blocker.until(),
            Self::Limit(it) | Self::Budget(it, _) | Self::PodBudget(_, it) => it.until(),
            Self::BackedOff { until, .. } => Some(*until),
            Self::Taken { until, .. } | Self::Starting { until, .. } => *until,
            _ => None,
        }
    }

    pub fn pod(&self) -> Option<&PodKey> {
        match self {
            Self::ProtectedPod(pod, _)
            | Self::Tolerating(pod)
            | Self::Unfenced(pod, _)
            | Self::CannotSurge(pod)
            | Self::NoRoom(pod, _)
            | Self::Wanted(pod)
            | Self::PodBudget(pod, _)
            | Self::Unheard(pod)
            | Self::RoomTaken(pod) => Some(pod),
            Self::NoSuccessor(cause, _) => cause.pod(),
            _ => None,
        }
    }

    /// Its sentence, without the pod's name.
    pub fn cause(&self) -> String {
        match self {
            Self::Conflict(policies) => {
                format!("several policies select it: {}", policies.join(", "))
            }
            Self::ProtectedPod(_, Blocker::Protected(protection)) => {
                let (name, cause) = protection_text(*protection);
                format!("{cause}; drain.allow: [{name}] lifts this")
            }
            Self::Protected(Blocker::Loss(loss)) | Self::ProtectedPod(_, Blocker::Loss(loss)) => loss.describe("drain.allow"),
            Self::Protected(blocker) | Self::ProtectedPod(_, blocker) => blocker.to_string(),
            Self::Tolerating(_) => "it tolerates the taint, so its replacement could come back; \
                drain.allow: [Tolerating] lifts this"
                .into(),
            Self::NoRoom(_, why) => why.to_string(),
            Self::Wanted(_) => "it is waiting for a node, and only this one would have room".into(),
            Self::MinNodes(least) => {
                format!("its pool would have fewer than its minNodes of {least} in service")
            }
            Self::Unfenced(_, provider) => format!(
                "its node is silent and {provider} leaves the machine running, so two copies of it could write at once; \
                 once the machine is off, the taint node.kubernetes.io/out-of-service lifts this"
            ),
            Self::CannotSurge(_) => "it is its Deployment's only replica, and surging it takes the right to patch deployments; \
                 `sexton manifests --with-nodes` gives that, and drain.surge: false accepts the downtime".into(),
            Self::Starting { sign, .. } => format!("it is still starting: {sign}"),
            Self::Taken { by, until: None } => by.to_string(),
            Self::Taken { by, until: Some(until) } => format!("{by}; repair waits until {}", until.whole_seconds()),
            Self::TooManyUnhealthy { among, stops, unhealthy, size, allowed } => format!(
                "{unhealthy} of the {among}'s {size} nodes are unhealthy, and {stops} above {allowed}"
            ),
            Self::BornDrifted(node) => format!(
                "{node} was born drifted, so drift is halted until it is deleted or spec.drift changes"
            ),
            Self::Provider(why) | Self::InProgress(why) | Self::OtherReboots(why) => why.clone(),
            Self::NoAgent => "no agent of Sexton's runs on it to reboot it; `sexton manifests --with-reboots`, \
                or the chart's reboots.enabled, installs one".into(),
            Self::RebootStalled(node, why) => format!(
                "its pool is halted, since {node} is not back from its reboot: {why}; `sexton undrain {node}` gives up on that"
            ),
            Self::Quorum(why) => format!("the control plane cannot spare it: {why}"),
            Self::GroupMinimum { group, least } => {
                format!("{group} would fall below its minimum size of {least}")
            }
            Self::StrayTaint(command) => format!(
                "it is marked as leaving, and the ledger has no record of why; unless its provider has it, run: {command}"
            ),
            Self::NoSuccessor(cause, why) => {
                format!("{}; it gets no successor: {why}", cause.cause())
            }
            Self::SmallSaving { offering, old, new, least } => format!(
                "the cheapest node for its pods, {offering}, costs {new} an hour against {old}: \
                 that saves {}%, and launch.minSaving is {least}%",
                old.saving(*new)
            ),
            Self::Unheard(_) => "the scheduler's extenders have yet to say where it may go".into(),
            Self::Idle(node) => {
                format!("its pods would move to {node}, which is soon to go as Empty")
            }
            Self::SwapTaken => {
                "the room or the cheaper node that it needs is promised to others".into()
            }
            Self::JustLaunched => "it has just been launched, and is waiting for its pods".into(),
            Self::AlreadyLeaving => "it is being deleted already".into(),
            Self::NotReady => "it is not Ready, so only repair may take it".into(),
            Self::Budget(deferral, counted) => format!("{deferral}{counted}"),
            Self::Limit(it) | Self::PodBudget(_, it) => it.to_string(),
            Self::RoomTaken(_) => {
                "the room that it needs is promised to the pods of other nodes".into()
            }
            Self::GroupBusy { group, why } => format!("{group} {why}"),
            Self::BackedOff { is_pool, why, until } => {
                let what = if *is_pool { "its pool" } else { "it" };
                format!("{what} is left alone until {}: {why}", until.whole_seconds())
            }
        }
    }
}

impl fmt::Display for HoldReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pod().iter().try_for_each(|pod| write!(f, "the pod {pod}: "))?;
        f.write_str(&self.cause())
    }
}
