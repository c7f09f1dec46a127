//! What the retirements that a plan has admitted so far use of budgets, pools and groups.

use std::collections::HashMap;

use super::budgets::NodeBudgets;
use super::context::NodeContext;
use super::decision::Reservation;
use super::judge::Case;
use crate::amount::count;
use crate::node::provider::inventory::Backing;
use crate::node::{Action, Author, HoldReason, Machine, Maintenance, Reason, Stage};
use crate::pod::plan::Deferral;
use crate::text::Text;

/// Looking for a successor in vain is what costs the most. The next plan goes on from there.
const MOST_MISSES: usize = 20;

#[derive(Clone)]
pub(crate) struct Tally<'s> {
    context: &'s NodeContext<'s>,
    pub(crate) budgets: NodeBudgets<'s>,
    /// Nodes in service that go with no successor first, by pool.
    taken: HashMap<&'s Text, u32>,
    /// The machines that each group will give up and still shows, by its path.
    promised: HashMap<&'s Text, Vec<&'s Machine>>,
    /// The UIDs of the nodes that have been admitted, with the policy of each.
    admitted: HashMap<&'s Text, &'s Text>,
    space: usize,
    has_control_plane_node: bool,
    /// What the rest of the line waits for, repairs apart.
    pub(crate) stop: Option<HoldReason>,
    misses: usize,
}

impl<'s> Tally<'s> {
    pub(crate) fn new(context: &'s NodeContext<'s>) -> Self {
        let mut promised = HashMap::<_, Vec<_>>::new();
        // Cluster Autoscaler's status shows a node that it has taken only later.
        for retirement in
            context.leaving().filter(|it| it.stage.is_underway() || it.provider.is_autoscaler())
        {
            let backing = retirement.node_in(context.inputs.fleet).and_then(|node| {
                let policy = context.policy_of(node)?;
                Some(context.backing(policy, node, retirement.action())?.ok()?.0)
            });
            if let Some(Backing { machine, shrinks: Some(group) }) = backing {
                promised.entry(&group.path).or_default().push(machine);
            }
        }
        let space = context.space().retirements;
        let (budgets, stop) = (NodeBudgets::new(context), context.unheard_on_those_that_go());
        Self {
            context,
            budgets,
            taken: HashMap::new(),
            admitted: HashMap::new(),
            promised,
            space,
            stop,
            misses: 0,
            has_control_plane_node: false,
        }
    }

    /// Notes that those admitted so far have left a node no way to a successor.
    pub(crate) fn miss(&mut self) {
        self.misses += 1;
        if self.misses == MOST_MISSES {
            self.stop = Some(HoldReason::SwapTaken);
        }
    }

    fn backing(&self, case: &Case<'s>, action: Action) -> Option<Backing<'s>> {
        Some(self.context.backing(case.pool.policy, case.node, action)?.ok()?.0)
    }

    pub(crate) fn taken(&self, case: &Case<'s>) -> u32 {
        self.taken.get(&case.pool.policy.name).copied().unwrap_or(0)
    }

    /// How many others of the node's group are going.
    pub(crate) fn promised(&self, case: &Case<'s>) -> u32 {
        let group = self.backing(case, Action::Shrink).and_then(|it| it.shrinks);
        group.and_then(|it| self.promised.get(&it.path)).map_or(0, |it| count(it.iter()))
    }

    /// That its group would take another node too.
    fn imbalance(&self, case: &Case<'s>, reason: Reason) -> Option<HoldReason> {
        let policy = case.pool.policy;
        let backing = self.backing(case, policy.action(reason))?;
        let going = self.promised.get(&backing.shrinks?.path).map_or(&[][..], Vec::as_slice);
        self.context
            .roster(policy, backing.machine)?
            .imbalance(backing, going)
            .map(HoldReason::Provider)
    }

    /// What stops one more retirement, room apart. With `may_launch`, a successor can see to `minNodes`.
    pub(crate) fn hold(
        &self,
        case: &Case<'s>,
        reason: Reason,
        may_launch: bool,
    ) -> Option<HoldReason> {
        let (context, policy, taken) = (self.context, case.pool.policy, self.taken(case));
        if let Some(first) = self.admitted.get(&case.node.uid) {
            return Some(HoldReason::InProgress(format!(
                "{} takes it first",
                Author::title(first)
            )));
        }
        let is_full = || (self.space == 0).then_some(HoldReason::Limit(Deferral::LedgerFull));
        if reason.rules().is_inevitable {
            return context.pause().or_else(is_full);
        }
        let is_spared =
            may_launch && !reason.returns() && case.pool.can_spare_with_a_successor(taken);
        let backoff = || {
            context.inputs.ledger.ok()?.backoff(
                policy,
                Some(case.node),
                context.inputs.planner,
                context.now,
            )
        };
        (case.pool.floor(case.member, taken).filter(|_| !is_spared))
            .or_else(|| self.backing(case, policy.action(reason))?.floor(self.promised(case)))
            .or_else(|| self.imbalance(case, reason))
            .or_else(|| {
                let is_second = self.has_control_plane_node
                    && context.takes_from_the_control_plane(policy, case.node, reason);
                is_second.then(super::control_plane::is_giving_up_another)
            })
            .or_else(|| context.pause())
            .or_else(|| context.pool_backoff(policy).or_else(backoff))
            .or_else(|| self.budgets.hold(case.node, policy, reason))
            .or_else(|| self.other_reboots(case, reason))
            .or_else(is_full)
            .or_else(|| self.stop.clone().filter(|_| !reason.rules().is_urgent))
    }

    /// The reboots that this one waits for: a maintenance's own, or one whose trigger has yet to clear.
    fn other_reboots(&self, Case { pool, .. }: &Case<'s>, reason: Reason) -> Option<HoldReason> {
        let (policy, fleet) = (pool.policy, self.context.inputs.fleet);
        let all = self
            .context
            .inputs
            .ledger
            .ok()
            .filter(|_| policy.action(reason) == Action::Reboot)?
            .retirements();
        let mut own = all.iter().filter(|it| policy.has_begun(it));
        let why = if let Some(Maintenance { at_once, .. }) = &policy.maintenance {
            let out = count(own) + count(self.admitted.values().filter(|it| ***it == policy.name));
            (out >= *at_once).then(|| {
                format!("it waits its turn, since {at_once} may be out for a reboot at once")
            })?
        } else {
            let other = own.find(|it| {
                let has_booted = it
                    .node_in(fleet)
                    .is_some_and(|node| it.absence.boot_id() != Some(&node.boot_id));
                it.stage == Stage::Rebooting
                    && has_booted
                    && pool.member(&it.node).is_some_and(|it| it.finding(reason).is_some())
            })?;
            format!("it waits for the trigger of {} to clear after its reboot", other.node)
        };
        Some(HoldReason::OtherReboots(why))
    }

    /// With `is_made_up_for`, a successor takes its place in service first.
    pub(crate) fn spend(
        &mut self,
        case: &Case<'s>,
        (reason, action): (Reason, Action),
        is_made_up_for: bool,
    ) -> Reservation {
        let policy = case.pool.policy;
        self.space -= 1;
        self.admitted.insert(&case.node.uid, &policy.name);
        self.has_control_plane_node |=
            self.context.takes_from_the_control_plane(policy, case.node, reason);
        *self.taken.entry(&policy.name).or_default() +=
            u32::from(case.member.serves() && !is_made_up_for);
        if let Some(Backing { machine, shrinks: Some(group) }) = self.backing(case, action) {
            self.promised.entry(&group.path).or_default().push(machine);
        }
        Reservation { is_made_up_for, ..self.budgets.spend(case.node, policy.revision.clone()) }
    }
}
