//! Groups that keep their zones even. One that a shrink leaves uneven terminates another machine, undrained.

use std::collections::{BTreeMap, BTreeSet};

use super::inventory::{Backing, Group, Inventory, Machine};
use super::roster::Roster;
use crate::text::Text;

impl Inventory {
    /// Where the group would put its next machine.
    pub(crate) fn emptiest_zone(&self, group: &Group) -> Text {
        let counts = by_zone(group, self.members(&group.path));
        counts.into_iter().min_by_key(|it| it.1).map(|it| it.0.clone()).unwrap_or_default()
    }
}

/// How many of some machines are in each of a group's zones.
pub(super) fn by_zone<'a, 'm>(
    group: &'a Group,
    machines: impl Iterator<Item = &'m Machine>,
) -> BTreeMap<&'a Text, u32> {
    let mut counts: BTreeMap<_, _> = group.zones.iter().map(|it| (it, 0)).collect();
    for machine in machines {
        if let Some(count) = counts.get_mut(&machine.zone) {
            *count += 1;
        }
    }
    counts
}

impl Roster<'_> {
    /// Why the group would rebalance, if it gave up this machine after those that are `going`.
    pub(crate) fn imbalance(
        &self,
        Backing { machine, shrinks }: Backing<'_>,
        going: &[&Machine],
    ) -> Option<String> {
        let group = shrinks.filter(|it| it.rebalances)?;
        let (mut counts, mut seen) = (self.zones.clone(), BTreeSet::new());
        let gone = by_zone(
            group,
            going.iter().copied().filter(|it| !it.is_deleted && seen.insert(&it.uid)),
        );
        for (zone, count) in &mut counts {
            *count = count.saturating_sub(gone.get(zone).copied().unwrap_or(0));
        }
        let own = *counts.get(&machine.zone)?;
        let (fullest, most) = counts.into_iter().max_by_key(|it| it.1).filter(|it| it.1 > own)?;
        Some(format!(
            "{} would have {} in {} and {most} in {fullest}, and AZRebalance would terminate an instance that is not drained; suspend that process to lift this",
            group.name,
            own.saturating_sub(1),
            machine.zone
        ))
    }
}
