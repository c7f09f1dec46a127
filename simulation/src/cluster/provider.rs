//! What replaces nodes: Cluster API, or a group that keeps its size when a Node is deleted.

use fixtures::server::Key;
use serde_json::{Value, json};

use super::Pass;
use super::layout::{MOST_NODES, POOL, machine};
use crate::scenario::Provider;
use crate::time::{MINUTE, SECOND};
use crate::timeline::count;

const LEAST_NODES: i64 = 2;

impl Pass<'_> {
    pub(super) fn tend_machines(&mut self) {
        match self.cluster.provider {
            Provider::DeleteNode => self.tend_a_plain_group(),
            Provider::ClusterApi => self.tend_cluster_api(),
        }
    }

    /// Whether someone adds a node now, as they do when pods have waited for long.
    fn grows(&mut self, size: i64) -> bool {
        let is_waiting =
            self.view.pods.all().any(|it| it.is_unschedulable && it.pinned_to.is_none());
        (is_waiting || size < LEAST_NODES)
            && size < count(0..MOST_NODES)
            && self.after("grow", POOL, 3 * MINUTE..=10 * MINUTE)
    }

    fn tend_a_plain_group(&mut self) {
        self.cluster.size += i64::from(self.grows(self.cluster.size));
        let nodes = count(self.view.nodes.all().filter(|it| it.pool == POOL));
        if nodes < self.cluster.size && self.after("join", POOL, 10 * SECOND..=2 * MINUTE) {
            let name = self.cluster.name(POOL);
            self.server.create(self.cluster.node(&name, self.now));
        }
    }

    fn tend_cluster_api(&mut self) {
        let (view, group) = (self.view, self.view.groups.get(POOL).unwrap());
        let staying = view.machines.all().filter(|it| !it.is_deleted);
        if self.grows(group.replicas) {
            self.server.patch(&group.key, json!({"spec": {"replicas": group.replicas + 1}}));
        } else if count(staying.clone()) < group.replicas {
            let mut new = machine(&self.cluster.name(POOL), self.now);
            new["status"] = json!({});
            self.server.create(new);
        } else if count(staying.clone()) > group.replicas {
            let next = staying.min_by_key(|it| (!it.is_marked, it.created)).unwrap();
            self.server.delete(&next.key, &Value::Null);
        } else {
            self.set_status(
                &group.key,
                &group.status,
                json!({"observedGeneration": group.generation}),
            );
        }
        for machine in view.machines.all() {
            let (key, name) = (&machine.key, machine.key.name.trim_start_matches("m-"));
            if machine.is_deleted {
                if self.after("terminate", name, 2 * SECOND..=MINUTE) {
                    self.server.remove(&Key::new("nodes", "", name));
                    self.server.remove(key);
                }
            } else if machine.node.is_none() {
                // A few take so long that their launch is given up.
                let longest = if machine.created % 11 == 0 { 30 * MINUTE } else { 2 * MINUTE };
                if self.after("join", name, 10 * SECOND..=longest) {
                    self.server.create(self.cluster.node(name, self.now));
                    self.server.patch(key, json!({"status": {"nodeRef": {"name": name}}}));
                }
            }
        }
    }
}
