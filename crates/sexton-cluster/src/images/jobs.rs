//! The requests that start and stop workers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http::Method;
use serde_json::{Value, json};
use sexton_api::worker::report;
use sexton_core::image::{Ending, Fault, PodState, Worker};
use sexton_core::ledger::WorkerSlot;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

use crate::api::collection_path;
use crate::{Api, ApiError};

const IN_FLIGHT: usize = 16;
/// A Job is made this soon after its reservation or not at all, so that none starts in a freeze.
const MAKE_WITHIN: Duration = Duration::seconds(30);
/// By then any request to make it has run out too.
const LOST_AFTER: Duration = Duration::seconds(45);
/// Far more than a report takes, with the log before it.
const LONGEST_LOG: usize = 16 << 20;

pub(super) struct Jobs {
    api: Api,
    namespace: Arc<str>,
    /// Those that this process has made or deleted, while the watch has not caught up.
    made: HashSet<Text>,
    deleted: HashSet<Text>,
    /// Why the API server would not take these.
    refused: HashMap<Text, Fault>,
}

async fn each<T, F: Future>(items: Vec<T>, work: impl FnMut(T) -> F) -> Vec<F::Output> {
    let requests: Vec<_> = items.into_iter().map(work).collect();
    stream::iter(requests).buffer_unordered(IN_FLIGHT).collect().await
}

impl Jobs {
    pub(super) fn new(api: &Api, namespace: &str) -> Self {
        let (made, deleted, refused) = Default::default();
        Self { api: api.clone(), namespace: namespace.into(), made, deleted, refused }
    }

    fn collection(&self) -> String {
        collection_path("batch/v1", Some(&self.namespace), "jobs")
    }

    /// Adds what the watches cannot show of these slots' workers: that there never will be one, or
    /// the part of a report that did not fit in a termination message.
    pub(super) async fn complete(
        &mut self,
        slots: &[&WorkerSlot],
        workers: &mut HashMap<Text, Worker>,
    ) {
        let awaited: HashSet<_> = slots.iter().map(|slot| &slot.job).collect();
        self.made.retain(|job| awaited.contains(job));
        self.refused.retain(|job, _| awaited.contains(job));
        self.deleted.retain(|job| workers.get(job).is_some_and(|it| it.job.is_some()));
        let (this, known) = (&*self, &*workers);
        let ask = |slot: &WorkerSlot| {
            let (job, is_overdue) = (slot.job.clone(), crate::now() >= slot.reserved + LOST_AFTER);
            async move { Some((job.clone(), this.ending(&job, is_overdue, known.get(&job)).await?)) }
        };
        for (job, ending) in each(slots.to_vec(), ask).await.into_iter().flatten() {
            workers.entry(job).or_default().pod = Some(PodState::Ended(ending));
        }
    }

    async fn ending(&self, job: &str, is_overdue: bool, worker: Option<&Worker>) -> Option<Ending> {
        match worker.map(|worker| &worker.pod) {
            None if self.refused.contains_key(job) => {
                self.refused.get(job).cloned().map(Ending::Broke)
            }
            None if is_overdue => {
                let error = self.api.get(&format!("{}/{job}", self.collection())).await.err()?;
                (error.code() == Some(404)).then(Ending::lost)
            }
            Some(Some(PodState::Ended(Ending::Reported(brief)))) if brief.omitted > 0 => {
                let whole = self.log(job).await.inspect_err(|error| {
                    tracing::warn!(job, %error, "cannot read a worker's log, so its run lists only some images");
                });
                report::decode(&whole.ok()?).map(Ending::Reported)
            }
            _ => None,
        }
    }

    async fn log(&self, job: &str) -> Result<String, ApiError> {
        let pods = collection_path("v1", Some(&self.namespace), "pods");
        let list = self
            .api
            .get(&format!("{pods}?labelSelector=batch.kubernetes.io/job-name%3D{job}"))
            .await?;
        let pod = list["items"][0]["metadata"]["name"].as_str();
        let pod = pod.ok_or_else(|| ApiError::unreadable("its pod has gone"))?;
        let path = format!("{pods}/{pod}/log?container=worker&limitBytes={LONGEST_LOG}");
        Ok(String::from_utf8_lossy(&self.api.read(&path, "*/*").await?).into_owned())
    }

    /// Whether a slot that has no worker in sight should be given one now.
    pub(super) fn is_wanted(&self, slot: &WorkerSlot, now: Time) -> bool {
        let is_tried = self.made.contains(&slot.job) || self.refused.contains_key(&slot.job);
        !is_tried && now < (slot.reserved + MAKE_WITHIN).min(slot.times_out)
    }

    /// Makes the Jobs. One that is turned down counts as an attempt on its node.
    pub(super) async fn make(&mut self, jobs: Vec<(&WorkerSlot, Value)>) -> Result<(), ApiError> {
        let (api, path) = (&self.api, &self.collection());
        let send = |(slot, job): (&WorkerSlot, Value)| {
            let (name, until) = (slot.job.clone(), slot.reserved + MAKE_WITHIN);
            async move {
                let is_prompt = crate::now() < until;
                Some((name, is_prompt.then(|| api.write(Method::POST, path, &job))?.await))
            }
        };
        let mut result = Ok(());
        for (name, answer) in each(jobs, send).await.into_iter().flatten() {
            match answer {
                Err(error) if matches!(error.code(), Some(400 | 403 | 404 | 413 | 422)) => {
                    self.refused.insert(name, Fault::new("JobRefused", error));
                }
                Err(error) if error.code() != Some(409) => result = Err(error),
                _ => drop(self.made.insert(name)),
            }
        }
        result
    }

    pub(super) fn has_refusals(&self) -> bool {
        !self.refused.is_empty()
    }

    /// Deletes the Jobs, and with them their pods.
    pub(super) async fn delete(&mut self, mut jobs: Vec<Text>) -> Result<(), ApiError> {
        jobs.retain(|job| !self.deleted.contains(job));
        let (api, path) = (&self.api, &self.collection());
        let options = &json!({"propagationPolicy": "Background"});
        let send = |job: Text| async move {
            (api.write(Method::DELETE, &format!("{path}/{job}"), options).await, job)
        };
        let mut result = Ok(());
        for (answer, job) in each(jobs, send).await {
            match answer {
                Err(error) if error.code() != Some(404) => result = Err(error),
                _ => drop(self.deleted.insert(job)),
            }
        }
        result
    }
}
