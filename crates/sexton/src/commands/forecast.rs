use clap::Args;
use sexton_core::forecast::{Options, StatedTimings, forecast};
use sexton_core::time::{Duration, Zone};

use super::gather::{Needs, SourceFlags};
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::Format;
use crate::output::forecast::ForecastView;

const LONGEST: Duration = Duration::hours(366 * 24);
/// About ten seconds of simulation.
const EFFORT: u64 = 10_000_000;

/// Show when windows open and close, when each removal will begin, and when each roll ends. It changes nothing
#[derive(Args)]
#[command(after_help = "\
It plays the controller forward on a copy of the cluster as it is now, and prints what it assumes.

Examples:
  sexton forecast --for 7d --time-zone Europe/Berlin
  sexton forecast -f budgets.yaml -f recycle.yaml -o json")]
pub(crate) struct Forecast {
    /// How far to look
    #[arg(long = "for", default_value = "7d", value_name = "DURATION", value_parser = length, allow_hyphen_values = true)]
    length: Duration,
    /// The zone that the table's times are in
    #[arg(long, default_value = "UTC", value_name = "ZONE")]
    time_zone: Zone,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    timings: TimingFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Assumptions")]
struct TimingFlags {
    /// How long a replacement takes to be Ready [default: as the cluster's pods did]
    #[arg(long, value_name = "DURATION")]
    pod_start: Option<Duration>,
    /// How long a removed pod takes to stop [default: its start, and 5s at most]
    #[arg(long, value_name = "DURATION")]
    pod_stop: Option<Duration>,
    /// How long a new node takes to be Ready [default: as the cluster's nodes did]
    #[arg(long, value_name = "DURATION")]
    node_start: Option<Duration>,
    /// How long a provider takes to remove a node [default: its start, and 1m at most]
    #[arg(long, value_name = "DURATION")]
    node_stop: Option<Duration>,
}

fn length(text: &str) -> Result<Duration, String> {
    let length = text.parse::<Duration>().map_err(|error| error.to_string())?;
    (length > Duration::ZERO && length <= LONGEST)
        .then_some(length)
        .ok_or_else(|| format!("it must be above zero, and at most {LONGEST}"))
}

impl Forecast {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let mut preview = self
            .source
            .gather(cluster, Needs { leaders: !self.source.has_files(), ..Needs::default() })
            .await?;
        let (pods, nodes) = preview.plan();
        preview.advise(&nodes);
        let (at, until) = (pods.at, pods.at + self.length);
        let TimingFlags { pod_start, pod_stop, node_start, node_stop } = self.timings;
        let options = Options {
            until,
            timings: StatedTimings { pod_start, pod_stop, node_start, node_stop },
            effort: EFFORT,
        };
        let view = ForecastView {
            forecast: &forecast(
                (preview.inputs(), &pods),
                preview.node_inputs().zip(Some(&nodes)),
                options,
            ),
            problems: &preview.in_force.problems,
            node_policies: &preview.in_force.node_policies,
            inputs: preview.inputs(),
            image_policies: preview.image_policies().collect(),
            pause: pods.pause.as_ref(),
            at,
            until,
            unchecked: &preview.snapshot.unchecked,
        };
        Ok(view.print(self.output, &self.time_zone)?)
    }
}
