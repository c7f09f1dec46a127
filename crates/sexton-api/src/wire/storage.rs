//! Claims, volumes, and each node's limits and attachments.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use sexton_core::fit::{Claim, Storage, Volume};
use sexton_core::model::PodKey;
use sexton_core::text::Text;

use super::needs::NodeSelector;
use super::{DecodeError, Parts, set};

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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

/// Reads one object into `storage`.
pub fn decode_storage(
    kind: StorageKind,
    json: &str,
    storage: &mut Storage,
) -> Result<(), DecodeError> {
    let Parts::<Spec, Status> { mut metadata, spec, status } = serde_json::from_str(json)?;
    let name = metadata.name()?;
    match kind {
        StorageKind::PersistentVolumeClaim => {
            let is_usable = status.phase == "Bound" && metadata.deletion_timestamp.is_none();
            let claim = Claim {
                volume: set(spec.volume_name).filter(|_| is_usable),
                is_for_one_pod: spec.access_modes.iter().any(|it| it == "ReadWriteOncePod"),
                is_for_one_node: !spec.access_modes.iter().any(|it| it.ends_with("Many")),
            };
            storage.claims.insert(PodKey { namespace: metadata.namespace()?, name }, claim);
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
                unmodelled: unmodelled.map(Into::into),
            };
            storage.volumes.insert(name, volume);
        }
        StorageKind::CsiNode => {
            let limit = |it: Driver| Some(((name.clone(), it.name), it.allocatable?.count?));
            storage.limits.extend(spec.drivers.into_iter().flatten().filter_map(limit));
        }
        StorageKind::VolumeAttachment => {
            // One that names no volume takes a place all the same.
            let volume = spec.source.persistent_volume_name.unwrap_or(name);
            storage.attached.entry((spec.node_name, spec.attacher)).or_default().insert(volume);
        }
    }
    Ok(())
}
