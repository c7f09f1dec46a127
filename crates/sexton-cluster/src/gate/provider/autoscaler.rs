//! Cluster Autoscaler, which takes no requests. All that is read of it is its status.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use sexton_api::wire::autoscaler::{Status, text_in};
use sexton_core::model::Node;
use sexton_core::node::{Autoscaler, Inventory};
use sexton_core::time::Duration;

use crate::client::paths::config_map_path;
use crate::{Api, ApiError};

/// It writes its status at each scan, which is every 10 seconds by default.
const LONGEST_SILENCE: Duration = Duration::minutes(10);

pub(super) async fn inventory(
    api: &Api,
    settings @ Autoscaler { namespace, config_map: name, .. }: &Autoscaler,
    nodes: &[Arc<Node>],
) -> Result<Inventory, ApiError> {
    let found: Option<ConfigMap> = api.find(&config_map_path(namespace, name)).await?;
    let config_map = found.ok_or_else(|| ApiError::Unusable(format!(
        "there is no ConfigMap {name} in {namespace}; if Cluster Autoscaler runs elsewhere, set provider.clusterAutoscaler.namespace"
    )))?;
    let status = Status::decode(text_in(&config_map).unwrap_or_default())
        .map_err(|it| ApiError::Unusable(it.to_string()))?;
    match status.written().filter(|at| *at + LONGEST_SILENCE < api.clock.now()) {
        Some(at) => Err(ApiError::Unusable(format!(
            "Cluster Autoscaler last wrote it at {}, and may not be running",
            at.whole_seconds()
        ))),
        None => Ok(status.inventory(settings, nodes.iter().map(AsRef::as_ref))),
    }
}
