use clap::Args;

use super::gather::{Needs, PreviewFlags};
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::image_policies::ImagePolicyEntry;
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
        let mut preview = self
            .flags
            .gather(cluster, Needs { leaders: !self.flags.source.has_files(), ..Needs::default() })
            .await?;
        let (plan, nodes) = preview.plan();
        preview.advise(&nodes);
        let view = PlanView {
            plan: &plan,
            nodes: &nodes,
            has_node_policies: preview.node_inputs().is_some(),
            unchecked: &preview.snapshot.unchecked,
            set_aside: &preview.in_force.set_aside,
            problems: &preview.in_force.problems,
            image_policies: preview
                .image_policies()
                .map(|it| ImagePolicyEntry::new(it, preview.inputs()))
                .collect(),
            outcomes: None,
            image_runs: &[],
        };
        view.print(self.flags.output)?;
        // The process ends here, and freeing a cluster object by object is a twentieth of its time.
        std::mem::forget((plan, nodes, preview));
        Ok(())
    }
}
