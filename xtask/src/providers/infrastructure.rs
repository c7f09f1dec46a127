//! An infrastructure provider for Cluster API, whose machines are simulated nodes.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use lab::Api;
use serde_json::{Value, json};

use super::cluster::{BOOT, Cluster, each, is_deleted, name_of};

pub(super) const GROUP: &str = "infrastructure.cluster.x-k8s.io";
const MACHINES: &str = "/apis/infrastructure.cluster.x-k8s.io/v1/namespaces/default/labmachines";

/// It works until it is dropped.
pub(super) struct Infrastructure {
    _alive: Arc<()>,
}

fn crd(kind: &str) -> Value {
    let plural = kind.to_lowercase() + "s";
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}"), "labels": {"cluster.x-k8s.io/v1beta2": "v1"}},
        "spec": {"group": GROUP, "names": {"kind": kind, "plural": plural}, "scope": "Namespaced", "versions": [version]},
    })
}

impl Infrastructure {
    pub(super) fn start(cluster: &Cluster) -> Result<Self> {
        for kind in ["LabCluster", "LabMachine", "LabMachineTemplate"] {
            cluster.lab.api().create(&crd(kind))?;
        }
        cluster.wait_for_crds()?;
        let (alive, api) = (Arc::new(()), cluster.lab.api().clone());
        let weak = Arc::downgrade(&alive);
        thread::spawn(move || run(&api, &weak));
        Ok(Self { _alive: alive })
    }
}

fn run(api: &Api, alive: &Weak<()>) {
    let mut booting = HashMap::new();
    while alive.strong_count() > 0 {
        let list = api.get(MACHINES).unwrap_or_default();
        let is_wanted = |it: &&Value| {
            !is_deleted(it)
                && it["status"].is_null()
                && each(&it["metadata"]["ownerReferences"]).any(|it| it["kind"] == "Machine")
        };
        for machine in each(&list["items"]).filter(is_wanted) {
            if booting.entry(name_of(machine).to_owned()).or_insert_with(Instant::now).elapsed()
                >= BOOT
            {
                // What fails is tried again in the next round.
                let _ = provision(api, machine);
            }
        }
        thread::sleep(Duration::from_secs(1));
    }
}

fn provision(api: &Api, machine: &Value) -> Result<()> {
    let name = name_of(machine);
    let (id, mut labels) =
        (json!({"providerID": format!("lab://{name}")}), machine["spec"]["nodeLabels"].clone());
    labels["kubernetes.io/hostname"] = name.into();
    let allocatable = json!({"cpu": "3900m", "memory": "8Gi", "pods": "110"});
    let status = json!({"allocatable": allocatable, "capacity": allocatable});
    if api.find(&format!("/api/v1/nodes/{name}"))?.is_none() {
        api.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "spec": id, "status": status}))?;
    }
    api.merge_patch(&format!("{MACHINES}/{name}"), &json!({"spec": id}))?;
    api.merge_patch(
        &format!("{MACHINES}/{name}/status"),
        &json!({"status": {"initialization": {"provisioned": true}}}),
    )?;
    Ok(())
}
