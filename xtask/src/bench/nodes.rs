//! A plan for nodes with launches, in the cases that cost the most: every node is due.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::lateness::{NODE_POLICY, node_plans};
use super::policies::{node_policy, underused};
use super::stage::{RUNS, Stage, Times, output, row};
use crate::running::Running;

pub(super) fn run(stage: &Stage<'_>, folder: Option<&Path>) -> Result<()> {
    println!("A node plan with launches, in which every node is due");
    let args = ["run", "--dry-run", "--log-format=json", "--log-level=debug"];
    let mut controller = stage.start(stage.lab.command(stage.sexton).args(args))?;
    controller.wait_for(1, &json!({"message": "started"}))?;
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
                    plan_time(stage, &mut controller)?
                );
                row(&format!("{what}, in a {room} cluster"), figure);
                Ok(())
            })?;
        }
    }
    controller.stop()?;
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

/// The median of some plans, each after a change of the policy.
fn plan_time(stage: &Stage<'_>, controller: &mut Running) -> Result<Duration> {
    let planned = json!({"message": "planned nodes"});
    let mut hours = 1..;
    let mut plan = || {
        // Time for what a plan sets off to end.
        std::thread::sleep(Duration::from_secs(2));
        let known = node_plans(controller).len();
        let timeout = format!("{}h", hours.next().unwrap_or_default());
        stage
            .lab
            .api()
            .merge_patch(NODE_POLICY, &json!({"spec": {"drain": {"timeout": timeout}}}))?;
        controller.wait_for(known + 1, &planned)?;
        Ok(node_plans(controller)[known].1)
    };
    // The first may be without the provider's offerings.
    plan()?;
    Ok(Times::of(RUNS, plan)?.median())
}
