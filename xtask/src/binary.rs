//! Building and running the `sexton` binary.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use lab::Lab;
use serde_json::Value;

use crate::running::Running;

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Builds it with a Cargo profile, and returns its path.
pub(crate) fn build(profile: &str) -> Result<PathBuf> {
    build_in(&repository(), profile, None)
}

/// The same from other sources, or into another folder.
pub(crate) fn build_in(sources: &Path, profile: &str, target: Option<&Path>) -> Result<PathBuf> {
    let mut cargo = cargo(sources);
    cargo.args(["build", "--bin", "sexton", "--profile", profile]);
    // So that dependencies have the features that the tests have already built them with.
    cargo.args((profile == "dev").then_some("--workspace"));
    executable(cargo.envs(target.map(|it| ("CARGO_TARGET_DIR", it))))
}

pub(crate) fn cargo(sources: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // What Cargo tells this program about itself would make build scripts run again.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            command.env_remove(name);
        }
    }
    command.current_dir(sources);
    command
}

/// Runs a `cargo build`, and gives the path of what it built.
pub(crate) fn executable(build: &mut Command) -> Result<PathBuf> {
    let output =
        build.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the build failed");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let path =
        messages.flatten().filter_map(|it| it["executable"].as_str().map(PathBuf::from)).last();
    path.context("cargo did not say what it built")
}

/// `kubectl apply`, quietly.
pub(crate) fn apply(lab: &Lab, manifests: &[u8]) -> Result<()> {
    let mut kubectl = lab
        .kubectl()
        .args(["apply", "-f", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()?;
    kubectl.stdin.take().context("kubectl has no input")?.write_all(manifests)?;
    ensure!(kubectl.wait()?.success(), "kubectl apply failed");
    Ok(())
}

/// Applies `sexton manifests` with these flags, and waits for its CRDs.
pub(crate) fn install(lab: &Lab, sexton: &Path, flags: &[&str]) -> Result<()> {
    apply(lab, &lab.command(sexton).arg("manifests").args(flags).output()?.stdout)?;
    let wait = ["wait", "--for=condition=Established", "crd", "--all", "--timeout=2m"];
    ensure!(lab.kubectl().args(wait).output()?.status.success(), "the CRDs are not served");
    Ok(())
}

/// Runs a `sexton dashboard` command on a free port, and gives its address.
pub(crate) fn start_dashboard(lab: &Lab, mut command: Command) -> Result<(Running, String)> {
    command.args(["--listen=127.0.0.1:0", "--refresh=1s"]).stdout(Stdio::piped());
    let mut dashboard = Running::start(lab, "dashboard", &mut command)?;
    let url = dashboard.child().stdout.take().and_then(|it| BufReader::new(it).lines().next());
    let url = url.context("the dashboard did not start")??;
    Ok((dashboard, url.trim_start_matches("http://").trim_end_matches('/').to_owned()))
}
