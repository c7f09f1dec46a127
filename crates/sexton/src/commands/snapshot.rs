use clap::Args;
use sexton_core::model::Projection;

use super::gather::{Needs, survey};
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::{DataFormat, data, messages};

/// Print what the planner needs from a cluster, without environment values or other secrets
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton snapshot > cluster.json
  sexton plan -f tidy.yaml --snapshot cluster.json")]
pub(crate) struct Snapshot {
    /// Also keep the values of this pod annotation, for a policy that is not installed
    #[arg(long = "annotation", value_name = "KEY")]
    annotations: Vec<String>,
    /// How to print it
    #[arg(short, long, value_enum, default_value = "json", value_name = "FORMAT")]
    output: DataFormat,
}

impl Snapshot {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let view = cluster.view()?;
        let mut filter = Projection::default();
        filter.want(self.annotations.into_iter().map(Into::into));
        filter.want_images();
        filter.want_metrics();
        let mut snapshot = survey(
            &cluster.connect().await?,
            &view,
            filter,
            Needs { records: true, ..Needs::default() },
        )
        .await?;
        let policies: Vec<_> =
            snapshot.resources.values().filter_map(|it| it.node_policy().cloned()).collect();
        let mut unchecked = snapshot.unchecked.clone();
        if let Some(nodes) = snapshot.nodes.as_mut().filter(|_| !policies.is_empty()) {
            sexton_cluster::survey_providers(&cluster.connect().await?, &view, &policies, nodes)
                .await;
            unchecked.extend(nodes.unchecked.iter().cloned());
        }
        data::print_objects(self.output, snapshot.items(&view.state_namespace))?;
        messages::unchecked(&unchecked);
        snapshot.records.gaps.iter().for_each(|gap| messages::note(gap));
        Ok(())
    }
}
