//! The cluster tests, on programs of other versions than the lab's own.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::binary;

/// The tests that start a cluster, by their modules.
const MODULES: [&str; 6] =
    ["cluster::", "compat::", "images::", "install::", "nodes::", "watching::"];
const KUBERNETES: [&str; 4] =
    ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"];
const CONTAINERD: [&str; 3] = ["containerd", "ctr", "containerd-shim-runc-v2"];

#[derive(Args)]
#[group(required = true)]
struct Folders {
    /// A folder with kube-apiserver, kube-controller-manager, kube-scheduler and kubelet, and perhaps etcd and kubectl
    #[arg(long, value_name = "DIR")]
    kubernetes: Option<PathBuf>,
    /// A folder with containerd, ctr and containerd-shim-runc-v2, and perhaps runc
    #[arg(long, value_name = "DIR")]
    containerd: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Versions {
    #[command(flatten)]
    folders: Folders,
    /// Run only the tests whose names have one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
}

/// Says what is in a folder. A program that it lacks would silently be the lab's own.
fn check(folder: &Path, programs: &[&str]) -> Result<PathBuf> {
    let folder = path::absolute(folder)?;
    for name in programs {
        ensure!(folder.join(name).is_file(), "{} has no {name}", folder.display());
    }
    let first = folder.join(programs[0]);
    let version = Command::new(&first).arg("--version").output();
    let version = version.with_context(|| format!("cannot run {}", first.display()))?;
    println!("{}", String::from_utf8_lossy(&version.stdout).trim());
    Ok(folder)
}

impl Versions {
    pub(crate) fn run(&self) -> Result<()> {
        let Folders { kubernetes, containerd } = &self.folders;
        let kubernetes = kubernetes.as_deref().map(|it| check(it, &KUBERNETES)).transpose()?;
        let containerd = containerd.as_deref().map(|it| check(it, &CONTAINERD)).transpose()?;
        let usual = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(containerd.into_iter().chain(env::split_paths(&usual)))?;
        let pass = |flags: &[&str]| {
            let mut cargo = binary::cargo(&binary::repository());
            cargo
                .args(["test", "--workspace", "--test", "all", "--"])
                .args(flags)
                .env("PATH", &path);
            cargo.args(&self.filters).args(MODULES.iter().filter(|_| self.filters.is_empty()));
            cargo
                .envs(kubernetes.iter().map(|it| ("KUBEBUILDER_ASSETS", it)))
                .status()
                .map(|it| it.success())
        };
        // Only the tests that need root have a real node, and so containerd.
        let simulated = kubernetes.is_none() || pass(&[])?;
        let real = pass(&["--ignored", "--test-threads", "2"])?;
        ensure!(simulated && real, "some tests failed");
        Ok(())
    }
}
