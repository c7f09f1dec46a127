//! Where objects are on the API server.

use kube::Resource;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};

/// The path of a collection: `/api/v1/namespaces/shop/pods`.
pub(crate) fn collection_path(api_version: &str, namespace: Option<&str>, plural: &str) -> String {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let resource =
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, ""), plural);
    DynamicObject::url_path(&resource, namespace)
}

pub(crate) fn config_map_path(namespace: &str, name: &str) -> String {
    format!("{}/{name}", collection_path("v1", Some(namespace), "configmaps"))
}

pub(crate) fn node_path(name: &str) -> String {
    format!("/api/v1/nodes/{name}")
}

pub(crate) fn pods_on(node: &str) -> String {
    format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}")
}
