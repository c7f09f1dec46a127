//! Where the pods of a leaving node would go, or the constraint that stops each.
//!
//! It follows kube-scheduler's filters, and wherever it departs from them it says "does not fit".
//! Scoring plays no part: a destination is one that works, not a prediction.
//! Nodes that do not exist yet can be added from blueprints, and `outfit` chooses which.

mod blueprint;
mod filters;
mod ground;
mod local;
mod moves;
mod needs;
mod neighbours;
mod obstacle;
mod opinion;
mod outfit;
mod packing;
mod platform;
mod resources;
mod simulator;
mod site;
mod storage;

pub(crate) use blueprint::{Blueprint, HOSTNAME_LABEL, Stocks};
pub use ground::Ground;
pub(crate) use moves::{Attempt, Effort, Move};

pub use needs::{HostPort, Needs, NodeTerm, NodeTest, PodInfo, PodTerm, Spread, Standing};
pub use obstacle::{NoRoom, Obstacle};
pub use opinion::Opinion;
pub(crate) use outfit::Choice;
pub use platform::Platform;
pub use resources::Resources;
pub use simulator::Simulator;
pub(crate) use site::Departure;
pub use storage::{Attachment, Claim, Class, Storage, StorageObject, Volume};

/// The key of the NoSchedule taint that a leaving node carries.
pub const LEAVING_TAINT: &str = "sexton.dev/leaving";
pub(crate) use simulator::UNCOUNTED;
