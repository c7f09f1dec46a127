//! Where the pods of a leaving node would go, or the constraint that stops each.
//!
//! It follows kube-scheduler's filters, and wherever it departs from them it says "does not fit".
//! For a drain a destination is one that works, not a prediction. Only `layout` follows the scores too.
//! Nodes that do not exist yet can be added from blueprints, and `provision` chooses which.

mod blueprint;
mod by_host;
mod cohorts;
mod extenders;
mod filters;
mod fleet;
mod host;
mod hosts;
mod layout;
mod local;
mod moves;
mod neighbours;
mod obstacle;
mod opinion;
mod own_node;
mod packing;
mod platform;
mod pod_info;
mod pods;
mod provision;
mod simulator;
mod storage;
mod tally;

pub(crate) use blueprint::{Blueprint, Stocks};
pub use extenders::{Extenders, Subject};
pub(crate) use fleet::is_taken_by_another;
pub use fleet::{Fleet, Part};
pub(crate) use moves::{Attempt, Effort, Move};
pub use pods::PodInfos;

pub(crate) use host::Departure;
pub(crate) use layout::{Drawback, Fault, Layout, Refusal};
pub use layout::{Misplacement, TaintFilter, likely_nodes};
pub(crate) use local::LocalVolumes;
pub use obstacle::{NoRoom, Obstacle};
pub use opinion::Opinion;
pub(crate) use own_node::OwnNode;
pub use platform::Platform;
pub use pod_info::{PodInfo, Standing};
pub(crate) use provision::Choice;
pub use simulator::Simulator;
pub use storage::{Attachment, Claim, Class, Storage, StorageObject, Volume};

pub(crate) use simulator::UNCOUNTED;
