//! All that passes between the controller and a worker: the Job that it starts with an [`Order`],
//! and the pod that it reads a report from.

mod job;
mod observe;
mod order;
pub mod report;

pub use job::{Launch, image_for};
pub use observe::{decode_job, decode_pod};
pub use order::{ORDER_VARIABLE, Order, OrderError};

/// Where workers run unless `--worker-namespace` says otherwise.
pub const DEFAULT_NAMESPACE: &str = "sexton-workers";

pub const ACCOUNT: &str = "sexton-worker";

/// The label of every worker's Job and pod, which holds the UID of its run.
pub const RUN_LABEL: &str = sexton_core::model::WORKER_LABEL;
