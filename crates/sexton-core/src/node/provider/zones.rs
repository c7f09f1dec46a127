//! Groups that keep their zones even. One that a shrink leaves uneven terminates another machine, undrained.

use std::collections::BTreeMap;

use super::inventory::{Backing, Group, Inventory, Machine};
use crate::text::Text;

impl Inventory {
    /// How many machines the group has in each of its zones, less those that are `going`.
    fn by_zone<'a>(&'a self, group: &'a Group, going: &[&Machine]) -> BTreeMap<&'a Text, u32> {
        let mut counts: BTreeMap<_, _> = group.zones.iter().map(|it| (it, 0)).collect();
        for machine in
            self.members(&group.path).filter(|it| going.iter().all(|own| own.uid != it.uid))
        {
            counts.entry(&machine.zone).and_modify(|it| *it += 1);
        }
        counts
    }

    /// Where the group would put its next machine.
    pub(crate) fn emptiest_zone(&self, group: &Group) -> Text {
        self.by_zone(group, &[])
            .into_iter()
            .min_by_key(|it| it.1)
            .map(|it| it.0.clone())
            .unwrap_or_default()
    }

    /// Why the group would rebalance, if it gave up this machine after those that are `going`.
    pub(crate) fn imbalance(
        &self,
        Backing { machine, shrinks }: Backing<'_>,
        going: &[&Machine],
    ) -> Option<String> {
        let group = shrinks.filter(|it| it.rebalances)?;
        let counts = self.by_zone(group, going);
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
