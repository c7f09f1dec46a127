//! Nodes that could go, and images that nothing uses.

use std::sync::Arc;

use super::{Finding, Freed, Object, Type, WRITE_POLICIES};
use crate::amount::Amount;
use crate::budget::{Budget, Limit, Target};
use crate::fit::Fleet;
use crate::image;
use crate::model::Cluster;
use crate::model::taken::Taken;
use crate::node::{
    self, Decision, HoldReason, Inventories, NodeClocks, NodeLedger, NodePolicy, Planner, Provider,
    Reason, Survey, Underutilized, Verdict,
};
use crate::pod::plan::{Deferral, Inputs};

use crate::time::Duration;

/// The percentage of its CPU and memory that an underused node's pods request less than.
pub const UNDERUSED_BELOW: u8 = 50;

/// What the node planner makes of giving up, at once, all that is empty or underused.
pub(super) fn survey(inputs: Inputs<'_>, fleet: &Fleet) -> Survey {
    let policy = NodePolicy {
        empty_after: Some(Duration::ZERO),
        underutilized: Some(Underutilized { after: Duration::ZERO, below: Some(UNDERUSED_BELOW) }),
        provider: Provider::Cordon,
        ..NodePolicy::default()
    };
    let limit = Limit {
        max: Amount::Percent(100),
        per: None,
        window: None,
        from: None,
        until: None,
        reasons: Vec::new(),
    };
    let budget =
        Budget { target: Some(Target::Nodes), limits: vec![limit.into()], ..Budget::default() };
    node::survey(node::Inputs {
        pods: Inputs { budgets: Some(&[Arc::new(budget)]), ..inputs },
        fleet,
        policies: Some(&[Arc::new(policy)]),
        planner: Planner::default(),
        ledger: Ok(&NodeLedger::default()),
        clocks: &NodeClocks::default(),
        inventories: &Inventories::new(),
    })
}

/// An empty node needs no room, so neither the ledger's size nor a forgotten cordon makes it any less so.
fn could_go(Decision { judgement, .. }: &Decision) -> bool {
    match &judgement.verdict {
        Verdict::Held(
            HoldReason::Limit(Deferral::LedgerFull) | HoldReason::Taken { by: Taken::Cordoned, .. },
        ) => judgement.reason == Reason::Empty,
        verdict => *verdict == Verdict::Remove,
    }
}

pub(super) fn findings(survey: &Survey) -> impl Iterator<Item = Finding> {
    let kinds = [
        (Type::EmptyNodes, Reason::Empty, ["node is empty", "nodes are empty"]),
        (
            Type::UnderusedNodes,
            Reason::Underutilized,
            ["underused node's pods fit elsewhere", "underused nodes' pods fit elsewhere"],
        ),
    ];
    kinds.into_iter().filter_map(|(kind, reason, words)| {
        let nodes = || {
            survey
                .decisions
                .iter()
                .filter(move |it| it.judgement.reason == reason && could_go(it))
                .map(|it| &it.node)
        };
        let sum = |name| {
            nodes().map(|it| it.allocatable.get(name).unsigned_abs()).fold(0, u64::saturating_add)
        };
        let frees =
            Freed { cpu_millicores: sum("cpu"), memory_bytes: sum("memory"), disk_bytes: 0 };
        let finding = kind.finding(nodes().map(|it| Object::node(it)).collect(), words, |_| {
            WRITE_POLICIES.into()
        })?;
        Some(Finding { frees: Some(frees), ..finding })
    })
}

pub(super) fn unused_images(cluster: &Cluster, fleet: &Fleet) -> Option<Finding> {
    let mut unused = image::unused(cluster, fleet);
    unused.sort_by_key(|it| std::cmp::Reverse(it.1.size_bytes));
    let disk_bytes = unused.iter().map(|it| it.1.size_bytes).fold(0, u64::saturating_add);
    let objects = unused.iter().filter_map(|(node, image)| {
        let name = image.names.iter().flatten().min_by_key(|it| it.contains('@'))?;
        Some(Object { node: Some(node.meta.name.clone()), ..Object::named("Image", None, name) })
    });
    let words = ["image is used by no pod of its node", "images are used by no pod of their nodes"];
    let finding =
        Type::UnusedImages.finding(objects.collect(), words, |_| WRITE_POLICIES.into())?;
    Some(Finding { frees: Some(Freed { disk_bytes, ..Freed::default() }), ..finding })
}
