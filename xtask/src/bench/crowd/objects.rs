//! Pods and nodes with as much in them as those of a production cluster have.

use serde_json::{Value, json};

pub(super) const ZONE: &str = "topology.kubernetes.io/zone";
pub(super) const HOST: &str = "kubernetes.io/hostname";
pub(super) const DRIVER: &str = "disk.csi.example";
pub(super) const SIDECAR_MILLICORES: usize = 50;
const SINCE: &str = "2026-01-05T10:00:00Z";
/// As many as a kubelet lists.
const IMAGES_ON_A_NODE: usize = 50;

fn digest(of: usize) -> String {
    format!("{of:08x}").repeat(8)
}

fn probe(path: &str) -> Value {
    json!({"httpGet": {"path": path, "port": "http"}, "periodSeconds": 10, "timeoutSeconds": 3})
}

fn container(name: &str, image: &str, variables: usize, (cpu, memory): (usize, usize)) -> Value {
    let variable = |it| json!({"name": format!("SETTING_NUMBER_{it}"), "value": format!("{name}.internal.example:80{it}")});
    let mount = |name, path| json!({"name": name, "mountPath": path});
    let memory = format!("{memory}Mi");
    json!({
        "name": name,
        "image": image,
        "args": ["--config=/etc/app/config.yaml", "--log-format=json"],
        "env": (0..variables).map(variable).collect::<Vec<_>>(),
        "resources": {"requests": {"cpu": format!("{cpu}m"), "memory": memory}, "limits": {"memory": memory}},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true},
        "volumeMounts": [
            mount("config", "/etc/app"),
            mount("scratch", "/tmp"),
            mount("token", "/var/run/secrets/kubernetes.io/serviceaccount"),
        ],
    })
}

/// An application with a proxy beside it, which requests so many millicores and MiB itself.
pub(super) fn template(app: &str, revision: usize, requests: (usize, usize)) -> Value {
    let mut main =
        container("app", &format!("registry.example/{app}:1.{revision}.0"), 12, requests);
    main["ports"] = json!([{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}]);
    (main["readinessProbe"], main["livenessProbe"]) = (probe("/readyz"), probe("/healthz"));
    let proxy = container("proxy", "registry.example/proxy:2.4.1", 4, (SIDECAR_MILLICORES, 64));
    let token = json!([
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    ]);
    json!({
        "metadata": {
            "labels": {
                "app": app,
                "app.kubernetes.io/managed-by": "Helm",
                "app.kubernetes.io/name": app,
                "app.kubernetes.io/version": format!("1.{revision}.0"),
            },
            "annotations": {"checksum/config": digest(revision), "prometheus.io/port": "9090", "prometheus.io/scrape": "true"},
        },
        "spec": {
            "containers": [main, proxy],
    "serviceAccountName": "default",
            "securityContext": {"runAsNonRoot": true, "fsGroup": 2000},
            "volumes": [
                {"name": "config", "configMap": {"name": app}},
                {"name": "scratch", "emptyDir": {}},
                {"name": "token", "projected": {"sources": token}},
            ],
        },
    })
}

/// What a kubelet reports of a pod with this spec.
pub(in crate::bench) fn status(spec: &Value, phase: &str, restarts: u32) -> Value {
    let is_running = phase == "Running";
    let condition = |kind| {
        let holds = is_running || matches!(kind, "Initialized" | "PodScheduled");
        json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": SINCE})
    };
    let conditions =
        ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
    let state = if is_running {
        json!({"running": {"startedAt": SINCE}})
    } else {
        json!({"terminated": {"exitCode": u8::from(phase == "Failed"), "startedAt": SINCE, "finishedAt": SINCE}})
    };
    let container = |it: &Value| {
        json!({
            "name": it["name"], "image": it["image"], "imageID": format!("registry.example/image@sha256:{}", digest(1)),
            "containerID": format!("containerd://{}", digest(2)), "resources": it["resources"],
            "volumeMounts": it["volumeMounts"], "ready": is_running, "started": is_running,
            "restartCount": restarts, "state": state,
        })
    };
    let containers: Vec<_> =
        spec["containers"].as_array().into_iter().flatten().map(container).collect();
    json!({
        "phase": phase, "conditions": conditions.map(condition), "containerStatuses": containers,
        "hostIP": "192.0.2.1", "podIP": "203.0.113.9", "startTime": SINCE,
    })
}

/// The conditions that a kubelet reports.
pub(in crate::bench) fn node_conditions(heartbeat: &str) -> Value {
    let condition = |kind| {
        json!({
            "type": kind, "status": if kind == "Ready" { "True" } else { "False" }, "reason": "KubeletSaysSo",
            "message": "the kubelet is posting its status", "lastHeartbeatTime": heartbeat, "lastTransitionTime": SINCE,
        })
    };
    json!(["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(condition))
}

pub(in crate::bench) fn node_labels(kind: &str, zone: &str) -> Value {
    json!({
        ZONE: zone, "topology.kubernetes.io/region": "region-1", "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": kind, "pool": "general",
    })
}

pub(super) fn node(name: &str, zone: &str, millicores: usize) -> Value {
    let mut labels = node_labels("large", zone);
    labels[HOST] = name.into();
    let image = |it| {
        let names = [
            format!("registry.example/image-{it}@sha256:{}", digest(it)),
            format!("registry.example/image-{it}:1.0.0"),
        ];
        json!({"names": names, "sizeBytes": 100_000_000 + it})
    };
    let resources = json!({"cpu": format!("{millicores}m"), "memory": "64Gi", "ephemeral-storage": "200Gi", "pods": "110"});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}},
        "spec": {"providerID": format!("example:///{zone}/{name}")},
        "status": {
            "addresses": [{"type": "InternalIP", "address": "192.0.2.1"}, {"type": "Hostname", "address": name}],
            "allocatable": resources,
            "capacity": resources,
            "conditions": node_conditions(SINCE),
            "images": (0..IMAGES_ON_A_NODE).map(image).collect::<Vec<_>>(),
            "nodeInfo": {"architecture": "amd64", "operatingSystem": "linux", "bootID": name, "kubeletVersion": "v1.34.3"},
        },
    })
}
