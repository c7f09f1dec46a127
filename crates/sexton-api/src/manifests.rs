//! What is installed in a cluster: the CRDs, and no more rights than the controller uses.

use serde_json::{Value, json};
use sexton_core::clocks::Clocks;
use sexton_core::ledger::Ledger;
use sexton_core::model::Resource;

use crate::resource::{Kind, definition};
use crate::state::Stored;
use crate::{GROUP, wire};

const RBAC_VERSION: &str = "rbac.authorization.k8s.io/v1";
const READ: [&str; 2] = ["list", "watch"];

/// How the controller will be run.
#[derive(Debug, Clone, Copy)]
pub struct Install<'a> {
    /// Where its ServiceAccount and its state live.
    pub namespace: &'a str,
    /// It is confined to that namespace.
    pub namespace_only: bool,
    /// Its policies may use the `Restart` action.
    pub restart: bool,
}

/// The CustomResourceDefinitions.
pub fn crds() -> Vec<Value> {
    Kind::ALL.map(definition).into()
}

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

fn named(mut rule: Value, names: &[&str]) -> Value {
    rule["resourceNames"] = names.into();
    rule
}

fn metadata(name: &str, namespace: Option<&str>) -> Value {
    let mut metadata = json!({"name": name});
    if let Some(namespace) = namespace {
        metadata["namespace"] = namespace.into();
    }
    metadata["labels"] = json!({"app.kubernetes.io/name": "sexton"});
    metadata
}

fn role(name: &str, namespace: Option<&str>, rules: &[Value]) -> Value {
    let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
    json!({"apiVersion": RBAC_VERSION, "kind": kind, "metadata": metadata(name, namespace), "rules": rules})
}

impl Install<'_> {
    /// The controller's ServiceAccount and rights, and an unbound role that is enough for `plan`.
    pub fn rbac(self) -> Vec<Value> {
        let confined_to = self.namespace_only.then_some(self.namespace);
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata("sexton", Some(self.namespace))});
        let controller = role("sexton", confined_to, &[self.reading(), self.acting()].concat());
        let state_names = [Ledger::NAME, Clocks::NAME];
        let state_rules = [
            // RBAC cannot tie `create` to a name.
            rule("", &["configmaps"], &["create"]),
            named(rule("", &["configmaps"], &["get", "list", "watch", "update"]), &state_names),
            rule("coordination.k8s.io", &["leases"], &["create", "get", "update"]),
        ];
        let state = role("sexton-state", Some(self.namespace), &state_rules);
        let read_state = vec![named(rule("", &["configmaps"], &["get"]), &state_names)];
        let viewer = role("sexton-viewer", confined_to, &[self.reading(), read_state].concat());
        let bindings = [self.binding(&controller), self.binding(&state)];
        // Whoever is confined to a namespace does not own the Namespace object.
        let namespace = (!self.namespace_only).then_some(namespace);
        namespace.into_iter().chain([account, controller, state, viewer]).chain(bindings).collect()
    }

    fn kinds(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(move |kind| !self.namespace_only || kind.is_namespaced())
    }

    fn reading(self) -> Vec<Value> {
        let is_visible = |resource: &Resource| {
            !self.namespace_only || !matches!(resource, Resource::Namespaces | Resource::Nodes)
        };
        let mut rules: Vec<_> = ["", "apps", "batch", "policy"]
            .map(|group| {
                let in_group =
                    |resource: &Resource| wire::group_of(wire::type_of(*resource).0) == group;
                let plurals: Vec<_> = Resource::all()
                    .filter(is_visible)
                    .filter(in_group)
                    .map(Resource::plural)
                    .collect();
                rule(group, &plurals, &READ)
            })
            .into();
        // A Role can grant this for its own namespace, and for no other.
        rules.push(rule(
            "",
            &["namespaces"],
            if self.namespace_only { &["get", "watch"] } else { &["get"] },
        ));
        rules.push(rule(GROUP, &self.kinds().map(Kind::plural).collect::<Vec<_>>(), &READ));
        rules
    }

    fn acting(self) -> Vec<Value> {
        let statuses: Vec<_> =
            self.kinds().map(|kind| format!("{}/status", kind.plural())).collect();
        let mut rules = vec![
            rule("", &["pods"], &["get", "delete"]),
            rule("", &["pods/eviction"], &["create"]),
            rule("events.k8s.io", &["events"], &["create"]),
            rule(GROUP, &statuses.iter().map(String::as_str).collect::<Vec<_>>(), &["patch"]),
        ];
        rules.extend(self.restart.then(|| rule("apps", &["deployments"], &["get", "patch"])));
        rules
    }

    fn binding(self, role: &Value) -> Value {
        let kind = role["kind"].as_str().unwrap_or_default();
        json!({
            "apiVersion": RBAC_VERSION,
            "kind": format!("{kind}Binding"),
            "metadata": role["metadata"],
            "roleRef": {"apiGroup": wire::group_of(RBAC_VERSION), "kind": kind, "name": role["metadata"]["name"]},
            "subjects": [{"kind": "ServiceAccount", "name": "sexton", "namespace": self.namespace}],
        })
    }
}
