//! pod-reaper's containers and Helm values: one ClusterPodPolicy for each reaper.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sexton_api::resource::Kind;
use sexton_core::text::shorten;
use sexton_core::time::Duration;

use super::workload::{self, Workload, items, text};
use super::{Importer, cron};
use crate::fields::{Fault, Fields};
use crate::reaper::{Cycles, Environment, Rules, Settings};

/// The chart's.
const DEFAULT_TAG: &str = "2.8.0";
/// With [`Rules::TELLING`], all that bear on what is removed. Each has the minor release of version 2 that brought it.
const VARIABLES: [(&str, u32); 18] = [
    ("NAMESPACE", 0),
    ("SCHEDULE", 0),
    ("RUN_DURATION", 0),
    ("GRACE_PERIOD", 0),
    ("DRY_RUN", 0),
    ("MAX_DURATION", 0),
    ("EXCLUDE_LABEL_KEY", 0),
    ("EXCLUDE_LABEL_VALUES", 0),
    ("REQUIRE_LABEL_KEY", 0),
    ("REQUIRE_LABEL_VALUES", 0),
    ("REQUIRE_ANNOTATION_KEY", 0),
    ("REQUIRE_ANNOTATION_VALUES", 0),
    ("EVICT", 10),
    ("MAX_PODS", 11),
    ("POD_SORTING_STRATEGY", 12),
    ("POD_STATUS_PHASES", 14),
    ("POD_PHASE_STATUSES", u32::MAX),
    ("MAX_POD_STATUS_DURATION", u32::MAX),
];

fn is_known(name: &str) -> bool {
    Rules::TELLING.contains(&name) || VARIABLES.iter().any(|(known, _)| *known == name)
}

pub(super) fn is_one(container: &Value) -> bool {
    workload::image(container).0 == "pod-reaper"
        || workload::words(container)
            .next()
            .is_some_and(|it| it.rsplit('/').next() == Some("pod-reaper"))
        || items(&container["env"]).any(|it| Rules::TELLING.iter().any(|name| it["name"] == *name))
}

/// What pod-reaper itself would not start with, although the drop-in does. `minor` is its release.
fn beyond_pod_reaper(environment: &Environment, minor: u32) -> Option<String> {
    let has_days = |text: &str| text.contains(['d', 'w']);
    let odd = environment.iter().find(|(name, text)| match name.as_str() {
        "MAX_DURATION" | "MAX_UNREADY" | "RUN_DURATION" | "GRACE_PERIOD" => has_days(text),
        "SCHEDULE" => {
            let zone = text.split_once("TZ=").and_then(|(_, rest)| rest.split_whitespace().next());
            text.split_once("@every").is_some_and(|(_, it)| has_days(it))
                || zone.is_some_and(|it| !["UTC", "Local"].contains(&it))
        }
        _ => false,
    });
    let is_a_rule = |name: &&str| *name != "POD_STATUS_PHASES" || minor >= 14;
    let has_a_rule = Rules::TELLING
        .into_iter()
        .filter(is_a_rule)
        .chain(["MAX_DURATION"])
        .any(|it| environment.contains_key(it));
    odd.map(|(name, _)| format!("that {name}"))
        .or((!has_a_rule).then(|| "no rule that it reads".into()))
}

struct Reaper<'a> {
    name: String,
    environment: Environment,
    tag: &'a str,
    /// Its image, if only its variables suggest that it is a reaper.
    stranger: Option<String>,
    workload: Option<Workload<'a>>,
}

impl Importer<'_> {
    pub(super) fn reaper_workload(&mut self) -> Result<(), Fault> {
        let Some(workload) = Workload::of(self.current) else { return Ok(()) };
        let containers: Vec<_> = workload.containers().filter(|it| is_one(it)).collect();
        for container in &containers {
            let own = (containers.len() > 1).then(|| format!("-{}", text(&container["name"])));
            let name =
                Some(self.current.name()).filter(|it| !it.is_empty()).unwrap_or("pod-reaper");
            let has_a_namesake = self.all.iter().any(|it| {
                it.name() == name
                    && it.kind() == self.current.kind()
                    && it.namespace() != self.current.namespace()
            });
            let place =
                self.current.namespace().filter(|_| has_a_namesake).map(|it| format!("{it}-"));
            let name = format!("{}{name}{}", place.unwrap_or_default(), own.unwrap_or_default());
            let others =
                items(&container["env"]).map(|it| text(&it["name"])).filter(|it| !is_known(it));
            self.name_the_rest(
                &others.collect::<Vec<_>>(),
                &format!("since they do not bear on what {name} removes"),
            );
            match workload.environment(container, is_known, self.all) {
                Ok(environment) => {
                    let (image, tag) = workload::image(container);
                    let is_named =
                        workload::words(container).chain([image]).any(|it| it.contains("reaper"));
                    let stranger = (!is_named).then(|| shorten(&text(&container["image"])));
                    self.reaper(&Reaper {
                        name,
                        environment,
                        tag,
                        stranger,
                        workload: Some(workload),
                    })?;
                }
                Err(why) => self.warn(format!("{name} is left out: {why}")),
            }
        }
        Ok(())
    }

    pub(super) fn reaper_values(&mut self) -> Result<(), Fault> {
        let mut values = Fields::new(self.current.value.clone(), "");
        let tag = values.take("image.tag")?.map_or(DEFAULT_TAG.into(), |it| text(&it));
        let reapers: BTreeMap<String, Option<BTreeMap<String, Value>>> =
            values.or_default("reapers")?;
        self.name_the_rest(&values.rest(1), "since they are about pod-reaper's own pods");
        if reapers.is_empty() {
            self.note("`reapers` is empty, so these values remove nothing");
        }
        for (name, variables) in reapers {
            // The chart leaves out what is empty, zero or false.
            let is_set = |value: &Value| {
                !(text(value).is_empty() || *value == false || value.as_f64() == Some(0.0))
            };
            let set = variables.into_iter().flatten().filter(|(_, value)| is_set(value));
            let environment: Environment =
                set.map(|(key, value)| (key.to_uppercase(), text(&value))).collect();
            let (name, others) =
                (format!("pod-reaper-{name}"), environment.keys().filter(|it| !is_known(it)));
            self.name_the_rest(
                &others.cloned().collect::<Vec<_>>(),
                &format!("since they do not bear on what {name} removes"),
            );
            self.reaper(&Reaper { name, environment, tag: &tag, stranger: None, workload: None })?;
        }
        Ok(())
    }

    fn reaper(
        &mut self,
        Reaper { name, environment, tag, stranger, workload }: &Reaper<'_>,
    ) -> Result<(), Fault> {
        let broken = |why: &dyn std::fmt::Display| format!("{name} would not start: {why}");
        let mut settings = Settings::read(environment).map_err(|why| broken(&why))?;
        let cycles = settings.cycles().map_err(|why| broken(&format!("SCHEDULE: {why}")))?;
        if cron::is_sextons_alone(&settings.schedule) {
            return Err(broken(&"SCHEDULE has the weekday 7, or a range that wraps"));
        }
        let minor = tag
            .trim_start_matches('v')
            .strip_prefix("2.")
            .and_then(|it| it.split('.').next()?.parse::<u32>().ok());
        settings.rules.sees_init_containers = minor.is_none_or(|it| it >= 13);
        let unread = VARIABLES
            .iter()
            .filter(|(it, since)| environment.contains_key(*it) && minor.unwrap_or(14) < *since);
        for (variable, _) in unread {
            self.note(format!(
                "{name}: its release of pod-reaper ignores {variable}, and the policy heeds it"
            ));
        }
        for warning in settings.rules.warnings() {
            self.warn(format!("{name}: {warning}"));
        }
        if let Some(deadline) = workload.and_then(Workload::deadline) {
            let own = Some(settings.run_duration).filter(|it| *it != Duration::ZERO);
            settings.run_duration = own.map_or(deadline, |own| own.min(deadline));
        }
        let (ends, mut schedule) =
            (settings.run_duration != Duration::ZERO, settings.schedule.clone());
        let mut has_a_cycle = settings.run_duration >= Duration::ZERO;
        if let Cycles::Every(interval) = cycles {
            has_a_cycle &= !ends || interval <= settings.run_duration;
            schedule = format!("@every {interval}");
        }
        let Some(mut spec) = settings.spec().filter(|_| has_a_cycle) else {
            self.warn(format!("{name} is left out: it can remove no pod"));
            return Ok(());
        };
        spec["schedule"] = schedule.into();
        if let Some((schedule, zone)) = workload.and_then(Workload::schedule).filter(|_| ends) {
            (spec["schedule"], spec["timeZone"]) = (schedule.into(), json!(zone));
            self.warn(format!("{name}: the policy has one cycle for each run of the CronJob, whatever SCHEDULE and RUN_DURATION say"));
        } else if ends && !workload.is_none_or(Workload::goes_on) {
            self.warn(format!("{name}: RUN_DURATION is not carried over. The policy does not stop by itself: use it with `sexton run --once --ignore-schedule -f`, and do not apply it"));
        } else if workload.and_then(Workload::schedule).is_some() {
            self.warn(format!(
                "{name}: the CronJob's schedule is not carried over, since its first run never ends"
            ));
        } else if ends {
            self.note(format!(
                "{name}: RUN_DURATION is not carried over, since its pod is started again anyway"
            ));
        }
        if settings.dry_run {
            self.warn(format!("{name}: it has DRY_RUN, so it removes nothing today"));
        }
        if settings.grace_period == Some(Duration::ZERO) {
            self.warn(format!(
                "{name}: a GRACE_PERIOD of zero is a force delete, and the policy has 1s instead"
            ));
        }
        let doubt =
            stranger.as_ref().map(|image| format!("its image, {image}, may be another program"));
        let beyond = beyond_pod_reaper(environment, minor.unwrap_or(14));
        if let Some(why) =
            doubt.or(beyond.map(|it| format!("pod-reaper itself would not start with {it}")))
        {
            self.warn(format!("{name} is suspended: {why}"));
            spec["suspend"] = true.into();
        }
        self.follow_if_stopped(*workload, &mut spec);
        self.emit(Kind::ClusterPodPolicy, name, spec)
    }

    pub(super) fn follow_if_stopped(&mut self, workload: Option<Workload<'_>>, spec: &mut Value) {
        if let Some(Workload { document, .. }) = workload.filter(|it| it.is_stopped()) {
            self.note(format!(
                "the {} {} is not running, so what comes of it is suspended",
                document.kind(),
                document.name()
            ));
            spec["suspend"] = true.into();
        }
    }
}
