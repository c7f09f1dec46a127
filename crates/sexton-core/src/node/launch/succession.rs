//! Making room for a leaving node's pods with a new node, before its drain or after.

use serde::{Deserialize, Serialize};

use super::{Launch, LaunchStage, Offer, Offering, Shape};
use crate::fit::{Attempt, Effort};
use crate::model::{Node, Resources};
use crate::node::plan::pool::Pool;
use crate::node::plan::room::PlacementState;
use crate::node::{Action, HoldReason, NodePolicy, Provider, Reason};
use crate::price::Price;
use crate::text::Text;

/// How many offerings that are large enough are tried in the simulator, the cheapest first.
const MOST_TRIED: usize = 30;
const TOO_MANY: &str = "too many launches are in progress";

/// Whether a leaving node's pods count on a node that is not there yet.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Succession {
    /// They do not.
    #[default]
    None,
    /// Its successor is Ready before its drain begins.
    LaunchFirst,
    /// They wait for the successor that its provider makes once it has gone.
    RemoveFirst,
}

impl Succession {
    /// A node whose successor is there already needs no other.
    pub(crate) fn action(self, provider: &Provider, reason: Reason) -> Action {
        match provider.action(reason) {
            Action::Replace if self == Self::LaunchFirst => Action::Shrink,
            action => action,
        }
    }

    #[expect(clippy::trivially_copy_pass_by_ref, reason = "serde calls it so")]
    pub(crate) fn is_none(&self) -> bool {
        *self == Self::None
    }
}

/// How some nodes' pods get room. It stands in the simulator until its attempt is taken back.
pub(crate) struct Way<'s> {
    pub(crate) attempt: Attempt,
    pub(crate) succession: Succession,
    pub(crate) successors: Vec<Launch>,
    offers: Vec<&'s Offer>,
}

/// What is known of an underused node that could go only for a cheaper one.
pub(crate) struct Swap {
    pub(crate) price: Price,
    /// What its pods that fit nowhere request.
    pub(crate) left: Resources,
}

impl From<Attempt> for Way<'_> {
    fn from(attempt: Attempt) -> Self {
        Self { attempt, succession: Succession::None, successors: Vec::new(), offers: Vec::new() }
    }
}

impl<'s> PlacementState<'s> {
    /// Takes a way's new nodes from what may still be launched.
    pub(crate) fn commit(&mut self, way: &Way<'s>) {
        way.offers.iter().for_each(|offer| self.stocks().take(&offer.blueprint.draws));
        self.growing.extend(way.offers.first().map(|offer| &offer.policy));
        self.space_for_launches -= way.successors.iter().map(|it| it.shape.places()).sum::<usize>();
    }

    /// The way out for a node that is to be replaced. With `is_needed` its pool cannot do without
    /// it. `promised` others of its group are going.
    ///
    /// Pods that would fit only on nodes that are due themselves get a successor too, if there can
    /// be one, so that they move once.
    pub(crate) fn way_out(
        &mut self,
        pool: &'s Pool<'s>,
        node: &'s Node,
        is_needed: bool,
        promised: u32,
    ) -> Result<Way<'s>, Option<String>> {
        let (policy, names) = (&**pool.policy, [&node.meta.name]);
        let unrest = self.unrest(policy, node);
        let offers = unrest
            .clone()
            .map_or_else(|| self.successors_on_offer(policy, node, promised), |why| Err(Some(why)));
        for is_strict in [true, false].into_iter().filter(|it| !it || policy.launch.is_some()) {
            self.simulator().avoids_due_nodes = is_strict;
            let nodes = &self.context.nodes;
            let plain = (!is_needed).then(|| self.simulator().attempt_with(&names, &[], nodes));
            let way = (plain.flatten().map(Way::from))
                .or_else(|| self.launch_first(policy, &names, offers.as_ref().ok()?));
            self.simulator().avoids_due_nodes = false;
            if let Some(way) = way {
                return Ok(way);
            }
        }
        let why =
            offers.map_or_else(|why| why, |_| Some("no offering has room for its pods".into()));
        // Where a launch has just failed, the successor of a node that has gone may not come either.
        let is_in_doubt = unrest.is_some() || self.context.catalog().failing.contains(&policy.name);
        if !policy.remove_first || is_needed || is_in_doubt {
            return Err(why);
        }
        self.remove_first(pool, node).map_err(Some)
    }

    /// Why the node's group could not give it up once it has a successor, unless that is Sexton's doing.
    fn unrest(&self, policy: &NodePolicy, node: &Node) -> Option<String> {
        let context = policy.launch.as_ref().map(|_| self.context)?;
        let (backing, unrest) = context.backing(policy, node, Action::Shrink)?.ok()?;
        let launching = context.arrivals.iter().map(|it| &it.launch.group);
        let releasing = context.leaving().filter_map(|it| Some(&it.target.as_ref()?.group));
        let is_own = launching.chain(releasing).any(|group| *group == backing.machine.group);
        let is_rolling = context
            .roster(policy, backing.machine)
            .is_some_and(|it| it.would_give_up_another(backing.machine));
        unrest.filter(|_| is_rolling || !is_own).map(|it| it.to_string())
    }

    /// `Err(None)` if the policy launches nothing.
    fn successors_on_offer(
        &mut self,
        policy: &'s NodePolicy,
        node: &Node,
        promised: u32,
    ) -> Result<Vec<&'s Offer>, Option<String>> {
        let (context, _) = (self.context, policy.launch.as_ref().ok_or(None)?);
        if let Some(dearth) = context.catalog().dearth(&policy.name, self.stocks()) {
            return Err(Some(dearth));
        }
        if self.space_for_launches == 0 {
            return Err(Some(TOO_MANY.into()));
        }
        let mut offers: Vec<_> = context.catalog().offers(&policy.name).collect();
        offers.retain(|offer| self.stocks().lack(&offer.blueprint.draws).is_none());
        let backing = context.backing(policy, node, Action::Shrink).transpose();
        if let Some((backing, _)) = backing.map_err(|bar| bar.to_string())?
            && let Some(floor) = backing.floor(promised)
        {
            offers.retain(|offer| offer.group == backing.machine.group);
            offers.first().ok_or_else(|| floor.to_string())?;
        }
        Ok(offers)
    }

    /// The pods of these nodes that fit on no other.
    fn left_behind(&mut self, nodes: &[&Text]) -> Vec<usize> {
        let attempt = self.simulator().attempt_all(nodes, Effort::EveryPodUnexplained);
        let left = nodes.iter().flat_map(|node| self.simulator().left_on(node)).collect();
        self.take_back(attempt);
        left
    }

    fn requests_of(&mut self, pods: &[usize]) -> Resources {
        let mut sum = Resources::default();
        for pod in pods {
            sum.add(&self.simulator().pod_info(*pod).needs.requests);
        }
        sum
    }

    /// One node if one will do, since then the order in which the pods move matters least.
    fn launch_first(
        &mut self,
        policy: &NodePolicy,
        nodes: &[&Text],
        offers: &[&'s Offer],
    ) -> Option<Way<'s>> {
        let left = self.left_behind(nodes);
        let simulator = self.simulator();
        let has_an_offer =
            |pod: &usize| offers.iter().any(|it| it.could_take(&simulator.pod_info(*pod).needs));
        if !left.iter().all(has_an_offer) {
            return None;
        }
        if let Some(way) = self.one_successor(policy, nodes, &left, offers) {
            return Some(way);
        }
        let all = nodes.iter().flat_map(|node| self.simulator().left_on(node)).collect();
        [left, all].into_iter().find_map(|pods| {
            let (choices, mut stocks) = (Offer::choices(offers), self.stocks().clone());
            let arena = &self.context.nodes;
            let (chosen, attempt) = self.simulator().provision(pods, &choices, &mut stocks, arena);
            self.take_back(attempt);
            self.succeed(policy, nodes, chosen.iter().map(|(it, _)| offers[*it]).collect())
        })
    }

    /// The cheapest single node that leaves no pod of these stranded.
    fn one_successor(
        &mut self,
        policy: &NodePolicy,
        nodes: &[&Text],
        left: &[usize],
        offers: &[&'s Offer],
    ) -> Option<Way<'s>> {
        let (wanted, simulator) = (self.requests_of(left), self.simulator());
        let mut offers: Vec<_> = Offer::choices(offers).into_iter().zip(offers).collect();
        offers.retain(|((blueprint, _), _)| {
            blueprint.node.allocatable.covers(&wanted)
                && left.iter().all(|pod| simulator.pod_info(*pod).needs.suits(&blueprint.node))
        });
        offers.sort_by_key(|((_, cost), _)| *cost);
        offers
            .into_iter()
            .take(MOST_TRIED)
            .find_map(|(_, it)| self.succeed(policy, nodes, vec![it]))
    }

    fn succeed(
        &mut self,
        policy: &NodePolicy,
        nodes: &[&Text],
        offers: Vec<&'s Offer>,
    ) -> Option<Way<'s>> {
        let (context, blueprints) = (self.context, offers.iter().map(|it| &it.blueprint));
        let places: usize = offers.iter().map(|it| it.offering.shape.places()).sum();
        if offers.is_empty() || places > self.space_for_launches {
            return None;
        }
        let attempt = self.simulator().attempt_with(
            nodes,
            &blueprints.collect::<Vec<_>>(),
            &context.nodes,
        )?;
        let successors = offers.iter().map(|Offer { offering, group, .. }| Launch {
            replaces: nodes.iter().map(|name| (*name).clone()).collect(),
            ..Launch::new(context, policy, offering, group.clone())
        });
        let successors = successors.collect();
        Some(Way { attempt, succession: Succession::LaunchFirst, successors, offers })
    }

    /// Its pods must fit on a node just like it, or they would wait for ever.
    fn remove_first(&mut self, pool: &'s Pool<'s>, node: &'s Node) -> Result<Way<'s>, String> {
        let (context, policy, name) = (self.context, pool.policy, &node.meta.name);
        let launches =
            || context.arrivals.iter().map(|it| it.launch).filter(|it| it.policy == policy.name);
        if let Some(overdue) = launches().find(|it| it.stage == LaunchStage::Overdue) {
            return Err(format!(
                "{} was removed first and has had none",
                overdue.replaces.join(", ")
            ));
        }
        let has_successors = self.growing.contains(&&policy.name)
            || context
                .leaving()
                .any(|it| it.policy == policy.name && it.succession == Succession::LaunchFirst);
        if has_successors {
            return Err("the pool's room to grow is in use for another node".into());
        }
        if let Some(Err(bar)) = context
            .backing(policy, node, Action::Replace)
            .filter(|_| policy.provider.is_autoscaler())
        {
            return Err(bar.to_string());
        }
        if let Some(claim) = self.simulator().local_claim(node) {
            return Err(format!("the volume of the claim {claim} is on this node alone"));
        }
        let shape = Shape::common_to(&[node]).map(|it| it.undrifted(policy));
        let shape = shape.filter(|it| it.places() <= self.space_for_launches);
        let shape = shape.ok_or(TOO_MANY)?;
        let (title, price) = (format!("like {name}").into(), context.price_of(policy, node));
        let twin = Offering { name: title, shape, price, available: None };
        let blueprint = &*context.blueprints.alloc(twin.shape.blueprint(&twin.name, context));
        let attempt = self.simulator().attempt_with(&[name], &[blueprint], &context.nodes);
        let attempt = attempt.ok_or("its pods would not fit on a node like it either")?;
        let launch = Launch::new(context, policy, &twin, None);
        let successors = vec![Launch { replaces: vec![name.clone()], is_awaited: true, ..launch }];
        Ok(Way { attempt, succession: Succession::RemoveFirst, successors, offers: Vec::new() })
    }

    /// With the pods that it leaves behind. `None` unless both it and some offering have a price.
    pub(crate) fn swap_of(
        &mut self,
        policy: &'s NodePolicy,
        node: &Node,
    ) -> Option<(Swap, Vec<usize>)> {
        let price = self.context.price_of(policy, node)?;
        self.context.catalog().offers(&policy.name).find(|it| it.offering.price.is_some())?;
        self.simulator().avoids_due_nodes = true;
        let left = self.left_behind(&[&node.meta.name]);
        self.simulator().avoids_due_nodes = false;
        Some((Swap { price, left: self.requests_of(&left) }, left))
    }

    /// Whether any offering is large enough for this.
    pub(crate) fn could_hold(&self, policy: &NodePolicy, left: &Resources) -> bool {
        self.context
            .catalog()
            .offers(&policy.name)
            .any(|it| it.blueprint.node.allocatable.covers(left))
    }

    /// One cheaper node for these, with what that saves. `Err(None)` if there is no cheaper one.
    pub(crate) fn swap(
        &mut self,
        policy: &'s NodePolicy,
        nodes: &[&Node],
        Swap { price, left }: &Swap,
        known_to_be_left: Option<Vec<usize>>,
    ) -> Result<(Way<'s>, Price), Option<HoldReason>> {
        let (context, least) = (self.context, policy.launch.as_ref().ok_or(None)?.min_saving);
        let mut offers: Vec<_> = context.catalog().offers(&policy.name).collect();
        offers.retain(|Offer { offering, blueprint, .. }| {
            offering.price.is_some_and(|it| it < *price)
                && blueprint.node.allocatable.covers(left)
                && self.stocks().lack(&blueprint.draws).is_none()
        });
        offers.first().ok_or(None)?;
        let names: Vec<_> = nodes.iter().map(|node| &node.meta.name).collect();
        self.simulator().avoids_due_nodes = true;
        let left = known_to_be_left.unwrap_or_else(|| self.left_behind(&names));
        let way = self.one_successor(policy, &names, &left, &offers);
        self.simulator().avoids_due_nodes = false;
        let way = way.ok_or(None)?;
        let offering = &way.offers[0].offering;
        let (name, new) = (offering.name.clone(), offering.price.unwrap_or(*price));
        let is_small = price.saving(new) < least.into();
        let small =
            is_small.then_some(HoldReason::SmallSaving { offering: name, old: *price, new, least });
        if let Some(hold_reason) =
            small.or_else(|| nodes.iter().find_map(|node| self.waiting_pod(node)))
        {
            self.take_back(way.attempt);
            return Err(Some(hold_reason));
        }
        Ok((way, *price - new))
    }
}
