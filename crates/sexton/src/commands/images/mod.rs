//! `sexton images`: an image policy on this machine's runtime.

mod node;
mod work;

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, Subcommand};
use sexton_api::resource::is_object_name;
use sexton_core::image::{Fault, ImagePolicy, KNOWN_SOCKETS};
use sexton_core::time::Duration;
use sexton_images::{Endpoint, Mode, Runtime, Sweep};

use self::node::NodeInCluster;
use crate::failure::Failure;
use crate::flags::{ClusterFlags, read_worker_config};
use crate::output::images::SweepView;
use crate::output::{Format, messages};
use crate::policy_files::PolicyFiles;
use crate::process::{LogFlags, stop_signal};

/// As long as the kubelet waits. A large image takes a while to remove.
const RUNTIME_TIMEOUT: Duration = Duration::minutes(2);
/// Where `crictl` looks too.
const ENDPOINT_VARIABLE: &str = "CONTAINER_RUNTIME_ENDPOINT";

/// Apply image policies to this machine's container runtime
#[derive(Args)]
#[command(after_help = "\
Examples:
  # What would go, and why the rest stays
  sudo sexton images plan -f images.yaml

  # On a node of a cluster: also keep what its pods are about to use, and obey a pause
  sudo sexton images prune -f images.yaml --node worker-3 --kubeconfig admin.conf")]
pub(crate) struct Images {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show which images would go now, and why the others stay. It removes nothing
    #[command(after_help = "Examples:\n  sudo sexton images plan -f images.yaml -o json")]
    Plan(Flags),
    /// Remove the images that are due, checking each one's use again first
    #[command(after_help = "Examples:\n  sudo sexton images prune -f images.yaml")]
    Prune(Flags),
    /// What a worker's Job runs
    #[command(hide = true)]
    Work(work::Work),
}

#[derive(Args)]
struct Flags {
    /// The image policies: a file, a folder, or -
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The runtime's socket [default: $CONTAINER_RUNTIME_ENDPOINT, or else whichever is found]
    #[arg(long, value_name = "unix://PATH")]
    runtime_endpoint: Option<Endpoint>,
    /// The deadline for each call to the runtime [default: 2m]
    #[arg(long, value_name = "DURATION", value_parser = above_zero)]
    runtime_timeout: Option<Duration>,
    /// This machine's name in the cluster. Without it, no cluster is asked
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    node: Option<String>,
    /// Where the record of use and the scanners' caches are [default: /var/lib/sexton]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// A WorkerConfig, for its scanners, sandboxImages and stateDir
    #[arg(long, value_name = "FILE")]
    worker_config: Option<PathBuf>,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    log: LogFlags,
}

fn above_zero(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<Duration>().map_err(|error| error.to_string())?;
    Some(duration).filter(|it| *it > Duration::ZERO).ok_or_else(|| "it must be above zero".into())
}

fn node_name(name: &str) -> Result<String, &'static str> {
    let help = "a node's name has lower-case letters, digits, dashes and dots";
    is_object_name(name).then(|| name.into()).ok_or(help)
}

impl Images {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        match self.command {
            Command::Plan(flags) => flags.sweep(Mode::Plan, cluster).await,
            Command::Prune(flags) => flags.sweep(Mode::Prune, cluster).await,
            Command::Work(work) => work.execute().await,
        }
    }
}

impl Flags {
    async fn sweep(self, mode: Mode, cluster: &ClusterFlags) -> Result<(), Failure> {
        if cluster.namespace.is_some() {
            return Err(Failure::input("images belong to a node, so -n cannot narrow them"));
        }
        if self.node.is_none() && cluster.names_a_cluster() {
            return Err(Failure::input(
                "to ask a cluster, say which of its nodes this is with --node",
            ));
        }
        let mut policies = self.policies()?;
        let config = read_worker_config(self.worker_config.as_deref())?.config;
        policies.iter().try_for_each(|it| config.has_scanners_of(it)).map_err(Failure::Input)?;
        self.log.start();
        let runtime = self.runtime().await?;
        let (node, unchecked) = match &self.node {
            Some(name) => {
                let in_cluster = NodeInCluster::new(
                    cluster.connect().await?,
                    name,
                    &cluster.view()?.state_namespace,
                );
                let (node, unchecked) = in_cluster.survey(mode, &mut policies).await?;
                (Some(node), unchecked)
            }
            None => (None, vec![sexton_api::snapshot::LEDGER.into(), "pods".into()]),
        };
        let state_dir = &self.state_dir.unwrap_or_else(|| config.state_dir().into());
        let (runtime, policies, config) = (&runtime, &policies, &config);
        let sweep = Sweep { runtime, policies, config, state_dir, node, scan_until: None };
        let swept = sweep.run(mode, stop_signal()?).await.map_err(Failure::running)?;
        let printed = SweepView {
            swept: &swept,
            mode,
            runtime,
            node: self.node.as_deref(),
            unchecked: &unchecked,
        }
        .print(self.output);
        match swept.faults.as_slice() {
            [] => Ok(printed?),
            faults => Err(Failure::running(
                faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("; "),
            )),
        }
    }

    fn policies(&self) -> Result<Vec<Arc<ImagePolicy>>, Failure> {
        let files = PolicyFiles::read(&self.files, Some("default"))?;
        let policies: Vec<_> =
            files.resources.iter().filter_map(|it| it.image_policy().cloned()).collect();
        if policies.is_empty() {
            return Err(Failure::input("the files hold no ImagePolicy"));
        }
        if let Some(policy) = policies.iter().find(|it| it.filters_nodes() && self.node.is_none()) {
            let name = &policy.name;
            return Err(Failure::input(format!(
                "{name} is only for some nodes, so say which this is with --node"
            )));
        }
        for checked in &files.resources {
            match checked.image_policy() {
                None => messages::note(&format!("{} has no bearing here", checked.identity)),
                Some(it) if it.suspend => {
                    messages::note(&format!("{} is suspended", checked.identity))
                }
                Some(_) => {}
            }
        }
        Ok(policies)
    }

    async fn runtime(&self) -> Result<Runtime, Failure> {
        let deadline = self.runtime_timeout.unwrap_or(RUNTIME_TIMEOUT).to_std();
        let inherited = || std::env::var(ENDPOINT_VARIABLE).ok().filter(|it| !it.is_empty());
        let endpoint = match &self.runtime_endpoint {
            Some(given) => Some(given.clone()),
            None => inherited().map(|it| it.parse()).transpose().map_err(Failure::input)?,
        };
        let runtime = match endpoint {
            Some(endpoint) => Runtime::connect(&endpoint, deadline).await,
            None => Runtime::detect(&KNOWN_SOCKETS, deadline).await,
        };
        runtime.map_err(Failure::running)
    }
}
