//! A node policy, as the planner takes it.

pub(super) mod clocks;
pub(super) mod finding;
pub(super) mod reason;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::amount::Amount;
use crate::expression::Expression;
use crate::fit::Departure;
use crate::model::{ConditionStatus, Node, Resources, Selector, marks};
use crate::node::plan::others::is_virtual;
use crate::node::{InventorySource, Offering, Provider, Reason};
use crate::pod::policy::Protection;
use crate::text::{Text, shorten};
use crate::time::Duration;

pub(super) const ETCD_LABEL: &str = "node-role.kubernetes.io/etcd";
pub(super) const CONTROL_PLANE_LABELS: [&str; 3] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", ETCD_LABEL];

pub(super) fn is_of_the_control_plane(node: &Node) -> bool {
    CONTROL_PLANE_LABELS.iter().any(|key| node.meta.labels.get(key).is_some())
}

#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a field of the resource")]
pub struct NodePolicy {
    pub name: Text,
    /// Changes whenever the spec does.
    pub revision: Text,
    pub selector: Selector,
    pub control_plane: bool,
    pub expire_after: Option<Duration>,
    pub empty_after: Option<Duration>,
    pub underutilized: Option<Underutilized>,
    pub drift: Option<Drift>,
    pub repair: Option<Repair>,
    pub min_nodes: u32,
    pub drain: Drain,
    pub steer: bool,
    pub launch: Option<Launching>,
    pub allows_other_autoscaler: bool,
    pub remove_first: bool,
    pub provider: Provider,
    pub dry_run: bool,
    pub suspend: bool,
    /// It has errors. Only its selector counts, so that its nodes do not fall to another policy.
    pub is_invalid: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Underutilized {
    /// How long its pods must have been the same.
    pub after: Duration,
    /// The percentage of its CPU, its memory and each extended resource that they must request less than.
    pub below: Option<u8>,
}

/// What a node should be. One that differs in any way has drifted.
#[derive(Debug, Clone)]
pub struct Drift {
    /// Changes whenever any of this does.
    pub revision: Text,
    pub kubelet_version: Option<KubeletVersion>,
    pub os_image: Option<Text>,
    pub labels: Vec<(Text, Text)>,
    /// True of a node that has drifted.
    pub expression: Option<Expression>,
    /// So has one that its provider calls outdated.
    pub provider: bool,
}

#[derive(Debug, Clone)]
pub struct Repair {
    pub conditions: Vec<Symptom>,
    pub max_unhealthy: Amount,
}

/// A condition that marks a node as broken once it has lasted.
#[derive(Debug, Clone)]
pub struct Symptom {
    pub kind: Text,
    pub status: ConditionStatus,
    pub wait: Duration,
}

#[derive(Debug, Clone)]
pub struct Launching {
    pub requirements: Selector,
    pub weight: u32,
    /// With `nodes` as one of the resources.
    pub limits: Resources,
    pub batch_idle: Duration,
    pub batch_max: Duration,
    pub timeout: Duration,
    /// A percentage.
    pub min_saving: u8,
    /// What Karpenter can launch besides the kinds of node that it has, and what any of them costs.
    pub instance_types: Vec<Offering>,
}

impl Launching {
    /// How long a node has to be Ready, unless the policy says.
    pub const TIMEOUT: Duration = Duration::minutes(15);
}

#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate setting")]
pub struct Drain {
    pub timeout: Duration,
    pub volume_timeout: Duration,
    pub allow: BTreeSet<Protection>,
    pub allows_tolerating: bool,
    pub max_unavailable: Option<Amount>,
    pub surge: bool,
    pub force: bool,
    /// Its provider is Cluster API, whose label can leave a pod to go with its node.
    pub heeds_skip: bool,
}

impl Drain {
    /// How much room a node's pods need, if it goes for `reason`.
    pub(crate) fn departure(&self, node: &Node, reason: Reason) -> Departure {
        let rules = reason.rules();
        let is_lifted =
            self.allow.contains(&Protection::NoRoom) || rules.takes_unready_nodes && !node.is_ready;
        // That its pods fit elsewhere is what makes a node surplus, so nothing lifts that.
        if is_lifted && !reason.is_of_surplus() { Departure::Regardless } else { rules.needs_room }
    }
}

impl Default for Drain {
    fn default() -> Self {
        Self {
            timeout: Duration::hours(1),
            volume_timeout: Duration::minutes(5),
            allow: BTreeSet::new(),
            allows_tolerating: false,
            max_unavailable: None,
            surge: true,
            force: false,
            heeds_skip: false,
        }
    }
}

/// A Kubernetes version, with or without its patch number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KubeletVersion(Vec<u32>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a version such as v1.34.3, or v1.34 for any of its patches")]
pub struct VersionError(String);

impl FromStr for KubeletVersion {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let bare = text.strip_prefix('v').unwrap_or(text);
        let numbers = bare.split(['-', '+']).next().unwrap_or_default().split('.');
        match numbers.map(str::parse).collect::<Result<Vec<_>, _>>() {
            Ok(numbers) if matches!(numbers.len(), 2 | 3) => Ok(Self(numbers)),
            _ => Err(VersionError(shorten(text))),
        }
    }
}

impl KubeletVersion {
    /// Whether a kubelet that reports this has the version. `None` if that cannot be told.
    pub(crate) fn covers(&self, reported: &str) -> Option<bool> {
        let Self(numbers) = reported.parse().ok()?;
        (numbers.len() >= self.0.len()).then(|| numbers.starts_with(&self.0))
    }
}

impl fmt::Display for KubeletVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0.iter().map(u32::to_string).collect::<Vec<_>>().join("."))
    }
}

impl NodePolicy {
    /// What leaves a node out of its pool, if anything does.
    pub fn exclusion(&self, node: &Node) -> Option<&'static str> {
        if !self.selector.matches(&node.meta.labels) {
            Some("selector")
        } else if !self.control_plane && is_of_the_control_plane(node) {
            Some("controlPlane")
        } else if is_virtual(node) {
            Some("being a virtual node")
        } else {
            marks::is_retired(node).then_some("its retirement")
        }
    }

    /// What must be read of its provider, if anything.
    pub fn source(&self) -> Option<InventorySource> {
        match &self.provider {
            Provider::Webhook(webhook) if self.launch.is_some() => {
                Some(InventorySource::Offerings(webhook.clone()))
            }
            provider => provider.source(),
        }
    }

    /// Whether only its provider can tell that a node is due.
    pub(crate) fn asks_its_provider(&self) -> bool {
        self.drift.as_ref().is_some_and(|it| it.provider)
    }

    pub fn annotation_keys(&self) -> &[Text] {
        let expression = self.drift.as_ref().and_then(|drift| drift.expression.as_ref());
        expression.map_or(&[], Expression::annotation_keys)
    }

    /// Whether it asks since when a node's pods have been the same.
    pub fn reads_clocks(&self) -> bool {
        self.empty_after.is_some() || self.underutilized.is_some()
    }
}
