//! What a provider can launch.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::fit::{Blueprint, UNCOUNTED};
use crate::model::{
    Annotations, Effect, HOSTNAME_LABEL, Labels, Meta, Node, Resources, Taint, marks,
};
use crate::node::NodePolicy;
use crate::node::plan::context::NodeContext;
use crate::price::Price;
use crate::text::Text;

/// The label by which a webhook's service says which launch a node is of. Karpenter's nodes have it as an annotation.
pub const LAUNCH_LABEL: &str = "sexton.dev/launch";
/// The label by which it says which offering.
pub const OFFERING_LABEL: &str = "sexton.dev/offering";
pub const INSTANCE_TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
pub(crate) const BYTES_PER_PLACE: usize = 3000;
/// Taints that say what is happening to a node, and not what it is.
const PASSING_TAINTS: [&str; 4] = [
    "sexton.dev/",
    "node.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
];

/// What a node will be like, as far as the scheduler minds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shape {
    pub allocatable: Resources,
    pub labels: Labels,
    pub taints: Vec<Taint>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offering {
    pub name: Text,
    pub shape: Shape,
    pub price: Option<Price>,
    /// How many more can be had, if there is a limit.
    pub available: Option<u32>,
}

impl Offering {
    /// Whether a node says that it is of this kind, by name or by instance type and all its labels.
    pub(super) fn describes(&self, node: &Node) -> bool {
        let (own, theirs) = (&self.shape.labels, &node.meta.labels);
        match theirs.get(OFFERING_LABEL) {
            Some(name) => *name == self.name,
            None => {
                own.get(INSTANCE_TYPE_LABEL).is_some()
                    && own.iter().all(|(key, value)| theirs.get(key) == Some(value))
            }
        }
    }
}

impl Shape {
    /// What these nodes have in common. `None` if there are none.
    pub(crate) fn common_to(nodes: &[&Node]) -> Option<Self> {
        let first = nodes.first()?;
        let mut allocatable = Resources::default();
        for (name, _) in first.allocatable.iter() {
            allocatable.set(name, nodes.iter().map(|it| it.allocatable.get(name)).min()?);
        }
        let labels = first.meta.labels.iter().filter(|(key, value)| {
            ![HOSTNAME_LABEL, LAUNCH_LABEL, marks::UNLISTED_LABEL].contains(&key.as_str())
                && ![Some(&first.meta.name), first.meta.labels.get(HOSTNAME_LABEL)]
                    .contains(&Some(value))
                && nodes.iter().all(|it| it.meta.labels.get(key) == Some(value))
        });
        let taints = first.taints.iter().filter(|taint| {
            !PASSING_TAINTS.iter().any(|it| taint.key.starts_with(it))
                && nodes.iter().all(|it| it.taints.contains(taint))
        });
        Some(Self {
            allocatable,
            labels: labels.map(|(key, value)| (key.clone(), value.clone())).collect(),
            taints: taints.cloned().collect(),
        })
    }

    /// That a node has drifted says nothing of the next.
    pub(crate) fn undrifted(self, policy: &NodePolicy) -> Self {
        let mut labels = BTreeMap::from(self.labels);
        labels.extend(policy.drift.iter().flat_map(|drift| drift.labels.iter().cloned()));
        Self { labels: labels.into(), ..self }
    }

    /// How many of the ledger's places a launch of this takes.
    pub(super) fn places(&self) -> usize {
        let labels = self.labels.iter().map(|(key, value)| key.len() + value.len() + 10);
        let taints = self.taints.iter().map(|it| it.key.len() + it.value.len() + 60);
        let resources = self.allocatable.iter().map(|(name, _)| name.len() + 30);
        1 + labels.chain(taints).chain(resources).sum::<usize>() / BYTES_PER_PLACE
    }

    /// What a node that has joined still lacks, to take the pods that it was launched for.
    pub(super) fn unreadiness(&self, node: &Node) -> Option<String> {
        let is_promised = |taint: &Taint| self.taints.iter().any(|it| it.key == taint.key);
        let mut taints = node.taints.iter().filter(|it| it.effect != Effect::PreferNoSchedule);
        let mut devices =
            self.allocatable.iter().filter(|(it, count)| it.contains('/') && *count > 0);
        if !node.is_ready || node.meta.is_deleted {
            Some("is not Ready".into())
        } else if let Some(taint) = taints.find(|it| !is_promised(it)) {
            Some(format!("has the taint {}", taint.key))
        } else {
            let missing = devices.find(|(name, _)| node.allocatable.get(name) == 0);
            missing.map(|(name, _)| format!("reports no {name}"))
        }
    }

    /// A node like this, with the pods of the DaemonSets that would run on it.
    pub(crate) fn blueprint(&self, name: &Text, context: &NodeContext<'_>) -> Blueprint {
        let (labels, annotations) = (self.labels.clone(), Annotations::default());
        let mut node = Node {
            meta: Meta {
                name: name.clone(),
                created: None,
                is_deleted: false,
                labels,
                annotations,
                readiness: None,
            },
            uid: Text::new(),
            resource_version: Text::new(),
            provider_id: None,
            messages: Box::default(),
            boot_id: Text::new(),
            conditions: Box::default(),
            os_image: Text::new(),
            kernel: Text::new(),
            is_ready: true,
            is_cordoned: false,
            allocatable: self.allocatable.clone(),
            taints: self.taints.clone(),
            runtime: Text::new(),
            kubelet: Text::new(),
            cri_socket: None,
            images: Box::default(),
        };
        let (mut ports, pods) = (Vec::new(), Text::from("pods"));
        for needs in &context.daemons {
            if needs.suits(&node) {
                node.allocatable.subtract(&needs.requests);
                node.allocatable.set(&pods, node.allocatable.get(&pods) - 1);
                ports.extend(needs.host_ports.iter().cloned());
            }
        }
        for name in &context.inputs.fleet.extenders.ignored {
            if self.allocatable.get(name) == 0 {
                node.allocatable.set(name, UNCOUNTED);
            }
        }
        Blueprint { node, ports, draws: Vec::new() }
    }
}
