//! `NodeMetrics` and `PodMetrics`, of the metrics API.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use sexton_core::model::{Metrics, PodKey, Resources, Sample};
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::LeanMeta;

/// Unparsed, since one that cannot be read must not fail the list.
type Quantities = BTreeMap<Text, String>;

pub const METRICS_GROUP: &str = "metrics.k8s.io";
pub const METRICS_VERSION: &str = "metrics.k8s.io/v1beta1";

/// Either kind. A node has `usage`, and a pod has it in each container.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct MetricsObject {
    metadata: LeanMeta,
    timestamp: Option<Time>,
    usage: Option<Quantities>,
    containers: Option<Vec<Container>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    usage: Quantities,
}

impl MetricsObject {
    /// One that lacks a time or a resource, or that cannot be read, is missing and not zero.
    pub fn add_to(self, metrics: &mut Metrics) {
        let Self { metadata, timestamp, usage, containers } = self;
        let (namespace, name) = (metadata.namespace, metadata.name);
        let mut sum = Resources::default();
        let parts: Vec<_> =
            usage.into_iter().chain(containers.into_iter().flatten().map(|it| it.usage)).collect();
        for part in &parts {
            match Resources::parse(part.iter().map(|(name, text)| (name, text.as_str()))) {
                Ok(own) if part.contains_key("cpu") && part.contains_key("memory") => sum.add(&own),
                _ => return,
            }
        }
        let Some(at) = timestamp.filter(|_| !parts.is_empty()) else { return };
        let sample = Sample { at, cpu: sum.get("cpu"), memory: sum.get("memory") };
        if namespace.is_empty() {
            metrics.nodes.insert(name, sample);
        } else {
            metrics.pods.insert(PodKey { namespace, name }, sample);
        }
    }
}

pub fn encode_metrics(metrics: &Metrics) -> impl Iterator<Item = Value> {
    let usage =
        |it: &Sample| json!({"cpu": format!("{}m", it.cpu), "memory": it.memory.to_string()});
    let nodes = metrics.nodes.iter().map(move |(name, it)| {
        json!({"apiVersion": METRICS_VERSION, "kind": "NodeMetrics", "metadata": {"name": name}, "timestamp": it.at, "usage": usage(it)})
    });
    nodes.chain(metrics.pods.iter().map(move |(PodKey { namespace, name }, it)| {
        json!({
            "apiVersion": METRICS_VERSION,
            "kind": "PodMetrics",
            "metadata": {"namespace": namespace, "name": name},
            "timestamp": it.at,
            "containers": [{"usage": usage(it)}],
        })
    }))
}
