//! Another tool, which drains and removes the nodes that have its taint, and knows nothing of Sexton.

use serde_json::Value;

use super::Pass;
use crate::time::{MINUTE, SECOND};

impl Pass<'_> {
    pub(super) fn take_nodes_down(&mut self) {
        let view = self.view;
        for node in view.nodes.all().filter(|it| it.is_being_stopped()) {
            if self.after("take", &node.uid, MINUTE..=5 * MINUTE) {
                let machine =
                    view.machines.all().find(|it| it.node.as_deref() == Some(node.name()));
                self.server.delete(machine.map_or(&node.key, |it| &it.key), &Value::Null);
            }
            for pod in view.pods_on(node.name()).filter(|it| it.must_move()) {
                if self.after("evict", &pod.uid, 0..=MINUTE)
                    && self.server.evict(&pod.key, &Value::Null).is_err()
                {
                    self.after("evict", &pod.uid, 20 * SECOND..=MINUTE);
                }
            }
        }
    }
}
