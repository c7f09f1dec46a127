//! Sexton's own resources.
//!
//! The types in `spec` are the one definition. Their schema becomes the CRDs (`crd`), and the same
//! schema checks every document (`structure`), from a file or from a cluster, before `pod_policy`
//! or `budget` turns it into what the planner takes.

mod budget;
mod budget_spec;
mod budget_status;
mod crd;
mod document;
mod files;
mod names;
mod pod_policy;
mod problem;
mod rule;
mod schema;
mod scope;
mod spec;
mod status;
mod structure;
mod values;

pub use budget_status::{BudgetStatus, GroupStatus};
pub(crate) use crd::definition;
pub use document::{Checked, Identity, Kind, Resource};
pub use files::{Loaded, load};
pub use names::is_namespace;
pub use status::{Condition, PodCounts, PolicyStatus, Readiness};
