//! The second pass: the order in which nodes get what is scarce, which is budgets and room.

use std::collections::{BTreeMap, VecDeque};

use super::context::NodeContext;
use super::decision::Reservation;
use super::judge::Case;
use super::room::{PlacementState, outcome};
use super::tally::Tally;
use crate::fit::{Attempt, Departure, Effort};
use crate::node::launch::Way;
use crate::node::{HoldReason, Reason, Succession, Verdict};
use crate::text::Text;
use crate::time::Time;

/// A node with more such pods than this is rare, and the ledger has little room.
const MOST_AWAITED: usize = 8;

/// Turns each unprotected `Remove` into a real one, or says what it must wait for. The cases'
/// places in the line count on from `place`.
pub(crate) fn allot<'s>(
    context: &'s NodeContext<'s>,
    room: &mut PlacementState<'s>,
    cases: &mut [Case<'s>],
    mut place: usize,
) {
    let mut line: Vec<_> = cases.iter_mut().filter(|case| case.first_reason().is_some()).collect();
    if line.is_empty() {
        return;
    }
    line.sort_by_cached_key(|case| {
        (
            case.first_reason(),
            waiting_since(case),
            cost_of_saving(context, case),
            case.node.meta.created,
            &case.node.meta.name,
        )
    });
    let mut allotment =
        Allotment { context, room, tally: Tally::new(context), attempts: Vec::new() };
    let (mut admitted, mut swaps) = (Vec::new(), Vec::new());
    for pools in allotment.rounds(line) {
        let mut pools: VecDeque<_> = pools.into_values().collect();
        // Slots go round the pools in turn, so that none can starve another.
        while let Some(mut queue) = pools.pop_front() {
            while let Some(case) = queue.pop_front() {
                place += 1;
                case.place = place;
                if allotment.admit(case) {
                    admitted.push(case);
                    pools.push_back(queue);
                    break;
                }
                swaps.extend(case.swap.is_some().then_some(case));
            }
        }
    }
    // A node that can simply go saves more than one that needs another.
    admitted.extend(allotment.admit_swaps(swaps.into()));
    let attempts = allotment.attempts;
    let moved = outcome(&attempts);
    for case in admitted {
        let Some((_, reason)) = case.open().next() else { continue };
        let (drain, waits) = (&case.pool.policy.drain, case.succession == Succession::RemoveFirst);
        case.pods = room.placements(case.node, drain, reason, &moved, waits);
        case.price = context.price_of(case.pool.policy, case.node);
        let awaited = case.pods.iter().filter(|it| it.awaits.is_some() && it.pod.runs_once);
        if let Some(reservation) = &mut case.reservation {
            reservation.awaited = awaited.map(|it| it.pod.uid.clone()).take(MOST_AWAITED).collect();
        }
    }
}

/// Of reboots the longest awaited goes first, or a short window would never reach some nodes.
fn waiting_since(case: &Case<'_>) -> Option<Time> {
    case.member.finding(case.first_reason().filter(|it| *it == Reason::RebootRequired)?)?.due()
}

/// Its disruption cost. For an underused node that has a price, that is for each unit saved, since
/// room is scarce and the first in line get it.
fn cost_of_saving(context: &NodeContext<'_>, case: &Case<'_>) -> i128 {
    let is_underused = case.first_reason() == Some(Reason::Underutilized);
    let price = is_underused.then(|| context.price_of(case.pool.policy, case.node)).flatten();
    i128::from(case.cost) * 1_000_000 / price.map_or(1, |it| it.millionths().max(1).into())
}

/// Each pool's candidates, the pool that was served longest ago first.
type Round<'c, 's> = BTreeMap<(Option<usize>, &'s Text), VecDeque<&'c mut Case<'s>>>;

/// One line of candidates, as far as it has got.
pub(crate) struct Allotment<'r, 's> {
    context: &'s NodeContext<'s>,
    pub(crate) room: &'r mut PlacementState<'s>,
    pub(crate) tally: Tally<'s>,
    attempts: Vec<Attempt>,
}

impl<'s> Allotment<'_, 's> {
    /// Repairs come first. A budget that takes one group at a time stays with it while it has work.
    fn rounds<'c>(&self, line: Vec<&'c mut Case<'s>>) -> [Round<'c, 's>; 3] {
        let mut rounds: [Round<'c, 's>; 3] = Default::default();
        for case in line {
            let round = match case.open().next() {
                Some((_, reason)) if reason.rules().is_urgent => 0,
                _ => 1 + usize::from(self.tally.budgets.would_switch_groups(case.node)),
            };
            let name = &case.pool.policy.name;
            let turn = self.context.inputs.ledger.ok().and_then(|ledger| ledger.turn_of(name));
            rounds[round].entry((turn, name)).or_default().push_back(case);
        }
        rounds
    }

    /// Of the reasons that are due, the first that nothing holds is the one that it goes for.
    fn admit(&mut self, case: &mut Case<'s>) -> bool {
        if let Some((reason, unheard)) = case.unheard()
            && self.tally.hold(case, reason, true).is_none()
        {
            // Whose answer comes first must not decide which node goes.
            self.tally.stop = Some(unheard.clone());
        }
        let is_a_swap = |reason| reason == Reason::Underutilized && case.swap.is_some();
        for (index, reason) in case.open().filter(|it| !is_a_swap(it.1)).collect::<Vec<_>>() {
            let hold = self.tally.hold(case, reason, !reason.is_of_surplus());
            match hold.map_or_else(|| self.way(case, reason), Err) {
                Ok(way) => {
                    self.grant(&mut [case], reason, way);
                    return true;
                }
                Err(hold_reason) => case.verdicts[index] = Verdict::Held(hold_reason),
            }
        }
        self.room.depart(case.node, Departure::Surplus);
        false
    }

    fn way(&mut self, case: &Case<'s>, reason: Reason) -> Result<Way<'s>, HoldReason> {
        let policy = case.pool.policy;
        let departure = policy.drain.departure(case.node, reason);
        // A successor is better than leaving any pod to wait.
        self.room.depart(case.node, departure.min(Departure::Replacement));
        let floor = case
            .pool
            .floor(case.member, self.tally.taken(case))
            .filter(|_| !reason.rules().is_inevitable);
        let mut why = None;
        // The pods of a node that is not Ready are down already, and must not wait for another.
        if reason.may_have_a_successor()
            && case.node.is_ready
            && (policy.launch.is_some() || policy.remove_first)
        {
            match self.room.way_out(
                case.pool,
                case.node,
                floor.is_some(),
                self.tally.promised(case),
            ) {
                Ok(way) => return Ok(way),
                Err(cause) => why = cause,
            }
        }
        if why.is_some() && !self.attempts.is_empty() {
            self.tally.miss();
        }
        if let Some(floor) = floor {
            return Err(floor.without_successor(why));
        }
        self.room.depart(case.node, departure);
        let attempt = self.room.attempt(case.node, Effort::UntilOneIsStrandedUnexplained);
        let Some(pod) = attempt.stranded().map(|(pod, _)| pod.clone()) else {
            return Ok(attempt.into());
        };
        self.room.take_back(attempt);
        Err(HoldReason::RoomTaken(pod).without_successor(why))
    }

    /// Spends what some nodes need to go together, this way.
    pub(crate) fn grant(&mut self, cases: &mut [&mut Case<'s>], reason: Reason, way: Way<'s>) {
        let launches_first = way.succession == Succession::LaunchFirst;
        for (index, case) in cases.iter_mut().enumerate() {
            let action = way.succession.action(case.pool.policy.provider_for(reason), reason);
            let reservation =
                self.tally.spend(case, (reason, action), launches_first && index == 0);
            let roll = self.context.roll(case.pool, reason).filter(|_| launches_first);
            let absence = self.context.absence(case.node, case.pool.policy, reason);
            let unstarted = case.pool.policy.maintenance.as_ref().filter(|it| it.start().is_none());
            let start =
                unstarted.filter(|_| absence.reboot.is_some()).zip(self.context.inputs.ledger.ok());
            let start =
                start.map(|(it, ledger)| (it.key.clone(), ledger.start_of(it, self.context.now)));
            case.reservation = Some(Reservation { roll, absence, start, ..reservation });
            (case.succession, case.successors) = (way.succession, way.successors.clone());
        }
        self.room.commit(&way);
        self.attempts.push(way.attempt);
    }
}
