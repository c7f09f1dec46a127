//! Tests that bring their own measure of time, or need none.

use std::num::NonZeroU32;

use super::{Match, Timer};
use crate::expression::Expression;
use crate::model::{ConditionStatus, ContainerRole, Withheld};
use crate::pod::clocks::{Evidence, Since, TimeSource};
use crate::select::{Doubt, Missing};
use crate::text::Text;
use crate::time::{Duration, Time};
use crate::work::{Bound, Measure};

#[derive(Debug, Clone, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum Test {
    OlderThan(Duration),
    /// Started by its kubelet at least this long ago, whatever its phase is now.
    SinceStart(Duration),
    UnreadyFor(Duration),
    /// This long past the end of its grace period.
    TerminatingFor(Duration),
    Restarts {
        at_least: NonZeroU32,
        /// In this much of the recent past, or else ever.
        within: Option<Duration>,
    },
    /// Its containers have restarted this often between them.
    TotalRestarts {
        at_least: NonZeroU32,
        /// Init containers and sidecars count too.
        with_init: bool,
    },
    /// Past the lifetime that the pod asks for.
    Ttl(Ttl),
    Chance(Chance),
    Expression(Expression),
}

/// A lifetime that each pod may choose, up to a ceiling.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ttl {
    /// The annotation that holds a duration from creation, or a timestamp.
    pub annotation: Text,
    /// The lifetime of pods without the annotation, which otherwise do not match.
    pub default: Option<Duration>,
    pub max: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Chance(f64);

impl Chance {
    /// `None` outside the range.
    pub fn new(probability: f64) -> Option<Self> {
        (probability > 0.0 && probability <= 1.0).then_some(Self(probability))
    }

    /// Whether a uniformly spread `draw` wins.
    pub(crate) fn wins(self, draw: u64) -> bool {
        let top = u32::try_from(draw >> 32).unwrap_or(u32::MAX);
        f64::from(top) < self.0 * 2_f64.powi(32)
    }
}

impl Test {
    pub(super) fn field(&self) -> &'static str {
        if let Self::TotalRestarts { .. } = self { "restarts" } else { self.into() }
    }

    pub(super) fn work(&self) -> Bound {
        match self {
            Self::Expression(expression) => expression.work(),
            Self::Restarts { .. } | Self::TotalRestarts { .. } | Self::UnreadyFor(_) => {
                Bound::steps(2) * (Bound::from(Measure::Containers) + Measure::Conditions)
            }
            Self::Ttl(_) | Self::Chance(_) => Bound::steps(10),
            Self::OlderThan(_) | Self::SinceStart(_) | Self::TerminatingFor(_) => Bound::steps(1),
        }
    }

    /// Narrows `found` by this test. Returns false if the pod fails it.
    pub(super) fn apply(&self, evidence: Evidence<'_>, found: &mut Match) -> bool {
        let pod = evidence.pod;
        let timer = |since, wait: &Duration| Timer { field: self.field(), since, wait: *wait };
        match self {
            Self::OlderThan(age) => found.wait_for_age(timer(evidence.created(), age)),
            Self::SinceStart(age) => {
                let Some(started) = pod.started else { return false };
                found.wait_for_age(timer(Since::new(started, TimeSource::Start), age));
            }
            Self::TotalRestarts { at_least, with_init } => {
                let counted =
                    pod.containers.iter().filter(|it| *with_init || it.role == ContainerRole::App);
                return counted.map(|it| u64::from(it.restarts)).sum::<u64>()
                    >= at_least.get().into();
            }
            Self::UnreadyFor(wait) => match pod.condition("Ready") {
                Some(ready) if ready.status != ConditionStatus::True && !pod.is_dead() => {
                    found.wait_in_state(timer(evidence.condition(ready), wait));
                }
                _ => return false,
            },
            Self::TerminatingFor(wait) => {
                let Some(deadline) = pod.deletion_deadline else { return false };
                found
                    .wait_in_state(timer(Since::new(deadline, TimeSource::DeletionDeadline), wait));
            }
            Self::Restarts { at_least, within } => {
                // The count holds until the oldest of the last `at_least` restarts leaves the window.
                let oldest_counted = pod.containers.iter().filter_map(|container| {
                    let nth = container.restarts.checked_sub(at_least.get())? + 1;
                    Some(evidence.restart(container, nth))
                });
                let Some(oldest) = oldest_counted.max() else { return false };
                found.onset = found.onset.max(oldest);
                found.lapses = within.map(|window| oldest + window);
            }
            Self::Ttl(ttl) => match ttl.lifetime(evidence) {
                Ok(Some(lifetime)) => found.wait_for_age(timer(evidence.created(), &lifetime)),
                Ok(None) => return false,
                Err(doubt) => found.doubt = Some(doubt),
            },
            Self::Chance(_) => {}
            Self::Expression(expression) => match expression.evaluate(pod) {
                Ok(holds) => return holds,
                Err(doubt) => found.doubt = Some(doubt),
            },
        }
        true
    }
}

impl Ttl {
    fn lifetime(&self, evidence: Evidence<'_>) -> Result<Option<Duration>, Doubt> {
        let key = || self.annotation.clone();
        let asked = match evidence.pod.annotations.get(&self.annotation) {
            None => self.default,
            Some(Err(Withheld)) => return Err(Doubt::Missing(Missing::Annotation(key()))),
            Some(Ok(value)) => {
                let until = || Some(value.parse::<Time>().ok()? - evidence.pod.created);
                let asked = value.parse().ok().or_else(until);
                Some(asked.ok_or_else(|| Doubt::Unreadable { key: key(), value: value.clone() })?)
            }
        };
        Ok(asked.map(|asked| asked.clamp(Duration::ZERO, self.max)))
    }
}
