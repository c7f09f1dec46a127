//! The worker: `images prune`, with its order in the environment and its report for the controller.

use std::cell::Cell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::task::Poll;

use clap::Args;
use sexton_api::worker::{ORDER_VARIABLE, Order, report};
use sexton_cluster::Connection;
use sexton_core::image::{Decision, Fault, Report};
use sexton_images::{Mode, OnNode, Runtime, Sweep, Swept};
use tokio::time::Instant;

use super::RUNTIME_TIMEOUT;
use super::node::NodeInCluster;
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
        let has_closed = Cell::new(false);
        let mut report = match sweep(&order, stop, &has_closed).await {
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
        // As after a pause, the node has not failed, and is visited again.
        if has_closed.get() && report.fault.take().is_some() {
            report.paused = true;
        }
        let written = std::fs::write(&self.report, report::encode_briefly(&report));
        writeln!(std::io::stdout(), "{}", report::encode(&report))?;
        written?;
        report.fault.map_or(Ok(()), |fault| Err(Failure::running(fault)))
    }
}

async fn sweep(
    order: &str,
    stop: impl Future<Output = ()>,
    has_closed: &Cell<bool>,
) -> Result<Swept, Fault> {
    let (order, policy, file) = Order::decode(order).map_err(|it| Fault::new("BadOrder", it))?;
    // The rest of the time is for starting, removing and reporting.
    let scan_until = Instant::now().checked_add(order.time_limit().to_std() / 4 * 3);
    let endpoint = order.socket.parse().map_err(|it| Fault::new("BadOrder", it))?;
    let runtime = &Runtime::connect(&endpoint, RUNTIME_TIMEOUT.to_std()).await?;
    let api = Connection::default().open().await.map_err(|it| Fault::new("ClusterError", it))?;
    let clock = api.clock.clone();
    let cluster = NodeInCluster::new(api, &order.node, &order.state_namespace);
    let (policies, config) = (&[policy], &file.config);
    let node =
        Some(OnNode { name: order.node, cluster, just_used: order.in_use, is_in_a_pod: true });
    let state_dir = Path::new(config.state_dir());
    // Asked before each removal, by the API server's clock, and with no need of the controller.
    let closed = std::future::poll_fn(|_| {
        has_closed.set(order.closes_at.is_some_and(|at| at <= clock.now()));
        if has_closed.get() { Poll::Ready(()) } else { Poll::Pending }
    });
    let stop = async {
        tokio::select! { () = stop => {} () = closed => {} }
    };
    Sweep { runtime, policies, config, state_dir, node, scan_until }.run(Mode::Prune, stop).await
}
