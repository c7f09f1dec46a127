use serde::Deserialize;
use serde_json::{Value, json};
use sexton_core::model::{self, ConditionStatus, Projection, Taint, annotation};
use sexton_core::text::{Text, cut};
use sexton_core::time::Time;

use super::amounts::Amounts;
use super::metadata::encode_meta;

use super::needs_out::encode_resources;
use super::pod::{Condition, conditions, encode_conditions};
use super::{DecodeError, Encoded, Parts, schema, set};

const LONGEST_MESSAGE: usize = 500;
const CRI_SOCKET: &str = "kubeadm.alpha.kubernetes.io/cri-socket";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    taints: Option<Vec<Taint>>,
    unschedulable: bool,
    #[serde(rename = "providerID")]
    provider_id: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    conditions: Option<Vec<NodeCondition>>,
    node_info: NodeInfo,
    allocatable: Amounts,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeCondition {
    #[serde(default)]
    r#type: Text,
    status: Option<ConditionStatus>,
    reason: Option<Text>,
    last_transition_time: Option<Time>,
    message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct NodeInfo {
    #[serde(rename = "bootID")]
    boot_id: Text,
    container_runtime_version: Text,
    kubelet_version: Text,
    kernel_version: Text,
    os_image: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WithImages {
    status: Option<Images>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Images {
    images: Option<Vec<std::sync::Arc<model::NodeImage>>>,
}

pub fn decode_node(node: Encoded<'_>, filter: &Projection) -> Result<model::Node, DecodeError> {
    let Parts::<Spec, Status> { metadata, spec, status } = node.read(schema::NODE)?;
    let images =
        filter.keeps_images().then(|| node.read::<WithImages>(schema::NODE_IMAGES)).transpose()?;
    let mut filter = filter.clone();
    let known = [
        CRI_SOCKET,
        annotation::MACHINE,
        annotation::MACHINE_NAMESPACE,
        annotation::SCALE_DOWN_DISABLED,
    ];
    filter.want(known.map(Into::into));
    let uid = set(metadata.uid.clone());
    let resource_version = metadata.resource_version.clone().unwrap_or_default();
    let (plain, messages): (Vec<_>, Vec<_>) = (status.conditions.into_iter().flatten())
        .map(|NodeCondition { r#type, status, reason, last_transition_time, message }| {
            (Condition { r#type, status, reason, last_transition_time }, message)
        })
        .unzip();
    let (meta, conditions) = (metadata.into_meta(&filter)?, conditions(Some(plain)));
    let kept = conditions.iter().zip(messages).filter(|it| model::Node::keeps_message_of(it.0));
    let messages = kept
        .filter_map(|(it, message)| Some((it.kind.clone(), cut(&message?, LONGEST_MESSAGE).into())))
        .collect();
    Ok(model::Node {
        // A dump that was trimmed by hand may have no UID, and then the name is identity enough.
        uid: uid.unwrap_or_else(|| meta.name.clone()),
        resource_version,
        provider_id: set(spec.provider_id),
        is_ready: conditions
            .iter()
            .any(|it| it.kind == "Ready" && it.status == ConditionStatus::True),
        conditions,
        messages,
        boot_id: status.node_info.boot_id,
        is_cordoned: spec.unschedulable,
        allocatable: status.allocatable.0,
        taints: spec.taints.unwrap_or_default(),
        runtime: status.node_info.container_runtime_version,
        kubelet: status.node_info.kubelet_version,
        kernel: status.node_info.kernel_version,
        os_image: status.node_info.os_image,
        cri_socket: meta.annotations.get(CRI_SOCKET).and_then(Result::ok).cloned(),
        images: images.and_then(|it| it.status?.images).unwrap_or_default().into(),
        meta,
    })
}

pub(super) fn encode(node: &model::Node) -> Value {
    let mut metadata = encode_meta(&node.meta);
    metadata["uid"] = json!(node.uid);
    metadata["resourceVersion"] = json!(node.resource_version);

    let mut conditions = encode_conditions(&node.conditions);
    for (own, condition) in conditions.as_array_mut().into_iter().flatten().zip(&node.conditions) {
        own["message"] = json!(node.message(&condition.kind));
    }
    json!({
        "metadata": metadata,
        "spec": {
            "providerID": node.provider_id,
            "unschedulable": node.is_cordoned.then_some(true),
            "taints": node.taints,
        },
        "status": {
            "allocatable": encode_resources(&node.allocatable),
            "conditions": conditions,
            "images": (!node.images.is_empty()).then_some(&node.images),
            "nodeInfo": {
                "bootID": (!node.boot_id.is_empty()).then_some(&node.boot_id),
                "containerRuntimeVersion": node.runtime,
                "kernelVersion": node.kernel,
                "kubeletVersion": node.kubelet,
                "osImage": node.os_image,
            },
        },
    })
}
