//! Karpenter with its kwok provider, which makes Node objects and no machines.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Program;
use super::cluster::{BOOT, Cluster, NODES, each, eventually, text};
use super::suite::Peer;
use super::workload::{Workload, deploy};
use crate::running::Running;

const ROOT: &str = "/apis/karpenter.sh/v1";
/// As in Karpenter's performance suite.
const MOST_CORES: u32 = 31;

pub(super) struct Karpenter {
    pub(super) process: Running,
    /// Those that the NodePool allows, as `launch.instanceTypes` has them.
    pub(super) instance_types: Vec<Value>,
}

fn requirement(key: &str, operator: &str, value: &str) -> Value {
    json!({"key": key, "operator": operator, "values": [value]})
}

fn requirements(size: Value) -> Value {
    let fixed = [
        ("kubernetes.io/os", "linux"),
        ("kubernetes.io/arch", "amd64"),
        ("karpenter.sh/capacity-type", "on-demand"),
    ];
    fixed.into_iter().map(|(key, value)| requirement(key, "In", value)).chain([size]).collect()
}

/// The provider keeps back 100m and 10Mi of each node.
fn instance_type(listed: &Value) -> Option<Value> {
    let resources = &listed["resources"];
    let cores = text(&resources["cpu"]).parse::<u32>().ok().filter(|it| *it <= MOST_CORES)?;
    let gibibytes: u32 = text(&resources["memory"]).strip_suffix("Gi")?.parse().ok()?;
    let is_on_demand =
        |it: &&Value| each(&it["Requirements"]).any(|it| it["values"][0] == "on-demand");
    let price = each(&listed["offerings"]).find(is_on_demand)?["Price"].as_f64()?;
    let allocatable = json!({"cpu": format!("{}m", 1000 * cores - 100), "memory": format!("{}Mi", 1024 * gibibytes - 10), "pods": resources["pods"]});
    (listed["architecture"] == "amd64" && listed["operatingSystems"][0] == "linux")
        .then(|| json!({"name": listed["name"], "allocatable": allocatable, "price": format!("{price:.6}")}))
}

impl Karpenter {
    /// In a cluster that has its CRDs already.
    pub(super) fn run(cluster: &Cluster, Program { binary, source }: &Program) -> Result<Self> {
        let listed: Value = serde_json::from_slice(&fs::read(
            source.join("kwok/cloudprovider/instance_types.json"),
        )?)?;
        let mut command = cluster.lab.command(binary);
        command.args(["--disable-leader-election", "--log-output-paths=stderr"]);
        let process = Running::start(&cluster.lab, "karpenter", &mut command)?;
        Ok(Self { process, instance_types: each(&listed).filter_map(instance_type).collect() })
    }

    /// Its NodePool disrupts nothing.
    pub(super) fn start(cluster: &Cluster, program: &Program) -> Result<Self> {
        cluster.install(&program.source.join("kwok/charts/crds"))?;
        let karpenter = Self::run(cluster, program)?;

        let (api, metadata) = (cluster.lab.api(), json!({"name": "lab"}));
        let spec = json!({"nodeRegistrationDelay": format!("{}s", BOOT.as_secs())});
        let class = json!({"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": metadata, "spec": spec});
        api.post("/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses", &class)?;
        let template = json!({
            "metadata": {"labels": {"pool": "lab", "image": "old"}},
            "spec": {
                "expireAfter": "Never",
                "nodeClassRef": {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "lab"},
                "requirements": requirements(requirement("karpenter.kwok.sh/instance-cpu", "Lt", &(MOST_CORES + 1).to_string())),
            },
        });
        let spec = json!({"template": template, "disruption": {"consolidateAfter": "30s", "budgets": [{"nodes": "0"}]}});
        api.create(&json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": metadata, "spec": spec}))?;
        Ok(karpenter)
    }

    pub(super) fn patch(cluster: &Cluster, spec: &Value) -> Result<()> {
        Ok(cluster
            .lab
            .api()
            .merge_patch(&format!("{ROOT}/nodepools/lab"), &json!({"spec": spec}))
            .map(drop)?)
    }

    /// What a node costs an hour.
    pub(super) fn price_of(&self, node: &Value) -> Option<f64> {
        let name = &node["metadata"]["labels"]["node.kubernetes.io/instance-type"];
        text(&self.instance_types.iter().find(|it| it["name"] == *name)?["price"]).parse().ok()
    }
}

impl Peer for Karpenter {
    fn provider(&self) -> Value {
        json!({"karpenter": {}})
    }

    fn machines(&self, cluster: &Cluster) -> Result<Vec<Value>> {
        cluster.list(&format!("{ROOT}/nodeclaims?labelSelector=pool%3Dlab"))
    }

    /// Karpenter launches only for pods.
    fn grow(&self, cluster: &Cluster, nodes: usize) -> Result<()> {
        let size = requirement("node.kubernetes.io/instance-type", "In", "c-4x-amd64-linux");
        Self::patch(cluster, &json!({"template": {"spec": {"requirements": requirements(size)}}}))?;
        let holders =
            Workload { has_anti_affinity: true, ..Workload::new("holder", nodes, "1m", "1Mi") };
        deploy(cluster, std::slice::from_ref(&holders))?;
        deploy(cluster, &[Workload { replicas: 0, ..holders }])?;
        eventually(Duration::from_mins(1), || {
            let found = cluster.list(NODES)?.len();
            ensure!(found == nodes, "Karpenter has made {found} nodes, and not {nodes}");
            Ok(())
        })
    }

    fn outdate(&self, cluster: &Cluster) -> Result<()> {
        Self::patch(cluster, &json!({"template": {"metadata": {"labels": {"image": "new"}}}}))
    }

    fn consolidate(&self, cluster: &Cluster, _: usize) -> Result<()> {
        self.let_it_disrupt(cluster)
    }

    fn let_it_disrupt(&self, cluster: &Cluster) -> Result<()> {
        Self::patch(
            cluster,
            &json!({"disruption": {"consolidateAfter": "0s", "budgets": [{"nodes": "1"}]}}),
        )
    }
}
