use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgAction, Args};
use sexton_cluster::{Metrics, Options, Policies, Report, View};
use sexton_core::image::Phase;
use tokio::net::TcpListener;

use crate::failure::Failure;
use crate::flags::{
    ClusterFlags, EraserNamespace, PolicyFlags, WorkerNamespace, read_worker_config,
};
use crate::output::Format;
use crate::output::plan::PlanView;
use crate::output::problems::Problems;
use crate::policy_files::PolicyFiles;
use crate::process::{LogFlags, stop_signal};
use crate::scheduler::{ExtenderFlags, SchedulerConfigFlag, Unserved};

/// Remove pods, retire and launch nodes as their time comes, and run image policies
#[derive(Args)]
#[command(after_help = "\
Examples:
  # The controller, with the cluster's policies
  sexton run --metrics-listen 0.0.0.0:8080

  # With image policies too
  sexton run --worker-image registry.example/sexton:0.1.0

  # Watch what a policy would do, without installing anything
  sexton run -f tidy.yaml --dry-run

  # Do what is due now, and exit
  sexton run -f tidy.yaml --once")]
#[expect(clippy::struct_field_names, clippy::struct_excessive_bools, reason = "they are flags")]
pub(crate) struct Run {
    #[command(flatten)]
    policies: PolicyFlags,
    /// Do what `plan` shows as due now and exit, without waiting for replacements
    #[arg(long)]
    once: bool,
    /// With --once: act as a tick of every policy's schedule. Budgets' windows still hold
    #[arg(long, requires = "once")]
    ignore_schedule: bool,
    /// Remove nothing and write nothing: only log what would go
    #[arg(long)]
    dry_run: bool,
    /// The most removals a second; 0 lifts the limit
    #[arg(long, default_value = "50", value_name = "N", value_parser = qps, allow_negative_numbers = true)]
    qps: f64,
    /// Act only while holding a Lease, so that replicas take turns. Limits hold either way
    #[arg(long, default_value_t = true, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    leader_elect: bool,
    /// Serve /metrics, /healthz and /readyz at this address
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,
    /// How --once prints what it did
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    log: LogFlags,
    /// Sexton's own image, which image policies run on each node
    #[arg(long, value_name = "IMAGE", help_heading = "Images", value_parser = NonEmptyStringValueParser::new())]
    worker_image: Option<String>,
    /// A WorkerConfig: the image, each pool's socket and the scanners
    #[arg(long, value_name = "FILE", help_heading = "Images")]
    worker_config: Option<PathBuf>,
    #[command(flatten)]
    workers: WorkerNamespace,
    /// Also do what Eraser's ImageList asks, and write its status
    #[arg(long, help_heading = "Images", conflicts_with_all = ["once", "dry_run", "files"])]
    with_eraser: bool,
    #[command(flatten)]
    eraser: EraserNamespace,
    #[command(flatten)]
    scheduler: SchedulerConfigFlag,
    #[command(flatten)]
    extender: ExtenderFlags,
}

fn qps(text: &str) -> Result<f64, &'static str> {
    let is_usable = |qps: &f64| *qps == 0.0 || (0.001..=1e6).contains(qps);
    text.parse()
        .ok()
        .filter(is_usable)
        .ok_or("write a number from 0.001 to 1000000, or 0 for no limit")
}

#[derive(Clone)]
struct Vitals(Metrics);

impl sexton_web::Vitals for Vitals {
    fn health(&self) -> Result<(), String> {
        self.0.health()
    }

    fn readiness(&self) -> Result<(), String> {
        self.0.readiness()
    }

    async fn refresh(&self) {
        self.0.refresh().await;
    }
}

impl Run {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let stop = stop_signal()?;
        let view = View { worker_namespace: self.workers.name.clone(), ..cluster.view()? };
        let mut workers = read_worker_config(self.worker_config.as_deref())?;
        workers.config.image = self.worker_image.clone().or(workers.config.image);
        let policies = match self.policies.files.as_slice() {
            [] => Policies::Cluster,
            files => Policies::Files(PolicyFiles::read(files, view.namespace.as_deref())?.follow()),
        };
        let extender_client = self.scheduler.extender_client()?;
        let extender = self.extender.prepare(view.namespace.is_none())?;
        if self.with_eraser && view.namespace.is_some() {
            return Err(Failure::input("--with-eraser makes image policies, which -n leaves out"));
        }
        let api = cluster.connect().await?;
        api.watch_for_stalls()?;
        self.log.start();
        if self.with_eraser {
            tokio::spawn(sexton_cluster::serve_image_lists(api.clone(), self.eraser.name.clone()));
        }
        let metrics = Metrics::default();
        if let Some(address) = self.metrics_listen {
            let listener = TcpListener::bind(address).await;
            let listener = listener.map_err(|error| {
                Failure::running(format!("cannot listen on {address}: {error}"))
            })?;
            tracing::info!(address = %listener.local_addr()?, "serving metrics");
            let mut registry = metrics.registry();
            if let Some(it) = &extender {
                it.extender.register(&mut registry);
            }
            tokio::spawn(sexton_web::serve(listener, registry, Vitals(metrics.clone())));
        }
        let outlook = extender.map(Unserved::serve).transpose()?;
        let Self {
            once,
            ignore_schedule: ignores_schedules,
            dry_run,
            leader_elect,
            qps,
            output,
            policies: PolicyFlags { lent, .. },
            ..
        } = self;
        let options = Options {
            view,
            policies,
            once,
            ignores_schedules,
            dry_run,
            leader_elect,
            qps,
            lent,
            workers,
            metrics,
            extender_client,
            outlook,
        };
        let report =
            Box::pin(sexton_cluster::run(&api, options, stop)).await.map_err(Failure::running)?;
        report.map_or(Ok(()), |report| conclude(&report, output))
    }
}

fn conclude(
    Report { plan, nodes, outcomes, faults, image_runs, set_aside }: &Report,
    format: Format,
) -> Result<(), Failure> {
    let printed = PlanView {
        plan,
        nodes,
        has_node_policies: !nodes.pools.is_empty(),
        unchecked: &[],
        set_aside,
        problems: &Problems::default(),
        image_policies: Vec::new(),
        outcomes: Some(outcomes),
        image_runs,
    }
    .print(format);
    if let Some(run) =
        image_runs.iter().find(|run| matches!(run.phase, Phase::Failed | Phase::Cancelled))
    {
        return Err(Failure::running(format!(
            "the image run {} did not succeed: {}",
            run.name, run.message
        )));
    }
    match outcomes.values().filter(|outcome| outcome.is_failure()).count() {
        0 if faults.is_empty() => Ok(printed?),
        0 => Err(Failure::running(format!("some removals were held back: {}", faults.join("; ")))),
        failed => Err(Failure::running(format!(
            "{failed} of the {} failed",
            if nodes.demand.launches.is_empty() { "removals" } else { "removals and launches" }
        ))),
    }
}
