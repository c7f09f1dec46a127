//! A pool of simulated nodes that is one test's own, on a real control plane.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use fixtures::resource;
use fixtures::yard::with;
use lab::Lab;
use serde_json::{Value, json};
use sexton_core::model::marks;
use sexton_core::model::marks::LEAVING_TAINT;

use crate::support::sandbox::{Sandbox, eventually, is_ready, until};

const SHARED_NODES: usize = 250;
/// Every node is born with the label `image: old`.
pub(super) const DRIFT: &str = "drift: {labels: {image: new}}";

/// Makes nodes. The lab has a kubelet for each of some names, and each name is used once.
#[derive(Clone)]
pub(super) struct Maker {
    pub(super) lab: Arc<Lab>,
    used: Arc<AtomicUsize>,
    pub(super) pool: String,
}

pub(super) struct Pool {
    pub(super) sandbox: Sandbox,
    pub(super) maker: Maker,
}

impl Deref for Pool {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

pub(super) fn node_path(name: &str) -> String {
    format!("/api/v1/nodes/{name}")
}

pub(super) fn has_taint(node: &Value, key: &str) -> bool {
    node["spec"]["taints"].as_array().is_some_and(|all| all.iter().any(|it| it["key"] == key))
}

pub(super) fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}

/// The types of its conditions that are true, besides Ready.
pub(super) fn true_conditions(node: &Value) -> Vec<&str> {
    let all = node["status"]["conditions"].as_array().unwrap().iter();
    let mut kinds: Vec<_> = all
        .filter(|it| it["status"] == "True" && it["type"] != "Ready")
        .map(|it| it["type"].as_str().unwrap())
        .collect();
    kinds.sort_unstable();
    kinds
}

impl Maker {
    /// Gives it again for as long as its lab is in use.
    pub(super) fn downgrade(&self) -> impl Fn() -> Option<Self> + Send + Sync + use<> {
        let (lab, used, pool) =
            (Arc::downgrade(&self.lab), Arc::clone(&self.used), self.pool.clone());
        move || Some(Self { lab: lab.upgrade()?, used: Arc::clone(&used), pool: pool.clone() })
    }

    /// A new Ready node in the pool, with this value for the label `image`.
    pub(super) fn node(&self, image: &str) -> String {
        self.node_with(image, json!({}))
    }

    pub(super) fn node_with(&self, image: &str, patch: Value) -> String {
        let name = format!("node-{}", self.used.fetch_add(1, Ordering::Relaxed));
        let mut node = self.lab.api().get(&node_path(&name)).unwrap();
        self.lab.api().delete(&node_path(&name)).unwrap();
        let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "pool": self.pool, "image": image});
        node["metadata"] = json!({"name": name, "labels": labels});
        node["spec"] = json!({"providerID": format!("lab://{name}")});
        node["status"]["allocatable"]["cpu"] = "4".into();
        self.lab.api().create(&with(node, patch)).unwrap();
        name
    }

    pub(super) fn pods_on(&self, node: &str) -> Vec<Value> {
        let mut pods = self
            .lab
            .api()
            .get(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}"))
            .unwrap();
        serde_json::from_value(pods["items"].take()).unwrap()
    }
}

impl Pool {
    /// On a control plane that the tests of nodes share. Its policies must come from files.
    pub(super) fn new() -> Self {
        static SHARED: Mutex<(Weak<Lab>, Weak<AtomicUsize>)> =
            Mutex::new((Weak::new(), Weak::new()));
        let mut shared = SHARED.lock().unwrap();
        let (lab, used) = shared.0.upgrade().zip(shared.1.upgrade()).unwrap_or_else(|| {
            (Lab::builder().nodes(SHARED_NODES).start().unwrap().into(), Arc::default())
        });
        *shared = (Arc::downgrade(&lab), Arc::downgrade(&used));
        Self::on(lab, used)
    }

    /// On a control plane of its own, which can have this many nodes in all.
    pub(super) fn alone(nodes: usize) -> Self {
        Self::on(Lab::builder().nodes(nodes).start().unwrap().into(), Arc::default())
    }

    fn on(lab: Arc<Lab>, used: Arc<AtomicUsize>) -> Self {
        let sandbox = Sandbox::on(Arc::clone(&lab), false);
        Self { maker: Maker { lab, used, pool: sandbox.namespace.clone() }, sandbox }
    }

    /// Its NodePolicy, and a Budget for its nodes.
    pub(super) fn resources(&self, spec: &str, at_once: usize) -> String {
        let selector = format!("selector: {{matchLabels: {{pool: {}}}}}", self.namespace);
        resource("NodePolicy", "pool", &format!("{selector}, {spec}"))
            + &resource(
                "Budget",
                "nodes",
                &format!("target: Nodes, scope: {{{selector}}}, limits: [{{max: {at_once}}}]"),
            )
    }

    /// Starts a workload in the pool, whose pods take a second to be Ready.
    pub(super) fn workload(
        &self,
        kind: &str,
        app: &str,
        replicas: Option<usize>,
        annotations: Value,
    ) {
        let annotations = with(json!({"lab.sexton.dev/ready-after": "1"}), annotations);
        let container =
            json!({"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "250m"}}});
        let template = json!({
            "metadata": {"labels": {"app": app}, "annotations": annotations},
            "spec": {"nodeSelector": {"pool": self.namespace}, "containers": [container]},
        });
        let spec = json!({"selector": {"matchLabels": {"app": app}}, "template": template});
        self.create(
            "apps/v1",
            kind,
            app,
            json!({"spec": with(spec, json!({"replicas": replicas}))}),
        );
    }

    /// Starts a Deployment in the pool. `rest` is merged into its template.
    pub(super) fn replicas(&self, app: &str, count: usize, cpu: &str, rest: Value) {
        let container =
            json!({"name": "app", "image": "app:1", "resources": {"requests": {"cpu": cpu}}});
        let spec = json!({"nodeSelector": {"pool": self.namespace}, "containers": [container]});
        let template = with(json!({"metadata": {"labels": {"app": app}}, "spec": spec}), rest);
        let spec = json!({"replicas": count, "selector": {"matchLabels": {"app": app}}, "template": template});
        self.create("apps/v1", "Deployment", app, json!({"spec": spec}));
    }

    pub(super) fn scale(&self, app: &str, count: usize) {
        let path = self.path("apis/apps/v1", &format!("deployments/{app}"));
        self.lab.api().merge_patch(&path, &json!({"spec": {"replicas": count}})).unwrap();
    }

    /// Puts an app under a PodDisruptionBudget.
    pub(super) fn max_unavailable(&self, app: &str, most: usize) {
        let spec = json!({"maxUnavailable": most, "selector": {"matchLabels": {"app": app}}});
        self.create("policy/v1", "PodDisruptionBudget", app, json!({"spec": spec}));
    }

    /// The pool's nodes.
    pub(super) fn nodes(&self) -> Vec<Value> {
        let path = format!("/api/v1/nodes?labelSelector=pool%3D{}", self.namespace);
        serde_json::from_value(self.lab.api().get(&path).unwrap()["items"].take()).unwrap()
    }

    /// The nodes of an app's pods, in order, once this many have one.
    pub(super) fn places(&self, app: &str, count: usize) -> Vec<String> {
        eventually(&format!("the pods of {app} to be placed"), || {
            let pods = self.list("api/v1", &format!("pods?labelSelector=app%3D{app}"));
            let mut nodes: Vec<String> = pods
                .iter()
                .filter_map(|it| Some(it["spec"]["nodeName"].as_str()?.into()))
                .collect();
            nodes.sort();
            (nodes.len() == count).then_some(nodes)
        })
    }

    pub(super) fn launches(&self) -> Vec<Value> {
        serde_json::from_value(self.state_key("node-ledger", "ledger")["launches"]["open"].take())
            .unwrap_or_default()
    }

    pub(super) fn wait_for_ready_pods(&self, count: usize) {
        until("Ready pods", || self.pods().iter().filter(|pod| is_ready(pod)).count() == count);
    }

    pub(super) fn find_node(&self, name: &str) -> Option<Value> {
        self.lab.api().find(&node_path(name)).unwrap()
    }

    pub(super) fn node(&self, name: &str) -> Value {
        self.find_node(name).unwrap_or_else(|| panic!("{name} is gone"))
    }

    pub(super) fn is_unmarked(&self, name: &str) -> bool {
        let node = self.node(name);
        !has_taint(&node, LEAVING_TAINT)
            && node["metadata"]["labels"][marks::UNLISTED_LABEL].is_null()
            && node["metadata"]["annotations"][marks::CORDONED].is_null()
    }

    pub(super) fn retirements(&self) -> Vec<Value> {
        serde_json::from_value(self.state_key("node-ledger", "ledger")["retirements"].take())
            .unwrap_or_default()
    }

    /// The notes of Sexton's Events with this reason about a node.
    pub(super) fn node_events(&self, node: &str, reason: &str) -> Vec<String> {
        let events =
            self.lab.api().get("/apis/events.k8s.io/v1/namespaces/default/events").unwrap();
        let events = events["items"].as_array().unwrap().iter();
        let own = events.filter(|it| it["regarding"]["name"] == node && it["reason"] == reason);
        own.map(|it| it["note"].as_str().unwrap().into()).collect()
    }

    pub(super) fn secret(&self, name: &str, key: &str, value: &str) {
        let metadata = json!({"name": name, "namespace": self.namespace});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {key: value}});
        self.lab.api().apply(&secret).unwrap();
    }
}
