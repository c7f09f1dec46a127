//! How punctual the controller is.

use std::thread::sleep;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sexton_core::time::{self, Time};

use super::churn::under_churn;
use super::removal::timestamp;
use super::stage::{Stage, Times, row};
use crate::running::Running;

/// They are a tenth of a second apart.
const DEADLINES: usize = 200;
/// Time to set them.
const LEAD: time::Duration = time::Duration::seconds(10);
/// Deployments of this size have no PodDisruptionBudget, which nothing here would replenish.
const REPLICAS: usize = 2;
pub(super) const NODE_POLICY: &str = "/apis/sexton.dev/v1alpha1/nodepolicies/bench";

pub(super) fn run(stage: &Stage<'_>, controller: &mut Running) -> Result<()> {
    stage.collect_garbage()?;
    let (lateness, writes) = under_churn(stage.crowd, || deadlines(stage, controller))?;
    report_lateness(&lateness, controller);
    row("  one write of that churn, by a raw client", spread(&writes));
    Ok(())
}

fn spread(times: &Times) -> String {
    let [median, slow, worst] = [50, 99, 100].map(|it| times.percentile(it).as_millis());
    format!("{median} ms; p99 {slow} ms; worst {worst} ms")
}

/// When each ended, and how long it took.
pub(super) fn node_plans(controller: &Running) -> Vec<(Time, Duration)> {
    let plan =
        |line: &Value| Some((timestamp(line)?, Duration::from_secs_f64(line["seconds"].as_f64()?)));
    controller.lines(&json!({"message": "planned nodes"})).iter().filter_map(plan).collect()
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

/// Gives one Ready pod in each of some workloads a deadline, and measures how late each goes.
fn deadlines(stage: &Stage<'_>, controller: &mut Running) -> Result<Vec<(Time, Duration)>> {
    let (first, mut workloads) =
        (Time::from(SystemTime::now()) + LEAD, stage.crowd.deployments(REPLICAS..REPLICAS + 1));
    workloads.truncate(DEADLINES);
    let deadlines = (0..).map(|tenths| first + time::Duration::from_nanos(tenths * 100_000_000));
    for ((workload, place), deadline) in workloads.iter().zip(deadlines.clone()) {
        let patch = json!({"metadata": {"annotations": {"sexton.dev/ttl": deadline}}});
        stage.lab.api().merge_patch(&workload.pod_path(*place, 0), &patch)?;
    }
    if stage.lab.api().find(NODE_POLICY)?.is_some() {
        // A changed policy has every node planned afresh, which is to fall among the deadlines.
        sleep((first - Time::from(SystemTime::now())).to_std());
        stage.lab.api().merge_patch(NODE_POLICY, &json!({"spec": {"expireAfter": "31d"}}))?;
    }
    let removals =
        controller.wait_for(workloads.len(), &json!({"rule": "expired", "message": "removed"}))?;
    let mut lateness = Vec::new();
    for ((workload, place), deadline) in workloads.into_iter().zip(deadlines) {
        let removed = removals
            .iter()
            .find(|line| line["pod"] == workload.pod_name(place, 0))
            .and_then(timestamp);
        lateness.push((
            deadline,
            (removed.context("a removal is not in the log")? - deadline).to_std(),
        ));
        stage.crowd.replace(&workload.pod_path(place, 0))?;
    }
    Ok(lateness)
}
