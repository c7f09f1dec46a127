//! One run of an image policy over all nodes.
//!
//! The run says what came of each node; the ledger says which nodes may have a worker now.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::record::MOST_NODES;
use super::visit::listed_name;
use super::{
    Counts, Ending, Fault, ImageLedger, ImagePolicy, Phase, Report, RunSpec, RunStatus, Skip,
    Visit, VisitOutcome, Worker, WorkerSlot, closing,
};
use crate::budget::Budget;
use crate::model::Node;
use crate::text::Text;
use crate::time::{Duration, Time};

const HEARTBEAT: Duration = Duration::minutes(10);
const ABANDONED_AFTER: Duration = Duration::hours(1);

#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub name: Text,
    pub uid: Text,
    pub created: Option<Time>,
    pub spec: RunSpec,
    pub status: RunStatus,
}

#[derive(Debug, Clone, Copy)]
pub enum Standing<'a> {
    /// It is as it was when the run began.
    InForce(&'a ImagePolicy),
    /// The same, but budgets hold all of the nodes that are left, and its next run is due.
    Overtaken(&'a ImagePolicy),
    /// It no longer calls for this run, for this reason.
    Withdrawn(&'a str),
    /// It is another controller's, so this one only records what workers report.
    Unknown,
}

impl<'a> Standing<'a> {
    fn policy(self) -> Option<&'a ImagePolicy> {
        match self {
            Self::InForce(policy) | Self::Overtaken(policy) => Some(policy),
            Self::Withdrawn(_) | Self::Unknown => None,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct RunContext<'a> {
    pub nodes: &'a BTreeMap<Text, Arc<Node>>,
    pub workers: &'a HashMap<Text, Worker>,
    pub now: Time,
}

impl Run {
    pub fn is_open(&self) -> bool {
        self.status.phase == Phase::Running
    }

    fn position(&self, node: &str) -> Result<usize, usize> {
        let name = listed_name(node);
        self.status.nodes.binary_search_by(|visit| visit.name.cmp(&name))
    }

    pub fn visit(&self, node: &str) -> Option<&Visit> {
        self.status.nodes.get(self.position(node).ok()?)
    }

    /// Whether it still waits to hear from this slot's worker.
    pub fn awaits(&self, slot: &WorkerSlot) -> bool {
        let is_next = |visit: &Visit| !visit.is_final() && visit.attempts < slot.attempt;
        slot.run == self.uid && self.is_open() && self.visit(&slot.node).is_some_and(is_next)
    }

    /// Stops waiting for the workers that are at work where a budget has closed, which has them
    /// stopped. Their nodes wait for another turn.
    pub fn recall(
        &mut self,
        policy: &ImagePolicy,
        budgets: &[Arc<Budget>],
        ledger: &ImageLedger,
        RunContext { nodes, workers, now }: RunContext<'_>,
    ) {
        for slot in ledger.slots() {
            let is_closed =
                |node: &Arc<Node>| closing(budgets, policy, &node.meta, now..=now).is_some();
            if self.awaits(slot)
                && !workers.get(&slot.job).is_some_and(Worker::has_ended)
                && nodes.get(&slot.node).is_some_and(is_closed)
                && let Ok(index) = self.position(&slot.node)
            {
                let visit = &mut self.status.nodes[index];
                visit.conclude(&Ending::Unsent, self.spec.retries, now);
                visit.attempts = slot.attempt;
            }
        }
    }

    /// Records all that has happened. Returns each worker that is newly over, with its report.
    pub fn advance<'l>(
        &mut self,
        standing: Standing<'_>,
        ledger: &'l ImageLedger,
        context: RunContext<'_>,
    ) -> Vec<(&'l WorkerSlot, Option<Report>)> {
        let awaited: Vec<_> = ledger.slots().iter().filter(|slot| self.awaits(slot)).collect();
        let over = awaited.iter().filter_map(|slot| self.follow(slot, standing, context));
        let over: Vec<_> = over.collect();
        let now = context.now;
        let mut left_out = 0;
        if let Some(policy) = standing.policy() {
            left_out = self.follow_nodes(policy, context);
            for slot in &awaited {
                if let Some(index) = self.position(&slot.node).ok().filter(|_| self.awaits(slot)) {
                    self.status.nodes[index].outcome = VisitOutcome::Running;
                }
            }
            self.status.heartbeat_time.take_if(|last| now - *last >= HEARTBEAT);
        }
        self.status.heartbeat_time.get_or_insert(now.whole_seconds());
        let cancelled = match standing {
            Standing::Withdrawn(why) => Some(why),
            Standing::Unknown if self.abandoned_at() <= Some(now) => {
                Some("no controller has had its policy for an hour")
            }
            _ => None,
        };
        for visit in &mut self.status.nodes {
            match (visit.outcome, standing) {
                (VisitOutcome::Pending | VisitOutcome::Running, _) if cancelled.is_some() => {
                    visit.skip("Cancelled")
                }
                (VisitOutcome::Pending, Standing::Overtaken(_)) => visit.skip("Held"),
                _ => {}
            }
        }
        self.status.sum_up();
        let Counts { pending, running, .. } = self.status.counts;
        if cancelled.is_some() || standing.policy().is_some() && pending + running == 0 {
            self.end(cancelled, left_out, now);
        }
        over
    }

    /// When any controller may cancel it, if none that has its policy looks at it before then.
    pub fn abandoned_at(&self) -> Option<Time> {
        self.status.heartbeat_time.filter(|_| self.is_open()).map(|last| last + ABANDONED_AFTER)
    }

    /// Concludes a slot's attempt, if it is over.
    fn follow<'l>(
        &mut self,
        slot: &'l WorkerSlot,
        standing: Standing<'_>,
        RunContext { nodes, workers, now }: RunContext<'_>,
    ) -> Option<(&'l WorkerSlot, Option<Report>)> {
        let (index, worker) = (self.position(&slot.node).ok()?, workers.get(&slot.job));
        let skip = match nodes.get(&slot.node) {
            None => Some(Skip::Deleted),
            Some(node) => standing.policy().and_then(|policy| policy.skips(node, now)),
        };
        let ending = worker.and_then(|it| it.ending(now));
        let report = worker.and_then(Worker::report);
        let has_finished = report.is_some_and(|it| !it.was_interrupted());
        // A node that is only NotReady may still finish.
        let skip = skip.filter(|skip| *skip != Skip::NotReady && !has_finished);
        let is_late = now >= slot.times_out;
        if ending.is_none() && skip.is_none() && !is_late {
            return None;
        }
        let visit = &mut self.status.nodes[index];
        visit.conclude(ending.as_ref().unwrap_or(&Ending::lost()), self.spec.retries, now);
        if let Some(skip) = skip {
            visit.skip(skip.reason());
        } else if let Some(what) = worker.and_then(Worker::unfinished).filter(|_| is_late) {
            let limit = (slot.times_out - slot.reserved).rough();
            visit.fail(&Fault::new("TimedOut", format!("after {limit}, {what}")));
        }
        visit.attempts = slot.attempt;
        if let Some(report) = report {
            self.status.record(report, &slot.node);
        }
        Some((slot, report.cloned()))
    }

    /// Lists the nodes that have come, and skips those that have gone. Returns how many did not fit.
    fn follow_nodes(
        &mut self,
        policy: &ImagePolicy,
        RunContext { nodes, now, .. }: RunContext<'_>,
    ) -> usize {
        let mut current: BTreeMap<_, _> = nodes
            .values()
            .map(|node| (listed_name(&node.meta.name), policy.skips(node, now)))
            .collect();
        let visits = &mut self.status.nodes;
        for visit in visits.iter_mut() {
            let skip = current.remove(&visit.name).unwrap_or(Some(Skip::Deleted));
            if !visit.is_final() {
                visit.await_turn(skip);
            }
        }
        let room = MOST_NODES.saturating_sub(visits.len());
        let mut newcomers: Vec<_> = current.into_iter().collect();
        newcomers.sort_by_key(|(_, skip)| skip.is_some());
        let left_out = newcomers.iter().skip(room).filter(|(_, skip)| skip.is_none()).count();
        for (name, skip) in newcomers.into_iter().take(room) {
            let mut visit = Visit { name, ..Visit::default() };
            visit.await_turn(skip);
            visits.push(visit);
        }
        visits.sort_by(|a, b| a.name.cmp(&b.name));
        left_out
    }

    fn end(&mut self, cancelled: Option<&str>, left_out: usize, now: Time) {
        let (spec, status) = (&self.spec, &mut self.status);
        let Counts { succeeded, failed, skipped, .. } = status.counts;
        let visited = succeeded + failed;
        (status.phase, status.message) = if let Some(why) = cancelled {
            (Phase::Cancelled, why.into())
        } else if visited == 0 {
            (Phase::NoNodes, format!("there was no node to clean; {skipped} skipped"))
        } else {
            // Division rounds as reading a decimal does, so 4 of 5 equals 0.8.
            let passes = f64::from(succeeded) / f64::from(visited) >= spec.success_ratio;
            let (ratio, needed) = (status.ratio.as_deref().unwrap_or_default(), spec.success_ratio);
            let mut parts =
                vec![format!("{succeeded} of {visited} nodes succeeded ({ratio}, needs {needed})")];
            parts.extend(status.failures());
            parts.extend((skipped > 0).then(|| format!("{skipped} skipped")));
            parts.extend((left_out > 0).then(|| {
                format!("{left_out} were left out, since a run takes {MOST_NODES} nodes at most")
            }));
            (if passes { Phase::Succeeded } else { Phase::Failed }, parts.join("; "))
        };
        let delay = match status.phase {
            Phase::Failed => spec.delay_on_failure_seconds,
            _ => spec.delay_on_success_seconds,
        };
        status.completion_time = Some(now.whole_seconds());
        status.cleanup_time = Some(now.whole_seconds() + Duration::seconds(delay));
    }

    /// Whether a worker of its own that has ended, and is on record, should still be there.
    pub fn retains(&self, worker: &Worker, now: Time) -> bool {
        // With no delay, a large run does not pile up thousands of finished pods.
        (self.spec.delay_on_success_seconds > 0 || !worker.has_succeeded())
            && self.status.cleanup_time.is_none_or(|cleanup| now < cleanup)
    }
}
