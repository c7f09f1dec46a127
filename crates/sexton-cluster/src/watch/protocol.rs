//! The requests for paged lists and watches. kube's watcher reads only JSON, fails a whole page
//! for one object, and has no deadline for a watch that goes silent.

use std::time::Duration;

use sexton_api::wire::protobuf::ListMetadata;
use sexton_core::text::Text;
use tokio::time::Instant;

use super::Item;
use super::decoder::{Decoder, METADATA_LIST};
use super::events::Watch;
use super::list::{read_list, read_single};
use crate::client::REQUEST_DEADLINE;
use crate::{Api, ApiError};

const PAGE_SIZE: u64 = 500;
const PAGE_DEADLINE: Duration = Duration::from_mins(1);

/// Where some objects are.
pub(crate) enum Collection {
    /// Under a path, all of them or the one with a name.
    Listed { path: String, name: Option<Text> },
    /// Under a path, those that a label selector takes.
    Labelled { path: String, label: Text },
    /// One Namespace. A Role inside it can grant reading it by its path, but not by a list.
    Namespace(String),
}

/// Where a page of a list starts.
pub(super) enum Start {
    /// At the top, as of now.
    Current,
    /// At the top, as the API server's cache has it. From there it comes as one page.
    Cached,
    /// Where this token says.
    After(String),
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

    /// Whether the server says that there is more than a page of it.
    pub(super) async fn is_large(&self, api: &Api) -> Result<bool, ApiError> {
        let first = api.get_as(&self.url(false, &[("limit", "1")]), METADATA_LIST).await?;
        Ok(first["metadata"]["remainingItemCount"].as_u64() >= Some(PAGE_SIZE))
    }

    pub(super) async fn page<F: Future<Output = ()>>(
        &self,
        api: &Api,
        decoder: &Decoder,
        start: &Start,
        receive: &mut impl FnMut(Vec<Item>) -> F,
    ) -> Result<ListMetadata, ApiError> {
        let limit = PAGE_SIZE.to_string();
        let mut query = vec![("limit", limit.as_str())];
        query.extend(match start {
            Start::Current => None,
            Start::Cached => Some(("resourceVersion", "0")),
            Start::After(token) => Some(("continue", token.as_str())),
        });
        let url = self.url(false, &query);
        if !matches!(self, Self::Namespace(_)) {
            let page = async {
                let reply = api.open_patiently(&url, decoder.accept(true)).await?;
                read_list(api, decoder, reply, receive).await
            };
            return api.within(PAGE_DEADLINE, page).await;
        }
        let (item, metadata) = match api.read(&url, decoder.accept(false)).await {
            Err(error) if error.code() == Some(404) => {
                (None, ListMetadata { resource_version: "0".into(), ..ListMetadata::default() })
            }
            body => read_single(decoder, &body?)?,
        };
        receive(item.into_iter().collect()).await;
        Ok(metadata)
    }

    /// The version that a list would have now.
    pub(super) async fn version(&self, api: &Api) -> Result<String, ApiError> {
        let first = api.get_as(&self.url(false, &[("limit", "1")]), METADATA_LIST).await?;
        Ok(first["metadata"]["resourceVersion"].as_str().unwrap_or_default().into())
    }

    /// Watches for what comes after `version`, until the server ends it after so many seconds.
    pub(super) async fn watch(
        &self,
        api: &Api,
        accept: &str,
        version: &str,
        seconds: u64,
    ) -> Result<Watch, ApiError> {
        // One object's own version can be too old to watch from, however current the object is.
        let version = if matches!(self, Self::Namespace(_)) { "0" } else { version };
        let query = [
            ("resourceVersion", version),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds.to_string()),
        ];
        let url = self.url(true, &query);
        let reply = api.within(REQUEST_DEADLINE, api.open_patiently(&url, accept)).await?;
        Ok(Watch::new(reply, Instant::now() + Duration::from_secs(seconds) + REQUEST_DEADLINE))
    }
}
