use std::fmt;

use super::record::{Clocks, PodClocks};
use super::restarts;
use crate::model::{Condition, Container, ContainerRole, ContainerState, Phase, Pod};
use crate::text::Text;
use crate::time::Time;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Since {
    pub at: Time,
    /// The timestamp that it was taken from.
    pub source: TimeSource,
    /// The pod cannot prove when this state began, and there is no record of it.
    pub unrecorded: bool,
}

/// A timestamp on a pod, or in Sexton's record of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TimeSource {
    Creation,
    Start,
    DeletionDeadline,
    Condition(Text),
    ContainerStart(Text),
    ContainerFinish(Text),
    Record,
}

impl fmt::Display for TimeSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Creation => f.write_str("metadata.creationTimestamp"),
            Self::Start => f.write_str("status.startTime"),
            Self::DeletionDeadline => f.write_str("metadata.deletionTimestamp"),
            Self::Condition(kind) => write!(f, "lastTransitionTime of condition {kind}"),
            Self::ContainerStart(name) => write!(f, "startedAt of container {name}"),
            Self::ContainerFinish(name) => write!(f, "finishedAt of container {name}"),
            Self::Record => f.write_str("the controller's record"),
        }
    }
}

impl Since {
    pub(crate) fn new(at: Time, source: TimeSource) -> Self {
        Self { at, source, unrecorded: false }
    }

    /// The later one, which is the safe one; `self` on a tie.
    pub(crate) fn or_later(self, other: Option<Self>) -> Self {
        other.filter(|other| other.at > self.at).unwrap_or(self)
    }
}

/// One pod, with what is on record about it.
#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    pub(crate) pod: &'a Pod,
    record: Option<&'a PodClocks>,
}

impl<'a> Evidence<'a> {
    pub(crate) fn new(pod: &'a Pod, clocks: &'a Clocks) -> Self {
        Self { pod, record: clocks.of(pod) }
    }

    pub(super) fn own(pod: &'a Pod) -> Self {
        Self { pod, record: None }
    }

    pub(crate) fn created(self) -> Since {
        Since::new(self.pod.created, TimeSource::Creation)
    }

    fn started(self) -> Since {
        let start = self.pod.started.map(|at| Since::new(at, TimeSource::Start));
        start.map_or_else(|| self.created(), |start| start.or_later(Some(self.created())))
    }

    fn ungated(self) -> Option<Since> {
        Some(Since::new(self.record?.ungated?, TimeSource::Record))
    }

    /// The last thing known to have happened to the pod: no present state is known to be older.
    pub(crate) fn latest_change(self) -> Since {
        let finishes = self.pod.containers.iter().filter_map(finish);
        let starts = self.pod.containers.iter().filter_map(start);
        let changes = self.pod.conditions.iter().filter_map(transition);
        let recorded = self.record.and_then(|record| record.died.max(record.ungated));
        finishes
            .chain(changes)
            .chain(starts)
            .chain([self.started()])
            .chain(recorded.map(|at| Since::new(at, TimeSource::Record)))
            .reduce(|latest, next| latest.or_later(Some(next)))
            .map_or_else(
                || self.created(),
                |since| {
                    let is_undated = self.pod.is_dead()
                        && matches!(since.source, TimeSource::Start | TimeSource::Creation);
                    Since { unrecorded: is_undated, ..since }
                },
            )
    }

    /// Since when the pod has been in its phase.
    pub(crate) fn phase(self) -> Since {
        let changed = |kind| self.pod.condition(kind).and_then(transition);
        match self.pod.phase {
            Phase::Pending => {
                self.started().or_later(changed("PodScheduled")).or_later(self.ungated())
            }
            Phase::Running => {
                // A restart overwrites a container's first start, and does not change the phase.
                let first_runs = self.pod.containers.iter().filter(|c| c.restarts == 0);
                let last_to_start = first_runs.filter_map(start).max_by_key(|since| since.at);
                self.started().or_later(changed("Initialized")).or_later(last_to_start)
            }
            Phase::Succeeded | Phase::Failed | Phase::Unknown => self.latest_change(),
        }
    }

    /// Since when a condition has had its status.
    pub(crate) fn condition(self, condition: &Condition) -> Since {
        match transition(condition) {
            // Lifting a gate changes this condition's reason but not its time.
            Some(since) if condition.kind == "PodScheduled" => since.or_later(self.ungated()),
            Some(since) => since,
            None => self.latest_change(),
        }
    }

    /// Since when a container has been in a state that `wanted` accepts, if it is in one.
    pub(crate) fn container(
        self,
        container: &Container,
        wanted: impl Fn(&str) -> bool,
    ) -> Option<Since> {
        let shown = super::streak::words(container).any(|word| wanted(&word));
        if self.pod.is_dead() {
            return shown.then(|| self.latest_change());
        }
        let streak = self
            .record
            .and_then(|record| record.containers.get(&container.name)?.streak.as_ref())
            .filter(|streak| streak.describes(container));
        if let Some(at) = streak.and_then(|streak| streak.since(container, &wanted)) {
            return Some(Since::new(at, TimeSource::Record));
        }
        let last_seen = streak.map(|streak| Since::new(streak.seen, TimeSource::Record));
        shown.then(|| self.container_state(container).or_later(last_seen))
    }

    /// What the pod itself proves about a waiting or terminated container.
    pub(super) fn container_state(self, container: &Container) -> Since {
        let crash = finish(container).filter(|_| super::streak::is_crashing(container));
        let since = crash.unwrap_or_else(|| self.latest_change());
        Since { unrecorded: super::streak::is_failing(container), ..since }
    }

    /// The earliest that a container's restart number `nth`, counted from 1, can have happened.
    pub(crate) fn restart(self, container: &Container, nth: u32) -> Time {
        let recorded = self.record.and_then(|record| record.containers.get(&container.name));
        let recorded = recorded.into_iter().flat_map(|record| record.restarts.iter().copied());
        restarts::own_samples(container)
            .chain(recorded)
            .filter(|sample| sample.nth <= nth)
            .fold(self.started().at, |earliest, sample| earliest.max(sample.not_before))
    }

    /// The containers whose state says something about the pod.
    pub(crate) fn telling_containers(self) -> impl Iterator<Item = &'a Container> {
        // A sidecar is killed when the work is done, so its exit tells nothing.
        let dead = self.pod.is_dead();
        self.pod
            .containers
            .iter()
            .filter(move |c| !(c.is_finished_init() || dead && c.role == ContainerRole::Sidecar))
    }
}

fn transition(condition: &Condition) -> Option<Since> {
    Some(Since::new(condition.since?, TimeSource::Condition(condition.kind.clone())))
}

fn finish(container: &Container) -> Option<Since> {
    let at = container.last_end()?.finished?;
    Some(Since::new(at, TimeSource::ContainerFinish(container.name.clone())))
}

fn start(container: &Container) -> Option<Since> {
    let at = match &container.state {
        ContainerState::Running { since } => (*since)?,
        ContainerState::Terminated(end) => end.started?,
        ContainerState::Waiting { .. } | ContainerState::Unreported => return None,
    };
    Some(Since::new(at, TimeSource::ContainerStart(container.name.clone())))
}
