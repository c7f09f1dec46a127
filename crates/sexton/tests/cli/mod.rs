mod alerts;
mod answers;
pub(crate) mod bad_policies;
mod cases;
mod diff;
mod files;
mod output;
mod pinned;
mod policy_tests;
mod scan;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::command::{Ran, SEXTON, run};

const PODS: &str = "examples/snapshots/pods.json";
const TIDY: &str = "examples/policies/tidy.yaml";
const AT: &str = "2026-12-25T10:07:00Z";
const NOON: &str = "--at=2026-12-25T12:00:00Z";

/// A folder with these files, and with these objects as `objects.json`.
fn folder(files: &[(&str, &str)], objects: impl IntoIterator<Item = impl Into<Value>>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let objects =
        json!({"kind": "List", "items": objects.into_iter().map(Into::into).collect::<Value>()})
            .to_string();
    for (name, text) in files.iter().chain(&[("objects.json", objects.as_str())]) {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

/// Runs a command line there, with no cluster.
fn within(folder: &TempDir, line: &str) -> Ran {
    let mut command = std::process::Command::new(SEXTON);
    command
        .current_dir(folder)
        .env("KUBECONFIG", "no-such-kubeconfig")
        .args(line.split_whitespace());
    run(command, "")
}

/// The same on its objects, at noon on Friday 25 December.
fn at_noon(folder: &TempDir, line: &str) -> Ran {
    within(folder, &format!("{line} --snapshot objects.json {NOON}"))
}
