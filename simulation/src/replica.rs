//! Sexton's replicas, and the processes that run for them.

use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use fixtures::world::source;
use prometheus_client::encoding::prometheus_text;
use sexton_api::resource::ConfigFile;
use sexton_cluster::{Api, Background, Clock, ExtenderClient, Metrics, Options, Policies, View};
use sexton_core::time::Time;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::check::{Record, Rule, Violation};
use crate::dice::Dice;
use crate::hearing::Hearing;
use crate::scenario::Scenario;
use crate::tally::Count;
use crate::time::{Millis, SECOND, from_std, to_std};
use crate::trace::say;
use crate::world::{Shared, World};
use crate::{STATE_NAMESPACE, WORKER_NAMESPACE, logs, network};

const WORKER_CONFIG: &str = "{apiVersion: sexton.dev/v1alpha1, kind: WorkerConfig, image: sexton}";
/// Paused time goes on only when every task waits, so a loop that never does would hang the run.
const MOST_READINGS_AT_ONE_MOMENT: u32 = 200_000;

/// A pod of the controller, on a machine of its own.
#[derive(Default)]
pub(crate) struct Replica {
    is_a_dry_run: bool,
    /// How far its machine's clock is ahead.
    pub(crate) offset: Arc<AtomicI64>,
    /// Since when that has been too far to act on.
    pub(crate) skewed_since: Option<Millis>,
    pub(crate) process: Option<usize>,
    /// When it next starts, while it has no process.
    pub(crate) starts: Millis,
}

impl Replica {
    pub(crate) fn all(scenario: &Scenario) -> Vec<Self> {
        let dry_runs = [false, false].into_iter().chain(scenario.has_a_dry_run.then_some(true));
        dry_runs.map(|is_a_dry_run| Self { is_a_dry_run, ..Self::default() }).collect()
    }
}

pub(crate) struct Process {
    /// Its replica's letter, and a number.
    pub(crate) name: String,
    pub(crate) replica: usize,
    pub(crate) is_a_dry_run: bool,
    pub(crate) is_alive: bool,
    pub(crate) hearing: Hearing,
    pub(crate) record: Record,
    /// When a watch first told it of the latest pause.
    pub(crate) knew_the_pause: Option<Millis>,
    /// When it last wrote a ledger.
    pub(crate) acted: Option<Millis>,
    metrics: Metrics,
    task: AbortHandle,
    stop: Option<oneshot::Sender<()>>,
}

pub(crate) fn clock(began: Instant, offset: Arc<AtomicI64>) -> Clock {
    let (moment, readings) = (AtomicI64::new(0), AtomicU32::new(0));
    let noon = fixtures::objects::noon().timestamp().as_millisecond();
    Clock::new(move || {
        let now = from_std(began.elapsed());
        let is_new = moment.swap(now, Ordering::Relaxed) != now;
        let count = if is_new { 0 } else { readings.load(Ordering::Relaxed) + 1 };
        readings.store(count, Ordering::Relaxed);
        assert!(count < MOST_READINGS_AT_ONE_MOMENT, "the loop turns without ever waiting");
        Time::from_unix_micros((noon + now + offset.load(Ordering::Relaxed)) * 1000)
    })
}

fn options(scenario: &Scenario, dry_run: bool, metrics: Metrics) -> Options {
    Options {
        view: View {
            namespace: None,
            namespace_only: false,
            stands_alone: false,
            state_namespace: STATE_NAMESPACE.into(),
            worker_namespace: WORKER_NAMESPACE.into(),
        },
        policies: Policies::Cluster,
        once: false,
        ignores_schedules: false,
        dry_run,
        leader_elect: scenario.elects,
        qps: 50.0,
        lent: Vec::new(),
        workers: ConfigFile::read(&source(WORKER_CONFIG)[0]).unwrap(),
        metrics,
        extender_client: ExtenderClient::default(),
        outlook: None,
    }
}

impl World {
    /// Starts the replicas that are due to, and says when the next is.
    pub(crate) fn start_replicas(&mut self, shared: &Shared) -> Option<Millis> {
        for index in 0..self.replicas.len() {
            if self.replicas[index].process.is_none() && self.replicas[index].starts <= self.now() {
                self.start(index, shared);
            }
        }
        self.replicas.iter().filter(|it| it.process.is_none()).map(|it| it.starts).min()
    }

    fn start(&mut self, index: usize, shared: &Shared) {
        let (id, replica) = (self.processes.len(), &mut self.replicas[index]);
        let name = format!("{}{id}", ["A", "B", "C"][index]);
        say(|| format!("{name} starts"));
        let clock = clock(self.server.began, replica.offset.clone());
        let mut api = Api::new(network::client(shared, id), "simulated", clock);
        let dice = Mutex::new(Dice::new(self.dice.seed()));
        api.background = Background::in_place(move || {
            to_std(dice.lock().unwrap().weighted(&[(90, 1), (9, 100), (1, 3 * SECOND)]))
        });
        let (metrics, (stop, stopped)) = (Metrics::default(), oneshot::channel());
        let options = options(&self.scenario, replica.is_a_dry_run, metrics.clone());
        let shared = shared.clone();
        let task = tokio::spawn(logs::PROCESS.scope(name.clone(), async move {
            let stop = async { stopped.await.unwrap_or_default() };
            let ended = Box::pin(sexton_cluster::run(&api, options, stop)).await;
            let mut world = shared.lock();
            let gave_up = |it| Violation { rule: Rule::Resumes, what: format!("it gave up: {it}") };
            world.heed(ended.map_err(gave_up));
            world.end_a_process(id);
        }));
        replica.process = Some(id);
        self.processes.push(Process {
            name,
            replica: index,
            is_a_dry_run: replica.is_a_dry_run,
            is_alive: true,
            hearing: Hearing::default(),
            record: Record::default(),
            knew_the_pause: None,
            acted: None,
            metrics,
            task: task.abort_handle(),
            stop: Some(stop),
        });
    }

    /// As by `kill -9`. The tasks that it has detached lose the network at once, and end with their channels.
    pub(crate) fn crash(&mut self, id: usize) {
        if self.processes[id].is_alive {
            say(|| format!("FAULT: {} crashes", self.processes[id].name));
            self.tally.count(Count::Crashes);
            self.processes[id].task.abort();
            self.end_a_process(id);
        }
    }

    /// As by SIGTERM.
    pub(crate) fn shut_down(&mut self, id: usize) {
        if self.processes[id].stop.take().is_some() {
            say(|| format!("FAULT: {} is told to stop", self.processes[id].name));
            self.tally.count(Count::Shutdowns);
        }
    }

    fn end_a_process(&mut self, id: usize) {
        self.check_the_record(id);
        self.processes[id].is_alive = false;
        // A container that restarts is back at once. A pod that is scheduled anew is not.
        let longest = self.dice.one_of([SECOND, 10 * SECOND, 90 * SECOND]);
        let (starts, replica) =
            (self.now() + self.dice.within(1..=longest), self.processes[id].replica);
        (self.replicas[replica].process, self.replicas[replica].starts) = (None, starts);
        self.hurry.notify_one();
    }

    pub(crate) fn check_the_record(&mut self, id: usize) {
        let (process, mut metrics) = (&self.processes[id], String::new());
        prometheus_text::encode(&mut metrics, &process.metrics.registry()).unwrap();
        let is_logged = |name: &str| logs::with(|it| it.removed.contains(name)) == Some(true);
        let verdict = process.record.check(self.now(), &metrics, is_logged);
        let name = process.name.clone();
        self.heed(verdict.map_err(|it| Violation { what: format!("{name}: {}", it.what), ..it }));
    }

    /// Whether a controller that may act is running.
    pub(crate) fn has_a_controller(&self) -> bool {
        self.replicas.iter().any(|it| it.process.is_some() && !it.is_a_dry_run)
    }
}
