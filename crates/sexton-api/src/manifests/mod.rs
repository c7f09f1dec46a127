//! What is installed in a cluster. The Helm chart has the same, and a test holds them together.

mod agent;
mod controller;
mod iam;
mod rbac;

use serde_json::{Value, json};

pub use self::agent::Agent;
pub use self::controller::Controller;
pub use self::iam::iam_policy;
use crate::input::{self, SourceFile};
use crate::resource::{Kind, definition, report_definition, run_definition};

#[derive(Debug, Clone, Copy)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Install<'a> {
    /// Where its ServiceAccount and its state live.
    pub namespace: &'a str,
    pub namespace_only: bool,
    /// Confined, it does without the cluster's budgets, pause and keeps, and gets no right to them.
    pub stands_alone: bool,
    pub restart: bool,
    pub nodes: bool,
    pub notifications: bool,
    /// What reboots nodes, if anything may.
    pub agent: Option<Agent<'a>>,
    /// Where image workers run, if they may.
    pub worker_namespace: Option<&'a str>,
    /// Where Eraser's configuration is, if its ImageList is served.
    pub eraser_namespace: Option<&'a str>,
}

pub fn crds() -> Vec<Value> {
    Kind::ALL.map(definition).into_iter().chain([run_definition(), report_definition()]).collect()
}

/// A CRD for Eraser's ImageList, for a cluster that no longer has Eraser's own.
pub fn image_list_crd() -> Value {
    let count = json!({"type": "integer", "format": "int64"});
    let schema = json!({"type": "object", "properties": {
        "spec": {"type": "object", "required": ["images"], "properties": {"images": {"type": "array", "items": {"type": "string"}}}},
        "status": {"type": "object", "properties": {"success": count, "failed": count, "skipped": count, "timestamp": {"type": "string", "format": "date-time"}}},
    }});
    let versions = ["v1", "v1alpha1"].map(|name| {
        json!({"name": name, "served": true, "storage": name == "v1", "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}})
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "imagelists.eraser.sh"},
        "spec": {"group": "eraser.sh", "scope": "Cluster", "names": {"kind": "ImageList", "plural": "imagelists"}, "versions": versions},
    })
}

/// A KubeSchedulerConfiguration that has Sexton, at `url`, as its one extender.
pub fn scheduler_config(url: &str) -> Value {
    let mut extender = json!({
        "urlPrefix": url,
        "filterVerb": "filter",
        "prioritizeVerb": "prioritize",
        "preemptVerb": "preempt",
        // The built-in plugins' weights add up to 12.
        "weight": 5,
        // Pods are scheduled one at a time, so a stalled extender costs each of them this.
        "httpTimeout": "200ms",
        "nodeCacheCapable": true,
        "ignorable": true,
    });
    if url.starts_with("https:") {
        let file = |name| format!("/etc/kubernetes/sexton/{name}");
        extender["tlsConfig"] = json!({"caFile": file("ca.crt"), "certFile": file("tls.crt"), "keyFile": file("tls.key")});
    }
    json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "extenders": [extender]})
}

fn metadata(name: &str, namespace: Option<&str>) -> Value {
    let mut metadata = json!({"name": name});
    if let Some(namespace) = namespace {
        metadata["namespace"] = namespace.into();
    }
    metadata["labels"] = json!({"app.kubernetes.io/name": "sexton"});
    metadata
}

/// One of the chart's files.
fn document(text: String) -> Value {
    let documents = input::documents(&SourceFile { name: String::new(), text });
    documents.ok().and_then(|mut all| all.pop()).map(|(_, it)| it).unwrap_or_default()
}
