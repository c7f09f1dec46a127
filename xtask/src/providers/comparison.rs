//! Karpenter alone, and then Sexton deciding, on the scenarios of Karpenter's performance suite.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use lab::{Contents, Entry};
use serde_json::{Value, json};
use sexton_core::quantity;

use super::cluster::{Cluster, NODES, PODS, eventually, is_ready, text};
use super::karpenter::Karpenter;
use super::observer::Observer;
use super::suite::Peer;
use super::workload::{HOST, Workload, ZONE, check_ready, deploy};
use super::{Program, in_parallel};
use crate::binary;

/// Longer than either controller waits before it acts on a node that has become quiet.
const QUIET: Duration = Duration::from_secs(75);
const DECIDERS: [&str; 2] = ["Karpenter", "Sexton"];
/// How long Karpenter is given to read a cluster that has its nodes already.
const WARMING_UP: Duration = Duration::from_secs(15);
const SCENARIOS: [&str; 6] =
    ["basic", "host-spread", "do-not-disrupt", "drift", "anti-affinity", "wide"];
/// The requests of the suite's thirty wide Deployments.
#[rustfmt::skip]
const WIDE: [(&str, &str); 30] = [
    ("240m", "300Mi"), ("450m", "400Mi"), ("650m", "700Mi"), ("900m", "1Gi"), ("1400m", "2Gi"),
    ("1900m", "4Gi"), ("2400m", "8Gi"), ("2800m", "4Gi"), ("3300m", "16Gi"), ("3700m", "10Gi"),
    ("2300m", "64Gi"), ("900m", "30Gi"), ("1300m", "32Gi"), ("2800m", "32Gi"), ("1800m", "30Gi"),
    ("1850m", "20Gi"), ("3300m", "30Gi"), ("3800m", "300Mi"), ("225m", "500Mi"), ("450m", "750Mi"),
    ("700m", "1Gi"), ("900m", "2Gi"), ("1300m", "4Gi"), ("1800m", "8Gi"), ("2400m", "16Gi"),
    ("2800m", "32Gi"), ("3400m", "28Gi"), ("3800m", "64Gi"), ("3300m", "13Gi"), ("2800m", "24Gi"),
];

#[derive(Args)]
pub(crate) struct Comparison {
    /// The binary of Karpenter's kwok provider
    #[arg(long, value_name = "PATH")]
    karpenter: PathBuf,
    /// The source that it was built from
    #[arg(long, value_name = "DIR")]
    karpenter_source: PathBuf,
    /// Divide the suite's numbers of replicas by this
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    divisor: u16,
    /// Run only these scenarios
    #[arg(long, value_delimiter = ',', value_name = "NAME", value_parser = SCENARIOS)]
    only: Vec<String>,
    /// How many clusters run at once
    #[arg(long, default_value_t = 4)]
    jobs: usize,
    /// Measure this binary, and build none
    #[arg(long, value_name = "PATH")]
    sexton: Option<PathBuf>,
    /// Keep each scenario's starting cluster in this folder, and use those that it has
    #[arg(long, value_name = "DIR")]
    starts: Option<PathBuf>,
    /// Run only this side
    #[arg(long, value_name = "NAME", value_parser = DECIDERS)]
    deciding: Option<String>,
}

/// Each workload as it is at first, with its replicas after the change.
fn workloads(scenario: &str) -> Vec<(Workload, usize)> {
    let small = |replicas| Workload::new("small", replicas, "900m", "3100Mi");
    let large = |replicas| Workload::new("large", replicas, "3500m", "28Gi");
    let spread = |it| Workload { spread: vec![HOST], ..it };
    let apart = |it| Workload { has_anti_affinity: true, ..it };
    let kept = Workload { is_kept: true, ..Workload::new("kept", 100, "900m", "450Mi") };
    let wide = WIDE.into_iter().zip(1..).map(|((cpu, memory), number)| {
        let (before, after) = if number <= 20 { (35, 25) } else { (30, 20) };
        let spread = if (4..=6).contains(&number) { vec![ZONE, HOST] } else { vec![ZONE] };
        (
            Workload {
                spread,
                has_anti_affinity: number <= 3,
                ..Workload::new(&format!("wide-{number}"), before, cpu, memory)
            },
            after,
        )
    });
    match scenario {
        "basic" => vec![(small(500), 350), (large(500), 350)],
        "host-spread" => vec![(spread(small(500)), 350), (large(500), 350)],
        "do-not-disrupt" => vec![(spread(small(500)), 250), (large(500), 250), (kept, 100)],
        "drift" => vec![(spread(small(300)), 300), (large(300), 300)],
        "anti-affinity" => vec![(apart(small(250)), 400), (apart(large(500)), 200)],
        _ => wide.collect(),
    }
}

/// The share of the nodes' allocatable CPU or memory that pods request, in percent.
fn utilisation(resource: &str, nodes: &[Value], pods: &[Value]) -> Result<i64> {
    let amount =
        |it: &Value| quantity::parse(text(&it[resource]), if resource == "cpu" { 3 } else { 0 });
    let requested: i64 = pods
        .iter()
        .map(|it| amount(&it["spec"]["containers"][0]["resources"]["requests"]))
        .sum::<Result<_, _>>()?;
    let allocatable: i64 =
        nodes.iter().map(|it| amount(&it["status"]["allocatable"])).sum::<Result<_, _>>()?;
    Ok(100 * requested / allocatable.max(1))
}

fn check_nodes(cluster: &Cluster) -> Result<()> {
    let is_in_service =
        |it: &Value| is_ready(it) && it["metadata"]["labels"]["karpenter.sh/initialized"] == "true";
    ensure!(cluster.list(NODES)?.iter().all(is_in_service), "a node is not in service");
    Ok(())
}

impl Comparison {
    pub(crate) fn run(&self) -> Result<()> {
        let sexton = self.sexton.clone().map_or_else(|| binary::build("release"), Ok)?;
        let scenarios = SCENARIOS
            .into_iter()
            .filter(|it| self.only.is_empty() || self.only.iter().any(|name| name == it));
        let start = |scenario| Ok((scenario, self.start_of(&sexton, scenario)?));
        let starts: Vec<_> = in_parallel(scenarios.collect(), self.jobs, start)
            .into_iter()
            .collect::<Result<_>>()?;
        let deciders = || {
            DECIDERS.into_iter().filter(|it| self.deciding.as_ref().is_none_or(|name| name == it))
        };
        let jobs = starts.iter().flat_map(|start| deciders().map(move |it| (start, it))).collect();
        println!(
            "| Scenario | Deciding | Cost an hour | Nodes | CPU, memory used | Settled | Pods evicted | Pod-seconds Pending | Seconds down | Karpenter's memory, CPU | Sexton's |"
        );
        let results = in_parallel(jobs, self.jobs, |((scenario, start), decider)| {
            let row = self.attempt(&sexton, scenario, start, decider);
            println!(
                "| {scenario} | {decider} | {}",
                row.as_ref().map_or_else(|error| format!("FAILED: {error:#}"), String::clone)
            );
            row.is_ok()
        });
        ensure!(!results.contains(&false), "not all settled; the logs are in target/providers");
        Ok(())
    }

    fn program(&self) -> Program {
        Program { binary: self.karpenter.clone(), source: self.karpenter_source.clone() }
    }

    /// The workloads before and after the change.
    fn workloads(&self, scenario: &str) -> (Vec<Workload>, Vec<Workload>) {
        let scaled = |it: &Workload, replicas: usize| Workload {
            replicas: replicas.div_ceil(self.divisor.into()),
            ..it.clone()
        };
        workloads(scenario)
            .iter()
            .map(|(it, then)| (scaled(it, it.replicas), scaled(it, *then)))
            .unzip()
    }

    /// Karpenter does not launch the same nodes twice, so both sides start from copies of one cluster.
    fn start_of(&self, sexton: &Path, scenario: &str) -> Result<Contents> {
        let file =
            self.starts.as_ref().map(|it| it.join(format!("{scenario}-{}.json", self.divisor)));
        if let Some(file) = file.as_ref().filter(|it| it.exists()) {
            return Ok(serde_json::from_slice::<Vec<Entry>>(&fs::read(file)?)?.into());
        }
        let cluster = Cluster::start(sexton, Contents::default(), true)?;
        let _karpenter = Karpenter::start(&cluster, &self.program())?;
        deploy(&cluster, &self.workloads(scenario).0)?;
        eventually(Duration::from_mins(5), || check_nodes(&cluster))?;
        let contents = cluster.lab.contents()?;
        if let Some((folder, file)) = self.starts.as_ref().zip(file) {
            fs::create_dir_all(folder)?;
            fs::write(file, serde_json::to_vec(&contents.entries().collect::<Vec<_>>())?)?;
        }
        Ok(contents)
    }

    fn attempt(
        &self,
        sexton: &Path,
        scenario: &str,
        start: &Contents,
        decider: &str,
    ) -> Result<String> {
        let cluster = Cluster::start(sexton, start.clone(), true)?;
        let row = self.measure(&cluster, scenario, decider == "Sexton");
        cluster.keep_logs(&format!("{scenario}-{decider}"))?;
        row
    }

    fn measure(&self, cluster: &Cluster, scenario: &str, sexton_decides: bool) -> Result<String> {
        let karpenter = Karpenter::run(cluster, &self.program())?;
        let (before, after) = self.workloads(scenario);
        sleep(WARMING_UP);
        check_ready(cluster, &before)?;
        let cost = |nodes: &[Value]| {
            nodes
                .iter()
                .map(|it| karpenter.price_of(it))
                .sum::<Option<f64>>()
                .context("a node has no price")
        };
        let (first_nodes, cpu_before) = (cluster.list(NODES)?, karpenter.process.cpu()?);

        let (observer, began) = (Observer::start(cluster, &after)?, Instant::now());
        after.iter().try_for_each(|it| it.apply(cluster))?;
        if scenario == "drift" {
            karpenter.outdate(cluster)?;
        }
        let controller = sexton_decides.then(|| {
            let (quiet, launch) = (json!({"after": "30s"}), json!({"instanceTypes": karpenter.instance_types, "minSaving": "0%"}));
            let spec = json!({"empty": quiet, "underutilized": quiet, "drift": {"provider": true}, "launch": launch, "provider": karpenter.provider()});
            cluster.apply_policy(spec, &json!("100%")).and_then(|()| cluster.controller())
        }).transpose()?;
        if !sexton_decides {
            Karpenter::patch(cluster, &json!({"disruption": {"budgets": [{"nodes": "100%"}]}}))?;
        }
        let seen = eventually(Duration::from_mins(30), || {
            let seen = observer.seen();
            ensure!(seen.last_change.elapsed() >= QUIET, "pods or nodes are still changing");
            ensure!(cluster.in_progress()?.is_empty(), "Sexton is still at work");
            check_nodes(cluster)?;
            check_ready(cluster, &after).map(|()| seen)
        })?;
        ensure!(seen.faults.is_empty(), "{:?}", seen.faults);

        let (nodes, pods) = (cluster.list(NODES)?, cluster.list(PODS)?);
        let outdated = nodes
            .iter()
            .filter(|it| scenario == "drift" && it["metadata"]["labels"]["image"] == "old")
            .count();
        ensure!(outdated == 0, "{outdated} nodes were never replaced");
        let scaled_in: usize =
            before.iter().zip(&after).map(|(a, b)| a.replicas.saturating_sub(b.replicas)).sum();
        let mut row = format!(
            "{:.2} to {:.2} | {} to {} | {}%, {}% | {} s | {} | {:.0} | {:.0} | {:.0} MiB, {:.1} s |",
            cost(&first_nodes)?,
            cost(&nodes)?,
            first_nodes.len(),
            nodes.len(),
            utilisation("cpu", &nodes, &pods)?,
            utilisation("memory", &nodes, &pods)?,
            (seen.last_change - began).as_secs(),
            seen.gone.len().saturating_sub(scaled_in),
            seen.pending_seconds,
            seen.down_seconds,
            karpenter.process.mebibytes("VmHWM")?,
            karpenter.process.cpu()?.saturating_sub(cpu_before).as_secs_f64(),
        );
        match controller {
            Some(it) => write!(
                row,
                " {:.1} MiB, {:.1} s |",
                it.mebibytes("VmHWM")?,
                it.cpu()?.as_secs_f64()
            )?,
            None => row.push_str(" |"),
        }
        Ok(row)
    }
}
