//! One collection, how its objects are read, and what is reported of it.

use std::future::{Ready, ready};

use k8s_openapi::api::core::v1::ConfigMap;
use sexton_api::wire::{DecodeError, Encoded};

use super::definition::Definition;
use super::protocol::{Collection, Start};
use crate::client::{JSON, METADATA, PROTOBUF};
use crate::{Api, ApiError};

pub(crate) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// The `Accept` header for a list, and the one for single objects and watches.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub(super) of_lists: &'static str,
    pub(super) of_objects: &'static str,
}

impl Encoding {
    pub(super) const JSON: Self = Self { of_lists: JSON, of_objects: JSON };
    pub(super) const JSON_METADATA: Self = Self { of_lists: METADATA_LIST, of_objects: METADATA };
    /// For what a cluster has thousands of. A server that has only JSON sends that.
    pub(super) const PROTOBUF: Self = Self { of_lists: PROTOBUF, of_objects: PROTOBUF };
    pub(super) const PROTOBUF_METADATA: Self = Self {
        of_lists: "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
        of_objects: "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
    };
}

/// `None` for an object that is left out.
type Decoded<T> = Result<Option<T>, DecodeError>;
type Decoder<T> = Box<dyn Fn(Encoded<'_>) -> Decoded<T> + Send + Sync>;

pub(crate) struct Feed<T> {
    pub(super) api: Api,
    pub(super) collection: Collection,
    pub(super) encoding: Encoding,
    decoder: Decoder<T>,
    /// Its list is reported in one piece, so that nothing goes by a part of it.
    pub(super) is_whole: bool,
    pub(super) is_of_budgets: bool,
}

/// What a feed reports, each with how far it has got. A list is `Listing`, any number of `Page`s,
/// and then `Listed`.
#[derive(Clone)]
pub(crate) enum Update<T> {
    Listing,
    Page(Vec<T>),
    /// With what no page had.
    Listed(Vec<T>, String),
    Stored(T, String),
    Deleted(T, String),
    /// What was reported can no longer be trusted, until the next `Listed`.
    Lost(ApiError),
}

/// One ConfigMap as it now is, and the version that this holds for, or why that is not known.
pub(crate) type ConfigMapUpdate = Result<(Option<ConfigMap>, String), ApiError>;

impl Update<ConfigMap> {
    /// `None` while the list is in progress.
    pub(crate) fn of_one(self) -> Option<ConfigMapUpdate> {
        match self {
            Self::Listing | Self::Page(_) => None,
            Self::Listed(mut items, version) => Some(Ok((items.pop(), version))),
            Self::Stored(item, version) => Some(Ok((Some(item), version))),
            Self::Deleted(_, version) => Some(Ok((None, version))),
            Self::Lost(error) => Some(Err(error)),
        }
    }
}

impl<T> Feed<T> {
    pub(super) fn new(
        api: &Api,
        collection: Collection,
        encoding: Encoding,
        decoder: impl Fn(Encoded<'_>) -> Decoded<T> + Send + Sync + 'static,
    ) -> Self {
        let (api, decoder) = (api.clone(), Box::new(decoder));
        Self { api, collection, encoding, decoder, is_whole: false, is_of_budgets: false }
    }

    pub(super) fn decode(&self, object: Encoded<'_>) -> Result<Option<T>, ApiError> {
        (self.decoder)(object).map_err(ApiError::unreadable)
    }

    /// Lets the controller have a turn before the next policy, since each takes a while to check
    /// and tenants can have any number.
    pub(super) async fn give_way(&self) {
        if self.is_whole {
            tokio::task::yield_now().await;
        }
    }

    /// Reads everything once, as `Listing` and then `Page`s, and returns the list's version. If the
    /// token for a page has expired, it begins again with another `Listing`.
    pub(crate) async fn list<F: Future<Output = ()>>(
        &self,
        receive: impl FnMut(Update<T>) -> F,
    ) -> Result<String, ApiError> {
        self.list_from(Start::Current, receive).await
    }

    pub(crate) async fn read_all(&self) -> Result<Vec<T>, ApiError> {
        let mut all = Vec::new();
        let listed = self.list(gather(&mut all)).await.map(|_| all);
        if self.is_of_budgets {
            Definition::default().vouch(&self.api, listed).await
        } else {
            listed
        }
    }

    /// The same as [`Self::list_cached`], in one piece.
    pub(crate) async fn read_cached(&self) -> Result<Vec<T>, ApiError> {
        let mut all = Vec::new();
        self.list_cached(gather(&mut all)).await.map(|_| all)
    }

    /// Lists what may be very many, for a preview. Nothing may be removed on what this gives.
    ///
    /// Pages can cost the server several times as much as its cache does. That is as fresh as a
    /// watch, but unlike a list it can be older than an earlier read.
    pub(crate) async fn list_cached<F: Future<Output = ()>>(
        &self,
        mut receive: impl FnMut(Update<T>) -> F,
    ) -> Result<String, ApiError> {
        // Over a slow link the one reply may outlast its deadline, where pages do not.
        if matches!(self.collection, Collection::Listed(..))
            && self.collection.is_large(&self.api).await?
            && let Ok(version) = self.list_from(Start::Cached, &mut receive).await
        {
            return Ok(version);
        }
        self.list(receive).await
    }

    async fn list_from<F: Future<Output = ()>>(
        &self,
        mut start: Start,
        mut receive: impl FnMut(Update<T>) -> F,
    ) -> Result<String, ApiError> {
        loop {
            if !matches!(start, Start::After(_)) {
                receive(Update::Listing).await;
            }
            let page = self.page(&start, &mut |items| receive(Update::Page(items))).await;
            start = match page {
                Ok(page) if page.r#continue.is_empty() => return Ok(page.resource_version),
                Ok(page) => Start::After(page.r#continue),
                Err(error) if error.code() == Some(410) && matches!(start, Start::After(_)) => {
                    Start::Unpaged
                }
                Err(error) => return Err(error),
            };
        }
    }
}

/// Keeps the items of the latest attempt at a list.
fn gather<T>(all: &mut Vec<T>) -> impl FnMut(Update<T>) -> Ready<()> {
    move |update| {
        if let Update::Page(items) = update {
            all.extend(items)
        } else {
            all.clear()
        }
        ready(())
    }
}
