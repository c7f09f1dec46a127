//! The second pass: handing out what is scarce, in each policy's order.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::health::Health;
use super::judge::{Active, Case};
use super::order::Place;
use super::protect::charged_pdb;
use super::{Blocker, Deferral, Group, Inputs, Judgement, Stake, Verdict};
use crate::ledger::MOST_SLOTS;
use crate::model::{Pod, Workload};
use crate::policy::{Action, PodPolicy, PolicyId, Protection};
use crate::text::Text;

/// Turns each unprotected `Remove` into a real one, or says what it must wait for.
pub(super) fn allot(inputs: Inputs<'_>, policies: &[Active<'_>], cases: &mut [Case]) {
    let mut live = Tally::new(inputs);
    let mut place = 0;
    for Active { policy, .. } in policies {
        // A dry run shows what it would do alone, and uses up nothing that a live policy needs.
        let mut alone = policy.dry_run.then(|| Tally::new(inputs));
        let tally = alone.as_mut().unwrap_or(&mut live);
        for (case, index) in line_up(policy, cases) {
            let case = &mut cases[case];
            let mut judgement = case.judgements.swap_remove(index);
            place += 1;
            judgement.place = place;
            judgement.verdict = tally.admit(case, &judgement);
            case.judgements.push(judgement);
        }
    }
}

/// The policy's candidates, in its order, as indexes of a case and of a judgement in it.
fn line_up(policy: &Arc<PodPolicy>, cases: &[Case]) -> Vec<(usize, usize)> {
    let is_candidate =
        |it: &Judgement| Arc::ptr_eq(&it.policy, policy) && it.verdict == Verdict::Remove;
    let mut line: Vec<_> = (cases.iter().enumerate())
        .filter_map(|(number, case)| {
            let index = case.judgements.iter().position(is_candidate)?;
            Some((Place::of(&case.pod, &case.judgements[index]), (number, index)))
        })
        .collect();
    line.sort_by(|a, b| a.0.compare(&b.0));
    line.into_iter().map(|(_, indexes)| indexes).collect()
}

/// What the removals admitted so far have used.
struct Tally<'a> {
    inputs: Inputs<'a>,
    admitted: HashSet<Text>,
    health: HashMap<Workload, Health>,
    evictions: HashMap<(Text, Text), u32>,
    runs: HashMap<PolicyId, u32>,
    slots: usize,
}

impl<'a> Tally<'a> {
    fn new(inputs: Inputs<'a>) -> Self {
        Self {
            inputs,
            admitted: HashSet::new(),
            health: HashMap::new(),
            evictions: HashMap::new(),
            runs: HashMap::new(),
            slots: inputs.ledger.map_or(0, |ledger| ledger.slots().len()),
        }
    }

    fn admit(&mut self, case: &mut Case, judgement: &Judgement) -> Verdict {
        let pod = Arc::clone(&case.pod);
        if self.admitted.contains(&pod.uid) {
            return Verdict::Remove;
        }
        if self
            .inputs
            .ledger
            .is_ok_and(|it| it.slots_of(&case.workload).any(|slot| slot.uid == pod.uid))
            && !pod.is_terminating()
        {
            return Deferral::InProgress.into();
        }
        let is_live = !pod.is_dead() && !pod.is_terminating();
        let pdb = charged_pdb(&pod, judgement, self.inputs).ok().flatten().filter(|_| is_live);
        let pdb_key = pdb.map(|pdb| (pdb.namespace.clone(), pdb.name.clone()));
        if is_live {
            case.depend_on(Group::Workload(case.workload.clone()), Stake::Contends);
        }
        if let Some((namespace, name)) = pdb_key.clone() {
            case.depend_on(Group::Pdb(namespace, name), Stake::Contends);
        }
        if let (Some(pdb), Some(key)) = (pdb, &pdb_key)
            && self.evictions.get(key).is_some_and(|used| *used >= pdb.disruptions_allowed)
        {
            return Blocker::PdbExhausted { name: pdb.name.clone() }.into();
        }
        let deferral = (self.refusal(&pod))
            .or_else(|| is_live.then(|| self.workload_limit(case, judgement)).flatten())
            .or_else(|| self.run_limit(case, judgement));
        if let Some(deferral) = deferral {
            return deferral.into();
        }
        if is_live && self.slots >= MOST_SLOTS {
            case.depend_on(Group::Ledger, Stake::Awaits);
            return Deferral::LedgerFull.into();
        }

        self.admitted.insert(pod.uid.clone());
        *self.runs.entry(judgement.policy.id.clone()).or_default() += 1;
        if let Some(key) = pdb_key {
            *self.evictions.entry(key).or_default() += 1;
        }
        if is_live {
            self.slots += 1;
            let health = self.health(&case.workload);
            if judgement.action == Action::Restart {
                health.restarting = true;
            } else if pod.is_ready() {
                health.lose_a_ready_pod();
            }
        }
        Verdict::Remove
    }

    fn health(&mut self, workload: &Workload) -> &mut Health {
        self.health.entry(workload.clone()).or_insert_with(|| Health::of(workload, self.inputs))
    }

    fn refusal(&self, pod: &Pod) -> Option<Deferral> {
        let refusal = self.inputs.refusals.get(&pod.uid).filter(|it| it.until > self.inputs.now)?;
        Some(Deferral::Refused { message: refusal.message.clone(), until: refusal.until })
    }

    fn workload_limit(&mut self, case: &Case, judgement: &Judgement) -> Option<Deferral> {
        let Inputs { cluster, ledger, now, .. } = self.inputs;
        let (pod, policy, workload) = (&case.pod, &judgement.policy, case.workload.clone());
        if let Some(backoff) = ledger.ok().and_then(|it| it.backoff(&workload, pod, judgement, now))
        {
            let (rounds, until) = (backoff.rounds, backoff.until);
            return Some(Deferral::BackedOff { workload, cause: backoff.cause, rounds, until });
        }
        let Health { desired, serving, down, restarting, .. } = *self.health(&workload);
        let rollout = cluster.owner(&workload).and_then(|owner| owner.rollout.as_deref());
        let max = policy.max_unavailable.of(desired);
        if restarting {
            return Some(Deferral::RolloutInProgress { workload });
        }
        if judgement.action == Action::Restart {
            // A rollout counts pods that are already down against its own limit.
            return if rollout.is_some_and(|rollout| rollout.in_progress) {
                Some(Deferral::RolloutInProgress { workload })
            } else {
                (pod.is_ready() && down > 0 && down >= max).then_some(Deferral::MaxUnavailable {
                    workload,
                    down,
                    max,
                })
            };
        }
        if !pod.is_ready() {
            None
        } else if down >= max {
            Some(Deferral::MaxUnavailable { workload, down, max })
        } else {
            (serving <= 1 && !policy.allow.contains(&Protection::LastReplica))
                .then_some(Deferral::WouldLeaveNoneReady { workload })
        }
    }

    fn run_limit(&self, case: &mut Case, judgement: &Judgement) -> Option<Deferral> {
        let (policy, tick) = (&judgement.policy, judgement.capped_tick()?);
        let runs = policy.runs.as_ref()?;
        let max = runs.max_per_run?.get();

        let earlier =
            self.inputs.ledger.map_or(0, |it| it.run(&policy.id, tick.at, tick.by_hand).removed);
        let stake = if earlier >= max { Stake::Awaits } else { Stake::Contends };
        case.depend_on(Group::Run(policy.id.clone()), stake);
        let used = earlier.saturating_add(self.runs.get(&policy.id).copied().unwrap_or(0));
        (used >= max)
            .then(|| Deferral::MaxPerRun { max, next: runs.schedule.next_after(self.inputs.now) })
    }
}
