//! What the controller reports on a NodePolicy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sexton_core::node::{Decision, LaunchProgress, LaunchStage, Plan, Progress, Stage, Verdict};
use sexton_core::text::cut;
use sexton_core::time::Time;
use sexton_core::verdict::VerdictKind;

use super::{Checked, Condition, Readiness};

const MOST_LISTED: usize = 20;
const LONGEST_MESSAGE: usize = 500;

/// What the controller last made of the policy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NodePolicyStatus {
    /// The generation of the spec that this describes.
    observed_generation: i64,
    /// Ready says whether the policy is in force, and if not, why.
    conditions: Vec<Condition>,
    /// The nodes of its pool.
    nodes: NodeCounts,
    /// The 20 oldest retirements in progress.
    retiring: Vec<Retiring>,
    /// The 20 oldest launches in progress.
    launching: Vec<Launching>,
    /// The first 20 nodes that are due and held back, the blocked ones first.
    held: Vec<Held>,
    /// How many nodes its provider has taken.
    pub removed: u64,
    /// When it last took one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_removal_time: Option<Time>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct NodeCounts {
    /// All of them.
    total: u32,
    /// Being retired.
    leaving: u32,
    /// Being launched, and not yet Ready. They are not in the total until they join.
    coming: u32,
    /// About to be, or would be without dryRun.
    due: u32,
    /// Their time is not up yet.
    waiting: u32,
    /// Due, and waiting their turn.
    deferred: u32,
    /// Due, and protected.
    blocked: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
struct Retiring {
    /// The node.
    node: String,
    /// Why it goes.
    reason: String,
    /// How far it has got.
    stage: Stage,
    /// When it began.
    since: Time,
    /// What it is doing or waiting for.
    message: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
struct Launching {
    /// What its provider knows it by.
    id: String,
    /// The kind of node.
    offering: String,
    /// How far it has got.
    stage: LaunchStage,
    /// When it reached that stage.
    since: Time,
    /// What it is doing or waiting for.
    message: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
struct Held {
    /// The node.
    node: String,
    /// The reason code, as in a plan.
    reason: String,
    /// Why, for people.
    message: String,
}

impl NodePolicyStatus {
    pub fn of(checked: &Checked) -> Self {
        Self::deserialize(&checked.object["status"]).unwrap_or_default()
    }

    /// The status that `checked` should have under this plan. `obstacle` is what the controller lacks.
    pub fn new(checked: &Checked, plan: &Plan, obstacle: Option<String>, now: Time) -> Self {
        let (name, earlier) = (&checked.identity.name, Self::of(checked));
        let census = plan.pools.get(name).cloned().unwrap_or_default();
        let conflict = census.conflicts.first().map(|first| {
            format!(
                "another policy also selects {} of its nodes, such as {first}",
                census.conflicts.len()
            )
        });
        let launches = || plan.drains.launches.iter().filter(|it| it.launch.policy == *name);
        let overdue = launches().find(|it| it.launch.stage == LaunchStage::Overdue);
        let warning = (conflict.or(census.trouble.map(|it| it.to_string())))
            .or(overdue.map(|it| it.message.clone()))
            .or(census.warnings.into_iter().next());
        let readiness = match (checked.node_policy(), obstacle) {
            (None, _) => Readiness::invalid(checked),
            (Some(policy), _) if policy.suspend => Readiness::Suspended,
            (_, Some(why)) => Readiness::Unable(why),
            (Some(policy), None) => match warning {
                Some(trouble) => Readiness::Warning(trouble),
                None if policy.dry_run => Readiness::DryRun,
                None => Readiness::Active,
            },
        };
        let retiring = plan.drains.progress.iter().filter(|it| it.retirement.policy == *name);
        let retiring = retiring.map(|Progress { retirement, message, .. }| Retiring {
            node: retirement.node.to_string(),
            reason: retirement.reason.to_string(),
            stage: retirement.stage,
            since: retirement.began.whole_seconds(),
            message: cut(message, LONGEST_MESSAGE),
        });
        let mut retiring: Vec<_> = retiring.collect();
        let leaving = retiring.len().try_into().unwrap_or(u32::MAX);
        let coming = launches().filter(|it| it.launch.stage <= LaunchStage::Starting).count();
        let (total, coming) = (census.size, coming.try_into().unwrap_or(u32::MAX));
        let launching = launches().map(|LaunchProgress { launch, message, .. }| Launching {
            id: launch.id.to_string(),
            offering: launch.offering.to_string(),
            stage: launch.stage,
            since: launch.since.whole_seconds(),
            message: cut(message, LONGEST_MESSAGE),
        });
        let (mut nodes, mut held) =
            (NodeCounts { total, leaving, coming, ..NodeCounts::default() }, Vec::new());
        for Decision { node, judgement, also_matched, .. } in &plan.decisions {
            let mut all = std::iter::once(judgement).chain(also_matched);
            let Some(own) = all.find(|it| it.policy == *name && it.finding.is_some()) else {
                continue;
            };
            *match own.verdict.kind() {
                VerdictKind::Remove => &mut nodes.due,
                VerdictKind::Wait => &mut nodes.waiting,
                VerdictKind::Defer => &mut nodes.deferred,
                VerdictKind::Block => &mut nodes.blocked,
            } += 1;
            if let Verdict::Held(hold_reason) = &own.verdict {
                let (node, reason) = (node.meta.name.to_string(), hold_reason.code().into());
                let message = cut(&hold_reason.to_string(), LONGEST_MESSAGE);
                held.push((own.verdict.kind(), Held { node, reason, message }));
            }
        }
        held.sort_by_key(|(verdict, _)| *verdict != VerdictKind::Block);
        retiring.truncate(MOST_LISTED);
        Self {
            observed_generation: checked.generation(),
            conditions: vec![readiness.condition(checked.generation(), &earlier.conditions, now)],
            nodes,
            retiring,
            launching: launching.take(MOST_LISTED).collect(),
            held: held.into_iter().map(|(_, held)| held).take(MOST_LISTED).collect(),
            ..earlier
        }
    }
}
