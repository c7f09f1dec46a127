//! What has happened and what image runs are at, which no plan depends on.

use serde_json::Value;
use sexton_core::history::History;
use sexton_core::image::Run;

use crate::image_run;
use crate::state::Stored;

/// What `explain`, `forecast` and the dashboard show beside plans.
#[derive(Debug, Default)]
pub struct Records {
    /// The latest removals.
    pub history: History,
    /// The image runs, without their lists of nodes and images.
    pub image_runs: Vec<Run>,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
}

impl Records {
    /// Takes the history's ConfigMap.
    pub fn take_history(&mut self, config_map: &Value) {
        match History::from_config_map(config_map) {
            Ok(history) => self.history = history,
            Err(error) => self.gaps.push(format!("cannot read the history: {error}")),
        }
    }

    /// Takes an ImageRun.
    pub fn take_run(&mut self, object: &Value) {
        match image_run::decode(object) {
            Ok(mut run) => {
                (run.status.nodes, run.status.images) = Default::default();
                self.image_runs.retain(|it| it.name != run.name);
                self.image_runs.push(run);
            }
            Err(error) => self
                .gaps
                .push(format!("cannot read the ImageRun {}: {error}", object["metadata"]["name"])),
        }
    }

    pub(super) fn items(&self, state_namespace: &str) -> Vec<Value> {
        let history =
            self.history.removals().next().map(|_| self.history.to_config_map(state_namespace));
        history
            .into_iter()
            .chain(self.image_runs.iter().map(|run| image_run::encode(run, "")))
            .collect()
    }
}
