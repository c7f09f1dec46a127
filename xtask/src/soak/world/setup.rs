//! The pools and the workloads that the soak starts with.

use std::time::Duration;

use anyhow::Result;
use lab::Api;
use serde_json::{Value, json};

use super::{node_path, operators};
use crate::soak::census::items;
use crate::soak::rules::{
    BALANCED, BATCH, DATA, DEPLOYMENTS, DISK, KEEP, KEPT_NODE, OUTSIDE, PINNED, Pool, SHOP,
};
use crate::workloads;

/// The affinity of a pod that runs only in these pools.
pub(super) fn within(pools: &[Pool]) -> Value {
    requiring(&json!([{"key": "pool", "operator": "In", "values": pools}]))
}

pub(super) fn requiring(expressions: &Value) -> Value {
    let term = json!({"matchExpressions": expressions});
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}})
}

pub(super) fn deployment(name: &str, replicas: u32, pools: &[Pool]) -> Value {
    let slow_to_start = json!({"lab.sexton.dev/ready-after": "2"});
    let mut deployment = workloads::deployment(SHOP, name, replicas, &slow_to_start);
    deployment["spec"]["template"]["spec"]["affinity"] = within(pools);
    deployment
}

pub(super) fn fill(api: &Api) -> Result<()> {
    for pool in [Pool::Rolled, Pool::Spare, Pool::Metal, Pool::Balanced, Pool::Held] {
        for name in pool.nodes() {
            let labels = json!({"pool": pool, DISK: (pool == Pool::Balanced).then_some("fast")});
            let annotations = json!({KEEP: (name == KEPT_NODE).then_some("true")});
            let patch = json!({"metadata": {"labels": labels, "annotations": annotations}});
            api.merge_patch(&node_path(&name), &patch)?;
        }
    }
    for namespace in [SHOP, BATCH, OUTSIDE, DATA] {
        api.create(&workloads::namespace(namespace))?;
    }
    for (name, replicas) in DEPLOYMENTS {
        let pools: &[_] = match name {
            PINNED => &[Pool::Spare],
            "metal" => &[Pool::Metal],
            "balanced" => &[Pool::Balanced],
            _ => &[Pool::Rolled, Pool::Spare],
        };
        let mut deployment = deployment(name, replicas, pools);
        if name == BALANCED.0 {
            deployment["spec"]["template"]["spec"]["nodeSelector"] = json!({DISK: "fast"});
        }
        api.create(&deployment)?;
    }
    api.create(&workloads::pdb(SHOP, "api", 4))?;
    operators::create(api)
}

pub(super) fn finish(api: &Api) -> Result<()> {
    lab::wait_for("the Deployments", Duration::from_mins(3), || {
        let all = api.get(&format!("/apis/apps/v1/namespaces/{SHOP}/deployments")).ok()?;
        let is_ready = |(name, replicas): (&str, u32)| {
            items(&all).any(|it| {
                it["metadata"]["name"] == name && it["status"]["readyReplicas"] == replicas
            })
        };
        DEPLOYMENTS.into_iter().all(is_ready).then_some(())
    })?;
    operators::make_due(api)?;
    // No pod ever leaves it, so in time they would all be there.
    let taints = json!([{"key": "full", "effect": "NoSchedule"}]);
    api.merge_patch(&node_path(KEPT_NODE), &json!({"spec": {"taints": taints}}))?;
    Ok(())
}
