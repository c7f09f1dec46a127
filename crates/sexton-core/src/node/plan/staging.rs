//! The fit simulator, set up with all the room that is already spoken for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::context::NodeContext;
use super::pool::Pool;
use crate::fit::{Departure, Move, PodInfos, Simulator};
use crate::model::{Pod, taken};
use crate::node::launch::{Arrival, likeness};
use crate::node::{Drain, LaunchStage, Reason, Retirement, Stage};
use crate::text::Text;

pub(crate) struct Staging<'s> {
    context: &'s NodeContext<'s>,
    pub(crate) simulator: Simulator<'s>,
    /// Those whose policies count.
    pools: Vec<&'s Pool<'s>>,
    /// Of the pods of nodes that are leaving or broken.
    pub(crate) moves: Vec<Move>,
}

impl<'s> Staging<'s> {
    pub(crate) fn new(context: &'s NodeContext<'s>, pools: Vec<&'s Pool<'s>>) -> Self {
        let (fleet, cluster) = (context.inputs.fleet, context.inputs.pods.cluster);
        let launches = pools.iter().any(|pool| pool.policy.launch.is_some());
        let pods = context.pod_infos[usize::from(launches)]
            .get_or_init(|| PodInfos::of(cluster, fleet, launches, context.standings()));
        let (mut simulator, pod_infos) = (pods.simulator(fleet), &pods.pod_infos);
        let heard = pod_infos.iter().take_while(|_| !fleet.extenders.opinions.is_empty());
        let opinions =
            heard.filter_map(|it| Some((&it.key, fleet.extenders.opinion(cluster.pod(&it.key)?)?)));
        simulator.heed(opinions.collect(), &fleet.extenders.ignored);
        for (pool, member) in
            pools.iter().flat_map(|it| it.members.iter().map(move |own| (it, own)))
        {
            let is_due = |it| it != Reason::Underutilized && member.is_due(it, context.now);
            if Reason::ALL.into_iter().any(is_due) && !context.is_just_launched(member.node) {
                simulator
                    .deprioritize(&member.node.meta.name, context.is_to_be_replaced(pool, member));
            }
        }
        for (arrival, node) in context.arrivals.iter().filter_map(|it| Some((it, it.node?))) {
            simulator.note_launched(&node.meta.name, arrival.ready().is_some());
        }
        Self { context, simulator, pools, moves: Vec::new() }
    }

    /// Pods that wait for a node come first, then those of nodes that are leaving or broken. Nodes
    /// that are being launched are added last, so that no eviction counts on them but their
    /// predecessors'. Returns the pods that a node should be launched for.
    pub(crate) fn promise_room(&mut self) -> Vec<usize> {
        let (context, fleet) = (self.context, self.context.inputs.fleet);
        let leaving: Vec<_> = context.leaving().filter(|it| it.node_in(fleet).is_some()).collect();
        let members = self.pools.iter().flat_map(|pool| &pool.members);
        let ailing =
            members.filter(|it| it.node.is_ready && it.finding(Reason::Unhealthy).is_some());
        let ailing = ailing.map(|member| (&member.node.meta.name, Departure::Repair));
        let taken = fleet.nodes.values().filter(|node| {
            taken::is_emptied_by_another(node) || context.taken.contains_key(&node.meta.name)
        });
        let closed: BTreeMap<_, _> =
            taken.map(|it| (&it.meta.name, Departure::Replacement)).chain(ailing).collect();
        let down = fleet.nodes.values().filter(|node| node.meta.is_deleted || !node.is_ready);
        let mut failing = closed.clone();
        failing.extend(down.map(|node| (&node.meta.name, Departure::Regardless)));
        let departures = leaving.iter().filter_map(|it| {
            let (node, default) = (it.node_in(fleet)?, Drain::default());
            let pool = context.pool_of(it);
            Some((
                &it.node,
                pool.map_or(&default, |it| &it.policy.drain).departure(node, it.reason),
            ))
        });
        for (node, departure) in failing.clone().into_iter().chain(departures) {
            self.simulator.set_departure(node, departure);
        }
        for node in leaving.iter().map(|it| &it.node).chain(closed.into_keys()) {
            self.simulator.close(node);
        }
        let mut unplaced = self.simulator.assume_pending();

        let coming: Vec<_> = context.arrivals.iter().copied().filter(|it| it.is_coming()).collect();
        let (hopeful, rest): (Vec<&Retirement>, Vec<_>) = leaving
            .iter()
            .partition(|it| coming.iter().any(|own| it.successors.contains(&own.launch.id)));
        failing.retain(|node, _| hopeful.iter().all(|it| it.node != **node));
        self.moves.extend(self.simulator.rehouse(rest.iter().map(|it| &it.node)));
        self.moves.extend(self.simulator.rehouse(failing.into_keys()));

        let hosts = coming.iter().map(|Arrival { launch, .. }| {
            let blueprint =
                context.blueprints.alloc(launch.shape.blueprint(&launch.offering, context));
            self.simulator.build(blueprint, &context.nodes)
        });
        let hosts: Vec<_> = hosts.zip(&coming).map(|(host, it)| (host, it.launch)).collect();
        self.simulator.open(hosts.iter().map(|it| it.0), false);
        let mut together: BTreeMap<&[Text], Vec<&Text>> = BTreeMap::new();
        for it in &hopeful {
            together.entry(&it.successors).or_default().push(&it.node);
        }
        for (successors, nodes) in &together {
            let own = || hosts.iter().filter(|it| successors.contains(&it.1.id)).map(|it| it.0);
            self.simulator.open(own(), true);
            self.moves.extend(self.simulator.rehouse(nodes.iter().copied()));
            self.simulator.open(own(), false);
        }

        // A drain whose room has been taken since it began needs a node as much as a Pending pod.
        let evicting =
            rest.iter().filter(|it| it.stage == Stage::Evicting && !it.reason.is_of_surplus());
        unplaced.retain(|it| self.pod(*it).is_some_and(|pod| pod.unschedulable_since().is_some()));
        unplaced.extend(evicting.flat_map(|it| self.simulator.left_on(&it.node)));
        let is_reserved = |id| together.keys().any(|all| all.contains(id));
        let shared = hosts.iter().filter(|(_, it)| it.is_awaited || !is_reserved(&it.id));
        self.assume_on_launches(unplaced, &shared.copied().collect::<Vec<_>>())
    }

    fn pod(&self, index: usize) -> Option<&'s Arc<Pod>> {
        self.context.inputs.pods.cluster.pod(&self.simulator.pod_info(index).key)
    }

    /// Puts pods on the nodes that are coming, as they were packed when those were chosen: in any
    /// other order they might not all fit. Returns the rest.
    fn assume_on_launches(
        &mut self,
        mut pods: Vec<usize>,
        hosts: &[(usize, &crate::node::Launch)],
    ) -> Vec<usize> {
        let (context, simulator) = (self.context, &mut self.simulator);
        simulator.open(hosts.iter().map(|it| it.0), true);
        let mut places: Vec<_> = hosts.iter().map(|(host, it)| (*host, it.pods.clone())).collect();
        // The scheduler has yet to show how many of these their new nodes take.
        let settling = context
            .arrivals
            .iter()
            .filter(|it| it.ready().is_some() && it.launch.stage <= LaunchStage::Ready);
        let settling: BTreeSet<_> = settling.flat_map(|it| it.launch.pods.keys()).collect();
        simulator.sort_largest_first(&mut pods);
        let likeness_of = |simulator: &Simulator<'_>, pod| likeness(&simulator.pod_info(pod).needs);
        pods.retain(|pod| {
            let likeness = likeness_of(simulator, *pod);
            let own = places.iter().filter(|(_, it)| it.get(&likeness).is_some_and(|it| *it > 0));
            let own: Vec<_> = own.map(|it| it.0).collect();
            let host = (!own.is_empty()).then(|| simulator.assume_on(*pod, own)).flatten();
            let taken = places.iter_mut().filter(|it| Some(it.0) == host);
            taken.filter_map(|it| it.1.get_mut(&likeness)).for_each(|count| *count -= 1);
            host.is_none()
        });
        pods.retain(|pod| {
            !settling.contains(&likeness_of(simulator, *pod))
                && (hosts.is_empty()
                    || simulator.assume_on(*pod, hosts.iter().map(|it| it.0)).is_none())
        });
        simulator.open(hosts.iter().map(|it| it.0), false);
        pods
    }
}
