//! A node policy, as the planner takes it.

pub(super) mod clocks;
pub(super) mod finding;
pub(super) mod interruption;
pub(super) mod maintenance;
pub(super) mod reason;
pub(super) mod reboot;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::amount::Amount;
use crate::expression::Expression;
use crate::fit::Departure;
use crate::model::{ConditionStatus, Node, Resources, Selector, marks};
use crate::node::plan::others::is_virtual;
use crate::node::{
    Action, Author, Interruption, InventorySource, Maintenance, Offering, Provider, Reason, Reboot,
    Retirement,
};
use crate::pod::policy::Protection;
use crate::text::{Text, shorten};
use crate::time::Duration;

pub(super) const ETCD_LABEL: &str = "node-role.kubernetes.io/etcd";
pub(super) const CONTROL_PLANE_LABELS: [&str; 3] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", ETCD_LABEL];

pub fn is_of_the_control_plane(node: &Node) -> bool {
    CONTROL_PLANE_LABELS.iter().any(|key| node.meta.labels.get(key).is_some())
}

#[derive(Debug, Clone, Default)]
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
    pub reboot: Reboot,
    pub interruption: Option<Interruption>,
    pub maintenance: Option<Maintenance>,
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
    /// Another process runs it. Only its pool counts, for the default budget.
    pub is_anothers: bool,
    /// The UID of the only node of its pool that can be due.
    pub only: Option<Text>,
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
    /// A reboot may leave the control plane without a quorum while it lasts.
    pub allows_no_quorum: bool,
    /// A pod that is this far past its deletion deadline is not waited for.
    pub stuck_after: Duration,
    /// The rest stand for flags of `kubectl drain`. With this, an `emptyDir` keeps no node.
    pub deletes_empty_dirs: bool,
    /// Pods are deleted from the start, and not evicted.
    pub deletes: bool,
    pub grace_period: Option<Duration>,
    /// Other pods stay where they are.
    pub pod_selector: Selector,
}

impl Drain {
    /// How much room a node's pods need, if it goes for `reason`.
    pub(crate) fn departure(&self, node: &Node, reason: Reason) -> Departure {
        let rules = reason.rules();
        let is_lifted = self.allow.contains(&Protection::NoRoom)
            || (rules.is_a_repair || rules.returns) && !node.is_ready;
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
            allows_no_quorum: false,
            stuck_after: Duration::minutes(1),
            deletes_empty_dirs: false,
            deletes: false,
            grace_period: None,
            pod_selector: Selector::default(),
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
        let named = self.maintenance.as_ref().and_then(|it| it.nodes.as_ref());
        if named.is_some_and(|it| !it.contains(&node.meta.name)) {
            Some("spec.nodes")
        } else if !self.selector.matches(&node.meta.labels) {
            Some("selector")
        } else if !self.control_plane && is_of_the_control_plane(node) {
            Some("controlPlane")
        } else if is_virtual(node) {
            Some("being a virtual node")
        } else {
            (self.maintenance.is_none() && marks::is_retired(node)).then_some("its retirement")
        }
    }

    /// Who has a node once it is drained for this reason.
    pub fn provider_for(&self, reason: Reason) -> &Provider {
        match reason {
            Reason::Interrupted | Reason::Advised => &Provider::None,
            Reason::RebootRequired => &Provider::Agent,
            _ => &self.provider,
        }
    }

    pub(crate) fn action(&self, reason: Reason) -> Action {
        self.provider_for(reason).action(reason)
    }

    /// Whether a node must be Ready to be drained for this reason.
    pub(crate) fn needs_readiness(&self, reason: Reason) -> bool {
        !reason.rules().is_a_repair && self.action(reason) != Action::Drain
    }

    pub(crate) fn gives_nodes_up(&self) -> bool {
        !matches!(self.provider, Provider::None | Provider::Agent)
    }

    /// Whether the two could disagree about what becomes of a node that both select.
    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        let both = |test: fn(&Self) -> bool| test(self) && test(other);
        !std::ptr::eq(self, other)
            && (both(Self::gives_nodes_up) || both(|it| it.reboot.has_triggers()))
    }

    /// Whether a retirement is this policy's, if they are of one origin. Commands share a name.
    pub fn has_begun(&self, retirement: &Retirement) -> bool {
        let named = self.maintenance.as_ref().filter(|_| self.author() == Author::Command);
        let is_named =
            named.and_then(|it| it.nodes.as_ref()).is_none_or(|it| it.contains(&retirement.node));
        self.name == retirement.policy && is_named && !self.is_anothers
    }

    /// A command's policy, with as much of the others as gives their pools.
    pub fn beside_a_command(
        others: impl Iterator<Item = Arc<Self>>,
        command: &Arc<Self>,
    ) -> Vec<Arc<Self>> {
        let others = others.filter(|it| it.maintenance.is_none()).map(|it| Self {
            name: it.name.clone(),
            selector: it.selector.clone(),
            control_plane: it.control_plane,
            provider: if it.gives_nodes_up() { Provider::Cordon } else { Provider::None },
            dry_run: it.dry_run,
            suspend: it.suspend,
            is_anothers: true,
            ..Self::default()
        });
        others.map(Arc::new).chain([Arc::clone(command)]).collect()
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
