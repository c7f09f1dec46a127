//! Getting the planner the answers that it wants from the scheduler's extenders, in the background.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sexton_core::fit::{Extenders, Subject};
use sexton_core::node::Plan;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::{Answers, Api, ExtenderClient, Objects};

/// Small, so that a drain's question does not wait long behind the others.
const BATCH: usize = 64;
const REST_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// An answer that has not been asked for again in this long is of a pod that no longer matters.
const MEMORY: sexton_core::time::Duration = sexton_core::time::Duration::minutes(10);

pub(super) struct ExtenderQueue {
    extender_client: Arc<ExtenderClient>,
    api: Api,
    task: JoinSet<Answers>,
    /// What has been logged, and has not cleared since.
    failures: Vec<String>,
}

impl ExtenderQueue {
    pub(super) fn new(extender_client: ExtenderClient, api: &Api) -> Self {
        Self {
            extender_client: extender_client.into(),
            api: api.clone(),
            task: JoinSet::new(),
            failures: Vec::new(),
        }
    }

    /// Asks the next of a plan's questions, unless some are being asked.
    pub(super) fn ask(&mut self, plan: &mut Plan) {
        if !self.task.is_empty() {
            return;
        }
        let mut questions = std::mem::take(&mut plan.drains.questions);
        questions.extend(plan.questions.drain(..plan.questions.len().min(BATCH)));
        let mut seen = BTreeSet::new();
        questions.retain(|question| seen.insert(question.subject.clone()));
        if questions.is_empty() {
            return;
        }
        let now = self.api.clock.now();
        let (extender_client, objects) =
            (Arc::clone(&self.extender_client), Objects::Cluster(self.api.clone()));
        self.task.spawn(async move {
            let (count, answers) =
                (questions.len(), extender_client.ask(questions, &objects, now).await);
            if answers.opinions.len() < count {
                sleep(REST_AFTER_FAILURE).await;
            }
            answers
        });
    }

    /// Goes on with a plan that was made before these were answered.
    pub(super) fn ask_on(&mut self, plan: &mut Plan, answered: &BTreeSet<Subject>) {
        for questions in [&mut plan.drains.questions, &mut plan.questions] {
            questions.retain(|question| !answered.contains(&question.subject));
        }
        self.ask(plan);
    }

    /// Waits for the next answers, takes them in and says what they were about. `None` if nothing
    /// has been asked.
    pub(super) async fn finished(
        &mut self,
        extenders: &mut Extenders,
    ) -> Option<BTreeSet<Subject>> {
        let Answers { opinions, failures } = self.task.join_next().await?.ok()?;
        let oldest = self.api.clock.now() - MEMORY;
        extenders.opinions.retain(|_, opinion| opinion.asked > oldest);
        let answered = opinions.iter().map(|(subject, _)| subject.clone()).collect();
        extenders.opinions.extend(opinions);
        for why in failures.iter().filter(|it| !self.failures.contains(it)) {
            tracing::warn!(why, "an extender could not be asked");
        }
        self.failures = failures;
        Some(answered)
    }
}
