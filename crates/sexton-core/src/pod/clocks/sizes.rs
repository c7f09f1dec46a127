//! How many pods a custom owner last had. Nothing else says that one of them is missing.

use serde::{Deserialize, Serialize};

use super::Clocks;
use crate::amount::count;
use crate::model::{Cluster, Pod, Workload};
use crate::pod::ledger::SLOT_TIMEOUT;
use crate::time::Time;

const MOST_SIZES: usize = 300;

/// A workload's size before it lost a pod.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Size {
    pub(super) workload: Workload,
    pub(crate) pods: u32,
    /// From then on, the workload is taken to have been scaled down.
    pub(crate) until: Time,
}

impl Clocks {
    /// Takes note of a pod that has changed or gone, as `cluster` already shows. Returns whether
    /// the record changed.
    pub fn observe_loss(&mut self, before: &Pod, cluster: &Cluster, now: Time) -> bool {
        if !before.is_active() || before.runs_once || !before.has_custom_owner() {
            return false;
        }
        if cluster.pod(&before.key()).is_some_and(|it| it.uid == before.uid && it.is_active()) {
            return false;
        }
        let workload = cluster.workload_of(before);
        let left = count(cluster.pods_of(&workload).iter().filter(|pod| pod.is_active()));
        // A loss below the size on record does not renew it, or a scale-down would never be believed.
        if self.size_of(&workload, now).is_some_and(|it| it.pods > left + 1) {
            return false;
        }
        self.sizes.retain(|it| it.until > now && it.workload != workload);
        self.sizes.push(Size { workload, pods: left + 1, until: now + SLOT_TIMEOUT });
        self.sizes.drain(..self.sizes.len().saturating_sub(MOST_SIZES));
        true
    }

    pub(crate) fn size_of(&self, workload: &Workload, now: Time) -> Option<&Size> {
        self.sizes.iter().find(|it| it.until > now && it.workload == *workload)
    }
}
