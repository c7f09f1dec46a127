//! Retiring nodes: which go, and how far each drain has got.
//!
//! [`plan`] picks nodes in two passes, as the pod planner does: `judge` looks at each alone, and
//! `allot` hands out budgets and room. A picked node becomes a [`Retirement`] in the
//! [`NodeLedger`], and [`progress`] gives each of those its next [`Step`] from what is recorded
//! and what the cluster shows, so that any process can take over at any point. A drain's evictions
//! are requests, which the pod planner judges and the one gate sends. `launch` does the
//! same for the nodes that are launched. A node that is only drained or rebooted is a retirement
//! too, whose last stages put it back, and `maintenance` tells how far those have got.

mod conformance;
mod drain;
mod launch;
mod ledger;
mod maintenance;
mod plan;
mod policy;
mod provider;

pub use crate::author::Author;
pub use conformance::Exercise;
pub use drain::{Adoption, Drains, Progress, Renewal, Step, progress};
pub use launch::{
    Demand, Ending, INSTANCE_TYPE_LABEL, LAUNCH_LABEL, Launch, LaunchProgress, LaunchStage,
    LaunchStep, OFFERING_LABEL, Offering, PINNED_LABELS, Planned, Request, Resize, Shape,
    Succession, Unplaced,
};
pub use ledger::absence::Absence;
pub use ledger::recall::RecallError;
pub use ledger::retirement::{Penalty, Retirement, Setback, Stage};
pub use ledger::{NodeLedger, Roll};
pub use maintenance::conditions::{ConditionChange, NodeCondition};
pub use maintenance::standing::{Standing, State, standings};
pub use plan::budgets::balances;
pub use plan::choice::Choice;
pub use plan::decision::{Decision, Judgement, Placement, Verdict};
pub use plan::explain::{Explanation, PolicyExplanation, explain};
pub use plan::extenders::{Question, questions_about};
pub use plan::hold_reason::{Counted, HoldReason};
pub use plan::occupant::Role;
pub(crate) use plan::occupant::{could_return, moves};
pub use plan::others::is_virtual;
pub use plan::outlook::{Outlook, Stay, outlook};
pub use plan::owned::OwnedInputs;
pub use plan::prospect::look_ahead;
pub use plan::review::{Grounds, Replan};
pub(crate) use plan::survey::{Survey, survey};
pub use plan::touched::Touched;
pub use plan::{Inputs, Plan, Planner, PoolStatus, plan};
pub use policy::clocks::NodeClocks;

pub use policy::finding::{Clock, Finding};
pub use policy::interruption::{Interruption, Signals};
pub use policy::maintenance::Maintenance;
pub use policy::reason::Reason;
pub use policy::reboot::Reboot;
pub use policy::{
    Drain, Drift, KubeletVersion, Launching, NodePolicy, Repair, Symptom, Underutilized,
    VersionError, is_of_the_control_plane,
};
pub use provider::drain_rule::DrainRule;
pub use provider::inventory::{Group, Growth, Inventories, Inventory, Machine, Shrink, Target};
pub use provider::node_pool::{
    NODE_POOL_LABEL, NodePool, Outdated, PoolRequirement, is_of_the_machine,
};
pub use provider::{Action, Answer, Autoscaler, Aws, InventorySource, Platform, Provider};
