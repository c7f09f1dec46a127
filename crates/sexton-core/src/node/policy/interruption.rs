//! The signals by which a policy knows that a node is about to be taken, or may be.

use crate::amount::Amount;
use crate::model::{Node, interruption};
use crate::node::{Finding, Reason, Symptom};
use crate::text::Text;
use crate::time::{Duration, Time};

/// A label that names a time this long past has been left behind.
const SCHEDULE_LAPSES_AFTER: Duration = Duration::hours(4);

#[derive(Debug, Clone)]
pub struct Interruption {
    /// It heeds the clouds' own signals.
    pub built_in: bool,
    pub certain: Signals,
    pub advice: Signals,
    /// The conditions of `certain` stop counting while more of the pool than this has any.
    pub max_unhealthy: Amount,
    /// This long into a drain, the pods that have yet to move are deleted.
    pub force_after: Option<Duration>,
}

#[derive(Debug, Clone, Default)]
pub struct Signals {
    pub taints: Vec<Text>,
    pub conditions: Vec<Symptom>,
}

impl Signals {
    fn taint_on(&self, node: &Node) -> Option<String> {
        self.taints
            .iter()
            .find(|key| node.has_taint(key))
            .map(|key| format!("it has the taint {key}"))
    }

    pub(crate) fn condition_on(&self, node: &Node, reason: Reason, now: Time) -> Option<Finding> {
        Symptom::first_due(&self.conditions, node, reason, "interruption.conditions", now)
    }
}

impl Interruption {
    /// What shows that the node will go, short of a condition of the policy's own.
    pub(crate) fn notice_on(&self, node: &Node) -> Option<String> {
        self.built_in
            .then(|| interruption::notice(node))
            .flatten()
            .or_else(|| self.certain.taint_on(node))
    }

    /// A drain that a cloud has scheduled begins `lead` ahead. A silent node is left to repair.
    pub(super) fn find(&self, node: &Node, lead: Duration, now: Time) -> [Option<Finding>; 2] {
        if node.is_silent() {
            return [None, None];
        }
        let certain = (self.notice_on(node).map(|it| Finding::new(Reason::Interrupted, it, None)))
            .or_else(|| self.certain.condition_on(node, Reason::Interrupted, now));
        if certain.as_ref().is_some_and(|it| it.waits_until(now).is_none()) {
            return [certain, None];
        }
        let advice = self.built_in.then(|| interruption::advice(node)).flatten();
        let scheduled = || {
            let at = interruption::scheduled(node)
                .filter(|at| self.built_in && now < *at + SCHEDULE_LAPSES_AFTER)?;
            let state = format!("its host is to be serviced at {at}");
            Some(Finding::new(Reason::Advised, state, None).not_before(Some(at - lead)))
        };
        let advice = (advice.or_else(|| self.advice.taint_on(node)))
            .map(|it| Finding::new(Reason::Advised, it, None))
            .or_else(|| self.advice.condition_on(node, Reason::Advised, now))
            .or_else(scheduled);
        [certain, advice]
    }
}
