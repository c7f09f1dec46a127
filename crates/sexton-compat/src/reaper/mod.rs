//! pod-reaper's environment variables, and the policy that they amount to.

mod log;
mod rules;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde_json::{Value, json};
use sexton_api::API_VERSION;
use sexton_api::resource::{Checked, Kind, is_label_pair, is_namespace};
use sexton_core::pod::policy::PodPolicy;
use sexton_core::text::shorten;
use sexton_core::time::{Duration, Schedule, ScheduleError, Time};

pub use self::log::{Deed, Level, Log, Reaped};
pub use self::rules::Rules;
use crate::cel;
use crate::fields::tidy;
use crate::selector::Selector;

/// Variables and their values. One that is empty counts as set.
pub type Environment = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OptionsError(String);

/// All that the variables say, but for the log's.
#[derive(Debug, Clone)]
pub struct Settings {
    /// `None` is all.
    pub namespace: Option<String>,
    /// In whole seconds. It is zero only if zero was asked for.
    pub grace_period: Option<Duration>,
    /// As it was typed.
    pub schedule: String,
    /// Zero is for ever.
    pub run_duration: Duration,
    pub dry_run: bool,
    /// In one cycle.
    pub max_pods: Option<NonZeroU32>,
    pub evict: bool,
    /// All must match.
    pub rules: Rules,
    exclude_label: Option<Pair>,
    require_label: Option<Pair>,
    require_annotation: Option<Pair>,
    order: Option<&'static str>,
}

type Pair = (String, Vec<String>);

#[derive(Debug, Clone)]
pub enum Cycles {
    /// Counted from the start of the process, unlike a policy's `@every`.
    Every(Duration),
    Cron(Schedule),
}

impl Cycles {
    /// The first after `now`, for a process that `began` then.
    pub fn next(&self, began: Time, now: Time) -> Time {
        match self {
            Self::Cron(schedule) => schedule.next_after(now),
            Self::Every(interval) => {
                let (first, step) = (began.unix_seconds(), interval.seconds_rounded_up().max(1));
                Time::from_unix_seconds(
                    first + ((now.unix_seconds() - first).max(0) / step + 1) * step,
                )
            }
        }
    }
}

fn duration(
    environment: &Environment,
    name: &str,
    label: &str,
) -> Result<Option<Duration>, OptionsError> {
    let parsed = environment.get(name).map(|text| Duration::parse_signed(text));
    parsed.transpose().map_err(|error| OptionsError(format!("invalid {label}: {error}")))
}

fn boolean(environment: &Environment, name: &str) -> Result<bool, OptionsError> {
    match environment.get(name).map(String::as_str) {
        Some("1" | "t" | "T" | "TRUE" | "true" | "True") => Ok(true),
        None | Some("0" | "f" | "F" | "FALSE" | "false" | "False") => Ok(false),
        Some(other) => {
            Err(OptionsError(format!("invalid {name}: {:?} is not true or false", shorten(other))))
        }
    }
}

fn pair(environment: &Environment, prefix: &str, what: &str) -> Result<Option<Pair>, OptionsError> {
    let [key_name, values_name] = ["KEY", "VALUES"].map(|it| format!("{prefix}_{it}"));
    let (key, values) = match (environment.get(&key_name), environment.get(&values_name)) {
        (None, None) => return Ok(None),
        (Some(key), Some(values)) => (key, values),
        (Some(_), None) => {
            return Err(OptionsError(format!("specified {key_name} but not {values_name}")));
        }
        (None, Some(_)) => {
            return Err(OptionsError(format!(
                "did not specify {key_name} but did specify {values_name}"
            )));
        }
    };
    if let Some(value) = values.split(',').find(|value| !is_label_pair(key, value)) {
        let pair = shorten(&format!("{key}={value}"));
        return Err(OptionsError(format!(
            "could not create {what}: {pair:?} is not a valid label"
        )));
    }
    Ok(Some((key.clone(), values.split(',').map(Into::into).collect())))
}

impl Settings {
    /// Reads them in pod-reaper's order, so that the same mistake is the first.
    pub fn read(environment: &Environment) -> Result<Self, OptionsError> {
        let namespace = environment.get("NAMESPACE").filter(|it| !it.is_empty());
        if let Some(name) = namespace.filter(|it| !is_namespace(it)) {
            return Err(OptionsError(format!(
                "invalid NAMESPACE: {:?} is not the name of one namespace",
                shorten(name)
            )));
        }
        let whole = |it: Duration| {
            Duration::seconds((it.nanos() / 1_000_000_000).max((it != Duration::ZERO).into()))
        };
        Ok(Self {
            namespace: namespace.cloned(),
            grace_period: duration(environment, "GRACE_PERIOD", "GRACE_PERIOD")?.map(whole),
            schedule: environment.get("SCHEDULE").map_or("@every 1m", String::as_str).into(),
            run_duration: duration(environment, "RUN_DURATION", "RUN_DURATION")?
                .unwrap_or_default(),
            exclude_label: pair(environment, "EXCLUDE_LABEL", "exclusion label")?,
            require_label: pair(environment, "REQUIRE_LABEL", "requirement label")?,
            require_annotation: pair(environment, "REQUIRE_ANNOTATION", "annotation requirement")?,
            dry_run: boolean(environment, "DRY_RUN")?,
            max_pods: match environment.get("MAX_PODS").map(|it| (it, it.parse::<i64>())) {
                None => None,
                Some((_, Ok(count))) => {
                    NonZeroU32::new(count.max(0).try_into().unwrap_or(u32::MAX))
                }
                Some((text, Err(_))) => {
                    return Err(OptionsError(format!(
                        "invalid MAX_PODS: {:?} is not a whole number",
                        shorten(text)
                    )));
                }
            },
            order: match environment.get("POD_SORTING_STRATEGY").map(String::as_str) {
                None => None,
                Some("random") => Some("Random"),
                Some("oldest-first") => Some("OldestFirst"),
                Some("youngest-first") => Some("YoungestFirst"),
                Some("pod-deletion-cost") => Some("DeletionCost"),
                Some(_) => return Err(OptionsError("unknown pod sorting strategy".into())),
            },
            evict: boolean(environment, "EVICT")?,
            rules: Rules::read(environment)?,
        })
    }

    pub fn cycles(&self) -> Result<Cycles, ScheduleError> {
        let mut words = self.schedule.split_whitespace().skip_while(|it| it.contains("TZ="));
        let (Some("@every"), Some(interval), None) = (words.next(), words.next(), words.next())
        else {
            return Schedule::for_policy(&self.schedule, None).map(Cycles::Cron);
        };
        let seconds = Duration::parse_signed(interval)?.nanos() / 1_000_000_000;
        Ok(Cycles::Every(Duration::seconds(seconds.max(1))))
    }

    /// The label requirements, for the API server to apply as well. It may be empty.
    pub fn label_selector(&self) -> String {
        let pairs = [("notin", &self.exclude_label), ("in", &self.require_label)];
        let terms = pairs.into_iter().filter_map(|(operator, pair)| {
            let (key, values) =
                pair.as_ref().filter(|(_, values)| !values.contains(&String::new()))?;
            Some(format!("{key} {operator} ({})", values.join(",")))
        });
        terms.collect::<Vec<_>>().join(",")
    }

    /// A ClusterPodPolicy's spec, less its schedule. `None` if no pod can match.
    pub(crate) fn spec(&self) -> Option<Value> {
        let (mut rule, mut clauses) = self.rules.translate()?;
        let (mut selector, mut annotations) = (Selector::default(), json!({}));
        // A scope has no empty values.
        let is_plain = |values: &[String]| !values.contains(&String::new());
        for (operator, sign, pair) in
            [("NotIn", "!", &self.exclude_label), ("In", "", &self.require_label)]
        {
            match pair {
                Some((key, values)) if is_plain(values) => {
                    selector.require(key, operator, values.clone())
                }
                Some((key, values)) => {
                    clauses.push(format!("{sign}{}", cel::has_value("labels", key, values)))
                }
                None => {}
            }
        }
        match &self.require_annotation {
            Some((key, values)) if is_plain(values) => annotations[key] = json!(values),
            Some((key, values)) => clauses.push(cel::has_value("annotations", key, values)),
            None => {}
        }
        rule["expression"] = cel::all(&clauses).into();
        let grace = self.grace_period.map(|it| it.max(Duration::seconds(1)).to_string());
        Some(tidy(json!({
            "scope": {"namespaces": self.namespace.as_slice(), "selector": selector, "annotations": annotations},
            "rules": [rule],
            "order": self.order.as_slice(),
            "maxPerRun": self.max_pods,
            "action": if self.evict { "Evict" } else { "Delete" },
            "gracePeriod": grace,
            "maxUnavailable": "100%",
            "allow": ["SystemCritical", "DaemonSet", "Ownerless", "LastReplica", "SchedulingGated"],
        })))
    }

    /// What the drop-in goes by. `None` if no pod can match.
    pub fn policy(&self) -> Result<Option<PodPolicy>, OptionsError> {
        let Some(mut spec) = self.spec() else { return Ok(None) };
        // The drop-in makes its own ticks.
        spec["schedule"] = "@hourly".into();
        let kind = Kind::ClusterPodPolicy;
        let object = json!({"apiVersion": API_VERSION, "kind": kind.as_str(), "metadata": {"name": "pod-reaper"}, "spec": spec});
        let checked = Checked::from_cluster(kind, object);
        checked.error().map_or_else(|| Ok(checked.pod_policy(&[])), |why| Err(OptionsError(why)))
    }
}
