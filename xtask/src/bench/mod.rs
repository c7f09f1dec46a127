//! Sexton at size on a real control plane, beside a raw HTTP client and any peer that is given.
//!
//! Linux only, since it reads `/proc`.

mod churn;
mod cold;
mod controller;
mod crowd;
mod dashboard;
mod extender;
mod lateness;
mod nodes;
mod once;
mod peers;
mod policies;
mod reaper;
mod removal;
mod stage;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use lab::{Contents, Lab};

use self::crowd::{Crowd, slice};
use self::peers::Peers;
use self::stage::Stage;
use crate::binary;

/// A slice's number has three digits.
const MOST_SLICES: usize = 1000;

#[derive(Args)]
pub(crate) struct Bench {
    /// How many pods there are, 30 to a node. Each size has a cluster of its own
    #[arg(long, default_value = "15000", value_delimiter = ',')]
    pods: Vec<usize>,
    /// Measure only these
    #[arg(long, value_enum, value_delimiter = ',', value_name = "PART")]
    only: Vec<Part>,
    #[command(flatten)]
    peers: Peers,
    /// Measure this binary, and build none
    #[arg(long, value_name = "PATH")]
    sexton: Option<PathBuf>,
    /// Leave the snapshots and policies of the part `nodes` in this folder, to profile with
    #[arg(long, value_name = "DIR")]
    keep_snapshots: Option<PathBuf>,
    /// Keep the last cluster, with every feature on, until Ctrl-C, to profile on
    #[arg(long)]
    keep: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    Cold,
    Nodes,
    Extender,
    Controller,
    Removal,
    Once,
    Reaper,
}

/// What a cluster of one slice stores, with Sexton installed and the pod policies applied.
fn seed(sexton: &Path) -> Result<Contents> {
    eprintln!("Creating {} pods, to copy", slice::PODS);
    let lab = Lab::builder().nodes(0).controllers(false).start()?;
    binary::install(&lab, sexton, &["--with-nodes", "--with-images"])?;
    crowd::fill(&lab)?;
    policies::create_for_pods(&lab)?;
    Ok(lab.contents()?)
}

impl Bench {
    fn measure(&self, part: Part, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.only.is_empty() || self.only.contains(&part) { work() } else { Ok(()) }
    }

    pub(crate) fn run(&self) -> Result<()> {
        let is_whole = |pods: &usize| {
            pods.is_multiple_of(slice::PODS) && (1..=MOST_SLICES).contains(&(pods / slice::PODS))
        };
        ensure!(
            self.pods.iter().all(is_whole),
            "--pods must be 1 to {MOST_SLICES} times {}",
            slice::PODS
        );
        self.peers.check()?;
        let sexton = self.sexton.clone().map_or_else(|| binary::build("release"), Ok)?;
        let (seed, provider) = (seed(&sexton)?, policies::serve_offerings()?);
        for (index, pods) in self.pods.iter().enumerate() {
            let crowd = Crowd::start(&seed, pods / slice::PODS)?;
            let stage = Stage {
                lab: &crowd.lab,
                sexton: &sexton,
                peers: &self.peers,
                crowd: &crowd,
                provider: &provider,
            };
            println!("\n{crowd}");
            self.measure(Part::Cold, || cold::run(&stage))?;
            self.measure(Part::Nodes, || nodes::run(&stage, self.keep_snapshots.as_deref()))?;
            self.measure(Part::Extender, || extender::run(&stage))?;
            self.measure(Part::Controller, || controller::run(&stage))?;
            // These come late, since the API server's cache remembers their dead pods.
            self.measure(Part::Removal, || removal::run(&stage))?;
            self.measure(Part::Once, || once::run(&stage))?;
            self.measure(Part::Reaper, || reaper::run(&stage))?;
            if self.keep && index + 1 == self.pods.len() {
                stage.with(policies::Features::Everything, || -> Result<()> {
                    println!("\nexport KUBECONFIG={}", crowd.lab.kubeconfig().display());
                    loop {
                        std::thread::park();
                    }
                })?;
            }
        }
        Ok(())
    }
}
