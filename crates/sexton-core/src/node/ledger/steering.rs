//! The taint that keeps new pods off nodes that wait for their successors or, with `steer`, are due.
//! A node is on record for as long as it may have it, so that it comes off even after the policy has gone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::pool_key;
use crate::fit::Part;
use crate::model::marks;
use crate::node::{Inputs, NodeLedger, Plan};
use crate::text::Text;
use crate::time::{Duration, Time};

pub(super) const MOST_BYTES: usize = 200_000;
const RENEWAL: Duration = Duration::minutes(2);
/// After this long, a process that does not have the policy may take its taints off.
const ABANDONED_AFTER: Duration = Duration::minutes(5);

/// One pool's nodes that may have the taint.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Steering {
    /// The process that looks after them, and when that last said so.
    holder: Text,
    renewed: Time,
    nodes: BTreeSet<Text>,
}

impl NodeLedger {
    /// Records what `plan` steers away from, and gives the nodes whose taint is to be put on
    /// (`true`) or taken off.
    pub fn steer(&mut self, plan: &Plan, inputs: Inputs<'_>) -> Vec<(Text, bool)> {
        let (Inputs { fleet, planner, .. }, now) = (inputs, inputs.pods.now);
        let Some(policies) = inputs.policies.filter(|_| !fleet.lost.contains(&Part::Nodes)) else {
            return Vec::new();
        };
        let has_it =
            |name: &Text| fleet.nodes.get(name).is_some_and(|it| it.has_taint(marks::DUE_TAINT));
        let wanted = policies.iter().filter(|it| !it.is_anothers).map(|policy| {
            let steered =
                plan.pools.get(&policy.name).map(|pool_status| pool_status.steered.clone());
            (pool_key(&policy.name, planner.from_files), steered.unwrap_or_default())
        });
        let mut wanted: BTreeMap<_, _> = wanted.collect();
        // A pod that lands on one of these is moved twice, or spoils a swap whose new node is paid for.
        for it in
            self.retirements.iter().filter(|it| it.stage.is_underway() && !it.successors.is_empty())
        {
            wanted
                .get_mut(&pool_key(&it.policy, it.from_file))
                .map(|nodes| nodes.insert(it.node.clone()));
        }
        for (pool, Steering { holder, renewed, .. }) in &self.steering {
            let is_own =
                holder == planner.instance || !planner.from_files && !pool.ends_with(" -f");
            if is_own || *renewed + ABANDONED_AFTER <= now {
                wanted.entry(pool.clone()).or_default();
            }
        }
        let (mut changes, mut bytes) = (BTreeMap::new(), 0);
        for (pool, mut nodes) in wanted {
            nodes.retain(|name| {
                bytes += name.len() + 3;
                bytes <= MOST_BYTES
            });
            changes.extend(nodes.iter().map(|name| (name.clone(), true)));
            let earlier = self.steering.remove(&pool);
            for name in earlier.iter().flat_map(|it| &it.nodes).filter(|name| has_it(name)) {
                changes.entry(name.clone()).or_insert(false);
                nodes.insert(name.clone());
            }
            let steering = earlier.filter(|it| it.nodes == nodes && now < it.renewed + RENEWAL);
            let steering = steering.unwrap_or(Steering {
                holder: planner.instance.into(),
                renewed: now,
                nodes,
            });
            self.steering.extend((!steering.nodes.is_empty()).then_some((pool, steering)));
        }
        changes.into_iter().filter(|(name, is_wanted)| has_it(name) != *is_wanted).collect()
    }

    /// When to look at the record again, if there is one.
    pub(crate) fn next_steering(&self, now: Time) -> Option<Time> {
        let moments = self
            .steering
            .values()
            .flat_map(|it| [it.renewed + RENEWAL, it.renewed + ABANDONED_AFTER]);
        moments.filter(|at| *at > now).min()
    }
}
