//! The fit simulator, set up with all the room that is already spoken for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::occupant::{Role, is_fixture};
use super::scene::Scene;
use super::{Drain, Hindrance, Placement, Reason};
use crate::fit::{Attempt, Effort, Needs, NoRoom, Simulator, Tenant};
use crate::model::{Cluster, Labels, Node, Pod, PodKey, Workload};
use crate::plan::Appraiser;
use crate::text::Text;

const MOST_UNBORN: u32 = 100;

/// What the simulator borrows.
pub(super) struct Ground {
    tenants: Vec<Tenant>,
    namespaces: HashMap<Text, Labels>,
}

impl Ground {
    fn of(scene: &Scene<'_>) -> Self {
        let cluster = scene.inputs.pods.cluster;
        let tenant = |pod: &Arc<Pod>| {
            // Its successor is made only once it has gone, and nothing else holds room for that.
            let is_to_follow = pod.owner_kind() == Some("StatefulSet") && pod.node.is_some();
            Some(Tenant {
                key: pod.key(),
                labels: pod.labels.clone(),
                node: pod.node.clone(),
                is_terminating: pod.is_terminating() && !is_to_follow,
                is_fixture: is_fixture(pod),
                needs: Arc::clone(pod.needs.as_ref()?),
            })
        };
        let takes_room = |pod: &&Arc<Pod>| !pod.is_dead() && !pod.gated;
        Self {
            tenants: cluster
                .pods()
                .filter(takes_room)
                .filter_map(tenant)
                .chain(unborn(cluster))
                .collect(),
            namespaces: cluster
                .namespaces()
                .map(|it| (it.name.clone(), it.labels.clone()))
                .collect(),
        }
    }
}

/// The replicas that StatefulSets have yet to make, since they make them one after another. Each is
/// taken to be like a sibling, but for its volumes.
fn unborn(cluster: &Cluster) -> impl Iterator<Item = Tenant> {
    let mut sets: BTreeMap<Workload, (u32, &Arc<Pod>)> = BTreeMap::new();
    let members =
        cluster.pods().filter(|pod| !pod.is_dead() && pod.owner_kind() == Some("StatefulSet"));
    for (set, pod) in members.filter_map(|pod| Some((cluster.owners_of(pod).next()?, pod))) {
        sets.entry(set).or_insert((0, pod)).0 += 1;
    }
    sets.into_iter().flat_map(|(set, (born, sibling))| {
        let missing =
            cluster.desired(&set).map_or(0, |it| it.saturating_sub(born).min(MOST_UNBORN));
        let needs = sibling.needs.iter().filter(move |_| missing > 0);
        let needs =
            needs.map(|it| Arc::new(Needs { claims: Vec::new(), ..Needs::clone(it) })).next();
        (1..=missing).filter_map(move |number| {
            let name = format!("{} (replica {number} to come)", set.name).into();
            let (key, labels) =
                (PodKey { namespace: set.namespace.clone(), name }, sibling.labels.clone());
            Some(Tenant {
                key,
                labels,
                node: None,
                is_terminating: false,
                is_fixture: false,
                needs: needs.clone()?,
            })
        })
    })
}

#[derive(Clone)]
pub(super) struct Shortage {
    /// The first of the node's pods that fits nowhere.
    stranded: Option<Hindrance>,
    suitor: Option<Hindrance>,
}

impl Shortage {
    pub(super) fn hinders(self, reason: Reason) -> Option<Hindrance> {
        self.stranded.or(self.suitor.filter(|_| reason.is_of_surplus()))
    }
}

/// Nothing is worked out until it is asked for: most plans have no node to empty.
pub(super) struct Room<'s> {
    scene: &'s Scene<'s>,
    simulator: Option<Simulator<'s>>,
    places: HashMap<PodKey, Result<Text, NoRoom>>,
}

impl<'s> Room<'s> {
    pub(super) fn new(scene: &'s Scene<'s>) -> Self {
        Self { scene, simulator: None, places: HashMap::new() }
    }

    /// Pods that wait for a node come first, then those of nodes that are leaving or broken.
    fn simulator(&mut self) -> &mut Simulator<'s> {
        let Self { scene, simulator, places } = self;
        simulator.get_or_insert_with(|| {
            let Ground { tenants, namespaces } = scene.ground.get_or_init(|| Ground::of(scene));
            let fleet = scene.inputs.fleet;
            let nodes = || fleet.nodes.values().map(Arc::as_ref);
            let mut simulator = Simulator::new(nodes(), tenants, &fleet.storage, namespaces);
            for member in scene.pools.iter().flat_map(|pool| &pool.members) {
                let is_due = |it| it != Reason::Underutilized && member.is_due(it, scene.now);
                if Reason::ALL.into_iter().any(is_due) {
                    simulator.shun(&member.node.meta.name);
                }
            }
            let leaving: Vec<_> = scene.leaving().filter_map(|it| it.node_in(fleet)).collect();
            let members = scene.pools.iter().flat_map(|pool| &pool.members);
            let ailing =
                members.filter(|it| it.node.is_ready && it.finding(Reason::Unhealthy).is_some());
            let ailing: Vec<_> = ailing.map(|member| member.node).collect();
            for node in leaving.iter().chain(&ailing) {
                simulator.close(&node.meta.name);
            }
            simulator.seat_the_waiting();
            let failing = fleet.nodes.values().filter(|node| node.is_deleted || !node.is_ready);
            let failing: BTreeSet<_> = failing.chain(ailing).map(|node| &node.meta.name).collect();
            let first = simulator.rehouse(leaving.iter().map(|node| &node.meta.name));
            let moves = first.into_iter().chain(simulator.rehouse(failing.into_iter()));
            places.extend(moves.map(|it| (it.pod, it.to)));
            simulator
        })
    }

    /// Empties a node. That stands until it is taken back.
    pub(super) fn attempt(&mut self, node: &Node, effort: Effort) -> Attempt {
        self.simulator().attempt(&node.meta.name, effort)
    }

    pub(super) fn take_back(&mut self, attempt: Attempt) {
        self.simulator().take_back(attempt);
    }

    /// What would be left with nowhere to go if this node went.
    pub(super) fn shortage(&mut self, node: &Node) -> Shortage {
        let attempt = self.attempt(node, Effort::UntilOneIsStranded);
        let stranded =
            attempt.stranded().map(|(pod, why)| Hindrance::NoRoom(pod.clone(), why.clone()));
        let suitor = stranded.is_none().then(|| self.suitor(node)).flatten();
        self.take_back(attempt);
        Shortage { stranded, suitor }
    }

    /// A pod that is waiting for the room that a leaving node has.
    pub(super) fn suitor(&mut self, node: &Node) -> Option<Hindrance> {
        self.simulator().suitor(&node.meta.name).map(Hindrance::Wanted)
    }

    /// Why a pod of a node that is leaving already has nowhere to go, if it has not.
    pub(super) fn stranded(&mut self, pod: &Pod) -> Option<Hindrance> {
        self.simulator();
        let why = self.places.get(&pod.key())?.as_ref().err()?;
        Some(Hindrance::NoRoom(pod.key(), why.clone()))
    }

    /// Each of a node's pods, with where it has been `moved`.
    pub(super) fn placements(
        &self,
        node: &Node,
        drain: &Drain,
        reason: Reason,
        moved: &HashMap<&PodKey, &Result<Text, NoRoom>>,
    ) -> Vec<Placement> {
        let placements = self.scene.pods_on(node).iter().map(|pod| {
            let (key, role) = (pod.key(), Role::of(pod, self.scene.now));
            let place = moved.get(&key).copied().or_else(|| self.places.get(&key));
            let place = place.filter(|_| role == Role::Moves).cloned();
            let action = (role == Role::Moves).then(|| self.scene.action(pod, drain));
            let forced = action.filter(|_| drain.overrides_pdbs(reason));
            Placement {
                pod: Arc::clone(pod),
                role,
                action,
                overrides: forced
                    .and_then(|action| Appraiser::pdb(self.scene.inputs.pods, pod, action)),
                destination: place.clone().and_then(Result::ok),
                hindrances: place
                    .and_then(Result::err)
                    .map(|why| Hindrance::NoRoom(key, why))
                    .into_iter()
                    .collect(),
            }
        });
        placements.collect()
    }
}

/// Where some attempts leave each pod that they move.
pub(super) fn outcome(attempts: &[Attempt]) -> HashMap<&PodKey, &Result<Text, NoRoom>> {
    attempts.iter().flat_map(|attempt| &attempt.moves).map(|it| (&it.pod, &it.to)).collect()
}
