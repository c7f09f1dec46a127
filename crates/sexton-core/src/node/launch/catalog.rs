//! What each pool may launch, and how much of it.

use std::collections::{BTreeMap, BTreeSet};

use super::{LaunchStage, Offering, Shape, groups, node_claims};
use crate::fit::{Blueprint, Choice, Stocks};
use crate::model::{Needs, Node};
use crate::node::plan::context::NodeContext;
use crate::node::plan::pool::Pool;
use crate::node::{Action, Inventory, InventorySource, Launching, NODE_POOL_LABEL, NodePolicy};
use crate::price::Price;
use crate::text::Text;
use crate::time::Time;

pub(crate) struct Offer {
    pub(super) policy: Text,
    pub(super) offering: Offering,
    pub(super) group: Option<Text>,
    pub(super) blueprint: Blueprint,
}

#[derive(Default)]
pub(crate) struct Catalog {
    offers: Vec<Offer>,
    pub(crate) stocks: Stocks,
    /// For each stock, what it means that it has run out.
    shortages: Vec<String>,
    /// By NodePool: each resource that it limits, with its stock.
    node_pool_limits: BTreeMap<Text, Vec<(Text, usize)>>,
    /// By policy: the offerings that cannot be used, and why.
    flaws: BTreeMap<Text, Vec<String>>,
    /// The policies that have an offering backed off.
    pub(super) failing: BTreeSet<Text>,
    /// When back-offs end.
    pub(crate) moments: Vec<Time>,
}

impl Offer {
    /// Whether nothing about the pod alone rules it out.
    pub(super) fn could_take(&self, needs: &Needs) -> bool {
        let node = &self.blueprint.node;
        needs.unmodelled.is_none() && node.allocatable.covers(&needs.requests) && needs.suits(node)
    }

    /// Prices, unless one has none. Then all go by their size.
    pub(super) fn choices<'a>(offers: &[&'a Self]) -> Vec<Choice<'a>> {
        let has_prices = offers.iter().all(|it| it.offering.price.is_some());
        let size = |(name, amount): (&Text, i64)| match name.as_str() {
            "cpu" => amount,
            // A core counts as 4 GiB, and a device as eight cores.
            "memory" => amount >> 22,
            _ if name.contains('/') => amount.min(16) * 8000,
            _ => 0,
        };
        let choices = offers.iter().map(|Self { offering, blueprint, .. }| {
            let size = offering.shape.allocatable.iter().map(size).fold(1, i64::saturating_add);
            let price = offering.price.filter(|_| has_prices).map(Price::millionths);
            (blueprint, price.unwrap_or(size.unsigned_abs().min(u32::MAX.into())))
        });
        choices.collect()
    }
}

impl Catalog {
    pub(crate) fn of(context: &NodeContext<'_>) -> Self {
        let mut catalog = Self::default();
        for pool in &context.pools {
            let Some(launching) = &pool.policy.launch else { continue };
            let limits = catalog.limits(context, pool, launching);
            let (mut flaws, all, before) =
                (Vec::new(), offerings(context, pool), catalog.offers.len());
            let count = all.len();
            for listed in all {
                let offer = listed.and_then(|(offering, group)| {
                    catalog.offer(context, pool.policy, &limits, offering, group)
                });
                match offer {
                    Ok(offer) => catalog.offers.extend(offer),
                    Err(flaw) => flaws.push(flaw),
                }
            }
            if count > 0 && flaws.is_empty() && catalog.offers.len() == before {
                flaws.push(format!("of the {count} that its provider lists, none has the labels that selector, launch.requirements and drift.labels ask for"));
            }
            catalog.flaws.insert(pool.policy.name.clone(), flaws);
        }
        catalog
    }

    fn stock(&mut self, left: i64, shortage: String) -> usize {
        self.stocks.0.push(left);
        self.shortages.push(shortage);
        self.shortages.len() - 1
    }

    /// Nodes that are leaving count until they are gone, launches from when they are recorded, and
    /// what a group makes by itself from when it wants that.
    fn limits(
        &mut self,
        context: &NodeContext<'_>,
        pool: &Pool<'_>,
        spec: &Launching,
    ) -> Vec<(Text, usize)> {
        let unseen = context.arrivals.iter().filter(|it| {
            let is_counted = it.node.is_some_and(|node| pool.member(&node.meta.name).is_some());
            let is_possible = match it.launch.stage {
                LaunchStage::Requesting => !it.launch.is_awaited,
                LaunchStage::Starting | LaunchStage::Cancelling => true,
                LaunchStage::Ready | LaunchStage::Overdue => false,
            };
            it.launch.policy == pool.policy.name && is_possible && !is_counted
        });
        let launches: Vec<_> = unseen.map(|it| it.launch).collect();
        let others = groups::being_made(context, pool, &launches);
        let unseen = launches.iter().map(|it| &it.shape.allocatable).chain(&others);
        let all: Vec<_> =
            pool.members.iter().map(|it| &it.node.allocatable).chain(unseen).collect();
        let limits = spec.limits.iter().map(|(name, most)| {
            let each = all.iter().map(|it| if name == "nodes" { 1 } else { it.get(name) });
            let shortage = format!("the pool is at its launch.limits for {name}");
            (name.clone(), self.stock(each.fold(most, i64::saturating_sub), shortage))
        });
        limits.collect()
    }

    /// Karpenter holds only its own NodeClaims to a NodePool's limits.
    fn node_pool_limits(
        &mut self,
        context: &NodeContext<'_>,
        policy: &NodePolicy,
        shape: &Shape,
    ) -> Vec<(Text, usize)> {
        let mut node_pools =
            context.inventory_of(policy).into_iter().flat_map(Inventory::node_pools);
        let name = shape.labels.get(NODE_POOL_LABEL);
        let Some(node_pool) = node_pools.find(|it| Some(&it.name) == name) else {
            return Vec::new();
        };
        if !self.node_pool_limits.contains_key(&node_pool.name) {
            // Its status may count one that has only just been launched, and then that counts twice.
            let coming = || {
                context.arrivals.iter().filter(|it| {
                    it.node.is_none()
                        && !it.launch.is_awaited
                        && it.launch.shape.labels.get(NODE_POOL_LABEL) == name
                })
            };
            let limits = node_pool.headroom.iter().map(|(resource, left)| {
                let each = coming().map(|it| {
                    if resource == "nodes" { 1 } else { it.launch.shape.allocatable.get(resource) }
                });
                let shortage =
                    format!("the NodePool {} is at its limit for {resource}", node_pool.name);
                (resource.clone(), self.stock(each.fold(left, i64::saturating_sub), shortage))
            });
            let limits = limits.collect();
            self.node_pool_limits.insert(node_pool.name.clone(), limits);
        }
        self.node_pool_limits[&node_pool.name].clone()
    }

    /// `None` if its nodes would not be this pool's.
    fn offer(
        &mut self,
        context: &NodeContext<'_>,
        policy: &NodePolicy,
        limits: &[(Text, usize)],
        offering: Offering,
        group: Option<Text>,
    ) -> Result<Option<Offer>, String> {
        let Offering { name, shape, available, .. } = &offering;
        let mut blueprint = shape.blueprint(name, context);
        let is_required = policy.launch.iter().all(|it| it.requirements.matches(&shape.labels));
        if policy.exclusion(&blueprint.node).is_some() || !is_required {
            return Ok(None);
        }
        let mut others = context.pools.iter().filter(|it| it.policy.conflicts_with(policy));
        if let Some(other) = others.find(|it| it.policy.exclusion(&blueprint.node).is_none()) {
            return Err(format!("{name} is not launched: {} selects it too", other.policy.name));
        }
        let mut wanted = policy.drift.iter().flat_map(|drift| &drift.labels);
        if wanted.any(|(key, value)| shape.labels.get(key).is_some_and(|own| own != value)) {
            return Ok(None);
        }
        let (ledger, planner) = (context.inputs.ledger.ok(), context.inputs.planner);
        if let Some((why, until)) =
            ledger.and_then(|it| it.offering_backoff(policy, name, planner, context.now))
        {
            self.moments.push(until);
            self.failing.insert(policy.name.clone());
            return Err(format!("{name} is left alone until {}: {why}", until.whole_seconds()));
        }
        let draw = |(name, stock): &(Text, usize)| {
            (*stock, if name == "nodes" { 1 } else { shape.allocatable.get(name) })
        };
        blueprint.draws = limits.iter().map(draw).collect();
        blueprint.draws.extend(self.node_pool_limits(context, policy, shape).iter().map(draw));
        if let Some(available) = available {
            // What the provider has yet to accept, it has not taken off its own count.
            let asked = context.arrivals.iter().map(|it| it.launch).filter(|it| {
                it.stage == LaunchStage::Requesting && it.offering == *name && !it.is_awaited
            });
            let left = i64::from(available.saturating_sub(crate::amount::count(asked)));
            blueprint.draws.push((self.stock(left, format!("no more of {name} can be had")), 1));
        }
        Ok(Some(Offer { policy: policy.name.clone(), offering, group, blueprint }))
    }

    pub(crate) fn offers<'a>(&'a self, policy: &'a Text) -> impl Iterator<Item = &'a Offer> {
        self.offers.iter().filter(move |offer| offer.policy == *policy)
    }

    pub(crate) fn flaws(&self, policy: &Text) -> &[String] {
        self.flaws.get(policy).map_or(&[], Vec::as_slice)
    }

    /// Why one more of this cannot be had, if it cannot.
    pub(super) fn shortage(&self, offer: &Offer, stocks: &Stocks) -> Option<&str> {
        stocks.lack(&offer.blueprint.draws).map(|stock| self.shortages[stock].as_str())
    }

    /// Why a pool has nothing that could be launched, if that is so.
    pub(super) fn dearth(&self, policy: &Text, stocks: &Stocks) -> Option<String> {
        let shortages: Option<Vec<_>> =
            self.offers(policy).map(|it| self.shortage(it, stocks)).collect();
        let why = shortages?.first().copied().or(self.flaws(policy).first().map(String::as_str));
        Some(why.unwrap_or("its provider has no offering for the pool").into())
    }
}

type Listed = Result<(Offering, Option<Text>), String>;

/// All that a policy's provider lists, each with its group if it has one.
fn offerings(context: &NodeContext<'_>, pool @ Pool { policy, .. }: &Pool<'_>) -> Vec<Listed> {
    let Some(source) = policy.source() else { return Vec::new() };
    match context.inputs.inventories.get(&source) {
        None => vec![Err(format!(
            "its {} have not been read; `sexton snapshot` has them only for policies that are applied",
            source.plural()
        ))],
        Some(Err(why)) => vec![Err(format!("cannot read {}: {why}", source.plural()))],
        Some(Ok(inventory)) if policy.provider.is_karpenter() => {
            node_claims::offerings(pool, inventory).into_iter().map(|it| Ok((it?, None))).collect()
        }
        Some(Ok(inventory)) => {
            let groups = groups::offerings(context, inventory, policy);
            inventory.offerings.iter().map(|it| Ok((it.clone(), None))).chain(groups).collect()
        }
    }
}

impl NodeContext<'_> {
    /// What one of a pool's nodes costs, if its provider says.
    pub(crate) fn price_of(&self, policy: &NodePolicy, node: &Node) -> Option<Price> {
        if let Some(launching) = policy.launch.as_ref().filter(|_| policy.provider.is_karpenter()) {
            return node_claims::price_of(&launching.instance_types, |key| {
                node.meta.labels.get(key)
            });
        }
        let source = policy.source()?;
        let inventory = self.inputs.inventories.get(&source)?.as_ref().ok()?;
        if let InventorySource::Machines(_) = source {
            return self.backing(policy, node, Action::Shrink)?.ok()?.0.shrinks?.price;
        }
        let mut prices =
            inventory.offerings.iter().filter(|it| it.describes(node)).map(|it| it.price);
        let first = prices.next()?;
        prices.all(|it| it == first).then_some(first?)
    }
}
