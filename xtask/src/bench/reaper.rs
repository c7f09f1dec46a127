//! The drop-in's memory.

use anyhow::{Result, ensure};
use serde_json::json;

use super::stage::{Stage, row};

const CYCLES: usize = 3;

pub(super) fn run(stage: &Stage<'_>) -> Result<()> {
    println!("The drop-in's peak memory");
    let live = stage.crowd.running_pods();
    for (what, phase, matches) in
        [("no pod matches", "Failed", 0), ("every live pod matches", "Running", live)]
    {
        let mut command = stage.lab.command(stage.sexton);
        let mut reaper = stage.start(command.arg("reaper").envs([
            ("POD_STATUS_PHASES", phase),
            ("MAX_DURATION", "0s"),
            ("POD_SORTING_STRATEGY", "oldest-first"),
            ("SCHEDULE", "@every 5s"),
            ("DRY_RUN", "true"),
            ("LOG_LEVEL", "debug"),
        ]))?;
        reaper.wait_for(CYCLES + 1, &json!({"msg": "starting reap cycle"}))?;
        let (peak, code) = (reaper.mebibytes("VmHWM")?, reaper.mebibytes("RssFile")?);
        let reported =
            reaper.lines(&json!({"msg": "pod would be reaped but pod-reaper is in dry-run mode"}));
        let has_errors = !reaper.lines(&json!({"level": "error"})).is_empty();
        ensure!(reported.len() >= CYCLES * matches && !has_errors, "its cycles failed");
        row(what, format!("{peak:.1} MiB, {code:.1} of it program code"));
        reaper.stop()?;
    }
    Ok(())
}
