//! `run --once` for nodes: the plan that it began with, and what came of each drain.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use sexton_core::model::Node;
use sexton_core::node::{Decision, Part, Plan, Provider, Retirement, Stage, Step, Verdict};
use sexton_core::plan;
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::time::Instant;

use super::round::Policies;
use super::{Nodes, Reach};
use crate::Outcome;
use crate::record::Recorder;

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
    /// Why the latest write of the ledger failed, if it did.
    pub(super) unwritable: Option<String>,
    blind_since: Option<Instant>,
}

impl Once {
    fn new(plan: Plan, dry_run: bool) -> Self {
        let (outcomes, faults, waiting) = Default::default();
        let mut once = Self {
            plan: Plan::default(),
            outcomes,
            faults,
            waiting,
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
            once.note_fault(decision, crate::now());
        }
        Self { plan, ..once }
    }

    fn note_fault(&mut self, Decision { judgement, .. }: &Decision, now: Time) {
        if matches!(
            judgement.verdict.reason(),
            "InvalidBudget" | "LedgerUnavailable" | "MissingData"
        ) {
            let fault = judgement.message(now);
            self.faults.extend((!self.faults.contains(&fault)).then_some(fault));
        }
    }

    pub(super) fn awaits(&self, node: &Node) -> bool {
        self.waiting.contains(&node.uid)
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
        for uid in self.waiting.clone() {
            let decision = fresh.decisions.iter().find(|it| it.node.uid == uid);
            if !decision.is_some_and(Decision::removes) {
                if let Some(decision) = decision {
                    self.note_fault(decision, now);
                }
                let why = decision
                    .map_or("it is gone, or no longer due".into(), |it| it.judgement.message(now));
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
            None if earlier.stage <= Stage::Releasing => Outcome::Gone,
            Some(it) if it.stage == earlier.stage => return,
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

impl Nodes {
    /// Reads every inventory and makes the plan that a `run --once` keeps to.
    pub(crate) async fn begin_once(
        &mut self,
        pods: plan::Inputs<'_>,
        policies: Policies<'_>,
        recorder: &Recorder,
    ) {
        // The slots of nodes that have gone are freed first, as in a preview. That takes a look.
        for _ in 0..if self.dry_run { 0 } else { 2 } {
            while self.errands.finished().await.is_some() {}
            let now = self.replan(pods, policies, false).await;
            self.plan.drains.progress.retain(|progress| progress.step == Step::Close);
            self.act(plan::Inputs { now, ..pods }, None, recorder).await;
        }
        for source in self.errands.inventories.clone().keys() {
            self.errands.refresh(source, Duration::ZERO);
        }
        while self.errands.finished().await.is_some() {}
        if self.reach > Reach::Nothing {
            self.replan(pods, policies, true).await;
            self.choosing.hurry();
        }
        self.once = Some(Once::new(self.plan.clone(), self.dry_run));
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
                    || once.waiting.is_empty() && once.outcomes.is_empty() =>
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
            Stage::Overdue => false,
            _ => !is_anothers(it.uid.clone()),
        };
        once.waiting.is_empty()
            && !ledger.retirements().iter().any(is_open)
            && self.errands.is_idle()
    }
}
