//! What time alone will bring, if the cluster stays as it is.
//!
//! Each object is followed by itself, so what others will spend of rates, caps and allowances is not foreseen.

use serde::Serialize;

use crate::budget::{Budget, Span, Target};
use crate::history::Kind;
use crate::node::{self, HoldReason};
use crate::pod::ledger::Ledger;
use crate::pod::plan::{Decision, Inputs, Plan, Rehearsal, Verdict};
use crate::text::Text;
use crate::time::Time;
use crate::verdict::VerdictKind;

/// How many holds in a row are waited out, such as a freeze and then the next tick.
const MOST_STEPS: usize = 16;

#[derive(Debug, Clone)]
pub struct Forecast {
    pub windows: Vec<Span>,
    /// The budgets that have too many, and how far each was followed.
    pub cut_short: Vec<(Text, Time)>,
    /// In the order in which they come due.
    pub arrivals: Vec<Arrival>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Arrival {
    /// When it comes due, which is the start for one that is due already.
    #[serde(skip)]
    pub due: Time,
    /// Which of its decision's judgements it follows.
    #[serde(skip)]
    pub judgement: usize,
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
pub struct Held {
    pub verdict: VerdictKind,
    pub reason: &'static str,
    pub message: String,
}

/// Looks ahead from the plans that were made of these inputs.
pub fn forecast(
    (inputs, pods): (Inputs<'_>, &Plan),
    nodes: Option<(node::Inputs<'_>, &node::Plan)>,
    until: Time,
) -> Forecast {
    let (mut windows, mut cut_short) = (Vec::new(), Vec::new());
    for budget in inputs.budgets.unwrap_or_default() {
        let (spans, end) = budget.spans(inputs.now, until);
        windows.extend(spans);
        cut_short.extend(end.map(|end| (budget.name.clone(), end)));
    }
    let rested = inputs.ledger.map(|it| Ledger::rested(it, inputs.now));
    let ledger = rested.as_ref().map_err(|it| *it);
    let mut rehearsal = Rehearsal::new(Inputs { ledger, once: None, ..inputs });
    let mut arrivals = Vec::new();
    for decision in &pods.decisions {
        let fates = (0..=decision.also_matched.len())
            .filter_map(|index| follow_pod(decision, index, &mut rehearsal, inputs.now, until));
        let (dry, live): (Vec<_>, Vec<_>) = fates.partition(|it| it.dry_run);
        let [dry, live] = [dry, live]
            .map(|all| all.into_iter().min_by_key(|it| (it.earliest.unwrap_or(Time::MAX), it.due)));
        let gone = live.as_ref().and_then(|it| it.earliest).unwrap_or(Time::MAX);
        arrivals.extend(dry.filter(|it| it.due < gone).into_iter().chain(live));
    }
    if let Some((node_inputs, plan)) = nodes {
        let all = plan.decisions.iter().zip(node::blockers(node_inputs, &plan.decisions));
        arrivals.extend(all.filter_map(|(it, blockers)| follow_node(it, &blockers, inputs, until)));
    }
    arrivals.sort_by_key(|it| it.due);
    Forecast { windows, cut_short, arrivals }
}

/// A pause, under which a tick is skipped, or a freeze on image runs, which holds the nodes that it selects.
pub fn hold_on_images(inputs: Inputs<'_>, at: Time) -> Option<Held> {
    let hold = standstill(Inputs { now: at, ..inputs }, None, |it| it.targets(Target::ImageRuns));
    hold.map(|(held, _)| held)
}

/// A pause or a freeze, and when it ends.
fn standstill(
    Inputs { pause, budgets, now, .. }: Inputs<'_>,
    reason: Option<&str>,
    applies: impl Fn(&Budget) -> bool,
) -> Option<(Held, Option<Time>)> {
    let deferred = |reason, message| Held { verdict: VerdictKind::Defer, reason, message };
    if let Some(pause) = pause.ok().flatten().filter(|it| it.holds_at(now)) {
        return Some((deferred("Paused", pause.to_string()), pause.until));
    }
    budgets?.iter().filter(|it| applies(it)).find_map(|budget| {
        let hold = budget.freeze(&budget.calendar(now), reason.or(Some("")))?;
        Some((deferred("Budget", format!("the budget {} {hold}", budget.name)), hold.opens()))
    })
}

fn follow_pod(
    decision: &Decision,
    index: usize,
    rehearsal: &mut Rehearsal<'_>,
    mut now: Time,
    until: Time,
) -> Option<Arrival> {
    let (pod, mut judgement) = (&decision.pod, decision.judgements().nth(index)?.clone());
    let due = if let Verdict::Wait(due) = judgement.verdict { due } else { now };
    if due > until {
        return None;
    }
    let mut held = None;
    for _ in 0..MOST_STEPS {
        let verdict = &judgement.verdict;
        if let Verdict::Defer(_) | Verdict::Block(_) = verdict {
            let message = judgement.message(now);
            held = Some(Held { verdict: verdict.kind(), reason: verdict.reason(), message });
        }
        let Some(next) = judgement.next_chance(now) else { break };
        // A rule can stop matching, as when restarts age.
        let Some(later) = rehearsal.judge(pod, &judgement.origin, next) else { break };
        (now, judgement) = (next, later);
    }
    let earliest = (judgement.verdict == Verdict::Remove).then_some(now);
    (earliest.is_some() || held.is_some()).then(|| Arrival {
        due,
        judgement: index,
        kind: Kind::Pod,
        namespace: Some(pod.namespace.clone()),
        name: pod.name.clone(),
        uid: pod.uid.clone(),
        policy: judgement.origin.id().name.clone(),
        rule: judgement.rule_name().clone(),
        action: judgement.action.to_string(),
        dry_run: judgement.origin.is_dry_run(),
        earliest,
        held,
    })
}

/// Where its pods would fit then cannot be told now.
fn follow_node(
    node::Decision { node, judgement, .. }: &node::Decision,
    blockers: &[HoldReason],
    inputs: Inputs<'_>,
    until: Time,
) -> Option<Arrival> {
    let (verdict, rule) = (&judgement.verdict, judgement.reason.as_str());
    let due = if let node::Verdict::Wait(due) = verdict { *due } else { inputs.now };
    let mut held = matches!(verdict, node::Verdict::Held(_)).then(|| Held {
        verdict: verdict.kind(),
        reason: verdict.reason(),
        message: judgement.message(inputs.now),
    });
    let mut earliest = if held.is_some() { verdict.not_before() } else { Some(due) };
    let blockers = blockers.iter().filter(|_| *verdict != node::Verdict::Remove);
    for blocker in blockers {
        if earliest.is_some_and(|at| blocker.until().is_none_or(|lifts| lifts > at)) {
            let message = blocker.to_string();
            held = Some(Held { verdict: VerdictKind::Block, reason: blocker.code(), message });
            earliest = blocker.until();
        }
    }
    let selects = |it: &Budget| it.group_of_node(Target::Nodes, &node.meta).is_some();
    for step in 1..=MOST_STEPS {
        let hold =
            earliest.and_then(|now| standstill(Inputs { now, ..inputs }, Some(rule), selects));
        let Some((hold, opens)) = hold else { break };
        (held, earliest) = (Some(hold), opens.filter(|_| step < MOST_STEPS));
    }
    (due <= until).then(|| Arrival {
        due,
        judgement: 0,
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
