//! What can be told of images from the API server alone. A node lists only its 50 largest, and
//! only its runtime knows all that uses them, so these are estimates.

use std::collections::{HashMap, HashSet};

use super::name::Parts;
use super::{Image, ImagePolicy, Key};
use crate::fit::Fleet;
use crate::model::{Cluster, Node, NodeImage};
use crate::text::Text;

impl From<&NodeImage> for Image {
    fn from(NodeImage { names, size_bytes }: &NodeImage) -> Self {
        let names = names.iter().flatten().map(Text::to_string);
        let (digests, tags) = names.partition(|it| it.contains('@'));
        Self { tags, digests, size: *size_bytes, ..Self::default() }
    }
}

/// Each listed image that no pod of its node names, but for the image of sandboxes.
pub fn unused<'a>(cluster: &Cluster, fleet: &'a Fleet) -> Vec<(&'a Node, &'a NodeImage)> {
    let mut named: HashMap<&Text, HashSet<&Text>> = HashMap::new();
    for (node, pod) in cluster.pods().filter_map(|pod| Some((pod.node.as_ref()?, pod))) {
        named.entry(node).or_default().extend(pod.images().filter(|it| !it.is_empty()));
    }
    // Most names are on every node.
    let mut keys: HashMap<&Text, Key> = HashMap::new();
    let mut aliases: HashMap<&Option<Vec<Text>>, Option<Vec<Key>>> = HashMap::new();
    let mut found = Vec::new();
    for node in fleet.nodes.values().filter(|it| !it.images.is_empty()) {
        let names = named.get(&node.meta.name).into_iter().flatten();
        let used: HashSet<_> =
            names.map(|it| keys.entry(it).or_insert_with(|| Key::of(it)).clone()).collect();
        for listed in node.images.iter().map(|it| &**it) {
            let aliases = aliases.entry(&listed.names).or_insert_with(|| {
                let image = Image::from(listed);
                let is_of_sandboxes =
                    image.names().any(|it| Parts::of(it).repository.ends_with("pause"));
                (!is_of_sandboxes && image.names().next().is_some())
                    .then(|| image.aliases().collect())
            });
            if aliases.as_ref().is_some_and(|all| all.iter().all(|it| !used.contains(it))) {
                found.push((&**node, listed));
            }
        }
    }
    found
}

impl ImagePolicy {
    /// Whether its names and its `keep` leave an unused image open to one of its rules.
    pub fn may_take(&self, listed: &NodeImage) -> bool {
        let image = listed.into();
        !self.keeps(&image) && self.rules.iter().any(|rule| rule.names(&image))
    }
}
