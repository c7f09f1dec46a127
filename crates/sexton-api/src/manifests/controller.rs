//! The controller's own pods, and what watches them.

use serde_json::{Value, json};

use super::{Install, document, metadata};
use crate::state::DEFAULT_NAMESPACE;

const PORT: u16 = 8080;
const ALERTS: &str = include_str!("alerts.yaml");
const GRAFANA: &str = include_str!("grafana.json");

#[derive(Debug, Clone, Copy)]
pub struct Controller<'a> {
    pub image: &'a str,
    pub replicas: u32,
}

fn labels() -> Value {
    json!({"app.kubernetes.io/name": "sexton", "app.kubernetes.io/component": "controller"})
}

impl Install<'_> {
    fn object(self, api_version: &str, kind: &str, spec: Value) -> Value {
        let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata("sexton", Some(self.namespace))});
        object["spec"] = spec;
        object
    }

    fn arguments(self, controller: Controller<'_>) -> Vec<String> {
        let Self { namespace, .. } = self;
        let mut arguments = vec![
            "run".into(),
            format!("--state-namespace={namespace}"),
            format!("--metrics-listen=0.0.0.0:{PORT}"),
            "--log-format=json".into(),
        ];
        if self.namespace_only {
            arguments.extend(["--namespace-only".into(), format!("--namespace={namespace}")]);
        }
        arguments.extend(self.stands_alone.then(|| "--standalone".into()));
        if let Some(workers) = self.worker_namespace {
            arguments.extend([
                format!("--worker-image={}", controller.image),
                format!("--worker-namespace={workers}"),
            ]);
        }
        if let Some(eraser) = self.eraser_namespace {
            arguments.extend(["--with-eraser".into(), format!("--eraser-namespace={eraser}")]);
        }
        arguments
    }

    /// Its Deployment, which meets the restricted Pod Security Standard, its Service, its PDB and its agents.
    pub fn controller(self, controller: Controller<'_>) -> Vec<Value> {
        let probe = |path, seconds| json!({"httpGet": {"path": path, "port": "metrics"}, "periodSeconds": seconds, "timeoutSeconds": 5});
        let container = json!({
            "name": "sexton",
            "image": controller.image,
            "imagePullPolicy": "IfNotPresent",
            "args": self.arguments(controller),
            "ports": [{"name": "metrics", "containerPort": PORT}],
            "livenessProbe": probe("/healthz", 20),
            "readinessProbe": probe("/readyz", 5),
            "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}},
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        });
        let selector = json!({"matchLabels": labels()});
        let pod = json!({
            "serviceAccountName": "sexton",
            "enableServiceLinks": false,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
            "topologySpreadConstraints": [
                {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": selector},
            ],
            "containers": [container],
        });
        let template = json!({"metadata": {"labels": labels()}, "spec": pod});
        let ports = json!([{"name": "metrics", "port": PORT, "targetPort": "metrics"}]);
        let own = [ self.object("apps/v1", "Deployment", json!({"replicas": controller.replicas, "selector": selector, "template": template})),
            self.object("v1", "Service", json!({"selector": labels(), "ports": ports})),
            self.object("policy/v1", "PodDisruptionBudget", json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": selector})),
        ];
        own.into_iter().chain(self.agent.map(|it| it.daemon_set(controller.image))).collect()
    }

    /// Prometheus' alerting rules, as a rule file has them.
    pub fn alerts(self) -> Value {
        document(ALERTS.replace(DEFAULT_NAMESPACE, self.namespace))
    }

    /// For the Prometheus operator and Grafana's sidecar: a ServiceMonitor, the alerts and a dashboard.
    pub fn monitoring(self) -> Vec<Value> {
        const OPERATOR: &str = "monitoring.coreos.com/v1";
        // Otherwise the controller's namespace would take the place of the removed pod's.
        let endpoints = json!([{"port": "metrics", "interval": "30s", "honorLabels": true}]);
        let monitor = json!({"selector": {"matchLabels": {"app.kubernetes.io/name": "sexton"}}, "endpoints": endpoints});
        let mut grafana = metadata("sexton-grafana", Some(self.namespace));
        grafana["labels"]["grafana_dashboard"] = "1".into();
        vec![
            self.object(OPERATOR, "ServiceMonitor", monitor),
            self.object(OPERATOR, "PrometheusRule", self.alerts()),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": grafana, "data": {"sexton.json": GRAFANA}}),
        ]
    }
}
