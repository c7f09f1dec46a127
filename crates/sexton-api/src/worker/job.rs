//! A worker's Job.

use serde_json::{Value, json};
use sexton_core::image::{ImagePolicy, Key, Run, WorkerConfig, WorkerSlot};
use sexton_core::model::{Node, Toleration};
use sexton_core::time::Time;

use super::{ACCOUNT, ORDER_VARIABLE, Order, RUN_LABEL};
use crate::API_VERSION;
use crate::resource::image_run::{self, POLICY_LABEL, stem};
use crate::resource::{Checked, ConfigFile};

// The Job's own deadline and lifetime are for when no controller is there, so they come later.
const DEADLINE_SLACK_SECONDS: i64 = 10;
const TTL_SLACK_SECONDS: i64 = 7 * 24 * 60 * 60;

/// The image that a policy's workers run, or why it cannot have any.
pub fn image_for<'a>(policy: &ImagePolicy, config: &'a WorkerConfig) -> Result<&'a str, String> {
    config.has_scanners_of(policy)?;
    let scanning = config.scanner_image.as_deref().filter(|_| policy.scanners().next().is_some());
    scanning
        .or(config.image.as_deref())
        .ok_or_else(|| "the controller has no image for workers: pass --worker-image".into())
}

#[derive(Debug, Clone, Copy)]
pub struct Launch<'a> {
    pub slot: &'a WorkerSlot,
    pub run: &'a Run,
    pub node: &'a Node,
    /// The policy as it was written.
    pub checked: &'a Checked,
    pub policy: &'a ImagePolicy,
    pub config: &'a ConfigFile,
    /// What the node's pods use now.
    pub in_use: &'a [Key],
    /// When a budget closes, if that is within the worker's time limit.
    pub closes_at: Option<Time>,
    /// Its node is under disk pressure, where the kubelet admits only critical pods. It evicts
    /// others to make room for those, so the worker then requests nothing.
    pub is_critical: bool,
}

impl Launch<'_> {
    pub fn job(&self, now: Time) -> Result<Value, String> {
        let Self { slot, run, node, policy, .. } = *self;
        let (config, settings) = (&self.config.config, &policy.worker);
        let socket = config.socket_of(node);
        let order = Order {
            node: slot.node.to_string(),
            socket: socket.into(),
            state_namespace: run.spec.state_namespace.clone(),
            in_use: self.in_use.to_vec(),
            closes_at: self.closes_at,
            seconds: (slot.times_out - now).seconds_rounded_up().max(1),
            policy: Order::policy_of(self.checked),
            config: self.config.document.clone(),
        };
        let mut labels = json!(settings.labels);
        // The first also keeps pod policies from removing a worker before its report is read.
        labels["app.kubernetes.io/name"] = "sexton".into();
        labels["app.kubernetes.io/component"] = "worker".into();
        labels[POLICY_LABEL] = stem(&policy.name, 63).into();
        labels[RUN_LABEL] = run.uid.as_str().into();
        let everything = [Toleration { key: None, value: None, effect: None }];
        let tolerations = settings.tolerations.as_deref().unwrap_or(&everything);
        let secrets = settings.image_pull_secrets.iter().map(|name| json!({"name": name}));
        // CRI-O's socket is closed to ordinary containers wherever SELinux is on.
        let se_linux = config.se_linux_type.as_deref().or(node.is_cri_o().then_some("spc_t"));
        let class = match settings.priority_class_name.as_deref() {
            own if !self.is_critical || own == Some("system-node-critical") => own,
            _ => Some("system-cluster-critical"),
        };
        let pod = json!({
            // Without the scheduler nothing is preempted, and a full node turns the worker away.
            "nodeName": slot.node,
            "restartPolicy": "Never",
            "serviceAccountName": ACCOUNT,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": 10,
            "priorityClassName": class,
            "tolerations": tolerations.iter().map(toleration).collect::<Value>(),
            "imagePullSecrets": secrets.collect::<Value>(),
            "securityContext": {
                // The socket is root's.
                "runAsUser": 0,
                "seccompProfile": {"type": "RuntimeDefault"},
                "seLinuxOptions": se_linux.map(|it| json!({"type": it})),
            },
            "containers": [self.container(&order)?],
            "volumes": [
                {"name": "runtime", "hostPath": {"path": socket, "type": "Socket"}},
                {"name": "state", "hostPath": {"path": config.state_dir(), "type": "DirectoryOrCreate"}},
                {"name": "scratch", "emptyDir": {}},
            ],
        });
        let delay = run.spec.delay_on_failure_seconds.max(run.spec.delay_on_success_seconds);
        Ok(json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {
                "name": slot.job,
                "labels": labels,
                "annotations": {"sexton.dev/node": slot.node},
                "ownerReferences": [{"apiVersion": API_VERSION, "kind": image_run::KIND, "name": run.name, "uid": run.uid, "controller": true}],
            },
            "spec": {
                // Retries are the controller's, so that each one is on record and within the budget.
                "backoffLimit": 0,
                "podReplacementPolicy": "Failed",
                "activeDeadlineSeconds": order.seconds + DEADLINE_SLACK_SECONDS,
                "ttlSecondsAfterFinished": delay.saturating_add(TTL_SLACK_SECONDS).min(i32::MAX.into()),
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        }))
    }

    fn container(&self, order: &Order) -> Result<Value, String> {
        let (config, settings) = (&self.config.config, &self.policy.worker);
        let secrets = config.env_from_secrets.iter().map(|it| json!({"secretRef": {"name": it}}));
        let nothing = || json!({"cpu": "0", "memory": "0", "ephemeral-storage": "0"});
        let requests = if self.is_critical { nothing() } else { json!(settings.requests) };
        Ok(json!({
            "name": "worker",
            "image": image_for(self.policy, config)?,
            "imagePullPolicy": config.image_pull_policy,
            "command": ["sexton", "images", "work"],
            "env": [{"name": ORDER_VARIABLE, "value": order.encode()}, {"name": "HOME", "value": "/tmp"}],
            "envFrom": secrets.collect::<Value>(),
            "resources": {"requests": requests, "limits": settings.limits},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": true,
            },
            "volumeMounts": [
                {"name": "scratch", "mountPath": "/tmp"},
                {"name": "state", "mountPath": config.state_dir()},
                {"name": "runtime", "mountPath": order.socket},
            ],
        }))
    }
}

fn toleration(Toleration { key, value, effect }: &Toleration) -> Value {
    let operator = if value.is_some() { "Equal" } else { "Exists" };
    json!({"key": key, "operator": operator, "value": value, "effect": effect})
}
