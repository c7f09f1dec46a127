//! A Deployment that runs in the pool.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::cluster::{Cluster, PODS, eventually, is_ready};

pub(super) const HOST: &str = "kubernetes.io/hostname";
pub(super) const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Default)]
pub(super) struct Workload {
    pub(super) name: String,
    pub(super) replicas: usize,
    pub(super) cpu: &'static str,
    pub(super) memory: &'static str,
    /// Its PodDisruptionBudget's `maxUnavailable`.
    pub(super) pdb: Option<usize>,
    /// The topology keys that it is spread over, with a skew of 1.
    pub(super) spread: Vec<&'static str>,
    pub(super) has_anti_affinity: bool,
    pub(super) is_kept: bool,
}

impl Workload {
    pub(super) fn new(
        name: &str,
        replicas: usize,
        cpu: &'static str,
        memory: &'static str,
    ) -> Self {
        Self { name: name.into(), replicas, cpu, memory, ..Self::default() }
    }

    pub(super) fn owns(&self, pod: &Value) -> bool {
        pod["metadata"]["labels"]["app"] == *self.name
    }

    /// Its pods take three seconds to be Ready.
    pub(super) fn apply(&self, cluster: &Cluster) -> Result<()> {
        let (labels, metadata) =
            (json!({"app": self.name}), json!({"namespace": "default", "name": self.name}));
        let selector = json!({"matchLabels": labels});
        let spread = self.spread.iter().map(|key| json!({"labelSelector": selector, "topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}));
        let apart = self.has_anti_affinity.then(|| json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": selector, "topologyKey": HOST}]}}));
        let mut annotations = json!({"lab.sexton.dev/ready-after": "3"});
        if self.is_kept {
            annotations["karpenter.sh/do-not-disrupt"] = "true".into();
        }
        let container = json!({"name": "app", "image": "app:1", "resources": {"requests": {"cpu": self.cpu, "memory": self.memory}}});
        let template = json!({
            "metadata": {"labels": labels, "annotations": annotations},
            "spec": {"containers": [container], "nodeSelector": {"pool": "lab"}, "topologySpreadConstraints": spread.collect::<Value>(), "affinity": apart},
        });
        let spec = json!({"replicas": self.replicas, "selector": selector, "template": template});
        let api = cluster.lab.api();
        api.apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}))?;
        if let Some(most) = self.pdb {
            let spec = json!({"maxUnavailable": most, "selector": selector});
            api.apply(&json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}))?;
        }
        Ok(())
    }
}

/// Fails unless each has just its replicas, and all are Ready.
pub(super) fn check_ready(cluster: &Cluster, workloads: &[Workload]) -> Result<()> {
    let pods = cluster.list(PODS)?;
    for workload @ Workload { name, replicas, .. } in workloads {
        let own = || pods.iter().filter(|it| workload.owns(it));
        let (all, ready) = (own().count(), own().filter(|it| is_ready(it)).count());
        ensure!(
            (all, ready) == (*replicas, *replicas),
            "{name} wants {replicas} pods, and has {all} with {ready} Ready"
        );
    }
    Ok(())
}

pub(super) fn deploy(cluster: &Cluster, workloads: &[Workload]) -> Result<()> {
    workloads.iter().try_for_each(|it| it.apply(cluster))?;
    eventually(Duration::from_mins(10), || check_ready(cluster, workloads))
}
