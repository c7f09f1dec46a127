//! Pods, and waiting for them.

use std::time::Duration;

use lab::{Api, Error, wait_for};
use serde_json::{Value, json};

pub(crate) const PODS: &str = "/api/v1/namespaces/default/pods";
pub(crate) const PATIENCE: Duration = Duration::from_mins(2);

/// A pod bound to `node`, with `lab.sexton.dev/` annotations.
pub(crate) fn pod(name: &str, node: &str, annotations: &[(&str, &str)]) -> Value {
    let annotations: Value =
        annotations.iter().map(|(key, value)| (format!("lab.sexton.dev/{key}"), *value)).collect();
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": "default", "name": name, "annotations": annotations},
        "spec": {"nodeName": node, "containers": [{"name": "app", "image": lab::BUSYBOX_IMAGE}]},
    })
}

pub(crate) fn is_ready(status: &Value) -> bool {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// The first status of the pod that passes `test`.
pub(crate) fn wait_for_status(
    api: &Api,
    name: &str,
    test: impl Fn(&Value) -> bool,
) -> Result<Value, Error> {
    wait_for(&format!("the status of pod {name}"), PATIENCE, || {
        Some(api.get(&format!("{PODS}/{name}")).ok()?["status"].take()).filter(&test)
    })
}
