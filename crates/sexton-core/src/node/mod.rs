//! Retiring nodes: which go, and how far each drain has got.
//!
//! [`plan`] picks nodes in two passes, as the pod planner does: `judge` looks at each alone, and
//! `allot` hands out budgets and room. A picked node becomes a [`Retirement`] in the
//! [`NodeLedger`], and [`progress`] gives each of those its next [`Step`] from what is recorded
//! and what the cluster shows, so that any process can take over at any point. A drain's evictions
//! are requests, which the pod planner judges and the one gate sends. `capacity` does the
//! same for the nodes that are launched.

mod allot;
mod books;
mod capacity;
mod choice;
mod clocks;
mod decision;
mod drain;
mod explain;
mod extenders;
mod finding;

mod context;
mod hold_reason;
mod inventory;
mod judge;
mod keeping;
mod ledger;
mod occupant;
mod others;
mod outlook;
mod owned;
mod policy;
mod pool;
mod provider;
mod reason;
mod retired;
mod retirement;
mod room;
mod staging;
mod steering;
mod swap;
mod tally;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use books::balances;
pub use capacity::{
    Demand, Ending, LAUNCH_LABEL, Launch, LaunchProgress, LaunchStage, LaunchStep, OFFERING_LABEL,
    Offering, Planned, Request, Resize, Shape, Succession, Unplaced,
};
pub use choice::Choice;
pub use clocks::NodeClocks;
pub use decision::{Decision, Judgement, Placement, Verdict};
pub use drain::{Drains, Progress, Step, progress};
pub use explain::{Explanation, PolicyExplanation, explain};
pub use extenders::{Question, questions_about};
pub use finding::{Clock, Finding};
pub use hold_reason::{Counted, HoldReason};
pub use inventory::{Group, Growth, Inventories, Inventory, Machine, Shrink, Target};
pub use ledger::{NodeLedger, Roll};
pub use occupant::Role;
pub use outlook::{Outlook, Stay, outlook};
pub use owned::OwnedInputs;
pub use policy::{
    Drain, Drift, KubeletVersion, Launching, NodePolicy, Repair, Symptom, Underutilized,
    VersionError,
};
pub use provider::{Action, Answer, InventorySource, Platform, Provider, SecretKey, Webhook};
pub use reason::Reason;
pub use retirement::{Penalty, Retirement, Setback, Stage};

use self::context::NodeContext;
use crate::fit::Fleet;
use crate::price::Price;
use crate::text::Text;
use crate::time::Time;

/// Everything that a plan for nodes depends on.
#[derive(Debug, Clone, Copy)]
pub struct Inputs<'a> {
    /// The pods, the budgets, the pause and the time. Its policies play no part.
    pub pods: crate::pod::plan::Inputs<'a>,
    pub fleet: &'a Fleet,
    /// The policies. `None` if the view of them is stale.
    pub policies: Option<&'a [Arc<NodePolicy>]>,
    pub planner: Planner<'a>,
    pub ledger: Result<&'a NodeLedger, &'a str>,
    /// Since when each node's pods have been the same.
    pub clocks: &'a NodeClocks,
    pub inventories: &'a Inventories,
}

/// Who is planning. Several controllers may share a ledger, each with policies of its own.
#[derive(Debug, Clone, Copy, Default)]
pub struct Planner<'a> {
    pub from_files: bool,
    /// A name that no other process has.
    pub instance: &'a str,
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// Removals in the order to begin them, then what is deferred, what waits and what is blocked.
    pub decisions: Vec<Decision>,
    pub drains: Drains,
    /// The nodes to launch for pods that fit nowhere. Successors are with their decisions.
    pub demand: Demand,
    /// What the scheduler's extenders are to be asked before nodes are chosen.
    pub questions: Vec<Question>,
    pub pools: BTreeMap<Text, Census>,
    /// The providers whose inventories bear on a node that is due.
    pub consults: BTreeSet<InventorySource>,
    /// When time alone can next change it.
    pub next_change: Option<Time>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Census {
    pub size: u32,
    /// Those that another policy selects too.
    pub conflicts: Vec<Text>,
    /// What holds back the whole pool, or all its nodes of one reason.
    pub trouble: Option<HoldReason>,
    /// Those that new pods should avoid.
    pub steered: BTreeSet<Text>,
    pub launches: bool,
    pub warnings: Vec<String>,
}

impl Plan {
    /// The successors of the nodes that go now, each once, and whether it is of a dry run.
    pub fn successors(&self) -> impl Iterator<Item = (&Launch, bool)> {
        let mut seen = BTreeSet::new();
        let all = self.decisions.iter().flat_map(|decision| {
            decision.successors.iter().map(|launch| (launch, decision.judgement.dry_run))
        });
        all.filter(move |(launch, _)| !launch.is_awaited && seen.insert(&launch.id))
    }

    /// What the nodes that it launches cost, and what those that it gives up did. `None` if a price
    /// is missing. Dry runs count.
    pub fn costs(&self) -> Option<(Price, Price)> {
        let launches = self.demand.launches.iter().map(|it| &it.launch);
        let added = launches.chain(self.successors().map(|it| it.0)).map(|it| it.price);
        let given_up = self.decisions.iter().filter(|Decision { judgement, .. }| {
            let launches = self.pools.get(&judgement.policy).is_some_and(|it| it.launches);
            launches && judgement.verdict == Verdict::Remove && judgement.action() == Action::Shrink
        });
        added.sum::<Option<_>>().zip(given_up.map(|it| it.price).sum())
    }
}

/// For each decision, all that would block its node if it were due now, room apart.
pub(crate) fn blockers(inputs: Inputs<'_>, decisions: &[Decision]) -> Vec<Vec<HoldReason>> {
    let context = NodeContext::new(inputs);
    let mut judge = judge::Judge::new(&context);
    decisions.iter().map(|it| judge.blockers(&it.node, &it.judgement)).collect()
}

pub fn plan(inputs: Inputs<'_>) -> Plan {
    let context = NodeContext::new(inputs);
    let mut room = room::PlacementState::new(&context, None);
    let drains = drain::survey(&context, &mut room);
    let mut demand = capacity::provide(&context, &mut room);
    let mut judge = judge::Judge::new(&context);
    let mut cases = judge.cases(&mut room);
    allot::allot(&context, &mut room, &mut cases, 0);
    // A dry run shows what it would do alone, and so changes nothing that a live policy sees.
    for trial in context.pools.iter().filter(|pool| pool.policy.dry_run) {
        let mut room = room::PlacementState::new(&context, Some(trial));
        if trial.policy.launch.is_some() {
            demand.add_trial(capacity::provide(&context, &mut room));
        }
        let mut own = judge.cases(&mut room);
        allot::allot(&context, &mut room, &mut own, cases.len());
        cases.append(&mut own);
    }
    let windows = inputs.pods.budgets.into_iter().flatten();
    let windows = windows.filter_map(|budget| budget.calendar(context.now).next_change);
    let steering = inputs.ledger.ok().and_then(|ledger| ledger.next_steering(context.now));
    let moments = cases.iter().flat_map(judge::Case::moments).chain(windows).chain(steering);
    let (questions, ask_again) = context.take_questions();
    let batches = demand.launches.iter().filter_map(|it| it.not_before);
    let moments = moments.chain(ask_again).chain(batches).chain(context.market().moments.clone());
    Plan {
        next_change: moments.filter(|at| *at > context.now).min(),
        decisions: decision::decide(cases, &drains, inputs.fleet),
        pools: context
            .pools
            .iter()
            .map(|it| (it.policy.name.clone(), context.census(it)))
            .collect(),
        consults: &judge.consults | &demand.consults,
        demand,
        questions,
        drains,
    }
}
