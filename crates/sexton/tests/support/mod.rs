pub(crate) mod admission;
pub(crate) mod command;
pub(crate) mod cri;
pub(crate) mod http;
pub(crate) mod import;
pub(crate) mod objects;
pub(crate) mod proxy;
pub(crate) mod sandbox;
pub(crate) mod server;
pub(crate) mod stored;
pub(crate) mod tls;
pub(crate) mod world;

use std::path::{Path, PathBuf};

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A ClusterPodPolicy named `p`. `spec` is the inside of a YAML flow mapping.
pub(crate) fn policy(spec: &str) -> String {
    resource("ClusterPodPolicy", "p", spec)
}

pub(crate) fn resource(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: sexton.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
    )
}

/// A Budget for pods named `b`.
pub(crate) fn budget(spec: &str) -> String {
    resource("Budget", "b", &format!("target: Pods, {spec}"))
}
