//! The first pass: each pod alone, under each policy alone.

use std::cmp::Reverse;
use std::sync::Arc;

use super::counts::Counts;
use super::health::WorkloadHealth;
use super::tick::{self, Tick};
use super::{Decision, Deferral, Group, Inputs, Judgement, Origin, Stake, Verdict};
use crate::budget::Budget;
use crate::model::{Cluster, Pod, Workload};
use crate::pod::clocks::Evidence;
use crate::pod::policy::{Action, PodPolicy};
use crate::pod::rule::{Finding, Match, Rule};
use crate::select::{Doubt, Selection};
use crate::text::Text;
use crate::time::{Duration, Time};

/// How long past its deadline a deletion may take before the pod counts as stuck.
pub(crate) const STUCK_AFTER: Duration = Duration::seconds(30);

pub(super) enum Judged {
    NoMatch,
    /// It matches, but is already being deleted. It is stuck if it is still there then.
    Leaving(Time),
    Case(Case),
}

/// A pod that some policy matches. `Remove` here means only that nothing protects it.
pub(super) struct Case {
    pub(super) pod: Arc<Pod>,
    pub(super) workload: Workload,
    pub(super) scale_unit: Workload,
    pub(super) judgements: Vec<Judgement>,
    pub(super) groups: Vec<(Group, Stake)>,
}

impl Case {
    pub(super) fn new(pod: &Arc<Pod>, cluster: &Cluster) -> Self {
        Self {
            pod: Arc::clone(pod),
            workload: cluster.workload_of(pod),
            scale_unit: cluster.scale_unit_of(pod),
            judgements: Vec::with_capacity(1),
            groups: Vec::new(),
        }
    }

    pub(super) fn depend_on(&mut self, group: Group, stake: Stake) {
        match self.groups.iter_mut().find(|(known, _)| *known == group) {
            Some((_, known)) => *known = stake.max(*known),
            None => self.groups.push((group, stake)),
        }
    }

    pub(super) fn decide(self) -> Option<Decision> {
        let Self { pod, workload, scale_unit, judgements: mut also_matched, groups } = self;
        also_matched.sort_by_cached_key(Judgement::nearness);
        let mut judgement = (!also_matched.is_empty()).then(|| also_matched.remove(0))?;
        let reservation = judgement.reservation.take();
        also_matched.shrink_to_fit();
        Some(Decision { pod, workload, scale_unit, judgement, also_matched, groups, reservation })
    }
}

/// A policy, and its run if one is open.
#[derive(Clone, Copy)]
pub(super) struct Active<'a> {
    pub(super) policy: &'a Arc<PodPolicy>,
    pub(super) open: Option<Tick>,
}

pub(super) struct Judge<'a> {
    pub(super) inputs: Inputs<'a>,
    /// Live policies first, and then by name.
    policies: Vec<Active<'a>>,
    /// The same, with those of other namespaces left out, for the namespace of the latest pod.
    near: (Option<Text>, Vec<Active<'a>>),
    pub(super) counts: Counts,
}

impl<'a> Judge<'a> {
    pub(super) fn new(inputs: Inputs<'a>) -> Self {
        let active = |policy: &'a Arc<PodPolicy>| {
            let open = policy.runs.as_ref().and_then(|runs| Tick::open(policy, runs, inputs));
            Active { policy, open }
        };
        let mut policies: Vec<_> =
            inputs.policies.iter().filter(|it| !it.suspend).map(active).collect();
        policies.sort_by_key(|it| (it.policy.dry_run, &it.policy.id));
        Self { inputs, policies, near: Default::default(), counts: Counts::default() }
    }

    pub(super) fn policies(&self) -> &[Active<'a>] {
        &self.policies
    }

    pub(super) fn case(&mut self, pod: &Arc<Pod>) -> Judged {
        let stuck_at = pod.deletion_deadline.map(|deadline| deadline + STUCK_AFTER);
        let leaving_until = stuck_at.filter(|stuck_at| self.inputs.now < *stuck_at);
        let mut heard = Judged::NoMatch;
        let requested =
            self.inputs.requests.get(&pod.uid).filter(|_| pod.is_active()).map(|request| {
                Judgement::new(
                    Origin::Request(Arc::clone(request)),
                    Match::since(pod.created),
                    request.action,
                )
            });
        if self.near.0.as_ref() != Some(&pod.namespace) {
            let is_near = |it: &&Active<'a>| {
                it.policy.id.namespace.as_ref().is_none_or(|own| *own == pod.namespace)
            };
            self.near = (
                Some(pod.namespace.clone()),
                self.policies.iter().filter(is_near).copied().collect(),
            );
        }
        let matched = self.near.1.iter().filter_map(|policy| self.best_match(*policy, pod));
        for mut judgement in requested.into_iter().chain(matched).collect::<Vec<_>>() {
            if let Some(stuck_at) = leaving_until.filter(|_| !judgement.asks_for_terminating()) {
                if matches!(heard, Judged::NoMatch) {
                    heard = Judged::Leaving(stuck_at);
                }
                continue;
            }
            let mut case = match heard {
                Judged::Case(case) => case,
                Judged::NoMatch | Judged::Leaving(_) => Case::new(pod, self.inputs.cluster),
            };
            self.protect(&mut case, &mut judgement);
            case.judgements.push(judgement);
            heard = Judged::Case(case);
        }
        heard
    }

    pub(super) fn find(&self, policy: &Arc<PodPolicy>, index: usize, pod: &Pod) -> Finding {
        let (Inputs { clocks, moves, now, .. }, rule) = (self.inputs, &policy.rules[index]);
        match rule.find(Evidence::new(pod, clocks), now) {
            Finding::Yes(found) if rule.placement().is_some() => {
                rule.place(found, moves.and_then(|it| it.of(pod, policy, index)))
            }
            finding => finding,
        }
    }

    /// The policy's rule that is nearest to removing the pod; among equals, the first.
    pub(super) fn best_match(&self, active: Active<'a>, pod: &Pod) -> Option<Judgement> {
        let policy = active.policy;
        let scope_doubt = match policy.select(pod, self.inputs.cluster) {
            Selection::Out(_) => return None,
            Selection::In => None,
            Selection::Unknown(missing) => Some(Doubt::Missing(missing)),
        };

        let mut revisit: Option<Time> = None;
        let judgements = policy.rules.iter().enumerate().filter_map(|(index, rule)| {
            let Finding::Yes(mut found) = self.find(policy, index, pod) else { return None };
            found.doubt = scope_doubt.clone().or(found.doubt);
            let moments = [revisit, Some(found.due()), found.lapses].into_iter().flatten();
            revisit = moments.filter(|moment| *moment > self.inputs.now).min();
            let (verdict, tick) = self.turn(active, rule, &found, pod)?;
            let action = match policy.action {
                _ if pod.is_terminating() && rule.asks_for_terminating() && policy.force => {
                    Action::ForceDelete
                }
                _ if pod.is_dead() => Action::Delete,
                action => action,
            };
            let origin = Origin::Policy(Arc::clone(policy));
            Some(Judgement { rule: index, verdict, tick, ..Judgement::new(origin, found, action) })
        });
        let mut judgements: Vec<_> = judgements.collect();
        let rank = |it: &Judgement| {
            let is_moot = pod.is_terminating() && !it.asks_for_terminating();
            let (waits, in_doubt) =
                (matches!(it.verdict, Verdict::Wait(_)), it.found.doubt.is_some());
            let is_gated = pod.gated && !it.asks_for_gated();
            (is_moot, waits, in_doubt, is_gated, it.found.lacks_a_move(), it.verdict.not_before())
        };
        let best = judgements.iter().map(rank).min()?;
        judgements.retain(|it| rank(it) == best);
        let has_reasons = |budget: &Arc<Budget>| budget.reason_lists().any(|it| !it.2.is_empty());
        let matters =
            judgements.len() > 1 && self.inputs.budgets.unwrap_or_default().iter().any(has_reasons);
        let due_rules =
            judgements.iter().filter(|_| matters).map(|it| (it.rule, it.found.clone())).collect();
        Some(Judgement { revisit, due_rules, ..judgements.into_iter().next()? })
    }

    /// When the policy gets to a matching pod. `None` if the pod is not drawn.
    pub(super) fn turn(
        &self,
        Active { policy, open }: Active<'a>,
        rule: &Rule,
        found: &Match,
        pod: &Pod,
    ) -> Option<(Verdict, Option<Tick>)> {
        let (now, due) = (self.inputs.now, found.due());
        let Some(runs) = &policy.runs else {
            return Some((if due > now { Verdict::Wait(due) } else { Verdict::Remove }, None));
        };
        let is_drawn = |tick| {
            rule.chance()
                .is_none_or(|odds| odds.wins(tick::draw(policy, rule.name(), pod, Some(tick))))
        };
        if let Some(tick) = open.filter(|tick| due <= tick.at) {
            return is_drawn(tick).then_some((Verdict::Remove, Some(tick)));
        }
        let next = runs.schedule.next_after(now.max(due - Duration::from_nanos(1)));
        let verdict =
            if due > now { Verdict::Wait(next) } else { Deferral::Schedule { next }.into() };
        let tick = Tick::scheduled(next);
        is_drawn(tick).then_some((verdict, Some(tick)))
    }

    fn protect(&mut self, case: &mut Case, judgement: &mut Judgement) {
        let goes_at = judgement.verdict.not_before();
        let lead = judgement.origin.policy().and_then(|it| it.notify_before);
        let notice = lead.zip(goes_at).map(|(lead, at)| (at - lead, at));
        let waits = matches!(judgement.verdict, Verdict::Wait(_));
        if waits && notice.is_none_or(|(at, _)| at > self.inputs.now) {
            judgement.notice = notice;
            return;
        }
        self.join_budgets(case, judgement);
        match self.blockers(case, judgement).into_iter().next() {
            Some(blocker) if !waits => judgement.verdict = blocker.into(),
            Some(_) => {}
            None => judgement.notice = notice,
        }
    }

    pub(super) fn join_budgets(&mut self, case: &Case, judgement: &mut Judgement) {
        if !case.pod.is_dead() && !judgement.origin.takes_for_free(&case.pod) {
            judgement.memberships = match judgement.action {
                Action::Restart => {
                    self.counts.memberships_of_workload(&case.scale_unit, self.inputs)
                }
                _ => self.counts.memberships(&case.pod, self.inputs).into(),
            };
        }
    }

    pub(super) fn health(&mut self, workload: &Workload) -> &WorkloadHealth {
        self.counts.health(workload, self.inputs)
    }

    /// Whether the pod is among the newest dead ones that the policy matches in its workload.
    pub(super) fn is_among_newest_dead(&mut self, policy: &Arc<PodPolicy>, case: &Case) -> bool {
        let Inputs { cluster, clocks, now, .. } = self.inputs;
        let key = (Arc::as_ptr(policy), case.workload.clone());
        let newest = self.counts.newest_dead.entry(key).or_insert_with(|| {
            let mut dead: Vec<_> = (cluster.pods_of(&case.workload).into_iter())
                .filter(|pod| pod.is_dead() && !pod.is_terminating())
                .filter(|pod| policy.select(pod, cluster) == Selection::In)
                .map(|pod| Evidence::new(pod, clocks))
                .filter(|it| {
                    // One in doubt must not take the place of a pod that would then go.
                    let is_certain =
                        |found| matches!(found, Finding::Yes(Match { doubt: None, .. }));
                    policy.rules.iter().any(|rule| is_certain(rule.find(*it, now)))
                })
                .map(|it| {
                    Reverse((it.latest_change().at, it.pod.created, &it.pod.name, &it.pod.uid))
                })
                .collect();
            dead.sort_unstable();
            let count = policy.keep_newest.try_into().unwrap_or(usize::MAX);
            dead.into_iter().take(count).map(|Reverse((.., uid))| uid.clone()).collect()
        });
        newest.contains(&case.pod.uid)
    }
}
