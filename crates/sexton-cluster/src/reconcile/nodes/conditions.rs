//! Writing the Node conditions of maintenance. They only inform, so no drain waits for one.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::json;
use sexton_core::node::ConditionChange;
use sexton_core::text::Text;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::client::unless_gone;
use crate::gate::marking::change_conditions;
use crate::{Api, ApiError};

const MOST_AT_ONCE: usize = 8;
/// Time for the watch to show a write.
const REST: Duration = Duration::from_millis(300);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub(super) struct ConditionWriter {
    api: Api,
    tasks: JoinSet<(Text, Result<(), ApiError>)>,
    /// By node: when it is free for another write, or `None` while one is under way.
    busy: HashMap<Text, Option<Instant>>,
    failed: Option<Instant>,
}

impl ConditionWriter {
    pub(super) fn new(api: &Api) -> Self {
        Self { api: api.clone(), tasks: JoinSet::new(), busy: HashMap::new(), failed: None }
    }

    /// Begins as many as it may. Gives the time to come back for the rest.
    pub(super) fn write(&mut self, changes: &[ConditionChange]) -> Option<Instant> {
        let now = Instant::now();
        self.busy.retain(|_, free_at| free_at.is_none_or(|at| at > now));
        if let Some(resumes) = self.failed.map(|at| at + REST_AFTER_FAILURE).filter(|at| *at > now)
        {
            return changes.first().map(|_| resumes);
        }
        for ConditionChange { node, set, clear } in changes.iter().cloned() {
            if self.tasks.len() >= MOST_AT_ONCE || self.busy.contains_key(&node.meta.name) {
                continue;
            }
            self.busy.insert(node.meta.name.clone(), None);
            let (api, at) = (self.api.clone(), self.api.clock.now().whole_seconds());
            let set = set.into_iter().map(move |(kind, reason, message)| {
                json!({"type": kind.as_str(), "status": "True", "reason": reason, "message": message, "lastTransitionTime": at, "lastHeartbeatTime": at})
            });
            self.tasks.spawn(async move {
                let (name, clear) = (&node.meta.name, clear.iter().map(|it| it.as_str()));
                let written =
                    change_conditions(&api, name, json!({"uid": node.uid}), set.collect(), clear)
                        .await;
                (name.clone(), unless_gone(written).map(drop))
            });
        }
        changes.first().map(|_| now + REST)
    }

    /// Whether these changes would be waited for in vain.
    pub(super) fn is_done_with(&self, changes: &[ConditionChange]) -> bool {
        self.tasks.is_empty() && (changes.is_empty() || self.failed.is_some())
    }

    /// Waits for the next write. `None` if none is under way.
    pub(super) async fn finished(&mut self) -> Option<()> {
        let (node, result) = self.tasks.join_next().await?.ok()?;
        if let Some(error) = result.as_ref().err().filter(|_| self.failed.is_none()) {
            tracing::warn!(%node, %error, "cannot write a node's conditions; is this release's `sexton manifests --with-nodes` applied?");
        }
        self.failed = result.is_err().then(Instant::now);
        self.busy.insert(node, Some(Instant::now() + REST));
        Some(())
    }
}
