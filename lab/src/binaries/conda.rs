//! Installs programs from conda-forge.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{on_path, report, version};
use crate::{
    error::{Doing, Error},
    process::tail,
};

pub(super) fn find() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(on_path)
}

/// Builds an environment in `staging`, and copies the named programs out of it.
pub(super) fn install(
    tool: &Path,
    names: &[&str],
    kubernetes: &str,
    staging: &Path,
) -> Result<(), Error> {
    let packages: BTreeSet<_> = names
        .iter()
        .map(|name| format!("{}={}", package(name), version(name, kubernetes)))
        .collect();
    let packages = Vec::from_iter(packages);
    report(&format!("installing {} with {}", packages.join(", "), tool.display()));
    let prefix = staging.join("environment");
    let output = Command::new(tool)
        .args(["create", "--yes", "--override-channels", "-c", "conda-forge", "--prefix"])
        .arg(&prefix)
        .args(&packages)
        .stdin(Stdio::null())
        .output()
        .doing(format!("run {}", tool.display()))?;
    if !output.status.success() {
        return Err(Error::Process {
            name: tool.display().to_string(),
            problem: format!("failed ({})", output.status),
            log: tail(&[output.stdout, output.stderr].concat()),
        });
    }
    // They need nothing else from the environment.
    for name in names {
        fs::copy(prefix.join("bin").join(name), staging.join(name))
            .doing(format!("copy {name} out of its conda environment"))?;
    }
    Ok(())
}

fn package(name: &str) -> &str {
    match name {
        "etcd" | "trivy" | "grype" | "geckodriver" => name,
        "kubectl" => "kubernetes-client",
        "helm" => "kubernetes-helm",
        "kubelet" => "kubernetes-node",
        _ => "kubernetes-server",
    }
}
