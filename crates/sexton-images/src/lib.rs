//! Sexton on one node. It knows the runtime and the scanners, and nothing of the API server.
//!
//! A [`Sweep`] looks at the [`Runtime`], has the scanners look at what the rules need, and asks
//! core's planner. To prune, it asks again just before each removal.

mod cri;
mod history_file;
mod scanner;
mod sweep;

pub use cri::{Endpoint, EndpointError, Runtime, RuntimeError};
pub use scanner::read_scan;
pub use sweep::{Bound, Cluster, Mode, OnNode, Sweep, Swept};
