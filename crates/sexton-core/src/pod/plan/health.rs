//! How much of a workload is up, as a whole and among the pods that can stand in for each other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Inputs;
use crate::amount::count;
use crate::fit::is_taken_by_another;
use crate::model::{Cluster, Pdb, Pod, Workload};
use crate::pod::ledger::Slot;
use crate::pod::policy::Action;
use crate::text::Text;
use crate::time::Time;

/// Some pods' state, counting the removals that are in progress as done.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Health {
    pub(super) desired: u32,
    /// Ready pods, whether or not they are about to go.
    pub(super) ready: u32,
    /// Ready pods that are not about to go.
    pub(super) serving: u32,
    pub(super) down: u32,
    /// Removals in progress, and pods that are terminating without one.
    pub(super) going: u32,
    /// Removals of Ready pods that are in progress.
    pub(super) taken: u32,
    pub(super) restarting: bool,
}

/// The replicas of some of a workload's pods, where those are not all of them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Part {
    ScaleUnit(Workload),
    Role(u64),
}

/// The health of a workload, and of each of its parts.
#[derive(Debug, Clone)]
pub(super) struct WorkloadHealth {
    workload: Workload,
    pub(super) whole: Health,
    parts: HashMap<Part, Health>,
    /// When a pod that is missing stops counting as down.
    pub(super) changes: Option<Time>,
    /// The pods that are still Ready, while something other than Sexton is taking them down.
    pub(super) doomed: HashSet<Text>,
}

impl Part {
    fn of(pod: &Pod, workload: &Workload, cluster: &Cluster) -> Option<Self> {
        if cluster.owner(workload).is_some_and(|it| it.rollout.is_some()) {
            return None;
        }
        match cluster.scale_unit_of(pod) {
            scale_unit if scale_unit != *workload => Some(Self::ScaleUnit(scale_unit)),
            _ => pod.has_custom_owner().then(|| Self::Role(pod.role())),
        }
    }
}

impl Health {
    fn of(
        pods: &[&Arc<Pod>],
        slots: &[&Slot],
        doomed: &HashSet<Text>,
        desired: Option<u32>,
    ) -> Self {
        let reserved: HashSet<_> = slots.iter().map(|slot| &slot.uid).collect();
        let (mut live, mut leaving, mut unbidden, mut ready, mut serving) = (0, 0, 0, 0, 0);
        for pod in pods.iter().filter(|pod| !pod.is_dead()) {
            let is_reserved = reserved.contains(&pod.uid);
            *(if pod.is_terminating() { &mut leaving } else { &mut live }) += 1;
            unbidden += u32::from(pod.is_terminating() && !is_reserved);
            ready += u32::from(pod.is_ready());
            serving += u32::from(pod.is_ready() && !is_reserved && !doomed.contains(&pod.uid));
        }
        let taken = count(slots.iter().filter(|slot| slot.was_ready));
        // Each is a lower bound, from evidence that the others may not have caught up with.
        let short = desired.map_or(leaving, |desired| desired.saturating_sub(serving));
        // A member is waited for even if it was not Ready, and the workload has been scaled down since.
        let are_members = pods.iter().all(|pod| pod.has_an_identity());
        let awaited = if are_members { count(slots.iter()) } else { taken };
        Self {
            // A workload with no stated size does not shrink by the removals that are in progress.
            desired: desired
                .unwrap_or_else(|| slots.iter().map(|slot| slot.ready_before).fold(live, u32::max)),
            ready,
            serving,
            down: short.max(live - serving).max(awaited),
            going: count(slots.iter()) + unbidden,
            taken,
            restarting: slots.iter().any(|slot| slot.action == Action::Restart),
        }
    }

    fn lose(&mut self, pod: &Pod) {
        self.going += 1;
        if pod.is_ready() {
            self.serving = self.serving.saturating_sub(1);
            (self.down, self.taken) = (self.down.saturating_add(1), self.taken + 1);
        }
    }
}

impl WorkloadHealth {
    pub(super) fn of(workload: &Workload, inputs: Inputs<'_>) -> Self {
        let Inputs { cluster, ledger, clocks, now, .. } = inputs;
        let slots: Vec<_> = ledger.into_iter().flat_map(|it| it.slots_of(workload)).collect();
        let (pods, desired) = (cluster.pods_of(workload), cluster.desired(workload));
        let is_doomed = |pod: &&&Arc<Pod>| {
            is_taken_by_another(pod, inputs.fleet) && slots.iter().all(|it| it.uid != pod.uid)
        };
        let doomed = pods.iter().filter(is_doomed).map(|pod| pod.uid.clone()).collect();
        let mut whole = Health::of(&pods, &slots, &doomed, desired);
        let mut members: HashMap<Part, Vec<_>> = HashMap::new();
        for pod in pods.iter().filter(|pod| !pod.is_dead()) {
            if let Some(part) = Part::of(pod, workload, cluster) {
                members.entry(part).or_default().push(*pod);
            }
        }
        let (mut changes, mut gone) = (None, HashSet::new());
        if members.keys().any(|it| matches!(it, Part::Role(_))) {
            let last_seen = clocks.size_of(workload, now);
            let short = last_seen.map_or(0, |it| it.pods.saturating_sub(whole.serving));
            whole.down = whole.down.max(short).max(down_by_pdbs(&pods, cluster));
            changes = last_seen.map(|it| it.until);
            gone.extend(slots.iter().map(|slot| &slot.uid));
            for pod in pods.iter().filter(|pod| !pod.is_dead()) {
                gone.remove(&pod.uid);
            }
        }
        let parts = members.into_iter().map(|(part, pods)| {
            let health = match &part {
                Part::ScaleUnit(scale_unit) => {
                    let own: Vec<_> =
                        slots.iter().copied().filter(|it| it.is_of(scale_unit)).collect();
                    Health::of(&pods, &own, &doomed, cluster.desired(scale_unit))
                }
                Part::Role(_) => {
                    // A pod that has gone may have had any role.
                    let is_own = |slot: &&Slot| {
                        gone.contains(&slot.uid) || pods.iter().any(|pod| pod.uid == slot.uid)
                    };
                    let own: Vec<_> = slots.iter().copied().filter(is_own).collect();
                    Health {
                        desired: count(pods.iter().filter(|it| it.is_active())),
                        ..Health::of(&pods, &own, &doomed, None)
                    }
                }
            };
            (part, health)
        });
        let parts = parts.collect();
        Self { workload: workload.clone(), whole, parts, changes, doomed }
    }

    /// Of the pods that can stand in for this one, itself included.
    pub(super) fn replicas(&self, pod: &Pod, cluster: &Cluster) -> Health {
        let part = Part::of(pod, &self.workload, cluster);
        part.and_then(|part| self.parts.get(&part).copied()).unwrap_or(self.whole)
    }

    pub(super) fn scale_unit(&self, scale_unit: &Workload) -> Health {
        self.parts.get(&Part::ScaleUnit(scale_unit.clone())).copied().unwrap_or(self.whole)
    }

    /// Counts one more removal, as its slot will.
    pub(super) fn lose(&mut self, pod: &Pod, action: Action, cluster: &Cluster) {
        let part = Part::of(pod, &self.workload, cluster);
        for health in
            part.and_then(|it| self.parts.get_mut(&it)).into_iter().chain([&mut self.whole])
        {
            health.lose(pod);
            health.restarting |= action == Action::Restart;
        }
    }
}

/// How many pods the PodDisruptionBudgets over these expect, and do not find healthy.
fn down_by_pdbs(pods: &[&Arc<Pod>], cluster: &Cluster) -> u32 {
    let all = pods.iter().flat_map(|pod| cluster.pdbs_selecting(pod));
    let pdbs: HashMap<_, &Pdb> = all.map(|pdb| (&pdb.name, pdb)).collect();
    let down = pdbs.into_values().map(|pdb| {
        // With a plain `minAvailable` it expects every pod that it selects, finished or not.
        let dead = count(pods.iter().filter(|pod| pod.is_dead() && pdb.selects(pod)));
        pdb.expected_pods.saturating_sub(pdb.current_healthy).saturating_sub(dead)
    });
    down.max().unwrap_or(0)
}
