//! The cluster as `sexton images` and a worker read it: only what bears on one node.

use serde_json::value::RawValue;
use sexton_api::wire::{self, Encoded, List};
use sexton_core::image::Sightings;
use sexton_core::model::{Node, Object, Pod, Projection, Resource};
use sexton_core::pause::Pause;

use crate::client::JSON;
use crate::client::paths::{node_path, pods_on};
use crate::state::store::Store;
use crate::{Api, ApiError};

/// One node of a cluster. Every read is a fresh one.
pub struct NodeView {
    api: Api,
    name: String,
    state_namespace: String,
}

impl NodeView {
    /// The node with this name, which must be a valid one.
    pub fn new(api: Api, name: &str, state_namespace: &str) -> Self {
        Self { api, name: name.into(), state_namespace: state_namespace.into() }
    }

    pub async fn node(&self) -> Result<Node, ApiError> {
        let node: Box<RawValue> = self.api.get(&node_path(&self.name)).await?;
        wire::decode_node(Encoded::Json(node.get()), &Projection::default())
            .map_err(ApiError::unreadable)
    }

    /// Its pods. One that cannot be read is an error, since it may be what keeps an image.
    pub async fn pods(&self) -> Result<Vec<Pod>, ApiError> {
        let body = self.api.read(&pods_on(&self.name), JSON).await?;
        let list: List<&RawValue> = serde_json::from_slice(&body).map_err(ApiError::unreadable)?;
        let filter = Projection::default();
        let pods = list.into_items().into_iter().filter_map(|item| {
            match wire::decode(Resource::Pods, Encoded::Json(item.get()), &filter) {
                Ok(Object::Pod(pod)) => Some(Ok(std::sync::Arc::unwrap_or_clone(pod))),
                Ok(_) => None,
                Err(error) => Some(Err(ApiError::unreadable(error))),
            }
        });
        pods.collect()
    }

    pub async fn pause(&self) -> Result<Option<Pause>, ApiError> {
        Ok(crate::pause::in_force(&self.api, &self.state_namespace).await?.merged())
    }

    /// The controller's record of image use, or why it cannot be read.
    pub async fn sightings(&self) -> Result<Sightings, String> {
        let mut store = Store::<Sightings>::new(&self.api, &self.state_namespace);
        let loaded = store.load().await.cloned();
        loaded.map_err(|error| format!("cannot read the controller's record of image use: {error}"))
    }
}
