//! Keeps the record of since when each node's pods have been the same.

use std::collections::HashSet;

use sexton_core::node::NodeClocks;
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::time::Instant;

use crate::Api;
use crate::state::saver::{Saved, Saver};

impl Saved for NodeClocks {
    const FAILURE: &str = "cannot write the nodes' clocks, so a restart would lose them";
    const BYTES_PER_SECOND: u64 = 20_000;
}

pub(super) struct NodeClockStore {
    pub(super) clocks: NodeClocks,
    pub(super) saver: Saver<NodeClocks>,
    dry_run: bool,
    /// Another replica may have kept the record since this one last did.
    pub(super) is_loaded: bool,
    /// The nodes whose pods have changed since the latest plan's copy was made.
    pub(super) disturbed: HashSet<Text>,
}

impl NodeClockStore {
    pub(super) fn new(api: &Api, namespace: &str, dry_run: bool) -> Self {
        Self {
            clocks: NodeClocks::default(),
            saver: Saver::new(api, namespace),
            dry_run,
            is_loaded: false,
            disturbed: HashSet::new(),
        }
    }

    pub(super) async fn load(&mut self, now: Time) {
        if !std::mem::replace(&mut self.is_loaded, true) {
            let loaded = self.saver.load().await.inspect_err(|error| {
                tracing::warn!(%error, "cannot read the nodes' clocks, so they start afresh");
            });
            self.clocks = loaded.unwrap_or_default().trusted_at(now);
        }
    }

    pub(super) fn disturb(&mut self, node: Text) {
        if self.clocks.forget(&node) {
            self.touch();
        }
        self.disturbed.insert(node);
    }

    /// Takes the clocks as a plan reviewed them, but for what has happened meanwhile.
    pub(super) fn adopt(&mut self, mut reviewed: NodeClocks) {
        for node in &self.disturbed {
            reviewed.forget(node);
        }
        if reviewed != self.clocks {
            self.clocks = reviewed;
            self.touch();
        }
    }

    pub(super) fn touch(&mut self) {
        if self.is_loaded && !self.dry_run {
            self.saver.pace.touch();
        }
    }

    /// Not before it has been read, since that would overwrite what another replica has seen.
    pub(super) fn due(&self) -> Option<Instant> {
        self.saver.due().filter(|_| self.is_loaded)
    }

    pub(super) fn save(&mut self) {
        let clocks = self.clocks.clone();
        self.saver.save(move |_| clocks.clone());
    }
}
