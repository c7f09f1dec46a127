//! Runs each scenario against each real controller, killing Sexton as it goes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::cluster::{Cluster, NODES, each, eventually, is_deleted, is_ready, name_of, text};
use super::cluster_api::ClusterApi;
use super::karpenter::Karpenter;
use super::moto::Moto;
use super::observer::{Observer, Seen};
use super::scenarios::SCENARIOS;
use super::workload::{Workload, check_ready};
use super::{Program, autoscaler, in_parallel};
use crate::binary;

/// Sexton is killed at the first sight of each stage, and at least this often.
const KILL_EVERY: Duration = Duration::from_secs(20);
/// It takes no node by itself, and listens on loopback.
const MOTO: &str = "moto";
const PATIENCE: Duration = Duration::from_mins(25);

#[derive(Args)]
pub(crate) struct Suite {
    /// The binary of Karpenter's kwok provider
    #[arg(
        long,
        value_name = "PATH",
        requires = "karpenter_source",
        required_unless_present_any = ["cluster_api", "moto", "cluster_autoscaler"]
    )]
    karpenter: Option<PathBuf>,
    /// The source that it was built from
    #[arg(long, value_name = "DIR", requires = "karpenter")]
    karpenter_source: Option<PathBuf>,
    /// The binary of Cluster API's core controllers
    #[arg(long, value_name = "PATH", requires = "cluster_api_source")]
    cluster_api: Option<PathBuf>,
    /// The source that it was built from
    #[arg(long, value_name = "DIR", requires = "cluster_api")]
    cluster_api_source: Option<PathBuf>,
    /// moto's program `moto_server`, for the provider aws
    #[arg(long, value_name = "PATH")]
    moto: Option<PathBuf>,
    /// The binary of Cluster Autoscaler, with its kwok provider
    #[arg(long, value_name = "PATH")]
    cluster_autoscaler: Option<PathBuf>,
    /// Run only these scenarios
    #[arg(long, value_delimiter = ',', value_name = "NAME", value_parser = scenario_names())]
    only: Vec<String>,
    /// How many clusters run at once
    #[arg(long, default_value_t = 4)]
    jobs: usize,
    /// Run this binary, and build none
    #[arg(long, value_name = "PATH")]
    sexton: Option<PathBuf>,
}

/// A real controller, with one pool whose nodes have the labels `pool: lab` and `image`.
pub(super) trait Peer {
    /// A NodePolicy's `provider`.
    fn provider(&self) -> Value;
    /// The pool's Machines or NodeClaims, or the like.
    fn machines(&self, cluster: &Cluster) -> Result<Vec<Value>>;
    /// Brings the pool to so many nodes, with 3.9 cores each.
    fn grow(&self, cluster: &Cluster, nodes: usize) -> Result<()>;
    /// Changes the pool's template, from `image: old` to `image: new`.
    fn outdate(&self, cluster: &Cluster) -> Result<()>;
    /// Has it take nodes by itself, one at a time.
    fn let_it_disrupt(&self, cluster: &Cluster) -> Result<()>;
    /// Has it bring the pool down to so many nodes by itself, and does not wait for that.
    fn consolidate(&self, cluster: &Cluster, nodes: usize) -> Result<()>;
}

/// One scenario's cluster.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) peer: &'a dyn Peer,
    pub(super) kills: bool,
}

/// What came of a scenario.
pub(super) struct Outcome {
    pub(super) seen: Seen,
    pub(super) log: Vec<Value>,
    pub(super) kills: usize,
}

impl Outcome {
    /// How many lines of Sexton's log have this message.
    pub(super) fn count(&self, message: &str) -> usize {
        self.log.iter().filter(|it| it["message"] == message).count()
    }
}

impl Trial<'_> {
    pub(super) fn apply_policy(&self, mut spec: Value, at_once: usize) -> Result<()> {
        spec["provider"] = self.peer.provider();
        self.cluster.apply_policy(spec, &json!(at_once))
    }

    /// Runs Sexton until `is_done` passes the pool's nodes and all is tidy. No limit may be exceeded meanwhile.
    pub(super) fn run(
        &self,
        workloads: &[Workload],
        at_once: usize,
        mut is_done: impl FnMut(&[Value]) -> Result<()>,
    ) -> Result<Outcome> {
        let (cluster, observer) = (self.cluster, Observer::start(self.cluster, workloads)?);
        let (mut controller, mut started) = (cluster.controller()?, Instant::now());
        let (mut stages, mut kills) = (BTreeSet::new(), 0);
        eventually(PATIENCE, || {
            let in_progress = cluster.in_progress()?;
            let known = stages.len();
            stages.extend(
                in_progress.iter().map(|it| format!("{} {}", it["stage"], it["inDoubt"].is_null())),
            );
            if self.kills && (stages.len() > known || started.elapsed() > KILL_EVERY) {
                controller.kill()?;
                (controller, started, kills) = (cluster.controller()?, Instant::now(), kills + 1);
            }
            let nodes = cluster.list(NODES)?;
            is_done(&nodes)?;
            ensure!(in_progress.is_empty(), "the ledger has {}", json!(in_progress));
            check_ready(cluster, workloads)?;
            self.check_tidy(&nodes)
        })?;
        let seen = observer.seen();
        ensure!(seen.faults.is_empty(), "{:?}", seen.faults);
        ensure!(seen.most_leaving <= at_once, "{} nodes were leaving at once", seen.most_leaving);
        Ok(Outcome { seen, log: controller.lines(&json!({})), kills })
    }

    /// Each node is Ready and has one machine, and neither has a mark.
    fn check_tidy(&self, nodes: &[Value]) -> Result<()> {
        const MARKS: [&str; 6] = [
            "sexton.dev/shielded-for",
            "cluster-autoscaler.kubernetes.io/scale-down-disabled",
            "sexton.dev/cordoned",
            "sexton.dev/shielded",
            "karpenter.sh/do-not-disrupt",
            "cluster.x-k8s.io/delete-machine",
        ];
        let machines = self.peer.machines(self.cluster)?;
        let named = machines
            .iter()
            .map(|it| it["status"].get("nodeName").unwrap_or(&it["status"]["nodeRef"]["name"]));
        let (named, names): (BTreeSet<_>, BTreeSet<_>) =
            (named.map(text).collect(), nodes.iter().map(name_of).collect());
        ensure!(
            named == names && machines.len() == nodes.len(),
            "{} machines are of {named:?}, and the nodes are {names:?}",
            machines.len()
        );
        for object in nodes.iter().chain(&machines) {
            let mark =
                MARKS.into_iter().find(|it| !object["metadata"]["annotations"][it].is_null());
            ensure!(
                mark.is_none() && !is_deleted(object),
                "{} has {mark:?}, or is being deleted",
                name_of(object)
            );
        }
        for node in nodes {
            let is_open = each(&node["spec"]["taints"])
                .all(|it| it["key"] == "DeletionCandidateOfClusterAutoscaler")
                && node["spec"]["unschedulable"].is_null();
            ensure!(
                is_ready(node) && is_open,
                "{} is not in service: {}",
                name_of(node),
                node["spec"]
            );
        }
        Ok(())
    }
}

fn scenario_names() -> Vec<&'static str> {
    SCENARIOS.iter().map(|it| it.0).chain(autoscaler::SCENARIOS.map(|it| it.0)).collect()
}

type Job<'a> = Box<dyn Fn(&Cluster) -> Result<Outcome> + Send + 'a>;
type Start = fn(&Cluster, &Program) -> Result<Box<dyn Peer>>;

impl Suite {
    pub(crate) fn run(&self) -> Result<()> {
        let sexton = self.sexton.clone().map_or_else(|| binary::build("dev"), Ok)?;
        let program = |binary: &Option<_>, source: &Option<_>| {
            Some(Program { binary: Option::clone(binary)?, source: Option::clone(source)? })
        };
        let peers: [(_, _, Start); 3] = [
            ("cluster-api", program(&self.cluster_api, &self.cluster_api_source), |cluster, it| {
                Ok(Box::new(ClusterApi::start(cluster, it)?))
            }),
            ("karpenter", program(&self.karpenter, &self.karpenter_source), |cluster, it| {
                Ok(Box::new(Karpenter::start(cluster, it)?))
            }),
            (MOTO, program(&self.moto, &Some(PathBuf::new())), |cluster, it| {
                Ok(Box::new(Moto::start(cluster, &it.binary)?))
            }),
        ];
        let is_wanted = |name: &str| self.only.is_empty() || self.only.iter().any(|it| it == name);
        let mut jobs: Vec<(String, bool, Job<'_>)> = Vec::new();
        for (name, scenario) in SCENARIOS.into_iter().filter(|it| is_wanted(it.0)) {
            for (peer, program, start) in
                peers.iter().filter(|it| it.0 != MOTO || !name.starts_with("beside-"))
            {
                let Some(program) = program else { continue };
                let job = move |cluster: &Cluster| {
                    scenario(&Trial { cluster, peer: &*start(cluster, program)?, kills: true })
                };
                jobs.push((format!("{peer}-{name}"), *peer != MOTO, Box::new(job)));
            }
        }
        for (name, scenario) in autoscaler::SCENARIOS.into_iter().filter(|it| is_wanted(it.0)) {
            let Some(binary) = &self.cluster_autoscaler else { break };
            jobs.push((
                format!("cluster-autoscaler-{name}"),
                false,
                Box::new(move |cluster| scenario(cluster, binary)),
            ));
        }
        let results = in_parallel(jobs, self.jobs, |(name, is_isolated, job)| {
            let result = attempt(&name, &sexton, is_isolated, &job);
            println!(
                "{name:34}{}",
                result
                    .as_ref()
                    .map_or_else(|error| format!("FAILED: {error:#}"), |it| format!("ok: {it}"))
            );
            result.is_ok()
        });
        match results.iter().filter(|is_ok| !**is_ok).count() {
            0 => Ok(()),
            failed => {
                bail!("{failed} of {} failed; their logs are in target/providers", results.len())
            }
        }
    }
}

fn attempt(name: &str, sexton: &Path, is_isolated: bool, job: &Job<'_>) -> Result<String> {
    let (cluster, began) =
        (Cluster::start(sexton, lab::Contents::default(), is_isolated)?, Instant::now());
    let outcome = job(&cluster);
    cluster.keep_logs(name)?;
    let Outcome { seen, kills, .. } = outcome?;
    ensure!(kills > 0 || name.ends_with("forecast"), "Sexton was never killed");
    Ok(format!(
        "{:.0?}, {kills} kills, at most {} nodes leaving, {} pods moved, {:.1} pod-seconds Pending",
        began.elapsed(),
        seen.most_leaving,
        seen.gone.len(),
        seen.pending_seconds
    ))
}
