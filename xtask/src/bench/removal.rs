//! Removing dead pods with no rate limit, beside a client that only sends the deletes.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sexton_core::time::Time;

use super::crowd::in_parallel;
use super::peers::FAILED_PODS;
use super::stage::{Stage, Times, output, row, timed};

const DEAD: usize = 1000;
const CONNECTIONS: usize = 16;
const RUNS: usize = 3;

pub(super) fn run(stage: &Stage<'_>) -> Result<()> {
    let [mut raw, mut removing, mut whole, mut peer] = <[Times; 4]>::default();
    let delete = |path: &str| Ok(stage.lab.api().transfer("DELETE", path, None).map(drop)?);
    for _ in 0..RUNS {
        raw.add(on_dead_pods(stage, |dead| {
            in_parallel(0..DEAD, CONNECTIONS, |it| delete(&dead[it]))
        })?);
        let args = ["run", "--once", "--qps=0", "--log-format=json"];
        let (mut command, mut ended) = (stage.command(&args, FAILED_PODS)?, None);
        whole.add(on_dead_pods(stage, |_| {
            ended.insert(stage.start(command.stdout(Stdio::null()))?).finish()
        })?);
        let logged = |message| {
            let line = ended.as_ref().and_then(|it| it.lines(&json!({"message": message})).pop());
            line.as_ref().and_then(timestamp).context("a line is not in the log")
        };
        removing.add((logged("removed")? - logged("started")?).to_std());
        if let Some(mut command) = stage.peers.descheduler(stage.lab)? {
            peer.add(on_dead_pods(stage, |_| output(&mut command).map(drop))?);
        }
    }
    println!("{DEAD} dead pods, with no rate limit");
    row(&format!("{CONNECTIONS} raw connections"), &raw);
    row("sexton run --once, from its full cache on", &removing);
    row("  over the raw connections", format!("{:.2}", removing.over(&raw)));
    row("sexton run --once, the whole command", &whole);
    if !peer.is_empty() {
        row("descheduler, the whole command", &peer);
        row("  over sexton", format!("{:.2}", peer.over(&whole)));
    }
    Ok(())
}

pub(super) fn timestamp(line: &Value) -> Option<Time> {
    line["timestamp"].as_str()?.parse().ok()
}

/// Makes the pods, times `remove`, and checks that they are gone.
fn on_dead_pods(
    stage: &Stage<'_>,
    remove: impl FnOnce(&[String]) -> Result<()>,
) -> Result<Duration> {
    let dead = stage.crowd.add_dead(DEAD)?;
    stage.collect_garbage()?;
    let time = timed(|| remove(&dead))?;
    // Time for the server's cache to hear of the last.
    std::thread::sleep(Duration::from_secs(1));
    let left = stage
        .lab
        .api()
        .get("/api/v1/pods?fieldSelector=status.phase%3DFailed&resourceVersion=0")?;
    ensure!(left["items"] == json!([]), "some dead pods were not removed");
    Ok(time)
}
