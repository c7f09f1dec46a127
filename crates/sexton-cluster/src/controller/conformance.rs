//! `sexton check-provider`: the controller's own loop, for one node at a time, with each accepted call made again.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;
use sexton_api::resource::{Checked, Resource, revision};
use sexton_core::amount::count;
use sexton_core::model::Node;
use sexton_core::node::{
    Answer, Exercise, Launch, LaunchStage, NodeLedger, NodePolicy, Retirement, Stage,
};
use sexton_core::text::Text;
use sexton_core::verdict::VerdictKind;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::rights::Work;
use super::{Controller, Options, Policies, RunError, STOP_DEADLINE};
use crate::Api;
use crate::gate::{Accepted, Variation};

/// A provider is read only once a node is due, so the first plans hold any node.
const BLOCKED_FOR: Duration = Duration::from_secs(10);
const UNDOING_LIMIT: Duration = Duration::from_secs(30);

pub struct ProviderCheck {
    pub policy: Checked,
    pub budgets: Vec<Checked>,
    /// The node that the first exercise takes.
    pub node: Arc<Node>,
    /// How long each exercise may take.
    pub timeout: Duration,
    /// How long the pool is watched after each, for what a repeat may have set off.
    pub quiet: Duration,
}

#[derive(Debug, Clone, Serialize)]
pub struct CheckResult {
    pub exercise: Exercise,
    pub node: Text,
    pub check: &'static str,
    /// Without one it has passed.
    pub failure: Option<String>,
}

/// By UID.
type Pool = BTreeMap<Text, Arc<Node>>;

/// One exercise, and what has been seen of it.
struct Run<'a> {
    controller: &'a mut Controller,
    exercise: Exercise,
    node: Arc<Node>,
    policy: Arc<NodePolicy>,
    before: Pool,
    launch: Option<Launch>,
    accepted: Vec<Accepted>,
    /// The first answer to a repeat that was no success.
    refusal: Option<String>,
}

/// Tells of each result, and ends with the first exercise that has a failure. Returns whether it was stopped.
pub async fn check_provider(
    api: &Api,
    options: Options,
    check: &ProviderCheck,
    stop: impl Future<Output = ()>,
    mut tell: impl FnMut(CheckResult),
) -> Result<bool, RunError> {
    let Some(own) = check.policy.node_policy() else { return Ok(false) };
    let idle = NodePolicy { suspend: true, ..NodePolicy::clone(own) };
    let policies = Policies::Files(watch::channel(check.resources(idle.clone().into())).1);
    let mut stop = pin!(stop);
    let mut controller = tokio::select! {
        started = Controller::start(api, Options { policies, ..options }, None) => started?,
        () = &mut stop => return Ok(true),
    };
    if let Some(missing) = controller.rights.missing(&[Work::Pods, Work::Drains]) {
        return Err(RunError::Forbidden(missing));
    }
    controller.nodes.accepted = Some(Vec::new());
    let (mut next, mut is_stopped) = (Some(Arc::clone(&check.node)), false);
    for exercise in Exercise::all_of(own) {
        let Some(node) = next.take() else { break };
        let mut run = Run::begin(&mut controller, check, (exercise, own), node);
        let failure = run.retire(check.timeout, stop.as_mut()).await;
        let Some(failure) = failure else {
            is_stopped = true;
            break;
        };
        let mut results = vec![run.result("it takes the node", failure.err())];
        if results[0].failure.is_none() {
            results.extend(run.repeat_late().await);
            is_stopped = run.watch(check.quiet, stop.as_mut()).await.is_none();
            results.extend(run.judge_the_pool().into_iter().filter(|_| !is_stopped));
        }
        next = run
            .newcomers()
            .pop()
            .filter(|_| !is_stopped && results.iter().all(|it| it.failure.is_none()));
        results.into_iter().for_each(&mut tell);
    }
    controller.put_in_force(check.resources(idle.into()));
    // What is left then is on record, for the next run to undo.
    let _ = timeout(UNDOING_LIMIT, controller.undo(own)).await;
    let _ = timeout(STOP_DEADLINE, controller.wind_down()).await;
    controller.recorder.close().await;
    Ok(is_stopped)
}

impl ProviderCheck {
    fn resources(&self, policy: Arc<NodePolicy>) -> Vec<Checked> {
        let mut checked = self.policy.clone();
        // A change is told by the spec.
        checked.object["spec"]["revision"] = json!(policy.revision);
        checked.resource = Some(Resource::NodePolicy(policy));
        self.budgets.iter().cloned().chain([checked]).collect()
    }
}

impl Controller {
    fn put_in_force(&mut self, resources: Vec<Checked>) {
        self.resources.take_files(resources);
        self.api.freshness.outdate();
        self.follow_policies(true);
    }

    fn node_ledger(&self) -> Option<&NodeLedger> {
        self.node_inputs(self.now()).ledger.ok()
    }

    fn pool_of(&self, policy: &NodePolicy) -> Pool {
        let members = self.nodes.fleet.nodes.values().filter(|it| policy.exclusion(it).is_none());
        members.map(|it| (it.uid.clone(), Arc::clone(it))).collect()
    }

    async fn undo(&mut self, policy: &NodePolicy) {
        let is_open = |it: &Retirement| {
            policy.has_begun(it) && (it.stage.is_underway() || it.stage.is_back())
        };
        while self.node_ledger().is_none_or(|it| it.retirements().iter().any(is_open)) {
            self.turn().await;
            self.wait().await;
        }
    }
}

impl<'a> Run<'a> {
    fn begin(
        controller: &'a mut Controller,
        check: &ProviderCheck,
        (exercise, own): (Exercise, &NodePolicy),
        node: Arc<Node>,
    ) -> Self {
        let before = controller.pool_of(own);
        // No back-off of an earlier run holds this one.
        let revision = revision(&json!([controller.now(), exercise]));
        let policy = Arc::new(exercise.policy(own, &node, count(before.keys()), revision));
        controller.put_in_force(check.resources(Arc::clone(&policy)));
        Self {
            controller,
            exercise,
            node,
            policy,
            before,
            launch: None,
            accepted: Vec::new(),
            refusal: None,
        }
    }

    fn result(&self, check: &'static str, failure: Option<String>) -> CheckResult {
        CheckResult { exercise: self.exercise, node: self.node.meta.name.clone(), check, failure }
    }

    fn newcomers(&self) -> Vec<Arc<Node>> {
        self.controller
            .pool_of(&self.policy)
            .into_values()
            .filter(|it| !self.before.contains_key(&it.uid))
            .collect()
    }

    /// One turn of the controller's, and the wait for the next. `None` if it is told to stop.
    async fn turn(&mut self, stop: impl Future<Output = ()>) -> Option<()> {
        self.controller.turn().await;
        for accepted in self.controller.nodes.accepted.replace(Vec::new()).unwrap_or_default() {
            let answer = self.controller.nodes.providers().repeat(&accepted).await;
            self.refusal = self.refusal.take().or(complaint(&answer));
            self.accepted.push(accepted);
        }
        tokio::select! {
            () = stop => None,
            () = self.controller.wait() => Some(()),
        }
    }

    /// Runs until the node is gone and what is to come has come, or that fails. `None` if it is told to stop.
    async fn retire(
        &mut self,
        limit: Duration,
        mut stop: impl Future<Output = ()> + Unpin,
    ) -> Option<Result<(), String>> {
        let (began, mut blocked_since) = (Instant::now(), None);
        loop {
            self.turn(&mut stop).await?;
            let (controller, uid) = (&*self.controller, &self.node.uid);
            let Some(ledger) = controller.node_ledger() else {
                if began.elapsed() > limit {
                    return Some(Err("the node ledger cannot be used".into()));
                }
                continue;
            };
            let retirement = ledger.retirements().iter().find(|it| it.uid == *uid);
            let launch = ledger
                .launches()
                .iter()
                .find(|it| !it.is_awaited && it.replaces.contains(&self.node.meta.name));
            self.launch = launch.cloned().or(self.launch.take());
            let decision = controller.nodes.plan.decisions.iter().find(|it| it.node.uid == *uid);
            let is_blocked =
                decision.is_some_and(|it| it.judgement.verdict.kind() == VerdictKind::Block);
            blocked_since = is_blocked.then(|| blocked_since.unwrap_or_else(Instant::now));
            let is_gone =
                retirement.is_none() && !controller.pool_of(&self.policy).contains_key(uid);
            let has_come = launch.is_none()
                && (!self.exercise.makes_a_node() || self.newcomers().iter().any(|it| it.is_ready));
            if let Some(it) =
                retirement.filter(|it| matches!(it.stage, Stage::Undoing | Stage::Overdue))
            {
                let failed = self
                    .launch
                    .as_ref()
                    .filter(|it| it.stage != LaunchStage::Ready && !it.note.is_empty());
                return Some(Err(
                    failed.map_or(it.note.to_string(), |own| format!("{}: {}", it.note, own.note))
                ));
            } else if is_gone && has_come {
                return Some(Ok(()));
            } else if began.elapsed() > limit
                || blocked_since.is_some_and(|it| it.elapsed() > BLOCKED_FOR)
            {
                let why =
                    decision.filter(|_| !is_gone).map(|it| it.judgement.message(controller.now()));
                return Some(Err(why.unwrap_or(
                    if is_gone {
                        "no node has come in its place"
                    } else {
                        "it is not in the policy's pool"
                    }
                    .into(),
                )));
            }
        }
    }

    async fn watch(
        &mut self,
        length: Duration,
        mut stop: impl Future<Output = ()> + Unpin,
    ) -> Option<()> {
        let began = Instant::now();
        while began.elapsed() < length {
            self.turn(&mut stop).await?;
        }
        Some(())
    }

    /// A repeat can come when the node is long gone.
    async fn repeat_late(&self) -> Vec<CheckResult> {
        let (providers, mut refusal, mut results) =
            (self.controller.nodes.providers(), self.refusal.clone(), Vec::new());
        for accepted in self.accepted.iter().filter(|it| it.holds_for_good()) {
            refusal = refusal.or(complaint(&providers.repeat(accepted).await));
            if let Some(answer) = providers.vary(accepted, Variation::OfAnUnknownLaunch).await {
                results.push(
                    self.result(
                        "it accepts the cancelling of an unknown launch",
                        complaint(&answer),
                    ),
                );
            }
            if let Some(answer) = providers.vary(accepted, Variation::WithoutTheToken).await {
                let failure = (answer == Answer::Taken).then(|| "it answered with success".into());
                results.push(self.result("it refuses a request without its token", failure));
            }
        }
        results.extend(
            (!self.accepted.is_empty())
                .then(|| self.result("it accepts each repeat of a request", refusal)),
        );
        results
    }

    fn judge_the_pool(&self) -> Vec<CheckResult> {
        let (pool, newcomers) = (self.controller.pool_of(&self.policy), self.newcomers());
        let names = |nodes: &[Arc<Node>]| {
            nodes.iter().map(|it| it.meta.name.as_str()).collect::<Vec<_>>().join(", ")
        };
        let lost = self
            .before
            .values()
            .filter(|it| it.uid != self.node.uid && !pool.contains_key(&it.uid));
        let lost: Vec<_> = lost.cloned().collect();
        let (wanted, check) = if self.exercise.makes_a_node() {
            (1, "it adds exactly one node")
        } else {
            (0, "it adds no node")
        };
        let excess = (newcomers.len() != wanted)
            .then(|| format!("the pool's new nodes are [{}]", names(&newcomers)));
        let mut results = vec![
            self.result(
                "it takes no other node",
                (!lost.is_empty()).then(|| format!("{} went too", names(&lost))),
            ),
            self.result(check, excess),
        ];
        if let Some((launch, node)) = self.launch.as_ref().zip(newcomers.first()) {
            results.push(self.result(
                "the new node is as it was offered",
                launch.broken_promise(&self.policy.provider, node),
            ));
        }
        results
    }
}

fn complaint(answer: &Answer) -> Option<String> {
    (*answer != Answer::Taken).then(|| {
        answer.failure().unwrap_or("it does not know the request for one that it has had").into()
    })
}
