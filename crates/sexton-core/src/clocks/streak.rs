//! A container's unbroken run of trouble, across the states that it flips between.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Container, ContainerState};
use crate::text::Text;
use crate::time::{Duration, Time};

/// The kubelet forgets a crash loop after a run this long, and so does Sexton.
const HEALTHY_RUN: Duration = Duration::minutes(10);

/// A program that exits with a new code each time must not grow the record.
const MOST_WORDS: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Streak {
    /// The container's restart count when it was last seen in trouble.
    restarts: u32,
    /// When its latest trouble began.
    pub(super) seen: Time,
    /// When each word was first shown.
    since: BTreeMap<Text, Time>,
}

/// States that are one trouble.
#[derive(PartialEq, Eq)]
enum Family<'a> {
    Crash,
    Pull,
    Other(&'a str),
}

fn family_of_waiting(reason: &str) -> Option<Family<'_>> {
    match reason {
        "ContainerCreating" | "PodInitializing" => None,
        "CrashLoopBackOff" | "RunContainerError" => Some(Family::Crash),
        "ErrImagePull" | "ImagePullBackOff" | "RegistryUnavailable" => Some(Family::Pull),
        other => Some(Family::Other(other)),
    }
}

fn family(container: &Container) -> Option<Family<'_>> {
    match &container.state {
        ContainerState::Terminated(_) if !container.is_finished_init() => Some(Family::Crash),
        ContainerState::Waiting { reason: Some(reason) } => family_of_waiting(reason),
        _ => None,
    }
}

pub(super) fn is_failing(container: &Container) -> bool {
    family(container).is_some()
}

/// What the container shows now: its state word and, once terminated, `ExitCode:N`.
pub(super) fn words(container: &Container) -> impl Iterator<Item = Cow<'_, str>> {
    let exit = match &container.state {
        ContainerState::Terminated(end) => Some(format!("ExitCode:{}", end.exit_code).into()),
        _ => None,
    };
    container.state_word().into_iter().chain(exit)
}

impl Streak {
    /// Carries `streak` forward over a sighting. `began` is when the state shown now began.
    pub(super) fn advance(
        streak: Option<Self>,
        container: &Container,
        began: impl FnOnce() -> Time,
        now: Time,
    ) -> Option<Self> {
        if !is_failing(container) {
            let recovered = matches!(
                container.state,
                ContainerState::Running { since: Some(since) } if now - since >= HEALTHY_RUN
            );
            return streak.filter(|streak| {
                streak.family() == Family::Crash && !recovered && !container.is_finished_init()
            });
        }
        let began = began();
        let mut streak = streak.filter(|streak| streak.describes(container)).unwrap_or(Self {
            restarts: container.restarts,
            seen: began,
            since: BTreeMap::new(),
        });
        if streak.restarts != container.restarts {
            (streak.restarts, streak.seen) = (container.restarts, began);
        }
        for word in words(container) {
            if streak.since.len() < MOST_WORDS {
                streak.since.entry(word.into()).or_insert(began.max(streak.seen));
            }
        }
        Some(streak)
    }

    fn family(&self) -> Family<'_> {
        if self.since.keys().any(|word| word.starts_with("ExitCode:")) {
            return Family::Crash;
        }
        self.since.keys().find_map(|word| family_of_waiting(word)).unwrap_or(Family::Crash)
    }

    /// Whether the container is still in this trouble, with no room for a healthy run since.
    pub(super) fn describes(&self, container: &Container) -> bool {
        if family(container) != Some(self.family()) {
            return false;
        }
        let end = container.last_end();
        let (started, finished) = end.map_or((None, None), |end| (end.started, end.finished));
        let is_short = |start| finished.is_none_or(|finish| finish - start < HEALTHY_RUN);
        match container.restarts.checked_sub(self.restarts) {
            Some(0) => true,
            Some(_) if self.family() != Family::Crash => false,
            Some(1) => is_short(started.unwrap_or(self.seen)),
            Some(_) => finished.is_some() && is_short(self.seen),
            None => false,
        }
    }

    /// When the earliest of the wanted words was first shown.
    pub(super) fn since(&self, wanted: impl Fn(&str) -> bool) -> Option<Time> {
        self.since.iter().filter(|(word, _)| wanted(word)).map(|(_, since)| *since).min()
    }
}
