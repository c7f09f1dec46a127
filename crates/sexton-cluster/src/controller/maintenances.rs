//! The status of each Maintenance, and the forecast in the background that says when it will be done.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use sexton_api::resource::{Checked, Kind, MaintenanceStatus};
use sexton_core::forecast::expected_finishes;
use sexton_core::node::{self, OwnedInputs, State};
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Controller;

const PACE: Duration = Duration::from_mins(1);
const LEAST_REST: Duration = Duration::from_secs(2);
/// It rests for this many times as long as it took.
const REST_PER_COST: u32 = 20;
/// The same while no node has got any further.
const IDLE_REST_PER_COST: u32 = 500;

/// Each unfinished Maintenance's revision, and how many of its nodes are in each state that has yet to end.
type Progress = Vec<(Text, [usize; 2])>;

#[derive(Default)]
pub(super) struct Finishes {
    expected: BTreeMap<Text, Time>,
    task: JoinSet<(BTreeMap<Text, Time>, Duration)>,
    /// What the latest forecast was made on, and when.
    made: Option<(Progress, Instant)>,
    rests_until: Option<Instant>,
    took: Duration,
}

impl Finishes {
    /// Waits for the forecast in progress. `None` if there is none.
    pub(super) async fn finished(&mut self) -> Option<()> {
        let (expected, took) = self.task.join_next().await?.ok()?;
        (self.expected, self.took) = (expected, took);
        self.rests_until = Some(Instant::now() + LEAST_REST.max(took * REST_PER_COST));
        Some(())
    }
}

impl Controller {
    fn standings(&self, checked: &Checked, now: Time) -> Vec<node::Standing> {
        let policy = checked.node_policy();
        policy
            .map(|it| node::standings(self.node_inputs(now), &self.nodes.plan, it))
            .unwrap_or_default()
    }

    /// Begins a forecast if one is needed. Gives the time to look again.
    pub(super) fn review_finishes(&mut self, now: Time) -> Option<Time> {
        let all =
            self.resources.in_the_cluster().filter(|it| it.identity.kind == Kind::Maintenance);
        let progress = all.filter_map(|checked| {
            let policy = checked.node_policy().filter(|it| !it.dry_run && !it.suspend)?;
            let standings = self.standings(checked, now);
            let count =
                |states: &[State]| standings.iter().filter(|it| states.contains(&it.state)).count();
            let counts = [count(&[State::Planned, State::Waiting]), count(&[State::InProgress])];
            (counts != [0, 0]).then(|| (policy.revision.clone(), counts))
        });
        let progress: Progress = progress.collect();
        progress.first()?;
        let Finishes { task, made, rests_until, took, .. } = &self.finishes;
        let is_current = made.as_ref().is_some_and(|(basis, at)| {
            *basis == progress && at.elapsed() < PACE.max(*took * IDLE_REST_PER_COST)
        });
        let is_free = task.is_empty() && rests_until.is_none_or(|at| at <= Instant::now());
        if is_free && !is_current && self.has_current_pods() && self.nodes.fleet.lost.is_empty() {
            let (copy, began) = (OwnedInputs::from(self.node_inputs(now)), Instant::now());
            let forecast = move || (expected_finishes(copy.inputs()), began.elapsed());
            self.api.background.spawn(&mut self.finishes.task, forecast);
            self.finishes.made = Some((progress, began));
        }
        Some(now + sexton_core::time::Duration::seconds(if is_current { 20 } else { 2 }))
    }

    /// `None` until the nodes and their ledger have been read.
    pub(super) fn maintenance_status(&self, checked: &Checked, now: Time) -> Option<Value> {
        let (obstacle, inputs) = (self.node_obstacle(checked), self.node_inputs(now));
        let is_known = inputs.ledger.is_ok() && inputs.fleet.lost.is_empty();
        let has_news = is_known
            || obstacle.is_some()
            || self.node_ledger_fault().is_some()
            || checked.resource.is_none();
        let expected =
            checked.node_policy().and_then(|it| self.finishes.expected.get(&it.name)).copied();
        (has_news && self.view.namespace.is_none()).then(|| {
            json!(MaintenanceStatus::new(
                checked,
                self.standings(checked, now),
                expected,
                obstacle,
                now
            ))
        })
    }
}
