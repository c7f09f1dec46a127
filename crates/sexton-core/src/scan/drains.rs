//! What would stop a drain, and so an upgrade.

use std::collections::{BTreeMap, BTreeSet};

use super::{Finding, Object, Type};
use crate::amount::count;
use crate::model::{Cluster, Pdb, Pod};
use crate::node::{HoldReason, Survey, could_return, moves};
use crate::pod::plan::{Blocker, DrainProtections, Inputs, drain_opt_out};
use crate::pod::policy::Protection;

/// Each type, with its words for one object and for several, and its next step.
#[rustfmt::skip]
const TYPES: [(Type, [&str; 2], &str); 9] = [
    (Type::BlockingPdbs, ["PodDisruptionBudget can never allow an eviction", "PodDisruptionBudgets can never allow an eviction"], "add a replica, or have it ask for fewer"),
    (Type::OverlappingPdbs, ["pod is under several PodDisruptionBudgets", "pods are under several PodDisruptionBudgets"], "narrow their selectors: Kubernetes cannot evict a pod that has two"),
    (Type::LocalData, ["pod or node has the only copy of some data", "pods or nodes have the only copy of some data"], "if it may be lost, annotate cluster-autoscaler.kubernetes.io/safe-to-evict=true"),
    (Type::PinnedPods, ["pod is pinned to its node by name", "pods are pinned to their nodes by name"], "select nodes by a label, or set drain.allow: [Pinned]"),
    (Type::OwnerlessPods, ["pod has no owner to replace it", "pods have no owner to replace them"], "run them in a Deployment, or set drain.allow: [Ownerless]"),
    (Type::ToleratingPods, ["pod tolerates a drain's taint, and could come back", "pods tolerate a drain's taint, and could come back"], "narrow the tolerations, or set drain.allow: [Tolerating]"),
    (Type::ActiveJobs, ["pod has work that would be lost", "pods have work that would be lost"], "wait for them to finish, or set drain.allow: [ActiveJob]"),
    (Type::OptedOut, ["pod or node is annotated to stay", "pods or nodes are annotated to stay"], "take the annotation off, if it is no longer needed"),
    (Type::NoRoom, ["pod would have nowhere to go", "pods would have nowhere to go"], "add a node that they fit on, or set launch: {} to have one started first"),
];

fn type_of(blocker: &Blocker) -> Option<Type> {
    let protection = match blocker {
        Blocker::Protected(protection) => *protection,
        Blocker::Loss(loss) => loss.protection(),
        Blocker::Keep { .. } | Blocker::OptedOut { .. } | Blocker::UnreadableKeep { .. } => {
            return Some(Type::OptedOut);
        }
        _ => return None,
    };
    match protection {
        Protection::Ownerless => Some(Type::OwnerlessPods),
        Protection::ActiveJob => Some(Type::ActiveJobs),
        Protection::LocalData => Some(Type::LocalData),
        _ => None,
    }
}

/// Why it would allow nothing even with all its pods healthy.
fn never_allows(pdb: &Pdb, cluster: &Cluster) -> Option<String> {
    if pdb.disruptions_allowed > 0 || pdb.outdated {
        return None;
    }
    let selected =
        || cluster.pods_in(&pdb.namespace).filter(|it| it.is_active() && pdb.selects(it));
    let expected = if pdb.expected_pods > 0 { pdb.expected_pods } else { count(selected()) };
    if (1..=pdb.desired_healthy).contains(&expected) {
        return Some(format!("it wants {} healthy, which is all of its pods", pdb.desired_healthy));
    }
    let is_uncounted =
        pdb.expected_pods == 0 && pdb.desired_healthy == 0 && selected().any(|it| it.is_ready());
    is_uncounted.then(|| "Kubernetes cannot tell how many pods their owner wants, so only a whole number in minAvailable works".into())
}

pub(super) fn findings(
    inputs @ Inputs { cluster, now, .. }: Inputs<'_>,
    survey: Option<&Survey>,
) -> Vec<Finding> {
    let mut found: BTreeMap<Type, Vec<Object>> = BTreeMap::new();
    let mut add = |kind, object| found.entry(kind).or_default().push(object);
    for (pdb, why) in cluster.pdbs().filter_map(|it| Some((it, never_allows(it, cluster)?))) {
        add(
            Type::BlockingPdbs,
            Object::named("PodDisruptionBudget", Some(&pdb.namespace), &pdb.name).because(&why),
        );
    }
    let (protections, nothing) = (DrainProtections::new(inputs), BTreeSet::new());
    let is_pinned = |pod: &Pod| moves(pod) && pod.owner.is_some() && pod.is_pinned();
    for pod in cluster.pods().filter(|it| it.node.is_some()) {
        let blockers = protections
            .protections(pod, true, pod.is_a_fixture(), &nothing)
            .chain(drain_opt_out(pod, now));
        let mut types = BTreeSet::new();
        for (kind, blocker) in blockers.filter_map(|it| Some((type_of(&it)?, it))) {
            if types.insert(kind) {
                add(
                    kind,
                    Object::pod(pod).because(&HoldReason::ProtectedPod(pod.key(), blocker).cause()),
                );
            }
        }
        let others = [
            (Type::PinnedPods, is_pinned(pod)),
            (Type::ToleratingPods, moves(pod) && could_return(pod)),
            (Type::OverlappingPdbs, moves(pod) && cluster.pdbs_selecting(pod).nth(1).is_some()),
        ];
        others.into_iter().filter(|it| it.1).for_each(|(kind, _)| add(kind, Object::pod(pod)));
    }
    for (node, hold_reason) in survey.iter().flat_map(|it| &it.kept) {
        if let HoldReason::Protected(blocker) = hold_reason
            && let Some(kind) = type_of(blocker)
        {
            add(kind, Object::node(node).because(hold_reason));
        }
    }
    for (key, why) in survey.iter().flat_map(|it| &it.stranded) {
        if let Some(pod) = cluster.pod(key).filter(|it| !is_pinned(it)) {
            add(Type::NoRoom, Object::pod(pod).because(why));
        }
    }
    let findings = TYPES.into_iter().filter_map(|(kind, words, next)| {
        kind.finding(found.remove(&kind)?, words, |_| next.into())
    });
    findings.collect()
}
