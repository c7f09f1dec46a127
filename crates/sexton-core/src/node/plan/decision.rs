//! What a plan says of one node.

use std::sync::Arc;

use super::judge::Case;
use crate::budget::Charge;
use crate::fit::Fleet;
use crate::model::{Node, Pod};
use crate::node::{
    Absence, Action, Drains, Finding, HoldReason, Launch, Progress, Provider, Reason, Role, Roll,
    Succession,
};
use crate::pod::plan::Blocker;
use crate::price::Price;
use crate::text::Text;
use crate::time::{Duration, Time};
use crate::verdict::{Prospect, VerdictKind};

#[derive(Debug, Clone)]
pub struct Decision {
    /// The node, as it was judged.
    pub node: Arc<Node>,
    /// The judgement nearest to removal.
    pub judgement: Judgement,
    /// The other policies' judgements.
    pub also_matched: Vec<Judgement>,
    /// Where its pods would go, if it goes now.
    pub pods: Vec<Placement>,
    /// The new nodes that they count on, if it goes now. Several nodes may share one.
    pub successors: Vec<Launch>,
    /// What it costs, if it goes now and its provider says.
    pub price: Option<Price>,
    pub(crate) reservation: Option<Reservation>,
}

#[derive(Debug, Clone)]
pub(crate) struct Reservation {
    pub(crate) charges: Vec<Charge>,
    pub(crate) slot_timeout: Duration,
    /// The policy's.
    pub(crate) revision: Text,
    /// Of a drifted node whose successor comes first, and may be born drifted.
    pub(crate) roll: Option<Roll>,
    /// The pods that run once, and whose operators are to make way.
    pub(crate) awaited: Vec<Text>,
    pub(crate) absence: Absence,
    /// The key of some reboots, and their start, which the ledger is to record.
    pub(crate) start: Option<(Text, Time)>,
    /// A successor takes its place in service first.
    pub(crate) is_made_up_for: bool,
}

#[derive(Debug, Clone)]
pub struct Judgement {
    pub policy: Text,
    pub dry_run: bool,
    pub provider: Provider,
    pub reason: Reason,
    /// Whether its pods would count on a new node.
    pub succession: Succession,
    /// What was found, unless its retirement has begun.
    pub finding: Option<Finding>,
    pub verdict: Verdict,
    /// What it meets once its verdict's time has come, if that has been looked into.
    pub prospect: Option<Prospect>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// Its drain begins now.
    Remove,
    /// Its time is not up until then.
    Wait(Time),
    /// Due, and deferred or blocked.
    Held(HoldReason),
}

#[derive(Debug, Clone)]
pub struct Placement {
    pub pod: Arc<Pod>,
    pub role: Role,
    /// How it would go, if it must move.
    pub action: Option<crate::pod::policy::Action>,
    /// A node that has room for it. The scheduler may choose another.
    pub destination: Option<Text>,
    pub hold_reasons: Vec<HoldReason>,
    /// The PodDisruptionBudget that holds it now, and that the drain would pass over at its timeout.
    pub overrides: Option<Blocker>,
    /// The one that holds it now, and that its operator is to make way for once the node is cordoned.
    pub awaits: Option<Blocker>,
    /// It is its workload's only Ready pod, and no other would start first.
    pub causes_downtime: bool,
}

impl Verdict {
    pub fn kind(&self) -> VerdictKind {
        match self {
            Self::Remove => VerdictKind::Remove,
            Self::Held(hold_reason) if hold_reason.defers() => VerdictKind::Defer,
            Self::Wait(_) => VerdictKind::Wait,
            Self::Held(_) => VerdictKind::Block,
        }
    }

    /// The lower, the nearer to removal. All that is due comes before what is not.
    pub(super) fn nearness(&self) -> (Option<Time>, VerdictKind) {
        (if let Self::Wait(until) = self { Some(*until) } else { None }, self.kind())
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::Remove => "Matched",
            Self::Wait(_) => "NotYetDue",
            Self::Held(hold_reason) => hold_reason.code(),
        }
    }

    /// The earliest that the node can go, where that is known.
    pub fn not_before(&self) -> Option<Time> {
        match self {
            Self::Remove => None,
            Self::Wait(until) => Some(*until),
            Self::Held(hold_reason) => hold_reason.until(),
        }
    }
}

impl Judgement {
    pub fn action(&self) -> Action {
        self.succession.action(&self.provider, self.reason)
    }

    pub fn message(&self, now: Time) -> String {
        match (&self.verdict, &self.finding) {
            (Verdict::Held(hold_reason), _) => hold_reason.to_string(),
            (_, finding) => finding.as_ref().map(|it| it.describe(now)).unwrap_or_default(),
        }
    }
}

impl Decision {
    /// Whether a policy that is not a dry run says to begin the drain now.
    pub fn removes(&self) -> bool {
        self.judgement.verdict == Verdict::Remove && !self.judgement.dry_run
    }

    fn in_progress(Progress { retirement, message, .. }: &Progress, fleet: &Fleet) -> Option<Self> {
        let judgement = Judgement {
            policy: retirement.policy.clone(),
            dry_run: false,
            provider: retirement.provider.clone(),
            reason: retirement.reason,
            succession: retirement.succession,
            finding: None,
            prospect: None,
            verdict: Verdict::Held(HoldReason::InProgress(format!(
                "{}: {message}",
                retirement.stage
            ))),
        };
        let node = Arc::clone(retirement.node_in(fleet)?);
        Some(Self {
            node,
            judgement,
            also_matched: Vec::new(),
            pods: Vec::new(),
            successors: Vec::new(),
            price: None,
            reservation: None,
        })
    }
}

/// One decision for each node, in the order of a plan.
pub(crate) fn decide(mut cases: Vec<Case<'_>>, drains: &Drains, fleet: &Fleet) -> Vec<Decision> {
    cases.sort_by_cached_key(|case| {
        let (policy, nearness) = (case.pool.policy, case.nearest().map(|it| it.1.nearness()));
        (&case.node.meta.name, policy.dry_run, nearness, &policy.name)
    });
    let mut decisions: Vec<(usize, Decision)> = Vec::new();
    for case in cases {
        let Some(judgement) = case.judgement() else { continue };
        if let Some((_, last)) =
            decisions.last_mut().filter(|(_, it)| Arc::ptr_eq(&it.node, case.node))
        {
            last.also_matched.push(judgement);
        } else {
            let Case { node, place, pods, successors, price, reservation, .. } = case;
            let (node, also_matched) = (Arc::clone(node), Vec::new());
            decisions.push((
                place,
                Decision { node, judgement, also_matched, pods, successors, price, reservation },
            ));
        }
    }
    let in_progress = drains.progress.iter().filter_map(|it| Decision::in_progress(it, fleet));
    decisions.extend(in_progress.map(|decision| (0, decision)));
    decisions.sort_by_key(|(place, Decision { judgement: Judgement { verdict, .. }, .. })| {
        match verdict.kind() {
            kind @ VerdictKind::Wait => (kind, verdict.not_before(), 0),
            kind @ VerdictKind::Block => (kind, None, 0),
            kind => (kind, None, *place),
        }
    });
    decisions.into_iter().map(|(_, decision)| decision).collect()
}
