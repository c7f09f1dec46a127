//! What is asked of Sexton under each real controller.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::cluster::{NODES, eventually, name_of, text};
use super::suite::{Outcome, Trial};
use super::workload::{Workload, deploy};
use crate::binary;

pub(super) type Scenario = fn(&Trial<'_>) -> Result<Outcome>;

/// The longest first.
pub(super) const SCENARIOS: [(&str, Scenario); 10] = [
    ("forecast", forecast),
    ("drift-and-consolidation", drift_and_consolidation),
    ("drift", drift),
    ("beside-rolling", beside_rolling),
    ("beside-consolidating", beside_consolidating),
    ("expiry", expiry),
    ("launching", launching),
    ("consolidation", consolidation),
    ("repair", repair),
    ("emptiness", emptiness),
];

pub(super) fn guarded(name: &str, replicas: usize, cpu: &'static str, most: usize) -> Workload {
    Workload { pdb: Some(most), ..Workload::new(name, replicas, cpu, "256Mi") }
}

/// Gives the nodes' names.
pub(super) fn fill(
    trial: &Trial<'_>,
    nodes: usize,
    workloads: &[Workload],
) -> Result<BTreeSet<String>> {
    trial.peer.grow(trial.cluster, nodes)?;
    deploy(trial.cluster, workloads)?;
    Ok(trial.cluster.list(NODES)?.iter().map(|it| name_of(it).to_owned()).collect())
}

pub(super) fn none_is_left(old: &BTreeSet<String>, nodes: &[Value]) -> Result<()> {
    let left: Vec<_> = nodes.iter().map(name_of).filter(|it| old.contains(*it)).collect();
    ensure!(left.is_empty(), "{left:?} are still there");
    Ok(())
}

pub(super) fn has_size(nodes: &[Value], wanted: usize) -> Result<()> {
    ensure!(nodes.len() == wanted, "there are {} nodes, and not {wanted}", nodes.len());
    Ok(())
}

pub(super) fn never_down(outcome: Outcome) -> Result<Outcome> {
    ensure!(
        outcome.seen.down_seconds == 0.0,
        "a workload had no Ready pod for {} s",
        outcome.seen.down_seconds
    );
    Ok(outcome)
}

/// Thirty nodes are rolled under a window and a rate, and that ends when the forecast said.
fn forecast(trial: &Trial<'_>) -> Result<Outcome> {
    let workloads = [guarded("web", 45, "1", 6), guarded("api", 30, "500m", 4)];
    let old = fill(trial, 30, &workloads)?;
    let window = json!({"schedule": "*/5 * * * *", "duration": "4m"});
    let spec =
        json!({"target": "Nodes", "limits": [{"max": 5, "per": "2m"}], "onlyDuring": [window]});
    let budget = json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "Budget", "metadata": {"name": "pace"}, "spec": spec});
    binary::apply(&trial.cluster.lab, budget.to_string().as_bytes())?;
    trial.apply_policy(json!({"drift": {"labels": {"image": "new"}}, "launch": {}}), 5)?;
    trial.peer.outdate(trial.cluster)?;
    let foreseen = eventually(Duration::from_mins(1), || {
        let forecast = trial.cluster.forecast()?;
        ensure!(forecast["rolls"][0]["removed"] == 30, "the forecast is {}", forecast["rolls"]);
        Ok(forecast)
    })?;
    let (began, ends): (Timestamp, Timestamp) =
        (text(&foreseen["at"]).parse()?, text(&foreseen["rolls"][0]["ends"]).parse()?);
    let (mut ended, assumed) = (None, &foreseen["assumptions"]);
    let outcome = Trial { kills: false, ..*trial }.run(&workloads, 5, |nodes| {
        none_is_left(&old, nodes)?;
        ended.get_or_insert_with(Timestamp::now);
        Ok(())
    })?;
    let [foreseen, real] =
        [ends, ended.context("it did not end")?].map(|it| it.duration_since(began).as_secs_f64());
    println!("The roll took {real:.0} s, and the forecast said {foreseen:.0} s.");
    ensure!(
        (foreseen - real).abs() <= real / 10.0,
        "the forecast is out by more than a tenth; it assumed {assumed}"
    );
    Ok(outcome)
}

fn of_thirty_nodes() -> [Workload; 4] {
    [
        guarded("web", 45, "1", 6),
        guarded("api", 30, "500m", 4),
        guarded("queue", 8, "500m", 2),
        Workload::new("solo", 1, "500m", "256Mi"),
    ]
}

fn drift_and_consolidation(trial: &Trial<'_>) -> Result<Outcome> {
    let roll = drift(trial)?;
    trial.apply_policy(json!({"empty": {"after": "5s"}, "underutilized": {"after": "5s"}}), 6)?;
    let mut outcome = never_down(
        trial.run(&of_thirty_nodes(), 6, |nodes| has_size(nodes, nodes.len().min(22)))?,
    )?;
    println!(
        "The roll had {} kills, and {} nodes are left.",
        roll.kills,
        trial.cluster.list(NODES)?.len()
    );
    outcome.kills += roll.kills;
    outcome.seen.gone.extend(roll.seen.gone);
    outcome.seen.pending_seconds += roll.seen.pending_seconds;
    outcome.seen.most_leaving = outcome.seen.most_leaving.max(roll.seen.most_leaving);
    Ok(outcome)
}

/// Thirty nodes are rolled, because their provider calls them outdated.
fn drift(trial: &Trial<'_>) -> Result<Outcome> {
    let workloads = of_thirty_nodes();
    let old = fill(trial, 30, &workloads)?;
    trial.apply_policy(
        json!({"drift": {"provider": true}, "launch": {}, "empty": {"after": "1h"}}),
        6,
    )?;
    let plan = trial.cluster.plan()?;
    ensure!(!plan.contains("Drifted") && !plan.contains("warning: NodePolicy"), "{plan}");
    trial.peer.outdate(trial.cluster)?;
    never_down(trial.run(&workloads, 6, |nodes| none_is_left(&old, nodes))?)
}

/// The pool is full, so each node's successor must come first.
fn expiry(trial: &Trial<'_>) -> Result<Outcome> {
    let workloads = [guarded("web", 9, "1200m", 2)];
    let old = fill(trial, 3, &workloads)?;
    let mut spec = json!({"expireAfter": "30s", "launch": {}, "empty": {"after": "1h"}});
    trial.apply_policy(spec.clone(), 2)?;
    let outcome = trial.run(&workloads, 2, |nodes| {
        none_is_left(&old, nodes)?;
        // Or else the successors would go on expiring.
        if spec["expireAfter"] != "1h" {
            spec["expireAfter"] = "1h".into();
            trial.apply_policy(spec.clone(), 2)?;
        }
        Ok(())
    })?;
    ensure!(!outcome.seen.was_unschedulable, "a pod had to wait for a node");
    never_down(outcome)
}

fn emptiness(trial: &Trial<'_>) -> Result<Outcome> {
    let workloads = [guarded("web", 2, "3", 1)];
    fill(trial, 5, &workloads)?;
    trial.apply_policy(json!({"empty": {"after": "5s"}}), 2)?;
    let outcome = trial.run(&workloads, 2, |nodes| has_size(nodes, 2))?;
    ensure!(outcome.seen.gone.is_empty(), "a pod was moved");
    Ok(outcome)
}

fn consolidation(trial: &Trial<'_>) -> Result<Outcome> {
    let workloads = [guarded("web", 6, "1", 1), Workload::new("solo", 1, "500m", "256Mi")];
    fill(trial, 5, &workloads)?;
    trial.apply_policy(json!({"empty": {"after": "5s"}, "underutilized": {"after": "5s"}}), 2)?;
    let outcome = trial.run(&workloads, 2, |nodes| has_size(nodes, 2))?;
    ensure!(!outcome.seen.was_unschedulable, "a pod had to wait for a node");
    never_down(outcome)
}

/// One node has a condition of a problem detector's, and another is not Ready.
fn repair(trial: &Trial<'_>) -> Result<Outcome> {
    let workloads = [Workload::new("web", 12, "1", "256Mi")];
    let broken: BTreeSet<_> = fill(trial, 6, &workloads)?.into_iter().take(2).collect();
    let condition = |kind, status| json!({"type": kind, "status": status, "lastTransitionTime": format!("{:.0}", Timestamp::now())});
    let conditions = [
        json!([condition("Ready", "True"), condition("KernelDeadlock", "True")]),
        json!([condition("Ready", "False")]),
    ];
    for (name, conditions) in broken.iter().zip(conditions) {
        trial.cluster.lab.api().merge_patch(
            &format!("/api/v1/nodes/{name}/status"),
            &json!({"status": {"conditions": conditions}}),
        )?;
    }
    let symptoms = json!([{"type": "KernelDeadlock", "status": "True", "for": "5s"}, {"type": "Ready", "status": "False", "for": "5s"}]);
    trial.apply_policy(json!({"repair": {"conditions": symptoms, "maxUnhealthy": 2}}), 2)?;
    never_down(trial.run(&workloads, 2, |nodes| none_is_left(&broken, nodes))?)
}

/// Pods that fit nowhere get just the nodes that they need, from whichever controller launches for them.
fn launching(trial: &Trial<'_>) -> Result<Outcome> {
    let web = Workload::new("web", 3, "1200m", "256Mi");
    fill(trial, 1, std::slice::from_ref(&web))?;
    trial.apply_policy(json!({"launch": {}, "empty": {"after": "1h"}}), 1)?;
    let workloads = [Workload { replicas: 12, ..web }];
    workloads[0].apply(trial.cluster)?;
    let outcome = trial.run(&workloads, 1, |nodes| has_size(nodes, 4))?;
    let is_sextons = trial.peer.provider().get("karpenter").is_none();
    ensure!(
        (outcome.count("launched") > 0) == is_sextons,
        "Sexton launched {} nodes",
        outcome.count("launched")
    );
    Ok(outcome)
}

/// The other controller replaces the outdated nodes too, while Sexton gives up those that are not needed.
fn beside_rolling(trial: &Trial<'_>) -> Result<Outcome> {
    let workloads = [guarded("web", 9, "1200m", 1)];
    let old = fill(trial, 5, &workloads)?;
    trial.apply_policy(json!({"drift": {"provider": true}, "launch": {}, "empty": {"after": "10s"}, "underutilized": {"after": "10s"}}), 2)?;
    trial.peer.let_it_disrupt(trial.cluster)?;
    let plan = trial.cluster.plan()?;
    ensure!(
        plan.contains("outside Sexton's budgets"),
        "the plan does not say that both would act: {plan}"
    );
    trial.peer.outdate(trial.cluster)?;
    never_down(trial.run(&workloads, 2, |nodes| none_is_left(&old, nodes).and(has_size(nodes, 3)))?)
}

/// Karpenter takes any node that is empty, as each successor is at first. Cluster API has no
/// consolidation, so there the group is lowered by hand, as an autoscaler would.
fn beside_consolidating(trial: &Trial<'_>) -> Result<Outcome> {
    let workloads = [guarded("web", 9, "1200m", 1)];
    let old = fill(trial, 4, &workloads)?;
    let is_old = format!("node.metadata.name in {}", json!(old));
    trial.apply_policy(
        json!({"drift": {"expression": is_old}, "launch": {}, "empty": {"after": "1h"}}),
        2,
    )?;
    trial.peer.consolidate(trial.cluster, 3)?;
    never_down(trial.run(&workloads, 2, |nodes| none_is_left(&old, nodes))?)
}
