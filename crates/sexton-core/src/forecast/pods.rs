//! The controller's work for pods: judging again only those for which something has changed.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use super::arrivals::{Fates, Removal};
use super::world::World;
use crate::budget::Account;
use crate::model::{Pod, PodKey, Workload};
use crate::pod::ledger::Slot;
use crate::pod::plan::{Blocker, Decision, Deferral, Plan, Verdict, plan_pods};
use crate::text::Text;
use crate::time::Time;

/// So many of a line are judged at a time, or a long one would cost its square.
const FRONT: usize = 100;

/// What a pod that is due waits for, beside others.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Line {
    Budget(Account),
    /// By namespace and name.
    Pdb(Text, Text),
    Workload(Workload),
    Ledger,
}

impl Line {
    fn of(Decision { pod, workload, judgement, .. }: &Decision) -> Option<Self> {
        let otherwise =
            || judgement.verdict.not_before().is_none().then(|| Self::Workload(workload.clone()));
        match &judgement.verdict {
            Verdict::Defer(deferral) => match &**deferral {
                Deferral::Budget { account, .. } => Some(Self::Budget(account.clone())),
                Deferral::LedgerFull => Some(Self::Ledger),
                Deferral::Paused(_) => None,
                _ => otherwise(),
            },
            Verdict::Block(blocker) => match &**blocker {
                Blocker::PdbExhausted { name } => {
                    Some(Self::Pdb(pod.namespace.clone(), name.clone()))
                }
                Blocker::KeepNewest { .. } | Blocker::Keep { .. } | Blocker::OptedOut { .. } => {
                    None
                }
                _ => otherwise(),
            },
            Verdict::Remove | Verdict::Wait(_) => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Pods {
    timers: BTreeMap<Time, Vec<PodKey>>,
    lines: BTreeMap<Line, VecDeque<PodKey>>,
    /// A line may still have a pod that has left it.
    places: HashMap<PodKey, Line>,
    openings: BTreeSet<(Time, Line)>,
    woken: BTreeSet<Line>,
}

impl Pods {
    pub(super) fn new(plan: &Plan) -> Self {
        let mut pods = Self::default();
        for Decision { pod, judgement, .. } in
            plan.decisions.iter().filter(|it| !it.judgement.origin.is_dry_run())
        {
            let due = if let Verdict::Wait(due) = judgement.verdict { due } else { plan.at };
            pods.timers.entry(due).or_default().push(pod.key());
        }
        for (key, stuck_at) in &plan.leaving {
            pods.timers.entry(*stuck_at).or_default().push(key.clone());
        }
        pods
    }

    pub(super) fn next_turn(&self, now: Time) -> Option<Time> {
        let moments = [
            self.timers.keys().next().copied(),
            self.openings.first().map(|it| it.0),
            (!self.woken.is_empty()).then_some(now),
        ];
        moments.into_iter().flatten().min()
    }

    fn wake(&mut self, line: Line) {
        if self.lines.contains_key(&line) {
            self.woken.insert(line);
        }
    }

    /// Wakes those that wait for what has changed, and times the new pods.
    pub(super) fn observe(&mut self, world: &World<'_>, freed: &[Slot]) {
        for pod in &world.touched {
            self.wake(Line::Workload(world.cluster.workload_of(pod)));
            for pdb in world.cluster.pdbs_selecting(pod) {
                self.wake(Line::Pdb(pdb.namespace.clone(), pdb.name.clone()));
            }
            if pod.is_active() && !world.inputs().policies.is_empty() {
                self.timers.entry(world.now).or_default().push(pod.key());
            }
        }
        for slot in freed {
            self.wake(Line::Workload(slot.workload.clone()));
        }
        // One group's slot can be what another group waits for, but only the time frees a rate or a window.
        let waits_for_a_time: BTreeSet<_> = self.openings.iter().map(|it| &it.1).collect();
        let shared = self
            .lines
            .keys()
            .take_while(|_| !freed.is_empty())
            .filter(|it| matches!(it, Line::Budget(_) | Line::Ledger));
        self.woken.extend(
            shared.filter(|it| !waits_for_a_time.contains(it)).cloned().collect::<Vec<_>>(),
        );
    }

    fn focus(&mut self, now: Time) -> (BTreeSet<PodKey>, BTreeSet<Line>) {
        let mut keys = BTreeSet::new();
        while let Some(due) = self.timers.first_entry().filter(|it| *it.key() <= now) {
            keys.extend(due.remove());
        }
        while self.openings.first().is_some_and(|it| it.0 <= now) {
            self.woken.extend(self.openings.pop_first().map(|it| it.1));
        }
        let woken = std::mem::take(&mut self.woken);
        for line in &woken {
            let Some(waiting) = self.lines.get_mut(line) else { continue };
            let present = std::iter::from_fn(|| waiting.pop_front())
                .filter(|it| self.places.get(it) == Some(line));
            keys.extend(present.take(FRONT));
            if waiting.is_empty() {
                self.lines.remove(line);
            }
        }
        (keys, woken)
    }

    /// Judges the pods whose turn it is, and removes those that go. `drains` have just been planned.
    pub(super) fn turn(&mut self, world: &mut World<'_>, fates: &mut Fates, drains: bool) {
        let now = world.now;
        let (mut keys, mut woken) = self.focus(now);
        keys.extend(world.requests.values().filter(|_| drains).map(|it| it.pod.clone()));
        if keys.is_empty() {
            return;
        }
        let inputs = world.inputs();
        let plan = plan_pods(inputs, keys.iter().filter_map(|it| world.cluster.pod(it)));
        let counts_all = inputs.budgets.into_iter().flatten().any(|it| it.has_percentages());
        let is_due =
            plan.decisions.iter().any(|it| !matches!(it.judgement.verdict, Verdict::Wait(_)));
        let counted = if counts_all && is_due { world.cluster.pod_count() } else { 0 };
        world.effort += (50 + 5 * keys.len() + counted) as u64;

        let before: HashMap<_, _> =
            keys.iter().filter_map(|it| self.places.remove_entry(it)).collect();
        for key in &keys {
            world.cluster.pod(key).inspect(|it| fates.give_up_hope(&it.uid));
        }
        let mut to_the_front = Vec::new();
        for decision @ Decision { pod, judgement, .. } in &plan.decisions {
            if decision.removes() {
                remove(decision, world, fates);
                continue;
            }
            let (key, line) = (pod.key(), Line::of(decision));
            let opens = judgement.verdict.not_before().filter(|at| *at > now);
            fates.hold_pod(decision, now, matches!(line, Some(Line::Pdb(..))));
            let others =
                decision.judgements().flat_map(|it| [it.revisit(), it.verdict.not_before()]);
            let own = others
                .flatten()
                .filter(|at| *at > now && (line.is_none() || Some(*at) != opens))
                .min();
            own.inspect(|at| self.timers.entry(*at).or_default().push(key.clone()));
            let Some(line) = line else { continue };
            self.openings.extend(opens.map(|at| (at, line.clone())));
            self.places.insert(key.clone(), line.clone());
            if woken.remove(&line) | (before.get(&key) == Some(&line)) {
                to_the_front.push((line, key));
            } else {
                self.lines.entry(line).or_default().push_back(key);
            }
        }
        for (line, key) in to_the_front.into_iter().rev() {
            self.lines.entry(line).or_default().push_front(key);
        }
        // Where none had to wait again, those behind them may go too.
        for line in woken {
            self.wake(line);
        }
    }
}

fn remove(
    decision @ Decision { pod, judgement, .. }: &Decision,
    world: &mut World<'_>,
    fates: &mut Fates,
) {
    let now = world.now;
    if let Ok(ledger) = &mut world.ledger {
        ledger.reserve(decision, &world.cluster, now);
        ledger.confirm(&pod.uid, now, now);
    }
    let removal = Removal {
        policy: judgement.origin.id().clone(),
        rule: judgement.rule_name().clone(),
        action: judgement.action.to_string(),
        begins: now,
    };
    // A replacement goes to the node of the pod that it is made from.
    let moved = judgement
        .found
        .planned_move()
        .map(|it| Arc::new(Pod { node: it.destination.clone(), ..Pod::clone(pod) }));
    for gone in world.remove(moved.as_ref().unwrap_or(pod), judgement.action) {
        fates.begin(&gone.uid, removal.clone(), decision.takes_a_slot().then_some(&pod.uid));
    }
}
