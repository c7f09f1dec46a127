//! Fifty nodes with all that runs on them, made through the API server. A larger cluster is copies of this.

use anyhow::{Context, Result};
use lab::Api;
use serde_json::{Value, json};

use super::objects::{self, DRIVER, HOST, SIDECAR_MILLICORES, ZONE, template};
use super::{Place, in_parallel};
use fixtures::objects::merge;

pub(super) const NODES: usize = 50;
pub(in crate::bench) const PODS: usize = 1500;
pub(in crate::bench) const NODE_MILLICORES: usize = 16_000;
pub(super) const NAMESPACES: usize = 20;
const DAEMON_SETS: [&str; 3] = ["logs", "network", "storage"];
const DAEMON_MILLICORES: usize = 50;
/// These workloads come ten times over.
const ROUNDS: usize = 10;
const DEPLOYMENTS: [usize; 14] = [40, 20, 10, 10, 5, 5, 3, 3, 2, 2, 2, 1, 1, 1];
const STATEFUL_SETS: [usize; 5] = [5, 3, 3, 3, 1];
/// The first is running, and the others have succeeded.
const JOBS: usize = 15;
/// Workloads of this size and more have a PodDisruptionBudget.
const LEAST_FOR_A_PDB: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::bench) enum Kind {
    Deployment,
    StatefulSet,
    Job { phase: &'static str },
}

#[derive(Clone, Copy)]
pub(in crate::bench) struct Workload {
    number: usize,
    pub(in crate::bench) kind: Kind,
    pub(in crate::bench) replicas: usize,
    /// Its pods are on the nodes from this one on.
    first_node: usize,
}

pub(super) fn workloads() -> Vec<Workload> {
    let jobs =
        (0..JOBS).map(|it| (Kind::Job { phase: if it == 0 { "Running" } else { "Succeeded" } }, 1));
    let round = (DEPLOYMENTS.map(|it| (Kind::Deployment, it)).into_iter())
        .chain(STATEFUL_SETS.map(|it| (Kind::StatefulSet, it)))
        .chain(jobs);
    let mut placed = 0;
    let workload = |(number, (kind, replicas))| {
        placed += replicas;
        Workload { number, kind, replicas, first_node: placed - replicas }
    };
    std::iter::repeat_n(round, ROUNDS).flatten().enumerate().map(workload).collect()
}

pub(in crate::bench) fn zone(node: usize) -> String {
    format!("zone-{}", node % 3)
}

/// What the live pods of each node request.
pub(super) fn millicores_requested() -> [usize; NODES] {
    let mut requested = [DAEMON_SETS.len() * (DAEMON_MILLICORES + SIDECAR_MILLICORES); NODES];
    for workload in workloads().iter().filter(|it| it.phase() == "Running") {
        for replica in 0..workload.replicas {
            requested[workload.node(replica)] += workload.requests().0 + SIDECAR_MILLICORES;
        }
    }
    requested
}

/// Creates an object, and then gives it the status that it came with, as its controller would.
pub(super) fn create(api: &Api, mut object: Value) -> Result<Value> {
    let status = object.get_mut("status").map(Value::take);
    let created = api
        .create(&object)
        .with_context(|| format!("cannot create {}", object["metadata"]["name"]))?;
    if let Some(status) = status {
        let text = |at| object.pointer(at).and_then(Value::as_str);
        let (version, kind) =
            (text("/apiVersion").unwrap_or_default(), text("/kind").unwrap_or_default());
        let root = if version.contains('/') { "apis" } else { "api" };
        let within =
            text("/metadata/namespace").map(|it| format!("/namespaces/{it}")).unwrap_or_default();
        let name = text("/metadata/name").unwrap_or_default();
        let path = format!(
            "/{root}/{version}{within}/{}s/{name}/status?fieldManager=status",
            kind.to_lowercase()
        );
        api.transfer("PATCH", &path, Some(&json!({"status": status})))?;
    }
    Ok(created)
}

fn object(version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let mut object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}});
    merge(&mut object, rest);
    object
}

fn owned_by(owner: &Value) -> Value {
    let (kind, metadata) = (&owner["kind"], &owner["metadata"]);
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": kind, "name": metadata["name"], "uid": metadata["uid"], "controller": true});
    json!({"namespace": metadata["namespace"], "ownerReferences": [reference]})
}

/// A pod from the template of an owner that exists.
pub(super) fn pod(owner: &Value, name: &str, node: &str, phase: &str) -> Value {
    let mut pod = object("v1", "Pod", name, owner["spec"]["template"].clone());
    let status = objects::status(&pod["spec"], phase, 0);
    merge(
        &mut pod,
        json!({"metadata": owned_by(owner), "spec": {"nodeName": node}, "status": status}),
    );
    pod
}

pub(super) fn create_all(api: &Api) -> Result<()> {
    let class = json!({"provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"});
    api.create(&object("storage.k8s.io/v1", "StorageClass", "disk", class))?;
    let daemon_set = |app| {
        let mut template = template(app, 1, (DAEMON_MILLICORES, 128));
        template["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
        let spec = json!({"selector": {"matchLabels": {"app": app}}, "template": template});
        create(
            api,
            object(
                "apps/v1",
                "DaemonSet",
                app,
                json!({"metadata": {"namespace": "kube-system"}, "spec": spec}),
            ),
        )
    };
    let daemon_sets = DAEMON_SETS.into_iter().map(daemon_set).collect::<Result<Vec<_>>>()?;
    in_parallel(0..NODES, 4, |index| {
        let node = Place::FIRST.node(index);
        api.create(&objects::node(&node, &zone(index), NODE_MILLICORES))?;
        let drivers = json!([{"name": DRIVER, "nodeID": node, "allocatable": {"count": 25}, "topologyKeys": [ZONE]}]);
        api.create(&object(
            "storage.k8s.io/v1",
            "CSINode",
            &node,
            json!({"spec": {"drivers": drivers}}),
        ))?;
        for (app, owner) in DAEMON_SETS.iter().zip(&daemon_sets) {
            let mut pod = pod(owner, &format!("{app}-{node}"), &node, "Running");
            let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
            pod["spec"]["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
            create(api, pod)?;
        }
        Ok(())
    })?;
    let workloads = workloads();
    in_parallel(0..workloads.len(), 4, |it| workloads[it].create(api))
}

impl Workload {
    pub(in crate::bench) fn namespace(&self, place: Place) -> String {
        place.namespace(self.number % NAMESPACES)
    }

    fn name(&self, place: Place) -> String {
        format!("service{}{}", place.mark(), self.number)
    }

    /// A Deployment has an old ReplicaSet for each revision before this one.
    pub(in crate::bench) fn revision(&self) -> usize {
        self.number % 7
    }

    fn hash(revision: usize) -> String {
        format!("6c5d97f5{revision}d")
    }

    pub(in crate::bench) fn pod_name(&self, place: Place, replica: usize) -> String {
        match self.kind {
            Kind::StatefulSet => format!("{}-{replica}", self.name(place)),
            _ => format!("{}-{}-{replica:05}", self.name(place), Self::hash(self.revision())),
        }
    }

    pub(in crate::bench) fn pod_path(&self, place: Place, replica: usize) -> String {
        format!(
            "/api/v1/namespaces/{}/pods/{}",
            self.namespace(place),
            self.pod_name(place, replica)
        )
    }

    fn node(&self, replica: usize) -> usize {
        (self.first_node + replica) % NODES
    }

    pub(super) fn phase(&self) -> &'static str {
        if let Kind::Job { phase } = self.kind { phase } else { "Running" }
    }

    fn requests(&self) -> (usize, usize) {
        (100 * (1 + self.number % 7), 256 * (1 + self.number % 11))
    }

    /// Of every five workloads, one has anti-affinity, one a spread by zone, and one prefers both.
    pub(in crate::bench) fn template(&self, place: Place, revision: usize) -> Value {
        let app = self.name(place);
        let (mut template, own) =
            (template(&app, revision, self.requests()), json!({"matchLabels": {"app": app}}));
        let apart = json!({"labelSelector": own, "topologyKey": HOST});
        let spread = |when| json!([{"labelSelector": own, "topologyKey": ZONE, "maxSkew": 2, "whenUnsatisfiable": when}]);
        let constraints = match (self.kind, self.number % 5) {
            (Kind::Job { .. }, _) => json!({"restartPolicy": "Never"}),
            (_, 0) => {
                json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}})
            }
            (_, 1) => json!({"topologySpreadConstraints": spread("DoNotSchedule")}),
            (_, 2) => json!({
                "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]}},
                "topologySpreadConstraints": spread("ScheduleAnyway"),
            }),
            _ => json!({"nodeSelector": {"kubernetes.io/os": "linux"}}),
        };
        merge(&mut template["spec"], constraints);
        template
    }

    fn create(&self, api: &Api) -> Result<()> {
        let (place, replicas) = (Place::FIRST, self.replicas);
        let (name, namespace) = (self.name(place), self.namespace(place));
        let (template, selector) =
            (self.template(place, self.revision()), json!({"matchLabels": {"app": name}}));
        let within = |version, kind, spec: Value, status: Value| {
            create(
                api,
                object(
                    version,
                    kind,
                    &name,
                    json!({"metadata": {"namespace": namespace}, "spec": spec, "status": status}),
                ),
            )
        };
        let spec = json!({"replicas": replicas, "selector": selector, "template": template});
        let mut status = json!({"observedGeneration": 1, "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas});
        let owner = match self.kind {
            Kind::Deployment => {
                self.create_replica_sets(api, &within("apps/v1", "Deployment", spec, status)?)?
            }
            Kind::StatefulSet => {
                merge(&mut status, json!({"currentRevision": "one", "updateRevision": "one"}));
                within("apps/v1", "StatefulSet", spec, status)?
            }
            Kind::Job { phase } => {
                let count = if phase == "Running" { "active" } else { "succeeded" };
                within("batch/v1", "Job", json!({"template": template}), json!({count: 1}))?
            }
        };
        if replicas >= LEAST_FOR_A_PDB {
            let status = json!({"observedGeneration": 1, "disruptionsAllowed": 1, "currentHealthy": replicas, "desiredHealthy": replicas - 1, "expectedPods": replicas});
            within(
                "policy/v1",
                "PodDisruptionBudget",
                json!({"maxUnavailable": 1, "selector": selector}),
                status,
            )?;
        }
        for replica in 0..replicas {
            let name = self.pod_name(place, replica);
            let mut pod = pod(&owner, &name, &place.node(self.node(replica)), self.phase());
            if let Some(volumes) =
                pod["spec"]["volumes"].as_array_mut().filter(|_| self.kind == Kind::StatefulSet)
            {
                volumes.push(json!({"name": "data", "persistentVolumeClaim": {"claimName": format!("data-{name}")}}));
                create_volume(api, &namespace, &format!("data-{name}"), self.node(replica))?;
                pod["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = name.into();
            }
            create(api, pod)?;
        }
        Ok(())
    }

    /// Gives the current one.
    fn create_replica_sets(&self, api: &Api, deployment: &Value) -> Result<Value> {
        let replica_set = |revision| {
            let (mut template, name) =
                (self.template(Place::FIRST, revision), self.name(Place::FIRST));
            template["metadata"]["labels"]["pod-template-hash"] = Self::hash(revision).into();
            let replicas = if revision == self.revision() { self.replicas } else { 0 };
            let labels = json!({"app": name, "pod-template-hash": Self::hash(revision)});
            let rest = json!({
                "metadata": owned_by(deployment),
                "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
                "status": {"observedGeneration": 1, "replicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas},
            });
            create(
                api,
                object("apps/v1", "ReplicaSet", &format!("{name}-{}", Self::hash(revision)), rest),
            )
        };
        (0..self.revision()).try_for_each(|it| replica_set(it).map(drop))?;
        replica_set(self.revision())
    }
}

/// A claim, and a volume in a node's zone that is attached to the node.
fn create_volume(api: &Api, namespace: &str, name: &str, node: usize) -> Result<()> {
    let (size, modes) = (json!({"storage": "10Gi"}), json!(["ReadWriteOnce"]));
    let term =
        json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone(node)]}]});
    let volume = json!({
        "accessModes": modes, "capacity": size, "storageClassName": "disk", "claimRef": {"namespace": namespace, "name": name},
        "csi": {"driver": DRIVER, "volumeHandle": name, "fsType": "ext4"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    });
    create(
        api,
        object(
            "v1",
            "PersistentVolume",
            name,
            json!({"spec": volume, "status": {"phase": "Bound"}}),
        ),
    )?;
    let claim = json!({
        "metadata": {"namespace": namespace, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"accessModes": modes, "resources": {"requests": size}, "storageClassName": "disk", "volumeName": name},
        "status": {"phase": "Bound", "accessModes": modes, "capacity": size},
    });
    create(api, object("v1", "PersistentVolumeClaim", name, claim))?;
    let attachment = json!({"attacher": DRIVER, "nodeName": Place::FIRST.node(node), "source": {"persistentVolumeName": name}});
    create(
        api,
        object(
            "storage.k8s.io/v1",
            "VolumeAttachment",
            name,
            json!({"spec": attachment, "status": {"attached": true}}),
        ),
    )
    .map(drop)
}
