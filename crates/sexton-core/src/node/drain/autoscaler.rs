//! Beside Cluster Autoscaler: leaving a drained node for it, and keeping it from the nodes that a drain counts on.

use std::collections::BTreeSet;

use super::{DrainPlanner, Next, Step, Underway, back_out, wait};
use crate::fit::Part;
use crate::model::{Node, autoscaler};
use crate::node::{Penalty, Retirement, Stage};
use crate::text::Text;
use crate::time::Duration;

/// The step that follows from what Cluster Autoscaler has done to a node that is meant for it.
pub(super) fn follow(retirement: &Retirement, node: &Node) -> Option<Next> {
    match (retirement.stage, autoscaler::is_being_deleted(node)) {
        _ if !retirement.provider.is_autoscaler() => None,
        (Stage::Evicting | Stage::Detaching | Stage::Releasing, true) => {
            Some((Step::Enter(Stage::Released), "Cluster Autoscaler has taken it".into()))
        }
        // It takes its taint off when its cloud refuses, and when it restarts.
        (Stage::Released | Stage::Overdue, false) => Some(back_out(
            "Cluster Autoscaler began to delete it, and gave that up".into(),
            Some(Penalty::Node),
        )),
        _ => None,
    }
}

impl<'s> DrainPlanner<'_, 's> {
    /// Nothing is sent, so the node can be put back until Cluster Autoscaler's taint shows.
    pub(super) fn offering(&mut self, Underway { retirement, node, pool }: Underway<'s>) -> Next {
        self.awaits.extend(pool.policy.source());
        let backing = self.context.backing(pool.policy, node, retirement.action());
        if let Some(floor) = backing.and_then(|it| it.ok()?.0.floor(0)) {
            return back_out(floor.to_string(), None);
        }
        let until = retirement.times_out();
        if self.has_come(until) {
            let waited = Duration::seconds(retirement.slot_timeout_seconds);
            return back_out(
                format!("Cluster Autoscaler did not take {} in {waited}", retirement.node),
                Some(Penalty::Pool),
            );
        }
        let status = format!(
            "it is drained, and left for Cluster Autoscaler to take until {}",
            until.whole_seconds()
        );
        if retirement.in_doubt {
            wait(status)
        } else {
            (Step::Offer(self.context.roll(pool, retirement.reason)), status)
        }
    }

    /// The change of shields that comes before `step`, if any does.
    pub(super) fn shielding(&mut self, retirement: &'s Retirement, step: &Step) -> Option<Step> {
        let (context, fleet) = (self.context, self.context.inputs.fleet);
        let may_wait =
            matches!(step, Step::Wait | Step::Close | Step::HandOver { .. } | Step::Offer(_));
        let node =
            retirement.node_in(fleet).filter(|_| may_wait && !fleet.lost.contains(&Part::Nodes))?;
        let has_pods_to_move =
            retirement.stage.precedes_evictions() || retirement.stage == Stage::Evicting;
        let is_leaving = |it: &Node| context.retirement(it).is_some_and(|it| !it.stage.is_back());
        let own = self
            .shielded
            .iter()
            .filter(|it| autoscaler::shielded_for(it) == Some(&retirement.node));
        let needless: Vec<_> = own
            .filter(|it| !has_pods_to_move || is_leaving(it))
            .map(|it| it.meta.name.clone())
            .collect();
        if !needless.is_empty() {
            return Some(Step::Unshield(needless));
        } else if !has_pods_to_move
            || !*self.has_an_autoscaler.get_or_init(|| context.has_an_autoscaler())
        {
            return None;
        }
        let successors =
            context.arrivals.iter().filter(|it| retirement.successors.contains(&it.launch.id));
        let mut wanted: BTreeSet<Text> =
            successors.filter_map(|it| Some(it.node?.meta.name.clone())).collect();
        wanted.extend(
            context.pods_on(node).iter().filter_map(|pod| self.room.destination(pod).cloned()),
        );
        wanted.retain(|name| {
            fleet
                .nodes
                .get(name)
                .is_some_and(|it| !autoscaler::has_the_annotation(it) && !is_leaving(it))
        });
        (!wanted.is_empty()).then(|| Step::Shield(wanted.into_iter().collect()))
    }
}
