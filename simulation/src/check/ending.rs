//! What must come about once the faults have ended.

use super::{Checker, Rule, Verdict, fail_if};
use crate::objects::{Keep, Owner, Pod};
use crate::stored::{IMAGE_LEDGER, NODE_LEDGER, POD_LEDGER};
use crate::time::Millis;
use crate::timeline::View;

/// Every drain that began before `calm` has been finished or undone.
pub(crate) fn unfinished_drains(view: &View, calm: Millis) -> Verdict {
    for drain in view.stored(NODE_LEDGER).drains.iter().filter(|it| it.began < calm) {
        // These last for as long as a person wants.
        let is_at_rest = matches!(drain.stage.as_str(), "Drained" | "Stalled");
        fail_if!(!is_at_rest, Rule::Resumes, "{} is still {}", drain.node, drain.stage);
    }
    Ok(())
}

/// With one policy left, for dead pods, and all else frozen: those have gone, and nothing is half done.
pub(crate) fn left_undone(checker: &Checker, view: &View, since: Millis) -> Verdict {
    for node in view.nodes.all() {
        let is_marked = node.leaves_for().is_some()
            || node.reboot_order.is_some()
            || checker.own_cordons.contains(&node.uid);
        fail_if!(is_marked, Rule::Resumes, "{} still has a drain's marks", node.name());
    }
    for name in [POD_LEDGER, NODE_LEDGER, IMAGE_LEDGER] {
        let it = view.stored(name);
        let open = it.slots.len() + it.drains.len() + it.launches.len() + it.workers.len();
        fail_if!(open > 0, Rule::Resumes, "{name} still has {open} in progress");
    }
    for machine in view.machines.all().filter(|it| !it.is_deleted) {
        fail_if!(machine.is_marked, Rule::Resumes, "{} is still marked", machine.key.name);
    }
    let is_kept = |pod: &Pod| {
        let namespace = view.namespaces.get(&pod.key.namespace).map(|it| **it);
        let node = view.nodes.get(&pod.node).map(|it| it.keep);
        [Some(pod.keep), namespace, node].into_iter().any(|it| it != Some(Keep::No))
    };
    for pod in view.pods.all().filter(|it| it.finished.is_some_and(|at| at < since)) {
        let may_stay = is_kept(pod) || pod.owner == Owner::Custom || pod.is_a_worker();
        fail_if!(!may_stay, Rule::Dead, "the dead pod {} is still there", pod.key.name);
    }
    Ok(())
}
