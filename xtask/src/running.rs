//! A program that runs beside a lab: its JSON log, and what Linux says that it costs.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use lab::Lab;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_mins(30);

/// Dropping it is a `kill -9`.
pub(crate) struct Running {
    child: Child,
    log: PathBuf,
}

impl Running {
    /// Its stderr is added to `name.log` in the lab's folder.
    pub(crate) fn start(lab: &Lab, name: &str, command: &mut Command) -> Result<Self> {
        let log = lab.dir().join(format!("{name}.log"));
        let child = command.stderr(File::options().create(true).append(true).open(&log)?).spawn();
        let child = child.with_context(|| format!("cannot start {name}"))?;
        lab.adopt(child.id());
        Ok(Self { child, log })
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    /// The log's lines that have all of these fields.
    pub(crate) fn lines(&self, wanted: &Value) -> Vec<Value> {
        let text = fs::read_to_string(&self.log).unwrap_or_default();
        let lines = text.lines().filter_map(|line| serde_json::from_str(line).ok());
        lines.filter(|line| has(line, wanted)).collect()
    }

    /// Its log from the start, for [`Self::next_line`].
    pub(crate) fn follow(&self) -> Result<impl BufRead + use<>> {
        Ok(BufReader::new(File::open(&self.log)?))
    }

    /// Waits for the next line of its log. One that is not JSON is a string.
    pub(crate) fn next_line(
        &mut self,
        log: &mut impl BufRead,
        patience: Duration,
    ) -> Result<Value> {
        let mut line = String::new();
        lab::wait_for("a line of the log", patience, || match log.read_line(&mut line) {
            Ok(_) if line.ends_with('\n') => Some(Ok(())),
            Ok(_) => self.check().err().map(Err),
            Err(error) => Some(Err(error.into())),
        })??;
        Ok(serde_json::from_str(&line).unwrap_or_else(|_| line.into()))
    }

    /// Waits for so many lines that have all of these fields.
    pub(crate) fn wait_for(&mut self, count: usize, wanted: &Value) -> Result<Vec<Value>> {
        let (mut log, mut found) = (self.follow()?, Vec::new());
        while found.len() < count {
            let line =
                self.next_line(&mut log, PATIENCE).with_context(|| format!("no {wanted}"))?;
            found.extend(has(&line, wanted).then_some(line));
        }
        Ok(found)
    }

    /// One of the sizes in `/proc/PID/status`, such as `VmHWM`.
    pub(crate) fn mebibytes(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let size = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix(" kB"));
        let size = size.with_context(|| format!("it is not running:\n{}", tail(&self.log)))?;
        Ok(size.trim_start_matches(':').trim().parse::<f64>()? / 1024.0)
    }

    /// How long it has been on a core, with the threads that have ended.
    pub(crate) fn cpu(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id()))?;
        // `utime` and `stime`, in hundredths of a second.
        let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(Duration::from_millis(10 * ticks.map(str::parse::<u64>).sum::<Result<u64, _>>()?))
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// `kill -9`.
    pub(crate) fn kill(&mut self) -> Result<()> {
        self.child.kill()?;
        Ok(self.child.wait().map(drop)?)
    }

    /// Fails if it has ended.
    pub(crate) fn check(&mut self) -> Result<()> {
        let ended = self.child.try_wait()?;
        ended.map_or(Ok(()), |status| bail!("it has ended ({status}):\n{}", tail(&self.log)))
    }

    /// Waits for it to end well.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let status = self.child.wait()?;
        ensure!(status.success(), "it failed ({status}):\n{}", tail(&self.log));
        Ok(())
    }

    /// Stops it as Kubernetes would.
    pub(crate) fn stop(mut self) -> Result<()> {
        self.signal(Signal::TERM)?;
        self.finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

fn has(line: &Value, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(key, value)| line[key] == *value)
}

fn tail(log: &Path) -> String {
    let text = fs::read_to_string(log).unwrap_or_default();
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(10)..].join("\n")
}
