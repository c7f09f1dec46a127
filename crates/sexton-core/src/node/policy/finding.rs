//! Which of a policy's reasons hold of a node, and from when.

use std::sync::Arc;

use crate::model::{Node, Pod};
use crate::node::{Drift, NodeClocks, NodePolicy, Outdated, Reason, Repair, Symptom};
use crate::select::{Doubt, Missing};
use crate::text::shorten;
use crate::time::{Duration, Time};

/// A reason that holds of a node, now or by time alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub reason: Reason,
    pub clock: Option<Clock>,
    state: String,
    pub doubt: Option<Doubt>,
    /// A time that was set for it.
    begins: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Clock {
    pub field: &'static str,
    pub since: Time,
    /// What says so.
    pub source: &'static str,
    /// Nothing does, so the count starts now.
    pub unrecorded: bool,
    pub wait: Duration,
}

impl Clock {
    pub(super) fn new(
        field: &'static str,
        since: Option<Time>,
        source: &'static str,
        wait: Duration,
        now: Time,
    ) -> Self {
        let source = if since.is_some() { source } else { "now, for want of a record" };
        Self { field, since: since.unwrap_or(now), source, unrecorded: since.is_none(), wait }
    }
}

impl Finding {
    pub(super) fn new(reason: Reason, state: impl Into<String>, clock: Option<Clock>) -> Self {
        Self { reason, clock, state: state.into(), doubt: None, begins: None }
    }

    pub(super) fn not_before(self, begins: Option<Time>) -> Self {
        Self { begins, ..self }
    }

    /// From when it counts, if anything says.
    pub fn due(&self) -> Option<Time> {
        self.clock.as_ref().map(|it| it.since + it.wait).or(self.begins)
    }

    /// From when it counts, if that is after `now`.
    pub fn waits_until(&self, now: Time) -> Option<Time> {
        let has_a_wait = self.clock.as_ref().is_none_or(|clock| clock.wait > Duration::ZERO);
        self.due().filter(|due| has_a_wait && *due > now)
    }

    pub fn describe(&self, now: Time) -> String {
        let Some(Clock { since, wait, unrecorded, .. }) = self.clock else {
            return self.state.clone();
        };
        let elapsed = (now - since).max(Duration::ZERO).rough();
        let measure = match self.reason {
            Reason::Expired => format!("{elapsed} old"),
            _ => format!("{} for {elapsed}", self.state),
        };
        match (wait > Duration::ZERO, unrecorded) {
            (true, true) => format!("{measure}, limit {wait} (no record of when it began)"),
            (true, false) => format!("{measure}, limit {wait}"),
            (false, true) => self.state.clone(),
            (false, false) => measure,
        }
    }
}

impl NodePolicy {
    /// Whether the policy has a rule for that reason.
    pub fn asks_for(&self, reason: Reason) -> bool {
        match reason {
            Reason::Interrupted | Reason::Advised => self.interruption.is_some(),
            Reason::Unhealthy => self.repair.is_some(),
            Reason::Maintenance => self.maintenance.is_some(),
            Reason::RebootRequired => self.reboot.has_triggers(),
            Reason::Empty => self.empty_after.is_some(),
            Reason::Drifted => self.drift.is_some(),
            Reason::Expired => self.expire_after.is_some(),
            Reason::Underutilized => self.underutilized.is_some(),
        }
    }

    /// In the order of [`Reason`]. `start` is that of a maintenance's reboots. Without `pods`, a
    /// node is not found to be empty or underused.
    pub(crate) fn findings(
        &self,
        node: &Node,
        pods: Option<&[Arc<Pod>]>,
        outdated: Result<Option<&Outdated>, Missing>,
        (clocks, start): (&NodeClocks, Time),
        now: Time,
    ) -> Vec<Finding> {
        if self.only.as_ref().is_some_and(|it| *it != node.uid) {
            return Vec::new();
        }
        let quiet = |field, wait| {
            Some(Clock::new(
                field,
                clocks.quiet_since(node, pods?),
                "the controller's record",
                wait,
                now,
            ))
        };
        let is_empty = || pods.is_some_and(|it| !it.iter().any(|pod| self.drain.moves(pod)));
        let empty = (self.empty_after.filter(|_| is_empty()))
            .map(|after| Finding::new(Reason::Empty, "empty", quiet("empty.after", after)));
        let expired = self.expire_after.map(|after| {
            let clock =
                Clock::new("expireAfter", node.meta.created, "creationTimestamp", after, now);
            Finding::new(Reason::Expired, "expired", Some(clock))
        });
        let underused = self.underutilized.filter(|_| empty.is_none()).and_then(|rule| {
            let used = utilization(node, pods?);
            let state = format!("{used}% requested, by the same pods");
            let finding = Finding::new(
                Reason::Underutilized,
                state,
                quiet("underutilized.after", rule.after),
            );
            rule.below.is_none_or(|below| used < below.into()).then_some(finding)
        });
        let unhealthy = self.repair.as_ref().and_then(|repair| repair.find(node, now));
        let drifted = self.drift.as_ref().and_then(|drift| drift.find(node, outdated, now));
        let signals = self.interruption.as_ref().map(|it| it.find(node, self.drain.timeout, now));
        let [interrupted, advised] = signals.unwrap_or_default();
        let (asked, reboot) = (self.maintenance_of(node, start, now), self.reboot.find(node, now));
        let all =
            [interrupted, unhealthy, asked, advised, empty, drifted, expired, reboot, underused];
        all.into_iter().flatten().collect()
    }
}

/// The greatest percentage that a node's pods request of its CPU, its memory or an extended
/// resource. Those that go with the node would need no room elsewhere, and are left out.
fn utilization(node: &Node, pods: &[Arc<Pod>]) -> i128 {
    let counted = pods.iter().filter(|pod| !pod.is_dead() && !pod.is_a_fixture());
    let counted: Vec<_> = counted.filter_map(|pod| pod.needs.as_deref()).collect();
    let share = |name: &str| {
        let requests = counted.iter().map(|it| it.requests.get(name));
        requests.map(i128::from).sum::<i128>() * 100 / i128::from(node.allocatable.get(name).max(1))
    };
    let is_extended = |name: &str| name.contains('/') || name.starts_with("hugepages-");
    let extended =
        node.allocatable.iter().filter(|(name, amount)| *amount > 0 && is_extended(name));
    extended.map(|(name, _)| share(name)).fold(share("cpu").max(share("memory")), i128::max)
}

impl Symptom {
    /// Of the conditions that the node has, the one that is due first.
    pub(super) fn first_due(
        all: &[Self],
        node: &Node,
        reason: Reason,
        field: &'static str,
        now: Time,
    ) -> Option<Finding> {
        let found = all.iter().filter_map(|symptom| {
            let condition =
                node.condition(&symptom.kind).filter(|it| it.status == symptom.status)?;
            let clock = Clock::new(field, condition.since, "lastTransitionTime", symptom.wait, now);
            Some(Finding::new(
                reason,
                format!("{} is {:?}", symptom.kind, symptom.status),
                Some(clock),
            ))
        });
        found.min_by_key(|finding| finding.waits_until(now))
    }
}

impl Repair {
    pub(crate) fn find(&self, node: &Node, now: Time) -> Option<Finding> {
        Symptom::first_due(&self.conditions, node, Reason::Unhealthy, "repair.conditions", now)
    }
}

impl Drift {
    /// A certain difference outranks a test that cannot be decided.
    fn find(
        &self,
        node: &Node,
        outdated: Result<Option<&Outdated>, Missing>,
        now: Time,
    ) -> Option<Finding> {
        let differs = |what: &str, is: &str, wanted: &dyn std::fmt::Display| {
            format!("its {what} is {}, not {wanted}", shorten(is))
        };
        let unreported = |field| Doubt::Missing(Missing::Field(field));
        let version = self.kubelet_version.iter().map(|wanted| {
            let is_right = wanted.covers(&node.kubelet).ok_or(unreported("kubeletVersion"))?;
            Ok((!is_right).then(|| differs("kubelet", &node.kubelet, wanted)))
        });
        let image = self.os_image.iter().map(|wanted| match &node.os_image {
            own if own.is_empty() => Err(unreported("osImage")),
            own => Ok((own != wanted).then(|| differs("OS image", own, wanted))),
        });
        let labels = self.labels.iter().map(|(key, wanted)| {
            let own = node.meta.labels.get(key);
            let is = own.map_or("missing", |it| it.as_str());
            Ok((own != Some(wanted)).then(|| differs(&format!("label {key}"), is, wanted)))
        });
        let expression = self.expression.iter().map(|expression| {
            Ok(expression.evaluate_node(node)?.then(|| "drift.expression is true of it".to_owned()))
        });
        let results = version.chain(image).chain(labels).chain(expression);
        let results = results
            .map(|it| Ok(it?.map(|difference| Finding::new(Reason::Drifted, difference, None))));
        let of_the_provider = outdated.map_err(Doubt::Missing).map(|it| {
            it.map(|Outdated { why, since }| {
                let clock =
                    Clock::new("drift.provider", *since, "lastTransitionTime", Duration::ZERO, now);
                Finding::new(Reason::Drifted, why.as_str(), Some(clock))
            })
        });
        let found = results
            .chain([of_the_provider])
            .filter_map(Result::transpose)
            .min_by_key(Result::is_err)?;
        Some(match found {
            Ok(finding) => finding,
            Err(doubt) => Finding {
                doubt: Some(doubt),
                ..Finding::new(Reason::Drifted, "it may have drifted", None)
            },
        })
    }
}
