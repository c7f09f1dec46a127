//! Keeps the record of since when each node's pods have been the same.

use std::time::Duration;

use sexton_core::node::NodeClocks;
use tokio::time::Instant;

use crate::Api;
use crate::state::store::{Store, StoreError};

const PACE: Duration = Duration::from_secs(1);
/// A large record is written less often.
const PACE_PER_NODE: Duration = Duration::from_millis(5);
const PACE_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub(super) struct NodeClockStore {
    pub(super) clocks: NodeClocks,
    store: Store<NodeClocks>,
    dry_run: bool,
    /// Another replica may have kept the record since this one last did.
    pub(super) is_loaded: bool,
    not_before: Instant,
}

impl NodeClockStore {
    pub(super) fn new(api: &Api, namespace: &str, dry_run: bool) -> Self {
        let (clocks, store) = (NodeClocks::default(), Store::new(api, namespace));
        Self { clocks, store, dry_run, is_loaded: false, not_before: Instant::now() }
    }

    pub(super) async fn load(&mut self) {
        if std::mem::replace(&mut self.is_loaded, true) {
            return;
        }
        if let Err(error) = self.store.load().await {
            tracing::warn!(%error, "cannot read the nodes' clocks, so they start afresh");
        }
        self.clocks = self.store.value().clone().trusted_at(crate::now());
    }

    /// When the next write may start, if one is needed.
    pub(super) fn due(&self) -> Option<Instant> {
        let is_kept = self.clocks.renewal().is_some() && !self.dry_run;
        (is_kept && self.clocks != *self.store.value()).then_some(self.not_before)
    }

    pub(super) async fn save(&mut self, nodes: usize) {
        let written = match self.store.save(self.clocks.clone()).await {
            Err(StoreError::Conflict) => self.store.load().await,
            written => written,
        };
        let mut pace = PACE + PACE_PER_NODE * nodes.try_into().unwrap_or(0);
        if let Err(error) = written {
            tracing::warn!(%error, "cannot write the nodes' clocks, so a restart would lose them");
            pace = PACE_AFTER_FAILURE;
        }
        self.not_before = Instant::now() + pace;
    }
}
