//! Launches for the pods that fit nowhere.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Launch, Offer, likeness};
use crate::fit::{Attempt, NoRoom};
use crate::model::PodKey;
use crate::node::plan::context::NodeContext;
use crate::node::plan::pool::Pool;
use crate::node::plan::room::PlacementState;
use crate::node::{InventorySource, Stage};
use crate::time::Time;

/// The rest wait for the next plan, which bounds the time that one takes.
const MOST_PODS: usize = 3000;
const MOST_LIKENESSES: usize = 32;
const MOST_EXPLAINED: usize = 20;

/// What is to be done for the pods that fit nowhere.
#[derive(Debug, Clone, Default)]
pub struct Demand {
    pub launches: Vec<Planned>,
    /// The first of the pods that get none.
    pub unplaced: Vec<Unplaced>,
    /// The providers whose offerings bear on this.
    pub consults: BTreeSet<InventorySource>,
}

#[derive(Debug, Clone)]
pub struct Planned {
    /// As it would be recorded.
    pub launch: Launch,
    /// The pods that it has room for.
    pub pods: Vec<PodKey>,
    pub dry_run: bool,
    /// More pods are waited for until then.
    pub not_before: Option<Time>,
}

/// Pods that fit nowhere and get no node, all for one reason.
#[derive(Debug, Clone)]
pub struct Unplaced {
    /// The first of them.
    pub pod: PodKey,
    pub count: usize,
    pub why: String,
}

impl Demand {
    /// Adds what a dry run would launch for the pods that live policies leave.
    pub(crate) fn add_trial(&mut self, trial: Self) {
        self.launches.extend(trial.launches.into_iter().filter(|it| it.dry_run));
        self.consults.extend(trial.consults);
        let housed: BTreeSet<_> = self.launches.iter().flat_map(|it| &it.pods).collect();
        self.unplaced.retain(|it| !housed.contains(&it.pod));
        for unplaced in trial.unplaced.into_iter().filter(|it| !housed.contains(&it.pod)) {
            if self.unplaced.len() < MOST_EXPLAINED
                && self.unplaced.iter().all(|it| it.pod != unplaced.pod)
            {
                self.unplaced.push(unplaced);
            }
        }
    }
}

impl Planned {
    pub fn launches(&self) -> bool {
        !self.dry_run && self.not_before.is_none()
    }
}

pub(crate) fn provide<'s>(context: &'s NodeContext<'s>, room: &mut PlacementState<'s>) -> Demand {
    // A dry run gets only the pods that live policies leave.
    let mut tiers: BTreeMap<_, Vec<&Pool<'s>>> = BTreeMap::new();
    for (pool, spec) in room
        .pools()
        .filter(|it| it.policy.only.is_none())
        .filter_map(|it| Some((it, it.policy.launch.as_ref()?)))
    {
        tiers
            .entry((pool.policy.dry_run, Reverse(spec.weight), pool.policy.provider.is_karpenter()))
            .or_default()
            .push(pool);
    }
    let may_be_needed = || {
        context.inputs.pods.cluster.unschedulable_pods().next().is_some()
            || context.leaving().any(|it| it.stage == Stage::Evicting)
    };
    if tiers.is_empty() || !may_be_needed() {
        return Demand::default();
    }
    context.ask_about_the_unschedulable();
    let mut pods = room.unplaced();
    // Karpenter launches for a pod that is Pending, but not for one that a drain has yet to evict.
    let is_pending =
        |room: &mut PlacementState<'s>, pod: usize| room.simulator().pod_info(pod).node.is_none();
    if tiers.keys().all(|(.., is_karpenter)| *is_karpenter) {
        pods.retain(|it| !is_pending(room, *it));
    }
    let (mut demand, mut attempts) = (Demand::default(), Vec::new());
    let pools: Vec<_> = tiers.values().flatten().copied().collect();
    if pods.is_empty() {
        return demand;
    }
    demand.consults.extend(pools.iter().filter_map(|pool| pool.policy.source()));
    let halt = context.blind_spot.as_ref().map(ToString::to_string);
    let halt = halt.or_else(|| context.pause().map(|it| it.to_string()));
    let rivals: BTreeMap<_, _> =
        pools.iter().filter_map(|pool| Some((&pool.policy.name, context.rival(pool)?))).collect();
    for tier in tiers.values_mut() {
        tier.retain(|pool| !rivals.contains_key(&pool.policy.name));
    }
    tiers.retain(|_, tier| !tier.is_empty());
    if pods.len() > MOST_PODS {
        let free: Vec<_> = tiers.values().flatten().copied().collect();
        room.put_the_hopeless_last(&mut pods, &free);
        pods.truncate(MOST_PODS);
    }
    for ((.., is_karpenter), tier) in tiers.iter().filter(|_| halt.is_none()) {
        let karpenters: Vec<_> =
            pods.extract_if(.., |it| *is_karpenter && is_pending(room, *it)).collect();
        attempts.push(room.provide_from(tier, &mut pods, &mut demand.launches));
        pods.extend(karpenters);
    }
    for pod in pods {
        let pod_info = room.simulator().pod_info(pod);
        let is_like = |it: &Unplaced| {
            let first = context.inputs.pods.cluster.pod(&it.pod);
            first.is_some_and(|it| it.needs.as_ref() == Some(&pod_info.needs))
        };
        if let Some(known) = demand.unplaced.iter_mut().find(|it| is_like(it)) {
            known.count += 1;
        } else if demand.unplaced.len() < MOST_EXPLAINED {
            let mut rivals = rivals.iter();
            let rival = rivals.find(|(it, _)| {
                context.catalog().offers(it).any(|it| it.could_take(&pod_info.needs))
            });
            let why = halt.clone().or(rival.map(|(_, why)| why.clone()));
            let asked = pools
                .iter()
                .filter(|it| pod_info.node.is_some() || !it.policy.provider.is_karpenter());
            let why =
                why.unwrap_or_else(|| room.hopelessness(pod, &asked.copied().collect::<Vec<_>>()));
            demand.unplaced.push(Unplaced { pod: pod_info.key.clone(), count: 1, why });
        }
    }
    attempts.into_iter().rev().for_each(|attempt| room.take_back(attempt));
    demand
}

impl<'s> PlacementState<'s> {
    /// So that pods which no offering could take do not keep the rest out of every plan.
    fn put_the_hopeless_last(&mut self, pods: &mut [usize], pools: &[&'s Pool<'s>]) {
        let (catalog, stocks) = (self.context.catalog(), self.stocks().clone());
        let offers = pools.iter().flat_map(|it| catalog.offers(&it.policy.name));
        let offers: Vec<_> = offers.filter(|it| catalog.shortage(it, &stocks).is_none()).collect();
        let (simulator, mut known) = (self.simulator(), HashMap::new());
        pods.sort_by_cached_key(|pod| {
            let needs = &simulator.pod_info(*pod).needs;
            *known.entry(needs).or_insert_with(|| !offers.iter().any(|it| it.could_take(needs)))
        });
    }

    /// Plans nodes of these pools, and leaves in `pods` those that get none.
    fn provide_from(
        &mut self,
        pools: &[&'s Pool<'s>],
        pods: &mut Vec<usize>,
        planned: &mut Vec<Planned>,
    ) -> Attempt {
        let context = self.context;
        let offers = pools.iter().flat_map(|pool| {
            context.catalog().offers(&pool.policy.name).map(|offer| (pool.policy, offer))
        });
        let (policies, offers): (Vec<_>, Vec<_>) = offers.unzip();
        let (choices, mut stocks) = (Offer::choices(&offers), self.stocks().clone());
        let (nodes, attempt) =
            self.simulator().provision(pods.clone(), &choices, &mut stocks, &context.nodes);
        *self.stocks() = stocks;
        let housed: BTreeSet<_> = nodes.iter().flat_map(|(_, pods)| pods).collect();
        pods.retain(|pod| !housed.contains(pod));

        let simulator = self.simulator();
        let pod = |index: &usize| context.inputs.pods.cluster.pod(&simulator.pod_info(*index).key);
        let first = housed.iter().filter_map(|it| pod(it)?.unschedulable_since()).min();
        let last = context
            .inputs
            .pods
            .cluster
            .unschedulable_pods()
            .filter_map(|it| it.unschedulable_since())
            .max();
        let batch = pools.iter().filter_map(|pool| {
            let spec = pool.policy.launch.as_ref()?;
            Some((last? + spec.batch_idle).min(first? + spec.batch_max))
        });
        let not_before = batch.min().filter(|at| *at > context.now);
        let mut space = self.space_for_launches;
        for (choice, pods) in &nodes {
            let (policy, Offer { offering, group, .. }) = (policies[*choice], offers[*choice]);
            let Some(left) = space.checked_sub(offering.shape.places()) else { break };
            space = left;
            let mut launch = Launch::new(context, policy, offering, group.clone());
            let pod_infos: Vec<_> = pods.iter().map(|it| self.simulator().pod_info(*it)).collect();
            for likeness in pod_infos.iter().map(|it| likeness(&it.needs)) {
                if launch.pods.len() < MOST_LIKENESSES || launch.pods.contains_key(&likeness) {
                    *launch.pods.entry(likeness).or_default() += 1;
                }
            }
            let pods = pod_infos.iter().map(|it| it.key.clone()).collect();
            if !policy.dry_run {
                self.space_for_launches = space;
            }
            planned.push(Planned { launch, pods, dry_run: policy.dry_run, not_before });
        }
        attempt
    }

    /// Why none of these pools has a node for a pod.
    fn hopelessness(&mut self, pod: usize, pools: &[&'s Pool<'s>]) -> String {
        let (context, catalog) = (self.context, self.context.catalog());
        let offers: Vec<_> = pools.iter().flat_map(|it| catalog.offers(&it.policy.name)).collect();
        for offer in &offers {
            if let Some(shortage) = catalog.shortage(offer, self.stocks())
                && self.simulator().prospects(pod, &[&offer.blueprint], &context.nodes).is_ok()
            {
                return shortage.into();
            }
        }
        let blueprints: Vec<_> = offers.iter().map(|it| &it.blueprint).collect();
        let flaw = pools.iter().find_map(|pool| catalog.flaws(&pool.policy.name).first());
        let why = match self.simulator().prospects(pod, &blueprints, &context.nodes) {
            Err(unknown @ NoRoom::Unknown(_)) => return unknown.to_string(),
            Err(NoRoom::Everywhere(obstacles)) if !obstacles.is_empty() => {
                let each: Vec<_> = obstacles.iter().map(|(it, _)| it.to_string()).collect();
                format!("it fits no offering: {}", each.join(", "))
            }
            Err(_) => "there is no offering".into(),
            Ok(()) => "it fits no offering beside the other pods".into(),
        };
        flaw.map_or(why.clone(), |flaw| format!("{why}; {flaw}"))
    }
}
