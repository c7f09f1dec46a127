//! One round: plan, record what is next, and then do it.

use std::sync::Arc;
use std::time::Duration;

use sexton_core::fit::Part;
use sexton_core::model::{Coverage, Node, Resource, marks};
use sexton_core::node::{
    self, Decision, LaunchProgress, NodeLedger, NodePolicy, Planner, Progress, Retirement, Stage,
    Step, Verdict,
};
use sexton_core::pod::plan;
use sexton_core::time::Time;
use tokio::time::Instant;

use super::{Nodes, Reach};
use crate::gate::marking::Marking;
use crate::gate::{Order, Permit};
use crate::record::Recorder;

/// Providers are not watched. They are read this often while a node that is due waits for one.
const INVENTORY_PACE: Duration = Duration::from_secs(30);
/// The same while a node that is drained does.
const INVENTORY_PACE_FOR_A_HAND_OVER: Duration = Duration::from_secs(2);
/// The same while a machine starts, which takes minutes.
const INVENTORY_PACE_FOR_A_LAUNCH: Duration = Duration::from_secs(5);

/// How many requests at once are kept from what is only tidying.
const KEPT_FROM_TIDYING: usize = 8;

pub(super) type Policies<'a> = Option<&'a [Arc<NodePolicy>]>;

impl Nodes {
    /// Does what is due. Returns whether it planned.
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
        if self.clock_store.due().is_some_and(|at| at <= Instant::now()) {
            self.clock_store.save(self.fleet.nodes.len()).await;
        }
        let chooses = self.choosing.is_due();
        if !chooses && !self.draining.is_due() {
            return false;
        }
        self.record_answers(recorder).await;
        let now = self.replan(pods, policies, chooses).await;
        if chooses {
            self.report_standings(recorder, now);
            self.report_strays();
            self.remarks = Recorder::launch_remarks(&self.plan, &self.remarks, self.dry_run);
        }
        if !self.dry_run {
            self.act(plan::Inputs { now, ..pods }, policies.filter(|_| chooses), recorder).await;
        }
        for source in &self.plan.consults {
            self.choosing.want_at(self.requests.refresh(source, INVENTORY_PACE));
        }
        for source in self.plan.drains.consults.iter().filter(|_| !self.dry_run) {
            self.draining.want_at(self.requests.refresh(source, INVENTORY_PACE_FOR_A_HAND_OVER));
        }
        for source in &self.plan.drains.awaits {
            self.draining.want_at(self.requests.refresh(source, INVENTORY_PACE_FOR_A_LAUNCH));
        }
        self.extender_queue.ask(&mut self.plan);
        true
    }

    /// Returns the time that the plan holds for.
    pub(super) async fn replan(
        &mut self,
        pods: plan::Inputs<'_>,
        policies: Policies<'_>,
        chooses: bool,
    ) -> Time {
        let reads_clocks =
            policies.into_iter().flatten().any(|it| it.reads_clocks() && !it.suspend);
        let is_current = pods.cluster.coverage(Resource::Pods) == Coverage::Current
            && !self.fleet.lost.contains(&Part::Nodes);
        if reads_clocks {
            self.clock_store.load().await;
        }
        if chooses && reads_clocks && is_current {
            self.clock_store.clocks.review(&self.fleet, pods.cluster, crate::now());
        }
        if let Some(mut ledger) =
            self.ledger.value().ok().filter(|_| self.dry_run && is_current).cloned()
        {
            ledger.settle(&self.fleet, crate::now());
            ledger.settle_launches(&self.plan.drains.launches, crate::now());
            // It changes only this process's copy, and cannot fail.
            let _ = self.ledger.write(ledger).await;
        }
        self.is_outdated = false;
        let (began, now) = (Instant::now(), crate::now());
        let inputs = self.inputs(plan::Inputs { now, ..pods }, policies);
        if chooses {
            self.plan = node::plan(inputs);
            self.choosing.done(began.elapsed());
            self.choosing.want_by(self.plan.next_change);
            self.choosing
                .want_by(self.clock_store.clocks.renewal().filter(|at| reads_clocks && *at > now));
        } else {
            self.plan.drains = node::progress(inputs);
        }
        self.draining.done(if chooses { Duration::ZERO } else { began.elapsed() });
        self.draining.want_by(self.plan.drains.next_change);
        now
    }

    fn report_standings(&mut self, recorder: &Recorder, now: Time) {
        let before = std::mem::take(&mut self.standings);
        for decision @ Decision { node, judgement, .. } in &self.plan.decisions {
            let reason = judgement.verdict.reason();
            self.standings.insert(node.uid.clone(), reason);
            match judgement.verdict {
                _ if before.get(&node.uid) == Some(&reason) || judgement.finding.is_none() => {}
                Verdict::Remove if self.dry_run || judgement.dry_run => {
                    recorder.node_dry_run(decision, now)
                }
                Verdict::Held(_) => recorder.node_held(decision, now),
                _ => {}
            }
        }
    }

    /// Such a node may be its provider's, so only a person can say that it stays.
    fn report_strays(&mut self) {
        let Ok(ledger) = self.ledger.value() else { return };
        let is_stray = |node: &&Arc<Node>| {
            marks::is_marked(node) && ledger.retirements().iter().all(|it| it.uid != node.uid)
        };
        let before = std::mem::take(&mut self.strays);
        for node in self.fleet.nodes.values().filter(is_stray) {
            self.strays.insert(node.uid.clone());
            if !before.contains(&node.uid) {
                let (node, remedy) = (node.meta.name.as_str(), marks::lifting_command(node));
                tracing::warn!(
                    node,
                    remedy,
                    "a node is marked as leaving, and the ledger has no record of why"
                );
            }
        }
    }

    /// The steps that can be recorded now. The others get the request that they are waiting for.
    fn ready_steps(&mut self, pods: plan::Inputs<'_>, now: Time) -> Vec<Progress> {
        let mut ready = Vec::new();
        for progress in self.plan.drains.progress.clone() {
            let Progress { retirement, step, .. } = &progress;
            let look = self.requests.looks.get(&retirement.node).filter(|look| look.is_fresh());
            let is_proven = look.map(|look| look.is_in(retirement, &self.fleet, pods.cluster));
            match (step, retirement.node_in(&self.fleet)) {
                _ if self.requests.is_busy(&retirement.node) => {}
                (Step::Wait, _) => {}
                (Step::Mark(marks), Some(node)) => {
                    self.requests.mark(node, Marking::Leaving(*marks, retirement.reason), now);
                }
                _ if step.needs_a_fresh_look() && is_proven.is_none() => {
                    self.requests.look(retirement)
                }
                _ if step.needs_a_fresh_look() && is_proven == Some(false) => {
                    self.draining.want_at(Some(Instant::now() + Duration::from_secs(1)));
                }
                (Step::HandOver { provider, .. }, _)
                    if !self.requests.has_fresh_inventory(provider.source(), now) => {}
                _ => ready.push(progress),
            }
        }
        ready
    }

    /// `chosen_by` has the policies if the whole plan is fresh, and not only its drains.
    pub(super) async fn act(
        &mut self,
        pods: plan::Inputs<'_>,
        chosen_by: Policies<'_>,
        recorder: &Recorder,
    ) {
        let (now, chose) = (pods.now, chosen_by.is_some());
        let Ok(mut next) = self.ledger.value().cloned() else { return };
        let steps = self.ready_steps(pods, now);
        let removals = self.plan.decisions.iter().filter(|it| chose && it.removes());
        let mut removals: Vec<_> = removals
            .filter(|it| self.once.as_ref().is_none_or(|once| once.awaits(it)))
            .cloned()
            .collect();
        let count = removals.len();
        removals.retain(|Decision { judgement, .. }| {
            let policy = chosen_by.into_iter().flatten().find(|it| it.name == judgement.policy);
            self.requests.has_fresh_inventory(policy.and_then(|it| it.source()), now)
        });
        self.awaits_an_inventory |= removals.len() < count;
        let launch_steps = self.ready_launch_steps(now);
        let launches = if chose { self.new_launches(now) } else { Vec::new() };

        let planner = Planner { from_files: self.from_files, instance: &self.instance };
        for Progress { retirement, renewal, .. } in &self.plan.drains.progress {
            if let Some(revision) = renewal {
                next.renew(&retirement.uid, revision, planner, now);
            }
        }
        for Progress { retirement, step, .. } in &steps {
            next.record(&retirement.uid, step, now);
        }
        for decision in &removals {
            next.reserve(decision, planner, now);
        }
        for LaunchProgress { launch, step, .. } in &launch_steps {
            next.record_launch(&launch.id, step, now);
        }
        for launch in &launches {
            next.begin_launch(launch);
        }
        if chose && !self.fleet.lost.contains(&Part::Nodes) {
            next.forget_old(&self.plan, planner, now);
        }
        let steering = next.steer(&self.plan, self.inputs(pods, chosen_by));
        if self.commit(next, recorder).await {
            for decision in &removals {
                recorder.node_began(decision, now);
            }
            for progress in steps {
                self.follow_up(progress, recorder, now);
            }
            self.follow_launches_up(launch_steps, recorder, now);
            let steered = steering.iter().filter_map(|(name, is_due)| {
                Some((self.fleet.nodes.get(name)?, Marking::Due(*is_due)))
            });
            let returned = self.fleet.nodes.values().filter(|node| {
                chose && (marks::has_returned(node) || marks::has_a_stale_note(node))
            });
            for (node, marking) in
                steered.chain(returned.map(|node| (node, Marking::BackInService)))
            {
                if self.requests.room() > KEPT_FROM_TIDYING {
                    self.requests.mark(node, marking, now);
                }
            }
        }
        if let Some(once) = self.once.as_mut().filter(|_| chose) {
            once.skip_the_rest(&self.plan, now);
        }
        let next_free = self.requests.next_free();
        self.choosing.want_at(next_free);
        self.draining.want_at(next_free);
    }

    /// Does what a step calls for, now that it is on record.
    fn follow_up(
        &mut self,
        Progress { retirement: before, step, warning, .. }: Progress,
        recorder: &Recorder,
        now: Time,
    ) {
        self.requests.looks.remove(&before.node);
        if let Some(warning) = warning {
            recorder.node_warning(&before, "VolumeTimeout", &warning);
        }
        let (provider, withdraws) = match step {
            Step::HandOver { provider, .. } => (provider, false),
            Step::Withdraw => (before.provider.clone(), true),
            _ => return,
        };
        let recorded = self.ledger.value().ok().and_then(|it| find(it, &before));
        if let Some((retirement, node)) =
            recorded.cloned().zip(before.node_in(&self.fleet).cloned())
        {
            let permit = Permit::new(before.in_doubt, now);
            self.requests.call(Order { retirement, node, provider, withdraws, permit });
        }
    }

    async fn record_answers(&mut self, recorder: &Recorder) {
        self.record_launch_answers(recorder).await;
        let Ok(mut next) = self.ledger.value().cloned() else { return };
        for (order, answer) in &self.requests.answers {
            next.answer(&order.retirement, answer, order.permit.was_in_doubt, crate::now());
        }
        if self.commit(next, recorder).await {
            for (order, answer) in std::mem::take(&mut self.requests.answers) {
                recorder.node_answer(&order.retirement, &answer);
            }
        }
    }

    /// Writes the ledger, and reports each change of stage. On `false` nothing may be acted on.
    pub(super) async fn commit(&mut self, next: NodeLedger, recorder: &Recorder) -> bool {
        let Ok(before) = self.ledger.value().cloned() else { return false };
        if before == next && !self.ledger.is_owed() {
            return true;
        }
        let written = self.ledger.write(next.clone()).await;
        self.hurry();
        if let Some(once) = &mut self.once {
            once.unwritable = self.ledger.value().err().map(Into::into);
        }
        if let Err(unwritten) = written {
            if let Some(error) = unwritten.error() {
                tracing::error!(%error, "cannot write the node ledger, so no node is touched");
            }
            // Another process may have undone what these evictions were for.
            self.plan.drains.requests.clear();
            return false;
        }
        for earlier in before.retirements() {
            let later = find(&next, earlier);
            // A node can be gone before its provider's answer is on record.
            let is_taken = later
                .map_or(earlier.stage == Stage::Releasing && earlier.in_doubt, |it| {
                    it.stage == Stage::Released && earlier.stage != Stage::Released
                });
            if is_taken {
                recorder.node_removed(earlier);
                self.removed.push(earlier.policy.clone());
            } else if later.is_none_or(|it| it.stage != earlier.stage) {
                recorder.node_stage(earlier, later);
            }
            self.once.iter_mut().for_each(|once| once.follow(earlier, later, is_taken));
        }
        for begun in next.retirements() {
            self.once.iter_mut().for_each(|once| once.begin(begun));
        }
        for begun in
            next.launches().iter().filter(|it| before.launches().iter().all(|old| old.id != it.id))
        {
            recorder.launch_began(begun);
            self.once.iter_mut().for_each(|once| once.begin_launch(begun));
        }
        true
    }

    /// Lets the requests in flight finish, and writes what would otherwise be lost.
    pub(crate) async fn wind_down(&mut self, recorder: &Recorder) {
        while self.requests.finished().await.is_some() {}
        self.record_answers(recorder).await;
        if self.clock_store.due().is_some() {
            self.clock_store.save(0).await;
        }
    }
}

fn find<'a>(ledger: &'a NodeLedger, retirement: &Retirement) -> Option<&'a Retirement> {
    ledger.retirements().iter().find(|it| it.uid == retirement.uid)
}
