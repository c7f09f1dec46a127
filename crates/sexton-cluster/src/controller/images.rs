//! The loop's side of image runs.

use sexton_api::resource::{Checked, ImagePolicyStatus, LastRun, Readiness};
use sexton_core::budget::Target;
use sexton_core::image::Phase;
use sexton_core::time::Time;

use super::Controller;
use super::topic::Topic;
use crate::pace::has_come;
use crate::reconcile::images::Policies;
use crate::record::News;

impl Controller {
    /// Starts watching what image runs need, once there is a policy for them.
    pub(super) fn follow_image_policies(&mut self) {
        self.images.touch();
        let Some(policies) = self.resources.image_policies() else { return };
        if let Some(why) = self.ignores_images {
            if let Some(first) = policies.first() {
                tracing::warn!(
                    resource = first.identity.to_string(),
                    why,
                    "image policies are not run"
                );
            }
            return;
        }
        let has_policies = !policies.is_empty();
        for checked in &policies {
            if let Readiness::Unable(error) = self.images.readiness(checked) {
                tracing::error!(resource = checked.identity.to_string(), error, "policy stopped");
            }
        }
        let memory = policies.iter().filter_map(|it| it.image_policy()?.longest_idle()).max();
        // A single run would only leave a record that says it has just begun.
        self.images.usage.remember(memory.filter(|_| !self.is_single_run), self.api.clock.now());
        if has_policies {
            self.wake_images();
        }
    }

    pub(super) fn wake_images(&mut self) {
        if self.images.wake() {
            for topic in [Topic::WholeNodes, Topic::WorkerJobs, Topic::WorkerPods] {
                self.feeds.start(topic);
            }
        }
    }

    pub(super) fn tend_images(&mut self, now: Time) {
        if has_come(self.images.due(&self.cache.cluster, now)) {
            let policies = match self.resources.image_policies().filter(|_| self.files.is_some()) {
                Some(policies) => Policies::Files(policies.into_iter().cloned().collect()),
                None => Policies::Cluster,
            };
            let (budgets, pause) = (self.resources.budgets(), self.gate.pod_ledger.pause());
            self.images.start_round(policies, budgets, pause, &self.cache.cluster);
        }
    }

    pub(super) fn record_images(&mut self, news: &[News]) {
        for news in news {
            self.recorder.image_news(news);
        }
        self.statuses.touch();
    }

    pub(super) fn image_status(&self, checked: &Checked, now: Time) -> Option<ImagePolicyStatus> {
        let last_run = self.images.last_run(&checked.identity.name);
        let status =
            ImagePolicyStatus::new(checked, &self.images.readiness(checked), last_run, now);
        // The status is for the controller that runs the policy to write.
        self.ignores_images.is_none().then_some(status)
    }

    /// For `run --once`, each image policy's run, and why any policy had none.
    pub(super) fn image_outcomes(&self) -> (Vec<LastRun>, Vec<String>) {
        let (runs, mut faults) = (self.images.runs_by_hand(), Vec::new());
        let policies = self.resources.image_policies().filter(|_| self.images.is_awake());
        for checked in policies.into_iter().flatten() {
            if let Readiness::Unable(why) = self.images.readiness(checked) {
                faults.push(format!("{}: {why}", checked.identity));
            }
        }
        // A closed budget is as it should be. One that is broken is not.
        let budgets = self
            .resources
            .budgets()
            .map(|all| all.iter().filter(|it| it.targets(Target::ImageRuns)));
        if budgets.is_none_or(|mut all| all.any(|budget| budget.invalid.is_some())) {
            let held = runs.iter().filter(|run| run.phase == Phase::Running);
            faults.extend(held.map(|run| format!("{} is {}", run.name, run.message)));
        }
        (runs, faults)
    }
}
