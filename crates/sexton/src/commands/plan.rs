use clap::Args;

use super::preview::PreviewFlags;
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::plan::PlanView;

/// Show what would go now, what waits and what is held back. It changes nothing
#[derive(Args)]
#[command(after_help = "\
Examples:
  # The cluster's own policies
  sexton plan

  # A policy that is not installed, in one namespace, as it will be in two hours
  sexton plan -f tidy.yaml -n shop --at +2h

  # Without a cluster
  kubectl get pods -A -o json > pods.json
  sexton plan -f tidy.yaml --snapshot pods.json -o json")]
pub(crate) struct Plan {
    #[command(flatten)]
    flags: PreviewFlags,
}

impl Plan {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let preview = self.flags.gather(cluster).await?;
        let plan = sexton_core::plan::plan(preview.inputs());
        let view = PlanView {
            plan: &plan,
            unchecked: &preview.snapshot.unchecked,
            outcomes: None,
            image_runs: &[],
        };
        Ok(view.print(self.flags.output)?)
    }
}
