//! The agent that reboots nodes: its DaemonSet, and what keeps it to its own node.

use serde_json::{Value, json};

use super::{document, metadata};

const POLICY: &str = include_str!("agent-policy.yaml");
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

#[derive(Debug, Clone, Copy)]
pub struct Agent<'a> {
    pub namespace: &'a str,
    /// The folder and the name of the sentinel file on each node. Without one it mounts nothing.
    pub sentinel: Option<(&'a str, &'a str)>,
}

impl Agent<'_> {
    pub const NAME: &'static str = "sexton-agent";
    pub const DEFAULT_NAMESPACE: &'static str = "sexton-agents";
    pub const DEFAULT_SENTINEL: &'static str = "/var/run/reboot-required";

    pub(super) fn admission(self) -> [Value; 2] {
        let object = |kind, spec| json!({"apiVersion": ADMISSION, "kind": kind, "metadata": metadata(Self::NAME, None), "spec": spec});
        [
            object(
                "ValidatingAdmissionPolicy",
                document(POLICY.replace("NAMESPACE", self.namespace)),
            ),
            object(
                "ValidatingAdmissionPolicyBinding",
                json!({"policyName": Self::NAME, "validationActions": ["Deny"]}),
            ),
        ]
    }

    /// Root needs no capability to signal the init system. AppArmor's default profile would refuse it.
    pub(super) fn daemon_set(self, image: &str) -> Value {
        let labels =
            json!({"app.kubernetes.io/name": "sexton", "app.kubernetes.io/component": "agent"});
        let sentinel = self.sentinel.map(|(_, name)| format!("--sentinel=/sentinel/{name}"));
        let args: Vec<_> = ["agent", "--node=$(NODE_NAME)", "--log-format=json"]
            .into_iter()
            .chain(sentinel.as_deref())
            .collect();
        let mut pod = json!({
            "serviceAccountName": Self::NAME,
            "enableServiceLinks": false,
            "hostPID": true,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": [{"operator": "Exists"}],
            "securityContext": {"runAsUser": 0, "seccompProfile": {"type": "RuntimeDefault"}, "appArmorProfile": {"type": "Unconfined"}},
            "containers": [{
                "name": "agent",
                "image": image,
                "imagePullPolicy": "IfNotPresent",
                "args": args,
                "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
                "resources": {"requests": {"cpu": "1m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}},
                "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
            }],
        });
        if let Some((folder, _)) = self.sentinel {
            pod["volumes"] =
                json!([{"name": "sentinel", "hostPath": {"path": folder, "type": "Directory"}}]);
            pod["containers"][0]["volumeMounts"] =
                json!([{"name": "sentinel", "mountPath": "/sentinel", "readOnly": true}]);
        }
        json!({
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": metadata(Self::NAME, Some(self.namespace)),
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        })
    }
}
