//! When restarts happened. A pod shows only their number and the last two runs.

use serde::{Deserialize, Serialize};

use crate::model::{Container, ContainerState};
use crate::time::Time;

const MOST_SAMPLES: usize = 16;

/// Restart number `nth`, and so every later one, happened no earlier than `not_before`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(u32, Time)", into = "(u32, Time)")]
pub(super) struct Sample {
    pub(super) nth: u32,
    pub(super) not_before: Time,
}

impl From<(u32, Time)> for Sample {
    fn from((nth, not_before): (u32, Time)) -> Self {
        Self { nth, not_before }
    }
}

impl From<Sample> for (u32, Time) {
    fn from(sample: Sample) -> Self {
        (sample.nth, sample.not_before)
    }
}

/// What the container's own status proves: run number N began with restart number N.
pub(super) fn own_samples(container: &Container) -> impl Iterator<Item = Sample> + use<> {
    let count = container.restarts;
    let previous = container.previous.as_deref().and_then(|end| end.started);
    let runs = match &container.state {
        ContainerState::Running { since } => [(count.saturating_sub(1), previous), (count, *since)],
        ContainerState::Terminated(end) => {
            [(count.saturating_sub(1), previous), (count, end.started)]
        }
        ContainerState::Waiting { .. } | ContainerState::Unreported => {
            [(0, None), (count, previous)]
        }
    };
    runs.into_iter().filter(|(nth, _)| *nth > 0).filter_map(|(nth, at)| Some((nth, at?).into()))
}

/// Adds `new` to `samples`, and drops what is older than `oldest` or beyond the bound.
pub(super) fn merge(samples: &mut Vec<Sample>, new: impl Iterator<Item = Sample>, oldest: Time) {
    samples.extend(new);
    samples.retain(|sample| sample.not_before >= oldest);
    samples.sort_by_key(|sample| (sample.nth, std::cmp::Reverse(sample.not_before)));
    samples.dedup_by_key(|sample| sample.nth);
    // Thinning where samples are densest only ever undercounts, and keeps the whole span.
    while samples.len() > MOST_SAMPLES {
        let spans = samples.windows(3).map(|three| three[2].nth - three[0].nth);
        let densest = spans.enumerate().min_by_key(|(_, span)| *span).map_or(0, |(index, _)| index);
        samples.remove(densest + 1);
    }
}
