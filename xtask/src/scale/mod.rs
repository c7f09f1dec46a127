//! How the cost of a preview grows, when a cluster of one shape is made ten times as large.

mod shapes;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use fixtures::objects::noon;

use self::shapes::{SHAPES, Shape};
use crate::binary;

/// In nodes.
const SIZES: [usize; 2] = [200, 2000];
const RUNS: usize = 5;
/// GNU time tells the peak memory, but the CPU time only in hundredths of a second.
const MEASURED: &str = r#"TIMEFORMAT='%3U %3S'
{ time command time --format %M --output "$0" "$@" 2>&3; } 3>&2 2>"$0.cpu" && cat "$0.cpu" >>"$0""#;

#[derive(Args)]
pub(crate) struct ScaleBench {
    /// Measure only these shapes
    #[arg(long, value_delimiter = ',', value_parser = SHAPES.map(|it| it.0))]
    only: Vec<String>,
    /// Leave each shape's files in this folder, to profile on
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Measure this binary, and build none
    #[arg(long, value_name = "PATH")]
    sexton: Option<PathBuf>,
}

struct Cost {
    seconds: f64,
    mebibytes: f64,
    printed_bytes: f64,
}

impl ScaleBench {
    pub(crate) fn run(&self) -> Result<()> {
        let sexton = self.sexton.clone().map_or_else(|| binary::build("release"), Ok)?;
        let temporary = tempfile::tempdir()?;
        println!(
            "shape            CPU at {} and {} nodes   growth    memory  growth   growth of the output",
            SIZES[0], SIZES[1]
        );
        for (name, make) in SHAPES
            .iter()
            .filter(|it| self.only.is_empty() || self.only.iter().any(|own| own == it.0))
        {
            let [small, large] = SIZES.map(|nodes| {
                let folder = self
                    .keep
                    .as_ref()
                    .map_or(temporary.path().into(), |it| it.join(format!("{name}-{nodes}")));
                measure(&sexton, &make(nodes), &folder)
                    .with_context(|| format!("{name}, with {nodes} nodes"))
            });
            let (small, large) = (small?, large?);
            println!(
                "{name:22}{:6.3} s {:8.3} s {:10.1} {:5.0} MiB {:7.1} {:22.1}",
                small.seconds,
                large.seconds,
                large.seconds / small.seconds,
                large.mebibytes,
                large.mebibytes / small.mebibytes,
                large.printed_bytes / small.printed_bytes,
            );
        }
        Ok(())
    }
}

/// The least of a few runs, since whatever else the machine does can only add to it.
fn measure(sexton: &Path, shape: &Shape, folder: &Path) -> Result<Cost> {
    let [policies, snapshot, usage] =
        ["policies.yaml", "snapshot.json", "usage"].map(|it| folder.join(it));
    fs::create_dir_all(folder)?;
    fs::write(&policies, &shape.policies)?;
    let mut file = BufWriter::new(File::create(&snapshot)?);
    write!(file, r#"{{"kind": "List", "items": "#)?;
    serde_json::to_writer(&mut file, &shape.objects)?;
    write!(file, "}}")?;
    file.flush()?;

    let mut command = Command::new("bash");
    command.args(["-c", MEASURED]).args([&usage, sexton]).args(shape.command);
    command.args(["-o", "json", "--at", &noon().to_string(), "--snapshot"]).arg(&snapshot);
    if !shape.policies.is_empty() {
        command.arg("-f").arg(&policies);
    }
    let run = |_| {
        let output = command.output().context("cannot run bash")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let figures: Vec<f64> = fs::read_to_string(&usage)?
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        let [kibibytes, user, system] = figures[..].try_into()?;
        let printed_bytes = u32::try_from(output.stdout.len())?.into();
        Ok(Cost { seconds: user + system, mebibytes: kibibytes / 1024.0, printed_bytes })
    };
    let runs: Vec<_> = (0..RUNS).map(run).collect::<Result<_>>()?;
    runs.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).context("there was no run")
}
