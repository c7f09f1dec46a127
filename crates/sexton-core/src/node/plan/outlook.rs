//! When each node is expected to leave, and so where a new pod had better not go.

use std::collections::HashMap;

use super::context::NodeContext;
use crate::fit::Part;
use crate::model::Annotations;
use crate::node::{Inputs, Reason};
use crate::pod::plan::kept_until;
use crate::text::Text;
use crate::time::{Duration, Time};

/// The most that an extender may score.
const BEST_SCORE: i64 = 10;

/// When nodes are expected to leave. By default none is, so that all pass.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outlook {
    departures: HashMap<Text, Time>,
}

/// How long a new pod should be able to stay on its node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stay {
    now: Time,
    /// The least that is worth the move.
    soon: Time,
    until: Time,
}

/// Empty and underused nodes are left out until they are leaving: a new pod is a reason to keep them.
pub fn outlook(inputs: Inputs<'_>) -> Outlook {
    if inputs.fleet.lost.contains(&Part::Nodes) || inputs.policies.is_none() {
        return Outlook::default();
    }
    let (context, mut departures) = (NodeContext::without_surplus(inputs), HashMap::new());
    for pool in context.pools.iter().filter(|pool| !pool.policy.dry_run) {
        for member in &pool.members {
            let reasons = Reason::ALL.into_iter().filter(|it| !it.is_of_surplus());
            let times = reasons.filter_map(|it| context.departure(pool, member, it));
            departures.extend(times.min().map(|at| (member.node.meta.name.clone(), at)));
        }
    }
    departures.extend(
        context
            .leaving()
            .filter_map(|it| Some((it.node_in(inputs.fleet)?.meta.name.clone(), Time::MIN))),
    );
    Outlook { departures }
}

impl Stay {
    /// Until its `deadline` if it has one, or else for as long as its annotations keep it, and at
    /// least for `horizon`.
    pub fn new(
        annotations: &Annotations,
        created: Option<Time>,
        deadline: Option<Duration>,
        horizon: Duration,
        now: Time,
    ) -> Self {
        let (kept, soon) = (kept_until(annotations, created.unwrap_or(now), now), now + horizon);
        let until = deadline.map_or(kept.map_or(soon, |it| it.max(soon)), |it| now + it);
        Self { now, soon: soon.min(until), until }
    }
}

impl Outlook {
    /// How many nodes are expected to leave, sooner or later.
    pub fn leaving(&self) -> usize {
        self.departures.len()
    }

    /// `None` for a node that is staying, which is later than any time.
    fn departures<'a>(&self, nodes: impl Iterator<Item = &'a str>) -> Vec<Option<Time>> {
        nodes.map(|node| self.departures.get(node).copied()).collect()
    }

    /// For each of `nodes`, whether the pod should go there. It asks less and less until one passes.
    pub fn filter<'a>(&self, stay: Stay, nodes: impl Iterator<Item = &'a str>) -> Vec<bool> {
        let departures = self.departures(nodes);
        let outlasts = |departure: &Option<Time>, time: Time| departure.is_none_or(|it| it > time);
        let mut demands = [stay.until, stay.soon, stay.now, Time::MIN].into_iter();
        let met = demands.find(|time| departures.iter().any(|it| outlasts(it, *time)));
        departures.iter().map(|it| met.is_none_or(|time| outlasts(it, time))).collect()
    }

    /// For each of `nodes`, 10 if it outlasts the pod, and otherwise the less the sooner it leaves.
    pub fn scores<'a>(&self, stay: Stay, nodes: impl Iterator<Item = &'a str>) -> Vec<i64> {
        let departures = self.departures(nodes);
        let left = |until: Time| (until.unix_seconds() - stay.now.unix_seconds()).max(0);
        let longest = departures.iter().flatten().max().map_or(0, |it| left(stay.until.min(*it)));
        let score = |departure: &Option<Time>| match departure.filter(|it| *it <= stay.until) {
            Some(departure) => left(departure) * (BEST_SCORE - 1) / longest.max(1),
            None => BEST_SCORE,
        };
        departures.iter().map(score).collect()
    }
}
