//! Sexton beside the real descheduler, on the same seeded clusters with the real scheduler.

mod balance;
mod cluster;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use lab::{Lab, wait_for};
use serde_json::{Value, json};

use self::balance::{Balance, LIMIT};
use self::cluster::{Cluster, NAMESPACE, Places};
use crate::binary;

const PATIENCE: Duration = Duration::from_mins(5);
/// The figures are taken after so many, and then as many more are run.
const CYCLES: usize = 10;
const LARGE: (usize, usize) = (500, 15_000);

#[derive(Args)]
pub(crate) struct RebalancingBench {
    /// descheduler's binary. Without it only the time of a large plan is measured
    #[arg(long, value_name = "PATH")]
    descheduler: Option<PathBuf>,
    /// How many clusters
    #[arg(long, default_value_t = 3)]
    seeds: u64,
    /// The nodes of each, which has ten pods for each node
    #[arg(long, default_value_t = 30)]
    nodes: usize,
    /// Measure this binary, and build none
    #[arg(long, value_name = "PATH")]
    sexton: Option<PathBuf>,
}

/// Each pod by name, with its app and its node.
type Pods = BTreeMap<String, (usize, Option<usize>)>;

#[derive(Default)]
struct Figures {
    evictions: usize,
    no_better: usize,
    pending: usize,
    left: Balance,
    later_evictions: usize,
}

fn descheduler_policy() -> Value {
    let affinities = [
        "requiredDuringSchedulingIgnoredDuringExecution",
        "preferredDuringSchedulingIgnoredDuringExecution",
    ];
    let plugins = [
        ("RemovePodsViolatingNodeAffinity", json!({"nodeAffinityType": affinities})),
        ("RemovePodsViolatingNodeTaints", json!({})),
        ("RemovePodsViolatingInterPodAntiAffinity", json!({})),
        (
            "RemovePodsViolatingTopologySpreadConstraint",
            json!({"constraints": ["DoNotSchedule", "ScheduleAnyway"]}),
        ),
        ("RemoveDuplicates", json!({})),
        (
            "LowNodeUtilization",
            json!({"thresholds": {"cpu": 50}, "targetThresholds": {"cpu": LIMIT}}),
        ),
    ];
    let names = plugins.each_ref().map(|it| it.0);
    let configs = plugins.iter().map(|(name, args)| json!({"name": name, "args": args}));
    let configs: Value =
        configs.chain([json!({"name": "DefaultEvictor", "args": {"nodeFit": true}})]).collect();
    let enabled =
        json!({"deschedule": {"enabled": names[..3]}, "balance": {"enabled": names[3..]}});
    json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [{"name": "all", "pluginConfig": configs, "plugins": enabled}]})
}

fn policy(rules: &Value) -> Value {
    let spec = json!({"rules": rules, "maxUnavailable": "100%", "allow": ["LastReplica"]});
    json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "ClusterPodPolicy", "metadata": {"name": "all"}, "spec": spec})
}

fn own_policy() -> Value {
    let kinds = [
        "NodeAffinity",
        "Taints",
        "AntiAffinity",
        "Spread",
        "PreferredNodeAffinity",
        "SoftSpread",
        "Duplicates",
    ];
    policy(&json!([{"misplaced": kinds}, {"nodeUsage": {"above": {"cpu": format!("{LIMIT}%")}}}]))
}

fn succeed(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

impl RebalancingBench {
    pub(crate) fn run(&self) -> Result<()> {
        let sexton = self.sexton.clone().map_or_else(|| binary::build("release"), Ok)?;
        if let Some(descheduler) = &self.descheduler {
            println!(
                "seed  tool         evictions  no better  Pending  broken  unmet  overloaded  evictions later"
            );
            for seed in 0..self.seeds {
                let cluster = Cluster::new(seed, self.nodes, self.nodes * 10);
                let row = |tool: &str, it: &Figures| {
                    let Figures {
                        evictions,
                        no_better,
                        pending,
                        left: Balance { broken, unmet, overloaded, .. },
                        later_evictions,
                    } = it;
                    println!(
                        "{seed:<6}{tool:13}{evictions:>9}{no_better:>11}{pending:>9}{broken:>8}{unmet:>7}{overloaded:>12}{later_evictions:>17}"
                    );
                };
                row(
                    "(at first)",
                    &Figures { left: cluster.balance(&cluster.places), ..Figures::default() },
                );
                row(
                    "descheduler",
                    &measure(&cluster, &descheduler_policy(), |lab, file| {
                        let mut command = lab.command(descheduler);
                        command
                            .arg("--policy-config-file")
                            .arg(file)
                            .arg("--kubeconfig")
                            .arg(lab.kubeconfig());
                        command.args([
                            "--client-connection-qps=1000",
                            "--client-connection-burst=1000",
                            "--bind-address=127.0.0.1",
                            "--cert-dir=",
                        ]);
                        let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
                        command.arg(format!("--secure-port={port}"));
                        Ok(command)
                    })?,
                );
                row(
                    "Sexton",
                    &measure(&cluster, &own_policy(), |lab, file| {
                        let mut command = lab.command(&sexton);
                        command
                            .args(["run", "--once", "--state-namespace", NAMESPACE, "-f"])
                            .arg(file);
                        Ok(command)
                    })?,
                );
            }
        }
        time_a_large_plan(&sexton)
    }
}

/// Its pods are made on their nodes, and their ReplicaSets adopt them.
fn start(cluster: &Cluster) -> Result<Lab> {
    let lab = Lab::builder().nodes(cluster.nodes.len()).start()?;
    for node in &cluster.nodes {
        for part in ["", "/status"] {
            lab.api().merge_patch(&format!("/api/v1/nodes/{}{part}", node.name), &node.object())?;
        }
    }
    for (app, places) in cluster.apps.iter().zip(&cluster.places) {
        for (number, place) in places.iter().enumerate() {
            lab.api().create(&app.pod(number, &cluster.nodes[*place]))?;
        }
        lab.api().create(&app.replica_set(places.len()))?;
    }
    Ok(lab)
}

/// Once every pod is owned, and is Ready or fits nowhere.
fn settled(lab: &Lab, cluster: &Cluster) -> Result<Pods> {
    let read = |pod: &Value| {
        let mut conditions = pod["status"]["conditions"].as_array()?.iter();
        let is_done = conditions.any(|it| {
            it["type"] == "Ready" && it["status"] == "True" || it["reason"] == "Unschedulable"
        });
        let (metadata, node) = (
            &pod["metadata"],
            cluster.nodes.iter().position(|it| pod["spec"]["nodeName"] == it.name),
        );
        let app =
            cluster.apps.iter().position(|it| metadata["ownerReferences"][0]["name"] == it.name)?;
        (is_done && metadata["deletionTimestamp"].is_null())
            .then_some((metadata["name"].as_str()?.to_owned(), (app, node)))
    };
    let (total, mut since) = (cluster.places.iter().map(Vec::len).sum::<usize>(), None);
    let pods = wait_for("the pods to settle", PATIENCE, || {
        let list = lab.api().get(&format!("/api/v1/namespaces/{NAMESPACE}/pods")).ok()?;
        let pods: Pods = list["items"].as_array()?.iter().map(read).collect::<Option<_>>()?;
        // The scheduler tries again within its longest back-off.
        let is_final = pods.values().all(|it| it.1.is_some())
            || since.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(11);
        (pods.len() == total && is_final).then_some(pods)
    });
    Ok(pods?)
}

fn places(pods: &Pods, cluster: &Cluster) -> Places {
    let mut places = vec![Vec::new(); cluster.apps.len()];
    for (app, node) in pods.values() {
        places[*app].extend(*node);
    }
    places
}

/// How many replacements could be put back where an evicted pod of theirs was, and leave the cluster no worse.
fn no_better(before: &Pods, after: &Pods, cluster: &Cluster) -> usize {
    let (now, mut count) = (places(after, cluster), 0);
    let only = |own: &Pods, other: &Pods| {
        places(&own.clone().into_iter().filter(|it| !other.contains_key(&it.0)).collect(), cluster)
    };
    for (app, (mut sources, mut landings)) in
        only(before, after).into_iter().zip(only(after, before)).enumerate()
    {
        // One that came back is matched first.
        count += landings
            .extract_if(.., |to| {
                sources.iter().position(|it| it == to).map(|it| sources.remove(it)).is_some()
            })
            .count();
        for (from, to) in sources.into_iter().zip(landings) {
            let mut undone = now.clone();
            undone[app].iter_mut().find(|it| **it == to).into_iter().for_each(|it| *it = from);
            count += usize::from(!cluster.balance(&now).beats(cluster.balance(&undone)));
        }
    }
    count
}

fn measure(
    cluster: &Cluster,
    policy: &Value,
    cycle: impl Fn(&Lab, &Path) -> Result<Command>,
) -> Result<Figures> {
    let lab = start(cluster)?;
    let (file, mut figures, mut before) =
        (lab.dir().join("policy.json"), Figures::default(), settled(&lab, cluster)?);
    fs::write(&file, policy.to_string())?;
    for number in 0..2 * CYCLES {
        succeed(&mut cycle(&lab, &file)?)?;
        let after = settled(&lab, cluster)?;
        let evictions = before.keys().filter(|it| !after.contains_key(*it)).count();
        if number < CYCLES {
            figures.evictions += evictions;
            figures.no_better += no_better(&before, &after, cluster);
            figures.pending += after
                .iter()
                .filter(|(name, it)| it.1.is_none() && !before.contains_key(*name))
                .count();
            figures.left = cluster.balance(&places(&after, cluster));
        } else {
            figures.later_evictions += evictions;
        }
        before = after;
    }
    Ok(figures)
}

/// The whole of `sexton plan` on a snapshot, beside a plan that only reads the same pods.
fn time_a_large_plan(sexton: &Path) -> Result<()> {
    let (cluster, folder, born) =
        (Cluster::new(0, LARGE.0, LARGE.1), tempfile::tempdir()?, "2020-01-01T00:00:00Z");
    let ready = json!([{"type": "Ready", "status": "True", "lastTransitionTime": born}]);
    let mut items = Vec::new();
    for mut node in cluster.nodes.iter().map(cluster::Node::object) {
        (node["kind"], node["status"]["conditions"]) = ("Node".into(), ready.clone());
        items.push(node);
    }
    for (app, places) in cluster.apps.iter().zip(&cluster.places) {
        for (number, place) in places.iter().enumerate() {
            let mut pod = app.pod(number, &cluster.nodes[*place]);
            (pod["metadata"]["uid"], pod["metadata"]["creationTimestamp"]) =
                (pod["metadata"]["name"].clone(), born.into());
            pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app.name, "uid": app.name, "controller": true}]);
            pod["status"] = json!({"phase": "Running", "conditions": ready});
            items.push(pod);
        }
    }
    let (snapshot, file) = (folder.path().join("snapshot.json"), folder.path().join("policy.json"));
    fs::write(&snapshot, json!({"kind": "List", "items": items}).to_string())?;
    let idle = policy(&json!([{"conditions": [{"type": "Never", "status": "True"}]}]));
    for (what, policy) in [("that matches nothing", idle), ("that rebalances", own_policy())] {
        fs::write(&file, policy.to_string())?;
        let (mut seconds, mut plan) = (Vec::new(), Vec::new());
        for _ in 0..5 {
            let began = Instant::now();
            plan = succeed(
                Command::new(sexton)
                    .args(["plan", "-o", "json", "-f"])
                    .arg(&file)
                    .arg("--snapshot")
                    .arg(&snapshot),
            )?;
            seconds.push(began.elapsed().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);
        let plan: Value = serde_json::from_slice(&plan)?;
        let decisions = plan["decisions"].as_array().context("the plan has no decisions")?;
        let moves = decisions.iter().filter(|it| it["destination"].is_string()).count();
        println!(
            "A plan of {} nodes and {} pods {what}: {:.2} s, with {} decisions and {moves} moves",
            LARGE.0,
            LARGE.1,
            seconds[2],
            decisions.len()
        );
    }
    Ok(())
}
