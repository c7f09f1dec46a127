//! A Budget, from what users write to what the planner takes.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use sexton_core::budget::{Budget, GroupBy, Limit, Target, Window};
use sexton_core::node::Reason;
use sexton_core::select::Scope;
use sexton_core::text::{Text, shorten};
use sexton_core::time::{Schedule, Time};

use super::budget_spec::{self as spec, BudgetSpec};
use super::names::Name;
use super::problem::Problems;
use super::slips::Known;
use super::values::{amount, positive_duration, sample_time, zone};
use super::{Kind, alerts, scope, structure};
use crate::input::Path;

/// The result means nothing if any error was added to `problems`.
pub(super) fn budget(name: Text, spec: BudgetSpec, path: &Path, problems: &mut Problems) -> Budget {
    let target = target(spec.target);
    let group_by =
        spec.group_by.and_then(|it| group_by(&it, target, &path.to("groupBy"), problems));
    let one_group_at_a_time = spec.one_group_at_a_time.unwrap_or(false);
    if one_group_at_a_time && group_by.is_none() {
        problems.key_error(&path.to("oneGroupAtATime"), "it needs groups", "add groupBy");
    }
    if spec.limits.is_none()
        && spec.only_during.is_none()
        && spec.closed_while.is_none()
        && !one_group_at_a_time
    {
        problems.error(path, "it limits nothing", "add limits, onlyDuring or closedWhile");
    }
    let limits = spec.limits.into_iter().flatten().enumerate();
    let limits: Vec<_> = limits
        .filter_map(|(i, it)| limit(it, &path.to("limits").to(i), problems))
        .map(Arc::new)
        .collect();
    let only_during =
        spec.only_during.into_iter().flatten().enumerate().filter_map(|(index, it)| {
            let path = path.to("onlyDuring").to(index);
            let reasons = scope::texts(Name::Rule.list(it.reasons, &path.to("reasons"), problems));
            Some(Window {
                reasons,
                ..window(&it.schedule, &it.duration, it.time_zone.as_deref(), &path, problems)?
            })
        });
    let only_during: Vec<_> = only_during.collect();
    if only_during.is_empty()
        && !limits.is_empty()
        && limits.iter().all(|it| it.window.is_some())
        && problems.errors() == 0
    {
        let message = "every limit has a schedule, so outside them this budget allows everything";
        problems.warn(&path.to("limits"), message, "add a limit without one, or use onlyDuring");
    }
    let closures = spec.closed_while.into_iter().flatten().enumerate();
    let closed_while = closures
        .map(|(i, it)| alerts::check(it, &path.to("closedWhile").to(i), problems))
        .collect();
    let budget = Budget {
        name,
        target: Some(target),
        scope: scope::scope(spec.scope, scope::Of::Budget, &path.to("scope"), problems),
        group_by,
        one_group_at_a_time,
        limits,
        only_during,
        closed_while,
        slot_timeout: positive_duration(
            spec.slot_timeout.as_ref(),
            &path.to("slotTimeout"),
            problems,
        ),
        invalid: None,
    };
    if target == Target::ImageRuns && budget.slot_timeout.is_some() {
        let help = "set worker.timeout in the ImagePolicy";
        problems.warn(&path.to("slotTimeout"), "it has no effect on image runs", help);
    }
    if target == Target::Nodes {
        check_reasons(&budget, path, problems);
    }
    if target != Target::Pods && !is_by_labels(&budget.scope) {
        problems.key_error(
            &path.to("scope"),
            "nodes have no namespace, annotations or owner here",
            "use only selector",
        );
    }
    budget
}

/// A misspelt reason gates nothing, and so would quietly lift a freeze.
fn check_reasons(budget: &Budget, path: &Path, problems: &mut Problems) {
    let known = || Reason::ALL.into_iter().filter(|it| *it != Reason::Advised).map(Reason::as_str);
    for (field, index, reasons) in budget.reason_lists() {
        for (place, reason) in reasons.iter().enumerate() {
            if !known().any(|it| it.eq_ignore_ascii_case(reason)) {
                let message = format!("no node goes for the reason {:?}", shorten(reason));
                let path = path.to(field).to(index).to("reasons").to(place);
                problems.error(&path, message, structure::suggest(reason, known()));
            }
        }
    }
}

fn is_by_labels(scope: &Scope) -> bool {
    *scope == Scope { selector: scope.selector.clone(), ..Scope::default() }
}

/// What an invalid budget still says about what it selects. Whatever cannot be read widens it.
pub(super) fn salvage(name: Text, spec: &Value) -> Budget {
    let (path, mut problems) = (Path::default(), Problems::default());
    structure::check(
        &spec["scope"],
        &Kind::Budget.spec_schema()["properties"]["scope"],
        &path,
        &mut problems,
    );
    let scope = super::spec::Scope::deserialize(&spec["scope"]).ok();
    let scope = scope::scope(scope, scope::Of::Budget, &path, &mut problems);
    let target = spec::Target::deserialize(&spec["target"]).ok().map(target);
    let fits = |target| target == Target::Pods || is_by_labels(&scope);
    let is_readable = problems.errors() == 0 && target.is_some_and(fits);
    Budget {
        name,
        target,
        scope: Some(scope).filter(|_| is_readable).unwrap_or_default(),
        ..Budget::default()
    }
}

fn target(spec: spec::Target) -> Target {
    match spec {
        spec::Target::Pods => Target::Pods,
        spec::Target::Nodes => Target::Nodes,
        spec::Target::ImageRuns => Target::ImageRuns,
    }
}

fn group_by(spec: &Value, target: Target, path: &Path, problems: &mut Problems) -> Option<GroupBy> {
    let label = spec
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|it| it.get("label")?.as_str());
    let group_by = match (spec.as_str(), label) {
        (Some("Workload"), _) if target == Target::Pods => GroupBy::Workload,
        (Some("Namespace"), _) if target == Target::Pods => GroupBy::Namespace,
        (Some("Node"), _) => GroupBy::Node,
        (_, Some(key)) => {
            Name::LabelKey.check(key, &path.to("label"), problems);
            Known::Label.check(key, &path.to("label"), problems);
            GroupBy::Label(key.into())
        }
        _ => {
            let message =
                format!("{} is not a way to group {target:?}", shorten(&spec.to_string()));
            let ways = if target == Target::Pods { "Workload, Namespace, Node" } else { "Node" };
            problems.error(path, message, format!("use {ways} or {{label: KEY}}"));
            // Stands in, so that `oneGroupAtATime` does not get an error of its own.
            GroupBy::Node
        }
    };
    group_by.into()
}

fn limit(spec: spec::Limit, path: &Path, problems: &mut Problems) -> Option<Limit> {
    let window = match (&spec.schedule, &spec.duration, &spec.time_zone) {
        (Some(schedule), Some(length), zone) => {
            window(schedule, length, zone.as_deref(), path, problems)
        }
        (None, None, None) => None,
        (Some(_), None, _) => {
            problems.key_error(
                &path.to("schedule"),
                "it needs a duration",
                "add one, such as duration: 8h",
            );
            None
        }
        (None, length, _) => {
            let key = if length.is_some() { "duration" } else { "timeZone" };
            problems.key_error(
                &path.to(key),
                "it needs a schedule",
                "add one or, for a rate, use per",
            );
            None
        }
    };
    let (from, until) =
        period([&spec.from, &spec.until], "the limit would never apply", path, problems);
    Some(Limit {
        per: positive_duration(spec.per.as_ref(), &path.to("per"), problems),
        reasons: scope::texts(Name::Rule.list(spec.reasons, &path.to("reasons"), problems)),
        max: amount(&spec.max, &path.to("max"), problems)?,
        window,
        from,
        until,
    })
}

fn window(
    schedule: &str,
    length: &str,
    time_zone: Option<&str>,
    path: &Path,
    problems: &mut Problems,
) -> Option<Window> {
    let zone = zone(time_zone, &path.to("timeZone"), problems);
    let schedule = problems.check(&path.to("schedule"), Schedule::for_window(schedule, zone));
    let length = problems.check(&path.to("duration"), length.parse());
    let window = Window { schedule: schedule?, length: length?, reasons: Vec::new() };
    if let Some((opens, closes)) = window.overlap(sample_time()) {
        let message = format!(
            "it opens again while it is open, and so stays open for {} and not {}",
            (closes - opens).rough(),
            window.length.duration()
        );
        problems.warn(
            &path.to("schedule"),
            message,
            "name only the minute at which it opens, like \"0 9 * * mon-fri\"",
        );
    }
    Some(window)
}

/// Reads `from` and `until`. If they are the wrong way round, the error says that `otherwise`.
pub(super) fn period(
    [from, until]: [&Option<String>; 2],
    otherwise: &str,
    path: &Path,
    problems: &mut Problems,
) -> (Option<Time>, Option<Time>) {
    let mut time = |text: &Option<String>, key: &str| {
        problems.check(&path.to(key), text.as_ref()?.parse::<Time>())
    };
    let (from, until) = (time(from, "from"), time(until, "until"));
    if from.zip(until).is_some_and(|(from, until)| until <= from) {
        problems.error(
            &path.to("until"),
            format!("it is not after `from`, so {otherwise}"),
            "swap them",
        );
    }
    (from, until)
}
