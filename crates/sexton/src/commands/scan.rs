use std::io::Write;

use clap::Args;
use sexton_api::snapshot::Snapshot;
use sexton_core::model::{Projection, Resource};
use sexton_core::scan::{Finding, scan};
use sexton_core::time::Time;

use super::gather::{Needs, Reading, SnapshotFlags};
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::scan::ScanView;
use crate::output::{Format, first_policies};

/// Show what could be reclaimed, what would stop a drain, and which other tools remove things. It needs no policy
#[derive(Args)]
#[command(after_help = "\
It only reads. A right that is missing costs only the findings that need it.

Examples:
  sexton scan
  sexton scan --policies > policies.yaml")]
pub(crate) struct Scan {
    /// Print dry-run policies and budgets that fit the findings, with the steps to a first removal
    #[arg(long, conflicts_with = "output")]
    policies: bool,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    objects: SnapshotFlags,
}

fn lacks(snapshot: &Snapshot, resource: Resource) -> bool {
    snapshot.unchecked.iter().any(|it| it == resource.plural())
}

/// The snapshot must have been read with the nodes' images.
pub(super) fn findings(snapshot: &Snapshot, now: Time) -> Vec<Finding> {
    scan(
        snapshot.inputs(&[], &[], now, false),
        !lacks(snapshot, Resource::Pods),
        snapshot.namespace.as_deref(),
    )
}

impl Scan {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let mut filter = Projection::default();
        filter.want_images();
        let needs = Needs { may_lack_pods: true, ..Needs::default() };
        let Reading { snapshot, now, .. } =
            self.objects.read(cluster, cluster.view()?, filter, needs, false).await?;
        if !self.objects.reads_a_snapshot()
            && [Resource::Pods, Resource::Nodes].into_iter().all(|it| lacks(&snapshot, it))
        {
            let hint =
                if snapshot.namespace.is_none() { "; try one namespace, with -n" } else { "" };
            return Err(Failure::running(format!("there is no right to list pods or nodes{hint}")));
        }
        let view = ScanView::new(&snapshot, findings(&snapshot, now), now);
        if self.policies {
            view.print_gaps();
            return Ok(
                std::io::stdout().write_all(first_policies::text(&view, &snapshot).as_bytes())?
            );
        }
        Ok(view.print(self.output)?)
    }
}
