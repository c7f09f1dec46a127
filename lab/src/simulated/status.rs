//! Pod statuses in the shapes that a real kubelet writes.

use std::{
    net::Ipv4Addr,
    sync::atomic::{AtomicU32, Ordering},
};

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{nodes, now, script::Stage};
use crate::{Error, api::text};

/// What a status is made from.
pub(super) struct Facts {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) uid: String,
    node: usize,
    generation: Option<u64>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    status: Value,
}

struct Container {
    name: String,
    image: String,
    /// An init container that keeps running.
    sidecar: bool,
}

impl Facts {
    pub(super) fn read(pod: &Value, node: usize) -> Result<Self, Error> {
        let containers = |field: &str| {
            let read = |container| {
                Ok(Container {
                    name: text(container, "/name")?.to_owned(),
                    image: text(container, "/image")?.to_owned(),
                    sidecar: container["restartPolicy"] == "Always",
                })
            };
            items(&pod["spec"][field]).iter().map(read).collect::<Result<_, Error>>()
        };
        Ok(Self {
            namespace: text(pod, "/metadata/namespace")?.to_owned(),
            name: text(pod, "/metadata/name")?.to_owned(),
            uid: text(pod, "/metadata/uid")?.to_owned(),
            node,
            generation: pod["metadata"]["generation"].as_u64(),
            containers: containers("containers")?,
            init_containers: containers("initContainers")?,
            status: pod["status"].clone(),
        })
    }

    pub(super) fn has_started(&self) -> bool {
        self.status["phase"] != "Pending" || !self.status["startTime"].is_null()
    }

    pub(super) fn is_finished(&self) -> bool {
        self.status["phase"] == "Succeeded" || self.status["phase"] == "Failed"
    }
}

/// A merge patch for `status` that puts the pod in `stage`.
pub(super) fn patch(pod: &Facts, stage: Stage) -> Value {
    let now = now();
    let start = pod.status["startTime"].as_str().unwrap_or(&now);
    let phase = match stage {
        Stage::Succeeded => "Succeeded",
        Stage::Failed | Stage::Evicted => "Failed",
        Stage::PullFailed | Stage::PullBackOff if pod.status["phase"] == "Pending" => "Pending",
        _ => "Running",
    };
    let finished = matches!(phase, "Succeeded" | "Failed");
    let containers = pod
        .containers
        .iter()
        .map(|container| container_status(pod, "containerStatuses", container, stage, &now));
    let init_containers = pod.init_containers.iter().map(|container| {
        let running = container.sidecar && !finished;
        let stage = if running { Stage::Ready } else { Stage::Succeeded };
        let mut status = container_status(pod, "initContainerStatuses", container, stage, &now);
        status["ready"] = json!(running || !container.sidecar);
        status
    });
    let host_ip = nodes::address(pod.node).to_string();
    let pod_ip = pod.status["podIP"].as_str().map_or_else(new_pod_address, str::to_owned);
    let mut status = json!({
        "phase": phase,
        "startTime": start,
        "observedGeneration": pod.generation,
        "conditions": conditions(pod, stage, finished, &now),
        "containerStatuses": containers.collect::<Value>(),
        "initContainerStatuses": init_containers.collect::<Value>(),
        "hostIP": host_ip,
        "hostIPs": [{"ip": host_ip}],
        "podIP": pod_ip,
        "podIPs": [{"ip": pod_ip}],
    });
    if stage == Stage::Evicted {
        status["reason"] = json!("Evicted");
        status["message"] = json!(r#"Usage of EmptyDir volume "data" exceeds the limit "1Mi". "#);
    }
    status
}

fn conditions(pod: &Facts, stage: Stage, finished: bool, now: &str) -> Vec<Value> {
    let old = items(&pod.status["conditions"]);
    let condition = |kind: &str, holds: bool, reason: Option<&str>| {
        let status = if holds { "True" } else { "False" };
        let unchanged = old.iter().find(|old| old["type"] == kind && old["status"] == status);
        let message = (reason == Some("ContainersNotReady")).then(|| {
            let names: Vec<_> = pod.containers.iter().map(|c| c.name.as_str()).collect();
            format!("containers with unready status: [{}]", names.join(" "))
        });
        json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "observedGeneration": pod.generation,
            "lastTransitionTime": unchanged.map_or(json!(now), |c| c["lastTransitionTime"].clone()),
        })
    };
    let unready = match stage {
        Stage::Ready => None,
        Stage::Succeeded => Some("PodCompleted"),
        Stage::Failed | Stage::Evicted => Some("PodFailed"),
        _ => Some("ContainersNotReady"),
    };
    let own = [
        condition("PodReadyToStartContainers", !finished, None),
        condition("Initialized", true, unready.filter(|_| stage == Stage::Succeeded)),
        condition("Ready", unready.is_none(), unready),
        condition("ContainersReady", unready.is_none(), unready),
        condition("PodScheduled", true, None),
    ];
    let foreign = old.iter().filter(|old| own.iter().all(|own| own["type"] != old["type"]));
    foreign.chain(&own).cloned().collect()
}

fn container_status(
    pod: &Facts,
    list: &str,
    container: &Container,
    stage: Stage,
    now: &str,
) -> Value {
    let Container { name, image, .. } = container;
    let old = items(&pod.status[list]).iter().find(|old| old["name"] == *name);
    let old = old.unwrap_or(&Value::Null);
    let (old_state, ended) = (&old["state"], old["state"]["terminated"].is_object());
    let runs_again = match stage {
        Stage::CrashBackOff | Stage::PullFailed | Stage::PullBackOff => false,
        Stage::Ready | Stage::Unready if ended => true,
        _ => old_state["waiting"]["reason"] == "CrashLoopBackOff",
    };
    let restarts = old["restartCount"].as_u64().unwrap_or(0) + u64::from(runs_again);
    let id = format!("containerd://{}", sha256(&format!("{}/{name}/{restarts}", pod.uid)));
    let started_at = old_state["running"]["startedAt"].as_str().unwrap_or(now);
    let terminated = |code: u8, reason: &str| {
        json!({"terminated": {
            "containerID": id,
            "exitCode": code,
            "reason": reason,
            "startedAt": started_at,
            "finishedAt": now,
        }})
    };
    let waiting =
        |reason: &str, message: String| json!({"waiting": {"reason": reason, "message": message}});
    let current = match stage {
        Stage::Ready | Stage::Unready => json!({"running": {"startedAt": started_at}}),
        // An init container finished long ago.
        Stage::Succeeded if old_state["terminated"]["exitCode"] == 0 => old_state.clone(),
        Stage::Succeeded => terminated(0, "Completed"),
        Stage::Failed | Stage::Crashed => terminated(1, "Error"),
        Stage::Evicted => terminated(137, "Error"),
        Stage::CrashBackOff => waiting(
            "CrashLoopBackOff",
            format!(
                "back-off 10s restarting failed container={name} pod={}_{}({})",
                pod.name, pod.namespace, pod.uid
            ),
        ),
        Stage::PullFailed => {
            waiting("ErrImagePull", format!("failed to pull and unpack image {image:?}: not found"))
        }
        Stage::PullBackOff => {
            waiting("ImagePullBackOff", format!("Back-off pulling image {image:?}"))
        }
    };
    let pulled = !matches!(stage, Stage::PullFailed | Stage::PullBackOff);
    let last_state =
        if ended && current["terminated"].is_null() { old_state } else { &old["lastState"] };
    json!({
        "name": name,
        "image": image,
        "imageID": if pulled { format!("sha256:{}", sha256(image)) } else { String::new() },
        "containerID": pulled.then_some(&id),
        "ready": stage == Stage::Ready,
        "started": current["running"].is_object(),
        "restartCount": restarts,
        "lastState": last_state,
        "state": current,
    })
}

/// The next address in 10.128.0.0/9, clear of the services and of the real node's pods.
fn new_pod_address() -> String {
    static ISSUED: AtomicU32 = AtomicU32::new(0);
    let offset = ISSUED.fetch_add(1, Ordering::Relaxed) % 0x7f_fffe;
    Ipv4Addr::from_bits(Ipv4Addr::new(10, 128, 0, 1).to_bits() + offset).to_string()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}
