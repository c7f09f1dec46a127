//! A backlog of dead pods with no rate limit, beside a client that only sends the deletes.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sexton_core::time::Time;

use super::crowd::in_parallel;
use super::stage::{RUNS, Stage, Times, row, timed};

pub(super) const DEAD: usize = 1000;
const CONNECTIONS: usize = 16;

pub(super) fn run(stage: &Stage<'_>) -> Result<()> {
    let delete = |path: &str| Ok(stage.lab.api().transfer("DELETE", path, None).map(drop)?);
    let raw = |dead: &[String]| timed(|| in_parallel(0..DEAD, CONNECTIONS, |it| delete(&dead[it])));
    let alone = Times::of(RUNS, || on_dead_pods(stage, None, raw))?;

    let mut controller = stage.start(stage.lab.command(stage.sexton).args([
        "run",
        "--qps=0",
        "--log-format=json",
    ]))?;
    controller.wait_for(1, &json!({"message": "leading"}))?;
    let [mut watched, mut own] = <[Times; 2]>::default();
    for round in 1..=RUNS {
        let began = Instant::now();
        watched.add(on_dead_pods(stage, None, raw)?);
        // All come due at one moment, once there has been time to make them.
        let due = Time::from(SystemTime::now() + began.elapsed().mul_f64(1.5));
        own.add(on_dead_pods(stage, Some(due), |_| {
            let lead = due - Time::from(SystemTime::now());
            ensure!(lead.nanos() > 0, "the pods came due before all were made");
            // Reading the log takes time from the same cores.
            std::thread::sleep(lead.to_std() + 2 * alone.median());
            let removed = controller.wait_for(round * DEAD, &json!({"message": "removed"}))?;
            Ok((removed.last().and_then(timestamp).context("a line has no time")? - due).to_std())
        })?);
    }
    println!("{DEAD} dead pods, with no rate limit");
    row("from their deadline to the controller's last delete", &own);
    for (what, raw) in [("", alone), (", while the controller watches", watched)] {
        row(
            &format!("  {CONNECTIONS} raw connections{what}"),
            format!("{raw}; Sexton takes {:.2} of that", own.over(&raw)),
        );
    }
    controller.stop()
}

pub(super) fn timestamp(line: &Value) -> Option<Time> {
    line["timestamp"].as_str()?.parse().ok()
}

/// Makes the pods, which may have a deadline, and checks that they are gone after `remove`.
pub(super) fn on_dead_pods(
    stage: &Stage<'_>,
    deadline: Option<Time>,
    remove: impl FnOnce(&[String]) -> Result<Duration>,
) -> Result<Duration> {
    let dead = stage.crowd.add_dead(DEAD, deadline)?;
    stage.collect_garbage()?;
    let time = remove(&dead)?;
    // The server's cache may be slow to hear of the last.
    lab::wait_for("the dead pods to be gone", Duration::from_mins(1), || {
        let left = stage
            .lab
            .api()
            .get("/api/v1/pods?fieldSelector=status.phase%3DFailed&resourceVersion=0")
            .ok()?;
        (left["items"] == json!([])).then_some(())
    })?;
    Ok(time)
}
