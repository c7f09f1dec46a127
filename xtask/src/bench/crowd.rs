//! Many nodes and pods. Each pod is a copy of one that a real Deployment made and a real kubelet ran.

use std::ops::Range;
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow};
use lab::Lab;
use serde_json::{Value, json};

use crate::{binary, workloads};

pub(super) const REPLICAS: usize = 10;
const NAMESPACES: usize = 50;
/// A cluster is made of blocks of this many nodes and pods.
const BLOCK: (usize, usize) = (500, 15_000);
const HASH: &str = "6c5d97f59d";
const ZONE: &str = "topology.kubernetes.io/zone";
/// Dead pods are numbered from here, beyond any live one.
const FIRST_DEAD: usize = 9_000_000;

pub(super) struct Crowd<'a> {
    lab: &'a Lab,
    model: Value,
    has_owners: bool,
    pub(super) nodes: usize,
    pub(super) pods: usize,
    pub(super) finished: usize,
}

/// A pod's namespace, workload and name.
pub(super) fn names(index: usize) -> (String, String, String) {
    let app = format!("service-{}", index / REPLICAS);
    let name = format!("{app}-{HASH}-{index:05}");
    (format!("team-{}", index / REPLICAS % NAMESPACES), app, name)
}

pub(super) fn pod_path(index: usize) -> String {
    let (namespace, _, name) = names(index);
    format!("/api/v1/namespaces/{namespace}/pods/{name}")
}

/// Shares the indices out among so many threads.
pub(super) fn in_parallel(
    indices: Range<usize>,
    threads: usize,
    work: impl Fn(usize) -> Result<()> + Sync,
) -> Result<()> {
    std::thread::scope(|scope| {
        let share = |first| indices.clone().skip(first).step_by(threads).try_for_each(&work);
        let threads: Vec<_> = (0..threads).map(|it| scope.spawn(move || share(it))).collect();
        threads
            .into_iter()
            .try_for_each(|it| it.join().map_err(|_| anyhow!("a thread panicked"))?)
    })
}

impl<'a> Crowd<'a> {
    pub(super) fn new(lab: &'a Lab, has_owners: bool) -> Result<Self> {
        for index in 0..NAMESPACES {
            lab.api().create(&workloads::namespace(&format!("team-{index}")))?;
        }
        let captured = fs::read(binary::repository().join("examples/snapshots/pods.json"))?;
        let captured: Value = serde_json::from_slice(&captured)?;
        let model = captured["items"].as_array().and_then(|pods| pods.last());
        let model = model.context("there is no sample pod")?.clone();
        Ok(Self { lab, model, has_owners, nodes: 0, pods: 0, finished: 0 })
    }

    /// Adds nodes and pods until there are so many. The last pods have `finished`.
    pub(super) fn grow(&mut self, pods: usize, finished: usize) -> Result<()> {
        let nodes = (pods.div_ceil(BLOCK.1) * BLOCK.0).min(pods);
        eprintln!("Creating {} nodes and {} pods", nodes - self.nodes, pods - self.pods);
        in_parallel(self.nodes..nodes, 8, |it| Ok(self.lab.api().create(&node(it)).map(drop)?))?;
        in_parallel(self.pods..pods, 8, |index| {
            let phase = if index + finished < pods { "Running" } else { "Succeeded" };
            if self.has_owners && index.is_multiple_of(REPLICAS) {
                self.create_owners(index)?;
            }
            self.create(index, node_of(index), phase)
        })?;
        (self.nodes, self.pods, self.finished) = (nodes, pods, finished);
        Ok(())
    }

    /// Adds Failed pods, and gives their indices.
    pub(super) fn add_dead(&self, count: usize) -> Result<Range<usize>> {
        let indices = FIRST_DEAD..FIRST_DEAD + count;
        in_parallel(indices.clone(), 8, |it| self.create(it, it % self.nodes, "Failed"))?;
        Ok(indices)
    }

    /// Finishes the deletion of a live pod, and puts another in its place.
    pub(super) fn replace(&self, index: usize) -> Result<()> {
        self.lab.api().delete(&format!("{}?gracePeriodSeconds=0", pod_path(index)))?;
        self.create(index, node_of(index), "Running")
    }

    /// A pod's `containerStatuses` after so many restarts.
    pub(super) fn restarted(&self, count: u32) -> Value {
        let mut statuses = self.model["status"]["containerStatuses"].clone();
        statuses[0]["restartCount"] = count.into();
        statuses
    }

    fn pod(&self, index: usize) -> Value {
        let (namespace, app, name) = names(index);
        let labels = json!({"app": app, "pod-template-hash": HASH});
        let owner = controller("ReplicaSet", &format!("{app}-{HASH}"));
        let mut pod = self.model.clone();
        pod["metadata"] = json!({"namespace": namespace, "name": name, "labels": labels, "ownerReferences": owner});
        constrain(index, &mut pod);
        pod
    }

    fn create_owners(&self, index: usize) -> Result<()> {
        let ((namespace, app, _), mut pod) = (names(index), self.pod(index));
        let labels = pod["metadata"]["labels"].take();
        pod["spec"]["nodeName"].take();
        let template = json!({"metadata": {"labels": labels}, "spec": pod["spec"]});
        let spec = json!({"replicas": REPLICAS, "selector": {"matchLabels": labels}, "template": template});
        for (kind, name, owner) in [
            ("Deployment", app.clone(), Value::Null),
            ("ReplicaSet", format!("{app}-{HASH}"), controller("Deployment", &app)),
        ] {
            let metadata = json!({"namespace": namespace, "name": name, "ownerReferences": owner});
            let object =
                json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec});
            self.lab.api().create(&object)?;
        }
        Ok(())
    }

    fn create(&self, index: usize, node: usize, phase: &str) -> Result<()> {
        let ((namespace, ..), mut pod) = (names(index), self.pod(index));
        pod["spec"]["nodeName"] = format!("node-{node}").into();
        pod["status"]["phase"] = phase.into();
        let api = self.lab.api();
        api.transfer("POST", &format!("/api/v1/namespaces/{namespace}/pods"), Some(&pod))?;
        let status = json!({"status": pod["status"]});
        api.transfer("PATCH", &format!("{}/status", pod_path(index)), Some(&status))?;
        Ok(())
    }
}

impl fmt::Display for Crowd<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} nodes and {} pods, {} finished", self.nodes, self.pods, self.finished)?;
        if self.has_owners {
            write!(f, ", with {} Deployments and their ReplicaSets", self.pods / REPLICAS)?;
        }
        Ok(())
    }
}

fn node_of(pod: usize) -> usize {
    pod / BLOCK.1 * BLOCK.0 + pod % BLOCK.0
}

fn controller(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true}])
}

fn node(index: usize) -> Value {
    let name = format!("node-{index}");
    let labels = json!({"kubernetes.io/hostname": name, ZONE: format!("zone-{}", index % 3), "tier": format!("t{}", index / REPLICAS % 5)});
    let status = json!({
        "allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status})
}

/// Of every ten workloads, two have anti-affinity, two a zone spread and two a node selector.
fn constrain(index: usize, pod: &mut Value) {
    let (workload, own) =
        (index / REPLICAS, json!({"matchLabels": {"app": pod["metadata"]["labels"]["app"]}}));
    let spec = &mut pod["spec"];
    let requests = json!({"cpu": format!("{}m", 100 * (1 + workload % 7)), "memory": format!("{}Mi", 256 * (1 + workload % 11))});
    spec["containers"][0]["resources"] = json!({"requests": requests});
    // A node's pods are 50 workloads apart, so this gives each node the same mix.
    match (workload + workload / 50) % 10 {
        0 | 1 => {
            let term = json!({"labelSelector": own, "topologyKey": "kubernetes.io/hostname"});
            spec["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        }
        2 | 3 => {
            let spread = json!({"labelSelector": own, "topologyKey": ZONE, "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"});
            spec["topologySpreadConstraints"] = json!([spread]);
        }
        4 | 5 => spec["nodeSelector"] = json!({"tier": format!("t{}", workload % 5)}),
        _ => {}
    }
}
