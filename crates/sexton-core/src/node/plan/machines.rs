//! What providers' machines say of their nodes, which the nodes themselves do not show.

use std::collections::{BTreeMap, HashMap};

use super::context::NodeContext;
use super::pool::Member;
use crate::amount::count;
use crate::model::Node;
use crate::model::taken::Taken;
use crate::node::provider::roster::Roster;
use crate::node::{
    DrainRule, HoldReason, Inputs, Inventory, InventorySource, Machine, NodeLedger, NodePolicy,
    Outdated, Reason,
};
use crate::select::Missing;
use crate::text::Text;
use crate::time::Duration;

/// Karpenter keeps a node for so long for the pods that it has meant for it.
const NOMINATION: Duration = Duration::seconds(20);

/// A machine that is outdated this soon was made so.
const BORN_OUTDATED_WITHIN: Duration = Duration::seconds(30);

pub(super) type MachinesByNode<'a> =
    BTreeMap<&'a InventorySource, HashMap<&'a Text, Vec<&'a Machine>>>;
pub(super) type Rosters<'a> = BTreeMap<&'a InventorySource, HashMap<&'a Text, Roster<'a>>>;
/// What only its provider shows that someone else is doing to a node.
pub(super) type TakenNodes<'a> = HashMap<&'a Text, (Taken, &'a InventorySource)>;

pub(super) fn by_node(inputs: Inputs<'_>) -> MachinesByNode<'_> {
    let read =
        inputs.inventories.iter().filter_map(|(source, it)| Some((source, it.as_ref().ok()?)));
    read.map(|(source, inventory)| (source, inventory.by_node(inputs.fleet))).collect()
}

/// The nodes, by name, whose machines someone else is deleting, updating or keeping warm, and where that was read.
pub(super) fn taken<'a>(inputs: Inputs<'a>, machines: &MachinesByNode<'a>) -> TakenNodes<'a> {
    let retirements = inputs.ledger.map_or(&[][..], NodeLedger::retirements);
    let is_own = |name: &Text| {
        retirements.iter().any(|it| it.node == *name && it.node_in(inputs.fleet).is_some())
    };
    let mut taken = HashMap::new();
    for (source, nodes) in machines {
        for (name, machines) in nodes {
            let machine = machines.iter().find(|it| it.is_deleted || it.is_updating || it.is_warm);
            let by = machine.map(|it| {
                if it.is_warm {
                    Taken::Warm
                } else if it.is_deleted {
                    Taken::MachineDeleted
                } else {
                    Taken::MachineUpdating
                }
            });
            taken.extend(by.filter(|_| !is_own(name)).map(|by| (*name, (by, *source))));
        }
    }
    taken
}

pub(super) fn is_warm(taken: &TakenNodes<'_>, node: &Node) -> bool {
    taken.get(&node.meta.name).is_some_and(|it| it.0 == Taken::Warm)
}

impl<'a> NodeContext<'a> {
    pub(super) fn machines_of(&self, source: &InventorySource, node: &Node) -> &[&'a Machine] {
        self.machines.get(source).and_then(|it| it.get(&node.meta.name)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn inventory_of(&self, policy: &NodePolicy) -> Option<&'a Inventory> {
        self.inputs.inventories.get(&policy.source()?)?.as_ref().ok()
    }

    /// That of a machine's group.
    pub(crate) fn roster(&self, policy: &NodePolicy, machine: &Machine) -> Option<&Roster<'a>> {
        let all = self.rosters.get_or_init(|| {
            let of_source =
                |(source, by_node): (&&'a InventorySource, &HashMap<_, Vec<&'a Machine>>)| {
                    let inventory = self.inputs.inventories.get(source)?.as_ref().ok()?;
                    Some((*source, Roster::all(inventory, by_node.values().flatten().copied())))
                };
            self.machines.iter().filter_map(of_source).collect()
        });
        all.get(&policy.source()?)?.get(machine.group.as_ref()?)
    }

    pub(super) fn machine_of(
        &self,
        policy: &NodePolicy,
        node: &Node,
    ) -> Option<(&'a Inventory, &'a Machine)> {
        Some((self.inventory_of(policy)?, self.machines_of(&policy.source()?, node).first()?))
    }

    /// Whether its provider calls a node outdated, if its policy asks.
    pub(super) fn outdated(
        &self,
        policy: &NodePolicy,
        node: &Node,
    ) -> Result<Option<&'a Outdated>, Missing> {
        let Some(source) = policy.source().filter(|_| policy.asks_its_provider()) else {
            return Ok(None);
        };
        match self.inputs.inventories.get(&source) {
            Some(Ok(_)) => {
                Ok(self.machines_of(&source, node).first().and_then(|it| it.outdated.as_ref()))
            }
            Some(Err(why)) => Err(Missing::Inventory(source.plural(), why.clone())),
            None => Err(Missing::Inventory(source.plural(), "they are not in the snapshot".into())),
        }
    }

    /// Whether a drifted node shows that the next would be no better. Its provider may only have
    /// changed its mind since the machine was made, and then later ones are up to date.
    pub(super) fn is_born_drifted(
        &self,
        policy: &NodePolicy,
        member: &Member<'_>,
        all: &[Member<'_>],
    ) -> bool {
        let is_by_its_provider =
            member.finding(Reason::Drifted).is_some_and(|it| it.clock.is_some());
        let machine = |it: &Member<'_>| self.machine_of(policy, it.node).map(|it| it.1);
        let Some(own) = machine(member).filter(|_| is_by_its_provider) else { return true };
        let since = own.outdated.as_ref().and_then(|it| it.since);
        let mut others = all.iter().filter_map(machine);
        since <= own.created.map(|it| it + BORN_OUTDATED_WITHIN)
            && !others
                .any(|it| it.created > own.created && it.outdated.is_none() && !it.is_starting)
    }

    /// A pod that a MachineDrainRule says is not to be evicted, and that the drain would evict.
    pub(super) fn drain_rule(&self, policy: &NodePolicy, node: &Node) -> Option<HoldReason> {
        let (inventory, machine) =
            self.machine_of(policy, node).filter(|it| !it.1.drain_rules.is_empty())?;
        self.pods_on(node).iter().filter(|pod| policy.drain.moves(pod)).find_map(|pod| {
            let namespace = self.inputs.pods.cluster.namespace(&pod.namespace).map(|it| &it.labels);
            let rule =
                inventory.drain_rules_of(machine).find(|it| it.applies_to(&pod.labels, namespace));
            let DrainRule { name, behavior, .. } = rule.filter(|it| !it.evicts())?;
            let lift = if behavior == "Skip" {
                "; with the label cluster.x-k8s.io/drain: skip it goes with its node"
            } else {
                ""
            };
            Some(HoldReason::Provider(format!(
                "the MachineDrainRule {name} says {behavior} for the pod {}{lift}",
                pod.key()
            )))
        })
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
        let set_aside = reason.rules().is_a_repair.then(is_set_aside).flatten();
        let why = |(_, it): (_, &Machine)| {
            format!("the Machine {} has the annotation cluster.x-k8s.io/skip-remediation", it.name)
        };
        (set_aside.map(why).map(HoldReason::Provider))
            .or_else(|| self.quorum(policy, node, reason))
            .or_else(|| self.drain_rule(policy, node))
            .or_else(|| self.left_for_the_autoscaler(policy, node, reason))
    }

    /// What its machine makes a node wait for, before its drain begins.
    pub(super) fn machine_delay(
        &self,
        policy: &NodePolicy,
        node: &Node,
        reason: Reason,
    ) -> Option<HoldReason> {
        let (inventory, machine) = self.machine_of(policy, node)?;
        if reason.rules().is_urgent || reason.returns() {
            None
        } else if let Some(group) = rolled_by(inventory, machine)
            .filter(|_| reason == Reason::Drifted && !policy.provider.is_karpenter())
        {
            let why = "replaces its outdated Machines by itself".into();
            Some(HoldReason::GroupBusy { group, why })
        } else if !reason.is_of_surplus() {
            let launching = self
                .arrivals
                .iter()
                .filter(|it| it.node.is_none() && it.launch.group == machine.group);
            self.roster(policy, machine)?.shortfall(count(launching))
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

/// What is rolling out an outdated Machine. Deleting it meanwhile could bring another just like it.
fn rolled_by(inventory: &Inventory, machine: &Machine) -> Option<Text> {
    machine.outdated.as_ref()?;
    match machine.group.as_ref().and_then(|it| inventory.group(it)) {
        Some(group) => (!group.waits_for_deletions).then(|| group.name.clone()),
        None => machine.owner.clone(),
    }
}
