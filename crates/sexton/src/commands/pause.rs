use std::io::Write;

use clap::Args;
use sexton_cluster::Api;
use sexton_core::time::{Duration, Time};

use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::{harmless, messages};

const LONGEST_REASON: usize = 500;

/// Stop all removals, by every controller, until `sexton resume`
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton pause --reason 'incident 4711'
  sexton pause --for 2h")]
pub(crate) struct Pause {
    /// Resume by itself after this long
    #[arg(long = "for", value_name = "DURATION", allow_hyphen_values = true)]
    length: Option<Duration>,
    /// Resume by itself at this time, such as 2026-12-27T08:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with = "length")]
    until: Option<Time>,
    /// Why, which `plan` shows
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

/// Lift a pause
#[derive(Args)]
#[command(after_help = "Examples:\n  sexton resume")]
pub(crate) struct Resume;

impl Pause {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let end = |now| self.until.or(self.length.map(|length| now + length));
        let now = sexton_cluster::now();
        if end(now).is_some_and(|until| until <= now) {
            return Err(Failure::input(
                "the pause would be over already: give a time in the future",
            ));
        }
        if self.reason.as_ref().is_some_and(|reason| reason.chars().count() > LONGEST_REASON) {
            return Err(Failure::input(format!(
                "the reason is longer than the limit of {LONGEST_REASON} characters"
            )));
        }
        // This comes first, since its reply tells the time that controllers go by.
        let (api, namespace) = open(cluster).await?;
        let has_a_leader = sexton_cluster::has_a_leader(&api, &namespace).await;
        let now = sexton_cluster::now();
        let pause = sexton_core::pause::Pause {
            since: Some(now.whole_seconds()),
            until: end(now).map(Time::next_whole_second),
            reason: self.reason.filter(|reason| !reason.is_empty()).map(Into::into),
        };
        set(&api, &namespace, Some(&pause)).await?;
        if has_a_leader == Ok(false) {
            messages::warning(&format!(
                "no controller holds a Lease in {namespace}. One that keeps its state elsewhere goes on: name that with --state-namespace"
            ));
        }
        Ok(writeln!(
            std::io::stdout(),
            "{} (state namespace {namespace})",
            harmless(&pause.to_string())
        )?)
    }
}

impl Resume {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let (api, namespace) = open(cluster).await?;
        let was_paused = set(&api, &namespace, None).await?;
        let what = if was_paused { "removals are resumed" } else { "removals were not paused" };
        Ok(writeln!(std::io::stdout(), "{what} (state namespace {namespace})")?)
    }
}

/// The cluster, and its state namespace.
async fn open(cluster: &ClusterFlags) -> Result<(Api, String), Failure> {
    let view = cluster.view()?;
    if view.namespace.as_ref().is_some_and(|namespace| *namespace != view.state_namespace) {
        let message = "a pause is not for one namespace: leave out -n, or annotate the namespace with sexton.dev/keep";
        return Err(Failure::input(message));
    }
    Ok((cluster.connect().await?, view.state_namespace))
}

/// Returns whether a pause was in force.
async fn set(
    api: &Api,
    namespace: &str,
    pause: Option<&sexton_core::pause::Pause>,
) -> Result<bool, Failure> {
    let before = sexton_cluster::set_pause(api, namespace, pause).await;
    let before =
        before.map_err(|error| Failure::running(format!("cannot change the pause: {error}")))?;
    Ok(before.is_some_and(|pause| pause.holds_at(sexton_cluster::now())))
}
