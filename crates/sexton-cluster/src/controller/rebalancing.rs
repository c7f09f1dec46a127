//! Finding moves on another thread, and letting them go one at a time.
//!
//! A move is sent only straight after it has been found on a cluster that shows where the last one landed.

use std::collections::{BTreeSet, HashMap, HashSet};

use std::time::Duration;

use sexton_core::model::{Metrics, PodKey};
use sexton_core::pod::clocks::Placements;
use sexton_core::pod::ledger::{Landing, Ledger};
use sexton_core::pod::plan::{Decision, Inputs, Moves, NO_REQUESTS};
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Controller;
use crate::metrics_api::read_metrics;
use crate::pace::{Pace, has_come, instant_of};

const READ_METRICS_EVERY: Duration = Duration::from_secs(15);
/// Time alone ends a keep or a back-off.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(30);
const LEAST_REST: Duration = Duration::from_secs(1);
/// While no move waits, it rests this many times as long as it has worked.
const REST_FACTOR: u32 = 100;
/// A move that has waited longer in line is found afresh.
const LONGEST_TURN: Duration = Duration::from_secs(3);
const LEAST_REST_BETWEEN_MOVES: Duration = Duration::from_millis(50);

#[derive(Default)]
enum Turn {
    #[default]
    Closed,
    /// The first move in line may go.
    Open,
    Taken(PodKey, Instant),
}

#[derive(Default)]
pub(super) struct Rebalancing {
    pub(super) moves: Moves,
    search: JoinSet<Found>,
    found: Option<Found>,
    /// For changes to the cluster.
    pace: Pace,
    /// For a move that waits, or that has yet to land.
    urgent: Pace,
    turn: Turn,
    postponed: BTreeSet<PodKey>,
    metrics_read: Option<Instant>,
    has_pod_metrics: bool,
    obstacle: Option<&'static str>,
    is_on: bool,
}

enum Found {
    Metrics(Metrics),
    /// With how long that took.
    Moves(Moves, Duration),
}

impl Rebalancing {
    pub(super) fn touch(&mut self) {
        if self.moves.awaits_a_landing.is_some() { &mut self.urgent } else { &mut self.pace }
            .touch();
    }

    pub(super) fn hurry(&mut self) {
        self.urgent.touch();
    }

    pub(super) fn due(&self) -> Option<Instant> {
        let is_free = self.is_on && self.search.is_empty() && matches!(self.turn, Turn::Closed);
        self.pace.due().into_iter().chain(self.urgent.due()).min().filter(|_| is_free)
    }

    /// Waits for the search in progress. `None` if there is none.
    pub(super) async fn finished(&mut self) -> Option<()> {
        self.found = Some(self.search.join_next().await?.ok()?);
        Some(())
    }

    pub(super) fn postpones(&self, decision: &Decision) -> bool {
        decision.judgement.found.planned_move().is_some()
            && !matches!(&self.turn, Turn::Taken(key, at) if *key == decision.pod.key() && at.elapsed() < LONGEST_TURN)
    }

    /// Gives a move the turn if that is open, or else has it found afresh. Returns whether it must wait.
    pub(super) fn holds(&mut self, decision: &Decision) -> bool {
        if !self.postpones(decision) {
            return false;
        }
        if matches!(self.turn, Turn::Open) {
            self.turn = Turn::Taken(decision.pod.key(), Instant::now());
            return false;
        }
        self.postponed.insert(decision.pod.key());
        true
    }
}

impl Controller {
    /// Takes in the moves that have been found, and begins the next search if it is time to.
    pub(super) async fn tend_moves(&mut self, now: Time) {
        let (is_on, obstacle) =
            (self.inputs(now).rebalances(), self.inputs(now).rebalancing_obstacle());
        let was_on = std::mem::replace(&mut self.rebalancing.is_on, is_on);
        if !is_on {
            if was_on {
                self.rebalancing = Rebalancing::default();
                self.clock_store.observe_placements(Placements::default());
            }
            return;
        }
        if obstacle != std::mem::replace(&mut self.rebalancing.obstacle, obstacle) || !was_on {
            obstacle.inspect(|why| tracing::warn!(why, "no pod is moved"));
            self.rebalancing.hurry();
        }
        if matches!(&self.rebalancing.turn, Turn::Taken(key, _) if !self.gate.is_sending(key) && !self.work_queue.is_queued(key))
        {
            self.rebalancing.turn = Turn::Closed;
            self.rebalancing.hurry();
        }
        match self.rebalancing.found.take() {
            Some(Found::Moves(moves, took)) => self.adopt_moves(moves, took, now).await,
            Some(Found::Metrics(metrics)) => {
                let known = &mut self.nodes.fleet.metrics;
                if let Some(why) =
                    metrics.failure.as_deref().filter(|_| metrics.failure != known.failure)
                {
                    tracing::warn!(why, "cannot read metrics, so no pod is moved");
                }
                *known = metrics.into();
                self.begin_search(now);
            }
            None if has_come(self.rebalancing.due()) && !self.begin_reading_metrics() => {
                self.begin_search(now)
            }
            None => {}
        }
    }

    /// So that the first plan of a single run has them.
    pub(super) async fn find_moves(&mut self) {
        self.tend_moves(self.now()).await;
        while self.rebalancing.finished().await.is_some() {
            self.tend_moves(self.now()).await;
        }
    }

    /// The turn is for the moves as they were just found, and for no later plan.
    pub(super) fn close_the_turn(&mut self) {
        let own = &mut self.rebalancing;
        if matches!(own.turn, Turn::Open) {
            own.turn = Turn::Closed;
        }
        if own.postponed.is_empty() || !own.search.is_empty() {
            return;
        }
        match own.moves.awaits_a_landing {
            None if self.gate.pod_ledger.ledger().is_ok_and(Ledger::has_room_for_a_move) => {
                own.hurry()
            }
            _ => own.pace.touch(),
        }
    }

    fn reads_metrics(&self) -> bool {
        self.resources.policies().iter().any(|it| !it.suspend && it.reads_metrics())
    }

    /// They come before a search, so that a slow answer does not age its view. Returns whether they are due.
    fn begin_reading_metrics(&mut self) -> bool {
        let (reads, known, api) =
            (self.reads_metrics(), &self.nodes.fleet.metrics, self.api.clone());
        let own = &mut self.rebalancing;
        let lacks_pods =
            own.moves.needs_pod_metrics && !own.has_pod_metrics && known.failure.is_none();
        let is_due = reads
            && (lacks_pods || own.metrics_read.is_none_or(|at| at.elapsed() >= READ_METRICS_EVERY));
        if is_due {
            let with_pods = own.metrics_read.is_none() || own.moves.needs_pod_metrics;
            (own.metrics_read, own.has_pod_metrics) = (Some(Instant::now()), with_pods);
            own.search.spawn(async move { Found::Metrics(read_metrics(&api, with_pods).await) });
        }
        is_due
    }

    fn begin_search(&mut self, now: Time) {
        let inputs = self.inputs(now);
        let (cluster, fleet, clocks) =
            (inputs.cluster.clone(), self.nodes.fleet.clone(), inputs.clocks.clone());
        let (policies, budgets) = (inputs.policies.to_vec(), inputs.budgets.map(<[_]>::to_vec));
        let ledger = inputs.ledger.cloned().map_err(str::to_owned);
        let awaited: Option<HashSet<Text>> =
            self.once.as_ref().map(|it| it.pending_uids().cloned().collect());
        let (own, once) = (&mut self.rebalancing, self.began_once);
        own.pace.begin();
        own.urgent.begin();
        self.api.background.spawn(&mut own.search, move || {
            let began = Instant::now();

            let inputs = Inputs {
                cluster: &cluster,
                fleet: Some(&fleet),
                policies: &policies,
                requests: &NO_REQUESTS,
                moves: None,
                budgets: budgets.as_deref(),
                pause: Ok(None),
                ledger: ledger.as_ref().map_err(String::as_str),
                clocks: &clocks,
                refusals: &HashMap::new(),
                now,
                once,
            };
            let moves =
                Moves::find(inputs, |pod| awaited.as_ref().is_none_or(|it| it.contains(&pod.uid)));
            Found::Moves(moves, began.elapsed())
        });
    }

    async fn adopt_moves(&mut self, mut moves: Moves, took: Duration, now: Time) {
        if let Some(seen) = moves.seen.take() {
            self.clock_store.observe_placements(seen);
        }
        let is_on_record = self.record_landings(&moves.landings, now).await;
        let has_room = self.gate.pod_ledger.ledger().is_ok_and(Ledger::has_room_for_a_move);
        let reads_metrics = self.reads_metrics();
        let own = &mut self.rebalancing;
        self.dirty.pods.extend(moves.changed_since(&own.moves).cloned());
        self.dirty.pods.append(&mut own.postponed);
        if is_on_record && has_room && moves.awaits_a_landing.is_none() {
            own.turn = Turn::Open;
        }
        own.pace.rest(LEAST_REST.max(took * REST_FACTOR));
        own.urgent.rest(if is_on_record { LEAST_REST_BETWEEN_MOVES.max(took) } else { LEAST_REST });
        own.pace.want_at((!moves.is_empty()).then(|| Instant::now() + LOOK_AGAIN_AFTER));
        own.pace
            .want_at(own.metrics_read.filter(|_| reads_metrics).map(|at| at + READ_METRICS_EVERY));
        own.pace
            .want_at((moves.needs_pod_metrics && !own.moves.needs_pod_metrics).then(Instant::now));
        own.urgent.want_at(moves.awaits_a_landing.map(|at| instant_of(at, now)));
        own.moves = moves;
    }

    async fn record_landings(&mut self, landings: &[Landing], now: Time) -> bool {
        if landings.is_empty() || self.dry_run {
            return true;
        }
        let land = |ledger: &mut Ledger| landings.iter().for_each(|it| ledger.land(it, now));
        let is_written = self.gate.pod_ledger.change(now, land).await.is_some();
        for Landing { workload, from, node, is_better, .. } in
            landings.iter().filter(|_| is_written)
        {
            let (namespace, workload, from, node) =
                (&*workload.namespace, workload.to_string(), &**from, &**node);
            if *is_better {
                tracing::info!(namespace, workload, from, node, "moved");
            } else {
                tracing::warn!(
                    namespace,
                    workload,
                    from,
                    node,
                    "a replacement landed no better, so its workload is backed off"
                );
            }
        }
        is_written
    }
}
