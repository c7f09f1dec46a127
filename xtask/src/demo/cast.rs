//! The demo's nodes and workloads.

use anyhow::{Context, Result};
use lab::Lab;
use serde_json::{Value, json};

use super::PATIENCE;
use crate::workloads::{deployment, job, namespace, pdb, pod};

pub(super) const OLD_NODES: usize = 3;
/// The old ones, one that is in no pool, and the names for the new ones.
pub(super) const NODES: usize = 2 * OLD_NODES + 1;
const PODS: usize = 16;

/// Gives the pool a node with the new image for each that it loses.
pub(super) struct Autoscaler {
    spares: Vec<Value>,
}

impl Autoscaler {
    pub(super) fn new(lab: &Lab) -> Result<Self> {
        let mut spares = Vec::new();
        for index in (0..NODES).rev() {
            let (name, path) = (format!("node-{index}"), format!("/api/v1/nodes/node-{index}"));
            if index <= OLD_NODES {
                let labels = if index < OLD_NODES {
                    json!({"pool": "general", "image": "old"})
                } else {
                    json!({"pool": "system"})
                };
                lab.api().merge_patch(&path, &json!({"metadata": {"labels": labels}}))?;
                continue;
            }
            let mut node = lab.api().get(&path)?;
            lab.api().delete(&path)?;
            node["metadata"] = json!({"name": name, "labels": {"kubernetes.io/hostname": name, "pool": "general", "image": "new"}});
            spares.push(node);
        }
        Ok(Self { spares })
    }

    /// Gives its name.
    pub(super) fn add_one(&mut self, lab: &Lab) -> Result<String> {
        let node =
            lab.api().create(&self.spares.pop().context("more nodes have gone than were old")?)?;
        Ok(node["metadata"]["name"].as_str().unwrap_or_default().into())
    }

    pub(super) fn is_done(&self) -> bool {
        self.spares.is_empty()
    }
}

fn in_pool(pool: &str, mut workload: Value) -> Value {
    let spec = if workload["kind"] == "Pod" {
        &mut workload["spec"]
    } else {
        &mut workload["spec"]["template"]["spec"]
    };
    spec["nodeSelector"] = json!({"pool": pool});
    workload
}

pub(super) fn fill(lab: &Lab) -> Result<()> {
    let behaving = |behaviour| json!({"lab.sexton.dev/behaviour": behaviour});
    let (expired, slow) =
        (json!({"sexton.dev/ttl": "1s"}), json!({"lab.sexton.dev/ready-after": "3"}));
    let stay_put = [
        deployment("shop", "web", 3, &slow),
        deployment("shop", "payments", 2, &expired),
        deployment("shop", "search", 1, &expired),
        deployment("shop", "postgres", 2, &json!({})),
        pod("shop", "thumbnailer", &behaving("evicted")),
        pod(
            "shop",
            "under-inspection",
            &json!({"lab.sexton.dev/behaviour": "evicted", "sexton.dev/keep": "true"}),
        ),
        job("ci-main", "build", &behaving("succeed")),
        pod("ci-main", "lint", &behaving("pull-failure")),
        pod("ci-main", "runner", &json!({})),
    ];
    let others = [
        namespace("shop"),
        namespace("ci-main"),
        pdb("shop", "payments", 2),
        in_pool("general", deployment("shop", "catalog", 3, &json!({}))),
    ];
    for object in others.into_iter().chain(stay_put.map(|it| in_pool("system", it))) {
        lab.api().create(&object)?;
    }
    let web = lab::wait_for("the sample workloads", PATIENCE, || {
        let web = lab.api().get("/apis/apps/v1/namespaces/shop/deployments/web").ok()?;
        let pods = lab.api().get("/api/v1/pods").ok()?["items"].as_array()?.clone();
        let names = pods.iter().filter_map(|pod| pod["metadata"]["name"].as_str());
        let names: Vec<_> =
            names.filter(|name| name.starts_with("web-")).map(String::from).collect();
        (web["status"]["readyReplicas"] == 3 && pods.len() == PODS).then_some(names)
    })?;
    // On the pods and not on their template, so that their replacements stay.
    for name in &web {
        lab.api().merge_patch(
            &format!("/api/v1/namespaces/shop/pods/{name}"),
            &json!({"metadata": {"annotations": expired}}),
        )?;
    }
    Ok(())
}
