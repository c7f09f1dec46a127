//! Users who change their minds, batch work, nodes that come back, and image workers.

use std::time::Duration;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use lab::{Api, Error};
use serde_json::{Value, json};

use crate::soak::census::{items, ledger, text};
use crate::soak::rules::{BATCH, EXPIRING, KEEP, OUTSIDE, Pool, SHOP, STATE, TTL, WORKERS};
use crate::workloads;

const STEP: Duration = Duration::from_millis(100);
/// Few, so that a name often comes back with another pod behind it.
const BATCH_NAMES: usize = 30;

pub(super) struct Churn<'a> {
    api: &'a Api,
    random: Rng,
    /// What a new node is like.
    node: Value,
    steps: usize,
}

impl<'a> Churn<'a> {
    pub(super) fn new(api: &'a Api, random: Rng, node: Value) -> Self {
        Self { api, random, node, steps: 0 }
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
        let names = Pool::Rolled.nodes();
        let name = &names[self.steps / 10 % names.len()];
        if self.api.find(&format!("/api/v1/nodes/{name}"))?.is_none() {
            let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "pool": if is_calm { Pool::Spare } else { Pool::Rolled }});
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
        let apps = EXPIRING.map(|it| it.0).join(",");
        let list = self.api.get(&format!("{pods}?labelSelector=app+in+({apps})"))?;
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

    /// Sexton rightly backs off from a workload whose new pods keep coming due, as these do, or whose
    /// pod was moved to a node that the soak had just changed.
    fn lift_backoffs(&self) -> Result<(), Error> {
        let path = &format!("/api/v1/namespaces/{STATE}/configmaps/sexton-ledger");
        let mut stored = self.api.get(path)?;
        let mut ledger = ledger(&stored).unwrap_or_default();
        let Some(backoffs) = ledger.get_mut("backoffs").and_then(Value::as_array_mut) else {
            return Ok(());
        };
        let is_provoked =
            |it: &mut Value| it["cause"] == "Rematching" || it["cause"] == "LandedNoBetter";
        if backoffs.extract_if(.., is_provoked).count() > 0 {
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
        let (name, spare) = (format!("batch-{index}"), Pool::Spare.nodes());
        let behaviour = self.random.choice(["fail", "fail", "fail", "succeed", "unready"]);
        let mut annotations = json!({"lab.sexton.dev/behaviour": behaviour});
        if self.random.u8(..6) == 0 {
            annotations[KEEP] = "true".into();
        }
        let mut pod = workloads::pod(namespace, &name, &annotations);
        pod["spec"]["restartPolicy"] = "Never".into();
        pod["spec"]["nodeName"] = spare[index % spare.len()].as_str().into();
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
