//! A plan, and beside it what would keep each node if it had to be drained.

use std::sync::Arc;

use super::context::NodeContext;
use super::judge::Judge;
use super::others::is_virtual;
use super::room::PlacementState;
use super::{allot, decision};
use crate::fit::{Departure, Effort, NoRoom};
use crate::model::{Node, PodKey};
use crate::node::{Decision, Drains, HoldReason, Inputs, NodePolicy, Reason};

pub(crate) struct Survey {
    pub(crate) decisions: Vec<Decision>,
    /// The pods that would fit nowhere if their node alone were drained.
    pub(crate) stranded: Vec<(PodKey, NoRoom)>,
    /// What is on a node itself and keeps it.
    pub(crate) kept: Vec<(Arc<Node>, HoldReason)>,
}

pub(crate) fn survey(inputs: Inputs<'_>) -> Survey {
    let context = NodeContext::new(inputs);
    let mut room = PlacementState::new(&context, None);
    let (mut stranded, mut kept, plain) = (Vec::new(), Vec::new(), NodePolicy::default());
    for node in inputs.fleet.nodes.values().filter(|it| !is_virtual(it)) {
        let holds = [
            context.protection(node, &plain, Reason::Expired),
            context.local_data(node, &plain, Reason::Expired),
        ];
        kept.extend(holds.into_iter().flatten().map(|it| (Arc::clone(node), it)));
        if node.is_ready {
            room.depart(node, Departure::Replacement);
            let attempt = room.attempt(node, Effort::EveryPod);
            let failures =
                attempt.moves.iter().filter_map(|it| Some((it.pod.clone(), it.to.clone().err()?)));
            stranded.extend(failures.filter(|it| matches!(it.1, NoRoom::Everywhere(_))));
            room.take_back(attempt);
            room.depart(node, Departure::Surplus);
        }
    }
    let mut cases = Judge::new(&context).cases(&mut room);
    allot::allot(&context, &mut room, &mut cases, 0);
    Survey { decisions: decision::decide(cases, &Drains::default(), inputs.fleet), stranded, kept }
}
