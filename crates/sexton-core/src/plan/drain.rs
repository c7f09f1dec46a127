//! What the pod planner lends to drains: its protections, its budgets, and a policy to evict by.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::accounts::{self, Books, View};
use super::keep::{opt_outs, untouchable};
use super::protect::{is_critical, pdb_blocker};
use super::{Blocker, Deferral, Holder, Inputs};
use crate::amount::Amount;
use crate::ledger::Backoff;
use crate::model::{OwnerKind, Pod, annotation};
use crate::policy::{Action, Eviction, PodPolicy, PolicyId, Protection, Purpose};
use crate::rule::Rule;
use crate::select::Scope;
use crate::text::Text;
use crate::time::Time;

/// The policy under which the pod planner judges a drain's evictions, as it does any removal.
pub(crate) fn drain_policy(
    name: &Text,
    reason: &str,
    allow: &BTreeSet<Protection>,
    evictions: BTreeMap<Text, Eviction>,
) -> PodPolicy {
    let lifted = [Protection::SystemCritical, Protection::LastReplica];
    PodPolicy {
        id: PolicyId { purpose: Purpose::Drain, name: name.clone(), namespace: None },
        created: None,
        scope: Scope::default(),
        rules: vec![Rule::of_a_drain(reason)],
        order: vec![crate::policy::Order::DeletionCost],
        keep_newest: 0,
        action: Action::Evict,
        max_unavailable: Amount::Count(u32::MAX),
        allow: allow.iter().copied().chain(lifted).collect(),
        runs: None,
        grace_period: None,
        notify_before: None,
        force: false,
        dry_run: false,
        suspend: false,
        denied: Vec::new(),
        evictions,
    }
}

/// Says, before a drain begins, what would stand in the way of each of its pods.
pub(crate) struct Appraiser<'a> {
    inputs: Inputs<'a>,
    books: Books<'a>,
}

impl<'a> Appraiser<'a> {
    pub(crate) fn new(inputs: Inputs<'a>) -> Self {
        Self { inputs, books: Books::new(inputs) }
    }

    pub(crate) fn is_critical(pod: &Pod) -> bool {
        is_critical(pod)
    }

    /// What keeps a pod, and so its node. One that `goes_with_its_node` is kept only by its own word.
    pub(crate) fn protection(
        inputs: Inputs<'_>,
        pod: &Pod,
        goes_with_its_node: bool,
        allow: &BTreeSet<Protection>,
    ) -> Option<Blocker> {
        let mut found = Vec::new();
        if !pod.is_terminating() {
            untouchable(pod, inputs, &mut found);
        }
        if pod.is_active() {
            opt_outs(pod, inputs.now, &mut found);
            let kinds = [
                (Protection::Ownerless, pod.owner.is_none()),
                (Protection::ActiveJob, pod.owner_kind() == Some("Job")),
            ];
            let unlifted = kinds.into_iter().filter(|(it, is)| *is && !allow.contains(it));
            found.extend(unlifted.map(|(protection, _)| Blocker::Protected(protection)));
        }
        found.into_iter().find(|blocker| match blocker {
            Blocker::MirrorPod | Blocker::OwnPod => false,
            Blocker::Keep { holder: Holder::Namespace(_) | Holder::Node(_), .. }
            | Blocker::UnreadableKeep { holder: Holder::Namespace(_) | Holder::Node(_), .. }
            | Blocker::OptedOut { key: annotation::SAFE_TO_EVICT, .. }
            | Blocker::Protected(_) => !goes_with_its_node,
            _ => true,
        })
    }

    /// The PodDisruptionBudget that would turn its removal down now.
    pub(crate) fn pdb(inputs: Inputs<'_>, pod: &Pod, action: Action) -> Option<Blocker> {
        pdb_blocker(pod, action, inputs)
    }

    /// Whether it is a Deployment's only replica, and a restart would start its successor first.
    pub(crate) fn can_surge(Inputs { cluster, .. }: Inputs<'_>, pod: &Pod) -> bool {
        let owner = cluster.owner(&cluster.workload_of(pod));
        let owner = owner.filter(|it| it.kind == OwnerKind::Deployment && it.desired == Some(1));
        let rollout = owner.and_then(|owner| owner.rollout.as_deref());
        // The new pod could not be placed near the old one, and the planner does not look into that.
        let repels_itself = pod.needs.iter().flat_map(|needs| &needs.anti_affinity).any(|term| {
            term.topology_key != "kubernetes.io/hostname"
                && term.selector.iter().any(|it| it.matches(&pod.labels))
        });
        !repels_itself
            && rollout.is_some_and(|it| !it.paused && it.max_surge > 0 && it.max_unavailable == 0)
    }

    /// A pod budget that is invalid or has no room for this pod before `by`, or a back-off of its
    /// workload. Slots that others hold do not count: drains are first in line as they come back.
    pub(crate) fn closed_budget(
        &mut self,
        pod: &Arc<Pod>,
        reason: &str,
        by: Time,
    ) -> Option<Result<Deferral, Blocker>> {
        let Inputs { cluster, ledger, now, .. } = self.inputs;
        let workload = || cluster.workload_of(pod);
        let of_a_budget = accounts::seats(pod, self.inputs).into_iter().find_map(|seat| {
            if let Some(error) = seat.budget.invalid.clone() {
                return Some(Err(Blocker::InvalidBudget { name: seat.budget.name.clone(), error }));
            }
            let hold = self.books.hold(&seat, &workload(), Some(reason), View::BeforeThePlan)?;
            let hold = Some(hold).filter(|it| !it.is_contest() || it.opens() > Some(by));
            let hold =
                hold.or_else(|| seat.budget.freeze(&seat.budget.calendar(now), Some(reason)))?;
            Some(Ok(Deferral::Budget { account: seat.account, hold }))
        });
        of_a_budget.or_else(|| {
            let &Backoff { cause, rounds, until, .. } =
                ledger.ok()?.lack_of_recovery(workload, now)?;
            Some(Ok(Deferral::BackedOff { workload: workload(), cause, rounds, until }))
        })
    }
}
