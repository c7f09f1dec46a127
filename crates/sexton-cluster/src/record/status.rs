//! The status of Sexton's resources, written in the background.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use sexton_api::API_VERSION;
use sexton_api::resource::Checked;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::Api;
use crate::client::paths::collection_path;
use crate::pace::Pace;

const PACE: Duration = Duration::from_secs(1);
/// It rests for this many times as long as the statuses took to work out.
const REST_PER_COST: u32 = 100;
const PACE_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub(crate) struct StatusWriter {
    api: Api,
    /// At most one round of writes, which gives whether they all succeeded.
    round: JoinSet<bool>,
    pace: Pace,
    /// The paths and the bodies of the next round.
    patches: Vec<(String, Value)>,
}

impl StatusWriter {
    pub(crate) fn new(api: &Api) -> Self {
        Self { api: api.clone(), round: JoinSet::new(), pace: Pace::default(), patches: Vec::new() }
    }

    pub(crate) fn touch(&mut self) {
        self.pace.touch();
    }

    /// When the next round may start, if one is needed.
    pub(crate) fn due(&self) -> Option<Instant> {
        self.pace.due().filter(|_| self.round.is_empty())
    }

    /// What calls for a round from now on is for the next.
    pub(crate) fn begin(&mut self) {
        self.pace.begin();
        self.patches.clear();
    }

    /// Adds a status to the next round, if it differs from the one that its resource carries.
    pub(crate) fn add(&mut self, Checked { identity, object, .. }: &Checked, status: &Value) {
        if !is_stored_as(status, &object["status"]) {
            let path =
                collection_path(API_VERSION, identity.namespace.as_deref(), identity.kind.plural());
            let patch = json!({"metadata": {"uid": object["metadata"]["uid"]}, "status": status});
            self.patches.push((format!("{path}/{}/status", identity.name), patch));
        }
    }

    /// Writes those that have been added, which `took` so long to work out.
    pub(crate) fn write(&mut self, took: Duration) {
        let patches = std::mem::take(&mut self.patches);
        self.pace.rest(PACE.max(took * REST_PER_COST).min(PACE_AFTER_FAILURE));
        if patches.is_empty() {
            return;
        }
        let api = self.api.clone();
        self.round.spawn(async move {
            let mut all_written = true;
            for (path, patch) in patches {
                match api.write_unread(Method::PATCH, &path, &patch).await {
                    Err(error) if error.code() != Some(404) => {
                        tracing::warn!(%error, "cannot write a status");
                        all_written = false;
                    }
                    _ => {}
                }
            }
            all_written
        });
    }

    /// Waits for the round in progress. `None` if there is none.
    pub(crate) async fn finished(&mut self) -> Option<()> {
        if !self.round.join_next().await?.unwrap_or(false) {
            self.pace.touch();
            self.pace.rest(PACE_AFTER_FAILURE);
        }
        Some(())
    }
}

/// A null in a merge patch is stored as no key at all.
fn is_stored_as(status: &Value, stored: &Value) -> bool {
    status.as_object().into_iter().flatten().all(|(key, value)| stored[key] == *value)
}
