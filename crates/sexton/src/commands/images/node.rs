//! Joins the sweep, which knows no API server, to the cluster.

use std::sync::Arc;

use sexton_cluster::{Api, ApiError, Clock, NodeView};
use sexton_core::image::{ImagePolicy, Sightings};
use sexton_images::{Bound, Cluster, Mode, OnNode};

use crate::failure::Failure;
use crate::output::messages;

pub(super) struct NodeInCluster {
    view: NodeView,
    clock: Clock,
    name: String,
    /// A preview does without what it has no right to read.
    skips_pause: bool,
}

fn is_forbidden<T>(answer: &Result<T, ApiError>) -> bool {
    answer.as_ref().is_err_and(|error| error.code() == Some(403))
}

impl NodeInCluster {
    pub(super) fn new(api: Api, name: &str, state_namespace: &str) -> Self {
        Self {
            clock: api.clock.clone(),
            view: NodeView::new(api, name, state_namespace),
            name: name.into(),
            skips_pause: false,
        }
    }

    /// Does what the controller does before it starts a worker: drops the policies that leave this
    /// node alone. Also returns what could not be read.
    pub(super) async fn survey(
        mut self,
        mode: Mode,
        policies: &mut Vec<Arc<ImagePolicy>>,
    ) -> Result<(OnNode<Self>, Vec<String>), Failure> {
        let mut unchecked = Vec::new();
        match self.view.node().await {
            Ok(node) => policies.retain(|policy| {
                let skip = policy.skips(&node, self.clock.now()).filter(|it| it.is_deliberate());
                skip.inspect(|why| {
                    messages::note(&format!("{} skips this node: {why}", policy.name))
                })
                .is_none()
            }),
            denied if mode == Mode::Plan && is_forbidden(&denied) => unchecked.push("nodes".into()),
            Err(error) => return Err(Failure::running(format!("cannot read the node: {error}"))),
        }
        self.skips_pause = mode == Mode::Plan && is_forbidden(&self.view.pause().await);
        unchecked.extend(self.skips_pause.then(|| sexton_api::snapshot::LEDGER.into()));
        let name = self.name.clone();
        Ok((OnNode { name, cluster: self, just_used: Vec::new(), is_in_a_pod: false }, unchecked))
    }
}

impl Cluster for NodeInCluster {
    async fn look(&self) -> Result<Bound, String> {
        let pause = if self.skips_pause { Ok(None) } else { self.view.pause().await };
        let pause = pause.map_err(|error| format!("cannot read the pause: {error}"))?;
        let pods = self
            .view
            .pods()
            .await
            .map_err(|error| format!("cannot list the node's pods: {error}"))?;
        Ok(Bound { pods, pause })
    }

    async fn sightings(&self) -> Result<Sightings, String> {
        self.view.sightings().await
    }
}
