//! No more rights than the controller uses.

use serde_json::{Value, json};
use sexton_core::history::History;
use sexton_core::image::{ImageLedger, Sightings};
use sexton_core::model::Resource;
use sexton_core::node::{NodeClocks, NodeLedger};
use sexton_core::pod::clocks::Clocks;
use sexton_core::pod::ledger::Ledger;

use super::{Install, metadata};
use crate::resource::Kind;
use crate::resource::image_run;
use crate::state::{CLUSTER_PAUSE, Stored};
use crate::{GROUP, wire, worker};

const RBAC_VERSION: &str = "rbac.authorization.k8s.io/v1";
const READ: [&str; 2] = ["list", "watch"];

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

fn named(mut rule: Value, names: &[&str]) -> Value {
    rule["resourceNames"] = names.into();
    rule
}

fn role(name: &str, namespace: Option<&str>, rules: &[Value]) -> Value {
    let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
    json!({"apiVersion": RBAC_VERSION, "kind": kind, "metadata": metadata(name, namespace), "rules": rules})
}

/// To read the cluster's pause, and to tell a budget that is lifted from one that goes with its CRD.
fn obeying() -> [Value; 2] {
    let budgets = format!("{}.{GROUP}", Kind::Budget.plural());
    [
        named(rule("", &["configmaps"], &["get", "list", "watch"]), &[CLUSTER_PAUSE]),
        named(rule("apiextensions.k8s.io", &["customresourcedefinitions"], &["get"]), &[&budgets]),
    ]
}

impl Install<'_> {
    /// The controller's ServiceAccount and rights, and an unbound role that is enough for `plan`.
    pub fn rbac(self) -> Vec<Value> {
        let confined_to = self.namespace_only.then_some(self.namespace);
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata("sexton", Some(self.namespace))});
        let controller = role("sexton", confined_to, &[self.reading(), self.acting()].concat());
        let state_names = [Ledger::NAME, Clocks::NAME, History::NAME];
        let state_rules = [
            // RBAC cannot tie `create` to a name.
            rule("", &["configmaps"], &["create"]),
            named(rule("", &["configmaps"], &["get", "list", "watch", "update"]), &state_names),
            rule("coordination.k8s.io", &["leases"], &["create", "get", "update"]),
        ];
        let state = role("sexton-state", Some(self.namespace), &state_rules);
        let mut read_state = vec![named(rule("", &["configmaps"], &["get"]), &state_names)];
        read_state
            .extend((!self.namespace_only).then(|| rule(GROUP, &[image_run::PLURAL], &["list"])));
        let viewer = role("sexton-viewer", confined_to, &[self.reading(), read_state].concat());
        let bindings = [&controller, &state].map(|role| binding(role, self.namespace, "sexton"));
        // Whoever is confined to a namespace does not own the Namespace object.
        let namespace = (!self.namespace_only).then_some(namespace);
        let objects = namespace.into_iter().chain([account, controller, state, viewer]);
        objects.chain(bindings).chain(self.outside_its_namespace().into_iter().flatten()).collect()
    }

    /// What a confined controller reads of the rest of the cluster, in order to obey it.
    fn outside_its_namespace(self) -> Option<[Value; 2]> {
        let limits = [rule("", &["nodes"], &READ), rule(GROUP, &[Kind::Budget.plural()], &READ)];
        let name = format!("sexton:{}", self.namespace);
        let role = role(&name, None, &[limits, obeying()].concat());
        let bound = binding(&role, self.namespace, "sexton");
        (self.namespace_only && !self.stands_alone).then_some([role, bound])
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
        if !self.namespace_only {
            rules.extend(obeying());
            // Where a pod's replacement could run.
            rules.push(rule("", &["persistentvolumeclaims", "persistentvolumes"], &READ));
            rules.push(rule("storage.k8s.io", &["csinodes", "storageclasses"], &READ));
        }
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

    /// What node policies need besides: to read where pods can run, to mark and delete nodes, to
    /// surge Deployments and to use each provider. The Secrets are those of Sexton's own namespace.
    pub fn node_rbac(self) -> Vec<Value> {
        let (state, records) = (Some(self.namespace), [NodeLedger::NAME, NodeClocks::NAME]);
        let (capi, karpenter) = (wire::CLUSTER_API_GROUP, wire::KARPENTER_GROUP);
        let reading = [
            rule("", &["persistentvolumeclaims", "persistentvolumes"], &READ),
            rule("storage.k8s.io", &["csinodes", "storageclasses", "volumeattachments"], &READ),
            rule(capi, &["machines", "machinesets", "machinedeployments"], &["get", "list"]),
            rule(karpenter, &["nodeclaims"], &["get", "list"]),
            named(rule("", &["configmaps"], &["get"]), &records),
        ];
        let acting = [
            rule("", &["nodes"], &["get", "patch", "delete"]),
            rule("apps", &["deployments"], &["get", "patch"]),
            rule(capi, &["machines"], &["patch", "delete"]),
            rule(capi, &["machinesets/scale", "machinedeployments/scale"], &["patch"]),
            rule(karpenter, &["nodeclaims"], &["delete"]),
        ];
        let state_rules = [
            named(rule("", &["configmaps"], &["list", "watch", "update"]), &records),
            rule("", &["secrets"], &["get"]),
        ];
        let controller = [
            role("sexton-nodes", None, &[&reading[..], &acting].concat()),
            role("sexton-nodes", state, &state_rules),
        ];
        let bound =
            controller.iter().flat_map(|it| [it.clone(), binding(it, self.namespace, "sexton")]);
        bound.chain([role("sexton-nodes-viewer", None, &reading)]).collect()
    }

    /// What serving Eraser's ImageList needs, beside what image runs do.
    pub fn eraser_rbac(self, eraser_namespace: &str) -> Vec<Value> {
        let rules = [
            rule("eraser.sh", &["imagelists"], &["get", "list", "watch"]),
            rule("eraser.sh", &["imagelists/status"], &["patch"]),
            rule(GROUP, &[Kind::ImagePolicy.plural()], &["create", "delete"]),
        ];
        let exclusions = [rule("", &["configmaps"], &["list"])];
        let roles = [
            role("sexton-eraser", None, &rules),
            role("sexton-eraser", Some(eraser_namespace), &exclusions),
        ];
        let bound = roles.iter().flat_map(|it| [it.clone(), binding(it, self.namespace, "sexton")]);
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": eraser_namespace}});
        [namespace].into_iter().chain(bound).collect()
    }

    /// What image runs need besides: the workers' namespace and ServiceAccount, their rights, and
    /// the controller's right to start them. That right amounts to root on every node.
    pub fn image_rbac(self, worker_namespace: &str) -> Vec<Value> {
        let (state, workers) = (Some(self.namespace), Some(worker_namespace));
        let mut namespace = metadata(worker_namespace, None);
        // Workers mount the runtime's socket.
        for mode in ["enforce", "audit", "warn"] {
            namespace["labels"][format!("pod-security.kubernetes.io/{mode}")] = "privileged".into();
        }
        let run_status = format!("{}/status", image_run::PLURAL);
        let runs = [
            rule(GROUP, &[image_run::PLURAL], &["create", "get", "list", "delete"]),
            rule(GROUP, &[&run_status], &["update"]),
        ];
        let jobs = [
            rule("batch", &["jobs"], &["create", "get", "delete"]),
            rule("", &["pods/log"], &["get"]),
        ];
        let records = [ImageLedger::NAME, Sightings::NAME];
        let controller = [
            role("sexton-images", None, &runs),
            role("sexton-workers", workers, &jobs),
            role(
                "sexton-images",
                state,
                &[named(rule("", &["configmaps"], &["get", "update"]), &records)],
            ),
        ];
        let read = named(rule("", &["configmaps"], &["get"]), &[Ledger::NAME, Sightings::NAME]);
        let pause = named(rule("", &["configmaps"], &["get"]), &[CLUSTER_PAUSE]);
        let worker = [
            // RBAC cannot narrow this to the pods of one node.
            role(worker::ACCOUNT, None, &[rule("", &["pods"], &["list"]), pause]),
            role(worker::ACCOUNT, state, &[read]),
        ];
        let mut objects = vec![
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}),
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata(worker::ACCOUNT, workers)}),
        ];
        objects.extend(
            controller.iter().flat_map(|it| [it.clone(), binding(it, self.namespace, "sexton")]),
        );
        objects.extend(
            worker
                .iter()
                .flat_map(|it| [it.clone(), binding(it, worker_namespace, worker::ACCOUNT)]),
        );
        objects
    }
}

fn binding(role: &Value, namespace: &str, account: &str) -> Value {
    let kind = role["kind"].as_str().unwrap_or_default();
    json!({
        "apiVersion": RBAC_VERSION,
        "kind": format!("{kind}Binding"),
        "metadata": role["metadata"],
        "roleRef": {"apiGroup": wire::group_of(RBAC_VERSION), "kind": kind, "name": role["metadata"]["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    })
}
