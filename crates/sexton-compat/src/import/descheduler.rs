//! A DeschedulerPolicy: one policy for each plugin.

use std::collections::HashSet;

use serde_json::{Value, json};
use sexton_api::resource::{Kind, is_namespace};
use sexton_core::text::shorten;

use super::evictor::Evictor;
use super::plugins::{Effect, Plugin, either, seconds, words};
use super::workload::{self, Workload, text};
use super::{Importer, Role};
use crate::fields::{Fault, Fields};
use crate::selector::Selector;

pub(super) const V1ALPHA1: &str = "descheduler/v1alpha1";
pub(super) const V1ALPHA2: &str = "descheduler/v1alpha2";
const INTERVAL_FLAG: &str = "--descheduling-interval";
pub(super) const DRY_RUN: &str = "descheduler has --dry-run, so it removes nothing today";
const CAPS: [&str; 3] =
    ["maxNoOfPodsToEvictTotal", "maxNoOfPodsToEvictPerNamespace", "maxNoOfPodsToEvictPerNode"];

/// One plugin's policy, before what is common to all is added.
struct Draft {
    name: String,
    profile: String,
    spec: Value,
    effect: Effect,
    cap: Option<usize>,
}

/// Whether a plugin belongs under `balance`, and not under `deschedule`.
pub(super) fn balances(plugin: &str) -> bool {
    matches!(
        plugin,
        "RemoveDuplicates"
            | "RemovePodsViolatingTopologySpreadConstraint"
            | "LowNodeUtilization"
            | "HighNodeUtilization"
    )
}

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
        let version: String = policy.or_default("apiVersion")?;
        self.descheduler(policy, &version, common)
    }

    /// `common` has the fields that every policy gets.
    pub(super) fn descheduler(
        &mut self,
        mut policy: Fields,
        version: &str,
        mut common: Value,
    ) -> Result<(), Fault> {
        let profiles = match version {
            V1ALPHA1 => self.strategies(&mut policy)?,
            V1ALPHA2 => policy.or_default("profiles")?,
            _ => {
                return Err(format!(
                    "apiVersion: {:?} is neither {V1ALPHA1} nor {V1ALPHA2}",
                    shorten(version)
                ));
            }
        };
        let mut drafts = Vec::new();
        for (index, profile) in profiles.into_iter().enumerate() {
            drafts.extend(self.profile(Fields::new(profile, &format!("profiles[{index}]")))?);
        }
        let nodes = Selector::parse(&policy.or_default::<String>("nodeSelector")?)
            .map_err(|why| policy.fault("nodeSelector", why))?;
        common["gracePeriod"] =
            json!(policy.take::<u32>("gracePeriodSeconds")?.filter(|it| *it > 0).map(seconds));
        let caps: Vec<Option<usize>> =
            CAPS.iter().map(|key| policy.take(key)).collect::<Result<_, _>>()?;
        let cap = caps.into_iter().flatten().min();
        for key in ["metricsProviders", "metricsCollector", "kind", "apiVersion"] {
            policy.take::<Value>(key)?;
        }
        self.name_the_rest(
            &policy.rest(1),
            "since descheduler ignores them there, or Sexton has nothing like them",
        );
        if drafts.is_empty() {
            self.note("nothing comes of this policy");
            return Ok(());
        }
        self.warn("unlike descheduler, the policies also act in a cluster with one Ready node, and ignore its `evict` annotation");
        for Draft { name, spec, .. } in
            drafts.extract_if(.., |it| it.effect == Effect::EmptiesNodes && cap != Some(0))
        {
            let spec = json!({"selector": nodes, "underutilized": spec, "provider": {"cordon": {}}, "suspend": common["suspend"]});
            self.emit(Kind::NodePolicy, &name, spec)?;
        }
        if drafts.iter().any(|it| it.effect == Effect::Moves) {
            self.note("a pod is moved only if its replacement will land better, and one pod of a workload at a time. `maxUnavailable` changes the second");
        }
        if cap.is_some_and(|it| it < drafts.len()) {
            drafts = merge_moves(drafts);
        }
        self.emit_pod_policies(drafts, cap, &nodes, common)
    }

    fn emit_pod_policies(
        &mut self,
        drafts: Vec<Draft>,
        cap: Option<usize>,
        nodes: &Selector,
        mut common: Value,
    ) -> Result<(), Fault> {
        let count = drafts.len();
        if let Some(cap) = cap.filter(|_| count > 0) {
            self.warn(format!("the least of its caps, {cap}, is shared out among the policies as maxPerRun, for all nodes and namespaces together"));
        }
        if common["schedule"].is_null() && count > 0 {
            let is_capped = cap.is_some() || drafts.iter().any(|it| it.cap.is_some());
            common["schedule"] = json!(is_capped.then_some("@daily"));
            let instead = if is_capped {
                "the policies act once a day"
            } else {
                "pods go as soon as they are due"
            };
            self.warn(format!("how often descheduler runs is not known, so {instead}. Give its CronJob or Deployment too, or set `schedule`"));
        }
        for (index, Draft { name, mut spec, cap: own, .. }) in drafts.into_iter().enumerate() {
            let share = cap
                .map(|cap| cap / count + usize::from(index < cap % count))
                .into_iter()
                .chain(own)
                .min();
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

    fn profile(&mut self, mut profile: Fields) -> Result<Vec<Draft>, Fault> {
        let title = shorten(&profile.or_default::<String>("name")?);
        let configs: Vec<Value> = profile.or_default("pluginConfig")?;
        let args = |name: &str| {
            let mut args = configs.iter().find(|it| it["name"] == name)?["args"].clone();
            args.as_object_mut()
                .into_iter()
                .for_each(|it| it.retain(|key, _| key != "kind" && key != "apiVersion"));
            Some(Fields::new(args, &shorten(name)))
        };
        let mut evictor =
            self.evictor(args("DefaultEvictor").unwrap_or(Fields::new(Value::Null, "")))?;
        for point in ["filter", "preevictionfilter", "preEvictionFilter"] {
            let filters = words(&mut profile, &format!("plugins.{point}.enabled"))?;
            let others = filters.iter().filter(|it| *it != "DefaultEvictor");
            evictor.obstacles.extend(others.map(|it| format!("the filter {}", shorten(it))));
        }
        let [one_by_one, together] = [
            words(&mut profile, "plugins.deschedule.enabled")?,
            words(&mut profile, "plugins.balance.enabled")?,
        ];
        let misfiled = one_by_one
            .iter()
            .filter(|it| balances(it))
            .chain(together.iter().filter(|it| !balances(it)));
        for name in misfiled {
            self.warn(format!("descheduler runs no plugin of the profile {title} today, since it has no {} at that extension point", shorten(name)));
        }
        let enabled = [one_by_one, together].concat();
        let idle = configs
            .iter()
            .map(|it| text(&it["name"]))
            .filter(|it| it != "DefaultEvictor" && !enabled.contains(it));
        self.name_the_rest(
            &idle.collect::<Vec<_>>(),
            &format!("since the profile {title} does not enable them"),
        );
        let (mut drafts, mut seen) = (Vec::new(), HashSet::new());
        for name in enabled.iter().filter(|it| seen.insert(*it)) {
            match self.plugin(name, args(name), &evictor, &title)? {
                Ok(draft) => drafts.push(draft),
                Err(why) => {
                    self.warn(format!("{} of the profile {title} is left out{why}", shorten(name)))
                }
            }
        }
        self.name_the_rest(&profile.rest(3), "since Sexton has nothing like them");
        Ok(drafts)
    }

    /// The inner `Err` ends the sentence that says that it is left out.
    fn plugin(
        &mut self,
        name: &str,
        args: Option<Fields>,
        evictor: &Evictor,
        profile: &str,
    ) -> Result<Result<Draft, String>, Fault> {
        let read: fn(&mut Fields) -> Result<Plugin, Fault> = match name {
            "PodLifeTime" => Plugin::pod_life_time,
            "RemoveFailedPods" => Plugin::failed_pods,
            "RemovePodsHavingTooManyRestarts" => Plugin::too_many_restarts,
            "RemovePodsViolatingNodeAffinity" => Plugin::node_affinity,
            "RemovePodsViolatingNodeTaints" => Plugin::node_taints,
            "RemovePodsViolatingInterPodAntiAffinity" => |_| Ok(Plugin::anti_affinity()),
            "RemovePodsViolatingTopologySpreadConstraint" => Plugin::topology_spread,
            "RemoveDuplicates" => Plugin::duplicates,
            "LowNodeUtilization" => Plugin::low_utilization,
            "HighNodeUtilization" => Plugin::high_utilization,
            _ => return Ok(Err(": it is none of descheduler's own plugins".into())),
        };
        let Some(mut args) = args else {
            return Ok(Err(
                ": it has no pluginConfig, and descheduler then runs no plugin of that profile"
                    .into(),
            ));
        };
        let key = if name.ends_with("Utilization") { "evictableNamespaces" } else { "namespaces" };
        let [mut included, excluded] = either(&mut args, key)?;
        if key != "namespaces" && !included.is_empty() {
            return Err(args.fault(key, "descheduler refuses include here"));
        }
        // descheduler has no wildcards, and a scope has.
        let odd: Vec<_> =
            included.extract_if(.., |it| !is_namespace(it)).map(|it| shorten(&it)).collect();
        self.name_the_rest(&odd, "since no namespace has such a name");
        if included.is_empty() && !odd.is_empty() {
            return Ok(Err(": it includes no namespace, and so evicts nothing".into()));
        }
        let mut plugin = read(&mut args)?;
        let (effect, cap, changes) =
            (plugin.effect, plugin.cap, std::mem::take(&mut plugin.changes));
        let mut obstacles = [&evictor.obstacles[..], &plugin.obstacles].concat();
        // It wants room on another node, for any pod, which is more than NoRoom asks.
        obstacles.extend(
            (evictor.node_fit == Some(true) && effect == Effect::Removes).then(|| "nodeFit".into()),
        );
        let (rule, spec) = match effect {
            Effect::EmptiesNodes => ("underutilized".into(), plugin.rules[0].take()),
            _ => (
                text(&plugin.rules[0]["name"]),
                plugin.spec(evictor, [included, excluded], &mut args)?,
            ),
        };
        obstacles.extend(args.rest(2));
        if !obstacles.is_empty() {
            return Ok(Err(format!(
                ", since it would remove more without {}",
                obstacles.join(", ")
            )));
        }
        for change in changes {
            self.warn(format!("{name}: {change}"));
        }
        if cap.is_some() {
            self.warn(format!(
                "{name}: evictionLimits.node becomes maxPerRun, for all nodes together"
            ));
        }
        Ok(Ok(Draft {
            name: format!("descheduler-{profile}-{rule}"),
            profile: profile.into(),
            spec,
            effect,
            cap,
        }))
    }
}

/// Makes one policy of those that move pods and differ only in their rules, so that a small cap goes round.
fn merge_moves(drafts: Vec<Draft>) -> Vec<Draft> {
    let mut merged: Vec<Draft> = Vec::new();
    for draft in drafts {
        let is_alike = |it: &&mut Draft| {
            (it.effect, draft.effect) == (Effect::Moves, Effect::Moves)
                && (&it.profile, it.cap, &it.spec["scope"], &it.spec["allow"])
                    == (&draft.profile, draft.cap, &draft.spec["scope"], &draft.spec["allow"])
        };
        match merged.iter_mut().find(is_alike) {
            Some(first) => {
                first.name = format!("descheduler-{}-rebalance", first.profile);
                first.spec["rules"] = workload::items(&first.spec["rules"])
                    .chain(workload::items(&draft.spec["rules"]))
                    .cloned()
                    .collect();
            }
            None => merged.push(draft),
        }
    }
    merged
}
