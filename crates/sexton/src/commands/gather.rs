//! Gathering the planner's inputs without touching anything, for the commands that only look.

use super::in_force;
use super::preview::Preview;
use crate::failure::Failure;
use crate::flags::{ClusterFlags, PolicyFlags};
use crate::output::{Format, messages};
use crate::policy_files::PolicyFiles;
use crate::scheduler::SchedulerConfigFlag;
use clap::Args;
use sexton_api::input::{SNAPSHOT_FILE_LIMIT, SourceFile};
use sexton_api::resource::{Checked, Kind};
use sexton_api::snapshot::{Snapshot, WholeObjects};
use sexton_cluster::{Api, Clock, Mirror, Objects, View};
use sexton_core::model::Projection;
use sexton_core::time::{Duration, Time};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Args)]
pub(super) struct SourceFlags {
    #[command(flatten)]
    policies: PolicyFlags,
    /// Read this instead of a cluster: what `sexton snapshot` or `kubectl get -o json` printed
    #[arg(long = "snapshot", value_name = "FILE")]
    snapshots: Vec<PathBuf>,
    /// Judge at this time instead of now: 2026-12-25T10:00:00Z, or +2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Time>,
    #[command(flatten)]
    scheduler: SchedulerConfigFlag,
}

#[derive(Args)]
pub(super) struct PreviewFlags {
    /// Act as a tick of every policy's schedule, as `run --once --ignore-schedule` does
    #[arg(long)]
    ignore_schedule: bool,
    /// Preview `run --once`, as every plan does
    #[arg(long = "once", hide = true)]
    _once: bool,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    pub(super) output: Format,
    #[command(flatten)]
    pub(super) source: SourceFlags,
}

/// What a command needs beyond a plan for the policies.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs<'a> {
    /// Nodes, even without a policy for them. `-n` then narrows nothing.
    pub(super) nodes: bool,
    /// The history, and the image policies with their runs.
    pub(super) records: bool,
    pub(super) mirror: Option<&'a Mirror>,
}

fn time(text: &str) -> Result<Time, String> {
    match text.strip_prefix('+') {
        Some(offset) => offset
            .parse()
            .map(|it: Duration| Clock::default().now() + it)
            .map_err(|it| it.to_string()),
        None => text.parse::<Time>().map_err(|error| error.to_string()),
    }
}

impl PreviewFlags {
    pub(super) async fn gather(
        &self,
        cluster: &ClusterFlags,
        needs: Needs<'_>,
    ) -> Result<Preview, Failure> {
        Ok(Preview {
            ignores_schedules: self.ignore_schedule,
            ..self.source.gather(cluster, needs).await?
        })
    }
}

impl SourceFlags {
    pub(super) fn read_files(
        &self,
        cluster: &ClusterFlags,
    ) -> Result<Option<PolicyFiles>, Failure> {
        let (files, view) = (&self.policies.files, cluster.view()?);
        let paths = files.iter().chain(&self.snapshots).chain(&self.scheduler.path);
        if paths.filter(|path| path.as_os_str() == "-").count() > 1 {
            return Err(Failure::input("standard input can be read only once"));
        }
        (!files.is_empty()).then(|| PolicyFiles::read(files, view.namespace.as_deref())).transpose()
    }

    pub(super) async fn gather(
        &self,
        cluster: &ClusterFlags,
        needs: Needs<'_>,
    ) -> Result<Preview, Failure> {
        self.gather_with(self.read_files(cluster)?.map(|files| files.resources), cluster, needs)
            .await
    }

    /// `from_files` is what `-f` has.
    pub(super) async fn gather_with(
        &self,
        from_files: Option<Vec<Checked>>,
        cluster: &ClusterFlags,
        needs @ Needs { nodes: of_a_node, records, .. }: Needs<'_>,
    ) -> Result<Preview, Failure> {
        let (mut view, lent) = (cluster.view()?, &self.policies.lent);
        for checked in
            from_files.iter().flatten().filter(|it| it.image_policy().is_some() && !records)
        {
            let help = "preview it with `sexton images plan` on a node, or with dryRun";
            messages::note(&format!("{} is left out: {help}", checked.identity));
        }
        let mut filter = Projection::default();
        for checked in from_files.iter().flatten() {
            checked.widen(&mut filter);
        }
        if of_a_node {
            filter.want_placement();
            (view.namespace, view.namespace_only, view.stands_alone) = (None, false, false);
        }

        let extender_client = self.scheduler.extender_client()?;
        let api = if self.snapshots.is_empty() { Some(cluster.connect().await?) } else { None };
        let (mut snapshot, whole) = match &api {
            Some(api) => (survey(api, &view, filter, needs).await?, None),
            None => self.read_snapshots(&view, &filter)?,
        };
        let clock = api.as_ref().map(|it| it.clock.clone()).unwrap_or_default();
        let now = self.at.unwrap_or_else(|| clock.now());
        snapshot.settle(now);

        let mut policies = if let Some(resources) = &from_files {
            snapshot.unchecked.retain(|name| !in_force::is_of_policies(name));
            resources.iter().filter_map(|checked| checked.pod_policy(lent)).map(Arc::new).collect()
        } else {
            in_force::pod_policies(&snapshot, lent)
        };
        let set_aside = in_force::set_aside(&mut policies, &snapshot);
        let node_policies = in_force::node_policies(from_files.as_deref(), &snapshot, &view);
        if let Some(nodes) = snapshot.nodes.as_mut().filter(|it| {
            of_a_node || !node_policies.is_empty() || from_files.is_none() && it.is_draining()
        }) {
            if let Some(api) = &api {
                sexton_cluster::survey_providers(api, &view, &node_policies, nodes).await;
            }
            for source in node_policies.iter().filter_map(|policy| policy.source()) {
                nodes.look_for(&source);
            }
            snapshot.unchecked.append(&mut nodes.unchecked);
        } else {
            snapshot.set_nodes_aside();
        }
        let budgets = in_force::budgets(from_files.as_deref(), &snapshot, &view);
        let stored = snapshot
            .resources
            .values()
            .filter(|it| from_files.is_none() || it.identity.kind == Kind::Budget);
        let resources =
            stored.chain(from_files.iter().flatten()).filter(|_| records).cloned().collect();
        let mut preview = Preview {
            requests: sexton_core::pod::plan::Requests::new(),
            resources,
            snapshot,
            policies,
            set_aside,
            node_policies,
            from_files: from_files.is_some(),
            budgets,
            now,
            ignores_schedules: false,
            advice: None,
        };
        preview.settle_launches();
        let objects = whole.map(Objects::Snapshot).or(api.map(Objects::Cluster));
        if let Some(objects) = objects.filter(|_| self.scheduler.path.is_some()) {
            preview.take_advice(extender_client, objects).await;
        }
        Ok(preview)
    }

    pub(super) fn reads_a_snapshot(&self) -> bool {
        !self.snapshots.is_empty()
    }

    pub(super) fn fixes_the_time(&self) -> bool {
        self.at.is_some()
    }

    pub(super) fn reads_only_the_cluster(&self) -> bool {
        self.policies.files.is_empty() && self.snapshots.is_empty()
    }

    fn read_snapshots(
        &self,
        view: &View,
        filter: &Projection,
    ) -> Result<(Snapshot, Option<WholeObjects>), Failure> {
        let mut sources = Vec::new();
        for path in &self.snapshots {
            sources.extend(SourceFile::read(path, SNAPSHOT_FILE_LIMIT).map_err(Failure::input)?);
        }
        let mut snapshot = Snapshot::read(&sources, filter).map_err(Failure::File)?;
        if let Some(namespace) = &view.namespace {
            snapshot.confine(namespace);
        }
        snapshot
            .resources
            .retain(|identity, _| identity.kind != Kind::ClusterPodPolicy || !view.namespace_only);
        let whole = self.scheduler.path.as_ref().map(|_| WholeObjects::read(&sources));
        if whole.is_some() && snapshot.taken.is_some() {
            messages::note(
                "this snapshot has only part of each pod, so extenders may answer otherwise in a run",
            );
        }
        Ok((snapshot, whole.transpose().map_err(Failure::File)?))
    }
}

pub(super) async fn survey(
    api: &Api,
    view: &View,
    filter: Projection,
    needs: Needs<'_>,
) -> Result<Snapshot, Failure> {
    let mut snapshot = Box::pin(sexton_cluster::survey(api, view, filter, needs.mirror))
        .await
        .map_err(|error| {
            let could_narrow = error.is_forbidden() && view.namespace.is_none();
            Failure::running(format!(
                "{error}{}",
                if could_narrow { "; try one namespace, with -n" } else { "" }
            ))
        })?;
    if let Some(skew) = api.clock.skew() {
        messages::warning(&format!(
            "{skew}. This goes by the server's, and a run from here removes nothing"
        ));
    }
    if needs.records {
        sexton_cluster::survey_records(api, view, &mut snapshot).await;
    }
    Ok(snapshot)
}
