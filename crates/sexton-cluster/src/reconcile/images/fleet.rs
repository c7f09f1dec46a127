//! The nodes, and the workers on them, as their feeds report.

use std::collections::HashMap;
use std::sync::Arc;

use sexton_core::image::{Ending, PodState, Report, Worker};
use sexton_core::model::Node;
use sexton_core::text::Text;

use crate::ApiError;
use crate::watch::{Table, Update, WorkerJob, WorkerPod};

/// A replica that stands by has no rounds to take them.
const MOST_LAST_REPORTS: usize = 2000;

#[derive(Default)]
pub(crate) struct Fleet {
    pub(super) nodes: Table<Arc<Node>>,
    pub(super) jobs: Table<WorkerJob>,
    pods: Table<WorkerPod>,
    /// The reports of pods that have been deleted since the last round, by Job.
    pub(super) last_reports: HashMap<Text, Report>,
}

impl Fleet {
    /// Returns whether anything changed.
    pub(super) fn apply_pods(&mut self, update: Update<WorkerPod>) -> bool {
        if let Update::Deleted((_, (job, PodState::Ended(Ending::Reported(report)))), _) = &update {
            if self.last_reports.len() >= MOST_LAST_REPORTS {
                self.last_reports.clear();
            }
            self.last_reports.insert(job.clone(), report.clone());
        }
        self.pods.apply(update)
    }

    pub(super) fn is_current(&self) -> bool {
        self.nodes.reducer.is_current
            && self.jobs.reducer.is_current
            && self.pods.reducer.is_current
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = (&'static str, &ApiError)> {
        let all = [
            ("the nodes' status", &self.nodes.reducer.failure),
            ("the workers' Jobs", &self.jobs.reducer.failure),
            ("the workers' pods", &self.pods.reducer.failure),
        ];
        all.into_iter().filter_map(|(what, failure)| Some((what, failure.as_ref()?)))
    }

    pub(super) fn problem(&self) -> Option<String> {
        let (what, failure) = self.failures().find(|(_, it)| it.code() != Some(410))?;
        Some(format!("cannot read {what}: {failure}{}", super::hint(failure)))
    }

    /// Each Job with its pod, by the Job's name.
    pub(super) fn workers(&self) -> HashMap<Text, Worker> {
        let mut workers: HashMap<Text, Worker> = HashMap::new();
        for (name, job) in self.jobs.items.values() {
            workers.entry(name.clone()).or_default().job = Some(job.clone());
        }
        for (name, (job, pod)) in self.pods.items.values() {
            let worker = workers.entry(job.clone()).or_default();
            // Should a Job ever have two, the one that may still be at work counts.
            if worker.pod.is_none() || worker.has_ended() {
                (worker.pod, worker.pod_name) = (Some(pod.clone()), name.clone());
            }
        }
        workers
    }
}
