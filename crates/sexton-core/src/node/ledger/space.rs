//! How much more the node ledger can take. With long names, its bytes run out before its counts do.

use super::NodeLedger;
use super::absence::MOST_BYTES as PER_ABSENCE;
use super::steering::MOST_BYTES as FOR_STEERING;
use crate::node::launch::BYTES_PER_PLACE;
use crate::node::{Inputs, Provider};
use crate::text::Text;

const MOST_RETIREMENTS: usize = 300;
const MOST_HISTORY_BYTES: usize = 200_000;
/// A ConfigMap holds 1 MiB.
const MOST_BYTES: usize = 1_000_000;
/// The fields of a retirement or a launch, with the longest note, and the back-off that it may leave.
const PER_RECORD: usize = 1500;
/// The paths of a Machine and its group, which are recorded only when they are acted on.
const PER_TARGET: usize = 1100;
/// A budget's charge, and what that leaves in its history, less its name.
const PER_CHARGE: usize = 330;
/// How many nodes one launch can replace.
const MOST_REPLACED: usize = 10;

#[derive(Default)]
pub(crate) struct Space {
    pub(crate) retirements: usize,
    /// A launch takes one or more.
    pub(crate) places: usize,
}

impl NodeLedger {
    /// What one plan may begin, if each record has this cluster's longest names and grows to the full.
    pub(crate) fn space(&self, Inputs { pods, fleet, policies, .. }: Inputs<'_>) -> Space {
        let policies = || policies.into_iter().flatten();
        let node = fleet.nodes.keys().map(Text::len).max().unwrap_or(0);
        let policy = policies().map(|it| it.name.len()).max().unwrap_or(0);
        let has_targets = policies().any(|it| matches!(it.provider, Provider::Machines(_)));
        let has_absences =
            policies().any(|it| it.maintenance.is_some() || it.reboot.has_triggers());
        let extra =
            (usize::from(has_targets) * PER_TARGET).max(usize::from(has_absences) * PER_ABSENCE);
        let provider = policies()
            .filter_map(|it| serde_json::to_vec(&it.provider).ok())
            .map(|it| it.len())
            .max();
        let record = PER_RECORD + 3 * policy + extra + provider.unwrap_or(0);
        let of_nodes = pods
            .budgets
            .into_iter()
            .flatten()
            .filter(|it| it.target == Some(crate::budget::Target::Nodes));
        let retirement =
            record + 2 * node + of_nodes.map(|it| PER_CHARGE + 3 * it.name.len()).sum::<usize>();
        let place = record + BYTES_PER_PLACE + MOST_REPLACED * node;

        // Half of a record is there from the start.
        let to_grow = (self.retirements.len() + self.launches().len()) * (record - PER_RECORD / 2);
        let used = serde_json::to_vec(self).map_or(MOST_BYTES, |it| it.len());
        let free = MOST_BYTES.saturating_sub(used + to_grow + FOR_STEERING);
        let launches = policies().any(|it| it.launch.is_some() || it.remove_first);
        let places = if launches { self.free_places().min(free * 3 / 4 / place) } else { 0 };
        let counted = MOST_RETIREMENTS.saturating_sub(self.retirements.len());
        let is_full = self.histories.weight() >= MOST_HISTORY_BYTES;
        Space {
            retirements: if is_full {
                0
            } else {
                counted.min((free - places * place) / retirement)
            },
            places,
        }
    }
}
