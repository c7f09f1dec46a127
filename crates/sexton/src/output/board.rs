//! What the dashboard shows, as JSON. It is for the page alone, and is no promise.
//!
//! Filtering happens here, so that the page gets a few rows however large the cluster is.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde_json::{Value, json};
use sexton_api::resource::Checked;
use sexton_api::snapshot::Snapshot;
use sexton_core::forecast::{Arrival, Options, StatedTimings, forecast, hold_on_images};
use sexton_core::history::Kind;
use sexton_core::image::{Phase, Run};
use sexton_core::node;
use sexton_core::pod::plan::{Inputs, Plan};
use sexton_core::scan::Finding;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};
use sexton_core::verdict::{Held, VerdictKind};
use sexton_web::dashboard::Filter;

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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    kind: Kind,
    namespace: Option<Text>,
    name: Text,
    uid: Text,
    policy: String,
    rule: String,
    action: String,
    dry_run: bool,
    /// Its verdict or, if it has gone, its outcome.
    #[serde(rename = "verdict")]
    label: &'static str,
    #[serde(skip)]
    verdict: Option<VerdictKind>,
    reason: &'static str,
    message: String,
    /// When it can go at the earliest, or when it went.
    at: Option<Time>,
    /// What will hold it once it is due.
    then: Option<Held>,
    /// What other policies make of it.
    also: Vec<Other>,
    /// All that a filter looks at, in lower case.
    #[serde(skip)]
    words: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Other {
    policy: String,
    rule: String,
    action: String,
    dry_run: bool,
    verdict: VerdictKind,
    reason: &'static str,
    at: Option<Time>,
}

impl From<JudgementEntry<'_>> for Other {
    fn from(
        JudgementEntry { policy, rule, action, dry_run, verdict, reason, not_before, .. }: JudgementEntry<'_>,
    ) -> Self {
        Self {
            policy: policy.into(),
            rule: rule.into(),
            action,
            dry_run,
            verdict,
            reason,
            at: not_before,
        }
    }
}

impl Row {
    /// It leads with the judgement that takes the object first, or else with the first of `entries`.
    fn new(
        object: (Kind, Option<&Text>, &Text, &Text),
        mut entries: Vec<JudgementEntry<'_>>,
        arrival: Option<&Arrival>,
    ) -> Self {
        let (kind, namespace, name, uid) = object;
        let is_followed = |it: &JudgementEntry<'_>| {
            arrival.is_some_and(|own| own.policy == it.policy && own.policy_kind == it.policy_kind)
        };
        let entry = entries.remove(entries.iter().position(is_followed).unwrap_or(0));
        let JudgementEntry {
            policy,
            rule,
            action,
            dry_run,
            verdict,
            reason,
            message,
            not_before,
            then,
            ..
        } = entry;
        Self {
            kind,
            namespace: namespace.cloned(),
            name: name.clone(),
            uid: uid.clone(),
            policy: policy.into(),
            rule: rule.into(),
            action,
            dry_run,
            label: verdict.into(),
            verdict: Some(verdict),
            reason,
            message,
            at: arrival.map_or(not_before, |it| it.earliest),
            then: then
                .or(arrival
                    .filter(|_| verdict == VerdictKind::Wait)
                    .and_then(|it| it.held.as_ref()))
                .cloned(),
            also: entries.into_iter().map(Other::from).collect(),
            words: String::new(),
        }
    }

    fn findable(mut self, node: Option<&Text>) -> Self {
        let Self { kind, namespace, name, policy, rule, action, label, reason, message, .. } =
            &self;
        let (namespace, node) =
            (namespace.as_deref().unwrap_or_default(), node.map_or("", Text::as_str));
        self.words = format!(
            "{kind:?} {namespace}/{name} {node} {policy}/{rule} {action} {label} {reason} {message}"
        )
        .to_lowercase();
        let others = self.also.iter().map(|it| {
            format!(" {}/{} {} {} {}", it.policy, it.rule, it.action, it.verdict, it.reason)
        });
        let then = self.then.iter().map(|it| format!(" {} {}", it.reason, it.message));
        let is_dry = self.dry_run || self.also.iter().any(|it| it.dry_run);
        self.words += &others
            .chain(then)
            .chain(is_dry.then(|| " dry run".into()))
            .collect::<String>()
            .to_lowercase();
        self
    }

    /// Whether a dry run would remove it now.
    fn is_rehearsed(&self) -> bool {
        self.dry_run && self.verdict == Some(VerdictKind::Remove)
            || self.also.iter().any(|it| it.dry_run && it.verdict == VerdictKind::Remove)
    }
}

fn history(snapshot: &Snapshot) -> Vec<Row> {
    let rows = snapshot.records.history.removals().map(|it| {
        let row = Row {
            kind: it.kind,
            namespace: it.namespace.clone(),
            name: it.name.clone(),
            uid: it.uid.clone(),
            policy: it.policy.to_string(),
            rule: it.rule.to_string(),
            action: it.action.to_string(),
            dry_run: false,
            verdict: None,
            label: if it.outcome == "Removed" { "Removed" } else { "Unknown" },
            reason: "",
            message: it.message.to_string(),
            at: Some(it.at),
            then: None,
            also: Vec::new(),
            words: String::new(),
        };
        row.findable(it.node.as_ref())
    });
    rows.collect()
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
        let of_pods = pods.decisions.iter().map(|it| {
            let (pod, arrival) = (&it.pod, arrivals.get(&it.pod.uid).copied());
            let entry = it.judgements().map(|it| JudgementEntry::new(it, at)).collect();
            Row::new((Kind::Pod, Some(&pod.namespace), &pod.name, &pod.uid), entry, arrival)
                .findable(pod.node.as_ref())
        });
        // Those have a panel of their own.
        let of_nodes = nodes
            .decisions
            .iter()
            .filter(|it| it.judgement.verdict.reason() != "InProgress")
            .map(|it| {
                let judgements = std::iter::once(&it.judgement).chain(&it.also_matched);
                let (node, entry) =
                    (&it.node, judgements.map(|it| JudgementEntry::of_a_node(it, at)).collect());
                Row::new(
                    (Kind::Node, None, &node.meta.name, &node.uid),
                    entry,
                    arrivals.get(&node.uid).copied(),
                )
                .findable(None)
            });
        let (mut next, mut held): (Vec<_>, Vec<_>) = of_nodes
            .chain(of_pods)
            .partition(|it| !it.verdict.is_some_and(VerdictKind::holds_back));
        next.sort_by_key(|it| it.at.unwrap_or(Time::MAX));
        held.sort_by_key(|it| (it.at.unwrap_or(Time::MAX), it.verdict != Some(VerdictKind::Block)));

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
            "pods": snapshot.cluster.pods().count(),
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
        Self { at, lists: [next, held, history(snapshot)], rest }
    }

    pub(crate) fn filtered(&self, Filter { words, reason, rows, .. }: &Filter) -> Value {
        let [next, held, history] = self.lists.each_ref().map(|list| {
            list.iter()
                .filter(|row| words.iter().all(|word| row.words.contains(word)))
                .collect::<Vec<_>>()
        });
        let (mut reasons, mut hours) = (BTreeMap::<_, u32>::new(), BTreeMap::<_, u32>::new());
        for row in &held {
            *reasons.entry((row.label, row.reason)).or_default() += 1;
        }
        let matched = [next.as_slice(), &held].concat();
        let live = matched.iter().filter(|it| !it.dry_run);
        for at in live.filter_map(|it| it.at).filter(|at| *at <= self.at + WEEK) {
            *hours.entry(at.unix_seconds() / 3600 * 3600).or_default() += 1;
        }
        let count = |rows: &[&Row], wanted: &dyn Fn(&Row) -> bool| {
            rows.iter().filter(|it| wanted(it)).count()
        };
        let mut board = self.rest.clone();
        board["counts"] = json!({
            "now": count(&next, &|it| it.verdict == Some(VerdictKind::Remove) && !it.dry_run),
            "rehearsed": count(&matched, &Row::is_rehearsed),
            "soon": count(&matched, &|it| it.verdict != Some(VerdictKind::Remove) && !it.dry_run && it.at.is_some_and(|at| at <= self.at + DAY)),
            "deferred": count(&held, &|it| it.verdict == Some(VerdictKind::Defer)),
            "blocked": count(&held, &|it| it.verdict == Some(VerdictKind::Block)),
            "removed": count(&history, &|it| it.label == "Removed" && it.at >= Some(self.at - DAY)),
        });
        board["reasons"] = reasons.iter().map(|((verdict, reason), count)| json!({"verdict": verdict, "reason": reason, "count": count})).collect();
        board["hours"] = json!(hours.into_iter().collect::<Vec<_>>());
        let held = held.into_iter().filter(|it| reason.is_empty() || it.reason == reason).collect();
        for ((key, list), most) in
            [("next", next), ("held", held), ("history", history)].into_iter().zip(rows)
        {
            board[key] = json!({"total": list.len(), "rows": list[..list.len().min(*most)]});
        }
        board
    }
}
