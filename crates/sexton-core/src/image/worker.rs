//! A worker as the controller sees it: a Job, and its one pod.

use super::{Fault, Report};
use crate::text::Text;
use crate::time::{Duration, Time};

/// Watches are not in step, so a Job can be seen to end this long before its pod is seen at all.
pub(crate) const WATCH_LAG: Duration = Duration::seconds(10);

/// What is known of one worker. Either part may be missing.
#[derive(Debug, Clone, Default)]
pub struct Worker {
    pub job: Option<JobState>,
    pub pod: Option<PodState>,
    pub pod_name: Text,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JobState {
    pub run: Text,
    pub ended: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PodState {
    /// It has not started, for this reason.
    Waiting(String),
    Running,
    Ended(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Reported(Report),
    /// It was turned away, killed or lost. Another might do better.
    Broke(Fault),
    /// Its slot was reserved, and no controller got as far as asking for its Job.
    Unsent,
}

impl Ending {
    /// That of a worker that has no Job.
    pub fn lost() -> Self {
        Self::Broke(Fault::new("Lost", "its Job has gone"))
    }
}

impl Worker {
    pub(super) fn ending(&self, now: Time) -> Option<Ending> {
        match (&self.pod, self.job.as_ref().and_then(|job| job.ended)) {
            (Some(PodState::Ended(ending)), _) => Some(ending.clone()),
            (None, Some(ended)) if now >= ended + WATCH_LAG => {
                Some(Ending::Broke(Fault::new("Lost", "its pod went before it had reported")))
            }
            _ => None,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.pod, Some(PodState::Ended(_)))
    }

    pub fn report(&self) -> Option<&Report> {
        if let Some(PodState::Ended(Ending::Reported(it))) = &self.pod { Some(it) } else { None }
    }

    pub fn has_succeeded(&self) -> bool {
        self.report().is_some_and(|report| report.fault.is_none())
    }

    /// How far it has got, unless it ended of its own accord.
    pub(super) fn unfinished(&self) -> Option<String> {
        Some(match &self.pod {
            Some(PodState::Waiting(why)) => format!("its pod had not started: {why}"),
            Some(PodState::Ended(Ending::Reported(it))) if !it.was_interrupted() => return None,
            Some(PodState::Ended(Ending::Broke(_) | Ending::Unsent)) => return None,
            Some(_) => "it was still running".into(),
            None => "its Job had no pod; the Job's Events say why".into(),
        })
    }
}
