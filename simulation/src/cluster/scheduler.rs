//! The scheduler. It binds a pod to any node that is open and has room.

use serde_json::json;

use super::{Pass, condition};
use crate::time::SECOND;

impl Pass<'_> {
    pub(super) fn schedule(&mut self) {
        let view = self.view;
        let mut has_bound = false;
        for pod in view.pods.all().filter(|it| it.node.is_empty() && it.is_active()) {
            let nodes = view.nodes.all().filter(|node| {
                node.is_open()
                    && pod.pinned_to.as_ref().is_none_or(|it| it == node.name())
                    && view.room(node.name(), |_| true) >= pod.millicores
            });
            match self.cluster.dice.pick(nodes) {
                // One at a time, since the view does not have the last one's pod.
                Some(node) if !has_bound && self.after("bind", &pod.uid, 0..=SECOND) => {
                    let status =
                        json!({"conditions": [condition("PodScheduled", "True", self.now)]});
                    self.server.patch(
                        &pod.key,
                        json!({"spec": {"nodeName": node.name()}, "status": status}),
                    );
                    has_bound = true;
                }
                None if !pod.is_unschedulable => {
                    let mut refusal = condition("PodScheduled", "False", self.now);
                    refusal["reason"] = "Unschedulable".into();
                    self.server.set_condition(&pod.key, refusal);
                }
                _ => {}
            }
        }
    }
}
