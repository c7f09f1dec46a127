//! The values of `pod` and `node`, in the shapes that `shape` declares. What is unset is absent, as in the API.

use std::collections::HashMap;

use cel::Value;

use super::Checked;
use crate::model::{
    Annotations, Condition, Container, ContainerRole, ContainerState, Labels, Node, Pod,
    Termination,
};
use crate::text::Text;

/// Of the lists and maps, it has only those that the expression names.
pub(super) fn of(pod: &Pod, checked: &Checked) -> Value {
    let if_read =
        |name, value: &dyn Fn() -> Option<Value>| (name, checked.reads(name).then(value).flatten());
    let owners = pod.owner.iter().map(|owner| {
        object([
            ("apiVersion", text(&owner.api_version)),
            ("kind", text(&owner.kind)),
            ("name", text(&owner.name)),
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
        if_read("labels", &|| labels(&pod.labels)),
        ("annotations", annotations(&pod.annotations, &checked.annotation_keys)),
        if_read("ownerReferences", &|| list(owners.clone())),
    ]);
    let spec = object([
        ("nodeName", pod.node.as_deref().and_then(text)),
        ("priority", number(pod.priority)),
        ("priorityClassName", pod.priority_class.as_deref().and_then(text)),
        if_read("containers", &|| specs(true)),
        if_read("initContainers", &|| specs(false)),
    ]);
    let status = object([
        ("phase", text(pod.phase.as_str())),
        ("reason", pod.reason.as_deref().and_then(text)),
        if_read("conditions", &|| conditions(&pod.conditions)),
        if_read("containerStatuses", &|| statuses(true)),
        if_read("initContainerStatuses", &|| statuses(false)),
    ]);
    object([("metadata", metadata), ("spec", spec), ("status", status)]).unwrap_or(Value::Null)
}

pub(super) fn of_node(node: &Node, annotation_keys: &[Text]) -> Value {
    let taints = node.taints.iter().map(|it| {
        let effect = format!("{:?}", it.effect);
        object([("key", text(&it.key)), ("value", text(&it.value)), ("effect", text(&effect))])
    });
    let metadata = object([
        ("name", text(&node.meta.name)),
        ("labels", labels(&node.meta.labels)),
        ("annotations", annotations(&node.meta.annotations, annotation_keys)),
    ]);
    let spec = object([
        ("providerID", node.provider_id.as_deref().and_then(text)),
        ("unschedulable", Some(Value::Bool(node.is_cordoned))),
        ("taints", list(taints)),
    ]);
    let info = [
        ("containerRuntimeVersion", &node.runtime),
        ("kernelVersion", &node.kernel),
        ("kubeletVersion", &node.kubelet),
        ("osImage", &node.os_image),
    ];
    // What a node has not reported must not pass for a value that differs.
    let info = info.map(|(key, value)| (key, text(value).filter(|_| !value.is_empty())));
    let status = object([("conditions", conditions(&node.conditions)), ("nodeInfo", object(info))]);
    object([("metadata", metadata), ("spec", spec), ("status", status)]).unwrap_or(Value::Null)
}

fn labels(labels: &Labels) -> Option<Value> {
    object(labels.iter().map(|(key, value)| (key.as_str(), text(value))))
}

fn annotations(annotations: &Annotations, keys: &[Text]) -> Option<Value> {
    let value = |key| annotations.get(key).and_then(Result::ok).and_then(|it| text(it));
    object(keys.iter().map(|key| (key.as_str(), value(key))))
}

fn conditions(conditions: &[Condition]) -> Option<Value> {
    list(conditions.iter().map(|condition| {
        object([
            ("type", text(&condition.kind)),
            ("status", text(&format!("{:?}", condition.status))),
            ("reason", condition.reason.as_deref().and_then(text)),
        ])
    }))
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
