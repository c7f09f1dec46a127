use clap::Args;
use sexton_api::snapshot::Records;
use sexton_core::history::Removal;
use sexton_core::model::Projection;
use sexton_core::time::{Duration, Time, Zone};

use super::gather::{Needs, SnapshotFlags};
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::Format;
use crate::output::history::HistoryView;

/// Show which pods and nodes have been removed, and why
#[derive(Args)]
#[command(after_help = "\
With -n, the built-in role view in that namespace is enough.

Examples:
  sexton history -n shop --since 12h
  sexton history --workload deployment/web --policy recycle -o json")]
pub(crate) struct History {
    /// Only those whose names start with this
    name: Option<String>,
    /// Only this workload's pods, as KIND/NAME or NAME
    #[arg(long, value_name = "WORKLOAD")]
    workload: Option<String>,
    /// Only this policy's removals, or those of POLICY/RULE
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Only this node, and the pods that were on it
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Only from this long ago, or from this time: 12h, or 2026-12-25T10:00:00Z
    #[arg(long, value_name = "TIME", value_parser = since)]
    since: Option<Since>,
    /// The zone that the table's times are in
    #[arg(long, default_value = "UTC", value_name = "ZONE")]
    time_zone: Zone,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    objects: SnapshotFlags,
}

#[derive(Clone, Copy)]
enum Since {
    Ago(Duration),
    At(Time),
}

fn since(text: &str) -> Result<Since, &'static str> {
    let read = text.parse().map(Since::Ago).ok().or_else(|| text.parse().map(Since::At).ok());
    read.filter(|_| !text.starts_with('+'))
        .ok_or("write a duration like 12h or 2d, or a time like 2026-12-25T10:00:00Z")
}

/// Whether `typed` names this `Kind/name`. kubectl's ways to write a kind will do.
fn is_the_workload(typed: &str, workload: &str) -> bool {
    let (kind, name) = workload.split_once('/').unwrap_or_default();
    let Some((typed_kind, typed_name)) = typed.split_once('/') else { return typed == name };
    let word = typed_kind.split('.').next().unwrap_or_default().to_lowercase();
    let short = [
        ("deploy", "Deployment"),
        ("sts", "StatefulSet"),
        ("ds", "DaemonSet"),
        ("rs", "ReplicaSet"),
        ("cj", "CronJob"),
    ];
    let is_the_kind = short.contains(&(&word, kind))
        || [&word, word.trim_end_matches('s')].iter().any(|it| kind.eq_ignore_ascii_case(it));
    is_the_kind && typed_name == name
}

impl History {
    pub(crate) async fn execute(self, cluster: &ClusterFlags) -> Result<(), Failure> {
        let view = cluster.view()?;
        let (records, now) = if self.objects.reads_a_snapshot() {
            let reading = self
                .objects
                .read(cluster, view, Projection::default(), Needs::default(), false)
                .await?;
            (reading.snapshot.records, reading.now)
        } else {
            let (api, mut records) = (cluster.connect().await?, Records::default());
            sexton_cluster::survey_history(&api, &view, &mut records).await;
            (records, self.objects.fixed_time().unwrap_or_else(|| api.clock.now()))
        };
        if let Some(gap) = records.gap_in(Records::HISTORY) {
            let hint = match cluster.namespace {
                _ if !gap.ends_with("(403)") => "",
                None => "; try one namespace, with -n",
                Some(_) => {
                    "; a namespace has a history of its own once Sexton's controller is installed"
                }
            };
            return Err(Failure::running(format!("{gap}{hint}")));
        }
        let since = self.since.map(|it| match it {
            Since::Ago(length) => now - length,
            Since::At(time) => time,
        });
        let removals =
            records.history.removals().filter(|it| Some(it.at) >= since && self.wants(it));
        let oldest = records.history.removals().next_back().map(|it| it.at);
        Ok(HistoryView { at: now, oldest, removals: removals.collect() }
            .print(self.output, &self.time_zone)?)
    }

    fn wants(&self, Removal { name, owner, policy, rule, node, namespace, .. }: &Removal) -> bool {
        let is_the_policy = |typed: &String| match typed.split_once('/') {
            Some((first, second)) => {
                namespace.as_deref() == Some(first) && policy == second
                    || policy == first && rule == second
            }
            None => policy == typed,
        };
        self.name.as_ref().is_none_or(|it| name.starts_with(it.rsplit('/').next().unwrap_or(it)))
            && self
                .workload
                .as_ref()
                .is_none_or(|typed| owner.as_ref().is_some_and(|it| is_the_workload(typed, it)))
            && self.policy.as_ref().is_none_or(is_the_policy)
            && self.node.as_ref().is_none_or(|it| node.as_deref() == Some(it))
    }
}
