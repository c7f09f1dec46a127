//! Putting Sexton's marks on a node and taking them off, without touching anyone else's.

use http::Method;
use serde_json::{Value, json};
use sexton_core::model::marks::{LEAVING_TAINT, Marks};
use sexton_core::model::{Node, marks};
use sexton_core::node::Reason;
use sexton_core::time::Time;

use crate::client::paths::node_path;
use crate::client::unless_gone;
use crate::state::ledger_store::SEND_WITHIN;
use crate::{Api, ApiError};

#[derive(Clone, Copy)]
pub(crate) enum Marking {
    Leaving(Marks, Reason),
    Due(bool),
    /// It has been uncordoned, so a later cordon must not pass for Sexton's.
    BackInService,
}

fn taints(node: &Value) -> impl Iterator<Item = &Value> {
    node["spec"]["taints"].as_array().into_iter().flatten()
}

/// Taints are one list to a merge patch, so it holds only for the version that it was made from.
fn taint_patch(node: &Value, key: &str, wanted: Option<Value>) -> Value {
    let own =
        wanted.map(|wanted| taints(node).find(|it| it["key"] == key).cloned().unwrap_or(wanted));
    let all: Value = taints(node).filter(|it| it["key"] != key).cloned().chain(own).collect();
    let (uid, version) = (&node["metadata"]["uid"], &node["metadata"]["resourceVersion"]);
    json!({"metadata": {"uid": uid, "resourceVersion": version}, "spec": {"taints": all}})
}

/// Whether the node's cordon is a drain's. Someone may have lifted that and set their own, and
/// then whoever wrote the annotation no longer manages the field.
fn has_own_cordon(node: &Value) -> bool {
    let fields = || {
        node["metadata"]["managedFields"].as_array().into_iter().flatten().map(|it| &it["fieldsV1"])
    };
    let mut of_the_cordon =
        fields().filter(|it| it["f:spec"].get("f:unschedulable").is_some()).peekable();
    let note = format!("f:{}", marks::CORDONED);
    node["spec"]["unschedulable"] == true
        && node["metadata"]["annotations"][marks::CORDONED].is_string()
        && (of_the_cordon.peek().is_none()
            || of_the_cordon.any(|it| it["f:metadata"]["f:annotations"].get(&note).is_some()))
}

pub(crate) fn marking_patch(node: &Value, wanted: Marks, reason: Reason) -> Value {
    let has_taint = taints(node).any(|it| it["key"] == LEAVING_TAINT);
    // A person who has taken the taint off since is not overruled.
    let is_tainted = wanted == Marks::Tainted || wanted == Marks::Unlisted && has_taint;
    let taint = json!({"key": LEAVING_TAINT, "value": reason, "effect": "NoSchedule"});
    let mut patch = taint_patch(node, LEAVING_TAINT, is_tainted.then_some(taint));
    let label = &node["metadata"]["labels"][marks::UNLISTED_LABEL];
    if wanted == Marks::Unlisted && label.is_null() {
        patch["metadata"]["labels"] = json!({marks::UNLISTED_LABEL: marks::UNLISTED_VALUE});
    } else if wanted == Marks::None && label == marks::UNLISTED_VALUE {
        patch["metadata"]["labels"] = json!({marks::UNLISTED_LABEL: null});
    }
    let is_noted = node["metadata"]["annotations"][marks::CORDONED].is_string();
    // Nor is one who has lifted the cordon.
    if is_tainted && node["spec"]["unschedulable"] != true && !(is_noted && has_taint) {
        patch["spec"]["unschedulable"] = true.into();
        patch["metadata"]["annotations"] = json!({marks::CORDONED: reason});
    } else if wanted == Marks::None && is_noted {
        patch["metadata"]["annotations"] = json!({marks::CORDONED: null});
        if has_own_cordon(node) {
            patch["spec"]["unschedulable"] = Value::Null;
        }
    }
    patch
}

/// A node that has changed or gone meanwhile is no failure: the next plan sees to it.
pub(crate) async fn mark(
    api: &Api,
    node: &Node,
    marking: Marking,
    planned: Time,
) -> Result<(), ApiError> {
    let path = node_path(&node.meta.name);
    let write = async {
        let current = api.get(&path).await?;
        if current["metadata"]["uid"] != *node.uid || api.clock.may_be_past(planned + SEND_WITHIN) {
            return Ok(());
        }
        let patch = match marking {
            Marking::Leaving(marks, reason) => marking_patch(&current, marks, reason),
            Marking::BackInService if current["spec"]["unschedulable"] == true => return Ok(()),
            Marking::BackInService => {
                let mut annotations =
                    json!({marks::RETIRED: null, marks::RETIRED_AT: null, marks::CORDONED: null});
                if current["metadata"]["annotations"][marks::RETIRED].is_string() {
                    annotations[marks::RETURNED_AT] = json!(planned.whole_seconds());
                }
                let version = &current["metadata"]["resourceVersion"];
                json!({"metadata": {"resourceVersion": version, "annotations": annotations}})
            }
            Marking::Due(is_due) => {
                let taint = json!({"key": marks::DUE_TAINT, "effect": "PreferNoSchedule"});
                taint_patch(&current, marks::DUE_TAINT, is_due.then_some(taint))
            }
        };
        api.write(Method::PATCH, &path, &patch).await.map(drop)
    };
    match write.await {
        Err(error) if error.code() == Some(409) => Ok(()),
        result => unless_gone(result).map(drop),
    }
}

/// What takes every mark of Sexton's off a node, and those marks' names. `None` if it has none.
pub(crate) fn clearing_patch(node: &Value) -> Option<(Value, Vec<&'static str>)> {
    let keys = [LEAVING_TAINT, marks::DUE_TAINT];
    let mut found: Vec<_> =
        keys.into_iter().filter(|key| taints(node).any(|it| it["key"] == *key)).collect();
    let mut patch = marking_patch(node, Marks::None, Reason::Empty);
    patch["spec"]["taints"] =
        taints(node).filter(|it| keys.iter().all(|key| it["key"] != *key)).cloned().collect();
    found.extend(patch["metadata"].get("labels").map(|_| marks::UNLISTED_LABEL));
    found.extend(patch["metadata"].get("annotations").map(|_| marks::CORDONED));
    (!found.is_empty()).then_some((patch, found))
}
