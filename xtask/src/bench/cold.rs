//! `sexton plan` from nothing, beside a client that only downloads what that reads.

use std::process::Stdio;

use anyhow::Result;

use super::crowd::in_parallel;
use super::peers::FAILED_PODS;
use super::policies::Features;
use super::stage::{RUNS, Stage, Times, output, row, timed};

pub(super) fn run(stage: &Stage<'_>) -> Result<()> {
    println!("A cold plan");
    let own = |name| {
        let mut command = stage.lab.command(stage.sexton);
        command.arg(name);
        command
    };
    compare(stage, "for Failed pods", stage.command(&["plan"], FAILED_PODS)?)?;
    for features in Features::ALL {
        stage
            .with(features, || compare(stage, &format!("with {}", features.name()), own("plan")))?;
    }
    compare(stage, "sexton scan", own("scan"))
}

fn compare(stage: &Stage<'_>, what: &str, mut command: std::process::Command) -> Result<()> {
    command.stdout(Stdio::null());
    // The API server's own counts say what the command reads.
    let before = stage.lists()?;
    output(&mut command)?;
    let read: Vec<_> = stage
        .lists()?
        .into_iter()
        .filter(|(path, count)| before.get(path) != Some(count))
        .collect();
    let list = |index: usize| {
        let (api, path) = (stage.lab.api(), format!("{}?resourceVersion=0", read[index].0));
        // Custom resources do not come as protobuf.
        if path.contains("sexton.dev") {
            api.get(&path)?;
        } else {
            api.transfer("GET", &path, None)?;
        }
        Ok(())
    };
    let [mut raw, mut whole] = <[Times; 2]>::default();
    // In turns, so that a busy spell of the machine falls on each alike.
    for _ in 0..RUNS {
        stage.collect_garbage()?;
        raw.add(timed(|| in_parallel(0..read.len(), read.len(), list))?);
        stage.collect_garbage()?;
        whole.add(timed(|| output(&mut command))?);
    }
    row(what, format!("{whole}, {:.2} of the raw lists", whole.over(&raw)));
    row(&format!("  raw lists of those {} kinds, all at once", read.len()), raw);
    Ok(())
}
