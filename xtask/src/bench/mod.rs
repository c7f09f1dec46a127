//! Memory and punctuality at size. Linux only, since it reads the peak from `/proc`.

use std::fs::{self, File};
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use clap::Args;
use lab::Lab;
use serde_json::{Value, json};
use sexton_core::time::{self, Time};

use crate::crowd::{self, REPLICAS, names};
use crate::{bench_dashboard, binary};

const DEADLINES: usize = 200;
pub(crate) const PATIENCE: Duration = Duration::from_mins(30);

/// Every live pod matches `old` and waits, which is the most that the controller has to remember.
const POLICY: &str = "
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: bench}
spec:
  rules:
    - {name: old, olderThan: 100w}
    - {name: finished, phases: [Succeeded]}
    - {name: expired, ttl: {max: 1d}}
";

#[derive(Args)]
pub(crate) struct Bench {
    /// How many pods there are
    #[arg(long, default_value_t = 15_000)]
    pods: usize,
    /// How many of them have finished, and so are a backlog to drain
    #[arg(long, default_value_t = 0)]
    finished: usize,
}

impl Bench {
    pub(crate) fn run(&self) -> Result<()> {
        let sexton = binary::build("release")?;
        let lab = Lab::builder().nodes(0).controllers(false).start()?;
        eprintln!("Creating {} pods", self.pods);
        let first_finished = self.pods.saturating_sub(self.finished);
        crowd::fill(&lab, self.pods, |index, pod| {
            if index >= first_finished {
                pod["status"]["phase"] = "Succeeded".into();
            }
        })?;
        let (policy, log) = (lab.dir().join("policy.yaml"), lab.dir().join("sexton.log"));
        fs::write(&policy, POLICY)?;

        let mut command = lab.command(&sexton);
        command
            .args(["run", "--log-format", "json", "-f"])
            .arg(&policy)
            .stderr(File::create(&log)?);
        let controller = command.spawn()?;
        lab.adopt(controller.id());
        lab::wait_for("the controller", PATIENCE, || logged(&log, "message", "started").pop())?;
        let began = Instant::now();
        let mut lateness = self.deadlines(&lab, &log)?;
        let drained = logged(&log, "rule", "finished").len();
        let drain_rate = f64::from(u32::try_from(drained)?) / began.elapsed().as_secs_f64();
        lab.compact()?;
        let relisted = || {
            logged(&log, "topic", "pods").into_iter().find(|it| it["message"] == "watching again")
        };
        lab::wait_for("a second list", PATIENCE, relisted)?;
        let (peak, mapped) =
            (mebibytes(&controller, "VmHWM:")?, mebibytes(&controller, "RssFile:")?);
        binary::terminate(controller)?;

        lateness.sort();
        println!(
            "pods                                      {} ({} finished)",
            self.pods, self.finished
        );
        println!("peak memory, with start-up and a relist   {peak:.1} MiB");
        println!("  of which program code                   {mapped:.1} MiB");
        for (name, percent) in [("median", 50), ("99th percentile", 99), ("worst", 100)] {
            let late = lateness[(lateness.len() - 1) * percent / 100].to_std();
            println!("deadline to removal, {name:21}{} ms", late.as_millis());
        }
        if drained < self.finished {
            println!("backlog drained meanwhile                 {drain_rate:.0} a second");
        }
        bench_dashboard::run(&lab, &sexton)
    }

    /// Gives one Ready pod in each of some workloads a deadline, and measures how late each goes.
    fn deadlines(&self, lab: &Lab, log: &Path) -> Result<Vec<time::Duration>> {
        let count = DEADLINES.min(self.pods.saturating_sub(self.finished) / REPLICAS);
        anyhow::ensure!(count > 0, "leave at least {REPLICAS} pods unfinished");
        let first = Time::from(SystemTime::now()) + time::Duration::seconds(10);
        let mut deadlines = Vec::new();
        for (workload, tenths) in (0..count).zip(0..) {
            let (namespace, _, name) = names(workload * REPLICAS);
            let deadline = first + time::Duration::from_nanos(tenths * 100_000_000);
            let patch = json!({"metadata": {"annotations": {"sexton.dev/ttl": deadline}}});
            lab.api()
                .merge_patch(&format!("/api/v1/namespaces/{namespace}/pods/{name}"), &patch)?;
            deadlines.push((name, deadline));
        }
        let removals = lab::wait_for("the removals", PATIENCE, || {
            std::thread::sleep(Duration::from_secs(1));
            let mut lines = logged(log, "rule", "expired");
            lines.retain(|line| line["message"] == "removed");
            (lines.len() == count).then_some(lines)
        })?;
        let lateness = deadlines.iter().map(|(name, deadline)| {
            let line = removals.iter().find(|line| line["pod"] == **name)?;
            Some(line["timestamp"].as_str()?.parse::<Time>().ok()? - *deadline)
        });
        lateness.collect::<Option<_>>().context("a removal is not in the log")
    }
}

pub(crate) fn mebibytes(process: &Child, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id()))?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB"));
    Ok(kibibytes.context("/proc does not tell the memory")?.parse::<f64>()? / 1024.0)
}

pub(crate) fn logged(log: &Path, field: &str, value: &str) -> Vec<Value> {
    let text = fs::read_to_string(log).unwrap_or_default();
    let lines = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line[field] == value).collect()
}
