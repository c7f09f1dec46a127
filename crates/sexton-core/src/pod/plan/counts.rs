//! What is worked out once for a whole workload.

use std::collections::{HashMap, HashSet};

use super::Inputs;
use super::health::WorkloadHealth;
use crate::model::{Cluster, Pod, PodKey, Workload};
use crate::pod::policy::PodPolicy;
use crate::text::Text;

#[derive(Default)]
pub(crate) struct Counts {
    health: HashMap<Workload, WorkloadHealth>,
    has_live_pods: HashMap<Workload, bool>,
    pub(super) newest_dead: HashMap<(*const PodPolicy, Workload), HashSet<Text>>,
}

impl Counts {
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
