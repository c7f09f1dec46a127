//! What a pool's provider does by itself, that its policy does too or does otherwise.

use std::collections::BTreeSet;

use super::context::NodeContext;
use super::pool::Pool;
use crate::node::{Inventory, NODE_POOL_LABEL, NodePolicy, NodePool};
use crate::time::Duration;

impl NodeContext<'_> {
    pub(super) fn overlaps(&self, pool: &Pool<'_>) -> Vec<String> {
        let Some(inventory) = self.inventory_of(pool.policy) else { return Vec::new() };
        let names: BTreeSet<_> =
            pool.members.iter().filter_map(|it| it.node.meta.labels.get(NODE_POOL_LABEL)).collect();
        let node_pools = inventory.node_pools().iter().filter(|it| names.contains(&it.name));
        node_pools
            .flat_map(|it| with_karpenter(pool.policy, it))
            .chain(self.with_cluster_api(pool, inventory))
            .chain(self.with_groups(pool, inventory))
            .collect()
    }

    fn with_groups(&self, pool: &Pool<'_>, inventory: &Inventory) -> Vec<String> {
        let paths: BTreeSet<_> = pool
            .members
            .iter()
            .filter_map(|it| self.machine_of(pool.policy, it.node)?.1.group.as_ref())
            .collect();
        let groups = paths.into_iter().filter_map(|it| inventory.group(it));
        groups
            .flat_map(|group| {
                group
                    .overlaps
                    .iter()
                    .map(|it| format!("{} {it}, outside Sexton's budgets", group.name))
            })
            .collect()
    }

    fn with_cluster_api(&self, pool: &Pool<'_>, inventory: &Inventory) -> BTreeSet<String> {
        let machines =
            || pool.members.iter().filter_map(|it| Some(self.machine_of(pool.policy, it.node)?.1));
        let paths: BTreeSet<_> = machines()
            .filter_map(|it| it.group.as_ref())
            .filter(|_| pool.policy.asks_its_provider())
            .collect();
        let groups = paths.into_iter().filter_map(|it| inventory.group(it));
        let rolling = groups.filter(|it| !it.waits_for_deletions && it.name.starts_with("MachineDeployment/")).map(|it| {
            format!("{} replaces its outdated Machines by itself, outside Sexton's budgets; give it the rollout strategy OnDelete to leave that to Sexton", it.name)
        });
        let rules = machines().flat_map(|it| inventory.drain_rules_of(it));
        let ordering = rules.filter(|it| it.order != 0).map(|it| {
            format!(
                "the MachineDrainRule {} gives pods an order, which Sexton's drains do not follow",
                it.name
            )
        });
        rolling.chain(ordering).collect()
    }
}

fn with_karpenter(
    policy: &NodePolicy,
    node_pool @ NodePool { name, .. }: &NodePool,
) -> impl Iterator<Item = String> {
    let both: Vec<_> = node_pool
        .disrupts
        .iter()
        .filter(|it| policy.asks_for(**it))
        .map(|it| it.as_str())
        .collect();
    let disrupting = (!both.is_empty()).then(|| {
        format!("Karpenter too takes nodes of the NodePool {name} as {}, outside Sexton's budgets; give the NodePool a budget of 0 nodes to leave that to Sexton", both.join(" or "))
    });
    // A longer one is only a backstop.
    let sooner = node_pool
        .expire_after_seconds
        .map(Duration::seconds)
        .filter(|it| policy.expire_after >= Some(*it));
    let expiring = sooner.map(|after| {
        format!("Karpenter too expires nodes of the NodePool {name}, after {after} and outside any budget; make its expireAfter longer than the policy's, or Never")
    });
    disrupting.into_iter().chain(expiring)
}
