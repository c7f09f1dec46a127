//! One run of an image policy over all nodes. Each doc comment on a stored type is what
//! `kubectl explain` shows.
//!
//! The run says what came of each node; the ledger says which nodes may have a worker now.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::visit::listed_name;
use super::{Ending, Entry, Fault, ImagePolicy, Report, Skip, Visit, VisitOutcome, Worker};
use crate::ledger::{ImageLedger, WorkerSlot};
use crate::model::Node;
use crate::text::Text;
use crate::time::{Duration, Time};

// With these bounds a run stays under etcd's 1.5 MiB. 5,000 is Kubernetes' own limit on nodes.
const MOST_NODES: usize = 5500;
const MOST_MESSAGES: usize = 100;
const MOST_IMAGE_BYTES: usize = 200_000;
const MOST_NODES_OF_AN_IMAGE: usize = 5;
const MOST_NAMED_FAILURES: usize = 5;

/// An ImageRun.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct Run {
    pub name: Text,
    pub uid: Text,
    pub spec: RunSpec,
    pub status: RunStatus,
}

/// What started the run, and how it is judged. The controller writes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunSpec {
    /// The version of this resource's format.
    pub format_version: u32,
    /// The ImagePolicy's name.
    pub policy: String,
    /// Whether the policy came from a file.
    pub from_file: bool,
    /// Which of the policy's runs this is.
    pub number: u32,
    /// A hash of the policy's spec. The run is cancelled if that changes.
    pub revision: String,
    /// The schedule's tick, or else "spec" or "once".
    pub trigger: String,
    /// Whether it only reports.
    pub dry_run: bool,
    /// The share of visited nodes that must succeed.
    pub success_ratio: f64,
    /// How often a worker that could not run is replaced.
    pub retries: u32,
    /// How long workers are kept after a run that succeeded.
    pub delay_on_success_seconds: i64,
    /// How long workers are kept after a run that failed.
    pub delay_on_failure_seconds: i64,
}

/// What has come of the run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RunStatus {
    /// Running, Succeeded, Failed, NoNodes or Cancelled.
    pub phase: Phase,
    /// The outcome, or what the run is waiting for.
    pub message: String,
    /// The nodes, by outcome.
    pub counts: Counts,
    /// Succeeded over succeeded and failed, rounded down to three places.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ratio: Option<String>,
    /// How many images were removed or, in a dry run, would have been.
    pub removed: u64,
    /// Their size, as the runtimes count it.
    pub bytes: u64,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
    /// When its remaining workers are deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanup_time: Option<Time>,
    /// Each node, by name.
    pub nodes: Vec<Visit>,
    /// Each image that went, failed to go or is vulnerable, as far as they fit in 200 kB.
    pub images: Vec<ImageRecord>,
    /// How many times an image on a node was left out of that list.
    pub images_omitted: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "`RunStatus::phase` says what they are")]
pub enum Phase {
    #[default]
    Running,
    Succeeded,
    Failed,
    NoNodes,
    Cancelled,
}

/// Nodes by outcome.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counts {
    /// Waiting for their turn, or for a retry.
    pub pending: u32,
    /// With a worker.
    pub running: u32,
    /// Cleaned without a fault.
    pub succeeded: u32,
    /// Not cleaned, or only in part.
    pub failed: u32,
    /// Left out. They count on neither side of the ratio.
    pub skipped: u32,
}

/// One image with one outcome, on some nodes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageRecord {
    /// The image, as the first of those nodes reported it.
    #[serde(flatten)]
    pub entry: Entry,
    /// How many nodes.
    pub node_count: u32,
    /// The first five of them.
    pub nodes: Vec<String>,
}

/// What a run's policy has to say to it.
#[derive(Debug, Clone, Copy)]
pub enum Standing<'a> {
    /// It is as it was when the run began.
    InForce(&'a ImagePolicy),
    /// It no longer calls for this run, for this reason.
    Withdrawn(&'a str),
    /// It is another controller's, so this one only records what workers report.
    Unknown,
}

/// The cluster, as it bears on runs.
#[derive(Debug, Clone, Copy)]
pub struct Scene<'a> {
    /// Every node, by name.
    pub nodes: &'a BTreeMap<Text, Arc<Node>>,
    /// Every worker, by its Job's name.
    pub workers: &'a HashMap<Text, Worker>,
    /// The present.
    pub now: Time,
}

impl Run {
    /// Whether it has not ended.
    pub fn is_open(&self) -> bool {
        self.status.phase == Phase::Running
    }

    fn position(&self, node: &str) -> Result<usize, usize> {
        let name = listed_name(node);
        self.status.nodes.binary_search_by(|visit| visit.name.cmp(&name))
    }

    /// What has become of a node so far.
    pub fn visit(&self, node: &str) -> Option<&Visit> {
        self.status.nodes.get(self.position(node).ok()?)
    }

    /// Whether it still waits to hear from this slot's worker.
    pub fn awaits(&self, slot: &WorkerSlot) -> bool {
        let is_next = |visit: &Visit| !visit.is_final() && visit.attempts < slot.attempt;
        slot.run == self.uid && self.is_open() && self.visit(&slot.node).is_some_and(is_next)
    }

    /// Records all that has happened. Returns each worker that is newly over, with its report.
    pub fn advance<'l>(
        &mut self,
        standing: Standing<'_>,
        ledger: &'l ImageLedger,
        scene: Scene<'_>,
    ) -> Vec<(&'l WorkerSlot, Option<Report>)> {
        let awaited: Vec<_> = ledger.slots().iter().filter(|slot| self.awaits(slot)).collect();
        let over = awaited.iter().filter_map(|slot| self.follow(slot, standing, scene));
        let over: Vec<_> = over.collect();
        let mut left_out = 0;
        match standing {
            Standing::InForce(policy) => {
                left_out = self.follow_nodes(policy, scene);
                for slot in &awaited {
                    if let Some(index) =
                        self.position(&slot.node).ok().filter(|_| self.awaits(slot))
                    {
                        self.status.nodes[index].outcome = VisitOutcome::Running;
                    }
                }
            }
            Standing::Withdrawn(_) => {
                let open = self.status.nodes.iter_mut().filter(|visit| {
                    matches!(visit.outcome, VisitOutcome::Pending | VisitOutcome::Running)
                });
                open.for_each(|visit| visit.skip("Cancelled"));
            }
            Standing::Unknown => {}
        }
        self.status.sum_up();
        let Counts { pending, running, .. } = self.status.counts;
        match standing {
            Standing::InForce(_) if pending + running == 0 => self.end(None, left_out, scene.now),
            Standing::Withdrawn(why) => self.end(Some(why), 0, scene.now),
            _ => {}
        }
        over
    }

    /// Concludes a slot's attempt, if it is over.
    fn follow<'l>(
        &mut self,
        slot: &'l WorkerSlot,
        standing: Standing<'_>,
        Scene { nodes, workers, now }: Scene<'_>,
    ) -> Option<(&'l WorkerSlot, Option<Report>)> {
        let (index, worker) = (self.position(&slot.node).ok()?, workers.get(&slot.job));
        let skip = match (nodes.get(&slot.node), standing) {
            (None, _) => Some(Skip::Deleted),
            (Some(node), Standing::InForce(policy)) => policy.skips(node, now),
            _ => None,
        };
        let ending = worker.and_then(|it| it.ending(now));
        let report = if let Some(Ending::Reported(report)) = &ending { Some(report) } else { None };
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
    fn follow_nodes(&mut self, policy: &ImagePolicy, Scene { nodes, now, .. }: Scene<'_>) -> usize {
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

impl RunStatus {
    fn sum_up(&mut self) {
        let mut counts = Counts::default();
        let mut messages = 0;
        (self.removed, self.bytes) = (0, 0);
        for visit in &mut self.nodes {
            *match visit.outcome {
                VisitOutcome::Pending => &mut counts.pending,
                VisitOutcome::Running => &mut counts.running,
                VisitOutcome::Succeeded => &mut counts.succeeded,
                VisitOutcome::Failed => &mut counts.failed,
                VisitOutcome::Skipped => &mut counts.skipped,
            } += 1;
            self.removed += u64::from(visit.removed);
            self.bytes = self.bytes.saturating_add(visit.bytes).min(i64::MAX.unsigned_abs());
            messages += usize::from(visit.message.is_some());
            visit.message.take_if(|_| messages > MOST_MESSAGES);
        }
        let thousandths = (counts.succeeded * 1000).checked_div(counts.succeeded + counts.failed);
        self.ratio = thousandths.map(|it| format!("{}.{:03}", it / 1000, it % 1000));
        self.counts = counts;
    }

    fn failures(&self) -> Option<String> {
        let failed = self.nodes.iter().filter(|visit| visit.outcome == VisitOutcome::Failed);
        let named = failed.take(MOST_NAMED_FAILURES).map(|Visit { name, reason, .. }| {
            format!("{name} ({})", reason.as_deref().unwrap_or_default())
        });
        let named: Vec<_> = named.collect();
        let more = (self.counts.failed as usize).checked_sub(named.len()).filter(|it| *it > 0);
        let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
        (!named.is_empty()).then(|| format!("failed: {}{more}", named.join(", ")))
    }

    fn record(&mut self, report: &Report, node: &str) {
        self.images_omitted += u64::from(report.omitted);
        for entry in &report.images {
            let is_same =
                |it: &ImageRecord| it.entry.id == entry.id && it.entry.outcome == entry.outcome;
            let index = self.images.iter().position(is_same).unwrap_or_else(|| {
                self.images.push(ImageRecord {
                    entry: entry.clone(),
                    node_count: 0,
                    nodes: Vec::new(),
                });
                self.images.len() - 1
            });
            let record = &mut self.images[index];
            record.node_count += 1;
            if record.nodes.len() < MOST_NODES_OF_AN_IMAGE {
                record.nodes.push(listed_name(node));
            }
        }
        // Findings are what people come to look up, so they are the last to be left out.
        self.images.sort_by_key(|record| record.entry.findings.is_empty());
        let mut bytes = 0;
        let fitting = self.images.iter().take_while(|ImageRecord { entry, nodes, .. }| {
            let texts = [&entry.names, &entry.findings, nodes].into_iter().flatten();
            bytes +=
                160 + texts.chain([&entry.id, &entry.rule]).map(|it| it.len() + 3).sum::<usize>();
            bytes <= MOST_IMAGE_BYTES
        });
        let dropped = self.images.drain(fitting.count()..);
        self.images_omitted += dropped.map(|record| u64::from(record.node_count)).sum::<u64>();
    }
}
