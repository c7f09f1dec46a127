use std::cmp::Ordering;

use super::{Judgement, tick};
use crate::model::Pod;
use crate::policy::Order;

/// A pod's place in its policy's order: each key in turn, then the name.
pub(super) struct Place<'a> {
    pub(super) keys: Vec<i128>,
    pod: &'a Pod,
}

impl<'a> Place<'a> {
    pub(super) fn of(pod: &'a Pod, judgement: &Judgement) -> Self {
        let started = pod.started.map(|at| i128::from(at.unix_micros()));
        let keys = judgement.policy.order.iter().map(|order| match order {
            Order::DeletionCost => pod.deletion_cost().into(),
            Order::OldestFirst => started.unwrap_or(i128::MAX),
            Order::YoungestFirst => started.map_or(i128::MAX, |at| -at),
            Order::MostRestarts => -i128::from(pod.total_restarts()),
            Order::Random => tick::draw(&judgement.policy, "", pod, judgement.tick).into(),
        });
        Self { keys: keys.collect(), pod }
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let key = |place: &Self| (&place.pod.namespace, &place.pod.name);
        self.keys.cmp(&other.keys).then_with(|| key(self).cmp(&key(other)))
    }
}
