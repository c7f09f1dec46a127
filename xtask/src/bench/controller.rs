//! What the controller costs when idle, under churn and through a relist, and how punctual it is.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, sleep};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use sexton_core::time::{self, Time};

use super::crowd::{REPLICAS, in_parallel, names, pod_path};
use super::nodes;
use super::peers::Resident;
use super::removal::timestamp;
use super::stage::{Stage, Times, row};
use crate::running::Running;

/// A tenth of a second apart, which is long enough for a node plan.
const DEADLINES: usize = 200;
/// Time to set them.
const LEAD: time::Duration = time::Duration::seconds(10);
/// Time for the API server to collect its garbage before that.
const COLLECTION: time::Duration = time::Duration::seconds(15);
const IDLE_FOR: Duration = Duration::from_mins(1);
const CHURN_FOR: Duration = Duration::from_secs(20);
const CHURNERS: usize = 5;
const BETWEEN_UPDATES: Duration = Duration::from_millis(10);

/// Every live pod matches `old` and waits, which is the most that the controller has to remember.
const POD_POLICY: &str = "
apiVersion: sexton.dev/v1alpha1
kind: ClusterPodPolicy
metadata: {name: bench}
spec:
  rules:
    - {name: old, olderThan: 100w}
    - {name: finished, phases: [Succeeded]}
    - {name: expired, ttl: {max: 1d}}
";

/// What should grow with the cluster, and what should not.
pub(super) struct Cost {
    policies: &'static str,
    mebibytes: f64,
    per_update: Duration,
}

impl Cost {
    pub(super) fn compare(&self, larger: &Self) {
        let (memory, update) = (
            larger.mebibytes / self.mebibytes,
            larger.per_update.div_duration_f64(self.per_update),
        );
        row(&format!("peak memory with {}", self.policies), format!("{memory:.2} times"));
        row(&format!("one pod update with {}", self.policies), format!("{update:.2} times"));
    }
}

pub(super) fn run(stage: &Stage<'_>, baseline: Option<&Path>) -> Result<Vec<Cost>> {
    let mut costs = vec![measure(stage, stage.sexton, "pod policies", POD_POLICY)?];
    if stage.crowd.finished == 0 {
        let both = format!("{POD_POLICY}---\n{}", nodes::policy(false));
        let own = measure(stage, stage.sexton, "pod and node policies", &both)?;
        if let Some(baseline) = baseline {
            let other = measure(stage, baseline, "the same, by the baseline", &both)?;
            row(
                "peak memory over the baseline's",
                format!("{:.2}", own.mebibytes / other.mebibytes),
            );
        }
        costs.push(own);
    }
    for Resident { name, mut command, watches } in stage.peers.resident(stage.lab)? {
        let peer = stage.start(&mut command)?;
        sleep(IDLE_FOR / 2);
        if watches {
            stage.lab.compact()?;
            sleep(IDLE_FOR);
        }
        let peak = peer.mebibytes("VmHWM")?;
        println!("{name}");
        row("peak memory, with start-up and a relist", format!("{peak:.1} MiB"));
        for Cost { policies, mebibytes, .. } in &costs {
            row(
                &format!("  sexton's with {policies}, over that"),
                format!("{:.3}", mebibytes / peak),
            );
        }
    }
    Ok(costs)
}

fn measure(
    stage: &Stage<'_>,
    sexton: &Path,
    policies: &'static str,
    resources: &str,
) -> Result<Cost> {
    let own = stage.command(&["run", "--log-format=json", "--log-level=debug"], resources)?;
    let mut controller = stage.start(stage.lab.command(sexton).args(own.get_args()))?;
    controller.wait_for(1, &json!({"message": "leading"}))?;
    let began = Instant::now();
    println!("The controller, with {policies}");
    sleep(Duration::from_secs(10));
    if stage.crowd.finished == 0 {
        idle(stage, &controller)?;
    }

    let before = controller.cpu()?;
    let ((), updates) = under_churn(stage, || {
        sleep(CHURN_FOR);
        Ok(())
    })?;
    let updates = u32::try_from(updates.len())?;
    let per_update = controller.cpu()?.saturating_sub(before) / updates;
    let rate = f64::from(updates) / CHURN_FOR.as_secs_f64();
    row(&format!("CPU for one pod update, at {rate:.0} a second"), format!("{per_update:.0?}"));

    let (lateness, writes) = under_churn(stage, || deadlines(stage, &mut controller))?;
    report_lateness(&lateness, &controller);
    row("  one write of that churn, by a raw client", spread(&writes));
    if stage.crowd.finished > 0 {
        let drained = u32::try_from(controller.lines(&json!({"rule": "finished"})).len())?;
        let rate = f64::from(drained) / began.elapsed().as_secs_f64();
        row("finished pods removed meanwhile", format!("{drained}, {rate:.0} a second"));
    }

    stage.lab.compact()?;
    controller.wait_for(1, &json!({"topic": "pods", "message": "watching again"}))?;
    // Time to lead again, and to plan for everything.
    sleep(Duration::from_secs(10));
    let (mebibytes, code) = (controller.mebibytes("VmHWM")?, controller.mebibytes("RssFile")?);
    row(
        "peak memory, with start-up and a relist",
        format!("{mebibytes:.1} MiB, {code:.1} of it program code"),
    );
    controller.stop()?;
    Ok(Cost { policies, mebibytes, per_update })
}

fn spread(times: &Times) -> String {
    let [median, slow, worst] = [50, 99, 100].map(|it| times.percentile(it).as_millis());
    format!("{median} ms; p99 {slow} ms; worst {worst} ms")
}

/// When each ended, and how long it took.
fn node_plans(controller: &Running) -> Vec<(Time, Duration)> {
    let plan =
        |line: &Value| Some((timestamp(line)?, Duration::from_secs_f64(line["seconds"].as_f64()?)));
    controller.lines(&json!({"message": "planned nodes"})).iter().filter_map(plan).collect()
}

fn now() -> Time {
    SystemTime::now().into()
}

/// When the first deadline is to fall. The controller rests for ten times as long as a node plan
/// took, so after a long one this waits, for the next to begin among the deadlines.
fn first_deadline(stage: &Stage<'_>, controller: &mut Running) -> Result<Time> {
    let aligned = loop {
        let plans = node_plans(controller);
        let Some((end, took)) = plans.last().filter(|it| it.1 > Duration::from_millis(3500)) else {
            break None;
        };
        let first = *end + time::Duration::from_nanos((*took * 10).as_nanos().try_into()?)
            - time::Duration::seconds(5);
        if first - LEAD - COLLECTION > now() {
            sleep((first - LEAD - COLLECTION - now()).to_std());
            break Some(first);
        }
        controller.wait_for(plans.len() + 1, &json!({"message": "planned nodes"}))?;
    };
    // The API server shares these cores, and would otherwise take both for seconds at any moment.
    stage.lab.api().transfer("GET", "/debug/pprof/heap?gc=1", None)?;
    Ok(aligned.unwrap_or(Time::MIN).max(now() + LEAD))
}

/// For all deadlines, and for those that fell while nodes were being planned.
fn report_lateness(lateness: &[(Time, Duration)], controller: &Running) {
    let plans = node_plans(controller);
    let is_in_a_plan =
        |at: Time| plans.iter().any(|(end, took)| at <= *end && (*end - at).to_std() <= *took);
    let in_plans: Vec<_> = lateness.iter().copied().filter(|(at, _)| is_in_a_plan(*at)).collect();
    let some = format!("  the {} that fell in a node plan", in_plans.len());
    for (what, pods) in [("deadline to removal under that churn", lateness), (&some, &in_plans)] {
        if !pods.is_empty() {
            let mut times = Times::default();
            for (_, late) in pods {
                times.add(*late);
            }
            row(what, spread(&times));
        }
    }
    if let Some(longest) = plans.iter().map(|(_, took)| took).max() {
        row("the longest node plan", format!("{longest:.2?}"));
    }
}

fn idle(stage: &Stage<'_>, controller: &Running) -> Result<()> {
    let (lists_before, cpu_before) = (lists(stage)?, controller.cpu()?);
    sleep(IDLE_FOR);
    let share = controller.cpu()?.saturating_sub(cpu_before).div_duration_f64(IDLE_FOR);
    let lists = lists(stage)? - lists_before;
    row(
        "a minute with nothing changing",
        format!("{:.2}% of a core, {lists} list requests", 100.0 * share),
    );
    Ok(())
}

/// How many lists the API server has served to anyone, less the ones that it makes of Services itself.
fn lists(stage: &Stage<'_>) -> Result<u64> {
    let metrics = stage.lab.api().get("/metrics")?;
    let lines = metrics.as_str().context("the metrics are not text")?.lines();
    let counts = lines
        .filter(|it| it.starts_with("apiserver_request_total{") && it.contains(r#"verb="LIST""#))
        .filter(|it| !it.contains(r#"resource="service"#));
    Ok(counts.filter_map(|it| it.rsplit(' ').next()?.parse::<u64>().ok()).sum())
}

/// Has containers restart while `work` goes on. Also gives how long the server took over each.
fn under_churn<T>(stage: &Stage<'_>, work: impl FnOnce() -> Result<T>) -> Result<(T, Times)> {
    let (is_over, updates, began) = (AtomicBool::new(false), AtomicU32::new(0), Instant::now());
    let workloads = (stage.crowd.pods - stage.crowd.finished) / REPLICAS;
    let times = Mutex::new(Times::default());
    let churn = |_| {
        while !is_over.load(Ordering::Relaxed) {
            let count = updates.fetch_add(1, Ordering::Relaxed);
            sleep((BETWEEN_UPDATES * count).saturating_sub(began.elapsed()));
            // The last pod of a workload is never given a deadline.
            let path = pod_path(fastrand::usize(..workloads) * REPLICAS + REPLICAS - 1);
            let status = json!({"status": {"containerStatuses": stage.crowd.restarted(count)}});
            let sent = Instant::now();
            stage.lab.api().transfer("PATCH", &format!("{path}/status"), Some(&status))?;
            times.lock().unwrap_or_else(PoisonError::into_inner).add(sent.elapsed());
        }
        Ok(())
    };
    let result = thread::scope(|scope| {
        let churning = scope.spawn(|| in_parallel(0..CHURNERS, CHURNERS, churn));
        let result = work();
        is_over.store(true, Ordering::Relaxed);
        churning.join().map_err(|_| anyhow!("a thread panicked"))??;
        result
    })?;
    Ok((result, times.into_inner().unwrap_or_else(PoisonError::into_inner)))
}

/// Gives one Ready pod in each of some workloads a deadline, and measures how late each goes.
fn deadlines(stage: &Stage<'_>, controller: &mut Running) -> Result<Vec<(Time, Duration)>> {
    let count = DEADLINES.min((stage.crowd.pods - stage.crowd.finished) / REPLICAS);
    let first = first_deadline(stage, controller)?;
    let mut deadlines = Vec::new();
    for (workload, tenths) in (0..count).zip(0..) {
        let deadline = first + time::Duration::from_nanos(tenths * 100_000_000);
        let patch = json!({"metadata": {"annotations": {"sexton.dev/ttl": deadline}}});
        stage.lab.api().merge_patch(&pod_path(workload * REPLICAS), &patch)?;
        deadlines.push((workload * REPLICAS, deadline));
    }
    let removals = controller.wait_for(count, &json!({"rule": "expired", "message": "removed"}))?;
    let mut lateness = Vec::new();
    for (index, deadline) in deadlines {
        let is_its = |line: &&Value| line["pod"] == names(index).2;
        let removed = removals.iter().find(is_its).and_then(timestamp);
        lateness.push((
            deadline,
            (removed.context("a removal is not in the log")? - deadline).to_std(),
        ));
        stage.crowd.replace(index)?;
    }
    Ok(lateness)
}
