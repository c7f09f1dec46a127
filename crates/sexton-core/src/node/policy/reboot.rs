//! When a node needs a reboot, and how one is seen through.

use crate::amount::Amount;
use crate::model::reboot::{self, Report};
use crate::model::{Node, Selector};
use crate::node::{Clock, Finding, Reason, Symptom};
use crate::time::{Duration, Time};

#[derive(Debug, Clone)]
pub struct Reboot {
    pub sentinel: bool,
    pub conditions: Vec<Symptom>,
    /// Reboots stop while more of the pool than this has any of `conditions`.
    pub max_unhealthy: Amount,
    /// A node that has such a pod is not rebooted.
    pub blocking_pods: Vec<Selector>,
    /// How long a node has to come back.
    pub timeout: Duration,
    /// How long its slot is kept after its workloads have recovered.
    pub pause: Duration,
}

impl Default for Reboot {
    fn default() -> Self {
        Self {
            sentinel: false,
            conditions: Vec::new(),
            max_unhealthy: Amount::Percent(20),
            blocking_pods: Vec::new(),
            timeout: Duration::minutes(30),
            pause: Duration::ZERO,
        }
    }
}

impl Reboot {
    pub(crate) fn has_triggers(&self) -> bool {
        self.sentinel || !self.conditions.is_empty()
    }

    /// Of the triggers that the node has, the one that is due first.
    pub(crate) fn find(&self, node: &Node, now: Time) -> Option<Finding> {
        let found = self.sentinel_on(node, now).into_iter().chain(self.condition_on(node, now));
        found.min_by_key(|it| (it.waits_until(now), it.due()))
    }

    pub(crate) fn sentinel_on(&self, node: &Node, now: Time) -> Option<Finding> {
        Report::on(node).filter(|it| self.sentinel && it.has_sentinel)?;
        let since = node.condition(reboot::CONDITION)?.since;
        let clock = Clock::new("reboot.sentinel", since, "lastTransitionTime", Duration::ZERO, now);
        Some(Finding::new(Reason::RebootRequired, "its sentinel file has been there", Some(clock)))
    }

    pub(crate) fn condition_on(&self, node: &Node, now: Time) -> Option<Finding> {
        Symptom::first_due(&self.conditions, node, Reason::RebootRequired, "reboot.conditions", now)
    }
}
