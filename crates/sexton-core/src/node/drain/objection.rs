//! What ends a retirement before its provider has the node. It is asked again at every step.

use super::{Surveyor, Underway};
use crate::fit::LEAVING_TAINT;
use crate::node::books::Books;
use crate::node::occupant::could_return;
use crate::node::scene::Scene;
use crate::node::{Hindrance, Penalty, Reason, Setback, Succession, Taken, marks};
use crate::plan::Appraiser;
use crate::policy::Action;

impl<'s> Surveyor<'_, 's> {
    pub(super) fn objection(&mut self, underway: Underway<'s>) -> Option<Setback> {
        let Underway { retirement, node, .. } = underway;
        let by_hand = |why: &str| Some(Setback { why: why.into(), penalty: Some(Penalty::Node) });
        if retirement.stage.follows_tainting() && !node.has_taint(LEAVING_TAINT) {
            return by_hand("its taint was taken off");
        } else if marks::is_uncordoned(node) {
            return by_hand("it was uncordoned");
        }
        let why =
            self.change_of_mind(underway).or_else(|| Some(self.hindrance(underway)?.to_string()));
        if let Some(why) = why {
            return Some(Setback { why, penalty: None });
        }
        // The scheduler may have placed the pods otherwise than the plan did, and left one out.
        let is_surplus = retirement.reason.is_of_surplus() && self.scene.blind_spot.is_none();
        let suitor = is_surplus.then(|| self.room.suitor(node)).flatten()?;
        Some(Setback { why: suitor.to_string(), penalty: Some(Penalty::Node) })
    }

    fn change_of_mind(&self, Underway { retirement, node, pool }: Underway<'s>) -> Option<String> {
        let (policy, reason) = (pool.policy, retirement.reason);
        let Some(member) = pool.member(&node.meta.name) else {
            return Some("its policy no longer selects it".into());
        };
        let still_holds = match reason {
            // The drain itself changes its pods, and with them these clocks.
            Reason::Empty => member.finding(reason).is_some(),
            Reason::Underutilized if retirement.evicting.is_some() => policy.asks_for(reason),
            _ => member.is_due(reason, self.scene.now),
        };
        if !policy.provider.continues(&retirement.provider) {
            Some("its policy has another provider now".into())
        } else if reason == Reason::Empty && !still_holds && policy.asks_for(reason) {
            let arrival = self.scene.pods_on(node).iter().find(|pod| policy.drain.moves(pod))?;
            Some(format!("the pod {} has arrived", arrival.key()))
        } else if !still_holds {
            Some(format!("it is no longer {reason}"))
        } else if retirement.succession == Succession::RemoveFirst && !policy.remove_first {
            Some("its policy no longer has removeFirst".into())
        } else {
            (member.serves() && pool.serving < policy.min_nodes)
                .then(|| Hindrance::MinNodes(policy.min_nodes).to_string())
        }
    }

    fn hindrance(
        &self,
        underway @ Underway { retirement, node, pool }: Underway<'s>,
    ) -> Option<Hindrance> {
        let (scene, drain) = (self.scene, &pool.policy.drain);
        let is_early = retirement.stage.precedes_evictions();
        let minds_returns = is_early && !drain.allows_tolerating && !underway.is_repair();
        let of_a_pod = |pod: &&std::sync::Arc<crate::model::Pod>| {
            let returns = minds_returns && drain.moves(pod) && could_return(pod);
            // No eviction is sent for a pod that stays pinned, so nothing else minds its PDB.
            let stays = pod.is_active() && !pod.is_a_fixture() && drain.leaves(pod);
            let minds_its_pdb = stays && !Scene::overrides_pdb(pod, node, drain, retirement.reason);
            let pdb =
                || minds_its_pdb.then(|| Appraiser::pdb(scene.inputs.pods, pod, Action::Evict))?;
            (scene.pod_protection(pod, node, drain))
                .or_else(|| returns.then(|| Hindrance::Tolerating(pod.key())))
                .or_else(|| pdb().map(|blocker| Hindrance::ProtectedPod(pod.key(), blocker)))
                .or_else(|| scene.lack_of_rights(pod, node, drain))
        };
        // From then on, another's marks may be its provider's.
        let may_be_anothers = retirement.stage.precedes_hand_over() && !underway.is_repair();
        let taken = Taken::of(node).filter(|_| may_be_anothers);
        (scene.pause())
            .or_else(|| scene.protection(node))
            .or_else(|| scene.local_data(node, drain))
            .or_else(|| taken.map(|by| Hindrance::Taken { by, until: None }))
            .or_else(|| node.is_deleted.then_some(Hindrance::AlreadyLeaving))
            .or_else(|| (!node.is_ready && !underway.is_repair()).then_some(Hindrance::NotReady))
            .or_else(|| pool.stoppage(retirement.reason))
            .or_else(|| scene.unfenced(node, pool.policy))
            .or_else(|| Books::invalid(scene, node).map(Hindrance::Protected))
            .or_else(|| self.books.freeze(node, retirement.reason))
            .or_else(|| {
                scene.pool_backoff(pool.policy).filter(|_| retirement.stage.precedes_hand_over())
            })
            .or_else(|| scene.pods_on(node).iter().find_map(of_a_pod))
    }
}
