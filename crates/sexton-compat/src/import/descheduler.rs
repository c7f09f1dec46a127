//! A DeschedulerPolicy: one ClusterPodPolicy for each plugin that removes pods for their own state.

use serde_json::{Value, json};
use sexton_api::resource::{Kind, is_namespace};
use sexton_core::text::shorten;

use super::plugins::{Plugin, either, seconds, words};
use super::workload::{self, Workload, text};
use super::{Importer, Role};
use crate::fields::{Fault, Fields};
use crate::selector::Selector;

const VERSION: &str = "descheduler/v1alpha2";
const INTERVAL_FLAG: &str = "--descheduling-interval";
const DRY_RUN: &str = "descheduler has --dry-run, so it removes nothing today";
const CAPS: [&str; 3] =
    ["maxNoOfPodsToEvictTotal", "maxNoOfPodsToEvictPerNamespace", "maxNoOfPodsToEvictPerNode"];

pub(super) fn container(workload: Workload<'_>) -> Option<&Value> {
    workload.containers().find(|it| workload::image(it).0 == "descheduler")
}

impl Importer<'_> {
    pub(super) fn descheduler_policy(&mut self) -> Result<(), Fault> {
        let workloads = self.having(|role| role == Role::Context).filter_map(Workload::of);
        let mut workloads: Vec<_> = workloads.filter_map(|it| Some((it, container(it)?))).collect();
        let (mut common, holder) = (json!({}), &self.current.holder);
        if !(holder.is_null() || workloads.is_empty()) {
            workloads.retain(|(it, _)| it.mounts(holder));
            if workloads.is_empty() {
                self.warn("no descheduler mounts this ConfigMap, so what comes of it is suspended");
                common["suspend"] = true.into();
            }
        }
        let is_dry = |word: &str| ["--dry-run", "--dry-run=true"].contains(&word);
        if workloads.iter().any(|(_, container)| workload::words(container).any(is_dry)) {
            self.warn(DRY_RUN);
        }
        workloads.sort_by_key(|(it, _)| it.is_stopped());
        if let Some(&(workload, container)) = workloads.first() {
            let words: Vec<_> = workload::words(container).flat_map(|it| it.split('=')).collect();
            let interval = words
                .windows(2)
                .find(|it| it[0] == INTERVAL_FLAG)
                .map(|it| format!("@every {}", it[1]));
            let (schedule, zone) = workload.schedule().unzip();
            common = json!({"schedule": schedule.map(Into::into).or(interval), "timeZone": zone});
            self.follow_if_stopped(Some(workload), &mut common);
        }
        let mut policy = Fields::new(self.current.value.clone(), "");
        policy.take::<Value>("kind")?;
        let version = policy.or_default("apiVersion")?;
        self.descheduler(policy, &version, common)
    }

    pub(super) fn descheduler_values(&mut self) -> Result<(), Fault> {
        let mut values = Fields::new(self.current.value.clone(), "");
        let (schedule, interval) =
            (values.take::<String>("schedule")?, values.take::<String>("deschedulingInterval")?);
        let zone = values.take::<String>("timeZone")?;
        let mut common = match values.take::<String>("kind")?.as_deref() {
            Some("Deployment") => {
                json!({"schedule": format!("@every {}", interval.as_deref().unwrap_or("5m"))})
            }
            _ => {
                json!({"schedule": schedule.as_deref().unwrap_or("*/2 * * * *"), "timeZone": zone})
            }
        };
        let is_stopped =
            values.or_default::<bool>("suspend")? | (values.take::<u32>("replicas")? == Some(0));
        common["suspend"] = json!(is_stopped.then_some(true));
        // The chart turns a key with no value into a bare flag.
        if self.current.value["cmdOptions"].get("dry-run").is_some_and(|it| text(it) != "false") {
            self.warn(DRY_RUN);
        }
        if common["suspend"] == true {
            self.note("descheduler is suspended, and so is what comes of it");
        }
        let version = values.take("deschedulerPolicyAPIVersion")?.unwrap_or(VERSION.to_owned());
        let policy = values.part("deschedulerPolicy")?;
        self.name_the_rest(&values.rest(1), "since they are about descheduler's own pods");
        self.descheduler(policy, &version, common)
    }

    /// `common` has the fields that every policy gets.
    fn descheduler(
        &mut self,
        mut policy: Fields,
        version: &String,
        mut common: Value,
    ) -> Result<(), Fault> {
        if version != VERSION {
            return Err(format!(
                "apiVersion: only {VERSION} is read, and this is {:?}",
                shorten(version)
            ));
        }
        let mut specs = Vec::new();
        for (index, profile) in policy.or_default::<Vec<Value>>("profiles")?.into_iter().enumerate()
        {
            specs.extend(self.profile(Fields::new(profile, &format!("profiles[{index}]")))?);
        }
        let nodes = Selector::parse(&policy.or_default::<String>("nodeSelector")?)
            .map_err(|why| policy.fault("nodeSelector", why))?;
        common["gracePeriod"] =
            json!(policy.take::<u32>("gracePeriodSeconds")?.filter(|it| *it > 0).map(seconds));
        let caps: Vec<Option<usize>> =
            CAPS.iter().map(|key| policy.take(key)).collect::<Result<_, _>>()?;
        let cap = caps.into_iter().flatten().min();
        self.name_the_rest(&policy.rest(1), "since Sexton has nothing like them");
        if specs.is_empty() {
            self.note("nothing comes of this policy");
            return Ok(());
        }
        self.warn("unlike descheduler, the policies also act in a cluster with one Ready node, and ignore its `evict` annotation");
        if let Some(cap) = cap {
            self.warn(format!("the least of its caps, {cap}, is shared out among the policies as maxPerRun, for all nodes and namespaces together"));
        }
        if common["schedule"].is_null() {
            common["schedule"] = json!(cap.map(|_| "@daily"));
            let instead = if cap.is_some() {
                "the policies act once a day"
            } else {
                "pods go as soon as they are due"
            };
            self.warn(format!("how often descheduler runs is not known, so {instead}. Give its CronJob or Deployment too, or set `schedule`"));
        }
        let count = specs.len();
        for (index, (name, mut spec)) in specs.into_iter().enumerate() {
            let share = cap.map(|cap| cap / count + usize::from(index < cap % count));
            if share == Some(0) {
                self.warn(format!("{name} is left out: none of the cap is left for it"));
                continue;
            }
            (spec["scope"]["nodeSelector"], spec["maxPerRun"]) = (json!(nodes), json!(share));
            for (key, value) in common.as_object().into_iter().flatten() {
                spec[key] = value.clone();
            }
            self.emit(Kind::ClusterPodPolicy, &name, spec)?;
        }
        Ok(())
    }

    /// The name and the spec of each policy.
    fn profile(&mut self, mut profile: Fields) -> Result<Vec<(String, Value)>, Fault> {
        let title = shorten(&profile.or_default::<String>("name")?);
        let configs: Vec<Value> = profile.or_default("pluginConfig")?;
        let args = |name: &str| {
            let config = configs.iter().find(|it| it["name"] == name);
            Fields::new(config.map(|it| it["args"].clone()).unwrap_or_default(), name)
        };
        let mut evictor = self.evictor(args("DefaultEvictor"))?;
        for point in ["filter", "preevictionfilter", "preEvictionFilter"] {
            let filters = words(&mut profile, &format!("plugins.{point}.enabled"))?;
            evictor.obstacles.extend(
                filters
                    .iter()
                    .filter(|it| *it != "DefaultEvictor")
                    .map(|it| format!("the filter {}", shorten(it))),
            );
        }
        let enabled = words(&mut profile, "plugins.deschedule.enabled")?;
        let (mut specs, mut others) = (Vec::new(), words(&mut profile, "plugins.balance.enabled")?);
        let idle = configs
            .iter()
            .map(|it| text(&it["name"]))
            .filter(|it| it != "DefaultEvictor" && !enabled.contains(it) && !others.contains(it));
        self.name_the_rest(
            &idle.collect::<Vec<_>>(),
            &format!("since the profile {title} does not enable them"),
        );
        for name in enabled {
            let read = match name.as_str() {
                "PodLifeTime" => Plugin::pod_life_time,
                "RemoveFailedPods" => Plugin::failed_pods,
                "RemovePodsHavingTooManyRestarts" => Plugin::too_many_restarts,
                _ => {
                    others.push(name);
                    continue;
                }
            };
            let mut args = args(&name);
            let [mut included, excluded] = either(&mut args, "namespaces")?;
            // descheduler has no wildcards, and a scope has.
            let odd: Vec<_> =
                included.extract_if(.., |it| !is_namespace(it)).map(|it| shorten(&it)).collect();
            self.name_the_rest(&odd, "since no namespace has such a name");
            let has_no_config = configs.iter().all(|it| it["name"] != name);
            if has_no_config || included.is_empty() && !odd.is_empty() {
                let why = if has_no_config {
                    "it has no pluginConfig"
                } else {
                    "it includes no namespace"
                };
                self.warn(format!(
                    "{name} of the profile {title} is left out: {why}, and so evicts nothing"
                ));
                continue;
            }
            let with_init = args.or_default("includingInitContainers")?;
            if args.or_default("includingEphemeralContainers")? {
                self.warn(format!("{name}.includingEphemeralContainers is not carried over: their states are not looked at"));
            }
            let plugin = read(&mut args, with_init)?;
            let (mut obstacles, rule) =
                ([&evictor.obstacles[..], &plugin.obstacles].concat(), text(&plugin.rule["name"]));
            let spec = plugin.spec(&evictor, [included, excluded], &mut args)?;
            obstacles.extend(args.rest(2));
            if obstacles.is_empty() {
                specs.push((format!("descheduler-{title}-{rule}"), spec));
            } else {
                self.warn(format!("{name} of the profile {title} is left out, since it would remove more without {}", obstacles.join(", ")));
            }
        }
        others.extend(profile.rest(3));
        self.name_the_rest(&others, "since Sexton has nothing like them");
        Ok(specs)
    }
}
