use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use sexton_core::model::{self, OwnerKind, Rollout};
use sexton_core::text::Text;

use super::metadata::{Metadata, encode_controller};
use super::{DecodeError, Encoded, RESTARTED_AT, schema};

/// The fields of every kind of owner, in one: none of them clash.
#[derive(Deserialize)]
struct Owner<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    spec: Option<Spec>,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: Option<u32>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: Option<bool>,
    paused: bool,
    strategy: Option<Strategy>,
    template: Option<Template>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Strategy {
    r#type: Option<Text>,
    rolling_update: Option<RollingUpdate>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct RollingUpdate {
    max_surge: Value,
    max_unavailable: Value,
}

#[derive(Deserialize)]
struct Template {
    metadata: Option<TemplateMetadata>,
    spec: Option<TemplateSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TemplateSpec {
    node_name: Option<Text>,
}

#[derive(Deserialize)]
struct TemplateMetadata {
    annotations: Option<TemplateAnnotations>,
}

#[derive(Deserialize)]
struct TemplateAnnotations {
    #[serde(rename = "kubectl.kubernetes.io/restartedAt")]
    restarted_at: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    observed_generation: i64,
    replicas: u32,
    updated_replicas: u32,
    desired_number_scheduled: Option<u32>,
    succeeded: u32,
    conditions: Option<Vec<Condition>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Text,
    status: Text,
}

pub(super) fn decode(kind: OwnerKind, object: Encoded<'_>) -> Result<model::Owner, DecodeError> {
    let Owner { mut metadata, spec, status } = object.read(schema::owner(kind))?;
    let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
    let desired = match kind {
        OwnerKind::DaemonSet => status.desired_number_scheduled,
        OwnerKind::Job => Some(desired_of_job(&spec, &status)),
        _ => spec.replicas,
    };
    let node_name = spec.template.as_ref().and_then(|it| it.spec.as_ref()?.node_name.clone());
    let is_replicated = matches!(
        kind,
        OwnerKind::ReplicaSet | OwnerKind::ReplicationController | OwnerKind::StatefulSet
    );
    Ok(model::Owner {
        node_name: node_name.filter(|it| is_replicated && !it.is_empty()),
        kind,
        namespace: metadata.namespace()?,
        name: metadata.name()?,
        uid: metadata.uid()?,
        owner: metadata.take_controller(),
        desired,
        // Pod policies do not mind one that cannot be read.
        needs: (kind == OwnerKind::DaemonSet)
            .then(|| super::needs::of_a_template(object).ok().map(Arc::new))
            .flatten(),
        rollout: (kind == OwnerKind::Deployment)
            .then(|| Box::new(rollout(metadata.generation, spec, &status))),
        resource_version: metadata.resource_version.unwrap_or_default(),
    })
}

fn desired_of_job(spec: &Spec, status: &Status) -> u32 {
    let has_ended = (status.conditions.iter().flatten())
        .any(|it| matches!(it.r#type.as_str(), "Complete" | "Failed") && it.status == "True");
    let left = match spec.completions {
        _ if has_ended || spec.suspend == Some(true) => 0,
        Some(completions) => completions.saturating_sub(status.succeeded),
        // A work queue starts no new pod once one has succeeded.
        None if status.succeeded > 0 => 0,
        None => u32::MAX,
    };
    spec.parallelism.unwrap_or(1).min(left)
}

fn rollout(generation: i64, spec: Spec, status: &Status) -> Rollout {
    let replicas = spec.replicas.unwrap_or(1);
    let strategy = spec.strategy.unwrap_or_default();
    let limits = strategy.rolling_update.unwrap_or_default();
    // In hundredths of a pod: the Deployment controller rounds surge up and unavailability down.
    let scaled = |limit: &Value| {
        if let Some(count) = limit.as_u64() {
            count.saturating_mul(100)
        } else {
            let percent =
                limit.as_str().and_then(|text| text.strip_suffix('%')?.parse::<u32>().ok());
            u64::from(percent.unwrap_or(25)) * u64::from(replicas)
        }
    };
    let count = |count: u64| count.try_into().unwrap_or(u32::MAX);
    let recreates = strategy.r#type.is_some_and(|kind| kind == "Recreate");
    let annotations = spec.template.and_then(|it| it.metadata?.annotations);
    Rollout {
        max_surge: if recreates { 0 } else { count(scaled(&limits.max_surge).div_ceil(100)) },
        max_unavailable: count(scaled(&limits.max_unavailable) / 100),
        paused: spec.paused,
        in_progress: status.observed_generation < generation
            || status.updated_replicas < status.replicas,
        restarted: annotations.and_then(|it| it.restarted_at?.parse().ok()),
    }
}

pub(super) fn encode(owner: &model::Owner) -> Value {
    let (mut spec, status) = match owner.kind {
        OwnerKind::DaemonSet => (json!({}), json!({"desiredNumberScheduled": owner.desired})),
        OwnerKind::Job => (json!({"parallelism": owner.desired}), Value::Null),
        _ => (json!({"replicas": owner.desired}), Value::Null),
    };
    if let Some(needs) = &owner.needs {
        spec["template"] = json!({"spec": {"containers": [{}], "volumes": []}});
        super::needs_out::add_to_spec(needs, &mut spec["template"]["spec"]);
    } else if owner.kind == OwnerKind::DaemonSet {
        spec["template"] = json!({"spec": {super::needs::UNREAD: true}});
    }
    if let Some(name) = &owner.node_name {
        spec["template"] = json!({"spec": {"nodeName": name}});
    }
    if let Some(rollout) = &owner.rollout {
        let limits =
            json!({"maxSurge": rollout.max_surge, "maxUnavailable": rollout.max_unavailable});
        spec["strategy"] = json!({"rollingUpdate": limits});
        spec["paused"] = rollout.paused.into();
        spec["template"] = (rollout.restarted)
            .map_or(Value::Null, |at| json!({"metadata": {"annotations": {RESTARTED_AT: at}}}));
    }
    json!({
        "metadata": {
            "name": owner.name,
            "namespace": owner.namespace,
            "uid": owner.uid,
            "resourceVersion": owner.resource_version,
            "generation": owner.rollout.as_ref().is_some_and(|it| it.in_progress).then_some(1),
            "ownerReferences": encode_controller(owner.owner.as_ref()),
        },
        "spec": spec,
        "status": status,
    })
}
