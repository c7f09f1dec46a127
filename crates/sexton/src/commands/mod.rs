//! One module for each command.

pub(crate) mod dashboard;
pub(crate) mod explain;
pub(crate) mod forecast;
mod gather;
pub(crate) mod images;
pub(crate) mod import;
mod in_force;
pub(crate) mod manifests;
pub(crate) mod pause;
pub(crate) mod plan;
mod preview;
pub(crate) mod reaper;
pub(crate) mod run;
pub(crate) mod snapshot;
pub(crate) mod teardown;
pub(crate) mod validate;
