//! Where objects are on the API server.

/// The path of a collection: `/api/v1/namespaces/shop/pods`.
pub(crate) fn collection_path(api_version: &str, namespace: Option<&str>, plural: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    match namespace {
        Some(namespace) => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
        None => format!("/{root}/{api_version}/{plural}"),
    }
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
