//! Arrivals, summed up by policy.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Arrival;
use crate::history::Kind;
use crate::text::Text;
use crate::time::Time;

/// All of one policy's live pods or nodes that come due.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Roll {
    pub policy: Text,
    pub policy_kind: &'static str,
    /// That of a PodPolicy.
    pub namespace: Option<Text>,
    pub kind: Kind,
    pub begins: Option<Time>,
    /// When the last that can go has gone. `None` if that is past the simulation's end.
    pub ends: Option<Time>,
    /// How many go in the simulation.
    pub removed: usize,
    /// How many go later.
    pub later: usize,
    /// How many time alone does not free.
    pub staying: usize,
}

pub(super) fn rolls(arrivals: &[Arrival]) -> Vec<Roll> {
    let mut all: BTreeMap<_, Vec<&Arrival>> = BTreeMap::new();
    // A drain's evictions are part of its node's removal.
    let is_of_a_roll = |it: &&Arrival| {
        !it.dry_run
            && !it.is_dead
            && (it.kind == Kind::Pod) == it.policy_kind.ends_with("PodPolicy")
    };
    for arrival in arrivals.iter().filter(is_of_a_roll) {
        let namespace = arrival.namespace.as_ref().filter(|_| arrival.policy_kind == "PodPolicy");
        all.entry((arrival.kind, arrival.policy_kind, namespace, &arrival.policy))
            .or_default()
            .push(arrival);
    }
    // Where none can go there is no roll.
    all.retain(|_, arrivals| arrivals.iter().any(|it| it.earliest.is_some()));
    let rolls = all.into_iter().map(|((kind, policy_kind, namespace, policy), arrivals)| {
        let removed = arrivals.iter().filter(|it| it.ends.is_some()).count();
        let staying = arrivals.iter().filter(|it| it.earliest.is_none()).count();
        let later = arrivals.len() - removed - staying;
        let begins = arrivals.iter().filter_map(|it| it.begins).min();
        let ends = arrivals.iter().filter_map(|it| it.ends).max().filter(|_| later == 0);
        Roll {
            policy: policy.clone(),
            policy_kind,
            namespace: namespace.cloned(),
            kind,
            begins,
            ends,
            removed,
            later,
            staying,
        }
    });
    rolls.collect()
}
