use super::{Pod, Selector};
use crate::text::Text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pdb {
    pub namespace: Text,
    pub name: Text,
    /// Without one it selects nothing; an empty one selects the whole namespace.
    pub selector: Option<Selector>,
    pub disruptions_allowed: u32,
    pub current_healthy: u32,
    pub desired_healthy: u32,
    pub expected_pods: u32,
    /// Its status has not caught up with its spec, so the API server refuses to spend it.
    pub outdated: bool,
    pub always_evicts_unhealthy: bool,
}

impl Pdb {
    pub(crate) fn selects(&self, pod: &Pod) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
    }

    /// Whether evicting this running pod draws on the allowance, by the API server's rule.
    pub(crate) fn charges_for(&self, pod: &Pod) -> bool {
        let healthy_enough =
            self.desired_healthy > 0 && self.current_healthy >= self.desired_healthy;
        pod.is_ready() || !(self.always_evicts_unhealthy || healthy_enough)
    }
}
