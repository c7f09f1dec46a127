//! Which node group each node is of. The status has only the groups' names, so this goes by how each cloud names things.

use std::collections::HashMap;

use sexton_core::amount::count;
use sexton_core::model::{Node, annotation};
use sexton_core::node::{is_of_the_control_plane, is_virtual};

use super::status::NodeGroup;

const UUID: usize = 36;

/// The part of a group's name that its nodes show.
fn stem(group: &NodeGroup) -> String {
    let name = group.short_name().to_ascii_lowercase();
    let of_eks = || {
        let (stem, id) = name.split_at_checked(name.len().checked_sub(UUID + 1)?)?;
        (stem.starts_with("eks-") && id.split('-').count() == 6 && id.starts_with('-'))
            .then_some(stem)
    };
    let of_eksctl =
        || name.rsplit_once("-nodegroup-").filter(|it| it.0.contains("-nodegroup-")).map(|it| it.0);
    let of_gce = || {
        name.strip_suffix("-grp")
            .or(name.strip_suffix("-group"))
            .filter(|_| group.name.contains("/instanceGroups/"))
    };
    let of_kops = || name.split_once('.').map(|it| it.0);
    of_eks().or_else(of_eksctl).or_else(of_gce).or_else(of_kops).unwrap_or(&name).to_owned()
}

/// What the stem of its group may be, the surest first. A node whose cloud names its group has no other.
fn stems(node: &Node) -> Vec<String> {
    let label = |key| node.meta.labels.get(key);
    let id = node.provider_id.as_deref().unwrap_or_default().to_ascii_lowercase();
    let of_azure =
        id.split('/').skip_while(|it| *it != "virtualmachinescalesets").nth(1).map(str::to_owned);
    let of_gce = id
        .strip_prefix("gce://")
        .and_then(|it| Some(it.rsplit('/').next()?.rsplit_once('-')?.0.to_owned()));
    let of_eks = label("eks.amazonaws.com/nodegroup").map(|it| format!("eks-{it}"));
    let of_eksctl =
        label("alpha.eksctl.io/cluster-name").zip(label("alpha.eksctl.io/nodegroup-name"));
    let of_eksctl = of_eksctl.map(|(cluster, group)| format!("eksctl-{cluster}-nodegroup-{group}"));
    let certain = of_azure.or(of_gce).or(of_eks).or(of_eksctl);
    let machine = node.meta.annotations.get(annotation::MACHINE).and_then(Result::ok);
    let name = machine.unwrap_or(&node.meta.name);
    let labels =
        node.meta.labels.iter().filter(|(key, _)| key.contains("pool") || key.contains("group"));
    let beginnings = name.rmatch_indices('-').map(|(at, _)| &name[..at]);
    let guesses = labels
        .map(|it| it.1.as_str())
        .chain(beginnings)
        .filter(|_| certain.is_none() || machine.is_some());
    certain.as_deref().into_iter().chain(guesses).map(str::to_ascii_lowercase).collect()
}

/// Each node's group, as an index. With `label`, that alone says.
pub(super) fn assign(
    groups: &[NodeGroup],
    nodes: &[&Node],
    label: Option<&str>,
) -> Vec<Option<usize>> {
    let mut named = HashMap::new();
    for (index, group) in groups.iter().enumerate() {
        let name = if label.is_some() { group.short_name().into() } else { stem(group) };
        // Two that look alike cannot be told apart.
        named.entry(name).and_modify(|it| *it = None).or_insert(Some(index));
    }
    if let Some(key) = label {
        return nodes.iter().map(|it| *named.get(it.meta.labels.get(key)?.as_str())?).collect();
    }
    let mut assigned: Vec<_> =
        nodes.iter().map(|node| *stems(node).iter().find_map(|it| named.get(it))?).collect();
    // If one group is left, with just as many nodes as are left, those are its own.
    let left: Vec<_> = (0..groups.len())
        .filter(|it| groups[*it].registered() > 0 && !assigned.contains(&Some(*it)))
        .collect();
    let rest = assigned.iter_mut().zip(nodes).filter(|(group, node)| {
        group.is_none() && !is_of_the_control_plane(node) && !is_virtual(node)
    });
    let rest: Vec<_> = rest.map(|it| it.0).collect();
    if let [only] = left[..]
        && groups[only].registered() == count(rest.iter())
    {
        for group in rest {
            *group = Some(only);
        }
    }
    assigned
}
