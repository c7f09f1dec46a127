//! What the pod planner lends to drains: its protections and its budgets.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::accounts::{self, PodUsage};
use super::counts::Counts;
use super::health::Health;
use super::keep::{opt_outs, untouchable};
use super::protect::unreplaced;
use super::{Blocker, Deferral, Holder, Inputs, loss};
use crate::amount::Amount;
use crate::budget::{BudgetBook, BudgetMembership, View};
use crate::fit::is_taken_by_another;
use crate::model::{HOSTNAME_LABEL, OwnerKind, Pod, Workload, annotation};
use crate::pod::ledger::Backoff;
use crate::pod::policy::Protection;
use crate::text::Text;
use crate::time::Time;

/// How many of some replicas are down, in all and by node.
type Unready = (u32, HashMap<Option<Text>, u32>);

/// Says what a drain would lose with each pod, and how many of its replicas may be down.
pub(crate) struct DrainProtections<'a> {
    inputs: Inputs<'a>,
    counts: RefCell<Counts>,
    unready: RefCell<HashMap<Workload, Unready>>,
}

impl<'a> DrainProtections<'a> {
    pub(crate) fn new(inputs: Inputs<'a>) -> Self {
        Self { inputs, counts: RefCell::default(), unready: RefCell::default() }
    }

    /// All that keeps a pod, and so its node. One that `goes_with_its_node` is kept only by its own word.
    pub(crate) fn protections(
        &self,
        pod: &Pod,
        node_is_ready: bool,
        goes_with_its_node: bool,
        allow: &BTreeSet<Protection>,
    ) -> impl Iterator<Item = Blocker> + use<> {
        let (inputs, mut found) = (self.inputs, Vec::new());
        if !pod.is_terminating() {
            untouchable(pod, inputs, &mut found);
        }
        if pod.is_active() {
            opt_outs(pod, inputs.now, &mut found);

            found.extend(
                unreplaced(pod).into_iter().filter(|it| it.1).map(|it| Blocker::Protected(it.0)),
            );
        }
        let counts = &mut self.counts.borrow_mut();
        found.extend(loss::work(pod, inputs, counts).map(Blocker::Loss));
        // Kubernetes evicts the pods of a silent node by itself, and their files are still there.
        let is_there = pod.is_active() || !node_is_ready;
        found.extend(loss::files(pod, is_there, inputs, counts).map(Blocker::Loss));
        found.retain(|blocker| match blocker {
            Blocker::MirrorPod | Blocker::OwnPod => false,
            Blocker::Protected(protection) => !goes_with_its_node && !allow.contains(protection),
            Blocker::Loss(loss) => !goes_with_its_node && !allow.contains(&loss.protection()),
            Blocker::Keep { holder: Holder::Namespace(_) | Holder::Node(_), .. }
            | Blocker::UnreadableKeep { holder: Holder::Namespace(_) | Holder::Node(_), .. }
            | Blocker::OptedOut { key: annotation::SAFE_TO_EVICT, .. } => !goes_with_its_node,
            _ => true,
        });
        found.into_iter()
    }

    fn scale_unit(&self, pod: &Pod) -> Health {
        let (cluster, counts) = (self.inputs.cluster, &mut self.counts.borrow_mut());
        counts
            .health(&cluster.workload_of(pod), self.inputs)
            .scale_unit(&cluster.scale_unit_of(pod))
    }

    /// How many replicas the pod is meant to be one of.
    pub(crate) fn desired(&self, pod: &Pod) -> u32 {
        self.scale_unit(pod).desired
    }

    /// Whether it is the only Ready one of some replicas that serve.
    pub(crate) fn is_last_replica(&self, pod: &Pod) -> bool {
        let (cluster, counts) = (self.inputs.cluster, &mut self.counts.borrow_mut());
        let serves = pod.is_ready() && pod.owner.is_some() && !pod.runs_once;
        serves
            && counts.health(&cluster.workload_of(pod), self.inputs).replicas(pod, cluster).ready
                <= 1
    }

    /// How many of a pod's replicas drains may have down. `stated` is `drain.maxUnavailable`.
    pub(crate) fn max_unavailable(&self, pod: &Pod, stated: Option<Amount>) -> Option<u32> {
        let has_a_pdb = || self.inputs.cluster.pdbs_selecting(pod).next().is_some();
        match stated {
            // No replacement of one that runs once is waited for.
            _ if pod.runs_once || pod.is_of_a_job() => None,
            Some(amount) => Some(amount.of(self.scale_unit(pod).desired).max(1)),
            None if has_a_pdb() => None,
            None if pod.is_a_member() => Some(1),
            None => Some((self.scale_unit(pod).desired / 10).max(1)),
        }
    }

    /// What would hold a Ready pod for as long as its replicas on other nodes stay unready, for
    /// no removal of Sexton's.
    pub(crate) fn already_down(&self, pod: &Pod, max: u32) -> Option<Deferral> {
        let (cluster, health) = (self.inputs.cluster, self.scale_unit(pod));
        if !pod.is_ready() || health.down < max || health.going > 0 {
            return None;
        }
        let workload = cluster.scale_unit_of(pod);
        let mut all = self.unready.borrow_mut();
        let (total, by_node) = all.entry(workload.clone()).or_insert_with(|| {
            let is_down = |it: &&Arc<Pod>| {
                it.is_active() && (!it.is_ready() || is_taken_by_another(it, self.inputs.fleet))
            };
            let mut by_node = HashMap::new();
            for pod in cluster.pods_under(&workload).into_iter().filter(is_down) {
                *by_node.entry(pod.node.clone()).or_default() += 1;
            }
            (by_node.values().sum(), by_node)
        });
        let down = *total - by_node.get(&pod.node).unwrap_or(&0);
        (down >= max).then_some(Deferral::DrainMaxUnavailable { workload, down, max })
    }
}

/// Says, before a drain begins, which budgets would hold its pods.
pub(crate) struct DrainBudgets<'a> {
    inputs: Inputs<'a>,
    book: BudgetBook<'a, PodUsage<'a>>,
    counts: Counts,
}

impl<'a> DrainBudgets<'a> {
    pub(crate) fn new(inputs: Inputs<'a>) -> Self {
        Self { inputs, book: accounts::open(inputs), counts: Counts::default() }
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
        let of_a_budget =
            self.counts.memberships(pod, self.inputs).into_iter().find_map(|member| {
                if let Some(error) = member.budget.invalid.clone() {
                    return Some(Err(Blocker::InvalidBudget {
                        name: member.budget.name.clone(),
                        error,
                    }));
                }
                let hold = self.book.hold(&member, Some(reason), View::BeforeThePlan)?;
                let hold = Some(hold).filter(|it| !it.is_contest() || it.opens() > Some(by));
                let hold = hold.or_else(|| self.book.freeze(&member, Some(reason)))?;
                Some(Ok(Deferral::Budget { account: member.account, hold }))
            });
        of_a_budget.or_else(|| {
            let &Backoff { cause, rounds, until, .. } =
                ledger.ok()?.lack_of_recovery(workload, now)?;
            Some(Ok(Deferral::BackedOff { workload: workload(), cause, rounds, until }))
        })
    }
}

/// Whether it is a Deployment's only replica, and a restart would start its successor first.
pub(crate) fn can_surge(Inputs { cluster, .. }: Inputs<'_>, pod: &Pod) -> bool {
    let owner = cluster.owner(&cluster.scale_unit_of(pod));
    let owner = owner.filter(|it| it.kind == OwnerKind::Deployment && it.desired == Some(1));
    let rollout = owner.and_then(|owner| owner.rollout.as_deref());
    // The new pod could not be placed near the old one, and the planner does not look into that.
    let repels_itself = pod.needs.iter().flat_map(|needs| &needs.anti_affinity).any(|term| {
        term.topology_key != HOSTNAME_LABEL
            && term.selector.iter().any(|it| it.matches(&pod.labels))
    });
    !repels_itself
        && rollout.is_some_and(|it| !it.paused && it.max_surge > 0 && it.max_unavailable == 0)
}

/// Whether a pause, a freeze or a closed window of pods holds this one.
pub(crate) fn is_frozen(inputs: Inputs<'_>, pod: &Pod, reason: &str) -> bool {
    let freezes = |member: &BudgetMembership| {
        member.budget.freeze(&member.budget.calendar(inputs.now), Some(reason)).is_some()
    };
    inputs.pause_in_force().is_some() || accounts::memberships(pod, inputs).iter().any(freezes)
}
