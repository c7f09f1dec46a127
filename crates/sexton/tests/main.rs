//! Sexton's tests above the unit level, in one binary so that they share one control plane.
//!
//! - `cli`: the binary, on files.
//! - `cluster`: the binary, against a real control plane.
//! - `compat`: pod-reaper's drop-in, and what imported pod policies select.
//! - `docs`: the manual's commands, YAML and links, and the pages that are made from the code.
//! - `images`: image policies, at each of those levels and on a real runtime.
//! - `install`: the chart, the packages and the teardown.
//! - `watching`: metrics, probes, alerts, the history, the forecast and the dashboard.
//! - `nodes`: node policies on the control plane, and the fit simulator beside the real scheduler.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic")]

mod cli;
mod cluster;
mod compat;
mod docs;
mod images;
mod install;
mod layout;
mod nodes;
mod support;
mod watching;
