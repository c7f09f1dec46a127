//! Nodes in a plan, for people and for programs.

use std::collections::HashMap;

use serde::Serialize;
use sexton_core::node::{
    Author, Decision, HoldReason, Judgement, Placement, Role, Succession, Verdict,
};
use sexton_core::pod::plan::{Blocker, DOWNTIME, Outcome};
use sexton_core::pod::policy::Action;
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::entry::{BudgetEntry, Clock, JudgementEntry, OutcomeEntry, Protection};
use super::terminal::{BOLD, PLAIN, Table};
use super::words::summary_word;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NodeEntry<'a> {
    #[serde(flatten)]
    object: NodeObject<'a>,
    #[serde(flatten)]
    pub(super) judgement: JudgementEntry<'a>,
    pub(super) also_matched: Vec<JudgementEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pods: Option<Vec<PodEntry<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    succession: Option<Succession>,
    #[serde(flatten)]
    outcome: OutcomeEntry<'a>,
}

#[derive(Serialize)]
pub(super) struct NodeObject<'a> {
    kind: &'static str,
    namespace: Option<&'a str>,
    name: &'a str,
    uid: &'a str,
    node: &'a str,
}

#[derive(Serialize)]
pub(super) struct PodEntry<'a> {
    namespace: &'a str,
    name: &'a str,
    role: &'static str,
    action: Option<Action>,
    destination: Option<&'a str>,
    #[serde(rename = "hindrances")]
    hold_reasons: Vec<Protection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    overrides: Option<Protection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    awaits: Option<Protection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    downtime: Option<&'static str>,
}

impl<'a> NodeObject<'a> {
    pub(super) fn new(node: &'a sexton_core::model::Node) -> Self {
        Self {
            kind: "Node",
            namespace: None,
            name: &node.meta.name,
            uid: &node.uid,
            node: &node.meta.name,
        }
    }
}

impl<'a> NodeEntry<'a> {
    pub(super) fn new(decision: &'a Decision, outcome: Option<&'a Outcome>, at: Time) -> Self {
        let mut judgement = JudgementEntry::of_a_node(&decision.judgement, at);
        judgement.dry_run |= outcome == Some(&Outcome::DryRun);
        let goes = decision.judgement.verdict == Verdict::Remove;
        judgement.message += &remarks(&decision.pods);
        Self {
            object: NodeObject::new(&decision.node),
            judgement,
            also_matched: decision
                .also_matched
                .iter()
                .map(|it| JudgementEntry::of_a_node(it, at))
                .collect(),
            pods: goes.then(|| decision.pods.iter().map(PodEntry::new).collect()),
            succession: Some(decision.judgement.succession).filter(|it| *it != Succession::None),
            outcome: outcome.into(),
        }
    }
}

impl<'a> JudgementEntry<'a> {
    pub(super) fn of_a_node(judgement: &'a Judgement, at: Time) -> Self {
        let Judgement { policy, dry_run, provider, reason, finding, verdict, .. } = judgement;
        let (author, policy) = Author::of(policy);
        Self {
            planned_move: None,
            policy,
            policy_kind: author.as_str(),
            rule: reason.as_str(),
            action: judgement.action().to_string(),
            provider: (!reason.returns()).then(|| provider.name()),
            dry_run: *dry_run,
            verdict: verdict.kind(),
            reason: verdict.reason(),
            message: judgement.message(at),
            not_before: judgement.not_before(),
            then: judgement.prospect.as_ref().and_then(|it| it.then.as_ref()),
            clock: finding.as_ref().and_then(|it| it.clock.as_ref()).map(Clock::of_a_node),
            budget: match verdict {
                Verdict::Held(HoldReason::Budget(it, _) | HoldReason::PodBudget(_, it)) => {
                    BudgetEntry::new(it)
                }
                _ => None,
            },
        }
    }
}

impl<'a> PodEntry<'a> {
    pub(super) fn new(
        placement @ Placement { pod, role, action, destination, hold_reasons, .. }: &'a Placement,
    ) -> Self {
        let pdb = |it: &Blocker| Protection { reason: it.code(), message: it.to_string() };
        Self {
            namespace: &pod.namespace,
            name: &pod.name,
            role: match role {
                Role::Moves => "Moves",
                Role::Terminating => "Terminating",
                Role::Fixture => "Stays",
                Role::Over => "Finished",
            },
            action: *action,
            overrides: placement.overrides.as_ref().map(pdb),
            awaits: placement.awaits.as_ref().map(pdb),
            downtime: placement.causes_downtime.then_some(DOWNTIME),
            destination: destination.as_deref(),
            hold_reasons: hold_reasons
                .iter()
                .map(|it| Protection { reason: it.code(), message: it.cause() })
                .collect(),
        }
    }
}

pub(super) fn table(
    decisions: &[Decision],
    outcomes: Option<&HashMap<Text, Outcome>>,
    at: Time,
) -> Table {
    let mut table = Table::default();
    let third = if outcomes.is_some() { "OUTCOME" } else { "WHEN" };
    table.row(["NODE", "VERDICT", third, "ACTION", "POLICY/RULE", "WHY"].map(|it| (BOLD, it)));
    for Decision { node, judgement, also_matched, pods, successors, .. } in decisions {
        let (entry, outcome) =
            (JudgementEntry::of_a_node(judgement, at), outcomes.and_then(|it| it.get(&node.uid)));
        let moves = match pods.iter().filter(|it| it.role == Role::Moves).count() {
            0 => String::new(),
            1 => "; 1 pod moves".into(),
            count => format!("; {count} pods move"),
        };
        let moves = match pods.iter().filter(|it| it.overrides.is_some()).count() {
            0 => moves,
            count => format!("{moves}, {count} against a PodDisruptionBudget if need be"),
        };
        let offerings: Vec<_> = successors.iter().map(|it| it.offering.as_str()).collect();
        let moves = match judgement.succession {
            Succession::LaunchFirst if !successors.is_empty() => {
                format!("{moves}; a new {} comes first", offerings.join(" and a new "))
            }
            Succession::RemoveFirst if !successors.is_empty() => {
                format!("{moves}; they wait for its successor, which comes after")
            }
            _ => moves,
        };
        let why = outcome
            .and_then(Outcome::detail)
            .map_or_else(|| entry.why() + &moves + &remarks(pods), Into::into);
        let name = || (PLAIN, node.meta.name.to_string());
        table.row([name()].into_iter().chain(entry.cells(outcome, why, at)));
        for other in also_matched.iter().map(|it| JudgementEntry::of_a_node(it, at)) {
            table.row([name()].into_iter().chain(other.cells(
                None,
                format!("also: {}", other.why()),
                at,
            )));
        }
    }
    table
}

/// What a person should know of a drain before it begins.
fn remarks(pods: &[Placement]) -> String {
    let list = |wanted: fn(&Placement) -> bool| {
        let mut all = pods.iter().filter(|it| wanted(it));
        let first = all.next()?.pod.key();
        Some(match all.count() {
            0 => first.to_string(),
            more => format!("{first} and {more} more"),
        })
    };
    let awaited = list(|it| it.awaits.is_some())
        .map(|it| format!("; it waits for an operator to make way, for {it}"));
    let down = list(|it| it.causes_downtime)
        .map(|it| format!("; {it} will be down, for want of another replica"));
    awaited.into_iter().chain(down).collect()
}

pub(super) fn summary_words<'a>(
    decisions: &'a [Decision],
    outcomes: Option<&'a HashMap<Text, Outcome>>,
) -> impl Iterator<Item = &'static str> + 'a {
    decisions.iter().map(move |it| {
        summary_word(
            it.judgement.verdict.kind(),
            it.removes(),
            outcomes.and_then(|all| all.get(&it.node.uid)),
        )
    })
}
