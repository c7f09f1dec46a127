use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Annotations, Labels, LocalVolume, Needs, OwnerRef, Traits, annotation};
use crate::text::Text;
use crate::time::Time;

pub const WORKER_LABEL: &str = "sexton.dev/run";

/// Where a pod is found. A replacement can have the same key, but never the same UID.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodKey {
    pub namespace: Text,
    pub name: Text,
}

impl fmt::Display for PodKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// What decisions need of a pod. It holds no environment, commands or messages.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub struct Pod {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub resource_version: Text,
    pub created: Time,
    pub labels: Labels,
    pub annotations: Annotations,
    pub owner: Option<Arc<OwnerRef>>,
    /// `deletionTimestamp`: when the grace period ends, not when it began.
    pub deletion_deadline: Option<Time>,
    /// Their names, with commas between.
    pub finalizers: Option<Text>,
    pub node: Option<Text>,
    pub priority: i32,
    pub priority_class: Option<Text>,
    pub gated: bool,
    /// It names controllers that are to move it, and that an eviction would pass by.
    pub has_eviction_responders: bool,
    /// The scheduler is making room for it, by preemption.
    pub is_nominated: bool,
    pub phase: Phase,
    pub reason: Option<Text>,
    pub started: Option<Time>,
    pub conditions: Box<[Condition]>,
    /// Init containers first, each group in the order of its statuses.
    pub containers: Box<[Container]>,
    /// The images of its image volumes and ephemeral containers.
    pub other_images: Box<[Text]>,
    pub traits: Traits,
    pub runs_once: bool,
    /// Its owner's template names its node. The cluster sets this, once it has both.
    pub is_bound_by_owner: bool,
    /// Only its metadata and its node are known. It is not Ready, and nothing takes it or its node.
    pub is_unreadable: bool,
    /// The `emptyDir` and `hostPath` volumes that it may keep data in.
    pub local_volumes: Box<[LocalVolume]>,
    /// What it asks of a node. That is read only for policies that may take Ready pods.
    pub needs: Option<Arc<Needs>>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr
)]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

impl Phase {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    pub kind: Text,
    pub status: ConditionStatus,
    pub reason: Option<Text>,
    /// `lastTransitionTime`.
    pub since: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    True,
    False,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Container {
    pub name: Text,
    pub image: Text,
    pub role: ContainerRole,
    pub ready: bool,
    pub started: bool,
    pub restarts: u32,
    pub state: ContainerState,
    /// `lastState.terminated`.
    pub previous: Option<Box<Termination>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ContainerRole {
    /// Runs to its end before the others start.
    Init,
    /// An init container that keeps running.
    Sidecar,
    App,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ContainerState {
    /// The kubelet has not reported on it.
    Unreported,
    Waiting {
        reason: Option<Text>,
    },
    Running {
        since: Option<Time>,
    },
    Terminated(Termination),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Termination {
    pub reason: Option<Text>,
    pub exit_code: i32,
    pub signal: i32,
    pub started: Option<Time>,
    pub finished: Option<Time>,
}

impl Container {
    pub fn last_end(&self) -> Option<&Termination> {
        match &self.state {
            ContainerState::Terminated(end) => Some(end),
            _ => self.previous.as_deref(),
        }
    }

    /// The reason that it is waiting or terminated.
    pub fn reason(&self) -> Option<&Text> {
        match &self.state {
            ContainerState::Waiting { reason } => reason.as_ref(),
            ContainerState::Terminated(end) => end.reason.as_ref(),
            ContainerState::Running { .. } | ContainerState::Unreported => None,
        }
    }

    /// Whether it is an init container that has done its work.
    pub fn is_finished_init(&self) -> bool {
        self.role == ContainerRole::Init
            && matches!(&self.state, ContainerState::Terminated(end) if end.exit_code == 0)
    }
}

impl Pod {
    pub fn images(&self) -> impl Iterator<Item = &Text> {
        self.containers.iter().map(|container| &container.image).chain(&self.other_images)
    }

    pub fn key(&self) -> PodKey {
        PodKey { namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// Succeeded or Failed: nothing runs, and nothing will.
    pub fn is_dead(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_deadline.is_some()
    }

    /// Neither dead nor being deleted, so that its workload counts on it.
    pub fn is_active(&self) -> bool {
        !self.is_dead() && !self.is_terminating()
    }

    /// Serving now, so that removing it takes something down.
    pub fn is_ready(&self) -> bool {
        self.is_active() && self.condition_is_true("Ready")
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub(crate) fn condition_is_true(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status == ConditionStatus::True)
    }

    /// Since when the scheduler has said that it fits on no node, if it does and is doing nothing about it.
    pub(crate) fn unschedulable_since(&self) -> Option<Time> {
        let is_waiting = self.node.is_none() && self.is_active() && !self.is_nominated;
        let scheduled = self.condition("PodScheduled").filter(|_| is_waiting)?;
        (scheduled.reason.as_deref() == Some("Unschedulable"))
            .then(|| scheduled.since.unwrap_or(self.created))
    }

    /// Whether the two have one owner and the same labels, and so one workload.
    pub(crate) fn is_a_replica_of(&self, other: &Self) -> bool {
        self.owner.is_some()
            && (&self.owner, &self.labels, &self.namespace)
                == (&other.owner, &other.labels, &other.namespace)
    }

    pub fn owner_kind(&self) -> Option<&str> {
        self.owner.as_deref().map(|owner| owner.kind.as_str())
    }

    /// Its controlling owner is not one of Kubernetes' own controllers.
    pub(crate) fn has_custom_owner(&self) -> bool {
        self.owner.as_deref().is_some_and(OwnerRef::is_custom)
    }

    /// It is a StatefulSet's, so no other pod can be it.
    pub(crate) fn is_a_member(&self) -> bool {
        self.owner_kind() == Some("StatefulSet")
    }

    /// It is a member, or like one: a custom owner's, with a claim.
    pub(crate) fn has_an_identity(&self) -> bool {
        let has_a_claim = self.traits.iter().any(|it| it == super::Trait::PersistentVolumeClaim);
        self.is_a_member() || self.has_custom_owner() && has_a_claim && !self.runs_once
    }

    /// It is a DaemonSet's, or says that its owner is like one.
    pub(crate) fn is_a_daemon(&self) -> bool {
        self.owner_kind() == Some("DaemonSet")
            || self.annotations.is_true(annotation::DAEMON_SET_POD)
    }

    /// It goes with its node: a DaemonSet's, a mirror pod, or an image worker.
    pub(crate) fn is_a_fixture(&self) -> bool {
        let is_worker = self.is_own() && self.labels.get(WORKER_LABEL).is_some();
        self.is_a_daemon() || self.is_mirror() || is_worker
    }

    /// The init container that it is waiting for, if that is running and has never failed.
    pub(crate) fn working_init_container(&self) -> Option<&Container> {
        let is_working = |it: &&Container| {
            it.role == ContainerRole::Init
                && matches!(it.state, ContainerState::Running { .. })
                && it.previous.as_ref().map_or(it.restarts == 0, |end| end.exit_code == 0)
        };
        self.containers.iter().find(is_working).filter(|_| self.phase == Phase::Pending)
    }

    /// It was serving until an eviction or a preemption, which it is now terminating for.
    pub(crate) fn is_being_disrupted(&self) -> bool {
        let target = self.condition("DisruptionTarget").filter(|_| self.is_terminating());
        let target = target.filter(|it| it.status == ConditionStatus::True && !self.is_dead());
        target.zip(self.condition("Ready")).is_some_and(|(target, ready)| {
            ready.status == ConditionStatus::True || ready.since >= target.since
        })
    }

    pub(crate) fn is_mirror(&self) -> bool {
        self.annotations.get(annotation::MIRROR).is_some() || self.owner_kind() == Some("Node")
    }

    pub(crate) fn is_own(&self) -> bool {
        self.labels.get("app.kubernetes.io/name").is_some_and(|name| name == "sexton")
    }

    pub(crate) fn deletion_cost(&self) -> i32 {
        let value = self.annotations.get(annotation::DELETION_COST).and_then(Result::ok);
        value.and_then(|value| value.parse().ok()).unwrap_or(0)
    }

    pub(crate) fn total_restarts(&self) -> u64 {
        self.containers.iter().map(|container| u64::from(container.restarts)).sum()
    }
}
