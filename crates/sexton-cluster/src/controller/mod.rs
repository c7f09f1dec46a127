//! The controller: one loop that owns all state, woken by watches, timers and finished requests.
//!
//! Each turn takes in what has happened, frees the ledger's finished slots, plans again for what
//! that touches, and sends the next few removals. A pod is always judged again just before it goes.

mod agenda;
mod cache;
mod feeds;
mod images;
mod nodes;
mod once;
mod planning;
mod resources;
mod spending;
mod start;
mod statuses;
mod timekeeper;
mod vitals;

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use sexton_api::resource::{Checked, ConfigFile};
use sexton_core::ledger::Ledger;
use sexton_core::model::{Pod, Resource};
use sexton_core::node;
use sexton_core::pause::Pause;
use sexton_core::policy::Privilege;
use sexton_core::time::Time;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use self::agenda::{Agenda, Dirty};
use self::cache::Cache;
use self::feeds::Feeds;
use self::once::Once;
pub use self::once::Report;
pub(crate) use self::once::note_fault;
use self::resources::Resources;
use self::timekeeper::Timekeeper;
use crate::election::Election;
use crate::feed::{Topic, Update};
use crate::gate::{Gate, Sent};
use crate::images::ImageRuns;
use crate::nodes::{Nodes, WHOLE_NODES};
use crate::record::{Recorder, StatusWriter};
use crate::{Advisers, Api, ApiError, Metrics, Outcome, View};

/// Deadlines are wall-clock times and sleeps are not, so no sleep is long.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// Inside the 30 seconds that Kubernetes gives a pod to stop.
const STOP_DEADLINE: Duration = Duration::from_secs(15);

/// How to run the controller.
pub struct Options {
    /// What it looks at.
    pub view: View,
    /// Where its policies come from.
    pub policies: Policies,
    /// Do what is due now, and return.
    pub once: bool,
    /// Remove nothing, and write nothing.
    pub dry_run: bool,
    /// Act only while holding a Lease. A single run and a dry run never take one.
    pub leader_elect: bool,
    /// Removals a second; 0 lifts the limit.
    pub qps: f64,
    /// What namespaced policies may use.
    pub lent: Vec<Privilege>,
    /// How image workers run.
    pub workers: ConfigFile,
    /// Where it counts.
    pub metrics: Metrics,
}

/// What the controller has to do with kube-scheduler. By default, nothing.
#[derive(Default)]
pub struct Scheduler {
    /// The extenders to ask where pods fit.
    pub advisers: Advisers,
    /// Where to say when nodes will leave, for Sexton's own extender.
    pub outlook: Option<watch::Sender<node::Outlook>>,
}

/// Where policies come from.
pub enum Policies {
    /// Sexton's CRDs.
    Cluster,
    /// Files, whose reader sends them again when they change.
    Files(watch::Receiver<Vec<Checked>>),
}

/// Why the controller could not start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum RunError {
    #[error("cannot read {what}: {cause}")]
    Unreadable { what: String, cause: ApiError },
    #[error("Sexton's CRDs are not installed: apply `sexton manifests`, or pass policies with -f")]
    NoCrds,
}

#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
struct Controller {
    feeds: Feeds,
    cache: Cache,
    resources: Resources,
    files: Option<watch::Receiver<Vec<Checked>>>,
    timekeeper: Timekeeper,
    agenda: Agenda,
    dirty: Dirty,
    gate: Gate,
    recorder: Recorder,
    statuses: StatusWriter,
    state_namespace: String,
    nodes: Nodes,
    /// Without that it leaves node policies alone.
    sees_all_pods: bool,
    /// When to look for the drains of node policies that are gone.
    leftovers_at: Option<Time>,
    images: ImageRuns,
    /// Why it leaves image policies alone, if it does.
    ignores_images: Option<&'static str>,
    is_single_run: bool,
    dry_run: bool,
    began_once: Option<Time>,
    once: Option<Once>,
    election: Election,
    /// Whether it led at the last turn.
    led: bool,
    /// Whether its clock was far from the API server's then.
    was_skewed: bool,
    /// When a run, a window or a pause next begins or ends.
    next_boundary: Option<Time>,
    /// When to look again at the budgets that go by the size of a group.
    resize_at: Option<Time>,
    /// When time alone next changes a status.
    statuses_age_at: Option<Time>,
    /// When to look for slots that are over.
    settle_at: Option<Time>,
    /// The ledger that the agenda reflects. `None` if it could not be used.
    planned_with: Option<Ledger>,
    /// The same for the pause.
    planned_pause: Result<Option<Pause>, ()>,
}

/// Runs the controller until `stop` completes or, with `once`, until what was due is done.
pub async fn run(
    api: &Api,
    options: Options,
    stop: impl Future<Output = ()>,
) -> Result<Option<Report>, RunError> {
    run_beside(api, options, Scheduler::default(), stop).await
}

/// The same, beside a scheduler.
pub async fn run_beside(
    api: &Api,
    options: Options,
    scheduler: Scheduler,
    stop: impl Future<Output = ()>,
) -> Result<Option<Report>, RunError> {
    let mut stop = pin!(stop);
    let once = options.once;
    let mut controller = tokio::select! {
        started = Controller::start(api, options, scheduler) => started?,
        () = &mut stop => return Ok(None),
    };
    if let Some(skew) = crate::skew().filter(|_| once) {
        let cause = ApiError::Unusable(skew.to_string());
        return Err(RunError::Unreadable { what: "the time".into(), cause });
    }
    let (pods, policies) =
        (controller.cache.cluster.pods().count(), controller.resources.policies().len());
    let node_policies = controller.resources.node_policies().map_or(0, <[_]>::len);
    tracing::info!(pods, policies, node_policies, "started");
    if once {
        controller.begin_once().await;
    }
    loop {
        controller.turn().await;
        controller.recorder.metrics.beat(controller.lack());
        if controller.once.as_ref().is_some_and(Once::is_done)
            && controller.images.has_settled()
            && controller.nodes.has_settled()
        {
            break;
        }
        tokio::select! {
            biased;
            () = &mut stop => break,
            () = controller.wait() => {}
        }
    }
    controller.recorder.metrics.beat(Some("it is stopping".into()));
    if timeout(STOP_DEADLINE, controller.wind_down()).await.is_err() {
        tracing::warn!("stopped before everything was written; the ledger settles by itself");
    }
    controller.election.resign().await;
    let (image_runs, image_faults) = controller.image_outcomes();
    controller.recorder.close().await;
    tracing::info!("stopped");
    Ok(controller
        .once
        .map(|once| once.into_report(controller.nodes.once, image_runs, image_faults)))
}

impl Controller {
    async fn begin_once(&mut self) {
        self.follow_election();
        self.settle(crate::now()).await;
        let now = crate::now();
        self.began_once = Some(now);
        let drawing: Vec<_> =
            self.resources.policies().iter().filter(|policy| policy.draws_lots()).collect();
        let begin = |ledger: &mut Ledger| {
            for policy in drawing {
                ledger.begin_run_by_hand(&policy.id, now);
            }
        };
        self.gate.keeper.change(begin).await;
        self.follow_ledger();
        self.begin_once_for_nodes(now).await;
        self.dirty = Dirty::default();
        self.once = Some(Once::new(self.plan_whole(now), self.dry_run));
        self.timekeeper.review(self.resources.policies(), &self.cache.cluster);
    }

    async fn turn(&mut self) {
        self.gate.keeper.resume_if_rested();
        self.publish_outlook();
        if !self.follow_election() {
            // A replica that stands by keeps its cache and its clocks, and decides nothing.
            self.dirty = Dirty::default();
            return;
        }
        let now = crate::now();
        if self.settle_at.is_some_and(|at| at <= now)
            || self.gate.keeper.has_news()
            || self.touches_a_slot()
        {
            self.settle(now).await;
            self.catch_up();
        }
        self.follow_ledger();
        self.tend_nodes(now).await;

        let now = crate::now();
        self.follow_sizes(now);
        let mut dirty = std::mem::take(&mut self.dirty);
        dirty.pods.extend(self.agenda.timers_due(now));
        if dirty.everything || self.next_boundary.is_some_and(|at| at <= now) {
            if self.has_current_pods() {
                self.timekeeper.review(self.resources.policies(), &self.cache.cluster);
            }
            self.plan_everything(now);
        } else if !dirty.is_empty() {
            self.plan_part(dirty, now);
        }
        self.send_next().await;
        self.tend_images(now);

        if self.timekeeper.due().is_some_and(|at| at <= Instant::now()) {
            self.timekeeper.save();
        }
        self.write_statuses(now);
    }

    /// Returns whether this process leads.
    fn follow_election(&mut self) -> bool {
        let (leads, skew) = (self.election.leads(), crate::skew());
        match (skew, std::mem::replace(&mut self.was_skewed, skew.is_some())) {
            (Some(skew), false) => {
                tracing::error!(why = %skew, "removing nothing until the clocks agree")
            }
            (None, true) => tracing::info!("the clocks agree again"),
            _ => {}
        }
        if leads != std::mem::replace(&mut self.led, leads) {
            self.dirty.everything = true;
            self.images.touch();
            self.nodes.take_the_lead();
            self.leftovers_at = (!self.is_single_run).then(crate::now);
            if self.election.is_contested() {
                tracing::info!("{}", if leads { "leading" } else { "no longer leading" });
            }
        }
        leads
    }

    /// Sleeps until there is something to do, and takes in all that has happened.
    async fn wait(&mut self) {
        let now = crate::now();
        let deadlines = [
            self.agenda.next_timer(),
            self.next_boundary,
            self.settle_at,
            self.resize_at,
            self.statuses_age_at,
        ];
        let paced = [
            self.timekeeper.due(),
            self.statuses.due(),
            self.gate.keeper.resumes(),
            self.images.due(now),
            self.nodes.due(),
        ];
        let nap = (deadlines.into_iter().flatten().map(|at| (at - now).to_std()))
            .chain(
                paced.into_iter().flatten().map(|at| at.saturating_duration_since(Instant::now())),
            )
            .chain(self.agenda.has_queue().then(|| self.gate.wait_for_room()).flatten())
            .chain((!self.dirty.is_empty()).then_some(Duration::ZERO))
            .filter(|_| self.led)
            .chain(self.nodes.outlook_due().map(|at| at.saturating_duration_since(Instant::now())))
            .fold(LONGEST_SLEEP, Duration::min);
        let files = async {
            match &mut self.files {
                Some(files) if self.once.is_none() => {
                    files.changed().await.ok().map(|()| files.borrow().clone())
                }
                _ => pending().await,
            }
        };
        tokio::select! {
            Some((topic, update)) = self.feeds.updates.recv() => self.apply(topic, update),
            Some(sent) = self.gate.finished() => self.conclude(sent),
            Some(resources) = files => {
                let changed = self.resources.take_files(resources);
                self.follow_policies(changed);
            }
            Some(()) = self.timekeeper.finished() => {}
            Some(()) = self.statuses.finished() => {}
            Some(news) = self.images.finished() => self.record_images(&news),
            Some(()) = self.nodes.finished() => {}
            Some(()) = self.election.changed() => {}
            () = self.recorder.metrics.asked() => self.measure(),
            () = sleep(nap) => {}
        }
        self.catch_up();
    }

    fn catch_up(&mut self) {
        while let Some(sent) = self.gate.finished_already() {
            self.conclude(sent);
        }
        while let Ok((topic, update)) = self.feeds.updates.try_recv() {
            self.apply(topic, update);
        }
    }

    fn apply(&mut self, topic: Topic, update: Update) {
        self.feeds.note(topic, &update);
        match topic {
            Topic::Ledger => self.gate.keeper.apply(update),
            Topic::NodeLedger => self.nodes.apply_ledger(update),
            Topic::Storage(kind) => self.nodes.apply(kind.part(), &update),
            Topic::Fleet(part) => {
                if topic == WHOLE_NODES {
                    self.nodes.apply(node::Part::Nodes, &update);
                }
                if matches!(update, Update::Listed { .. } | Update::Lost(_)) {
                    self.statuses.touch();
                }
                self.images.apply(part, update);
            }
            Topic::Own(kind) => {
                let changed = self.resources.apply(kind, update);
                self.follow_policies(changed);
            }
            Topic::Objects(resource) => {
                let is_watching = self.has_current_pods();
                let Self { cache, dirty, timekeeper, gate, resources, images, nodes, .. } = self;
                nodes.touch();
                if resource == Resource::Pods && matches!(update, Update::Listed { .. }) {
                    timekeeper.watching_since = crate::now();
                }
                cache.apply(resource, update, dirty, |cluster, (before, after)| {
                    images.usage.observe(before.as_deref(), after.as_deref());
                    if is_watching {
                        nodes.observe(before.as_deref(), after.as_deref());
                    }
                    let is_gone = |old: &&Pod| after.as_ref().is_none_or(|new| new.uid != old.uid);
                    if let Some(gone) = before.as_deref().filter(is_gone) {
                        timekeeper.forget(&gone.uid);
                        gate.forget(&gone.uid);
                    }
                    // A first list is gone through as a whole, once it is complete.
                    if let Some(pod) = after.as_deref().filter(|_| before.is_some() || is_watching)
                    {
                        timekeeper.observe(pod, before.as_deref(), resources.policies(), cluster);
                    }
                });
            }
        }
    }

    fn follow_policies(&mut self, changed: bool) {
        self.statuses.touch();
        if changed {
            self.dirty.everything = true;
            self.feeds.serve(&self.resources);
            self.follow_node_policies();
            self.follow_image_policies();
        }
    }

    fn conclude(&mut self, sent: Sent) {
        let decision = &sent.decision;
        let (now, pod, key) = (crate::now(), &decision.pod, decision.pod.key());
        let is_cached = self.cache.cluster.pod(&key).is_some_and(|cached| cached.uid == pod.uid);
        self.gate.conclude(&sent, is_cached, now);
        let outcome = sent.outcome;
        self.recorder.removal(decision, &decision.judgement, &outcome, now);
        if outcome == Outcome::Removed {
            self.resources.count_removal(&decision.judgement.policy.id, now);
        }
        if let Some(once) = &mut self.once {
            once.conclude(&key, outcome, self.gate.attempts(&pod.uid));
        }
        self.dirty.pods.insert(key);
    }

    /// Lets the removals in flight finish, and writes what would otherwise be lost.
    async fn wind_down(&mut self) {
        while let Some(sent) = self.gate.finished().await {
            self.conclude(sent);
        }
        while self.gate.keeper.has_news() {
            self.gate.keeper.change(|_| {}).await;
        }
        self.timekeeper.finished().await;
        if self.led && self.timekeeper.due().is_some() {
            self.timekeeper.save();
            self.timekeeper.finished().await;
        }
        if self.led {
            self.nodes.wind_down(&self.recorder).await;
        }
        let news = self.images.wind_down(self.led.then_some(&self.cache.cluster)).await;
        self.record_images(&news);
    }
}
