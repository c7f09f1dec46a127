//! The feed of each kind of object.

use std::sync::{Arc, Mutex, PoisonError};

use k8s_openapi::api::core::v1::ConfigMap;
use sexton_api::resource::{Checked, Kind};
use sexton_api::wire::{self, StorageKind};
use sexton_api::{API_VERSION, worker};
use sexton_core::fit::StorageObject;
use sexton_core::image::{JobState, PodState};
use sexton_core::model::{Node, Object, Pool, Projection, Resource};
use sexton_core::text::Text;
use tokio::sync::watch::{self, Receiver};

use super::feed::Encoding;
use super::{Collection, Feed};
use crate::{Api, View};

/// By its name.
pub(crate) type WorkerJob = (Text, JobState);
/// By its name, with its Job's.
pub(crate) type WorkerPod = (Text, (Text, PodState));

/// A feed reads each object by its projection as that then is. This one never changes.
pub(crate) fn fixed(projection: &Projection) -> Receiver<Projection> {
    watch::channel(projection.clone()).1
}

/// The kinds of Sexton's resources that a view takes from the cluster.
pub(crate) fn kinds_in(view: &View) -> impl Iterator<Item = Kind> {
    Kind::ALL.into_iter().filter(|kind| match kind {
        Kind::ClusterPodPolicy | Kind::Notifier => !view.namespace_only,
        Kind::ImagePolicy | Kind::NodePolicy | Kind::Maintenance => view.namespace.is_none(),
        Kind::PodPolicy | Kind::Budget => true,
    })
}

impl Feed<Object> {
    pub(crate) fn objects(
        api: &Api,
        namespace: Option<&str>,
        resource: Resource,
        projection: Receiver<Projection>,
    ) -> Self {
        let all =
            |namespace| Collection::of(wire::type_of(resource).0, namespace, resource.plural());
        let (collection, encoding) = match resource {
            Resource::Pods => return Self::pods(api, all(namespace), projection),
            Resource::Owners(_) | Resource::PodDisruptionBudgets => {
                (all(namespace), Encoding::PROTOBUF)
            }
            Resource::Nodes if projection.borrow().keeps_readiness() => {
                (all(None), Encoding::PROTOBUF)
            }
            Resource::Nodes => (all(None), Encoding::PROTOBUF_METADATA),
            Resource::Namespaces => {
                let only = namespace.map(|name| Collection::Namespace(name.into()));
                (only.unwrap_or_else(|| all(None)), Encoding::JSON_METADATA)
            }
        };
        Self::new(api, collection, encoding, move |object| {
            wire::decode(resource, object, &projection.borrow()).map(Some)
        })
    }

    pub(crate) fn pods(
        api: &Api,
        collection: Collection,
        projection: Receiver<Projection>,
    ) -> Self {
        Self::new(api, collection, Encoding::PROTOBUF, move |object| {
            let projection = projection.borrow();
            // One pod must not stall the rest, as losing the whole watch would.
            wire::decode(Resource::Pods, object, &projection).map(Some).or_else(|error| {
                let pod = wire::decode_unreadable_pod(object, &projection)?;
                tracing::warn!(pod = %pod.key(), %error, "a pod cannot be read, so it and its node stay");
                Ok(Some(Object::Pod(pod.into())))
            })
        })
    }
}

impl Feed<Checked> {
    pub(crate) fn resources(api: &Api, namespace: Option<&str>, kind: Kind) -> Self {
        let collection =
            Collection::of(API_VERSION, namespace.filter(|_| kind.is_namespaced()), kind.plural());
        let mut feed = Self::new(api, collection, Encoding::JSON, move |object| {
            Ok(Some(Checked::from_cluster(kind, object.parse()?)))
        });
        (feed.is_whole, feed.is_of_budgets) = (true, kind == Kind::Budget);
        feed
    }
}

impl Feed<ConfigMap> {
    pub(crate) fn config_map(api: &Api, namespace: &str, name: &str) -> Self {
        let collection = Collection::of("v1", Some(namespace), "configmaps").named(name);
        let mut feed = Self::new(api, collection, Encoding::JSON, |object| Ok(object.parse()?));
        feed.is_whole = true;
        feed
    }
}

impl Feed<()> {
    /// One that only says when to look.
    pub(crate) fn changes(api: &Api, collection: Collection) -> Self {
        Self::new(api, collection, Encoding::JSON, |_| Ok(Some(())))
    }
}

impl Feed<Arc<Node>> {
    pub(crate) fn nodes(api: &Api, projection: Receiver<Projection>) -> Self {
        Self::of_nodes(api, Collection::of("v1", None, "nodes"), projection)
    }

    pub(crate) fn node(api: &Api, name: &str) -> Self {
        Self::of_nodes(
            api,
            Collection::of("v1", None, "nodes").named(name),
            fixed(&Projection::default()),
        )
    }

    fn of_nodes(api: &Api, collection: Collection, projection: Receiver<Projection>) -> Self {
        let pool = Mutex::new(Pool::default());
        Self::new(api, collection, Encoding::PROTOBUF, move |object| {
            let mut node = wire::decode_node(object, &projection.borrow())?;
            pool.lock().unwrap_or_else(PoisonError::into_inner).share_node(&mut node);
            Ok(Some(node.into()))
        })
    }
}

impl Feed<StorageObject> {
    pub(crate) fn storage(api: &Api, kind: StorageKind) -> Self {
        let collection = Collection::of(kind.api_type().0, None, kind.part().plural());
        let encoding =
            if kind == StorageKind::StorageClass { Encoding::JSON } else { Encoding::PROTOBUF };
        Self::new(api, collection, encoding, move |object| {
            wire::decode_storage(kind, object).map(Some)
        })
    }
}

impl Feed<WorkerJob> {
    pub(crate) fn worker_jobs(api: &Api, namespace: &str) -> Self {
        let jobs = Collection::of("batch/v1", Some(namespace), "jobs").labelled(worker::RUN_LABEL);
        Self::new(api, jobs, Encoding::JSON, |object| Ok(worker::decode_job(object.parse()?)))
    }
}

impl Feed<WorkerPod> {
    pub(crate) fn worker_pods(api: &Api, namespace: &str) -> Self {
        let pods = Collection::of("v1", Some(namespace), "pods").labelled(worker::RUN_LABEL);
        Self::new(api, pods, Encoding::JSON, |object| Ok(worker::decode_pod(object.parse()?)))
    }
}
