//! How much of a workload may be down at once.

use super::health::{Health, WorkloadHealth};
use super::judge::Case;
use super::{Deferral, Judgement, Origin};
use crate::model::{Cluster, Pod, Workload};
use crate::pod::policy::{Action, Protection};

/// What makes one more removal from a workload wait.
pub(super) fn limit(
    Case { pod, workload, scale_unit, .. }: &Case,
    Judgement { origin, action, .. }: &Judgement,
    health: &WorkloadHealth,
    cluster: &Cluster,
) -> Option<Deferral> {
    let (own, is_a_restart) = (health.scale_unit(scale_unit), *action == Action::Restart);
    let rollout = cluster.owner(scale_unit).and_then(|owner| owner.rollout.as_deref());
    if own.restarting || is_a_restart && rollout.is_some_and(|it| it.in_progress) {
        return Some(Deferral::RolloutInProgress { workload: scale_unit.clone() });
    }

    if !pod.is_ready() {
        let max = match origin {
            Origin::Request(request) => request.max_unavailable.unwrap_or(1),
            Origin::Policy(policy) => policy.max_unavailable.of(own.desired),
        };
        return (pod.has_an_identity() && own.going >= max.max(1))
            .then(|| Deferral::MemberInProgress { workload: scale_unit.clone() });
    }
    if health.doomed.contains(&pod.uid) && origin.policy().is_some() {
        return Some(Deferral::TakenByAnother);
    }
    // A rollout counts pods that are already down against its own limit.
    let is_full = |down: u32, max: u32| down >= max && (down > 0 || !is_a_restart);
    let Origin::Policy(policy) = origin else {
        let max = origin.request()?.max_unavailable?;
        // Trouble in another part of the workload does not keep a node for ever.
        let role = health.replicas(pod, cluster);
        let counts = [
            (scale_unit, own.down, max),
            (scale_unit, role.down, share(max, role, own)),
            (workload, health.whole.taken, max),
        ];
        let (workload, down, max) =
            counts.into_iter().find(|(_, down, max)| is_full(*down, *max))?;
        return Some(Deferral::DrainMaxUnavailable { workload: workload.clone(), down, max });
    };
    let over = |(workload, Health { desired, down, .. }): (&Workload, Health)| {
        let max = policy.max_unavailable.of(desired);
        is_full(down, max).then(|| Deferral::MaxUnavailable {
            workload: workload.clone(),
            down,
            max,
        })
    };
    let minds_the_last = !is_a_restart && !policy.allow.contains(&Protection::LastReplica);
    [(scale_unit, own), (workload, health.whole)].into_iter().find_map(over).or_else(|| {
        (minds_the_last && !is_disposable(pod) && health.replicas(pod, cluster).serving <= 1)
            .then(|| Deferral::WouldLeaveNoneReady { workload: scale_unit.clone() })
    })
}

/// How much of a limit on a whole falls to one role, so that a small one does not go all at once.
fn share(max: u32, role: Health, whole: Health) -> u32 {
    let share = u64::from(max) * u64::from(role.desired.max(1)) / u64::from(whole.desired.max(1));
    u32::try_from(share).unwrap_or(max).max(1)
}

/// A bare pod that says that it is safe to evict has no service to keep up.
pub(super) fn is_disposable(pod: &Pod) -> bool {
    pod.owner.is_none() && pod.is_safe_to_evict()
}
