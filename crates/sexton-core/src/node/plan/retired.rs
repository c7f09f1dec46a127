//! The nodes that the `cordon` provider has finished with. They stay, so their annotations are
//! the record.

use std::collections::HashSet;

use crate::model::{Node, marks};
use crate::node::{HoldReason, Inputs, NodePolicy, Reason};
use crate::time::{Duration, Time};

/// How long a node is left alone once someone has taken it back.
const LEFT_ALONE_FOR: Duration = Duration::hours(24);

fn time_in(node: &Node, annotation: &str) -> Option<Time> {
    node.meta.annotations.get(annotation)?.ok()?.parse().ok()
}

/// The back-off of a node that was uncordoned after its retirement.
pub(crate) fn backoff(node: &Node, now: Time) -> Option<HoldReason> {
    let returned = marks::has_returned(node).then_some(now);
    let until = returned.or_else(|| time_in(node, marks::RETURNED_AT))? + LEFT_ALONE_FOR;
    let why = arcstr::literal!("someone uncordoned it after it was retired");
    (until > now).then_some(HoldReason::BackedOff { is_pool: false, why, until })
}

/// The nodes that were emptied in order to be replaced, and that no node has come to replace, each
/// with its policy. They still hold their slots.
pub(crate) fn without_successors(inputs: Inputs<'_>) -> Vec<(&Node, &NodePolicy)> {
    let awaits_one = |node: &&Node| {
        let reason = node.meta.annotations.get(marks::RETIRED).and_then(Result::ok);
        let is_it = |it: Reason| it.is_of_surplus() && reason.is_some_and(|own| own == it.as_str());
        marks::is_retired(node) && !Reason::ALL.into_iter().any(is_it)
    };
    let nodes = || inputs.fleet.nodes.values().map(AsRef::as_ref);
    let (retired, mut seen): (Vec<_>, _) = (nodes().filter(awaits_one).collect(), HashSet::new());
    let mut policies: Vec<_> =
        inputs.policies.into_iter().flatten().filter(|it| !it.suspend).collect();
    policies.sort_by_key(|policy| (policy.dry_run, &policy.name));
    let mut waiting = Vec::new();
    for policy in policies.into_iter().take_while(|_| !retired.is_empty()) {
        let is_of_it = |node: &&Node| policy.selector.matches(&node.meta.labels);
        let mut own: Vec<_> =
            retired.iter().copied().filter(is_of_it).filter(|it| seen.insert(&it.uid)).collect();
        own.sort_by_key(|node| time_in(node, marks::RETIRED_AT));
        let joined = nodes().filter(is_of_it).filter(|it| it.is_ready || marks::is_retired(it));
        let mut births: Vec<_> = joined.filter_map(|it| it.meta.created).collect();
        births.sort();
        let mut births = births.into_iter();
        // Each newcomer replaces one, the one that has waited longest.
        own.retain(|node| {
            time_in(node, marks::RETIRED_AT).is_none_or(|at| !births.any(|it| it >= at))
        });
        waiting.extend(own.into_iter().map(|node| (node, &**policy)));
    }
    waiting
}
