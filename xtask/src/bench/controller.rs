//! What the controller costs when idle, under churn and through a relist.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::churn::under_churn;
use super::lateness::node_plans;
use super::peers::Resident;
use super::policies::Features;
use super::stage::{Stage, row};
use super::{dashboard, lateness};
use crate::running::Running;

const IDLE_FOR: Duration = Duration::from_mins(1);
const CHURN_FOR: Duration = Duration::from_secs(30);
/// A controller has settled once it uses less than a tenth of a core for this long, and plans no nodes.
const SETTLING: Duration = Duration::from_secs(5);
/// It is measured after so many of those, whether it has settled or not.
const MOST_SETTLINGS: usize = 24;

pub(super) fn run(stage: &Stage<'_>) -> Result<()> {
    let mut peaks = Vec::new();
    for features in Features::ALL {
        println!("The controller, with {}", features.name());
        let peak = stage.with(features, || {
            let peak = measure(stage, features)?;
            dashboard::run(stage, peak)?;
            Ok(peak)
        })?;
        peaks.push((features, peak));
    }
    for Resident { name, mut command, watches } in stage.peers.resident(stage.lab)? {
        let peer = stage.start(&mut command)?;
        println!("{name}");
        let report = |when: &str| {
            sleep(IDLE_FOR);
            settle(&peer)?;
            let peak = peer.mebibytes("VmHWM")?;
            row(&format!("peak memory, with {when}"), format!("{peak:.1} MiB"));
            for (features, own) in &peaks {
                row(
                    &format!("  Sexton's with {}, over that", features.name()),
                    format!("{:.3}", own / peak),
                );
            }
            anyhow::Ok(())
        };
        report("start-up")?;
        if watches {
            stage.lab.compact()?;
            // On a large cluster it may not fit in memory beside the API server, which is a result too.
            report("start-up and a relist").unwrap_or_else(|error| row("after a relist", error));
        }
    }
    Ok(())
}

/// Gives its peak memory, in MiB.
fn measure(stage: &Stage<'_>, features: Features) -> Result<f64> {
    let mut command = stage.lab.command(stage.sexton);
    command.args(["run", "--log-format=json", "--log-level=debug"]);
    if features == Features::Everything {
        command.args(["--extender-listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"]);
        command.arg("--worker-image=sexton");
    }
    let mut controller = stage.start(&mut command)?;
    controller.wait_for(1, &json!({"message": "leading"}))?;
    settle(&controller)?;

    let lists = || anyhow::Ok(stage.lists()?.into_values().sum::<u64>());
    let (before, idle) = (lists()?, share_of_a_core(&controller, IDLE_FOR)?);
    row(
        "a minute with nothing changing",
        format!("{:.2}% of a core, {} list requests", 100.0 * idle, lists()? - before),
    );
    let (busy, _) = under_churn(stage.crowd, || share_of_a_core(&controller, CHURN_FOR))?;
    row("under 100 changes a second", format!("{:.1}% of a core", 100.0 * busy));
    lateness::run(stage, &mut controller)?;

    stage.lab.compact()?;
    controller.wait_for(1, &json!({"topic": "pods", "message": "watching again"}))?;
    // Time to lead again, and to plan for everything.
    sleep(2 * SETTLING);
    settle(&controller)?;
    let (peak, code) = (controller.mebibytes("VmHWM")?, controller.mebibytes("RssFile")?);
    row(
        "peak memory, with start-up and a relist",
        format!("{peak:.1} MiB, {code:.1} of it program code"),
    );
    controller.stop()?;
    Ok(peak)
}

fn share_of_a_core(program: &Running, time: Duration) -> Result<f64> {
    let before = program.cpu()?;
    sleep(time);
    Ok(program.cpu()?.saturating_sub(before).div_duration_f64(time))
}

fn settle(program: &Running) -> Result<()> {
    for _ in 0..MOST_SETTLINGS {
        // A plan of all nodes is followed by a rest of ten times its length, and perhaps by another.
        let plans = node_plans(program);
        let rest = plans.last().map(|(_, took)| 11 * *took).unwrap_or_default();
        if share_of_a_core(program, SETTLING + rest)? < 0.1
            && node_plans(program).len() == plans.len()
        {
            break;
        }
    }
    Ok(())
}
