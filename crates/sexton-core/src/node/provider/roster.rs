//! What holds of a group's machines together, worked out once for them all.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::inventory::{Backing, Group, Inventory, Machine};
use super::zones::by_zone;
use crate::node::HoldReason;
use crate::text::Text;

/// A group, and its machines that are not being deleted.
pub(crate) struct Roster<'a> {
    group: &'a Group,
    size: u32,
    /// How many have a node.
    joined: u32,
    marked: Vec<&'a Machine>,
    owners: BTreeSet<&'a Option<Text>>,
    is_updating: bool,
    /// How many each of the group's zones has.
    pub(super) zones: BTreeMap<&'a Text, u32>,
}

impl<'a> Roster<'a> {
    /// By the groups' paths. `backing` are the machines that stand for a node.
    pub(crate) fn all(
        inventory: &'a Inventory,
        backing: impl Iterator<Item = &'a Machine>,
    ) -> HashMap<&'a Text, Self> {
        let backing: HashSet<_> = backing.map(std::ptr::from_ref).collect();
        let empty = |group| Self {
            group,
            size: 0,
            joined: 0,
            marked: Vec::new(),
            owners: BTreeSet::new(),
            is_updating: false,
            zones: by_zone(group, std::iter::empty()),
        };
        let mut all: HashMap<_, _> =
            inventory.groups.iter().map(|it| (&it.path, empty(it))).collect();
        for machine in inventory.machines.iter().filter(|it| !it.is_deleted) {
            let Some(roster) = machine.group.as_ref().and_then(|it| all.get_mut(it)) else {
                continue;
            };
            roster.size += 1;
            roster.zones.entry(&machine.zone).and_modify(|it| *it += 1);
            roster.joined +=
                u32::from(machine.node.is_some() || backing.contains(&std::ptr::from_ref(machine)));
            roster.marked.extend(machine.is_marked.then_some(machine));
            roster.owners.insert(&machine.owner);
            roster.is_updating |= machine.is_updating;
        }
        all
    }

    fn busy(&self, why: String) -> HoldReason {
        HoldReason::GroupBusy { group: self.group.name.clone(), why }
    }

    /// Why a machine's replacement may not come: those of others have not. `launching` are on their way.
    pub(crate) fn shortfall(&self, launching: u32) -> Option<HoldReason> {
        let (joined, replicas, noun) = (self.joined, self.group.replicas, self.group.noun());
        (joined + launching < replicas).then(|| {
            self.busy(format!("wants {replicas} {noun}s and has {joined} with a node, so a replacement may not come"))
        })
    }

    /// Whether it is in a rollout, in which lowering it could take a Machine of another set.
    pub(crate) fn would_give_up_another(&self, machine: &Machine) -> bool {
        let Group { oldest_set, is_rolling, .. } = self.group;
        let is_first =
            machine.outdated.is_some() && oldest_set.is_some() && *oldest_set == machine.owner;
        !is_first && (*is_rolling || self.owners.iter().any(|it| **it != machine.owner))
    }

    /// Why removing this machine now could make the group give up the wrong one. A group that is
    /// lowered takes a machine that is being deleted before one that is marked.
    pub(crate) fn unrest(&self, Backing { machine, shrinks }: Backing<'_>) -> Option<HoldReason> {
        let (group @ Group { replicas, .. }, size) = (self.group, self.size);
        let why = if let Some(why) = &group.busy {
            why.to_string()
        } else if group.terminates {
            // It is choosing which to give up.
            (size > *replicas).then(|| format!("has {size} instances, and wants {replicas}"))?
        } else if shrinks.is_none() {
            format!("has yet to give up {}", self.marked.first().filter(|_| size > *replicas)?.name)
        } else if group.is_unobserved || self.would_give_up_another(machine) || self.is_updating {
            "is rolling out".to_owned()
        } else if let Some(other) = self.marked.iter().find(|it| it.uid != machine.uid) {
            format!("has {} marked to go first", other.name)
        } else {
            (size != *replicas).then(|| format!("has {size} Machines, and wants {replicas}"))?
        };
        Some(self.busy(why))
    }
}
