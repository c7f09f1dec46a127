//! What is in progress and what is stuck, for `status`.

use std::collections::BTreeMap;

use serde::Serialize;
use sexton_api::snapshot::Snapshot;
use sexton_core::image::Phase;
use sexton_core::node::{self, Author, LaunchProgress, LaunchStage, Progress};
use sexton_core::pod::ledger::Ledger;
use sexton_core::pod::plan::Plan;
use sexton_core::pod::rule::Timer;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};
use sexton_core::verdict::{Held, VerdictKind};

use super::entry::JudgementEntry;

const STUCK_AFTER: Duration = Duration::minutes(10);
/// What somebody has asked to keep is not stuck.
const KEPT: [&str; 8] = [
    "DoNotDisrupt",
    "GroupMinimum",
    "Keep",
    "KeepNewest",
    "MinNodes",
    "MirrorPod",
    "OwnPod",
    "SmallSaving",
];
/// These waits do not end by themselves, or mean that something has failed.
const TROUBLED: [&str; 3] = ["BackedOff", "LedgerFull", "Refused"];

#[derive(Serialize)]
pub(super) struct Work {
    kind: &'static str,
    namespace: Option<Text>,
    name: Text,
    /// How many it stands for, which have its policy and its state.
    pub(super) count: usize,
    pub(super) policy: String,
    /// A stage, or a reason code.
    pub(super) state: String,
    pub(super) since: Option<Time>,
    pub(super) message: String,
}

pub(super) fn length(from: Time, to: Time) -> String {
    (to.whole_seconds() - from.whole_seconds()).max(Duration::ZERO).rough().to_string()
}

impl Work {
    fn new(
        kind: &'static str,
        name: &Text,
        policy: &str,
        state: &impl ToString,
        since: Option<Time>,
        message: &str,
    ) -> Self {
        let since = since.map(Time::whole_seconds);
        Self {
            kind,
            namespace: None,
            name: name.clone(),
            count: 1,
            policy: policy.into(),
            state: state.to_string(),
            since,
            message: message.into(),
        }
    }

    fn in_namespace(self, namespace: &Text) -> Self {
        Self { namespace: Some(namespace.clone()), ..self }
    }

    /// Of an object that is due, if more than its turn holds it back.
    fn held(
        kind: &'static str,
        name: &Text,
        entry: &JudgementEntry<'_>,
        due: Option<Time>,
    ) -> Option<Self> {
        let is_stuck = match entry.verdict {
            VerdictKind::Block => !KEPT.contains(&entry.reason),
            VerdictKind::Defer => entry.is_never() || TROUBLED.contains(&entry.reason),
            VerdictKind::Remove | VerdictKind::Wait => false,
        };
        let reason = if entry.is_never() { Held::NEVER_OPEN } else { entry.reason };
        // Those began some time after it was due.
        let due = due.filter(|_| !TROUBLED.contains(&reason));
        (is_stuck && !entry.dry_run)
            .then(|| Self::new(kind, name, entry.policy, &reason, due, &entry.why()))
    }

    pub(super) fn title(&self) -> String {
        let namespace = self.namespace.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
        let more =
            if self.count > 1 { format!(" and {} more", self.count - 1) } else { String::new() };
        format!("{} {namespace}{}{more}", self.kind.to_lowercase(), self.name)
    }
}

/// What is in progress and what is stuck, each the oldest first.
pub(super) fn survey(
    snapshot: &Snapshot,
    (pods, nodes): &(Plan, node::Plan),
) -> (Vec<Work>, Vec<Work>) {
    let now = pods.at;
    let is_old = |since: Time| since + STUCK_AFTER <= now;
    let drains =
        nodes.drains.progress.iter().map(|Progress { retirement: it, message, .. }| {
            let is_stuck = it.is_stuck(STUCK_AFTER, now);
            (
                is_stuck,
                Work::new(
                    "Node",
                    &it.node,
                    Author::of(&it.policy).1,
                    &it.stage,
                    Some(if is_stuck { it.since } else { it.began }),
                    message,
                ),
            )
        });
    let launches =
        nodes.drains.launches.iter().map(|LaunchProgress { launch: it, message, .. }| {
            (
                it.stage == LaunchStage::Overdue,
                Work::new(
                    "Launch",
                    &it.id,
                    &it.policy,
                    &format!("{:?}", it.stage),
                    Some(it.since),
                    message,
                ),
            )
        });
    let slots = snapshot.ledger.iter().flat_map(Ledger::slots);
    let slots = slots
        .filter(|it| snapshot.namespace.as_ref().is_none_or(|own| it.workload.namespace == *own))
        .map(|it| {
            let message = match snapshot.cluster.pod(&it.key()).filter(|pod| pod.uid == it.uid) {
                Some(_) if it.denied.is_some() => {
                    "a webhook has denied its eviction, which is tried again".into()
                }
                Some(_) => "it has yet to stop".into(),
                None => format!("{} has yet to recover", it.workload),
            };
            (
                is_old(it.reserved),
                Work::new("Pod", &it.name, &it.policy, &it.action, Some(it.reserved), &message)
                    .in_namespace(&it.workload.namespace),
            )
        });
    let runs = snapshot.records.image_runs.iter().filter(|it| it.status.phase == Phase::Running);
    let runs = runs.map(|it| {
        (
            false,
            Work::new(
                "ImageRun",
                &it.name,
                &it.spec.policy,
                &"Running",
                it.created,
                &it.status.message,
            ),
        )
    });
    let (stuck, in_progress): (Vec<_>, Vec<_>) =
        drains.chain(launches).chain(slots).chain(runs).partition(|it| it.0);
    let [mut stuck, mut in_progress]: [Vec<_>; 2] =
        [stuck, in_progress].map(|all| all.into_iter().map(|it| it.1).collect());
    stuck.extend(held(pods, nodes));
    for list in [&mut stuck, &mut in_progress] {
        list.sort_by_key(|it| it.since.unwrap_or(Time::MAX));
    }
    (in_progress, stuck)
}

/// One for each policy and reason: the object that has been due for longest.
fn held(pods: &Plan, nodes: &node::Plan) -> impl Iterator<Item = Work> + use<> {
    let now = pods.at;
    let of_pods = pods.decisions.iter().filter_map(|it| {
        let due = it.judgement.found.timer.as_ref().map(Timer::end);
        Some(
            Work::held("Pod", &it.pod.name, &JudgementEntry::new(&it.judgement, now), due)?
                .in_namespace(&it.pod.namespace),
        )
    });
    let of_nodes = nodes.decisions.iter().filter_map(|it| {
        let due = it.judgement.finding.as_ref()?.due();
        Work::held("Node", &it.node.meta.name, &JudgementEntry::of_a_node(&it.judgement, now), due)
    });
    let mut groups: BTreeMap<_, Work> = BTreeMap::new();
    for work in of_nodes.chain(of_pods) {
        let key = (work.kind, work.policy.clone(), work.state.clone());
        let merged = match groups.remove(&key) {
            Some(known) if known.since <= work.since => Work { count: known.count + 1, ..known },
            Some(known) => Work { count: known.count + 1, ..work },
            None => work,
        };
        groups.insert(key, merged);
    }
    groups.into_values()
}
