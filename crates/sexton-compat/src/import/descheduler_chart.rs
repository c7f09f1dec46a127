//! The values of descheduler's chart, over the defaults of that chart's version.

use serde_json::{Value, json};
use sexton_core::text::shorten;

use super::descheduler::{DRY_RUN, V1ALPHA1, V1ALPHA2};
use super::workload::text;
use super::{Importer, helm};
use crate::fields::{Fault, Fields};

/// The chart's keys. Values with `kind` and none but these are taken for its own.
const KEYS: &str = "kind image imagePullSecrets resources ports securityContext podSecurityContext nameOverride \
    fullnameOverride namespaceOverride commonLabels schedule suspend startingDeadlineSeconds successfulJobsHistoryLimit \
    failedJobsHistoryLimit ttlSecondsAfterFinished activeDeadlineSeconds timeZone replicas leaderElection \
    podDisruptionBudget command cmdOptions priorityClassName nodeSelector affinity topologySpreadConstraints tolerations \
    rbac serviceAccount automountServiceAccountToken deploymentAnnotations cronJobAnnotations cronJobLabels jobAnnotations \
    jobLabels podAnnotations podLabels dnsConfig livenessProbe initContainers service serviceMonitor podSecurityPolicy";
const TELLING_KEYS: [&str; 3] =
    ["deschedulerPolicy", "deschedulerPolicyAPIVersion", "deschedulingInterval"];

/// The chart's minor version and its patch.
type Version = (u32, u32);
/// The last with five strategies, the last with seven, and the newest whose defaults are known.
const VERSIONS: [Version; 3] = [(24, 1), (29, 0), (36, 0)];

pub(super) fn are_its_values(values: &Value) -> bool {
    let mut keys = values.as_object().into_iter().flatten().map(|it| it.0.as_str());
    let has_a_kind = values["kind"] == "Deployment" || values["kind"] == "CronJob";
    TELLING_KEYS.iter().any(|it| values.get(it).is_some())
        || text(&values["image"]["repository"]).ends_with("/descheduler")
        || has_a_kind && keys.all(|key| KEYS.split(' ').any(|it| it == key))
}

/// `None` for a range that is not within one minor version.
fn version(text: &str) -> Option<Version> {
    let mut parts = text
        .trim_start_matches(['v', '~', '^', '=', ' '])
        .strip_prefix("0.")?
        .split(['.', '-', '+']);
    let minor = parts.next()?.parse().ok()?;
    let patch =
        parts.next().and_then(|it| it.parse().ok()).filter(|_| !text.starts_with(['~', '^']));
    (!text.contains([' ', '|', ','])).then_some((minor, patch.unwrap_or(u32::MAX)))
}

fn default_policy(version: Version) -> Value {
    let each = |it| json!({"cpu": it, "memory": it, "pods": it});
    let usage = json!({"thresholds": each(20), "targetThresholds": each(50)});
    let affinity = json!({"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]});
    let restarts = json!({"podRestartThreshold": 100, "includingInitContainers": true});
    // Each with its arguments, the key that held those in v1alpha1, and the first version that has it.
    let plugins = [
        ("RemovePodsHavingTooManyRestarts", restarts, Some("podsHavingTooManyRestarts"), 25),
        ("RemovePodsViolatingNodeTaints", json!({}), None, 0),
        ("RemovePodsViolatingNodeAffinity", affinity, None, 0),
        ("RemovePodsViolatingInterPodAntiAffinity", json!({}), None, 0),
        ("RemoveDuplicates", json!({}), None, 0),
        ("RemovePodsViolatingTopologySpreadConstraint", json!({}), None, 25),
        ("LowNodeUtilization", usage, Some("nodeResourceUtilizationThresholds"), 0),
    ];
    if version.0 <= VERSIONS[1].0 {
        let strategies = plugins.iter().filter(|it| it.3 <= version.0).map(|(name, args, key, _)| {
            (*name, json!({"enabled": true, "params": key.map_or(args.clone(), |key| json!({key: args}))}))
        });
        return json!({"strategies": strategies.collect::<Value>()});
    }
    let evictor = json!({"name": "DefaultEvictor", "args": {"evictLocalStoragePods": true, "ignorePvcPods": true}});
    let configs =
        plugins.iter().map(|(name, args, ..)| json!({"name": name, "args": args})).chain([evictor]);
    let names = plugins.each_ref().map(|it| it.0);
    let enabled =
        json!({"deschedule": {"enabled": names[..4]}, "balance": {"enabled": names[4..]}});
    json!({"profiles": [{"name": "default", "pluginConfig": configs.collect::<Value>(), "plugins": enabled}]})
}

impl Importer<'_> {
    /// Where nothing says, values of the older format get the fewest defaults that they can have had.
    fn chart_version(&mut self, policy: &Value, api_version: Option<&str>) -> Version {
        let written = self.current.chart.as_ref().map(|it| it.version.as_str()).unwrap_or_default();
        if let Some(known) = version(written) {
            return known;
        }
        let has = |key| policy.get(key).is_some();
        let guess = match api_version {
            Some(V1ALPHA1) => VERSIONS[1],
            None if has("strategies") && !has("profiles") => VERSIONS[0],
            _ => VERSIONS[2],
        };
        let guess = version(&text(&self.current.value["image"]["tag"])).unwrap_or(guess);
        if !has("profiles") {
            let why = if written.is_empty() {
                "is not given".into()
            } else {
                format!("is the range {}", shorten(written))
            };
            self.warn(format!("the version of descheduler's chart {why}, so these values are laid over the default policy of 0.{}", guess.0));
        }
        guess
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
        if is_stopped {
            self.note("descheduler is suspended, and so is what comes of it");
        }
        let api_version = values.take::<String>("deschedulerPolicyAPIVersion")?;
        let own = values.take("deschedulerPolicy")?.map_or(json!({}), Value::Object);
        if self.current.value.get("deschedulerPolicy") == Some(&Value::Null) {
            return Err("deschedulerPolicy: with no value it takes the chart's policy away; import the ConfigMap that descheduler reads".into());
        }
        if own.to_string().contains("{{ ") || own.to_string().contains("{{-") {
            return Err("deschedulerPolicy: it has a template; import the ConfigMap that `helm template` prints".into());
        }
        let version = self.chart_version(&own, api_version.as_deref());
        let is_old = version.0 <= VERSIONS[1].0;
        let api_version = api_version.unwrap_or(if is_old { V1ALPHA1 } else { V1ALPHA2 }.into());
        let mut policy =
            if is_old == (api_version == V1ALPHA1) { default_policy(version) } else { json!({}) };
        if own.get("profiles").is_none() && policy.get("profiles").is_some() {
            if version == (30, 0) {
                return Err("descheduler cannot load the default profile of the chart 0.30.0, so it evicts nothing".into());
            }
            self.note("the values have no `profiles`, so the chart's default profile runs, with seven plugins");
        }
        let inherited =
            policy["strategies"].as_object().into_iter().flatten().map(|it| it.0.as_str());
        let inherited: Vec<_> =
            inherited.filter(|it| own["strategies"].get(it).is_none()).collect();
        if !inherited.is_empty() && own.get("strategies") != Some(&Value::Null) {
            self.note(format!("the chart's defaults add {}", inherited.join(", ")));
        }
        helm::merge(&mut policy, own);
        self.name_the_rest(&values.rest(1), "since they are about descheduler's own pods");
        self.descheduler(Fields::new(policy, "deschedulerPolicy"), &api_version, common)
    }
}
