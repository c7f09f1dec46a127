use std::cmp::Ordering;

use super::{Judgement, Origin, tick};
use crate::model::Pod;
use crate::pod::policy::{Order, PolicyId};

/// A pod's place in its policy's order: each key in turn, then the name.
pub(super) struct Place<'a> {
    /// A request's origin and rank.
    request: Option<(&'a PolicyId, u8)>,
    pub(super) keys: Vec<i128>,
    pod: &'a Pod,
}

impl<'a> Place<'a> {
    pub(super) fn of(pod: &'a Pod, judgement: &'a Judgement) -> Self {
        let policy = match &judgement.origin {
            Origin::Policy(policy) => policy,
            Origin::Request(it) => {
                return Self {
                    request: Some((&it.origin, it.rank)),
                    keys: vec![pod.deletion_cost().into()],
                    pod,
                };
            }
        };
        let started = pod.started.map(|at| i128::from(at.unix_micros()));
        let keys = policy.order.iter().map(|order| match order {
            Order::DeletionCost => pod.deletion_cost().into(),
            Order::OldestFirst => started.unwrap_or(i128::MAX),
            Order::YoungestFirst => started.map_or(i128::MAX, |at| -at),
            Order::MostRestarts => -i128::from(pod.total_restarts()),
            Order::Random => tick::draw(policy, "", pod, judgement.tick).into(),
        });
        // Moves go in the order in which they were chosen, which has heeded the keys.
        let rank = judgement.found.planned_move().map_or(-1, |it| it.rank as i128);
        Self {
            request: None,
            keys: policy.rebalances().then_some(rank).into_iter().chain(keys).collect(),
            pod,
        }
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let key = |place: &Self| (&place.pod.namespace, &place.pod.name);
        (self.request, &self.keys)
            .cmp(&(other.request, &other.keys))
            .then_with(|| key(self).cmp(&key(other)))
    }
}
