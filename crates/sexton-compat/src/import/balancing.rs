//! descheduler's plugins that go by where pods are, each as the rules that its arguments come to.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sexton_core::text::shorten;

use super::plugins::{Effect, Plugin, words};
use crate::fields::{Fault, Fields};

/// Percentages, by resource.
type Thresholds = BTreeMap<String, f64>;

fn misplaced(name: &str, kinds: &[&str]) -> Plugin {
    Plugin {
        rules: vec![json!({"name": name, "misplaced": kinds})],
        effect: Effect::Moves,
        ..Plugin::default()
    }
}

/// What each entry of a list comes to.
fn kinds(
    args: &mut Fields,
    key: &str,
    known: [(&str, &'static str); 2],
) -> Result<Vec<&'static str>, Fault> {
    let of = |word: &String| {
        let kind = known.iter().find(|it| it.0 == word).map(|it| it.1);
        kind.ok_or_else(|| {
            format!("{:?} is neither {} nor {}", shorten(word), known[0].0, known[1].0)
        })
    };
    words(args, key)?.iter().map(of).collect::<Result<_, _>>().map_err(|why| args.fault(key, why))
}

fn thresholds(args: &mut Fields, key: &str) -> Result<Thresholds, Fault> {
    let all: Thresholds = args.or_default(key)?;
    if all.is_empty() || all.values().any(|it| !(0.0..=100.0).contains(it)) {
        return Err(args.fault(key, "descheduler needs a resource, and percentages from 0 to 100"));
    }
    Ok(all)
}

fn list(thresholds: &Thresholds) -> String {
    thresholds
        .iter()
        .map(|(name, it)| format!("{} {it}%", shorten(name)))
        .collect::<Vec<_>>()
        .join(", ")
}

fn number_of_nodes(args: &mut Fields) -> Result<Option<String>, Fault> {
    let count = args.take::<u32>("numberOfNodes")?.filter(|it| *it > 0);
    Ok(count.map(|it| {
        format!("numberOfNodes is not carried over: it acts with {it} underused nodes or fewer too")
    }))
}

impl Plugin {
    pub(super) fn node_affinity(args: &mut Fields) -> Result<Self, Fault> {
        let known = [
            ("requiredDuringSchedulingIgnoredDuringExecution", "NodeAffinity"),
            ("preferredDuringSchedulingIgnoredDuringExecution", "PreferredNodeAffinity"),
        ];
        let kinds = kinds(args, "nodeAffinityType", known)?;
        if kinds.is_empty() {
            return Err(args.fault("nodeAffinityType", "descheduler needs it"));
        }
        let change = kinds
            .contains(&"NodeAffinity")
            .then(|| "a nodeSelector counts too, where the pod has no required affinity".into());
        Ok(Self { changes: change.into_iter().collect(), ..misplaced("node-affinity", &kinds) })
    }

    pub(super) fn node_taints(args: &mut Fields) -> Result<Self, Fault> {
        let mut plugin = misplaced("taints", &["Taints"]);
        plugin.rules[0]["taints"] = json!({
            "include": words(args, "includedTaints")?,
            "exclude": words(args, "excludedTaints")?,
            "preferNoSchedule": args.take::<bool>("includePreferNoSchedule")?.filter(|it| *it),
        });
        plugin.changes.push("it leaves a cordoned node's pods, for `sexton drain` to move".into());
        Ok(Self { may_leave_pending: true, ..plugin })
    }

    pub(super) fn anti_affinity() -> Self {
        Self { may_leave_pending: true, ..misplaced("anti-affinity", &["AntiAffinity"]) }
    }

    pub(super) fn topology_spread(args: &mut Fields) -> Result<Self, Fault> {
        let kinds = kinds(
            args,
            "constraints",
            [("DoNotSchedule", "Spread"), ("ScheduleAnyway", "SoftSpread")],
        )?;
        let may_leave_pending = args.take("topologyBalanceNodeFit")? == Some(false);
        let changes = vec![
            "it counts every pod, as the scheduler does, and not only those that it may evict"
                .into(),
        ];
        Ok(Self {
            may_leave_pending,
            changes,
            ..misplaced("spread", if kinds.is_empty() { &["Spread"] } else { &kinds })
        })
    }

    pub(super) fn duplicates(args: &mut Fields) -> Result<Self, Fault> {
        Ok(Self {
            exclude_owner_kinds: words(args, "excludeOwnerKinds")?,
            ..misplaced("duplicates", &["Duplicates"])
        })
    }

    pub(super) fn low_utilization(args: &mut Fields) -> Result<Self, Fault> {
        let (low, high) = (thresholds(args, "thresholds")?, thresholds(args, "targetThresholds")?);
        let is_relative: bool = args.or_default("useDeviationThresholds")?;
        if !low.keys().eq(high.keys())
            || !is_relative && low.values().zip(high.values()).any(|(low, high)| low > high)
        {
            return Err(args.fault(
                "thresholds",
                "descheduler needs the resources of targetThresholds, and none higher",
            ));
        }
        let source = args.or_default::<String>("metricsUtilization.source")?;
        let reads_metrics = args.or_default::<bool>("metricsUtilization.metricsServer")?
            || source == "KubernetesMetrics";
        let mut plugin = Self {
            effect: Effect::Moves,
            cap: args.take("evictionLimits.node")?,
            ..Self::default()
        };
        if !source.is_empty() && !reads_metrics {
            args.take::<Value>("metricsUtilization")?;
            plugin.obstacles.push(format!("its metrics from {}", shorten(&source)));
        }
        // The metrics API has no more than these two.
        let (measured, counted): (Vec<_>, Vec<_>) =
            high.iter().partition(|it| reads_metrics && matches!(it.0.as_str(), "cpu" | "memory"));
        let name_of_the_counted = if measured.is_empty() { "usage" } else { "usage-requested" };
        for (name, limits, source) in
            [("usage", measured, Some("Metrics")), (name_of_the_counted, counted, None)]
        {
            let limits: Value = limits
                .into_iter()
                .map(|(name, it)| (name, format!("{}%", it.ceil().max(1.0))))
                .collect();
            let rule = json!({"name": name, "nodeUsage": {if is_relative { "aboveMean" } else { "above" }: limits, "source": source}});
            plugin.rules.extend((limits != json!({})).then_some(rule));
        }
        plugin.changes.push(format!(
            "thresholds ({}) is not carried over: a pod moves to any node that stays within targetThresholds, and not only while one is underused",
            list(&low)
        ));
        plugin.changes.extend(number_of_nodes(args)?);
        Ok(plugin)
    }

    /// Its `rules` has the one rule of a NodePolicy.
    pub(super) fn high_utilization(args: &mut Fields) -> Result<Self, Fault> {
        let all = thresholds(args, "thresholds")?;
        let least = all.values().copied().fold(100.0, f64::min).floor();
        let mut changes = vec![
            format!("it takes a node below {least}% of its cpu, memory and each extended resource for 10m, not counting DaemonSets, for the thresholds {}", list(&all)),
            "it drains whole nodes, and only those whose pods all fit elsewhere, so it needs no MostAllocated scoring".into(),
            "its schedule, caps, evictableNamespaces and DefaultEvictor are not carried over: keep pods with sexton.dev/keep, and pace it with a Budget".into(),
            "a drained node stays cordoned; name the cluster's provider in place of `cordon` to have it removed".into(),
        ];
        changes.extend(number_of_nodes(args)?);
        if !words(args, "evictionModes")?.is_empty() {
            changes.push("evictionModes is not carried over: every pod of the node moves".into());
        }
        let rules = vec![json!({"after": "10m", "below": format!("{}%", least.max(1.0))})];
        Ok(Self { rules, changes, effect: Effect::EmptiesNodes, ..Self::default() })
    }
}
