//! The planners of pods, nodes and images: policies and objects in, verdicts out, with no cluster.
#![expect(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod codes;
mod images;
mod nodes;
mod pods;
