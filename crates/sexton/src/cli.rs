use std::io::Write;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    agent, check_provider, dashboard, diff, explain, forecast, history, images, import,
    maintenance, manifests, pause, plan, reaper, run, scan, schema, snapshot, status, teardown,
    test, validate,
};
use crate::failure::Failure;
use crate::flags::ClusterFlags;

/// Removes what a Kubernetes cluster no longer needs, by policy, and says why.
#[derive(Parser)]
#[command(
    name = "sexton",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  sexton scan
  sexton validate -f tidy.yaml
  sexton plan -f tidy.yaml
  sexton explain pod/web-6c5d97f59d-4mdbz -n shop -f tidy.yaml
  sexton run -f tidy.yaml --once
  sexton drain worker-3 --dry-run
  sexton images plan -f images.yaml

Exit status: 0 done, 1 failed while running, 2 bad usage or input."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Subcommand)]
enum Command {
    Scan(scan::Scan),
    Plan(plan::Plan),
    Explain(explain::Explain),
    Forecast(forecast::Forecast),
    Status(status::Status),
    History(history::History),
    Dashboard(dashboard::Dashboard),
    Run(run::Run),
    Drain(maintenance::Drain),
    Undrain(maintenance::Undrain),
    Reboot(maintenance::Reboot),
    Images(images::Images),
    Pause(pause::Pause),
    Resume(pause::Resume),
    Validate(validate::Validate),
    Diff(diff::Diff),
    Test(test::Test),
    CheckProvider(check_provider::CheckProvider),
    Schema(schema::Schema),
    Snapshot(snapshot::Snapshot),
    Manifests(manifests::Manifests),
    Teardown(teardown::Teardown),
    Import(import::Import),
    Reaper(reaper::Reaper),
    Agent(agent::Agent),
    /// Print a shell's completion script
    #[command(after_help = "Examples:\n  source <(sexton completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Cli {
    /// pod-reaper ignores its arguments, and so does this when it is called that.
    pub(crate) fn read() -> Self {
        let program = std::env::args_os().next().map(std::path::PathBuf::from);
        match program.as_deref().and_then(|it| it.file_name()?.to_str()) {
            Some("pod-reaper") => Self::parse_from(["sexton", "reaper"]),
            Some("kubectl-sexton") => {
                let matches = Self::command().bin_name("kubectl sexton").get_matches();
                Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
            }
            _ => Self::parse(),
        }
    }

    pub(crate) async fn execute(self) -> Result<(), Failure> {
        let cluster = &self.cluster;
        match self.command {
            Command::Scan(command) => command.execute(cluster).await,
            Command::Status(command) => command.execute(cluster).await,
            Command::History(command) => command.execute(cluster).await,
            Command::Diff(command) => Box::pin(command.execute(cluster)).await,
            Command::Test(command) => command.execute().await,
            Command::CheckProvider(command) => Box::pin(command.execute(cluster)).await,
            Command::Schema(command) => command.execute(),
            Command::Plan(command) => command.execute(cluster).await,
            Command::Explain(command) => command.execute(cluster).await,
            Command::Forecast(command) => command.execute(cluster).await,
            Command::Dashboard(command) => command.execute(cluster).await,
            Command::Teardown(command) => command.execute(cluster).await,
            Command::Run(command) => command.execute(cluster).await,
            Command::Drain(command) => Box::pin(command.execute(cluster)).await,
            Command::Undrain(command) => command.execute(cluster).await,
            Command::Reboot(command) => Box::pin(command.execute(cluster)).await,
            Command::Agent(command) => command.execute(cluster).await,
            Command::Images(command) => command.execute(cluster).await,
            Command::Pause(command) => command.execute(cluster).await,
            Command::Resume(command) => command.execute(cluster).await,
            Command::Validate(command) => command.execute(cluster),
            Command::Snapshot(command) => command.execute(cluster).await,
            Command::Manifests(command) => command.execute(cluster),
            Command::Import(command) => command.execute(cluster).await,
            Command::Reaper(command) => command.execute(cluster).await,
            Command::Completions { shell } => {
                // The generator panics if its writer fails, so it gets one that cannot.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "sexton", &mut script);
                Ok(std::io::stdout().write_all(&script)?)
            }
        }
    }
}
