//! Small random clusters, each with one pod that is yet to be placed.
//!
//! Each has a taint, label keys and namespaces of its own, so many can share one control plane.

use fastrand::Rng;
use serde_json::{Value, json};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const DRIVER: &str = "disk.lab.test";
const ZONE: &str = "topology.kubernetes.io/zone";

pub(crate) struct Case {
    /// In an order that they can be made in.
    pub(crate) objects: Vec<Value>,
    pub(crate) probe: Value,
    id: String,
    nodes: Vec<String>,
    random: Rng,
    /// Which few kinds of constraint it uses. With all at once, hardly any pod would fit.
    themes: [u8; 2],
}

impl Case {
    pub(crate) fn new(seed: u64) -> Self {
        let (mut random, id) = (Rng::with_seed(seed), format!("c{seed}"));
        let nodes = (0..random.usize(1..5)).map(|index| format!("{id}-n{index}")).collect();
        let themes = [random.u8(..8), random.u8(..8)];
        let mut case = Self { objects: Vec::new(), probe: Value::Null, id, nodes, random, themes };
        for team in ["a", "b"] {
            let metadata = json!({"name": format!("{}-{team}", case.id), "labels": {"team": team}});
            case.add("v1", "Namespace", metadata, json!({}));
        }
        for node in case.nodes.clone() {
            case.node(&node);
        }
        for index in 0..case.random.usize(..8) {
            let (mut pod, node) = (case.pod(&format!("p{index}")), case.any_node());
            pod["spec"]["nodeName"] = node.into();
            case.objects.push(pod);
        }
        case.probe = case.pod("probe");
        case
    }

    fn add(&mut self, api_version: &str, kind: &str, metadata: Value, mut rest: Value) {
        (rest["apiVersion"], rest["kind"], rest["metadata"]) =
            (api_version.into(), kind.into(), metadata);
        self.objects.push(rest);
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.random.u8(..count) == 0
    }

    fn uses(&mut self, theme: u8) -> bool {
        self.themes.contains(&theme) && !self.one_in(4)
    }

    fn pick(&mut self, words: &[&'static str]) -> &'static str {
        self.random.choice(words).unwrap()
    }

    fn any_node(&mut self) -> String {
        self.random.choice(&self.nodes).unwrap().clone()
    }

    fn key(&self, name: &str) -> String {
        format!("{}.test/{name}", self.id)
    }

    fn any_key(&mut self) -> String {
        let name = self.pick(&["zone", "zone", "host"]);
        self.key(name)
    }

    fn several(&mut self, most: usize, make: impl Fn(&mut Self) -> Value) -> Value {
        (0..self.random.usize(1..=most)).map(|_| make(self)).collect()
    }

    fn node(&mut self, name: &str) {
        let mut labels =
            json!({self.key("host"): name, self.key("size"): self.pick(&["1", "5", "9", "big"])});
        if !self.one_in(8) {
            let zone = self.pick(&["x", "y", "z"]);
            (labels[self.key("zone")], labels[ZONE]) = (zone.into(), zone.into());
        }
        let mut taints = vec![json!({"key": "case", "value": self.id, "effect": "NoSchedule"})];
        if self.uses(1) || self.themes.contains(&6) && self.one_in(3) {
            let effect = self.pick(&["NoSchedule", "PreferNoSchedule"]);
            taints.push(json!({"key": self.pick(&["gpu", "db"]), "value": self.pick(&["1", "2"]), "effect": effect}));
        }
        let is_cordoned = self.one_in(12);
        taints.extend(
            is_cordoned.then(
                || json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}),
            ),
        );
        let mut room = json!({"cpu": self.pick(&["1", "1500m", "2"]), "memory": self.pick(&["1Gi", "1G", "2e9"]), "pods": self.pick(&["2", "9", "9", "9"])});
        if self.one_in(2) {
            room["lab.test/gpu"] = "1".into();
        }
        let status = json!({"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]});
        let spec = json!({"taints": taints, "unschedulable": is_cordoned});
        self.add(
            "v1",
            "Node",
            json!({"name": name, "labels": labels}),
            json!({"spec": spec, "status": status}),
        );
        if self.uses(7) {
            let drivers = json!([{"name": DRIVER, "nodeID": name, "allocatable": {"count": self.random.u8(1..4)}}]);
            self.add(
                "storage.k8s.io/v1",
                "CSINode",
                json!({"name": name}),
                json!({"spec": {"drivers": drivers}}),
            );
        }
    }

    fn container(&mut self, name: &str, is_main: bool) -> Value {
        let mut container = json!({"name": name, "image": "app:1"});
        if self.uses(0) {
            let requests = json!({"cpu": self.pick(&["0", "250m", "0.5", "1"]), "memory": self.pick(&["0", "256Mi", "500M", "512Mi"])});
            container["resources"] = json!({"requests": requests});
            if self.one_in(8) {
                container["resources"]["limits"] = json!({"lab.test/gpu": "1"});
            }
        }
        if is_main && self.uses(3) {
            let (port, address) =
                (self.random.u16(80..82), self.pick(&["", "", "0.0.0.0", "10.0.0.1", "10.0.0.2"]));
            container["ports"] = json!([{"containerPort": 1, "hostPort": port, "hostIP": address, "protocol": self.pick(&["TCP", "TCP", "UDP"])}]);
        }
        container
    }

    fn selector(&mut self) -> Value {
        let app = self.pick(&["web", "web", "db"]);
        match self.random.u8(..10) {
            0 => json!({}),
            1 => Value::Null,
            2 => {
                json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [app]}]})
            }
            3 => json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]}),
            _ => json!({"matchLabels": {"app": app}}),
        }
    }

    fn pod_term(&mut self) -> Value {
        let mut term = json!({"labelSelector": self.selector(), "topologyKey": self.any_key()});
        match self.random.u8(..9) {
            0 => term["namespaces"] = json!([format!("{}-b", self.id)]),
            1 => term["namespaceSelector"] = json!({}),
            2 => {
                term["namespaceSelector"] = json!({"matchLabels": {"team": self.pick(&["a", "b"])}})
            }
            3 if !term["labelSelector"].is_null() => {
                term[self.pick(&["matchLabelKeys", "mismatchLabelKeys"])] = json!(["version"])
            }
            _ => {}
        }
        term
    }

    fn node_term(&mut self, may_name: bool) -> Value {
        if may_name && self.one_in(5) {
            return json!({"matchFields": [{"key": "metadata.name", "operator": self.pick(&["In", "NotIn"]), "values": [self.any_node()]}]});
        }
        let expressions = self.several(2, |case| match case.pick(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]) {
            operator @ ("Gt" | "Lt") => json!({"key": case.key("size"), "operator": operator, "values": ["5"]}),
            operator @ ("In" | "NotIn") => json!({"key": case.key("zone"), "operator": operator, "values": [case.pick(&["x", "y"])]}),
            operator => json!({"key": case.key("zone"), "operator": operator}),
        });
        json!({"matchExpressions": expressions})
    }

    fn spread(&mut self, key: &str) -> Value {
        let (affinity, taints) = (self.pick(&["Honor", "Ignore"]), self.pick(&["Honor", "Ignore"]));
        let mut spread = json!({
            "topologyKey": self.key(key), "maxSkew": self.random.choice([1, 1, 1, 2]), "labelSelector": self.selector(),
            "whenUnsatisfiable": "DoNotSchedule", "nodeAffinityPolicy": affinity, "nodeTaintsPolicy": taints,
        });
        match self.random.u8(..8) {
            0 => spread["whenUnsatisfiable"] = "ScheduleAnyway".into(),
            1..4 => spread["minDomains"] = self.random.u8(2..5).into(),
            4 if !spread["labelSelector"].is_null() => {
                spread["matchLabelKeys"] = json!(["version"])
            }
            _ => {}
        }
        spread
    }

    /// A bound claim: a new one, or now and then one that another pod has.
    fn claim(&mut self, namespace: &str) -> Value {
        let is_there = |it: &&Value| {
            it["kind"] == "PersistentVolumeClaim" && it["metadata"]["namespace"] == namespace
        };
        let earlier = self.objects.iter().rfind(is_there).map(|it| it["metadata"]["name"].clone());
        if let Some(name) = earlier.filter(|_| self.one_in(4)) {
            return name;
        }
        let name = format!("{}-v{}", self.id, self.objects.len());
        let modes = [self.pick(&["ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"])];
        let mut metadata = json!({"name": name});
        let mut spec = json!({
            "capacity": {"storage": "1Gi"}, "accessModes": modes, "claimRef": {"namespace": namespace, "name": name},
            "csi": {"driver": DRIVER, "volumeHandle": name},
        });
        match self.random.u8(..6) {
            0 => {
                spec["nodeAffinity"] =
                    json!({"required": {"nodeSelectorTerms": [self.node_term(false)]}})
            }
            1 => metadata["labels"] = json!({ZONE: self.pick(&["x", "y", "x__z"])}),
            _ => {}
        }
        self.add("v1", "PersistentVolume", metadata, json!({"spec": spec}));
        let spec = json!({"volumeName": name, "accessModes": modes, "resources": {"requests": {"storage": "1Gi"}}});
        self.add(
            "v1",
            "PersistentVolumeClaim",
            json!({"name": name, "namespace": namespace}),
            json!({"spec": spec, "status": {"phase": "Bound"}}),
        );
        name.into()
    }

    fn pod(&mut self, name: &str) -> Value {
        let team = self.pick(&["a", "a", "a", "a", "b"]);
        let namespace = format!("{}-{team}", self.id);
        let mut tolerations = vec![json!({"key": "case", "value": self.id})];
        if self.uses(1) {
            tolerations.push(match self.random.u8(..4) {
                0 => json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}),
                1 => json!({"key": self.pick(&["gpu", "db"]), "value": self.pick(&["1", "2"])}),
                _ => json!({"key": self.pick(&["gpu", "db"]), "operator": "Exists", "effect": self.pick(&["", "NoSchedule", "NoExecute"])}),
            });
        }
        let mut spec =
            json!({"containers": [self.container("app", true)], "tolerations": tolerations});
        if self.uses(0) {
            let init = (0..self.random.usize(..3)).map(|index| {
                let mut container = self.container(&format!("init{index}"), false);
                container["restartPolicy"] = self.one_in(2).then_some("Always").into();
                container
            });
            spec["initContainers"] = init.collect();
            spec["runtimeClassName"] = self.one_in(4).then_some("heavy").into();
        }
        if self.uses(2) {
            spec["affinity"]["nodeAffinity"] =
                json!({REQUIRED: {"nodeSelectorTerms": self.several(2, |it| it.node_term(true))}});
        }
        if self.themes.contains(&6) && self.one_in(2) {
            spec["nodeSelector"] = json!({self.key("host"): self.any_node()});
        }
        for (theme, kind) in [(4, "podAffinity"), (5, "podAntiAffinity")] {
            if self.uses(theme) && (name == "probe" || self.one_in(2)) {
                spec["affinity"][kind] = json!({REQUIRED: self.several(2, Self::pod_term)});
            }
        }
        if self.uses(6) {
            let keys = self.random.choice([&["zone"][..], &["host"], &["zone", "host"]]).unwrap();
            spec["topologySpreadConstraints"] = keys.iter().map(|key| self.spread(key)).collect();
        }
        if self.uses(7) {
            spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": self.claim(&namespace)}}]);
        }
        let labels =
            json!({"app": self.pick(&["web", "web", "db"]), "version": self.pick(&["1", "2"])});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace, "labels": labels}, "spec": spec})
    }
}
