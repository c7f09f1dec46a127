//! Which Machine and which node each launch has become.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::{LAUNCH_LABEL, Launch, LaunchStage};
use crate::model::Node;
use crate::node::{Inputs, Inventory, Machine, NodeLedger, Retirement};
use crate::text::Text;

#[derive(Clone, Copy)]
pub(crate) struct Arrival<'a> {
    pub(crate) launch: &'a Launch,
    /// Its provider's machines, if it has such and they have been read.
    pub(super) inventory: Option<&'a Inventory>,
    pub(super) machine: Option<&'a Machine>,
    /// It has joined the cluster.
    pub(crate) node: Option<&'a Arc<Node>>,
}

impl<'a> Arrival<'a> {
    /// A group's new Machines are all alike, so the oldest launch takes the oldest that is free.
    pub(crate) fn of_all(inputs: Inputs<'a>) -> Vec<Self> {
        let launches = inputs.ledger.map_or(&[][..], NodeLedger::launches);
        let mut claimed: HashSet<_> = launches.iter().filter_map(|it| it.claim.as_ref()).collect();
        let nodes = || inputs.fleet.nodes.values();
        // An awaited launch takes only a node that is no other's.
        let mut in_turn: Vec<_> = launches.iter().enumerate().collect();
        in_turn.sort_by_key(|(_, launch)| launch.is_awaited);
        let arrivals = in_turn.into_iter().map(|(index, launch)| {
            let source = launch.provider.source().filter(|_| launch.has_a_machine());
            let inventory = source.and_then(|it| inputs.inventories.get(&it)?.as_ref().ok());
            let is_own = |uid, is_new: bool| {
                launch.claim.as_ref().map_or(is_new && !claimed.contains(uid), |it| it == uid)
            };
            let machine = launch.growth.as_ref().zip(inventory).and_then(|(growth, inventory)| {
                let members = inventory.members(&growth.path);
                let new = members.filter(|it| is_own(&it.uid, it.created > growth.newest));
                new.min_by_key(|it| (it.created, &it.name))
            });
            let machine = machine.or_else(|| {
                inventory?
                    .machines
                    .iter()
                    .find(|it| it.launch.as_ref() == Some(&launch.id) && !it.is_deleted)
            });
            let node = if let Some(name) = &launch.node {
                inputs.fleet.nodes.get(name)
            } else if launch.is_awaited {
                let new = nodes().filter(|it| is_own(&it.uid, may_succeed(it, launch, inputs)));
                new.min_by_key(|it| it.meta.created)
            } else if launch.group.is_some() {
                machine.and_then(|it| it.node_in(inputs.fleet))
            } else if launch.provider.is_karpenter() {
                nodes().find(|it| it.meta.annotations.get(LAUNCH_LABEL) == Some(Ok(&launch.id)))
            } else {
                nodes().find(|it| it.meta.labels.get(LAUNCH_LABEL) == Some(&launch.id))
            };
            let arrival = Self { launch, inventory, machine, node };
            claimed.extend(machine.map(|it| &it.uid).into_iter().chain(node.map(|it| &it.uid)));
            (index, arrival)
        });
        arrivals.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// What no other launch may take for its own.
    pub(super) fn claim(self) -> Option<&'a Text> {
        let node = self.node.filter(|_| self.launch.is_awaited).map(|it| &it.uid);
        node.or(self.machine.map(|it| &it.uid))
    }

    /// Its node, if that can take pods.
    pub(crate) fn ready(self) -> Option<&'a Arc<Node>> {
        let was_ready = self.launch.stage == LaunchStage::Ready;
        self.node.filter(|node| was_ready || self.launch.shape.unreadiness(node).is_none())
    }

    /// Whether its room is still to come, and can be counted on.
    pub(crate) fn is_coming(self) -> bool {
        self.launch.stage <= LaunchStage::Starting && self.ready().is_none()
    }
}

/// Whether a node has joined the pool since the first eviction from the one that `launch` replaces.
/// An autoscaler launches for the pods that are Pending then, and not when the old node goes.
fn may_succeed(node: &Node, launch: &Launch, inputs: Inputs<'_>) -> bool {
    let mut policies = inputs.policies.into_iter().flatten();
    let mut retirements = inputs.ledger.into_iter().flat_map(NodeLedger::retirements);
    let has_evicted = |it: &Retirement| it.evicting.is_some() && it.successors.contains(&launch.id);
    (launch.stage != LaunchStage::Requesting || retirements.any(has_evicted))
        && node.meta.created >= Some(launch.began.whole_seconds())
        && !inputs
            .inventories
            .values()
            .flatten()
            .flat_map(|it| &it.machines)
            .any(|it| it.is_warm && it.backs(node))
        && policies.any(|it| it.name == launch.policy && it.exclusion(node).is_none())
}
