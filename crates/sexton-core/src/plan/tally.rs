//! Whether there is room for one more removal, after those that a plan has already admitted.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::accounts::{self, Books, View};
use super::health::Health;
use super::judge::Case;
use super::protect::charged_pdb;
use super::{Blocker, Deferral, Group, Inputs, Judgement, Reservation, Stake, Verdict};
use crate::ledger::{Account, Ledger, Space};
use crate::model::{Pod, Workload};
use crate::policy::{Action, PolicyId, Protection};
use crate::rule::Match;
use crate::text::Text;

/// What the removals admitted so far have used.
pub(super) struct Tally<'a> {
    inputs: Inputs<'a>,
    admitted: HashSet<Text>,
    pub(super) health: HashMap<Workload, Health>,
    evictions: HashMap<(Text, Text), u32>,
    runs: HashMap<PolicyId, u32>,
    pub(super) books: Books<'a>,
    space: Space,
    /// The budgets that had room, but not for all who wanted it.
    pub(super) contested: HashSet<Account>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(inputs: Inputs<'a>) -> Self {
        Self::with_space(inputs, inputs.ledger.map(Ledger::space).unwrap_or_default())
    }

    pub(super) fn with_space(inputs: Inputs<'a>, space: Space) -> Self {
        Self {
            inputs,
            admitted: HashSet::new(),
            health: HashMap::new(),
            evictions: HashMap::new(),
            runs: HashMap::new(),
            books: Books::new(inputs),
            space,
            contested: HashSet::new(),
        }
    }

    pub(super) fn admitted(&self) -> usize {
        self.admitted.len()
    }

    pub(super) fn admit(&mut self, case: &mut Case, judgement: &mut Judgement) -> Verdict {
        let pod = Arc::clone(&case.pod);
        (judgement.reservation, judgement.follows) = (None, self.admitted.contains(&pod.uid));
        if judgement.follows {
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
        let is_live = pod.is_active();
        let spends = is_live && !judgement.policy.takes_for_free(&pod);
        let pdb =
            charged_pdb(&pod, judgement.action, self.inputs).ok().flatten().filter(|_| is_live);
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
        self.choose_rule(&case.workload, judgement);
        let deferral = (self.pause())
            .or_else(|| self.refusal(&pod))
            .or_else(|| self.budget_limit(case, judgement))
            .or_else(|| spends.then(|| self.workload_limit(case, judgement)).flatten())
            .or_else(|| self.run_limit(case, judgement));
        if let Some(deferral) = deferral {
            return deferral.into();
        }
        if spends && self.space.is_used_up() {
            case.depend_on(Group::Ledger, Stake::Awaits);
            return Deferral::LedgerFull.into();
        }

        self.admitted.insert(pod.uid.clone());
        *self.runs.entry(judgement.policy.id.clone()).or_default() += 1;
        if let Some(key) = pdb_key {
            *self.evictions.entry(key).or_default() += 1;
        }
        if spends {
            let times_out = accounts::timeout(&judgement.seats, self.inputs.now);
            let charges = self.books.spend(&judgement.seats, &case.workload, times_out);
            self.space.take(&pod.name, &case.workload, &charges);
            judgement.reservation = Some(Box::new(Reservation { charges, times_out }));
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

    fn pause(&self) -> Option<Deferral> {
        self.inputs.pause_in_force().cloned().map(Deferral::Paused)
    }

    /// Rules are ORed, so of those that are due, the first that no budget holds gives the reason.
    fn choose_rule(&mut self, workload: &Workload, judgement: &mut Judgement) {
        let mut is_free = |(rule, _): &&(usize, Match)| {
            let reason = Some(judgement.policy.rules[*rule].name().as_str());
            judgement
                .seats
                .iter()
                .all(|seat| self.books.hold(seat, workload, reason, View::WithThePlan).is_none())
        };
        if let Some(chosen) =
            judgement.due_rules.iter().find(&mut is_free).or(judgement.due_rules.first())
        {
            (judgement.rule, judgement.found) = chosen.clone();
        }
    }

    fn budget_limit(&mut self, case: &mut Case, judgement: &Judgement) -> Option<Deferral> {
        // A tenant names its own rules, and so could name its way around `reasons`.
        let reason =
            judgement.policy.id.namespace.is_none().then(|| judgement.rule().name().as_str());
        let (mut holds, mut stakes, mut is_hopeless) = (Vec::new(), Vec::new(), false);
        for seat in &judgement.seats {
            let hold = if case.pod.is_terminating() {
                // Forcing takes nothing more down, so it obeys a freeze and spends nothing.
                seat.budget.freeze(&seat.budget.calendar(self.inputs.now), reason)
            } else {
                self.books.hold(seat, &case.workload, reason, View::WithThePlan)
            };
            stakes.push(seat.contest());
            let Some(hold) = hold else { continue };
            let was_held =
                self.books.hold(seat, &case.workload, reason, View::BeforeThePlan).is_some();
            if was_held && judgement.due_rules.is_empty() {
                is_hopeless = true;
            } else {
                self.contested.insert(seat.contest());
            }
            holds.push((seat.account.clone(), hold));
        }
        for account in stakes {
            case.depend_on(
                Group::Budget(account),
                if is_hopeless { Stake::Awaits } else { Stake::Contends },
            );
        }
        let (account, hold) = holds.into_iter().rev().max_by_key(|(_, hold)| hold.lasts())?;
        Some(Deferral::Budget { account, hold })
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
