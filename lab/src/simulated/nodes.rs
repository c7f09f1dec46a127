//! The simulated Nodes and their Leases.

use std::{net::Ipv4Addr, thread, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{RETRY, Stop, WORKERS, now};
use crate::{Api, Error, binaries::KUBERNETES_VERSION};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
const RENEWAL: Duration = Duration::from_secs(10);

pub(super) fn name(index: usize) -> String {
    format!("node-{index}")
}

/// An address in 198.18.0.0/15, which is set aside for tests and belongs to no host.
pub(super) fn address(index: usize) -> Ipv4Addr {
    let offset = u32::try_from(index % 0x1_fffe).unwrap_or_default();
    Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 1).to_bits() + offset)
}

/// Creates the nodes, Ready. Their status is not written again, so tests may change it.
pub(super) fn register(api: &Api, count: usize) -> Result<(), Error> {
    thread::scope(|scope| {
        let shares: Vec<_> = (0..WORKERS.min(count))
            .map(|first| {
                scope.spawn(move || {
                    (first..count).step_by(WORKERS).try_for_each(|index| {
                        let node = api.create(&node(index))?;
                        api.post(LEASES, &lease(&node["metadata"])).map(drop)
                    })
                })
            })
            .collect();
        shares
            .into_iter()
            .try_for_each(|share| share.join().unwrap_or_else(|p| std::panic::resume_unwind(p)))
    })
}

/// Makes each node Ready that others register with no conditions.
pub(super) fn adopt(api: &Api, stop: &Stop) {
    while !stop.requested() {
        for event in api.watch("/api/v1/nodes?timeoutSeconds=30").into_iter().flatten().flatten() {
            let own = &event["object"];
            // On a starved machine the node controller may get there first.
            let first = &own["status"]["conditions"][0];
            let is_unheard_of = first.is_null() || first["reason"] == "NodeStatusNeverUpdated";
            if let Some(name) = own["metadata"]["name"].as_str()
                && is_unheard_of
            {
                let model = &node(0)["status"];
                let status = json!({"status": {"conditions": model["conditions"], "nodeInfo": model["nodeInfo"]}});
                // If it fails, the next watch brings the node again.
                let _ = api.merge_patch(&format!("/api/v1/nodes/{name}/status"), &status);
            }
        }
        thread::sleep(RETRY);
    }
}

/// Renews each Lease in turn, spread evenly as the kubelets of a real cluster are.
pub(super) fn renew_leases(api: &Api, count: usize, stop: &Stop) {
    let pause = RENEWAL / u32::try_from(count.max(1)).unwrap_or(u32::MAX);
    for index in (0..count).cycle() {
        thread::sleep(pause);
        if stop.requested() {
            return;
        }
        // The server may be down, or the node deleted. Either way the next round will do.
        let _ = api.transfer(
            "PATCH",
            &format!("{LEASES}/{}", name(index)),
            Some(&json!({"spec": {"renewTime": renew_time()}})),
        );
    }
}

fn renew_time() -> String {
    format!("{:.6}", Timestamp::now())
}

fn lease(node: &Value) -> Value {
    let (name, uid) = (&node["name"], &node["uid"]);
    json!({
        "metadata": {
            "name": name,
            "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid}],
        },
        "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": renew_time()},
    })
}

fn node(index: usize) -> Value {
    let (name, now) = (name(index), now());
    let conditions = [
        (
            "MemoryPressure",
            "False",
            "KubeletHasSufficientMemory",
            "has sufficient memory available",
        ),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure", "has no disk pressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID", "has sufficient PID available"),
        ("Ready", "True", "KubeletReady", "is posting ready status"),
    ]
    .map(|(kind, status, reason, message)| {
        json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": format!("kubelet {message}"),
            "lastHeartbeatTime": now,
            "lastTransitionTime": now,
        })
    });
    let capacity =
        json!({"cpu": "256", "memory": "1Ti", "ephemeral-storage": "4Ti", "pods": "1000"});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {
                "kubernetes.io/arch": "amd64",
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": "linux",
            },
        },
        "status": {
            // No InternalIP: with one, `kubectl logs` would have the API server dial it.
            "addresses": [{"type": "Hostname", "address": name}],
            "allocatable": capacity,
            "capacity": capacity,
            "conditions": conditions,
            "nodeInfo": {
                "architecture": "amd64",
                "containerRuntimeVersion": "simulated://1",
                "kubeletVersion": format!("v{KUBERNETES_VERSION}"),
                "operatingSystem": "linux",
            },
        },
    })
}
