//! Reading a worker's state from its Job and its pod.

use serde_json::Value;
use sexton_core::image::{Ending, Fault, JobState, PodState};
use sexton_core::text::Text;

use super::{RUN_LABEL, report};

fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

pub fn decode_job(job: &Value) -> Option<(Text, JobState)> {
    let mut conditions = job["status"]["conditions"].as_array().into_iter().flatten();
    let end = conditions
        .find(|it| it["status"] == "True" && (it["type"] == "Complete" || it["type"] == "Failed"));
    let state = JobState {
        run: text(&job["metadata"]["labels"][RUN_LABEL])?.into(),
        ended: end.and_then(|it| text(&it["lastTransitionTime"])?.parse().ok()),
    };
    Some((text(&job["metadata"]["name"])?.into(), state))
}

/// A worker's pod: its name, its Job's name and its state.
pub fn decode_pod(pod: &Value) -> Option<(Text, Text, PodState)> {
    let metadata = &pod["metadata"];
    let job = text(&metadata["labels"]["batch.kubernetes.io/job-name"])?;
    Some((text(&metadata["name"])?.into(), job.into(), state(pod)))
}

fn state(pod: &Value) -> PodState {
    let status = &pod["status"];
    // By name, since admission may have added others.
    let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
    let state =
        containers.find(|it| it["name"] == "worker").map_or(&Value::Null, |it| &it["state"]);
    let (waiting, terminated) = (&state["waiting"], &state["terminated"]);
    if let Some(report) = text(&terminated["message"]).and_then(report::decode) {
        return PodState::Ended(Ending::Reported(report));
    }
    if terminated.is_object() || status["phase"] == "Failed" || status["phase"] == "Succeeded" {
        let reason = text(&status["reason"]).or(text(&terminated["reason"]));
        let reason =
            reason.filter(|it| !matches!(*it, "Completed" | "Error")).unwrap_or("NoReport");
        let last_words = text(&terminated["message"]).and_then(|log| log.lines().last());
        let silent =
            || format!("it ended with status {} and left no report", terminated["exitCode"]);
        let message = text(&status["message"]).or(last_words).map_or_else(silent, Into::into);
        return PodState::Ended(Ending::Broke(Fault::new(reason, message)));
    }
    if state["running"].is_object() {
        return PodState::Running;
    }
    PodState::Waiting(match (text(&waiting["reason"]), text(&waiting["message"])) {
        (Some(reason), Some(message)) => format!("{reason}: {message}"),
        // The kubelet tells why only in an Event, and this is the usual cause.
        (Some(reason @ "ContainerCreating"), None) => {
            let socket = text(&pod["spec"]["volumes"][0]["hostPath"]["path"]).unwrap_or_default();
            format!("{reason}; check that the runtime's socket is {socket}")
        }
        (Some(reason), None) => reason.into(),
        (None, _) => "the kubelet has not reported on it".into(),
    })
}
