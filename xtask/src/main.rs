//! Project tasks, run with `cargo xtask`.

mod bench;
mod bench_dashboard;
mod bench_extender;
mod bench_nodes;
mod bench_reaper;
mod binary;
mod crowd;
mod demo;
mod image;
mod workloads;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Show Sexton at work on a throwaway real control plane
    Demo,
    /// Run a throwaway real control plane with three simulated nodes, until Ctrl-C
    Cluster,
    /// Measure the controller's memory and punctuality, and the dashboard, on a throwaway real control plane
    Bench(bench::Bench),
    /// Measure a plan for nodes, the controller's memory with a node policy, and the extender
    BenchNodes(bench_nodes::BenchNodes),
    /// Measure the memory of the drop-in for pod-reaper
    BenchReaper(bench_reaper::BenchReaper),
    /// Build Sexton's container image as a file, with no registry and no container engine
    Image(image::Image),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Demo => demo::run(),
        Task::Cluster => demo::cluster(),
        Task::Bench(bench) => bench.run(),
        Task::BenchNodes(bench) => bench.run(),
        Task::BenchReaper(bench) => bench.run(),
        Task::Image(image) => image.run(),
    }
}
