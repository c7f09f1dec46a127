//! The planner: policies, a cluster, the ledger and a time go in; a [`Plan`] comes out.
//!
//! It works in two passes. `judge` looks at each pod alone: does a rule match, is its time up, is
//! it protected. `allot` then takes the survivors in each policy's order and hands out what is
//! scarce: budgets, PDB allowances, `maxUnavailable` and `maxPerRun`.

mod accounts;
mod allot;
mod counts;
mod decision;
mod drain;
mod explain;
mod health;
mod holders;
mod judge;
mod keep;
mod loss;
mod matcher;
mod moves;
mod order;
mod outcome;
mod prospect;
mod protect;
mod reason;
mod request;
mod room;
mod spending;
mod tally;
mod tick;
mod unavailable;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use accounts::balances;
pub use decision::{DOWNTIME, Decision, Group, Judgement, Reservation, Stake, Verdict};
pub(crate) use drain::{DrainBudgets, DrainProtections, can_surge, is_frozen};
pub use explain::{Explanation, PolicyExplanation, explain};
pub use holders::{Holding, holdings};
pub(crate) use judge::STUCK_AFTER;
pub(crate) use keep::{drain_opt_out, is_kept, kept_until, node_keep};
pub use loss::Loss;
pub use matcher::{Matcher, Rank};
pub use moves::{Moves, NO_MOVES};
pub use outcome::Outcome;
pub(crate) use prospect::budgets_of;
pub use prospect::look_ahead;
pub(crate) use protect::{is_critical, pdb_blocker};
pub(crate) use reason::protection_text;
pub use reason::{Blocker, Deferral, Holder, RestartProblem};
pub use request::{NO_REQUESTS, Origin, RemovalRequest, Requests};
pub(crate) use tick::runs_of;
pub use tick::{Tick, next_run_boundary, open_tick};

use crate::budget::Budget;
use crate::fit::Fleet;
use crate::model::{Cluster, Pod, PodKey};
use crate::pause::Pause;
use crate::pod::clocks::Clocks;
use crate::pod::ledger::Ledger;
use crate::pod::policy::PodPolicy;
use crate::text::Text;
use crate::time::Time;

#[derive(Debug, Clone, Copy)]
pub struct Inputs<'a> {
    pub cluster: &'a Cluster,
    /// Whole nodes and storage, to tell where replacements fit. Without them that goes unchecked.
    pub fleet: Option<&'a Fleet>,
    pub policies: &'a [Arc<PodPolicy>],
    pub requests: &'a Requests,
    /// What rebalancing has found. Without it, a plan works that out for itself.
    pub moves: Option<&'a Moves>,
    /// The budgets. `None` if the view of them is missing or stale.
    pub budgets: Option<&'a [Arc<Budget>]>,
    /// The pause, if there is one, or `Err` if that cannot be told.
    pub pause: Result<Option<&'a Pause>, &'a str>,
    /// The ledger, or why it cannot be used.
    pub ledger: Result<&'a Ledger, &'a str>,
    /// What the controller has seen happen.
    pub clocks: &'a Clocks,
    /// Removals that the API server has just turned down, by pod UID.
    pub refusals: &'a HashMap<Text, Refusal>,
    pub now: Time,
    /// When a `run --once` began: it stands in for a tick of every schedule.
    pub once: Option<Time>,
}

impl<'a> Inputs<'a> {
    pub(crate) fn pause_in_force(self) -> Option<&'a Pause> {
        self.pause.ok()?.filter(|pause| pause.holds_at(self.now))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub until: Time,
    pub message: Text,
}

#[derive(Debug, Clone)]
pub struct Plan {
    pub at: Time,
    /// Removals in the order to send them, then what is deferred, what waits and what is blocked.
    pub decisions: Vec<Decision>,
    pub pause: Option<Pause>,
    /// Matching pods that are on their way out, and when each would count as stuck.
    pub leaving: Vec<(PodKey, Time)>,
}

pub fn plan(inputs: Inputs<'_>) -> Plan {
    plan_pods(inputs, inputs.cluster.pods())
}

/// Plans for some pods. If they include every contender in their decisions' [`Group`]s, each
/// gets the verdict that [`plan`] would give it.
pub fn plan_pods<'a>(inputs: Inputs<'a>, pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> Plan {
    // A tenant's policies cost nothing in plans for other namespaces.
    let pods: Vec<_> = pods.into_iter().collect();
    let namespaces: HashSet<_> = pods.iter().map(|pod| &pod.namespace).collect();
    let is_concerned =
        |it: &&Arc<PodPolicy>| it.id.namespace.as_ref().is_none_or(|own| namespaces.contains(own));
    let policies: Vec<_> = inputs.policies.iter().filter(is_concerned).cloned().collect();
    let inputs = Inputs { policies: &policies, ..inputs };
    let moves = (inputs.moves.is_none() && !pods.is_empty()).then(|| Moves::find(inputs, |_| true));
    let inputs = Inputs { moves: inputs.moves.or(moves.as_ref()), ..inputs };
    let mut judge = judge::Judge::new(inputs);
    let mut leaving = Vec::new();
    let mut cases = Vec::new();
    for pod in pods {
        match judge.case(pod) {
            judge::Judged::Case(case) => cases.push(case),
            judge::Judged::Leaving(stuck_at) => leaving.push((pod.key(), stuck_at)),
            judge::Judged::NoMatch => {}
        }
    }
    allot::allot(inputs, judge.policies(), &mut cases);
    let mut decisions: Vec<_> = cases.into_iter().filter_map(judge::Case::decide).collect();
    decisions.sort_by(Decision::presentation_order);
    Plan { at: inputs.now, pause: inputs.pause_in_force().cloned(), decisions, leaving }
}
