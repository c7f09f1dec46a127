//! Planning on another thread, so that no pod's deadline, watch or Lease waits for it.
//!
//! Choosing nodes can take seconds. So a choice is followed by a short plan on a new copy of the
//! cluster, which judges the chosen nodes again and gives each drain its next step. Only that one
//! is acted on, and only if the ledger, the policies, the budgets and the pause have not changed
//! meanwhile, and no window has opened or closed. One plan is made at a time, and the replies to
//! requests wait for its end.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use sexton_core::fit::Part;
use sexton_core::model::{Coverage, Node, Resource};
use sexton_core::node::{
    self, Choice, Drains, NodeClocks, NodePolicy, OwnedInputs, Plan, Retirement,
};
use sexton_core::pod::plan;
use sexton_core::text::Text;
use tokio::time::Instant;

use super::{Nodes, Reach};
use crate::pace::{has_come, instant_of};
use crate::record::Recorder;
use crate::state::ledger_store::Basis;

const LEAST_REST_AFTER_CHOOSING: Duration = Duration::from_millis(500);
const LEAST_REST_AFTER_STEPS: Duration = Duration::from_millis(100);
/// Work rests for this many times as long as it took, which bounds its share of a core.
pub(super) const REST_PER_COST: u32 = 10;

pub(super) type Policies<'a> = Option<&'a [Arc<NodePolicy>]>;

pub(super) struct Planned {
    pub(super) basis: Basis,
    took: Duration,
    pub(super) outcome: Outcome,
}

pub(super) enum Outcome {
    /// With the nodes' clocks, if it reviewed them.
    Chosen(Box<Plan>, Option<NodeClocks>),
    Steps(Box<Steps>),
}

pub(super) struct Steps {
    pub(super) drains: Drains,
    /// What is left of the choice that came before, if one did.
    pub(super) choice: Option<Choice>,
    /// As they were planned on.
    pub(super) nodes: BTreeMap<Text, Arc<Node>>,
    /// For each node that has had a fresh look, whether the plan had all that this saw.
    pub(super) proven: HashMap<Text, bool>,
}

impl Nodes {
    /// Takes up a plan that has ended, or begins one that is due. Returns whether that may have
    /// changed a verdict or a drain.
    pub(crate) async fn tend(
        &mut self,
        pods: plan::Inputs<'_>,
        policies: Policies<'_>,
        recorder: &Recorder,
    ) -> bool {
        if self.reach == Reach::Nothing {
            return false;
        }
        if self.ledger.resume_if_rested() {
            self.hurry();
        }
        if has_come(self.clock_store.due()) {
            self.clock_store.save();
        }
        let Some(Planned { basis, outcome, .. }) = self.planned.take() else {
            let chooses = has_come(self.choosing.due());
            if self.planner.is_empty() && (chooses || has_come(self.stepping.due())) {
                self.record_answers(recorder).await;
                self.prepare(pods, policies).await;
                if chooses {
                    self.start_choosing(pods, policies)
                } else {
                    self.start_steps(pods, policies, None)
                }
            }
            return self.planner.is_empty()
                && has_come(self.reviewing.due())
                && self.review(pods, policies, recorder);
        };
        match outcome {
            _ if !self.ledger.stands(&basis) => self.hurry(),
            Outcome::Steps(steps) if steps.drains.is_outdated_at(self.api.clock.now()) => {
                self.hurry()
            }
            Outcome::Chosen(plan, _) => {
                let (choice, drains) =
                    (Choice::of(&plan, basis.stamp.at), std::mem::take(&mut self.plan.drains));
                self.plan = Plan { drains, ..*plan };
                self.report(recorder, choice.at);
                self.await_the_next_review();
                // If the choice comes to nothing, no other change may call for the next.
                if !(self.dry_run || choice.removals.is_empty() && choice.launches.is_empty()) {
                    self.choosing.touch();
                }
                self.start_steps(pods, policies, Some(choice));
            }
            Outcome::Steps(steps) => {
                let is_idle = |it: &Drains| it.progress.is_empty() && it.launches.is_empty();
                let has_news = steps.choice.is_some()
                    || !is_idle(&steps.drains)
                    || !is_idle(&self.plan.drains);
                self.act(basis, *steps, pods, policies, recorder).await;
                return has_news || !self.removed.is_empty();
            }
        }
        true
    }

    pub(super) fn is_current(&self, pods: plan::Inputs<'_>) -> bool {
        pods.cluster.coverage(Resource::Pods) == Coverage::Current
            && !self.fleet.lost.contains(&Part::Nodes)
    }

    /// Brings what only this process keeps up to date.
    pub(super) async fn prepare(&mut self, pods: plan::Inputs<'_>, policies: Policies<'_>) {
        let (now, is_current) = (self.api.clock.now(), self.is_current(pods));
        self.requests.providers.follow(&self.fleet, policies.unwrap_or_default());
        self.reads_clocks =
            policies.into_iter().flatten().any(|it| it.reads_clocks() && !it.suspend);
        if self.reads_clocks {
            self.clock_store.load(now).await;
        }
        if let Some(mut ledger) =
            self.ledger.value().ok().filter(|_| self.dry_run && is_current).cloned()
        {
            ledger.settle(&self.fleet, now);
            ledger.settle_launches(&self.plan.drains.launches, now);
            // It changes only this process's copy, and cannot fail.
            let _ = self.ledger.commit(self.ledger.basis(now), ledger).await;
        }
    }

    pub(super) fn start_choosing(&mut self, pods: plan::Inputs<'_>, policies: Policies<'_>) {
        self.choosing.begin();
        self.clock_store.disturbed.clear();
        self.touched = node::Touched::default();
        let reviews = self.reads_clocks && self.is_current(pods);
        self.start(pods, policies, move |mut copy| {
            if reviews {
                copy.clocks.review(&copy.fleet, &copy.cluster, copy.now);
            }
            Outcome::Chosen(node::plan(copy.inputs()).into(), reviews.then_some(copy.clocks))
        });
    }

    pub(super) fn start_steps(
        &mut self,
        pods: plan::Inputs<'_>,
        policies: Policies<'_>,
        mut choice: Option<Choice>,
    ) {
        let is_proven = |it: &Retirement| {
            let look = self.requests.looks.get(&it.node).filter(|look| look.is_fresh())?;
            Some((it.node.clone(), look.is_in(it, &self.fleet, pods.cluster)))
        };
        let proven = self.retirements().iter().filter_map(is_proven).collect();
        self.stepping.begin();
        self.start(pods, policies, |copy| {
            if let Some(choice) = &mut choice {
                choice.confirm(copy.inputs());
            }
            Outcome::Steps(Box::new(Steps {
                drains: node::progress(copy.inputs()),
                choice,
                nodes: copy.fleet.nodes,
                proven,
            }))
        });
    }

    fn start(
        &mut self,
        pods: plan::Inputs<'_>,
        policies: Policies<'_>,
        work: impl FnOnce(OwnedInputs) -> Outcome + Send + 'static,
    ) {
        let (began, now) = (Instant::now(), self.api.clock.now());
        let (basis, copy) =
            (self.ledger.basis(now), self.inputs(plan::Inputs { now, ..pods }, policies).into());
        self.api.background.spawn(&mut self.planner, move || Planned {
            outcome: work(copy),
            took: began.elapsed(),
            basis,
        });
    }

    /// Waits for the plan in progress. `None` if there is none.
    pub(super) async fn finish_planning(&mut self) -> Option<Planned> {
        let joined = self.planner.join_next().await?;
        let mut planned =
            joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let (now, rest) = (self.api.clock.now(), planned.took * REST_PER_COST);

        match &mut planned.outcome {
            Outcome::Chosen(_, reviewed) => {
                if let Some(reviewed) = reviewed.take() {
                    self.clock_store.adopt(reviewed);
                }
                tracing::debug!(seconds = planned.took.as_secs_f64(), "planned nodes");
                self.choosing.rest(rest.max(LEAST_REST_AFTER_CHOOSING));
            }
            Outcome::Steps(steps) => {
                self.stepping.rest(rest.max(LEAST_REST_AFTER_STEPS));
                self.stepping.want_at(steps.drains.next_change.map(|it| instant_of(it, now)));
            }
        }
        Some(planned)
    }
}
