//! Paged lists and watches, in any encoding. kube's watcher is tied to serde, fails a whole page
//! for one object, and has no deadline for a watch that goes silent.

use std::time::Duration;

use bytes::BytesMut;
use http_body_util::BodyExt;
use kube::client::Body;
use sexton_core::text::Text;
use tokio::time::Instant;

use super::codec::{Codec, Event, Page};
use crate::api::REQUEST_DEADLINE;
use crate::{Api, ApiError};

const PAGE_SIZE: &str = "500";
const PAGE_DEADLINE: Duration = Duration::from_mins(1);
/// Silence proves nothing, so each watch is ended after about this long to show that it was alive.
const WATCH_SECONDS: std::ops::Range<u64> = 40..60;

/// Where some objects are.
pub(crate) enum Collection {
    /// Under a path, all of them or the one with a name.
    Listed { path: String, name: Option<Text> },
    /// Under a path, those that a label selector takes.
    Labelled { path: String, label: Text },
    /// One Namespace. A Role inside it can grant reading it by its path, but not by a list.
    Namespace(String),
}

impl Collection {
    fn url(&self, is_watch: bool, query: &[(&str, &str)]) -> String {
        let mut url = form_urlencoded::Serializer::new(String::new());
        url.extend_pairs(query);
        match self {
            Self::Listed { path, name } => {
                url.extend_pairs(
                    name.as_ref().map(|name| ("fieldSelector", format!("metadata.name={name}"))),
                );
                url.extend_pairs(is_watch.then_some(("watch", "true")));
                format!("{path}?{}", url.finish())
            }
            Self::Labelled { path, label } => {
                url.append_pair("labelSelector", label);
                url.extend_pairs(is_watch.then_some(("watch", "true")));
                format!("{path}?{}", url.finish())
            }
            Self::Namespace(name) if is_watch => {
                format!("/api/v1/watch/namespaces/{name}?{}", url.finish())
            }
            Self::Namespace(name) => format!("/api/v1/namespaces/{name}"),
        }
    }

    /// Reads the first page, or the one that `token` leads to.
    pub(crate) async fn page<C: Codec>(
        &self,
        api: &Api,
        codec: &C,
        token: Option<&str>,
    ) -> Result<Page<C::Item>, ApiError> {
        let is_list = !matches!(self, Self::Namespace(_));
        let mut query = vec![("limit", PAGE_SIZE)];
        query.extend(token.map(|token| ("continue", token)));
        let url = self.url(false, &query);
        let body = api.within(PAGE_DEADLINE, async {
            api.collect(api.open_patiently(&url, codec.accept(is_list)).await?).await
        });
        match body.await {
            Ok(body) if is_list => codec.page(&body),
            Ok(body) => codec.single(&body),
            Err(error) if !is_list && error.code() == Some(404) => {
                Ok(Page { items: Vec::new(), version: "0".into(), more: None })
            }
            Err(error) => Err(error),
        }
    }

    /// Watches for what comes after `version`.
    pub(crate) async fn watch(
        &self,
        api: &Api,
        accept: &str,
        version: &str,
    ) -> Result<Watch, ApiError> {
        let seconds = fastrand::u64(WATCH_SECONDS);
        // One object's own version can be too old to watch from, however current the object is.
        let version = if matches!(self, Self::Namespace(_)) { "0" } else { version };
        let query = [
            ("resourceVersion", version),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds.to_string()),
        ];
        let url = self.url(true, &query);
        let body = api.within(REQUEST_DEADLINE, api.open_patiently(&url, accept)).await?;
        let deadline = Instant::now() + Duration::from_secs(seconds) + REQUEST_DEADLINE;
        Ok(Watch { body, stream: BytesMut::new(), deadline })
    }
}

pub(crate) struct Watch {
    body: Body,
    stream: BytesMut,
    deadline: Instant,
}

impl Watch {
    /// The next event, or `None` when the server ends the watch in good order.
    pub(crate) async fn next<C: Codec>(
        &mut self,
        api: &Api,
        codec: &C,
    ) -> Result<Option<Event<C::Item>>, ApiError> {
        loop {
            if let Some(frame) = codec.frame(&mut self.stream) {
                return codec.event(&frame).map(Some);
            }
            let left = self.deadline.saturating_duration_since(Instant::now());
            let chunk = async {
                self.body.frame().await.transpose().map_err(|error| api.no_answer(&error))
            };
            match api.within(left, chunk).await? {
                Some(chunk) => {
                    self.stream.extend_from_slice(&chunk.into_data().unwrap_or_default())
                }
                None => return Ok(None),
            }
        }
    }
}
