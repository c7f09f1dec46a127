//! From one object of a topic, in either encoding, to its lean form.

use std::sync::Arc;

use sexton_api::resource::{Checked, Kind};
use sexton_api::wire::{self, DecodeError, Encoded};
use sexton_api::worker;
use sexton_core::model::{Object, Projection, Resource};
use tokio::sync::watch;

use super::{FleetItem, Item, Part, Topic};
use crate::ApiError;
use crate::client::{JSON, PROTOBUF};

pub(crate) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
pub(super) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const PROTOBUF_METADATA_LIST: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PROTOBUF_METADATA: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub(super) struct Decoder {
    pub(super) topic: Topic,
    pub(super) filter: watch::Receiver<Arc<Projection>>,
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
            // One pod must not stall the rest, as losing the whole watch would.
            Err(error) if self.topic == Topic::Objects(Resource::Pods) => {
                let pod = wire::decode_unreadable_pod(object, &self.filter.borrow())
                    .map_err(ApiError::unreadable)?;
                tracing::warn!(pod = %pod.key(), %error, "a pod cannot be read, so it and its node stay");
                Ok(Some(Item::Object(Object::Pod(pod.into()))))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_that_cannot_be_read_keeps_its_place_and_one_with_no_name_loses_the_watch() {
        let decoder = Decoder {
            topic: Topic::Objects(Resource::Pods),
            filter: watch::channel(Arc::default()).1,
        };
        let mut pod = json!({
         "metadata": {"name": "web", "namespace": "shop", "uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"},
         "spec": {"nodeName": "a0"},
         "status": {"phase": "Running", "startTime": "never"},
        });
        let item = decoder.item(Encoded::Json(&pod.to_string()));
        assert!(
            matches!(item, Ok(Some(Item::Object(Object::Pod(it)))) if it.is_unreadable && it.node.as_deref() == Some("a0"))
        );
        pod["metadata"]["name"] = json!(null);
        assert!(decoder.item(Encoded::Json(&pod.to_string())).is_err());
    }
}
