//! What has happened and what image runs are at, which no plan depends on.

use std::fmt::Display;

use k8s_openapi::api::core::v1::ConfigMap;
use serde::Serialize;
use serde_json::{Value, json};
use sexton_core::history::History;
use sexton_core::image::Run;
use sexton_core::time::Time;

use crate::report::Drain;
use crate::resource::image_run;
use crate::state::Stored;

/// What `explain`, `forecast` and the dashboard show beside plans.
#[derive(Debug, Clone, Default)]
pub struct Records {
    pub history: History,
    /// The image runs, without their lists of nodes and images.
    pub image_runs: Vec<Run>,
    /// Who holds Sexton's Leases and renews them. `None` if that cannot be told.
    pub leaders: Option<Vec<Leader>>,
    /// What a namespace's report says of the nodes under its pods.
    pub drains: Vec<Drain>,
    /// When that report was written, if the cluster's policies are taken from it.
    pub reported: Option<Time>,
    pub gaps: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Leader {
    pub lease: String,
    pub identity: String,
    pub since: Option<Time>,
    pub renewed: Time,
}

impl Records {
    pub const HISTORY: &str = "the history";

    pub fn add_gap(&mut self, what: &str, cause: impl Display) {
        self.gaps.push(format!("cannot read {what}: {cause}"));
    }

    /// Why that could not be read, if it could not.
    pub fn gap_in(&self, what: &str) -> Option<&str> {
        let start = format!("cannot read {what}: ");
        self.gaps.iter().map(String::as_str).find(|gap| gap.starts_with(&start))
    }

    pub fn take_history(&mut self, config_map: &ConfigMap) {
        match History::from_config_map(config_map) {
            Ok(history) => self.history = history,
            Err(error) => self.add_gap(Self::HISTORY, error),
        }
    }

    pub fn take_run(&mut self, object: &Value) {
        match image_run::decode(object) {
            Ok(mut run) => {
                (run.status.nodes, run.status.images) = Default::default();
                self.image_runs.retain(|it| it.name != run.name);
                self.image_runs.push(run);
            }
            Err(error) => {
                self.add_gap(&format!("the ImageRun {}", object["metadata"]["name"]), error)
            }
        }
    }

    pub(super) fn items(&self, state_namespace: &str) -> Vec<Value> {
        let history = self
            .history
            .removals()
            .next()
            .map(|_| json!(self.history.to_config_map(state_namespace)));
        history
            .into_iter()
            .chain(self.image_runs.iter().map(|run| image_run::encode(run, "")))
            .collect()
    }
}
