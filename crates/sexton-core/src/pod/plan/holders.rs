//! The removals in progress that a budget counts: those charged to it, those that began before it
//! had its name, scope or groups, and those of other tools.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Inputs;
use super::accounts::group_of;
use crate::budget::{Budget, GroupBy, Target, is_grouped_as};
use crate::model::{Cluster, Pod};
use crate::pod::ledger::Slot;
use crate::text::Text;
use crate::time::Time;

#[derive(Debug, Clone)]
pub struct Holding<'a> {
    pub slot: &'a Slot,
    /// Its group. `None` if that cannot be told, and then it counts in every group.
    pub group: Option<Text>,
    /// The group's size as the removal began, if that is on record.
    pub(super) size: Option<u32>,
    /// The slot names this budget and group, so its end wakes whoever waits for them.
    pub(super) is_charged: bool,
}

/// Every open slot that the budget selects, or might.
pub fn holdings<'a>(budget: &Budget, inputs: Inputs<'a>) -> Vec<Holding<'a>> {
    let (cluster, mut holdings) = (inputs.cluster, Vec::new());
    let mut known = HashMap::new();
    for slot in inputs.ledger.into_iter().flat_map(crate::pod::ledger::Ledger::slots) {
        let before = holdings.len();
        let charges = slot.charges.iter().filter(|it| {
            it.account.budget == budget.name
                && is_grouped_as(budget, &it.account.group, Some(cluster))
        });
        holdings.extend(charges.map(|it| Holding {
            slot,
            group: Some(it.account.group.clone()),
            size: it.size,
            is_charged: true,
        }));
        if holdings.len() > before
            || !budget.targets(Target::Pods)
            || !budget.scope.covers_namespace(&slot.workload.namespace)
        {
            continue;
        }
        let groups = if let Some(pod) = cluster.pod(&slot.key()).filter(|it| it.uid == slot.uid) {
            group_of(budget, pod, cluster).map(Some).into_iter().collect()
        } else {
            let likely = || groups_by_replicas(budget, slot, cluster);
            known.entry((slot.scale_unit(), &slot.node)).or_insert_with(likely).clone()
        };
        holdings.extend(groups.into_iter().map(|group| Holding {
            slot,
            group,
            size: None,
            is_charged: false,
        }));
    }
    holdings
}

/// The groups that a pod which has gone may have been in, going by its replicas.
fn groups_by_replicas(budget: &Budget, slot: &Slot, cluster: &Cluster) -> BTreeSet<Option<Text>> {
    let (replicas, workload) = (slot.replicas(cluster), &slot.workload);
    let goes_by_node = match &budget.group_by {
        Some(GroupBy::Node) => true,
        Some(GroupBy::Label(key)) => replicas.iter().any(|it| it.labels.get(key).is_none()),
        Some(GroupBy::Workload | GroupBy::Namespace) | None => false,
    };
    if replicas.is_empty() {
        return BTreeSet::from([match &budget.group_by {
            None => Some(Text::new()),
            Some(GroupBy::Workload) => Some(format!("{}/{workload}", workload.namespace).into()),
            Some(GroupBy::Namespace) => Some(workload.namespace.clone()),
            Some(GroupBy::Node) => slot.node.clone(),
            Some(GroupBy::Label(_)) => None,
        }]);
    }
    let mut seen = HashSet::new();
    let unlike = replicas.into_iter().filter(|pod| seen.insert(&pod.labels));
    let groups = unlike.filter_map(|pod| {
        let node = slot.node.clone().or_else(|| pod.node.clone());
        let group = group_of(budget, &Pod { node, ..Pod::clone(pod) }, cluster)?;
        Some((slot.node.is_some() || !goes_by_node).then_some(group))
    });
    let groups: BTreeSet<_> = groups.collect();
    if groups.contains(&None) { BTreeSet::from([None]) } else { groups }
}

/// The group of each pod that another tool is evicting, and the end of its grace period.
pub(super) fn evicted_by_others(budget: &Budget, inputs: Inputs<'_>) -> Vec<(Text, Time)> {
    let Inputs { cluster, ledger, now, .. } = inputs;
    let slots = ledger.map_or(&[][..], |it| it.slots());
    let others = cluster.disrupted().filter(|pod| slots.iter().all(|slot| slot.uid != pod.uid));
    let evicted = others.filter_map(|pod| {
        let deadline = pod.deletion_deadline.filter(|at| *at > now)?;
        Some((group_of(budget, pod, cluster)?, deadline))
    });
    evicted.collect()
}
