//! The drop-in's memory, when every pod matches.

use std::fs::File;

use anyhow::Result;
use clap::Args;
use lab::Lab;

use crate::bench::{PATIENCE, logged, mebibytes};
use crate::{binary, crowd};

const CYCLES: usize = 3;

#[derive(Args)]
pub(crate) struct BenchReaper {
    /// How many pods there are
    #[arg(long, default_value_t = 15_000)]
    pods: usize,
}

impl BenchReaper {
    pub(crate) fn run(&self) -> Result<()> {
        let sexton = binary::build("release")?;
        let lab = Lab::builder().nodes(0).controllers(false).start()?;
        eprintln!("Creating {} pods", self.pods);
        crowd::fill(&lab, self.pods, |_, _| ())?;
        for (title, phase, matches) in
            [("no pod matches", "Failed", 0), ("every pod matches", "Running", self.pods)]
        {
            let log = lab.dir().join("reaper.log");
            let mut command = lab.command(&sexton);
            command.arg("reaper").stderr(File::create(&log)?).envs([
                ("POD_STATUS_PHASES", phase),
                ("MAX_DURATION", "0s"),
                ("POD_SORTING_STRATEGY", "oldest-first"),
                ("SCHEDULE", "@every 5s"),
                ("DRY_RUN", "true"),
                ("LOG_LEVEL", "debug"),
            ]);
            let reaper = command.spawn()?;
            lab.adopt(reaper.id());
            lab::wait_for("its cycles", PATIENCE, || {
                std::thread::sleep(std::time::Duration::from_secs(2));
                (logged(&log, "msg", "starting reap cycle").len() > CYCLES).then_some(())
            })?;
            let (peak, mapped) = (mebibytes(&reaper, "VmHWM:")?, mebibytes(&reaper, "RssFile:")?);
            binary::terminate(reaper)?;
            let reported =
                logged(&log, "msg", "pod would be reaped but pod-reaper is in dry-run mode").len();
            anyhow::ensure!(
                reported >= CYCLES * matches && logged(&log, "level", "error").is_empty(),
                "its cycles failed"
            );
            println!(
                "peak memory when {title:18} {peak:.1} MiB, of which program code {mapped:.1} MiB"
            );
        }
        Ok(())
    }
}
