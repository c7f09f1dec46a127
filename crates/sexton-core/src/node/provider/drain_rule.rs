//! Cluster API's MachineDrainRules, which say what its own drains do with a pod.

use serde::{Deserialize, Serialize};

use crate::model::{Labels, Selector};
use crate::text::Text;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainRule {
    pub name: Text,
    pub behavior: Text,
    pub order: i32,
    /// It goes by the Cluster's labels too, which are not read, so it may not apply.
    pub is_uncertain: bool,
    /// Each a selector of pods and one of namespaces. With none it is for all pods.
    pub pods: Vec<(Selector, Selector)>,
}

impl DrainRule {
    pub(crate) fn evicts(&self) -> bool {
        self.behavior == "Drain"
    }

    /// Without the labels of the pod's namespace, it errs towards leaving the pod alone.
    pub(crate) fn applies_to(&self, pod: &Labels, namespace: Option<&Labels>) -> bool {
        let selects = |(of_pods, of_namespaces): &(Selector, Selector)| {
            let unknown = of_namespaces.0.is_empty() || !self.evicts();
            of_pods.matches(pod) && namespace.map_or(unknown, |it| of_namespaces.matches(it))
        };
        !(self.is_uncertain && self.evicts())
            && (self.pods.is_empty() || self.pods.iter().any(selects))
    }
}
