//! The whole controller on paused time, in a cluster, with users and under faults that a seed chooses.
//!
//! `replica` runs Sexton, `network` carries its requests to the server, and `check` judges each
//! write. `cluster` plays the rest of Kubernetes, and `users` and `faults` disturb it all.
#![expect(
    clippy::unwrap_used,
    clippy::missing_panics_doc,
    reason = "a panic is reported with its seed, like any other failure"
)]

mod check;
mod cluster;
mod dice;
mod faults;
mod hearing;
mod logs;
mod network;
mod objects;
mod replica;
mod resources;
mod run;
mod scenario;
mod stored;
mod tally;
mod time;
mod timeline;
mod trace;
mod users;
mod world;

pub use check::{Rule, Violation};
pub use run::{Outcome, simulate};
pub use tally::{Count, Tally};
pub use time::HOUR;

const STATE_NAMESPACE: &str = "sexton-system";
const WORKER_NAMESPACE: &str = "sexton-workers";
