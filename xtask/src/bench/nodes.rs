//! A plan for nodes, in the case that costs the most: every node is due.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::stage::{Stage, Times, output, row, timed};

const RUNS: usize = 5;

pub(super) fn policy(suspend: bool) -> String {
    let spec = json!({"underutilized": {"after": "0s"}, "provider": {"cordon": {}}, "dryRun": true, "suspend": suspend});
    json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "NodePolicy", "metadata": {"name": "bench"}, "spec": spec})
        .to_string()
}

pub(super) fn run(stage: &Stage<'_>, snapshot: Option<&Path>) -> Result<()> {
    let snapshot = snapshot.map_or_else(|| stage.lab.dir().join("snapshot.json"), Into::into);
    fs::write(&snapshot, output(stage.lab.command(stage.sexton).arg("snapshot"))?)?;
    println!("A plan in which every node is due");
    for (what, source) in [("a snapshot", Some(&snapshot)), ("the API server", None)] {
        let command = |suspend| {
            let mut command = stage.command(&["plan", "-o", "json"], &policy(suspend))?;
            command.args(source.into_iter().flat_map(|path| [Path::new("--snapshot"), path]));
            anyhow::Ok(command)
        };
        let (mut active, mut idle) = (command(false)?, command(true)?);
        let plan: Value = serde_json::from_slice(&output(&mut active)?)?;
        let judged = plan["decisions"].as_array().map_or(0, Vec::len);
        ensure!(judged == stage.crowd.nodes, "only {judged} nodes were judged");
        let [mut whole, mut reading] = <[Times; 2]>::default();
        for _ in 0..RUNS {
            whole.add(timed(|| output(&mut active))?);
            reading.add(timed(|| output(&mut idle))?);
        }
        row(&format!("from {what}"), &whole);
        row("  over reading alone", format!("{:.2}", whole.over(&reading)));
    }
    Ok(())
}
