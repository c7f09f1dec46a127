//! One module for each command.

mod advice;
pub(crate) mod agent;
mod alerts;
pub(crate) mod check_provider;
pub(crate) mod dashboard;
pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod forecast;
mod gather;
pub(crate) mod history;
pub(crate) mod images;
pub(crate) mod import;
mod in_force;
pub(crate) mod maintenance;
pub(crate) mod manifests;
pub(crate) mod pause;
pub(crate) mod plan;
mod preview;
pub(crate) mod reaper;
pub(crate) mod run;
pub(crate) mod scan;
pub(crate) mod schema;
pub(crate) mod snapshot;
pub(crate) mod status;
pub(crate) mod teardown;
pub(crate) mod test;
pub(crate) mod validate;
