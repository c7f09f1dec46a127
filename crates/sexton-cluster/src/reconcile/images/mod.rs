//! Image policies in the controller.
//!
//! The loop keeps the `fleet` and the `usage` up to date, and starts a `round` when anything has
//! changed. A round runs in the background, so that no pod's deadline waits for a thousand Jobs.

mod fleet;
mod jobs;
mod lists;
mod round;
mod runs;
mod usage;

use std::sync::Arc;
use std::time::Duration;

use sexton_api::resource::{Checked, ConfigFile, LastRun, Readiness};
use sexton_api::worker::image_for;
use sexton_core::budget::Budget;
use sexton_core::image::ImageLedger;
use sexton_core::model::{Cluster, Coverage, Node, Resource};
use sexton_core::pause::Pause;
use sexton_core::time::Time;
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::fleet::Fleet;
pub use self::lists::serve_image_lists;
use self::round::{RoundInputs, Rounds, Summary};
use self::usage::{Usage, UsageReport};
use crate::pace::{Pace, has_come, instant_of};
use crate::record::News;
use crate::watch::{Update, WorkerJob, WorkerPod};
use crate::{Api, ApiError, View};

const PACE: Duration = Duration::from_millis(500);
/// A run is rewritten whole, so a large one is written less often.
const PACE_PER_NODE: Duration = Duration::from_millis(1);
const PACE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// How long a `run --once` puts up with a problem that may pass.
const PATIENCE: Duration = Duration::from_mins(1);

fn hint(error: &ApiError) -> &'static str {
    if error.is_denied_or_absent() { "; is `sexton manifests --with-images` applied?" } else { "" }
}

pub(crate) enum Policies {
    /// Those of the cluster. A round reads them afresh, since a stale one could start a run.
    Cluster,
    Files(Vec<Checked>),
}

pub(crate) struct ImageRuns {
    api: Api,
    config: Arc<ConfigFile>,
    /// `None` until there is an image policy: without one, nothing is watched or read.
    fleet: Option<Fleet>,
    pub(crate) usage: Usage,
    /// `None` while a round has it.
    rounds: Option<Rounds>,
    round: JoinSet<(Rounds, Summary)>,
    summary: Summary,
    pace: Pace,
    troubled_since: Option<Instant>,
}

impl ImageRuns {
    pub(crate) fn new(
        api: &Api,
        view: &View,
        config: ConfigFile,
        once: bool,
        ignores_schedules: bool,
    ) -> Self {
        let config = Arc::new(config);
        Self {
            rounds: Some(Rounds::new(api, view, Arc::clone(&config), once, ignores_schedules)),
            config,
            fleet: None,
            usage: Usage::default(),
            round: JoinSet::new(),
            summary: Summary::default(),
            api: api.clone(),
            pace: Pace::default(),
            troubled_since: None,
        }
    }

    /// Starts looking after runs. Returns whether it was not doing so yet.
    pub(crate) fn wake(&mut self) -> bool {
        self.fleet.is_none() && self.fleet.replace(Fleet::default()).is_none()
    }

    pub(crate) fn is_awake(&self) -> bool {
        self.fleet.is_some()
    }

    /// Says that a policy, a budget, the pause or the leader has changed.
    pub(crate) fn touch(&mut self) {
        self.pace.touch();
    }

    pub(crate) fn apply_nodes(&mut self, update: Update<Arc<Node>>) {
        // Between runs, nodes come and go unheeded.
        let matters = matches!(update, Update::Listed(..)) || self.summary.is_busy;
        self.apply(|fleet| fleet.nodes.apply(update) && matters);
    }

    pub(crate) fn apply_jobs(&mut self, update: Update<WorkerJob>) {
        self.apply(|fleet| fleet.jobs.apply(update));
    }

    pub(crate) fn apply_pods(&mut self, update: Update<WorkerPod>) {
        self.apply(|fleet| fleet.apply_pods(update));
    }

    fn apply(&mut self, change: impl FnOnce(&mut Fleet) -> bool) {
        if self.fleet.as_mut().is_some_and(change) {
            self.touch();
        }
    }

    /// When the next round may start, if one is needed.
    pub(crate) fn due(&self, cluster: &Cluster, now: Time) -> Option<Instant> {
        self.fleet.as_ref().filter(|fleet| fleet.is_current() && self.rounds.is_some())?;
        let timers =
            [self.summary.wake_at.map(|at| instant_of(at, now)), self.usage_due(cluster, now)];
        timers.into_iter().flatten().map(|at| self.pace.allows(at)).chain(self.pace.due()).min()
    }

    fn usage_due(&self, cluster: &Cluster, now: Time) -> Option<Instant> {
        let wanted =
            self.usage.due().filter(|_| cluster.coverage(Resource::Pods) == Coverage::Current)?;
        let saver = &self.rounds.as_ref()?.sightings;
        Some(if saver.has_failed {
            Instant::now()
        } else {
            saver.pace.allows(instant_of(wanted, now))
        })
    }

    fn usage_report(&mut self, cluster: &Cluster, now: Time) -> Option<Arc<UsageReport>> {
        let is_due = has_come(self.usage_due(cluster, now));
        self.usage.report(cluster, is_due, now).map(Arc::new)
    }

    pub(crate) fn start_round(
        &mut self,
        policies: Policies,
        budgets: Option<&[Arc<Budget>]>,
        pause: Result<Option<&Pause>, &str>,
        cluster: &Cluster,
    ) {
        let now = self.api.clock.now();
        let usage = self.usage_report(cluster, now);
        let Some(fleet) = &mut self.fleet else { return };
        let Some(mut rounds) = self.rounds.take() else { return };
        let inputs = RoundInputs {
            stamp: self.api.stamp(now),
            policies,
            budgets: budgets.map(<[_]>::to_vec),
            pause: pause.map(Option::<&_>::cloned).map_err(Into::into),
            nodes: fleet.nodes.items.clone(),
            workers: fleet.workers(),
            last_reports: std::mem::take(&mut fleet.last_reports),
            usage,
        };
        self.pace.begin();
        self.round.spawn(async move {
            let summary = rounds.run(inputs).await;
            (rounds, summary)
        });
    }

    /// Waits for the round in progress, and gives what it has to put on record.
    pub(crate) async fn finished(&mut self) -> Option<Vec<News>> {
        let (rounds, mut summary) = self.round.join_next().await?.ok()?;
        match &summary.problem {
            same if *same == self.summary.problem => {}
            Some(error) => tracing::error!(error, "image runs are held up"),
            None => tracing::info!("image runs go on"),
        }
        let pace = match summary.problem {
            Some(_) => PACE_AFTER_FAILURE,
            None => PACE + PACE_PER_NODE * summary.nodes_written,
        };
        if let Some(saved) = summary.usage_saved {
            self.usage.note_saved(saved);
        }
        if summary.problem.is_some() || summary.goes_again {
            self.touch();
        }
        self.pace.rest(pace);
        self.rounds = Some(rounds);
        let news = std::mem::take(&mut summary.news);
        self.summary = summary;
        Some(news)
    }

    /// Lets a round end, and saves what has been seen of image use since.
    pub(crate) async fn wind_down(&mut self, cluster: Option<&Cluster>) -> Vec<News> {
        let news = self.finished().await.unwrap_or_default();
        let usage = cluster.and_then(|it| self.usage_report(it, self.api.clock.now()));
        if let Some((rounds, usage)) = self.rounds.as_mut().zip(usage) {
            // A failure is logged, and the next leader sees the gap.
            let _ = rounds.save_usage(usage).await;
        }
        news
    }

    /// Why nothing can be done, if that is so.
    pub(crate) fn problem(&self) -> Option<String> {
        self.fleet.as_ref()?.problem().or_else(|| self.summary.problem.clone())
    }

    /// Whether there is nothing for a `run --once` to wait for.
    pub(crate) fn has_settled(&mut self) -> bool {
        let since = self.troubled_since.unwrap_or_else(Instant::now);
        self.troubled_since = self.problem().map(|_| since);
        let Some(fleet) = &self.fleet else { return true };
        let gives_up =
            fleet.failures().any(|(_, it)| it.is_denied_or_absent()) || since.elapsed() > PATIENCE;
        gives_up || self.rounds.is_some() && self.summary.has_settled
    }

    /// The ledger as the last round left it, if it could read it.
    pub(crate) fn ledger(&self) -> Option<&ImageLedger> {
        self.summary.ledger.as_ref()
    }

    pub(crate) fn last_run(&self, policy: &str) -> Option<LastRun> {
        self.summary.last_runs.get(policy).cloned()
    }

    pub(crate) fn runs_by_hand(&self) -> Vec<LastRun> {
        self.rounds.as_ref().map(Rounds::runs_by_hand).unwrap_or_default()
    }

    pub(crate) fn readiness(&self, checked: &Checked) -> Readiness {
        let Some(policy) = checked.image_policy() else { return Readiness::invalid(checked) };
        match image_for(policy, &self.config.config).err().or_else(|| self.problem()) {
            _ if policy.suspend => Readiness::Suspended,
            Some(why) => Readiness::Unable(why),
            None if policy.dry_run => Readiness::DryRun,
            None => Readiness::Active,
        }
    }
}
