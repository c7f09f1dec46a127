//! A pod policy, as the planner takes it.

use std::collections::BTreeSet;
use std::fmt;
use std::num::NonZeroU32;

use crate::amount::Amount;
use crate::author::Author;
use crate::model::{Cluster, Pod};
use crate::pod::rule::{PlacementTest, Rule};
use crate::select::{Scope, Selection};
use crate::text::Text;
use crate::time::{Duration, Schedule, Time};

#[derive(Debug, Clone)]
pub struct PodPolicy {
    pub id: PolicyId,
    /// Ticks from before this are not made up for. A file has no such time.
    pub created: Option<Time>,
    pub scope: Scope,
    pub rules: Vec<Rule>,
    pub order: Vec<Order>,
    pub keep_newest: u32,
    pub action: Action,
    pub max_unavailable: Amount,
    pub allow: BTreeSet<Protection>,
    pub runs: Option<Runs>,
    pub grace_period: Option<Duration>,
    pub notify_before: Option<Duration>,
    pub force: bool,
    pub dry_run: bool,
    pub suspend: bool,
    /// What it asks for and the controller does not lend. With any, it removes nothing.
    pub denied: Vec<Privilege>,
    /// For a preview: why the controller says that it cannot send its restarts.
    pub cannot_restart: Option<Text>,
}

/// What a policy is about. Those of nodes come first in every order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Nodes(Author),
    Pods,
}

/// Names a policy. One with a namespace is a PodPolicy, and sees only that namespace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PolicyId {
    pub subject: Subject,
    pub name: Text,
    pub namespace: Option<Text>,
}

impl PolicyId {
    pub fn kind(&self) -> &'static str {
        match (self.subject, &self.namespace) {
            (Subject::Nodes(author), _) => author.as_str(),
            (Subject::Pods, Some(_)) => "PodPolicy",
            (Subject::Pods, None) => "ClusterPodPolicy",
        }
    }

    pub fn of_a_node_policy(name: &str) -> Self {
        let (author, name) = Author::of(name);
        Self { subject: Subject::Nodes(author), name: name.into(), namespace: None }
    }
}

impl fmt::Display for PolicyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Runs {
    pub schedule: Schedule,
    pub max_per_run: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
pub enum Order {
    DeletionCost,
    OldestFirst,
    YoungestFirst,
    MostRestarts,
    Random,
}

/// How a pod is removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(serde::Serialize, serde::Deserialize, strum::Display)]
pub enum Action {
    /// Through the Eviction API, which enforces PodDisruptionBudgets.
    Evict,
    /// By a plain delete. Dead pods always go this way.
    Delete,
    /// By a rolling restart of its Deployment.
    Restart,
    /// By a delete with no grace period, for a pod stuck in deletion.
    ForceDelete,
}

/// A kind of pod that is held back until a policy's `allow` names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[schemars(description = "")]
pub enum Protection {
    SystemCritical,
    DaemonSet,
    Ownerless,
    ActiveJob,
    LastReplica,
    SchedulingGated,
    ForceStatefulSet,
    LocalData,
    NoRoom,
    // Only drains have it.
    #[serde(skip)]
    Pinned,
}

/// Something that a namespaced policy may use only if the controller lends it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Privilege {
    Delete,
    Restart,
    Force,
    GracePeriod,
    Allow,
}

impl Privilege {
    pub const ALL: [Self; 5] =
        [Self::Delete, Self::Restart, Self::Force, Self::GracePeriod, Self::Allow];

    /// Its spelling in a policy, and in `--pod-policy-allow`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Delete => "Delete",
            Self::Restart => "Restart",
            Self::Force => "force",
            Self::GracePeriod => "gracePeriod",
            Self::Allow => "allow",
        }
    }
}

impl PodPolicy {
    /// Confines a namespaced policy to the privileges in `lent`.
    pub fn confine(&mut self, lent: &[Privilege]) {
        let uses = |privilege: &Privilege| match privilege {
            Privilege::Delete => self.action == Action::Delete,
            Privilege::Restart => self.action == Action::Restart,
            Privilege::Force => self.force,
            Privilege::GracePeriod => self.grace_period.is_some(),
            Privilege::Allow => !self.allow.is_empty(),
        };
        let is_denied =
            |it: &Privilege| self.id.namespace.is_some() && uses(it) && !lent.contains(it);
        self.denied = Privilege::ALL.into_iter().filter(is_denied).collect();
    }

    /// Whether the pod is in this policy's namespace and scope.
    pub fn select(&self, pod: &Pod, cluster: &Cluster) -> Selection {
        match &self.id.namespace {
            Some(namespace) if *namespace != pod.namespace => Selection::Out("metadata.namespace"),
            _ => self.scope.select(pod, cluster),
        }
    }

    pub fn may_take_live_pods(&self) -> bool {
        self.rules.iter().any(Rule::may_match_live)
    }

    /// Whether it may take a Ready pod, and so must know where a replacement could run.
    pub fn reads_room(&self) -> bool {
        self.rebalances()
            || !self.allow.contains(&Protection::NoRoom)
                && self.rules.iter().any(Rule::may_match_ready)
    }

    pub fn rebalances(&self) -> bool {
        self.rules.iter().any(|it| it.placement().is_some())
    }

    pub fn reads_metrics(&self) -> bool {
        self.rules.iter().filter_map(Rule::placement).any(PlacementTest::reads_metrics)
    }

    pub fn annotation_keys(&self) -> impl Iterator<Item = Text> {
        let in_scope = self.scope.annotations.iter().map(|(key, _)| key);
        in_scope.chain(self.rules.iter().flat_map(Rule::annotation_keys)).cloned()
    }

    /// Whether the controller should keep clocks for the pods in its scope.
    pub fn reads_clocks(&self) -> bool {
        self.rules.iter().any(Rule::reads_clocks)
    }

    pub fn restart_window(&self) -> Option<Duration> {
        self.rules.iter().filter_map(Rule::restart_window).max()
    }

    /// Whether its choice of pods changes from one tick to the next.
    pub fn draws_lots(&self) -> bool {
        self.runs.is_some()
            && (self.order.contains(&Order::Random)
                || self.rules.iter().any(|r| r.chance().is_some()))
    }
}
