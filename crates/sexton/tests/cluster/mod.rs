mod alerts;
mod budgets;
mod client;
mod clocks;
mod conditions;
mod crds;
mod denials;
mod election;
mod encodings;
mod faults;
mod first_steps;
mod limits;
pub(crate) mod notifications;
mod owners;
mod pauses;
mod real_kubelet;
mod removals;
mod rights;
mod running;
mod stalls;
mod status;
mod tenants;
mod vanishing;
mod workloads;

/// Everything, now.
const ANY_AGE: &str = "rules: [{olderThan: 0}]";
const DEAD: &str = "rules: [{name: dead, phases: [Failed, Succeeded]}]";
