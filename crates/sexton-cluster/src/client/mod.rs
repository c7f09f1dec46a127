//! Requests, each with a deadline. A write is sent exactly once.

pub(crate) mod clock;
pub(crate) mod connect;
mod credentials;
mod error;
mod freshness;
pub(crate) mod paths;
pub(crate) mod service;
mod throttle;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::Retryable;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, DATE};
use http::{Method, Request};
use http_body_util::BodyExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::client::Body;
use kube::core::{ObjectMeta, PartialObjectMeta};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use sexton_api::wire::{Lean, List, protobuf};
use tokio::time::{Instant, timeout};

pub use self::clock::Clock;
use self::credentials::Client;
pub use self::error::ApiError;
pub(crate) use self::freshness::{Freshness, Stamp};
use self::throttle::Throttle;
use crate::Background;

pub(crate) const JSON: &str = "application/json";
pub(crate) const PROTOBUF: &str = "application/vnd.kubernetes.protobuf,application/json";

pub(crate) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// The deadline for a request about one object.
pub(crate) const REQUEST_DEADLINE: Duration = Duration::from_secs(10);

/// How long a write waits for new credentials. It must not be sent long after it was judged.
const WRITES_WAIT: Duration = Duration::from_secs(1);

/// In milliseconds.
const PAUSES_WHEN_THROTTLED: [u64; 4] = [200, 500, 1000, 2000];
/// Of those pauses together, so that the last attempt has time before the deadline.
const PATIENCE: Duration = Duration::from_secs(8);

#[derive(Clone)]
pub struct Api {
    client: Client,
    throttle: Throttle,
    server: Arc<str>,
    pub clock: Clock,
    pub background: Background,
    pub(crate) freshness: Freshness,
    was_forbidden: Arc<AtomicBool>,
}

/// A successful answer, whose body is still to come.
pub(crate) struct Reply {
    body: Body,
    pub(crate) is_protobuf: bool,
}

impl Api {
    /// `server` is what messages call it.
    pub fn new(client: kube::Client, server: &str, clock: Clock) -> Self {
        let (client, server) =
            (Client::new(client, clock.clone()), server.trim_end_matches('/').into());
        Self {
            client,
            throttle: Throttle::default(),
            server,
            clock,
            background: Background::default(),
            freshness: Freshness::default(),
            was_forbidden: Arc::default(),
        }
    }

    pub(crate) fn with(config: kube::Config) -> Result<Self, Box<kube::Error>> {
        let client = connect::client_for(config.clone())?;
        let mut api = Self::new(client, &config.cluster_url.to_string(), Clock::default());
        api.client.config = config.auth_info.exec.is_some().then(|| config.into());
        Ok(api)
    }

    /// Makes a request only for its reply, which tells the time that controllers go by.
    pub async fn learn_the_time(&self) -> sexton_core::time::Time {
        // A refusal tells it too, and a failure shows in the request that follows.
        let _ = self.read("/version", JSON).await;
        self.clock.now()
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        self.get_as(path, JSON).await
    }

    pub(crate) async fn find<T: DeserializeOwned>(
        &self,
        path: &str,
    ) -> Result<Option<T>, ApiError> {
        unless_gone(self.get(path).await)
    }

    /// The same where its resource or its API group may not be served either.
    pub(crate) async fn find_if_served<T: DeserializeOwned>(
        &self,
        path: &str,
    ) -> Result<Option<T>, ApiError> {
        unless(404, self.get(path).await)
    }

    pub(crate) async fn get_as<T: DeserializeOwned>(
        &self,
        path: &str,
        accept: &str,
    ) -> Result<T, ApiError> {
        serde_json::from_slice(&self.read(path, accept).await?).map_err(ApiError::unreadable)
    }

    /// Reads a collection a page at a time. If the token for a page has expired, the rest comes from
    /// one whole list. So each object is given once, though not all are of one moment.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        mut each: impl FnMut(T),
    ) -> Result<(), ApiError> {
        let (mut query, mut given) = ("?limit=200".to_owned(), HashSet::new());
        loop {
            let body = match self.read(&format!("{path}{query}"), JSON).await {
                Err(error) if error.code() == Some(410) && query.contains("continue") => {
                    query.clear();
                    continue;
                }
                body => body?,
            };
            let page: List<&RawValue> =
                serde_json::from_slice(&body).map_err(ApiError::unreadable)?;
            let token: String =
                form_urlencoded::byte_serialize(page.metadata.r#continue.as_bytes()).collect();
            for item in page.into_items() {
                let Lean::<IgnoredAny> { metadata, .. } =
                    serde_json::from_str(item.get()).map_err(ApiError::unreadable)?;
                if given.insert((metadata.namespace, metadata.name)) {
                    each(serde_json::from_str(item.get()).map_err(ApiError::unreadable)?);
                }
            }
            if token.is_empty() {
                return Ok(());
            }
            query = format!("?limit=200&continue={token}");
        }
    }

    pub(crate) async fn read(&self, path: &str, accept: &str) -> Result<Vec<u8>, ApiError> {
        self.within(REQUEST_DEADLINE, async {
            self.collect(self.open_patiently(path, accept).await?).await
        })
        .await
    }

    /// A server that is busy, or has only just begun to serve a resource, asks to be asked again.
    /// If it asks for a longer pause than there is time for, that is left to the caller.
    pub(crate) async fn open_patiently(&self, path: &str, accept: &str) -> Result<Reply, ApiError> {
        let began = Instant::now();
        (|| self.open(Method::GET, path, accept, (JSON, Vec::new())))
            .retry(PAUSES_WHEN_THROTTLED.map(Duration::from_millis).into_iter())
            .when(ApiError::is_of_load)
            .adjust(|error, pause| {
                let pause = pause?.max(error.retry_after().unwrap_or_default());
                (began.elapsed() + pause <= PATIENCE).then_some(pause)
            })
            .await
    }

    /// Sends one object. A PATCH is a merge patch.
    pub(crate) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        let reply = self.write_as(method, path, serde_json::to_vec(body), JSON).await?;
        serde_json::from_slice(&reply).map_err(ApiError::unreadable)
    }

    /// The same where only its metadata is wanted back.
    pub(crate) async fn write_for_metadata(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<ObjectMeta, ApiError> {
        let reply = self.write_as(method, path, serde_json::to_vec(body), METADATA).await?;
        let written: PartialObjectMeta =
            serde_json::from_slice(&reply).map_err(ApiError::unreadable)?;
        Ok(written.metadata)
    }

    /// The same where the answer is of no use, so that the server spends the least on it.
    pub(crate) async fn write_unread(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<(), ApiError> {
        self.write_as(method, path, serde_json::to_vec(body), PROTOBUF).await.map(drop)
    }

    async fn write_as(
        &self,
        method: Method,
        path: &str,
        body: serde_json::Result<Vec<u8>>,
        accept: &str,
    ) -> Result<Vec<u8>, ApiError> {
        let content = if method == Method::PATCH { "application/merge-patch+json" } else { JSON };
        self.send(method, path, (content, body), accept).await
    }

    /// Changes some of a node's conditions, which a merge patch would replace as a whole.
    pub(crate) async fn patch_node_status(
        &self,
        name: &str,
        patch: &impl Serialize,
    ) -> Result<(), ApiError> {
        let body = ("application/strategic-merge-patch+json", serde_json::to_vec(patch));
        self.send(Method::PATCH, &format!("{}/status", paths::node_path(name)), body, PROTOBUF)
            .await
            .map(drop)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        (content, body): (&str, serde_json::Result<Vec<u8>>),
        accept: &str,
    ) -> Result<Vec<u8>, ApiError> {
        // The server gives up first, so that nothing takes effect long after the client has.
        let joiner = if path.contains('?') { '&' } else { '?' };
        let path = format!("{path}{joiner}timeout={}s", REQUEST_DEADLINE.as_secs() - 1);
        let body = body.map_err(|error| ApiError::Unusable(error.to_string()))?;
        let written = self
            .within(REQUEST_DEADLINE, async {
                self.collect(self.open(method, &path, accept, (content, body)).await?).await
            })
            .await;
        self.was_forbidden
            .fetch_or(written.as_ref().is_err_and(|it| it.code() == Some(403)), Ordering::Relaxed);
        written
    }

    /// Whether a write has been forbidden since this was last asked.
    pub(crate) fn take_refusal(&self) -> bool {
        self.was_forbidden.swap(false, Ordering::Relaxed)
    }

    /// Sends a request, and gives the body of a successful answer as it arrives.
    async fn open(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        (content, body): (&str, Vec<u8>),
    ) -> Result<Reply, ApiError> {
        self.throttle.check(&method, path)?;
        let is_read = method == Method::GET;
        let request = Request::builder().method(&method).uri(path).header(ACCEPT, accept);
        let request = request.header(CONTENT_TYPE, content).body(Body::from(body));
        let request = request.map_err(|error| self.no_answer(&error))?;
        let client = self.client.get(if is_read { REQUEST_DEADLINE } else { WRITES_WAIT }).await?;
        let sent = Instant::now();
        let response = client.send(request).await.map_err(|error| self.no_answer(&error))?;
        let (head, body) = response.into_parts();
        let header = |name| head.headers.get(name)?.to_str().ok();
        if let Some(date) = header(DATE).and_then(|date| httpdate::parse_http_date(date).ok()) {
            self.clock.hear(date, sent);
        }
        let is_protobuf =
            header(CONTENT_TYPE).is_some_and(|it| it.starts_with(protobuf::MEDIA_TYPE));
        let reply = Reply { body, is_protobuf };
        if head.status.is_success() {
            return Ok(reply);
        }
        let body = self.collect(reply).await?;
        let error = ApiError::from_reply(path, head.status.as_u16(), &head.headers, &body);
        self.client.hear(&error);
        self.throttle.hear(&method, path, &error);
        Err(error)
    }

    /// `None` at the end of the body.
    pub(crate) async fn next_chunk(&self, reply: &mut Reply) -> Result<Option<Bytes>, ApiError> {
        let frame = reply.body.frame().await.transpose().map_err(|error| self.no_answer(&error))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    pub(crate) async fn collect(&self, mut reply: Reply) -> Result<Vec<u8>, ApiError> {
        // Chunk by chunk, so that a page is never in memory twice.
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next_chunk(&mut reply).await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    pub(crate) async fn within<T>(
        &self,
        deadline: Duration,
        work: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        timeout(deadline, work).await.unwrap_or_else(|_| {
            let cause = format!("nothing came in {}s", deadline.as_secs());
            Err(ApiError::NoAnswer { server: Arc::clone(&self.server), cause })
        })
    }

    pub(crate) fn no_answer(&self, error: &dyn std::error::Error) -> ApiError {
        ApiError::NoAnswer { server: Arc::clone(&self.server), cause: root_cause(error) }
    }
}

/// `None` in the place of a failure with this status.
pub(crate) fn unless<T>(code: u16, result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.code() == Some(code) => Ok(None),
        other => other.map(Some),
    }
}

/// `None` in the place of the failure that says that the object does not exist.
pub(crate) fn unless_gone<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.is_gone() => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Whether one `resourceVersion` is known to be before another of the same resource.
pub(crate) fn is_older(version: &str, other: &str) -> bool {
    matches!((version.parse::<u64>(), other.parse::<u64>()), (Ok(a), Ok(b)) if a < b)
}

pub(crate) fn micro_time(time: sexton_core::time::Time) -> MicroTime {
    MicroTime(time.timestamp())
}
