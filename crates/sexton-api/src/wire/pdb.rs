use serde::Deserialize;
use serde_json::{Value, json};
use sexton_core::model;
use sexton_core::text::Text;

use super::metadata::Metadata;
use super::selector::{Selector, encode_selector};
use super::{DecodeError, Encoded, schema};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pdb<'a> {
    api_version: Option<Text>,
    #[serde(borrow)]
    metadata: Metadata<'a>,
    spec: Option<Spec>,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    selector: Option<Selector>,
    unhealthy_pod_eviction_policy: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    observed_generation: i64,
    disruptions_allowed: i32,
    current_healthy: i32,
    desired_healthy: i32,
    expected_pods: i32,
}

pub(super) fn decode(object: Encoded<'_>) -> Result<model::Pdb, DecodeError> {
    let Pdb { api_version, metadata, spec, status } = object.read(schema::PDB)?;
    let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
    let count = |count: i32| count.try_into().unwrap_or(0);
    // Before policy/v1, an empty selector selected nothing.
    let is_old = api_version.is_some_and(|version| version == "policy/v1beta1");
    Ok(model::Pdb {
        namespace: metadata.namespace()?,
        name: metadata.name()?,
        selector: spec
            .selector
            .map(model::Selector::from)
            .filter(|it| !(is_old && it.0.is_empty())),
        disruptions_allowed: count(status.disruptions_allowed),
        current_healthy: count(status.current_healthy),
        desired_healthy: count(status.desired_healthy),
        expected_pods: count(status.expected_pods),
        outdated: status.observed_generation < metadata.generation,
        always_evicts_unhealthy: spec
            .unhealthy_pod_eviction_policy
            .is_some_and(|it| it == "AlwaysAllow"),
    })
}

pub(super) fn encode(pdb: &model::Pdb) -> Value {
    let selector = pdb.selector.as_ref().map(encode_selector);
    json!({
        "metadata": {"name": pdb.name, "namespace": pdb.namespace, "generation": pdb.outdated.then_some(1)},
        "spec": {
            "selector": selector,
            "unhealthyPodEvictionPolicy": pdb.always_evicts_unhealthy.then_some("AlwaysAllow"),
        },
        "status": {
            "disruptionsAllowed": pdb.disruptions_allowed,
            "currentHealthy": pdb.current_healthy,
            "desiredHealthy": pdb.desired_healthy,
            "expectedPods": Some(pdb.expected_pods).filter(|it| *it > 0),
        },
    })
}
