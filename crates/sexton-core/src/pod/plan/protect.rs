//! Everything that can protect a pod from a policy.

use std::sync::Arc;

use super::counts::Kept;
use super::judge::{Case, Judge};
use super::keep::{opt_outs, untouchable};
use super::unavailable::is_disposable;
use super::{
    Blocker, Group, Inputs, Judgement, Loss, Origin, RestartProblem, Stake, accounts, loss,
};
use crate::budget::BudgetMembership;
use crate::model::{Coverage, OwnerKind, Pdb, Phase, Pod, Resource, Workload};
use crate::pod::policy::{Action, PodPolicy, Protection};
use crate::pod::rule::{Course, Placement};
use crate::select::Missing;
use crate::time::Time;

/// The priority of `system-cluster-critical`, the lower of the two built-in classes.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

impl Judge<'_> {
    /// All that holds the pod back from this judgement, the most lasting first.
    pub(super) fn blockers(&mut self, case: &mut Case, judgement: &Judgement) -> Vec<Blocker> {
        let (policy, pod) = (judgement.origin.policy(), Arc::clone(&case.pod));
        let mut found = Vec::new();
        if let Some(policy) = policy.filter(|it| !it.denied.is_empty()) {
            found.push(Blocker::NotPermitted(policy.denied.clone()));
        }
        untouchable(&pod, self.inputs, &mut found);
        found.retain(|it| *it != Blocker::OwnPod || policy.is_some());
        found.extend(judgement.found.doubt.clone().map(Blocker::Doubt));
        let is_live = pod.is_active();
        found.extend(missing_data(&pod, is_live, policy, self.inputs).map(Blocker::from));
        if let Err(cause) = self.inputs.ledger
            && (is_live || judgement.capped_tick().is_some())
        {
            found.push(Blocker::LedgerUnavailable(cause.into()));
        }
        if let Err(what) = self.inputs.pause {
            found.push(Blocker::LedgerUnavailable(what.into()));
        }
        if !pod.is_dead() {
            found
                .extend(self.inputs.budgets.is_none().then(|| Missing::Resource("budgets").into()));
            let unseen = accounts::unseen_node(&pod, &judgement.memberships, self.inputs.cluster);
            found.extend(unseen.map(|node| Missing::Node(node.clone()).into()));
            found.extend(judgement.memberships.iter().filter_map(
                |BudgetMembership { budget, .. }| {
                    Some(Blocker::InvalidBudget {
                        name: budget.name.clone(),
                        error: budget
                            .invalid
                            .clone()
                            .filter(|_| !judgement.origin.is_inevitable())?,
                    })
                },
            ));
        }
        if let Some(deadline) = pod.deletion_deadline {
            protect_terminating(&pod, deadline, judgement, &mut found);
        } else if is_live {
            self.protect_live(case, judgement, &mut found);
            found.extend(judgement.found.placement.as_deref().and_then(no_better_node));
        } else {
            self.protect_dead(case, judgement, &mut found);
        }
        found
    }

    fn protect_dead(&mut self, case: &mut Case, judgement: &Judgement, found: &mut Vec<Blocker>) {
        let Some(policy) = judgement.origin.policy() else { return };
        let before = found.len();
        if !policy.allow.contains(&Protection::ActiveJob) {
            found.extend(loss::work(&case.pod, self.inputs, &mut self.counts).map(Blocker::Loss));
        }
        if policy.keep_newest > 0 && self.is_among_newest_dead(policy, case) {
            found.push(Blocker::KeepNewest {
                workload: case.workload.clone(),
                count: policy.keep_newest,
            });
        }
        // An owner that is between two steps has no live pod, and may soon have one again.
        if found.len() > before || case.pod.has_custom_owner() {
            case.depend_on(Group::Workload(case.workload.clone()), Stake::Awaits);
        }
    }

    /// The work and the data that a live pod would lose, and that its origin does not give up.
    fn losses(&mut self, pod: &Pod, origin: &Origin) -> impl Iterator<Item = Loss> {
        let work = loss::work(pod, self.inputs, &mut self.counts);
        // A pinned pod's replacement finds its files again.
        let may_move = !pod.is_a_daemon() && !pod.is_pinned();
        let files = loss::files(pod, may_move, self.inputs, &mut self.counts);
        work.into_iter().chain(files).filter(|it| !origin.allows(it.protection()))
    }

    fn protect_live(&mut self, case: &mut Case, judgement: &Judgement, found: &mut Vec<Blocker>) {
        let (pod, workload) = (Arc::clone(&case.pod), case.workload.clone());
        opt_outs(&pod, self.inputs.now, found);
        let restarts = judgement.action == Action::Restart;
        let cluster = self.inputs.cluster;
        let is_last = pod.is_ready()
            && !restarts
            && (pod.owner.is_none() || self.health(&workload).replicas(&pod, cluster).ready <= 1);
        let protections = [
            (Protection::SystemCritical, is_critical(&pod)),
            (Protection::DaemonSet, pod.is_a_daemon()),
        ];
        found.extend(unlifted(protections, judgement).chain(unlifted(unreplaced(&pod), judgement)));
        found.extend(self.losses(&pod, &judgement.origin).map(Blocker::Loss));
        let protections = [
            (Protection::SchedulingGated, pod.gated && !judgement.asks_for_gated()),
            (Protection::LastReplica, is_last && !is_disposable(&pod)),
        ];
        found.extend(unlifted(protections, judgement));
        case.depend_on(Group::Workload(workload.clone()), Stake::Awaits);
        if restarts {
            found.extend(
                judgement
                    .origin
                    .policy()
                    .and_then(|it| it.cannot_restart.clone())
                    .map(Blocker::MissingRights),
            );
            found.extend(self.restart_problem(case, judgement).map(Blocker::CannotRestart));
        }
        found.extend(pdb_blocker(&pod, judgement.action, self.inputs));
        for pdb in self.inputs.cluster.pdbs_selecting(&pod) {
            case.depend_on(Group::Pdb(pdb.namespace.clone(), pdb.name.clone()), Stake::Awaits);
        }
    }

    fn restart_problem(
        &mut self,
        case @ Case { pod, scale_unit: workload, .. }: &Case,
        judgement: &Judgement,
    ) -> Option<RestartProblem> {
        if workload.kind != OwnerKind::Deployment.as_str() {
            return Some(RestartProblem::NotADeployment(workload.clone()));
        }
        let cluster = self.inputs.cluster;
        let Some(rollout) = cluster.owner(workload).and_then(|owner| owner.rollout.as_deref())
        else {
            return Some(RestartProblem::Unread(workload.clone()));
        };
        let desired = self.health(&case.workload).scale_unit(workload).desired;
        let allowed = judgement
            .origin
            .policy()
            .map_or(u32::MAX, |it| it.max_unavailable.of(desired))
            .min(desired.saturating_sub(1));
        if rollout.paused {
            Some(RestartProblem::Paused)
        } else if let Some([member, _]) = judgement
            .memberships
            .windows(2)
            .find(|it| it[0].index == it[1].index && it[0].budget.one_group_at_a_time)
        {
            Some(RestartProblem::SpansGroups { budget: member.budget.name.clone() })
        } else if rollout.max_surge == 0 {
            Some(RestartProblem::NoSurge)
        } else if rollout.max_unavailable > allowed {
            Some(RestartProblem::TakesDownTooMany { takes: rollout.max_unavailable, allowed })
        } else {
            let (name, until) =
                self.kept(workload, &judgement.origin).iter().find(|it| it.0 != pod.name)?.clone();
            Some(RestartProblem::ProtectedSibling { name, until })
        }
    }

    /// Two are enough, since one of them is not the pod that asks.
    fn kept(&mut self, workload: &Workload, origin: &Origin) -> &[Kept] {
        let (inputs, key) = (self.inputs, (origin.policy().map(Arc::as_ptr), workload.clone()));
        if !self.counts.kept.contains_key(&key) {
            let kept = |sibling: &Arc<Pod>| {
                let mut found = Vec::new();
                untouchable(sibling, inputs, &mut found);
                opt_outs(sibling, inputs.now, &mut found);
                // One that is initializing is not Ready, so the rollout takes it first.
                found.extend(self.losses(sibling, origin).map(Blocker::Loss));
                Some((sibling.name.clone(), found.first()?.until()))
            };
            let live = inputs.cluster.pods_under(workload).into_iter().filter(|it| it.is_active());
            let first = live.filter_map(kept).take(2).collect();
            self.counts.kept.insert(key.clone(), first);
        }
        &self.counts.kept[&key]
    }
}

/// The PDB whose allowance this removal draws on, by the API server's own rules.
pub(super) fn charged_pdb<'a>(
    pod: &'a Pod,
    action: Action,
    inputs: Inputs<'a>,
) -> Result<Option<&'a Pdb>, Blocker> {
    if action != Action::Evict || pod.phase == Phase::Pending {
        return Ok(None);
    }
    match *inputs.cluster.pdbs_selecting(pod).collect::<Vec<_>>() {
        [] => Ok(None),
        [pdb] => Ok(pdb.charges_for(pod).then_some(pdb)),
        ref several => Err(Blocker::SeveralPdbs {
            names: several.iter().map(|pdb| pdb.name.clone()).collect(),
        }),
    }
}

/// The PodDisruptionBudget that would turn this removal down now.
pub(crate) fn pdb_blocker(pod: &Pod, action: Action, inputs: Inputs<'_>) -> Option<Blocker> {
    match charged_pdb(pod, action, inputs) {
        Ok(Some(pdb)) if pdb.outdated => Some(Blocker::PdbOutdated { name: pdb.name.clone() }),
        Ok(Some(pdb)) if pdb.disruptions_allowed == 0 => {
            Some(Blocker::PdbExhausted { name: pdb.name.clone() })
        }
        Ok(_) => None,
        Err(blocker) => Some(blocker),
    }
}

fn protect_terminating(pod: &Pod, deadline: Time, judgement: &Judgement, found: &mut Vec<Blocker>) {
    // No force helps against a finalizer.
    match &pod.finalizers {
        Some(names) => found.push(Blocker::Finalizers(names.clone())),
        None => found.extend(
            (judgement.action != Action::ForceDelete)
                .then_some(Blocker::StuckTerminating { deadline }),
        ),
    }
    let protections = [
        (Protection::SystemCritical, !pod.is_dead() && is_critical(pod)),
        (Protection::ForceStatefulSet, !pod.is_dead() && pod.owner_kind() == Some("StatefulSet")),
    ];
    found.extend(unlifted(protections, judgement));
}

fn unlifted<const N: usize>(
    protections: [(Protection, bool); N],
    judgement: &Judgement,
) -> impl Iterator<Item = Blocker> {
    protections
        .into_iter()
        .filter(|(protection, applies)| *applies && !judgement.origin.allows(*protection))
        .map(|(protection, _)| Blocker::Protected(protection))
}

pub(crate) fn is_critical(pod: &Pod) -> bool {
    pod.namespace == "kube-system"
        || pod.priority >= CRITICAL_PRIORITY
        || matches!(
            pod.priority_class.as_deref(),
            Some("system-cluster-critical" | "system-node-critical")
        )
}

fn missing_data(
    pod: &Pod,
    is_live: bool,
    policy: Option<&Arc<PodPolicy>>,
    Inputs { cluster, .. }: Inputs<'_>,
) -> Option<Missing> {
    let goes_by_owner = is_live
        || policy.is_some_and(|it| it.keep_newest > 0 || !it.scope.exclude_owner_kinds.is_empty());
    let bears_on_it = |resource: &Resource| match resource {
        Resource::Pods | Resource::Namespaces => true,
        Resource::Nodes => pod.node.is_some(),
        Resource::PodDisruptionBudgets => is_live,
        Resource::Owners(_) if !goes_by_owner => false,
        Resource::Owners(OwnerKind::Deployment) => pod.owner_kind() == Some("ReplicaSet"),
        Resource::Owners(kind) => pod.owner_kind() == Some(kind.as_str()),
    };
    let lost =
        Resource::all().filter(bears_on_it).find(|it| cluster.coverage(*it) == Coverage::Lost);
    // Watches are not in step: a pod can be seen before its namespace and the keep on it.
    let unseen = cluster.coverage(Resource::Namespaces) == Coverage::Current
        && cluster.namespace(&pod.namespace).is_none();
    lost.map(|resource| Missing::Resource(resource.plural()))
        .or_else(|| unseen.then(|| Missing::Namespace(pod.namespace.clone())))
}

/// The protections of a pod that nothing would simply make again, each with whether it applies.
pub(super) fn unreplaced(pod: &Pod) -> [(Protection, bool); 2] {
    let is_ownerless = pod.owner.is_none() && !pod.is_safe_to_evict();
    [(Protection::Ownerless, is_ownerless), (Protection::ActiveJob, pod.is_of_a_job())]
}

fn no_better_node(Placement { fault, course, .. }: &Placement) -> Option<Blocker> {
    let Course::Stays(why) = course else { return None };
    Some(Blocker::NoBetterNode { fault: fault.clone(), why: why.clone() })
}
