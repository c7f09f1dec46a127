//! What ends a retirement before its provider has the node. It is asked again at every step.

use super::{DrainPlanner, Underway};
use crate::model::marks::{self, LEAVING_TAINT};
use crate::model::taken::Taken;
use crate::node::plan::budgets::NodeBudgets;
use crate::node::plan::context::NodeContext;
use crate::node::plan::occupant::could_return;
use crate::node::plan::pool::Pool;
use crate::node::{HoldReason, Penalty, Reason, Setback, Succession};
use crate::pod::plan::pdb_blocker;
use crate::pod::policy::Action;

impl<'s> DrainPlanner<'_, 's> {
    pub(super) fn objection(&mut self, underway: Underway<'s>) -> Option<Setback> {
        let Underway { retirement, node, .. } = underway;
        let by_hand = |why: &str| Some(Setback { why: why.into(), penalty: Some(Penalty::Node) });
        if retirement.stage.follows_tainting() && !node.has_taint(LEAVING_TAINT) {
            return by_hand("its taint was taken off");
        } else if marks::is_uncordoned(node) {
            return by_hand("it was uncordoned");
        }
        let why =
            self.change_of_mind(underway).or_else(|| Some(self.hold_reason(underway)?.to_string()));
        if let Some(why) = why {
            return Some(Setback { why, penalty: None });
        }
        // The scheduler may have placed the pods otherwise than the plan did, and left one out.
        let is_surplus = retirement.reason.is_of_surplus() && self.context.blind_spot.is_none();
        let waiting_pod = is_surplus.then(|| self.room.waiting_pod(node)).flatten()?;
        Some(Setback { why: waiting_pod.to_string(), penalty: Some(Penalty::Node) })
    }

    fn change_of_mind(
        &self,
        underway @ Underway { retirement, node, pool }: Underway<'s>,
    ) -> Option<String> {
        let (policy, reason) = (pool.policy, retirement.reason);
        let Some(member) = pool.member(&node.meta.name) else {
            return Some("its policy no longer selects it".into());
        };
        let still_holds = match reason {
            // The drain itself changes its pods, and with them these clocks.
            Reason::Empty => member.finding(reason).is_some(),
            Reason::Underutilized if retirement.evicting.is_some() => policy.asks_for(reason),
            _ => member.is_due(reason, self.context.now) || underway.unread_drift().is_some(),
        };
        let is_interrupted = |it: &Pool<'_>| {
            let member = it
                .member(&node.meta.name)
                .filter(|it| it.is_due(Reason::Interrupted, self.context.now));
            !it.policy.dry_run
                && member.is_some_and(|own| it.stoppage(own, Reason::Interrupted).is_none())
        };
        if !underway.is_inevitable()
            && retirement.stage.precedes_hand_over()
            && self.context.pools_of(node).any(is_interrupted)
        {
            Some("it is interrupted, and is drained for that".into())
        } else if !policy.provider_for(reason).continues(&retirement.provider) {
            Some("its policy has another provider now".into())
        } else if reason == Reason::Empty && !still_holds && policy.asks_for(reason) {
            let arrival = self.context.pods_on(node).iter().find(|pod| policy.drain.moves(pod))?;
            Some(format!("the pod {} has arrived", arrival.key()))
        } else if !still_holds && reason == Reason::Maintenance {
            Some("its maintenance is over".into())
        } else if !still_holds {
            Some(format!("it is no longer {reason}"))
        } else if retirement.succession == Succession::RemoveFirst && !policy.remove_first {
            Some("its policy no longer has removeFirst".into())
        } else {
            (member.serves() && pool.serving() < policy.min_nodes && !underway.is_inevitable())
                .then(|| HoldReason::MinNodes(policy.min_nodes).to_string())
        }
    }

    fn hold_reason(
        &self,
        underway @ Underway { retirement, node, pool }: Underway<'s>,
    ) -> Option<HoldReason> {
        let (context, drain) = (self.context, &pool.policy.drain);
        let (policy, reason) = (pool.policy, retirement.reason);
        let stoppage = || pool.stoppage(pool.member(&node.meta.name)?, reason);
        let kept = context.pause().or_else(|| context.protection(node, policy, reason));
        if underway.is_inevitable() {
            return kept.or_else(stoppage);
        }
        let is_early = retirement.stage.precedes_evictions();
        let minds_returns = is_early && !drain.allows_tolerating && !underway.is_repair();
        let of_a_pod = |pod: &std::sync::Arc<crate::model::Pod>| {
            let returns = minds_returns && drain.moves(pod) && could_return(pod);
            // No eviction is sent for a pod that stays pinned, so nothing else minds its PDB.
            let stays =
                pod.is_active() && !pod.is_a_fixture() && drain.leaves(pod) && drain.selects(pod);
            let minds_its_pdb =
                stays && !NodeContext::overrides_pdb(pod, node, drain, retirement.reason);
            let pdb =
                || minds_its_pdb.then(|| pdb_blocker(pod, Action::Evict, context.inputs.pods))?;
            (context.pod_protection(pod, node, drain))
                .or_else(|| returns.then(|| HoldReason::Tolerating(pod.key())))
                .or_else(|| pdb().map(|blocker| HoldReason::ProtectedPod(pod.key(), blocker)))
                .or_else(|| context.lack_of_rights(pod, node, drain))
        };
        // From then on, another's marks may be its provider's.
        let may_be_anothers = retirement.stage.precedes_hand_over() && !underway.is_repair();
        let taken =
            Taken::of(node).filter(|it| may_be_anothers && !(reason.returns() && it.only_closes()));
        kept.or_else(|| context.local_data(node, policy, reason))
            .or_else(|| taken.map(|by| HoldReason::Taken { by, until: None }))
            .or_else(|| node.meta.is_deleted.then_some(HoldReason::AlreadyLeaving))
            .or_else(|| {
                (!node.is_ready && policy.needs_readiness(reason)).then_some(HoldReason::NotReady)
            })
            .or_else(stoppage)
            .or_else(|| context.unfenced(node, policy, reason))
            .or_else(|| context.against_a_reboot(node, policy, reason))
            .or_else(|| context.machine_protection(pool.policy, node, retirement.reason))
            .or_else(|| NodeBudgets::invalid(context, node).map(HoldReason::Protected))
            .or_else(|| self.budgets.freeze(node, retirement.reason))
            .or_else(|| {
                context.pool_backoff(pool.policy).filter(|_| retirement.stage.precedes_hand_over())
            })
            .or_else(|| context.pods_on(node).iter().find_map(of_a_pod))
    }
}
