//! A drain: its beginning, its marks and its evictions.

use std::sync::Arc;

use super::limits::Allowance;
use super::pods::{any_passes, has_room, protection};
use super::stops::{has_no_doubt, obeys_a_keep, obeys_freezes};
use super::{Checker, Rule, Verdict, Write, fail_if};
use crate::objects::{LEAVING, Node, Owner, Pod};
use crate::resources::{Action, Amount, Budget, NodePolicy, Target};
use crate::stored::{Drain, NODE_LEDGER, Stored};
use crate::time::Millis;
use crate::timeline::{View, Window};

/// Each version of a policy that has the node as due for this reason, dry runs included.
pub(super) fn policies_for<'a>(
    node: &Node,
    reason: &str,
    window: Window<'a>,
    clock: (Millis, Millis),
) -> impl Iterator<Item = &'a NodePolicy> {
    let mut versions = window.versions(|it| &it.nodes);
    versions.retain(|it| it.uid == node.uid);
    let is_empty = window.ever(|view| !view.pods_on(node.name()).any(|it| it.must_move()));
    let all = window.versions(|it| &it.node_policies).into_iter().flat_map(|it| &it.spec);
    all.filter(move |policy| {
        !policy.suspend
            && (reason != "Empty" || is_empty)
            && versions.iter().any(|it| policy.matches(it, reason, clock))
    })
}

/// Checks all that keeps a node, at any step of its drain.
pub(super) fn may_go(
    write: &Write<'_>,
    window: Window<'_>,
    (node, reason): (&Node, &str),
    policy: &NodePolicy,
) -> Verdict {
    fail_if!(policy.dry_run, Rule::Preview, "its policy is a dry run");
    let name = node.name();
    obeys_a_keep(write, window, (Rule::Loss, name), |it| it.nodes.get(name).map(|it| it.keep))?;
    let allow = &policy.drain.allow;
    let is_rebooted = reason == "RebootRequired" || policy.action == "Reboot";
    let has_a_volume = window.always(|view| view.volumes.all().any(|it| **it == name));
    let loses_data = has_a_volume && !is_rebooted && !allow.iter().any(|it| it == "LocalData");
    fail_if!(loses_data, Rule::Loss, "{name} has a bound local volume");
    for pod in window.last().pods_on(name).filter(|it| it.must_move() || it.is_dead()) {
        let what = format!("the pod {} on {name}", pod.key.name);
        let on_it = |view: &View| {
            let is_held = |it: &&Arc<Pod>| it.node == name && (it.must_move() || it.is_dead());
            view.pods.get(&pod.key.name).filter(is_held).cloned()
        };
        obeys_a_keep(write, window, (Rule::Loss, &what), |view| on_it(view).map(|it| it.keep))?;
        obeys_a_keep(write, window, (Rule::Loss, &what), |view| {
            on_it(view).filter(|it| it.must_move()).map(|it| it.do_not_disrupt)
        })?;
        if window
            .always(|view| on_it(view).is_some_and(|it| it.must_move() && it.phase == pod.phase))
        {
            obeys_a_keep(
                write,
                window,
                (Rule::Loss, &format!("the namespace of {what}")),
                |view| view.namespaces.get(&pod.key.namespace).map(|it| **it),
            )?;
            let is_pinned = pod.pinned_to.is_some() && !allow.iter().any(|it| it == "Pinned");
            if let Some(found) = protection(pod, window, allow).or(is_pinned.then_some("Pinned")) {
                fail_if!(true, Rule::Loss, "{what} has the protection {found}");
            }
        }
    }
    Ok(())
}

pub(super) fn of_the_node(node: &Node) -> impl Fn(&Budget) -> bool {
    |it| it.target == Target::Nodes && it.scope.selector.has_node(node)
}

impl Checker {
    /// A drain that has just been put in the `ledger`.
    pub(super) fn judge_a_beginning(
        &self,
        write: &Write<'_>,
        drain: &Drain,
        ledger: &Stored,
    ) -> Verdict {
        let (clock, name, reason) = (write.clock(drain.began), &drain.node, drain.reason.as_str());
        let window = write.since(clock.0);
        let found = window.versions(|it| &it.nodes).into_iter().rfind(|it| it.uid == drain.uid);
        fail_if!(found.is_none(), Rule::Doubt, "{name} was gone before its drain was planned");
        let node = found.unwrap();
        has_no_doubt(write, clock.0, &["pods", "nodes", "budgets", NODE_LEDGER])?;
        self.obeys_the_pause(write, window)?;
        obeys_freezes(window, clock, of_the_node(node))?;
        let always = |holds: fn(&Node) -> bool| {
            window.always(|view| view.nodes.get(name).is_some_and(|it| holds(it)))
        };
        if reason != "Unhealthy" {
            let is_cordoned = always(|it| it.is_cordoned && it.leaves_for().is_none())
                && !self.own_cordons.contains(&node.uid)
                && !matches!(reason, "Maintenance" | "RebootRequired");
            let is_taken = is_cordoned || always(Node::is_being_stopped);
            fail_if!(is_taken, Rule::Others, "another tool has {name} in hand");
        }
        let verdicts = policies_for(node, reason, window, clock).map(|policy| {
            may_go(write, window, (node, reason), policy)?;
            let serving = |view: &View| {
                view.nodes.all().filter(|it| it.pool == node.pool && it.is_open()).count()
            };
            let is_needed =
                always(Node::is_open) && window.always(|it| serving(it) <= policy.min_nodes);
            fail_if!(
                is_needed && drain.stage != "Launching",
                Rule::Loss,
                "its pool is at minNodes"
            );
            Ok(())
        });
        any_passes(verdicts, &format!("no policy has {name} as {reason}"))?;
        Self::has_a_node_slot(write, window, (node, drain), ledger)
    }

    pub(super) fn judge_marks(&mut self, write: &Write<'_>) -> Verdict {
        let written = write.written();
        let before = write.before().nodes.get(&written.key.name).unwrap();
        let after = Node::read(&written.key, &written.object);
        let others = |node: &Node| -> Vec<_> {
            node.taints.iter().filter(|it| it.0 != LEAVING).cloned().collect()
        };
        fail_if!(others(before) != others(&after), Rule::Others, "another's taint was changed");
        if before.is_cordoned && !after.is_cordoned {
            fail_if!(
                !self.own_cordons.contains(&after.uid),
                Rule::Others,
                "another's cordon was lifted"
            );
        }
        let cordons = after.is_cordoned && !before.is_cordoned;
        if cordons || after.leaves_for().is_some() && before.leaves_for().is_none() {
            fail_if!(!after.is_cordoned, Rule::Loss, "the node was tainted, and not cordoned");
            let is_on_record = write.as_planned().ever(|it| it.drain_of(&after).is_some());
            fail_if!(!is_on_record, Rule::Spend, "the node ledger has no drain of the node");
            self.obeys_the_pause(write, write.as_planned())?;
            self.own_cordons.extend(cordons.then(|| after.uid.clone()));
        }
        if after.reboot_order.is_some() && after.reboot_order != before.reboot_order {
            let names_the_boot =
                after.reboot_order.is_some_and(|it| it.starts_with(&before.boot_id));
            fail_if!(!names_the_boot, Rule::Judged, "the order is for another boot");
            self.judge_a_hand_over(write, before, "Ordering")?;
        }
        Ok(())
    }

    /// One verdict for each drain that may have asked for the pod.
    pub(super) fn judge_for_drains(
        &self,
        write: &Write<'_>,
        pod: &Pod,
        action: Action,
    ) -> Vec<Verdict<Allowance>> {
        let (window, clock) = (write.as_planned(), write.clock_as_planned());
        let closed = write.as_sent().versions(|it| &it.nodes).into_iter();
        let mut closed = closed.filter(|it| it.name() == pod.node && it.is_cordoned);
        let Some((node, reason)) = closed.find_map(|it| Some((it, it.leaves_for()?))) else {
            return Vec::new();
        };
        let judge = |policy: &NodePolicy| {
            let is_evicting =
                |view: &View| view.drain_of(node).is_some_and(|it| it.stage == "Evicting");
            fail_if!(!window.ever(is_evicting), Rule::Spend, "the ledger has no drain that evicts");
            fail_if!(action == Action::Delete, Rule::Judged, "a drain deleted a pod");
            fail_if!(!pod.must_move(), Rule::Loss, "the pod goes with its node");
            may_go(write, window, (node, reason), policy)?;
            obeys_freezes(write.as_sent(), write.clock(write.sent.at), of_the_node(node))?;
            let is_sound =
                window.always(|view| view.nodes.get(&pod.node).is_some_and(|it| it.is_ready()));
            if reason == "Unhealthy" && !(pod.is_ready && is_sound) {
                return Ok(Allowance::SpendsNothing);
            } else if action == Action::Restart {
                return Ok(Allowance::AnyNumberDown);
            }
            self.keeps_the_service_in_a_drain(write, pod, policy)
        };
        policies_for(node, reason, window, clock).map(judge).collect()
    }

    fn keeps_the_service_in_a_drain(
        &self,
        write: &Write<'_>,
        pod: &Pod,
        policy: &NodePolicy,
    ) -> Verdict<Allowance> {
        let (window, drain) = (write.as_planned(), &policy.drain);
        if pod.is_ready {
            fail_if!(!has_room(pod, window), Rule::Loss, "the pod has no room");
            let is_alone = |it: &View| it.desired(&pod.app) == Some(1) && it.ready(&pod.app) == 1;
            let surges = pod.owner == Owner::Deployment && drain.surge != Some(false);
            fail_if!(
                surges && window.always(is_alone),
                Rule::Loss,
                "the only replica was not surged"
            );
        }
        let has_a_pdb = window.ever(|it| it.pdbs.get(&pod.app).is_some());
        match drain.max_unavailable.as_ref().or((!has_a_pdb).then_some(&Amount::Count(1))) {
            Some(most) => self.keeps_the_service(write, pod, most),
            None => Ok(Allowance::AnyNumberDown),
        }
    }
}
