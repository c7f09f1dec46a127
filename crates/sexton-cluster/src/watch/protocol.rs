//! The requests for paged lists and watches. kube's watcher reads only JSON, fails a whole page
//! for one object, and has no deadline for a watch that goes silent.

use std::time::Duration;

use sexton_api::wire::List;
use sexton_api::wire::protobuf::ListMetadata;
use tokio::time::Instant;

use super::events::Watch;
use super::list::{read_list, read_single};
use super::{Feed, METADATA_LIST};
use crate::client::REQUEST_DEADLINE;
use crate::client::paths::collection_path;
use crate::{Api, ApiError};

const PAGE_SIZE: u64 = 500;
const PAGE_DEADLINE: Duration = Duration::from_mins(1);

pub(crate) enum Collection {
    /// Under a path, all of them or those that a selector takes.
    Listed(String, Option<(&'static str, String)>),
    /// One Namespace. A Role inside it can grant reading it by its path, but not by a list.
    Namespace(String),
}

pub(super) enum Start {
    /// At the top, as of now.
    Current,
    /// At the top, as the API server's cache has it. From there it comes as one page.
    Cached,
    /// At the top, as of now and as one page: for a list whose pages outlast their token.
    Unpaged,
    /// Where this token says.
    After(String),
}

impl Collection {
    pub(crate) fn of(api_version: &str, namespace: Option<&str>, plural: &str) -> Self {
        Self::Listed(collection_path(api_version, namespace, plural), None)
    }

    pub(crate) fn named(self, name: &str) -> Self {
        self.selected("fieldSelector", format!("metadata.name={name}"))
    }

    pub(crate) fn labelled(self, selector: &str) -> Self {
        self.selected("labelSelector", selector.into())
    }

    fn selected(self, key: &'static str, selector: String) -> Self {
        if let Self::Listed(path, _) = self {
            Self::Listed(path, Some((key, selector)))
        } else {
            self
        }
    }

    fn url(&self, is_watch: bool, query: &[(&str, &str)]) -> String {
        let mut url = form_urlencoded::Serializer::new(String::new());
        url.extend_pairs(query);
        match self {
            Self::Listed(path, selector) => {
                url.extend_pairs(selector).extend_pairs(is_watch.then_some(("watch", "true")));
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
        let first: List = api.get_as(&self.url(false, &[("limit", "1")]), METADATA_LIST).await?;
        Ok(first.metadata.remaining_item_count >= PAGE_SIZE)
    }

    /// The version that a list would have now.
    pub(super) async fn version(&self, api: &Api) -> Result<String, ApiError> {
        let first: List = api.get_as(&self.url(false, &[("limit", "1")]), METADATA_LIST).await?;
        Ok(first.metadata.resource_version)
    }
}

impl<T> Feed<T> {
    pub(super) async fn page<F: Future<Output = ()>>(
        &self,
        start: &Start,
        receive: &mut impl FnMut(Vec<T>) -> F,
    ) -> Result<ListMetadata, ApiError> {
        let (Self { api, collection, encoding, .. }, limit) = (self, PAGE_SIZE.to_string());
        let mut query =
            Vec::from_iter((!matches!(start, Start::Unpaged)).then_some(("limit", limit.as_str())));
        query.extend(match start {
            Start::Current | Start::Unpaged => None,
            Start::Cached => Some(("resourceVersion", "0")),
            Start::After(token) => Some(("continue", token.as_str())),
        });
        let url = collection.url(false, &query);
        if !matches!(collection, Collection::Namespace(_)) {
            let page = async {
                let reply = api.open_patiently(&url, encoding.of_lists).await?;
                read_list(self, reply, receive).await
            };
            return api.within(PAGE_DEADLINE, page).await;
        }
        let (item, metadata) = match api.read(&url, encoding.of_objects).await {
            Err(error) if error.code() == Some(404) => {
                (None, ListMetadata { resource_version: "0".into(), ..ListMetadata::default() })
            }
            body => read_single(self, &body?)?,
        };
        receive(item.into_iter().collect()).await;
        Ok(metadata)
    }

    /// Watches for what comes after `version`, until the server ends it after so many seconds.
    pub(super) async fn watch(&self, version: &str, seconds: u64) -> Result<Watch, ApiError> {
        let Self { api, collection, encoding, .. } = self;
        // One object's own version can be too old to watch from, however current the object is.
        // Kubernetes 1.30.3 tells a watch of one Namespace only how it is as the watch begins. So that
        // watch is short, and has no bookmark that would make what the next one brings seem old.
        let is_single = matches!(collection, Collection::Namespace(_));
        let (version, seconds) = if is_single { ("0", seconds.min(2)) } else { (version, seconds) };
        let query = [
            ("resourceVersion", version),
            ("allowWatchBookmarks", if is_single { "false" } else { "true" }),
            ("timeoutSeconds", &seconds.to_string()),
        ];
        let url = collection.url(true, &query);
        let reply =
            api.within(REQUEST_DEADLINE, api.open_patiently(&url, encoding.of_objects)).await?;
        Ok(Watch::new(reply, Instant::now() + Duration::from_secs(seconds) + REQUEST_DEADLINE))
    }
}
