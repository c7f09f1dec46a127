//! Launching nodes: for pods that fit nowhere, and as successors to nodes that are to go.
//!
//! The `catalog` has what each pool may launch. `demand` and `succession` choose from it, and each
//! choice becomes a [`Launch`] in the node ledger before anything is sent. `arrival` finds a
//! launch's node, and `progress` gives its next step. Until its node is Ready a launch stands in
//! the simulator as that node, which is why no process launches twice for the same pods.

mod arrival;
mod cancelling;
mod catalog;
mod demand;
mod groups;
mod joining;
mod node_claims;
mod offering;
mod progress;
mod record;
mod request;
mod requesting;
mod rival;
mod succession;

pub(super) use arrival::Arrival;
pub(super) use catalog::{Catalog, Offer};
pub(super) use demand::provide;
pub use demand::{Demand, Planned, Unplaced};
pub use node_claims::PINNED_LABELS;
pub(super) use offering::BYTES_PER_PLACE;
pub use offering::{INSTANCE_TYPE_LABEL, LAUNCH_LABEL, OFFERING_LABEL, Offering, Shape};
pub(super) use progress::survey;
pub use progress::{Ending, LaunchProgress, LaunchStep};
pub(super) use record::Launches;
pub(super) use request::likeness;
pub use request::{Launch, LaunchStage, Request, Resize};
pub(super) use requesting::contested;
pub use succession::Succession;
pub(super) use succession::{Swap, Way};
