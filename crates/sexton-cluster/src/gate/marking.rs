//! Putting Sexton's marks on a node and taking them off, without touching anyone else's.

use http::Method;
use k8s_openapi::api::core::v1::{NodeCondition, Taint};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sexton_api::wire::{self, Encoded, Lean};
use sexton_core::model::marks::{LEAVING_TAINT, Marks};
use sexton_core::model::reboot::{self, Order};
use sexton_core::model::{Node, Projection, annotation, marks};
use sexton_core::node::Reason;
use sexton_core::text::Text;
use sexton_core::time::Time;

use crate::client::paths::{collection_path, node_path};
use crate::client::{unless, unless_gone};
use crate::state::ledger_store::{Permit, SEND_WITHIN};
use crate::{Api, ApiError};

#[derive(Clone, Copy)]
pub(crate) enum Marking {
    Leaving(Marks, Reason),
    /// Every mark comes off, unless its agent has just taken an order.
    Undone,
    Due(bool),
    /// It has been uncordoned, so a later cordon must not pass for Sexton's.
    BackInService,
    /// Its launch is over, so Karpenter may take it again.
    Unshielded,
}

/// As much of a Node as its marks are on.
pub(crate) type MarkedNode = Lean<NodeSpec, NodeStatus>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct NodeStatus {
    node_info: NodeInfo,
    conditions: Vec<NodeCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeInfo {
    #[serde(rename = "bootID")]
    boot_id: String,
}

impl NodeStatus {
    /// The types of the conditions that Sexton or its agent has set.
    pub(crate) fn own_conditions(&self) -> impl Iterator<Item = &str> {
        let is_own = |it: &&NodeCondition| {
            it.type_ == reboot::CONDITION
                || it.reason.as_ref().is_some_and(|it| it.starts_with(marks::CONDITION_REASON))
        };
        self.conditions.iter().filter(is_own).map(|it| it.type_.as_str())
    }
}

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

/// A node as the planner would have it.
fn model(node: &RawValue) -> Result<Node, ApiError> {
    wire::decode_node(Encoded::Json(node.get()), &Projection::default())
        .map_err(ApiError::unreadable)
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
    } else if matches!(wanted, Marks::None | Marks::Cordoned)
        && label == Some(marks::UNLISTED_VALUE)
    {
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
    if let Some(order) = node
        .metadata
        .annotation(marks::REBOOT_ORDER)
        .filter(|_| matches!(wanted, Marks::None | Marks::Cordoned))
    {
        patch["metadata"]["annotations"][marks::REBOOT_ORDER] = Value::Null;
        let boot_id = &node.status.node_info.boot_id;
        if let Some(order) = order.parse::<Order>().ok().filter(|it| it.boot_id != *boot_id) {
            patch["metadata"]["annotations"][marks::REBOOTED_AT] = json!(order.given);
        }
    }
    patch
}

/// A node that has changed or gone meanwhile is no failure: the next plan sees to it.
///
/// `is_wanted` is asked after the node is read. So if it says yes, any later write of the node fails the patch.
pub(crate) async fn mark(
    api: &Api,
    node: &Node,
    marking: Marking,
    planned: Time,
    is_wanted: impl Future<Output = Result<bool, ApiError>>,
) -> Result<(), ApiError> {
    let path = node_path(&node.meta.name);
    let write = async {
        let whole: Box<RawValue> = api.get(&path).await?;
        let current: MarkedNode =
            serde_json::from_str(whole.get()).map_err(ApiError::unreadable)?;
        if current.metadata.uid != node.uid
            || !is_wanted.await?
            || api.clock.may_be_past(planned + SEND_WITHIN)
        {
            return Ok(());
        }
        let patch = match marking {
            Marking::Leaving(marks, reason) => marking_patch(&current, marks, reason),
            // The patch holds only for this version, so an agent cannot take the order meanwhile.
            Marking::Undone if reboot::is_past_recall(&model(&whole)?) => return Ok(()),
            Marking::Undone => marking_patch(&current, Marks::None, Reason::Empty),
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

/// Tells the agent of a drained node to end one boot. It holds only for the node as that was judged.
pub(crate) async fn order_reboot(
    api: &Api,
    node: &Node,
    boot_id: Text,
    permit: &Permit,
) -> Result<(), ApiError> {
    if permit.is_outdated() || permit.has_expired() {
        return Ok(());
    }
    let order = Order { boot_id, given: permit.planned() }.to_string();
    let patch = json!({"metadata": {"uid": node.uid, "resourceVersion": node.resource_version, "annotations": {marks::REBOOT_ORDER: order}}});
    unless_gone(unless(
        409,
        api.write_unread(Method::PATCH, &node_path(&node.meta.name), &patch).await,
    ))
    .map(drop)
}

/// Sets some of a node's conditions, and takes those of the types in `clear` off.
pub(crate) async fn change_conditions<'a>(
    api: &Api,
    name: &str,
    metadata: Value,
    set: Vec<Value>,
    clear: impl Iterator<Item = &'a str>,
) -> Result<(), ApiError> {
    let conditions: Vec<_> =
        set.into_iter().chain(clear.map(|it| json!({"type": it, "$patch": "delete"}))).collect();
    api.patch_node_status(
        name,
        &json!({"metadata": metadata, "status": {"conditions": conditions}}),
    )
    .await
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

/// What takes every mark of Sexton's off a node but those that are `left`, and those marks' names. `None` if it has none.
pub(crate) fn clearing_patch(node: &MarkedNode, left: Marks) -> Option<(Value, Vec<&'static str>)> {
    let keys = [LEAVING_TAINT, marks::DUE_TAINT];
    let mut found: Vec<_> =
        keys.into_iter().filter(|key| node.spec.taints.iter().any(|it| it.key == *key)).collect();
    let mut patch = marking_patch(node, left, Reason::Empty);
    let others = node.spec.taints.iter().filter(|it| !keys.contains(&it.key.as_str()));
    patch["spec"]["taints"] = json!(others.collect::<Vec<_>>());
    found.extend(patch["metadata"].get("labels").map(|_| marks::UNLISTED_LABEL));
    let is_cleared =
        |key: &&str| patch["metadata"].get("annotations").is_some_and(|it| it.get(key).is_some());
    found.extend([marks::CORDONED, marks::REBOOT_ORDER].into_iter().filter(is_cleared));
    let of_karpenter = node
        .metadata
        .annotation(marks::SHIELDED)
        .map(|_| [marks::SHIELDED, annotation::DO_NOT_DISRUPT]);
    for key in
        of_karpenter.into_iter().flatten().chain(super::shields::own_annotations(&node.metadata))
    {
        patch["metadata"]["annotations"][key] = Value::Null;
        found.push(key);
    }
    (!found.is_empty()).then_some((patch, found))
}
