//! A decision as programs read it. These names are a promise: add to them, never change them.

use anstyle::Style;
use serde::Serialize;
use sexton_core::budget::Hold;
use sexton_core::image::{Idle, IdleSource};
use sexton_core::model::{Pod, Workload};
use sexton_core::node;
use sexton_core::pod::plan::{Decision, Deferral, Judgement, Outcome, Verdict};
use sexton_core::pod::rule::Timer;
use sexton_core::time::{Duration, Time};
use sexton_core::verdict::{Held, VerdictKind};

use super::terminal::{PLAIN, style_of};
use super::words::{then, when};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry<'a> {
    #[serde(flatten)]
    object: Object<'a>,
    #[serde(flatten)]
    pub(super) judgement: JudgementEntry<'a>,
    pub(super) also_matched: Vec<JudgementEntry<'a>>,
    #[serde(flatten)]
    outcome: OutcomeEntry<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OutcomeEntry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome_message: Option<&'a str>,
}

impl<'a> From<Option<&'a Outcome>> for OutcomeEntry<'a> {
    fn from(outcome: Option<&'a Outcome>) -> Self {
        Self {
            outcome: outcome.map(Outcome::name),
            outcome_message: outcome.and_then(Outcome::detail),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Protection {
    pub(super) reason: &'static str,
    pub(super) message: String,
}

#[derive(Serialize)]
pub(super) struct Object<'a> {
    kind: &'static str,
    namespace: &'a str,
    name: &'a str,
    uid: &'a str,
    node: Option<&'a str>,
    workload: WorkloadEntry<'a>,
}

#[derive(Serialize)]
struct WorkloadEntry<'a> {
    kind: &'a str,
    name: &'a str,
}

/// What one policy makes of a pod, a node or an image.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct JudgementEntry<'a> {
    pub(super) policy: &'a str,
    pub(super) policy_kind: &'static str,
    pub(super) rule: &'a str,
    pub(super) action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) provider: Option<&'static str>,
    pub(super) dry_run: bool,
    pub(super) verdict: VerdictKind,
    pub(super) reason: &'static str,
    pub(super) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) not_before: Option<Time>,
    /// The last thing that holds it after what holds it now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) then: Option<&'a Held>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) clock: Option<Clock>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) budget: Option<BudgetEntry<'a>>,
    #[serde(flatten)]
    pub(super) planned_move: Option<MoveEntry<'a>>,
}

#[derive(Serialize)]
pub(super) struct MoveEntry<'a> {
    pub(super) destination: Option<&'a str>,
    pub(super) gain: &'a str,
}

#[derive(Serialize)]
pub(super) struct BudgetEntry<'a> {
    name: &'a str,
    group: &'a str,
    #[serde(flatten)]
    limit: Option<LimitEntry>,
}

#[derive(Serialize)]
struct LimitEntry {
    limit: String,
    allowed: u32,
    used: u32,
}

impl<'a> BudgetEntry<'a> {
    pub(super) fn new(deferral: &'a Deferral) -> Option<Self> {
        let Deferral::Budget { account, hold } = deferral else { return None };
        let limit = match hold {
            Hold::Full { limit, room, .. } => Some(LimitEntry {
                limit: limit.to_string(),
                allowed: room.allowed,
                used: room.used,
            }),
            Hold::Closed { .. } | Hold::Alerted { .. } | Hold::OtherGroup { .. } => None,
        };
        Some(Self { name: &account.budget, group: &account.group, limit })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Clock {
    field: &'static str,
    since: Time,
    source: String,
    wait: String,
    unrecorded: bool,
}

impl<'a> Entry<'a> {
    pub(super) fn new(decision: &'a Decision, outcome: Option<&'a Outcome>, at: Time) -> Self {
        let mut judgement = JudgementEntry::new(&decision.judgement, at);
        judgement.dry_run |= outcome == Some(&Outcome::DryRun);
        Self {
            object: Object::new(&decision.pod, &decision.workload),
            judgement,
            also_matched: decision
                .also_matched
                .iter()
                .map(|it| JudgementEntry::new(it, at))
                .collect(),
            outcome: outcome.into(),
        }
    }
}

impl<'a> Object<'a> {
    pub(super) fn new(pod: &'a Pod, workload: &'a Workload) -> Self {
        Self {
            kind: "Pod",
            namespace: &pod.namespace,
            name: &pod.name,
            uid: &pod.uid,
            node: pod.node.as_deref(),
            workload: WorkloadEntry { kind: &workload.kind, name: &workload.name },
        }
    }
}

impl<'a> JudgementEntry<'a> {
    pub(super) fn new(judgement: &'a Judgement, at: Time) -> Self {
        let Judgement { origin, verdict, action, found, .. } = judgement;
        Self {
            policy: &origin.id().name,
            policy_kind: origin.id().kind(),
            rule: judgement.rule_name(),
            action: action.to_string(),
            provider: None,
            dry_run: origin.is_dry_run(),
            verdict: verdict.kind(),
            reason: verdict.reason(),
            message: judgement.message(at),
            not_before: judgement.not_before(),
            then: judgement.prospect.as_ref().and_then(|it| it.then.as_ref()),
            clock: found.timer.as_ref().map(Clock::new),
            planned_move: found
                .planned_move()
                .map(|it| MoveEntry { destination: it.destination.as_deref(), gain: &it.gain }),
            budget: if let Verdict::Defer(it) = verdict { BudgetEntry::new(it) } else { None },
        }
    }

    pub(super) fn is_never(&self) -> bool {
        self.then.is_some_and(|it| it.reason == Held::NEVER_OPEN)
    }

    pub(super) fn when(&self, outcome: Option<&Outcome>, at: Time) -> String {
        if self.is_never() {
            "never".into()
        } else {
            when(self.verdict, self.not_before, outcome, at)
        }
    }

    pub(super) fn why(&self) -> String {
        format!("{}{}", self.message, then(self.then))
    }

    /// For an explanation. `how` is its action.
    pub(super) fn sentence(&self, how: &str) -> String {
        let until =
            self.not_before.map(|it| format!(" until {}", it.whole_seconds())).unwrap_or_default();
        format!(
            "{}{until} ({}; {how}{}): {}",
            self.verdict,
            self.reason,
            if self.dry_run { ", dry run" } else { "" },
            self.why()
        )
    }

    /// Its part of a row of a plan.
    pub(super) fn cells(
        &self,
        outcome: Option<&Outcome>,
        why: String,
        at: Time,
    ) -> [(Style, String); 5] {
        [
            (style_of(self.verdict), self.verdict.to_string()),
            (PLAIN, self.when(outcome, at)),
            (PLAIN, self.deed()),
            (PLAIN, format!("{}/{}", self.policy, self.rule)),
            (PLAIN, why),
        ]
    }

    /// Its action, and whether that is only rehearsed.
    pub(super) fn deed(&self) -> String {
        format!("{}{}", self.action, if self.dry_run { " (dry run)" } else { "" })
    }
}

impl Clock {
    pub(super) fn of_a_node(clock: &node::Clock) -> Self {
        let node::Clock { field, since, source, unrecorded, wait } = *clock;
        Self { field, since, source: source.into(), wait: wait.to_string(), unrecorded }
    }

    pub(super) fn idle(Idle { since, source }: Idle, wait: Duration) -> Self {
        let (unrecorded, wait) = (source != IdleSource::LastUsed, wait.to_string());
        Self { field: "unusedFor", since, source: source.to_string(), wait, unrecorded }
    }

    pub(super) fn new(Timer { field, since, wait }: &Timer) -> Self {
        let (source, wait) = (since.source.to_string(), wait.to_string());
        Self { field, since: since.at, source, wait, unrecorded: since.unrecorded }
    }
}
