//! Everything that Sexton reads and writes as data, with no client in sight.
//!
//! - [`resource`]: its own resources, from YAML or the API server, checked into core's types.
//! - [`wire`]: Kubernetes objects, cut down to core's records.
//! - [`snapshot`], [`state`] and [`report`]: the stored formats.
//! - [`notification`]: what is posted to a chat or a program.
//! - [`worker`]: an image run's Jobs, orders and reports.
//! - [`manifests`]: what is installed in a cluster.

pub mod input;
pub mod manifests;
pub mod notification;
pub mod report;
pub mod resource;
pub mod snapshot;
pub mod state;
pub mod wire;
pub mod worker;

pub const GROUP: &str = "sexton.dev";

pub const API_VERSION: &str = "sexton.dev/v1alpha1";
