use std::sync::Arc;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use sexton_core::image::{EntryKind, Report, RunSpec};
use sexton_core::plan::{Decision, Judgement};
use sexton_core::time::Time;

use super::gauges::Gauges;
use super::pulse::Pulse;
use crate::Outcome;

/// In seconds: from a punctual removal to one that has waited a day for its budget.
const LATENESS: [f64; 12] =
    [0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0, 120.0, 600.0, 3600.0, 21_600.0, 86_400.0];

#[derive(Debug, Clone)]
struct Lateness(Family<[(&'static str, String); 1], Histogram>);

impl Default for Lateness {
    fn default() -> Self {
        Self(Family::new_with_constructor(|| Histogram::new(LATENESS)))
    }
}

/// The controller's metrics. No label holds a pod's name, so their number stays bounded.
#[derive(Debug, Clone, Default)]
pub struct Metrics {
    removals: Family<[(&'static str, String); 7], Counter>,
    image_bytes: Family<[(&'static str, String); 1], Counter>,
    image_nodes: Family<[(&'static str, String); 2], Counter>,
    image_runs: Family<[(&'static str, String); 2], Counter>,
    launches: Family<[(&'static str, String); 3], Counter>,
    lateness: Lateness,
    pub(super) events_lost: Counter,
    pub(crate) gauges: Gauges,
    pub(super) pulse: Arc<Pulse>,
}

impl Metrics {
    /// A registry that serves these metrics.
    pub fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("sexton");
        registry.register(
            "removals",
            "Removals that were attempted, by outcome",
            self.removals.clone(),
        );
        registry.register(
            "events_lost",
            "Kubernetes Events that could not be written",
            self.events_lost.clone(),
        );
        registry.register(
            "image_removed_bytes",
            "The size of the images removed",
            self.image_bytes.clone(),
        );
        registry.register(
            "image_nodes",
            "Nodes that had a worker, by outcome",
            self.image_nodes.clone(),
        );
        registry.register(
            "image_runs",
            "Image runs that ended, by outcome",
            self.image_runs.clone(),
        );
        registry.register("launches", "Launches that ended, by outcome", self.launches.clone());
        registry.register(
            "removal_lateness_seconds",
            "From when a pod was due until it was removed",
            self.lateness.0.clone(),
        );
        registry.register(
            "build",
            "The release",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        self.gauges.register(&mut registry);
        registry
    }

    pub(super) fn count_launch(&self, policy: &str, offering: &str, outcome: &str) {
        let labels = [("policy", policy), ("offering", offering), ("outcome", outcome)];
        self.launches.get_or_create(&labels.map(|(key, value)| (key, value.into()))).inc();
    }

    pub(super) fn count_image_run(&self, policy: &str, outcome: &str) {
        self.image_runs
            .get_or_create(&[("policy", policy.into()), ("outcome", outcome.into())])
            .inc();
    }

    pub(super) fn count_image_node(&self, policy: &str, outcome: &str) {
        self.image_nodes
            .get_or_create(&[("policy", policy.into()), ("outcome", outcome.into())])
            .inc();
    }

    pub(super) fn count_images(&self, RunSpec { policy, dry_run, .. }: &RunSpec, report: &Report) {
        let done = if *dry_run { "DryRun" } else { "Removed" };
        let failed = report.images.iter().filter(|it| it.outcome == EntryKind::RemovalFailed);
        let removed = report.removed.iter().map(|(rule, count)| (rule, done, *count));
        for (rule, outcome, count) in removed.chain(failed.map(|it| (&it.rule, "Failed", 1))) {
            self.add_removals(["Image", policy, rule, "", "", "Remove", outcome], count);
        }
        if !dry_run {
            self.image_bytes.get_or_create(&[("policy", policy.clone())]).inc_by(report.bytes);
        }
    }

    pub(super) fn add_removals(&self, values: [&str; 7], count: u32) {
        let keys = ["kind", "policy", "rule", "namespace", "owner_kind", "action", "outcome"];
        let labels = std::array::from_fn(|index| (keys[index], values[index].to_owned()));
        self.removals.get_or_create(&labels).inc_by(count.into());
    }

    pub(super) fn count_removal(
        &self,
        decision: &Decision,
        judgement: &Judgement,
        outcome: &Outcome,
        now: Time,
    ) {
        // Nothing says since when a rule with no clock has matched.
        let has_a_deadline = judgement.found.timer.is_some() || judgement.tick.is_some();
        if *outcome == Outcome::Removed && has_a_deadline && !judgement.policy.id.drains() {
            let due = judgement.found.due().max(judgement.tick.map_or(Time::MIN, |tick| tick.at));
            let labels = [("policy", judgement.policy.id.name.to_string())];
            self.lateness.0.get_or_create(&labels).observe((now - due).to_std().as_secs_f64());
        }
        // An owner's kind is free text.
        let owner_kind =
            decision.workload.kind.chars().filter(char::is_ascii_alphanumeric).take(63);
        let (owner_kind, action) = (owner_kind.collect::<String>(), judgement.action.to_string());
        let (policy, rule) = (&judgement.policy.id.name, judgement.rule().name());
        let namespace = &decision.pod.namespace;
        self.add_removals(
            ["Pod", policy, rule, namespace, &owner_kind, &action, outcome.name()],
            1,
        );
    }
}
