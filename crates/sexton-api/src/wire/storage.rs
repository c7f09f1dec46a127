//! Claims, volumes, and each node's limits and attachments.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sexton_core::fit::{Attachment, Claim, Class, Part, StorageObject, Volume};
use sexton_core::model::{NodeTerm, NodeTest, PodKey, Requirement, annotation};
use sexton_core::text::Text;

use super::constraints::NodeSelector;
use super::metadata::encode_labels;
use super::needs_out::encode_terms;
use super::{DecodeError, Encoded, Parts, UNMODELLED, schema, set};

/// The kinds that count toward a CSI driver's limit without naming the driver.
const MIGRATED: [&str; 7] = [
    "awsElasticBlockStore",
    "azureDisk",
    "azureFile",
    "cinder",
    "gcePersistentDisk",
    "portworxVolume",
    "vsphereVolume",
];

const WAITS: &str = "WaitForFirstConsumer";

/// The kinds of object that make up a [`Storage`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StorageKind {
    PersistentVolumeClaim,
    PersistentVolume,
    CsiNode,
    StorageClass,
    VolumeAttachment,
}

/// The kinds' fields, none of which two of them use differently.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    volume_name: Option<Text>,
    access_modes: Vec<String>,
    storage_class_name: Option<Text>,
    claim_ref: Option<ClaimRef>,
    node_affinity: NodeAffinity,
    csi: Option<Csi>,
    drivers: Option<Vec<Driver>>,
    attacher: Text,
    node_name: Text,
    source: PersistentVolumeSource,
    #[serde(rename = "sexton.dev/unmodelled")]
    unmodelled: Option<Text>,
    #[serde(flatten)]
    #[expect(clippy::zero_sized_map_values, reason = "serde gathers the other keys only in a map")]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

#[derive(Default, Deserialize)]
struct NodeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimRef {
    namespace: Text,
    name: Text,
}

/// It has no spec.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct StorageClass {
    provisioner: Text,
    volume_binding_mode: Option<String>,
    allowed_topologies: Option<Vec<Topology>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Topology {
    match_label_expressions: Vec<Places>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Places {
    key: Text,
    values: Vec<Text>,
}

impl StorageClass {
    fn read(self) -> Class {
        let terms = self.allowed_topologies.into_iter().flatten().map(|it| {
            let tests = it.match_label_expressions.into_iter();
            NodeTerm(tests.map(|it| NodeTest::Label(it.key, Requirement::In(it.values))).collect())
        });
        let node_affinity = Some(terms.collect::<Vec<_>>()).filter(|it| !it.is_empty());
        Class {
            follows_the_pod: self.volume_binding_mode.is_some_and(|it| it == WAITS)
                && self.provisioner != "kubernetes.io/no-provisioner",
            volume: Volume { node_affinity, driver: Some(self.provisioner), ..Volume::default() },
        }
    }
}

fn encode_class(name: &Text, Class { volume, follows_the_pod }: &Class) -> Value {
    let topologies = volume.node_affinity.iter().flatten().map(|NodeTerm(tests)| {
        let places = tests.iter().filter_map(|test| match test {
            NodeTest::Label(key, Requirement::In(values)) => {
                Some(json!({"key": key, "values": values}))
            }
            _ => None,
        });
        json!({"matchLabelExpressions": places.collect::<Value>()})
    });
    json!({
        "metadata": {"name": name},
        "provisioner": volume.driver,
        "volumeBindingMode": follows_the_pod.then_some(WAITS),
        "allowedTopologies": topologies.collect::<Value>(),
    })
}

#[derive(Deserialize)]
struct Csi {
    driver: Text,
}

#[derive(Deserialize)]
struct Driver {
    name: Text,
    allocatable: Option<Allocatable>,
}

#[derive(Deserialize)]
struct Allocatable {
    count: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PersistentVolumeSource {
    persistent_volume_name: Option<Text>,
}

impl StorageKind {
    pub const ALL: [Self; 5] = [
        Self::PersistentVolumeClaim,
        Self::PersistentVolume,
        Self::CsiNode,
        Self::StorageClass,
        Self::VolumeAttachment,
    ];

    pub fn api_type(self) -> (&'static str, &'static str) {
        match self {
            Self::PersistentVolumeClaim => ("v1", "PersistentVolumeClaim"),
            Self::PersistentVolume => ("v1", "PersistentVolume"),
            Self::CsiNode => ("storage.k8s.io/v1", "CSINode"),
            Self::StorageClass => ("storage.k8s.io/v1", "StorageClass"),
            Self::VolumeAttachment => ("storage.k8s.io/v1", "VolumeAttachment"),
        }
    }

    /// The part of a fleet that its objects make up.
    pub fn part(self) -> Part {
        match self {
            Self::PersistentVolumeClaim => Part::PersistentVolumeClaims,
            Self::PersistentVolume => Part::PersistentVolumes,
            Self::CsiNode => Part::CsiNodes,
            Self::StorageClass => Part::StorageClasses,
            Self::VolumeAttachment => Part::VolumeAttachments,
        }
    }
}

pub fn decode_storage(
    kind: StorageKind,
    object: Encoded<'_>,
) -> Result<StorageObject, DecodeError> {
    let message = match kind {
        StorageKind::PersistentVolumeClaim => schema::CLAIM,
        StorageKind::PersistentVolume => schema::VOLUME,
        StorageKind::CsiNode => schema::CSI_NODE,
        StorageKind::StorageClass => &[],
        StorageKind::VolumeAttachment => schema::ATTACHMENT,
    };
    let Parts::<Spec, Status> { mut metadata, spec, status } = object.read(message)?;
    let name = metadata.name()?;
    Ok(match kind {
        StorageKind::PersistentVolumeClaim => {
            let is_usable = status.phase == "Bound" && metadata.deletion_timestamp.is_none();
            let is_ephemeral = metadata.take_controller().is_some_and(|it| it.kind == "Pod");
            let claim = Claim {
                volume: set(spec.volume_name).filter(|_| is_usable),
                is_for_one_pod: spec.access_modes.iter().any(|it| it == "ReadWriteOncePod"),
                is_for_one_node: !spec.access_modes.iter().any(|it| it.ends_with("Many")),
                is_ephemeral,
                class: spec.storage_class_name.filter(|_| is_ephemeral),
            };
            StorageObject::Claim(PodKey { namespace: metadata.namespace()?, name }, claim)
        }
        StorageKind::PersistentVolume => {
            let (affinity, migrated) = (
                spec.node_affinity.required,
                MIGRATED.iter().find(|it| spec.others.contains_key(**it)),
            );
            let by_name = affinity.as_ref().is_some_and(NodeSelector::has_fields);
            let unmodelled = (migrated.map(|kind| format!("a volume of the kind {kind}")))
                .or_else(|| by_name.then(|| "a volume's matchFields".into()));
            let volume = Volume {
                labels: metadata.take_labels(),
                node_affinity: affinity.map(NodeSelector::read),
                driver: spec.csi.map(|csi| csi.driver),
                claim: (spec.claim_ref.filter(|_| status.phase == "Bound"))
                    .map(|ClaimRef { namespace, name }| PodKey { namespace, name }),
                is_a_folder: ["local", "hostPath"]
                    .iter()
                    .any(|kind| spec.others.contains_key(*kind)),
                is_safe_to_lose: metadata
                    .annotation(annotation::SAFE_TO_EVICT)
                    .is_some_and(|it| it.eq_ignore_ascii_case("true")),
                unmodelled: unmodelled.map(Into::into).or(spec.unmodelled),
            };
            StorageObject::Volume(name, volume)
        }
        StorageKind::CsiNode => {
            let limit = |it: Driver| (it.name, it.allocatable.and_then(|it| it.count));
            StorageObject::CsiNode(name, spec.drivers.into_iter().flatten().map(limit).collect())
        }
        StorageKind::StorageClass => {
            StorageObject::Class(name, object.parse::<StorageClass>()?.read())
        }
        StorageKind::VolumeAttachment => {
            let volume = spec.source.persistent_volume_name;
            StorageObject::Attachment(
                name,
                Attachment { node: spec.node_name, driver: spec.attacher, volume },
            )
        }
    })
}

pub(super) fn encode(object: &StorageObject) -> (StorageKind, Value) {
    match object {
        StorageObject::Claim(PodKey { namespace, name }, claim) => {
            let mode = match (claim.is_for_one_pod, claim.is_for_one_node) {
                (true, _) => "ReadWriteOncePod",
                (false, true) => "ReadWriteOnce",
                (false, false) => "ReadWriteMany",
            };
            let owners = claim.is_ephemeral.then(|| json!([{"kind": "Pod", "controller": true}]));
            let body = json!({
                "metadata": {"name": name, "namespace": namespace, "ownerReferences": owners},
                "spec": {"volumeName": claim.volume, "accessModes": [mode], "storageClassName": claim.class},
                "status": {"phase": if claim.volume.is_some() { "Bound" } else { "Pending" }},
            });
            (StorageKind::PersistentVolumeClaim, body)
        }
        StorageObject::Class(name, class) => (StorageKind::StorageClass, encode_class(name, class)),
        StorageObject::Volume(
            name,
            volume @ Volume { labels, node_affinity, driver, claim, .. },
        ) => {
            let spec = json!({
                "nodeAffinity": node_affinity.as_deref().map(|it| json!({"required": encode_terms(it)})),
                "csi": driver.as_ref().map(|driver| json!({"driver": driver})),
                "claimRef": claim.as_ref().map(|it| json!({"namespace": it.namespace, "name": it.name})),
                "local": volume.is_a_folder.then(|| json!({})),
                UNMODELLED: volume.unmodelled,
            });
            let annotations =
                volume.is_safe_to_lose.then(|| json!({annotation::SAFE_TO_EVICT: "true"}));
            let metadata =
                json!({"name": name, "labels": encode_labels(labels), "annotations": annotations});
            let status = claim.as_ref().map(|_| json!({"phase": "Bound"}));
            (
                StorageKind::PersistentVolume,
                json!({"metadata": metadata, "spec": spec, "status": status}),
            )
        }
        StorageObject::CsiNode(name, drivers) => {
            let drivers = drivers
                .iter()
                .map(|(name, count)| json!({"name": name, "allocatable": count.map(|it| json!({"count": it}))}));
            let spec = json!({"drivers": drivers.collect::<Value>()});
            (StorageKind::CsiNode, json!({"metadata": {"name": name}, "spec": spec}))
        }
        StorageObject::Attachment(name, Attachment { node, driver, volume }) => {
            let spec = json!({"nodeName": node, "attacher": driver, "source": {"persistentVolumeName": volume}});
            (StorageKind::VolumeAttachment, json!({"metadata": {"name": name}, "spec": spec}))
        }
    }
}
