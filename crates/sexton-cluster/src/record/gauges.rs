//! The metrics that say how things stand. The controller sets them afresh for each scrape.

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge;
use prometheus_client::registry::Registry;

#[derive(Clone, Copy)]
pub(crate) enum Gauge {
    Leader,
    Paused,
    CacheStale,
    ResourceReady,
    Matched,
    HeldBack,
    Drains,
    BudgetInUse,
    BudgetAvailable,
    LimitUsed,
    LimitAllowed,
}

/// Each one's name, help and labels, in the order above.
const ALL: [(&str, &str, &[&str]); 11] = [
    ("leader", "Whether this process acts", &["state_namespace"]),
    ("paused", "Whether all removals are paused", &[]),
    ("cache_stale_seconds", "How long a watch has been down", &["topic"]),
    (
        "resource_ready",
        "Whether a policy or a budget is in force",
        &["kind", "namespace", "name", "state"],
    ),
    (
        "matched",
        "Objects that a policy matches, by verdict",
        &["kind", "policy", "dry_run", "verdict"],
    ),
    (
        "held_back",
        "Objects that are due and do not go, by reason",
        &["kind", "policy", "dry_run", "verdict", "reason"],
    ),
    ("drains", "Nodes that are being retired", &["policy", "stage"]),
    ("budget_in_use", "Removals in progress under a budget", &["budget"]),
    ("budget_available", "How many more removals may start, in the fullest group", &["budget"]),
    (
        "budget_limit_used",
        "What an active limit counts, in the fullest group",
        &["budget", "limit"],
    ),
    (
        "budget_limit_allowed",
        "What an active limit allows, in the fullest group",
        &["budget", "limit"],
    ),
];

type Labels = Vec<(&'static str, String)>;

#[derive(Debug, Clone, Default)]
pub(crate) struct Gauges([Family<Labels, gauge::Gauge>; ALL.len()]);

impl Gauges {
    pub(super) fn register(&self, registry: &mut Registry) {
        for ((name, help, _), family) in ALL.iter().zip(&self.0) {
            registry.register(*name, *help, family.clone());
        }
    }

    pub(crate) fn clear(&self) {
        self.0.iter().for_each(Family::clear);
    }

    pub(crate) fn add(&self, gauge: Gauge, values: &[&str], amount: impl TryInto<i64>) {
        let (_, _, keys) = ALL[gauge as usize];
        let labels =
            keys.iter().zip(values).map(|(key, value)| (*key, (*value).to_owned())).collect();
        self.0[gauge as usize].get_or_create(&labels).inc_by(amount.try_into().unwrap_or(i64::MAX));
    }
}
