//! Removing pods: their policies and rules, the planner, and the ledger of what it has spent.

pub mod clocks;
pub mod ledger;
pub mod plan;
pub mod policy;
pub mod rule;
pub mod tenant;
