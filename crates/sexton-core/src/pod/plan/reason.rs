//! Why a pod that is due does not go: each reason with its numbers, its code and its sentence.

use std::fmt;

use super::Loss;
use crate::budget::{Account, Hold};
use crate::model::Workload;
use crate::pause::Pause;
use crate::pod::ledger::BackoffCause;
use crate::pod::policy::{Privilege, Protection};
use crate::select::{Doubt, Missing};
use crate::text::{Text, cut, shorten};
use crate::time::Time;

#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
pub enum Deferral {
    Schedule { next: Time },
    MaxPerRun { max: u32, next: Time },
    MaxUnavailable { workload: Workload, down: u32, max: u32 },
    DrainMaxUnavailable { workload: Workload, down: u32, max: u32 },
    MemberInProgress { workload: Workload },
    WouldLeaveNoneReady { workload: Workload },
    TakenByAnother,
    NamespaceDeleted,
    InProgress,
    Budget { account: Account, hold: Hold },
    Paused(Pause),
    RolloutInProgress { workload: Workload },
    BackedOff { workload: Workload, cause: BackoffCause, rounds: u32, until: Time },
    Refused { message: Text, until: Time },
    LedgerFull,
    OtherMoves,
}

#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
pub enum Blocker {
    NotPermitted(Vec<Privilege>),
    MirrorPod,
    OwnPod,
    Keep {
        holder: Holder,
        until: Option<Time>,
    },
    OptedOut {
        key: &'static str,
        until: Option<Time>,
    },
    UnreadableKeep {
        holder: Holder,
        key: &'static str,
        value: Text,
    },
    Doubt(Doubt),
    LedgerUnavailable(Text),
    InvalidBudget {
        name: Text,
        error: Text,
    },
    KeepNewest {
        workload: Workload,
        count: u32,
    },
    Protected(Protection),
    Loss(Loss),
    StuckTerminating {
        deadline: Time,
    },
    Finalizers(Text),
    /// What its policy's status says that the controller lacks.
    MissingRights(Text),
    CannotRestart(RestartProblem),
    PdbExhausted {
        name: Text,
    },
    PdbOutdated {
        name: Text,
    },
    SeveralPdbs {
        names: Vec<Text>,
    },
    NoBetterNode {
        fault: Text,
        why: Text,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Holder {
    Pod,
    Namespace(Text),
    Node(Text),
}

/// Why a workload cannot be restarted surge first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RestartProblem {
    NotADeployment(Workload),
    Unread(Workload),
    Paused,
    NoSurge,
    SpansGroups { budget: Text },
    TakesDownTooMany { takes: u32, allowed: u32 },
    ProtectedSibling { name: Text, until: Option<Time> },
}

impl Deferral {
    pub fn code(&self) -> &'static str {
        match self {
            Self::MaxUnavailable { .. }
            | Self::DrainMaxUnavailable { .. }
            | Self::MemberInProgress { .. } => "MaxUnavailable",
            Self::WouldLeaveNoneReady { .. } => "LastReplica",
            Self::TakenByAnother | Self::NamespaceDeleted => "OtherTool",
            _ => self.into(),
        }
    }

    pub(crate) fn until(&self) -> Option<Time> {
        match self {
            Self::Schedule { next: until }
            | Self::MaxPerRun { next: until, .. }
            | Self::BackedOff { until, .. }
            | Self::Refused { until, .. } => Some(*until),
            Self::Budget { hold, .. } => hold.opens(),
            Self::Paused(pause) => pause.until,
            Self::MaxUnavailable { .. }
            | Self::DrainMaxUnavailable { .. }
            | Self::MemberInProgress { .. }
            | Self::WouldLeaveNoneReady { .. }
            | Self::TakenByAnother
            | Self::NamespaceDeleted
            | Self::InProgress
            | Self::RolloutInProgress { .. }
            | Self::OtherMoves
            | Self::LedgerFull => None,
        }
    }
}

impl Blocker {
    pub fn code(&self) -> &'static str {
        match self {
            Self::OptedOut { .. } => "DoNotDisrupt",
            Self::UnreadableKeep { .. } | Self::Doubt(Doubt::Unreadable { .. }) => {
                "InvalidAnnotation"
            }
            Self::Doubt(Doubt::Expression(_)) => "ExpressionError",
            Self::Doubt(Doubt::Missing(_)) => "MissingData",
            Self::Protected(protection) => protection_text(*protection).0,
            Self::Loss(loss) => protection_text(loss.protection()).0,
            Self::PdbExhausted { .. } | Self::PdbOutdated { .. } | Self::SeveralPdbs { .. } => {
                "PodDisruptionBudget"
            }
            _ => self.into(),
        }
    }

    pub(crate) fn until(&self) -> Option<Time> {
        match self {
            Self::Keep { until, .. }
            | Self::OptedOut { until, .. }
            | Self::CannotRestart(RestartProblem::ProtectedSibling { until, .. }) => *until,
            _ => None,
        }
    }
}

impl From<Missing> for Blocker {
    fn from(missing: Missing) -> Self {
        Self::Doubt(Doubt::Missing(missing))
    }
}

pub(crate) fn protection_text(protection: Protection) -> (&'static str, &'static str) {
    match protection {
        Protection::SystemCritical => {
            ("SystemCritical", "it has critical priority or is in kube-system")
        }
        Protection::DaemonSet => ("DaemonSet", "a DaemonSet runs it"),
        Protection::Ownerless => ("Ownerless", "nothing would replace it"),
        Protection::ActiveJob => ("ActiveJob", "its Job would count a failure"),
        Protection::LocalData => ("LocalData", "its data would be lost"),
        Protection::NoRoom => ("NoRoom", "its replacement could not be scheduled"),
        Protection::Pinned => {
            ("Pinned", "it is pinned to this node by name, so no replacement could run")
        }
        Protection::LastReplica => ("LastReplica", "it is its workload's only Ready pod"),
        Protection::SchedulingGated => ("SchedulingGated", "a scheduling gate holds it on purpose"),
        Protection::ForceStatefulSet => {
            ("ForceStatefulSet", "forcing it could run two copies of one StatefulSet member")
        }
    }
}

impl fmt::Display for Deferral {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Schedule { next } => write!(f, "the policy next runs at {next}"),
            Self::MaxPerRun { max, .. } => write!(f, "this run has used its maxPerRun of {max}"),
            Self::MaxUnavailable { workload, down, max } => {
                write!(f, "{workload} has {down} down or going down, and maxUnavailable is {max}")
            }
            Self::DrainMaxUnavailable { workload, down, max } => {
                write!(
                    f,
                    "{workload} has {down} down or going down, and drain.maxUnavailable is {max}"
                )
            }
            Self::TakenByAnother => f.write_str("something else is taking it or its node down"),
            Self::NamespaceDeleted => {
                f.write_str("its namespace is being deleted, and takes it along")
            }
            Self::MemberInProgress { workload } => {
                write!(f, "the members of {workload} go one at a time, and another is not back yet")
            }
            Self::WouldLeaveNoneReady { workload } => {
                write!(f, "the other Ready pods of {workload} are being removed")
            }
            Self::Budget { account: Account { budget, group }, hold } if group.is_empty() => {
                write!(f, "the budget {budget} {hold}")
            }
            Self::Budget { account: Account { budget, group }, hold } => {
                write!(f, "in {group}, the budget {budget} {hold}")
            }
            Self::Paused(pause) => pause.fmt(f),
            Self::InProgress => f.write_str("its removal is in progress"),
            Self::RolloutInProgress { workload } => write!(f, "{workload} is rolling out new pods"),
            Self::BackedOff { workload, cause: BackoffCause::Rematching, rounds, until } => write!(
                f,
                "replacements in {workload} still match after {rounds} rounds, so it is left alone until {}",
                until.whole_seconds()
            ),
            Self::BackedOff { workload, cause: BackoffCause::NotRecovering, until, .. } => write!(
                f,
                "{workload} did not recover from a removal, so it is left alone until {}",
                until.whole_seconds()
            ),
            Self::BackedOff { workload, cause: BackoffCause::LandedNoBetter, until, .. } => write!(
                f,
                "a replacement in {workload} landed no better, so none of its pods is moved until {}",
                until.whole_seconds()
            ),
            Self::OtherMoves => {
                f.write_str("whether it should move depends on the moves ahead of it")
            }
            Self::Refused { message, .. } => write!(f, "the last attempt failed: {message}"),
            Self::LedgerFull => f.write_str("the ledger has no room to record another removal"),
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let until =
            |until: &Option<Time>| until.map(|at| format!(" until {at}")).unwrap_or_default();
        match self {
            Self::NotPermitted(privileges) => {
                let names: Vec<_> = privileges.iter().map(|it| it.as_str()).collect();
                write!(
                    f,
                    "a PodPolicy may use {} only if --pod-policy-allow lists it",
                    names.join(", ")
                )
            }
            Self::MirrorPod => {
                f.write_str("it mirrors a static pod, which only its node can remove")
            }
            Self::OwnPod => f.write_str("it is one of Sexton's own pods"),
            Self::Keep { holder, until: end } => {
                write!(f, "sexton.dev/keep on {holder} keeps it{}", until(end))
            }
            Self::OptedOut { key, until: end } => write!(f, "{key} keeps it{}", until(end)),
            Self::UnreadableKeep { holder, key, value } => write!(
                f,
                "{key} on {holder} is {:?}, not \"true\", \"false\", a duration or a timestamp",
                shorten(value)
            ),
            Self::Doubt(doubt) => doubt.fmt(f),
            Self::LedgerUnavailable(cause) => write!(f, "the ledger cannot be used: {cause}"),
            Self::InvalidBudget { name, error } => {
                write!(f, "the budget {name} is invalid: {error}")
            }
            Self::KeepNewest { workload, count } => {
                write!(f, "keepNewest keeps the {count} newest dead of {workload}")
            }
            Self::Protected(protection) => {
                let (name, cause) = protection_text(*protection);
                write!(f, "{cause}; allow: [{name}] lifts this")
            }
            Self::Loss(loss) => f.write_str(&loss.describe("allow")),
            Self::StuckTerminating { deadline } => write!(
                f,
                "still terminating after its deadline of {deadline}; \
                 only a terminatingFor rule with force: true removes it"
            ),
            Self::Finalizers(names) => write!(
                f,
                "the finalizer {} holds it, and only its controller should take that off",
                cut(names, 200)
            ),
            Self::MissingRights(why) => f.write_str(why),
            Self::NoBetterNode { fault, why } => write!(f, "{fault}; {why}"),
            Self::CannotRestart(problem) => problem.fmt(f),
            Self::PdbExhausted { name } => {
                write!(f, "the PodDisruptionBudget {name} allows no more disruptions")
            }
            Self::PdbOutdated { name } => {
                write!(f, "the status of the PodDisruptionBudget {name} is not up to date")
            }
            Self::SeveralPdbs { names } => write!(
                f,
                "Kubernetes cannot evict a pod under several PodDisruptionBudgets: {}",
                names.join(", ")
            ),
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod => f.write_str("the pod"),
            Self::Namespace(name) => write!(f, "the namespace {name}"),
            Self::Node(name) => write!(f, "the node {name}"),
        }
    }
}

impl fmt::Display for RestartProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotADeployment(workload) => {
                write!(f, "only a Deployment can start the new pod first, and this is {workload}")
            }
            Self::Unread(workload) => {
                write!(f, "{workload} has not been read, so its strategy is unknown")
            }
            Self::Paused => f.write_str("its Deployment is paused"),
            Self::SpansGroups { budget } => write!(
                f,
                "its Deployment is in several groups of the budget {budget}, which takes one at a time"
            ),
            Self::NoSurge => {
                f.write_str("its Deployment's strategy stops old pods before it starts new ones")
            }
            Self::TakesDownTooMany { takes, allowed } => write!(
                f,
                "its Deployment's strategy takes {takes} down at once, and only {allowed} may be"
            ),
            Self::ProtectedSibling { name, .. } => {
                write!(f, "a restart would also replace {name}, which is kept")
            }
        }
    }
}
