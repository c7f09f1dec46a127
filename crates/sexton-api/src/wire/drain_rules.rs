//! Cluster API's MachineDrainRules.

use serde::Deserialize;
use sexton_core::model::{self, Labels};
use sexton_core::node::DrainRule;
use sexton_core::text::Text;

use super::selector::Selector;
use super::{Lean, LeanMeta};

pub(super) type DrainRuleObject = Lean<Spec>;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    drain: Drain,
    machines: Vec<Selectors>,
    pods: Vec<Selectors>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Drain {
    behavior: Text,
    order: i32,
}

/// An absent one selects all.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Selectors {
    selector: Option<Selector>,
    #[serde(rename = "namespaceSelector", alias = "clusterSelector")]
    above: Option<Selector>,
}

impl Selectors {
    fn decode(&self) -> (model::Selector, model::Selector) {
        let [own, above] =
            [&self.selector, &self.above].map(|it| it.clone().map(Into::into).unwrap_or_default());
        (own, above)
    }
}

pub(super) fn decode(Lean { metadata, spec, .. }: &DrainRuleObject) -> DrainRule {
    DrainRule {
        name: metadata.name.clone(),
        behavior: spec.drain.behavior.clone(),
        order: spec.drain.order,
        is_uncertain: spec.machines.iter().any(|it| !it.decode().1.0.is_empty()),
        pods: spec.pods.iter().map(Selectors::decode).collect(),
    }
}

pub(super) fn selects(Lean { metadata, spec, .. }: &DrainRuleObject, machine: &LeanMeta) -> bool {
    let labels: Labels = machine.labels().collect();
    metadata.namespace == machine.namespace
        && (spec.machines.is_empty()
            || spec.machines.iter().any(|it| it.decode().0.matches(&labels)))
}
