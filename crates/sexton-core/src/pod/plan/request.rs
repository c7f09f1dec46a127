//! How a feature other than a pod policy asks for a pod to go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::model::{Pod, PodKey};
use crate::pod::policy::{Action, PodPolicy, PolicyId, Protection};
use crate::text::Text;
use crate::time::Duration;

/// One pod that is to go now. The planner judges it as it does any removal, ahead of the pod policies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemovalRequest {
    pub pod: PodKey,
    pub origin: PolicyId,
    /// What budgets and records have in the place of a rule's name.
    pub reason: Text,
    /// Among one origin's requests, the lowest goes first.
    pub rank: u8,
    pub action: Action,
    /// The protections that do not hold it.
    pub allow: BTreeSet<Protection>,
    /// How many of its workload may be down. `None` leaves that to a PodDisruptionBudget, or to nothing.
    pub max_unavailable: Option<u32>,
    /// Without this, it spends nothing for as long as it is not Ready.
    pub spends_budget: bool,
    /// It is its workload's only Ready pod, and no other starts first.
    pub causes_downtime: bool,
    /// Its node is about to be stopped, so budgets count it and do not hold it, nor does a back-off.
    pub is_inevitable: bool,
    pub grace_period: Option<Duration>,
}

pub type Requests = BTreeMap<Text, Arc<RemovalRequest>>;

pub static NO_REQUESTS: Requests = Requests::new();

#[derive(Debug, Clone)]
pub enum Origin {
    Request(Arc<RemovalRequest>),
    Policy(Arc<PodPolicy>),
}

impl Origin {
    pub fn id(&self) -> &PolicyId {
        match self {
            Self::Request(request) => &request.origin,
            Self::Policy(policy) => &policy.id,
        }
    }

    pub fn policy(&self) -> Option<&Arc<PodPolicy>> {
        if let Self::Policy(policy) = self { Some(policy) } else { None }
    }

    pub fn request(&self) -> Option<&RemovalRequest> {
        if let Self::Request(request) = self { Some(request) } else { None }
    }

    pub fn is_dry_run(&self) -> bool {
        self.policy().is_some_and(|it| it.dry_run)
    }

    /// Whether it is this very policy. A file's and the cluster's may have one name.
    pub(super) fn is(&self, policy: &Arc<PodPolicy>) -> bool {
        self.policy().is_some_and(|own| Arc::ptr_eq(own, policy))
    }

    pub(super) fn allows(&self, protection: Protection) -> bool {
        match self {
            Self::Request(request) => request.allow.contains(&protection),
            Self::Policy(policy) => policy.allow.contains(&protection),
        }
    }

    pub(super) fn is_inevitable(&self) -> bool {
        self.request().is_some_and(|it| it.is_inevitable)
    }

    /// What it gives a pod to stop, instead of the pod's own.
    pub fn grace_period(&self) -> Option<Duration> {
        match self {
            Self::Request(request) => request.grace_period,
            Self::Policy(policy) => policy.grace_period,
        }
    }

    pub(super) fn takes_for_free(&self, pod: &Pod) -> bool {
        !pod.is_ready() && self.request().is_some_and(|it| !it.spends_budget)
    }
}
