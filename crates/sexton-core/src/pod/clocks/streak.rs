//! A container's unbroken run of trouble, across the states that it flips between.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Container, ContainerState};
use crate::text::Text;
use crate::time::{Duration, Time};

/// The kubelet forgets a crash loop after a run this long, and so does Sexton.
const HEALTHY_RUN: Duration = Duration::minutes(10);

/// Waiting reasons are free text, which must not grow the record.
const MOST_WORDS: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Streak {
    /// The container's restart count when it was last seen in trouble.
    restarts: u32,
    /// When its latest trouble began.
    pub(super) seen: Time,
    words: BTreeMap<Text, Shown>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Shown {
    since: Time,
    /// The restart count of the last run that ended in this word. A waiting word has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run: Option<u32>,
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

pub(super) fn is_crashing(container: &Container) -> bool {
    family(container) == Some(Family::Crash)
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
            words: BTreeMap::new(),
        });
        if streak.restarts != container.restarts {
            (streak.restarts, streak.seen) = (container.restarts, began);
        }
        // A word for how runs end lasts only while each run ends so.
        let ending = container
            .last_end()
            .map(|end| (end.reason.as_deref(), format!("ExitCode:{}", end.exit_code)));
        streak.words.retain(|word, Shown { run, .. }| {
            let Some(run) = run else { return true };
            let repeats =
                ending.as_ref().is_some_and(|(reason, code)| *reason == Some(word) || word == code);
            let lasts = *run == container.restarts
                || repeats && run.checked_add(1) == Some(container.restarts);
            *run = container.restarts;
            lasts
        });
        let run =
            matches!(container.state, ContainerState::Terminated(_)).then_some(container.restarts);
        for word in words(container) {
            if streak.words.len() < MOST_WORDS {
                streak
                    .words
                    .entry(word.into())
                    .or_insert(Shown { since: began.max(streak.seen), run });
            }
        }
        Some(streak)
    }

    fn family(&self) -> Family<'_> {
        if self.words.values().any(|shown| shown.run.is_some()) {
            return Family::Crash;
        }
        self.words.keys().find_map(|word| family_of_waiting(word)).unwrap_or(Family::Crash)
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
            Some(0) => is_short(self.seen),
            Some(_) if self.family() != Family::Crash => false,
            Some(1) => {
                (finished.is_some() || end.is_none()) && is_short(started.unwrap_or(self.seen))
            }
            Some(_) => finished.is_some() && is_short(self.seen),
            None => false,
        }
    }

    /// When the earliest of the wanted words was first shown, among those that still hold.
    pub(super) fn since(
        &self,
        container: &Container,
        wanted: impl Fn(&str) -> bool,
    ) -> Option<Time> {
        let holds = |shown: &Shown| shown.run.is_none_or(|run| run == container.restarts);
        self.words
            .iter()
            .filter(|(word, shown)| holds(shown) && wanted(word))
            .map(|(_, it)| it.since)
            .min()
    }
}
