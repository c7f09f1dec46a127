//! The planners of pods and nodes: policies and objects in, verdicts out, with no cluster.
#![expect(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod nodes;
mod pods;
