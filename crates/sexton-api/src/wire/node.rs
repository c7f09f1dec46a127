use serde::Deserialize;
use sexton_core::model::{self, AnnotationFilter, Taint};
use sexton_core::text::Text;

use super::needs::{Quantities, resources};
use super::{DecodeError, Parts};

const CRI_SOCKET: &str = "kubeadm.alpha.kubernetes.io/cri-socket";

#[derive(Default, Deserialize)]
struct Spec {
    taints: Option<Vec<Taint>>,
    #[serde(default)]
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    conditions: Option<Vec<Condition>>,
    node_info: NodeInfo,
    allocatable: Quantities,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct NodeInfo {
    container_runtime_version: Text,
    kubelet_version: Text,
}

/// Reads a whole Node.
pub fn decode_node(json: &str) -> Result<model::Node, DecodeError> {
    let Parts::<Spec, Status> { metadata, spec, status } = serde_json::from_str(json)?;
    let mut filter = AnnotationFilter::default();
    filter.want([CRI_SOCKET.into()]);
    let is_deleted = metadata.deletion_timestamp.is_some();
    let meta = metadata.into_meta(&filter)?;
    let mut conditions = status.conditions.iter().flatten();
    Ok(model::Node {
        is_ready: conditions.any(|it| it.r#type == "Ready" && it.status == "True"),
        is_deleted,
        is_cordoned: spec.unschedulable,
        allocatable: resources(&status.allocatable)?,
        taints: spec.taints.unwrap_or_default(),
        runtime: status.node_info.container_runtime_version,
        kubelet: status.node_info.kubelet_version,
        cri_socket: meta.annotations.get(CRI_SOCKET).and_then(Result::ok).cloned(),
        meta,
    })
}
