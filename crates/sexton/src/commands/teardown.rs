use std::io::Write;

use clap::Args;
use sexton_cluster::{Leftover, View};

use crate::failure::Failure;
use crate::flags::{ClusterFlags, WorkerNamespace};
use crate::output::{harmless, messages};

/// After uninstalling: take Sexton's taints, cordons and labels off nodes, and delete its workers
#[derive(Args)]
#[command(after_help = "\
Examples:
  helm uninstall sexton -n sexton-system --wait && sexton teardown")]
pub(crate) struct Teardown {
    /// Only say what there is to undo
    #[arg(long)]
    dry_run: bool,
    /// Also clear nodes that the ledger has no record of, as after Sexton's namespace was deleted
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    workers: WorkerNamespace,
}

impl Teardown {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let view = View { worker_namespace: self.workers.name, ..cluster.view()? };
        if view.namespace_only {
            messages::note("a controller with --namespace-only marks no node and starts no worker");
            return Ok(());
        } else if view.namespace.is_some() {
            return Err(Failure::input(
                "nodes have no namespace: leave out -n. --state-namespace says where Sexton was",
            ));
        }
        let (dry, mut count) = (if self.dry_run { " (dry run)" } else { "" }, 0);
        let report = |leftover| {
            count += 1;
            let done = match leftover {
                Leftover::Marks(node, marks) => {
                    format!("node/{node}: took off {}{dry}", marks.join(", "))
                }
                Leftover::Worker(job) => format!("job/{job}: deleted{dry}"),
                Leftover::Retired(node) => {
                    format!(
                        "node/{node}: is retired, and stays cordoned; to have it back, run: kubectl uncordon {node}"
                    )
                }
                Leftover::Drained(node) => {
                    format!(
                        "node/{node}: is out for maintenance, and stays cordoned; to have it back, run: sexton undrain {node}"
                    )
                }
                Leftover::Released(node) => {
                    return messages::warning(&format!(
                        "the node {node} keeps its marks, since its provider may be taking it away; if it stays, run: \
                         kubectl uncordon {node} && kubectl taint node {node} sexton.dev/leaving- && \
                         kubectl label node {node} node.kubernetes.io/exclude-from-external-load-balancers-"
                    ));
                }
                Leftover::Launch(launch) => {
                    return messages::warning(&format!(
                        "the launch {launch} was in progress: check that its machine has joined"
                    ));
                }
            };
            // The work goes on even if nobody reads of it.
            let _ = writeln!(std::io::stdout(), "{}", harmless(&done));
        };
        let how = sexton_cluster::Teardown { dry_run: self.dry_run, force: self.force };
        sexton_cluster::teardown(&cluster.connect().await?, &view, how, report)
            .await
            .map_err(Failure::running)?;
        if count == 0 {
            messages::note("nothing was left behind");
        }
        Ok(())
    }
}
