//! Which volumes have their data on one node.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Storage, Volume};
use crate::model::{HOSTNAME_LABEL, Node, NodeTest, PodKey, Requirement};
use crate::text::Text;

/// Words in the keys of labels that stand for many nodes, though only one may have a value now.
const SHARED: [&str; 14] = [
    "arch",
    "az",
    "cluster",
    "datacenter",
    "domain",
    "group",
    "location",
    "os",
    "pool",
    "rack",
    "region",
    "site",
    "type",
    "zone",
];

/// A bound volume, by name, with its claim if that is known.
pub(crate) type Bound<'a> = (&'a Text, Option<&'a PodKey>);

/// By node: each volume that is tied to it, with its claim.
pub(crate) type LocalVolumes = HashMap<Text, BTreeMap<Text, Option<PodKey>>>;

fn is_shared(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key).to_ascii_lowercase();
    name.split(['-', '_', '.'])
        .any(|word| SHARED.iter().any(|it| word == *it || it.len() > 3 && word.ends_with(it)))
}

impl Volume {
    /// The labels, or with no key the names, that its node affinity picks nodes by.
    fn places(&self) -> impl Iterator<Item = (Option<&Text>, &Text)> {
        let tests = self.node_affinity.iter().flatten().flat_map(|term| &term.0);
        // A folder is on a node, however widely its affinity is written.
        let listed = tests.filter_map(|test| match test {
            NodeTest::Name(Requirement::In(values)) => Some((None, values)),
            NodeTest::Label(key, Requirement::In(values))
                if self.is_a_folder || !is_shared(key) && values.iter().all(|it| it != "true") =>
            {
                Some((Some(key), values))
            }
            _ => None,
        });
        listed.flat_map(|(key, values)| values.iter().map(move |value| (key, value)))
    }
}

impl Storage {
    /// By node, the bound volumes that are tied to it by its name or by a label that is its alone.
    /// Those that go with a pod, or that say that they may be lost, are left out.
    pub(crate) fn local_volumes(&self, nodes: &BTreeMap<Text, Arc<Node>>) -> LocalVolumes {
        let claims: HashMap<_, _> =
            self.claims.iter().filter_map(|(key, it)| Some((it.volume.as_ref()?, key))).collect();
        let mut labelled: HashMap<&Text, HashMap<&Text, Vec<&Arc<Node>>>> = HashMap::new();
        let mut found: HashMap<_, BTreeMap<_, _>> = HashMap::new();
        for (name, volume) in self.volumes.iter().filter(|(_, it)| !it.is_safe_to_lose) {
            let claim = claims.get(name).copied().or(volume.claim.as_ref());
            if claim.is_none_or(|key| self.claims.get(key).is_some_and(|it| it.is_ephemeral)) {
                continue;
            }
            for (key, value) in volume.places() {
                let named = key.map_or_else(
                    || nodes.get(value).into_iter().collect(),
                    |key| {
                        let by_value = labelled.entry(key).or_insert_with(|| by_label(nodes, key));
                        let all =
                            by_value.get(value).filter(|it| it.len() == 1 || key == HOSTNAME_LABEL);
                        all.cloned().unwrap_or_default()
                    },
                );
                for node in named.into_iter().filter(|node| volume.reaches(&node.meta)) {
                    found
                        .entry(node.meta.name.clone())
                        .or_default()
                        .insert(name.clone(), claim.cloned());
                }
            }
        }
        found
    }

    /// A claim's volume, if that is a folder on whichever node mounts it.
    pub(crate) fn folder_of(&self, claim: &PodKey) -> Option<Bound<'_>> {
        let (key, claim) = self.claims.get_key_value(claim).filter(|(_, it)| !it.is_ephemeral)?;
        let (name, volume) = self.volumes.get_key_value(claim.volume.as_ref()?)?;
        (volume.is_a_folder && !volume.is_safe_to_lose).then_some((name, Some(key)))
    }
}

fn by_label<'a>(
    nodes: &'a BTreeMap<Text, Arc<Node>>,
    key: &str,
) -> HashMap<&'a Text, Vec<&'a Arc<Node>>> {
    let mut by_value: HashMap<_, Vec<_>> = HashMap::new();
    for (value, node) in nodes.values().filter_map(|it| Some((it.meta.labels.get(key)?, it))) {
        by_value.entry(value).or_default().push(node);
    }
    by_value
}
