//! The dashboard and the forecast when every pod has a row, beside one `sexton plan`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::stage::{Stage, Times, output, row, timed};
use crate::binary;

const RUNS: usize = 5;
/// Each pod comes due within the week, and is then followed to the next window.
const POLICY: &str = "
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: bench}
spec: {rules: [{olderThan: 1d}]}
---
apiVersion: sexton.dev/v1alpha1
kind: Budget
metadata: {name: nights}
spec: {target: Pods, onlyDuring: [{schedule: '0 1 * * *', duration: 1m}]}
";

pub(super) fn run(stage: &Stage<'_>) -> Result<()> {
    let whole = |name| {
        let mut command = stage.command(&[name], POLICY)?;
        Times::of(RUNS, || timed(|| output(&mut command)))
    };
    let (plan, forecast) = (whole("plan")?, whole("forecast")?);
    let (dashboard, address) =
        binary::start_dashboard(stage.lab, stage.command(&["dashboard"], POLICY)?)?;
    let ask = |query: &str| {
        Times::of(RUNS, || {
            // So that the dashboard finds a new plan due.
            std::thread::sleep(Duration::from_secs(1));
            timed(|| {
                let (mut stream, mut reply) = (TcpStream::connect(&address)?, String::new());
                write!(stream, "GET /api/board?{query} HTTP/1.0\r\nhost: localhost\r\n\r\n")?;
                stream.read_to_string(&mut reply)?;
                ensure!(reply.contains(r#""verdict":"Wait""#), "it has no rows: {reply}");
                Ok(())
            })
        })
    };
    println!("Previews in which every pod has a row");
    row("plan", &plan);
    for (what, times) in [
        ("forecast", forecast),
        ("the dashboard's refresh", ask("poll")?),
        ("the dashboard's filter", ask("q=bench+evict")?),
    ] {
        row(what, format!("{times}, {:.3} of a plan", times.over(&plan)));
    }
    row("the dashboard's peak memory", format!("{:.1} MiB", dashboard.mebibytes("VmHWM")?));
    dashboard.stop()
}
