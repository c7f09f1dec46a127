//! Karpenter's NodePools, and the NodeClaims that Sexton makes from them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use sexton_core::model::{Resources, Taint, annotation, marks};
use sexton_core::node::{
    LAUNCH_LABEL, Launch, NODE_POOL_LABEL, NodePool, PINNED_LABELS, PoolRequirement, Reason,
    is_of_the_machine,
};
use sexton_core::text::Text;
use sexton_core::time::Duration;

use super::Lean;
use super::machines::Condition;
use super::offerings::plain;

/// The only version in which NodePools are read, and NodeClaims made.
pub const KARPENTER_V1: &str = "karpenter.sh/v1";
/// A NodeClaim without its NodePool's would never count as drifted.
const HASHES: [&str; 2] = ["karpenter.sh/nodepool-hash", "karpenter.sh/nodepool-hash-version"];

pub type NodePoolObject = Lean<Spec, Status>;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    template: Template,
    disruption: Disruption,
    limits: BTreeMap<Text, Value>,
    replicas: Option<u32>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: TemplateMetadata,
    spec: TemplateSpec,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct TemplateMetadata {
    labels: BTreeMap<Text, Text>,
    annotations: BTreeMap<Text, Text>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct TemplateSpec {
    requirements: Vec<PoolRequirement>,
    taints: Vec<Taint>,
    /// A NodeClaim gets these as they are.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Disruption {
    consolidation_policy: Text,
    consolidate_after: Text,
    budgets: Vec<Budget>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Budget {
    nodes: Value,
    schedule: Option<Text>,
    reasons: Option<Vec<Text>>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    resources: BTreeMap<Text, Value>,
    conditions: Vec<Condition>,
}

pub(super) fn decode_node_pool(
    object @ Lean { metadata, spec, status, .. }: &NodePoolObject,
) -> NodePool {
    let Template { metadata: template, spec: claim } = &spec.template;
    let mut labels = template.labels.clone();
    labels.insert(NODE_POOL_LABEL.into(), metadata.name.clone());
    let class = |field| claim.rest.get("nodeClassRef")?.get(field)?.as_str();
    if let (Some(group), Some(kind), Some(name)) = (class("group"), class("kind"), class("name")) {
        labels.insert(format!("{group}/{}", kind.to_lowercase()).into(), name.into());
    }
    let expire_after = claim.rest.get("expireAfter").and_then(Value::as_str).unwrap_or("720h");
    let headroom = headroom(spec, status);
    NodePool {
        name: metadata.name.clone(),
        labels: labels.into(),
        taints: claim.taints.clone(),
        requirements: claim.requirements.clone(),
        unusable: unusable(object)
            .or(headroom.is_none().then_some("its limits cannot be read"))
            .map(Into::into),
        headroom: headroom.unwrap_or_default(),
        disrupts: disrupts(spec),
        expire_after_seconds: expire_after.parse().ok().map(Duration::seconds_rounded_up),
    }
}

fn unusable(Lean { metadata, spec, status, .. }: &NodePoolObject) -> Option<&'static str> {
    let ready = status.conditions.iter().find(|it| it.r#type == "Ready");
    let is_seen =
        |it: &Condition| it.observed_generation.is_none_or(|seen| seen >= metadata.generation);
    if metadata.deletion_timestamp.is_some() {
        Some("it is being deleted")
    } else if spec.replicas.is_some() {
        Some("it has a fixed number of replicas")
    } else if ready.is_none_or(|it| it.status != "True") {
        Some("it is not Ready")
    } else {
        let is_current =
            ready.is_some_and(is_seen) && HASHES.iter().all(|it| metadata.annotation(it).is_some());
        (!is_current).then_some("Karpenter has yet to see its latest change")
    }
}

fn headroom(spec: &Spec, status: &Status) -> Option<Resources> {
    let mut headroom = Resources::default();
    for (name, limit) in &spec.limits {
        let amount =
            |it: &Value| Some(Resources::parse([(name, plain(it).as_str())]).ok()?.get(name));
        headroom.set(
            name,
            amount(limit)?.saturating_sub(status.resources.get(name).map_or(Some(0), amount)?),
        );
    }
    Some(headroom)
}

fn disrupts(Spec { disruption, replicas, .. }: &Spec) -> Vec<Reason> {
    let consolidates = replicas.is_none() && disruption.consolidate_after != "Never";
    let is_stopped = |reason: Reason| {
        disruption.budgets.iter().any(|it| {
            plain(&it.nodes).trim_end_matches('%').parse() == Ok(0)
                && it.schedule.is_none()
                && it.reasons.as_ref().is_none_or(|all| all.iter().any(|it| it == reason.as_str()))
        })
    };
    let all = [
        (Reason::Empty, consolidates),
        (Reason::Underutilized, consolidates && disruption.consolidation_policy != "WhenEmpty"),
        (Reason::Drifted, true),
    ];
    all.into_iter()
        .filter(|(reason, is_on)| *is_on && !is_stopped(*reason))
        .map(|it| it.0)
        .collect()
}

/// The same for every attempt, so that a launch makes one NodeClaim. It fits a label's value.
pub fn node_claim_name(launch: &Launch) -> String {
    let pool = launch.labels().get(NODE_POOL_LABEL).map_or("", Text::as_str);
    format!("{}-{}", pool.get(..46).unwrap_or(pool).trim_end_matches('.'), launch.id)
}

/// A NodeClaim as Karpenter would make it, for just the machine of this launch. The error says why
/// the NodePool takes none.
pub fn node_claim(
    object @ Lean { metadata, spec, .. }: &NodePoolObject,
    launch: &Launch,
) -> Result<Value, String> {
    let (node_pool, planned) = (decode_node_pool(object), launch.labels());
    let is_as_planned = node_pool.allows(planned)
        && node_pool.labels.iter().all(|(key, value)| planned.get(key) == Some(value));
    if let Some(why) =
        node_pool.unusable.as_deref().or((!is_as_planned).then_some("it has changed"))
    {
        return Err(node_pool.refusal(why));
    }
    let is_fixed = |key: &Text| node_pool.labels.get(key).is_some() || !is_of_the_machine(key);
    let labels: BTreeMap<_, _> = planned.iter().filter(|(key, _)| is_fixed(key)).collect();
    let pinned =
        planned.iter().filter(|(key, _)| is_fixed(key) || PINNED_LABELS.contains(&key.as_str()));
    let mut requirements: Vec<_> = pinned
        .map(|(key, value)| PoolRequirement {
            key: key.clone(),
            operator: "In".into(),
            values: vec![value.clone()],
        })
        .collect();
    let others =
        node_pool.requirements.iter().filter(|it| requirements.iter().all(|own| own.key != it.key));
    requirements.extend(others.cloned().collect::<Vec<_>>());

    let mut annotations = spec.template.metadata.annotations.clone();
    annotations.extend(
        HASHES.iter().filter_map(|key| Some(((*key).into(), metadata.annotation(key)?.into()))),
    );
    annotations.insert(LAUNCH_LABEL.into(), launch.id.clone());
    if !annotations.contains_key(annotation::DO_NOT_DISRUPT) {
        annotations.extend(
            [annotation::DO_NOT_DISRUPT, marks::SHIELDED].map(|key| (key.into(), "true".into())),
        );
    }
    let owner = json!({"apiVersion": KARPENTER_V1, "kind": "NodePool", "name": metadata.name, "uid": metadata.uid});
    let mut claim = json!({
        "apiVersion": KARPENTER_V1,
        "kind": "NodeClaim",
        "metadata": {"name": node_claim_name(launch), "labels": labels, "annotations": annotations, "ownerReferences": [owner]},
        "spec": spec.template.spec.rest,
    });
    (claim["spec"]["requirements"], claim["spec"]["taints"]) =
        (json!(requirements), json!(node_pool.taints));
    Ok(claim)
}
