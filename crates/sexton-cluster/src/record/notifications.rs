//! Notifiers. Each has a task of its own and one batch of bounded size, so no removal waits for a receiver.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::header::RETRY_AFTER;
use kube::ResourceExt;
use reqwest::Url;
use sexton_api::notification::body;
use sexton_api::resource::Readiness;
use sexton_core::node::Progress;
use sexton_core::notification::{Batch, Event, Notice, Notifier};
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use super::nodes::notice_of;
use crate::client::connect::service_client;
use crate::client::root_cause;
use crate::pace::instant_of;
use crate::{Api, ApiError};

/// The annotation by which a Secret's owner says which Notifiers may use it.
const MARK: &str = "sexton.dev/notifier";
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_mins(5);
/// Slack takes one message a second.
const LEAST_REST: Duration = Duration::from_secs(1);
const LOOK_FOR_A_SECRET_EVERY: Duration = Duration::from_secs(10);

/// What the loop and a Notifier's task share.
struct Shared {
    notifier: Arc<Notifier>,
    batch: Batch,
    is_closing: bool,
    /// `None` until its Secret has been looked at.
    readiness: Option<Readiness>,
    last_sent: Option<Time>,
}

struct Receiver {
    shared: watch::Sender<Shared>,
    task: JoinHandle<()>,
    /// The drains that it has called stuck: each node's UID, and since when.
    stuck: HashSet<(Text, Time)>,
}

pub(crate) struct Notifications {
    api: Api,
    namespace: String,
    receivers: BTreeMap<Text, Receiver>,
    has_news: Arc<AtomicBool>,
}

impl Notifications {
    pub(super) fn new(api: &Api, namespace: &str) -> Self {
        let (receivers, has_news) = Default::default();
        Self { api: api.clone(), namespace: namespace.into(), receivers, has_news }
    }

    /// Puts these in the place of all before. One that stays keeps what it has yet to send.
    pub(crate) fn follow<'a>(&mut self, notifiers: impl Iterator<Item = &'a Arc<Notifier>>) {
        let mut before = std::mem::take(&mut self.receivers);
        for notifier in notifiers.filter(|it| !it.suspend) {
            let receiver = before.remove(&notifier.name).unwrap_or_else(|| self.start(notifier));
            receiver.shared.send_if_modified(|it| {
                std::mem::replace(&mut it.notifier, Arc::clone(notifier)) != *notifier
            });
            self.receivers.insert(notifier.name.clone(), receiver);
        }
        for gone in before.values() {
            gone.task.abort();
        }
    }

    fn start(&self, notifier: &Arc<Notifier>) -> Receiver {
        let (notifier, batch) = (Arc::clone(notifier), Batch::default());
        let shared = watch::Sender::new(Shared {
            notifier,
            batch,
            is_closing: false,
            readiness: None,
            last_sent: None,
        });
        let (api, namespace, has_news) =
            (self.api.clone(), self.namespace.clone(), Arc::clone(&self.has_news));
        let task = tokio::spawn(Poster { api, namespace, shared: shared.clone(), has_news }.run());
        Receiver { shared, task, stuck: HashSet::new() }
    }

    /// The notice stands for `count` objects.
    pub(super) fn notify(&self, count: u64, notice: impl FnOnce() -> Notice) {
        if !self.receivers.is_empty() {
            let notice = notice();
            self.receivers.values().for_each(|it| it.add(&notice, count));
        }
    }

    /// Tells once of each drain that stays in one stage for too long.
    pub(crate) fn follow_drains(&mut self, drains: &[Progress], now: Time) {
        for receiver in self.receivers.values_mut() {
            let (after, told) = (
                receiver.shared.borrow().notifier.stuck_after,
                std::mem::take(&mut receiver.stuck),
            );
            for Progress { retirement: it, message, .. } in drains {
                let key = (it.uid.clone(), it.since);
                // One that is at rest has been told of as it timed out.
                if it.is_stuck(after, now)
                    && !it.stage.is_at_rest()
                    && receiver.stuck.insert(key.clone())
                    && !told.contains(&key)
                {
                    let why = format!("{} for {}: {message}", it.stage, (now - it.since).rough());
                    receiver.add(&notice_of(it, Event::DrainStuck, &why, now), 1);
                }
            }
        }
    }

    /// Whether any Notifier's status has changed since this was last asked.
    pub(crate) fn take_news(&self) -> bool {
        self.has_news.swap(false, Ordering::Relaxed)
    }

    /// How it fares, and when it last sent a message. `None` until that is known.
    pub(crate) fn state(&self, name: &Text) -> Option<(Readiness, Option<Time>)> {
        let shared = self.receivers.get(name)?.shared.borrow();
        Some((shared.readiness.clone()?, shared.last_sent))
    }

    /// Has each send what it holds, and gives the tasks to wait for.
    pub(super) fn close(self) -> impl Iterator<Item = JoinHandle<()>> {
        self.receivers.into_values().map(|Receiver { shared, task, .. }| {
            shared.send_modify(|it| it.is_closing = true);
            task
        })
    }
}

impl Receiver {
    fn add(&self, notice: &Notice, count: u64) {
        if self.shared.borrow().notifier.wants(notice) {
            self.shared.send_modify(|it| it.batch.add(notice.clone(), count));
        }
    }
}

struct Poster {
    api: Api,
    namespace: String,
    shared: watch::Sender<Shared>,
    has_news: Arc<AtomicBool>,
}

/// Why a message did not arrive, and for how long its receiver has asked to be left alone.
type Failure = (Readiness, Option<Duration>);

impl Poster {
    async fn run(self) {
        let (mut changes, mut checked) = (self.shared.subscribe(), None);
        let (mut rests_until, mut retry) = (Instant::now(), FIRST_RETRY);
        loop {
            let (notifier, due, is_closing, is_unable) = {
                let it = changes.borrow_and_update();
                (
                    Arc::clone(&it.notifier),
                    it.batch.due(&it.notifier),
                    it.is_closing,
                    matches!(it.readiness, Some(Readiness::Unable(_))),
                )
            };
            if checked.as_ref() != Some(&notifier) {
                (rests_until, retry) = (Instant::now(), FIRST_RETRY);
            }
            let now = self.api.clock.now();
            let is_rested = rests_until <= Instant::now();
            if due.is_some_and(|at| is_closing || is_rested && at <= now) {
                let failure = self.send(&notifier).await.err();
                let rest = failure.as_ref().map_or(LEAST_REST, |(_, asked)| {
                    asked.unwrap_or_default().clamp(retry, LAST_RETRY)
                });
                retry = if failure.is_some() { (2 * retry).min(LAST_RETRY) } else { FIRST_RETRY };
                (rests_until, checked) = (Instant::now() + rest, Some(notifier));
                self.report(failure.map(|it| it.0));
            } else if !is_closing && (checked.as_ref() != Some(&notifier) || is_unable && is_rested)
            {
                let fault = self.url(&notifier).await.err();
                rests_until = Instant::now()
                    + if fault.is_some() { LOOK_FOR_A_SECRET_EVERY } else { Duration::ZERO };
                checked = Some(notifier);
                self.report(fault.map(Readiness::Unable));
            } else if !is_closing {
                let wake = due
                    .filter(|_| !is_unable)
                    .map_or(rests_until, |at| instant_of(at, now).max(rests_until));
                tokio::select! {
                    biased;
                    _ = changes.changed() => {}
                    () = sleep_until(wake), if due.is_some() || is_unable => {}
                }
            }
            if is_closing {
                return;
            }
        }
    }

    fn report(&self, trouble: Option<Readiness>) {
        self.shared.send_modify(|it| {
            let readiness = Some(trouble.unwrap_or(Readiness::Active));
            if let Some(Readiness::Unable(why) | Readiness::Failing(why)) =
                readiness.as_ref().filter(|_| it.readiness != readiness)
            {
                tracing::warn!(notifier = %it.notifier.name, why, "cannot notify");
            }
            it.readiness = readiness;
        });
        self.has_news.store(true, Ordering::Relaxed);
    }

    /// What does not arrive goes back, to be sent with what has come since.
    async fn send(&self, notifier: &Notifier) -> Result<(), Failure> {
        let mut batch = Batch::default();
        self.shared.send_modify(|it| batch = std::mem::take(&mut it.batch));
        let posted = self.post(notifier, &batch).await;
        self.shared.send_modify(|it| {
            if posted.is_ok() {
                it.last_sent = Some(self.api.clock.now().whole_seconds());
            } else {
                batch.extend(std::mem::take(&mut it.batch));
                it.batch = batch;
            }
        });
        posted
    }

    /// Neither the URL nor the answer's body, which may quote it, gets into an error.
    async fn post(&self, notifier: &Notifier, batch: &Batch) -> Result<(), Failure> {
        let url = self.url(notifier).await.map_err(|why| (Readiness::Unable(why), None))?;
        let unanswered = |error: reqwest::Error| {
            let cause = if error.is_timeout() {
                "it took too long".into()
            } else {
                root_cause(&error.without_url())
            };
            (Readiness::Failing(format!("its receiver does not answer: {cause}")), None)
        };
        let client = service_client(url.as_str(), notifier.roots.as_deref()).map_err(unanswered)?;
        let request = client.post(url).timeout(notifier.timeout.to_std()).json(&body(
            notifier,
            batch,
            self.api.clock.now(),
        ));
        let response = request.send().await.map_err(unanswered)?;
        if response.status().is_success() {
            return Ok(());
        }
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        Err((
            Readiness::Failing(format!("its receiver answers {}", response.status())),
            seconds.map(Duration::from_secs),
        ))
    }

    /// It is read for each message, so that a rotation needs no restart.
    async fn url(&self, Notifier { name: own, url, .. }: &Notifier) -> Result<Url, String> {
        let (name, key, namespace) = (&url.name, url.key.as_str(), &self.namespace);
        let secret = self.api.secret(namespace, name).await.map_err(|error| match error.code() {
            _ if matches!(error, ApiError::Unusable(_)) => error.to_string(),
            Some(403) => format!("it needs the right to get the Secret {name}: apply `sexton manifests --with-notifications`, or the chart with notifications.enabled"),
            _ => format!("cannot read the Secret {name}: {error}"),
        })?;
        // Whoever may write a Notifier need not have the right to read Secrets.
        if !secret
            .annotations()
            .get(MARK)
            .is_some_and(|it| it.split([',', ' ', '\n']).any(|it| it == own))
        {
            return Err(format!(
                "the Secret {name} is not marked for it; if it is meant for it, run `kubectl annotate secret {name} -n {namespace} {MARK}={own}`"
            ));
        }
        let text = secret.data.as_ref().and_then(|it| str::from_utf8(&it.get(key)?.0).ok());
        let url = text.and_then(|it| Url::parse(it.trim_start_matches('\u{feff}')).ok());
        url.filter(|it| matches!(it.scheme(), "http" | "https")).ok_or_else(|| {
            format!("the Secret {name} has no http or https URL under the key {key}")
        })
    }
}
