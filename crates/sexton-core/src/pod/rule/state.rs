//! Tests for a state that a pod is in. `for` counts from when that state began.

use crate::model::{Condition, ConditionStatus, ContainerRole, Phase, WordSource};
use crate::pod::clocks::{Evidence, Since, TimeSource};
use crate::text::Text;
use crate::time::Duration;
use crate::work::{Bound, Measure};

/// A list of states, of which the pod must be in one. Words match in any letter case.
#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum StateTest {
    /// The phase, `status.reason`, or the word that kubectl shows.
    Status(Vec<Text>),
    Phases(Vec<Phase>),
    StatusReasons(Vec<Text>),
    Conditions(Vec<ConditionTest>),
    ContainerReasons(Vec<Text>),
    ExitCodes(Vec<i32>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConditionTest {
    /// Without one, any condition may match.
    pub kind: Option<Text>,
    pub status: Option<ConditionStatus>,
    pub reason: Option<Text>,
    pub wait: Duration,
}

impl StateTest {
    pub(super) fn field(&self) -> &'static str {
        self.into()
    }

    pub(super) fn work(&self) -> Bound {
        // Dating a state can take a look at each container and condition.
        let dating = (Bound::from(Measure::Containers) + Measure::Conditions + 1) * 16;
        let of_containers = |entries: usize| {
            (dating.clone() + Bound::steps(4 + entries as u64))
                * (Bound::from(Measure::Containers) + 1)
        };
        match self {
            Self::Phases(phases) => dating + phases.len() as u64,
            Self::Status(words) | Self::StatusReasons(words) => {
                (dating + Bound::steps(words.len() as u64)) * 3
            }
            Self::ContainerReasons(words) => of_containers(words.len()),
            Self::ExitCodes(codes) => of_containers(codes.len()),
            Self::Conditions(tests) => {
                dating * (Bound::from(Measure::Conditions) + 1) * tests.len() as u64
            }
        }
    }

    pub(super) fn asks_for_terminating(&self) -> bool {
        matches!(self, Self::Status(_)) && self.names("Terminating")
    }

    pub(super) fn may_match_ready(&self) -> bool {
        match self {
            Self::Phases(phases) => {
                phases.iter().any(|it| matches!(it, Phase::Running | Phase::Unknown))
            }
            Self::Status(_) => self.names("Running") || self.names("Unknown"),
            Self::StatusReasons(_) | Self::ContainerReasons(_) | Self::ExitCodes(_) => false,
            Self::Conditions(_) => true,
        }
    }

    /// Whether only a pod that has finished can be in it.
    pub(super) fn is_of_the_dead(&self) -> bool {
        let is_final = |it: &Text| {
            ["Succeeded", "Failed", "Completed", "Evicted"]
                .iter()
                .any(|word| it.eq_ignore_ascii_case(word))
                || it.starts_with("OutOf")
        };
        match self {
            Self::Phases(phases) => {
                phases.iter().all(|it| matches!(it, Phase::Succeeded | Phase::Failed))
            }
            Self::Status(words) | Self::StatusReasons(words) => words.iter().all(is_final),
            _ => false,
        }
    }

    pub(super) fn names(&self, word: &str) -> bool {
        match self {
            Self::Status(words) => lists(words, word),
            Self::Conditions(tests) => tests.iter().any(|test| lists(test.reason.as_slice(), word)),
            _ => false,
        }
    }

    /// Since when the pod has been in one of the states, and any wait of that state's own.
    pub(super) fn since(&self, evidence: Evidence<'_>) -> Option<(Since, Duration)> {
        let pod = evidence.pod;
        let in_a_container = |wanted: &dyn Fn(&str) -> bool| {
            earliest(evidence.telling_containers().map(|c| evidence.container(c, wanted)))
        };
        let since = match self {
            // A pod that is being deleted has been Pending or Running for longer, but is not stuck yet.
            Self::Status(_) if pod.is_terminating() && self.asks_for_terminating() => pod
                .deletion_deadline
                .map(|deadline| Since::new(deadline, TimeSource::DeletionDeadline)),
            Self::Status(words) => earliest([
                lists(words, pod.phase.as_str()).then(|| evidence.phase()),
                status_reason(words, evidence),
                status_word(words, evidence),
            ]),
            Self::Phases(phases) => phases.contains(&pod.phase).then(|| evidence.phase()),
            Self::StatusReasons(words) => status_reason(words, evidence),
            Self::ContainerReasons(words) => in_a_container(&|word| lists(words, word)),
            Self::ExitCodes(codes) => in_a_container(&|word| {
                let code = word.strip_prefix("ExitCode:").and_then(|code| code.parse().ok());
                code.is_some_and(|code| codes.contains(&code))
            }),
            Self::Conditions(tests) => {
                let met = tests.iter().filter_map(|test| Some((test.since(evidence)?, test.wait)));
                return met.min_by_key(|(since, wait)| since.at + *wait);
            }
        };
        since.map(|since| (since, Duration::ZERO))
    }
}

impl ConditionTest {
    fn since(&self, evidence: Evidence<'_>) -> Option<Since> {
        let is_named = |it: &&Condition| {
            self.kind.as_ref().is_none_or(|kind| it.kind.eq_ignore_ascii_case(kind))
        };
        earliest(
            evidence.pod.conditions.iter().filter(is_named).map(|it| self.since_in(it, evidence)),
        )
    }

    fn since_in(&self, condition: &Condition, evidence: Evidence<'_>) -> Option<Since> {
        let pod = evidence.pod;
        if self.status.is_some_and(|status| status != condition.status) {
            return None;
        }
        let Some(wanted) = &self.reason else { return Some(evidence.condition(condition)) };
        condition.reason.as_ref().filter(|reason| reason.eq_ignore_ascii_case(wanted))?;
        // The time moves with the status and not with the reason, which any other change may rewrite.
        let death = pod.is_dead().then(|| evidence.latest_change());
        let changes = pod.conditions.iter().map(|other| evidence.condition(other)).chain(death);
        Some(
            changes.fold(evidence.condition(condition), |since, other| since.or_later(Some(other))),
        )
    }
}

fn lists(words: &[Text], word: &str) -> bool {
    words.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

fn earliest(candidates: impl IntoIterator<Item = Option<Since>>) -> Option<Since> {
    candidates.into_iter().flatten().min_by_key(|since| since.at)
}

fn status_reason(words: &[Text], evidence: Evidence<'_>) -> Option<Since> {
    lists(words, evidence.pod.reason.as_ref()?).then(|| evidence.latest_change())
}

fn status_word(words: &[Text], evidence: Evidence<'_>) -> Option<Since> {
    let shown = evidence.pod.status_word();
    let listed = lists(words, &shown.word);
    match shown.source {
        WordSource::Phase => listed.then(|| evidence.phase()),
        WordSource::Pod => listed.then(|| evidence.latest_change()),
        WordSource::Deletion => {
            let deadline = evidence.pod.deletion_deadline.filter(|_| listed)?;
            Some(Since::new(deadline, TimeSource::DeletionDeadline))
        }
        WordSource::Container(container) if container.role == ContainerRole::App => {
            evidence.container(container, |word| lists(words, word))
        }
        WordSource::Container(container) => {
            evidence.container(container, |word| lists(words, &format!("Init:{word}")))
        }
    }
}
