//! The release's archive, unpacked elsewhere as krew would.

use std::process::Command;

use fixtures::policy;
use serde_json::Value;

use crate::support::command::{SEXTON, run};
use crate::support::repository;
use crate::support::sandbox::Sandbox;

#[test]
fn from_its_archive_it_plans_and_runs_as_kubectl_sexton() {
    let (sandbox, folder) = (Sandbox::new(), tempfile::tempdir().unwrap());
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .current_dir(folder.path())
            .env("ROOT", repository())
            .env("SEXTON", SEXTON);
        run(command, "").ok().stdout
    };
    shell(
        r#""$ROOT/packaging/archive" "$SEXTON" linux-amd64 dist; tar -xf dist/*; ln -s sexton kubectl-sexton"#,
    );
    let manifest: Value = serde_saphyr::from_str(&shell(
        r#""$ROOT/packaging/krew" v0.1.0 https://example.test/v0.1.0 dist"#,
    ))
    .unwrap();
    let platform = &manifest["spec"]["platforms"][0];
    assert_eq!(platform["uri"], "https://example.test/v0.1.0/sexton-linux-amd64.tar.gz");
    assert_eq!(platform["sha256"], shell("sha256sum dist/*")[..64]);
    assert!(folder.path().join(platform["bin"].as_str().unwrap()).is_file());

    let kubectl = |args: &[&str]| {
        let mut command = sandbox.lab.kubectl();
        command.env("PATH", folder.path()).current_dir(folder.path()).arg("sexton").args(args);
        command.args([
            "-n",
            &sandbox.namespace,
            "--state-namespace",
            &sandbox.namespace,
            "-f",
            "-",
            "-o",
            "json",
        ]);
        run(command, policy("rules: [{status: [Evicted]}]")).ok()
    };
    sandbox.dead_pod("dead");
    assert!(kubectl(&["plan", "--help"]).stdout.contains("Usage: kubectl sexton plan"));
    assert_eq!(kubectl(&["plan"]).decisions(&["name", "verdict"]), ["dead Remove"]);
    assert_eq!(kubectl(&["run", "--once"]).decisions(&["name", "outcome"]), ["dead Removed"]);
    assert!(!sandbox.has("dead"));
}
