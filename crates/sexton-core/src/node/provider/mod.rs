//! Who takes a drained node away, as the planner knows them.

pub(super) mod drain_rule;
pub(super) mod inventory;
pub(super) mod node_pool;
pub(super) mod roster;
mod zones;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::node::Reason;
use crate::text::Text;
use crate::time::Duration;
use crate::webhook::{SecretKey, Webhook};

/// A policy's provider. A retirement records it, to be finished or undone without the policy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Provider {
    /// One whose machines and groups can be listed.
    Machines(Platform),
    /// An HTTP service. It is only ever called as the policy has it now.
    Webhook(#[serde(skip)] Webhook),
    DeleteNode,
    Cordon,
    /// The node stays, drained, until it is put back.
    #[default]
    None,
    /// Sexton's agent on the node reboots it.
    Agent,
}

/// What must be read of a provider before a node is drained for it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum InventorySource {
    Machines(Platform),
    /// A webhook's token, which only has to be there, and be meant for this URL.
    Token {
        #[serde(flatten)]
        secret: SecretKey,
        /// Where it would be sent. Older snapshots do not say.
        #[serde(default)]
        url: Text,
    },
    /// What a webhook can launch. Only its URL is stored.
    Offerings(Webhook),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Platform {
    #[serde(rename = "clusterAPI")]
    ClusterApi {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        namespace: Option<Text>,
        /// The management cluster, if it is another.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kubeconfig: Option<SecretKey>,
    },
    Karpenter,
    Aws(Aws),
    ClusterAutoscaler(Autoscaler),
}

/// Where Cluster Autoscaler's status is, and what that does not say.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaler {
    pub namespace: Text,
    pub config_map: Text,
    /// The node label whose value is the name of the node's group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group_label: Option<Text>,
    /// It takes no node of which a greater percentage is requested.
    pub utilization_threshold: u8,
}

/// Which Auto Scaling groups to read.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Aws {
    /// Without it, the environment's.
    pub region: Option<Text>,
    /// Without any, the groups are those of the cluster's nodes, and those that are tagged for the same cluster.
    pub tags: BTreeMap<Text, Text>,
}

impl Aws {
    /// As `eu-west-1` and `us-gov-east-1` are.
    pub fn is_a_region(text: &str) -> bool {
        let Some((place, number)) = text.rsplit_once('-') else { return false };
        let is_a_word = |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_lowercase());
        text.len() <= 32
            && place.contains('-')
            && place.split('-').all(is_a_word)
            && !number.is_empty()
            && number.bytes().all(|it| it.is_ascii_digit())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Action {
    /// It goes, and its group makes another.
    Replace,
    /// It goes, and its group is one smaller.
    Shrink,
    /// Its Node or NodeClaim is deleted. What follows is up to whoever made it.
    Delete,
    Cordon,
    /// It is emptied, and stays out of service until it is put back.
    Drain,
    Reboot,
}

/// What came of asking a provider to take a node, or to give one back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// It has the node.
    Taken,
    /// It does not have the node, and no trace of the request is left.
    Withdrawn,
    /// The same, because the node or its group is no longer what was judged.
    Changed,
    /// It does not have the node, and will not take it.
    Refused(String),
    /// This request had no effect, and another may.
    Failed(String),
    /// It may have the node.
    Unknown(String),
}

impl Answer {
    pub fn failure(&self) -> Option<&str> {
        match self {
            Self::Taken | Self::Withdrawn | Self::Changed => None,
            Self::Refused(why) | Self::Failed(why) | Self::Unknown(why) => Some(why),
        }
    }
}

impl Provider {
    /// Its key in a policy.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Machines(Platform::ClusterApi { .. }) => "clusterAPI",
            Self::Machines(Platform::Karpenter) => "karpenter",
            Self::Machines(Platform::Aws(_)) => "aws",
            Self::Machines(Platform::ClusterAutoscaler(_)) => "clusterAutoscaler",
            Self::Webhook(_) => "webhook",
            Self::DeleteNode => "deleteNode",
            Self::Cordon => "cordon",
            Self::None => "none",
            Self::Agent => "agent",
        }
    }

    /// What it does with a node that goes for `reason`.
    pub fn action(&self, reason: Reason) -> Action {
        match self {
            Self::None => Action::Drain,
            Self::Agent => Action::Reboot,
            Self::Cordon => Action::Cordon,
            Self::DeleteNode | Self::Machines(Platform::Karpenter) => Action::Delete,
            _ if reason.is_of_surplus() || self.is_autoscaler() => Action::Shrink,
            _ => Action::Replace,
        }
    }

    pub fn source(&self) -> Option<InventorySource> {
        match self {
            Self::Machines(platform) => Some(InventorySource::Machines(platform.clone())),
            Self::Webhook(webhook) => Some(InventorySource::Token {
                secret: webhook.token.clone()?,
                url: webhook.url.clone(),
            }),
            Self::DeleteNode | Self::Cordon | Self::None | Self::Agent => None,
        }
    }

    pub fn is_aws(&self) -> bool {
        matches!(self, Self::Machines(Platform::Aws(_)))
    }

    /// Whether it takes no requests, so that a node can only be left for it.
    pub fn is_autoscaler(&self) -> bool {
        matches!(self, Self::Machines(Platform::ClusterAutoscaler(_)))
    }

    pub fn is_karpenter(&self) -> bool {
        *self == Self::Machines(Platform::Karpenter)
    }

    /// Whether a retirement that began under `other` can go on under this.
    pub(crate) fn continues(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Webhook(_), Self::Webhook(_))) || self == other
    }

    /// How long after it began a call may still take effect.
    pub(crate) fn longest_call(&self) -> Duration {
        let seconds =
            if let Self::Webhook(it) = self { it.timeout.seconds_rounded_up() } else { 0 };
        Duration::seconds(seconds.max(10) + 10)
    }
}

impl InventorySource {
    /// Its name in RBAC rules, or one like those.
    pub fn plural(&self) -> &'static str {
        match self {
            Self::Machines(Platform::ClusterApi { .. }) => "machines",
            Self::Machines(Platform::Karpenter) => "nodeclaims",
            Self::Machines(Platform::Aws(_)) => "autoscalinggroups",
            Self::Machines(Platform::ClusterAutoscaler(_)) => "cluster-autoscaler-status",
            Self::Token { .. } => "secrets",
            Self::Offerings(_) => "offerings",
        }
    }
}
