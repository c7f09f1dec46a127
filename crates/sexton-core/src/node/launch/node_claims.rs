//! What Karpenter can launch. It publishes no instance types, so they are those that a NodePool
//! has now, and those that the policy lists.

use std::collections::{BTreeMap, BTreeSet};

use super::{INSTANCE_TYPE_LABEL, Offering, Shape};
use crate::model::Node;
use crate::node::plan::pool::Pool;
use crate::node::{Inventory, NODE_POOL_LABEL, NodePool, is_of_the_machine};
use crate::price::Price;
use crate::text::Text;

const ZONE: &str = "topology.kubernetes.io/zone";
const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
const ARCH: &str = "kubernetes.io/arch";
const OS: &str = "kubernetes.io/os";
/// The labels that a NodeClaim fixes, so that its node is the one that was planned.
pub const PINNED_LABELS: [&str; 5] = [INSTANCE_TYPE_LABEL, ZONE, CAPACITY_TYPE, ARCH, OS];

type LabelMap = BTreeMap<Text, Text>;

/// The offerings of the NodePools that have nodes in the pool, and why any has none.
pub(super) fn offerings(pool: &Pool<'_>, inventory: &Inventory) -> Vec<Result<Offering, String>> {
    let node_pools = match &inventory.node_pools {
        Some(Ok(node_pools)) => node_pools,
        Some(Err(why)) => return vec![Err(format!("cannot read nodepools: {why}"))],
        None => return vec![Err("its nodepools have not been read".into())],
    };
    let listed = pool.policy.launch.as_ref().map_or(&[][..], |it| &it.instance_types);
    let mut all = Vec::new();
    for node_pool in node_pools {
        let nodes = pool.members.iter().map(|it| &**it.node);
        let nodes: Vec<_> = nodes
            .filter(|it| {
                it.is_ready && it.meta.labels.get(NODE_POOL_LABEL) == Some(&node_pool.name)
            })
            .collect();
        if nodes.is_empty() {
            continue;
        }
        let mut offerings = BTreeMap::new();
        // A node knows better than the list what is allocatable.
        for shape in of_the_list(node_pool, &nodes, listed).into_iter().chain(of_the_nodes(&nodes))
        {
            offerings.extend(offering(node_pool, shape, listed).map(|it| (it.name.clone(), it)));
        }
        let none =
            "it allows none of the instance types that it has, or that launch.instanceTypes lists";
        match node_pool.unusable.as_deref().or(offerings.is_empty().then_some(none)) {
            Some(why) => all.push(Err(node_pool.refusal(why))),
            None => all.extend(offerings.into_values().map(Ok)),
        }
    }
    all
}

/// The price of the first listed type whose labels a node has.
pub(super) fn price_of<'a>(
    listed: &[Offering],
    label: impl Fn(&str) -> Option<&'a Text>,
) -> Option<Price> {
    listed
        .iter()
        .find(|it| it.shape.labels.iter().all(|(key, value)| label(key) == Some(value)))?
        .price
}

fn of_the_nodes(nodes: &[&Node]) -> Vec<Shape> {
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in nodes.iter().filter(|it| it.meta.labels.get(INSTANCE_TYPE_LABEL).is_some()) {
        kinds.entry(PINNED_LABELS.map(|key| node.meta.labels.get(key))).or_default().push(*node);
    }
    kinds.values().filter_map(|alike| Shape::common_to(alike)).collect()
}

/// Each listed type in each zone. What the list does not say is taken to be as on all the pool's nodes.
fn of_the_list(node_pool: &NodePool, nodes: &[&Node], listed: &[Offering]) -> Vec<Shape> {
    let common_to = |nodes: &[&Node]| {
        Shape::common_to(nodes).map(|it| LabelMap::from(it.labels)).unwrap_or_default()
    };
    let mut common = common_to(nodes);
    common.retain(|key, _| {
        !is_of_the_machine(key) || [CAPACITY_TYPE, ARCH, OS].contains(&key.as_str())
    });
    for key in [CAPACITY_TYPE, ARCH, OS] {
        if let [only] = node_pool.values_of(key).collect::<Vec<_>>()[..] {
            common.insert(key.into(), only.clone());
        }
    }
    let zones: BTreeSet<_> = nodes
        .iter()
        .filter_map(|it| it.meta.labels.get(ZONE))
        .chain(node_pool.values_of(ZONE))
        .collect();
    let zones = zones.into_iter().map(|zone| {
        let there: Vec<_> =
            nodes.iter().copied().filter(|it| it.meta.labels.get(ZONE) == Some(zone)).collect();
        let mut labels = common_to(&there);
        // A volume's driver has a label of its own for the zone.
        labels.retain(|key, value| {
            key.starts_with("topology.") && (value == zone || key.ends_with("/region"))
        });
        labels.insert(ZONE.into(), zone.clone());
        labels
    });
    let mut zones: Vec<_> = zones.collect();
    if zones.is_empty() {
        zones.push(LabelMap::new());
    }
    let pairs = listed.iter().flat_map(|it| zones.iter().map(move |zone| (&it.shape, zone)));
    let pairs = pairs
        .filter(|(shape, zone)| shape.labels.get(ZONE).is_none_or(|it| zone.get(ZONE) == Some(it)));
    let shapes = pairs.map(|(shape, zone)| {
        let labels = common.iter().chain(zone).chain(shape.labels.iter());
        Shape {
            labels: labels
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect::<LabelMap>()
                .into(),
            ..shape.clone()
        }
    });
    shapes.collect()
}

/// Such a machine as the NodePool would make it now, whatever its template said before.
fn offering(node_pool: &NodePool, shape: Shape, listed: &[Offering]) -> Option<Offering> {
    let mut labels = LabelMap::from(shape.labels);
    let is_allowed = |key: &Text, value: &Text| {
        let mut of_the_key = node_pool.requirements.iter().filter(|it| it.key == *key).peekable();
        of_the_key.peek().is_some() && of_the_key.all(|it| it.accepts(Some(value)))
    };
    labels.retain(|key, value| is_of_the_machine(key) || is_allowed(key, value));
    for key in node_pool.requirements.iter().map(|it| &it.key).filter(|it| !is_of_the_machine(it)) {
        if let Some(first) = node_pool.values_of(key).next() {
            labels.entry(key.clone()).or_insert(first.clone());
        }
    }
    labels.extend(LabelMap::from(node_pool.labels.clone()));
    labels.extend(
        ["karpenter.sh/registered", "karpenter.sh/initialized"]
            .map(|key| (key.into(), "true".into())),
    );
    let parts =
        [NODE_POOL_LABEL, INSTANCE_TYPE_LABEL, ZONE, CAPACITY_TYPE].map(|key| labels.get(key));
    let name = parts.into_iter().flatten().map(Text::as_str).collect::<Vec<_>>().join("/").into();
    let price = price_of(listed, |key| labels.get(key));
    let shape = Shape { labels: labels.into(), taints: node_pool.taints.clone(), ..shape };
    node_pool.allows(&shape.labels).then_some(Offering { name, shape, price, available: None })
}
