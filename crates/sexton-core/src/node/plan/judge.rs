//! The first pass: each node alone, under each policy alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::budgets::NodeBudgets;
use super::context::NodeContext;
use super::decision::Reservation;
use super::extenders::FOR_CHOOSING;
use super::occupant::{could_return, disruption_cost};
use super::pool::{Member, Pool};
use super::retired;
use super::review::Clearance;
use super::room::{PlacementState, Shortage};
use crate::fit::Departure;
use crate::model::{Node, Pod, marks};
use crate::node::launch::Swap;
use crate::node::{
    Drain, Finding, HoldReason, InventorySource, Judgement, Launch, Placement, Reason, Succession,
    Verdict,
};
use crate::pod::plan::{Blocker, DrainBudgets, Loss, pdb_blocker};
use crate::pod::policy::{Action, Protection};
use crate::price::Price;
use crate::time::{Duration, Time};

/// A node that a policy has a reason to retire. `Remove` here means only that nothing protects it.
pub(crate) struct Case<'s> {
    pub(crate) node: &'s Arc<Node>,
    pub(crate) member: &'s Member<'s>,
    pub(crate) pool: &'s Pool<'s>,
    /// One for each of the member's findings.
    pub(crate) verdicts: Vec<Verdict>,
    /// The same.
    pub(super) clearances: Vec<Clearance>,
    pub(crate) cost: i64,
    /// Its place in the order of beginning.
    pub(crate) place: usize,
    pub(crate) pods: Vec<Placement>,
    /// It is underused, and all that holds it is that it can go only for a cheaper node.
    pub(crate) swap: Option<Swap>,
    pub(crate) succession: Succession,
    pub(crate) successors: Vec<Launch>,
    pub(crate) price: Option<Price>,
    pub(crate) reservation: Option<Reservation>,
}

impl Case<'_> {
    /// The reasons that nothing is known to stand in the way of, with their indexes.
    pub(crate) fn open(&self) -> impl Iterator<Item = (usize, Reason)> {
        let all = self.member.findings.iter().zip(&self.verdicts).enumerate();
        all.filter(|(_, (_, it))| **it == Verdict::Remove)
            .map(|(index, (it, _))| (index, it.reason))
    }

    /// The first reason that only the extenders' answers are missing for.
    pub(crate) fn unheard(&self) -> Option<(Reason, &HoldReason)> {
        self.member.findings.iter().zip(&self.verdicts).find_map(|(finding, it)| match it {
            Verdict::Held(unheard @ HoldReason::Unheard(_)) => Some((finding.reason, unheard)),
            _ => None,
        })
    }

    /// What gives it its place in the line, if it has one.
    pub(crate) fn first_reason(&self) -> Option<Reason> {
        let open = self.open().next().map(|it| it.1).or(self.unheard().map(|it| it.0));
        open.or(self.swap.is_some().then_some(Reason::Underutilized))
    }

    /// Of the reasons that are due, the one nearest to removal. With none, the next to come due.
    pub(super) fn nearest(&self) -> Option<(&Finding, &Verdict)> {
        self.member.findings.iter().zip(&self.verdicts).min_by_key(|it| it.1.nearness())
    }

    pub(crate) fn judgement(&self) -> Option<Judgement> {
        let ((finding, verdict), policy) = (self.nearest()?, self.pool.policy);
        Some(Judgement {
            policy: policy.name.clone(),
            dry_run: policy.dry_run,
            provider: policy.provider_for(finding.reason).clone(),
            reason: finding.reason,
            succession: self.succession,
            finding: Some(finding.clone()),
            verdict: verdict.clone(),
            prospect: None,
        })
    }

    /// When time alone changes a verdict: one that rests on the node `alone`, or else any other.
    pub(super) fn moments(&self, alone: bool) -> impl Iterator<Item = Time> {
        let all = self.clearances.iter().zip(&self.verdicts);
        all.filter(move |(it, _)| it.is_final() == alone).filter_map(|(_, it)| it.not_before())
    }
}

/// What has been found out about one node's room.
#[derive(Default)]
struct RoomKnown {
    /// Whether its pods fit is the costly part.
    shortages: BTreeMap<(Departure, bool), Shortage>,
    swap: Option<Swap>,
}

pub(crate) struct Judge<'s> {
    context: &'s NodeContext<'s>,
    pod_budgets: DrainBudgets<'s>,
    pub(crate) consults: BTreeSet<InventorySource>,
}

impl<'s> Judge<'s> {
    pub(crate) fn new(context: &'s NodeContext<'s>) -> Self {
        Self {
            context,
            pod_budgets: DrainBudgets::new(context.inputs.pods),
            consults: BTreeSet::new(),
        }
    }

    pub(crate) fn cases(&mut self, room: &mut PlacementState<'s>) -> Vec<Case<'s>> {
        let (context, mut cases) = (self.context, Vec::new());
        for pool in room.own_pools() {
            for member in pool.members.iter().filter(|it| context.retirement(it.node).is_none()) {
                cases.push(self.case(pool, member, Some(room)));
            }
        }
        cases
    }

    /// Without `room`, it takes for granted that the node's pods fit elsewhere.
    pub(crate) fn case(
        &mut self,
        pool: &'s Pool<'s>,
        member: &'s Member<'s>,
        mut room: Option<&mut PlacementState<'s>>,
    ) -> Case<'s> {
        let mut known = RoomKnown::default();
        let verdicts = member.findings.iter();
        let verdicts =
            verdicts.map(|it| self.verdict(pool, member, it, room.as_deref_mut(), &mut known));
        let (clearances, verdicts) = verdicts.unzip();
        Case {
            node: member.node,
            member,
            pool,
            verdicts,
            clearances,
            cost: disruption_cost(self.context.pods_on(member.node)),
            place: usize::MAX,
            pods: Vec::new(),
            swap: known.swap,
            succession: Succession::None,
            successors: Vec::new(),
            price: None,
            reservation: None,
        }
    }

    fn verdict(
        &mut self,
        pool: &'s Pool<'s>,
        member @ Member { node, .. }: &'s Member<'s>,
        finding: &Finding,
        room: Option<&mut PlacementState<'s>>,
        known: &mut RoomKnown,
    ) -> (Clearance, Verdict) {
        let (context, policy, reason) = (self.context, pool.policy, finding.reason);
        if let Some(until) = finding.waits_until(context.now) {
            return (
                Clearance::NotDue,
                context.conflict(node, policy).map_or(Verdict::Wait(until), Verdict::Held),
            );
        }
        if let Some(hold_reason) = self.of_the_node(pool, member, finding).next() {
            return (Clearance::Held, Verdict::Held(hold_reason));
        }
        let mut found = Vec::from_iter(node.meta.is_deleted.then_some(HoldReason::AlreadyLeaving));
        if reason.rules().is_inevitable {
            return found.pop().map_or((Clearance::Clear, Verdict::Remove), |it| {
                (Clearance::Held, Verdict::Held(it))
            });
        }
        found.extend(
            (!node.is_ready && policy.needs_readiness(reason)).then_some(HoldReason::NotReady),
        );
        let is_asked_for = reason == Reason::Maintenance;
        let is_new = !reason.rules().is_urgent && !is_asked_for && context.is_just_launched(node);
        found.extend(is_new.then_some(HoldReason::JustLaunched));
        found.extend(retired::backoff(node, context.now).filter(|_| !is_asked_for));
        let anothers = context.is_anothers(node, finding);
        let is_for_later = is_new || anothers.is_some();
        found.extend(anothers);
        for pod in context.pods_on(node) {
            found.extend(self.hold_reasons(pod, node, &policy.drain, reason));
        }
        let is_blocked = |found: &[HoldReason]| found.iter().any(|it| !it.defers());
        let clearance = match found.as_slice() {
            [] => Clearance::Clear,
            found if is_blocked(found) => Clearance::Held,
            _ => Clearance::Deferred,
        };
        let needs_room = policy.drain.departure(node, reason) != Departure::Regardless;
        let minds_room = !is_blocked(&found) && needs_room && !is_for_later;
        let lack = room
            .filter(|_| minds_room)
            .and_then(|room| Self::lack_of_room(pool, member, reason, room, known));
        let may_swap = reason == Reason::Underutilized && known.swap.is_some();
        let has_hope = lack.is_none() || may_swap;
        if minds_room && (has_hope || context.has_opinions_of(node)) {
            found.extend(context.unheard_on(node, FOR_CHOOSING, Time::MIN));
        }
        if !is_blocked(&found) && (has_hope || policy.launch.is_some() || policy.remove_first) {
            self.consults.extend(policy.source());
            let of_the_provider = match context.backing(policy, node, policy.action(reason)) {
                Some(Ok((backing, unrest))) => backing.floor(0).or(unrest),
                barred => barred.and_then(Result::err),
            };
            found.extend(of_the_provider);
            found.extend(context.machine_protection(policy, node, reason));
            found.extend(context.machine_delay(policy, node, reason));
        }
        known.swap.take_if(|_| !found.is_empty());
        found.extend(lack);
        (
            clearance,
            found.into_iter().min_by_key(HoldReason::defers).map_or(Verdict::Remove, Verdict::Held),
        )
    }

    /// What keeps a node whatever its pods are, the most lasting first.
    fn of_the_node(
        &self,
        pool: &Pool<'_>,
        member @ Member { node, .. }: &Member<'_>,
        Finding { reason, doubt, .. }: &Finding,
    ) -> impl Iterator<Item = HoldReason> + use<> {
        let context = self.context;
        let doubt = context.blind_spot.clone().or_else(|| doubt.clone().map(Blocker::Doubt));
        let (policy, rules) = (pool.policy, reason.rules());
        let kept = context.protection(node, policy, *reason);
        let all = if rules.is_inevitable {
            vec![kept, doubt.map(HoldReason::Protected), pool.stoppage(member, *reason)]
        } else {
            let may_have_a_successor =
                *reason != Reason::Empty && !rules.returns && pool.can_spare_with_a_successor(0);
            let may_be_silent = !policy.needs_readiness(*reason);
            vec![
                kept,
                doubt.or_else(|| NodeBudgets::invalid(context, node)).map(HoldReason::Protected),
                marks::is_marked(node)
                    .then(|| HoldReason::StrayTaint(marks::lifting_command(node))),
                context.local_data(node, policy, *reason),
                pool.stoppage(member, *reason),
                may_be_silent.then(|| context.unfenced(node, policy, *reason)).flatten(),
                context.against_a_reboot(node, policy, *reason),
                pool.floor(member, 0).filter(|_| !may_have_a_successor),
            ]
        };
        all.into_iter().flatten()
    }

    /// All that would block a node if it were due, room apart.
    pub(crate) fn blockers(&mut self, node: &Node, judgement: &Judgement) -> Vec<HoldReason> {
        let (context, reason) = (self.context, judgement.reason);
        let pool = context.pools_of(node).find(|it| it.policy.name == judgement.policy);
        let member = pool.and_then(|it| it.member(&node.meta.name));
        let (Some(pool), Some(member), Some(finding)) = (pool, member, &judgement.finding) else {
            return Vec::new();
        };
        let mut found: Vec<_> = self.of_the_node(pool, member, finding).collect();
        for pod in context.pods_on(node).iter().filter(|_| !reason.rules().is_inevitable) {
            found.extend(self.hold_reasons(pod, node, &pool.policy.drain, reason));
        }
        let backing = context.backing(pool.policy, node, judgement.action());
        found.extend(backing.and_then(|it| it.map_or_else(Some, |(backing, _)| backing.floor(0))));
        found.extend(context.machine_protection(pool.policy, node, reason));
        found.retain(|it| !it.defers());
        found
    }

    /// What keeps a node for want of room or for `minNodes`, unless a new node would lift that.
    fn lack_of_room(
        pool: &'s Pool<'s>,
        member @ Member { node, .. }: &'s Member<'s>,
        reason: Reason,
        room: &mut PlacementState<'s>,
        known: &mut RoomKnown,
    ) -> Option<HoldReason> {
        let (policy, floor) = (pool.policy, pool.floor(member, 0));
        let departure = policy.drain.departure(node, reason);
        room.depart(node, departure);
        let may_be_succeeded =
            reason.may_have_a_successor() && (policy.launch.is_some() || policy.remove_first);
        let may_be_swapped = reason == Reason::Underutilized && policy.launch.is_some();
        // Saying why takes a look at every node, and a new node would make that moot.
        let explains = !(may_be_succeeded || may_be_swapped);
        let shortage = known
            .shortages
            .entry((departure, explains))
            .or_insert_with(|| room.shortage(node, explains));
        let Some(lack) = floor.clone().or_else(|| shortage.stranded.clone()) else {
            return shortage.clone().hinders(reason);
        };
        let explained = |room: &mut PlacementState<'s>| {
            room.depart(node, departure);
            floor.clone().or_else(|| room.shortage(node, true).stranded).unwrap_or(lack.clone())
        };
        let way = if may_be_swapped {
            let (swap, left) = room.swap_of(policy, node).unzip();
            known.swap = swap;
            let swap = known.swap.as_ref().ok_or(None);
            let way = swap.and_then(|swap| room.swap(policy, &[node], swap, left));
            way.map(|it| it.0).map_err(|hold_reason| hold_reason.unwrap_or_else(|| explained(room)))
        } else if may_be_succeeded {
            room.depart(node, Departure::Replacement);
            room.simulator().is_sketching = true;
            let way = room.way_out(pool, node, floor.is_some(), 0);
            room.simulator().is_sketching = false;
            way.map_err(|why| {
                let lack = explained(room);
                room.depart(node, Departure::Replacement);
                lack.without_successor(why)
            })
        } else {
            Err(lack)
        };
        way.map(|way| room.take_back(way.attempt)).err()
    }

    /// All that would stop a drain at this pod, room apart.
    pub(crate) fn hold_reasons(
        &mut self,
        pod: &Arc<Pod>,
        node: &Node,
        drain: &Drain,
        reason: Reason,
    ) -> Vec<HoldReason> {
        let (context, is_repair) = (self.context, reason.rules().is_a_repair);
        let mut found = Vec::from_iter(context.pod_protection(pod, node, drain));
        if !pod.is_active() || pod.is_a_fixture() || !drain.selects(pod) {
            return found;
        }
        let (moves, action) = (drain.moves(pod), context.action(pod, node, drain, true));
        // Most such pods are builds and machines, whose node is not worth a cordon to save its cost.
        if reason.is_of_surplus()
            && pod.runs_once
            && !drain.allow.contains(&Protection::ActiveJob)
            && context.awaited_pdb(pod, drain).is_some()
        {
            found.push(HoldReason::ProtectedPod(pod.key(), Blocker::Loss(Loss::RunsOnce)));
        }
        if moves && could_return(pod) && !drain.allows_tolerating && !is_repair {
            found.push(HoldReason::Tolerating(pod.key()));
        }
        if !NodeContext::overrides_pdb(pod, node, drain, reason)
            && context.awaited_pdb(pod, drain).is_none()
        {
            let pdb =
                pdb_blocker(pod, if moves { action } else { Action::Evict }, context.inputs.pods);
            found.extend(pdb.map(|blocker| HoldReason::ProtectedPod(pod.key(), blocker)));
        }
        if !moves || reason.rules().is_inevitable {
            return found;
        }
        found.extend(context.lack_of_rights(pod, node, drain));
        if node.is_ready && !drain.force && !context.is_a_placeholder(pod) {
            let max = context.protections.max_unavailable(pod, drain.max_unavailable);
            let down = max.and_then(|max| context.protections.already_down(pod, max));
            found.extend(down.map(|deferral| HoldReason::PodBudget(pod.key(), deferral)));
        }
        if !is_repair || pod.is_ready() {
            let halfway = context.now + Duration::from_nanos(drain.timeout.nanos() / 2);
            found.extend(self.pod_budgets.closed_budget(pod, reason.as_str(), halfway).map(|it| {
                match it {
                    Ok(deferral) => HoldReason::PodBudget(pod.key(), deferral),
                    Err(blocker) => HoldReason::ProtectedPod(pod.key(), blocker),
                }
            }));
        }
        found
    }
}
