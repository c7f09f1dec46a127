//! Why a node goes, and what follows from each reason.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fit::Departure;

/// Why a node goes. Where several hold, the first that nothing stands in the way of counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr
)]
pub enum Reason {
    Unhealthy,
    Empty,
    Drifted,
    Expired,
    Underutilized,
}

/// How the planner and a drain treat the nodes that go for one reason.
#[derive(Clone, Copy)]
pub(crate) struct ReasonRules {
    /// Which of the node's pods must have room elsewhere.
    pub(crate) needs_room: Departure,
    /// The node need not be Ready, and its drain waits only so long for pods that are down.
    pub(crate) takes_unready_nodes: bool,
    /// It goes before other reasons, and does not wait for nodes that are new, broken or in others' hands.
    pub(crate) is_urgent: bool,
}

impl Reason {
    pub const ALL: [Self; 5] =
        [Self::Unhealthy, Self::Empty, Self::Drifted, Self::Expired, Self::Underutilized];

    pub(crate) fn rules(self) -> ReasonRules {
        let routine =
            |needs_room| ReasonRules { needs_room, takes_unready_nodes: false, is_urgent: false };
        match self {
            Self::Unhealthy => ReasonRules {
                needs_room: Departure::Repair,
                takes_unready_nodes: true,
                is_urgent: true,
            },
            Self::Empty | Self::Underutilized => routine(Departure::Surplus),
            Self::Drifted | Self::Expired => routine(Departure::Replacement),
        }
    }

    /// Whether the node goes because it is not needed, and not in order to be replaced.
    pub(crate) fn is_of_surplus(self) -> bool {
        self.rules().needs_room == Departure::Surplus
    }

    /// Its name in a budget's `reasons`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
