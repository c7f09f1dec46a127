//! descheduler's older format, v1alpha1: each strategy as the profile that it comes to.

use serde_json::{Map, Value, json};
use sexton_core::text::shorten;

use super::Importer;
use super::plugins::words;
use crate::fields::{Fault, Fields};

/// These were for the whole policy.
const OF_THE_EVICTOR: [&str; 5] = [
    "evictFailedBarePods",
    "evictLocalStoragePods",
    "evictSystemCriticalPods",
    "evictDaemonSetPods",
    "ignorePvcPods",
];

/// The key under `params` that holds a strategy's arguments, and those that stand beside it.
fn layout(strategy: &str) -> (&'static str, &'static [&'static str]) {
    match strategy {
        "PodLifeTime" => ("podLifeTime", &["labelSelector"]),
        "RemoveFailedPods" => ("failedPods", &["labelSelector"]),
        "RemovePodsHavingTooManyRestarts" => ("podsHavingTooManyRestarts", &["labelSelector"]),
        "RemoveDuplicates" => ("removeDuplicates", &[]),
        "LowNodeUtilization" | "HighNodeUtilization" => ("nodeResourceUtilizationThresholds", &[]),
        "RemovePodsViolatingNodeAffinity" => ("", &["labelSelector", "nodeAffinityType"]),
        "RemovePodsViolatingNodeTaints" => {
            ("", &["labelSelector", "includePreferNoSchedule", "excludedTaints", "includedTaints"])
        }
        _ => ("", &["labelSelector"]),
    }
}

impl Importer<'_> {
    pub(super) fn strategies(&mut self, policy: &mut Fields) -> Result<Vec<Value>, Fault> {
        let mut shared = json!({});
        for key in OF_THE_EVICTOR {
            shared[key] = json!(policy.take::<bool>(key)?);
        }
        let mut profiles = Vec::new();
        for (name, strategy) in policy.or_default::<Map<String, Value>>("strategies")? {
            let mut strategy = Fields::new(strategy, &format!("strategies.{}", shorten(&name)));
            if !strategy.or_default::<bool>("enabled")? {
                continue;
            }
            let (mut params, mut evictor, (wrapper, beside)) =
                (strategy.part("params")?, shared.clone(), layout(&name));
            let mut args = Value::Object(if wrapper.is_empty() {
                Map::new()
            } else {
                params.or_default(wrapper)?
            });
            for key in beside {
                args[key] = params.or_default(key)?;
            }
            args[if name.ends_with("Utilization") {
                "evictableNamespaces"
            } else {
                "namespaces"
            }] = params.or_default("namespaces")?;
            if name == "RemovePodsViolatingTopologySpreadConstraint"
                && params.or_default("includeSoftConstraints")?
            {
                args["constraints"] = json!(["DoNotSchedule", "ScheduleAnyway"]);
            }
            if name == "PodLifeTime" {
                let mut own = Fields::new(args.clone(), wrapper);
                (args["states"], args["podStatusPhases"]) = (
                    json!(
                        [words(&mut own, "podStatusPhases")?, words(&mut own, "states")?].concat()
                    ),
                    Value::Null,
                );
            }
            let (value, class) = (
                params.take::<i64>("thresholdPriority")?,
                params.take::<String>("thresholdPriorityClassName")?,
            );
            evictor["priorityThreshold"] = json!({"value": value, "name": class});
            evictor["nodeFit"] =
                json!(params.take::<bool>("nodeFit")?.filter(|_| name != "PodLifeTime"));
            strategy.take::<Value>("weight")?;
            self.name_the_rest(
                &[strategy.rest(1), params.rest(1)].concat(),
                "since descheduler ignores them there",
            );
            let configs =
                json!([{"name": "DefaultEvictor", "args": evictor}, {"name": name, "args": args}]);
            let point = if super::descheduler::balances(&name) { "balance" } else { "deschedule" };
            profiles.push(json!({"name": "default", "pluginConfig": configs, "plugins": {point: {"enabled": [name]}}}));
        }
        Ok(profiles)
    }
}
