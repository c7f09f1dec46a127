//! Why a node that is due does not go: each reason with its code and its sentence.

use std::fmt;

use crate::fit::{LEAVING_TAINT, NoRoom};
use crate::model::PodKey;
use crate::plan::{Blocker, Deferral, protection_text};
use crate::price::Price;
use crate::text::Text;
use crate::time::Time;

/// What protects a node, or makes it wait its turn.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Display` says what each one is")]
pub enum Hindrance {
    Conflict(Vec<Text>),
    Protected(Blocker),
    ProtectedPod(PodKey, Blocker),
    Tolerating(PodKey),
    NoRoom(PodKey, NoRoom),
    Wanted(PodKey),
    MinNodes(u32),
    TooManyUnhealthy {
        unhealthy: u32,
        size: u32,
        allowed: u32,
    },
    BornDrifted(Text),
    Provider(String),
    GroupMinimum {
        group: Text,
        least: u32,
    },
    StrayTaint,
    /// Lack of room or `minNodes`, and why a successor does not lift it.
    NoSuccessor(Box<Hindrance>, String),
    SmallSaving {
        offering: Text,
        old: Price,
        new: Price,
        least: u8,
    },
    // The rest only defer.
    Unheard(PodKey),
    JustLaunched,
    SwapTaken,
    /// An empty node that is soon to go, and that its pods would move to.
    Idle(Text),
    InProgress(String),
    AlreadyLeaving,
    NotReady,
    Limit(Deferral),
    /// With how many of the nodes in use are only not Ready.
    Budget(Deferral, u32),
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

impl Hindrance {
    /// The stable code.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Conflict(_) => "Conflict",
            Self::Protected(blocker) | Self::ProtectedPod(_, blocker) => blocker.code(),
            Self::Tolerating(_) => "Tolerating",
            Self::NoRoom(..) | Self::Wanted(_) => "NoRoom",
            Self::MinNodes(_) => "MinNodes",
            Self::TooManyUnhealthy { .. } => "TooManyUnhealthy",
            Self::BornDrifted(_) => "BornDrifted",
            Self::Provider(_) => "Provider",
            Self::GroupMinimum { .. } => "GroupMinimum",
            Self::StrayTaint => "StrayTaint",
            Self::NoSuccessor(cause, _) => cause.code(),
            Self::SmallSaving { .. } => "SmallSaving",
            Self::Unheard(_) => "AskingExtenders",
            Self::JustLaunched => "JustLaunched",
            Self::InProgress(_) | Self::AlreadyLeaving => "InProgress",
            Self::NotReady => "NotReady",
            Self::Limit(it) | Self::Budget(it, _) | Self::PodBudget(_, it) => it.code(),
            Self::RoomTaken(_) | Self::SwapTaken | Self::Idle(_) => "RoomTaken",
            Self::GroupBusy { .. } => "RolloutInProgress",
            Self::BackedOff { .. } => "BackedOff",
        }
    }

    /// Whether the node is only waiting its turn.
    pub(super) fn defers(&self) -> bool {
        if let Self::NoSuccessor(cause, _) = self {
            return cause.defers();
        }
        matches!(
            self,
            Self::InProgress(_)
                | Self::Unheard(_)
                | Self::JustLaunched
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
    pub(super) fn without_successor(self, why: Option<String>) -> Self {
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
            _ => None,
        }
    }

    /// The pod that it is about, if it is about one.
    pub fn pod(&self) -> Option<&PodKey> {
        match self {
            Self::ProtectedPod(pod, _)
            | Self::Tolerating(pod)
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
            Self::Protected(blocker) | Self::ProtectedPod(_, blocker) => blocker.to_string(),
            Self::Tolerating(_) => "it tolerates the taint, so its replacement could come back; \
                drain.allow: [Tolerating] lifts this"
                .into(),
            Self::NoRoom(_, why) => why.to_string(),
            Self::Wanted(_) => "it is waiting for a node, and only this one would have room".into(),
            Self::MinNodes(least) => {
                format!("its pool would have fewer than its minNodes of {least} in service")
            }
            Self::TooManyUnhealthy { unhealthy, size, allowed } => format!(
                "{unhealthy} of the pool's {size} nodes are unhealthy, and repair stops above {allowed}"
            ),
            Self::BornDrifted(node) => format!(
                "{node} was born drifted, so drift is halted until it is deleted or spec.drift changes"
            ),
            Self::Provider(why) | Self::InProgress(why) => why.clone(),
            Self::GroupMinimum { group, least } => {
                format!("{group} would fall below its minimum size of {least}")
            }
            Self::StrayTaint => {
                format!("it has the taint {LEAVING_TAINT}, and the ledger has no record of why")
            }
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
            Self::Budget(deferral, broken @ 1..) => {
                format!("{deferral} (counting {broken} not Ready)")
            }
            Self::Limit(it) | Self::Budget(it, _) | Self::PodBudget(_, it) => it.to_string(),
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

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pod().iter().try_for_each(|pod| write!(f, "the pod {pod}: "))?;
        f.write_str(&self.cause())
    }
}
