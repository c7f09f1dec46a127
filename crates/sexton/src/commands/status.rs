use clap::Args;

use super::gather::{Needs, SourceFlags};
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::status::StatusView;
use crate::output::{Format, messages};

/// Show who leads, the pause, each budget's use, what is in progress and what is stuck
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton status
  sexton status -n shop -o json")]
pub(crate) struct Status {
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    source: SourceFlags,
}

impl Status {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let needs = Needs {
            nodes: cluster.namespace.is_none(),
            records: true,
            leaders: true,
            ..Needs::default()
        };
        let mut preview = self.source.gather(cluster, needs).await?;
        let plans = preview.plan();
        let (snapshot, in_force) = (&preview.snapshot, &preview.in_force);
        let view = StatusView::new(
            snapshot,
            &in_force.resources,
            (preview.inputs(), preview.node_inputs()),
            &plans,
            preview.lacks_a_controller(),
        );
        view.print(self.output)?;
        snapshot.records.gaps.iter().for_each(|it| messages::note(it));
        Ok(())
    }
}
