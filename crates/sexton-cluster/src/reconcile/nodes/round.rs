//! Acting on a plan: record what is next, and then do it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use sexton_core::fit::Part;
use sexton_core::model::{Node, autoscaler, marks};
use sexton_core::node::{
    Answer, Choice, LaunchProgress, NodeCondition, NodeLedger, Planner, Progress, Retirement,
    Stage, Step,
};
use sexton_core::pod::plan;
use sexton_core::text::Text;
use sexton_core::time::{self, Time};
use tokio::time::Instant;

use super::Nodes;
use super::planning::{Policies, Steps};
use crate::gate::marking::Marking;
use crate::gate::{Accepted, Call, Order};
use crate::pace::instant_of;
use crate::record::Recorder;
use crate::state::ledger_store::{Basis, Permit};

/// Providers are not watched. They are read this often while a node that is due waits for one.
const INVENTORY_PACE: Duration = Duration::from_secs(30);
/// The same while a node that is drained does.
const INVENTORY_PACE_FOR_A_HAND_OVER: Duration = Duration::from_secs(2);
/// The same while a machine starts, which takes minutes.
const INVENTORY_PACE_FOR_A_LAUNCH: Duration = Duration::from_secs(5);

/// From the plan that undoes a drain. Its write, the wait of a mark that was planned meanwhile,
/// and that mark's request may each take ten seconds.
const TAINT_LANDS_WITHIN: time::Duration = time::Duration::seconds(45);

/// How many requests at once are kept from what is only tidying.
const KEPT_FROM_TIDYING: usize = 8;

impl Nodes {
    pub(super) async fn act(
        &mut self,
        mut basis: Basis,
        steps: Steps,
        pods: plan::Inputs<'_>,
        policies: Policies<'_>,
        recorder: &Recorder,
    ) {
        let Steps { drains, choice, nodes, proven } = steps;
        basis.stamp.holds_until = drains.holds_until;
        (self.plan.drains, self.planned_on, self.is_outdated) = (drains, nodes, false);
        if !self.dry_run {
            let (now, chosen) = (basis.stamp.at, choice.filter(|_| policies.is_some()));
            let steps = self.ready_steps(&proven, now);
            let inputs = (plan::Inputs { now, ..pods }, policies.filter(|_| chosen.is_some()));
            self.record(basis, steps, chosen, inputs, recorder).await;
            self.stepping.want_at(self.conditions.write(&self.plan.drains.conditions));
            self.report_warnings(recorder);
        }
        for source in &self.plan.consults {
            self.stepping.want_at(self.requests.refresh(source, INVENTORY_PACE));
        }
        for source in self.plan.drains.consults.iter().filter(|_| !self.dry_run) {
            self.stepping.want_at(self.requests.refresh(source, INVENTORY_PACE_FOR_A_HAND_OVER));
        }
        for source in &self.plan.drains.awaits {
            self.stepping.want_at(self.requests.refresh(source, INVENTORY_PACE_FOR_A_LAUNCH));
        }
        self.extender_queue.ask(&mut self.plan);
    }

    /// The steps that can be recorded now. The others get the request that they are waiting for.
    fn ready_steps(&mut self, proven: &HashMap<Text, bool>, now: Time) -> Vec<Progress> {
        self.note_taints();
        let mut ready = Vec::new();
        for progress in self.plan.drains.progress.clone() {
            let Progress { retirement, step, .. } = &progress;
            let is_proven = proven.get(&retirement.node).copied();
            let needs_a_look = step.needs_a_fresh_look() || self.may_miss_its_taint(retirement);
            match (step, retirement.node_in(&self.fleet)) {
                _ if self.requests.is_busy(&retirement.node)
                    || self.has_changed(&retirement.node) => {}
                (Step::Wait, _) => {}
                (Step::Shield(nodes), _) => self.requests.shield(&retirement.node, nodes, true),
                (Step::Unshield(nodes), _) => self.requests.shield(&retirement.node, nodes, false),
                (Step::Mark(marks), Some(node)) => {
                    let is_undone = retirement.stage == Stage::Undoing;
                    let marking = if is_undone {
                        Marking::Undone
                    } else {
                        Marking::Leaving(*marks, retirement.reason)
                    };
                    self.requests.mark(Some(retirement), node, marking, now);
                }
                (Step::Close, Some(_)) if self.may_yet_be_tainted(retirement, now) => {
                    self.stepping
                        .want_at(Some(instant_of(retirement.since + TAINT_LANDS_WITHIN, now)));
                }
                _ if needs_a_look && is_proven.is_none() => self.requests.look(retirement),
                _ if needs_a_look && is_proven == Some(false) => {
                    self.stepping.want_at(Some(Instant::now() + Duration::from_secs(1)));
                }
                (Step::HandOver { provider, .. }, _)
                    if !self.requests.has_fresh_inventory(provider.source(), now) => {}
                _ => ready.push(progress),
            }
        }
        ready
    }

    /// Once a taint has been on, taking it off changes the node, which fails any other patch that is on its way.
    fn note_taints(&mut self) {
        let drains = self.plan.drains.progress.iter().map(|it| &it.retirement);
        let known = std::mem::take(&mut self.requests.past_tainting);
        let is_past = |it: &&Retirement| {
            known.contains(&(it.uid.clone(), it.began))
                || it.node_in(&self.fleet).is_some_and(|node| node.has_taint(marks::LEAVING_TAINT))
        };
        self.requests.past_tainting =
            drains.filter(is_past).map(|it| (it.uid.clone(), it.began)).collect();
    }

    fn is_past_tainting(&self, drain: &Retirement) -> bool {
        self.requests.past_tainting.contains(&(drain.uid.clone(), drain.began))
    }

    /// A silent watch of nodes lacks the taint that another process put on, as if someone had taken it off.
    fn may_miss_its_taint(&self, drain: &Retirement) -> bool {
        drain.stage.follows_tainting() && drain.stage.is_underway() && !self.is_past_tainting(drain)
    }

    /// A drain that is undone before its taint shows keeps its record, or nothing would take a late taint off.
    fn may_yet_be_tainted(&self, drain: &Retirement, now: Time) -> bool {
        drain.stage == Stage::Undoing
            && now < drain.since + TAINT_LANDS_WITHIN
            && !self.is_past_tainting(drain)
    }

    /// Drops the chosen nodes that cannot be begun now, though they were judged fit to go.
    fn sift(&mut self, choice: &mut Choice, policies: Policies<'_>) {
        let at = choice.at;
        choice.retain(|it| {
            !self.has_changed(&it.node.meta.name)
                && self.once.as_ref().is_none_or(|once| once.awaits(it))
        });
        choice.retain(|decision| {
            let policy =
                policies.into_iter().flatten().find(|it| it.name == decision.judgement.policy);
            let is_fresh = self.requests.has_fresh_inventory(policy.and_then(|it| it.source()), at);
            self.awaits_an_inventory |= !is_fresh;
            is_fresh
        });
    }

    /// `chosen_by` has the policies if nodes were chosen for this round.
    async fn record(
        &mut self,
        basis: Basis,
        steps: Vec<Progress>,
        mut choice: Option<Choice>,
        (pods, chosen_by): (plan::Inputs<'_>, Policies<'_>),
        recorder: &Recorder,
    ) {
        let (now, chose) = (pods.now, choice.is_some());
        let Ok(mut next) = self.ledger.value().cloned() else { return };
        if let Some(choice) = &mut choice {
            self.sift(choice, chosen_by);
        }
        let launch_steps = self.ready_launch_steps(now);
        let launches = choice.as_ref().map(|it| self.new_launches(it)).unwrap_or_default();
        let removals = choice.map(|it| it.removals).unwrap_or_default();
        let planner = Planner { from_files: self.from_files, instance: &self.instance };
        for Progress { retirement, renewal, .. } in &self.plan.drains.progress {
            if let Some(renewal) = renewal {
                next.renew(&retirement.uid, renewal, planner, now);
            }
        }
        // Saying that it still looks after them changes nothing that a drain goes by.
        let renewed = next.clone();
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
            if !self.from_files {
                let has_one = |node: &Arc<Node>| NodeCondition::MaintenancePlanned.is_own_on(node);
                next.has_conditions = !self.plan.drains.conditions.is_empty()
                    || self.fleet.nodes.values().any(has_one);
            }
        }
        let steering = next.steer(&self.plan, self.inputs(pods, chosen_by));
        if next != renewed {
            self.hurry();
        }
        if let Some(permit) = self.commit(basis, next, recorder).await {
            for decision in &removals {
                recorder.node_began(decision, now);
            }
            for progress in steps {
                self.follow_up(progress, recorder, &permit);
            }
            self.follow_launches_up(launch_steps, recorder, &permit);
            self.tidy(&steering, chose, now);
        }
        if let Some(once) = self.once.as_mut().filter(|_| chose) {
            once.skip_the_rest(&self.plan, now);
        }
        let next_free = self.requests.next_free();
        self.choosing.want_at(next_free);
        self.stepping.want_at(next_free);
    }

    /// Marks the nodes that are steered from and, after a choice, takes off the marks that nothing accounts for.
    fn tidy(&mut self, steering: &[(Text, bool)], chose: bool, now: Time) {
        let nodes = || self.fleet.nodes.values().take_while(|_| chose);
        let steered = steering.iter().filter_map(|(name, is_due)| {
            Some((self.fleet.nodes.get(name)?, Marking::Due(*is_due)))
        });
        let returned =
            nodes().filter(|node| marks::has_returned(node) || marks::has_a_stale_note(node));
        for (node, marking) in steered.chain(returned.map(|node| (node, Marking::BackInService))) {
            if self.requests.room() > KEPT_FROM_TIDYING {
                self.requests.mark(None, node, marking, now);
            }
        }
        let mut orphaned = BTreeMap::<_, Vec<_>>::new();
        for (drained, node) in nodes().filter_map(|it| Some((autoscaler::shielded_for(it)?, it))) {
            if self.retirements().iter().all(|it| it.node != *drained) {
                orphaned.entry(drained).or_default().push(node.meta.name.clone());
            }
        }
        for (drained, nodes) in orphaned {
            self.requests.shield(drained, &nodes, false);
        }
    }

    /// Does what a step calls for, now that it is on record.
    fn follow_up(
        &mut self,
        Progress { retirement: before, step, warning, message, .. }: Progress,
        recorder: &Recorder,
        permit: &Permit,
    ) {
        self.requests.looks.remove(&before.node);
        if matches!(step, Step::Offer(_)) {
            recorder.node_offered(&before, &message);
        }
        if let Some((reason, why)) = warning {
            recorder.node_warning(&before, reason, &why);
        }
        if let (Step::Order, Some(node), Some(boot_id)) =
            (&step, before.node_in(&self.fleet), before.absence.boot_id())
        {
            self.requests.order(node, boot_id.clone(), permit);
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
            let call = Call { was_in_doubt: before.in_doubt, permit: permit.clone() };
            self.requests.call(Order { retirement, node, provider, withdraws, call });
        }
    }

    pub(super) async fn record_answers(&mut self, recorder: &Recorder) {
        self.record_launch_answers(recorder).await;
        let now = self.api.clock.now();
        let Ok(mut next) = self.ledger.value().cloned() else { return };
        for (order, answer) in &self.requests.answers {
            next.answer(&order.retirement, answer, order.call.was_in_doubt, now);
        }
        if self.commit(self.ledger.basis(now), next, recorder).await.is_some() {
            for (order, answer) in std::mem::take(&mut self.requests.answers) {
                self.hurry();
                recorder.node_answer(&order.retirement, &answer);
                if let Some(accepted) = self.accepted.as_mut().filter(|_| answer == Answer::Taken) {
                    accepted.push(Accepted::Release(order));
                }
            }
        }
    }

    /// Writes the ledger, and reports each change of stage. With no permit nothing may be acted on.
    pub(super) async fn commit(
        &mut self,
        basis: Basis,
        next: NodeLedger,
        recorder: &Recorder,
    ) -> Option<Permit> {
        let before = self.ledger.value().ok()?.clone();
        let writes = before != next || self.ledger.is_owed();
        let written = self.ledger.commit(basis, next.clone()).await;
        if let Some(once) = self.once.as_mut().filter(|_| writes) {
            once.unwritable = self.ledger.value().err().map(Into::into);
        }
        if let Err(unwritten) = &written {
            self.hurry();
            if let Some(error) = unwritten.error() {
                tracing::error!(%error, "cannot write the node ledger, so no node is touched");
            }
            // Another process may have undone what these evictions were for.
            self.plan.drains.requests.clear();
            return None;
        }
        for earlier in before.retirements() {
            let later = find(&next, earlier);
            if earlier.stage == Stage::Launching
                && later.is_some_and(|it| it.stage == Stage::Undoing)
            {
                self.requests.past_tainting.insert((earlier.uid.clone(), earlier.began));
            }
            // A node can be gone before its provider's answer is on record.
            let is_taken = later
                .map_or(earlier.stage == Stage::Releasing && earlier.in_doubt, |it| {
                    it.stage == Stage::Released && earlier.stage != Stage::Released
                });
            let is_served = later.is_some_and(|it| it.is_served_since(earlier));
            if let Some(later) = later.filter(|_| is_served) {
                recorder.node_served(later, self.api.clock.now());
                self.removed.push(earlier.policy.clone());
            } else if is_taken {
                recorder.node_removed(earlier, self.api.clock.now());
                self.removed.push(earlier.policy.clone());
            } else if later.is_none_or(|it| it.stage != earlier.stage) {
                recorder.node_stage(earlier, later);
            }
            self.once
                .iter_mut()
                .for_each(|once| once.follow(earlier, later, is_taken || is_served));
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
        written.ok()
    }

    /// Lets the requests in flight finish, and writes what would otherwise be lost.
    pub(crate) async fn wind_down(&mut self, recorder: &Recorder) {
        while self.requests.finished().await.is_some() {}
        self.record_answers(recorder).await;
        self.clock_store.saver.finished().await;
        if self.clock_store.due().is_some() {
            self.clock_store.save();
            self.clock_store.saver.finished().await;
        }
    }
}

fn find<'a>(ledger: &'a NodeLedger, retirement: &Retirement) -> Option<&'a Retirement> {
    ledger.retirements().iter().find(|it| it.uid == retirement.uid)
}
