mod budgets;
mod client;
mod clocks;
mod crds;
mod election;
mod encodings;
mod faults;
mod limits;
mod real_kubelet;
mod removals;
mod rights;
mod running;
mod workloads;

/// Everything, now.
const ANY_AGE: &str = "rules: [{olderThan: 0}]";
const DEAD: &str = "rules: [{name: dead, phases: [Failed, Succeeded]}]";
