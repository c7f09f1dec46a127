//! The kinds of Sexton's resources, and what names one.

use super::budget_spec::BudgetSpec;
use super::image_spec::ImagePolicySpec;
use super::maintenance::MaintenanceSpec;
use super::node_spec::NodePolicySpec;
use super::notifier::NotifierSpec;
use super::schema;
use super::spec::PodPolicySpec;
use serde_json::Value;
use sexton_core::node::Author;
use sexton_core::pod::policy::{PolicyId, Subject};
use sexton_core::text::Text;
use std::fmt;
use std::sync::LazyLock;

/// The kind and the plural of what the controller tells a namespace.
pub(crate) const REPORT: &str = "NamespaceReport";
pub const REPORTS: &str = "namespacereports";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
pub enum Kind {
    ClusterPodPolicy,
    PodPolicy,
    Budget,
    ImagePolicy,
    NodePolicy,
    Maintenance,
    Notifier,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::ClusterPodPolicy,
        Self::PodPolicy,
        Self::Budget,
        Self::ImagePolicy,
        Self::NodePolicy,
        Self::Maintenance,
        Self::Notifier,
    ];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The name in API paths and RBAC rules.
    pub fn plural(self) -> &'static str {
        match self {
            Self::ClusterPodPolicy => "clusterpodpolicies",
            Self::PodPolicy => "podpolicies",
            Self::Budget => "budgets",
            Self::ImagePolicy => "imagepolicies",
            Self::NodePolicy => "nodepolicies",
            Self::Maintenance => "maintenances",
            Self::Notifier => "notifiers",
        }
    }

    pub fn is_namespaced(self) -> bool {
        self == Self::PodPolicy
    }

    /// Whether it is one of the two kinds of policy for pods.
    pub fn is_pod_policy(self) -> bool {
        matches!(self, Self::ClusterPodPolicy | Self::PodPolicy)
    }

    /// Whether the node planner takes it.
    pub fn is_of_nodes(self) -> bool {
        matches!(self, Self::NodePolicy | Self::Maintenance)
    }

    /// Whether it removes anything.
    pub fn is_policy(self) -> bool {
        !matches!(self, Self::Budget | Self::Notifier)
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }

    pub(super) fn spec_schema(self) -> &'static Value {
        static POD_POLICY: LazyLock<Value> = LazyLock::new(schema::strict::<PodPolicySpec>);
        static BUDGET: LazyLock<Value> = LazyLock::new(schema::strict::<BudgetSpec>);
        static IMAGE_POLICY: LazyLock<Value> = LazyLock::new(schema::strict::<ImagePolicySpec>);
        static NODE_POLICY: LazyLock<Value> = LazyLock::new(schema::strict::<NodePolicySpec>);
        static NOTIFIER: LazyLock<Value> = LazyLock::new(schema::strict::<NotifierSpec>);
        static MAINTENANCE: LazyLock<Value> = LazyLock::new(schema::strict::<MaintenanceSpec>);
        match self {
            Self::Notifier => &NOTIFIER,
            Self::Maintenance => &MAINTENANCE,
            Self::NodePolicy => &NODE_POLICY,
            Self::ClusterPodPolicy | Self::PodPolicy => &POD_POLICY,
            Self::Budget => &BUDGET,
            Self::ImagePolicy => &IMAGE_POLICY,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub kind: Kind,
    pub namespace: Option<Text>,
    pub name: Text,
}

impl Identity {
    /// The planner's name for it, if it is a policy for pods or nodes.
    pub fn policy_id(&self) -> PolicyId {
        PolicyId {
            subject: match self.kind {
                Kind::NodePolicy => Subject::Nodes(Author::NodePolicy),
                Kind::Maintenance => Subject::Nodes(Author::Maintenance),
                _ => Subject::Pods,
            },
            name: self.name.clone(),
            namespace: self.namespace.clone(),
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.as_str(), self.policy_id())
    }
}
