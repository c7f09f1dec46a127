//! Whole commands for Failed pods, beside descheduler's single pass.

use std::process::Stdio;

use anyhow::Result;

use super::peers::FAILED_PODS;
use super::removal::{DEAD, on_dead_pods};
use super::stage::{RUNS, Stage, Times, output, row, timed};

pub(super) fn run(stage: &Stage<'_>) -> Result<()> {
    let command = |args: &[&str]| stage.command(args, FAILED_PODS);
    let (mut plan, mut once) = (command(&["plan"])?, command(&["run", "--once", "--qps=0"])?);
    let mut peer = stage.peers.descheduler(stage.lab)?;
    let [mut planning, mut removing, mut peer_idle, mut peer_removing] = <[Times; 4]>::default();
    for _ in 0..RUNS {
        planning.add(timed(|| output(plan.stdout(Stdio::null())))?);
        removing.add(on_dead_pods(stage, None, |_| timed(|| output(once.stdout(Stdio::null()))))?);
        if let Some(peer) = &mut peer {
            peer_idle.add(timed(|| output(peer))?);
            peer_removing.add(on_dead_pods(stage, None, |_| timed(|| output(peer)))?);
        }
    }
    println!("Whole commands, with no rate limit");
    let removal = format!("sexton run --once, for {DEAD} dead pods");
    for (what, own, peer) in
        [("sexton plan, for none", planning, peer_idle), (&removal, removing, peer_removing)]
    {
        row(what, &own);
        if !peer.is_empty() {
            row(
                "  descheduler's single pass",
                format!("{peer}, {:.2} of Sexton's", peer.over(&own)),
            );
        }
    }
    Ok(())
}
