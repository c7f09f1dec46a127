//! `sexton plan` from nothing, beside a client that only downloads the pods.

use std::time::Duration;

use anyhow::Result;

use super::peers::FAILED_PODS;
use super::stage::{Stage, Times, output, row, timed};

const RUNS: usize = 7;
/// Every pod gets a row.
const ALL_PODS: &str = "
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: bench}
spec: {rules: [{name: old, olderThan: 100w}]}
";

pub(super) struct Cold {
    pub(super) plan: Duration,
    pub(super) floor: Duration,
}

pub(super) fn run(stage: &Stage<'_>) -> Result<Cold> {
    let list = |path| timed(|| Ok(stage.lab.api().transfer("GET", path, None)?));
    let plan = |policy| {
        let mut command = stage.command(&["plan"], policy)?;
        timed(|| output(&mut command))
    };
    let [mut cached, mut current, mut none, mut all, mut peer, mut scan] = <[Times; 6]>::default();
    // In turns, so that a busy spell of the machine falls on each alike.
    for _ in 0..RUNS {
        cached.add(list("/api/v1/pods?resourceVersion=0")?);
        none.add(plan(FAILED_PODS)?);
        if let Some(mut command) = stage.peers.descheduler(stage.lab)? {
            peer.add(timed(|| output(&mut command))?);
        }
        all.add(plan(ALL_PODS)?);
        scan.add(timed(|| output(stage.lab.command(stage.sexton).arg("scan")))?);
        current.add(list("/api/v1/pods")?);
    }
    println!("Cold plan");
    row("raw protobuf list, from the server's cache", &cached);
    row("raw protobuf list, consistent", &current);
    if !peer.is_empty() {
        row("descheduler's single pass", &peer);
    }
    for (what, times) in
        [("sexton plan, for Failed pods", &none), ("sexton plan, a row for each pod", &all)]
    {
        row(what, times);
        row("  over the cached list", format!("{:.2}", times.over(&cached)));
        if !peer.is_empty() {
            row("  over descheduler", format!("{:.2}", times.over(&peer)));
        }
    }
    row("sexton scan", &scan);
    row("  over the plan for Failed pods", format!("{:.2}", scan.over(&none)));
    row("  over the plan with a row for each pod", format!("{:.2}", scan.over(&all)));
    Ok(Cold { plan: none.median(), floor: cached.median() })
}
