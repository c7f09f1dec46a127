use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, ConditionStatus, Meta, Resources, interruption, reboot};
use crate::text::Text;

pub(crate) const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";

/// What running something on a node, or retiring it, depends on.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(test, derive(Default))]
pub struct Node {
    pub meta: Meta,
    pub uid: Text,
    pub resource_version: Text,
    pub provider_id: Option<Text>,
    pub conditions: Box<[Condition]>,
    /// The messages of the few conditions that say more there than in their status, by type.
    pub messages: Box<[(Text, Text)]>,
    /// The kernel's, which changes with each boot.
    pub boot_id: Text,
    pub os_image: Text,
    pub kernel: Text,
    pub is_ready: bool,
    pub is_cordoned: bool,
    pub allocatable: Resources,
    pub taints: Vec<Taint>,
    /// `containerRuntimeVersion`, such as `containerd://1.7.23`.
    pub runtime: Text,
    pub kubelet: Text,
    /// The runtime's socket, where kubeadm has recorded it.
    pub cri_socket: Option<Text>,
    /// Those that its status lists, which are only the 50 largest. Only previews and rebalancing read them.
    pub images: Box<[Arc<NodeImage>]>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeImage {
    pub names: Option<Vec<Text>>,
    pub size_bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Taint {
    pub key: String,
    #[serde(default)]
    pub value: String,
    pub effect: Effect,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

/// Which taints a pod puts up with. Each `None` matches anything.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Toleration {
    pub key: Option<String>,
    pub value: Option<String>,
    pub effect: Option<Effect>,
}

impl Node {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|it| it.kind == kind)
    }

    pub fn message(&self, kind: &str) -> Option<&Text> {
        self.messages.iter().find(|it| it.0 == kind).map(|it| &it.1)
    }

    /// Whether a decision can depend on this condition's message.
    pub fn keeps_message_of(condition: &Condition) -> bool {
        match condition.kind.as_str() {
            "Ready" => condition.status == ConditionStatus::False,
            kind => kind == reboot::CONDITION || kind == interruption::AKS_CONDITION,
        }
    }

    /// Whether its kubelet has stopped reporting.
    pub(crate) fn is_silent(&self) -> bool {
        self.condition("Ready").is_none_or(|it| it.status == ConditionStatus::Unknown)
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }

    /// Whether its taints let the scheduler put a pod with these tolerations on it.
    pub fn admits(&self, tolerations: &[Toleration]) -> bool {
        self.taints.iter().all(|taint| taint.is_tolerated_by(tolerations))
    }
}

impl Taint {
    /// One that only expresses a preference stops nothing.
    pub(crate) fn is_tolerated_by(&self, tolerations: &[Toleration]) -> bool {
        self.effect == Effect::PreferNoSchedule || self.is_matched_by(tolerations)
    }

    pub(crate) fn is_matched_by(&self, tolerations: &[Toleration]) -> bool {
        tolerations.iter().any(|Toleration { key, value, effect }| {
            key.as_ref().is_none_or(|key| *key == self.key)
                && value.as_ref().is_none_or(|value| *value == self.value)
                && effect.is_none_or(|effect| effect == self.effect)
        })
    }
}
