//! The value of `pod`, in the shape that `shape` declares. What is unset is absent, as in the API.

use std::collections::HashMap;

use cel::Value;

use crate::model::{Container, ContainerRole, ContainerState, Pod, Termination};
use crate::text::Text;

pub(super) fn longest_list(pod: &Pod) -> u64 {
    let longest = pod.containers.len().max(pod.conditions.len()).max(pod.labels.iter().count());
    longest.max(1).try_into().unwrap_or(u64::MAX)
}

pub(super) fn of(pod: &Pod, annotation_keys: &[Text]) -> Value {
    let labels = pod.labels.iter().map(|(key, value)| (key.as_str(), text(value)));
    let annotations = annotation_keys.iter().map(|key| {
        (key.as_str(), pod.annotations.get(key).and_then(Result::ok).and_then(|v| text(v)))
    });
    let owners = pod.owner.iter().map(|owner| {
        object([
            ("apiVersion", text(&owner.api_version)),
            ("kind", text(&owner.kind)),
            ("name", text(&owner.name)),
        ])
    });
    let conditions = pod.conditions.iter().map(|condition| {
        object([
            ("type", text(&condition.kind)),
            ("status", text(&format!("{:?}", condition.status))),
            ("reason", condition.reason.as_deref().and_then(text)),
        ])
    });
    let containers =
        |app| pod.containers.iter().filter(move |c| (c.role == ContainerRole::App) == app);
    let specs = |app| {
        list(containers(app).map(|c| object([("name", text(&c.name)), ("image", text(&c.image))])))
    };
    let statuses = |app| {
        list(
            containers(app).filter(|c| c.state != ContainerState::Unreported).map(container_status),
        )
    };
    let metadata = object([
        ("name", text(&pod.name)),
        ("namespace", text(&pod.namespace)),
        ("uid", text(&pod.uid)),
        ("labels", object(labels)),
        ("annotations", object(annotations)),
        ("ownerReferences", list(owners)),
    ]);
    let spec = object([
        ("nodeName", pod.node.as_deref().and_then(text)),
        ("priority", number(pod.priority)),
        ("priorityClassName", pod.priority_class.as_deref().and_then(text)),
        ("containers", specs(true)),
        ("initContainers", specs(false)),
    ]);
    let status = object([
        ("phase", text(pod.phase.as_str())),
        ("reason", pod.reason.as_deref().and_then(text)),
        ("conditions", list(conditions)),
        ("containerStatuses", statuses(true)),
        ("initContainerStatuses", statuses(false)),
    ]);
    object([("metadata", metadata), ("spec", spec), ("status", status)]).unwrap_or(Value::Null)
}

fn container_status(container: &Container) -> Option<Value> {
    let state = match &container.state {
        ContainerState::Waiting { reason } => {
            ("waiting", object([("reason", reason.as_deref().and_then(text))]))
        }
        ContainerState::Running { .. } => ("running", object([])),
        ContainerState::Terminated(end) => ("terminated", terminated(end)),
        ContainerState::Unreported => return None,
    };
    object([
        ("name", text(&container.name)),
        ("ready", Some(Value::Bool(container.ready))),
        ("restartCount", number(container.restarts)),
        ("state", object([state])),
        ("lastState", object([("terminated", container.previous.as_deref().and_then(terminated))])),
    ])
}

fn terminated(end: &Termination) -> Option<Value> {
    object([("reason", end.reason.as_deref().and_then(text)), ("exitCode", number(end.exit_code))])
}

// These all give `Some`, so that set and unset fields read alike above.

fn text(text: &str) -> Option<Value> {
    Value::from(text).into()
}

fn number(number: impl Into<i64>) -> Option<Value> {
    Value::Int(number.into()).into()
}

fn list(items: impl Iterator<Item = Option<Value>>) -> Option<Value> {
    Value::from(items.flatten().collect::<Vec<_>>()).into()
}

fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Option<Value>)>) -> Option<Value> {
    let set = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
    Value::from(set.collect::<HashMap<_, _>>()).into()
}
