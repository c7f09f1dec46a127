//! What a group's next node will be like, for when it has none to go by.

use std::collections::BTreeMap;

use sexton_core::model::Taint;
use sexton_core::node::{INSTANCE_TYPE_LABEL, Shape};
use sexton_core::text::{Text, shorten};

use super::{AutoScalingGroup, InstanceType, Nodegroup};
use crate::wire::offerings;

/// How Cluster Autoscaler's tags begin.
const TAGS: &str = "k8s.io/cluster-autoscaler/node-template/";
const RESOURCES: [(&str, &str); 4] =
    [("cpu", "m"), ("memory", "Mi"), ("pods", ""), ("nvidia.com/gpu", "")];

fn tagged<'a>(
    group: &'a AutoScalingGroup,
    kind: &'a str,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    group
        .tags()
        .filter_map(move |(key, value)| Some((key.strip_prefix(TAGS)?.strip_prefix(kind)?, value)))
}

/// AWS picks among `types`, so only what each of them has is counted on. Tags overrule all else.
pub(super) fn of_a_group(
    group: &AutoScalingGroup,
    types: &[&InstanceType],
    nodegroup: Option<&Nodegroup>,
) -> Result<Shape, String> {
    let least = RESOURCES.iter().enumerate().filter_map(|(index, (name, unit))| {
        let amount = types.iter().map(|it| it.allocatable()[index]).min().filter(|it| *it > 0)?;
        Some(((*name).into(), format!("{amount}{unit}")))
    });
    let amounts =
        least.chain(tagged(group, "resources/").map(|(name, amount)| (name.into(), amount.into())));

    let only = |mut all: Vec<&str>| {
        all.dedup();
        (all.len() == 1).then(|| Text::from(all[0]))
    };
    let known = [
        (INSTANCE_TYPE_LABEL, only(types.iter().map(|it| it.name.as_str()).collect())),
        ("kubernetes.io/arch", only(types.iter().map(|it| it.architecture()).collect())),
        (
            "topology.kubernetes.io/zone",
            only(group.availability_zones.all.iter().map(Text::as_str).collect()),
        ),
        ("topology.kubernetes.io/region", group.arn.split(':').nth(3).map(Into::into)),
    ];
    let mut labels: BTreeMap<Text, Text> =
        known.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
    labels.extend(nodegroup.into_iter().flat_map(Nodegroup::labels));
    labels.extend(tagged(group, "label/").map(|(key, value)| (key.into(), value.into())));

    let mut taints: Vec<_> = nodegroup.into_iter().flat_map(Nodegroup::taints).collect();
    for (key, text) in tagged(group, "taint/") {
        let parts = text
            .rsplit_once(':')
            .and_then(|(value, effect)| Some((value, serde_json::from_value(effect.into()).ok()?)));
        let (value, effect) = parts
            .ok_or_else(|| format!("its tag for the taint {} is not value:Effect", shorten(key)))?;
        taints.retain(|it| it.key != key || it.effect != effect);
        taints.push(Taint { key: key.into(), value: value.into(), effect });
    }
    offerings::shape(amounts.collect(), labels, taints)
}
