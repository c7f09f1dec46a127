//! `run --once` for nodes: the plan that it began with, and what came of each drain.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use sexton_core::fit::Part;
use sexton_core::node::{
    Decision, Ending, Launch, LaunchStage, LaunchStep, Plan, Provider, Retirement, Stage, Step,
    Verdict,
};
use sexton_core::pod::plan::{self, Outcome};
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::time::Instant;

use super::planning::{Outcome as Planning, Planned, Policies};
use super::{Nodes, Reach};
use crate::ExtenderClient;
use crate::record::{Recorder, note_fault};

/// How long it puts up with a view that is missing or stale.
const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Once {
    pub(crate) plan: Plan,
    /// By UID.
    pub(crate) outcomes: HashMap<Text, Outcome>,
    /// Why nodes that were due could not be tried, if any could not.
    pub(crate) faults: Vec<String>,
    /// The nodes of the plan that have no slot yet. No other node is ever begun.
    waiting: HashSet<Text>,
    /// The same for the launches for pods. No more of any offering are ever begun.
    unlaunched: Vec<Launch>,
    /// Those that have been, each with its id in the plan.
    launched: HashMap<Text, Text>,
    /// Why the latest write of the ledger failed, if it did.
    pub(super) unwritable: Option<String>,
    blind_since: Option<Instant>,
}

impl Once {
    fn new(plan: Plan, dry_run: bool, now: Time) -> Self {
        let (outcomes, faults, waiting) = Default::default();
        let mut once = Self {
            plan: Plan::default(),
            outcomes,
            faults,
            waiting,
            unlaunched: Vec::new(),
            launched: HashMap::new(),
            unwritable: None,
            blind_since: None,
        };
        for decision in &plan.decisions {
            let uid = decision.node.uid.clone();
            if decision.removes() && !dry_run {
                once.waiting.insert(uid);
            } else if decision.judgement.verdict == Verdict::Remove {
                once.outcomes.insert(uid, Outcome::DryRun);
            }
            once.note_fault(decision, now);
        }
        for planned in plan.demand.launches.iter().filter(|it| it.not_before.is_none()) {
            if planned.launches() && !dry_run {
                once.unlaunched.push(planned.launch.clone());
            } else {
                once.outcomes.insert(planned.launch.id.clone(), Outcome::DryRun);
            }
        }
        Self { plan, ..once }
    }

    fn note_fault(&mut self, Decision { judgement, .. }: &Decision, now: Time) {
        note_fault(&mut self.faults, judgement.verdict.reason(), || judgement.message(now));
    }

    /// Of a fresh plan's launches, those that the first plan had too.
    pub(super) fn keep_to_the_plan(&self, launches: &mut Vec<Launch>) {
        let mut left = self.unlaunched.clone();
        launches.retain(|launch| take_twin(&mut left, launch).is_some());
    }

    pub(super) fn begin_launch(&mut self, launch: &Launch) {
        if let Some(planned) = take_twin(&mut self.unlaunched, launch) {
            self.launched.insert(launch.id.clone(), planned.id);
        }
    }

    /// A launch that has been begun and has no outcome has been accepted.
    pub(super) fn follow_launch(&mut self, launch: &Launch, step: &LaunchStep) {
        let outcome = match step {
            LaunchStep::GiveUp(why) | LaunchStep::Close(Ending::Failed(why)) => {
                Outcome::Failed(why.clone())
            }
            LaunchStep::Close(Ending::Dropped(why)) => Outcome::Skipped(why.clone()),
            _ => return,
        };
        self.outcomes
            .extend(self.launched.get(&launch.id).map(|planned| (planned.clone(), outcome)));
    }

    fn is_begun(&self) -> bool {
        self.waiting.is_empty() && self.unlaunched.is_empty()
    }

    /// Whether the first plan removed this node too, and with the same successors.
    pub(super) fn awaits(&self, fresh: &Decision) -> bool {
        let first = self.plan.decisions.iter().find(|it| it.node.uid == fresh.node.uid);
        let mut successors = first.map(|it| it.successors.clone()).unwrap_or_default();
        self.waiting.contains(&fresh.node.uid)
            && fresh.successors.iter().all(|it| take_twin(&mut successors, it).is_some())
            && successors.is_empty()
    }

    pub(super) fn begin(&mut self, retirement: &Retirement) {
        if self.waiting.remove(&retirement.uid) {
            let stopped =
                Outcome::Skipped("the run was stopped; the next one takes it from here".into());
            self.outcomes.insert(retirement.uid.clone(), stopped);
        }
    }

    /// Gives up on the nodes that a fresh plan no longer removes.
    pub(super) fn skip_the_rest(&mut self, fresh: &Plan, now: Time) {
        let wanted = fresh.demand.launches.iter().filter(|planned| planned.launches());
        let mut wanted: Vec<_> = wanted.map(|planned| planned.launch.clone()).collect();
        for launch in self.unlaunched.extract_if(.., |it| take_twin(&mut wanted, it).is_none()) {
            self.outcomes.insert(launch.id, Outcome::Skipped("it is no longer needed".into()));
        }
        for uid in self.waiting.clone() {
            let decision = fresh.decisions.iter().find(|it| it.node.uid == uid);
            if !decision.is_some_and(|it| it.removes() && self.awaits(it)) {
                if let Some(decision) = decision {
                    self.note_fault(decision, now);
                }
                let why = match decision {
                    None => "it is gone, or no longer due".into(),
                    Some(it) if it.removes() => "its successor would not be the one planned".into(),
                    Some(it) => it.judgement.message(now),
                };
                self.waiting.remove(&uid);
                self.outcomes.insert(uid, Outcome::Skipped(why));
            }
        }
    }

    pub(super) fn follow(
        &mut self,
        earlier: &Retirement,
        later: Option<&Retirement>,
        is_taken: bool,
    ) {
        let outcome = match later {
            _ if is_taken => Outcome::Removed,
            None if earlier.stage.is_underway() => Outcome::Gone,
            Some(it) if it.is_offered() => {
                Outcome::Skipped("it is drained, and left for Cluster Autoscaler to take".into())
            }
            Some(it) if it.stage == earlier.stage => return,
            Some(it) if it.stage == Stage::Stalled => Outcome::Failed(it.note.to_string()),
            Some(it) if it.stage == Stage::Overdue => Outcome::Unknown(it.note.to_string()),
            Some(it) if it.stage == Stage::Undoing && it.is_backed_off => {
                Outcome::Failed(it.note.to_string())
            }
            Some(it) if it.stage == Stage::Undoing => Outcome::Skipped(it.note.to_string()),
            _ => return,
        };
        self.outcomes.insert(earlier.uid.clone(), outcome);
    }
}

/// Takes one launch of the same offering and purpose out of a list.
fn take_twin(launches: &mut Vec<Launch>, launch: &Launch) -> Option<Launch> {
    let is_twin = |it: &Launch| {
        (&it.policy, &it.offering, &it.replaces)
            == (&launch.policy, &launch.offering, &launch.replaces)
    };
    launches.iter().position(is_twin).map(|index| launches.remove(index))
}

impl Nodes {
    /// Reads every inventory and makes the plan that a `run --once` keeps to.
    pub(crate) async fn begin_once(
        &mut self,
        pods: plan::Inputs<'_>,
        policies: Policies<'_>,
        recorder: &Recorder,
    ) {
        if self.reach == Reach::Nothing {
            return;
        }
        // What is over is closed first, as in a preview. That takes a look.
        for _ in 0..2 {
            self.read_inventories().await;
            self.prepare(pods, policies).await;
            self.start_steps(pods, policies, None);
            if let Some(Planned { basis, outcome: Planning::Steps(mut steps), .. }) =
                self.finish_planning().await
            {
                steps.drains.progress.retain(|progress| progress.step == Step::Close);
                steps.drains.launches.retain(|progress| progress.step.is_final());
                self.act(basis, *steps, pods, policies, recorder).await;
            }
        }
        self.read_inventories().await;
        // One more than a preview takes, since no node has been chosen before the first.
        for _ in 0..=ExtenderClient::ROUNDS {
            self.extender_queue.ask(&mut self.plan);
            while self.finished().await.is_some() {}
            self.prepare(pods, policies).await;
            self.start_choosing(pods, policies);
            if let Some(Planned { outcome: Planning::Chosen(plan, _), .. }) =
                self.finish_planning().await
            {
                self.plan = *plan;
            }
            self.choosing.hurry();
            self.hurry();
            if self.plan.questions.is_empty() {
                break;
            }
        }
        self.once = Some(Once::new(self.plan.clone(), self.dry_run, self.api.clock.now()));
    }

    async fn read_inventories(&mut self) {
        while self.requests.finished().await.is_some() {}
        for source in self.requests.inventories.clone().keys() {
            self.requests.refresh(source, super::look::FRESH_FOR / 2);
        }
        while self.requests.finished().await.is_some() {}
    }

    /// Whether there is nothing for a `run --once` to wait for. It does not wait for providers.
    pub(crate) fn has_settled(&mut self) -> bool {
        let Some(once) =
            self.once.as_mut().filter(|_| self.reach > Reach::Nothing && !self.dry_run)
        else {
            return true;
        };
        let blindness = self
            .fleet
            .lost
            .contains(&Part::Nodes)
            .then_some("the view of nodes is missing or stale");
        let ledger = self
            .ledger
            .value()
            .and_then(|it| blindness.or(once.unwritable.as_deref()).map_or(Ok(it), Err));
        let since = once.blind_since.unwrap_or_else(Instant::now);
        once.blind_since = ledger.is_err().then_some(since);
        let ledger = match ledger {
            Ok(ledger) => ledger,
            Err(why)
                if since.elapsed() > PATIENCE
                    || once.is_begun() && once.outcomes.is_empty() && once.launched.is_empty() =>
            {
                let why = why.to_owned();
                once.faults.extend(
                    (once.faults.is_empty() && self.reach == Reach::Everything).then_some(why),
                );
                return true;
            }
            Err(_) => return false,
        };
        let is_anothers = |uid| {
            self.plan.drains.progress.iter().any(|it| it.retirement.uid == uid && it.is_anothers)
        };
        let is_open = |it: &Retirement| match it.stage {
            Stage::Released => it.provider == Provider::Cordon,
            Stage::Releasing if it.is_offered() => false,
            Stage::Overdue | Stage::Drained | Stage::Stalled | Stage::Recovering => false,
            // A node that is to come back is not left cordoned.
            Stage::Rebooting => once.outcomes.contains_key(&it.uid),
            _ => !is_anothers(it.uid.clone()),
        };
        let is_unsent = |it: &Launch| {
            let is_own =
                self.plan.drains.launches.iter().all(|own| own.launch.id != it.id || own.is_own);
            is_own && !it.is_awaited && it.stage == LaunchStage::Requesting
        };
        once.is_begun()
            && !ledger.launches().iter().any(is_unsent)
            && !ledger.retirements().iter().any(is_open)
            && self.requests.is_idle()
            && self.planner.is_empty()
            && self.planned.is_none()
    }
}
