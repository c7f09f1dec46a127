//! Everything that can protect a pod from a policy.

use super::accounts::{self, Seat};
use super::judge::{Case, Judge};
use super::keep::{opt_outs, untouchable};
use super::{Blocker, Group, Inputs, Judgement, RestartProblem, Stake};
use crate::model::{Coverage, OwnerKind, Pdb, Phase, Pod, Resource, Workload};
use crate::policy::{Action, PodPolicy, Protection};
use crate::select::Missing;
use crate::time::Time;

/// The priority of `system-cluster-critical`, the lower of the two built-in classes.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

impl Judge<'_> {
    /// All that holds the pod back from this judgement, the most lasting first.
    pub(super) fn blockers(&mut self, case: &mut Case, judgement: &Judgement) -> Vec<Blocker> {
        let (policy, pod) = (&judgement.policy, std::sync::Arc::clone(&case.pod));
        let mut found = Vec::new();
        if !policy.denied.is_empty() {
            found.push(Blocker::NotPermitted(policy.denied.clone()));
        }
        untouchable(&pod, self.inputs, &mut found);
        found.retain(|it| *it != Blocker::OwnPod || !policy.id.drains());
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
            let unseen = accounts::unseen_node(&pod, &judgement.seats, self.inputs.cluster);
            found.extend(unseen.map(|node| Missing::Node(node.clone()).into()));
            found.extend(judgement.seats.iter().filter_map(|Seat { budget, .. }| {
                Some(Blocker::InvalidBudget {
                    name: budget.name.clone(),
                    error: budget.invalid.clone()?,
                })
            }));
        }
        if let Some(deadline) = pod.deletion_deadline {
            protect_terminating(&pod, deadline, judgement, &mut found);
        } else if is_live {
            self.protect_live(case, judgement, &mut found);
        } else if policy.keep_newest > 0 && self.is_among_newest_dead(policy, case) {
            let workload = case.workload.clone();
            case.depend_on(Group::Workload(workload.clone()), Stake::Awaits);
            found.push(Blocker::KeepNewest { workload, count: policy.keep_newest });
        }
        found
    }

    fn protect_live(&mut self, case: &mut Case, judgement: &Judgement, found: &mut Vec<Blocker>) {
        let (pod, workload) = (std::sync::Arc::clone(&case.pod), case.workload.clone());
        opt_outs(&pod, self.inputs.now, found);
        let restarts = judgement.action == Action::Restart;
        let is_last = pod.is_ready()
            && !restarts
            && (pod.owner.is_none() || self.health(&workload).ready <= 1);
        let protections = [
            (Protection::SystemCritical, is_critical(&pod)),
            (Protection::DaemonSet, pod.owner_kind() == Some("DaemonSet")),
            (Protection::Ownerless, pod.owner.is_none()),
            (Protection::ActiveJob, pod.owner_kind() == Some("Job")),
            (Protection::SchedulingGated, pod.gated && !judgement.rule().asks_for_gated()),
            (Protection::LastReplica, is_last),
        ];
        found.extend(unlifted(protections, judgement));
        case.depend_on(Group::Workload(workload.clone()), Stake::Awaits);
        if restarts {
            found.extend(
                self.restart_problem(&pod, &workload, judgement).map(Blocker::CannotRestart),
            );
        }
        found.extend(pdb_blocker(&pod, judgement.action, self.inputs));
        for pdb in self.inputs.cluster.pdbs_selecting(&pod) {
            case.depend_on(Group::Pdb(pdb.namespace.clone(), pdb.name.clone()), Stake::Awaits);
        }
    }

    fn restart_problem(
        &mut self,
        pod: &Pod,
        workload: &Workload,
        judgement: &Judgement,
    ) -> Option<RestartProblem> {
        if workload.kind != OwnerKind::Deployment.as_str() {
            return Some(RestartProblem::NotADeployment(workload.clone()));
        }
        let Inputs { cluster, now, .. } = self.inputs;
        let Some(rollout) = cluster.owner(workload).and_then(|owner| owner.rollout.as_deref())
        else {
            return Some(RestartProblem::Unread(workload.clone()));
        };
        let desired = self.health(workload).desired;
        let allowed = judgement.policy.max_unavailable.of(desired).min(desired.saturating_sub(1));
        let kept = |sibling: &Pod| {
            let mut found = Vec::new();
            untouchable(sibling, self.inputs, &mut found);
            opt_outs(sibling, now, &mut found);
            let is_replaced = sibling.uid != pod.uid && sibling.is_active();
            let until = found.first().filter(|_| is_replaced)?.until();
            Some(RestartProblem::ProtectedSibling { name: sibling.name.clone(), until })
        };
        if rollout.paused {
            Some(RestartProblem::Paused)
        } else if let Some([seat, _]) = judgement
            .seats
            .windows(2)
            .find(|it| it[0].index == it[1].index && it[0].budget.one_group_at_a_time)
        {
            Some(RestartProblem::SpansGroups { budget: seat.budget.name.clone() })
        } else if rollout.max_surge == 0 {
            Some(RestartProblem::NoSurge)
        } else if rollout.max_unavailable > allowed {
            Some(RestartProblem::TakesDownTooMany { takes: rollout.max_unavailable, allowed })
        } else {
            cluster.pods_of(workload).into_iter().find_map(|sibling| kept(sibling))
        }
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
pub(super) fn pdb_blocker(pod: &Pod, action: Action, inputs: Inputs<'_>) -> Option<Blocker> {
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
    if judgement.action != Action::ForceDelete {
        found.push(Blocker::StuckTerminating { deadline });
    }
    if pod.has_finalizers {
        found.push(Blocker::Finalizers);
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
        .filter(|(protection, applies)| *applies && !judgement.policy.allow.contains(protection))
        .map(|(protection, _)| Blocker::Protected(protection))
}

pub(super) fn is_critical(pod: &Pod) -> bool {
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
    policy: &PodPolicy,
    Inputs { cluster, .. }: Inputs<'_>,
) -> Option<Missing> {
    let scope = &policy.scope;
    let goes_by_owner = is_live || policy.keep_newest > 0 || !scope.exclude_owner_kinds.is_empty();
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
