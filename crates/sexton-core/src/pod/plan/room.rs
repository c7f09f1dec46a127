//! Whether the replacement of a Ready pod could be scheduled, on its own node or another.

use std::cell::OnceCell;
use std::sync::Arc;

use super::Inputs;
use crate::fit::{Fleet, NoRoom, Obstacle, OwnNode, Part, PodInfos, Simulator};
use crate::model::marks::LEAVING_TAINT;
use crate::model::taken::is_emptied_by_another;
use crate::model::{Coverage, Needs, Node, Pod, Resource};
use crate::select::Missing;

/// What a plan knows of room, and has promised of it.
pub(super) struct Room<'a> {
    inputs: Inputs<'a>,
    pods: &'a OnceCell<PodInfos>,
    simulator: Option<Simulator<'a>>,
    /// What the pods that fit nowhere ask for, each kind once.
    waiting: Option<Vec<&'a Needs>>,
}

pub(super) enum Place {
    /// It is certain of the room that its pod leaves, or there is no view of nodes to tell by.
    Own,
    /// It has room that other pods may want too.
    Shared,
    Nowhere(NoRoom),
    Unknown(Missing),
}

impl<'a> Room<'a> {
    pub(super) fn new(inputs: Inputs<'a>, pods: &'a OnceCell<PodInfos>) -> Self {
        Self { inputs, pods, simulator: None, waiting: None }
    }

    /// Finds a place for the pod's replacement, and keeps it from later ones.
    pub(super) fn take(&mut self, pod: &Pod) -> Place {
        let cluster = self.inputs.cluster;
        let (Some(fleet), Some(name), Some(_)) = (self.inputs.fleet, &pod.node, &pod.owner) else {
            return Place::Own;
        };
        let is_checked = cluster.coverage(Resource::Nodes) != Coverage::Unchecked;
        if fleet.lost.contains(&Part::Nodes) && is_checked {
            return Place::Unknown(Missing::Resource(Part::Nodes.plural()));
        }
        // A dump may lack the node, or have only its metadata.
        let own = fleet.nodes.get(name).filter(|it| !it.conditions.is_empty());
        if own.is_none() && (!is_checked || fleet.nodes.contains_key(name)) {
            return Place::Own;
        }
        let Some(needs) = &pod.needs else { return Place::Unknown(Missing::Needs(pod.key())) };
        let obstacle = own.map_or(Some(Obstacle::NotReady), |node| needs.is_kept_off(node));
        match (obstacle, own) {
            (Some(obstacle), _) if fleet.is_of_one_namespace => Place::Nowhere(NoRoom::Unknown(
                format!("its own node ({obstacle}), and the pods of other namespaces, which were not read").into(),
            )),
            (None, Some(node)) if fleet.is_of_one_namespace || !self.may_be_displaced(&OwnNode { cluster, fleet, pod, needs, node }) => Place::Own,
            (obstacle, _) => match self.replace(pod, fleet) {
                Ok(()) => Place::Shared,
                // What is not modelled has let it run where it is.
                Err(NoRoom::Unknown(_)) if obstacle.is_none() => Place::Own,
                Err(why) => Place::Nowhere(why),
            },
        }
    }

    /// Whether other pods could keep it from the room that it leaves.
    fn may_be_displaced(&mut self, own @ OwnNode { node, .. }: &OwnNode<'_>) -> bool {
        let cluster = self.inputs.cluster;
        let waiting = self.waiting.get_or_insert_with(|| cluster.unschedulable());
        let could_take_it = |it: &&Needs| it.suits(node) && node.allocatable.covers(&it.requests);
        node.allocatable.get("pods") > 0
            && (waiting.iter().any(could_take_it) || !own.is_surely_open())
    }

    fn replace(&mut self, pod: &Pod, fleet: &'a Fleet) -> Result<(), NoRoom> {
        let pods =
            self.pods.get_or_init(|| PodInfos::of(self.inputs.cluster, fleet, false, |_| None));
        let simulator = self.simulator.get_or_insert_with(|| {
            let mut simulator = pods.simulator(fleet);
            let is_emptied =
                |node: &&Arc<Node>| node.has_taint(LEAVING_TAINT) || is_emptied_by_another(node);
            let leaving: Vec<_> =
                fleet.nodes.values().filter(is_emptied).map(|it| &it.meta.name).collect();
            for node in &leaving {
                simulator.close(node);
            }
            simulator.assume_pending();
            simulator.rehouse(leaving.into_iter());
            simulator
        });
        let index = pods.index_of(&pod.key());
        simulator.replace(index.ok_or_else(|| NoRoom::Unknown("its scheduling gates".into()))?)
    }
}
