//! Cluster API's Machines and their groups, in v1beta1 or v1beta2, and Karpenter's NodeClaims.

use std::collections::HashMap;

use serde_json::Value;
use sexton_core::node::{Group, Inventory, Machine, Platform};
use sexton_core::text::Text;

use super::offerings;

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

/// Reads those of `objects` that belong to `platform`. Each must have its `apiVersion` and `kind`.
pub fn decode_inventory(platform: &Platform, objects: &[Value]) -> Inventory {
    let of_kind = |kind: &'static str| {
        objects.iter().filter(move |object| {
            let namespace = object["metadata"]["namespace"].as_str();
            object["kind"] == kind
                && !matches!(platform, Platform::ClusterApi { namespace: Some(only), .. } if namespace != Some(only))
        })
    };
    if *platform == Platform::Karpenter {
        let claims = of_kind("NodeClaim").map(|claim| Machine {
            provider_id: text(&claim["status"]["providerID"]),
            node: text(&claim["status"]["nodeName"]),
            ..machine(claim)
        });
        return Inventory { machines: claims.collect(), ..Inventory::default() };
    }
    let owners = of_kind("MachineSet").chain(of_kind("MachineDeployment"));
    let owners: HashMap<_, _> = owners.map(|it| (&it["metadata"]["uid"], it)).collect();
    let find_owner = |object: &Value, kind| {
        let owner = owners.get(&controller(object)?["uid"]).copied();
        owner.filter(|it| {
            it["kind"] == kind && it["metadata"]["namespace"] == object["metadata"]["namespace"]
        })
    };
    let machines = of_kind("Machine").map(|object| {
        // Lowering a MachineSet that something else owns would only be undone.
        let group = find_owner(object, "MachineSet").and_then(|set| match controller(set) {
            Some(_) => find_owner(set, "MachineDeployment"),
            None => Some(set),
        });
        Machine {
            provider_id: text(&object["spec"]["providerID"]),
            node: text(&object["status"]["nodeRef"]["name"]),
            group: group.map(path),
            ..machine(object)
        }
    });
    let groups = of_kind("MachineDeployment")
        .chain(of_kind("MachineSet").filter(|it| controller(it).is_none()));
    Inventory {
        machines: machines.collect(),
        groups: groups.map(group).collect(),
        offerings: Vec::new(),
    }
}

fn text(value: &Value) -> Option<Text> {
    super::set(value.as_str().map(Into::into))
}

fn controller(object: &Value) -> Option<&Value> {
    object["metadata"]["ownerReferences"]
        .as_array()?
        .iter()
        .find(|owner| owner["controller"] == true)
}

fn title(kind: &Value, name: &Value) -> Text {
    format!("{}/{}", kind.as_str().unwrap_or_default(), name.as_str().unwrap_or_default()).into()
}

fn path(object: &Value) -> Text {
    let field = |value: &Value| text(value).unwrap_or_default();
    let (version, plural) =
        (field(&object["apiVersion"]), field(&object["kind"]).to_lowercase() + "s");
    let namespace = text(&object["metadata"]["namespace"]).map(|it| format!("/namespaces/{it}"));
    let name = field(&object["metadata"]["name"]);
    format!("/apis/{version}{}/{plural}/{name}", namespace.unwrap_or_default()).into()
}

/// What a Machine and a NodeClaim have in common.
fn machine(object: &Value) -> Machine {
    let metadata = &object["metadata"];
    Machine {
        path: path(object),
        namespace: text(&metadata["namespace"]).unwrap_or_default(),
        name: text(&metadata["name"]).unwrap_or_default(),
        uid: text(&metadata["uid"]).unwrap_or_default(),
        owner: controller(object).map(|owner| title(&owner["kind"], &owner["name"])),
        is_deleted: !metadata["deletionTimestamp"].is_null(),
        is_marked: !metadata["annotations"][DELETE_MACHINE].is_null(),
        is_paused: !metadata["annotations"][PAUSED].is_null() || reports_a_pause(&object["status"]),
        is_control_plane: !metadata["labels"][CONTROL_PLANE].is_null(),
        created: metadata["creationTimestamp"].as_str().and_then(|it| it.parse().ok()),
        cluster: cluster(object),
        has_failed: object["status"]["phase"] == "Failed",
        ..Machine::default()
    }
}

fn cluster(object: &Value) -> Text {
    title(&object["metadata"]["namespace"], &object["spec"]["clusterName"])
}

/// This shows a pause of the whole Cluster too.
fn reports_a_pause(status: &Value) -> bool {
    let lists = [&status["conditions"], &status["v1beta2"]["conditions"]];
    lists
        .into_iter()
        .filter_map(Value::as_array)
        .flatten()
        .any(|it| it["type"] == "Paused" && it["status"] == "True")
}

fn group(object: &Value) -> Group {
    let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
    let generation = metadata["generation"].as_i64().unwrap_or(0);
    let count = |value: &Value| value.as_u64().and_then(|it| u32::try_from(it).ok());
    let replicas = count(&spec["replicas"]).unwrap_or(0);
    let up_to_date = count(&status["upToDateReplicas"]).or(count(&status["updatedReplicas"]));
    let managers = metadata["managedFields"].as_array().into_iter().flatten();
    let sets_replicas = |it: &&Value| !it["fieldsV1"]["f:spec"]["f:replicas"].is_null();
    let written_back = managers.clone().filter(sets_replicas).find_map(|it| {
        RECONCILERS.iter().find(|(name, _)| it["manager"] == *name).map(|(_, why)| Text::from(*why))
    });
    Group {
        path: path(object),
        name: title(&object["kind"], &metadata["name"]),
        uid: text(&metadata["uid"]).unwrap_or_default(),
        generation,
        replicas,
        least: metadata["annotations"][MIN_SIZE]
            .as_str()
            .map_or(Some(0), |it| it.trim().parse().ok()),
        is_rolling: status["observedGeneration"].as_i64().is_some_and(|seen| seen < generation)
            || up_to_date.is_some_and(|count| count < replicas),
        is_paused: spec["paused"] == true
            || !metadata["annotations"][PAUSED].is_null()
            || reports_a_pause(status),
        cluster: cluster(object),
        price: offerings::price(&metadata["annotations"]),
        growth: offerings::growth(&metadata["annotations"])
            .filter(|_| metadata["annotations"][MIN_SIZE].is_string())
            .map(|growth| written_back.clone().map_or(growth, Err)),
        written_back,
        scaled_by: managers
            .filter_map(|it| text(&it["manager"]))
            .find(|it| it.contains("autoscaler")),
    }
}
