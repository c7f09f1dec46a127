//! What a pod's annotations ask of its kubelet, and when.

use std::time::Duration;

use serde_json::Value;

const PREFIX: &str = "lab.sexton.dev/";
/// How long a crash loop or a failing pull stays in each of its two states.
const FLIP: Duration = Duration::from_secs(2);

/// A status that a pod can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Ready,
    Unready,
    Crashed,
    CrashBackOff,
    PullFailed,
    PullBackOff,
    Succeeded,
    Failed,
    Evicted,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Script {
    /// Do nothing at all.
    Ignore,
    /// Only finish deletions.
    Manual,
    Run(Timeline),
}

/// A pod runs unready for `ready_after`, then Ready for `after`, and then meets its `fate`.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Timeline {
    ready_after: Duration,
    after: Duration,
    fate: Option<Stage>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{PREFIX}{key} cannot be {value:?}")]
pub(super) struct BadAnnotation {
    key: &'static str,
    value: String,
}

impl Script {
    pub(super) fn read(pod: &Value) -> Result<Self, BadAnnotation> {
        let get = |key| pod["metadata"]["annotations"][format!("{PREFIX}{key}")].as_str();
        let bad = |key, value: &str| BadAnnotation { key, value: value.to_owned() };
        let seconds = |key| {
            get(key).map_or(Ok(Duration::ZERO), |value| {
                let number = value.parse().ok().filter(|&number| number < f64::from(u32::MAX));
                number.and_then(|n| Duration::try_from_secs_f64(n).ok()).ok_or(bad(key, value))
            })
        };
        match get("kubelet") {
            Some("ignore") => return Ok(Self::Ignore),
            Some("manual") => return Ok(Self::Manual),
            Some(other) => return Err(bad("kubelet", other)),
            None => {}
        }
        let fate = match get("behaviour") {
            None => None,
            Some("unready") => Some(Stage::Unready),
            // The API server refuses to see such a pod's containers restart.
            Some("crashloop") if pod["spec"]["restartPolicy"] == "Never" => Some(Stage::Failed),
            Some("crashloop") => Some(Stage::Crashed),
            Some("pull-failure") => Some(Stage::PullFailed),
            Some("succeed") => Some(Stage::Succeeded),
            Some("fail") => Some(Stage::Failed),
            Some("evicted") => Some(Stage::Evicted),
            Some(other) => return Err(bad("behaviour", other)),
        };
        Ok(Self::Run(Timeline {
            ready_after: seconds("ready-after")?,
            after: seconds("after")?,
            fate,
        }))
    }
}

/// The status last written for a pod, and the pod's age at the time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Written {
    pub(super) stage: Stage,
    pub(super) age: Duration,
}

impl Timeline {
    /// The next status to write and the age at which it is due, or `None` if the pod has settled.
    pub(super) fn next(&self, last: Option<Written>) -> Option<(Stage, Duration)> {
        let healthy = self.fate.is_none() || !self.after.is_zero();
        let Some(Written { stage, age }) = last else {
            let first = match self.fate {
                _ if !self.ready_after.is_zero() => Stage::Unready,
                Some(fate) if !healthy => fate,
                _ => Stage::Ready,
            };
            return Some((first, Duration::ZERO));
        };
        let flip = |stage| Some((stage, age + FLIP));
        match (stage, self.fate) {
            (Stage::Crashed, Some(Stage::Crashed)) => flip(Stage::CrashBackOff),
            (Stage::CrashBackOff, Some(Stage::Crashed)) => flip(Stage::Crashed),
            (Stage::PullFailed, Some(Stage::PullFailed)) => flip(Stage::PullBackOff),
            (Stage::PullBackOff, Some(Stage::PullFailed)) => flip(Stage::PullFailed),
            (Stage::Ready, fate) => Some((fate?, age + self.after)),
            // Still starting up, as opposed to unready by fate.
            (Stage::Unready, _) if healthy && age < self.ready_after => {
                Some((Stage::Ready, self.ready_after))
            }
            (_, Some(fate)) => (stage != fate).then_some((fate, self.ready_after)),
            // The behaviour was taken off the pod, which recovers.
            (_, None) => Some((Stage::Ready, self.ready_after)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Stage::*, *};

    fn read(annotations: &[(&str, &str)]) -> Result<Script, BadAnnotation> {
        let annotations: Value =
            annotations.iter().map(|(key, value)| (format!("{PREFIX}{key}"), *value)).collect();
        Script::read(&json!({"metadata": {"annotations": annotations}}))
    }

    /// The first four writes, with the second at which each is due.
    fn writes(annotations: &[(&str, &str)]) -> Vec<(Stage, u64)> {
        let Ok(Script::Run(timeline)) = read(annotations) else { panic!("no timeline") };
        let after = |&(stage, age): &_| timeline.next(Some(Written { stage, age }));
        let writes = std::iter::successors(timeline.next(None), after);
        writes.take(4).map(|(stage, age)| (stage, age.as_secs())).collect()
    }

    #[test]
    fn annotations_give_a_timeline() {
        assert_eq!(writes(&[]), [(Ready, 0)]);
        assert_eq!(writes(&[("ready-after", "5")]), [(Unready, 0), (Ready, 5)]);
        assert_eq!(writes(&[("behaviour", "unready")]), [(Unready, 0)]);
        assert_eq!(writes(&[("behaviour", "fail"), ("after", "3")]), [(Ready, 0), (Failed, 3)]);
        assert_eq!(
            writes(&[("ready-after", "5"), ("behaviour", "unready"), ("after", "3")]),
            [(Unready, 0), (Ready, 5), (Unready, 8)]
        );
        assert_eq!(writes(&[("behaviour", "crashloop")])[1..3], [(CrashBackOff, 2), (Crashed, 4)]);
        assert_eq!(
            writes(&[("behaviour", "pull-failure")])[..3],
            [(PullFailed, 0), (PullBackOff, 2), (PullFailed, 4)]
        );
    }

    #[test]
    fn bad_values_are_refused() {
        for bad in [("kubelet", "off"), ("behaviour", "crash"), ("after", "-1"), ("after", "1e19")]
        {
            assert_eq!(read(&[bad]), Err(BadAnnotation { key: bad.0, value: bad.1.to_owned() }));
        }
    }
}
