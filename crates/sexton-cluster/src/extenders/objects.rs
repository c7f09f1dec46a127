//! The whole pods and nodes that extenders are sent. They are read when needed, and not kept.

use std::collections::HashMap;

use serde_json::{Value, json};
use sexton_api::snapshot::WholeObjects;
use sexton_api::wire::List;
use sexton_core::model::Pod;
use sexton_core::node::Question;
use sexton_core::text::Text;

use crate::client::paths::collection_path;
use crate::{Api, ApiError};

const MADE_UP_UID: &str = "00000000-0000-0000-0000-000000000000";

pub enum Objects {
    Cluster(Api),
    Snapshot(WholeObjects),
}

/// In JSON, by name.
pub(super) type WholeNodes = HashMap<Text, String>;

/// A valid name that no pod has, or can be given in advance.
fn made_up_name(like: &str) -> String {
    let stem: String = like.chars().take(40).collect();
    format!("{}-next-{:016x}", stem.trim_end_matches(['.', '-']), fastrand::u64(..))
}

impl Objects {
    /// The pod as its replacement would come before the scheduler. `None` if it is gone.
    pub(super) async fn replacement(&self, pod: &Pod) -> Result<Option<Value>, ApiError> {
        let mut whole = match self {
            Self::Snapshot(objects) => {
                let json = objects.pod(&pod.key()).unwrap_or("null");
                serde_json::from_str(json).map_err(ApiError::unreadable)?
            }
            // A preview has the right to list pods, and may have none to get one.
            Self::Cluster(api) => {
                let pods = collection_path("v1", Some(&pod.namespace), "pods");
                let list: List<Value> =
                    api.get(&format!("{pods}?fieldSelector=metadata.name%3D{}", pod.name)).await?;
                list.into_items().pop().unwrap_or_default()
            }
        };
        let Some(Value::Object(spec)) = whole.get_mut("spec") else { return Ok(None) };
        spec.shift_remove("nodeName");
        whole["status"] = json!({"phase": "Pending"});
        // Some extenders write to the pod that they filter for, by its name alone, and must find none.
        let name = made_up_name(&pod.name);
        for copy in ["/spec/hostname", "/metadata/labels/statefulset.kubernetes.io~1pod-name"] {
            if let Some(copy) = whole.pointer_mut(copy).filter(|it| **it == *pod.name) {
                *copy = name.as_str().into();
            }
        }
        if let Some(Value::Object(metadata)) = whole.get_mut("metadata") {
            metadata.shift_remove("resourceVersion");
            metadata.insert("uid".into(), MADE_UP_UID.into());
            metadata.insert("name".into(), name.into());
        }
        Ok(Some(whole))
    }

    pub(super) async fn nodes(&self, questions: &[Question]) -> Result<WholeNodes, ApiError> {
        let mut nodes = WholeNodes::new();
        match self {
            Self::Snapshot(objects) => {
                for name in questions.iter().flat_map(|question| &*question.nodes) {
                    let whole = objects.node(name).filter(|_| !nodes.contains_key(name));
                    nodes.extend(whole.map(|json| (name.clone(), json.to_owned())));
                }
            }
            Self::Cluster(api) => {
                let keep = |node: Value| {
                    let name = node["metadata"]["name"].as_str().unwrap_or_default();
                    nodes.insert(name.into(), node.to_string());
                };
                api.list("/api/v1/nodes", keep).await?;
            }
        }
        Ok(nodes)
    }
}
