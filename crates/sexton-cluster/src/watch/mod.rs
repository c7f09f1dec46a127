//! Keeping up with the API server: one [`Feed`] for each [`Topic`], all into one channel.

mod decoder;
mod definition;
mod events;
mod fleet;
mod follow;
mod list;
mod mirror;
mod protocol;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use sexton_api::resource::{Checked, Kind};
use sexton_api::state::{CLUSTER_PAUSE, CLUSTER_PAUSE_NAMESPACE, Stored};
use sexton_api::wire::StorageKind;
use sexton_api::{API_VERSION, wire, worker};
use sexton_core::fit::StorageObject;
use sexton_core::model::{Object, Projection, Resource};
use sexton_core::node::NodeLedger;
use sexton_core::pod::ledger::Ledger;
use sexton_core::text::Text;

use decoder::Decoder;
pub(crate) use decoder::METADATA_LIST;
pub use definition::BUDGET_CRD;
pub(crate) use definition::{Definition, lacks_the_crd};
pub(crate) use fleet::{FleetItem, Part};
pub(crate) use follow::Progress;
pub use mirror::Mirror;
pub(crate) use protocol::Collection;
use protocol::Start;

use crate::client::paths::collection_path;
use crate::{Api, ApiError, View};

/// One thing that is listed and watched.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    Objects(Resource),
    Own(Kind),
    Ledger,
    NodeLedger,
    ClusterPause,
    Fleet(Part),
    Storage(StorageKind),
}

#[derive(Debug)]
pub(crate) enum Item {
    Object(Object),
    Own(Box<Checked>),
    ConfigMap(Box<Value>),
    Fleet(Text, Box<FleetItem>),
    Storage(Box<StorageObject>),
}

pub(crate) enum Change<T> {
    Stored(T),
    Deleted(T),
}

/// What a feed reports. A list is `Listing`, any number of `Page`s, and then `Listed`.
pub(crate) enum Update {
    Listing,
    Page(Vec<Item>),
    Listed {
        version: String,
    },
    Changed {
        change: Change<Item>,
        version: String,
    },
    /// What was reported can no longer be trusted, until the next `Listed`.
    Lost(ApiError),
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Objects(resource) => resource.plural(),
            Self::Own(kind) => kind.plural(),
            Self::Ledger => sexton_api::snapshot::LEDGER,
            Self::NodeLedger => sexton_api::snapshot::NODE_LEDGER,
            Self::ClusterPause => "pause",
            Self::Storage(kind) => kind.part().plural(),
            Self::Fleet(part) => return part.fmt(f),
        })
    }
}

impl Topic {
    /// The kinds of Sexton's resources that a view takes from the cluster.
    pub(crate) fn own(view: &View) -> impl Iterator<Item = Self> + use<> {
        let (namespace_only, is_whole) = (view.namespace_only, view.namespace.is_none());
        let is_taken = move |kind: &Kind| match kind {
            Kind::ClusterPodPolicy => !namespace_only,
            Kind::ImagePolicy | Kind::NodePolicy => is_whole,
            Kind::PodPolicy | Kind::Budget => true,
        };
        Kind::ALL.into_iter().filter(is_taken).map(Self::Own)
    }

    fn collection(self, view: &View) -> Collection {
        let namespace = view.namespace.as_deref();
        let all = |api_version, namespace, plural| Collection::Listed {
            path: collection_path(api_version, namespace, plural),
            name: None,
        };
        let of_workers = |api_version, plural| Collection::Labelled {
            path: collection_path(api_version, Some(&view.worker_namespace), plural),
            label: worker::RUN_LABEL.into(),
        };
        match (self, namespace) {
            (Self::Fleet(Part::Nodes), _) => all("v1", None, "nodes"),
            (Self::Fleet(Part::Jobs), _) => of_workers("batch/v1", "jobs"),
            (Self::Fleet(Part::Pods), _) => of_workers("v1", "pods"),
            (Self::Objects(Resource::Namespaces), Some(name)) => Collection::Namespace(name.into()),
            (Self::Objects(it @ (Resource::Namespaces | Resource::Nodes)), _) => {
                all("v1", None, it.plural())
            }
            (Self::Objects(it), _) => all(wire::type_of(it).0, namespace, it.plural()),
            (Self::Own(kind), _) => {
                all(API_VERSION, namespace.filter(|_| kind.is_namespaced()), kind.plural())
            }
            (Self::Storage(kind), _) => all(kind.api_type().0, None, kind.part().plural()),
            (Self::ClusterPause, _) => Collection::Listed {
                path: collection_path("v1", Some(CLUSTER_PAUSE_NAMESPACE), "configmaps"),
                name: Some(CLUSTER_PAUSE.into()),
            },
            (Self::Ledger | Self::NodeLedger, _) => Collection::Listed {
                path: collection_path("v1", Some(&view.state_namespace), "configmaps"),
                name: Some(
                    if self == Self::Ledger { Ledger::NAME } else { NodeLedger::NAME }.into(),
                ),
            },
        }
    }
}

pub(crate) struct Feed {
    api: Api,
    collection: Collection,
    decoder: Decoder,
}

impl Feed {
    pub(crate) fn new(api: &Api, view: &View, topic: Topic, filter: &Arc<Projection>) -> Self {
        Self::of(api, topic.collection(view), topic, filter)
    }

    /// Some other collection, whose objects are read as those of `topic` are.
    pub(crate) fn of(
        api: &Api,
        collection: Collection,
        topic: Topic,
        filter: &Arc<Projection>,
    ) -> Self {
        Self {
            api: api.clone(),
            collection,
            decoder: Decoder { topic, filter: tokio::sync::watch::channel(Arc::clone(filter)).1 },
        }
    }

    /// Has it read each object with the filter as that then is.
    pub(crate) fn filter_by(&mut self, filter: tokio::sync::watch::Receiver<Arc<Projection>>) {
        self.decoder.filter = filter;
    }

    /// Reads everything once, a page at a time, and returns the list's version.
    pub(crate) async fn list<F: Future<Output = ()>>(
        &self,
        receive: impl FnMut(Vec<Item>) -> F,
    ) -> Result<String, ApiError> {
        self.list_from(Start::Current, receive).await
    }

    /// Reads everything once, for a preview. Nothing may be removed on what this gives.
    ///
    /// Pages can cost the server several times as much as its cache does, so many pods come from
    /// there. That is as fresh as a watch, but unlike `list` it can be older than an earlier read.
    pub(crate) async fn glance(&self) -> Result<Vec<Item>, ApiError> {
        let whole = async |start| {
            let mut all = Vec::new();
            let gather = |items| {
                all.extend(items);
                std::future::ready(())
            };
            self.list_from(start, gather).await.map(|_| all)
        };
        let is_of_pods = self.decoder.topic == Topic::Objects(Resource::Pods);
        if is_of_pods && self.collection.is_large(&self.api).await? {
            // Over a slow link the one reply may outlast its deadline, where pages do not.
            if let Ok(all) = whole(Start::Cached).await {
                return Ok(all);
            }
        }
        let listed = whole(Start::Current).await;
        if self.is_of_budgets() {
            Definition::default().vouch(&self.api, listed).await
        } else {
            listed
        }
    }

    fn is_of_budgets(&self) -> bool {
        self.decoder.topic == Topic::Own(Kind::Budget)
    }

    async fn list_from<F: Future<Output = ()>>(
        &self,
        mut start: Start,
        mut receive: impl FnMut(Vec<Item>) -> F,
    ) -> Result<String, ApiError> {
        loop {
            let page = self.collection.page(&self.api, &self.decoder, &start, &mut receive).await?;
            if page.r#continue.is_empty() {
                return Ok(page.resource_version);
            }
            start = Start::After(page.r#continue);
        }
    }
}
