use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use serde::Deserialize;
use serde_json::value::RawValue;
use sexton_api::resource::Checked;
use sexton_api::{wire, worker};
use sexton_core::model::{AnnotationFilter, Resource};

use super::codec::{Change, Codec, Event, Page};
use super::{Item, Topic};
use crate::ApiError;
use crate::api::JSON;
use crate::images::{FleetItem, Part};

pub(crate) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub(crate) struct Json {
    pub(crate) topic: Topic,
    pub(crate) filter: Arc<AnnotationFilter>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(default)]
    metadata: Metadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Frame<'a> {
    r#type: String,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Json {
    fn item(&self, json: &str) -> Result<Option<Item>, ApiError> {
        let whole = || serde_json::from_str(json).map_err(ApiError::unreadable);
        Ok(Some(match self.topic {
            Topic::Own(kind) => Item::Own(Box::new(Checked::from_cluster(kind, whole()?))),
            Topic::Ledger | Topic::NodeLedger => Item::ConfigMap(Box::new(whole()?)),
            Topic::Storage(kind) => Item::Storage(
                wire::decode_storage_object(kind, json).map_err(ApiError::unreadable)?.into(),
            ),
            Topic::Fleet(part) => {
                let item = match part {
                    Part::Nodes => {
                        let node = wire::decode_node_keeping(json, &self.filter)
                            .map_err(ApiError::unreadable)?;
                        Some((node.meta.name.clone(), FleetItem::Node(node.into())))
                    }
                    Part::Jobs => {
                        worker::decode_job(&whole()?).map(|(name, job)| (name, FleetItem::Job(job)))
                    }
                    Part::Pods => worker::decode_pod(&whole()?)
                        .map(|(name, job, pod)| (name, FleetItem::Pod(job, pod))),
                };
                return Ok(item.map(|(name, item)| Item::Fleet(name, item.into())));
            }
            Topic::Objects(resource) => match wire::decode(resource, json, &self.filter) {
                Ok(object) => Item::Object(object),
                // A pod that is not seen is not removed. Anything else may be what protects one.
                Err(error) if resource == Resource::Pods => {
                    tracing::warn!(%error, "left out a pod that cannot be read");
                    return Ok(None);
                }
                Err(error) => return Err(ApiError::unreadable(error)),
            },
        }))
    }
}

impl Codec for Json {
    type Item = Item;

    fn accept(&self, is_list: bool) -> &'static str {
        match self.topic {
            Topic::Objects(Resource::Nodes) if self.filter.keeps_readiness() => JSON,
            Topic::Objects(Resource::Nodes | Resource::Namespaces) if is_list => METADATA_LIST,
            Topic::Objects(Resource::Nodes | Resource::Namespaces) => METADATA,
            _ => JSON,
        }
    }

    fn page(&self, body: &[u8]) -> Result<Page<Item>, ApiError> {
        let Envelope { metadata, items } =
            serde_json::from_slice(body).map_err(ApiError::unreadable)?;
        let items =
            items.into_iter().flatten().filter_map(|item| self.item(item.get()).transpose());
        Ok(Page {
            items: items.collect::<Result<_, _>>()?,
            version: metadata.resource_version,
            more: Some(metadata.r#continue).filter(|token| !token.is_empty()),
        })
    }

    fn single(&self, body: &[u8]) -> Result<Page<Item>, ApiError> {
        let json = std::str::from_utf8(body).map_err(ApiError::unreadable)?;
        let Envelope { metadata, .. } = serde_json::from_str(json).map_err(ApiError::unreadable)?;
        Ok(Page {
            items: self.item(json)?.into_iter().collect(),
            version: metadata.resource_version,
            more: None,
        })
    }

    fn frame(&self, stream: &mut BytesMut) -> Option<Bytes> {
        memchr::memchr(b'\n', stream).map(|end| stream.split_to(end + 1).freeze())
    }

    fn event(&self, frame: &[u8]) -> Result<Event<Item>, ApiError> {
        let Frame { r#type, object } =
            serde_json::from_slice(frame).map_err(ApiError::unreadable)?;
        let json = object.get();
        let change = match r#type.as_str() {
            "ADDED" | "MODIFIED" => self.item(json)?.map(Change::Stored),
            "DELETED" => self.item(json)?.map(Change::Deleted),
            "BOOKMARK" => None,
            _ => {
                let status: serde_json::Value =
                    serde_json::from_str(json).map_err(ApiError::unreadable)?;
                let code = status["code"].as_u64().and_then(|code| code.try_into().ok());
                return Err(ApiError::from_status(code.unwrap_or(500), json.as_bytes()));
            }
        };
        let Envelope { metadata, .. } = serde_json::from_str(json).map_err(ApiError::unreadable)?;
        Ok(Event { change, version: metadata.resource_version })
    }
}
