//! Gathering the planner's inputs without touching anything, for the commands that only look.

use super::in_force::{InForce, Lent};
use super::preview::Preview;
use crate::failure::Failure;
use crate::flags::{ClusterFlags, PolicyFlags};
use crate::output::{Format, messages};
use crate::policy_files::PolicyFiles;
use crate::scheduler::SchedulerConfigFlag;
use clap::Args;
use sexton_api::input::{SNAPSHOT_FILE_LIMIT, SourceFile};
use sexton_api::resource::{Checked, Kind, ReportedAlerts, policy_test::PolicyTest};
use sexton_api::snapshot::{Snapshot, WholeObjects};
use sexton_cluster::{Api, Clock, ExtenderClient, Mirror, Objects, SurveyOptions, View};
use sexton_core::model::{Projection, Resource};
use sexton_core::node::NodePolicy;
use sexton_core::pod::policy::Privilege;
use sexton_core::time::{Duration, Time};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Args)]
pub(super) struct SourceFlags {
    #[command(flatten)]
    policies: PolicyFlags,
    #[command(flatten)]
    pub(super) objects: SnapshotFlags,
    #[command(flatten)]
    scheduler: SchedulerConfigFlag,
}

#[derive(Args)]
pub(super) struct SnapshotFlags {
    /// Read this instead of a cluster: what `sexton snapshot` or `kubectl get -o json` printed
    #[arg(long = "snapshot", value_name = "FILE")]
    snapshots: Vec<PathBuf>,
    /// Judge at this time instead of now: 2026-12-25T10:00:00Z, or +2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Time>,
    /// Without `at`, it judges as of when the snapshot was taken.
    #[arg(skip)]
    goes_by_the_snapshot: bool,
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
#[expect(clippy::struct_excessive_bools, reason = "each is needed or not by itself")]
pub(super) struct Needs<'a> {
    /// Nodes, even without a policy for them. `-n` then narrows nothing.
    pub(super) nodes: bool,
    /// The history, the Notifiers and the image runs.
    pub(super) records: bool,
    /// Who holds Sexton's Leases.
    pub(super) leaders: bool,
    pub(super) may_lack_pods: bool,
    /// What a scan reads, if there turns out to be no policy.
    pub(super) scan: bool,
    pub(super) mirror: Option<&'a Mirror>,
    /// What `drain` or `reboot` asks, which is then the only policy that is planned for.
    pub(super) command: Option<&'a Arc<NodePolicy>>,
}

/// A cluster or a snapshot as it was read, before any policy is chosen.
#[derive(Clone)]
pub(super) struct Reading {
    pub(super) snapshot: Snapshot,
    pub(super) view: View,
    pub(super) now: Time,
    /// What a controller is taken to lend a PodPolicy that none has judged.
    pub(super) presumed: Vec<Privilege>,
    alerts: ReportedAlerts,
    api: Option<Api>,
    whole: Option<WholeObjects>,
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
    /// Those that a test in this folder stands for.
    pub(super) fn of_a_test(test: &PolicyTest, folder: &Path) -> Self {
        let from_there = |paths: &[PathBuf]| paths.iter().map(|it| folder.join(it)).collect();
        Self {
            policies: PolicyFlags { files: from_there(&test.files), lent: test.lent.clone() },
            objects: SnapshotFlags {
                snapshots: from_there(&test.snapshots),
                at: test.at,
                goes_by_the_snapshot: true,
            },
            scheduler: SchedulerConfigFlag { path: None },
        }
    }

    pub(super) fn read_files(
        &self,
        cluster: &ClusterFlags,
    ) -> Result<Option<PolicyFiles>, Failure> {
        self.read_files_beside(&[], cluster)
    }

    /// `others` are the paths that the command reads besides.
    pub(super) fn read_files_beside(
        &self,
        others: &[PathBuf],
        cluster: &ClusterFlags,
    ) -> Result<Option<PolicyFiles>, Failure> {
        let (files, view) = (&self.policies.files, cluster.view()?);
        let paths =
            files.iter().chain(others).chain(&self.objects.snapshots).chain(&self.scheduler.path);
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
        needs: Needs<'_>,
    ) -> Result<Preview, Failure> {
        let needs = Needs {
            scan: needs.scan && from_files.iter().flatten().all(|it| !it.identity.kind.is_policy()),
            ..needs
        };
        let reading = self.read(from_files.iter().flatten(), cluster, needs).await?;
        self.preview(reading, from_files, needs).await
    }

    /// Reads all that these resources need, and all that the cluster's own do.
    pub(super) async fn read<'a>(
        &self,
        resources: impl Iterator<Item = &'a Checked>,
        cluster: &ClusterFlags,
        needs: Needs<'_>,
    ) -> Result<Reading, Failure> {
        let (mut view, mut filter) = (cluster.view()?, Projection::default());
        for checked in resources {
            checked.widen(&mut filter);
        }
        if needs.nodes {
            filter.want_placement();
            (view.namespace, view.namespace_only, view.stands_alone) = (None, false, false);
        }
        // A mistake in it should not wait for the cluster to be read.
        self.scheduler.extender_client()?;
        self.objects.read(cluster, view, filter, needs, self.scheduler.path.is_some()).await
    }

    pub(super) async fn preview(
        &self,
        reading: Reading,
        from_files: Option<Vec<Checked>>,
        needs: Needs<'_>,
    ) -> Result<Preview, Failure> {
        let Reading { mut snapshot, view, now, presumed, alerts, api, whole } = reading;
        let mut in_force = InForce::new(
            from_files,
            Lent { given: &self.policies.lent, presumed: &presumed },
            &mut snapshot,
            &view,
        );
        snapshot.unchecked.extend(in_force.take_alerts(&alerts, api.as_ref(), &view).await);
        if let Some(command) = needs.command {
            let stored = snapshot.resources.values().filter_map(Checked::node_policy_or_claim);
            in_force.node_policies = NodePolicy::beside_a_command(
                stored.chain(std::mem::take(&mut in_force.node_policies)),
                command,
            );
        }
        let node_policies = &in_force.node_policies;
        if let Some(nodes) = snapshot.nodes.as_mut().filter(|it| {
            needs.nodes || !node_policies.is_empty() || !in_force.from_files && it.is_draining()
        }) {
            if let Some(api) = &api {
                sexton_cluster::survey_providers(api, &view, node_policies, nodes).await;
            }
            for source in node_policies.iter().filter_map(|policy| policy.source()) {
                nodes.look_for(&source);
            }
            snapshot.unchecked.append(&mut nodes.unchecked);
        } else {
            snapshot.set_nodes_aside();
        }
        let mut preview = Preview {
            requests: sexton_core::pod::plan::Requests::new(),
            snapshot,
            in_force,
            is_live: api.is_some(),
            now,
            ignores_schedules: false,
            extenders: None,
        };
        preview.settle_launches();
        let objects = whole.map(Objects::Snapshot).or(api.map(Objects::Cluster));
        if let Some(objects) = objects.filter(|_| self.scheduler.path.is_some()) {
            preview.ask_extenders(self.scheduler.extender_client()?, objects).await;
        }
        Ok(preview)
    }

    pub(super) fn extender_client(&self) -> Result<ExtenderClient, Failure> {
        self.scheduler.extender_client()
    }

    pub(super) fn says_what_is_lent(&self) -> bool {
        !self.policies.lent.is_empty()
    }

    pub(super) fn has_files(&self) -> bool {
        !self.policies.files.is_empty()
    }

    pub(super) fn reads_only_the_cluster(&self) -> bool {
        !self.has_files() && !self.objects.reads_a_snapshot()
    }
}

impl SnapshotFlags {
    pub(super) fn reads_a_snapshot(&self) -> bool {
        !self.snapshots.is_empty()
    }

    pub(super) fn fixed_time(&self) -> Option<Time> {
        self.at
    }

    pub(super) async fn read(
        &self,
        cluster: &ClusterFlags,
        view: View,
        mut filter: Projection,
        needs: Needs<'_>,
        is_for_extenders: bool,
    ) -> Result<Reading, Failure> {
        let api = if self.snapshots.is_empty() { Some(cluster.connect().await?) } else { None };
        let (mut snapshot, whole) = if let Some(api) = &api {
            (survey(api, &view, filter, needs).await?, None)
        } else {
            if needs.scan {
                filter.want_images();
            }
            self.read_snapshots(&view, &filter, is_for_extenders)?
        };
        let clock = api.as_ref().map(|it| it.clock.clone()).unwrap_or_default();
        let now = self
            .at
            .or(snapshot.taken.filter(|_| self.goes_by_the_snapshot))
            .unwrap_or_else(|| clock.now());
        snapshot.settle(now);
        // A snapshot and a namespace's report each have an age of their own.
        let is_first_hand = api.is_some() && snapshot.records.reported.is_none();
        let alerts =
            ReportedAlerts::of(snapshot.resources.values(), is_first_hand.then(|| clock.now()));

        Ok(Reading { snapshot, view, now, presumed: Vec::new(), alerts, api, whole })
    }

    fn read_snapshots(
        &self,
        view: &View,
        filter: &Projection,
        is_for_extenders: bool,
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
        let whole = is_for_extenders.then(|| WholeObjects::read(&sources));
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
    let mut snapshot = Box::pin(sexton_cluster::survey(
        api,
        view,
        filter,
        SurveyOptions {
            mirror: needs.mirror,
            may_lack_pods: needs.may_lack_pods,
            is_for_a_scan: needs.scan,
        },
    ))
    .await
    .map_err(|error| {
        let could_narrow = error.is_forbidden() && view.namespace.is_none() && !needs.nodes;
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
    let has_namespaces = snapshot.unchecked.iter().all(|it| it != Resource::Namespaces.plural());
    if let Some(name) = view
        .namespace
        .as_ref()
        .filter(|it| has_namespaces && snapshot.cluster.namespace(it).is_none())
    {
        messages::warning(&format!("there is no namespace {name}"));
    }
    if needs.records {
        sexton_cluster::survey_records(api, view, &mut snapshot).await;
    }
    if needs.leaders {
        snapshot.records.leaders = sexton_cluster::survey_leaders(api, &view.state_namespace).await;
    }
    Ok(snapshot)
}
