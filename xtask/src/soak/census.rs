//! Everything in the cluster at one time, and what of it should not be there in the end.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use lab::Api;
use serde_json::Value;

use super::objects::{Node, Pod};
use super::rules::{
    BALANCED, DEPLOYMENTS, KEPT_NODE, NODE_LEDGER, Pool, SHOP, UNHELD_NODE, WORKERS,
};

const LISTS: [(&str, &str); 6] = [
    ("pods", "/api/v1/pods"),
    ("nodes", "/api/v1/nodes"),
    ("persistentvolumes", "/api/v1/persistentvolumes"),
    ("jobs", "/apis/batch/v1/jobs"),
    ("imageruns", "/apis/sexton.dev/v1alpha1/imageruns"),
    ("configmaps", "/api/v1/configmaps?fieldSelector=metadata.namespace%3Dsexton-system"),
];
/// Each ledger, and its list of what is in progress.
const LEDGERS: [(&str, &str); 3] =
    [("sexton-ledger", "slots"), (NODE_LEDGER, "retirements"), ("sexton-image-ledger", "slots")];
/// The churn's nearer deadlines are all within this.
const SOON: SignedDuration = SignedDuration::from_mins(1);

pub(super) const STILL_THERE: &str = "everything due is gone in the end";
pub(super) const HALF_DONE: &str = "nothing is left half done";

pub(super) fn each(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    each(&list["items"])
}

pub(super) fn ledger(config_map: &Value) -> Option<Value> {
    serde_json::from_str(text(config_map, "/data/ledger.json")).ok()
}

pub(super) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The latest list of each resource.
#[derive(Default)]
pub(super) struct Census {
    pub(super) lists: BTreeMap<String, Value>,
    pub(super) taken: Timestamp,
}

impl Census {
    /// Lists everything, which also puts it in the audit log.
    pub(super) fn take(api: &Api) -> Result<Self> {
        let mut census = Self { taken: Timestamp::now(), ..Self::default() };
        for (resource, path) in LISTS {
            census.lists.insert(resource.into(), api.get(path)?);
        }
        Ok(census)
    }

    pub(super) fn all(&self, resource: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.lists.get(resource).into_iter().flat_map(items)
    }

    /// Each with the rule that it breaks.
    pub(super) fn leftovers(&self) -> Vec<(&'static str, String)> {
        let pods: Vec<_> = self.all("pods").map(Pod::read).collect();
        let nodes: Vec<_> = self.all("nodes").map(Node::read).collect();
        let due = self.due(&pods, &nodes).into_iter().map(|it| (STILL_THERE, it));
        let half_done = [unfinished(&pods, &nodes), self.in_progress()].concat();
        due.chain(half_done.into_iter().map(|it| (HALF_DONE, it))).collect()
    }

    fn due(&self, pods: &[Pod], nodes: &[Node]) -> Vec<String> {
        let is_misplaced = |pod: &Pod| {
            pod.app == BALANCED.0 && nodes.iter().any(|it| it.name == pod.node && it.is_unsuitable)
        };
        let is_due = |node: &&Node| match node.pool {
            Some(Pool::Rolled) => node.name != KEPT_NODE,
            Some(Pool::Held) => node.name == UNHELD_NODE,
            Some(Pool::Webhook | Pool::Aws) => pods.iter().all(|it| it.node != node.name),
            _ => node.has_sentinel,
        };
        let of_pods = pods.iter().filter(|it| it.is_due(self.taken + SOON) || is_misplaced(it));
        let of_nodes = nodes.iter().filter(is_due).map(|it| it.name.clone());
        of_pods.map(|it| format!("the pod {it}")).chain(of_nodes).collect()
    }

    /// What Sexton's own objects still have.
    fn in_progress(&self) -> Vec<String> {
        let unlisted = LISTS.iter().filter(|(resource, _)| !self.lists.contains_key(*resource));
        let mut found: Vec<_> =
            unlisted.map(|(resource, _)| format!("{resource} were never listed")).collect();
        found.extend(self.all("jobs").map(|it| format!("the Job {}", text(it, "/metadata/name"))));
        let runs = self.all("imageruns").filter(|it| it["status"]["completionTime"].is_null());
        found.extend(runs.map(|it| format!("the run {}", text(it, "/metadata/name"))));
        for (name, key) in LEDGERS {
            let stored = self.all("configmaps").find(|it| it["metadata"]["name"] == name);
            let stored = stored.and_then(ledger).unwrap_or_default();
            if stored[key].as_array().is_none_or(|open| !open.is_empty()) {
                found.push(format!("the {key} of {name}"));
            }
            found.extend(
                each(&stored["launches"]["open"]).map(|it| format!("the launch {}", it["id"])),
            );
        }
        found
    }
}

fn unfinished(pods: &[Pod], nodes: &[Node]) -> Vec<String> {
    let is_unfinished =
        |it: &&Pod| it.is_terminating || it.namespace == WORKERS || it.phase == "Pending";
    let mut found: Vec<_> =
        pods.iter().filter(is_unfinished).map(|it| format!("the pod {it}")).collect();
    for (app, replicas) in DEPLOYMENTS {
        let ready =
            pods.iter().filter(|it| it.namespace == SHOP && it.app == app && it.ready.is_some());
        if u32::try_from(ready.count()) != Ok(replicas) {
            found.push(format!("{app} is not whole"));
        }
    }
    found.extend(
        nodes.iter().filter(|it| it.is_marked).map(|it| format!("{} is still marked", it.name)),
    );
    let missing =
        Pool::Rolled.nodes().into_iter().filter(|name| nodes.iter().all(|it| it.name != *name));
    found.extend(missing.map(|name| format!("{name} has yet to be replaced")));
    found
}
