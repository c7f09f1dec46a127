//! One round of looking after image runs. Its order is what makes a crash at any point, or a second
//! controller, harmless:
//!
//! 1. The workers are as the watches had them *before* the ledger is read, and the runs are read
//!    *after* it. So each Job's slot is seen or was freed, and each freed slot's outcome is seen.
//! 2. An outcome is written to its run before its slot is freed or its Job deleted.
//! 3. A slot is written to the ledger, by a checked write, before the same process makes its Job.

mod runs;
mod waves;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use sexton_api::API_VERSION;
use sexton_api::resource::image_run::Home;
use sexton_api::resource::{Checked, ConfigFile, Kind, LastRun};
use sexton_api::wire::List;
use sexton_api::worker::image_for;
use sexton_core::budget::Budget;
use sexton_core::image::{
    Held, ImageLedger, ImagePolicy, Phase, Report, Run, RunContext, Sightings, Standing, Until,
    Worker, WorkerSlot,
};
use sexton_core::model::Node;
use sexton_core::pause::Pause;
use sexton_core::pod::plan::open_tick;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

use self::waves::Record;
use super::Policies;
use super::jobs::Jobs;
use super::runs::Runs;
use super::usage::UsageReport;
use crate::client::Stamp;
use crate::client::paths::collection_path;
use crate::record::News;
use crate::state::saver::Saver;
use crate::state::store::{Store, StoreError};
use crate::watch::METADATA_LIST;
use crate::{Api, ApiError, View};

/// While anything is in progress there is a round this often, for windows, rates and retries.
const LOOK_EVERY: Duration = Duration::seconds(5);

/// A round that has taken longer than this starts no worker, and leaves that to the next.
const FRESH_FOR: Duration = Duration::seconds(15);

/// What the controller knows as a round begins.
pub(super) struct RoundInputs {
    pub(super) stamp: Stamp,
    pub(super) policies: Policies,
    /// `None` if the view of them is stale.
    pub(super) budgets: Option<Vec<Arc<Budget>>>,
    pub(super) pause: Result<Option<Pause>, String>,
    pub(super) nodes: BTreeMap<Text, Arc<Node>>,
    pub(super) workers: HashMap<Text, Worker>,
    /// The reports of pods that have just been deleted, by Job.
    pub(super) last_reports: HashMap<Text, Report>,
    pub(super) usage: Option<Arc<UsageReport>>,
}

#[derive(Default)]
pub(super) struct Summary {
    pub(super) news: Vec<News>,
    pub(super) problem: Option<String>,
    /// It lost a race, or has written something that the next round builds on.
    pub(super) goes_again: bool,
    pub(super) wake_at: Option<Time>,
    pub(super) is_busy: bool,
    /// None of this controller's runs can move without a budget opening, or a person.
    pub(super) has_settled: bool,
    pub(super) nodes_written: u32,
    pub(super) usage_saved: Option<Time>,
    pub(super) ledger: Option<ImageLedger>,
    pub(super) last_runs: HashMap<Text, LastRun>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {0}: {1}{hint}", hint = self.hint())]
struct RoundError(&'static str, StoreError);

impl RoundError {
    fn is_race(&self) -> bool {
        match &self.1 {
            StoreError::Api(error) => error.code() == Some(409),
            other => matches!(other, StoreError::Conflict),
        }
    }

    fn is_lasting(&self) -> bool {
        !matches!(&self.1, StoreError::Api(error) if !error.is_denied_or_absent())
    }

    fn hint(&self) -> &'static str {
        if let StoreError::Api(error) = &self.1 { super::hint(error) } else { "" }
    }
}

fn doing<E: Into<StoreError>>(what: &'static str) -> impl Fn(E) -> RoundError {
    move |error| RoundError(what, error.into())
}

pub(super) struct Rounds {
    api: Api,
    config: Arc<ConfigFile>,
    ledger: Store<ImageLedger>,
    pub(super) sightings: Saver<Sightings>,
    runs: Runs,
    jobs: Jobs,
    is_single_run: bool,
    ignores_schedules: bool,
    /// Every policy that the files have held. A run of any other is another controller's.
    ever_in_files: HashSet<Text>,
    /// What each open run was last waiting for, by UID.
    held: HashMap<Text, Held>,
    /// The revision of each policy that this process has begun or taken up a run of, while it stays in force.
    begun: HashMap<Text, String>,
    /// Workers that it has stopped, by Job, whose runs no longer wait for their reports.
    stopped: HashMap<Text, Stopped>,
    /// The open runs at the last round, without their lists, in case one is deleted.
    open: Vec<Arc<Run>>,
    /// The name of each policy's run, under `run --once`.
    by_hand: BTreeMap<Text, Text>,
}

struct Stopped {
    run: Arc<Run>,
    node: Text,
    since: Time,
}

struct Round<'a> {
    kept: &'a mut Rounds,
    inputs: &'a RoundInputs,
    policies: &'a [Checked],
    summary: &'a mut Summary,
    /// The first thing that went wrong with one run or one Job, and so did not stop the others.
    setback: Option<RoundError>,
}

impl Rounds {
    pub(super) fn new(
        api: &Api,
        view: &View,
        config: Arc<ConfigFile>,
        once: bool,
        ignores_schedules: bool,
    ) -> Self {
        Self {
            api: api.clone(),
            config,
            ledger: Store::new(api, &view.state_namespace),
            sightings: Saver::new(api, &view.state_namespace),
            runs: Runs::new(
                api,
                Home {
                    state_namespace: view.state_namespace.clone(),
                    worker_namespace: view.worker_namespace.clone(),
                },
            ),
            jobs: Jobs::new(api, &view.worker_namespace),
            is_single_run: once,
            ignores_schedules,
            ever_in_files: HashSet::new(),
            held: HashMap::new(),
            begun: HashMap::new(),
            stopped: HashMap::new(),
            open: Vec::new(),
            by_hand: BTreeMap::new(),
        }
    }

    pub(super) async fn run(&mut self, inputs: RoundInputs) -> Summary {
        let mut summary = Summary::default();
        match self.attempt(inputs, &mut summary).await {
            Ok(()) => {}
            Err(error) if error.is_race() => summary.goes_again = true,
            Err(error) => {
                summary.has_settled = error.is_lasting();
                summary.problem = Some(error.to_string());
            }
        }
        summary
    }

    async fn attempt(
        &mut self,
        mut inputs: RoundInputs,
        summary: &mut Summary,
    ) -> Result<(), RoundError> {
        self.ledger.load().await.map_err(doing("read the ledger"))?;
        summary.ledger = Some(self.ledger.value().clone());
        self.runs.refresh().await.map_err(doing("read the ImageRuns"))?;
        self.confirm_gone(&inputs.nodes).await.map_err(doing("tell which nodes have gone"))?;
        let policies = match &inputs.policies {
            Policies::Files(policies) => policies.clone(),
            Policies::Cluster => {
                self.read_policies().await.map_err(doing("read the ImagePolicies"))?
            }
        };
        let slots = self.ledger.value().slots().iter();
        let awaited: Vec<_> =
            slots.filter(|slot| is_awaited(&self.runs, slot, self.api.clock.now())).collect();
        self.jobs.complete(&awaited, &mut inputs.workers).await;
        Round { kept: self, inputs: &inputs, policies: &policies, summary, setback: None }
            .play()
            .await
    }

    /// A slot is freed as soon as its node has gone, but a silent watch lacks a new node too.
    async fn confirm_gone(&self, known: &BTreeMap<Text, Arc<Node>>) -> Result<(), ApiError> {
        let nodes = self.ledger.value().slots().iter().map(|slot| &slot.node);
        for node in nodes.filter(|it| !known.contains_key(*it)) {
            let path = format!("/api/v1/nodes?fieldSelector=metadata.name%3D{node}");
            let found: List = self.api.get_as(&path, METADATA_LIST).await?;
            if !found.into_items().is_empty() {
                return Err(ApiError::Unusable(format!("the watch does not show {node} yet")));
            }
        }
        Ok(())
    }

    /// The runs that a `run --once` has begun or taken up.
    pub(super) fn runs_by_hand(&self) -> Vec<LastRun> {
        let runs = self.by_hand.values().map(|name| {
            let gone = || LastRun {
                name: name.to_string(),
                phase: Phase::Cancelled,
                message: "it was deleted".into(),
            };
            self.runs.all().find(|run| run.name == *name).map_or_else(gone, Into::into)
        });
        runs.collect()
    }

    async fn read_policies(&self) -> Result<Vec<Checked>, ApiError> {
        let list: List<Value> =
            self.api.get(&collection_path(API_VERSION, None, Kind::ImagePolicy.plural())).await?;

        Ok(list
            .into_items()
            .into_iter()
            .map(|it| Checked::from_cluster(Kind::ImagePolicy, it))
            .collect())
    }

    pub(super) async fn save_usage(&mut self, usage: Arc<UsageReport>) -> Result<(), StoreError> {
        self.sightings.save(move |stored| usage.added_to(stored.clone()));
        self.sightings.finished().await.unwrap_or(Ok(()))
    }
}

/// Whether a slot's run waits to hear from its worker. One that cannot be read may.
fn is_awaited(runs: &Runs, slot: &WorkerSlot, now: Time) -> bool {
    match runs.with_uid(&slot.run) {
        Some(Some(run)) => run.awaits(slot),
        Some(None) => now < slot.times_out,
        None => false,
    }
}

impl<'a> Round<'a> {
    fn now(&self) -> Time {
        self.kept.api.clock.now()
    }

    /// With the time that it was seen at: a worker that was running then is not late by being old news.
    fn context(&self) -> RunContext<'a> {
        RunContext {
            nodes: &self.inputs.nodes,
            workers: &self.inputs.workers,
            now: self.inputs.stamp.at,
        }
    }

    fn has_files(&self) -> bool {
        matches!(self.inputs.policies, Policies::Files(_))
    }

    /// The policies that are in force, and that this controller has what it takes to run.
    fn runnable(&self) -> Vec<(&'a Checked, &'a ImagePolicy)> {
        let valid = self.policies.iter().filter_map(|it| Some((it, it.image_policy()?.as_ref())));
        valid
            .filter(|(_, it)| !it.suspend && image_for(it, &self.kept.config.config).is_ok())
            .collect()
    }

    fn policy_of(&self, run: &Run) -> Option<(&'a Checked, &'a ImagePolicy)> {
        let is_its = |(checked, policy): &(&Checked, &ImagePolicy)| {
            policy.name == run.spec.policy && checked.revision() == run.spec.revision
        };
        self.runnable().into_iter().find(is_its).filter(|_| run.spec.from_file == self.has_files())
    }

    fn standing(&self, run: &Run) -> Standing<'a> {
        let (name, from_file) = (run.spec.policy.as_str(), run.spec.from_file);
        if from_file != self.has_files() || from_file && !self.kept.ever_in_files.contains(name) {
            return Standing::Unknown;
        }
        let Some(checked) = self.policies.iter().find(|it| it.identity.name == name) else {
            return Standing::Withdrawn("its policy was deleted");
        };
        match checked.image_policy() {
            None => Standing::Withdrawn("its policy is invalid"),
            Some(policy) if policy.suspend => Standing::Withdrawn("its policy was suspended"),
            Some(_) if checked.revision() != run.spec.revision => {
                Standing::Withdrawn("its policy has changed")
            }
            Some(_) => match self.policy_of(run) {
                Some((_, policy)) if self.is_overtaken(run, policy) => Standing::Overtaken(policy),
                Some((_, policy)) => Standing::InForce(policy),
                None => Standing::Unknown,
            },
        }
    }

    /// The tick that a policy is yet to have a run for, if one is open.
    fn due_tick(&self, policy: &ImagePolicy, ledger: &ImageLedger) -> Option<Time> {
        let had = ledger.last_run(&policy.name, self.has_files()).and_then(|(.., tick)| tick);
        open_tick(policy.schedule.as_ref()?, policy.created, self.now())
            .filter(|it| had < Some(*it))
    }

    /// Whether a `run --once` gives a policy a run whatever the time.
    fn runs_at_once(&self, policy: &ImagePolicy) -> bool {
        self.kept.is_single_run && (self.kept.ignores_schedules || policy.schedule.is_none())
    }

    /// Whether to give up on the nodes that budgets hold, so that a frozen pool does not keep the
    /// others from their next run. With none cleaned yet, that would be this run over again.
    fn is_overtaken(&self, run: &Run, policy: &ImagePolicy) -> bool {
        let Rounds { ledger, held, .. } = &*self.kept;
        let is_stalled = held.get(&run.uid).is_some_and(|held| held.until == Until::BudgetOpens);
        let has_begun = run.status.counts.succeeded + run.status.counts.failed > 0;
        let is_due = self.runs_at_once(policy) || self.due_tick(policy, ledger.value()).is_some();
        is_stalled && has_begun && is_due && self.stoppage().is_none()
    }

    /// What keeps every worker from starting.
    fn stoppage(&self) -> Option<String> {
        match &self.inputs.pause {
            Ok(pause) => pause.as_ref().filter(|it| it.holds_at(self.now())).map(Pause::to_string),
            Err(why) => Some(format!("the pause cannot be read: {why}")),
        }
    }

    fn note<T>(&mut self, result: Result<T, RoundError>) -> Option<T> {
        result.map_err(|error| self.setback.get_or_insert(error)).ok()
    }

    async fn play(mut self) -> Result<(), RoundError> {
        if self.has_files() {
            self.kept.ever_in_files.extend(self.policies.iter().map(|it| it.identity.name.clone()));
        }
        let mut ledger = self.kept.ledger.value().clone();
        // Runs end first, so that a policy's next can begin in the same round.
        let mut current = self.advance(&ledger, &HashSet::new()).await;
        self.kept.runs.all().for_each(|run| ledger.note_run(&run.spec, self.now()));
        let known = self.kept.runs.all().map(|run| run.uid.clone()).collect();
        self.begin(&mut ledger).await;
        current.extend(self.advance(&ledger, &known).await);

        self.pass_on_last_reports(&ledger);
        let mut undeleted = self.clean_up(&ledger).await;
        // A watch that has gone silent shows no worker either.
        let unseen = ledger.slots().iter().filter(|it| {
            !is_awaited(&self.kept.runs, it, self.now())
                && !self.inputs.workers.contains_key(&it.job)
                && self.now() < it.times_out
        });
        undeleted.extend(self.kept.jobs.may_exist(unseen.map(|it| it.job.clone()).collect()).await);
        ledger.settle(
            |slot| is_awaited(&self.kept.runs, slot, self.now()) || undeleted.contains(&slot.job),
            self.context(),
        );
        let record = self.record_use(&ledger, &current).await;
        // After a slow start, a policy may have been suspended or a freeze begun.
        let stamp = &self.inputs.stamp;
        let is_fresh = || !stamp.may_be_older_than(FRESH_FOR) && stamp.holds();
        let jobs = |it: &ImageLedger| it.slots().iter().map(|slot| slot.job.clone()).collect();
        let earlier: HashSet<_> = jobs(&ledger);
        if is_fresh() {
            self.admit(&mut ledger, &current, record != Record::Unwritable);
        }
        if ledger != *self.kept.ledger.value() || self.kept.ledger.is_owed() {
            let reserved = &jobs(&ledger) - &earlier;
            self.kept.ledger.save(ledger).await.map_err(doing("write the ledger"))?;
            self.kept.jobs.own(reserved);
            self.summary.goes_again = true;
        }
        if is_fresh() {
            self.launch(record == Record::Current).await;
        } else {
            self.summary.goes_again = true;
        }
        self.sum_up();
        self.setback.map_or(Ok(()), Err)
    }

    fn sum_up(&mut self) {
        let (since, from_file, runnable) =
            (self.inputs.stamp.at, self.has_files(), self.runnable());
        let Rounds { runs, ledger, held, stopped, .. } = &*self.kept;
        let slots = ledger.value().slots();
        let own = || runs.all().filter(|run| run.is_open() && self.policy_of(run).is_some());
        let has_settled =
            own().all(|run| held.get(&run.uid).is_some_and(|held| held.until != Until::WorkEnds));
        let is_busy = !slots.is_empty() || !stopped.is_empty() || own().next().is_some();
        let ticks =
            runnable.iter().filter_map(|(_, it)| Some(it.schedule.as_ref()?.next_after(since)));
        let pause = self.inputs.pause.as_ref().ok().and_then(|it| it.as_ref()?.until);
        let ends = runs.all().filter_map(|run| run.status.cleanup_time.or(run.abandoned_at()));
        let deadlines =
            slots.iter().map(|slot| slot.times_out).chain(ticks).chain(ends).chain(pause);
        let look = is_busy.then(|| self.now() + LOOK_EVERY);
        let last_runs = self.policies.iter().filter_map(|Checked { identity, .. }| {
            let newest = runs.of(&identity.name, from_file).into_iter().next()?;
            Some((identity.name.clone(), newest.into()))
        });
        let summary = &mut *self.summary;
        summary.last_runs = last_runs.collect();
        summary.wake_at = deadlines.filter(|at| *at > since).chain(look).min();
        summary.is_busy = is_busy;
        summary.has_settled = has_settled && !summary.goes_again && self.setback.is_none();
        summary.ledger = Some(ledger.value().clone());
    }
}
