//! The loop's side of the resources' statuses.

use std::time::Duration;

use serde_json::{Value, json};
use sexton_api::resource::{BudgetStatus, Checked, Kind, NotifierStatus, Readiness, Resource};
use sexton_core::budget::Target;
use sexton_core::image::ImageLedger;
use sexton_core::pod::policy::Action;
use sexton_core::time::Time;
use tokio::time::Instant;

use super::Controller;
use super::rights::Work;
use crate::pace::has_come;

/// For one turn of the loop, so that no deadline waits for hundreds of statuses.
const LONGEST_WORK: Duration = Duration::from_millis(5);

/// How far the working out of all statuses has got.
pub(super) struct StatusRound {
    done: usize,
    /// When time alone first changes one of them.
    ages: Option<Time>,
    took: Duration,
}

impl Controller {
    /// A passing process leaves them to the one that stays.
    pub(super) fn reports_statuses(&self) -> bool {
        !self.dry_run && !self.is_single_run
    }

    /// Whether it runs the cluster's own policies, in all namespaces and for good.
    pub(super) fn is_the_clusters_own(&self) -> bool {
        self.files.is_none() && self.view.namespace.is_none() && self.reports_statuses()
    }

    pub(super) fn write_statuses(&mut self, now: Time) {
        if self.statuses_age_at.take_if(|at| *at <= now).is_some()
            || self.recorder.notifications.take_news()
        {
            self.statuses.touch();
        }
        if self.status_round.is_none() && has_come(self.statuses.due()) {
            self.begin_statuses(now);
        }
        self.work_out_statuses(now, LONGEST_WORK);
    }

    pub(super) fn write_statuses_now(&mut self, now: Time) {
        self.begin_statuses(now);
        self.work_out_statuses(now, Duration::MAX);
    }

    fn begin_statuses(&mut self, now: Time) {
        if self.gate.is_idle() && self.dirty.is_empty() {
            self.failures.forget_idle(|policy| self.work_queue.counts(policy));
        }
        self.statuses.begin();
        self.reports.touch();
        if self.reports_statuses() {
            let began = Instant::now();
            self.review_advice(now);
            let ages = self.review_finishes(now).into_iter().chain(self.advices.next_look()).min();
            self.status_round = Some(StatusRound { done: 0, ages, took: began.elapsed() });
        }
    }

    /// Goes on with the round for about so long. A resource that comes or goes meanwhile calls for another.
    fn work_out_statuses(&mut self, now: Time, longest: Duration) {
        let Some(mut round) = self.status_round.take() else { return };
        // One namespace's ledger does not have a budget's numbers.
        let own = self
            .resources
            .in_the_cluster()
            .filter(|it| it.identity.kind.is_namespaced() || !self.view.namespace_only);
        // Others go by those readings of alerts, so only one process may write them.
        let is_the_clusters_own = self.is_the_clusters_own();
        let own =
            own.filter(|it| is_the_clusters_own || it.object["spec"]["closedWhile"].is_null());
        let (began, mut own) = (Instant::now(), own.skip(round.done).peekable());
        while let Some(checked) = own.next_if(|_| began.elapsed() < longest) {
            round.done += 1;
            if let Some((status, ages)) = self.status(checked, now) {
                self.statuses.add(checked, &status);
                round.ages = round.ages.into_iter().chain(ages).min();
            }
        }
        round.took += began.elapsed();
        if own.peek().is_some() {
            self.status_round = Some(round);
        } else {
            self.statuses_age_at = round.ages;
            self.statuses.write(round.took);
        }
    }

    /// What keeps a policy that is not a dry run from removing anything.
    fn obstacle(&self, checked: &Checked) -> Option<String> {
        let ledger = &self.gate.pod_ledger;
        let mut faults = vec![ledger.pause().err()];
        let mut work = vec![Work::Pods, Work::Obedience];
        match checked.resource.as_ref()? {
            Resource::PodPolicy(policy) => {
                faults.push(ledger.ledger().err().filter(|_| policy.may_take_live_pods()));
                work.extend((policy.action == Action::Restart).then_some(Work::Restarts));
            }
            Resource::NodePolicy(_) => {
                faults.extend([ledger.ledger().err(), self.node_ledger_fault()])
            }
            _ => work.clear(),
        }
        let fault = faults
            .into_iter()
            .flatten()
            .next()
            .map(|why| format!("the controller cannot use its ledger: {why}"));
        work.into_iter().find_map(|it| self.rights.lack(it)).or(fault)
    }

    /// A policy is said to be in force only while it can do its work.
    fn amended(&self, mut status: Value, checked: &Checked, now: Time) -> Value {
        if status["conditions"][0]["status"] != "True" {
            return status;
        }
        let id = checked.identity.policy_id();
        let is_live = checked.object["spec"]["dryRun"] != true;
        let pause =
            self.gate.pod_ledger.pause().ok().flatten().filter(|it| is_live && it.holds_at(now));
        let failure = self.failures.of(&id).filter(|_| checked.identity.kind != Kind::ImagePolicy);
        let advice = self.advices.on(checked);
        let mistake = || {
            let message = checked
                .warnings()
                .next()
                .or(advice.filter(|it| it.is_a_likely_mistake).map(|it| it.message.clone()));
            message
                .filter(|_| status["conditions"][0]["reason"] != "Warning")
                .map(Readiness::Warning)
        };
        let readiness = (self.is_stopping.then_some(Readiness::Stopped))
            .or_else(|| self.obstacle(checked).filter(|_| is_live).map(Readiness::Unable))
            .or_else(|| pause.map(|it| Readiness::Paused(it.to_string())))
            .or_else(|| failure.cloned())
            .or_else(mistake);
        if let Some(readiness) = readiness {
            status["conditions"][0] = json!(readiness.condition(
                checked.generation(),
                checked.condition().as_slice(),
                now
            ));
        } else if let Some((advice, Value::String(message))) =
            advice.zip(status.pointer_mut("/conditions/0/message"))
        {
            *message = format!("{message}; {}", advice.message);
        }
        status
    }

    fn notifier_status(&self, checked: &Checked, now: Time) -> Option<NotifierStatus> {
        let (readiness, last_sent) = match checked.notifier() {
            None => (Readiness::invalid(checked), None),
            Some(it) if it.suspend => (Readiness::Suspended, None),
            Some(_) if self.is_stopping => (Readiness::Stopped, None),
            Some(it) => self.recorder.notifications.state(&it.name)?,
        };
        let (generation, earlier) = (checked.generation(), NotifierStatus::of(checked));
        Some(NotifierStatus {
            observed_generation: generation,
            conditions: vec![readiness.condition(generation, &earlier.conditions, now)],
            last_sent_time: last_sent.max(earlier.last_sent_time),
        })
    }

    fn pod_policy_status(&self, checked: &Checked, now: Time) -> Value {
        let mut status = self.resources.policy_status(checked, &self.work_queue, now);
        // A refusal by a PodDisruptionBudget or an operator is only a wait.
        if !matches!(self.failures.of(&checked.identity.policy_id()), Some(Readiness::Failing(_))) {
            status.pods.deferred += std::mem::take(&mut status.pods.failing);
        }
        json!(status)
    }

    /// The status that a resource should have, and when time alone changes it.
    pub(super) fn status(&self, checked: &Checked, now: Time) -> Option<(Value, Option<Time>)> {
        let Some(budget) = self.resources.budget(checked) else {
            let (status, ages) = match checked.identity.kind {
                Kind::Notifier => {
                    return self.notifier_status(checked, now).map(|it| (json!(it), None));
                }
                Kind::ImagePolicy => {
                    self.image_status(checked, now).map(|it| (json!(it), it.next_run))?
                }
                Kind::NodePolicy => (self.node_status(checked, now)?, None),
                Kind::Maintenance => (self.maintenance_status(checked, now)?, None),
                _ => (self.pod_policy_status(checked, now), None),
            };
            return Some((self.amended(status, checked, now), ages));
        };
        self.resources.budgets()?;
        // A budget's numbers are its ledger's.

        let inputs = self.inputs(now);
        let status = if budget.target == Some(Target::ImageRuns) {
            // With no image policy it reads no ledger, and defers to a controller that does.
            let is_idle = !self.images.is_awake() && !BudgetStatus::shows_spending(checked);
            let nothing = is_idle.then(ImageLedger::default);
            BudgetStatus::for_image_runs(
                checked,
                &budget,
                self.images.ledger().or(nothing.as_ref())?,
                inputs,
            )
        } else if budget.target == Some(Target::Nodes) {
            self.node_budget_status(checked, &budget, now)?
        } else {
            inputs.ledger.is_ok().then(|| BudgetStatus::new(checked, &budget, inputs))?
        };
        // What a rate counts runs out by itself.
        let ages = budget
            .memory()
            .filter(|_| status.has_spent())
            .map(|_| now + sexton_core::time::Duration::seconds(10));
        Some((
            json!(status),
            status.next_change.into_iter().chain(ages).chain(status.alerts_age()).min(),
        ))
    }
}
