use std::cmp::Ordering;
use std::sync::Arc;

use super::{Blocker, Deferral, Loss, Origin, Tick};
use crate::budget::{Account, BudgetMembership, Charge};
use crate::model::{Pod, Workload};
use crate::pod::policy::{Action, PolicyId};
use crate::pod::rule::{Match, Rule, Timer};
use crate::select::{Doubt, Missing};
use crate::text::Text;
use crate::time::{Duration, Time};
use crate::verdict::{Prospect, VerdictKind};

/// What is said of a pod that a drain takes with no replica to stand in for it.
pub const DOWNTIME: &str = "it is its workload's only Ready pod and cannot surge, so that will be down until its replacement is Ready";

#[derive(Debug, Clone)]
pub struct Decision {
    /// The pod, as it was judged.
    pub pod: Arc<Pod>,
    pub workload: Workload,
    /// The owner of its replicas, which is its workload unless a custom resource is above that.
    pub scale_unit: Workload,
    /// The judgement nearest to removal, of a dry run only if no other policy has one.
    pub judgement: Judgement,
    pub also_matched: Vec<Judgement>,
    /// What else the verdict depends on.
    pub groups: Vec<(Group, Stake)>,
    /// What its slot in the ledger holds, if it is live and goes now.
    pub reservation: Option<Box<Reservation>>,
}

/// What a live pod's removal spends of budgets.
#[derive(Debug, Clone)]
pub struct Reservation {
    pub charges: Vec<Charge>,
    /// When the slot is freed even if the workload has not recovered.
    pub times_out: Time,
}

/// Something shared, through which a change to one pod can change another's verdict.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    /// A workload's health, or its newest dead pods.
    Workload(Workload),
    /// A PDB's allowance, by namespace and name.
    Pdb(Text, Text),
    /// A policy's `maxPerRun`.
    Run(PolicyId),
    /// One group of a budget, or all of one whose groups take turns.
    Budget(Account),
    /// Room in the ledger, and the removals that budgets count without a charge.
    Ledger,
    Room,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stake {
    /// On the group's state, whatever is decided for its other pods.
    Awaits,
    /// Also on what the pods before it in line are given.
    Contends,
}

/// What comes of one policy, or of one request, for one pod.
#[derive(Debug, Clone)]
pub struct Judgement {
    pub origin: Origin,
    /// Its index among the policy's rules.
    pub(super) rule: usize,
    /// When the rule matches.
    pub found: Match,
    pub action: Action,
    pub verdict: Verdict,
    /// The run that it belongs to, under a schedule.
    pub tick: Option<Tick>,
    /// What it meets once its verdict's time has come, if that has been looked into.
    pub prospect: Option<Box<Prospect>>,
    /// When to tell the pod's owner, and the time to tell them. `None` if the pod is protected.
    pub(super) notice: Option<(Time, Time)>,
    /// When any of the policy's rules next starts or stops matching.
    pub(super) revisit: Option<Time>,
    /// It is held by the state of nodes, whose changes do not have pods judged again.
    pub(super) is_polled: bool,
    /// The rules that are equally due, if there are several and a budget could tell them apart.
    pub(super) due_rules: Box<[(usize, Match)]>,
    /// The budgets that the removal would spend, once it is due.
    pub(super) memberships: Box<[BudgetMembership]>,
    /// Its place in the order of sending.
    pub(super) place: usize,
    /// What it spends, if it has been admitted and takes a slot.
    pub(super) reservation: Option<Box<Reservation>>,
    /// It says `Remove` only because another policy's judgement has been admitted.
    pub(super) follows: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Remove,
    /// Due, but it must wait its turn.
    Defer(Box<Deferral>),
    /// Its time is not up until then.
    Wait(Time),
    /// Due, but protected.
    Block(Box<Blocker>),
}

impl Verdict {
    pub fn kind(&self) -> VerdictKind {
        match self {
            Self::Remove => VerdictKind::Remove,
            Self::Defer(_) => VerdictKind::Defer,
            Self::Wait(_) => VerdictKind::Wait,
            Self::Block(_) => VerdictKind::Block,
        }
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::Remove => "Matched",
            Self::Defer(deferral) => deferral.code(),
            Self::Wait(_) => "NotYetDue",
            Self::Block(blocker) => blocker.code(),
        }
    }

    /// Whether it is held for as long as another pod, its owner, runs.
    fn awaits_a_pod(&self) -> bool {
        let Self::Block(blocker) = self else { return false };
        matches!(&**blocker, Blocker::Loss(Loss::CountedBy(owner)) if owner.kind == "Pod")
    }

    /// The earliest that the pod can go, where that is known.
    pub fn not_before(&self) -> Option<Time> {
        match self {
            Self::Remove => None,
            Self::Defer(deferral) => deferral.until(),
            Self::Wait(until) => Some(*until),
            Self::Block(blocker) => blocker.until(),
        }
    }
}

impl From<Deferral> for Verdict {
    fn from(deferral: Deferral) -> Self {
        Self::Defer(Box::new(deferral))
    }
}

impl From<Blocker> for Verdict {
    fn from(blocker: Blocker) -> Self {
        Self::Block(Box::new(blocker))
    }
}

impl Judgement {
    pub(super) fn new(origin: Origin, found: Match, action: Action) -> Self {
        Self {
            origin,
            rule: 0,
            found,
            action,
            verdict: Verdict::Remove,
            tick: None,
            prospect: None,
            notice: None,
            revisit: None,
            is_polled: false,
            due_rules: Box::default(),
            memberships: Box::default(),
            place: 0,
            reservation: None,
            follows: false,
        }
    }

    /// The rule that matched, unless it is of a request.
    pub(crate) fn rule(&self) -> Option<&Rule> {
        Some(&self.origin.policy()?.rules[self.rule])
    }

    /// The name of the rule that matched, or the request's reason.
    pub fn rule_name(&self) -> &Text {
        match &self.origin {
            Origin::Request(request) => &request.reason,
            Origin::Policy(policy) => policy.rules[self.rule].name(),
        }
    }

    /// A tenant names its own rules, and so could name its way around a budget's `reasons`.
    pub(super) fn reason_for_budgets(&self) -> Option<&Text> {
        self.origin.id().namespace.is_none().then(|| self.rule_name())
    }

    pub(super) fn asks_for_terminating(&self) -> bool {
        self.rule().is_some_and(Rule::asks_for_terminating)
    }

    pub(super) fn asks_for_gated(&self) -> bool {
        self.rule().is_some_and(Rule::asks_for_gated)
    }

    pub fn message(&self, now: Time) -> String {
        match (&self.verdict, self.origin.request(), &self.found.timer) {
            (Verdict::Defer(deferral), ..) => deferral.to_string(),
            (Verdict::Block(blocker), ..) => blocker.to_string(),
            (_, Some(_), _) if self.action == Action::Delete => {
                "the drain of its node has timed out, and is forced past any PodDisruptionBudget"
                    .into()
            }
            (_, Some(request), _) if request.causes_downtime => {
                format!("its node is being drained; {DOWNTIME}")
            }
            (_, Some(_), _) => "its node is being drained".into(),
            (verdict, _, timer) if let Some(placement) = &self.found.placement => match timer {
                Some(timer) if *verdict != Verdict::Remove => {
                    format!("{placement}; {}", describe(timer, now))
                }
                _ => placement.to_string(),
            },
            (_, _, Some(timer)) => describe(timer, now),
            (_, _, None) => format!("matches the rule {}", self.rule_name()),
        }
    }

    /// That is so for every pod of every new node, and is no news for their owners.
    pub fn lacks_metrics(&self) -> bool {
        matches!(self.found.doubt, Some(Doubt::Missing(Missing::Metrics(..))))
    }

    /// The removal time to announce, if the time for notice has come.
    pub fn notice_due(&self, now: Time) -> Option<Time> {
        self.notice.filter(|(at, _)| *at <= now).map(|(_, goes_at)| goes_at)
    }

    /// The tick whose `maxPerRun` this removal counts against.
    pub(crate) fn capped_tick(&self) -> Option<Tick> {
        self.origin.policy()?.runs.as_ref()?.max_per_run.and(self.tick)
    }

    /// What will really happen outranks a dry run.
    pub(super) fn nearness(&self) -> impl Ord + use<> {
        let origin = &self.origin;
        (
            origin.is_dry_run(),
            self.verdict.kind(),
            self.follows,
            self.verdict.not_before(),
            origin.id().clone(),
        )
    }
}

fn describe(timer: &Timer, now: Time) -> String {
    let Timer { field, since, wait } = timer;
    let elapsed = (now - since.at).max(Duration::ZERO).rough();
    let measure = match *field {
        "olderThan" | "ttl" => format!("{elapsed} old"),
        "sinceStart" => format!("started {elapsed} ago"),
        "unreadyFor" => format!("unready for {elapsed}"),
        "terminatingFor" => format!("{elapsed} past its deletion deadline"),
        _ => format!("in this state for {elapsed}"),
    };
    let limit = if *wait > Duration::ZERO { format!(", limit {wait}") } else { String::new() };
    let caveat = if since.unrecorded && *wait > Duration::ZERO {
        " (no record of when it began)"
    } else {
        ""
    };
    format!("{measure}{limit}{caveat}")
}

impl Decision {
    /// Every judgement, the nearest to removal first.
    pub fn judgements(&self) -> impl Iterator<Item = &Judgement> {
        std::iter::once(&self.judgement).chain(&self.also_matched)
    }

    /// Whether a policy that is not a dry run says to remove the pod now.
    pub fn removes(&self) -> bool {
        self.judgement.verdict == Verdict::Remove && !self.judgement.origin.is_dry_run()
    }

    /// Whether the removal disrupts something that runs, and so holds a slot in the ledger.
    pub fn takes_a_slot(&self) -> bool {
        self.pod.is_active() && !self.judgement.origin.takes_for_free(&self.pod)
    }

    /// Whether the removal must be reserved in the ledger before it is sent.
    pub fn needs_the_ledger(&self) -> bool {
        self.takes_a_slot() || self.judgement.capped_tick().is_some()
    }

    /// The next time after `now` at which time alone can change this decision.
    pub fn next_change(&self, now: Time) -> Option<Time> {
        let moments = self.judgements().flat_map(|judgement| {
            let Judgement { verdict, notice, revisit, .. } = judgement;
            let poll = (judgement.is_polled || verdict.awaits_a_pod()).then(|| next_poll(now));
            [verdict.not_before(), *revisit, notice.map(|(at, _)| at), poll]
        });
        moments.flatten().filter(|moment| *moment > now).min()
    }

    pub(super) fn presentation_order(&self, other: &Self) -> Ordering {
        let key = |it: &Self| {
            let Judgement { verdict, place, .. } = &it.judgement;
            let wait_ends = matches!(verdict, Verdict::Wait(_)).then(|| verdict.not_before());
            let in_line = matches!(verdict, Verdict::Remove | Verdict::Defer(_)).then_some(*place);
            (verdict.kind(), wait_ends, in_line)
        };
        let names =
            || (&self.pod.namespace, &self.pod.name).cmp(&(&other.pod.namespace, &other.pod.name));
        key(self).cmp(&key(other)).then_with(names)
    }
}

/// Every ten seconds, on the same moments for every pod, so that one plan serves them all.
fn next_poll(now: Time) -> Time {
    now.whole_seconds() + Duration::seconds(10 - now.unix_seconds().rem_euclid(10))
}
