use std::io::IsTerminal;
use std::net::SocketAddr;

use clap::{ArgAction, Args, ValueEnum};
use sexton_cluster::{Metrics, Options, Policies, Report};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::failure::Failure;
use crate::flags::{ClusterFlags, PolicyFlags};
use crate::output::Format;
use crate::output::plan::PlanView;
use crate::policy_files::PolicyFiles;

/// Remove pods as their time comes
#[derive(Args)]
#[command(after_help = "\
Examples:
  # The controller, with the cluster's policies
  sexton run --metrics-listen 0.0.0.0:8080

  # Watch what a policy would do, without installing anything
  sexton run -f tidy.yaml --dry-run

  # Do what is due now, and exit
  sexton run -f tidy.yaml --once")]
#[expect(clippy::struct_field_names, reason = "the field is the flag --dry-run")]
pub(crate) struct Run {
    #[command(flatten)]
    policies: PolicyFlags,
    /// Do what is due now and exit, without waiting for replacements. It acts as a tick of every schedule
    #[arg(long)]
    once: bool,
    /// Remove nothing and write nothing: only log what would go
    #[arg(long)]
    dry_run: bool,
    /// The most removals a second; 0 lifts the limit
    #[arg(long, default_value = "50", value_name = "N", value_parser = qps, allow_negative_numbers = true)]
    qps: f64,
    /// Act only while holding a Lease, so that replicas take turns. Limits hold either way
    #[arg(long, default_value_t = true, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    leader_elect: bool,
    /// Serve Prometheus metrics on /metrics at this address
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,
    /// How --once prints what it did
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    /// How to write the log
    #[arg(long, value_enum, default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
    /// The least that is logged: error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: Level,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn qps(text: &str) -> Result<f64, &'static str> {
    let is_usable = |qps: &f64| *qps == 0.0 || (0.001..=1e6).contains(qps);
    text.parse()
        .ok()
        .filter(is_usable)
        .ok_or("write a number from 0.001 to 1000000, or 0 for no limit")
}

impl Run {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let view = cluster.view()?;
        let policies = match self.policies.files.as_slice() {
            [] => Policies::Cluster,
            files => Policies::Files(PolicyFiles::read(files, view.namespace.as_deref())?.follow()),
        };
        let api = cluster.connect().await?;
        self.start_logging();
        let metrics = Metrics::default();
        if let Some(address) = self.metrics_listen {
            let listener = TcpListener::bind(address).await;
            let listener = listener.map_err(|error| {
                Failure::running(format!("cannot listen on {address}: {error}"))
            })?;
            tracing::info!(address = %listener.local_addr()?, "serving metrics");
            tokio::spawn(sexton_web::serve(listener, metrics.registry()));
        }
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        let Self {
            once,
            dry_run,
            leader_elect,
            qps,
            output,
            policies: PolicyFlags { lent, .. },
            ..
        } = self;
        let options = Options { view, policies, once, dry_run, leader_elect, qps, lent, metrics };
        let report = sexton_cluster::run(&api, options, stop).await.map_err(Failure::running)?;
        report.map_or(Ok(()), |report| conclude(&report, output))
    }

    fn start_logging(&self) {
        let lines =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format {
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
            LogFormat::Text => {
                let wants_colour =
                    std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
                lines.with_ansi(wants_colour).boxed()
            }
        };
        let only_ours = Targets::new().with_target("sexton", self.log_level);
        tracing_subscriber::registry().with(lines).with(only_ours).init();
    }
}

fn conclude(Report { plan, outcomes, faults }: &Report, format: Format) -> Result<(), Failure> {
    let printed = PlanView { plan, unchecked: &[], outcomes: Some(outcomes) }.print(format);
    match outcomes.values().filter(|outcome| outcome.is_failure()).count() {
        0 if faults.is_empty() => Ok(printed?),
        0 => Err(Failure::running(format!("some removals were held back: {}", faults.join("; ")))),
        failed => Err(Failure::running(format!("{failed} of the removals failed"))),
    }
}
