use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use sexton_core::plan::{Decision, Judgement};

use crate::Outcome;

/// The controller's metrics. No label holds a pod's name, so their number stays bounded.
#[derive(Debug, Clone, Default)]
pub struct Metrics {
    removals: Family<[(&'static str, String); 7], Counter>,
    pub(super) events_lost: Counter,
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
        registry
    }

    pub(super) fn count_removal(
        &self,
        decision: &Decision,
        judgement: &Judgement,
        outcome: &Outcome,
    ) {
        // An owner's kind is free text, and the encoder does not escape label values.
        let owner_kind =
            decision.workload.kind.chars().filter(char::is_ascii_alphanumeric).take(63);
        let labels = [
            ("kind", "Pod".to_owned()),
            ("policy", judgement.policy.id.name.to_string()),
            ("rule", judgement.rule().name().to_string()),
            ("namespace", decision.pod.namespace.to_string()),
            ("owner_kind", owner_kind.collect()),
            ("action", judgement.action.to_string()),
            ("outcome", outcome.name().to_owned()),
        ];
        self.removals.get_or_create(&labels).inc();
    }
}
