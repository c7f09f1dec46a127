use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sexton_core::model::{
    self, ConditionStatus, ContainerRole, ContainerState, LocalVolume, LocalVolumeKind, Phase,
    PodKey, Projection, Termination, Trait, Traits,
};
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::metadata::{Borrowed, Metadata, encode_annotations, encode_controller, encode_labels};
use super::{DecodeError, Encoded, schema, set};

#[derive(Deserialize)]
struct Pod<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    #[serde(borrow)]
    spec: Option<Spec<'a>>,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec<'a> {
    #[serde(borrow)]
    restart_policy: Option<Borrowed<'a>>,
    node_name: Option<Text>,
    priority: Option<i32>,
    priority_class_name: Option<Text>,
    scheduling_gates: Option<Vec<IgnoredAny>>,
    eviction_responders: Option<Vec<IgnoredAny>>,
    #[serde(borrow)]
    pub(super) init_containers: Option<Vec<Container<'a>>>,
    #[serde(borrow)]
    pub(super) containers: Option<Vec<Container<'a>>>,
    #[serde(borrow)]
    ephemeral_containers: Option<Vec<Container<'a>>>,
    #[serde(borrow)]
    pub(super) volumes: Option<Vec<Volume<'a>>>,
    resource_claims: Option<Vec<IgnoredAny>>,
    /// A snapshot has this in the place of what it was read from.
    #[serde(rename = "sexton.dev/traits")]
    traits: Option<Vec<Option<Trait>>>,
    /// The same.
    #[serde(rename = "sexton.dev/localVolumes")]
    pub(super) local_volumes: Option<Vec<LocalVolume>>,
    /// The same.
    #[serde(rename = "sexton.dev/unreadable")]
    is_unreadable: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Volume<'a> {
    #[serde(borrow, default)]
    pub(super) name: Borrowed<'a>,
    image: Option<ImageVolume>,
    #[serde(borrow)]
    pub(super) empty_dir: Option<VolumeSource<'a>>,
    #[serde(borrow)]
    pub(super) host_path: Option<VolumeSource<'a>>,
    #[serde(borrow)]
    pub(super) persistent_volume_claim: Option<VolumeSource<'a>>,
}

/// The fields of those three kinds of volume, in one: none of them clash.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct VolumeSource<'a> {
    #[serde(borrow)]
    pub(super) medium: Option<Borrowed<'a>>,
    #[serde(borrow)]
    pub(super) path: Borrowed<'a>,
    #[serde(borrow)]
    pub(super) r#type: Option<Borrowed<'a>>,
    pub(super) read_only: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Mount<'a> {
    #[serde(borrow)]
    pub(super) name: Borrowed<'a>,
    #[serde(borrow)]
    #[serde(rename = "mountPath")]
    pub(super) path: Borrowed<'a>,
    #[serde(borrow)]
    pub(super) sub_path: Option<Borrowed<'a>>,
    pub(super) read_only: Option<bool>,
}

#[derive(Deserialize)]
struct ImageVolume {
    reference: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Container<'a> {
    pub(super) name: Text,
    #[serde(borrow)]
    pub(super) volume_mounts: Option<Vec<Mount<'a>>>,
    image: Text,
    #[serde(borrow)]
    restart_policy: Option<Borrowed<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    phase: Option<Phase>,
    reason: Option<Text>,
    start_time: Option<Time>,
    nominated_node_name: Option<Text>,
    conditions: Option<Vec<Condition>>,
    init_container_statuses: Option<Vec<ContainerStatus>>,
    container_statuses: Option<Vec<ContainerStatus>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Condition {
    #[serde(default)]
    pub(super) r#type: Text,
    pub(super) status: Option<ConditionStatus>,
    pub(super) reason: Option<Text>,
    pub(super) last_transition_time: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ContainerStatus {
    name: Text,
    ready: bool,
    started: Option<bool>,
    restart_count: i32,
    state: Option<State>,
    last_state: Option<State>,
}

#[derive(Deserialize)]
struct State {
    waiting: Option<Run>,
    running: Option<Run>,
    terminated: Option<Run>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Run {
    reason: Option<Text>,
    exit_code: i32,
    signal: i32,
    started_at: Option<Time>,
    finished_at: Option<Time>,
}

pub(super) fn decode(object: Encoded<'_>, filter: &Projection) -> Result<model::Pod, DecodeError> {
    assemble(object.read(schema::POD)?, object, filter)
}

/// Reads who and where a pod is, when the rest of it cannot be read. Left out, it would make its
/// node look emptier, and an earlier copy of it would go on counting as a replica.
pub fn decode_unreadable_pod(
    object: Encoded<'_>,
    filter: &Projection,
) -> Result<model::Pod, DecodeError> {
    #[derive(Deserialize)]
    struct Placed<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
        spec: Option<Place>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Place {
        node_name: Option<Text>,
    }

    let Placed { metadata, spec } = object.read(schema::POD)?;
    let spec = Spec {
        node_name: spec.and_then(|it| it.node_name),
        is_unreadable: Some(true),
        ..Spec::default()
    };
    let status = Status { phase: Some(Phase::Unknown), ..Status::default() };
    assemble(Pod { metadata, spec: Some(spec), status: Some(status) }, object, filter)
}

fn assemble(
    Pod { mut metadata, spec, status }: Pod<'_>,
    object: Encoded<'_>,
    filter: &Projection,
) -> Result<model::Pod, DecodeError> {
    let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
    let (traits, mut containers) = (traits(&metadata, &spec), Vec::new());
    let owner = metadata.take_controller();
    let local_volumes = super::local_volumes::read(&spec, &metadata, owner.as_ref());
    join(
        spec.init_containers,
        status.init_container_statuses,
        ContainerRole::Init,
        &mut containers,
    );
    join(spec.containers, status.container_statuses, ContainerRole::App, &mut containers);
    let mounted = spec.volumes.into_iter().flatten().filter_map(|it| it.image?.reference);
    let ephemeral = spec.ephemeral_containers.into_iter().flatten().map(|it| it.image);
    let phase = status.phase.unwrap_or(Phase::Pending);
    // Whether a `hostPath` is left behind depends on whether the pod is pinned.
    let has_a_host_path = local_volumes.iter().any(|it| it.kind == LocalVolumeKind::HostPath);
    let is_placed = (filter.keeps_placement() || has_a_host_path)
        && !matches!(phase, Phase::Succeeded | Phase::Failed);
    let key = PodKey { namespace: metadata.namespace()?, name: metadata.name()? };
    let labels = metadata.take_labels();
    // Without them no node goes, and no Ready pod.
    let needs = is_placed.then(|| super::needs::of_a_pod(object, &key, &labels).ok()).flatten();
    Ok(model::Pod {
        needs: needs.map(Into::into),
        namespace: key.namespace,
        name: key.name,
        uid: metadata.uid()?,
        created: metadata
            .creation_timestamp
            .ok_or(DecodeError::Missing("metadata.creationTimestamp"))?,
        labels,
        annotations: metadata.annotations(filter),
        owner: owner.map(Arc::new),
        deletion_deadline: metadata.deletion_timestamp,
        finalizers: metadata.finalizers.filter(|it| !it.is_empty()).map(|it| it.join(", ").into()),
        resource_version: metadata.resource_version.unwrap_or_default(),
        node: set(spec.node_name),
        priority: spec.priority.unwrap_or(0),
        priority_class: set(spec.priority_class_name),
        gated: spec.scheduling_gates.is_some_and(|it| !it.is_empty()),
        has_eviction_responders: spec.eviction_responders.is_some_and(|it| !it.is_empty()),
        is_nominated: set(status.nominated_node_name).is_some(),
        phase,
        reason: set(status.reason),
        started: real(status.start_time),
        conditions: conditions(status.conditions),
        containers: containers.into(),
        other_images: mounted.chain(ephemeral).collect(),
        traits,
        is_bound_by_owner: false,
        is_unreadable: spec.is_unreadable == Some(true),
        runs_once: spec.restart_policy.is_some_and(|Borrowed(it)| !it.is_empty() && it != "Always"),
        local_volumes,
    })
}

fn traits(metadata: &Metadata<'_>, spec: &Spec<'_>) -> Traits {
    if let Some(stated) = &spec.traits {
        return stated.iter().copied().flatten().collect();
    }
    let has = |wanted: fn(&Volume<'_>) -> bool| spec.volumes.iter().flatten().any(wanted);
    let all = [
        (Trait::LocalStorage, has(|it| it.empty_dir.is_some() || it.host_path.is_some())),
        (Trait::PersistentVolumeClaim, has(|it| it.persistent_volume_claim.is_some())),
        (Trait::ResourceClaim, spec.resource_claims.as_ref().is_some_and(|it| !it.is_empty())),
        (Trait::OtherOwner, metadata.has_other_owners()),
    ];
    all.into_iter().filter_map(|(it, applies)| applies.then_some(it)).collect()
}

pub(super) fn conditions(conditions: Option<Vec<Condition>>) -> Box<[model::Condition]> {
    let conditions = conditions.into_iter().flatten().map(|it| model::Condition {
        kind: it.r#type,
        status: it.status.unwrap_or(ConditionStatus::Unknown),
        reason: set(it.reason),
        since: real(it.last_transition_time),
    });
    conditions.collect()
}

pub(super) fn encode_conditions(conditions: &[model::Condition]) -> Value {
    let conditions = conditions.iter().map(|it| {
        json!({"type": it.kind, "status": it.status, "reason": it.reason, "lastTransitionTime": it.since})
    });
    conditions.collect()
}

/// Runtimes report "never" as the Unix epoch, which must not make anything decades overdue.
fn real(time: Option<Time>) -> Option<Time> {
    time.filter(|time| time.unix_seconds() > 0)
}

/// Pairs statuses with specs, in the order of the statuses, which kubectl's word depends on.
fn join(
    specs: Option<Vec<Container<'_>>>,
    statuses: Option<Vec<ContainerStatus>>,
    role: ContainerRole,
    joined: &mut Vec<model::Container>,
) {
    let mut specs = specs.unwrap_or_default();
    let mut add = |spec: Container<'_>, status: ContainerStatus| {
        let stays = spec.restart_policy.is_some_and(|Borrowed(policy)| policy == "Always");
        joined.push(model::Container {
            name: spec.name,
            image: spec.image,
            role: if role == ContainerRole::Init && stays { ContainerRole::Sidecar } else { role },
            ready: status.ready,
            started: status.started.unwrap_or(false),
            restarts: status.restart_count.try_into().unwrap_or(0),
            state: match status.state {
                Some(State { waiting: Some(it), .. }) => {
                    ContainerState::Waiting { reason: set(it.reason) }
                }
                Some(State { terminated: Some(it), .. }) => {
                    ContainerState::Terminated(termination(it))
                }
                Some(State { running: Some(it), .. }) => {
                    ContainerState::Running { since: real(it.started_at) }
                }
                _ if status.restart_count > 0 => ContainerState::Waiting { reason: None },
                _ => ContainerState::Unreported,
            },
            previous: status.last_state.and_then(|it| it.terminated).map(termination).map(Box::new),
        });
    };
    for status in statuses.into_iter().flatten() {
        let spec =
            specs.iter().position(|spec| spec.name == status.name).map(|at| specs.remove(at));
        add(
            spec.unwrap_or_else(|| Container { name: status.name.clone(), ..Container::default() }),
            status,
        );
    }
    for spec in specs {
        add(spec, ContainerStatus::default());
    }
}

fn termination(run: Run) -> Termination {
    let Run { reason, exit_code, signal, started_at, finished_at } = run;
    Termination {
        reason: set(reason),
        exit_code,
        signal,
        started: real(started_at),
        finished: real(finished_at),
    }
}

pub(super) fn encode(pod: &model::Pod) -> Value {
    let containers =
        |app| pod.containers.iter().filter(move |it| (it.role == ContainerRole::App) == app);
    let specs = |app| -> Value {
        let spec = |it: &model::Container| {
            let policy = (it.role == ContainerRole::Sidecar).then_some("Always");
            json!({"name": it.name, "image": it.image, "restartPolicy": policy})
        };
        containers(app).map(spec).collect()
    };
    let statuses = |app| containers(app).filter_map(encode_status).collect::<Value>();
    let volumes = pod.other_images.iter().map(|image| json!({"image": {"reference": image}}));
    let mut body = json!({
        "metadata": {
            "name": pod.name,
            "namespace": pod.namespace,
            "uid": pod.uid,
            "resourceVersion": pod.resource_version,
            "creationTimestamp": pod.created,
            "deletionTimestamp": pod.deletion_deadline,
            "labels": encode_labels(&pod.labels),
            "annotations": encode_annotations(&pod.annotations),
            "ownerReferences": encode_controller(pod.owner.as_deref()),
            "finalizers": pod.finalizers.as_ref().map(|it| it.split(", ").collect::<Vec<_>>()),
        },
        "spec": {
            "nodeName": pod.node,
            "restartPolicy": pod.runs_once.then_some("Never"),
            "sexton.dev/unreadable": pod.is_unreadable.then_some(true),
            "sexton.dev/localVolumes": pod.local_volumes,
            "priority": pod.priority,
            "priorityClassName": pod.priority_class,
            "schedulingGates": pod.gated.then(|| json!([{"name": "sexton.dev/withheld"}])),
            "evictionResponders": pod.has_eviction_responders.then(|| json!([{"name": "sexton.dev/withheld"}])),
            "initContainers": specs(false),
            "containers": specs(true),
            "volumes": volumes.collect::<Value>(),
        },
        "status": {
            "phase": pod.phase,
            "reason": pod.reason,
            "startTime": pod.started,
            "nominatedNodeName": pod.is_nominated.then_some("withheld"),
            "conditions": encode_conditions(&pod.conditions),
            "initContainerStatuses": statuses(false),
            "containerStatuses": statuses(true),
        },
    });
    // The null keeps the list from being left out, so that the claims among its needs are not taken for traits.
    let has_claims = pod.needs.as_ref().is_some_and(|it| !it.claims.is_empty());
    let traits: Vec<_> = pod.traits.iter().map(Some).collect();
    body["spec"]["sexton.dev/traits"] =
        json!(if traits.is_empty() && has_claims { vec![None] } else { traits });
    if let Some(needs) = &pod.needs {
        super::needs_out::add_to_spec(needs, &mut body["spec"]);
    } else if !pod.is_dead() {
        body["spec"][super::needs::UNREAD] = true.into();
    }
    body
}

fn encode_status(container: &model::Container) -> Option<Value> {
    let terminated = |end: &Termination| {
        json!({"terminated": {
            "reason": end.reason,
            "exitCode": end.exit_code,
            "signal": Some(end.signal).filter(|signal| *signal != 0),
            "startedAt": end.started,
            "finishedAt": end.finished,
        }})
    };
    let state = match &container.state {
        ContainerState::Unreported => return None,
        ContainerState::Waiting { reason } => json!({"waiting": {"reason": reason}}),
        ContainerState::Running { since } => json!({"running": {"startedAt": since}}),
        ContainerState::Terminated(end) => terminated(end),
    };
    Some(json!({
        "name": container.name,
        "ready": container.ready,
        "started": container.started,
        "restartCount": container.restarts,
        "state": state,
        "lastState": container.previous.as_deref().map(terminated),
    }))
}
