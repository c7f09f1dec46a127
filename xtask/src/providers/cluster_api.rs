//! Cluster API's core controllers, managing the cluster that they run in.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::Program;
use super::cluster::{Cluster, NODES, eventually, is_ready, text};
use super::infrastructure::{GROUP, Infrastructure};
use super::suite::Peer;
use crate::running::Running;

const VERSION: &str = "cluster.x-k8s.io/v1beta2";
const SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group";

pub(super) struct ClusterApi {
    _process: Running,
    _infrastructure: Infrastructure,
}

fn object(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"namespace": "default", "name": name, "labels": {"cluster.x-k8s.io/cluster-name": "lab"}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn machine_spec(kind: &str, name: &str) -> Value {
    json!({"clusterName": "lab", "bootstrap": {"dataSecretName": "none"}, "infrastructureRef": {"apiGroup": GROUP, "kind": kind, "name": name}})
}

/// They set defaults and check changes, so they are not left out. Here they are on loopback.
fn install_webhooks(cluster: &Cluster, Program { source, .. }: &Program) -> Result<()> {
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    fs::write(cluster.lab.dir().join("tls.crt"), certified.cert.pem())?;
    fs::write(cluster.lab.dir().join("tls.key"), certified.signing_key.serialize_pem())?;
    let mut convert = cluster.lab.kubectl();
    convert
        .args(["create", "--dry-run=client", "-o", "json", "-f"])
        .arg(source.join("core/config/webhook/manifests.yaml"));
    for configuration in
        serde_json::Deserializer::from_slice(&convert.output()?.stdout).into_iter::<Value>()
    {
        let mut configuration = configuration?;
        for webhook in configuration["webhooks"].as_array_mut().context("there are no webhooks")? {
            let url = format!(
                "https://127.0.0.1:9443{}",
                text(&webhook["clientConfig"]["service"]["path"])
            );
            webhook["clientConfig"] =
                json!({"url": url, "caBundle": STANDARD.encode(certified.cert.pem())});
        }
        cluster.lab.api().create(&configuration)?;
    }
    Ok(())
}

impl ClusterApi {
    /// Its MachineDeployment has no replicas, and replaces a Machine only once that is deleted.
    pub(super) fn start(cluster: &Cluster, program: &Program) -> Result<Self> {
        cluster.install(&program.source.join("core/config/crd/bases"))?;
        let infrastructure = Infrastructure::start(cluster)?;
        install_webhooks(cluster, program)?;
        let mut command = cluster.lab.command(&program.binary);
        command.arg("--webhook-cert-dir").arg(cluster.lab.dir());
        let process = Running::start(&cluster.lab, "cluster-api", &mut command)?;

        let (api, lab_v1) = (cluster.lab.api(), format!("{GROUP}/v1"));
        let kubeconfig =
            cluster.lab.kubectl().args(["config", "view", "--raw", "--flatten"]).output()?.stdout;
        let mut secret = object("v1", "Secret", "lab-kubeconfig", &Value::Null);
        secret["data"] = json!({"value": STANDARD.encode(kubeconfig)});
        api.create(&secret)?;
        api.create(&object(
            &lab_v1,
            "LabCluster",
            "lab",
            &json!({"controlPlaneEndpoint": {"host": "127.0.0.1", "port": 6443}}),
        ))?;
        let provisioned = json!({"status": {"initialization": {"provisioned": true}}});
        api.merge_patch(
            &format!("/apis/{lab_v1}/namespaces/default/labclusters/lab/status"),
            &provisioned,
        )?;
        let spec =
            json!({"infrastructureRef": {"apiGroup": GROUP, "kind": "LabCluster", "name": "lab"}});
        eventually(Duration::from_mins(2), || {
            Ok(api.create(&object(VERSION, "Cluster", "lab", &spec))?)
        })?;

        // Without a control-plane Machine, Cluster API neither drains nor deletes nodes.
        api.create(&object(
            &lab_v1,
            "LabMachine",
            "master",
            &json!({"nodeLabels": {"node-role.kubernetes.io/control-plane": ""}}),
        ))?;
        let mut master =
            object(VERSION, "Machine", "master", &machine_spec("LabMachine", "master"));
        master["metadata"]["labels"]["cluster.x-k8s.io/control-plane"] = "".into();
        api.create(&master)?;

        for image in ["old", "new"] {
            let labels = json!({"pool": "lab", "image": image, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
            api.create(&object(
                &lab_v1,
                "LabMachineTemplate",
                image,
                &json!({"template": {"spec": {"nodeLabels": labels}}}),
            ))?;
        }
        let labels = json!({"pool": "lab"});
        let template = json!({"metadata": {"labels": labels}, "spec": machine_spec("LabMachineTemplate", "old")});
        let spec = json!({"clusterName": "lab", "replicas": 0, "selector": {"matchLabels": labels}, "template": template, "rollout": {"strategy": {"type": "OnDelete"}}});
        let mut group = object(VERSION, "MachineDeployment", "lab", &spec);
        group["metadata"]["annotations"] =
            json!({format!("{SIZE}-min-size"): "0", format!("{SIZE}-max-size"): "60"});
        api.create(&group)?;
        Ok(Self { _process: process, _infrastructure: infrastructure })
    }

    fn patch(cluster: &Cluster, spec: &Value) -> Result<()> {
        let path = format!("/apis/{VERSION}/namespaces/default/machinedeployments/lab");
        Ok(cluster.lab.api().merge_patch(&path, &json!({"spec": spec})).map(drop)?)
    }
}

impl Peer for ClusterApi {
    fn provider(&self) -> Value {
        json!({"clusterAPI": {}})
    }

    fn machines(&self, cluster: &Cluster) -> Result<Vec<Value>> {
        cluster.list(&format!("/apis/{VERSION}/machines?labelSelector=pool%3Dlab"))
    }

    fn grow(&self, cluster: &Cluster, nodes: usize) -> Result<()> {
        Self::patch(cluster, &json!({"replicas": nodes}))?;
        eventually(Duration::from_mins(5), || {
            let machines = self
                .machines(cluster)?
                .iter()
                .filter(|it| it["status"]["phase"] == "Running")
                .count();
            let ready = cluster.list(NODES)?.iter().filter(|it| is_ready(it)).count();
            ensure!(
                (machines, ready) == (nodes, nodes),
                "{machines} Machines are running, and {ready} nodes are Ready"
            );
            Ok(())
        })
    }

    fn outdate(&self, cluster: &Cluster) -> Result<()> {
        Self::patch(cluster, &json!({"template": {"spec": {"infrastructureRef": {"name": "new"}}}}))
    }

    fn consolidate(&self, cluster: &Cluster, nodes: usize) -> Result<()> {
        Self::patch(cluster, &json!({"replicas": nodes}))
    }

    fn let_it_disrupt(&self, cluster: &Cluster) -> Result<()> {
        Self::patch(
            cluster,
            &json!({"rollout": {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}}),
        )
    }
}
