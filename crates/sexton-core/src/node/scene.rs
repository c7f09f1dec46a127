//! The pools, and what holds of a whole node or pool. Choosing nodes and draining them share it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use typed_arena::Arena;

use super::capacity::{Arrival, Market};
use super::clocks::pods_by_node;
use super::ground::Ground;
use super::inventory::Backing;
use super::occupant::is_fixture;
use super::{
    Census, Drain, Finding, Hindrance, Inputs, NodeLedger, NodePolicy, Question, Reason,
    Retirement, Roll, Source, Stage, Subject,
};
use crate::fit::{Blueprint, LEAVING_TAINT, Needs};
use crate::model::{Coverage, Node, Pod, PodKey, Resource};
use crate::plan::{Appraiser, Blocker, Deferral, drain_opt_out, node_keep};
use crate::policy::Action;
use crate::select::Missing;
use crate::text::Text;
use crate::time::Time;

/// One policy's nodes.
pub(super) struct Pool<'a> {
    pub(super) policy: &'a Arc<NodePolicy>,
    /// By name.
    pub(super) members: Vec<Member<'a>>,
    /// How many of them are in service, and will stay so or have their successor first.
    pub(super) serving: u32,
    /// What stops repair.
    breaker: Option<Hindrance>,
    /// What stops drift.
    halt: Option<Hindrance>,
}

pub(super) struct Member<'a> {
    pub(super) node: &'a Arc<Node>,
    pub(super) findings: Vec<Finding>,
}

pub(super) struct Scene<'a> {
    pub(super) inputs: Inputs<'a>,
    pub(super) now: Time,
    /// Live policies first, then by name.
    pub(super) pools: Vec<Pool<'a>>,
    /// The data that is missing, without which nothing is done to any node.
    pub(super) blind_spot: Option<Blocker>,
    pub(super) ground: OnceCell<Ground>,
    /// One for each launch, oldest first.
    pub(super) arrivals: Vec<Arrival<'a>>,
    pub(super) daemons: Vec<&'a Needs>,
    market: OnceCell<Market>,
    /// What the simulator borrows of nodes that do not exist.
    pub(super) nodes: Arena<Node>,
    pub(super) blueprints: Arena<Blueprint>,
    /// How many launches have been drawn up.
    pub(super) serial: Cell<u64>,
    pub(super) questions: RefCell<BTreeMap<Subject, Question>>,
    pub(super) ask_again: Cell<Option<Time>>,
    pods: HashMap<&'a Text, Vec<&'a Arc<Pod>>>,
    /// The pools of each node, as indexes.
    pools_of: HashMap<&'a Text, Vec<usize>>,
    retirements: HashMap<&'a Text, &'a Retirement>,
}

pub(super) fn count<T>(items: impl Iterator<Item = T>) -> u32 {
    items.count().try_into().unwrap_or(u32::MAX)
}

impl Member<'_> {
    pub(super) fn finding(&self, reason: Reason) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.reason == reason)
    }

    pub(super) fn is_due(&self, reason: Reason, now: Time) -> bool {
        self.finding(reason).is_some_and(|it| it.waits_until(now).is_none() && it.doubt.is_none())
    }

    /// Whether it takes pods, and so counts toward `minNodes`.
    pub(super) fn serves(&self) -> bool {
        let Node { is_ready, is_cordoned, is_deleted, .. } = **self.node;
        is_ready && !is_cordoned && !is_deleted && self.finding(Reason::Unhealthy).is_none()
    }
}

impl<'a> Pool<'a> {
    pub(super) fn size(&self) -> u32 {
        count(self.members.iter())
    }

    pub(super) fn member(&self, name: &Text) -> Option<&Member<'a>> {
        let index = self.members.binary_search_by_key(&name, |it| &it.node.meta.name).ok()?;
        self.members.get(index)
    }

    /// Whether a member is needed for `minNodes`, once `taken` others in service have gone.
    pub(super) fn floor(&self, member: &Member<'_>, taken: u32) -> Option<Hindrance> {
        let least = self.policy.min_nodes;
        (member.serves() && self.serving.saturating_sub(taken) <= least)
            .then_some(Hindrance::MinNodes(least))
    }

    /// Whether a successor that comes first would keep it at `minNodes`.
    pub(super) fn can_spare_with_a_successor(&self, taken: u32) -> bool {
        self.policy.launch.is_some() && self.serving.saturating_sub(taken) >= self.policy.min_nodes
    }

    /// What stops every removal for this reason.
    pub(super) fn stoppage(&self, reason: Reason) -> Option<Hindrance> {
        match reason {
            Reason::Unhealthy => self.breaker.clone(),
            Reason::Drifted => self.halt.clone(),
            Reason::Empty | Reason::Expired | Reason::Underutilized => None,
        }
    }
}

impl<'a> Scene<'a> {
    pub(super) fn new(inputs: Inputs<'a>) -> Self {
        let retirements = inputs.ledger.into_iter().flat_map(NodeLedger::retirements);
        let mut scene = Self {
            inputs,
            now: inputs.pods.now,
            pools: Vec::new(),
            blind_spot: blind_spot(inputs),
            ground: OnceCell::new(),
            arrivals: Arrival::of_all(inputs),
            daemons: inputs.pods.cluster.daemons().collect(),
            market: OnceCell::new(),
            nodes: Arena::with_capacity(1),
            blueprints: Arena::with_capacity(1),
            serial: Cell::new(0),
            questions: RefCell::default(),
            ask_again: Cell::new(None),
            pods: pods_by_node(inputs.pods.cluster),
            pools_of: HashMap::new(),
            retirements: retirements.map(|it| (&it.uid, it)).collect(),
        };
        let mut policies: Vec<_> = inputs.policies.into_iter().flatten().collect();
        policies.retain(|policy| !policy.suspend);
        policies.sort_by_key(|policy| (policy.dry_run, &policy.name));
        for (index, policy) in policies.into_iter().enumerate() {
            let pool = scene.gather(policy);
            for Member { node, .. } in &pool.members {
                scene.pools_of.entry(&node.meta.name).or_default().push(index);
            }
            scene.pools.push(pool);
        }
        scene
    }

    fn gather(&self, policy: &'a Arc<NodePolicy>) -> Pool<'a> {
        let Inputs { fleet, clocks, ledger, planner, .. } = self.inputs;
        let nodes = fleet.nodes.values().filter(|node| policy.exclusion(node).is_none());
        let members = nodes.map(|node| Member {
            node,
            findings: policy.findings(node, self.pods_on(node), clocks, self.now),
        });
        let members: Vec<_> = members.collect();
        let breaker = policy.repair.as_ref().and_then(|repair| {
            let unhealthy = count(members.iter().filter_map(|it| it.finding(Reason::Unhealthy)));
            let size = count(members.iter());
            let allowed = repair.max_unhealthy.of(size);
            (unhealthy > allowed).then_some(Hindrance::TooManyUnhealthy {
                unhealthy,
                size,
                allowed,
            })
        });
        let halt =
            ledger.ok().and_then(|it| it.newest_before_roll(policy, planner)).and_then(|newest| {
                let is_successor = |it: &&Member<'_>| it.node.meta.created > Some(newest);
                let born = members
                    .iter()
                    .filter(is_successor)
                    .find(|it| it.is_due(Reason::Drifted, self.now));
                born.map(|it| Hindrance::BornDrifted(it.node.meta.name.clone()))
            });
        let stays = |node: &Node| self.retirement(node).is_none() && !node.has_taint(LEAVING_TAINT);
        let serving = count(members.iter().filter(|it| it.serves() && stays(it.node)));
        // Until a successor serves, the node that waits for it does.
        let is_waited_for = |id: &Text| {
            self.leaving()
                .any(|it| it.stage == Stage::Launching && it.successors.first() == Some(id))
        };
        let standing_in = self.arrivals.iter().filter(|it| {
            it.launch.policy == policy.name
                && it.node.is_none_or(|node| !node.is_ready)
                && is_waited_for(&it.launch.id)
        });
        Pool { policy, members, serving: serving + count(standing_in), breaker, halt }
    }

    pub(super) fn market(&self) -> &Market {
        self.market.get_or_init(|| Market::of(self))
    }

    /// Whether its launch is still on record, so that its pods may be on their way.
    pub(super) fn is_just_launched(&self, node: &Node) -> bool {
        self.arrivals.iter().any(|it| it.node.is_some_and(|it| it.uid == node.uid))
    }

    /// The roll that the retirement of a drifted node is part of.
    pub(super) fn roll(&self, pool: &Pool<'_>, reason: Reason) -> Option<Roll> {
        let drift = pool.policy.drift.as_ref().filter(|_| reason == Reason::Drifted)?;
        let so_far = self.inputs.ledger.ok()?.newest_before_roll(pool.policy, self.inputs.planner);
        let newest =
            so_far.or_else(|| pool.members.iter().filter_map(|it| it.node.meta.created).max());
        Some(Roll {
            revision: drift.revision.clone(),
            newest: newest.unwrap_or(Time::MIN),
            seen: self.now,
        })
    }

    /// From when a node may be expected to go for this reason, unless something keeps it for good.
    pub(super) fn departure(
        &self,
        pool: &Pool<'_>,
        member: &Member<'_>,
        reason: Reason,
    ) -> Option<Time> {
        let finding = member
            .finding(reason)
            .filter(|it| it.doubt.is_none() && pool.stoppage(reason).is_none())?;
        let due = finding.waits_until(self.now).unwrap_or(self.now);
        self.protection(member.node).map_or(Some(due), |it| Some(it.until()?.max(due)))
    }

    /// Whether a node is empty, and all that keeps it is that it has not been so for long enough.
    pub(super) fn is_soon_given_up_as_empty(&self, name: &Text) -> bool {
        let mut pools = self.pools_of.get(name).into_iter().flatten().map(|it| &self.pools[*it]);
        pools.any(|pool| {
            let member = pool
                .member(name)
                .filter(|it| !pool.policy.dry_run && self.protection(it.node).is_none());
            member.and_then(|it| it.finding(Reason::Empty)?.waits_until(self.now)).is_some()
        })
    }

    /// Whether it is due to be replaced.
    pub(super) fn is_doomed(&self, pool: &Pool<'_>, member: &Member<'_>) -> bool {
        let is_due = |reason| self.departure(pool, member, reason) == Some(self.now);
        is_due(Reason::Drifted) || is_due(Reason::Expired)
    }

    /// Its pods, dead ones too, by namespace and name.
    pub(super) fn pods_on(&self, node: &Node) -> &[&'a Arc<Pod>] {
        self.pods.get(&node.meta.name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn retirement(&self, node: &Node) -> Option<&'a Retirement> {
        self.retirements.get(&node.uid).copied()
    }

    pub(super) fn pools_of(&self, node: &Node) -> impl Iterator<Item = &Pool<'a>> {
        self.pools_of.get(&node.meta.name).into_iter().flatten().map(|index| &self.pools[*index])
    }

    pub(super) fn conflict(&self, node: &Node) -> Option<Hindrance> {
        let names = self.pools_of(node).map(|pool| pool.policy.name.clone());
        (self.pools_of(node).count() > 1).then(|| Hindrance::Conflict(names.collect()))
    }

    /// What keeps a node, whatever its pods are.
    pub(super) fn protection(&self, node: &Node) -> Option<Hindrance> {
        self.conflict(node).or_else(|| node_keep(&node.meta, self.now).map(Hindrance::Protected))
    }

    /// What keeps one of a node's pods, and so the node.
    pub(super) fn pod_protection(&self, pod: &Pod, drain: &Drain) -> Option<Hindrance> {
        let blocker = Appraiser::protection(self.inputs.pods, pod, is_fixture(pod), &drain.allow)
            .or_else(|| drain_opt_out(pod, self.now))?;
        Some(Hindrance::ProtectedPod(pod.key(), blocker))
    }

    /// How a drain takes a pod, if it is not forcing.
    pub(super) fn action(&self, pod: &Pod, drain: &Drain) -> Action {
        let inputs = self.inputs;
        // A successor that needs the same volume cannot start while this pod runs.
        let shares_its_volumes = || {
            pod.needs.iter().flat_map(|needs| &needs.claims).all(|name| {
                let key = PodKey { namespace: pod.namespace.clone(), name: name.clone() };
                inputs.fleet.storage.claims.get(&key).is_some_and(|it| !it.is_for_one_node)
            })
        };
        let surges = drain.surge && pod.is_ready() && Appraiser::can_surge(inputs.pods, pod);
        if surges && shares_its_volumes() { Action::Restart } else { Action::Evict }
    }

    pub(super) fn pause(&self) -> Option<Hindrance> {
        Some(Hindrance::Limit(Deferral::Paused(self.inputs.pods.pause_in_force()?.clone())))
    }

    pub(super) fn pool_backoff(&self, policy: &NodePolicy) -> Option<Hindrance> {
        self.inputs.ledger.ok()?.backoff(policy, None, self.inputs.planner, self.now)
    }

    /// The machine behind a node. `None` if its provider has none, or goes unchecked.
    pub(super) fn backing(
        &self,
        policy: &NodePolicy,
        node: &Node,
        action: super::Action,
    ) -> Option<Result<(Backing<'a>, Option<Hindrance>), Hindrance>> {
        let source = &policy.source()?;
        Some(match self.inputs.inventories.get(source)? {
            Ok(inventory) => {
                let Source::Machines(platform) = source else { return None };
                let backing = inventory.backing(platform, node, action, policy.control_plane);
                backing.map(|backing| (backing, inventory.unrest(backing)))
            }
            Err(why) => {
                Err(Hindrance::Protected(Missing::Inventory(source.plural(), why.clone()).into()))
            }
        })
    }

    pub(super) fn census(&self, pool: &Pool<'a>) -> Census {
        let names = |wanted: &dyn Fn(&Member<'_>) -> bool| -> BTreeSet<_> {
            pool.members
                .iter()
                .filter(|it| wanted(it))
                .map(|it| it.node.meta.name.clone())
                .collect()
        };
        let steers = pool.policy.steer && !pool.policy.dry_run;
        Census {
            size: pool.size(),
            conflicts: names(&|it| self.conflict(it.node).is_some()).into_iter().collect(),
            trouble: (pool.halt.clone().or_else(|| pool.breaker.clone()))
                .or_else(|| self.pool_backoff(pool.policy)),
            steered: names(&|it| steers && self.is_doomed(pool, it)),
            launches: pool.policy.launch.is_some(),
            warnings: self.launch_warnings(pool),
        }
    }

    /// The retirements whose nodes' pods need room elsewhere, oldest first.
    pub(super) fn leaving(&self) -> impl Iterator<Item = &'a Retirement> {
        let all = self.inputs.ledger.into_iter().flat_map(NodeLedger::retirements);
        all.filter(|it| it.stage != Stage::Undoing)
    }
}

fn blind_spot(Inputs { pods, fleet, policies, ledger, .. }: Inputs<'_>) -> Option<Blocker> {
    let lost = Resource::all().find(|it| pods.cluster.coverage(*it) == Coverage::Lost);
    let lost = (lost.map(Resource::plural))
        .or_else(|| fleet.lost.first().map(|part| part.plural()))
        .or_else(|| pods.budgets.is_none().then_some("budgets"))
        .or_else(|| policies.is_none().then_some("nodepolicies"));
    let unread = || pods.cluster.pods().find(|pod| !pod.is_dead() && pod.needs.is_none());
    let unusable = ledger.err().or(pods.ledger.err()).or(pods.pause.err());
    (lost.map(|plural| Missing::Resource(plural).into()))
        .or_else(|| unusable.map(|why| Blocker::LedgerUnavailable(why.into())))
        .or_else(|| unread().map(|pod| Missing::Needs(pod.key()).into()))
}
