use std::io::Write;

use clap::Args;
use sexton_cluster::{Api, Audience, Clock, Obedience, Paused, Resumed};
use sexton_core::pause::Pauses;
use sexton_core::time::{Duration, Time};

use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::{harmless, messages};

const LONGEST_REASON: usize = 500;

/// Stop all removals, by every controller, until `sexton resume`
///
/// It waits for each controller to say that it obeys, and fails if one does not. A pause never
/// shortens another.
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton pause --reason 'incident 4711'
  sexton pause --for 2h

  # Only the controller of one namespace
  sexton pause --namespace-only -n shop")]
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

/// Lift the pauses
#[derive(Args)]
#[command(after_help = "Examples:\n  sexton resume\n  sexton resume --reason 'incident 4711'")]
pub(crate) struct Resume {
    /// Lift only the pauses that were given this reason
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Pause {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let end = |now| self.until.or(self.length.map(|length| now + length));
        let now = Clock::default().now();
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
        let (api, namespace) = open(cluster).await?;
        let now = api.learn_the_time().await;
        let pause = sexton_core::pause::Pause {
            since: Some(now.whole_seconds()),
            until: end(now).map(Time::next_whole_second),
            reason: self.reason.filter(|reason| !reason.is_empty()).map(Into::into),
        };
        let audience = cluster.audience();
        let paused = sexton_cluster::pause(&api, &namespace, audience, &pause).await;
        report_pause(paused.map_err(Failure::running)?, audience)
    }
}

fn report_pause(
    Paused { namespaces, in_force, leaders, mut faults }: Paused,
    audience: Audience,
) -> Result<(), Failure> {
    let mut out = std::io::stdout();
    for (leader, obedience) in &leaders {
        let leader = harmless(&leader.to_string()).to_string();
        match obedience {
            Obedience::Obeyed => writeln!(out, "{leader} has obeyed")?,
            Obedience::NotRunning => writeln!(out, "{leader} is not running")?,
            Obedience::Unconfirmed => faults.push(format!(
                "{leader} has not said that it obeys: see its log, or scale it to zero"
            )),
        }
    }
    let places = places(&namespaces, audience);
    if !faults.is_empty() {
        let stored =
            if namespaces.is_empty() { String::new() } else { format!(". It is set ({places})") };
        return Err(Failure::running(format!(
            "the pause may not have reached every controller: {}{stored}",
            faults.join("; ")
        )));
    }
    if leaders.is_empty() {
        messages::warning(&format!("no controller holds a Lease ({places})"));
    }
    Ok(writeln!(out, "{} ({places})", words(&in_force))?)
}

fn places(namespaces: &[String], audience: Audience) -> String {
    let only = if audience == Audience::StateNamespace { "only the " } else { "" };
    let plural = if namespaces.len() == 1 { "" } else { "s" };
    format!("{only}state namespace{plural} {}", namespaces.join(", "))
}

fn words(pauses: &Pauses) -> String {
    pauses.merged().map(|it| harmless(&it.to_string()).to_string()).unwrap_or_default()
}

impl Resume {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let ((api, namespace), audience) = (open(cluster).await?, cluster.audience());
        let resumed = sexton_cluster::resume(&api, &namespace, audience, self.reason.as_deref());
        let Resumed { lifted, in_force, still_paused, faults } =
            resumed.await.map_err(Failure::running)?;
        if !faults.is_empty() {
            return Err(Failure::running(format!(
                "some controllers may still be paused: {}",
                faults.join("; ")
            )));
        }
        let is_held = !in_force.all().is_empty();
        if is_held && self.reason.is_none() && audience == Audience::StateNamespace {
            return Err(Failure::running(format!(
                "the whole cluster's pause still holds, and is lifted without -n: {}",
                words(&in_force)
            )));
        }
        let what = match lifted.all() {
            _ if is_held => words(&in_force),
            [] if still_paused.is_empty() => "removals were not paused".into(),
            [] => "there was no pause to lift".into(),
            _ => "removals are resumed".into(),
        };
        let mut out = std::io::stdout();
        writeln!(out, "{what} ({})", places(&[namespace], audience))?;
        for reason in lifted.all().iter().filter_map(|it| it.reason.as_ref()) {
            writeln!(out, "lifted: {}", harmless(reason))?;
        }
        for (namespace, pause) in still_paused {
            messages::warning(&format!(
                "{namespace} has a pause of its own, which `sexton resume --namespace-only -n {namespace}` lifts: {pause}"
            ));
        }
        Ok(())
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
