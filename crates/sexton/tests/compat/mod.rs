//! The drop-in and the importers. NodePools are in `nodes::imported`, and Eraser in `images::eraser`.

mod balancing;
mod crowd;
mod descheduler;
mod drop_in;
mod gitops;
mod importing;
mod kured;
mod pod_reaper;
mod reaping;
mod scope;

use serde_json::{Value, json};

/// `NAME=value` pairs, separated by `; `.
fn variables(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("; ").filter(|it| !it.is_empty()).map(|it| it.split_once('=').unwrap())
}

fn reaper_container(settings: &str) -> Value {
    let env = variables(settings).map(|(name, value)| json!({"name": name, "value": value}));
    json!({"name": "reaper", "image": "registry.example/pod-reaper:2.14.0", "env": env.collect::<Value>()})
}

fn reaper_deployment(settings: &str) -> Value {
    let labels = json!({"app": "reaper"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [reaper_container(settings)]}});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "reaper"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    })
}

/// A DeschedulerPolicy with one plugin.
fn descheduler_policy(plugin: &str, args: &Value, evictor: &Value) -> Value {
    let configs =
        json!([{"name": "DefaultEvictor", "args": evictor}, {"name": plugin, "args": args}]);
    let profile = json!({"name": "own", "pluginConfig": configs, "plugins": {"deschedule": {"enabled": [plugin]}}});
    json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]})
}
