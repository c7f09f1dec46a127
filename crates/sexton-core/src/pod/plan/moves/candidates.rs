//! The pods whose place a rule finds fault with, and what keeps each from being moved at all.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use siphasher::sip::SipHasher13;

use super::state::State;
use crate::fit::{Misplacement, PodInfos};
use crate::model::{Pod, Sample};
use crate::pod::clocks::{Evidence, Placements, Since};
use crate::pod::ledger::Backoff;
use crate::pod::plan::judge::{Case, Judge};
use crate::pod::plan::order::Place;
use crate::pod::plan::{Blocker, Deferral, Inputs, Judgement, Origin, accounts, unavailable};
use crate::pod::policy::{PodPolicy, Protection};
use crate::pod::rule::{Course, Finding, Match, Placement, PlacementTest, Rule};
use crate::select::{Missing, Selection};
use crate::text::Text;
use crate::time::Duration;

/// One rule that rebalances.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    pub(super) policy: &'a Arc<PodPolicy>,
    pub(super) index: usize,
    pub(super) rule: &'a Rule,
    pub(super) test: &'a PlacementTest,
}

/// One fault of one pod, under one rule.
pub(super) struct Candidate<'a> {
    pub(super) goal: usize,
    /// `None` for its node's usage.
    pub(super) kind: Option<Misplacement>,
    pub(super) pod: &'a Arc<Pod>,
    pub(super) index: usize,
    pub(super) host: usize,
    pub(super) fault: Text,
    since: Since,
    /// Nothing but its turn keeps it. Those that are due are chosen first.
    pub(super) is_due: bool,
    /// False if there is no telling whether its node is over the limit.
    pub(super) is_measured: bool,
    /// What it uses, if any rule in force goes by metrics.
    pub(super) sample: Option<Sample>,
    /// Its place in its policy's `order`.
    pub(super) order: Vec<i128>,
    /// `None` until it has been decided.
    pub(super) course: Option<Course>,
}

impl<'a> Goal<'a> {
    pub(super) fn all(policies: &'a [Arc<PodPolicy>]) -> Vec<Self> {
        let mut policies: Vec<_> = policies.iter().filter(|it| !it.suspend).collect();
        policies.sort_by_key(|it| (it.dry_run, &it.id));
        let of = |policy: &'a Arc<PodPolicy>| {
            let rules = policy.rules.iter().enumerate();
            rules.filter_map(move |(index, rule)| {
                Some(Self { policy, index, rule, test: rule.placement()? })
            })
        };
        policies.into_iter().flat_map(of).collect()
    }

    /// A test that is changed counts afresh.
    fn clock(&self, kind: Option<Misplacement>, pod: &Pod) -> Text {
        let mut hasher = SipHasher13::new();
        self.test.hash(&mut hasher);
        let test = hasher.finish() >> 40;
        match kind {
            Some(kind) => format!("{test:06x} {kind} {}", pod.uid).into(),
            None => format!("{test:06x} {}", pod.node.as_deref().unwrap_or_default()).into(),
        }
    }
}

impl Candidate<'_> {
    pub(super) fn into_placement(self) -> Placement {
        let course = self.course.unwrap_or(Course::Later(Deferral::OtherMoves));
        Placement { fault: self.fault, since: self.since, course }
    }
}

pub(super) fn find<'a, 's>(
    inputs: Inputs<'a>,
    state: &State<'s>,
    goals: &[Goal<'s>],
    pods: &PodInfos,
    may_move: &dyn Fn(&Pod) -> bool,
    seen: &mut Placements,
) -> Vec<Candidate<'a>> {
    let Inputs { cluster, clocks, now, .. } = inputs;
    let book = accounts::open(inputs);
    let (mut judge, mut all, layout) = (Judge::new(inputs), Vec::new(), &state.layout);
    let is_in_service: Vec<_> = (0..layout.hosts()).map(|it| layout.is_in_service(it)).collect();
    // Every move keeps to the limits of the other rules, and so needs what they go by.
    let minds = |own: &Goal<'_>| {
        goals.iter().any(|it| {
            it.test.reads_metrics() && (!it.policy.dry_run || Arc::ptr_eq(it.policy, own.policy))
        })
    };
    let minds_metrics: Vec<_> = goals.iter().map(minds).collect();
    let is_running = |own: &Goal<'_>| {
        own.policy.runs.is_none()
            || judge
                .policies()
                .iter()
                .any(|it| Arc::ptr_eq(it.policy, own.policy) && it.open.is_some())
    };
    let is_running: Vec<_> = goals.iter().map(is_running).collect();
    let known = pods
        .pod_infos
        .iter()
        .enumerate()
        .filter_map(|(index, it)| Some((index, cluster.pod(&it.key)?)));
    for (index, pod) in known.filter(|it| it.1.is_active()) {
        let Some(host) = layout.place(index).filter(|it| is_in_service[*it]) else { continue };
        for (number, goal @ Goal { policy, rule, .. }) in goals.iter().enumerate() {
            let faults = state.describe(number, goal, index, host);
            if faults.is_empty() || matches!(policy.select(pod, cluster), Selection::Out(_)) {
                continue;
            }
            let Finding::Yes(found) = rule.find(Evidence::new(pod, clocks), now) else { continue };
            let is_measured = state.gauges[number].as_ref().is_none_or(|it| it.is_measured[host]);
            let metrics = inputs.fleet.map(|it| &it.metrics).filter(|_| minds_metrics[number]);
            let sample = metrics
                .and_then(|it| it.pods.get(&pod.key()))
                .copied()
                .filter(|it| it.is_current(now));
            let missing = metrics.filter(|_| !is_measured || sample.is_none()).map(|it| {
                let of = if is_measured {
                    "the pod".into()
                } else {
                    format!("the node {}", layout.node(host).meta.name)
                };
                Course::Unknown(Missing::Metrics(of.into(), it.failure.clone()))
            });
            let mut is_frozen = || {
                judge
                    .counts
                    .memberships(pod, inputs)
                    .iter()
                    .any(|it| book.freeze(it, Some(rule.name())).is_some())
            };
            let is_otherwise_due = found.due() <= now && is_running[number] && !is_frozen();
            let (judgement, hold) = hold(&mut judge, goal, pod, found);
            let course = missing
                .or(hold)
                .or_else(|| (!may_move(pod)).then_some(Course::Later(Deferral::OtherMoves)));
            for (kind, fault) in faults {
                let clock =
                    (rule.wait() > Duration::ZERO && is_measured).then(|| goal.clock(kind, pod));
                let since = clocks.at_fault_since(
                    clock.as_deref().unwrap_or_default(),
                    if clock.is_some() { now } else { pod.created },
                );
                seen.faults.extend(clock.map(|it| (it, since.at)));
                all.push(Candidate {
                    goal: number,
                    kind,
                    pod,
                    index,
                    host,
                    fault: fault.into(),
                    is_due: is_otherwise_due && since.at + rule.wait() <= now,
                    since,
                    is_measured,
                    sample,
                    order: Place::of(pod, &judgement).keys,
                    course: course.clone(),
                });
            }
        }
    }
    all
}

/// What holds a pod for long enough that another should move instead.
fn hold(
    judge: &mut Judge<'_>,
    goal: &Goal<'_>,
    pod: &Arc<Pod>,
    found: Match,
) -> (Judgement, Option<Course>) {
    let Inputs { cluster, ledger, now, .. } = judge.inputs;
    let origin = Origin::Policy(Arc::clone(goal.policy));
    let judgement =
        Judgement { rule: goal.index, ..Judgement::new(origin, found, goal.policy.action) };
    let mut case = Case::new(pod, cluster);
    let is_recovering = ledger.is_ok_and(|it| it.slots_of(&case.workload).next().is_some());
    let lasts = |blocker: &Blocker| match blocker {
        Blocker::PdbOutdated { .. } => false,
        Blocker::PdbExhausted { .. } | Blocker::Protected(Protection::LastReplica) => {
            !is_recovering
        }
        _ => true,
    };
    let is_protected = judge.blockers(&mut case, &judgement).iter().any(lasts);
    let (workload, scale_unit) = (&case.workload, &case.scale_unit);
    let backoff = ledger.ok().and_then(|it| it.backoff_of_moves(workload, now));
    let rollout = cluster.owner(scale_unit).and_then(|it| it.rollout.as_deref());
    let later = if is_protected {
        Some(Deferral::OtherMoves)
    } else if let Some(&Backoff { cause, rounds, until, .. }) = backoff {
        Some(Deferral::BackedOff { workload: workload.clone(), cause, rounds, until })
    } else if rollout.is_some_and(|it| it.in_progress) {
        Some(Deferral::RolloutInProgress { workload: scale_unit.clone() })
    } else {
        (!is_recovering)
            .then(|| unavailable::limit(&case, &judgement, judge.health(workload), cluster))
            .flatten()
    };
    let is_bound = pod.is_a_daemon() || pod.is_bound_by_owner;
    let stays = (pod.owner.is_none().then_some("nothing would replace it"))
        .or(is_bound.then_some("its replacement would be bound to the same node"));
    (judgement, stays.map(|it| Course::Stays(it.into())).or(later.map(Course::Later)))
}
