//! Signs that another autoscaler works on the same nodes.

use crate::model::autoscaler;
use crate::node::plan::context::NodeContext;
use crate::node::plan::pool::Pool;
use crate::node::{Inventory, NODE_POOL_LABEL, Platform, Provider};

impl NodeContext<'_> {
    /// What a person should hear of a pool that launches: a rival, and offerings that are unusable.
    pub(crate) fn launch_warnings(&self, pool: &Pool<'_>) -> Vec<String> {
        if pool.policy.launch.is_none() {
            return Vec::new();
        }
        // A provider is read only once something depends on it.
        let flaws = self
            .catalog()
            .flaws(&pool.policy.name)
            .iter()
            .filter(|it| !it.ends_with(Inventory::UNREAD));
        self.rival(pool).into_iter().chain(flaws.cloned()).collect()
    }

    /// Why the pool launches nothing for pending pods, if another autoscaler would do that too.
    /// A successor comes before any pod is pending, so no other launches for the same ones.
    pub(super) fn rival(&self, pool: &Pool<'_>) -> Option<String> {
        let policy = Some(pool.policy)
            .filter(|it| !it.allows_other_autoscaler && !it.provider.is_karpenter())?;
        let of_a_node = pool.members.iter().map(|it| it.node).find_map(|node| {
            let who = match node.meta.labels.get(NODE_POOL_LABEL) {
                Some(_) => "Karpenter",
                None if autoscaler::has_tainted(node) => "Cluster Autoscaler",
                None => return None,
            };
            Some(format!("{who} manages its node {}", node.meta.name))
        });
        let of_a_group = || {
            let inventory = self.inventory_of(policy)?;
            self.catalog().offers(&policy.name).find_map(|offer| {
                let group = inventory.group(offer.group.as_ref()?)?;
                Some(format!("{} has scaled {}", group.scaled_by.as_ref()?, group.name))
            })
        };
        // The size bounds that Sexton goes by are Cluster Autoscaler's own opt-in.
        let of_a_pod = || {
            let is_of_groups = matches!(
                policy.provider,
                Provider::Machines(Platform::ClusterApi { .. } | Platform::Aws(_))
            );
            let pod = is_of_groups.then(|| self.autoscalers_pod()).flatten()?;
            Some(format!("Cluster Autoscaler runs as {}", pod.key()))
        };
        let sign = of_a_node.or_else(of_a_group).or_else(of_a_pod)?;
        Some(format!(
            "{sign}, so nothing is launched for pending pods, which would get two nodes; \
             launch.allow: [OtherAutoscaler] lifts this"
        ))
    }
}
