//! Claims, volumes, and each node's limits and attachments.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sexton_core::fit::{Attachment, Claim, Storage, StorageObject, Volume};
use sexton_core::model::PodKey;
use sexton_core::node::Part;
use sexton_core::text::Text;

use super::constraints::NodeSelector;
use super::metadata::encode_labels;
use super::needs_out::encode_terms;
use super::{DecodeError, Parts, UNMODELLED, set};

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

/// The kinds of object that make up a [`Storage`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the variants are Kubernetes' own")]
pub enum StorageKind {
    PersistentVolumeClaim,
    PersistentVolume,
    CsiNode,
    VolumeAttachment,
}

/// The four kinds' fields, none of which two of them use differently.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    volume_name: Option<Text>,
    access_modes: Vec<String>,
    node_affinity: NodeAffinity,
    csi: Option<Csi>,
    drivers: Option<Vec<Driver>>,
    attacher: Text,
    node_name: Text,
    source: Source,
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
struct Source {
    persistent_volume_name: Option<Text>,
}

impl StorageKind {
    /// Every kind.
    pub const ALL: [Self; 4] = [
        Self::PersistentVolumeClaim,
        Self::PersistentVolume,
        Self::CsiNode,
        Self::VolumeAttachment,
    ];

    /// Its `apiVersion` and `kind`.
    pub fn api_type(self) -> (&'static str, &'static str) {
        match self {
            Self::PersistentVolumeClaim => ("v1", "PersistentVolumeClaim"),
            Self::PersistentVolume => ("v1", "PersistentVolume"),
            Self::CsiNode => ("storage.k8s.io/v1", "CSINode"),
            Self::VolumeAttachment => ("storage.k8s.io/v1", "VolumeAttachment"),
        }
    }

    /// The part of a fleet that its objects make up.
    pub fn part(self) -> Part {
        match self {
            Self::PersistentVolumeClaim => Part::PersistentVolumeClaims,
            Self::PersistentVolume => Part::PersistentVolumes,
            Self::CsiNode => Part::CsiNodes,
            Self::VolumeAttachment => Part::VolumeAttachments,
        }
    }
}

/// Reads one object into `storage`.
pub fn decode_storage(
    kind: StorageKind,
    json: &str,
    storage: &mut Storage,
) -> Result<(), DecodeError> {
    decode_storage_object(kind, json).map(|object| storage.insert(object))
}

/// Reads one object.
pub fn decode_storage_object(kind: StorageKind, json: &str) -> Result<StorageObject, DecodeError> {
    let Parts::<Spec, Status> { mut metadata, spec, status } = serde_json::from_str(json)?;
    let name = metadata.name()?;
    Ok(match kind {
        StorageKind::PersistentVolumeClaim => {
            let is_usable = status.phase == "Bound" && metadata.deletion_timestamp.is_none();
            let claim = Claim {
                volume: set(spec.volume_name).filter(|_| is_usable),
                is_for_one_pod: spec.access_modes.iter().any(|it| it == "ReadWriteOncePod"),
                is_for_one_node: !spec.access_modes.iter().any(|it| it.ends_with("Many")),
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
                unmodelled: unmodelled.map(Into::into).or(spec.unmodelled),
            };
            StorageObject::Volume(name, volume)
        }
        StorageKind::CsiNode => {
            let limit = |it: Driver| Some((it.name, it.allocatable?.count?));
            StorageObject::CsiNode(
                name,
                spec.drivers.into_iter().flatten().filter_map(limit).collect(),
            )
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
            let body = json!({
                "metadata": {"name": name, "namespace": namespace},
                "spec": {"volumeName": claim.volume, "accessModes": [mode]},
                "status": {"phase": if claim.volume.is_some() { "Bound" } else { "Pending" }},
            });
            (StorageKind::PersistentVolumeClaim, body)
        }
        StorageObject::Volume(name, Volume { labels, node_affinity, driver, unmodelled }) => {
            let spec = json!({
                "nodeAffinity": node_affinity.as_deref().map(|it| json!({"required": encode_terms(it)})),
                "csi": driver.as_ref().map(|driver| json!({"driver": driver})),
                UNMODELLED: unmodelled,
            });
            let metadata = json!({"name": name, "labels": encode_labels(labels)});
            (StorageKind::PersistentVolume, json!({"metadata": metadata, "spec": spec}))
        }
        StorageObject::CsiNode(name, drivers) => {
            let drivers = drivers
                .iter()
                .map(|(name, count)| json!({"name": name, "allocatable": {"count": count}}));
            let spec = json!({"drivers": drivers.collect::<Value>()});
            (StorageKind::CsiNode, json!({"metadata": {"name": name}, "spec": spec}))
        }
        StorageObject::Attachment(name, Attachment { node, driver, volume }) => {
            let spec = json!({"nodeName": node, "attacher": driver, "source": {"persistentVolumeName": volume}});
            (StorageKind::VolumeAttachment, json!({"metadata": {"name": name}, "spec": spec}))
        }
    }
}
