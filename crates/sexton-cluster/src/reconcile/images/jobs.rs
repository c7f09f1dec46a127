//! The requests that start and stop workers.
//!
//! A Job is asked for once, and only by the process that reserved its slot. Of two requests, the
//! later could land after the Job had come and gone, and start a worker that has no slot.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sexton_api::worker::report;
use sexton_core::image::{Ending, Fault, PodState, Worker, WorkerSlot};
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

use crate::client::paths::collection_path;
use crate::{Api, ApiError, Clock};

const IN_FLIGHT: usize = 16;
/// Each batch of requests is started within this time, so that a round never acts on old news.
const BATCH_TIME: Duration = Duration::seconds(5);
/// A Job is made this soon after its reservation or not at all, so that none starts in a freeze.
const MAKE_WITHIN: Duration = Duration::seconds(30);
/// By then any request to make it has run out too.
const LOST_AFTER: Duration = Duration::seconds(45);
/// Far more than a report takes, with the log before it.
const LONGEST_LOG: usize = 16 << 20;

enum Request {
    /// It is yet to be sent, or the server said to send it again.
    Due,
    Made,
    Refused(Fault),
    /// It may still take effect.
    Unclear(Fault),
}

pub(super) struct Jobs {
    api: Api,
    namespace: Arc<str>,
    /// For each slot that this process has reserved, while it is awaited.
    requests: HashMap<Text, Request>,
    /// When this process deleted each, while the watch may not have caught up.
    deleted: HashMap<Text, Time>,
}

/// Does `work` for as many of `items` as can be started in time.
pub(super) async fn each<T, F: Future>(
    clock: &Clock,
    items: Vec<T>,
    work: impl FnMut(T) -> F,
) -> Vec<F::Output> {
    let until = clock.now() + BATCH_TIME;
    let requests: Vec<_> = items.into_iter().map(work).collect();
    let in_time =
        stream::iter(requests).take_while(|_| std::future::ready(!clock.may_be_past(until)));
    in_time.buffer_unordered(IN_FLIGHT).collect().await
}

impl Jobs {
    pub(super) fn new(api: &Api, namespace: &str) -> Self {
        let (requests, deleted) = Default::default();
        Self { api: api.clone(), namespace: namespace.into(), requests, deleted }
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
        self.requests.retain(|job, _| awaited.contains(job));
        let (this, known) = (&*self, &*workers);
        let ask = |slot: &WorkerSlot| {
            let (job, is_overdue) =
                (slot.job.clone(), this.api.clock.now() >= slot.reserved + LOST_AFTER);
            async move {
                let ending = match known.get(&job) {
                    Some(worker) => this.whole_report(worker).await,
                    None => this.absence(&job, is_overdue).await,
                };
                Some((job, ending?))
            }
        };
        for (job, ending) in each(&self.api.clock, slots.to_vec(), ask).await.into_iter().flatten()
        {
            workers.entry(job).or_default().pod = Some(PodState::Ended(ending));
        }
    }

    /// Why a slot has no Job, once it is sure never to have one.
    async fn absence(&self, job: &str, is_overdue: bool) -> Option<Ending> {
        let ending = match self.requests.get(job) {
            Some(Request::Refused(fault)) => return Some(Ending::Broke(fault.clone())),
            _ if !is_overdue => return None,
            Some(Request::Unclear(fault)) => Ending::Broke(fault.clone()),
            Some(Request::Made) => Ending::lost(),
            Some(Request::Due) | None => Ending::Unsent,
        };
        self.is_gone(job).await.then_some(ending)
    }

    async fn is_gone(&self, job: &str) -> bool {
        let read = self.api.get::<IgnoredAny>(&format!("{}/{job}", self.collection())).await;
        read.is_err_and(|error| error.is_gone())
    }

    /// Those of some Jobs that the API server does not say are gone.
    pub(super) async fn may_exist(&self, mut jobs: HashSet<Text>) -> HashSet<Text> {
        let ask = |job: Text| async move { self.is_gone(&job).await.then_some(job) };
        let mut in_order: Vec<_> = jobs.iter().cloned().collect();
        in_order.sort();
        for job in each(&self.api.clock, in_order, ask).await.into_iter().flatten() {
            jobs.remove(&job);
        }
        jobs
    }

    async fn whole_report(&self, worker: &Worker) -> Option<Ending> {
        worker.report().filter(|brief| brief.omitted > 0)?;
        let (pods, pod) = (collection_path("v1", Some(&self.namespace), "pods"), &worker.pod_name);
        let path = format!("{pods}/{pod}/log?container=worker&limitBytes={LONGEST_LOG}");
        let log = self.api.within(BATCH_TIME.to_std(), self.api.read(&path, "*/*")).await;
        let log = log.inspect_err(|error| {
            tracing::warn!(%pod, %error, "cannot read a worker's log, so only some images are named");
        });
        report::decode(&String::from_utf8_lossy(&log.ok()?)).map(Ending::Reported)
    }

    /// Says that this process has written the slots of these Jobs to the ledger.
    pub(super) fn own(&mut self, jobs: HashSet<Text>) {
        self.requests.extend(jobs.into_iter().map(|job| (job, Request::Due)));
    }

    /// Whether a slot that has no worker in sight should be given one now.
    pub(super) fn is_wanted(&self, slot: &WorkerSlot, now: Time) -> bool {
        matches!(self.requests.get(&slot.job), Some(Request::Due))
            && now < (slot.reserved + MAKE_WITHIN).min(slot.times_out)
    }

    /// Makes the Jobs. One that is turned down counts as an attempt on its node.
    ///
    /// Returns whether there is news for another round at once.
    pub(super) async fn make(&mut self, jobs: Vec<(Text, Value)>) -> Result<bool, ApiError> {
        let (api, path, count) = (&self.api, &self.collection(), jobs.len());
        let send = |(name, job): (Text, Value)| async move {
            (name, api.write_unread(Method::POST, path, &job).await)
        };
        let answers = each(&api.clock, jobs, send).await;
        let mut result = Ok(answers.len() < count);
        for (name, answer) in answers {
            let request = match answer {
                Err(error) if matches!(error.code(), Some(400 | 403 | 404 | 413 | 422)) => {
                    result = result.and(Ok(true));
                    Request::Refused(Fault::new("JobRefused", error))
                }
                Err(error) if error.code() == Some(429) => {
                    result = Err(error);
                    Request::Due
                }
                Err(error) if error.code() != Some(409) => {
                    result = Err(error.clone());
                    Request::Unclear(Fault::new("JobRefused", error))
                }
                _ => Request::Made,
            };
            self.requests.insert(name, request);
        }
        result
    }

    /// Deletes the Jobs, and with them their pods. Returns those that there was no time for.
    pub(super) async fn delete(&mut self, mut jobs: Vec<Text>) -> Result<HashSet<Text>, ApiError> {
        self.deleted.retain(|_, at| self.api.clock.now() - *at < BATCH_TIME + BATCH_TIME);
        jobs.retain(|job| !self.deleted.contains_key(job));
        let (api, path) = (&self.api, &self.collection());
        let options = &json!({"propagationPolicy": "Background"});
        let send = |job: Text| async move {
            (api.write_unread(Method::DELETE, &format!("{path}/{job}"), options).await, job)
        };
        let (mut result, mut left) = (Ok(()), jobs.iter().cloned().collect::<HashSet<_>>());
        for (answer, job) in each(&api.clock, jobs, send).await {
            left.remove(&job);
            match answer {
                Err(error) if !error.is_gone() => result = Err(error),
                _ => drop(self.deleted.insert(job, self.api.clock.now())),
            }
        }
        result.map(|()| left)
    }
}
