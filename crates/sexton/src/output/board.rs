//! What the dashboard shows, as JSON. It is for the page alone, and is no promise.
//!
//! Filtering happens here, so that the page gets a few rows however large the cluster is.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};
use sexton_api::resource::Checked;
use sexton_api::snapshot::Snapshot;
use sexton_core::forecast::{Options, StatedTimings, forecast, hold_on_images};
use sexton_core::history::Kind;
use sexton_core::image::{Phase, Run};
use sexton_core::node;
use sexton_core::pod::plan::{Inputs, Plan};
use sexton_core::scan::Finding;

use sexton_core::time::{Duration, Time};
use sexton_core::verdict::VerdictKind;
use sexton_web::dashboard::Filter;

use super::board_rows::{Row, Rows};
use super::entry::JudgementEntry;
use super::forecast::image_runs;
use super::scan::{ScanView, amounts};

const DAY: Duration = Duration::hours(24);
const WEEK: Duration = Duration::hours(7 * 24);
const MOST_ENDED_RUNS: usize = 2;
/// About a third of a second of simulation.
const EFFORT: u64 = 300_000;
const MOST_OBJECTS_OF_A_FINDING: usize = 20;

pub(crate) struct Board {
    at: Time,
    /// What goes next, what is held back, and what has gone.
    lists: [Vec<Row>; 3],
    /// What no filter changes.
    rest: Value,
}

fn runs(all: &[Run]) -> Vec<Value> {
    let (open, mut ended): (Vec<_>, Vec<_>) =
        all.iter().partition(|it| it.status.phase == Phase::Running);
    ended.sort_by_key(|it| std::cmp::Reverse(it.status.completion_time));
    let shown = open.into_iter().chain(ended.into_iter().take(MOST_ENDED_RUNS));
    shown.map(|it| json!({"name": it.name, "policy": it.spec.policy, "dryRun": it.spec.dry_run, "status": it.status})).collect()
}

fn finding(Finding { category, count, message, next, frees, objects, .. }: &Finding) -> Value {
    let objects = &objects[..objects.len().min(MOST_OBJECTS_OF_A_FINDING)];
    json!({"category": category, "count": count, "message": message, "next": next, "frees": frees.map(amounts), "objects": objects})
}

fn resource(checked: &Checked, inputs: Inputs<'_>) -> Value {
    let is_of_pods = checked.identity.kind.is_pod_policy();
    let policy =
        inputs.policies.iter().find(|it| is_of_pods && it.id == checked.identity.policy_id());
    let is_denied = policy.is_some_and(|it| !it.denied.is_empty());
    let spec = &checked.object["spec"];
    let states = [
        (checked.resource.is_none(), "Invalid"),
        (checked.condition().is_some_and(|it| it.reason == "CannotRun"), "CannotRun"),
        (spec["suspend"] == true, "Suspended"),
        (is_denied, "NotPermitted"),
        (is_of_pods && policy.is_none(), "SetAside"),
        (spec["dryRun"] == true, "DryRun"),
    ];
    let state = states.into_iter().find(|(holds, _)| *holds).map_or("Active", |(_, state)| state);
    json!({"kind": checked.identity.kind.as_str(), "namespace": checked.identity.namespace, "name": checked.identity.name, "state": state, "isWindowed": spec["onlyDuring"].is_array()})
}

impl Board {
    pub(crate) fn new(
        snapshot: &Snapshot,
        resources: &[Checked],
        (inputs, node_inputs): (Inputs<'_>, Option<node::Inputs<'_>>),
        (pods, nodes): &(Plan, node::Plan),
        scan: Option<&ScanView>,
    ) -> Self {
        let (at, until) = (pods.at, pods.at + WEEK);
        let ahead = forecast(
            (inputs, pods),
            node_inputs.zip(Some(nodes)),
            Options { until, timings: StatedTimings::default(), effort: EFFORT },
        );
        // What will really happen to an object outranks a dry run.
        let (dry, live): (Vec<_>, Vec<_>) = ahead.arrivals.iter().partition(|it| it.dry_run);
        let arrivals: HashMap<_, _> = dry.into_iter().chain(live).map(|it| (&it.uid, it)).collect();
        let (mut rows, mut next, mut held) = (Rows::default(), Vec::new(), Vec::new());
        let mut add = |row: Row| {
            if row.says.verdict.is_some_and(VerdictKind::holds_back) {
                held.push(row)
            } else {
                next.push(row)
            }
        };
        // Those in progress have a panel of their own.
        for it in nodes.decisions.iter().filter(|it| it.judgement.verdict.reason() != "InProgress")
        {
            let judgements = std::iter::once(&it.judgement).chain(&it.also_matched);
            let entries = judgements.map(|it| JudgementEntry::of_a_node(it, at)).collect();
            add(rows.of_a_node(&it.node, entries, arrivals.get(&it.node.uid).copied()));
        }
        for it in &pods.decisions {
            let entries = it.judgements().map(|it| JudgementEntry::new(it, at)).collect();
            add(rows.of_a_pod(&it.pod, entries, arrivals.get(&it.pod.uid).copied()));
        }
        let history = snapshot.records.history.removals().map(|it| rows.of_a_removal(it)).collect();
        next.sort_by_key(|it| it.at.unwrap_or(Time::MAX));
        held.sort_by_key(|it| {
            (it.at.unwrap_or(Time::MAX), it.says.verdict != Some(VerdictKind::Block))
        });

        let drains = nodes.drains.progress.iter().map(|node::Progress { retirement: it, message, .. }| {
            json!({"kind": Kind::Node, "name": it.node, "uid": it.uid, "policy": node::Author::of(&it.policy).1, "rule": it.reason.as_str(), "action": it.action(), "stage": it.stage, "began": it.began, "message": message})
        });
        let launches =
            snapshot.nodes.iter().flat_map(|it| &it.ledger).flat_map(node::NodeLedger::launches);
        let tick = |at| json!({"at": at, "held": hold_on_images(inputs, at)});
        let ticks = resources.iter().filter_map(Checked::image_policy).map(
            |it| json!({"policy": it.name, "ticks": image_runs(it, at, until).map(tick).collect::<Value>()}),
        );
        let rest = json!({
            "at": at,
            "until": until,
            "paused": pods.pause.as_ref().map(ToString::to_string),
            "pods": snapshot.cluster.pod_count(),
            "nodes": snapshot.cluster.nodes().count(),
            "resources": resources.iter().map(|it| resource(it, inputs)).collect::<Value>(),
            "hasPolicies": resources.iter().any(|it| it.identity.kind.is_policy()),
            "scan": scan.map(|it| json!({"findings": it.findings.iter().map(finding).collect::<Value>(), "gaps": it.gaps().collect::<Value>()})),
            "rolls": ahead.rolls,
            "assumptions": ahead.assumptions,
            "windows": ahead.windows,
            "cutShort": ahead.cut_short,
            "imageTicks": ticks.collect::<Value>(),
            "drains": drains.collect::<Value>(),
            "launches": launches.map(|it| json!({"id": it.id, "policy": it.policy, "offering": it.offering, "stage": it.stage})).collect::<Value>(),
            "imageRuns": runs(&snapshot.records.image_runs),
            "unchecked": snapshot.unchecked,
            "gaps": snapshot.records.gaps,
        });
        Self { at, lists: [next, held, history], rest }
    }

    pub(crate) fn filtered(&self, Filter { words, reason, rows, .. }: &Filter) -> Value {
        let [next, held, history] = self
            .lists
            .each_ref()
            .map(|list| list.iter().filter(|row| row.has_all(words)).collect::<Vec<_>>());
        let (mut reasons, mut hours) = (BTreeMap::<_, u32>::new(), BTreeMap::<_, u32>::new());
        for row in &held {
            *reasons.entry((row.says.label, row.says.reason)).or_default() += 1;
        }
        let matched = [next.as_slice(), &held].concat();
        let live = matched.iter().filter(|it| !it.says.dry_run);
        for at in live.filter_map(|it| it.at).filter(|at| *at <= self.at + WEEK) {
            *hours.entry(at.unix_seconds() / 3600 * 3600).or_default() += 1;
        }
        let count = |rows: &[&Row], wanted: &dyn Fn(&Row) -> bool| {
            rows.iter().filter(|it| wanted(it)).count()
        };
        let mut board = self.rest.clone();
        board["counts"] = json!({
            "now": count(&next, &|it| it.says.verdict == Some(VerdictKind::Remove) && !it.says.dry_run),
            "rehearsed": count(&matched, &Row::is_rehearsed),
            "soon": count(&matched, &|it| it.says.verdict != Some(VerdictKind::Remove) && !it.says.dry_run && it.at.is_some_and(|at| at <= self.at + DAY)),
            "deferred": count(&held, &|it| it.says.verdict == Some(VerdictKind::Defer)),
            "blocked": count(&held, &|it| it.says.verdict == Some(VerdictKind::Block)),
            "removed": count(&history, &|it| it.says.label == "Removed" && it.at >= Some(self.at - DAY)),
        });
        board["reasons"] = reasons.iter().map(|((verdict, reason), count)| json!({"verdict": verdict, "reason": reason, "count": count})).collect();
        board["hours"] = json!(hours.into_iter().collect::<Vec<_>>());
        let held =
            held.into_iter().filter(|it| reason.is_empty() || it.says.reason == reason).collect();
        for ((key, list), most) in
            [("next", next), ("held", held), ("history", history)].into_iter().zip(rows)
        {
            board[key] = json!({"total": list.len(), "rows": list[..list.len().min(*most)]});
        }
        board
    }
}
