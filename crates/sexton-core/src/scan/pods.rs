//! Pods that are dead or stuck.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Finding, Object, Type};
use crate::amount::Amount;
use crate::model::{Container, Phase, Pod};
use crate::pod::plan::{Decision, Inputs, STUCK_AFTER, plan_pods};
use crate::pod::policy::{Action, PodPolicy, PolicyId, Subject};
use crate::pod::rule::{Rule, StateTest};
use crate::select::Scope;
use crate::text::Text;
use crate::time::{Duration, Time};

/// Why a container may wait for good.
pub const STUCK_REASONS: [&str; 8] = [
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RunContainerError",
];
/// A pod that has been Pending for this long is not just starting.
const LONGEST_START: Duration = Duration::minutes(15);
const FEWEST_CRASHES: u32 = 3;

/// Takes each dead pod at once, so that the planner says which are protected.
fn policy() -> PodPolicy {
    let dead = StateTest::Phases(vec![Phase::Succeeded, Phase::Failed]);
    PodPolicy {
        id: PolicyId { subject: Subject::Pods, name: Text::new(), namespace: None },
        created: None,
        scope: Scope::default(),
        rules: Rule::new(Text::new(), vec![dead], None, Vec::new(), None).into_iter().collect(),
        order: Vec::new(),
        keep_newest: 0,
        action: Action::Evict,
        max_unavailable: Amount::Count(1),
        allow: BTreeSet::new(),
        runs: None,
        grace_period: None,
        notify_before: None,
        force: false,
        dry_run: false,
        suspend: false,
        denied: Vec::new(),
        cannot_restart: None,
    }
}

fn stuck(pod: &Pod, now: Time) -> Option<Object> {
    let mut reasons = pod.containers.iter().filter_map(|it| it.reason());
    // Between its back-offs, a container that keeps crashing is running or has just ended.
    let crashes = |it: &Container| {
        !it.ready
            && it.restarts >= FEWEST_CRASHES
            && !it.is_finished_init()
            && it.last_end().and_then(|it| it.finished).is_some_and(|at| now < at + LONGEST_START)
    };
    let has_a_fault = reasons.any(|it| STUCK_REASONS.contains(&it.as_str()))
        || pod.containers.iter().any(crashes);
    let is_late = pod.phase == Phase::Pending
        && !pod.gated
        && pod.working_init_container().is_none()
        && pod.created + LONGEST_START <= now;
    let is_stuck = pod.is_active()
        && !pod.is_ready()
        && (has_a_fault || is_late || pod.unschedulable_since().is_some());
    is_stuck.then(|| Object::pod(pod).because(&pod.status_word().word))
}

fn terminating(pod: &Pod, now: Time) -> Option<Object> {
    let since = pod.deletion_deadline.filter(|at| *at + STUCK_AFTER <= now)?;
    let message = pod.finalizers.as_ref().map(|it| format!("the finalizer {it} holds it"));
    Some(Object { since: Some(since), message, ..Object::pod(pod) })
}

pub(super) fn findings(
    inputs @ Inputs { cluster, now, .. }: Inputs<'_>,
    write_policies: &str,
) -> Vec<Finding> {
    let plan = plan_pods(
        Inputs { policies: &[Arc::new(policy())], ..inputs },
        cluster.pods().filter(|it| it.is_dead()),
    );
    let dead = plan
        .decisions
        .iter()
        .filter(|it| !matches!(it.judgement.verdict, crate::pod::plan::Verdict::Block(_)));
    let dead = dead.map(|Decision { pod, judgement, .. }| Object {
        since: Some(judgement.found.due()),
        ..Object::pod(pod).because(&pod.status_word().word)
    });
    let describe = |it: &Object| {
        format!("kubectl describe pod {} -n {}", it.name, it.namespace.clone().unwrap_or_default())
    };
    let findings = [
        Type::DeadPods
            .finding(dead.collect(), ["pod is dead", "pods are dead"], |_| write_policies.into()),
        Type::StuckPods.finding(
            cluster.pods().filter_map(|it| stuck(it, now)).collect(),
            ["pod cannot start or keeps crashing", "pods cannot start or keep crashing"],
            |it| format!("{}, or {write_policies}", describe(it)),
        ),
        Type::TerminatingPods.finding(
            cluster.pods().filter_map(|it| terminating(it, now)).collect(),
            ["pod is stuck terminating", "pods are stuck terminating"],
            describe,
        ),
    ];
    findings.into_iter().flatten().collect()
}
