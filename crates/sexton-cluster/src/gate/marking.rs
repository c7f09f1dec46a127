//! Putting Sexton's marks on a node and taking them off, without touching anyone else's.

use http::Method;
use k8s_openapi::api::core::v1::Taint;
use serde::Deserialize;
use serde_json::{Value, json};
use sexton_api::wire::Lean;
use sexton_core::model::marks::{LEAVING_TAINT, Marks};
use sexton_core::model::{Node, annotation, marks};
use sexton_core::node::Reason;
use sexton_core::time::Time;

use crate::client::paths::{collection_path, node_path};
use crate::client::unless_gone;
use crate::state::ledger_store::SEND_WITHIN;
use crate::{Api, ApiError};

#[derive(Clone, Copy)]
pub(crate) enum Marking {
    Leaving(Marks, Reason),
    Due(bool),
    /// It has been uncordoned, so a later cordon must not pass for Sexton's.
    BackInService,
    /// Its launch is over, so Karpenter may take it again.
    Unshielded,
}

/// As much of a Node as its marks are on.
pub(crate) type MarkedNode = Lean<NodeSpec>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeSpec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

fn taint(key: &str, value: Option<String>, effect: &str) -> Taint {
    Taint { key: key.into(), value, effect: effect.into(), ..Taint::default() }
}

/// Taints are one list to a merge patch, so it holds only for the version that it was made from.
fn taint_patch(
    Lean { metadata, spec, .. }: &MarkedNode,
    key: &str,
    wanted: Option<&Taint>,
) -> Value {
    let own = wanted.map(|wanted| spec.taints.iter().find(|it| it.key == key).unwrap_or(wanted));
    let all: Vec<_> = spec.taints.iter().filter(|it| it.key != key).chain(own).collect();
    json!({"metadata": {"uid": metadata.uid, "resourceVersion": metadata.resource_version}, "spec": {"taints": all}})
}

/// Whether the node's cordon is a drain's. Someone may have lifted that and set their own, and
/// then whoever wrote the annotation no longer manages the field.
fn has_own_cordon(Lean { metadata, spec, .. }: &MarkedNode) -> bool {
    let mut of_the_cordon =
        metadata.managed_fields.iter().filter(|it| it.sets_in_the_spec("unschedulable")).peekable();
    spec.unschedulable
        && (of_the_cordon.peek().is_none()
            || of_the_cordon.any(|it| it.sets_the_annotation(marks::CORDONED)))
}

/// A drain cordons too, and the node may still have the annotation of an earlier retirement.
pub(crate) fn is_retired(Lean { metadata, spec, .. }: &MarkedNode) -> bool {
    spec.unschedulable
        && metadata.annotation(marks::RETIRED).is_some()
        && metadata.annotation(marks::CORDONED).is_none()
}

pub(crate) fn marking_patch(node: &MarkedNode, wanted: Marks, reason: Reason) -> Value {
    let has_taint = node.spec.taints.iter().any(|it| it.key == LEAVING_TAINT);
    // A person who has taken the taint off since is not overruled.
    let is_tainted = wanted == Marks::Tainted || wanted == Marks::Unlisted && has_taint;
    let taint = is_tainted.then(|| taint(LEAVING_TAINT, Some(reason.to_string()), "NoSchedule"));
    let mut patch = taint_patch(node, LEAVING_TAINT, taint.as_ref());
    let label = node.metadata.label(marks::UNLISTED_LABEL);
    if wanted == Marks::Unlisted && label.is_none() {
        patch["metadata"]["labels"] = json!({marks::UNLISTED_LABEL: marks::UNLISTED_VALUE});
    } else if wanted == Marks::None && label == Some(marks::UNLISTED_VALUE) {
        patch["metadata"]["labels"] = json!({marks::UNLISTED_LABEL: null});
    }
    let is_noted = node.metadata.annotation(marks::CORDONED).is_some();
    // Nor is one who has lifted the cordon.
    if is_tainted && !node.spec.unschedulable && !(is_noted && has_taint) {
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
        let current: MarkedNode = api.get(&path).await?;
        if current.metadata.uid != node.uid || api.clock.may_be_past(planned + SEND_WITHIN) {
            return Ok(());
        }
        let patch = match marking {
            Marking::Leaving(marks, reason) => marking_patch(&current, marks, reason),
            Marking::BackInService if current.spec.unschedulable => return Ok(()),
            Marking::BackInService => {
                let mut annotations =
                    json!({marks::RETIRED: null, marks::RETIRED_AT: null, marks::CORDONED: null});
                if current.metadata.annotation(marks::RETIRED).is_some() {
                    annotations[marks::RETURNED_AT] = json!(planned.whole_seconds());
                }
                let version = &current.metadata.resource_version;
                json!({"metadata": {"resourceVersion": version, "annotations": annotations}})
            }
            Marking::Unshielded if current.metadata.annotation(marks::SHIELDED).is_none() => {
                return Ok(());
            }
            Marking::Unshielded => {
                unshield_claim(api, &current).await?;
                unshielding_patch()
            }
            Marking::Due(is_due) => {
                let taint = taint(marks::DUE_TAINT, None, "PreferNoSchedule");
                taint_patch(&current, marks::DUE_TAINT, is_due.then_some(&taint))
            }
        };
        api.write_unread(Method::PATCH, &path, &patch).await
    };
    match write.await {
        Err(error) if error.code() == Some(409) => Ok(()),
        result => unless_gone(result).map(drop),
    }
}

fn unshielding_patch() -> Value {
    json!({"metadata": {"annotations": {marks::SHIELDED: null, annotation::DO_NOT_DISRUPT: null}}})
}

/// This comes before the node's own patch, since the node is what shows that there is more to do.
pub(crate) async fn unshield_claim(
    api: &Api,
    Lean { metadata, .. }: &MarkedNode,
) -> Result<(), ApiError> {
    let Some((version, name)) =
        metadata.annotation(marks::SHIELDED).and(metadata.owner("NodeClaim"))
    else {
        return Ok(());
    };
    let claim = format!("{}/{name}", collection_path(version, None, "nodeclaims"));
    unless_gone(api.write_unread(Method::PATCH, &claim, &unshielding_patch()).await).map(drop)
}

/// What takes every mark of Sexton's off a node, and those marks' names. `None` if it has none.
pub(crate) fn clearing_patch(node: &MarkedNode) -> Option<(Value, Vec<&'static str>)> {
    let keys = [LEAVING_TAINT, marks::DUE_TAINT];
    let mut found: Vec<_> =
        keys.into_iter().filter(|key| node.spec.taints.iter().any(|it| it.key == *key)).collect();
    let mut patch = marking_patch(node, Marks::None, Reason::Empty);
    let others = node.spec.taints.iter().filter(|it| !keys.contains(&it.key.as_str()));
    patch["spec"]["taints"] = json!(others.collect::<Vec<_>>());
    found.extend(patch["metadata"].get("labels").map(|_| marks::UNLISTED_LABEL));
    found.extend(patch["metadata"].get("annotations").map(|_| marks::CORDONED));
    if node.metadata.annotation(marks::SHIELDED).is_some() {
        for key in [marks::SHIELDED, annotation::DO_NOT_DISRUPT] {
            patch["metadata"]["annotations"][key] = Value::Null;
            found.push(key);
        }
    }
    (!found.is_empty()).then_some((patch, found))
}
