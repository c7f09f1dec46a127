//! Operators' pods and local data. Each thing that could be lost has a node to itself, is due under
//! a pod policy, and would fit elsewhere, so that its protection alone holds it.

use std::time::Duration;

use anyhow::Result;
use fixtures::objects::custom;
use fixtures::yard::with;
use jiff::Timestamp;
use lab::{Api, Error};
use serde_json::{Value, json};

use super::node_path;
use super::setup::{requiring, within};
use crate::soak::census::items;
use crate::soak::objects::Pod;
use crate::soak::rules::{DATA, KEPT_NODE, Pool, STUBBORN_NODE, TTL, UNCLEANED_NODE};
use crate::workloads;

const DATABASE: &str = "db";
/// The pods of [`create`].
const COUNT: usize = 7;

fn pods() -> String {
    format!("/api/v1/namespaces/{DATA}/pods")
}

fn on(node: &str) -> Value {
    json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]})
}

fn preferring(term: &Value, pools: &[Pool]) -> Value {
    let preferred = json!([{"weight": 100, "preference": term}]);
    with(
        within(pools),
        json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}),
    )
}

fn operated(app: &str, role: &str, spec: Value) -> Value {
    let labels = json!({"app": app, "role": role});
    let metadata = json!({"name": null, "generateName": format!("{app}-"), "labels": labels, "ownerReferences": [custom(app)]});
    let mut pod = with(workloads::pod(DATA, app, &json!({})), json!({"metadata": metadata}));
    pod["spec"] = with(pod["spec"].take(), spec);
    pod
}

/// It allows nothing while there is one primary.
fn guard_the_primary(app: &str) -> Value {
    with(
        workloads::pdb(DATA, app, 1),
        json!({"spec": {"selector": {"matchLabels": {"role": "primary"}}}}),
    )
}

pub(super) fn create(api: &Api) -> Result<()> {
    let (nodes, anywhere) = (Pool::Held.nodes(), [Pool::Held, Pool::Spare]);
    let volumes = [
        ("host-path", json!({"name": "data", "hostPath": {"path": "/srv/data"}})),
        ("empty-dir", json!({"name": "data", "emptyDir": {}})),
    ];
    for ((app, volume), node) in volumes.into_iter().zip(&nodes) {
        let mut deployment = workloads::deployment(DATA, app, 1, &json!({}));
        let spec = &mut deployment["spec"]["template"]["spec"];
        (spec["affinity"], spec["volumes"]) = (preferring(&on(node), &anywhere), json!([volume]));
        spec["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
        api.create(&deployment)?;
    }
    create_a_local_volume(api, &nodes[2])?;

    let running_once = |node: &str| json!({"nodeName": node, "restartPolicy": "Never", "affinity": within(&anywhere)});
    api.create(&operated("workflow", "step", running_once(&nodes[3])))?;
    let failing = json!({"metadata": {"annotations": {"lab.sexton.dev/behaviour": "fail"}}});
    api.create(&with(operated("workflow", "done", running_once(&nodes[4])), failing))?;
    let serving = |node: &str| json!({"nodeName": node, "affinity": within(&anywhere)});
    api.create(&operated("stubborn", "primary", serving(STUBBORN_NODE)))?;
    api.create(&guard_the_primary("stubborn"))?;
    api.create(&guard_the_primary(DATABASE))?;

    // Nothing protects these, which shows that the pod policy is at work.
    let plain = json!({"spec": {"template": {"spec": {"affinity": within(&[Pool::Spare])}}}});
    api.create(&with(workloads::deployment(DATA, "plain", 1, &json!({})), plain))?;
    api.create(&with(
        operated("ended", "done", running_once(UNCLEANED_NODE)),
        json!({"metadata": {"annotations": {"lab.sexton.dev/behaviour": "fail"}}}),
    ))?;
    Ok(())
}

/// It is bound, and no pod mounts it.
fn create_a_local_volume(api: &Api, node: &str) -> Result<()> {
    let common = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": ""});
    let volume = json!({
        "capacity": {"storage": "1Gi"},
        "local": {"path": "/mnt/disk"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [on(node)]}},
    });
    let claim = json!({"volumeName": "disk", "resources": {"requests": {"storage": "1Gi"}}});
    api.post(
        "/api/v1/persistentvolumes",
        &json!({"metadata": {"name": "disk"}, "spec": with(volume, common.clone())}),
    )?;
    let claims = format!("/api/v1/namespaces/{DATA}/persistentvolumeclaims");
    api.post(&claims, &json!({"metadata": {"name": "disk"}, "spec": with(claim, common)}))?;
    Ok(())
}

/// Waits until each pod is in its place, and gives it a deadline that has passed.
pub(super) fn make_due(api: &Api) -> Result<()> {
    let placed =
        lab::wait_for("the operators' pods and the volume", Duration::from_mins(3), || {
            let pods: Vec<_> = items(&api.get(&pods()).ok()?).map(Pod::read).collect();
            let is_bound =
                api.get("/api/v1/persistentvolumes/disk").ok()?["status"]["phase"] == "Bound";
            (is_bound && pods.iter().filter(|it| it.phase != "Pending").count() == COUNT)
                .then_some(pods)
        })?;
    let due = json!({"metadata": {"annotations": {TTL: Timestamp::now().to_string()}}});
    for pod in placed {
        api.merge_patch(&format!("{}/{}", pods(), pod.name), &due)?;
    }
    Ok(())
}

/// Keeps two instances in the pool that is rolled, and switches over only when the primary's node is cordoned.
pub(super) fn tend_the_database(api: &Api) -> Result<(), Error> {
    let list = api.get(&format!("{}?labelSelector=app%3D{DATABASE}", pods()))?;
    let mut instances = Vec::new();
    for pod in items(&list).map(Pod::read).filter(|it| !it.is_terminating) {
        let is_cordoned = !pod.node.is_empty()
            && api
                .find(&node_path(&pod.node))?
                .is_none_or(|it| it["spec"]["unschedulable"] == true);
        instances.push((pod, is_cordoned));
    }
    if instances.len() < 2 {
        // By name, since the nodes that come back once it is calm are spare.
        let staying = [Pool::Spare.nodes(), vec![KEPT_NODE.into()]].concat();
        let affinity = requiring(&json!([
            {"key": "pool", "operator": "In", "values": [Pool::Rolled, Pool::Spare]},
            {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": staying},
        ]));
        api.create(&operated(DATABASE, "standby", json!({"affinity": affinity})))?;
    }
    instances
        .sort_by_key(|(pod, is_cordoned)| (*is_cordoned || pod.ready.is_none(), !pod.is_primary));
    for (index, (pod, is_cordoned)) in instances.iter().enumerate() {
        let (path, is_primary) = (format!("{}/{}", pods(), pod.name), index == 0);
        if pod.is_primary != is_primary {
            let role = if is_primary { "primary" } else { "standby" };
            api.merge_patch(&path, &json!({"metadata": {"labels": {"role": role}}}))?;
        } else if !is_primary && *is_cordoned && instances[0].1 {
            // The primary has nowhere to switch to until the standby has moved.
            api.delete(&path)?;
        }
    }
    Ok(())
}
