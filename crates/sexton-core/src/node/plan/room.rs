//! The room that is left for the pods of a leaving node.

use std::collections::HashMap;
use std::sync::Arc;

use super::context::NodeContext;
use super::occupant::Role;
use super::pool::Pool;
use super::staging::Staging;
use crate::fit::{Attempt, Departure, Effort, NoRoom, Simulator, Stocks};
use crate::model::{Node, Pod, PodKey};
use crate::node::{Drain, HoldReason, Placement, Reason};
use crate::pod::plan::pdb_blocker;
use crate::text::Text;

#[derive(Clone)]
pub(crate) struct Shortage {
    /// The first of the node's pods that fits nowhere.
    pub(crate) stranded: Option<HoldReason>,
    waiting_pod: Option<HoldReason>,
}

impl Shortage {
    pub(crate) fn hinders(self, reason: Reason) -> Option<HoldReason> {
        self.stranded.or(self.waiting_pod.filter(|_| reason.is_of_surplus()))
    }
}

/// Nothing is worked out until it is asked for: most plans have no node to empty.
pub(crate) struct PlacementState<'s> {
    pub(crate) context: &'s NodeContext<'s>,
    /// The dry run that this is the room of. Without one it is that of the live policies.
    trial: Option<&'s Pool<'s>>,
    simulator: Option<Simulator<'s>>,
    places: HashMap<PodKey, Result<Text, NoRoom>>,
    /// The pods that fit on no node, nor on any that is being launched.
    unplaced: Vec<usize>,
    stocks: Option<Stocks>,
    pub(crate) space_for_launches: usize,
    /// The pools that this plan launches a successor in.
    pub(crate) growing: Vec<&'s Text>,
}

impl<'s> PlacementState<'s> {
    pub(crate) fn new(context: &'s NodeContext<'s>, trial: Option<&'s Pool<'s>>) -> Self {
        let space_for_launches = context.space().places;
        let (simulator, places, unplaced, stocks, growing) = Default::default();
        Self { context, trial, simulator, places, unplaced, stocks, space_for_launches, growing }
    }

    /// The pools that bear on it.
    pub(crate) fn pools(&self) -> impl Iterator<Item = &'s Pool<'s>> + use<'s> {
        self.context.pools.iter().filter(|pool| !pool.policy.dry_run).chain(self.trial)
    }

    /// The pools whose nodes it is for.
    pub(crate) fn own_pools(&self) -> impl Iterator<Item = &'s Pool<'s>> + use<'s> {
        let is_a_trial = self.trial.is_some();
        self.pools().filter(move |pool| pool.policy.dry_run == is_a_trial)
    }

    /// Says why a node would go, for the attempts that follow.
    pub(crate) fn depart(&mut self, node: &Node, departure: Departure) {
        if self.simulator.is_some() || departure != Departure::Surplus {
            self.simulator().set_departure(&node.meta.name, departure);
        }
    }

    pub(crate) fn simulator(&mut self) -> &mut Simulator<'s> {
        let pools = self.pools();
        let Self { context, simulator, places, unplaced, .. } = self;
        simulator.get_or_insert_with(|| {
            let mut staging = Staging::new(context, pools.collect());
            *unplaced = staging.promise_room();
            places.extend(staging.moves.into_iter().map(|it| (it.pod, it.to)));
            staging.simulator
        })
    }

    pub(crate) fn stocks(&mut self) -> &mut Stocks {
        self.stocks.get_or_insert_with(|| self.context.catalog().stocks.clone())
    }

    /// The pods that a node should be launched for.
    pub(crate) fn unplaced(&mut self) -> Vec<usize> {
        self.simulator();
        self.unplaced.clone()
    }

    /// Empties a node. That stands until it is taken back.
    pub(crate) fn attempt(&mut self, node: &Node, effort: Effort) -> Attempt {
        self.simulator().attempt(&node.meta.name, effort)
    }

    pub(crate) fn take_back(&mut self, attempt: Attempt) {
        self.simulator().take_back(attempt);
    }

    /// What would be left with nowhere to go if this node went. Only if it `explains` does it say why.
    pub(crate) fn shortage(&mut self, node: &Node, explains: bool) -> Shortage {
        let effort = if explains {
            Effort::UntilOneIsStranded
        } else {
            Effort::UntilOneIsStrandedUnexplained
        };
        let attempt = self.attempt(node, effort);
        let stranded =
            attempt.stranded().map(|(pod, why)| HoldReason::NoRoom(pod.clone(), why.clone()));
        let mut destinations = attempt.moves.iter().filter_map(|it| it.to.as_ref().ok());
        let idle = destinations.find(|it| self.context.is_soon_given_up_as_empty(it)).cloned();
        let waiting_pod = stranded
            .is_none()
            .then(|| self.waiting_pod(node).or(idle.map(HoldReason::Idle)))
            .flatten();
        self.take_back(attempt);
        Shortage { stranded, waiting_pod }
    }

    /// A pod that is waiting for the room that a leaving node has.
    pub(crate) fn waiting_pod(&mut self, node: &Node) -> Option<HoldReason> {
        self.simulator().waiting_pod(&node.meta.name).map(HoldReason::Wanted)
    }

    /// Why a pod of a node that is leaving already has nowhere to go, if it has not.
    pub(crate) fn stranded(&mut self, pod: &Pod) -> Option<HoldReason> {
        let why = self.lack(pod).filter(|why| why.holds())?;
        Some(HoldReason::NoRoom(pod.key(), why.clone()))
    }

    /// The same, whether or not that keeps the node.
    pub(crate) fn lack(&mut self, pod: &Pod) -> Option<&NoRoom> {
        self.simulator();
        self.places.get(&pod.key())?.as_ref().err()
    }

    /// Where a pod of a node that is leaving already is expected to go.
    pub(crate) fn destination(&mut self, pod: &Pod) -> Option<&Text> {
        self.simulator();
        self.places.get(&pod.key())?.as_ref().ok()
    }

    /// Each of a node's pods, with where it has been `moved`. With `waits`, that is not there yet.
    pub(crate) fn placements(
        &self,
        node: &Node,
        drain: &Drain,
        reason: Reason,
        moved: &HashMap<&PodKey, &Result<Text, NoRoom>>,
        waits: bool,
    ) -> Vec<Placement> {
        let placements = self.context.pods_on(node).iter().map(|pod| {
            let (key, role) = (pod.key(), Role::of(pod, drain, self.context.now));
            let place = moved.get(&key).copied().or_else(|| self.places.get(&key));
            let place = place.filter(|_| role == Role::Moves).cloned();
            let (context, has_room) =
                (self.context, !waits && !matches!(place, Some(Err(NoRoom::Accepted(_)))));
            let action = (role == Role::Moves).then(|| context.action(pod, node, drain, has_room));
            let forced = action.filter(|_| NodeContext::overrides_pdb(pod, node, drain, reason));
            Placement {
                pod: Arc::clone(pod),
                role,
                action,
                overrides: forced
                    .and_then(|action| pdb_blocker(pod, action, self.context.inputs.pods)),
                awaits: forced.is_none().then(|| context.awaited_pdb(pod, drain)).flatten(),
                causes_downtime: action
                    .is_some_and(|it| context.causes_downtime(pod, node, drain, it)),
                destination: place.clone().and_then(Result::ok),
                hold_reasons: place
                    .and_then(Result::err)
                    .map(|why| HoldReason::NoRoom(key, why))
                    .into_iter()
                    .collect(),
            }
        });
        placements.collect()
    }
}

/// Where some attempts leave each pod that they move.
pub(crate) fn outcome(attempts: &[Attempt]) -> HashMap<&PodKey, &Result<Text, NoRoom>> {
    attempts.iter().flat_map(|attempt| &attempt.moves).map(|it| (&it.pod, &it.to)).collect()
}
