//! What time alone will bring, if the cluster stays as it is.
//!
//! Each object is followed by itself, so what others spend of rates, caps and allowances is not foreseen.

use std::sync::Arc;

use serde::Serialize;

use crate::budget::{Budget, Span, Target};
use crate::history::Kind;
use crate::ledger::Ledger;
use crate::node;
use crate::plan::{Decision, Inputs, Plan, Verdict, plan_pods};
use crate::text::Text;
use crate::time::Time;

/// How many holds in a row are waited out, such as a freeze and then the next tick.
const MOST_STEPS: usize = 16;

/// The windows, and what comes due.
#[derive(Debug, Clone)]
pub struct Forecast {
    /// Each budget's in turn.
    pub windows: Vec<Span>,
    /// The budgets that have too many, and how far each was followed.
    pub cut_short: Vec<(Text, Time)>,
    /// In the order in which they come due.
    pub arrivals: Vec<Arrival>,
}

/// An object that is due, or comes due.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "undocumented fields are those of a decision")]
pub struct Arrival {
    /// When it comes due, which is the start for one that is due already.
    #[serde(skip)]
    pub due: Time,
    pub kind: Kind,
    pub namespace: Option<Text>,
    pub name: Text,
    pub uid: Text,
    pub policy: Text,
    pub rule: Text,
    pub action: String,
    pub dry_run: bool,
    /// The earliest that it can go. `None` if time alone does not lift what holds it.
    pub earliest: Option<Time>,
    /// The last thing that holds it once it is due.
    pub held: Option<Held>,
}

/// Why something that is due does not go.
#[derive(Debug, Clone, Serialize)]
#[expect(missing_docs, reason = "the fields are those of a decision")]
pub struct Held {
    pub verdict: &'static str,
    pub reason: &'static str,
    pub message: String,
}

/// Looks ahead from the plans that were made of `inputs`.
pub fn forecast(inputs: Inputs<'_>, pods: &Plan, nodes: &node::Plan, until: Time) -> Forecast {
    let budgets = inputs.budgets.unwrap_or_default();
    let (mut windows, mut cut_short) = (Vec::new(), Vec::new());
    for budget in budgets {
        let (spans, end) = budget.spans(inputs.now, until);
        windows.extend(spans);
        cut_short.extend(end.map(|end| (budget.name.clone(), end)));
    }
    // What is in progress now is over by then.
    let (freezes, rested) =
        (budgets.iter().map(|it| only_freezes(it)).collect::<Vec<_>>(), Ledger::default());
    let alone = Inputs {
        budgets: Some(&freezes),
        ledger: inputs.ledger.map(|_| &rested),
        once: None,
        ..inputs
    };
    let pods = pods.decisions.iter().filter_map(|it| follow_pod(it, alone, until));
    let mut arrivals: Vec<_> =
        pods.chain(nodes.decisions.iter().filter_map(|it| follow_node(it, alone, until))).collect();
    arrivals.sort_by_key(|it| it.due);
    Forecast { windows, cut_short, arrivals }
}

/// Any other limit has room for one object.
fn only_freezes(budget: &Budget) -> Arc<Budget> {
    let limits = budget.limits.iter().filter(|it| it.is_a_freeze()).cloned().collect();
    Arc::new(Budget { limits, ..budget.clone() })
}

fn follow_pod(decision: &Decision, alone: Inputs<'_>, until: Time) -> Option<Arrival> {
    let (pod, mut judgement) = (&decision.pod, decision.judgement.clone());
    let due = if let Verdict::Wait(due) = judgement.verdict { due } else { alone.now };
    if due > until {
        return None;
    }
    let (mut now, mut held) = (alone.now, None);
    for _ in 0..MOST_STEPS {
        let verdict = &judgement.verdict;
        if let Verdict::Defer(_) | Verdict::Block(_) = verdict {
            held = Some(Held {
                verdict: verdict.name(),
                reason: verdict.reason(),
                message: judgement.message(now),
            });
        }
        let Some(next) = verdict.not_before().filter(|it| *it > now) else { break };
        now = next;
        // A rule can stop matching, as when restarts age.
        judgement = plan_pods(Inputs { now, ..alone }, [pod]).decisions.pop()?.judgement;
    }
    Some(Arrival {
        due,
        kind: Kind::Pod,
        namespace: Some(pod.namespace.clone()),
        name: pod.name.clone(),
        uid: pod.uid.clone(),
        policy: judgement.policy.id.name.clone(),
        rule: judgement.rule().name().clone(),
        action: judgement.action.to_string(),
        dry_run: judgement.policy.dry_run,
        earliest: (judgement.verdict == Verdict::Remove).then_some(now),
        held,
    })
}

/// Where its pods would fit then cannot be told now, so only a pause and node budgets are looked at again.
fn follow_node(
    node::Decision { node, judgement, .. }: &node::Decision,
    alone: Inputs<'_>,
    until: Time,
) -> Option<Arrival> {
    let (verdict, rule) = (&judgement.verdict, judgement.reason.as_str());
    let due = if let node::Verdict::Wait(due) = verdict { *due } else { alone.now };
    let mut held = matches!(verdict, node::Verdict::Held(_)).then(|| Held {
        verdict: verdict.name(),
        reason: verdict.reason(),
        message: judgement.message(alone.now),
    });
    let mut earliest = if held.is_some() { verdict.not_before() } else { Some(due) };
    let hold_at = |now| {
        let pause = alone
            .pause
            .ok()
            .flatten()
            .filter(|it| it.holds_at(now))
            .map(|it| ("Paused", it.to_string(), it.until));
        let mut budgets = alone
            .budgets
            .into_iter()
            .flatten()
            .filter(|it| it.group_of_node(Target::Nodes, &node.meta).is_some());
        pause.or_else(|| {
            budgets.find_map(|budget| {
                let hold = budget.freeze(&budget.calendar(now), Some(rule))?;
                Some(("Budget", format!("Budget {} {hold}", budget.name), hold.opens()))
            })
        })
    };
    for step in 1..=MOST_STEPS {
        let Some((reason, message, opens)) = earliest.and_then(hold_at) else { break };
        (held, earliest) =
            (Some(Held { verdict: "Defer", reason, message }), opens.filter(|_| step < MOST_STEPS));
    }
    (due <= until).then(|| Arrival {
        due,
        kind: Kind::Node,
        namespace: None,
        name: node.meta.name.clone(),
        uid: node.uid.clone(),
        policy: judgement.policy.clone(),
        rule: rule.into(),
        action: judgement.action().to_string(),
        dry_run: judgement.dry_run,
        earliest,
        held,
    })
}
