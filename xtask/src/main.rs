//! Project tasks, run with `cargo xtask`.

mod bench;
mod binary;
mod demo;
mod drain_bench;
mod fuzz;
mod http;
mod image;
mod plant;
mod providers;
mod rebalancing;
mod running;
mod scale;
mod soak;
mod versions;
mod workloads;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Show Sexton at work on a throwaway real control plane
    Demo,
    /// Run a throwaway real control plane with three simulated nodes, until Ctrl-C
    Cluster,
    /// Measure Sexton on a throwaway real control plane, beside a raw client and its peers
    Bench(bench::Bench),
    /// Run every kind of policy under churn and faults, and check the audit log
    Soak(soak::Soak),
    /// Take one safeguard at a time out of a copy of Sexton, and check that the simulation fails
    Plant(plant::Plant),
    /// Run node policies against the real controllers of Cluster API and Karpenter, or against moto
    Providers(providers::Suite),
    /// Measure Sexton beside Karpenter, on the scenarios of Karpenter's performance suite
    BenchKarpenter(providers::Comparison),
    /// Measure `sexton drain` beside `kubectl drain`, on the same node
    BenchDrain(drain_bench::DrainBench),
    /// Measure rebalancing beside descheduler, on the same unbalanced clusters
    BenchRebalancing(rebalancing::RebalancingBench),
    /// Measure how CPU time and memory grow with the cluster, for each of many shapes. It needs GNU time
    BenchScale(scale::ScaleBench),
    /// Run the cluster tests against other versions of Kubernetes and containerd
    Versions(versions::Versions),
    /// Fuzz the parsers with libFuzzer, which needs a C++ compiler
    Fuzz(fuzz::Fuzz),
    /// Build Sexton's container image as a file, with no registry and no container engine
    Image(image::Image),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Demo => demo::run(),
        Task::Cluster => demo::cluster(),
        Task::Bench(bench) => bench.run(),

        Task::Soak(soak) => soak.run(),
        Task::Plant(plant) => plant.run(),
        Task::Providers(suite) => suite.run(),
        Task::BenchKarpenter(comparison) => comparison.run(),
        Task::BenchDrain(bench) => bench.run(),
        Task::BenchRebalancing(bench) => bench.run(),
        Task::BenchScale(bench) => bench.run(),
        Task::Versions(versions) => versions.run(),
        Task::Fuzz(fuzz) => fuzz.run(),
        Task::Image(image) => image.run(),
    }
}
