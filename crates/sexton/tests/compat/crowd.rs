//! Seeded pods of every sort, and what a test's model of another tool reads from them.

use std::collections::BTreeSet;

use fastrand::Rng;
use fixtures::objects::{ago, condition, controller, ended, noon, pod, running, waiting};
use fixtures::world::World;
use serde_json::{Value, json};
use sexton_core::time::Time;

pub(super) const PHASES: [&str; 5] = ["Pending", "Running", "Succeeded", "Failed", "Unknown"];
/// With twins that differ only in letter case, which Sexton's own fields would not tell apart.
pub(super) const REASONS: [&str; 7] = [
    "evicted",
    "Evicted",
    "Error",
    "Completed",
    "OOMKilled",
    "CrashLoopBackOff",
    "PodInitializing",
];

pub(super) fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    rng.choice(choices).unwrap().clone()
}

/// One or two.
pub(super) fn some<'a>(rng: &mut Rng, choices: &[&'a str]) -> Vec<&'a str> {
    let count = rng.usize(1..3);
    rng.choose_multiple(choices.iter().copied(), count)
}

/// Never on the hour, where limits are.
fn moment(rng: &mut Rng) -> Time {
    ago(&format!("{}h30m", rng.u32(..4)))
}

fn containers(rng: &mut Rng, prefix: &str, least: usize) -> Value {
    let each = (0..rng.usize(least..3)).map(|index| {
        let state = match rng.u8(..3) {
            0 => running(ago("1m")),
            1 => waiting(pick(rng, &REASONS)),
            _ => ended(pick(rng, &REASONS), rng.i32(0..3), ago("2m"), ago("1m")),
        };
        json!({"name": format!("{prefix}{index}"), "restartCount": rng.u8(..4), "state": state})
    });
    each.collect()
}

fn one(rng: &mut Rng, index: usize) -> Value {
    let (created, name) = (moment(rng), format!("p{index}"));
    let lesser = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "other", "uid": "other"});
    let kind =
        pick(rng, &["ReplicaSet", "ReplicaSet", "ReplicaSet", "StatefulSet", "Job", "DaemonSet"]);
    let owners = match rng.u8(..8) {
        0 => Value::Null,
        1 => json!([controller(kind, &name), lesser]),
        _ => json!([controller(kind, &name)]),
    };
    let volumes = match rng.u8(..10) {
        0 => json!([{"name": "v", "emptyDir": {}}]),
        1 => json!([{"name": "v", "hostPath": {"path": "/data"}}]),
        2 => json!([{"name": "v", "persistentVolumeClaim": {"claimName": "v"}}]),
        _ => json!([{"name": "v", "configMap": {"name": "v"}}]),
    };
    let ready =
        condition("Ready", pick(rng, &["True", "False", "Unknown"]), moment(rng).max(created));
    let tier = |rng: &mut Rng| pick(rng, &[None, Some("web"), Some("db"), Some("Web"), Some("")]);
    let metadata = json!({
        "namespace": pick(rng, &["shop", "shop", "kube-system"]),
        "creationTimestamp": created,
        "labels": {"tier": tier(rng)},
        "annotations": {"tier": tier(rng)},
        "ownerReferences": owners,
    });
    let spec = json!({
        "nodeName": pick(rng, &[None, Some("broken"), Some("a"), Some("a"), Some("a"), Some("b"), Some("b")]),
        "priority": pick(rng, &[0, 0, 0, 1000, 2_000_000_000]),
        "volumes": volumes,
    });
    let status = json!({
        "phase": pick(rng, &PHASES),
        "reason": rng.bool().then(|| pick(rng, &REASONS)),
        "startTime": (rng.u8(..6) > 0).then(|| moment(rng).max(created)),
        "conditions": (rng.u8(..6) > 0).then_some([ready]),
        "containerStatuses": containers(rng, "app", 1),
        "initContainerStatuses": containers(rng, "init", 0),
    });
    pod(&name).with(json!({"metadata": metadata, "spec": spec, "status": status})).into()
}

pub(super) fn pods(rng: &mut Rng) -> Vec<Value> {
    (0..60).map(|index| one(rng, index)).collect()
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// How many seconds ago that was.
pub(super) fn age(time: &Value) -> Option<i64> {
    Some(noon().unix_seconds() - time.as_str()?.parse::<Time>().unwrap().unix_seconds())
}

pub(super) fn statuses(pod: &Value, with_init: bool) -> impl Iterator<Item = &Value> {
    let init = items(&pod["status"]["initContainerStatuses"]).filter(move |_| with_init);
    items(&pod["status"]["containerStatuses"]).chain(init)
}

pub(super) fn names<'a>(pods: impl Iterator<Item = &'a Value>) -> BTreeSet<String> {
    pods.map(|it| it["metadata"]["name"].as_str().unwrap().into()).collect()
}

/// The same policies with the protections lifted that an import keeps and its source has not.
pub(super) fn unprotected(policies: &str) -> String {
    let lift = |line: &str| {
        let mut policy: Value = serde_json::from_str(line).ok()?;
        let allow = policy["spec"]["allow"].as_array_mut().unwrap();
        for name in ["ActiveJob", "LocalData", "NoRoom"].map(Value::from) {
            allow.extend((!allow.contains(&name)).then_some(name));
        }
        Some(format!("---\n{policy}\n"))
    };
    policies.lines().filter_map(lift).collect()
}

/// Three old pods: `build` runs once, `data` writes to its node, and `nowhere` suits no node any more.
pub(super) fn precious() -> Vec<Value> {
    let mounts = json!([{"name": "v", "mountPath": "/var/lib/data"}]);
    let data = json!({
        "volumes": [{"name": "v", "hostPath": {"path": "/srv/data"}}],
        "containers": [{"name": "app", "image": "app:1", "volumeMounts": mounts}],
    });
    let each = [
        ("build", "Workflow", json!({"restartPolicy": "Never"})),
        ("data", "ReplicaSet", data),
        ("nowhere", "ReplicaSet", json!({"nodeSelector": {"pool": "gone"}})),
    ];
    let each = each.map(|(name, kind, spec)| {
        let metadata = json!({"ownerReferences": [controller(kind, name)]});
        let placed =
            pod(name).with(json!({"metadata": metadata, "spec": {"nodeName": "a", "priority": 0}}));
        placed.with(json!({"spec": spec})).into()
    });
    each.into()
}

/// What one run of the policies removes, with the nodes `a`, `b` and the unready `broken`.
pub(super) fn removed(policies: &str, pods: &[Value]) -> BTreeSet<String> {
    if policies.is_empty() {
        return BTreeSet::new();
    }
    let nodes = [("a", "True"), ("b", "True"), ("broken", "Unknown")].map(|(name, status)| {
        let status = json!({"conditions": [condition("Ready", status, ago("9d"))], "allocatable": {"pods": "110"}});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"pool": name}}, "status": status})
    });
    let mut world = World::new(policies, pods.iter().cloned().chain(nodes));
    world.once = true;
    let decisions = world.plan(noon()).decisions.into_iter();
    decisions
        .filter(sexton_core::pod::plan::Decision::removes)
        .map(|it| it.pod.name.to_string())
        .collect()
}
