//! Sexton's own resources.
//!
//! The types in `spec` and each `*_spec` are the one definition. Their schema becomes the CRDs (`crd`), and the same
//! schema checks every document (`structure`), from a file or from a cluster, before `pod_policy`,
//! `node_policy`, `image_policy` or `budget` turns it into what the planner takes.

mod alerts;
mod budget;
mod budget_spec;
mod budget_status;
mod checked;
mod crd;
mod document;
mod files;
mod image_policy;
pub mod image_run;
mod image_spec;
mod image_status;
pub mod json_schema;
mod kind;
mod launch;
mod maintenance;
mod maintenance_status;
mod names;
mod node_policy;
mod node_spec;
mod node_status;
mod notifier;
mod placement;
mod pod_policy;
pub mod policy_test;
mod problem;
mod provider;
mod reasons;
mod returning;
mod rule;
mod scheduler_config;
mod schema;
mod scope;
mod slips;
mod spec;
mod status;
mod structure;
mod values;
mod worker_config;

pub use budget_status::{BudgetStatus, GroupStatus, ReportedAlerts};
pub use checked::{Checked, Resource};
pub(crate) use crd::{definition, report_definition, run_definition};
pub use files::{Loaded, load};
pub use image_status::{ImagePolicyStatus, LastRun};
pub(crate) use kind::REPORT;
pub use kind::{Identity, Kind, REPORTS};
pub use maintenance_status::MaintenanceStatus;
pub use names::{is_label_pair, is_namespace, is_object_name};
pub use node_spec::DrainProtection;
pub use node_status::NodePolicyStatus;
pub use notifier::NotifierStatus;
pub use reasons::RuleNames;
pub use scheduler_config::{Extender, SchedulerConfig, Tls};
pub use status::{Condition, PodCounts, PolicyStatus, Readiness};
pub use values::revision;
pub use worker_config::ConfigFile;
