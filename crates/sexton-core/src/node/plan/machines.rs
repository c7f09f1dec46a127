//! What Machines and NodeClaims say of their nodes, which the nodes themselves do not show.

use std::collections::HashMap;

use super::context::NodeContext;
use crate::amount::count;
use crate::model::Node;
use crate::model::taken::Taken;
use crate::node::{
    HoldReason, Inputs, Inventory, InventorySource, Machine, NodeLedger, NodePolicy, Reason,
};
use crate::text::Text;
use crate::time::Duration;

/// Karpenter keeps a node for so long for the pods that it has meant for it.
const NOMINATION: Duration = Duration::seconds(20);

/// The nodes, by name, whose machines someone else is deleting or updating, and where that was read.
pub(super) fn taken(inputs: Inputs<'_>) -> HashMap<&Text, (Taken, &InventorySource)> {
    let retirements = inputs.ledger.map_or(&[][..], NodeLedger::retirements);
    let mut taken = HashMap::new();
    for (source, inventory) in inputs.inventories {
        let machines = inventory.iter().flat_map(|it| &it.machines);
        for machine in machines.filter(|it| it.is_deleted || it.is_updating) {
            let by =
                if machine.is_deleted { Taken::MachineDeleted } else { Taken::MachineUpdating };
            let node = machine
                .node_in(inputs.fleet)
                .filter(|node| retirements.iter().all(|it| it.uid != node.uid));
            taken.extend(node.map(|it| (&it.meta.name, (by, source))));
        }
    }
    taken
}

impl<'a> NodeContext<'a> {
    pub(super) fn machine_of(
        &self,
        policy: &NodePolicy,
        node: &Node,
    ) -> Option<(&'a Inventory, &'a Machine)> {
        let inventory = self.inputs.inventories.get(&policy.source()?)?.as_ref().ok()?;
        Some((inventory, inventory.machines.iter().find(|it| it.backs(node))?))
    }

    /// What its machine, or the others of the control plane, have against its going for `reason`.
    /// It ends a drain too.
    pub(crate) fn machine_protection(
        &self,
        policy: &NodePolicy,
        node: &Node,
        reason: Reason,
    ) -> Option<HoldReason> {
        let is_set_aside = || self.machine_of(policy, node).filter(|it| it.1.skips_remediation);
        let set_aside = reason.rules().takes_unready_nodes.then(is_set_aside).flatten();
        let why = |(_, it): (_, &Machine)| {
            format!("the Machine {} has the annotation cluster.x-k8s.io/skip-remediation", it.name)
        };
        set_aside.map(why).map(HoldReason::Provider).or_else(|| self.quorum(policy, node, reason))
    }

    /// What its machine makes a node wait for, before its drain begins.
    pub(super) fn machine_delay(
        &self,
        policy: &NodePolicy,
        node: &Node,
        reason: Reason,
    ) -> Option<HoldReason> {
        let (inventory, machine) = self.machine_of(policy, node)?;
        if reason.rules().is_urgent {
            None
        } else if !reason.is_of_surplus() {
            let launching = self
                .arrivals
                .iter()
                .filter(|it| it.node.is_none() && it.launch.group == machine.group);
            inventory.shortfall(machine, self.inputs.fleet, count(launching))
        } else if machine.is_starting {
            Some(HoldReason::Starting {
                sign: "Karpenter has not initialized it".into(),
                until: None,
            })
        } else {
            let until = machine.initialized.map(|at| at + NOMINATION).filter(|it| *it > self.now);
            until.map(|_| HoldReason::Starting {
                sign: "Karpenter has only just initialized it".into(),
                until,
            })
        }
    }
}
