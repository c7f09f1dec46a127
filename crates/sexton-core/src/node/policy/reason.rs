//! Why a node goes, and what follows from each reason.

use serde::{Deserialize, Serialize};

use crate::fit::Departure;

/// Why a node goes. Where several hold, the first that nothing stands in the way of counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
pub enum Reason {
    Interrupted,
    Unhealthy,
    Maintenance,
    /// An interruption that may not come. Only the ledger tells it from one that will.
    #[strum(to_string = "Interrupted")]
    Advised,
    Empty,
    Drifted,
    Expired,
    RebootRequired,
    Underutilized,
}

/// How the planner and a drain treat the nodes that go for one reason.
#[derive(Clone, Copy)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate rule")]
pub(crate) struct ReasonRules {
    /// Which of the node's pods must have room elsewhere.
    pub(crate) needs_room: Departure,
    /// The node need not be Ready, and its drain waits only so long for pods that are down.
    pub(crate) is_a_repair: bool,
    /// It goes before other reasons, and does not wait for nodes that are new, broken or in others' hands.
    pub(crate) is_urgent: bool,
    /// No provider takes the node, and it is put back in service once the reason has passed.
    pub(crate) returns: bool,
    /// The node goes whatever Sexton does, so no budget holds it, and no pod keeps the others on it.
    pub(crate) is_inevitable: bool,
}

impl Reason {
    pub const ALL: [Self; 9] = [
        Self::Interrupted,
        Self::Unhealthy,
        Self::Maintenance,
        Self::Advised,
        Self::Empty,
        Self::Drifted,
        Self::Expired,
        Self::RebootRequired,
        Self::Underutilized,
    ];

    pub(crate) fn rules(self) -> ReasonRules {
        let routine = |needs_room| ReasonRules {
            needs_room,
            is_a_repair: false,
            is_urgent: false,
            returns: false,
            is_inevitable: false,
        };
        match self {
            Self::Interrupted => ReasonRules {
                is_urgent: true,
                returns: true,
                is_inevitable: true,
                ..routine(Departure::Regardless)
            },
            Self::Unhealthy => {
                ReasonRules { is_a_repair: true, is_urgent: true, ..routine(Departure::Repair) }
            }
            Self::Empty | Self::Underutilized => routine(Departure::Surplus),
            Self::Drifted | Self::Expired => routine(Departure::Replacement),
            Self::Maintenance | Self::Advised | Self::RebootRequired => {
                ReasonRules { returns: true, ..routine(Departure::Replacement) }
            }
        }
    }

    /// Whether the node goes because it is not needed, and not in order to be replaced.
    pub(crate) fn is_of_surplus(self) -> bool {
        self.rules().needs_room == Departure::Surplus
    }

    /// Whether the node is put back in service afterwards, and so is not given up.
    pub fn returns(self) -> bool {
        self.rules().returns
    }

    /// Whether a new node may take the place of one that goes for this.
    pub(crate) fn may_have_a_successor(self) -> bool {
        !self.is_of_surplus() && !self.returns()
    }

    /// Its name in a budget's `reasons`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
