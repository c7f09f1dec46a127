//! Everything in the cluster at one time, and what of it should not be there in the end.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use lab::Api;
use serde_json::Value;

use super::audit::{Node, Pod};
use super::rules::{DEPLOYMENTS, KEPT_NODE, NODES, SHOP, WORKERS};

const LISTS: [(&str, &str); 5] = [
    ("pods", "/api/v1/pods"),
    ("nodes", "/api/v1/nodes"),
    ("jobs", "/apis/batch/v1/jobs"),
    ("imageruns", "/apis/sexton.dev/v1alpha1/imageruns"),
    ("configmaps", "/api/v1/configmaps?fieldSelector=metadata.namespace%3Dsexton-system"),
];
/// Each ledger, and its list of what is in progress.
const LEDGERS: [(&str, &str); 3] = [
    ("sexton-ledger", "slots"),
    ("sexton-node-ledger", "retirements"),
    ("sexton-image-ledger", "slots"),
];
/// The churn's nearer deadlines are all within this.
const SOON: SignedDuration = SignedDuration::from_mins(1);

pub(super) const STILL_THERE: &str = "everything due is gone in the end";
pub(super) const HALF_DONE: &str = "nothing is left half done";

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list["items"].as_array().into_iter().flatten()
}

pub(super) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The latest list of each resource.
#[derive(Default)]
pub(super) struct PoolStatus {
    pub(super) lists: BTreeMap<String, Value>,
    pub(super) taken: Timestamp,
}

impl PoolStatus {
    /// Lists everything, which also puts it in the audit log.
    pub(super) fn take(api: &Api) -> Result<Self> {
        let mut census = Self { taken: Timestamp::now(), ..Self::default() };
        for (resource, path) in LISTS {
            census.lists.insert(resource.into(), api.get(path)?);
        }
        Ok(census)
    }

    fn all(&self, resource: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.lists.get(resource).into_iter().flat_map(items)
    }

    /// Each with the rule that it breaks.
    pub(super) fn leftovers(&self) -> Vec<(&'static str, String)> {
        let mut found = Vec::new();
        let unlisted = LISTS.iter().filter(|(resource, _)| !self.lists.contains_key(*resource));
        found.extend(
            unlisted.map(|(resource, _)| (HALF_DONE, format!("{resource} were never listed"))),
        );
        let pods: Vec<_> = self.all("pods").map(Pod::read).collect();
        for pod in &pods {
            if pod.is_due(self.taken + SOON) {
                found.push((STILL_THERE, format!("the pod {pod}")));
            } else if pod.is_terminating || pod.namespace == WORKERS {
                found.push((HALF_DONE, format!("the pod {pod}")));
            }
        }
        for (app, replicas) in DEPLOYMENTS {
            let ready = pods
                .iter()
                .filter(|it| it.namespace == SHOP && it.app == app && it.ready.is_some());
            if u32::try_from(ready.count()) != Ok(replicas) {
                found.push((HALF_DONE, format!("{app} is not whole")));
            }
        }
        let nodes: Vec<_> = self.all("nodes").map(Node::read).collect();
        for node in &nodes {
            if node.is_leaving {
                found.push((HALF_DONE, format!("{} is marked as leaving", node.name)));
            } else if node.is_rolled && node.name != KEPT_NODE {
                found.push((STILL_THERE, node.name.clone()));
            }
        }
        if nodes.len() < NODES {
            found.push((HALF_DONE, "nodes have yet to be replaced".into()));
        }
        found.extend(
            self.all("jobs")
                .map(|it| (HALF_DONE, format!("the Job {}", text(it, "/metadata/name")))),
        );
        let runs = self.all("imageruns").filter(|it| it["status"]["completionTime"].is_null());
        found.extend(runs.map(|it| (HALF_DONE, format!("the run {}", text(it, "/metadata/name")))));
        for (name, key) in LEDGERS {
            let ledger = self.all("configmaps").find(|it| it["metadata"]["name"] == name);
            let ledger = ledger
                .and_then(|it| serde_json::from_str::<Value>(text(it, "/data/ledger.json")).ok());
            if ledger.as_ref().and_then(|it| it[key].as_array()).is_none_or(|open| !open.is_empty())
            {
                found.push((HALF_DONE, format!("the {key} of {name}")));
            }
        }
        found
    }
}
