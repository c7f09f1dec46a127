//! A budget's numbers, for statuses and explanations, whatever its target.

use std::sync::Arc;

use super::{Budget, Closures, Headroom, LimitHeadroom};
use crate::text::Text;

#[derive(Debug, Clone)]
pub struct Balance {
    pub budget: Arc<Budget>,
    /// The group's name, which is empty without `groupBy`.
    pub group: Text,
    pub closures: Closures,
    /// One for each of the budget's limits.
    pub limits: Vec<LimitHeadroom>,
    /// How many more removals may start, by the limits that gate every reason. `None` is no limit.
    pub available: Option<u32>,
}

impl Balance {
    pub(super) fn new(budget: &Arc<Budget>, group: Text, room: Headroom<'_>) -> Self {
        // No rule has an empty name, so this leaves out every limit with `reasons`.
        let (budget, available) = (Arc::clone(budget), room.available(Some("")));
        Self { budget, group, closures: room.closures, limits: room.limits, available }
    }
}
