use std::sync::Arc;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use sexton_core::image::{EntryKind, Report, RunSpec};
use sexton_core::pod::plan::{Decision, Judgement, Outcome};
use sexton_core::time::Time;

use super::gauges::Gauges;
use super::liveness::Liveness;
use super::recent::Recent;

/// In seconds: from a punctual removal to one that has waited a day for its budget.
const LATENESS: [f64; 12] =
    [0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0, 120.0, 600.0, 3600.0, 21_600.0, 86_400.0];

/// The controller's metrics. No label holds a pod's name.
#[derive(Debug, Clone)]
pub struct Metrics {
    removals: Recent<7>,
    image_bytes: Recent<1>,
    image_nodes: Recent<2>,
    image_runs: Recent<2>,
    launches: Recent<3>,
    lateness: Recent<1, Histogram>,
    pub(super) events_lost: Counter,
    pub(crate) gauges: Gauges,
    pub(super) liveness: Arc<Liveness>,
}

impl Default for Metrics {
    fn default() -> Self {
        let of_removals =
            ["kind", "policy", "rule", "namespace", "owner_kind", "action", "outcome"];
        Self {
            removals: Recent::new(of_removals, Counter::default),
            image_bytes: Recent::new(["policy"], Counter::default),
            image_nodes: Recent::new(["policy", "outcome"], Counter::default),
            image_runs: Recent::new(["policy", "outcome"], Counter::default),
            launches: Recent::new(["policy", "offering", "outcome"], Counter::default),
            lateness: Recent::new(["policy"], || Histogram::new(LATENESS)),
            events_lost: Counter::default(),
            gauges: Gauges::default(),
            liveness: Arc::default(),
        }
    }
}

impl Metrics {
    pub fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("sexton");
        let help = "Removals that were attempted, by outcome";
        registry.register("removals", help, self.removals.family.clone());
        let help = "Kubernetes Events that could not be written";
        registry.register("events_lost", help, self.events_lost.clone());
        let help = "The size of the images removed";
        registry.register("image_removed_bytes", help, self.image_bytes.family.clone());
        let help = "Nodes that had a worker, by outcome";
        registry.register("image_nodes", help, self.image_nodes.family.clone());
        let help = "Image runs that ended, by outcome";
        registry.register("image_runs", help, self.image_runs.family.clone());
        let help = "Launches that ended, by outcome";
        registry.register("launches", help, self.launches.family.clone());
        let help = "From when a pod was due until it was removed";
        registry.register("removal_lateness_seconds", help, self.lateness.family.clone());
        let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        registry.register("build", "The release", version);
        self.gauges.register(&mut registry);
        registry
    }

    pub(super) fn count_launch(&self, policy: &str, offering: &str, outcome: &str) {
        self.launches.update([policy, offering, outcome], Counter::inc);
    }

    pub(super) fn count_image_run(&self, policy: &str, outcome: &str) {
        self.image_runs.update([policy, outcome], Counter::inc);
    }

    pub(super) fn count_image_node(&self, policy: &str, outcome: &str) {
        self.image_nodes.update([policy, outcome], Counter::inc);
    }

    pub(super) fn count_images(&self, RunSpec { policy, dry_run, .. }: &RunSpec, report: &Report) {
        let done = if *dry_run { "DryRun" } else { "Removed" };
        let failed = report.images.iter().filter(|it| it.outcome == EntryKind::RemovalFailed);
        let removed = report.removed.iter().map(|(rule, count)| (rule, done, *count));
        for (rule, outcome, count) in removed.chain(failed.map(|it| (&it.rule, "Failed", 1))) {
            self.add_removals(["Image", policy, rule, "", "", "Remove", outcome], count);
        }
        if !dry_run {
            self.image_bytes.update([policy], |it| it.inc_by(report.bytes));
        }
    }

    pub(super) fn add_removals(&self, values: [&str; 7], count: u32) {
        self.removals.update(values, |it| it.inc_by(count.into()));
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
        if *outcome == Outcome::Removed && has_a_deadline && judgement.origin.policy().is_some() {
            let due = judgement.found.due().max(judgement.tick.map_or(Time::MIN, |tick| tick.at));
            let seconds = (now - due).to_std().as_secs_f64();
            self.lateness.update([&judgement.origin.id().name], |it| it.observe(seconds));
        }
        // An owner's kind is free text.
        let owner_kind =
            decision.workload.kind.chars().filter(char::is_ascii_alphanumeric).take(63);
        let (owner_kind, action) = (owner_kind.collect::<String>(), judgement.action.to_string());
        let (policy, rule) = (&judgement.origin.id().name, judgement.rule_name());
        let namespace = &decision.pod.namespace;
        self.add_removals(
            ["Pod", policy, rule, namespace, &owner_kind, &action, outcome.name()],
            1,
        );
    }
}
