//! The cluster that a run begins with, and the shapes of its pods and nodes.

use fixtures::machines;
use fixtures::objects::{controller, custom};
use fixtures::yard::{self, with};
use serde_json::{Value, json};

use super::{Cluster, condition};
use crate::objects::{Owner, Volume};
use crate::scenario::Provider;
use crate::time::{Millis, timestamp};
use crate::world::World;
use crate::{STATE_NAMESPACE, WORKER_NAMESPACE};

/// Those that have workloads.
pub(crate) const NAMESPACES: [&str; 3] = ["shop", "batch", "kube-system"];
/// The pool that node policies are for, and its MachineDeployment.
pub(crate) const POOL: &str = "a";
pub(super) const MOST_NODES: usize = 8;

/// A workload, or one pod that has none.
#[derive(Clone)]
pub(crate) struct App {
    pub(crate) name: &'static str,
    pub(crate) namespace: &'static str,
    pub(crate) owner: Owner,
    pub(super) millicores: i64,
    pub(super) volume: Volume,
    pub(super) pinned_to: Option<String>,
    pub(super) has_a_pdb: bool,
}

impl App {
    /// A Pending pod. `revision` is a Deployment's.
    pub(super) fn pod(&self, name: &str, revision: &str) -> Value {
        let owner = match self.owner {
            Owner::None => None,
            Owner::Deployment => {
                Some(controller("ReplicaSet", &format!("{}-{revision}", self.name)))
            }
            Owner::Custom => Some(custom(self.name)),
            kind => Some(controller(&format!("{kind:?}"), self.name)),
        };
        let requests = json!({"cpu": format!("{}m", self.millicores)});
        let runs_once = matches!(self.owner, Owner::Job | Owner::Custom);
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": name,
                "namespace": self.namespace,
                "labels": {"app": self.name},
                "ownerReferences": Vec::from_iter(owner),
            },
            "spec": {
                "containers": [{"name": "app", "image": "app:1", "resources": {"requests": requests}}],
                "restartPolicy": if runs_once { "Never" } else { "Always" },
                "terminationGracePeriodSeconds": 30,
            },
            "status": {"phase": "Pending"},
        });
        if self.owner == Owner::Deployment {
            pod["metadata"]["labels"]["pod-template-hash"] = revision.into();
        }
        if let Some(node) = &self.pinned_to {
            pod["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": node});
        }
        let volume = match self.volume {
            Volume::None => return pod,
            Volume::HostPath => json!({"name": "data", "hostPath": {"path": "/srv/data"}}),
            Volume::EmptyDir => json!({"name": "data", "emptyDir": {}}),
        };
        pod["spec"]["volumes"] = json!([volume]);
        pod["spec"]["containers"][0]["volumeMounts"] =
            json!([{"name": "data", "mountPath": "/data"}]);
        pod
    }

    pub(super) fn object(&self, kind: &str, name: &str, spec: &Value) -> Value {
        let metadata = json!({"name": name, "namespace": self.namespace, "generation": 1});
        json!({"kind": kind, "metadata": metadata, "spec": spec})
    }
}

impl Cluster {
    /// A Ready node of the pool that its name starts with.
    pub(super) fn node(&self, name: &str, created: Millis) -> Value {
        let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"});
        let info = json!({
            "kubeletVersion": format!("v1.34.{}", self.release),
            "bootID": format!("{name}.0"),
            "operatingSystem": "linux",
            "containerRuntimeVersion": "containerd://2.0.0",
        });
        let status = json!({"conditions": [condition("Ready", "True", created)], "nodeInfo": info});
        let metadata = json!({"creationTimestamp": timestamp(created), "labels": labels});
        with(yard::node(name), json!({"metadata": metadata, "status": status}))
    }
}

pub(super) fn machine(node: &str, created: Millis) -> Value {
    let metadata = json!({"creationTimestamp": timestamp(created), "finalizers": ["machine"]});
    with(machines::machine(POOL, node), json!({"metadata": metadata}))
}

impl World {
    pub(crate) fn build_the_cluster(&mut self) {
        let put = |kind: &str, name: &str| {
            self.server.put(json!({"kind": kind, "metadata": {"name": name}}))
        };
        put("CustomResourceDefinition", sexton_cluster::BUDGET_CRD);
        for namespace in NAMESPACES.into_iter().chain([STATE_NAMESPACE, WORKER_NAMESPACE]) {
            put("Namespace", namespace);
        }
        let nodes = self.build_the_nodes();
        self.draw_the_apps(&nodes);
        if self.dice.percent(15) {
            let node = self.dice.pick(&nodes);
            let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]});
            let spec = json!({
                "local": {"path": "/mnt/disk"},
                "claimRef": {"namespace": "shop", "name": "disk"},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            });
            let (metadata, status) = (json!({"name": "disk"}), json!({"phase": "Bound"}));
            self.server.put(json!({"kind": "PersistentVolume", "metadata": metadata, "spec": spec, "status": status}));
        }
    }

    /// Gives the names of the pool's.
    fn build_the_nodes(&mut self) -> Vec<String> {
        let names: Vec<_> = (0..self.scenario.nodes).map(|_| self.cluster.name(POOL)).collect();
        // No policy selects this one.
        self.server.create(self.cluster.node("z-0", -self.scenario.lifetime * 9));
        let has_machines = self.scenario.provider == Provider::ClusterApi;
        for name in &names {
            let created = -self.dice.about(self.scenario.lifetime);
            self.server.create(self.cluster.node(name, created));
            has_machines.then(|| self.server.create(machine(name, created)));
        }
        if has_machines {
            let version = json!({"groupVersion": "cluster.x-k8s.io/v1beta2", "version": "v1beta2"});
            let name = "cluster.x-k8s.io";
            self.server.put(json!({"apiVersion": "v1", "kind": "APIGroup", "metadata": {"name": name}, "name": name, "versions": [version]}));
            let [group, set] = machines::group(POOL, &machines::on_offer(1, MOST_NODES, "1"), &[])
                .try_into()
                .unwrap();
            self.server.put(with(group, json!({"spec": {"replicas": names.len()}})));
            self.server.put(set);
        }
        names
    }

    fn draw_the_apps(&mut self, nodes: &[String]) {
        // The chance in percent that there is one, and how many replicas it may have.
        let shapes = [
            (100, "web", "shop", Owner::Deployment, Volume::None, 2..=4),
            (70, "api", "batch", Owner::Deployment, Volume::None, 2..=3),
            (60, "db", "shop", Owner::StatefulSet, Volume::None, 2..=3),
            (50, "single", "batch", Owner::Deployment, Volume::None, 1..=1),
            (70, "job", "batch", Owner::Job, Volume::None, 1..=1),
            (25, "daemon", "shop", Owner::DaemonSet, Volume::None, 1..=1),
            (20, "dns", "kube-system", Owner::Deployment, Volume::None, 2..=2),
            (15, "flow", "batch", Owner::Custom, Volume::None, 1..=1),
            (15, "lone", "shop", Owner::None, Volume::None, 1..=1),
            (15, "notes", "shop", Owner::Deployment, Volume::EmptyDir, 1..=1),
            (10, "files", "batch", Owner::Deployment, Volume::HostPath, 1..=2),
            (10, "pinned", "shop", Owner::Deployment, Volume::None, 1..=1),
        ];
        for (chance, name, namespace, owner, volume, replicas) in shapes {
            let (dice, is_scaled) =
                (&mut self.dice, matches!(owner, Owner::Deployment | Owner::StatefulSet));
            if !dice.percent(chance) {
                continue;
            }
            let replicas = dice.within(replicas);
            let app = App {
                name,
                namespace,
                owner,
                millicores: if is_scaled { dice.one_of([250, 500, 1000, 2000]) } else { 100 },
                volume,
                pinned_to: dice.pick(nodes).filter(|_| name == "pinned").cloned(),
                has_a_pdb: replicas > 1 && dice.percent(40),
            };
            let strategy = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
            let spec = match owner {
                Owner::Deployment => Some(json!({"replicas": replicas, "strategy": strategy})),
                Owner::StatefulSet => Some(json!({"replicas": replicas})),
                Owner::DaemonSet => Some(json!({"template": {"spec": app.pod(name, "")["spec"]}})),
                Owner::None | Owner::Job | Owner::Custom => None,
            };
            spec.map(|it| self.server.put(app.object(&format!("{owner:?}"), name, &it)));
            if app.has_a_pdb {
                let spec = json!({"selector": {"matchLabels": {"app": name}}, "maxUnavailable": 1});
                self.server.put(app.object("PodDisruptionBudget", name, &spec));
            }
            self.cluster.apps.push(app);
        }
    }
}
