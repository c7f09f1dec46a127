use clap::Args;
use sexton_api::snapshot::Records;
use sexton_core::forecast::forecast;
use sexton_core::time::{Duration, Zone};

use super::gather::{Needs, SourceFlags};
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::forecast::ForecastView;
use crate::output::{Format, messages};

const LONGEST: Duration = Duration::hours(366 * 24);

/// Show when windows open and close, and what will come due. It changes nothing
#[derive(Args)]
#[command(after_help = "\
It takes the cluster as it is now, and follows each object by itself: rates and caps may spread removals out further.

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
}

fn length(text: &str) -> Result<Duration, String> {
    let length = text.parse::<Duration>().map_err(|error| error.to_string())?;
    (length > Duration::ZERO && length <= LONGEST)
        .then_some(length)
        .ok_or_else(|| format!("it must be above zero, and at most {LONGEST}"))
}

impl Forecast {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let mut preview =
            self.source.gather(cluster, Needs { records: true, ..Needs::default() }).await?;
        let (pods, nodes) = preview.plan();
        let (at, until) = (pods.at, pods.at + self.length);
        preview
            .snapshot
            .records
            .gap_in(Records::IMAGE_POLICIES)
            .into_iter()
            .for_each(messages::note);
        let view = ForecastView {
            forecast: &forecast(
                (preview.inputs(), &pods),
                preview.node_inputs().zip(Some(&nodes)),
                until,
            ),
            inputs: preview.inputs(),
            image_policies: preview
                .resources
                .iter()
                .filter_map(|it| it.image_policy().map(|it| &**it))
                .collect(),
            pause: pods.pause.as_ref(),
            at,
            until,
            unchecked: &preview.snapshot.unchecked,
        };
        Ok(view.print(self.output, &self.time_zone)?)
    }
}
