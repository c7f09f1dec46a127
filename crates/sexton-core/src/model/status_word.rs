use std::borrow::Cow;

use super::{Container, ContainerRole, ContainerState, Pod, Termination};

/// What `kubectl get pods` shows under STATUS.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StatusWord<'a> {
    pub word: Cow<'a, str>,
    pub source: WordSource<'a>,
}

/// The part of a pod that its status word describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WordSource<'a> {
    Phase,
    /// The pod as a whole, in a state that has no timestamp.
    Pod,
    /// One waiting or terminated container.
    Container(&'a Container),
    /// A deletion in progress.
    Deletion,
}

impl Pod {
    /// The word that the API server prints for this pod.
    pub fn status_word(&self) -> StatusWord<'_> {
        let plain = |word: &'static str, source| StatusWord { word: word.into(), source };
        if self.is_terminating() && self.reason.as_deref() == Some("NodeLost") {
            return plain("Unknown", WordSource::Deletion);
        }
        if self.is_terminating() && !self.is_dead() {
            return plain("Terminating", WordSource::Deletion);
        }
        let init = self.init_word();
        let app = if init.is_none() || self.condition_is_true("Initialized") {
            self.app_word()
        } else {
            None
        };
        let gated = self.condition("PodScheduled").and_then(|c| c.reason.as_deref());
        app.or(init).unwrap_or_else(|| match &self.reason {
            _ if gated == Some("SchedulingGated") => plain("SchedulingGated", WordSource::Pod),
            Some(reason) => StatusWord { word: reason.as_str().into(), source: WordSource::Pod },
            None => plain(self.phase.as_str(), WordSource::Phase),
        })
    }

    fn init_word(&self) -> Option<StatusWord<'_>> {
        let inits = || self.containers.iter().filter(|c| c.role != ContainerRole::App);
        let (done, container) = inits().enumerate().find(|(_, c)| match &c.state {
            ContainerState::Unreported => false,
            ContainerState::Terminated(end) if end.exit_code == 0 => false,
            _ => !(c.role == ContainerRole::Sidecar && c.started),
        })?;
        Some(match container.state_word().filter(|word| word != "PodInitializing") {
            Some(word) => StatusWord {
                word: format!("Init:{word}").into(),
                source: WordSource::Container(container),
            },
            None => StatusWord {
                word: format!("Init:{done}/{}", inits().count()).into(),
                source: WordSource::Pod,
            },
        })
    }

    fn app_word(&self) -> Option<StatusWord<'_>> {
        let apps = || self.containers.iter().filter(|c| c.role == ContainerRole::App);
        let word_of = |container| {
            let word = Container::state_word(container)?;
            Some(StatusWord { word, source: WordSource::Container(container) })
        };
        let first = apps().find_map(word_of)?;
        if first.word != "Completed" {
            return Some(first);
        }
        let serving = apps().any(|c| c.ready && matches!(c.state, ContainerState::Running { .. }));
        let failed = apps()
            .find(|c| matches!(&c.state, ContainerState::Terminated(end) if end.exit_code != 0));
        let whole_pod =
            |word: &'static str| StatusWord { word: word.into(), source: WordSource::Pod };
        Some(match failed.and_then(word_of) {
            _ if serving && self.condition_is_true("Ready") => whole_pod("Running"),
            Some(failure) => failure,
            None if serving => whole_pod("NotReady"),
            None => first,
        })
    }
}

impl Container {
    /// The word for a waiting or terminated container, without the `Init:` prefix.
    pub(crate) fn state_word(&self) -> Option<Cow<'_, str>> {
        match (self.reason(), &self.state) {
            (Some(reason), _) => Some(reason.as_str().into()),
            (None, ContainerState::Terminated(Termination { signal: 0, exit_code, .. })) => {
                Some(format!("ExitCode:{exit_code}").into())
            }
            (None, ContainerState::Terminated(end)) => {
                Some(format!("Signal:{}", end.signal).into())
            }
            (None, _) => None,
        }
    }
}
