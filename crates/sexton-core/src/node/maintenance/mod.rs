//! Nodes that are to come back: what is recorded as they go, how far each has got, and what its conditions say.

pub(super) mod conditions;
pub(super) mod standing;

use super::ledger::absence::{RebootRecord, Workloads};
use super::plan::context::NodeContext;
use super::{Absence, NodePolicy, Provider, Reason};
use crate::model::Node;

impl NodeContext<'_> {
    /// What the ledger is to have of a node that goes for this reason.
    pub(crate) fn absence(&self, node: &Node, policy: &NodePolicy, reason: Reason) -> Absence {
        let ready = self.pods_on(node).iter().filter(|pod| pod.is_ready());
        let reboot = (*policy.provider_for(reason) == Provider::Agent).then(|| RebootRecord {
            boot_id: node.boot_id.clone(),
            timeout_seconds: policy.reboot.timeout.seconds_rounded_up(),
            pause_seconds: policy.reboot.pause.seconds_rounded_up(),
            workloads: Workloads::of(ready.map(|pod| self.inputs.pods.cluster.scale_unit_of(pod))),
        });
        let maintenance = policy.maintenance.as_ref();
        Absence {
            until: maintenance.and_then(|it| it.end(self.now)),
            purpose: maintenance.map(|it| it.purpose.clone()).unwrap_or_default(),
            reboot,
        }
    }
}
