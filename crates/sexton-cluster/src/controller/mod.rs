//! The controller: one loop that owns all state, woken by watches, timers and finished requests.
//!
//! Each turn takes in what has happened, frees the ledger's finished slots, plans again for what
//! that touches, and sends the next few removals. A pod is always judged again just before it goes.

mod advice;
mod alerts;
mod cache;
mod clock_store;
mod command;
mod conformance;
mod failures;
mod feeds;
mod images;
mod intake;
mod leftovers;
mod maintenances;
mod nodes;
mod once;
mod options;
mod planning;
mod rebalancing;
mod reports;
mod resources;
mod rights;
mod sending;
mod spending;
mod start;
mod statuses;
mod tenants;
mod topic;
mod vitals;
mod work_queue;

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use sexton_api::resource::Checked;
use sexton_core::model::{Pod, PodKey};
use sexton_core::pause::Pause;
use sexton_core::pod::ledger::Ledger;
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::sync::watch;
use tokio::time::timeout;

use self::advice::Advices;
use self::cache::Cache;
use self::clock_store::PodClockStore;
pub use self::command::{Ending, News, run_command};
pub use self::conformance::{CheckResult, ProviderCheck, check_provider};
use self::failures::Failures;
use self::feeds::Feeds;
use self::maintenances::Finishes;
use self::once::Once;
pub use self::once::Report;
pub use self::options::{Options, Policies, RunError};
use self::rebalancing::Rebalancing;
use self::reports::Reports;
use self::resources::Resources;
use self::rights::Rights;
use self::statuses::StatusRound;
use self::tenants::Tenancy;
use self::work_queue::{Dirty, WorkQueue};
use crate::election::Election;
use crate::gate::Gate;
use crate::pace::has_come;
use crate::reconcile::images::ImageRuns;
use crate::reconcile::nodes::Nodes;
use crate::record::{Recorder, StatusWriter};
use crate::{Api, ApiError, View};

/// Inside the 30 seconds that Kubernetes gives a pod to stop.
const STOP_DEADLINE: Duration = Duration::from_secs(15);

#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
struct Controller {
    api: Api,
    feeds: Feeds,
    cache: Cache,
    resources: Resources,
    files: Option<watch::Receiver<Vec<Checked>>>,
    tenancy: Tenancy,
    failures: Failures,
    rights: Rights,
    clock_store: PodClockStore,
    work_queue: WorkQueue,
    dirty: Dirty,
    /// The pods whose evictions wait for their drains to be planned again.
    postponed: BTreeSet<PodKey>,
    rebalancing: Rebalancing,
    gate: Gate,
    recorder: Recorder,
    statuses: StatusWriter,
    status_round: Option<StatusRound>,
    advices: Advices,
    finishes: Finishes,
    reports: Reports,
    /// The other pods that each restart in flight replaces, by the UID of the pod that it is for.
    restarting: HashMap<Text, Vec<Arc<Pod>>>,
    view: View,
    nodes: Nodes,
    /// When to look for what policies that are gone have left half done.
    leftovers_at: Option<Time>,
    images: ImageRuns,
    /// Why it leaves image policies alone, if it does.
    ignores_images: Option<&'static str>,
    is_single_run: bool,
    is_stopping: bool,
    dry_run: bool,
    ignores_schedules: bool,
    /// When a single run that ignores schedules began.
    began_once: Option<Time>,
    once: Option<Once>,
    election: Election,
    /// Whether it led at the last turn.
    led: bool,
    /// Whether its clock was far from the API server's then.
    was_skewed: bool,
    /// The latest stall of this process that the cache has caught up with.
    stalls: u64,
    /// There has been a later one.
    is_behind: bool,
    /// When to look for denied evictions to send again.
    resend_at: Option<Time>,
    /// When a run, a window or a pause next begins or ends.
    next_boundary: Option<Time>,
    /// When to look again at the budgets that go by the size of a group.
    resize_at: Option<Time>,
    /// When time alone next changes a status.
    statuses_age_at: Option<Time>,
    /// When to look for slots that are over.
    settle_at: Option<Time>,
    /// The ledger that the work queue reflects. `None` if it could not be used.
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
    let mut stop = pin!(stop);
    let once = options.once;
    let mut controller = tokio::select! {
        biased;
        started = Controller::start(api, options, None) => started?,
        () = &mut stop => return Ok(None),
    };
    if let Some(skew) = api.clock.skew().filter(|_| once) {
        let cause = ApiError::Unusable(skew.to_string());
        return Err(RunError::Unreadable { what: "the time".into(), cause });
    }
    let (pods, policies) =
        (controller.cache.cluster.pod_count(), controller.resources.policies().len());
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
    fn now(&self) -> Time {
        self.api.clock.now()
    }

    async fn begin_once(&mut self) {
        self.follow_election();
        self.settle(self.now()).await;
        let now = self.now();
        self.began_once = self.ignores_schedules.then_some(now);
        let policies = self.resources.policies().iter();
        let drawing: Vec<_> =
            policies.filter(|it| self.ignores_schedules && it.draws_lots()).collect();
        let begin = |ledger: &mut Ledger| {
            for policy in drawing {
                ledger.begin_run_by_hand(&policy.id, now);
            }
        };
        self.gate.pod_ledger.change(now, begin).await;
        self.follow_ledger();
        self.begin_once_for_nodes(now).await;
        self.find_moves().await;
        self.dirty = Dirty::default();
        let set_aside = self.resources.set_aside();
        self.once = Some(Once::new(self.plan_whole(now), set_aside, self.dry_run));
        self.clock_store.review(self.resources.policies(), &self.cache.cluster, now);
    }

    async fn turn(&mut self) {
        self.gate.pod_ledger.resume_if_rested();
        self.gate.pod_ledger.follow_pauses();
        self.rights.refresh();
        self.tend_alerts();
        self.read_for_tenants();
        self.publish_outlook();
        self.follow_stalls();
        self.confirm_the_pause();
        if !self.follow_election() || self.is_behind {
            self.withdraw_prepared();
            // A replica that stands by keeps its cache and its clocks, and decides nothing.
            self.dirty = Dirty::default();
            return;
        }
        let now = self.now();
        if self.settle_at.is_some_and(|at| at <= now)
            || self.gate.pod_ledger.has_news()
            || self.touches_a_slot()
        {
            self.settle(now).await;
            self.catch_up();
        }
        self.follow_ledger();
        self.tend_nodes(now).await;
        self.tend_moves(now).await;
        // More may have happened while a ledger was being written.
        self.catch_up();
        self.follow_ledger();
        self.send_prepared().await;

        let now = self.now();
        self.follow_sizes(now);
        let mut dirty = std::mem::take(&mut self.dirty);
        dirty.pods.extend(self.work_queue.timers_due(now));
        if dirty.everything || self.next_boundary.is_some_and(|at| at <= now) {
            if self.has_current_pods() {
                self.clock_store.review(self.resources.policies(), &self.cache.cluster, now);
            }
            self.plan_everything(now);
        } else {
            dirty.pods.extend(self.pods_of_due_tenants(now));
            if !dirty.is_empty() {
                self.plan_part(dirty, now);
            }
        }
        self.close_the_turn();
        self.send_denied_again(now).await;
        self.send_next().await;
        self.tend_images(now);

        if has_come(self.clock_store.saver.due()) {
            self.clock_store.save();
        }
        self.write_statuses(now);
        self.write_reports(now);
    }

    /// After a stall nothing is decided until the watches have caught up.
    fn follow_stalls(&mut self) {
        let stalls = self.api.freshness.stalls();
        let is_behind = !self.feeds.have_caught_up(stalls);
        if is_behind && !self.is_behind {
            tracing::info!("this process has stalled, and waits for its watches to catch up");
        } else if !is_behind && (self.is_behind || self.stalls != stalls) {
            self.catch_up();
            self.api.freshness.note_caught_up(stalls);
            tracing::info!("the watches have caught up");
            (self.stalls, self.dirty.everything) = (stalls, true);
            self.images.touch();
            self.nodes.hurry();
        }
        self.is_behind = is_behind;
    }

    /// Tells `sexton pause` that it has been obeyed, once no removal is under way.
    fn confirm_the_pause(&self) {
        let confirmation = self.gate.pod_ledger.confirmation();
        if confirmation.is_none() || self.gate.is_idle() {
            self.election.confirm(confirmation);
        }
    }

    fn follow_election(&mut self) -> bool {
        let (leads, skew) = (self.election.leads(), self.api.clock.skew());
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
            self.rebalancing = Rebalancing::default();
            self.reports.forget();
            self.status_round = None;
            self.leftovers_at = (!self.is_single_run).then(|| self.now());
            if self.election.is_contested() {
                tracing::info!("{}", if leads { "leading" } else { "no longer leading" });
            }
        }
        leads
    }

    /// Lets the removals in flight finish, and writes what would otherwise be lost.
    async fn wind_down(&mut self) {
        while let Some(state) = self.gate.finished().await {
            self.follow_removal(state);
        }
        self.withdraw_prepared();
        while self.gate.pod_ledger.has_news() {
            self.gate.pod_ledger.change(self.now(), |_| {}).await;
        }
        self.clock_store.saver.finished().await;
        if self.led && self.clock_store.saver.due().is_some() {
            self.clock_store.save();
            self.clock_store.saver.finished().await;
        }
        if self.led {
            self.nodes.wind_down(&self.recorder).await;
        }
        let news = self.images.wind_down(self.led.then_some(&self.cache.cluster)).await;
        self.record_images(&news);
        if self.election.leads() {
            self.is_stopping = true;
            self.statuses.finished().await;
            self.catch_up();
            self.write_statuses_now(self.now());
            self.statuses.finished().await;
        }
    }
}
