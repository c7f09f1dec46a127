//! What node policies have spent and begun. Every change to it is one checked write.
//!
//! It is stored apart from the pods' ledger: no account is shared, and a drain's evictions are
//! recorded there as any removal of a pod is.

pub(super) mod absence;
pub(super) mod recall;
pub(super) mod retirement;
pub(super) mod space;
pub(super) mod steering;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::budget::Histories;
use crate::fit::Fleet;
use crate::model::Node;
use crate::model::marks::Marks;
use crate::node::launch::Launches;
use crate::node::ledger::steering::Steering;
use crate::node::{
    Adoption, Answer, Author, Decision, HoldReason, NodePolicy, Penalty, Plan, Planner, Renewal,
    Retirement, Setback, Stage, Step, Succession,
};
use crate::pod::ledger::{backoff_length, next_round};
use crate::text::{Text, cut};
use crate::time::{Duration, Time};

const MOST_BACKOFFS: usize = 300;
const MOST_TURNS: usize = 200;
pub(crate) const LONGEST_NOTE: usize = 300;
/// How often a provider may answer that it failed before the node is put back in service.
pub(crate) const MOST_FAILURES: u32 = 5;
const LONGEST_PAUSE: Duration = Duration::seconds(30);
/// How long after a back-off or a roll the next still counts as part of the same.
pub(crate) const MEMORY: Duration = Duration::hours(24);

/// The retirements in progress, and what is remembered of earlier ones.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeLedger {
    retirements: Vec<Retirement>,
    pub(crate) histories: Histories,
    backoffs: Vec<Backoff>,
    /// By pool.
    rolls: BTreeMap<String, Roll>,
    pub(crate) steering: BTreeMap<String, Steering>,
    /// The policies, the one that was served longest ago first.
    served: Vec<Text>,
    /// The group that each budget last took a node from.
    last_groups: BTreeMap<Text, Text>,
    #[serde(skip_serializing_if = "Launches::is_empty")]
    pub(crate) launches: Launches,
    /// By [`Maintenance::key`](crate::node::Maintenance::key).
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    starts: BTreeMap<Text, absence::Start>,
    /// Some node may have a condition that is to come off, even if no policy is left.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_conditions: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Backoff {
    pool: String,
    /// A node's UID. Without it, the whole pool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    node: Option<Text>,
    /// The policy's. A change to it may be the cure, and so lifts the back-off.
    revision: Text,
    why: Text,
    rounds: u32,
    until: Time,
}

/// The replacing of a pool's drifted nodes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roll {
    /// That of `spec.drift`.
    pub(crate) revision: Text,
    /// The newest creation time in the pool as it began: any later node is a successor.
    pub(crate) newest: Time,
    /// When it was last known to be going on.
    pub(crate) seen: Time,
}

pub(crate) fn pool_key(policy: &str, from_file: bool) -> String {
    if from_file { format!("{policy} -f") } else { policy.into() }
}

/// How long to wait before a provider is asked again.
pub(crate) fn pause_after(failures: u32) -> Duration {
    Duration::seconds(1).doubled(failures, LONGEST_PAUSE)
}

impl NodeLedger {
    pub fn retirements(&self) -> &[Retirement] {
        &self.retirements
    }

    /// Whether any node may carry a mark that has yet to be taken off, or is being launched.
    pub fn has_work(&self) -> bool {
        self.has_conditions
            || !self.retirements.is_empty()
            || !self.steering.is_empty()
            || !self.launches().is_empty()
    }

    /// Where a pool stands in the queue: the lower, the sooner.
    pub(crate) fn turn_of(&self, policy: &Text) -> Option<usize> {
        self.served.iter().position(|served| served == policy)
    }

    pub(crate) fn last_group(&self, budget: &str) -> Option<&Text> {
        self.last_groups.get(budget)
    }

    /// The back-off of one node or, without one, of the pool.
    pub(crate) fn backoff(
        &self,
        policy: &NodePolicy,
        node: Option<&Node>,
        planner: Planner<'_>,
        now: Time,
    ) -> Option<HoldReason> {
        let (pool, uid) = (pool_key(&policy.name, planner.from_files), node.map(|it| &it.uid));
        let Backoff { why, until, .. } = self.backoffs.iter().find(|it| {
            it.until > now
                && it.node.as_ref() == uid
                && it.pool == pool
                && it.revision == policy.revision
        })?;
        Some(HoldReason::BackedOff { is_pool: node.is_none(), why: why.clone(), until: *until })
    }

    pub(crate) fn newest_before_roll(
        &self,
        policy: &NodePolicy,
        planner: Planner<'_>,
    ) -> Option<Time> {
        let roll = self.rolls.get(&pool_key(&policy.name, planner.from_files))?;
        (roll.revision == policy.drift.as_ref()?.revision).then_some(roll.newest)
    }

    /// Spends what a retirement needs. The planner has found that there is room.
    pub fn reserve(&mut self, decision: &Decision, planner: Planner<'_>, now: Time) {
        let Decision { node, judgement, successors, reservation: Some(reservation), .. } = decision
        else {
            return;
        };
        self.served.retain(|policy| *policy != judgement.policy);
        self.served.push(judgement.policy.clone());
        self.served.drain(..self.served.len().saturating_sub(MOST_TURNS));
        let accounts = reservation.charges.iter().map(|charge| charge.account.clone());
        self.last_groups
            .extend(accounts.filter(|it| !it.group.is_empty()).map(|it| (it.budget, it.group)));
        while self.last_groups.len() > MOST_TURNS {
            self.last_groups.pop_first();
        }
        for launch in successors {
            self.begin_launch(launch);
        }
        let pool = pool_key(&judgement.policy, planner.from_files);
        self.rolls.extend(reservation.roll.clone().map(|roll| (pool, roll)));
        if let Some(start) = &reservation.start {
            self.note_start(start, now);
        }
        let launches_first = judgement.succession == Succession::LaunchFirst;
        self.retirements.push(Retirement {
            node: node.meta.name.clone(),
            uid: node.uid.clone(),
            policy: judgement.policy.clone(),
            reason: judgement.reason,
            provider: judgement.provider.clone(),
            stage: if launches_first { Stage::Launching } else { Stage::Tainting },
            succession: judgement.succession,
            successors: successors.iter().map(|launch| launch.id.clone()).collect(),
            absence: reservation.absence.clone(),
            awaited: reservation.awaited.clone(),
            succeeded: None,
            call_seconds: None,
            began: now,
            since: now,
            note: Text::new(),
            charges: reservation.charges.clone(),
            target: None,
            in_doubt: false,
            is_backed_off: false,
            from_file: planner.from_files,
            revision: reservation.revision.clone(),
            holder: planner.instance.into(),
            renewed: now,
            slot_timeout_seconds: reservation.slot_timeout.seconds_rounded_up(),
            evicting: None,
            called: None,
            retry_at: None,
            failures: 0,
        });
    }

    fn find(&mut self, uid: &str) -> Option<&mut Retirement> {
        self.retirements.iter_mut().find(|retirement| retirement.uid == uid)
    }

    /// Records a step of the retirement of the node with this UID, before it is acted on.
    pub fn record(&mut self, uid: &str, step: &Step, now: Time) {
        let Some(retirement) = self.find(uid) else { return };
        match step {
            Step::Wait | Step::Mark(_) | Step::Order | Step::Shield(_) | Step::Unshield(_) => {}
            Step::Enter(stage) => {
                (retirement.stage, retirement.since) = (*stage, now);
                match stage {
                    Stage::Tainting => retirement.succeeded = Some(now),
                    // A command's time counts from here.
                    Stage::Drained if retirement.author() == Author::Command => {
                        let (until, took) = (&mut retirement.absence.until, now - retirement.began);
                        *until = until.map(|it| (it + took).whole_seconds());
                    }
                    Stage::Evicting if retirement.evicting.is_none() => {
                        retirement.evicting = Some(now);
                        let successors = retirement.successors.clone();
                        self.launches.expect(&successors, now);
                    }
                    _ => {}
                }
            }
            Step::HandOver { provider, target, roll } => {
                retirement.target.clone_from(target);
                (retirement.in_doubt, retirement.called) = (true, Some(now));
                retirement.call_seconds = Some(provider.longest_call().seconds_rounded_up());
                retirement.retry_at = Some(now + provider.longest_call());
                let pool = pool_key(&retirement.policy, retirement.from_file);
                self.rolls.extend(roll.clone().map(|roll| (pool, roll)));
            }
            Step::Offer(roll) => {
                retirement.in_doubt = true;
                let pool = pool_key(&retirement.policy, retirement.from_file);
                self.rolls.extend(roll.clone().map(|roll| (pool, roll)));
            }
            Step::Withdraw => {
                retirement.called = None;
                retirement.retry_at = Some(now + retirement.longest_call());
            }
            Step::BackOut(setback) => self.set_back(uid, Stage::Undoing, setback, now),
            Step::Return(setback) => self.set_back(uid, Stage::Returning, setback, now),
            Step::Stall(why) => self.set_back(
                uid,
                Stage::Stalled,
                &Setback { why: why.clone(), penalty: None },
                now,
            ),
            Step::Adopt(Adoption { policy, revision, reason, from_file, absence, has_pods }) => {
                (retirement.policy, retirement.revision) = (policy.clone(), revision.clone());
                (retirement.reason, retirement.from_file) = (*reason, *from_file);
                retirement.absence.clone_from(absence);
                if *has_pods {
                    (retirement.stage, retirement.began, retirement.since) =
                        (Stage::Tainting, now, now);
                    (retirement.evicting, retirement.succeeded) = (None, None);
                }
            }
            Step::TimeOut(setback) => {
                let charges = std::mem::take(&mut retirement.charges);
                self.histories.remember(&charges, now);
                self.set_back(uid, Stage::Overdue, setback, now);
            }
            Step::Close => {
                for it in self.retirements.extract_if(.., |it| it.uid == uid) {
                    // One that was undone before any pod was touched has disrupted nothing.
                    if it.evicting.is_some() {
                        let is_over = matches!(it.stage, Stage::Released | Stage::Undoing);
                        self.histories.remember(&it.charges, if is_over { it.since } else { now });
                    }
                }
            }
        }
    }

    /// Records what the provider said to the call for which `called` was recorded. `was_in_doubt`
    /// is as the retirement had it before that.
    pub fn answer(&mut self, called: &Retirement, answer: &Answer, was_in_doubt: bool, now: Time) {
        let uid = &called.uid;
        let Some(retirement) = self.find(uid).filter(|it| it.began == called.began) else { return };
        let (in_doubt, why) = match answer {
            Answer::Taken if retirement.stage == Stage::Releasing => {
                (retirement.stage, retirement.since) = (Stage::Released, now);
                (retirement.in_doubt, retirement.retry_at) = (false, None);
                return retirement.note = Text::new();
            }
            // One attempt is all that a person who wants the node back is kept waiting for.
            _ if retirement.stage == Stage::Overdue => return retirement.target = None,
            // Another process has called since, and of that call this says nothing.
            _ if retirement.stage != Stage::Releasing || retirement.retry_at != called.retry_at => {
                return;
            }
            Answer::Taken | Answer::Withdrawn | Answer::Changed => (false, None),
            Answer::Refused(why) => (false, Some(why)),
            Answer::Failed(why) => (was_in_doubt, Some(why)),
            Answer::Unknown(why) => (true, Some(why)),
        };
        let pause = pause_after(retirement.failures);
        (retirement.in_doubt, retirement.retry_at) = (in_doubt, Some(now + pause));
        retirement.target.take_if(|_| !in_doubt);
        let Some(why) = why else { return };
        retirement.failures = retirement.failures.saturating_add(1);
        retirement.note = cut(why, LONGEST_NOTE).into();
        if !in_doubt
            && (matches!(answer, Answer::Refused(_)) || retirement.failures >= MOST_FAILURES)
        {
            let why = format!("the provider did not take {}: {why}", retirement.node);
            self.set_back(uid, Stage::Undoing, &Setback { why, penalty: Some(Penalty::Pool) }, now);
        }
    }

    fn set_back(&mut self, uid: &str, stage: Stage, Setback { why, penalty }: &Setback, now: Time) {
        let Some(retirement) = self.find(uid) else { return };
        let why = Text::from(cut(why, LONGEST_NOTE));
        (retirement.stage, retirement.since, retirement.note) = (stage, now, why.clone());
        let Some(penalty) = penalty else { return };
        retirement.is_backed_off = true;
        let pool = pool_key(&retirement.policy, retirement.from_file);
        let node = (*penalty == Penalty::Node).then(|| retirement.uid.clone());
        let revision = retirement.revision.clone();
        let earlier = self.backoffs.extract_if(.., |it| it.pool == pool && it.node == node).last();
        let earlier = earlier.filter(|it| it.revision == revision);
        let rounds = next_round(earlier.map(|it| (it.rounds, it.until)), now);
        let until = now + backoff_length(rounds - 1);
        self.backoffs.push(Backoff { pool, node, revision, why, rounds, until });
        self.backoffs.drain(..self.backoffs.len().saturating_sub(MOST_BACKOFFS));
    }

    /// Says that this process still looks after a retirement, under this revision of its policy.
    pub fn renew(&mut self, uid: &str, renewal: &Renewal, planner: Planner<'_>, now: Time) {
        if let Some(it) = self.find(uid) {
            let Renewal { revision, until, purpose } = renewal.clone();
            (it.holder, it.renewed, it.revision) = (planner.instance.into(), now, revision);
            (it.absence.until, it.absence.purpose) = (until, purpose);
        }
    }

    /// Whether a node that was removed first keeps its slot, though it may be gone.
    pub(crate) fn awaits_a_successor(&self, retirement: &Retirement) -> bool {
        let is_taken = retirement.stage == Stage::Released
            || retirement.stage == Stage::Releasing && retirement.in_doubt;
        let mut own = self.launches().iter().filter(|it| retirement.successors.contains(&it.id));
        is_taken && own.any(|it| it.is_awaited && it.stage <= crate::node::LaunchStage::Starting)
    }

    /// Closes the retirements whose nodes are gone or back, as the controller would before it plans.
    pub fn settle(&mut self, fleet: &Fleet, now: Time) {
        let is_over =
            |it: &&Retirement| it.node_in(fleet).is_none() && !self.awaits_a_successor(it);
        let is_uncordoned = |it: &Retirement| {
            let is_open = |node: &Arc<Node>| !node.is_cordoned && Marks::Cordoned.are_on(node);
            it.stage == Stage::Drained && it.node_in(fleet).is_some_and(is_open)
        };
        let gone = self.retirements.iter().filter(|it| is_over(it) || is_uncordoned(it));
        for uid in gone.map(|it| it.uid.clone()).collect::<Vec<_>>() {
            self.record(&uid, &Step::Close, now);
        }
    }

    pub fn forget_old(&mut self, plan: &Plan, planner: Planner<'_>, now: Time) {
        self.histories.forget_old(now);
        self.launches.forget_old(now);
        self.backoffs.retain(|backoff| backoff.until + MEMORY > now);
        let halted = plan
            .pools
            .iter()
            .filter(|(_, it)| matches!(it.trouble, Some(HoldReason::BornDrifted(_))));
        for (policy, _) in halted {
            let roll = self.rolls.get_mut(&pool_key(policy, planner.from_files));
            roll.filter(|it| it.seen + Duration::hours(1) <= now)
                .into_iter()
                .for_each(|it| it.seen = now);
        }
        self.rolls.retain(|_, roll| roll.seen + MEMORY > now);
    }
}
