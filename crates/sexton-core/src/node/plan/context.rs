//! The pools, and what holds of a whole node. Choosing nodes and draining them share it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use typed_arena::Arena;

use super::machines::{MachinesByNode, Rosters, TakenNodes};
use super::pool::{Member, Pool};
use crate::fit::{Blueprint, Departure, LocalVolumes, PodInfos, Subject};
use crate::model::{
    Coverage, Needs, Node, Pod, Resource, Resources, annotation, autoscaler, marks,
};
use crate::node::launch::{Arrival, Catalog};
use crate::node::ledger::space::Space;

use crate::node::provider::inventory::Backing;
use crate::node::{
    Action, HoldReason, Inputs, InventorySource, NodeLedger, NodePolicy, Question, Reason,
    Retirement, Roll,
};
use crate::pod::plan::{Blocker, Deferral, DrainProtections, node_keep};
use crate::select::Missing;
use crate::text::Text;
use crate::time::Time;

/// The annotations that keep a node. The last two are only against giving it up, and the last may be Sexton's own.
const KEEPS: [&str; 4] = [
    annotation::KEEP,
    annotation::DO_NOT_DISRUPT,
    annotation::DO_NOT_CONSOLIDATE,
    annotation::SCALE_DOWN_DISABLED,
];

pub(crate) struct NodeContext<'a> {
    pub(crate) inputs: Inputs<'a>,
    pub(crate) now: Time,
    pub(super) finds_surplus: bool,
    /// Live policies first, then those that give nodes up, then by name.
    pub(crate) pools: Vec<Pool<'a>>,
    /// The data that is missing, without which nothing is done to any node.
    pub(crate) blind_spot: Option<Blocker>,
    /// Where no pool launches nodes, and where one does.
    pub(crate) pod_infos: [OnceCell<PodInfos>; 2],
    pub(crate) protections: DrainProtections<'a>,
    pub(super) machines: MachinesByNode<'a>,
    pub(super) rosters: OnceCell<Rosters<'a>>,
    pub(super) taken: TakenNodes<'a>,

    pub(crate) local_volumes: Arc<OnceLock<LocalVolumes>>,
    unschedulable: OnceCell<Vec<&'a Needs>>,
    /// By node: what its pods leave of it.
    pub(super) free: OnceCell<HashMap<&'a Text, Resources>>,
    /// One for each launch, oldest first.
    pub(crate) arrivals: Vec<Arrival<'a>>,
    pub(crate) daemons: Vec<&'a Needs>,
    catalog: OnceCell<Catalog>,
    space: OnceCell<Space>,
    /// What the simulator borrows of nodes that do not exist.
    pub(crate) nodes: Arena<Node>,
    pub(crate) blueprints: Arena<Blueprint>,
    /// How many launches have been drawn up.
    pub(crate) serial: Cell<u64>,
    pub(crate) questions: RefCell<BTreeMap<Subject, Question>>,
    pub(crate) ask_again: Cell<Option<Time>>,

    /// The pools of each node, as indexes.
    pools_of: HashMap<&'a Text, Vec<usize>>,
    retirements: HashMap<&'a Text, &'a Retirement>,
}

impl<'a> NodeContext<'a> {
    pub(crate) fn new(inputs: Inputs<'a>) -> Self {
        Self::with_pools(inputs, true, Self::gather)
    }

    /// One that finds no node to be empty or underused, and so need not read the pods.
    pub(crate) fn without_surplus(inputs: Inputs<'a>) -> Self {
        Self::with_pools(inputs, false, Self::gather)
    }

    pub(super) fn with_pools(
        mut inputs: Inputs<'a>,
        finds_surplus: bool,
        gather: impl Fn(&Self, &'a Arc<NodePolicy>) -> Pool<'a>,
    ) -> Self {
        inputs.pods.fleet = Some(inputs.fleet);
        let machines = super::machines::by_node(inputs);
        let retirements = inputs.ledger.into_iter().flat_map(NodeLedger::retirements);
        let mut context = Self {
            inputs,
            now: inputs.pods.now,
            finds_surplus,
            pools: Vec::new(),
            blind_spot: blind_spot(inputs),
            pod_infos: Default::default(),
            protections: DrainProtections::new(inputs.pods),
            taken: super::machines::taken(inputs, &machines),
            machines,
            rosters: OnceCell::new(),
            local_volumes: Arc::default(),
            unschedulable: OnceCell::new(),
            free: OnceCell::new(),
            arrivals: Arrival::of_all(inputs),
            daemons: inputs.pods.cluster.daemons().collect(),
            catalog: OnceCell::new(),
            space: OnceCell::new(),
            nodes: Arena::with_capacity(1),
            blueprints: Arena::with_capacity(1),
            serial: Cell::new(0),
            questions: RefCell::default(),
            ask_again: Cell::new(None),

            pools_of: HashMap::new(),
            retirements: retirements.map(|it| (&it.uid, it)).collect(),
        };
        let mut policies: Vec<_> = inputs.policies.into_iter().flatten().collect();
        policies.retain(|policy| !policy.suspend);
        policies.sort_by_key(|policy| (policy.dry_run, !policy.gives_nodes_up(), &policy.name));
        for (index, policy) in policies.into_iter().enumerate() {
            let pool = gather(&context, policy);
            for Member { node, .. } in &pool.members {
                context.pools_of.entry(&node.meta.name).or_default().push(index);
            }
            context.pools.push(pool);
        }
        context
    }

    pub(crate) fn space(&self) -> &Space {
        self.space
            .get_or_init(|| self.inputs.ledger.map(|it| it.space(self.inputs)).unwrap_or_default())
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        self.catalog.get_or_init(|| Catalog::of(self))
    }

    /// Whether its launch is still on record, so that its pods may be on their way.
    pub(crate) fn is_just_launched(&self, node: &Node) -> bool {
        self.arrivals.iter().any(|it| it.node.is_some_and(|it| it.uid == node.uid))
    }

    /// The roll that the retirement of a drifted node is part of.
    pub(crate) fn roll(&self, pool: &Pool<'_>, reason: Reason) -> Option<Roll> {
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
    pub(crate) fn departure(
        &self,
        pool: &Pool<'_>,
        member: &Member<'_>,
        reason: Reason,
    ) -> Option<Time> {
        let finding = member
            .finding(reason)
            .filter(|it| it.doubt.is_none() && pool.stoppage(member, reason).is_none())?;
        let due = finding.waits_until(self.now).unwrap_or(self.now);
        self.protection(member.node, pool.policy, reason)
            .map_or(Some(due), |it| Some(it.until()?.max(due)))
    }

    /// Whether a node is empty, and all that keeps it is that it has not been so for long enough.
    pub(crate) fn is_soon_given_up_as_empty(&self, name: &Text) -> bool {
        let mut pools = self.pools_of.get(name).into_iter().flatten().map(|it| &self.pools[*it]);
        pools.any(|pool| {
            let member = pool.member(name).filter(|it| {
                !pool.policy.dry_run
                    && self.protection(it.node, pool.policy, Reason::Empty).is_none()
            });
            member.and_then(|it| it.finding(Reason::Empty)?.waits_until(self.now)).is_some()
        })
    }

    pub(crate) fn is_to_be_replaced(&self, pool: &Pool<'_>, member: &Member<'_>) -> bool {
        let is_due = |reason| self.departure(pool, member, reason) == Some(self.now);
        Reason::ALL
            .into_iter()
            .filter(|it| it.rules().needs_room == Departure::Replacement)
            .any(is_due)
    }

    /// Its pods, dead ones too, by namespace and name.
    pub(crate) fn pods_on(&self, node: &Node) -> &'a [Arc<Pod>] {
        self.inputs.pods.cluster.pods_on(&node.meta.name)
    }

    pub(crate) fn retirement(&self, node: &Node) -> Option<&'a Retirement> {
        self.retirements.get(&node.uid).copied()
    }

    pub(crate) fn pools_of(&self, node: &Node) -> impl Iterator<Item = &Pool<'a>> {
        self.pools_of.get(&node.meta.name).into_iter().flatten().map(|index| &self.pools[*index])
    }

    /// The pool whose policy has begun a retirement, if this process runs that.
    pub(crate) fn pool_of(&self, retirement: &Retirement) -> Option<&Pool<'a>> {
        let is_of_this_origin = retirement.from_file == self.inputs.planner.from_files;
        self.pools.iter().find(|pool| is_of_this_origin && pool.policy.has_begun(retirement))
    }

    /// The policy that is draining a node, or else is the likeliest to.
    pub(crate) fn policy_of(&self, node: &Node) -> Option<&'a NodePolicy> {
        let is_due = |it: &&Pool<'a>| {
            !it.policy.dry_run
                && it
                    .member(&node.meta.name)
                    .is_some_and(|it| it.is_due(Reason::Maintenance, self.now))
        };
        let pool = self.retirement(node).and_then(|it| self.pool_of(it));
        Some(
            pool.or_else(|| self.pools_of(node).find(is_due))
                .or_else(|| self.pools_of(node).next())?
                .policy,
        )
    }

    pub(crate) fn conflict(&self, node: &Node, policy: &NodePolicy) -> Option<HoldReason> {
        let all = || self.pools_of(node).map(|pool| &**pool.policy);
        let names = all().filter(|it| it.name == policy.name || it.conflicts_with(policy));
        let is_its_own = all().any(|it| std::ptr::eq(it, policy));
        (is_its_own && all().any(|it| it.conflicts_with(policy)))
            .then(|| HoldReason::Conflict(names.map(|it| it.name.clone()).collect()))
    }

    /// What keeps a node from going for this reason, whatever its pods are.
    pub(crate) fn protection(
        &self,
        node: &Node,
        policy: &NodePolicy,
        reason: Reason,
    ) -> Option<HoldReason> {
        let keep = |keys: &[_]| node_keep(&node.meta, keys, self.now).map(HoldReason::Protected);
        let rules = reason.rules();
        if rules.is_inevitable {
            return keep(&KEEPS[..1]);
        }
        let is_shielded = marks::is_shielded(node) && self.is_just_launched(node);
        let keeps = match (rules.returns, autoscaler::shielded_for(node)) {
            (true, _) => &KEEPS[..2],
            (false, Some(_)) => &KEEPS[..3],
            (false, None) => &KEEPS,
        };
        (self.conflict(node, policy).or(is_shielded.then_some(HoldReason::JustLaunched)))
            .or_else(|| keep(keeps))
    }

    /// What the pods that fit nowhere ask for.
    pub(crate) fn unschedulable(&self) -> &[&'a Needs] {
        self.unschedulable.get_or_init(|| self.inputs.pods.cluster.unschedulable())
    }

    pub(crate) fn pause(&self) -> Option<HoldReason> {
        Some(HoldReason::Limit(Deferral::Paused(self.inputs.pods.pause_in_force()?.clone())))
    }

    pub(crate) fn pool_backoff(&self, policy: &NodePolicy) -> Option<HoldReason> {
        self.inputs.ledger.ok()?.backoff(policy, None, self.inputs.planner, self.now)
    }

    /// The machine behind a node. `None` if its provider has none, or goes unchecked.
    pub(crate) fn backing(
        &self,
        policy: &NodePolicy,
        node: &Node,
        action: Action,
    ) -> Option<Result<(Backing<'a>, Option<HoldReason>), HoldReason>> {
        let source =
            &policy.source().filter(|_| !matches!(action, Action::Drain | Action::Reboot))?;
        Some(match self.inputs.inventories.get(source)? {
            Ok(inventory) => {
                let InventorySource::Machines(platform) = source else { return None };
                let backing = inventory.backing(
                    platform,
                    self.machines_of(source, node),
                    action,
                    policy.control_plane,
                );
                backing
                    .map(|it| (it, self.roster(policy, it.machine).and_then(|own| own.unrest(it))))
            }
            Err(why) => {
                Err(HoldReason::Protected(Missing::Inventory(source.plural(), why.clone()).into()))
            }
        })
    }

    /// The retirements whose nodes' pods need room elsewhere, oldest first.
    pub(crate) fn leaving(&self) -> impl Iterator<Item = &'a Retirement> {
        let all = self.inputs.ledger.into_iter().flat_map(NodeLedger::retirements);
        all.filter(|it| !it.stage.is_back())
    }
}

fn blind_spot(Inputs { pods, fleet, policies, ledger, .. }: Inputs<'_>) -> Option<Blocker> {
    let lost = Resource::all().find(|it| pods.cluster.coverage(*it) == Coverage::Lost);
    let lost = (lost.map(Resource::plural))
        .or_else(|| fleet.lost.iter().find(|part| part.is_essential()).map(|part| part.plural()))
        .or_else(|| pods.budgets.is_none().then_some("budgets"))
        .or_else(|| policies.is_none().then_some("nodepolicies"));
    let unread = || pods.cluster.pods_without_needs().next();
    let unusable = ledger.err().or(pods.ledger.err()).or(pods.pause.err());
    (lost.map(|plural| Missing::Resource(plural).into()))
        .or_else(|| unusable.map(|why| Blocker::LedgerUnavailable(why.into())))
        .or_else(|| unread().map(|pod| Missing::Needs(pod.key()).into()))
}
