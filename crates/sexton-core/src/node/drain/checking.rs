//! Closing a node, and what is waited for before its first pod is touched.

use std::sync::Arc;

use super::{DrainPlanner, Next, SETTLING, Step, Underway, back_out, wait};
use crate::model::marks::Marks;
use crate::model::{Needs, PodKey};
use crate::node::plan::context::NodeContext;
use crate::node::plan::extenders::FOR_DRAINING;
use crate::node::{Penalty, Stage};
use crate::time::Duration;

/// How long putting the taint and the cordon on may take.
const TAINTING_LIMIT: Duration = Duration::minutes(1);
/// How long an operator has to make way once it can see the cordon.
const OPERATOR_LIMIT: Duration = Duration::minutes(5);

impl<'s> DrainPlanner<'_, 's> {
    pub(super) fn tainting(&mut self, Underway { retirement, node, .. }: Underway<'s>) -> Next {
        if Marks::Tainted.are_on(node) {
            (Step::Enter(Stage::Checking), "it is tainted and cordoned".into())
        } else if self.has_come(retirement.since + TAINTING_LIMIT) {
            back_out("it was not tainted in time".into(), self.penalty_for_lateness(retirement))
        } else {
            (Step::Mark(Marks::Tainted), "tainting and cordoning it".into())
        }
    }

    pub(super) fn checking(
        &mut self,
        underway @ Underway { retirement, node, .. }: Underway<'s>,
    ) -> Next {
        let message = "looking for pods that arrived before the taint".to_owned();
        if underway.is_inevitable() {
            return (Step::Enter(Stage::Evicting), message);
        }
        let unheard = underway
            .minds_room()
            .then(|| self.context.unheard_on(node, FOR_DRAINING, retirement.since))
            .flatten();
        if !self.has_come(retirement.since + SETTLING) {
            return wait(message);
        }
        let mut pods = self
            .context
            .pods_on(node)
            .iter()
            .filter(|_| underway.minds_room() && unheard.is_none());
        if let Some(shortage) = pods.find_map(|pod| self.room.stranded(pod)) {
            return back_out(shortage.to_string(), Some(Penalty::Node));
        }
        if let Some(pod) = self.stranded_elsewhere(underway) {
            return back_out(
                format!("the pod {pod}, of a node that is being replaced, may need its room"),
                Some(Penalty::Node),
            );
        }
        if let Some(next) = self.operators(underway) {
            return next;
        }
        if self.has_come(underway.deadline().max(retirement.since + TAINTING_LIMIT)) {
            return back_out(
                "its pods were not read afresh in time".into(),
                self.penalty_for_lateness(retirement),
            );
        }
        unheard.map_or((Step::Enter(Stage::Evicting), message), |it| wait(it.to_string()))
    }

    /// A node that is only surplus yields to a drain that has run out of room. It may have been
    /// chosen in the moment between an eviction and its replacement, when one pod was not to be seen.
    fn stranded_elsewhere(
        &mut self,
        Underway { retirement, node, .. }: Underway<'s>,
    ) -> Option<PodKey> {
        let context = self.context;
        let others = context.leaving().filter(|it| {
            retirement.reason.is_of_surplus()
                && it.stage == Stage::Evicting
                && !it.reason.is_of_surplus()
        });
        let mut pods = others
            .filter_map(|it| it.node_in(context.inputs.fleet))
            .flat_map(|it| context.pods_on(it));
        let could_use_it = |needs: &Arc<Needs>| {
            needs.allows(&node.meta) && node.allocatable.covers(&needs.requests)
        };
        pods.find(|it| {
            it.needs.as_ref().is_some_and(could_use_it) && self.room.stranded(it).is_some()
        })
        .map(|it| it.key())
    }

    /// No pod is moved until every operator has made way, since the drain may yet be undone.
    fn operators(
        &mut self,
        underway @ Underway { retirement, node, pool }: Underway<'s>,
    ) -> Option<Next> {
        let (context, drain) = (self.context, &pool.policy.drain);
        let mut pods = context
            .pods_on(node)
            .iter()
            .filter(|it| !NodeContext::overrides_pdb(it, node, drain, retirement.reason));
        let (pod, pdb) =
            pods.find_map(|pod| Some((pod.key(), context.awaited_pdb(pod, drain)?)))?;
        Some(if self.has_come(underway.deadline().min(retirement.since + OPERATOR_LIMIT)) {
            back_out(
                format!("the operator of the pod {pod} did not make way for the cordon: {pdb}"),
                Some(Penalty::Node),
            )
        } else {
            wait(format!("waiting for the operator of the pod {pod} to make way: {pdb}"))
        })
    }
}
