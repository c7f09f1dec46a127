//! The dashboard, when every pod has a row.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::stage::{RUNS, Stage, Times, row, timed};
use crate::binary;

/// The controller's peak memory is in MiB.
pub(super) fn run(stage: &Stage<'_>, controllers_peak: f64) -> Result<()> {
    let mut command = stage.lab.command(stage.sexton);
    command.arg("dashboard");
    let (dashboard, address) = binary::start_dashboard(stage.lab, command)?;
    let ask = |query: &str| {
        Times::of(RUNS, || {
            // So that the dashboard finds a new plan due.
            std::thread::sleep(Duration::from_secs(1));
            timed(|| {
                let (mut stream, mut reply) = (TcpStream::connect(&address)?, String::new());
                write!(stream, "GET /api/board?{query} HTTP/1.0\r\nhost: localhost\r\n\r\n")?;
                stream.read_to_string(&mut reply)?;
                ensure!(reply.contains(r#""rows":[{"#), "it has no rows: {reply:.500}");
                Ok(())
            })
        })
    };
    row("the dashboard's refresh", ask("poll")?);
    row("the dashboard's filter", ask("q=bench+evict")?);
    let peak = dashboard.mebibytes("VmHWM")?;
    row(
        "the dashboard's peak memory",
        format!("{peak:.1} MiB, {:.2} of the controller's", peak / controllers_peak),
    );
    dashboard.stop()
}
