//! What is worked out once for a whole workload or namespace.

use std::collections::{HashMap, HashSet};

use super::Inputs;
use super::accounts::group_of;
use super::health::WorkloadHealth;
use crate::budget::BudgetMembership;
use crate::model::{Cluster, Pod, PodKey, Workload};
use crate::pod::policy::PodPolicy;
use crate::text::Text;
use crate::time::Time;

pub(super) type Kept = (Text, Option<Time>);

#[derive(Default)]
pub(crate) struct Counts {
    health: HashMap<Workload, WorkloadHealth>,
    has_live_pods: HashMap<Workload, bool>,
    /// By namespace: the indexes of the budgets that may select its pods.
    budgets: HashMap<Text, Vec<usize>>,
    restarts: HashMap<Workload, Box<[BudgetMembership]>>,
    /// The first two pods of a workload that a policy's restart must not replace, and until when.
    pub(super) kept: HashMap<(Option<*const PodPolicy>, Workload), Vec<Kept>>,
    pub(super) newest_dead: HashMap<(*const PodPolicy, Workload), HashSet<Text>>,
}

impl Counts {
    /// The pod's place in each budget that selects it, or that might.
    pub(super) fn memberships(&mut self, pod: &Pod, inputs: Inputs<'_>) -> Vec<BudgetMembership> {
        let budgets = inputs.budgets.unwrap_or_default();
        let near = || {
            (0..budgets.len())
                .filter(|it| budgets[*it].scope.covers_namespace(&pod.namespace))
                .collect()
        };
        let near = self
            .budgets
            .entry(pod.namespace.clone())
            .or_insert_with(near)
            .iter()
            .map(|it| (*it, &budgets[*it]));
        near.filter_map(|(index, budget)| {
            Some(BudgetMembership::new(index, budget, group_of(budget, pod, inputs.cluster)?))
        })
        .collect()
    }

    /// A restart replaces every live pod of a workload, so it takes all of their places.
    pub(super) fn memberships_of_workload(
        &mut self,
        workload: &Workload,
        inputs: Inputs<'_>,
    ) -> Box<[BudgetMembership]> {
        if let Some(known) = self.restarts.get(workload) {
            return known.clone();
        }
        let live = inputs.cluster.pods_under(workload).into_iter().filter(|pod| pod.is_active());
        let mut all: Vec<_> = live.flat_map(|pod| self.memberships(pod, inputs)).collect();
        all.sort_by_key(|member| (member.index, member.account.group.clone()));
        all.dedup_by_key(|member| (member.index, member.account.group.clone()));
        self.restarts.entry(workload.clone()).or_insert(all.into()).clone()
    }

    pub(super) fn health(&mut self, workload: &Workload, inputs: Inputs<'_>) -> &WorkloadHealth {
        self.health.entry(workload.clone()).or_insert_with(|| WorkloadHealth::of(workload, inputs))
    }

    /// The pod's direct owner, if that is or has a pod which has not finished.
    pub(super) fn owner_at_work(&mut self, pod: &Pod, cluster: &Cluster) -> Option<Workload> {
        let owner = cluster.owners_of(pod).next()?;
        let itself = || {
            cluster
                .pod(&PodKey { namespace: owner.namespace.clone(), name: owner.name.clone() })
                .filter(|_| owner.kind == "Pod")
        };
        let look =
            || cluster.pods_under(&owner).into_iter().chain(itself()).any(|it| !it.is_dead());
        self.has_live_pods.entry(owner.clone()).or_insert_with(look).then_some(owner)
    }
}
