//! What cannot be undone for a node: its removal, its reboot and its launch.

use std::sync::Arc;

use super::drains::{may_go, of_the_node, policies_for};
use super::pods::any_passes;
use super::stops::{has_no_doubt, obeys_freezes};
use super::{Checker, Rule, SENT_WITHIN, Verdict, Write, fail_if};
use crate::objects::{CORES, Health, Node, Owner, Pod, Scaled};
use crate::stored::NODE_LEDGER;
use crate::tally::{Count, Tally};
use crate::time::MINUTE;
use crate::timeline::{View, count};

impl Checker {
    /// The request by which a provider or an agent gets a node, at this stage of its drain.
    pub(super) fn judge_a_hand_over(&self, write: &Write<'_>, node: &Node, stage: &str) -> Verdict {
        let (window, name) = (write.as_planned(), node.name());
        let drain = write.before().drain_of(node).filter(|it| it.stage == stage);
        let drain = drain.or(write.as_sent().last().drain_of(node).filter(|it| it.stage == stage));
        fail_if!(drain.is_none(), Rule::Spend, "the ledger does not have {name} as {stage}");
        let reason = drain.unwrap().reason.as_str();
        let planned = write.clock(write.sent.at - SENT_WITHIN).0;
        has_no_doubt(write, planned, &["pods", "nodes", "budgets", NODE_LEDGER])?;
        self.obeys_the_pause(write, write.as_sent())?;
        obeys_freezes(write.as_sent(), write.clock(write.sent.at), of_the_node(node))?;
        let is_closed = |it: &Arc<Node>| it.is_cordoned && it.leaves_for().is_some();
        let was_closed = window.ever(|view| view.nodes.get(name).is_some_and(is_closed));
        fail_if!(!was_closed, Rule::Loss, "{name} is in service");
        let is_broken = reason == "Unhealthy";
        let is_left = |pod: &Pod| {
            let is_stopping = pod.deadline.is_some_and(|it| write.clock(write.now).1 < it + MINUTE);
            !is_broken && (pod.must_move() || is_stopping && pod.owner == Owner::StatefulSet)
        };
        for pod in write.before().pods_on(name) {
            let was_left = |view: &View| view.pods.get(&pod.key.name).is_some_and(|it| is_left(it));
            let is_lost = is_left(pod) && was_left(write.as_sent().last());
            fail_if!(is_lost, Rule::Loss, "{name} still has the pod {}", pod.key.name);
        }
        let verdicts = policies_for(node, reason, window, write.clock_as_planned()).map(|policy| {
            may_go(write, window, (node, reason), policy)?;
            let is_silent =
                |view: &View| view.nodes.get(name).is_some_and(|it| it.health == Health::Silent);
            let has_a_member = |view: &View| {
                view.pods_on(name).any(|it| it.owner == Owner::StatefulSet && !it.is_dead())
            };
            let is_unfenced = window.always(is_silent) && window.always(has_a_member);
            let leaves_it_running = policy.provider["deleteNode"].is_object();
            fail_if!(is_unfenced && leaves_it_running, Rule::Loss, "{name} is not fenced");
            Ok(())
        });
        any_passes(verdicts, &format!("no policy has {name} as {reason}"))
    }

    /// Of a Node, or of its Machine.
    pub(super) fn judge_a_deletion(&mut self, write: &Write<'_>, tally: &mut Tally) -> Verdict {
        let (key, view) = (&write.request.key, write.before());
        let machine = view.machines.get(&key.name).filter(|_| key.plural == "machines");
        let name = machine.map_or(Some(&key.name), |it| it.node.as_ref());
        fail_if!(name.is_none(), Rule::Asked, "the Machine has no node");
        self.judge_a_node_removal(write, name.unwrap(), tally)
    }

    fn judge_a_node_removal(
        &mut self,
        write: &Write<'_>,
        name: &str,
        tally: &mut Tally,
    ) -> Verdict {
        let Some(node) = write.before().nodes.get(name) else { return Ok(()) };
        self.judge_a_hand_over(write, node, "Releasing")?;
        tally.count(Count::NodesRemoved);
        self.spend_a_node(write, node)
    }

    pub(super) fn judge_a_size(&mut self, write: &Write<'_>, tally: &mut Tally) -> Verdict {
        let (written, view) = (write.written(), write.before());
        let before = view.groups.get(&written.key.name).unwrap().replicas;
        let after = Scaled::read(&written.key, &written.object).replicas;
        if after > before {
            return self.judge_a_launch(write, after - before, after, tally);
        }
        let staying = view.machines.all().filter(|it| !it.is_deleted);
        let marked = staying.clone().filter(|it| it.is_marked);
        let surplus = count(staying) - after;
        fail_if!(surplus > count(marked.clone()), Rule::Judged, "the group would choose what goes");
        for node in marked.filter_map(|it| it.node.as_ref()).take(surplus.try_into().unwrap_or(0)) {
            self.judge_a_node_removal(write, node, tally)?;
        }
        Ok(())
    }

    fn judge_a_launch(
        &mut self,
        write: &Write<'_>,
        more: i64,
        size: i64,
        tally: &mut Tally,
    ) -> Verdict {
        self.obeys_the_pause(write, write.as_sent())?;
        let policies = write.as_planned().versions(|it| &it.node_policies).into_iter();
        let launching =
            policies.flat_map(|it| &it.spec).filter(|it| it.launch.is_object() && !it.suspend);
        let verdicts = launching.map(|policy| {
            fail_if!(policy.dry_run, Rule::Preview, "the policy that launches is a dry run");
            Ok(())
        });
        any_passes(verdicts, "no policy launches")?;
        let limits = write
            .timeline
            .during(write.now - 5 * MINUTE, write.now)
            .versions(|it| &it.node_policies);
        let limit = limits
            .iter()
            .flat_map(|it| &it.spec)
            .filter_map(|it| it.launch["limits"]["cpu"].as_i64());
        let is_over = limit.max().is_some_and(|it| size * CORES > it);
        fail_if!(is_over, Rule::Spend, "{size} nodes are more than launch.limits allows");
        let on_record = &write.before().stored(NODE_LEDGER).launches;
        for _ in 0..more {
            let unspent = on_record.iter().find(|it| !self.launched.contains(*it)).cloned();
            fail_if!(unspent.is_none(), Rule::Spend, "the ledger has no launch for this node");
            self.launched.extend(unspent);
            tally.count(Count::NodesLaunched);
        }
        Ok(())
    }

    /// An agent has signalled its machine.
    pub(crate) fn judge_a_reboot(view: &View, name: &str) -> Verdict {
        let Some(node) = view.nodes.get(name) else { return Ok(()) };
        let is_ordered = node.reboot_order.as_ref().is_some_and(|it| it.starts_with(&node.boot_id));
        fail_if!(!is_ordered, Rule::Asked, "{name} rebooted with no order for its boot");
        let has_pods = view.pods_on(name).any(|it| it.must_move());
        fail_if!(has_pods || !node.is_cordoned, Rule::Loss, "{name} rebooted while in service");
        Ok(())
    }
}
