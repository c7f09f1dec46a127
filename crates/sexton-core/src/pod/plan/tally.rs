//! Whether there is room for one more removal, after those that a plan has already admitted.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::accounts::{self, PodUsage};
use super::health::WorkloadHealth;
use super::judge::Case;
use super::protect::charged_pdb;
use super::room::{Place, Room};
use super::{
    Blocker, Deferral, Group, Inputs, Judgement, Loss, Reservation, Stake, Verdict, unavailable,
};
use crate::budget::{Account, BudgetBook, View};
use crate::fit::PodInfos;
use crate::model::{Pod, Workload};
use crate::pod::ledger::{Backoff, Ledger, Space};
use crate::pod::policy::{Action, PolicyId, Protection};
use crate::pod::rule::{Course, Match};
use crate::text::Text;
use crate::time::Time;

/// What the removals admitted so far have used.
pub(super) struct Tally<'a> {
    inputs: Inputs<'a>,
    admitted: HashSet<Text>,
    health: HashMap<Workload, WorkloadHealth>,
    room: Room<'a>,
    evictions: HashMap<(Text, Text), u32>,
    runs: HashMap<PolicyId, u32>,
    book: BudgetBook<'a, PodUsage<'a>>,
    space: Space,
    /// The budgets that had room, but not for all who wanted it.
    pub(super) contested: HashSet<Account>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(inputs: Inputs<'a>, pods: &'a OnceCell<PodInfos>) -> Self {
        Self {
            inputs,
            admitted: HashSet::new(),
            health: HashMap::new(),
            room: Room::new(inputs, pods),
            evictions: HashMap::new(),
            runs: HashMap::new(),
            book: accounts::open(inputs),
            space: inputs.ledger.map(Ledger::space).unwrap_or_default(),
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
        let spends = is_live && !judgement.origin.takes_for_free(&pod);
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
        self.choose_rule(judgement);
        let deferral = (self.pause())
            .or_else(|| self.refusal(&pod))
            .or_else(|| self.namespace_deletion(&pod, judgement.action))
            .or_else(|| self.budget_limit(case, judgement))
            .or_else(|| spends.then(|| self.workload_limit(case, judgement)).flatten())
            .or_else(|| move_limit(&judgement.found))
            .or_else(|| self.run_limit(case, judgement));
        if let Some(deferral) = deferral {
            return deferral.into();
        }
        if spends && self.space.is_used_up() {
            case.depend_on(Group::Ledger, Stake::Awaits);
            return Deferral::LedgerFull.into();
        }

        if let Some(blocker) = self.lack_of_room(case, judgement) {
            return blocker.into();
        }

        self.admitted.insert(pod.uid.clone());
        *self.runs.entry(judgement.origin.id().clone()).or_default() += 1;
        if let Some(key) = pdb_key {
            *self.evictions.entry(key).or_default() += 1;
        }
        if spends {
            let times_out = accounts::timeout(&judgement.memberships, self.inputs.now);
            let charges = self.book.spend(&judgement.memberships, Some(times_out));
            self.space.take(&pod, &case.workload, &case.scale_unit, &charges);
            judgement.reservation = Some(Box::new(Reservation { charges, times_out }));
            let cluster = self.inputs.cluster;
            self.health(&case.workload).lose(&pod, judgement.action, cluster);
        }
        Verdict::Remove
    }

    fn health(&mut self, workload: &Workload) -> &mut WorkloadHealth {
        self.health
            .entry(workload.clone())
            .or_insert_with(|| WorkloadHealth::of(workload, self.inputs))
    }

    /// It comes last, since it is the costly test and takes the room that it finds.
    fn lack_of_room(&mut self, case: &mut Case, judgement: &mut Judgement) -> Option<Blocker> {
        let is_asked = case.pod.is_ready()
            && judgement.found.placement.is_none()
            && !judgement.origin.allows(Protection::NoRoom);
        let blocker = match is_asked.then(|| self.room.take(&case.pod))? {
            Place::Own => return None,
            Place::Shared => None,
            Place::Nowhere(why) => Some(Blocker::Loss(Loss::NoRoom(why))),
            Place::Unknown(missing) => Some(missing.into()),
        };
        case.depend_on(Group::Room, Stake::Contends);
        judgement.is_polled = blocker.is_some();
        blocker
    }

    /// A namespace that is being deleted takes no eviction, and its pods go with it.
    fn namespace_deletion(&self, pod: &Pod, action: Action) -> Option<Deferral> {
        let is_deleted = self.inputs.cluster.namespace(&pod.namespace)?.is_deleted;
        (is_deleted && matches!(action, Action::Evict | Action::Restart))
            .then_some(Deferral::NamespaceDeleted)
    }

    fn pause(&self) -> Option<Deferral> {
        self.inputs.pause_in_force().cloned().map(Deferral::Paused)
    }

    /// Rules are ORed, so of those that are due, the first that no budget holds gives the reason.
    fn choose_rule(&self, judgement: &mut Judgement) {
        let is_free = |(rule, _): &&(usize, Match)| {
            let reason = judgement.origin.policy().map(|it| it.rules[*rule].name().as_str());
            judgement
                .memberships
                .iter()
                .all(|member| self.book.hold(member, reason, View::WithThePlan).is_none())
        };
        if let Some(chosen) =
            judgement.due_rules.iter().find(is_free).or(judgement.due_rules.first())
        {
            (judgement.rule, judgement.found) = chosen.clone();
        }
    }

    fn budget_limit(&mut self, case: &mut Case, judgement: &mut Judgement) -> Option<Deferral> {
        let reason = judgement.reason_for_budgets().cloned();
        let reason = reason.as_deref();
        let (mut holds, mut stakes, mut is_hopeless) = (Vec::new(), Vec::new(), false);
        let mut lapses = Vec::new();
        for member in &judgement.memberships {
            let hold = if case.pod.is_terminating() {
                // Forcing takes nothing more down, so it obeys a freeze and spends nothing.
                self.book.freeze(member, reason)
            } else if judgement.origin.is_inevitable() {
                None
            } else {
                self.book.hold(member, reason, View::WithThePlan)
            };
            stakes.push(member.contest());
            let Some(hold) = hold else { continue };
            let was_held = self.book.hold(member, reason, View::BeforeThePlan).is_some();
            if was_held && judgement.due_rules.is_empty() {
                is_hopeless = true;
            } else {
                self.contested.insert(member.contest());
            }
            holds.push((member.account.clone(), hold));
            lapses.extend(self.book.source.uncharged(member));
        }
        if !lapses.is_empty() {
            case.depend_on(Group::Ledger, Stake::Awaits);
            judgement.revisit_by(lapses.into_iter().min());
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

    fn workload_limit(&mut self, case: &Case, judgement: &mut Judgement) -> Option<Deferral> {
        let Inputs { cluster, ledger, now, .. } = self.inputs;
        let backoff = ledger.ok().and_then(|it| {
            it.backoff(&case.workload, &case.pod, judgement.was_born_bad(&case.pod), now)
        });
        if let Some(&Backoff { cause, rounds, until, .. }) =
            backoff.filter(|_| !judgement.origin.is_inevitable())
        {
            return Some(Deferral::BackedOff {
                workload: case.workload.clone(),
                cause,
                rounds,
                until,
            });
        }
        let health = self.health(&case.workload);
        let deferral = unavailable::limit(case, judgement, health, cluster)?;
        judgement.revisit_by(health.changes);
        judgement.is_polled = !health.doomed.is_empty();
        Some(deferral)
    }

    fn run_limit(&self, case: &mut Case, judgement: &Judgement) -> Option<Deferral> {
        let (policy, tick) = (judgement.origin.policy()?, judgement.capped_tick()?);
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

impl Judgement {
    fn revisit_by(&mut self, time: Option<Time>) {
        self.revisit = self.revisit.into_iter().chain(time).min();
    }
}

fn move_limit(found: &Match) -> Option<Deferral> {
    match &found.placement.as_ref()?.course {
        Course::Later(deferral) => Some(deferral.clone()),
        _ => found.lacks_a_move().then_some(Deferral::OtherMoves),
    }
}
