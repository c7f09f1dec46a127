//! Turning Cluster Autoscaler's scale-down off for a node, and on again, without touching anyone else's word on it.

use http::Method;
use serde_json::{Value, json};
use sexton_api::wire::{Lean, LeanMeta};
use sexton_core::model::annotation::SCALE_DOWN_DISABLED;
use sexton_core::model::marks::SHIELDED_FOR;
use sexton_core::text::Text;

use crate::client::paths::node_path;
use crate::client::{unless, unless_gone};
use crate::{Api, ApiError};

/// The annotations that go with Sexton's shield, if the node has one.
pub(super) fn own_annotations(metadata: &LeanMeta) -> impl Iterator<Item = &'static str> + use<> {
    let is_own = metadata.annotation(SHIELDED_FOR).is_some();
    let is_as_set = is_own && metadata.annotation(SCALE_DOWN_DISABLED) == Some("true");
    [is_own.then_some(SHIELDED_FOR), is_as_set.then_some(SCALE_DOWN_DISABLED)].into_iter().flatten()
}

/// Shields nodes for the drain of another, or takes its shields off. One that changes meanwhile is left to the next plan.
pub(crate) async fn shield(
    api: &Api,
    names: &[Text],
    drained: &str,
    is_wanted: bool,
) -> Result<(), ApiError> {
    for path in names.iter().map(|it| node_path(it)) {
        let found: Option<Lean> = api.find(&path).await?;
        let Some(Lean { metadata, .. }) = found else { continue };
        let annotations = if is_wanted && metadata.annotation(SCALE_DOWN_DISABLED).is_none() {
            json!({SHIELDED_FOR: drained, SCALE_DOWN_DISABLED: "true"})
        } else if !is_wanted && metadata.annotation(SHIELDED_FOR) == Some(drained) {
            own_annotations(&metadata).map(|key| (key, Value::Null)).collect()
        } else {
            continue;
        };
        let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "annotations": annotations}});
        unless_gone(unless(409, api.write_unread(Method::PATCH, &path, &patch).await))?;
    }
    Ok(())
}
