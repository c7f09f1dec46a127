//! An image policy, from what users write to what the planner takes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use sexton_core::image::{
    Cleanup, Criteria, ImagePolicy, NodeFilter, Pattern, Rule, Severity, Status, WorkerSettings,
};
use sexton_core::model::Toleration;
use sexton_core::quantity;
use sexton_core::text::{Text, shorten};
use sexton_core::time::{Duration, Schedule, Time};

use super::image_spec::{self as spec, ImagePolicySpec, TolerationOperator};
use super::names::{Name, warn_of_slips};
use super::problem::Problems;
use super::scope::selector;
use super::slips::Known;
use super::values::{duration, positive_duration, zone};
use super::worker_config::BUILT_IN_SCANNERS;
use crate::input::Path;

/// A worker gets the spec in one environment variable, and Linux allows those 128 KiB.
const MOST_BYTES: usize = 64 << 10;
const DISK_PRESSURE_TAINT: &str = "node.kubernetes.io/disk-pressure";

/// Checks a well-formed spec. The result means nothing if any error was added to `problems`.
pub(super) fn check(
    name: Text,
    created: Option<Time>,
    value: &Value,
    path: &Path,
    problems: &mut Problems,
) -> Option<ImagePolicy> {
    let spec = problems.check(path, ImagePolicySpec::deserialize(value))?;
    let size = value.to_string().len();
    if size > MOST_BYTES {
        let message = format!("it takes {size} bytes, and the limit is {MOST_BYTES}");
        problems.error(path, message, "use patterns, or split the policy");
    }
    let zone = zone(spec.time_zone.as_deref(), &path.to("timeZone"), problems);
    if spec.schedule.is_none() && spec.time_zone.is_some() {
        let help = "add one, such as schedule: \"0 2 * * *\"";
        problems.key_error(&path.to("timeZone"), "it needs a schedule", help);
    }
    let schedule = (spec.schedule.as_deref())
        .and_then(|it| problems.check(&path.to("schedule"), Schedule::for_policy(it, zone)));
    let mut rules: Vec<Rule> = Vec::new();
    for (index, spec) in spec.rules.into_iter().enumerate() {
        let path = path.to("rules").to(index);
        let rule = rule(spec, index, &path, problems);
        if rules.iter().any(|earlier| earlier.name == rule.name) {
            problems.error(&path.to("name"), "an earlier rule has the same name", "rename one");
        }
        rules.push(rule);
    }
    let kept = spec.keep.iter().flatten();
    let registries: Vec<_> = kept.map(|it| it.split('/').next().unwrap_or_default()).collect();
    Known::Registry.check_list(&registries, &path.to("keep"), problems);
    let scans = rules.iter().any(|rule| rule.vulnerable.is_some());
    Some(ImagePolicy {
        name,
        created,
        schedule,
        rules,
        keep: patterns(spec.keep, &path.to("keep"), problems),
        allows_local: spec.allow.is_some_and(|it| it.contains(&spec::ImageProtection::LocalImage)),
        nodes: spec.nodes.map(|it| nodes(it, &path.to("nodes"), problems)).unwrap_or_default(),
        worker: worker(spec.worker.unwrap_or_default(), scans, &path.to("worker"), problems),
        success_ratio: spec.success_ratio.unwrap_or(1.0),
        cleanup: cleanup(&spec.cleanup.unwrap_or_default(), &path.to("cleanup"), problems),
        dry_run: spec.dry_run.unwrap_or(false),
        suspend: spec.suspend.unwrap_or(false),
    })
}

fn patterns(list: Option<Vec<String>>, path: &Path, problems: &mut Problems) -> Vec<Pattern> {
    let list = list.into_iter().flatten().enumerate();
    list.filter_map(|(index, text)| problems.check(&path.to(index), text.parse())).collect()
}

fn rule(spec: spec::Rule, index: usize, path: &Path, problems: &mut Problems) -> Rule {
    let spec::Rule { name, names, unused, unused_for, vulnerable } = spec;
    let name = name.unwrap_or_else(|| format!("rule-{}", index + 1));
    Name::Rule.check(&name, &path.to("name"), problems);
    if unused == Some(false) {
        let message = "an image that is in use is never removed";
        problems.error(&path.to("unused"), message, "write true, or leave the key out");
    } else if names.is_none() && unused.is_none() && unused_for.is_none() && vulnerable.is_none() {
        let help = "add names, unusedFor, vulnerable or unused: true";
        problems.error(path, "the rule has no condition, so it would match every image", help);
    }
    for (index, text) in names.iter().flatten().enumerate() {
        if text.parse::<Pattern>().is_ok_and(|pattern| pattern.lacks_a_tag()) {
            let text = shorten(text);
            let help = format!("write {text}:* for every version, or {text}:latest");
            problems.warn(&path.to("names").to(index), "with no tag, it means only latest", help);
        }
    }
    Rule {
        name: name.into(),
        names: patterns(names, &path.to("names"), problems),
        unused_for: duration(unused_for.as_ref(), &path.to("unusedFor"), problems),
        vulnerable: vulnerable.map(|it| criteria(it, &path.to("vulnerable"), problems)),
    }
}

fn criteria(spec: spec::Vulnerable, path: &Path, problems: &mut Problems) -> Criteria {
    let scanner = spec.scanner.unwrap_or_else(|| "Trivy".into());
    Name::Scanner.check(&scanner, &path.to("scanner"), problems);
    warn_of_slips(
        std::slice::from_ref(&scanner),
        &BUILT_IN_SCANNERS,
        &path.to("scanner"),
        problems,
    );
    let known = BUILT_IN_SCANNERS.into_iter().find(|known| known.eq_ignore_ascii_case(&scanner));
    let timeout = positive_duration(spec.timeout.as_ref(), &path.to("timeout"), problems);
    let is_beyond_grype = |status: &Status| {
        matches!(status, Status::UnderInvestigation | Status::FixDeferred | Status::EndOfLife)
    };
    if let Some(index) = spec
        .ignore_statuses
        .iter()
        .flatten()
        .position(is_beyond_grype)
        .filter(|_| known == Some("Grype"))
    {
        let message = "Grype has no such status, so those findings would still count";
        let help = "use affected, will_not_fix or unknown, or ignoreUnfixed";
        problems.error(&path.to("ignoreStatuses").to(index), message, help);
    }
    let negligible = spec.severities.iter().flatten().position(|it| *it == Severity::Negligible);
    if let Some(index) = negligible.filter(|_| known == Some("Trivy")) {
        let (message, help) = (
            "Trivy has no such severity, so it never matches",
            "Trivy reports those findings as LOW",
        );
        problems.warn(&path.to("severities").to(index), message, help);
    }
    Criteria {
        scanner: known.unwrap_or(&scanner).into(),
        severities: spec.severities.unwrap_or_else(|| vec![Severity::Critical, Severity::High]),
        ignore_unfixed: spec.ignore_unfixed.unwrap_or(false),
        ignore_statuses: spec.ignore_statuses.unwrap_or_default(),
        end_of_life: spec.end_of_life.unwrap_or(false),
        timeout: timeout.unwrap_or(Duration::minutes(10)),
    }
}

fn nodes(spec: spec::Nodes, path: &Path, problems: &mut Problems) -> NodeFilter {
    let mut selectors = |list: Option<Vec<_>>, key: &str| {
        let list = list.into_iter().flatten().enumerate();
        list.map(|(index, it)| selector(Some(it), &path.to(key).to(index), problems)).collect()
    };
    let include = selectors(spec.include, "include");
    NodeFilter { include, exclude: selectors(spec.exclude, "exclude") }
}

fn worker(spec: spec::Worker, scans: bool, path: &Path, problems: &mut Problems) -> WorkerSettings {
    let (requests, limits) = if let Some(spec::Resources { requests, limits }) = spec.resources {
        let path = path.to("resources");
        let requests = quantities(requests, &path.to("requests"), problems);
        (requests, quantities(limits, &path.to("limits"), problems))
    } else {
        // No CPU is requested, so that a worker fits on a node that has none to spare.
        let (request, limit) = if scans { ("256Mi", "2Gi") } else { ("32Mi", "256Mi") };
        let pair = |key: &str, value: &str| (key.to_owned(), value.to_owned());
        ([pair("cpu", "0"), pair("memory", request)].into(), [pair("memory", limit)].into())
    };
    let tolerations = spec.tolerations.map(|list| {
        let list = list.into_iter().enumerate();
        let own = list.map(|(i, it)| toleration(it, &path.to("tolerations").to(i), problems));
        // A full disk is what a worker is for.
        let key = Some(DISK_PRESSURE_TAINT.into());
        own.chain([Toleration { key, value: None, effect: None }]).collect()
    });
    let labels = spec.labels.unwrap_or_default();
    for (key, value) in &labels {
        Name::LabelKey.check(key, &path.to("labels").to(key.as_str()), problems);
        Name::LabelValue.check(value, &path.to("labels").to(key.as_str()), problems);
    }
    if let Some(class) = &spec.priority_class_name {
        Name::Object.check(class, &path.to("priorityClassName"), problems);
    }
    let secrets = spec.image_pull_secrets.map(|it| it.into_iter().map(|it| it.name).collect());
    let timeout = positive_duration(spec.timeout.as_ref(), &path.to("timeout"), problems);
    WorkerSettings {
        timeout: timeout.unwrap_or(Duration::minutes(if scans { 60 } else { 10 })),
        retries: spec.retries.unwrap_or(2),
        tolerations,
        requests,
        limits,
        priority_class_name: spec.priority_class_name,
        image_pull_secrets: Name::Object.list(secrets, &path.to("imagePullSecrets"), problems),
        labels,
    }
}

fn toleration(spec: spec::Toleration, path: &Path, problems: &mut Problems) -> Toleration {
    let spec::Toleration { key, operator, value, effect } = spec;
    let exists = operator == Some(TolerationOperator::Exists);
    if exists && value.is_some() {
        problems.key_error(&path.to("value"), "Exists takes no value", "remove it, or use Equal");
    }
    match &key {
        Some(key) => Name::LabelKey.check(key, &path.to("key"), problems),
        None if !exists => problems.error(path, "`key` is missing", "add it, or use Exists"),
        None => {}
    }
    Toleration { key, value: (!exists).then(|| value.unwrap_or_default()), effect }
}

fn quantities(
    spec: Option<spec::Quantities>,
    path: &Path,
    problems: &mut Problems,
) -> BTreeMap<String, String> {
    let Some(spec::Quantities { cpu, memory, ephemeral_storage }) = spec else {
        return BTreeMap::new();
    };
    let all = [("cpu", cpu), ("memory", memory), ("ephemeral-storage", ephemeral_storage)];
    let given = all.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.text())));
    let given: BTreeMap<_, _> = given.collect();
    for (key, text) in &given {
        if let Err(error) = quantity::parse(text, 0) {
            problems.error(&path.to(key.as_str()), error, "write it like 100m or 64Mi");
        }
    }
    given
}

fn cleanup(spec: &spec::Cleanup, path: &Path, problems: &mut Problems) -> Cleanup {
    let mut delay = |spec: &Option<_>, key: &str| duration(spec.as_ref(), &path.to(key), problems);
    Cleanup {
        delay_on_success: delay(&spec.delay_on_success, "delayOnSuccess").unwrap_or(Duration::ZERO),
        delay_on_failure: delay(&spec.delay_on_failure, "delayOnFailure")
            .unwrap_or(Duration::hours(24)),
        keep_runs: spec.keep_runs.unwrap_or(5),
    }
}
