//! The CustomResourceDefinitions.
//!
//! A plain schema has the API server prune what it does not know, and a pruned `namespcaes` leaves
//! a cluster-wide policy. These keep every key and every null, so that they can be refused.

use serde_json::{Map, Value, json};
use sexton_core::image::{RunSpec, RunStatus};

use super::document::TOP_KEYS;
use super::launch::BATCH_MAX;
use super::structure::OF_A_BUDGET;
use super::{
    BudgetStatus, Condition, ImagePolicyStatus, Kind, MaintenanceStatus, NodePolicyStatus,
    NotifierStatus, PolicyStatus, image_run, schema,
};
use super::{REPORT, REPORTS};
use crate::GROUP;

/// A name, a type, a path, and 1 if only `-o wide` shows it.
type Column = (&'static str, &'static str, &'static str, u8);

const READY: Column = ("Ready", "string", ".status.conditions[?(@.type==\"Ready\")].status", 0);
const STATE: Column = ("State", "string", ".status.conditions[?(@.type==\"Ready\")].reason", 0);
const MESSAGE: Column =
    ("Message", "string", ".status.conditions[?(@.type==\"Ready\")].message", 1);
const AGE: Column = ("Age", "date", ".metadata.creationTimestamp", 0);

const POLICY_COLUMNS: [Column; 11] = [
    READY,
    STATE,
    ("Removed", "integer", ".status.removed", 0),
    ("Due", "integer", ".status.pods.due", 0),
    ("Waiting", "integer", ".status.pods.waiting", 0),
    ("Deferred", "integer", ".status.pods.deferred", 0),
    ("Blocked", "integer", ".status.pods.blocked", 0),
    AGE,
    ("Failing", "integer", ".status.pods.failing", 1),
    ("Schedule", "string", ".spec.schedule", 1),
    MESSAGE,
];

const BUDGET_COLUMNS: [Column; 9] = [
    READY,
    STATE,
    ("Target", "string", ".spec.target", 0),
    ("Allowed", "integer", ".status.allowed", 0),
    ("In-Use", "integer", ".status.inUse", 0),
    ("Available", "integer", ".status.available", 0),
    ("Next-Change", "string", ".status.nextChange", 0),
    AGE,
    MESSAGE,
];

const IMAGE_POLICY_COLUMNS: [Column; 8] = [
    READY,
    STATE,
    ("Schedule", "string", ".spec.schedule", 0),
    ("Last-Run", "string", ".status.lastRun.name", 0),
    ("Result", "string", ".status.lastRun.phase", 0),
    ("Next-Run", "string", ".status.nextRun", 0),
    AGE,
    MESSAGE,
];

const NODE_POLICY_COLUMNS: [Column; 10] = [
    READY,
    STATE,
    ("Nodes", "integer", ".status.nodes.total", 0),
    ("Leaving", "integer", ".status.nodes.leaving", 0),
    ("Deferred", "integer", ".status.nodes.deferred", 0),
    ("Blocked", "integer", ".status.nodes.blocked", 0),
    ("Removed", "integer", ".status.removed", 0),
    AGE,
    ("Waiting", "integer", ".status.nodes.waiting", 1),
    MESSAGE,
];

const MAINTENANCE_COLUMNS: [Column; 10] = [
    READY,
    STATE,
    ("Phase", "string", ".status.phase", 0),
    ("Done", "string", ".status.progress", 0),
    ("Expected-Finish", "string", ".status.expectedFinish", 0),
    AGE,
    ("From", "string", ".spec.from", 1),
    ("Until", "string", ".spec.until", 1),
    ("Reason", "string", ".spec.reason", 1),
    MESSAGE,
];

const NOTIFIER_COLUMNS: [Column; 5] =
    [READY, STATE, ("Last-Sent", "date", ".status.lastSentTime", 0), AGE, MESSAGE];
const RUN_COLUMNS: [Column; 11] = [
    ("Phase", "string", ".status.phase", 0),
    ("Succeeded", "integer", ".status.counts.succeeded", 0),
    ("Failed", "integer", ".status.counts.failed", 0),
    ("Skipped", "integer", ".status.counts.skipped", 0),
    ("Running", "integer", ".status.counts.running", 0),
    ("Pending", "integer", ".status.counts.pending", 0),
    ("Removed", "integer", ".status.removed", 0),
    ("Dry-Run", "boolean", ".spec.dryRun", 0),
    AGE,
    ("Bytes", "integer", ".status.bytes", 1),
    ("Message", "string", ".status.message", 1),
];

pub(crate) fn definition(kind: Kind) -> Value {
    let mut spec = kind.spec_schema().clone();
    schema::visit(&mut spec, &mut refuse_instead_of_pruning);
    spec["nullable"] = false.into();
    if kind == Kind::NodePolicy {
        add_node_rules(&mut spec);
    } else if kind == Kind::Maintenance {
        let rule = format!("{} != {}", has("selector"), has("nodes"));
        add_rule(&mut spec, &rule, "must have either selector or nodes");
    }
    if kind.is_policy() {
        add_a_word_on_budgets(&mut spec);
    }
    let (short_names, mut status, columns): (&[&str], _, &[Column]) = match kind {
        Kind::ClusterPodPolicy => (&["cpp"], schema::plain::<PolicyStatus>(), &POLICY_COLUMNS),
        Kind::PodPolicy => (&["pp"], schema::plain::<PolicyStatus>(), &POLICY_COLUMNS),
        Kind::Budget => (&[], schema::plain::<BudgetStatus>(), &BUDGET_COLUMNS),
        Kind::NodePolicy => (&[], schema::plain::<NodePolicyStatus>(), &NODE_POLICY_COLUMNS),
        Kind::Maintenance => (&[], schema::plain::<MaintenanceStatus>(), &MAINTENANCE_COLUMNS),
        Kind::Notifier => (&[], schema::plain::<NotifierStatus>(), &NOTIFIER_COLUMNS),
        Kind::ImagePolicy => (&[], schema::plain::<ImagePolicyStatus>(), &IMAGE_POLICY_COLUMNS),
    };
    status["default"] = json!({"conditions": [Condition::unseen()]});
    let schema = json!({
        "type": "object",
        "description": spec["description"],
        "required": ["spec"],
        "x-kubernetes-preserve-unknown-fields": true,
        "x-kubernetes-validations": [only_keys(&TOP_KEYS)],
        "properties": {"spec": spec, "status": status},
    });
    let mut crd = outline(kind.as_str(), kind.plural(), kind.is_namespaced(), columns, &schema);
    crd["spec"]["names"]["shortNames"] = short_names.into();
    crd
}

/// The ImageRun, which only the controller writes.
pub(crate) fn run_definition() -> Value {
    let mut spec = schema::plain::<RunSpec>();
    spec["x-kubernetes-validations"] =
        json!([{"rule": "self == oldSelf", "message": "a run's spec cannot be changed"}]);
    let schema = json!({
        "type": "object",
        "description": "One run of an ImagePolicy, and what came of it on each node.",
        "required": ["spec"],
        "properties": {"spec": spec, "status": schema::plain::<RunStatus>()},
    });
    outline(image_run::KIND, image_run::PLURAL, false, &RUN_COLUMNS, &schema)
}

/// The NamespaceReport, which only the controller writes. It is left out of `kubectl get sexton`.
pub(crate) fn report_definition() -> Value {
    let schema = json!({
        "type": "object",
        "description": "What the controller tells those who may read only this namespace. `sexton explain` and `sexton history` read it.",
        "required": ["report"],
        "properties": {"report": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
    });
    let mut crd = outline(REPORT, REPORTS, true, &[AGE], &schema);
    crd["spec"]["names"]["categories"] = json!([]);
    crd["spec"]["versions"][0]["subresources"] = json!({});
    crd
}

fn outline(
    kind: &str,
    plural: &str,
    is_namespaced: bool,
    columns: &[Column],
    schema: &Value,
) -> Value {
    let columns = columns.iter().map(|(name, kind, path, priority)| {
        json!({"name": name, "type": kind, "jsonPath": path, "priority": priority})
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "names": {
                "kind": kind,
                "plural": plural,
                "singular": kind.to_lowercase(),
                "categories": ["sexton"],
            },
            "scope": if is_namespaced { "Namespaced" } else { "Cluster" },
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns.collect::<Value>(),
                "schema": {"openAPIV3Schema": schema},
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

/// It counts the known keys, because before Kubernetes 1.33 a loop over `dyn(self)` is taken to be
/// endless, and the definition is refused for its cost. A key that is null does not count.
fn only_keys(keys: &[&str]) -> Value {
    let (count, known) = if keys.is_empty() {
        ("0".into(), "there are none here".into())
    } else {
        let terms: Vec<_> = keys.iter().map(|key| format!("({} ? 1 : 0)", has(key))).collect();
        (terms.join(" + "), format!("the keys here are {}", keys.join(", ")))
    };
    json!({
        "rule": format!("size(dyn(self)) == {count}"),
        "message": format!("has an unknown key, or a key with no value; {known}"),
    })
}

/// Tests for a key, which the server hands to a rule escaped unless it is a plain name in CEL.
fn has(key: &str) -> String {
    let escaped = match key {
        "for" | "namespace" => format!("__{key}__"),
        _ => key.replace('-', "__dash__"),
    };
    format!("has(dyn(self).{escaped})")
}

fn add_a_word_on_budgets(spec: &mut Value) {
    if let Value::String(message) = &mut spec["x-kubernetes-validations"][0]["message"] {
        *message = format!("{message}; {} belong in a Budget", OF_A_BUDGET.join(", "));
    }
}

fn add_node_rules(spec: &mut Value) {
    let giving_up = ["expireAfter", "empty", "underutilized", "drift", "repair", "launch"]
        .map(has)
        .join(" || ");
    let rule = format!("{} || !({giving_up})", has("provider"));
    add_rule(spec, &rule, "needs a provider, unless it has only reboot and interruption");
    let provider = &mut spec["properties"]["provider"];
    add_rule(provider, "size(dyn(self)) == 1", "must name exactly one provider");

    // CEL reads only Go's durations, so days and weeks are left to the controller.
    let is_readable =
        |key| format!("type(self.{key}) == string && self.{key}.matches('^[0-9][0-9.hms]*[hms]$')");
    let (idle, max) = (is_readable("idle"), is_readable("max"));
    let rule = format!(
        "!(has(self.idle) && {idle}) || (has(self.max) \
         ? !({max}) || duration(self.idle) <= duration(self.max) \
         : duration(self.idle) <= duration('{BATCH_MAX}'))"
    );
    let message = format!("idle must not be above max, whose default is {BATCH_MAX}");
    add_rule(&mut spec["properties"]["launch"]["properties"]["batch"], &rule, &message);
}

fn add_rule(schema: &mut Value, rule: &str, message: &str) {
    if let Some(rules) = schema["x-kubernetes-validations"].as_array_mut() {
        rules.push(json!({"rule": rule, "message": message}));
    }
}
