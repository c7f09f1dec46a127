//! The pauses that hold for this process: those beside its ledger, and the whole cluster's.

use serde_json::Value;
use sexton_api::state::pauses_in;
use sexton_core::pause::{Pause, Pauses};
use sexton_core::pod::ledger::Ledger;

use crate::state::ledger_store::LedgerStore;
use crate::watch::{Change, Item, Update};
use crate::{ApiError, View, freshness};

pub(super) struct PauseWatch {
    needs_the_clusters: bool,
    of_the_cluster: Pauses,
    /// What the list in progress has found.
    listed: Option<Box<Value>>,
    /// Why the watch of the ledger is down, and that of the cluster's pause.
    ledger_fault: Option<ApiError>,
    cluster_fault: Option<ApiError>,
    /// All that are stored, expired or not.
    stored: Pauses,
    /// Those in force as one, or why a pause could be set without this process knowing.
    state: Result<Option<Pause>, String>,
}

fn follow_fault(fault: &mut Option<ApiError>, update: &Update) {
    match update {
        Update::Listing | Update::Page(_) => {}
        Update::Lost(error) => *fault = Some(error.clone()),
        Update::Listed { .. } | Update::Changed { .. } => *fault = None,
    }
}

impl PauseWatch {
    pub(super) fn new(view: &View) -> Self {
        Self {
            needs_the_clusters: view.needs_the_clusters_pause(),
            of_the_cluster: Pauses::default(),
            listed: None,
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

    pub(super) fn note_the_ledgers(&mut self, update: &Update) {
        follow_fault(&mut self.ledger_fault, update);
    }

    /// If the cluster's ConfigMap is deleted, what it held stays until there is another.
    pub(super) fn apply_the_clusters(&mut self, update: Update) {
        follow_fault(&mut self.cluster_fault, &update);
        let config_map = |item| if let Item::ConfigMap(it) = item { Some(it) } else { None };
        let current = match update {
            Update::Listing => return self.listed = None,
            Update::Page(items) => return self.listed = items.into_iter().find_map(config_map),
            Update::Lost(_) => return,
            Update::Listed { .. } => self.listed.take(),
            Update::Changed { change: Change::Stored(item), .. } => config_map(item),
            Update::Changed { change: Change::Deleted(_), .. } => None,
        };
        if let Some(config_map) = current {
            self.of_the_cluster = pauses_in(&config_map);
        } else if self.of_the_cluster.at(crate::now()).merged().is_some() {
            tracing::warn!("the cluster's pause was deleted, and holds until `sexton resume`");
        }
    }

    /// Works out what holds now.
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
        let state = fault.map_or_else(|| Ok(self.stored.at(crate::now()).merged()), Err);
        if std::mem::replace(&mut self.state, state) != self.state {
            freshness::outdate();
        }
    }
}
