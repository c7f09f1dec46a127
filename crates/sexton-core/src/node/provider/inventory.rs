//! The machines behind nodes and their groups, as any provider has them, and whether one can go.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::fit::Fleet;
use crate::model::{Node, annotation};
use crate::node::{
    Action, DrainRule, HoldReason, InventorySource, NodePool, Offering, Outdated, Platform, Shape,
};
use crate::price::Price;
use crate::text::Text;
use crate::time::Time;

/// Each source's inventory, or why it cannot be read. A source that is not here goes unchecked.
pub type Inventories = BTreeMap<InventorySource, Result<Inventory, Text>>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inventory {
    pub machines: Vec<Machine>,
    pub groups: Vec<Group>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offerings: Vec<Offering>,
    /// Karpenter's, or why they cannot be read. Only launching and advice need them.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "nodePools")]
    pub node_pools: Option<Result<Vec<NodePool>, Text>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "drainRules")]
    pub drain_rules: Vec<DrainRule>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub struct Machine {
    pub path: Text,
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub provider_id: Option<Text>,
    /// The node that its status names.
    pub node: Option<Text>,
    /// Its controlling owner, as `Kind/name`.
    pub owner: Option<Text>,
    pub group: Option<Text>,
    pub is_deleted: bool,
    /// It is marked as the next to go from its group.
    pub is_marked: bool,
    pub is_paused: bool,
    pub is_control_plane: bool,
    pub created: Option<Time>,
    /// Its Cluster, as `namespace/name`.
    pub cluster: Text,
    /// Its phase or its health check says so.
    pub has_failed: bool,
    /// What its conditions say that it is waiting for, while it is not Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Text>,
    /// It is being changed in place, which may restart its node.
    pub is_updating: bool,
    /// Someone has set it aside from repair.
    pub skips_remediation: bool,
    /// Its etcd member is not healthy.
    pub has_a_sick_member: bool,
    /// Of a NodeClaim: it is not `Initialized`, or else since when it has been.
    pub is_starting: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initialized: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outdated: Option<Outdated>,
    /// Of a NodeClaim: the launch that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Text>,
    /// The inventory's drain rules that select it, as indexes, in the order in which they are tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drain_rules: Vec<usize>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub zone: Text,
    /// What keeps its provider from taking it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bar: Option<Text>,
    /// It waits in a warm pool, and its node is not meant to serve.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_warm: bool,
}

/// A MachineDeployment, a MachineSet that has none, or an Auto Scaling group.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub struct Group {
    pub path: Text,
    /// As `Kind/name`.
    pub name: Text,
    pub uid: Text,
    pub generation: i64,
    pub replicas: u32,
    /// Its minimum size, or `None` if the annotation for that cannot be read.
    pub least: Option<u32>,
    /// Several of its MachineSets have or want Machines.
    pub is_rolling: bool,
    /// It replaces an outdated Machine only once that is deleted, and not by itself.
    pub waits_for_deletions: bool,
    /// Then: the MachineSet that loses a Machine first when it is lowered, as `Kind/name`, if that one is outdated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest_set: Option<Text>,
    /// Its controller has yet to see its latest change.
    pub is_unobserved: bool,
    pub is_paused: bool,
    /// Its Cluster, as `namespace/name`.
    pub cluster: Text,
    pub price: Option<Price>,
    /// If it has both size bounds: how it can grow, or what is wrong with its annotations.
    pub growth: Option<Result<Growth, Text>>,
    /// Another autoscaler that has set its size.
    pub scaled_by: Option<Text>,
    /// What would undo a change of its size, and how to stop that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_back: Option<Text>,
    /// It is lowered only by terminating one instance, since by its size alone it would choose which goes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub terminates: bool,
    /// What is replacing its machines by itself, as in `is in an instance refresh`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy: Option<Text>,
    /// Why it would not replace a machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cannot_launch: Option<Text>,
    /// Its latest failure to launch a machine, and when that began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<(Time, Text)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub zones: Vec<Text>,
    /// It keeps its zones even, by terminating machines that nobody has drained.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rebalances: bool,
    /// What else takes its machines, outside Sexton's budgets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<Text>,
}

/// What a group's annotations say of the nodes that it can add.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Growth {
    pub most: u32,
    /// As much of its nodes as they state.
    pub shape: Shape,
}

impl Group {
    /// Its name as an offering, with its namespace if it has one.
    pub(crate) fn offering(&self) -> Text {
        let name = self.name.split_once('/').map_or("", |it| it.1);
        self.cluster
            .split_once('/')
            .map_or(name.into(), |(namespace, _)| format!("{namespace}/{name}").into())
    }

    /// What its provider calls one of its machines.
    pub(crate) fn noun(&self) -> &'static str {
        if self.terminates { "instance" } else { "Machine" }
    }
}

/// The very object that is to go. It is recorded before anything is sent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub path: Text,
    pub uid: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Text>,
    /// With this it is marked and its group lowered, and without, it is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shrink: Option<Shrink>,
}

/// A group's new size. It is absolute and holds for one generation, so it cannot apply twice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shrink {
    pub path: Text,
    pub uid: Text,
    /// The generation that was judged.
    pub generation: i64,
    /// The size to set.
    pub replicas: u32,
}

/// A node's machine, and the group that gives up a replica with it, if one does.
#[derive(Clone, Copy)]
pub(crate) struct Backing<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) shrinks: Option<&'a Group>,
}

impl Machine {
    pub(crate) fn node_in<'a>(&self, fleet: &'a Fleet) -> Option<&'a Arc<Node>> {
        match &self.node {
            Some(name) => fleet.nodes.get(name).filter(|node| self.backs(node)),
            None => fleet.nodes.values().find(|node| self.backs(node)),
        }
    }

    /// A node can write its own annotations, and names repeat between the clusters of one
    /// management cluster, so neither is enough alone.
    pub(crate) fn backs(&self, node: &Node) -> bool {
        let says = |key, value: &Text| node.meta.annotations.get(key) == Some(Ok(value));
        let is_named = self.node.as_ref().map(|name| *name == node.meta.name);
        match (&self.provider_id, &node.provider_id) {
            (Some(own), Some(nodes)) => own == nodes && is_named != Some(false),
            // A NodeClaim is of this cluster.
            _ if self.namespace.is_empty() => is_named == Some(true),
            _ => {
                is_named == Some(true)
                    && says(annotation::MACHINE, &self.name)
                    && says(annotation::MACHINE_NAMESPACE, &self.namespace)
            }
        }
    }
}

impl Inventory {
    /// In [`Inventories`], why there is none for a source that has yet to be asked.
    pub const UNREAD: &str = "they have not been read yet";

    pub(crate) fn group(&self, path: &Text) -> Option<&Group> {
        self.groups.iter().find(|group| group.path == *path)
    }

    /// A group's Machines that are not being deleted.
    pub(crate) fn members<'a>(
        &'a self,
        group: &'a Text,
    ) -> impl Iterator<Item = &'a Machine> + Clone {
        self.machines.iter().filter(move |it| it.group.as_ref() == Some(group) && !it.is_deleted)
    }

    pub(crate) fn node_pools(&self) -> &[NodePool] {
        self.node_pools.as_ref().and_then(|it| it.as_deref().ok()).unwrap_or_default()
    }

    pub(crate) fn drain_rules_of<'a>(
        &'a self,
        machine: &'a Machine,
    ) -> impl Iterator<Item = &'a DrainRule> {
        machine.drain_rules.iter().filter_map(|it| self.drain_rules.get(*it))
    }

    /// The machines that stand for each node, by its name.
    pub(crate) fn by_node<'a>(&'a self, fleet: &'a Fleet) -> HashMap<&'a Text, Vec<&'a Machine>> {
        let (mut by_id, mut by_node) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for node in fleet.nodes.values().take_while(|_| !self.machines.is_empty()) {
            by_id.entry(&node.provider_id).or_default().push(node);
        }
        for machine in &self.machines {
            let named = machine.node.as_ref().and_then(|it| fleet.nodes.get(it));
            let alike = by_id
                .get(&machine.provider_id)
                .filter(|_| machine.node.is_none() && machine.provider_id.is_some());
            for node in
                named.iter().chain(alike.into_iter().flatten()).filter(|it| machine.backs(it))
            {
                by_node.entry(&node.meta.name).or_default().push(machine);
            }
        }
        by_node
    }

    /// What stands behind the node of these machines, or what bars the provider from taking it for good.
    pub(crate) fn backing<'a>(
        &'a self,
        platform: &Platform,
        machines: &[&'a Machine],
        action: Action,
        control_plane: bool,
    ) -> Result<Backing<'a>, HoldReason> {
        let kind = match platform {
            Platform::ClusterApi { .. } => "Machine",
            Platform::Karpenter => "NodeClaim",
            Platform::Aws(_) => "instance of an Auto Scaling group",
            Platform::ClusterAutoscaler(_) => "node group in Cluster Autoscaler's status",
        };
        let bar = |why: String| Err(HoldReason::Provider(why));
        let machine = match *machines {
            [machine] => machine,
            [] => return bar(format!("no {kind} stands for it")),
            _ => return bar(format!("several {kind}s stand for it")),
        };
        let group = machine.group.as_ref().and_then(|path| self.group(path));
        let name = &machine.name;
        match (action, &machine.owner, group) {
            _ if machine.is_deleted => Err(HoldReason::AlreadyLeaving),
            _ if let Some(why) = &machine.bar => bar(format!("its instance {name} {why}")),
            (Action::Replace, _, Some(Group { name, cannot_launch: Some(why), .. })) => {
                bar(format!("{name} would not replace it: {why}"))
            }
            _ if machine.is_control_plane && !control_plane => {
                bar(format!("the Machine {name} is of the control plane"))
            }
            _ if machine.is_paused || group.is_some_and(|it| it.is_paused) => {
                bar(format!("Cluster API is paused for the Machine {name}"))
            }
            (Action::Replace, None, _) => {
                bar(format!("nothing owns the Machine {name}, so nothing would replace it"))
            }
            (Action::Shrink, Some(owner), None) => {
                bar(format!("the Machine {name} belongs to {owner}, which Sexton cannot shrink"))
            }
            (Action::Shrink, _, Some(Group { name, written_back: Some(why), .. })) => {
                bar(format!("{name} is not lowered: {why}"))
            }
            _ => Ok(Backing { machine, shrinks: group.filter(|_| action == Action::Shrink) }),
        }
    }
}

impl Backing<'_> {
    /// Whether its group is at its minimum, once `promised` others have gone.
    pub(crate) fn floor(self, promised: u32) -> Option<HoldReason> {
        let Group { name, replicas, least, .. } = self.shrinks?;
        let Some(least) = *least else {
            return Some(HoldReason::Provider(format!(
                "the minimum size of {name} is not a number"
            )));
        };
        (replicas.saturating_sub(promised) <= least)
            .then(|| HoldReason::GroupMinimum { group: name.clone(), least })
    }

    pub(crate) fn target(self) -> Target {
        let shrink = self.shrinks.map(|group| Shrink {
            path: group.path.clone(),
            uid: group.uid.clone(),
            generation: group.generation,
            replicas: group.replicas.saturating_sub(1),
        });
        Target {
            path: self.machine.path.clone(),
            uid: self.machine.uid.clone(),
            group: self.machine.group.clone(),
            shrink,
        }
    }
}
