//! The rest of the cluster: users who change their minds, batch work, a cloud, and image workers.
//!
//! A request that fails is simply left: the API server is often down, and the checker goes by its log.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use lab::{Api, Error, Lab};
use serde_json::{Value, json};

use super::census::{items, text};
use super::rules::{
    BATCH, DEPLOYMENTS, KEEP, KEPT_NODE, NODES, OUTSIDE, PINNED, ROLLED, SHOP, TTL, WORKERS,
};
use crate::workloads;

const STEP: Duration = Duration::from_millis(100);
/// Few, so that a name often comes back with another pod behind it.
const BATCH_NAMES: usize = 30;

pub(super) struct Churn<'a> {
    api: &'a Api,
    random: Rng,
    node: Value,
    steps: usize,
}

impl<'a> Churn<'a> {
    /// Sets the cluster up, and waits until it is Ready.
    pub(super) fn new(lab: &'a Lab, random: Rng) -> Result<Self> {
        let api = lab.api();
        for index in 0..NODES {
            let (name, pool) =
                (format!("node-{index}"), if ROLLED.contains(&index) { "rolled" } else { "spare" });
            let annotations = json!({KEEP: (name == KEPT_NODE).then_some("true")});
            let patch = json!({"metadata": {"labels": {"pool": pool}, "annotations": annotations}});
            api.merge_patch(&format!("/api/v1/nodes/{name}"), &patch)?;
        }
        for namespace in [SHOP, BATCH, OUTSIDE] {
            api.create(&workloads::namespace(namespace))?;
        }
        for (name, replicas) in DEPLOYMENTS {
            let slow_to_start = json!({"lab.sexton.dev/ready-after": "2"});
            let mut deployment = workloads::deployment(SHOP, name, replicas, &slow_to_start);
            if name == PINNED {
                deployment["spec"]["template"]["spec"]["nodeSelector"] = json!({"pool": "spare"});
            }
            api.create(&deployment)?;
        }
        api.create(&workloads::pdb(SHOP, "api", 4))?;
        lab::wait_for("the Deployments", Duration::from_mins(3), || {
            let all = api.get(&format!("/apis/apps/v1/namespaces/{SHOP}/deployments")).ok()?;
            items(&all)
                .all(|it| it["status"]["readyReplicas"] == it["spec"]["replicas"])
                .then_some(())
        })?;
        // No pod ever leaves it, so in time they would all be there.
        let taints = json!([{"key": "full", "effect": "NoSchedule"}]);
        api.merge_patch(
            &format!("/api/v1/nodes/{KEPT_NODE}"),
            &json!({"spec": {"taints": taints}}),
        )?;
        Ok(Self { api, random, node: api.get("/api/v1/nodes/node-9")?, steps: 0 })
    }

    /// Once it is calm, nothing new comes due.
    pub(super) fn step(&mut self, is_calm: bool) {
        std::thread::sleep(STEP);
        self.steps += 1;
        let _ = match self.steps % 10 {
            0 => self.replace_nodes(is_calm),
            3 | 8 => self.end_workers(),
            5 => self.annotate(is_calm),
            7 => self.lift_backoffs(),
            _ if is_calm => Ok(()),
            _ => self.start_batch_pod(),
        };
    }

    /// A successor has its predecessor's name.
    fn replace_nodes(&mut self, is_calm: bool) -> Result<(), Error> {
        let name = format!("node-{}", self.steps / 10 % ROLLED.end);
        if self.api.find(&format!("/api/v1/nodes/{name}"))?.is_none() {
            let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "pool": if is_calm { "spare" } else { "rolled" }});
            let metadata = json!({"name": name, "labels": labels});
            self.api.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": self.node["status"]}))?;
        }
        Ok(())
    }

    fn end_workers(&mut self) -> Result<(), Error> {
        let pods = format!("/api/v1/namespaces/{WORKERS}/pods");
        let running = self.api.get(&format!("{pods}?fieldSelector=status.phase%3DRunning"))?;
        for pod in items(&running).filter(|_| self.random.bool()) {
            let mut container = pod["status"]["containerStatuses"][0].clone();
            let report = json!({"version": 1, "removed": {"unused": 1}, "bytes": 1000}).to_string();
            container["state"] = json!({"terminated": {"exitCode": 0, "message": report}});
            let status =
                json!({"status": {"phase": "Succeeded", "containerStatuses": [container]}});
            self.api
                .merge_patch(&format!("{pods}/{}/status", text(pod, "/metadata/name")), &status)?;
        }
        Ok(())
    }

    /// Gives a pod a deadline, and may think better of it just as that comes.
    fn annotate(&mut self, is_calm: bool) -> Result<(), Error> {
        let pods = format!("/api/v1/namespaces/{SHOP}/pods");
        let list = self.api.get(&pods)?;
        let set = |pod: &Value, annotations: Value| {
            let path = format!("{pods}/{}", text(pod, "/metadata/name"));
            self.api
                .merge_patch(&path, &json!({"metadata": {"annotations": annotations}}))
                .map(drop)
        };
        // A pod that was kept for good would hold its node for good.
        let kept = items(&list).filter(|pod| pod["metadata"]["annotations"][KEEP].is_string());
        kept.filter(|_| self.random.u8(..3) == 0)
            .try_for_each(|pod| set(pod, json!({KEEP: null})))?;
        let all: Vec<_> = items(&list).collect();
        let Some(pod) = self.random.choice(all).filter(|_| !is_calm) else { return Ok(()) };
        // The later ones come due too soon only by a clock that has been stepped.
        let seconds = self.random.choice([0, 0, 0, 0, 2, 30, 7200]).unwrap_or_default();
        set(
            pod,
            json!({TTL: (Timestamp::now() + SignedDuration::from_secs(seconds)).to_string()}),
        )?;
        if self.random.u8(..4) == 0 {
            std::thread::sleep(Duration::from_millis(self.random.u64(..30)));
            set(pod, json!({KEEP: "true"}))?;
        }
        Ok(())
    }

    /// Sexton rightly backs off from a workload whose new pods keep coming due, as these do.
    fn lift_backoffs(&self) -> Result<(), Error> {
        let path = "/api/v1/namespaces/sexton-system/configmaps/sexton-ledger";
        let mut stored = self.api.get(path)?;
        let mut ledger: Value = serde_json::from_str(text(&stored, "/data/ledger.json"))?;
        let Some(backoffs) = ledger["backoffs"].as_array_mut() else { return Ok(()) };
        if backoffs.extract_if(.., |it| it["cause"] == "Rematching").count() > 0 {
            stored["data"]["ledger.json"] = ledger.to_string().into();
            self.api.put(path, &stored)?;
        }
        Ok(())
    }

    /// Starts a pod that soon fails, or one of the many like it that must stay.
    fn start_batch_pod(&mut self) -> Result<(), Error> {
        let namespace = if self.random.u8(..6) == 0 { OUTSIDE } else { BATCH };
        let index = self.random.usize(..BATCH_NAMES);
        // kube-scheduler exits if a name comes back on another node while it is not watching.
        let (name, node) = (format!("batch-{index}"), ROLLED.end + index % (NODES - ROLLED.end));
        let behaviour = self.random.choice(["fail", "fail", "fail", "succeed", "unready"]);
        let mut annotations = json!({"lab.sexton.dev/behaviour": behaviour});
        if self.random.u8(..6) == 0 {
            annotations[KEEP] = "true".into();
        }
        let mut pod = workloads::pod(namespace, &name, &annotations);
        pod["spec"]["restartPolicy"] = "Never".into();
        pod["spec"]["nodeName"] = format!("node-{node}").into();
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
        let _ = self.api.delete(&format!("{path}?gracePeriodSeconds=0"));
        self.api.create(&pod)?;
        if self.random.u8(..6) == 0 {
            std::thread::sleep(Duration::from_millis(self.random.u64(..50)));
            self.api.merge_patch(&path, &json!({"metadata": {"annotations": {KEEP: "true"}}}))?;
        }
        Ok(())
    }
}
