//! The controller's rights, from the file that the chart has them in.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Agent, Install, document, metadata};
use crate::worker;

const RIGHTS: &str = include_str!("rbac.yaml");
const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Default, Deserialize)]
struct Rights {
    roles: Vec<Role>,
    rules: BTreeMap<String, Vec<Value>>,
}

#[derive(Deserialize)]
struct Role {
    when: String,
    name: String,
    r#in: Option<String>,
    account: Option<String>,
    rules: Vec<String>,
    #[serde(default)]
    optional: Vec<String>,
    #[serde(default, rename = "aggregateTo")]
    aggregate_to: Vec<String>,
}

impl Install<'_> {
    fn is_on(self, switch: &str) -> bool {
        match switch {
            "cluster" => !self.namespace_only,
            "confined" => self.namespace_only,
            "obeying" => self.namespace_only && !self.stands_alone,
            "restart" => self.restart,
            "nodes" => self.nodes,
            "reboots" => self.agent.is_some(),
            "notifications" => self.notifications,
            "images" => self.worker_namespace.is_some(),
            "eraser" => self.eraser_namespace.is_some(),
            _ => false,
        }
    }

    /// The namespaces and ServiceAccounts, their roles, and unbound roles that are enough for `plan`.
    pub fn rbac(self) -> Vec<Value> {
        let namespace =
            |metadata| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let account = |name, namespace| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata(name, Some(namespace))});
        // Whoever is confined to a namespace does not own the Namespace object.
        let plain = [(!self.namespace_only).then_some(self.namespace), self.eraser_namespace];
        let mut objects: Vec<_> =
            plain.into_iter().flatten().map(|it| namespace(json!({"name": it}))).collect();
        objects.push(account("sexton", self.namespace));
        // Workers mount the runtime's socket, and agents see the node's processes.
        let privileged = [
            (self.worker_namespace, worker::ACCOUNT),
            (self.agent.map(|it| it.namespace), Agent::NAME),
        ];
        for (own, name) in privileged.into_iter().filter_map(|(own, name)| Some((own?, name))) {
            let mut metadata = metadata(own, None);
            for mode in ["enforce", "audit", "warn"] {
                metadata["labels"][format!("pod-security.kubernetes.io/{mode}")] =
                    "privileged".into();
            }
            objects.extend([namespace(metadata), account(name, own)]);
        }
        // Before the rights that it narrows.
        objects.extend(self.agent.into_iter().flat_map(Agent::admission));
        let rights = Rights::deserialize(document(RIGHTS.replace("NAMESPACE", self.namespace)))
            .unwrap_or_default();
        let roles = rights.roles.iter().filter(|role| self.is_on(&role.when));
        objects.extend(roles.flat_map(|role| self.role(role, &rights)).flatten());
        objects
    }

    /// With its binding, if it has one.
    fn role(self, role: &Role, rights: &Rights) -> [Option<Value>; 2] {
        let namespace = role.r#in.as_deref().and_then(|it| match it {
            "workers" => self.worker_namespace,
            "eraser" => self.eraser_namespace,
            _ => Some(self.namespace),
        });
        let (kind, mut metadata) = (
            if namespace.is_some() { "Role" } else { "ClusterRole" },
            metadata(&role.name, namespace),
        );
        for built_in in &role.aggregate_to {
            metadata["labels"][format!("{GROUP}/aggregate-to-{built_in}")] = "true".into();
        }
        let sets = role.rules.iter().chain(role.optional.iter().filter(|it| self.is_on(it)));
        let rules: Vec<_> = sets.filter_map(|set| rights.rules.get(set)).flatten().collect();
        let binding = role.account.as_deref().map(|account| {
            let (name, namespace) = match account {
                "worker" => (worker::ACCOUNT, self.worker_namespace),
                "agent" => (Agent::NAME, self.agent.map(|it| it.namespace)),
                _ => ("sexton", Some(self.namespace)),
            };
            json!({
                "apiVersion": format!("{GROUP}/v1"),
                "kind": format!("{kind}Binding"),
                "metadata": metadata,
                "roleRef": {"apiGroup": GROUP, "kind": kind, "name": role.name},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
            })
        });
        [
            Some(
                json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": metadata, "rules": rules}),
            ),
            binding,
        ]
    }
}
