//! Finding the configurations of the tools that Sexton can stand in for.

use std::collections::BTreeSet;

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;
use sexton_compat::import::Document;

use crate::client::paths::{collection_path, config_map_path};
use crate::{Api, SurveyError};

/// The versions to try, a kind, and whether its objects have a namespace.
const KINDS: [(&[&str], &str, bool); 11] = [
    (&["apps/v1"], "Deployment", true),
    (&["apps/v1"], "ReplicaSet", true),
    (&["apps/v1"], "StatefulSet", true),
    (&["apps/v1"], "DaemonSet", true),
    (&["batch/v1"], "CronJob", true),
    (&["batch/v1"], "Job", true),
    (&["v1"], "Pod", true),
    (&["v1"], "ConfigMap", true),
    (&["karpenter.sh/v1", "karpenter.sh/v1beta1"], "NodePool", false),
    (&["eraser.sh/v1", "eraser.sh/v1alpha1"], "ImageList", false),
    (&["scheduling.k8s.io/v1"], "PriorityClass", false),
];

fn document(mut value: Value, api_version: &str, kind: &str) -> Document {
    if let Some(fields) = value.as_object_mut() {
        fields.extend([("apiVersion".into(), api_version.into()), ("kind".into(), kind.into())]);
    }
    let place: Vec<_> =
        ["namespace", "name"].iter().filter_map(|key| value["metadata"][key].as_str()).collect();
    Document::new(format!("{kind} {}", place.join("/")), value)
}

/// Reads all that an import needs, from one namespace or from the whole cluster. It fails rather
/// than do without anything, since that may be what holds a removal back.
pub async fn survey_peers(
    api: &Api,
    namespace: Option<&str>,
) -> Result<Vec<Document>, SurveyError> {
    let mut found = Vec::new();
    for (versions, kind, _) in KINDS.into_iter().filter(|it| it.2 || namespace.is_none()) {
        let plural = ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural;
        for version in versions {
            let keep = |value| {
                found.extend(Some(document(value, version, kind)).filter(Document::matters))
            };
            match api.list(&collection_path(version, namespace, &plural), keep).await {
                Ok(()) => break,
                Err(error) if error.code() == Some(404) => {}
                Err(cause) => return Err(SurveyError { what: plural, cause }),
            }
        }
    }
    let used: BTreeSet<_> = found.iter().flat_map(Document::config_maps).collect();
    for (namespace, name) in used {
        match api.get(&config_map_path(&namespace, &name)).await {
            Ok(value) => {
                found.extend(Some(document(value, "v1", "ConfigMap")).filter(|it| !it.matters()))
            }
            Err(error) if error.is_gone() => {}
            Err(cause) => return Err(SurveyError { what: format!("the ConfigMap {name}"), cause }),
        }
    }
    Ok(found)
}
