//! A pod that the scheduler is placing, as far as it says how long it will stay.

use serde::Deserialize;
use serde::de::IgnoredAny;
use sexton_core::model::{Annotations, Projection};
use sexton_core::node::Stay;
use sexton_core::time::{Duration, Time};

use super::{DecodeError, Parts};

#[derive(Debug, Clone)]
pub struct Newcomer {
    annotations: Annotations,
    created: Option<Time>,
    deadline: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    active_deadline_seconds: Option<u32>,
}

pub fn decode_newcomer(json: &str) -> Result<Newcomer, DecodeError> {
    let Parts::<Spec, IgnoredAny> { metadata, spec, .. } = serde_json::from_str(json)?;
    Ok(Newcomer {
        annotations: metadata.annotations(&Projection::default()),
        created: metadata.creation_timestamp,
        deadline: spec.active_deadline_seconds.map(|it| Duration::seconds(it.into())),
    })
}

impl Newcomer {
    /// How long it should be able to stay, if it starts `now`.
    pub fn stay(&self, horizon: Duration, now: Time) -> Stay {
        Stay::new(&self.annotations, self.created, self.deadline, horizon, now)
    }
}
