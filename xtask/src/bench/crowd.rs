//! Many pods for a benchmark, each a copy of one that a real Deployment made and a real kubelet ran.

use std::fs;

use anyhow::{Context, Result, anyhow};
use lab::Lab;
use serde_json::{Value, json};

use crate::{binary, workloads};

pub(crate) const REPLICAS: usize = 10;
const NAMESPACES: usize = 50;
const THREADS: usize = 8;

/// Creates pods on `node-0` to `node-499`. `adjust` gets each one's index, and may change it first.
pub(crate) fn fill(
    lab: &Lab,
    pods: usize,
    adjust: impl Fn(usize, &mut Value) + Sync,
) -> Result<()> {
    for index in 0..NAMESPACES {
        lab.api().create(&workloads::namespace(&format!("team-{index}")))?;
    }
    let captured: Value = serde_json::from_slice(&fs::read(
        binary::repository().join("examples/snapshots/pods.json"),
    )?)?;
    let model = captured["items"]
        .as_array()
        .and_then(|pods| pods.last())
        .context("there is no sample pod")?;
    let create = |index| -> Result<()> {
        let (namespace, app, name) = names(index);
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-6c5d97f59d"), "uid": app, "controller": true});
        let labels = json!({"app": app, "pod-template-hash": "6c5d97f59d"});
        let mut pod = model.clone();
        pod["metadata"] = json!({"namespace": namespace, "name": name, "labels": labels, "ownerReferences": [owner]});
        pod["spec"]["nodeName"] = format!("node-{}", index % 500).into();
        adjust(index, &mut pod);
        lab.api().create(&pod)?;
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/status");
        lab.api().merge_patch(&path, &json!({"status": pod["status"]}))?;
        Ok(())
    };
    std::thread::scope(|scope| {
        let share = |first| (first..pods).step_by(THREADS).try_for_each(create);
        let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || share(first))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
    })
}

/// A pod's namespace, workload and name.
pub(crate) fn names(index: usize) -> (String, String, String) {
    let app = format!("service-{}", index / REPLICAS);
    let name = format!("{app}-6c5d97f59d-{index:05}");
    (format!("team-{}", index / REPLICAS % NAMESPACES), app, name)
}
