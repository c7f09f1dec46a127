//! Gathering the planner's inputs without touching anything, for `plan` and `explain`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use sexton_api::input::{SNAPSHOT_FILE_LIMIT, Source};
use sexton_api::resource::{Checked, Kind, Resource};
use sexton_api::snapshot::Snapshot;
use sexton_cluster::View;
use sexton_core::budget::Budget;
use sexton_core::model::AnnotationFilter;
use sexton_core::plan::Inputs;
use sexton_core::policy::{PodPolicy, Privilege};
use sexton_core::time::{Duration, Time};

use crate::failure::Failure;
use crate::flags::{ClusterFlags, PolicyFlags};
use crate::output::{Format, messages};
use crate::policy_files::PolicyFiles;

#[derive(Args)]
pub(super) struct PreviewFlags {
    #[command(flatten)]
    policies: PolicyFlags,
    /// Read this instead of a cluster: what `sexton snapshot` or `kubectl get -o json` printed
    #[arg(long = "snapshot", value_name = "FILE")]
    snapshots: Vec<PathBuf>,
    /// Judge at this time instead of now: 2026-12-25T10:00:00Z, or +2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Time>,
    /// Preview `run --once`, which acts as a tick of every schedule
    #[arg(long)]
    once: bool,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    pub(super) output: Format,
}

fn time(text: &str) -> Result<Time, String> {
    match text.strip_prefix('+') {
        Some(offset) => offset
            .parse()
            .map(|it: Duration| sexton_cluster::now() + it)
            .map_err(|it| it.to_string()),
        None => text.parse::<Time>().map_err(|error| error.to_string()),
    }
}

pub(super) struct Preview {
    pub(super) snapshot: Snapshot,
    policies: Vec<Arc<PodPolicy>>,
    budgets: Vec<Arc<Budget>>,
    now: Time,
    once: bool,
}

impl PreviewFlags {
    pub(super) async fn gather(&self, cluster: &ClusterFlags) -> Result<Preview, Failure> {
        let view = cluster.view()?;
        let PolicyFlags { files, lent } = &self.policies;
        if files.iter().chain(&self.snapshots).filter(|path| path.as_os_str() == "-").count() > 1 {
            return Err(Failure::input("standard input can be read only once"));
        }
        let from_files =
            (!files.is_empty()).then(|| PolicyFiles::read(files, view.namespace.as_deref()));
        let from_files = from_files.transpose()?.map(|files| files.resources);
        for checked in from_files.iter().flatten().filter(|it| it.image_policy().is_some()) {
            let help = "preview it with `sexton images plan` on a node, or with dryRun";
            messages::note(&format!("{} is left out: {help}", checked.identity));
        }
        let mut filter = AnnotationFilter::default();
        let resources = from_files.iter().flatten().filter_map(|checked| checked.resource.as_ref());
        filter.want(resources.flat_map(Resource::annotation_keys));

        let mut snapshot = if self.snapshots.is_empty() {
            super::snapshot::survey(cluster, &view, filter).await?
        } else {
            self.read_snapshots(&view, &filter)?
        };
        let now = self.at.unwrap_or_else(sexton_cluster::now);
        snapshot.settle(now);

        let policies = if let Some(resources) = &from_files {
            snapshot.unchecked.retain(|name| !name.ends_with("policies"));
            resources.iter().filter_map(|checked| checked.pod_policy(lent)).map(Arc::new).collect()
        } else {
            policies_in(&snapshot, lent)
        };
        let budgets = snapshot
            .resources
            .values()
            .chain(from_files.iter().flatten())
            .filter_map(Checked::budget);
        let budgets: Vec<_> = budgets.collect();
        for (name, error) in budgets.iter().filter_map(|it| Some((&it.name, it.invalid.as_ref()?)))
        {
            messages::warning(&format!(
                "Budget {name} is invalid, and blocks all that it selects: {error}"
            ));
        }
        Ok(Preview { snapshot, policies, budgets, now, once: self.once })
    }

    fn read_snapshots(&self, view: &View, filter: &AnnotationFilter) -> Result<Snapshot, Failure> {
        let mut sources = Vec::new();
        for path in &self.snapshots {
            sources.extend(Source::read(path, SNAPSHOT_FILE_LIMIT).map_err(Failure::input)?);
        }
        let mut snapshot = Snapshot::read(&sources, filter).map_err(Failure::File)?;
        if let Some(namespace) = &view.namespace {
            snapshot.confine(namespace);
        }
        snapshot
            .resources
            .retain(|identity, _| identity.kind != Kind::ClusterPodPolicy || !view.namespace_only);
        Ok(snapshot)
    }
}

fn policies_in(snapshot: &Snapshot, lent: &[Privilege]) -> Vec<Arc<PodPolicy>> {
    let policies = || snapshot.resources.values().filter(|it| it.identity.kind.is_pod_policy());
    if policies().next().is_none() {
        messages::note("there is no policy, so nothing would be removed; try one with -f");
    }
    let policies = policies().filter_map(|checked| {
        if let Some(error) = checked.error() {
            messages::warning(&format!(
                "{} is invalid, and removes nothing: {error}",
                checked.identity
            ));
        }
        // Unless told, a preview goes by what the running controller has lent.
        checked.pod_policy(if lent.is_empty() && checked.was_permitted() {
            &Privilege::ALL
        } else {
            lent
        })
    });
    policies.map(Arc::new).collect()
}

impl Preview {
    pub(super) fn inputs(&self) -> Inputs<'_> {
        self.snapshot.inputs(&self.policies, &self.budgets, self.now, self.once)
    }
}
