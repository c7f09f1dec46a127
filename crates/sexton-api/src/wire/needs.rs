//! A pod as the scheduler sees it.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;
use serde::de::IgnoredAny;
use sexton_core::model::{
    self, HostPort, Labels, Needs, OwnerKind, Phase, PodKey, Requirement, Resources,
};
use sexton_core::text::Text;

use super::amounts::Amounts;
use super::constraints::{Affinity, NodeSelector, PreferredPods, Spread, Term, Terms, Toleration};
use super::{DecodeError, Encoded, Parts, schema, set};

/// The kinds of volume that have no bearing on where a pod can run. Any other blocks, by name.
const HARMLESS_VOLUMES: [&str; 11] = [
    EPHEMERAL,
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "gitRepo",
    "hostPath",
    "image",
    "nfs",
    "projected",
    "secret",
];

const EPHEMERAL: &str = "ephemeral";
/// What the scheduler's scores take a container to request, if it does not say.
const ASSUMED_REQUESTS: [(&str, i64); 2] = [("cpu", 100), ("memory", 200 << 20)];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    node_name: Option<Text>,
    scheduler_name: Option<Text>,
    preemption_policy: Option<Text>,
    init_containers: Vec<Container>,
    containers: Vec<Container>,
    resources: Requirements,
    overhead: Amounts,
    resource_claims: Vec<IgnoredAny>,
    tolerations: Vec<Toleration>,
    node_selector: BTreeMap<Text, Text>,
    affinity: Affinity,
    topology_spread_constraints: Vec<Spread>,
    volumes: Vec<Volume>,
    #[serde(rename = "sexton.dev/unmodelled")]
    unmodelled: Option<Text>,
    #[serde(rename = "sexton.dev/unrequested")]
    unrequested: Option<[i64; 2]>,
    #[serde(rename = "sexton.dev/unread")]
    is_unread: bool,
    host_network: bool,
    host_users: Option<bool>,
    /// Kubernetes 1.35 has the first name, and later versions the second.
    workload_ref: Option<IgnoredAny>,
    scheduling_group: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    phase: Option<Phase>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
    conditions: Option<Vec<Condition>>,
    resources: Requirements,
    allocated_resources: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    message: Option<String>,
}

/// A container's spec or its status, which have the same names for what they share.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Container {
    name: Text,
    restart_policy: Option<Text>,
    resources: Requirements,
    allocated_resources: Amounts,
    ports: Vec<Port>,
    restart_policy_rules: Vec<RestartRule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RestartRule {
    action: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    requests: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Port {
    #[serde(rename = "hostPort")]
    number: u16,
    #[serde(rename = "containerPort")]
    inner: u16,
    #[serde(rename = "hostIP")]
    address: String,
    protocol: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    #[serde(default)]
    name: Text,
    persistent_volume_claim: Option<ClaimName>,
    #[serde(flatten)]
    #[expect(clippy::zero_sized_map_values, reason = "serde gathers the other keys only in a map")]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimName {
    claim_name: Text,
}

/// Marks a spec in a snapshot whose needs were not read, so that it is not taken to ask for nothing.
pub(super) const UNREAD: &str = "sexton.dev/unread";

pub(super) fn of_a_pod(
    pod: Encoded<'_>,
    key: &PodKey,
    labels: &Labels,
) -> Result<Needs, DecodeError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Pod {
        spec: Spec,
        status: Status,
    }
    let Pod { spec, status } = pod.read(schema::POD)?;
    needs(spec, &status, key, labels)
}

/// What the pods of a DaemonSet will ask. The API server fills in a pod's defaults, but not a template's.
pub(super) fn of_a_template(daemon_set: Encoded<'_>) -> Result<Needs, DecodeError> {
    #[derive(Default, Deserialize)]
    struct DaemonSet<S: Default> {
        #[serde(default)]
        template: Template<S>,
    }
    #[derive(Default, Deserialize)]
    struct Template<S: Default> {
        #[serde(default)]
        spec: S,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase", default)]
    struct LimitedSpec {
        init_containers: Vec<Limited>,
        containers: Vec<Limited>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Limited {
        resources: Limits,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Limits {
        limits: BTreeMap<Text, serde_json::Value>,
    }
    let schema = schema::owner(OwnerKind::DaemonSet);
    let Parts::<DaemonSet<Spec>, IgnoredAny> { metadata, spec, .. } = daemon_set.read(schema)?;
    let limited = daemon_set
        .read::<Parts<'_, DaemonSet<LimitedSpec>, IgnoredAny>>(schema)?
        .spec
        .template
        .spec;
    let mut spec = spec.template.spec;
    let containers = spec.init_containers.iter_mut().chain(&mut spec.containers);
    for (Container { resources, ports, .. }, limited) in
        containers.zip(limited.init_containers.into_iter().chain(limited.containers))
    {
        let Amounts(requests) = &mut resources.requests;
        for (name, limit) in limited.resources.limits {
            if !requests.names(&name) {
                requests
                    .read(&name, &limit.as_str().map_or_else(|| limit.to_string(), Into::into))?;
            }
        }
        ports.iter_mut().filter(|_| spec.host_network).for_each(|port| port.number = port.inner);
    }
    let key = PodKey { namespace: metadata.namespace()?, name: metadata.name()? };
    needs(spec, &Status::default(), &key, &Labels::default())
}

fn needs(
    mut spec: Spec,
    status: &Status,
    key: &PodKey,
    labels: &Labels,
) -> Result<Needs, DecodeError> {
    if spec.is_unread {
        return Err(DecodeError::Missing("spec that can be read"));
    }
    let (requests, unmodelled) = (requests(&spec, status, false), unmodelled(&spec, status));
    let unrequested = unrequested(&spec, status, &requests);
    let ports = spec.init_containers.iter().chain(&spec.containers).flat_map(|it| &it.ports);
    let host_ports = ports.filter(|port| port.number != 0).map(|port| HostPort {
        protocol: set(port.protocol.clone()).unwrap_or_else(|| "TCP".into()),
        address: port.address.parse().ok().filter(|it: &IpAddr| !it.is_unspecified()),
        port: port.number,
    });
    let terms = |terms: Terms<Vec<Term>, PreferredPods>| {
        terms.required.into_iter().flatten().map(|term| term.read(&key.namespace)).collect()
    };
    let claims = spec.volumes.into_iter().filter_map(|volume| {
        let own =
            volume.others.contains_key(EPHEMERAL).then(|| format!("{}-{}", key.name, volume.name));
        volume.persistent_volume_claim.map(|it| it.claim_name).or(own.map(Into::into))
    });
    let (passing, lasting): (Vec<_>, _) =
        spec.tolerations.into_iter().partition(|it| it.seconds.is_some());
    let (soft, hard): (Vec<_>, Vec<_>) = spec
        .topology_spread_constraints
        .into_iter()
        .partition(|it| it.when_unsatisfiable == "ScheduleAnyway");
    let preferences = spec
        .affinity
        .take_preferences(&key.namespace, soft.into_iter().map(|it| it.read(labels)).collect());
    let node_selector =
        spec.node_selector.into_iter().map(|(key, it)| (key, Requirement::In(vec![it])));
    Ok(Needs {
        requests,
        tolerations: lasting.into_iter().filter_map(Toleration::read).collect(),
        passing_tolerations: passing.into_iter().filter_map(Toleration::read).collect(),
        node_selector: model::Selector(node_selector.collect()),
        node_affinity: spec.affinity.nodes.required.map(NodeSelector::read),
        host_ports: host_ports.collect(),
        affinity: terms(spec.affinity.near),
        anti_affinity: terms(spec.affinity.apart),
        spread: hard.into_iter().map(|it| it.read(labels)).collect(),
        claims: claims.collect(),
        never_preempts: spec.preemption_policy.is_some_and(|it| it == "Never"),
        unmodelled,
        preferences,
        unrequested,
    })
}

fn unmodelled(spec: &Spec, status: &Status) -> Option<Text> {
    let scheduler = set(spec.scheduler_name.clone()).filter(|it| it != "default-scheduler");
    let kinds = || spec.volumes.iter().flat_map(|volume| volume.others.keys());
    let volume = kinds().find(|it| !HARMLESS_VOLUMES.contains(&it.as_str()));
    // Only the scheduler's words tell such a claim from one that is bound once its pod has a node.
    let mut messages = status.conditions.iter().flatten().filter_map(|it| it.message.as_ref());
    let awaits_a_claim = messages.any(|it| it.contains("unbound immediate PersistentVolumeClaims"));
    // The scheduler puts these only on nodes that declare the feature.
    let containers = spec.init_containers.iter().chain(&spec.containers);
    let restarts_all = containers
        .flat_map(|it| &it.restart_policy_rules)
        .any(|it| it.action == "RestartAllContainers");
    let fields = [
        (!spec.resource_claims.is_empty(), "its resourceClaims"),
        (spec.scheduling_group.is_some(), "its schedulingGroup"),
        (spec.workload_ref.is_some(), "its workloadRef"),
        (restarts_all, "its rule RestartAllContainers"),
        (spec.host_network && spec.host_users == Some(false), "hostNetwork with hostUsers: false"),
    ];
    let what = (scheduler.map(|name| format!("the scheduler {name}")))
        .or_else(|| awaits_a_claim.then(|| "a claim that must be bound first".into()))
        .or_else(|| fields.iter().find(|it| it.0).map(|it| it.1.into()))
        .or_else(|| volume.map(|kind| format!("a volume of the kind {kind}")));
    what.map(Into::into).or_else(|| spec.unmodelled.clone())
}

fn unrequested(spec: &Spec, status: &Status, plain: &Resources) -> [i64; 2] {
    let states =
        |it: &Requirements| ASSUMED_REQUESTS.iter().all(|(name, _)| it.requests.0.names(name));
    if spec.unrequested.is_some()
        || spec.init_containers.iter().chain(&spec.containers).all(|it| states(&it.resources))
    {
        return spec.unrequested.unwrap_or_default();
    }
    let padded = requests(spec, status, true);
    ["cpu", "memory"].map(|it| padded.get(it).saturating_sub(plain.get(it)))
}

/// Init containers run one at a time, beside the sidecars that came before them.
fn requests(spec: &Spec, status: &Status, is_padded: bool) -> Resources {
    // While a pod is resized, it has the greater of what it had and what it asks for.
    let of = |container: &Container| {
        let mut own = container.resources.requests.0.clone();
        for (name, amount) in ASSUMED_REQUESTS.iter().filter(|_| is_padded) {
            if [&container.resources, &spec.resources].iter().all(|it| !it.requests.0.names(name)) {
                own.set(&Text::from(*name), *amount);
            }
        }
        let statuses = status.init_container_statuses.iter().chain(&status.container_statuses);
        for status in statuses.filter(|it| it.name == container.name) {
            own.raise_to(&status.resources.requests.0);
            own.raise_to(&status.allocated_resources.0);
        }
        own
    };
    let (mut running, mut peak) = (Resources::default(), Resources::default());
    for container in &spec.init_containers {
        let mut with_it = running.clone();
        with_it.add(&of(container));
        peak.raise_to(&with_it);
        if container.restart_policy.as_deref() == Some("Always") {
            running = with_it;
        }
    }
    for container in &spec.containers {
        running.add(&of(container));
    }
    peak.raise_to(&running);
    // A request for the whole pod is never below its containers', and can be resized like theirs.
    for Amounts(amounts) in
        [&spec.resources.requests, &status.resources.requests, &status.allocated_resources]
    {
        for (name, amount) in
            amounts.iter().filter(|(name, _)| spec.resources.requests.0.names(name))
        {
            peak.set(name, amount.max(peak.get(name)));
        }
    }
    peak.add(&spec.overhead.0);
    peak
}
