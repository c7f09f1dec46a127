//! Volumes, as they bear on where a pod can run.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Part, PodInfo};
use crate::model::{Labels, Meta, NodeTerm, PodKey};
use crate::text::Text;

/// Each label that ties a volume to a place, with the older name that a node may have it under.
pub(super) const PLACES: [[&str; 2]; 2] = [
    ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"],
    ["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"],
];

/// A cluster's claims, volumes and limits on them.
#[derive(Debug, Clone, Default)]
pub struct Storage {
    pub claims: HashMap<PodKey, Claim>,
    pub volumes: HashMap<Text, Volume>,
    /// How many volumes a node can have of a CSI driver, by node and driver.
    pub limits: HashMap<(Text, Text), usize>,
    /// The names of the volumes that have a VolumeAttachment, by node and driver.
    pub attached: HashMap<(Text, Text), BTreeSet<Text>>,
    /// Each CSINode's drivers and their limits, by name.
    pub csi_nodes: BTreeMap<Text, Vec<(Text, Option<usize>)>>,
    pub classes: BTreeMap<Text, Class>,
    pub attachments: BTreeMap<Text, Attachment>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attachment {
    pub node: Text,
    pub driver: Text,
    pub volume: Option<Text>,
}

/// One of the objects that make up a [`Storage`], with its name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StorageObject {
    Claim(PodKey, Claim),
    Volume(Text, Volume),
    /// With each driver's limit.
    CsiNode(Text, Vec<(Text, Option<usize>)>),
    Class(Text, Class),
    Attachment(Text, Attachment),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    /// Its volume, if it is bound and not being deleted.
    pub volume: Option<Text>,
    /// It is `ReadWriteOncePod`.
    pub is_for_one_pod: bool,
    /// Its volume can be attached to only one node.
    pub is_for_one_node: bool,
    /// It is a pod's ephemeral volume, so a replacement gets a new one.
    pub is_ephemeral: bool,
    /// `storageClassName`, of one that is ephemeral.
    pub class: Option<Text>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Class {
    /// A new volume of it, which may be anywhere in its `allowedTopologies`.
    pub volume: Volume,
    /// It makes a volume for each claim, wherever the claim's pod is placed.
    pub follows_the_pod: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Volume {
    pub labels: Labels,
    pub node_affinity: Option<Vec<NodeTerm>>,
    pub driver: Option<Text>,
    pub claim: Option<PodKey>,
    /// It is a `local` or `hostPath` volume.
    pub is_a_folder: bool,
    pub is_safe_to_lose: bool,
    /// Something about it that is not modelled, by name.
    pub unmodelled: Option<Text>,
}

/// One of a pod's claims, with what it is bound to.
pub(super) struct Mount<'a> {
    pub(super) key: &'a PodKey,
    pub(super) claim: &'a Claim,
    pub(super) name: &'a Text,
    pub(super) volume: &'a Volume,
}

fn key_of(name: &Text) -> PodKey {
    PodKey { namespace: Text::new(), name: name.clone() }
}

impl StorageObject {
    pub fn address(&self) -> (Part, PodKey) {
        match self {
            Self::Claim(key, _) => (Part::PersistentVolumeClaims, key.clone()),
            Self::Volume(name, _) => (Part::PersistentVolumes, key_of(name)),
            Self::CsiNode(name, _) => (Part::CsiNodes, key_of(name)),
            Self::Class(name, _) => (Part::StorageClasses, key_of(name)),
            Self::Attachment(name, _) => (Part::VolumeAttachments, key_of(name)),
        }
    }
}

impl Storage {
    /// Adds an object, in the place of any of its name.
    pub fn insert(&mut self, object: StorageObject) {
        let (part, key) = object.address();
        self.remove(part, &key);
        match object {
            StorageObject::Claim(key, claim) => drop(self.claims.insert(key, claim)),
            StorageObject::Volume(name, volume) => drop(self.volumes.insert(name, volume)),
            StorageObject::Class(name, class) => drop(self.classes.insert(name, class)),
            StorageObject::CsiNode(node, drivers) => {
                let limits = drivers
                    .iter()
                    .filter_map(|(it, limit)| Some(((node.clone(), it.clone()), (*limit)?)));
                self.limits.extend(limits);
                self.csi_nodes.insert(node, drivers);
            }
            StorageObject::Attachment(name, it) => {
                // One that names no volume takes a place all the same.
                let volume = it.volume.as_ref().unwrap_or(&name).clone();
                self.attached
                    .entry((it.node.clone(), it.driver.clone()))
                    .or_default()
                    .insert(volume);
                self.attachments.insert(name, it);
            }
        }
    }

    pub fn keys(&self, part: Part) -> HashSet<PodKey> {
        match part {
            Part::Nodes => HashSet::new(),
            Part::PersistentVolumeClaims => self.claims.keys().cloned().collect(),
            Part::PersistentVolumes => self.volumes.keys().map(key_of).collect(),
            Part::CsiNodes => self.csi_nodes.keys().map(key_of).collect(),
            Part::StorageClasses => self.classes.keys().map(key_of).collect(),
            Part::VolumeAttachments => self.attachments.keys().map(key_of).collect(),
        }
    }

    pub fn remove(&mut self, part: Part, key @ PodKey { name, .. }: &PodKey) {
        match part {
            Part::Nodes => {}
            Part::PersistentVolumeClaims => drop(self.claims.remove(key)),
            Part::PersistentVolumes => drop(self.volumes.remove(name)),
            Part::StorageClasses => drop(self.classes.remove(name)),
            Part::CsiNodes => {
                for (driver, _) in self.csi_nodes.remove(name).unwrap_or_default() {
                    self.limits.remove(&(name.clone(), driver));
                }
            }
            Part::VolumeAttachments => {
                let Some(Attachment { node, driver, volume }) = self.attachments.remove(name)
                else {
                    return;
                };
                let place = (node, driver);
                let mut volumes = self.attached.remove(&place).unwrap_or_default();
                volumes.remove(volume.as_ref().unwrap_or(name));
                self.attached.extend((!volumes.is_empty()).then_some((place, volumes)));
            }
        }
    }

    /// Every object, in a fixed order.
    pub fn objects(&self) -> impl Iterator<Item = StorageObject> {
        let claims: BTreeMap<_, _> = self.claims.clone().into_iter().collect();
        let volumes: BTreeMap<_, _> = self.volumes.clone().into_iter().collect();
        let (csi_nodes, attachments) = (self.csi_nodes.clone(), self.attachments.clone());
        (claims.into_iter().map(|(key, it)| StorageObject::Claim(key, it)))
            .chain(volumes.into_iter().map(|(name, it)| StorageObject::Volume(name, it)))
            .chain(csi_nodes.into_iter().map(|(name, it)| StorageObject::CsiNode(name, it)))
            .chain(
                self.classes.clone().into_iter().map(|(name, it)| StorageObject::Class(name, it)),
            )
            .chain(attachments.into_iter().map(|(name, it)| StorageObject::Attachment(name, it)))
    }

    /// Whether any node has a CSI driver of this name. Other provisioners need none.
    pub(super) fn is_a_csi_driver(&self, name: &str) -> bool {
        self.csi_nodes.values().flatten().any(|(driver, _)| driver == name)
    }

    /// Each of a pod's volumes, or why it is not known.
    pub(super) fn mounts<'a>(
        &'a self,
        pod_info: &'a PodInfo,
    ) -> impl Iterator<Item = Result<Mount<'a>, Text>> {
        pod_info.needs.claims.iter().map(|name| {
            let key = PodKey { namespace: pod_info.key.namespace.clone(), name: name.clone() };
            let unknown = |what| Text::from(format!("the claim {name}, {what}"));
            let (key, claim) = self
                .claims
                .get_key_value(&key)
                .ok_or_else(|| unknown("which has not been read"))?;
            let name = claim
                .volume
                .as_ref()
                .ok_or_else(|| unknown("which is unbound or being deleted"))?;
            let volume =
                self.volumes.get(name).ok_or_else(|| unknown("whose volume has not been read"))?;
            let class = claim.class.as_ref().and_then(|it| self.classes.get(it));
            let volume = match class.filter(|it| it.follows_the_pod) {
                _ if !claim.is_ephemeral => volume,
                Some(class) => &class.volume,
                None if volume.node_affinity.is_none() => volume,
                None => {
                    return Err(unknown(
                        "whose replacement is not known to be made where its pod is placed",
                    ));
                }
            };
            Ok(Mount { key, claim, name, volume })
        })
    }
}

/// What a volume's labels say of where it is.
pub(super) type Places<'a> = [[Option<&'a Text>; 2]; 2];

impl Volume {
    pub(super) fn labels_of_place(&self) -> Places<'_> {
        PLACES.map(|keys| keys.map(|key| self.labels.get(key)))
    }

    pub(super) fn reaches(&self, node: &Meta) -> bool {
        // A cluster with no zones may have volumes that name one.
        let has_place = PLACES.as_flattened().iter().any(|key| node.labels.get(key).is_some());
        let is_there = |[new, old]: [&str; 2]| {
            let of_node = [node.labels.get(new), node.labels.get(old).or(node.labels.get(new))];
            [new, old].into_iter().zip(of_node).all(|(key, of_node)| {
                let places = self.labels.get(key);
                places.is_none_or(|all| {
                    of_node.is_some_and(|own| all.split("__").any(|it| it == own))
                })
            })
        };
        self.node_affinity.as_ref().is_none_or(|terms| NodeTerm::any_holds(terms, node))
            && (!has_place || PLACES.into_iter().all(is_there))
    }
}
