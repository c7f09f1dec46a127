//! The worker: `images prune`, with its order in the environment and its report for the controller.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use sexton_api::worker::{ORDER_VARIABLE, Order, report};
use sexton_cluster::Connection;
use sexton_core::image::{Decision, Fault, Report};
use sexton_images::{Mode, OnNode, Runtime, Sweep, Swept};
use tokio::time::Instant;

use super::RUNTIME_TIMEOUT;
use super::node::Surroundings;
use crate::failure::Failure;
use crate::process::{LogFlags, stop_signal};

#[derive(Args)]
pub(super) struct Work {
    /// Where to leave the report
    #[arg(long, default_value = "/dev/termination-log", value_name = "FILE")]
    report: PathBuf,
}

impl Work {
    pub(super) async fn execute(self) -> Result<(), Failure> {
        let stop = stop_signal()?;
        let order = std::env::var(ORDER_VARIABLE).map_err(|_| {
            Failure::input("only the controller starts workers; use `sexton images prune`")
        })?;
        LogFlags::FOR_PROGRAMS.start();
        let report = match sweep(&order, stop).await {
            Ok(Swept { at, results, faults, .. }) => {
                // A report has no room for these, and the sweep has logged the others.
                for (Decision { image, judgement, .. }, _) in
                    results.iter().filter(|it| it.1.is_none())
                {
                    let (rule, reason) =
                        (judgement.rule().name.as_str(), judgement.verdict.reason());
                    tracing::info!(
                        image = image.title(),
                        id = image.id,
                        rule,
                        reason,
                        why = judgement.message(at),
                        "stays"
                    );
                }
                let results =
                    results.iter().map(|(decision, outcome)| (decision, outcome.as_ref()));
                Report::new(results, Fault::joined(faults))
            }
            Err(fault) => Report { fault: Some(fault), ..Report::default() },
        };
        let written = std::fs::write(&self.report, report::encode_briefly(&report));
        writeln!(std::io::stdout(), "{}", report::encode(&report))?;
        written?;
        report.fault.map_or(Ok(()), |fault| Err(Failure::running(fault)))
    }
}

async fn sweep(order: &str, stop: impl Future<Output = ()>) -> Result<Swept, Fault> {
    let (order, policy, file) = Order::decode(order).map_err(|it| Fault::new("BadOrder", it))?;
    // The rest of the time is for starting, removing and reporting.
    let scan_until = Instant::now().checked_add(order.time_limit().to_std() / 4 * 3);
    let endpoint = order.socket.parse().map_err(|it| Fault::new("BadOrder", it))?;
    let runtime = &Runtime::connect(&endpoint, RUNTIME_TIMEOUT.to_std()).await?;
    let api = Connection::default().open().await.map_err(|it| Fault::new("ClusterError", it))?;
    let cluster = Surroundings::new(api, &order.node, &order.state_namespace);
    let (policies, config) = (&[policy], &file.config);
    let node =
        Some(OnNode { name: order.node, cluster, just_used: order.in_use, is_in_a_pod: true });
    let state_dir = Path::new(config.state_dir());
    Sweep { runtime, policies, config, state_dir, node, scan_until }.run(Mode::Prune, stop).await
}
