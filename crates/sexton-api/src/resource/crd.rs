//! The CustomResourceDefinitions.
//!
//! A plain schema has the API server prune what it does not know, and a pruned `namespcaes` leaves
//! a cluster-wide policy. These keep every key and every null, so that they can be refused.

use serde_json::{Map, Value, json};

use super::document::{Kind, TOP_KEYS};
use super::{PolicyStatus, schema};
use crate::GROUP;

pub(crate) fn definition(kind: Kind) -> Value {
    let mut spec = kind.spec_schema().clone();
    schema::visit(&mut spec, &mut refuse_instead_of_pruning);
    spec["nullable"] = false.into();
    let short_name = match kind {
        Kind::ClusterPodPolicy => "cpp",
        Kind::PodPolicy => "pp",
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{GROUP}", kind.plural())},
        "spec": {
            "group": GROUP,
            "names": {
                "kind": kind.as_str(),
                "plural": kind.plural(),
                "singular": kind.as_str().to_lowercase(),
                "shortNames": [short_name],
                "categories": ["sexton"],
            },
            "scope": if kind.is_namespaced() { "Namespaced" } else { "Cluster" },
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": policy_columns(),
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": spec["description"],
                    "required": ["spec"],
                    "x-kubernetes-preserve-unknown-fields": true,
                    "x-kubernetes-validations": [only_keys(&TOP_KEYS)],
                    "properties": {"spec": spec, "status": schema::plain::<PolicyStatus>()},
                }},
            }],
        },
    })
}

fn refuse_instead_of_pruning(schema: &mut Map<String, Value>) {
    schema.insert("nullable".into(), true.into());
    let Some(Value::Object(fields)) = schema.get("properties") else { return };
    let keys: Vec<_> = fields.keys().map(String::as_str).collect();
    let rule = only_keys(&keys);
    schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    schema.insert("x-kubernetes-validations".into(), json!([rule]));
}

fn only_keys(keys: &[&str]) -> Value {
    // The server hands a key that is a reserved word in CEL to the rule in this escaped form.
    let escaped = keys.contains(&"for").then_some(&"__for__");
    let spelt = keys.iter().chain(escaped).copied().collect::<Vec<_>>().join("', '");
    json!({
        "rule": format!("dyn(self).all(k, k in ['{spelt}'])"),
        "message": format!("has an unknown key; the keys here are {}", keys.join(", ")),
    })
}

fn policy_columns() -> Value {
    let column = |name, kind, path| json!({"name": name, "type": kind, "jsonPath": path});
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let wide = |mut column: Value| {
        column["priority"] = 1.into();
        column
    };
    json!([
        column("Ready", "string", ready("status")),
        column("State", "string", ready("reason")),
        column("Removed", "integer", ".status.removed".into()),
        column("Due", "integer", ".status.pods.due".into()),
        column("Waiting", "integer", ".status.pods.waiting".into()),
        column("Deferred", "integer", ".status.pods.deferred".into()),
        column("Blocked", "integer", ".status.pods.blocked".into()),
        column("Age", "date", ".metadata.creationTimestamp".into()),
        wide(column("Schedule", "string", ".spec.schedule".into())),
        wide(column("Message", "string", ready("message"))),
    ])
}
