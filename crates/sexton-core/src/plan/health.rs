use super::Inputs;
use crate::model::Workload;
use crate::policy::Action;

/// How much of a workload is up, counting the removals that are in progress as done.
#[derive(Debug, Clone, Copy)]
pub(super) struct Health {
    pub(super) desired: u32,
    /// Ready pods, whether or not they are about to go.
    pub(super) ready: u32,
    /// Ready pods that are not about to go.
    pub(super) serving: u32,
    pub(super) down: u32,
    pub(super) restarting: bool,
}

impl Health {
    pub(super) fn of(workload: &Workload, inputs: Inputs<'_>) -> Self {
        let slots: Vec<_> =
            inputs.ledger.into_iter().flat_map(|it| it.slots_of(workload)).collect();
        let (mut live, mut leaving, mut ready, mut serving) = (0, 0, 0, 0);
        for pod in inputs.cluster.pods_of(workload).into_iter().filter(|pod| !pod.is_dead()) {
            *(if pod.is_terminating() { &mut leaving } else { &mut live }) += 1;
            ready += u32::from(pod.is_ready());
            serving += u32::from(pod.is_ready() && slots.iter().all(|slot| slot.uid != pod.uid));
        }
        let held = slots.iter().map(|slot| u32::from(slot.was_ready)).sum();
        let desired = inputs.cluster.desired(workload);
        // Each is a lower bound, from evidence that the others may not have caught up with.
        let short = desired.map_or(leaving, |desired| desired.saturating_sub(serving));
        Self {
            // A workload with no stated size does not shrink by the removals that are in progress.
            desired: desired
                .unwrap_or_else(|| slots.iter().map(|slot| slot.ready_before).fold(live, u32::max)),
            ready,
            serving,
            down: short.max(live - serving).max(held),
            restarting: slots.iter().any(|slot| slot.action == Action::Restart),
        }
    }

    pub(super) fn lose_a_ready_pod(&mut self) {
        self.serving = self.serving.saturating_sub(1);
        self.down = self.down.saturating_add(1);
    }
}
