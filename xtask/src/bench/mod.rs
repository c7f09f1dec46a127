//! Sexton at size on a real control plane, beside a raw HTTP client and any peer that is given.
//!
//! Linux only, since it reads `/proc`.

mod cold;
mod controller;
mod crowd;
mod dashboard;
mod extender;
mod nodes;
mod peers;
mod reaper;
mod removal;
mod stage;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use lab::Lab;

use self::crowd::Crowd;
use self::peers::Peers;
use self::stage::{Stage, row};
use crate::binary;

/// Kubernetes' full size is this many times the default.
const FULL_SIZE: usize = 10;

#[derive(Args)]
pub(crate) struct Bench {
    /// How many pods there are, 30 to a node
    #[arg(long, default_value_t = 15_000)]
    pods: usize,
    /// How many of them have finished, and so are a backlog for the controller
    #[arg(long, default_value_t = 0)]
    finished: usize,
    /// Also create each workload's Deployment and ReplicaSet
    #[arg(long)]
    owners: bool,
    /// Then grow the cluster tenfold, and measure the cold plan and the controller again
    #[arg(long, conflicts_with = "finished")]
    full_size: bool,
    /// Measure only these
    #[arg(long, value_enum, value_delimiter = ',', value_name = "PART")]
    only: Vec<Part>,
    #[command(flatten)]
    peers: Peers,
    /// Measure this binary, and build none
    #[arg(long, value_name = "PATH")]
    sexton: Option<PathBuf>,
    /// Also measure this binary's controller with the node policy, to compare with
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Also save the snapshot of the part `nodes` here, to profile with
    #[arg(long, value_name = "FILE")]
    keep_snapshot: Option<PathBuf>,
    /// Keep the cluster at the end, until Ctrl-C, to profile on
    #[arg(long)]
    keep: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    Cold,
    Removal,
    Reaper,
    Dashboard,
    Nodes,
    Extender,
    Controller,
}

impl Bench {
    pub(crate) fn of_nodes(self) -> Self {
        Self { only: vec![Part::Nodes, Part::Extender], ..self }
    }

    fn measure<T>(&self, part: Part, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        (self.only.is_empty() || self.only.contains(&part)).then(work).transpose()
    }

    pub(crate) fn run(&self) -> Result<()> {
        let live = self.pods.saturating_sub(self.finished);
        ensure!(live >= 100, "leave at least 100 pods unfinished");
        self.peers.check()?;
        let sexton = self.sexton.clone().map_or_else(|| binary::build("release"), Ok)?;
        let most_pods = self.pods * if self.full_size { FULL_SIZE } else { 1 };
        // On a real cluster its collections have cores of their own. Here they would take Sexton's, so they are made rare.
        let gibibytes = 4 + u32::try_from(most_pods / 15_000)?;
        let lab =
            Lab::builder().nodes(0).controllers(false).api_server_memory(gibibytes).start()?;
        let mut crowd = Crowd::new(&lab, self.owners)?;
        crowd.grow(self.pods, self.finished)?;
        let mut stage = Stage { lab: &lab, sexton: &sexton, peers: &self.peers, crowd };

        println!("{}", stage.crowd);
        let cold = self.measure(Part::Cold, || cold::run(&stage))?;
        // Finished pods would be taken for the dead ones that this part makes.
        if self.finished == 0 {
            self.measure(Part::Removal, || removal::run(&stage))?;
        }
        self.measure(Part::Reaper, || reaper::run(&stage))?;
        self.measure(Part::Dashboard, || dashboard::run(&stage))?;
        self.measure(Part::Nodes, || nodes::run(&stage, self.keep_snapshot.as_deref()))?;
        self.measure(Part::Extender, || extender::run(&stage))?;
        // Last, since it removes live pods.
        let costs =
            self.measure(Part::Controller, || controller::run(&stage, self.baseline.as_deref()))?;

        if self.full_size {
            stage.crowd.grow(FULL_SIZE * self.pods, 0)?;
            println!("\n{}", stage.crowd);
            let large_cold = self.measure(Part::Cold, || cold::run(&stage))?;
            let large_costs = self
                .measure(Part::Controller, || controller::run(&stage, self.baseline.as_deref()))?;
            println!("\nTen times the size");
            if let Some((small, large)) = cold.zip(large_cold) {
                row("cold plan", format!("{:.2} times", large.plan.div_duration_f64(small.plan)));
                row("raw list", format!("{:.2} times", large.floor.div_duration_f64(small.floor)));
            }
            for (small, large) in
                costs.into_iter().zip(large_costs).flat_map(|it| it.0.into_iter().zip(it.1))
            {
                small.compare(&large);
            }
        }
        if self.keep {
            println!("\nexport KUBECONFIG={}", lab.kubeconfig().display());
            loop {
                std::thread::park();
            }
        }
        Ok(())
    }
}
