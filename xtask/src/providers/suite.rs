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
use super::scenarios::{SCENARIOS, Scenario};
use super::workload::{Workload, check_ready};
use super::{Program, in_parallel};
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
        required_unless_present_any = ["cluster_api", "moto"]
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
    /// Run only these scenarios
    #[arg(long, value_delimiter = ',', value_name = "NAME", value_parser = SCENARIOS.map(|it| it.0))]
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
        const MARKS: [&str; 4] = [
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
            let is_open = each(&node["spec"]["taints"]).next().is_none()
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
        let scenarios = SCENARIOS
            .iter()
            .filter(|it| self.only.is_empty() || self.only.iter().any(|name| name == it.0));
        let jobs = scenarios.flat_map(|(name, scenario)| {
            peers.iter().filter(|it| it.0 != MOTO || !name.starts_with("beside-")).filter_map(
                move |(peer, program, start)| {
                    Some((format!("{peer}-{name}"), program.as_ref()?, *start, *scenario))
                },
            )
        });
        let results = in_parallel(jobs.collect(), self.jobs, |(name, program, start, scenario)| {
            let result = attempt(&name, &sexton, program, start, scenario);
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

fn attempt(
    name: &str,
    sexton: &Path,
    program: &Program,
    start: Start,
    scenario: Scenario,
) -> Result<String> {
    let (cluster, began) = (
        Cluster::start(sexton, lab::Contents::default(), !name.starts_with(MOTO))?,
        Instant::now(),
    );
    let outcome = start(&cluster, program)
        .and_then(|peer| scenario(&Trial { cluster: &cluster, peer: &*peer, kills: true }));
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
