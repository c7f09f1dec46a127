//! Since when a pod has been in a state.
//!
//! Most of that is on the pod. What is not, the controller writes down as it sees it happen:
//! [`Clocks`] is that record, and [`Since`] is the answer with the evidence behind it.

mod evidence;
mod placements;
mod record;
mod restarts;
mod sizes;
mod streak;

pub(crate) use evidence::Evidence;
pub use evidence::{Since, TimeSource};
pub use placements::Placements;
pub use record::{Clocks, Sighting};
