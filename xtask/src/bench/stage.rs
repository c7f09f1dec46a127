//! What every part of the benchmark works with.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lab::Lab;

use super::crowd::Crowd;
use super::peers::Peers;
use super::policies::{self, Features};
use crate::running::Running;

/// How often each thing is timed.
pub(super) const RUNS: usize = 3;

pub(super) struct Stage<'a> {
    pub(super) lab: &'a Lab,
    pub(super) sexton: &'a Path,
    pub(super) peers: &'a Peers,
    pub(super) crowd: &'a Crowd,
    /// The URL of a provider that has offerings.
    pub(super) provider: &'a str,
}

impl Stage<'_> {
    /// A command of Sexton's, with these resources as its file.
    pub(super) fn command(&self, args: &[&str], resources: &str) -> Result<Command> {
        let file = self.lab.dir().join(format!("{}.yaml", unique("resources")));
        fs::write(&file, resources)?;
        let mut command = self.lab.command(self.sexton);
        command.args(args).arg("-f").arg(file);
        Ok(command)
    }

    /// Does some work while the cluster has these resources too.
    pub(super) fn having<T>(
        &self,
        resources: &[serde_json::Value],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let file = self.lab.dir().join(format!("{}.json", unique("resources")));
        fs::write(&file, resources.iter().map(ToString::to_string).collect::<String>())?;
        let kubectl = |verb| output(self.lab.kubectl().args([verb, "-f"]).arg(&file));
        kubectl("create")?;
        let result = work()?;
        kubectl("delete")?;
        Ok(result)
    }

    pub(super) fn with<T>(
        &self,
        features: Features,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match features {
            Features::PodPolicies => work(),
            Features::Everything => self.having(&policies::the_rest(self.provider), work),
        }
    }

    /// How many lists the API server has served of each collection, by its path. It lists Services itself.
    pub(super) fn lists(&self) -> Result<BTreeMap<String, u64>> {
        let (metrics, mut lists) = (self.lab.api().get("/metrics")?, BTreeMap::new());
        let lines = metrics.as_str().context("the metrics are not text")?.lines();
        for line in lines.filter(|it| {
            it.starts_with("apiserver_request_total{") && it.contains(r#"verb="LIST""#)
        }) {
            let label = |name| line.split(&format!(",{name}=\"")).nth(1)?.split('"').next();
            let [group, version, resource] =
                ["group", "version", "resource"].map(|it| label(it).unwrap_or_default());
            let root = if group.is_empty() { "/api".into() } else { format!("/apis/{group}") };
            if !resource.starts_with("service") {
                let count: u64 = line.rsplit(' ').next().unwrap_or_default().parse()?;
                *lists.entry(format!("{root}/{version}/{resource}")).or_default() += count;
            }
        }
        Ok(lists)
    }

    /// The API server shares these cores, and would otherwise take both for seconds at any moment.
    pub(super) fn collect_garbage(&self) -> Result<()> {
        Ok(self.lab.api().transfer("GET", "/debug/pprof/heap?gc=1", None).map(drop)?)
    }

    /// Starts a program, with a log of its own.
    pub(super) fn start(&self, command: &mut Command) -> Result<Running> {
        Running::start(self.lab, &unique("program"), command)
    }
}

fn unique(stem: &str) -> String {
    format!("{stem}-{:08x}", fastrand::u32(..))
}

/// Runs a command to its end, and gives what it printed.
pub(super) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

pub(super) fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let began = Instant::now();
    work()?;
    Ok(began.elapsed())
}

/// The times that some runs of one thing took.
#[derive(Default)]
pub(super) struct Times(Vec<Duration>);

impl Times {
    pub(super) fn add(&mut self, time: Duration) {
        self.0.insert(self.0.partition_point(|it| *it < time), time);
    }

    pub(super) fn of(runs: usize, mut run: impl FnMut() -> Result<Duration>) -> Result<Self> {
        let mut times = Self::default();
        for _ in 0..runs {
            times.add(run()?);
        }
        Ok(times)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn percentile(&self, percent: usize) -> Duration {
        let rank = (self.0.len() * percent).div_ceil(100);
        self.0.get(rank.saturating_sub(1)).copied().unwrap_or_default()
    }

    pub(super) fn median(&self) -> Duration {
        self.percentile(50)
    }

    /// Its median over the other's.
    pub(super) fn over(&self, other: &Self) -> f64 {
        self.median().div_duration_f64(other.median())
    }
}

impl Display for Times {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [least, median, most] = [0, 50, 100].map(|it| self.percentile(it).as_secs_f64());
        write!(f, "{median:.3} s ({least:.3} to {most:.3})")
    }
}

pub(super) fn row(what: &str, figure: impl Display) {
    println!("  {what:52}{figure}");
}
