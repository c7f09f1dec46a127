//! What a provider's groups offer, and which nodes they are making by themselves.

use std::collections::{BTreeMap, BTreeSet};

use super::{Launch, LaunchStage, Offering, Shape};
use crate::amount::count;
use crate::model::{Node, Resources};
use crate::node::plan::context::NodeContext;
use crate::node::plan::pool::Pool;
use crate::node::{Group, Inventory, NodePolicy};
use crate::text::Text;

const MOST_NODES: u32 = 5000;

/// Each group's offering, with its path.
pub(super) fn offerings(
    context: &NodeContext<'_>,
    inventory: &Inventory,
    policy: &NodePolicy,
) -> Vec<Result<(Offering, Option<Text>), String>> {
    let groups = own_groups(context, inventory).filter_map(|group| {
        let nodes = nodes_of(context, inventory, group).filter(|it| it.is_ready);
        let offering = offering_of(group, &nodes.collect::<Vec<_>>(), policy)?;
        Some(offering.map(|it| (it, Some(group.path.clone()))))
    });
    groups.collect()
}

/// What is allocatable of each node that a group is making for the pool, such as a failed one's
/// replacement, and that none of these launches stands for.
pub(super) fn being_made(
    context: &NodeContext<'_>,
    pool: &Pool<'_>,
    launches: &[&Launch],
) -> Vec<Resources> {
    let Some(inventory) = context.inventory_of(pool.policy) else { return Vec::new() };
    let asked = || launches.iter().filter(|it| it.stage != LaunchStage::Requesting);
    let each = own_groups(context, inventory).filter_map(|group| {
        let nodes: Vec<_> = nodes_of(context, inventory, group).collect();
        let machines = count(inventory.members(&group.path).filter(|it| !it.is_warm));
        // What an Auto Scaling group wants and cannot get is taken up by the next launch.
        let wanted = if group.terminates { machines } else { machines.max(group.replicas) };
        let known = count(nodes.iter())
            + count(asked().filter(|it| it.group.as_ref() == Some(&group.path)));
        let missing = wanted.checked_sub(known).filter(|it| *it > 0)?;
        let size = if let Some(node) = nodes.iter().find(|it| pool.member(&it.meta.name).is_some())
        {
            node.allocatable.clone()
        } else {
            let Offering { name, shape, .. } = offering_of(group, &nodes, pool.policy)?.ok()?;
            let is_outside = pool.policy.exclusion(&shape.blueprint(&name, context).node).is_some();
            (!is_outside).then_some(shape.allocatable)?
        };
        // A group's size is anyone's to set, and more than this fill any pool.
        Some((0..missing.min(MOST_NODES)).map(move |_| size.clone()))
    });
    each.flatten().skip(asked().filter(|it| it.is_awaited).count()).collect()
}

fn own_groups<'a>(
    context: &NodeContext<'_>,
    inventory: &'a Inventory,
) -> impl Iterator<Item = &'a Group> + use<'a> {
    let own = own_clusters(context, inventory);
    inventory.groups.iter().filter(move |it| own.contains(&it.cluster))
}

fn nodes_of<'a>(
    context: &'a NodeContext<'_>,
    inventory: &'a Inventory,
    group: &'a Group,
) -> impl Iterator<Item = &'a Node> {
    let fleet = context.inputs.fleet;
    inventory.members(&group.path).filter_map(move |it| it.node_in(fleet)).map(AsRef::as_ref)
}

/// A management cluster has the groups of other clusters too. With no node to go by, a cluster is
/// taken for this one only if it is the only one and has no node anywhere.
fn own_clusters<'a>(context: &NodeContext<'_>, inventory: &'a Inventory) -> BTreeSet<&'a Text> {
    let backing = inventory.machines.iter().filter(|it| it.node_in(context.inputs.fleet).is_some());
    let own: BTreeSet<_> = backing.map(|machine| &machine.cluster).collect();
    let all: BTreeSet<_> = inventory.groups.iter().map(|group| &group.cluster).collect();
    let is_bare = all.len() == 1 && inventory.machines.iter().all(|it| it.node.is_none());
    if own.is_empty() && is_bare { all } else { own }
}

/// Its nodes know better than its annotations what is allocatable. `None` if it has not opted in.
fn offering_of(
    group: &Group,
    nodes: &[&Node],
    policy: &NodePolicy,
) -> Option<Result<Offering, String>> {
    let (growth, name) = (group.growth.as_ref().filter(|_| !group.is_paused)?, group.offering());
    let unusable = |why: &str| Some(Err(format!("{name} is not launched: {why}")));
    let growth = match growth {
        Ok(growth) => growth,
        Err(why) => return unusable(why),
    };
    let stated = &growth.shape;
    let mut shape = match Shape::common_to(nodes) {
        Some(shape) => shape.undrifted(policy),
        None if stated.allocatable.get("cpu") > 0 && stated.allocatable.get("memory") > 0 => {
            stated.clone()
        }
        None if group.terminates => {
            return unusable(
                "it has no Ready node, and neither an instance type nor tags for its cpu and memory",
            );
        }
        None => return unusable("it has no Ready node, and no annotations for its cpu and memory"),
    };
    let mut labels = BTreeMap::from(shape.labels);
    // The next may be in any of its zones.
    labels.retain(|key, _| {
        group.zones.len() < 2 || !key.ends_with("/zone") && !key.ends_with("/zone-id")
    });
    if nodes.is_empty() {
        for (key, value) in [("kubernetes.io/os", "linux"), ("kubernetes.io/arch", "amd64")] {
            labels.entry(key.into()).or_insert(value.into());
        }
    } else {
        labels.extend(BTreeMap::from(stated.labels.clone()));
    }
    shape.labels = labels.into();
    let available = Some(growth.most.saturating_sub(group.replicas));
    Some(Ok(Offering { name, shape, price: group.price, available }))
}
