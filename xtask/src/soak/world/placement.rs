//! Changes to two of the balanced pool's nodes, after which their pods are misplaced.

use std::time::{Duration, Instant};

use lab::{Api, Error};
use serde_json::json;

use super::node_path;
use crate::soak::census::items;
use crate::soak::rules::{BALANCED, DEDICATED, DISK, Pool, SHOP};

const SHORTEST_TURN: Duration = Duration::from_secs(30);

pub(super) struct Placement {
    turns: usize,
    since: Option<Instant>,
    /// The node that no pod should be on.
    closed: Option<String>,
}

impl Placement {
    pub(super) fn new() -> Self {
        Self { turns: 0, since: None, closed: None }
    }

    /// One node loses its label, and gets it back once its pods have gone. Then another has a taint.
    pub(super) fn step(&mut self, api: &Api) -> Result<(), Error> {
        if self.since.is_some_and(|it| it.elapsed() < SHORTEST_TURN) {
            return Ok(());
        }
        if let Some(node) = &self.closed {
            let query =
                format!("labelSelector=app%3D{}&fieldSelector=spec.nodeName%3D{node}", BALANCED.0);
            if items(&api.get(&format!("/api/v1/namespaces/{SHOP}/pods?{query}"))?).count() > 0 {
                return Ok(());
            }
        }
        let nodes = Pool::Balanced.nodes();
        let (node, patch) = match self.turns % 4 {
            0 => (&nodes[0], json!({"metadata": {"labels": {DISK: null}}})),
            1 => (&nodes[0], json!({"metadata": {"labels": {DISK: "fast"}}})),
            2 => (
                &nodes[1],
                json!({"spec": {"taints": [{"key": DEDICATED, "effect": "NoSchedule"}]}}),
            ),
            _ => (&nodes[1], json!({"spec": {"taints": null}})),
        };
        api.merge_patch(&node_path(node), &patch)?;
        self.closed = self.turns.is_multiple_of(2).then(|| node.clone());
        (self.turns, self.since) = (self.turns + 1, Some(Instant::now()));
        Ok(())
    }
}
