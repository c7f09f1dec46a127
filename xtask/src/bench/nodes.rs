//! A plan for nodes with launches, in the cases that cost the most: every node is due.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::lateness::{NODE_POLICY, node_plans};
use super::policies::{node_policy, underused};
use super::stage::{Stage, Times, output, row};

pub(super) fn run(stage: &Stage<'_>, folder: Option<&Path>) -> Result<()> {
    println!("A node plan with launches, in which every node is due");
    for (is_full, room) in [(false, "roomy"), (true, "full")] {
        stage.crowd.set_full(is_full)?;
        for (what, reason) in
            [("drifted", json!({"drift": {"kubeletVersion": "v1.35"}})), ("underused", underused())]
        {
            stage.having(&[node_policy(&reason, stage.provider)], || {
                if let Some(folder) = folder {
                    let name = format!("{what}-{room}-{}.json", stage.crowd.nodes().len());
                    fs::write(
                        folder.join(name),
                        output(stage.lab.command(stage.sexton).arg("snapshot"))?,
                    )?;
                }
                let (removals, launches) = outcome(stage)?;
                let figure = format!(
                    "{:.2?}, for {removals} removals and {launches} launches",
                    plan_time(stage)?
                );
                row(&format!("{what}, in a {room} cluster"), figure);
                Ok(())
            })?;
        }
    }
    stage.crowd.set_full(false)
}

/// How many nodes the plan removes, and how many it launches.
fn outcome(stage: &Stage<'_>) -> Result<(usize, usize)> {
    let plan: Value = serde_json::from_slice(&output(
        stage.lab.command(stage.sexton).args(["plan", "-o", "json"]),
    )?)?;
    let nodes: Vec<_> = plan["decisions"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["kind"] == "Node")
        .collect();
    ensure!(nodes.len() == stage.crowd.nodes().len(), "only {} nodes were judged", nodes.len());
    Ok((
        nodes.iter().filter(|it| it["verdict"] == "Remove").count(),
        plan["launches"].as_array().map_or(0, Vec::len),
    ))
}

/// The median of three plans by a controller that has settled, each after a change of its policy.
fn plan_time(stage: &Stage<'_>) -> Result<Duration> {
    let args = ["run", "--dry-run", "--log-format=json", "--log-level=debug"];
    let mut controller = stage.start(stage.lab.command(stage.sexton).args(args))?;
    let planned = json!({"message": "planned nodes"});
    controller.wait_for(2, &planned)?;
    let mut hours = 1..;
    let times = Times::of(3, || {
        // Time for what a plan sets off to end.
        std::thread::sleep(Duration::from_secs(2));
        let known = node_plans(&controller).len();
        let timeout = format!("{}h", hours.next().unwrap_or_default());
        stage
            .lab
            .api()
            .merge_patch(NODE_POLICY, &json!({"spec": {"drain": {"timeout": timeout}}}))?;
        controller.wait_for(known + 1, &planned)?;
        Ok(node_plans(&controller)[known].1)
    })?;
    Ok(times.median())
}
