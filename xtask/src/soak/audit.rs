//! The API server's audit log, as the writes in it, each version of each pod and node, and the stand-ins' notes.

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::census::{Census, items, text};
use super::notes::{self, Note};
use super::objects::{Node, Pod, time};
use super::rules::NODE_LEDGER;

pub(super) const SEXTON: &str = "system:serviceaccount:sexton-system:sexton";
pub(super) const CHURN: &str = "lab-admin";

/// Every write to pods, nodes, Jobs and the node ledger with its result, each census, and the notes.
pub(super) fn policy() -> Value {
    let written = json!([
        {"group": "", "resources": ["pods", "pods/status", "pods/eviction", "nodes"]},
        {"group": "", "resources": ["configmaps"], "resourceNames": [NODE_LEDGER]},
        {"group": "batch", "resources": ["jobs"]},
    ]);
    json!({
        "omitManagedFields": true,
        "rules": [
            {"level": "RequestResponse", "verbs": ["create", "update", "patch", "delete", "deletecollection"], "resources": written},
            {"level": "RequestResponse", "verbs": ["list"], "users": [CHURN], "namespaces": [""]},
            {"level": "RequestResponse", "verbs": ["create"], "users": [CHURN], "namespaces": [notes::NAMESPACE]},
        ],
    })
}

/// A write that took effect, or may have.
pub(super) struct Write {
    pub(super) is_sextons: bool,
    pub(super) is_the_churns: bool,
    pub(super) verb: String,
    /// Such as `pods/eviction`.
    pub(super) resource: String,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) received: Timestamp,
    /// `None` if the server crashed or gave up first, so that its effect is not known.
    pub(super) done: Option<Timestamp>,
    /// The request and its result, of Sexton's only.
    pub(super) body: Value,
    pub(super) result: Value,
}

/// The versions of each object, by UID and then by `resourceVersion`, each with when it was first logged.
pub(super) type Versions<T> = HashMap<String, BTreeMap<u64, (Timestamp, T)>>;

#[derive(Default)]
pub(super) struct Audit {
    /// In the order in which they were received.
    pub(super) writes: Vec<Write>,
    pub(super) pods: Versions<Pod>,
    pub(super) nodes: Versions<Node>,
    pub(super) census: Census,
    /// In order.
    pub(super) notes: Vec<(Timestamp, Note)>,
}

impl Audit {
    pub(super) fn read(log: impl BufRead) -> Result<Self> {
        let (mut audit, mut unanswered) = (Self::default(), HashMap::new());
        for line in log.split(b'\n') {
            // A crash can leave half a line.
            let Ok(mut event) = serde_json::from_slice::<Value>(&line?) else { continue };
            let (id, logged) =
                (text(&event, "/auditID").to_owned(), time(&event, "/stageTimestamp"));
            let code = event["responseStatus"]["code"].as_u64();
            let (mut write, result) = (write(&mut event), event["responseObject"].take());
            unanswered.remove(&id);
            match (code, logged) {
                (Some(200..300), Some(logged)) => {
                    audit.remember(&write, &result, logged);
                    if (write.resource.as_str(), write.namespace.as_str())
                        == ("configmaps", notes::NAMESPACE)
                    {
                        audit.notes.extend(notes::read(&result)?);
                    }
                    write.done = Some(logged);
                    write.result = if write.is_sextons { result } else { Value::Null };
                    audit.writes.push(write);
                }
                (Some(..500), _) => {}
                _ => drop(unanswered.insert(id, write)),
            }
        }
        audit.writes.extend(unanswered.into_values());
        audit.writes.retain(|it| it.verb != "list");
        audit.writes.sort_by_key(|it| it.received);
        Ok(audit)
    }

    fn remember(&mut self, write: &Write, result: &Value, logged: Timestamp) {
        fn add<T>(all: &mut Versions<T>, object: &Value, logged: Timestamp, read: fn(&Value) -> T) {
            if let Ok(version) = text(object, "/metadata/resourceVersion").parse() {
                let versions = all.entry(text(object, "/metadata/uid").into()).or_default();
                versions.entry(version).or_insert_with(|| (logged, read(object)));
            }
        }
        let single = (write.verb != "list").then_some(result);
        for object in items(result).chain(single) {
            match write.resource.as_str() {
                "pods" | "pods/status" => add(&mut self.pods, object, logged, Pod::read),
                "nodes" => add(&mut self.nodes, object, logged, Node::read),
                _ => {}
            }
        }
        if single.is_none() {
            self.census.lists.insert(write.resource.clone(), result.clone());
            self.census.taken = logged;
        }
    }
}

fn write(event: &mut Value) -> Write {
    let is_sextons = event["user"]["username"] == SEXTON;
    let body = if is_sextons { event["requestObject"].take() } else { Value::Null };
    let resource = [text(event, "/objectRef/resource"), text(event, "/objectRef/subresource")];
    Write {
        is_sextons,
        is_the_churns: event["user"]["username"] == CHURN,
        verb: text(event, "/verb").into(),
        resource: resource.join("/").trim_end_matches('/').into(),
        namespace: text(event, "/objectRef/namespace").into(),
        name: text(event, "/objectRef/name").into(),
        received: time(event, "/requestReceivedTimestamp").unwrap_or_default(),
        done: None,
        body,
        result: Value::Null,
    }
}
