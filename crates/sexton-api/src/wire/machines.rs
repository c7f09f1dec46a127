//! Cluster API's Machines and their groups, in v1beta1 or v1beta2, and Karpenter's NodeClaims.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use sexton_core::model::Taint;
use sexton_core::node::{Group, Inventory, LAUNCH_LABEL, Machine, Outdated, Platform};
use sexton_core::text::{Text, cut};
use sexton_core::time::Time;

use super::drain_rules::{self, DrainRuleObject};
use super::karpenter::{NodePoolObject, decode_node_pool};
use super::{Lean, LeanMeta, offerings, set};

pub const CLUSTER_API_GROUP: &str = "cluster.x-k8s.io";
pub const KARPENTER_GROUP: &str = "karpenter.sh";
/// The annotation that makes a Machine the next to go when its group is lowered.
pub const DELETE_MACHINE: &str = "cluster.x-k8s.io/delete-machine";
const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
const PAUSED: &str = "cluster.x-k8s.io/paused";
const SKIP_REMEDIATION: &str = "cluster.x-k8s.io/skip-remediation";
const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
const LONGEST_TROUBLE: usize = 200;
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

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    #[serde(rename = "providerID")]
    provider_id: Option<Text>,
    cluster_name: Text,
    pub replicas: Option<u32>,
    paused: Option<bool>,
    rollout: Rollout,
    /// Where v1beta1 has it.
    strategy: Strategy,
    template: Template,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Rollout {
    strategy: Strategy,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Strategy {
    r#type: Text,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: TemplateSpec,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct TemplateSpec {
    taints: Option<Vec<MachineTaint>>,
}

#[derive(Debug, Clone, Deserialize)]
struct MachineTaint {
    #[serde(flatten)]
    taint: Taint,
    propagation: Option<Text>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    #[serde(rename = "providerID")]
    provider_id: Option<Text>,
    pub node_name: Option<Text>,
    pub node_ref: Option<NodeRef>,
    phase: Option<Text>,
    observed_generation: Option<i64>,
    conditions: Option<Vec<Condition>>,
    /// Where v1beta1 has the next version's conditions.
    v1beta2: Option<Box<Self>>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct NodeRef {
    name: Option<Text>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Condition {
    pub(super) r#type: Text,
    pub(super) status: Text,
    pub(super) observed_generation: Option<i64>,
    reason: Option<Text>,
    message: Option<String>,
    last_transition_time: Option<Time>,
}

impl Status {
    fn condition(&self, kind: &str) -> Option<&Condition> {
        let versions = self.v1beta2.as_deref().into_iter().chain([self]);
        versions.flat_map(|it| it.conditions.iter().flatten()).find(|it| it.r#type == kind)
    }

    fn is(&self, kind: &str, status: &str) -> bool {
        self.condition(kind).is_some_and(|it| it.status == status)
    }
}

/// It holds for the kinds that are read.
pub fn plural_of(kind: &str) -> String {
    kind.to_lowercase() + "s"
}

/// What has been read of Cluster API and of Karpenter.
#[derive(Debug, Clone, Default)]
pub struct ProviderObjects {
    /// Each must have its `apiVersion` and `kind`.
    pub machines: Vec<MachineObject>,
    /// `None` if they were not read, and an error if they could not be.
    pub node_pools: Option<Result<Vec<NodePoolObject>, Text>>,
    pub drain_rules: Vec<DrainRuleObject>,
}

impl ProviderObjects {
    /// Those that belong to `platform`.
    pub fn inventory(&self, platform: &Platform) -> Inventory {
        match platform {
            Platform::ClusterApi { .. } => return self.of_cluster_api(platform),
            Platform::Aws(_) | Platform::ClusterAutoscaler(_) => return Inventory::default(),
            Platform::Karpenter => {}
        }
        let claims = self.machines.iter().filter(|it| it.kind == "NodeClaim");
        let claims = claims.map(|claim @ Lean { metadata, status, .. }| Machine {
            provider_id: set(status.provider_id.clone()),
            node: set(status.node_name.clone()),
            is_starting: status.conditions.is_some() && !status.is("Initialized", "True"),
            initialized: status.condition("Initialized").and_then(|it| it.last_transition_time),
            outdated: status
                .condition("Drifted")
                .filter(|it| it.status == "True")
                .map(|it| outdated("Karpenter has called it Drifted", it.reason.as_deref(), it)),
            launch: metadata.annotation(LAUNCH_LABEL).map(Into::into),
            trouble: trouble(status, &["Launched", "Registered", "Initialized"]),
            ..machine(claim)
        });
        let node_pools = self
            .node_pools
            .as_ref()
            .map(|it| Ok(it.as_ref().map_err(Text::clone)?.iter().map(decode_node_pool).collect()));
        Inventory { machines: claims.collect(), node_pools, ..Inventory::default() }
    }

    fn of_cluster_api(&self, platform: &Platform) -> Inventory {
        let is_in_reach = |it: &&MachineObject| !matches!(platform, Platform::ClusterApi { namespace: Some(only), .. } if it.metadata.namespace != *only);
        let of_kind = |kind: &'static str| {
            self.machines.iter().filter(move |it| it.kind == kind).filter(is_in_reach)
        };
        let mut rules: Vec<_> = self.drain_rules.iter().collect();
        rules.sort_by_key(|it| &it.metadata.name);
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
                // It is also false during an update in place, and for good if a kubelet's version has a suffix.
                outdated: object
                    .status
                    .condition("UpToDate")
                    .filter(|it| it.status == "False" && it.reason.as_deref() != Some("Updating"))
                    .map(|it| {
                        outdated("its Machine has been out of date", it.message.as_deref(), it)
                    }),
                drain_rules: (0..rules.len())
                    .filter(|it| drain_rules::selects(rules[*it], &object.metadata))
                    .collect(),
                trouble: trouble(&object.status, &["HealthCheckSucceeded", "Ready"]),
                ..machine(object)
            }
        });
        // A MachineDeployment keeps its old MachineSets, which neither have nor want a Machine.
        let with_machines: HashSet<_> =
            of_kind("Machine").filter_map(|it| Some(&it.metadata.controller()?.uid)).collect();
        let mut sets: HashMap<_, Vec<_>> = HashMap::new();
        for set in of_kind("MachineSet")
            .filter(|it| it.spec.replicas > Some(0) || with_machines.contains(&it.metadata.uid))
        {
            if let Some(owner) = set.metadata.controller() {
                sets.entry(&owner.uid).or_default().push(set);
            }
        }
        let lone_sets = of_kind("MachineSet").filter(|it| it.metadata.controller().is_none());
        let groups = of_kind("MachineDeployment").chain(lone_sets);
        let groups =
            groups.map(|it| group(it, sets.get(&it.metadata.uid).map_or(&[], Vec::as_slice)));
        let drain_rules = rules.iter().copied().map(drain_rules::decode).collect();
        Inventory {
            machines: machines.collect(),
            groups: groups.collect(),
            drain_rules,
            ..Inventory::default()
        }
    }
}

fn outdated(state: &str, detail: Option<&str>, condition: &Condition) -> Outdated {
    let detail = detail.filter(|it| !it.is_empty()).map(|it| format!(" ({})", in_one_line(it)));
    Outdated {
        why: format!("{state}{}", detail.unwrap_or_default()).into(),
        since: condition.last_transition_time,
    }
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
        // Cluster API has not set that phase since v1.11.
        has_failed: status.phase.as_deref() == Some("Failed")
            || status.is("HealthCheckSucceeded", "False"),
        is_updating: status.is("Updating", "True"),
        skips_remediation: metadata.annotation(SKIP_REMEDIATION).is_some(),
        has_a_sick_member: status
            .condition("EtcdMemberHealthy")
            .is_some_and(|it| it.status != "True"),
        ..Machine::default()
    }
}

/// What the first of these conditions that is not met has to say.
fn trouble(status: &Status, kinds: &[&str]) -> Option<Text> {
    let unmet = kinds.iter().filter_map(|it| status.condition(it)).filter(|it| it.status != "True");
    unmet.filter_map(|it| it.message.as_deref()).find(|it| !it.is_empty()).map(in_one_line)
}

/// Cluster API writes a list, with a line for each item.
fn in_one_line(message: &str) -> Text {
    let lines: Vec<_> = message.lines().map(|it| it.trim_start_matches([' ', '*'])).collect();
    cut(&lines.join("; "), LONGEST_TROUBLE).into()
}

fn cluster(object: &MachineObject) -> Text {
    format!("{}/{}", object.metadata.namespace, object.spec.cluster_name).into()
}

/// Its conditions show a pause of the whole Cluster too.
fn is_paused(Lean { metadata, spec, status, .. }: &MachineObject) -> bool {
    spec.paused == Some(true)
        || metadata.annotation(PAUSED).is_some()
        || status.is("Paused", "True")
}

/// `sets` are those of its MachineSets that are in use.
fn group(
    object @ Lean { kind, metadata, spec, status, .. }: &MachineObject,
    sets: &[&MachineObject],
) -> Group {
    let (generation, replicas) = (metadata.generation, spec.replicas.unwrap_or(0));
    let managers = || metadata.managed_fields.iter();
    let written_back = managers().filter(|it| it.sets_in_the_spec("replicas")).find_map(|it| {
        RECONCILERS.iter().find(|(name, _)| it.manager == *name).map(|(_, why)| Text::from(*why))
    });
    let waits_for_deletions =
        [&spec.rollout.strategy, &spec.strategy].iter().any(|it| it.r#type == "OnDelete");
    let oldest = sets.iter().min_by_key(|it| (it.metadata.creation_timestamp, &it.metadata.name));
    let least = metadata.annotation(MIN_SIZE);
    // One that is put on a node only once is for its start, and is taken off again.
    let taints = spec
        .template
        .spec
        .taints
        .iter()
        .flatten()
        .filter(|it| it.propagation.as_deref() == Some("Always"));
    let taints: Vec<_> = taints.map(|it| it.taint.clone()).collect();
    Group {
        path: path(object),
        name: format!("{kind}/{}", metadata.name).into(),
        uid: metadata.uid.clone(),
        generation,
        replicas,
        least: least.map_or(Some(0), |it| it.trim().parse().ok()),
        // Its count of up-to-date replicas can stay short for good, so that tells nothing.
        is_rolling: sets.len() > 1,
        is_unobserved: status.observed_generation.is_some_and(|seen| seen < generation),
        oldest_set: oldest
            .filter(|_| waits_for_deletions)
            .map(|it| format!("{}/{}", it.kind, it.metadata.name).into()),
        waits_for_deletions,
        is_paused: is_paused(object) || sets.iter().any(|it| is_paused(it)),
        cluster: cluster(object),
        price: offerings::price(metadata),
        growth: least
            .and(offerings::growth(metadata, taints))
            .map(|growth| written_back.clone().map_or(growth, Err)),
        written_back,
        scaled_by: managers().map(|it| it.manager.clone()).find(|it| it.contains("autoscaler")),
        ..Group::default()
    }
}
