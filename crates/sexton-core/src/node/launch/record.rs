//! The launches' part of the node ledger, and each change to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::joining::SETTLING;
use super::{Ending, Launch, LaunchProgress, LaunchStage, LaunchStep, Request, Resize};
use crate::node::ledger::{LONGEST_NOTE, MEMORY, MOST_FAILURES, pause_after, pool_key};
use crate::node::{Answer, NodeLedger, NodePolicy, Planner};
use crate::text::{Text, cut};
use crate::time::{Duration, Time};

const MOST_PLACES: usize = 100;
const MOST_BACKOFFS: usize = 100;
/// Shorter than a node's, since pods are waiting.
const FIRST_BACKOFF: Duration = Duration::minutes(3);
const LONGEST_BACKOFF: Duration = Duration::hours(1);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Launches {
    open: Vec<Launch>,
    /// By pool and offering.
    backoffs: BTreeMap<String, Backoff>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Backoff {
    /// The policy's. A change to it may be the cure, and so lifts the back-off.
    revision: Text,
    why: Text,
    rounds: u32,
    until: Time,
}

fn backoff_key(policy: &str, from_file: bool, offering: &str) -> String {
    format!("{}: {offering}", pool_key(policy, from_file))
}

impl Launch {
    fn backoff_key(&self) -> String {
        backoff_key(&self.policy, self.from_file, &self.offering)
    }

    /// Keeps it from taking the Machine or the node of a launch that is over for its own.
    fn outlive(&mut self, other: &Self, ending: &Ending, now: Time) {
        let before = now - SETTLING;
        if self.is_awaited && other.stage >= LaunchStage::Starting {
            self.began = self.began.max(before + Duration::seconds(1));
        }
        let Some((own, theirs)) = self.growth.as_mut().zip(other.growth.as_ref()) else { return };
        if own.path == theirs.path && *ending == Ending::Cancelled {
            own.from -= u32::from(own.from > theirs.from);
        } else if own.path == theirs.path && other.claim.is_some() {
            own.newest = own.newest.max(Some(before));
        }
    }

    fn enter(&mut self, stage: LaunchStage, now: Time) {
        (self.stage, self.since, self.note) = (stage, now, Text::new());
        (self.in_doubt, self.retry_at, self.failures) = (None, None, 0);
    }
}

impl Launches {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn forget_old(&mut self, now: Time) {
        self.backoffs.retain(|_, backoff| backoff.until + MEMORY > now);
    }

    /// Says that from now on a new node may be the successor that these launches await.
    pub(crate) fn expect(&mut self, ids: &[Text], now: Time) {
        let awaited = self.open.iter_mut().filter(|it| it.is_awaited && ids.contains(&it.id));
        awaited.for_each(|launch| launch.began = now);
    }

    fn find(&mut self, id: &str) -> Option<&mut Launch> {
        self.open.iter_mut().find(|launch| launch.id == id)
    }

    fn back_off(&mut self, launch: &Launch, why: &str, now: Time) {
        let key = launch.backoff_key();
        let earlier = self.backoffs.remove(&key).filter(|it| it.revision == launch.revision);
        let rounds = crate::pod::ledger::next_round(earlier.map(|it| (it.rounds, it.until)), now);

        while self.backoffs.len() >= MOST_BACKOFFS {
            let oldest = self.backoffs.iter().min_by_key(|(_, it)| it.until).map(|it| it.0.clone());
            self.backoffs.remove(&oldest.unwrap_or_default());
        }
        let (revision, why) = (launch.revision.clone(), cut(why, LONGEST_NOTE).into());
        let until = now + FIRST_BACKOFF.doubled(rounds - 1, LONGEST_BACKOFF);
        self.backoffs.insert(key, Backoff { revision, why, rounds, until });
    }
}

impl NodeLedger {
    pub fn launches(&self) -> &[Launch] {
        &self.launches.open
    }

    pub(crate) fn free_places(&self) -> usize {
        MOST_PLACES.saturating_sub(self.launches.open.iter().map(|it| it.shape.places()).sum())
    }

    /// Why an offering is left alone, and until when.
    pub(super) fn offering_backoff(
        &self,
        policy: &NodePolicy,
        offering: &str,
        planner: Planner<'_>,
        now: Time,
    ) -> Option<(Text, Time)> {
        let key = backoff_key(&policy.name, planner.from_files, offering);
        let backoff = self.launches.backoffs.get(&key)?;
        (backoff.until > now && backoff.revision == policy.revision)
            .then(|| (backoff.why.clone(), backoff.until))
    }

    /// Records a launch, before anything is sent for it.
    pub fn begin_launch(&mut self, launch: &Launch) {
        if self.launches.find(&launch.id).is_none() {
            self.launches.open.push(launch.clone());
        }
    }

    /// Records a step of a launch, before it is acted on.
    pub fn record_launch(&mut self, id: &str, step: &LaunchStep, now: Time) {
        let Some(launch) = self.launches.find(id) else { return };
        let before = launch.clone();
        match step {
            LaunchStep::Wait | LaunchStep::Unshield(_) => {}
            LaunchStep::Claim(uid) => launch.claim.clone_from(uid),
            LaunchStep::Enter(stage) => launch.enter(*stage, now),
            LaunchStep::Arrive(node) => {
                launch.enter(LaunchStage::Ready, now);
                launch.node = Some(node.clone());
            }
            LaunchStep::Call { provider, request } => {
                if let (Request::Resize(growth), LaunchStage::Requesting) = (request, launch.stage)
                {
                    launch.growth = Some(Resize::clone(growth));
                }
                launch.in_doubt = Some(request.clone());
                launch.retry_at = Some(now + provider.longest_call());
            }
            LaunchStep::GiveUp(why) => {
                launch.enter(LaunchStage::Cancelling, now);
                launch.note = cut(why, LONGEST_NOTE).into();
                self.launches.back_off(&before, why, now);
            }
            LaunchStep::Close(ending) => {
                self.launches.open.retain(|it| it.id != id);
                self.launches.open.iter_mut().for_each(|it| it.outlive(&before, ending, now));
                match ending {
                    Ending::Launched => {
                        let key = before.backoff_key();
                        self.launches.backoffs.retain(|own, it| *own != key || it.until > now);
                    }
                    Ending::Failed(why) => self.launches.back_off(&before, why, now),
                    Ending::Dropped(_) | Ending::Cancelled | Ending::Abandoned(_) => {}
                }
            }
        }
    }

    /// Records what the provider said to the call for which `called` was recorded, and how that
    /// ends the launch, if it does. `was_in_doubt` is as the launch had it before the call.
    pub fn answer_launch(
        &mut self,
        called: &Launch,
        answer: &Answer,
        was_in_doubt: bool,
        now: Time,
    ) -> Option<Ending> {
        // After another process has called, this says nothing.
        let launch = (self.launches.find(&called.id))
            .filter(|it| (it.stage, it.retry_at) == (called.stage, called.retry_at))?;
        let is_new = launch.stage == LaunchStage::Requesting;
        let (in_doubt, why) = match answer {
            Answer::Taken if is_new => {
                launch.enter(LaunchStage::Starting, now);
                return None;
            }
            Answer::Taken => return Some(self.end_launch(&called.id, Ending::Cancelled, now)),
            Answer::Withdrawn | Answer::Changed => (false, None),
            Answer::Refused(why) => (false, Some(why)),
            Answer::Failed(why) => (was_in_doubt, Some(why)),
            Answer::Unknown(why) => (true, Some(why)),
        };
        launch.retry_at = Some(now + pause_after(launch.failures));
        launch.in_doubt.take_if(|_| !in_doubt);
        if is_new && !in_doubt {
            (launch.growth, launch.claim) = (None, None);
        }
        let why = why?;
        launch.failures = launch.failures.saturating_add(1);
        launch.note = cut(why, LONGEST_NOTE).into();
        let is_hopeless = matches!(answer, Answer::Refused(_)) || launch.failures >= MOST_FAILURES;
        (is_new && !in_doubt && is_hopeless)
            .then(|| self.end_launch(&called.id, Ending::Failed(why.clone()), now))
    }

    fn end_launch(&mut self, id: &str, ending: Ending, now: Time) -> Ending {
        self.record_launch(id, &LaunchStep::Close(ending.clone()), now);
        ending
    }

    /// Ends the launches that are over, as the controller would before it plans.
    pub fn settle_launches(&mut self, progress: &[LaunchProgress], now: Time) {
        for LaunchProgress { launch, step, .. } in progress.iter().filter(|it| it.step.is_final()) {
            self.record_launch(&launch.id, step, now);
        }
    }
}
