//! Kubernetes objects for the planner's tests, all in the namespace `shop`.

use serde_json::{Value, json};
use sexton_core::time::{Duration, Time};

/// The time that the planner's tests run at.
pub(crate) fn noon() -> Time {
    "2026-12-25T12:00:00Z".parse().unwrap()
}

pub(crate) fn ago(length: &str) -> Time {
    noon() - length.parse::<Duration>().unwrap()
}

pub(crate) fn later(length: &str) -> Time {
    noon() + length.parse::<Duration>().unwrap()
}

/// A JSON merge patch.
pub(crate) fn merge(target: &mut Value, patch: Value) {
    match (target.as_object_mut(), patch) {
        (Some(target), Value::Object(patch)) => {
            for (key, value) in patch {
                if value.is_null() {
                    target.shift_remove(&key);
                } else {
                    merge(target.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (_, patch) => *target = patch,
    }
}

#[derive(Clone)]
pub(crate) struct Pod(Value);

impl From<Pod> for Value {
    fn from(pod: Pod) -> Self {
        pod.0
    }
}

/// A Ready pod of the Deployment `web`, three days old.
pub(crate) fn pod(name: &str) -> Pod {
    let pod = Pod(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop", "uid": format!("uid-{name}"), "resourceVersion": "1"},
        "spec": {"nodeName": "node-0", "containers": [{"name": "app", "image": "app:1"}]},
    }));
    pod.of("web").born(ago("3d"))
}

pub(crate) fn replicas(deployment: &str, count: usize) -> Vec<Pod> {
    (0..count).map(|index| pod(&format!("{deployment}-{index}")).of(deployment)).collect()
}

pub(crate) fn condition(kind: &str, status: &str, since: Time) -> Value {
    json!({"type": kind, "status": status, "lastTransitionTime": since})
}

pub(crate) fn ended(reason: &str, exit_code: i32, started: Time, finished: Time) -> Value {
    json!({"terminated": {"reason": reason, "exitCode": exit_code, "startedAt": started, "finishedAt": finished}})
}

pub(crate) fn waiting(reason: &str) -> Value {
    json!({"waiting": {"reason": reason}})
}

pub(crate) fn running(since: Time) -> Value {
    json!({"running": {"startedAt": since}})
}

impl Pod {
    pub(crate) fn with(mut self, patch: Value) -> Self {
        merge(&mut self.0, patch);
        self
    }

    fn created(&self) -> Time {
        self.0["metadata"]["creationTimestamp"].as_str().unwrap().parse().unwrap()
    }

    /// Created, started and Ready at that time.
    pub(crate) fn born(self, at: Time) -> Self {
        let status = json!({"phase": "Running", "startTime": at, "conditions": [condition("Ready", "True", at)]});
        self.with(json!({"metadata": {"creationTimestamp": at}, "status": status})).container(
            0,
            running(at),
            Value::Null,
        )
    }

    pub(crate) fn of(self, deployment: &str) -> Self {
        self.owned_by("ReplicaSet", &format!("{deployment}-abc"))
            .label("pod-template-hash", "abc")
            .label("app", deployment)
    }

    pub(crate) fn owned_by(self, kind: &str, name: &str) -> Self {
        self.with(json!({"metadata": {"ownerReferences": [controller(kind, name)]}}))
    }

    /// Its controller is a custom resource.
    pub(crate) fn of_an_operator(self, name: &str) -> Self {
        let labels = json!({"pod-template-hash": null, "app": name});
        self.with(json!({"metadata": {"ownerReferences": [custom(name)], "labels": labels}}))
    }

    pub(crate) fn running_once(self) -> Self {
        self.with(json!({"spec": {"restartPolicy": "Never"}}))
    }

    /// Its first container has a volume called `v` at this path.
    pub(crate) fn mounting(mut self, path: &str, mut volume: Value) -> Self {
        volume["name"] = "v".into();
        self.0["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "v", "mountPath": path}]);
        self.with(json!({"spec": {"volumes": [volume]}}))
    }

    pub(crate) fn ownerless(self) -> Self {
        self.with(json!({"metadata": {"ownerReferences": null}}))
    }

    pub(crate) fn in_namespace(self, namespace: &str) -> Self {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    pub(crate) fn label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub(crate) fn annotated(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    pub(crate) fn container(self, restarts: u32, state: Value, last_state: Value) -> Self {
        let mut status = json!({"name": "app", "restartCount": restarts});
        (status["state"], status["lastState"]) = (state, last_state);
        self.with(json!({"status": {"containerStatuses": [status]}}))
    }

    pub(crate) fn unready(self, since: Time) -> Self {
        self.with(json!({"status": {"conditions": [condition("Ready", "False", since)]}}))
    }

    pub(crate) fn failed(self, reason: &str, at: Time) -> Self {
        let state = ended("Error", 137, self.created(), at);
        self.unready(at)
            .container(0, state, Value::Null)
            .with(json!({"status": {"phase": "Failed", "reason": reason}}))
    }

    pub(crate) fn succeeded(self, at: Time) -> Self {
        let state = ended("Completed", 0, self.created(), at);
        self.unready(at)
            .container(0, state, Value::Null)
            .with(json!({"status": {"phase": "Succeeded"}}))
    }

    pub(crate) fn unscheduled(self, reason: &str) -> Self {
        let mut scheduled = condition("PodScheduled", "False", self.created());
        scheduled["reason"] = reason.into();
        let gates = (reason == "SchedulingGated").then(|| json!([{"name": "example.com/quota"}]));
        self.with(json!({
            "spec": {"nodeName": null, "schedulingGates": gates},
            "status": {"phase": "Pending", "startTime": null, "containerStatuses": null, "conditions": [scheduled]},
        }))
    }

    pub(crate) fn terminating(self, deadline: Time) -> Self {
        self.with(json!({"metadata": {"deletionTimestamp": deadline}}))
    }
}

pub(crate) fn controller(kind: &str, name: &str) -> Value {
    let version = match kind {
        "Job" | "CronJob" => "batch/v1",
        "Node" | "Pod" | "ReplicationController" => "v1",
        _ => "apps/v1",
    };
    json!({"apiVersion": version, "kind": kind, "name": name, "uid": format!("uid-{name}"), "controller": true})
}

pub(crate) fn custom(name: &str) -> Value {
    json!({"apiVersion": "x.test/v1", "kind": "Thing", "name": name, "uid": format!("uid-{name}"), "controller": true})
}

pub(crate) fn object(kind: &str, name: &str, rest: Value) -> Value {
    let mut object = json!({"kind": kind, "metadata": {"name": name, "namespace": "shop"}});
    merge(&mut object, rest);
    object
}

pub(crate) fn deployment(name: &str, replicas: u32) -> Value {
    object("Deployment", name, json!({"spec": {"replicas": replicas}}))
}

/// A PDB over the pods labelled `app`.
pub(crate) fn pdb(name: &str, app: &str, allowed: u32) -> Value {
    let status = json!({"disruptionsAllowed": allowed, "currentHealthy": 1, "desiredHealthy": 2});
    object(
        "PodDisruptionBudget",
        name,
        json!({"spec": {"selector": {"matchLabels": {"app": app}}}, "status": status}),
    )
}
