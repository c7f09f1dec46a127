//! What the controller reports on a Maintenance.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sexton_core::node::{NodePolicy, Provider, Standing, State};
use sexton_core::text::cut;
use sexton_core::time::Time;

use super::{Checked, Condition, Readiness};

const MOST_LISTED: usize = 50;
const LONGEST_MESSAGE: usize = 500;

/// How far it has got.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MaintenanceStatus {
    /// The generation of the spec that this describes.
    observed_generation: i64,
    /// Ready says whether it is in force, and if not, why. Complete says whether every node is drained, or has been rebooted.
    conditions: Vec<Condition>,
    /// Planned, InProgress, Blocked, Drained, Rebooted or Ended.
    phase: Option<State>,
    /// How many of its nodes are done, of how many.
    progress: String,
    /// When the last node is expected to be done, by a forecast that is made again each minute.
    expected_finish: Option<Time>,
    /// The first 50 of its nodes, those that need a look first.
    nodes: Vec<NodeStatus>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
struct NodeStatus {
    /// The node.
    node: String,
    /// How far it has got.
    state: State,
    /// The stage of its drain, or the reason code of what holds it.
    reason: String,
    /// What it is doing or waiting for.
    message: String,
}

impl MaintenanceStatus {
    /// `obstacle` is what the controller lacks.
    pub fn new(
        checked: &Checked,
        mut all: Vec<Standing>,
        expected: Option<Time>,
        obstacle: Option<String>,
        now: Time,
    ) -> Self {
        let policy = checked.node_policy().map(AsRef::as_ref);
        all.sort_by_key(|it| it.state);
        let blocked = all.first().filter(|it| it.state == State::Blocked);
        let readiness = match (policy, obstacle, blocked) {
            (None, ..) => Readiness::invalid(checked),
            (Some(policy), ..) if policy.suspend => Readiness::Suspended,
            (_, Some(why), _) => Readiness::Unable(why),
            (.., Some(it)) => Readiness::Warning(cut(
                &format!("{} is blocked: {}", it.node, it.message),
                LONGEST_MESSAGE,
            )),
            _ if all.is_empty() => Readiness::Warning("it selects no node".into()),
            (Some(policy), ..) if policy.dry_run => Readiness::DryRun,
            _ => Readiness::Active,
        };
        let phase = policy.filter(|it| !it.suspend).and_then(|it| phase(it, &all, now));
        let progress =
            format!("{}/{}", all.iter().filter(|it| it.state.is_done()).count(), all.len());
        let earlier = Self::deserialize(&checked.object["status"]).unwrap_or_default().conditions;
        let (generation, is_done) = (checked.generation(), phase.is_some_and(State::is_done));
        let reason = phase.map_or("Idle".into(), |it| it.to_string());
        let complete = Condition::new(
            "Complete",
            is_done,
            (&reason, &format!("{progress} nodes are done")),
            generation,
            &earlier,
            now,
        );
        let nodes = all.into_iter().take(MOST_LISTED).map(|it| NodeStatus {
            node: it.node.to_string(),
            state: it.state,
            reason: it.reason,
            message: cut(&it.message, LONGEST_MESSAGE),
        });
        Self {
            observed_generation: generation,
            conditions: vec![readiness.condition(generation, &earlier, now), complete],
            phase,
            progress,
            expected_finish: expected
                .filter(|_| matches!(phase, Some(State::Planned | State::InProgress))),
            nodes: nodes.collect(),
        }
    }
}

fn phase(policy: &NodePolicy, all: &[Standing], now: Time) -> Option<State> {
    let has = |state| all.iter().any(|it| it.state == state);
    let maintenance = policy.maintenance.as_ref()?;
    Some(if has(State::InProgress) || has(State::Waiting) {
        State::InProgress
    } else if maintenance.from > Some(now) {
        State::Planned
    } else if !all.is_empty() && all.iter().all(|it| it.state.is_done()) {
        if policy.provider == Provider::Agent { State::Rebooted } else { State::Drained }
    } else if maintenance.is_over(now) {
        State::Ended
    } else {
        State::Blocked
    })
}
