//! The loop's side of the resources' statuses.

use serde_json::{Value, json};
use sexton_api::resource::{BudgetStatus, Checked, Kind};
use sexton_core::budget::Target;
use sexton_core::image::ImageLedger;
use sexton_core::pod::policy::PolicyId;
use sexton_core::time::Time;

use super::Controller;
use crate::pace::has_come;

impl Controller {
    pub(super) fn write_statuses(&mut self, now: Time) {
        if self.statuses_age_at.take_if(|at| *at <= now).is_some() {
            self.statuses.touch();
        }
        if has_come(self.statuses.due()) {
            if self.gate.is_idle() && self.dirty.is_empty() {
                self.failures.forget_idle(|policy| self.work_queue.counts(policy));
            }
            // A passing process leaves the status to the one that stays.
            let reports = !self.dry_run && self.once.is_none();
            let statuses = self.resources.in_the_cluster().filter(|it| {
                // One namespace's ledger does not have a budget's numbers.
                reports && (it.identity.kind.is_namespaced() || !self.view.namespace_only)
            });
            let statuses: Vec<_> =
                statuses.filter_map(|it| Some((it, self.status(it, now)?))).collect();
            self.statuses_age_at = statuses.iter().filter_map(|(_, (_, ages))| *ages).min();
            self.statuses
                .write(statuses.into_iter().map(|(checked, (status, _))| (checked, status)));
        }
    }

    /// A policy that is in force says so only while its removals work.
    fn with_failure(
        &self,
        mut status: Value,
        checked: &Checked,
        id: &PolicyId,
        now: Time,
    ) -> Value {
        let is_ready = status["conditions"][0]["status"] == "True";
        if let Some(failure) = self.failures.of(id).filter(|_| is_ready) {
            let earlier: Vec<_> =
                serde_json::from_value(checked.object["status"]["conditions"].clone())
                    .unwrap_or_default();
            status["conditions"] = json!([failure.condition(checked.generation(), &earlier, now)]);
        }
        status
    }

    /// The status that a resource should have, and when time alone changes it.
    pub(super) fn status(&self, checked: &Checked, now: Time) -> Option<(Value, Option<Time>)> {
        if checked.identity.kind == Kind::ImagePolicy {
            return self.image_status(checked, now).map(|it| (json!(it), it.next_run));
        }
        if checked.identity.kind == Kind::NodePolicy {
            let (status, id) = (
                self.node_status(checked, now)?,
                PolicyId::of_a_node_policy(checked.identity.name.clone()),
            );
            return Some((self.with_failure(status, checked, &id, now), None));
        }
        let Some(budget) = self.resources.rule_names.budget(checked) else {
            let status = json!(self.resources.policy_status(checked, &self.work_queue, now));
            return Some((
                self.with_failure(status, checked, &checked.identity.policy_id(), now),
                None,
            ));
        };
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
        let ages = budget.memory().map(|_| now + sexton_core::time::Duration::seconds(10));
        Some((json!(status), status.next_change.into_iter().chain(ages).min()))
    }
}
