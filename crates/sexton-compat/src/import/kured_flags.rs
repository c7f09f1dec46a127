//! kured's settings, as its flags, its variables and its chart's values give them.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sexton_core::text::shorten;
use sexton_core::time::Duration;

use super::workload::{self, items, text};
use crate::fields::Fault;
use crate::reaper::Environment;

const SWITCHES: [&str; 4] =
    ["alert-filter-match-only", "alert-firing-only", "annotate-nodes", "force-reboot"];
/// Those whose values must be known, wherever they come from.
const DECISIVE: [&str; 13] = [
    "alert-filter-match-only",
    "alert-filter-regexp",
    "alert-firing-only",
    "concurrency",
    "drain-timeout",
    "end-time",
    "lock-release-delay",
    "prometheus-url",
    "reboot-days",
    "reboot-sentinel",
    "reboot-sentinel-command",
    "start-time",
    "time-zone",
];
/// Keys that only kured's chart has under `configuration`.
const TELLING: [&str; 17] = [
    "alertFilterRegexp",
    "annotateNodes",
    "blockingPodSelector",
    "drainTimeout",
    "endTime",
    "forceReboot",
    "lockReleaseDelay",
    "lockTtl",
    "notifyUrl",
    "period",
    "prometheusUrl",
    "rebootCommand",
    "rebootDays",
    "rebootSentinel",
    "rebootSentinelCommand",
    "startTime",
    "timeZone",
];

pub(super) fn is_one(container: &Value) -> bool {
    workload::image(container).0 == "kured"
        || workload::words(container)
            .next()
            .is_some_and(|it| it.rsplit('/').next() == Some("kured"))
}

pub(super) fn are_its_values(document: &Value) -> bool {
    let is_its_image = text(&document["image"]["repository"]).ends_with("/kured");
    let is_telling = TELLING.iter().any(|key| document["configuration"].get(key).is_some());
    document.get("kind").is_none() && (is_its_image || is_telling)
}

/// Whether Helm's `if` takes it.
fn is_set(value: &Value) -> bool {
    !(text(value).is_empty()
        || *value == false
        || value.as_f64() == Some(0.0)
        || *value == json!([]))
}

fn dashed(key: &str) -> String {
    key.chars()
        .flat_map(|it| {
            it.is_ascii_uppercase().then_some('-').into_iter().chain([it.to_ascii_lowercase()])
        })
        .collect()
}

/// The container that the chart makes of its values, as far as its settings go.
pub(super) fn container_of(values: &Value) -> Value {
    let configuration = values["configuration"].as_object().into_iter().flatten();
    let mounts_the_sentinel = values["configuration"]["useRebootSentinelHostPath"] != false;
    let passed = configuration.filter(|(key, value)| match key.as_str() {
        "useRebootSentinelHostPath" => false,
        "rebootSentinelCommand" if mounts_the_sentinel => false,
        _ => is_set(value),
    });
    let own = passed.flat_map(|(key, value)| {
        let each = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        each.iter().map(|it| format!("--{}={}", dashed(key), text(it)))
    });
    let extra = values["extraArgs"].as_object().into_iter().flatten();
    let extra = extra.map(|(key, value)| {
        if is_set(value) { format!("--{key}={}", text(value)) } else { format!("--{key}") }
    });
    json!({"args": own.chain(extra).collect::<Value>(), "env": values["extraEnvVars"]})
}

fn flag_of(variable: &str) -> Option<String> {
    Some(variable.strip_prefix("KURED_")?.to_lowercase().replace('_', "-"))
}

pub(super) fn is_decisive(variable: &str) -> bool {
    flag_of(variable).is_some_and(|it| DECISIVE.contains(&it.as_str()))
}

/// The flags that have yet to be read, each with every value that it was given.
pub(super) struct Flags(BTreeMap<String, Vec<String>>);

impl Flags {
    /// A variable counts as one more use of its flag, after the rest. `environment` has the decisive ones.
    pub(super) fn of(container: &Value, environment: &Environment) -> Result<Self, Fault> {
        let (mut flags, mut words) = (BTreeMap::<_, Vec<_>>::new(), workload::words(container));
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--") else { continue };
            let (name, value) = match flag.split_once('=') {
                Some(pair) => pair,
                None if SWITCHES.contains(&flag) => (flag, "true"),
                None => {
                    (flag, words.next().ok_or_else(|| format!("--{} has no value", shorten(flag)))?)
                }
            };
            flags.entry(name.to_owned()).or_default().push(value.to_owned());
        }
        let others = items(&container["env"]).map(|it| (text(&it["name"]), text(&it["value"])));
        let variables = others
            .filter(|it| !is_decisive(&it.0))
            .chain(environment.clone().into_iter().filter(|it| is_decisive(&it.0)));
        for (name, value) in variables.filter_map(|(name, value)| Some((flag_of(&name)?, value))) {
            // kured cannot read that one from a variable.
            if name != "blocking-pod-selector" {
                flags.entry(name).or_default().push(value);
            }
        }
        let is_unknown = |name: &&str| {
            flags.get(*name).into_iter().flatten().any(|it| it.contains("$(") || it.contains("${"))
        };
        match DECISIVE.into_iter().chain(["blocking-pod-selector"]).find(is_unknown) {
            Some(name) => Err(format!("the value of --{name} has a variable in it")),
            None => Ok(Self(flags)),
        }
    }

    pub(super) fn all(&mut self, name: &str) -> Option<Vec<String>> {
        self.0.remove(name)
    }

    /// The value that counts, unless that is empty.
    pub(super) fn last(&mut self, name: &str) -> Option<String> {
        self.all(name)?.pop().filter(|it| !it.is_empty())
    }

    pub(super) fn is_on(&mut self, name: &str) -> Result<bool, Fault> {
        match self.last(name).as_deref() {
            None | Some("0" | "f" | "F" | "false" | "FALSE" | "False") => Ok(false),
            Some("1" | "t" | "T" | "true" | "TRUE" | "True") => Ok(true),
            Some(other) => Err(format!("--{name}: {:?} is not true or false", shorten(other))),
        }
    }

    /// `None` for zero, which switches each of them off.
    pub(super) fn duration(&mut self, name: &str) -> Result<Option<Duration>, Fault> {
        let parsed = self.last(name).map(|it| it.parse::<Duration>()).transpose();
        Ok(parsed.map_err(|error| format!("--{name}: {error}"))?.filter(|it| *it > Duration::ZERO))
    }

    /// Takes those that are among `names`, or all, and gives their names. A value may be a secret.
    pub(super) fn names_of(&mut self, names: Option<&[&str]>) -> Vec<String> {
        let taken =
            self.0.extract_if(.., |name, _| names.is_none_or(|all| all.contains(&name.as_str())));
        taken.map(|it| format!("--{}", shorten(&it.0))).collect()
    }
}
