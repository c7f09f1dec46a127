//! What `drain` and `reboot` share: a policy for the nodes that they name, which is shown and then run.

use std::sync::Arc;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use sexton_api::resource::{Checked, DrainProtection, Kind, revision};
use sexton_cluster::{Ending, Options, View};
use sexton_core::node::{self, Author, Maintenance, NodePolicy, State};
use sexton_core::text::Text;
use sexton_core::time::Duration;

use super::targets::Targets;
use crate::commands::gather::{Needs, SourceFlags};
use crate::commands::preview::TOO_LITTLE;
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::maintenance::{Progress, RequestView, undone};
use crate::output::{Format, messages};
use crate::process::{LogFlags, stop_signals};

const NO_LIMIT: Duration = Duration::hours(365 * 24);

#[derive(Args)]
#[command(
    mut_arg("files", |it| it.help("Budgets to obey besides the cluster's, as a controller's -f has them")),
    mut_arg("lent", |it| it.hide(true)),
    mut_arg("snapshots", |it| it.help("With --dry-run: read this instead of a cluster")),
    mut_arg("at", |it| it.help("With --dry-run: judge at this time instead of now")),
)]
pub(super) struct Request {
    #[command(flatten)]
    targets: Targets,
    /// Why, for whoever finds a node drained
    #[arg(long, default_value = "", hide_default_value = true, value_name = "TEXT", value_parser = purpose)]
    reason: Text,
    /// The protections that do not block a node
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true, value_parser = protection())]
    allow: Vec<DrainProtection>,
    /// Give up after this long, and put back what is not drained; 0 lifts the limit
    #[arg(long, default_value = "1h", value_name = "DURATION")]
    timeout: Duration,
    /// Evict a Deployment's only replica, instead of starting its new pod first
    #[arg(long)]
    no_surge: bool,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    source: SourceFlags,
}

fn purpose(text: &str) -> Result<Text, String> {
    let most = Maintenance::LONGEST_PURPOSE;
    (text.len() <= most)
        .then(|| Maintenance::purpose(text))
        .ok_or_else(|| format!("the limit is {most} bytes"))
}

fn protection() -> impl TypedValueParser<Value = DrainProtection> {
    PossibleValuesParser::new(DrainProtection::NAMES)
        .try_map(|word| word.parse::<DrainProtection>())
}

impl Request {
    /// `policy` has what only one of the commands sets.
    pub(super) async fn carry_out(
        self,
        command: &str,
        mut policy: NodePolicy,
        (length, at_once): (Option<Duration>, u32),
        cluster: &ClusterFlags,
    ) -> Result<(), Failure> {
        let is_a_dry_run = self.targets.is_a_dry_run();
        if !is_a_dry_run
            && (self.source.objects.reads_a_snapshot()
                || self.source.objects.fixed_time().is_some())
        {
            return Err(Failure::input("--snapshot and --at need --dry-run"));
        }
        let mut files = self.source.read_files(cluster)?.map(|it| it.resources).unwrap_or_default();
        files.retain(|it| matches!(it.identity.kind, Kind::Budget | Kind::NodePolicy));
        let needs = Needs { nodes: true, leaders: length.is_some(), ..Needs::default() };
        let reading = self.source.read(files.iter(), cluster, needs).await?;
        if let Some(unread) = reading.snapshot.unchecked.iter().find(|it| *it == "nodes") {
            return Err(Failure::running(format!("cannot read the {unread}")));
        }
        let state = reading.snapshot.nodes.as_ref().ok_or_else(|| Failure::input(TOO_LITTLE))?;
        let nodes = self.targets.among(&state.fleet.nodes.values().collect::<Vec<_>>())?;

        policy.name = Author::Command.policy_name(command);
        // No back-off of an earlier run holds this one.
        policy.revision = revision(&json!([reading.now, std::process::id()]));
        policy.control_plane = true;
        policy.maintenance = Some(Maintenance {
            nodes: Some(nodes.iter().map(|it| it.meta.name.clone()).collect()),
            length,
            key: format!("{} {}", policy.name, revision(&json!(self.targets.wording()))).into(),
            launched: Some(reading.now),
            purpose: self.reason.clone(),
            at_once,
            ..Maintenance::default()
        });
        policy.drain.timeout = if self.timeout == Duration::ZERO { NO_LIMIT } else { self.timeout };
        policy.drain.surge = !self.no_surge;
        self.allow.iter().for_each(|it| it.lift(&mut policy.drain));
        let (policy, view) = (Arc::new(policy), reading.view.clone());

        let preview = self
            .source
            .preview(reading, Some(files.clone()), Needs { command: Some(&policy), ..needs })
            .await?;
        let inputs = preview.node_inputs().ok_or_else(|| Failure::input(TOO_LITTLE))?;
        let plan = node::plan(inputs);
        let shown = RequestView {
            inputs,
            plan: &plan,
            policy: &policy,
            unchecked: &preview.snapshot.unchecked,
            format: self.output,
        };
        let planned = node::standings(inputs, &plan, &policy);
        shown.print_plan(&planned)?;
        if is_a_dry_run || planned.iter().all(|it| it.state == State::Blocked) {
            shown.print_result(&planned)?;
            return Failure::of_each(undone(
                planned.iter().filter(|it| it.state == State::Blocked),
                None,
            ));
        }
        if length.is_some() && preview.snapshot.records.leaders.as_ref().is_some_and(Vec::is_empty)
        {
            messages::warning(
                "no controller is running to put the nodes back when their time is up; `sexton undrain` does that",
            );
        }
        let (ending, standings) = self.run(&policy, files, view, cluster).await?;
        shown.print_result(&standings)?;
        let lines =
            undone(standings.iter().filter(|it| !it.state.is_done()), Some((ending, self.timeout)));
        if matches!(ending, Ending::Stopped | Ending::Abandoned) {
            for line in &lines {
                messages::note(line);
            }
            return Err(Failure::Interrupted);
        }
        Failure::of_each(lines)
    }

    async fn run(
        &self,
        policy: &Arc<NodePolicy>,
        files: Vec<Checked>,
        view: View,
        cluster: &ClusterFlags,
    ) -> Result<(Ending, Vec<node::Standing>), Failure> {
        let (api, signals) = (cluster.connect().await?, stop_signals()?);
        api.watch_for_stalls()?;
        LogFlags::ONLY_ERRORS.start();
        let options = Options::of_a_command(view, files, self.source.extender_client()?);
        let mut progress = Progress::new(self.output);
        let running =
            sexton_cluster::run_command(&api, options, Arc::clone(policy), signals, |news| {
                progress.tell(&news)
            });
        Box::pin(running).await.map_err(Failure::running)
    }
}
