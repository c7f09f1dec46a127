//! Cluster API's Machines and their groups, in v1beta1 or v1beta2, and Karpenter's NodeClaims.

use std::collections::HashMap;

use serde::Deserialize;
use sexton_core::node::{Group, Inventory, Machine, Platform};
use sexton_core::text::Text;

use super::{Lean, LeanMeta, offerings, set};

pub const CLUSTER_API_GROUP: &str = "cluster.x-k8s.io";
pub const KARPENTER_GROUP: &str = "karpenter.sh";
/// The annotation that makes a Machine the next to go when its group is lowered.
pub const DELETE_MACHINE: &str = "cluster.x-k8s.io/delete-machine";
const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
const PAUSED: &str = "cluster.x-k8s.io/paused";
const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
/// The field managers that put a group's replicas back, each with how to make it stop.
const RECONCILERS: [(&str, &str); 3] = [
    (
        "capi-topology",
        "its ClusterClass would write its replicas back; leave them out of the Cluster's topology",
    ),
    ("kustomize-controller", "Flux would write its replicas back; leave them out of its manifest"),
    (
        "kube-controller-manager",
        "a HorizontalPodAutoscaler would write its replicas back; delete that, and scale the group once by hand",
    ),
];

/// A Machine, a group or a NodeClaim. Each has only some of these fields.
pub type MachineObject = Lean<Spec, Status>;

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    #[serde(rename = "providerID")]
    provider_id: Option<Text>,
    cluster_name: Text,
    pub replicas: Option<u32>,
    paused: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    #[serde(rename = "providerID")]
    provider_id: Option<Text>,
    node_name: Option<Text>,
    pub node_ref: Option<NodeRef>,
    phase: Option<Text>,
    observed_generation: Option<i64>,
    up_to_date_replicas: Option<u32>,
    updated_replicas: Option<u32>,
    conditions: Option<Vec<Condition>>,
    /// Where v1beta1 has the next version's conditions.
    v1beta2: Option<Box<Self>>,
}

#[derive(Debug, Deserialize)]
pub struct NodeRef {
    name: Option<Text>,
}

#[derive(Debug, Deserialize)]
struct Condition {
    r#type: Text,
    status: Text,
}

/// It holds for the four kinds that are read.
pub fn plural_of(kind: &str) -> String {
    kind.to_lowercase() + "s"
}

/// Reads those of `objects` that belong to `platform`. Each must have its `apiVersion` and `kind`.
pub fn decode_inventory<'a>(
    platform: &Platform,
    objects: &(impl Iterator<Item = &'a MachineObject> + Clone),
) -> Inventory {
    let is_in_reach = |it: &&MachineObject| !matches!(platform, Platform::ClusterApi { namespace: Some(only), .. } if it.metadata.namespace != *only);
    let of_kind =
        |kind: &'static str| objects.clone().filter(move |it| it.kind == kind).filter(is_in_reach);
    if *platform == Platform::Karpenter {
        let claims = of_kind("NodeClaim").map(|claim| Machine {
            provider_id: set(claim.status.provider_id.clone()),
            node: set(claim.status.node_name.clone()),
            ..machine(claim)
        });
        return Inventory { machines: claims.collect(), ..Inventory::default() };
    }
    let owners = of_kind("MachineSet").chain(of_kind("MachineDeployment"));
    let owners: HashMap<_, _> = owners.map(|it| (&it.metadata.uid, it)).collect();
    let find_owner = |metadata: &LeanMeta, kind| {
        let owner = owners.get(&metadata.controller()?.uid).copied();
        owner.filter(|it| it.kind == kind && it.metadata.namespace == metadata.namespace)
    };
    let machines = of_kind("Machine").map(|object| {
        // Lowering a MachineSet that something else owns would only be undone.
        let group = find_owner(&object.metadata, "MachineSet").and_then(|set| {
            match set.metadata.controller() {
                Some(_) => find_owner(&set.metadata, "MachineDeployment"),
                None => Some(set),
            }
        });
        Machine {
            provider_id: set(object.spec.provider_id.clone()),
            node: set(object.status.node_ref.as_ref().and_then(|it| it.name.clone())),
            group: group.map(path),
            ..machine(object)
        }
    });
    let lone_sets = of_kind("MachineSet").filter(|it| it.metadata.controller().is_none());
    let groups = of_kind("MachineDeployment").chain(lone_sets).map(group).collect();
    Inventory { machines: machines.collect(), groups, offerings: Vec::new() }
}

fn path(
    Lean { api_version, kind, metadata: LeanMeta { namespace, name, .. }, .. }: &MachineObject,
) -> Text {
    let scope =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    format!("/apis/{api_version}{scope}/{}/{name}", plural_of(kind)).into()
}

/// What a Machine and a NodeClaim have in common.
fn machine(object @ Lean { metadata, status, .. }: &MachineObject) -> Machine {
    Machine {
        path: path(object),
        namespace: metadata.namespace.clone(),
        name: metadata.name.clone(),
        uid: metadata.uid.clone(),
        owner: metadata.controller().map(|it| format!("{}/{}", it.kind, it.name).into()),
        is_deleted: metadata.deletion_timestamp.is_some(),
        is_marked: metadata.annotation(DELETE_MACHINE).is_some(),
        is_paused: is_paused(object),
        is_control_plane: metadata.label(CONTROL_PLANE).is_some(),
        created: metadata.creation_timestamp,
        cluster: cluster(object),
        has_failed: status.phase.as_deref() == Some("Failed"),
        ..Machine::default()
    }
}

fn cluster(object: &MachineObject) -> Text {
    format!("{}/{}", object.metadata.namespace, object.spec.cluster_name).into()
}

/// Its conditions show a pause of the whole Cluster too.
fn is_paused(Lean { metadata, spec, status, .. }: &MachineObject) -> bool {
    let versions = [status].into_iter().chain(status.v1beta2.as_deref());
    let mut conditions = versions.flat_map(|it| it.conditions.iter().flatten());
    spec.paused == Some(true)
        || metadata.annotation(PAUSED).is_some()
        || conditions.any(|it| it.r#type == "Paused" && it.status == "True")
}

fn group(object @ Lean { kind, metadata, spec, status, .. }: &MachineObject) -> Group {
    let (generation, replicas) = (metadata.generation, spec.replicas.unwrap_or(0));
    let managers = || metadata.managed_fields.iter();
    let written_back = managers().filter(|it| it.sets_in_the_spec("replicas")).find_map(|it| {
        RECONCILERS.iter().find(|(name, _)| it.manager == *name).map(|(_, why)| Text::from(*why))
    });
    let (least, up_to_date) =
        (metadata.annotation(MIN_SIZE), status.up_to_date_replicas.or(status.updated_replicas));
    Group {
        path: path(object),
        name: format!("{kind}/{}", metadata.name).into(),
        uid: metadata.uid.clone(),
        generation,
        replicas,
        least: least.map_or(Some(0), |it| it.trim().parse().ok()),
        is_rolling: status.observed_generation.is_some_and(|seen| seen < generation)
            || up_to_date.is_some_and(|count| count < replicas),
        is_paused: is_paused(object),
        cluster: cluster(object),
        price: offerings::price(metadata),
        growth: least
            .and(offerings::growth(metadata))
            .map(|growth| written_back.clone().map_or(growth, Err)),
        written_back,
        scaled_by: managers().map(|it| it.manager.clone()).find(|it| it.contains("autoscaler")),
    }
}
