//! From one object of a topic, in either encoding, to its lean form.

use std::sync::Arc;

use sexton_api::resource::{Checked, Kind};
use sexton_api::wire::{self, DecodeError, Encoded};
use sexton_api::worker;
use sexton_core::model::{AnnotationFilter, Resource};
use tokio::sync::watch;

use super::{Item, Topic};
use crate::ApiError;
use crate::api::{JSON, PROTOBUF};
use crate::images::{FleetItem, Part};

pub(crate) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
pub(super) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const PROTOBUF_METADATA_LIST: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PROTOBUF_METADATA: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub(super) struct Decoder {
    pub(super) topic: Topic,
    pub(super) filter: watch::Receiver<Arc<AnnotationFilter>>,
}

impl Decoder {
    /// The `Accept` header for a list, or for single objects and watches.
    ///
    /// What a cluster has thousands of comes as protobuf, unless the server has only JSON.
    pub(super) fn accept(&self, is_list: bool) -> &'static str {
        match self.topic {
            Topic::Objects(Resource::Nodes) if self.filter.borrow().keeps_readiness() => PROTOBUF,
            Topic::Objects(Resource::Nodes) if is_list => PROTOBUF_METADATA_LIST,
            Topic::Objects(Resource::Nodes) => PROTOBUF_METADATA,
            Topic::Objects(Resource::Namespaces) if is_list => METADATA_LIST,
            Topic::Objects(Resource::Namespaces) => METADATA,
            Topic::Objects(Resource::Pods | Resource::Owners(_)) | Topic::Fleet(Part::Nodes) => {
                PROTOBUF
            }
            _ => JSON,
        }
    }

    /// Lets the controller have a turn before a tenant's policy, since each takes a while to check
    /// and there can be any number.
    pub(super) async fn give_way(&self) {
        if self.topic == Topic::Own(Kind::PodPolicy) {
            tokio::task::yield_now().await;
        }
    }

    /// `None` for an object that is left out.
    pub(super) fn item(&self, object: Encoded<'_>) -> Result<Option<Item>, ApiError> {
        match self.decode(object) {
            // A pod that is not seen is not removed. Anything else may be what protects one.
            Err(error) if self.topic == Topic::Objects(Resource::Pods) => {
                tracing::warn!(%error, "left out a pod that cannot be read");
                Ok(None)
            }
            decoded => decoded.map_err(ApiError::unreadable),
        }
    }

    fn decode(&self, object: Encoded<'_>) -> Result<Option<Item>, DecodeError> {
        let whole = || serde_json::from_str(object.json()?);
        let of_the_fleet = |(name, item): (_, FleetItem)| Item::Fleet(name, item.into());
        Ok(match self.topic {
            Topic::Objects(resource) => {
                Some(Item::Object(wire::decode(resource, object, &self.filter.borrow())?))
            }
            Topic::Own(kind) => Some(Item::Own(Checked::from_cluster(kind, whole()?).into())),
            Topic::Ledger | Topic::NodeLedger | Topic::ClusterPause => {
                Some(Item::ConfigMap(Box::new(whole()?)))
            }
            Topic::Storage(kind) => {
                Some(Item::Storage(wire::decode_storage(kind, object.json()?)?.into()))
            }
            Topic::Fleet(Part::Nodes) => {
                let node = wire::decode_node(object, &self.filter.borrow())?;
                Some(of_the_fleet((node.meta.name.clone(), FleetItem::Node(node.into()))))
            }
            Topic::Fleet(Part::Jobs) => worker::decode_job(&whole()?)
                .map(|(name, job)| of_the_fleet((name, FleetItem::Job(job)))),
            Topic::Fleet(Part::Pods) => worker::decode_pod(&whole()?)
                .map(|(name, job, pod)| of_the_fleet((name, FleetItem::Pod(job, pod)))),
        })
    }
}
