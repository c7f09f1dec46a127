//! The pauses that hold for this process: those beside its ledger, and the whole cluster's.

use sexton_api::state::pauses_in;
use sexton_core::pause::{Pause, Pauses};
use sexton_core::pod::ledger::Ledger;

use crate::state::ledger_store::LedgerStore;
use crate::watch::ConfigMapUpdate;
use crate::{Api, ApiError, View};

pub(super) struct PauseWatch {
    api: Api,
    needs_the_clusters: bool,
    of_the_cluster: Pauses,
    /// Why the watch of the ledger is down, and that of the cluster's pause.
    pub(super) ledger_fault: Option<ApiError>,
    cluster_fault: Option<ApiError>,
    /// All that are stored, expired or not.
    stored: Pauses,
    /// Those in force as one, or why a pause could be set without this process knowing.
    state: Result<Option<Pause>, String>,
}

impl PauseWatch {
    pub(super) fn new(api: &Api, view: &View) -> Self {
        Self {
            api: api.clone(),
            needs_the_clusters: view.needs_the_clusters_pause(),
            of_the_cluster: Pauses::default(),
            ledger_fault: None,
            cluster_fault: None,
            stored: Pauses::default(),
            state: Ok(None),
        }
    }

    pub(super) fn in_force(&self) -> Result<Option<&Pause>, &str> {
        self.state.as_ref().map(Option::as_ref).map_err(String::as_str)
    }

    pub(super) fn stored(&self) -> &Pauses {
        &self.stored
    }

    /// If the cluster's ConfigMap is deleted, what it held stays until there is another.
    pub(super) fn apply_the_clusters(&mut self, update: ConfigMapUpdate) {
        self.cluster_fault = update.as_ref().err().cloned();
        let Ok((current, _)) = update else { return };
        if let Some(config_map) = current {
            self.of_the_cluster = pauses_in(&config_map);
        } else if self.of_the_cluster.at(self.api.clock.now()).merged().is_some() {
            tracing::warn!("the cluster's pause was deleted, and holds until `sexton resume`");
        }
    }

    pub(super) fn follow(&mut self, ledger: &mut LedgerStore<Ledger>) {
        self.stored = ledger.pauses().and(self.of_the_cluster.all());
        let fault = match (&self.ledger_fault, &self.cluster_fault) {
            (Some(error), _) => Some(error.to_string()),
            // Without that right, `sexton pause` has only its ledger to find this process by.
            (None, Some(error)) if error.is_denied_or_absent() && !self.needs_the_clusters => {
                let is_missing = !ledger.insist();
                is_missing.then(|| ledger.value().err().unwrap_or("it is not written yet").into())
            }
            (None, Some(error)) => Some(format!("the cluster's pause cannot be read: {error}")),
            (None, None) => None,
        };
        let state = fault.map_or_else(|| Ok(self.stored.at(self.api.clock.now()).merged()), Err);
        if std::mem::replace(&mut self.state, state) != self.state {
            self.api.freshness.outdate();
        }
    }
}
