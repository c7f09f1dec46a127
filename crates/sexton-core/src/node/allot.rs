//! The second pass: the order in which nodes get what is scarce, which is budgets and room.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::books::Books;
use super::judge::Case;
use super::room::{Room, outcome};
use super::scene::Scene;
use super::{Hindrance, NodeLedger, Reason, Stage, Verdict};
use crate::fit::{Attempt, Effort};
use crate::plan::Deferral;
use crate::text::Text;

/// Turns each unprotected `Remove` into a real one, or says what it must wait for.
pub(super) fn allot<'s>(scene: &'s Scene<'s>, room: &mut Room<'s>, cases: &mut [Case<'s>]) {
    // A dry run shows what it would do alone, and uses up nothing that a live policy needs.
    let mut lines: BTreeMap<Option<&Text>, Vec<&mut Case<'s>>> = BTreeMap::new();
    for case in cases.iter_mut().filter(|case| case.open().next().is_some()) {
        let policy = case.pool.policy;
        lines.entry(policy.dry_run.then_some(&policy.name)).or_default().push(case);
    }
    let mut place = 0;
    for mut line in lines.into_values() {
        line.sort_by_key(|case| {
            (
                case.open().next().map(|(_, reason)| reason),
                case.cost,
                case.node.meta.created,
                &case.node.meta.name,
            )
        });
        let mut tally = Tally::new(scene);
        let mut admitted = Vec::new();
        for pools in tally.rounds(line) {
            let mut pools: VecDeque<_> = pools.into_values().collect();
            // Slots go round the pools in turn, so that none can starve another.
            while let Some(mut queue) = pools.pop_front() {
                while let Some(case) = queue.pop_front() {
                    place += 1;
                    case.place = place;
                    if tally.admit(case, room) {
                        admitted.push(case);
                        pools.push_back(queue);
                        break;
                    }
                }
            }
        }
        let moved = outcome(&tally.attempts);
        for case in admitted {
            let Some((_, reason)) = case.open().next() else { continue };
            case.pods = room.placements(case.node, &case.pool.policy.drain, reason, &moved);
        }
        tally.attempts.into_iter().rev().for_each(|attempt| room.take_back(attempt));
    }
}

/// Each pool's candidates, the pool that was served longest ago first.
type Round<'c, 's> = BTreeMap<(Option<usize>, &'s Text), VecDeque<&'c mut Case<'s>>>;

/// What the retirements admitted so far have used.
struct Tally<'s> {
    scene: &'s Scene<'s>,
    books: Books<'s>,
    attempts: Vec<Attempt>,
    /// Nodes in service, by pool.
    taken: HashMap<&'s Text, u32>,
    /// Replicas that each group will give up and still shows, by its path.
    promised: HashMap<&'s Text, u32>,
    space: usize,
}

impl<'s> Tally<'s> {
    fn new(scene: &'s Scene<'s>) -> Self {
        let mut promised = HashMap::new();
        for retirement in scene.leaving().filter(|it| it.stage <= Stage::Releasing) {
            let group = retirement.node_in(scene.inputs.fleet).and_then(|node| {
                let policy = scene.pools_of(node).next()?.policy;
                scene.backing(policy, node, retirement.reason)?.ok()?.0.shrinks
            });
            if let Some(group) = group {
                *promised.entry(&group.path).or_default() += 1;
            }
        }
        let space = scene.inputs.ledger.map_or(0, NodeLedger::space);
        Self {
            scene,
            books: Books::new(scene),
            attempts: Vec::new(),
            taken: HashMap::new(),
            promised,
            space,
        }
    }

    /// Repairs come first. A budget that takes one group at a time stays with it while it has work.
    fn rounds<'c>(&self, line: Vec<&'c mut Case<'s>>) -> [Round<'c, 's>; 3] {
        let mut rounds: [Round<'c, 's>; 3] = Default::default();
        for case in line {
            let round = match case.open().next() {
                Some((_, Reason::Unhealthy)) => 0,
                _ => 1 + usize::from(self.books.would_switch_groups(case.node)),
            };
            let name = &case.pool.policy.name;
            let turn = self.scene.inputs.ledger.ok().and_then(|ledger| ledger.turn_of(name));
            rounds[round].entry((turn, name)).or_default().push_back(case);
        }
        rounds
    }

    /// Of the reasons that are due, the first that nothing holds is the one that it goes for.
    fn admit(&mut self, case: &mut Case<'s>, room: &mut Room<'s>) -> bool {
        for (index, reason) in case.open().collect::<Vec<_>>() {
            let (scene, policy, node) = (self.scene, case.pool.policy, case.node);
            let backing = scene.backing(policy, node, reason).and_then(Result::ok).map(|it| it.0);
            let group = backing.and_then(|it| it.shrinks).map(|it| &it.path);
            let promised = group.and_then(|it| self.promised.get(it)).copied().unwrap_or(0);
            let taken = self.taken.get(&policy.name).copied().unwrap_or(0);
            let backoff = || {
                scene.inputs.ledger.ok()?.backoff(
                    policy,
                    Some(node),
                    scene.inputs.planner,
                    scene.now,
                )
            };
            let hindrance = case
                .pool
                .floor(case.member, taken)
                .or_else(|| backing?.floor(promised))
                .or_else(|| scene.pause())
                .or_else(|| scene.pool_backoff(policy).or_else(backoff))
                .or_else(|| self.books.hold(node, reason))
                .or_else(|| (self.space == 0).then_some(Hindrance::Limit(Deferral::LedgerFull)))
                .or_else(|| self.take_room(case, reason, room));
            if let Some(hindrance) = hindrance {
                case.verdicts[index] = Verdict::Held(hindrance);
                continue;
            }
            self.space -= 1;
            *self.taken.entry(&policy.name).or_default() += u32::from(case.member.serves());
            self.promised.extend(group.map(|group| (group, promised + 1)));
            case.reservation = Some(self.books.spend(node, policy.revision.clone()));
            return true;
        }
        false
    }

    fn take_room(
        &mut self,
        case: &Case<'s>,
        reason: Reason,
        room: &mut Room<'s>,
    ) -> Option<Hindrance> {
        let is_repair = reason == Reason::Unhealthy;
        let attempt = room.attempt(
            case.node,
            if is_repair { Effort::EveryPod } else { Effort::UntilOneIsStranded },
        );
        let Some(pod) = attempt.stranded().filter(|_| !is_repair).map(|(pod, _)| pod.clone())
        else {
            self.attempts.push(attempt);
            return None;
        };
        room.take_back(attempt);
        Some(Hindrance::RoomTaken(pod))
    }
}
