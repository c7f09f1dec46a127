use std::io::Write;

use clap::Args;
use sexton_cluster::Undrained;

use super::targets::Targets;
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::messages;

/// Put drained nodes back in service, and free their slots. Only Sexton's own cordon is lifted
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton undrain worker-3
  sexton undrain -l rack=4")]
pub(crate) struct Undrain {
    #[command(flatten)]
    targets: Targets,
}

impl Undrain {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let (api, view, dry_run) =
            (cluster.connect().await?, cluster.view()?, self.targets.is_a_dry_run());
        let all = sexton_cluster::list_nodes(&api).await;
        let all =
            all.map_err(|error| Failure::running(format!("cannot read the nodes: {error}")))?;
        let (mut failures, dry) = (Vec::new(), if dry_run { " (dry run)" } else { "" });
        for node in self.targets.among(&all.iter().collect::<Vec<_>>())? {
            let name = &node.meta.name;
            match sexton_cluster::undrain(&api, &view, node, dry_run).await {
                Ok(Undrained { was_drained, stays_cordoned }) => {
                    let done = if was_drained { "undrained" } else { "is not drained" };
                    // The work goes on even if nobody reads of it.
                    let _ = writeln!(std::io::stdout(), "node/{name} {done}{dry}");
                    if stays_cordoned {
                        messages::note(&format!(
                            "{name} keeps a cordon that no drain of Sexton's set; `kubectl uncordon {name}` lifts that"
                        ));
                    }
                }
                Err(error) => failures.push(format!("node/{name} is not put back: {error}")),
            }
        }
        Failure::of_each(failures)
    }
}
