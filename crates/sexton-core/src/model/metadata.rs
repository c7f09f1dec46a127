use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::text::Text;
use crate::time::{Duration, Time};

/// The annotation keys that have a meaning to Sexton.
pub mod annotation {
    /// Keeps a pod, or all pods of a namespace or node.
    pub const KEEP: &str = "sexton.dev/keep";
    /// Where a `ttl` rule looks unless it names another key.
    pub const TTL: &str = "sexton.dev/ttl";
    /// Karpenter's opt-out.
    pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
    /// The same before Karpenter 1.0, which drains alone heed.
    pub const DO_NOT_EVICT: &str = "karpenter.sh/do-not-evict";
    /// The same for a node.
    pub const DO_NOT_CONSOLIDATE: &str = "karpenter.sh/do-not-consolidate";
    /// Cluster Autoscaler's opt-out.
    pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    /// The names of a pod's volumes that hold nothing worth keeping.
    pub const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
    /// Marks a pod of a custom controller that runs one on each node.
    pub const DAEMON_SET_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
    /// On a node, what OpenShift's Machine Config Operator is doing with it.
    pub const MACHINE_CONFIG_STATE: &str = "machineconfiguration.openshift.io/state";
    /// Cluster Autoscaler's opt-out for a node.
    pub const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    /// On a node, the name of its Cluster API Machine.
    pub const MACHINE: &str = "cluster.x-k8s.io/machine";
    /// On a node, that Machine's namespace.
    pub const MACHINE_NAMESPACE: &str = "cluster.x-k8s.io/cluster-namespace";
    /// Kubernetes' own hint about which replica should go first.
    pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
    /// Marks the API's copy of a static pod.
    pub const MIRROR: &str = "kubernetes.io/config.mirror";
}

/// An object's labels, sorted by key. Replicas share one copy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "BTreeMap<Text, Text>", into = "BTreeMap<Text, Text>")]
pub struct Labels(pub(super) Arc<[(Text, Text)]>);

impl From<BTreeMap<Text, Text>> for Labels {
    fn from(labels: BTreeMap<Text, Text>) -> Self {
        labels.into_iter().collect()
    }
}

impl From<Labels> for BTreeMap<Text, Text> {
    fn from(labels: Labels) -> Self {
        labels.0.iter().cloned().collect()
    }
}

impl Labels {
    pub fn get(&self, key: &str) -> Option<&Text> {
        let index = self.0.binary_search_by(|(k, _)| k.as_str().cmp(key)).ok()?;
        Some(&self.0[index].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.0.iter().map(|(key, value)| (key, value))
    }
}

impl<K: Into<Text>, V: Into<Text>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        pairs.sort_unstable();
        Self(pairs.into())
    }
}

/// An object's annotations. All keys are known, but a value may have been left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Annotations(pub(super) Arc<[(Text, Option<Text>)]>);

/// The annotation exists, but its value was left out when the object was read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Withheld;

impl Annotations {
    /// The value of one annotation, if the object has it.
    pub fn get(&self, key: &str) -> Option<Result<&Text, Withheld>> {
        let index = self.0.binary_search_by(|(k, _)| k.as_str().cmp(key)).ok()?;
        Some(self.0[index].1.as_ref().ok_or(Withheld))
    }

    /// Whether it has this annotation, with the value `"true"`.
    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|it| it.is_ok_and(|it| it.eq_ignore_ascii_case("true")))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, Option<&Text>)> {
        self.0.iter().map(|(key, value)| (key, value.as_ref()))
    }
}

impl<K: Into<Text>, V: Into<Text>> FromIterator<(K, Option<V>)> for Annotations {
    fn from_iter<I: IntoIterator<Item = (K, Option<V>)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> =
            pairs.into_iter().map(|(k, v)| (k.into(), v.map(Into::into))).collect();
        pairs.sort_unstable();
        Self(pairs.into())
    }
}

/// Decides which annotation values are kept, since they can be large and can hold secrets, and
/// whether pods' needs are.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate choice")]
pub struct Projection {
    wanted: BTreeSet<Text>,
    wanted_in: BTreeMap<Text, BTreeSet<Text>>,
    wants_placement: bool,
    wants_readiness: bool,
    wants_images: bool,
    wants_metrics: bool,
}

impl Projection {
    /// Also keeps the values of `keys`. Returns whether any was new.
    pub fn want(&mut self, keys: impl IntoIterator<Item = Text>) -> bool {
        let before = self.wanted.len();
        self.wanted.extend(keys);
        self.wanted.len() > before
    }

    /// Keeps the values of `keys` in one namespace, in place of those that it kept there.
    pub fn want_in(&mut self, namespace: Text, keys: BTreeSet<Text>) {
        if keys.is_empty() {
            self.wanted_in.remove(&namespace);
        } else {
            self.wanted_in.insert(namespace, keys);
        }
    }

    /// Also keeps the values of `keys` in one namespace. Returns whether any was new.
    pub fn want_also_in(&mut self, namespace: &Text, keys: Vec<Text>) -> bool {
        keys.into_iter().fold(false, |is_new, key| {
            self.wanted_in.entry(namespace.clone()).or_default().insert(key) | is_new
        })
    }

    /// The keys whose values it keeps in this namespace alone.
    pub fn wanted_in(&self, namespace: &str) -> Option<&BTreeSet<Text>> {
        self.wanted_in.get(namespace)
    }

    /// Also keeps all that bears on where pods can run. Returns whether that is new.
    pub fn want_placement(&mut self) -> bool {
        !std::mem::replace(&mut self.wants_placement, true)
    }

    /// Also reads whether nodes are Ready, which takes whole nodes. Returns whether that is new.
    pub fn want_readiness(&mut self) -> bool {
        !std::mem::replace(&mut self.wants_readiness, true)
    }

    /// Also keeps the images that nodes list, and so whole nodes. Returns whether that is new.
    pub fn want_images(&mut self) -> bool {
        self.want_placement() | !std::mem::replace(&mut self.wants_images, true)
    }

    /// Also reads the metrics API. Returns whether that is new.
    pub fn want_metrics(&mut self) -> bool {
        self.want_placement() | !std::mem::replace(&mut self.wants_metrics, true)
    }

    pub fn keeps_metrics(&self) -> bool {
        self.wants_metrics
    }

    pub fn keeps_images(&self) -> bool {
        self.wants_images
    }

    pub fn keeps_readiness(&self) -> bool {
        self.wants_readiness
    }

    /// Whether to keep what bears on where pods can run.
    pub fn keeps_placement(&self) -> bool {
        self.wants_placement
    }

    /// Whether to keep this value: its key has a meaning, or it is too plain to be a secret.
    pub fn keeps(&self, key: &str, value: &str) -> bool {
        use annotation::{
            DELETION_COST, DO_NOT_CONSOLIDATE, DO_NOT_DISRUPT, DO_NOT_EVICT, MACHINE_CONFIG_STATE,
            SAFE_TO_EVICT, SAFE_VOLUMES,
        };
        key.starts_with("sexton.dev/")
            || matches!(
                key,
                DO_NOT_CONSOLIDATE
                    | DO_NOT_DISRUPT
                    | DO_NOT_EVICT
                    | SAFE_TO_EVICT
                    | SAFE_VOLUMES
                    | DELETION_COST
                    | MACHINE_CONFIG_STATE
            )
            || self.wanted.contains(key)
            || matches!(value, "true" | "false")
            || (value.len() <= 12 && value.parse::<Duration>().is_ok())
    }
}

/// A namespace or a node: only its metadata bears on pods.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(test, derive(Default))]
pub struct Meta {
    pub name: Text,
    pub created: Option<Time>,
    pub is_deleted: bool,
    pub labels: Labels,
    pub annotations: Annotations,
    /// Of a node whose status was read: whether its Ready condition is true.
    pub readiness: Option<bool>,
}
