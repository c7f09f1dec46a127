//! Kubernetes objects in JSON or protobuf, to core's records and back.
//!
//! The types here name only the fields that decisions need, so the rest is skipped unparsed.
//! k8s-openapi's types would build every object whole.

mod alerts;
mod amounts;
pub mod autoscaler;
pub mod aws;
mod constraints;
mod drain_rules;
pub mod extender;
mod karpenter;
mod lean;
mod local_volumes;
mod machines;
mod metadata;
mod metrics;
mod needs;
mod needs_out;
mod newcomer;
mod node;
mod offerings;
mod owner;
mod pdb;
mod pod;
pub mod protobuf;
mod selector;
mod storage;
pub mod watch;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use sexton_core::fit::StorageObject;
use sexton_core::model::{
    Condition, ConditionStatus, Meta, Node, Object, OwnerKind, Projection, Resource,
};

use self::protobuf::schema::{self, Message};
pub use alerts::{
    AlertsError, decode_alertmanager_alerts, decode_alertmanager_start, decode_prometheus_series,
};
pub use karpenter::{KARPENTER_V1, NodePoolObject, node_claim, node_claim_name};
pub use lean::{Lean, LeanMeta, List};
pub use machines::{
    CLUSTER_API_GROUP, DELETE_MACHINE, KARPENTER_GROUP, MachineObject, ProviderObjects, plural_of,
};

pub use metrics::{METRICS_GROUP, METRICS_VERSION, MetricsObject, encode_metrics};
pub use newcomer::{Newcomer, decode_newcomer};
pub use node::decode_node;
pub use offerings::{OfferingsError, decode_offerings};
pub use pod::decode_unreadable_pod;
pub use storage::{StorageKind, decode_storage};

/// The pod template annotation that `kubectl rollout restart` sets.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// In a snapshot, the key of a spec under which it names what is not modelled of it.
const UNMODELLED: &str = "sexton.dev/unmodelled";

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// It is not well formed, or a field has the wrong type.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Quantity(#[from] sexton_core::quantity::QuantityError),
    /// It lacks a field that the API server always sets.
    #[error("it has no {0}, so it did not come from a cluster")]
    Missing(&'static str),
}

#[derive(Debug, Clone, Copy)]
pub enum Encoded<'a> {
    Json(&'a str),
    /// As its own message, with no envelope. Only the kinds that a cluster has thousands of can be read so.
    Protobuf(&'a [u8]),
}

impl<'a> Encoded<'a> {
    fn read<T: Deserialize<'a>>(self, message: Message) -> Result<T, serde_json::Error> {
        match self {
            Self::Json(json) => serde_json::from_str(json),
            Self::Protobuf(bytes) => protobuf::read(bytes, message),
        }
    }

    /// Reads a kind that comes only as JSON.
    pub fn parse<T: Deserialize<'a>>(self) -> Result<T, serde_json::Error> {
        match self {
            Self::Json(json) => serde_json::from_str(json),
            Self::Protobuf(_) => {
                Err(serde::de::Error::custom("it is not the JSON that was asked for"))
            }
        }
    }
}

/// An object whose spec or status may be absent.
#[derive(Deserialize)]
struct Parts<'a, Spec, Status> {
    #[serde(borrow)]
    metadata: metadata::Metadata<'a>,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

/// The `apiVersion` and `kind` of a resource's objects.
pub fn type_of(resource: Resource) -> (&'static str, &'static str) {
    match resource {
        Resource::Pods => ("v1", "Pod"),
        Resource::Namespaces => ("v1", "Namespace"),
        Resource::Nodes => ("v1", "Node"),
        Resource::PodDisruptionBudgets => ("policy/v1", "PodDisruptionBudget"),
        Resource::Owners(kind @ OwnerKind::ReplicationController) => ("v1", kind.as_str()),
        Resource::Owners(kind @ OwnerKind::Job) => ("batch/v1", kind.as_str()),
        Resource::Owners(kind) => ("apps/v1", kind.as_str()),
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn decode(
    resource: Resource,
    object: Encoded<'_>,
    filter: &Projection,
) -> Result<Object, DecodeError> {
    #[derive(Deserialize)]
    struct MetadataOnly<'a> {
        #[serde(borrow)]
        metadata: metadata::Metadata<'a>,
        status: Option<Status>,
    }
    #[derive(Deserialize)]
    struct Status {
        conditions: Option<Vec<pod::Condition>>,
    }
    let meta = || -> Result<Meta, DecodeError> {
        let MetadataOnly { metadata, status } = object.read(schema::NODE)?;
        let conditions =
            status.filter(|_| resource == Resource::Nodes).map(|it| pod::conditions(it.conditions));
        let is_ready = |it: &Condition| it.kind == "Ready" && it.status == ConditionStatus::True;
        Ok(Meta {
            readiness: conditions.map(|all| all.iter().any(is_ready)),
            ..metadata.into_meta(filter)?
        })
    };
    Ok(match resource {
        Resource::Pods => Object::Pod(Arc::new(pod::decode(object, filter)?)),
        Resource::Namespaces => Object::Namespace(meta()?),
        Resource::Nodes => Object::Node(meta()?),
        Resource::PodDisruptionBudgets => Object::Pdb(pdb::decode(object)?),
        Resource::Owners(kind) => Object::Owner(owner::decode(kind, object)?),
    })
}

/// Writes a record as the least Kubernetes object that [`decode`] reads back the same.
pub fn encode(object: &Object) -> Value {
    let body = match object {
        Object::Pod(pod) => pod::encode(pod),
        Object::Namespace(meta) | Object::Node(meta) => {
            let ready = meta.readiness.map(|it| if it { "True" } else { "False" });
            let status = ready.map(|it| json!({"conditions": [{"type": "Ready", "status": it}]}));
            json!({"metadata": metadata::encode_meta(meta), "status": status})
        }
        Object::Pdb(pdb) => pdb::encode(pdb),
        Object::Owner(owner) => owner::encode(owner),
    };
    typed(type_of(object.address().0), body)
}

/// Writes a whole node, as [`decode_node`] reads it.
pub(crate) fn encode_node(node: &Node) -> Value {
    typed(type_of(Resource::Nodes), node::encode(node))
}

pub(crate) fn encode_storage(object: &StorageObject) -> Value {
    let (kind, body) = storage::encode(object);
    typed(kind.api_type(), body)
}

fn typed((api_version, kind): (&str, &str), mut body: Value) -> Value {
    drop_unset(&mut body);
    let mut whole = serde_json::Map::new();
    whole.extend([("apiVersion".into(), api_version.into()), ("kind".into(), kind.into())]);
    whole.extend(body.as_object_mut().map(std::mem::take).unwrap_or_default());
    whole.into()
}

fn drop_unset(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        Value::Object(fields) => fields.retain(|key, value| {
            // A null annotation is one whose value was withheld.
            if key != "annotations" {
                drop_unset(value);
            }
            let is_empty_map = matches!(key.as_str(), "labels" | "annotations")
                && value.as_object().is_some_and(serde_json::Map::is_empty);
            !(value.is_null() || is_empty_map || value.as_array().is_some_and(Vec::is_empty))
        }),
        _ => {}
    }
}

/// The API leaves a text field out or makes it empty, with the same meaning.
fn set(text: Option<sexton_core::text::Text>) -> Option<sexton_core::text::Text> {
    text.filter(|text| !text.is_empty())
}
