//! Where the replacements of earlier moves have landed, and whether that is better.

use std::collections::HashSet;

use super::candidates::Goal;
use super::state::State;
use crate::fit::PodInfos;
use crate::model::Pod;
use crate::pod::ledger::{Landing, METRICS_LAG, MoveRecord};
use crate::pod::plan::Inputs;
use crate::text::Text;
use crate::time::{Duration, Time};

/// A StatefulSet's replacement may take a long grace period to come, and the other moves do not wait for that.
const PATIENCE: Duration = Duration::seconds(30);

/// A move on record, with its replacement if that has just got a node.
pub(super) struct Arrival<'a> {
    pub(super) record: &'a MoveRecord,
    replacement: Option<&'a Pod>,
    /// Metrics may not show it yet.
    pub(super) is_recent: bool,
}

impl<'a> Arrival<'a> {
    /// Where its load is, or is expected.
    pub(super) fn node(&self) -> Option<&'a Text> {
        self.replacement.and_then(|it| it.node.as_ref()).or(self.record.to.as_ref())
    }
}

pub(super) fn arrivals(inputs: Inputs<'_>) -> Vec<Arrival<'_>> {
    let mut taken = HashSet::new();
    let records = inputs.ledger.map_or(&[][..], |it| it.moves()).iter();
    let arrivals = records.map(|record| {
        let all =
            if record.landed.is_none() { record.replacements(inputs.cluster) } else { Vec::new() };
        let replacement = all.into_iter().find(|it| taken.insert(&it.uid));
        let replacement: Option<&Pod> =
            replacement.filter(|it| it.node.is_some()).map(AsRef::as_ref);
        let is_open =
            inputs.ledger.is_ok_and(|it| it.slots().iter().any(|it| it.uid == record.uid));
        let since = record.landed.or(replacement.map(|it| it.created)).unwrap_or(record.reserved);
        Arrival { record, replacement, is_recent: is_open || inputs.now < since + METRICS_LAG }
    });
    arrivals.collect()
}

pub(super) fn awaited(arrivals: &[Arrival<'_>], now: Time) -> Option<Time> {
    let open = arrivals.iter().filter(|it| {
        it.record.landed.is_none() && it.replacement.is_none() && it.record.to.is_some()
    });
    open.map(|it| it.record.reserved + PATIENCE).filter(|it| *it > now).max()
}

pub(super) fn judge<'a>(
    arrivals: &[Arrival<'_>],
    state: &State<'a>,
    goals: &[Goal<'a>],
    pods: &PodInfos,
) -> Vec<Landing> {
    let landing = |Arrival { record, replacement, .. }: &Arrival<'_>| {
        let (pod, node) = ((*replacement)?, (*replacement)?.node.clone()?);
        let is_no_better = || {
            let goal = goals.iter().position(|it| {
                it.policy.id.name == record.policy && *it.rule.name() == record.rule
            })?;
            let pod = pods.index_of(&pod.key())?;
            Some(match record.cause.kind {
                Some(kind) => state.misplacement(&goals[goal], pod, kind)? >= record.cause.severity,
                None => {
                    state.gauges[goal].as_ref()?.drawback(state.layout.place(pod)?, &[]).is_some()
                }
            })
        };
        let is_better = node != record.from
            && (record.to.as_ref() == Some(&node) || is_no_better() != Some(true));
        Some(Landing {
            uid: record.uid.clone(),
            workload: record.workload.clone(),
            from: record.from.clone(),
            node,
            is_better,
            at: pod.created,
        })
    };
    arrivals.iter().filter_map(landing).collect()
}
