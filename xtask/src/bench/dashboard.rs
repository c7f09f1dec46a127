//! The dashboard and the forecast when every pod has a row, beside one `sexton plan`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lab::Lab;

use crate::bench::mebibytes;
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

/// With a rest before each, so that the dashboard finds a new plan due.
fn median(mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        std::thread::sleep(Duration::from_secs(1));
        let began = Instant::now();
        work()?;
        times.push(began.elapsed());
    }
    times.sort();
    Ok(times[RUNS / 2])
}

pub(crate) fn run(lab: &Lab, sexton: &Path) -> Result<()> {
    let policy = lab.dir().join("dashboard.yaml");
    std::fs::write(&policy, POLICY)?;
    let command = |name: &str| {
        let mut command = lab.command(sexton);
        command.args([name, "-f"]).arg(&policy);
        command
    };
    let whole = |name| {
        median(|| {
            ensure!(command(name).output()?.status.success(), "{name} failed");
            Ok(())
        })
    };
    let (plan, forecast) = (whole("plan")?, whole("forecast")?);
    let (dashboard, address) = binary::start_dashboard(lab, command("dashboard"))?;
    let ask = |query: &str| {
        median(|| {
            let (mut stream, mut reply) = (TcpStream::connect(&address)?, String::new());
            write!(stream, "GET /api/board?{query} HTTP/1.0\r\nhost: localhost\r\n\r\n")?;
            stream.read_to_string(&mut reply)?;
            ensure!(reply.contains(r#""verdict":"Wait""#), "it has no rows: {reply}");
            Ok(())
        })
    };
    for (what, time) in [
        ("plan", plan),
        ("forecast", forecast),
        ("the dashboard's refresh", ask("poll")?),
        ("the dashboard's filter", ask("q=bench+evict")?),
    ] {
        println!("{what:42}{time:.0?}, {:.3} of a plan", time.div_duration_f64(plan));
    }
    println!("{:42}{:.1} MiB", "the dashboard's peak memory", mebibytes(&dashboard, "VmHWM:")?);
    binary::terminate(dashboard)
}
