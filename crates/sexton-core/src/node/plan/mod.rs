//! Choosing the nodes that go, and what choosing and draining both know of the cluster.

mod allot;
mod autoscaler;
pub(super) mod budgets;
pub(super) mod choice;
pub(super) mod context;
mod control_plane;
pub(super) mod decision;
pub(super) mod explain;
pub(super) mod extenders;
pub(super) mod hold_reason;
pub(super) mod judge;
mod keeping;
mod machines;
pub(super) mod occupant;
pub(super) mod others;
pub(super) mod outlook;
mod overlap;
pub(super) mod owned;
pub(super) mod pool;
pub(super) mod prospect;
pub(super) mod retired;
pub(super) mod review;
pub(super) mod room;
mod staging;
pub(super) mod survey;
mod swap;
mod tally;
pub(super) mod touched;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::context::NodeContext;
use self::review::Grounds;
use super::{
    Action, Decision, Demand, Drains, HoldReason, Inventories, InventorySource, Launch, NodeClocks,
    NodeLedger, NodePolicy, Question, Verdict, drain, launch,
};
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
    pub pools: BTreeMap<Text, PoolStatus>,
    /// The providers whose inventories bear on a node that is due, or show one as taken.
    pub consults: BTreeSet<InventorySource>,
    /// When time alone can next change it.
    pub next_change: Option<Time>,
    /// What it takes to bring it up to date after a change.
    pub grounds: Grounds,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PoolStatus {
    pub size: u32,
    /// The nodes that another policy selects too.
    pub conflicts: Vec<Text>,
    /// What holds back the whole pool, or all its nodes of one reason.
    pub trouble: Option<HoldReason>,
    /// The nodes that new pods should avoid.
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

pub fn plan(inputs: Inputs<'_>) -> Plan {
    let context = NodeContext::new(inputs);
    let mut room = room::PlacementState::new(&context, None);
    let drains = drain::survey(&context, &mut room);
    let mut demand = launch::provide(&context, &mut room);
    let mut judge = judge::Judge::new(&context);
    let mut cases = judge.cases(&mut room);
    allot::allot(&context, &mut room, &mut cases, 0);
    // A dry run shows what it would do alone, and so changes nothing that a live policy sees.
    for trial in context.pools.iter().filter(|pool| pool.policy.dry_run) {
        let mut room = room::PlacementState::new(&context, Some(trial));
        if trial.policy.launch.is_some() {
            demand.add_trial(launch::provide(&context, &mut room));
        }
        let mut own = judge.cases(&mut room);
        allot::allot(&context, &mut room, &mut own, cases.len());
        cases.append(&mut own);
    }
    let windows = inputs.pods.budgets.into_iter().flatten();
    let windows = windows.filter_map(|budget| budget.calendar(context.now).next_change);
    let steering = inputs.ledger.ok().and_then(|ledger| ledger.next_steering(context.now));
    let moments = cases.iter().flat_map(|it| it.moments(false)).chain(windows).chain(steering);
    let (questions, ask_again) = context.take_questions();
    let batches = demand.launches.iter().filter_map(|it| it.not_before);
    let ends = context.pools.iter().filter_map(|it| it.policy.maintenance.as_ref()?.until);
    let moments = moments
        .chain(ends)
        .chain(ask_again)
        .chain(batches)
        .chain(context.catalog().moments.clone());
    let grounds = Grounds::new(&context, &cases, moments.filter(|at| *at > context.now).min());
    Plan {
        next_change: grounds.next_plan().into_iter().chain(grounds.next_review()).min(),
        grounds,
        decisions: decision::decide(cases, &drains, inputs.fleet),
        pools: context
            .pools
            .iter()
            .map(|it| (it.policy.name.clone(), context.pool_status(it)))
            .collect(),
        consults: (judge
            .consults
            .iter()
            .chain(&demand.consults)
            .chain(context.taken.values().map(|it| it.1)))
        .cloned()
        .chain(
            context
                .pools
                .iter()
                .filter(|it| it.policy.asks_its_provider())
                .filter_map(|it| it.policy.source()),
        )
        .collect(),
        demand,
        questions,
        drains,
    }
}
