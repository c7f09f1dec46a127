//! The real Cluster Autoscaler with its kwok provider, and what is asked of Sexton beside it.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use serde_json::{Value, json};

use super::cluster::{Cluster, NODES, eventually, name_of};
use super::scenarios::{fill, guarded, has_size, never_down, none_is_left};
use super::suite::{Outcome, Peer, Trial};
use crate::binary;
use crate::running::Running;

pub(super) type Scenario = fn(&Cluster, &Path) -> Result<Outcome>;

pub(super) const SCENARIOS: [(&str, Scenario); 4] = [
    ("hand-over", hand_over),
    ("shields", shields),
    ("minimum", minimum),
    ("never-taken", never_taken),
];

const KWOK: &str = "cluster-autoscaler.kwok.nodegroup";

/// The group `lab`, with this provider for Sexton.
struct NodeGroup(&'static str);

fn node(name: &str, image: &str, cpu: &str) -> Value {
    let room = json!({"cpu": cpu, "memory": "8Gi", "pods": "110"});
    let annotations = json!({"kwok.x-k8s.io/node": "fake", format!("{KWOK}/name"): "lab"});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"pool": "lab", "image": image}, "annotations": annotations},
        "spec": {"providerID": format!("kwok:{name}")},
        "status": {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// By itself it takes only nodes that are nearly empty.
fn start(cluster: &Cluster, binary: &Path, least: usize, unneeded_time: &str) -> Result<Running> {
    let mut template = node("template", "new", "3900m");
    template["metadata"]["annotations"][format!("{KWOK}/min-count")] = least.to_string().into();
    template["metadata"]["annotations"][format!("{KWOK}/desired-count")] = least.to_string().into();
    let config = json!({"apiVersion": "v1alpha1", "readNodesFrom": "configmap", "configmap": {"name": "kwok-provider-templates"}, "nodegroups": {"fromNodeLabelKey": "pool"}, "nodes": {"skipTaint": true}});
    for (key, value) in [
        ("config", config),
        ("templates", json!({"apiVersion": "v1", "kind": "List", "items": [template]})),
    ] {
        let metadata = json!({"namespace": "default", "name": format!("kwok-provider-{key}")});
        cluster.lab.api().apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {key: value.to_string()}}))?;
    }
    let mut command = cluster.lab.command(binary);
    command
        .env("KWOK_PROVIDER_MODE", "local")
        .env("POD_NAMESPACE", "default")
        .arg("--kubeconfig")
        .arg(cluster.lab.kubeconfig());
    command.args([
        "--cloud-provider=kwok",
        "--address=127.0.0.1:0",
        "--leader-elect=false",
        "--scan-interval=3s",
        "--v=2",
    ]);
    command.args([
        "--scale-down-delay-after-add=0s",
        "--scale-down-utilization-threshold=0.05",
        "--unremovable-node-recheck-timeout=3s",
    ]);
    Running::start(
        &cluster.lab,
        "cluster-autoscaler",
        command.arg(format!("--scale-down-unneeded-time={unneeded_time}")),
    )
}

impl Peer for NodeGroup {
    fn provider(&self) -> Value {
        json!({self.0: {}})
    }

    fn machines(&self, cluster: &Cluster) -> Result<Vec<Value>> {
        Ok(cluster
            .list(NODES)?
            .iter()
            .map(|it| json!({"status": {"nodeName": name_of(it)}}))
            .collect())
    }

    fn grow(&self, cluster: &Cluster, nodes: usize) -> Result<()> {
        for index in cluster.list(NODES)?.len()..nodes {
            cluster.lab.api().create(&node(&format!("old-{index}"), "old", "3900m"))?;
        }
        Ok(())
    }

    fn outdate(&self, _: &Cluster) -> Result<()> {
        bail!("Cluster Autoscaler calls no node outdated")
    }

    fn let_it_disrupt(&self, _: &Cluster) -> Result<()> {
        Ok(())
    }

    fn consolidate(&self, _: &Cluster, _: usize) -> Result<()> {
        Ok(())
    }
}

fn trial(cluster: &Cluster) -> Trial<'_> {
    Trial { cluster, peer: &NodeGroup("clusterAutoscaler"), kills: true }
}

fn drifted() -> Value {
    json!({"drift": {"labels": {"image": "new"}}})
}

/// A full pool is rolled, so the group must grow while some of its nodes have Sexton's taint.
fn hand_over(cluster: &Cluster, binary: &Path) -> Result<Outcome> {
    let (trial, workloads) = (trial(cluster), [guarded("web", 18, "1200m", 3)]);
    let old = fill(&trial, 6, &workloads)?;
    let _autoscaler = start(cluster, binary, 1, "10s")?;
    trial.apply_policy(json!({"drift": drifted()["drift"], "removeFirst": true}), 2)?;
    let outcome = never_down(trial.run(&workloads, 2, |nodes| none_is_left(&old, nodes))?)?;
    ensure!(
        outcome.count("drained") > 0 && outcome.count("backing out") == 0,
        "{} drains were undone",
        outcome.count("backing out")
    );
    Ok(outcome)
}

/// A drain moves one pod every 40 seconds, and the autoscaler takes a node that is idle for 25.
fn shields(cluster: &Cluster, binary: &Path) -> Result<Outcome> {
    let (trial, workloads) =
        (Trial { peer: &NodeGroup("deleteNode"), ..trial(cluster) }, [guarded("web", 3, "3", 1)]);
    cluster.lab.api().create(&node("large", "old", "12"))?;
    let old = fill(&trial, 1, &workloads)?;
    let idle = ["idle-0", "idle-1", "idle-2", "idle-3"];
    for name in idle {
        cluster.lab.api().create(&node(name, "new", "3900m"))?;
    }
    let spec = json!({"target": "Pods", "limits": [{"max": 1, "per": "40s"}]});
    let budget = json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "Budget", "metadata": {"name": "pace"}, "spec": spec});
    binary::apply(&cluster.lab, budget.to_string().as_bytes())?;
    trial.apply_policy(drifted(), 2)?;
    let _autoscaler = start(cluster, binary, 0, "25s")?;
    // That the fourth goes shows that the others would have.
    let outcome =
        trial.run(&workloads, 1, |nodes| none_is_left(&old, nodes).and(has_size(nodes, 3)))?;
    let left: BTreeSet<_> = cluster.list(NODES)?.iter().map(|it| name_of(it).to_owned()).collect();
    ensure!(
        left.iter().all(|it| idle.contains(&it.as_str())) && !outcome.seen.was_unschedulable,
        "a pod had to wait; the nodes are {left:?}"
    );
    Ok(outcome)
}

/// Of four outdated nodes one can go, and the rest are not drained.
fn minimum(cluster: &Cluster, binary: &Path) -> Result<Outcome> {
    let (trial, workloads) = (trial(cluster), [guarded("web", 8, "500m", 2)]);
    fill(&trial, 4, &workloads)?;
    let _autoscaler = start(cluster, binary, 3, "10s")?;
    trial.apply_policy(drifted(), 3)?;
    let outcome = trial.run(&workloads, 1, |nodes| has_size(nodes, 3))?;
    eventually(Duration::from_mins(1), || {
        let plan = cluster.plan()?;
        ensure!(plan.contains("NodeGroup/lab would fall below its minimum size of 3"), "{plan}");
        Ok(())
    })?;
    Ok(outcome)
}

/// The autoscaler would wait for an hour, so the node is put back.
fn never_taken(cluster: &Cluster, binary: &Path) -> Result<Outcome> {
    let (trial, workloads) = (trial(cluster), [guarded("web", 4, "500m", 2)]);
    fill(&trial, 2, &workloads)?;
    let _autoscaler = start(cluster, binary, 1, "1h")?;
    trial.apply_policy(drifted(), 1)?;
    cluster.lab.api().merge_patch(
        "/apis/sexton.dev/v1alpha1/budgets/lab",
        &json!({"spec": {"slotTimeout": "1m"}}),
    )?;
    trial.run(&workloads, 1, |nodes| {
        ensure!(
            cluster.plan()?.contains("Cluster Autoscaler did not take"),
            "it has not been put back"
        );
        has_size(nodes, 2)
    })
}
