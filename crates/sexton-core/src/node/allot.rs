//! The second pass: the order in which nodes get what is scarce, which is budgets and room.

use std::collections::{BTreeMap, VecDeque};

use super::capacity::Way;
use super::decision::Reservation;
use super::judge::Case;
use super::room::{Room, outcome};
use super::scene::Scene;
use super::tally::Tally;
use super::{Hindrance, Reason, Succession, Verdict};
use crate::fit::{Attempt, Effort};
use crate::text::Text;

/// Turns each unprotected `Remove` into a real one, or says what it must wait for.
pub(super) fn allot<'s>(scene: &'s Scene<'s>, room: &mut Room<'s>, cases: &mut [Case<'s>]) {
    // A dry run shows what it would do alone, and uses up nothing that a live policy needs.
    let mut lines: BTreeMap<Option<&Text>, Vec<&mut Case<'s>>> = BTreeMap::new();
    for case in cases.iter_mut().filter(|case| case.first_reason().is_some()) {
        let policy = case.pool.policy;
        lines.entry(policy.dry_run.then_some(&policy.name)).or_default().push(case);
    }
    let mut place = 0;
    let (space_at_first, mut space_left) = (room.space_for_launches, room.space_for_launches);
    for (dry_run, mut line) in lines {
        room.space_for_launches = space_at_first;
        line.sort_by_key(|case| {
            (case.first_reason(), case.cost, case.node.meta.created, &case.node.meta.name)
        });
        let mut allotment =
            Allotment { scene, room, tally: Tally::new(scene), attempts: Vec::new() };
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
            case.pods = room.placements(case.node, &case.pool.policy.drain, reason, &moved);
            case.price = scene.price_of(case.pool.policy, case.node);
        }
        attempts.into_iter().rev().for_each(|attempt| room.take_back(attempt));
        if dry_run.is_none() {
            space_left = room.space_for_launches;
        }
    }
    room.space_for_launches = space_left;
}

/// Each pool's candidates, the pool that was served longest ago first.
type Round<'c, 's> = BTreeMap<(Option<usize>, &'s Text), VecDeque<&'c mut Case<'s>>>;

/// One line of candidates, as far as it has got.
pub(super) struct Allotment<'r, 's> {
    scene: &'s Scene<'s>,
    pub(super) room: &'r mut Room<'s>,
    pub(super) tally: Tally<'s>,
    attempts: Vec<Attempt>,
}

impl<'s> Allotment<'_, 's> {
    /// Repairs come first. A budget that takes one group at a time stays with it while it has work.
    fn rounds<'c>(&self, line: Vec<&'c mut Case<'s>>) -> [Round<'c, 's>; 3] {
        let mut rounds: [Round<'c, 's>; 3] = Default::default();
        for case in line {
            let round = match case.open().next() {
                Some((_, Reason::Unhealthy)) => 0,
                _ => 1 + usize::from(self.tally.books.would_switch_groups(case.node)),
            };
            let name = &case.pool.policy.name;
            let turn = self.scene.inputs.ledger.ok().and_then(|ledger| ledger.turn_of(name));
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
                Err(hindrance) => case.verdicts[index] = Verdict::Held(hindrance),
            }
        }
        false
    }

    fn way(&mut self, case: &Case<'s>, reason: Reason) -> Result<Way<'s>, Hindrance> {
        let (policy, is_repair) = (case.pool.policy, reason == Reason::Unhealthy);
        let floor = case.pool.floor(case.member, self.tally.taken(case));
        let mut why = None;
        // The pods of a node that is not Ready are down already, and must not wait for another.
        if !reason.is_of_surplus()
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
        let effort = if is_repair { Effort::EveryPod } else { Effort::UntilOneIsStranded };
        let attempt = self.room.attempt(case.node, effort);
        let Some(pod) = attempt.stranded().filter(|_| !is_repair).map(|(pod, _)| pod.clone())
        else {
            return Ok(attempt.into());
        };
        self.room.take_back(attempt);
        Err(Hindrance::RoomTaken(pod).without_successor(why))
    }

    /// Spends what some nodes need to go together, this way.
    pub(super) fn grant(&mut self, cases: &mut [&mut Case<'s>], reason: Reason, way: Way<'s>) {
        let launches_first = way.succession == Succession::LaunchFirst;
        for (index, case) in cases.iter_mut().enumerate() {
            let action = way.succession.action(&case.pool.policy.provider, reason);
            let reservation = self.tally.spend(case, action, launches_first && index == 0);
            let roll = self.scene.roll(case.pool, reason).filter(|_| launches_first);
            case.reservation = Some(Reservation { roll, ..reservation });
            (case.succession, case.successors) = (way.succession, way.successors.clone());
        }
        self.room.commit(&way);
        self.attempts.push(way.attempt);
    }
}
