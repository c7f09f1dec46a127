//! Reading a worker's state from its Job and its pod.

use k8s_openapi::api::batch::v1::JobCondition;
use k8s_openapi::api::core::v1::{ContainerState, HostPathVolumeSource};
use serde::Deserialize;
use sexton_core::image::{Ending, Fault, JobState, PodState};
use sexton_core::text::Text;

use super::{RUN_LABEL, report};
use crate::wire::Lean;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    volumes: Vec<Volume>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    host_path: Option<HostPathVolumeSource>,
}

/// Of a Job or a pod.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    conditions: Vec<JobCondition>,
    phase: String,
    reason: Option<String>,
    message: Option<String>,
    container_statuses: Vec<Container>,
}

#[derive(Deserialize)]
struct Container {
    name: String,
    #[serde(default)]
    state: ContainerState,
}

fn text(value: Option<&String>) -> Option<&str> {
    value.map(|it| it.trim()).filter(|it| !it.is_empty())
}

/// Its name and its state.
pub fn decode_job(Lean { metadata, status, .. }: Lean<Spec, Status>) -> Option<(Text, JobState)> {
    let end = status
        .conditions
        .into_iter()
        .find(|it| it.status == "True" && (it.type_ == "Complete" || it.type_ == "Failed"));
    let ended = end.and_then(|it| it.last_transition_time).map(|it| it.0.into());
    Some((metadata.name.clone(), JobState { run: metadata.label(RUN_LABEL)?.into(), ended }))
}

/// Its name, and its Job's name with its state.
pub fn decode_pod(
    Lean { metadata, spec, status, .. }: Lean<Spec, Status>,
) -> Option<(Text, (Text, PodState))> {
    let job = metadata.label("batch.kubernetes.io/job-name")?.into();
    Some((metadata.name, (job, state(&spec, status))))
}

fn state(spec: &Spec, status: Status) -> PodState {
    // By name, since admission may have added others.
    let container = status.container_statuses.into_iter().find(|it| it.name == "worker");
    let ContainerState { running, terminated, waiting } =
        container.map(|it| it.state).unwrap_or_default();
    let log = terminated.as_ref().and_then(|it| text(it.message.as_ref()));
    if let Some(report) = log.and_then(report::decode) {
        return PodState::Ended(Ending::Reported(report));
    }
    if terminated.is_some() || matches!(status.phase.as_str(), "Failed" | "Succeeded") {
        let reason = text(status.reason.as_ref())
            .or(terminated.as_ref().and_then(|it| text(it.reason.as_ref())));
        let reason =
            reason.filter(|it| !matches!(*it, "Completed" | "Error")).unwrap_or("NoReport");
        let code = terminated
            .as_ref()
            .map(|it| format!(" with status {}", it.exit_code))
            .unwrap_or_default();
        let silent = format!("it ended{code} and left no report");
        let message = text(status.message.as_ref()).or(log.and_then(|it| it.lines().last()));
        return PodState::Ended(Ending::Broke(Fault::new(reason, message.unwrap_or(&silent))));
    }
    if running.is_some() {
        return PodState::Running;
    }
    let waiting = waiting.unwrap_or_default();
    PodState::Waiting(match (text(waiting.reason.as_ref()), text(waiting.message.as_ref())) {
        (Some(reason), Some(message)) => format!("{reason}: {message}"),
        // The kubelet tells why only in an Event, and this is the usual cause.
        (Some(reason @ "ContainerCreating"), None) => {
            let socket =
                spec.volumes.first().and_then(|it| it.host_path.as_ref()).map_or("", |it| &it.path);
            format!("{reason}; check that the runtime's socket is {socket}")
        }
        (Some(reason), None) => reason.into(),
        (None, _) => "the kubelet has not reported on it".into(),
    })
}
