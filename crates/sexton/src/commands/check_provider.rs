use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use sexton_api::resource::{Checked, Kind};
use sexton_cluster::{Options, ProviderCheck};
use sexton_core::model::{Node, marks};
use sexton_core::node::{Exercise, NodePolicy};
use sexton_core::time::Duration;

use crate::failure::Failure;
use crate::flags::{ClusterFlags, positive};
use crate::output::{Format, conformance};
use crate::policy_files::PolicyFiles;
use crate::process::{LogFlags, stop_signal};
use crate::scheduler::SchedulerConfigFlag;

/// Check that a provider keeps to its contract, by having it take one node for good
#[derive(Args)]
#[command(after_help = "\
It drains the node inside the budgets, and has the provider launch, replace and remove as far as the policy can ask \
for that. Each request is sent again, as after a lost reply. Use a pool that nothing else is changing.

Examples:
  sexton check-provider worker-3 -f metal.yaml --dry-run
  sexton check-provider worker-3 -f metal.yaml --watch-for 10m")]
pub(crate) struct CheckProvider {
    /// The node to give up
    node: String,
    /// The NodePolicy whose provider to check, and budgets to add to the cluster's: a file, a folder, or -
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Only say what it would do
    #[arg(long)]
    dry_run: bool,
    /// How long the provider has for each exercise
    #[arg(long, default_value = "30m", value_name = "DURATION", value_parser = positive)]
    timeout: Duration,
    /// How long to watch the pool after each for a node too many. Make it longer than a node takes to join
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = positive)]
    watch_for: Duration,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    scheduler: SchedulerConfigFlag,
}

/// The one node policy that gives this node up.
fn policy_for<'a>(
    node: &Node,
    resources: &'a [Checked],
) -> Result<(&'a Checked, &'a NodePolicy), Failure> {
    let policies = resources.iter().filter_map(|it| Some((it, &**it.node_policy()?)));
    let mut own =
        policies.filter(|(_, it)| it.exclusion(node).is_none() && !Exercise::all_of(it).is_empty());
    match (own.next(), own.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => Err(Failure::input(format!(
            "no NodePolicy in the files selects {} and has a provider take nodes",
            node.meta.name
        ))),
        (Some(_), Some(_)) => Err(Failure::input(format!(
            "several policies select {}; pass only one",
            node.meta.name
        ))),
    }
}

impl CheckProvider {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let view = cluster.view()?;
        if view.namespace.is_some() {
            return Err(Failure::input("nodes have no namespace: leave out -n"));
        }
        let resources = PolicyFiles::read(&self.files, None)?.resources;
        let (extender_client, api) = (self.scheduler.extender_client()?, cluster.connect().await?);
        let nodes = sexton_cluster::list_nodes(&api).await.map_err(Failure::running)?;
        let node = nodes.iter().find(|it| it.meta.name == self.node);
        let node = node.ok_or_else(|| Failure::input(format!("there is no node {}", self.node)))?;
        let (checked, policy) = policy_for(node, &resources)?;
        let is_restless = |it: &&Arc<Node>| {
            !it.is_ready || it.is_cordoned || it.meta.is_deleted || marks::is_marked(it)
        };
        if let Some(it) = nodes.iter().filter(|it| policy.exclusion(it).is_none()).find(is_restless)
        {
            return Err(Failure::running(format!(
                "{} is not in service, and the check needs a pool that is at rest",
                it.meta.name
            )));
        }
        conformance::announce(policy, &self.node);
        if self.dry_run {
            return Ok(());
        } else if policy.dry_run || policy.suspend {
            return Err(Failure::input(
                "the policy is a dry run or is suspended, and the check removes a node; take that field out",
            ));
        }
        let check = ProviderCheck {
            policy: checked.clone(),
            budgets: resources
                .iter()
                .filter(|it| it.identity.kind == Kind::Budget)
                .cloned()
                .collect(),
            node: Arc::clone(node),
            timeout: self.timeout.to_std(),
            quiet: self.watch_for.to_std(),
        };
        let (stop, options, mut results) =
            (stop_signal()?, Options::of_a_command(view, Vec::new(), extender_client), Vec::new());
        api.watch_for_stalls()?;
        LogFlags::ONLY_ERRORS.start();
        let checking = sexton_cluster::check_provider(&api, options, &check, stop, |result| {
            conformance::tell(&result, self.output);
            results.push(result);
        });
        let is_stopped = Box::pin(checking).await.map_err(Failure::running)?;
        conformance::conclude(&results, self.output)?;
        match results.iter().filter(|it| it.failure.is_some()).count() {
            0 if is_stopped => Err(Failure::Interrupted),
            0 => Ok(()),
            failed => {
                Err(Failure::running(format!("{failed} of the {} checks failed", results.len())))
            }
        }
    }
}
