//! What an ImageRun holds. Each doc comment is what `kubectl explain` shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::visit::listed_name;
use super::{Entry, Report, Visit, VisitOutcome};
use crate::time::Time;

// With these bounds a run stays under etcd's 1.5 MiB. 5,000 is Kubernetes' own limit on nodes.
pub(super) const MOST_NODES: usize = 5500;
const MOST_MESSAGES: usize = 100;
const MOST_IMAGE_BYTES: usize = 200_000;
const MOST_NODES_OF_AN_IMAGE: usize = 5;
const MOST_NAMED_FAILURES: usize = 5;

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
    /// Where its ledger is. A controller that uses another leaves the run alone.
    pub state_namespace: String,
    /// Where its workers run. The same goes for this.
    pub worker_namespace: String,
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
    /// When a controller that has its policy last looked at it, to ten minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat_time: Option<Time>,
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

impl RunStatus {
    pub(super) fn sum_up(&mut self) {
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

    pub(super) fn failures(&self) -> Option<String> {
        let failed = self.nodes.iter().filter(|visit| visit.outcome == VisitOutcome::Failed);
        let named = failed.take(MOST_NAMED_FAILURES).map(|Visit { name, reason, .. }| {
            format!("{name} ({})", reason.as_deref().unwrap_or_default())
        });
        let named: Vec<_> = named.collect();
        let more = (self.counts.failed as usize).checked_sub(named.len()).filter(|it| *it > 0);
        let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
        (!named.is_empty()).then(|| format!("failed: {}{more}", named.join(", ")))
    }

    pub(super) fn record(&mut self, report: &Report, node: &str) {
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
