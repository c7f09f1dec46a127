//! Budgets as they bear on pods: which group a pod is in, how big that is, and what it has spent.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::Inputs;
use super::holders::{Holding, evicted_by_others, holdings};
use crate::amount::count;
use crate::budget::{
    Balance, Budget, BudgetBook, BudgetMembership, GroupBy, Past, Target, Usage, UsageSource,
};
use crate::model::{Cluster, Coverage, Pod, Resource, Workload};
use crate::pod::ledger::SLOT_TIMEOUT;
use crate::select::Selection;
use crate::text::Text;
use crate::time::Time;

/// The pod's place in each budget that selects it, or that might.
pub(super) fn memberships(pod: &Pod, inputs: Inputs<'_>) -> Vec<BudgetMembership> {
    BudgetMembership::all(inputs.budgets.unwrap_or_default(), |budget| {
        group_of(budget, pod, inputs.cluster)
    })
}

/// The node whose labels would tell the pod's group, if a current view of nodes lacks it.
pub(super) fn unseen_node<'a>(
    pod: &'a Pod,
    memberships: &[BudgetMembership],
    cluster: &Cluster,
) -> Option<&'a Text> {
    let asks = |member: &BudgetMembership| matches!(&member.budget.group_by, Some(GroupBy::Label(key)) if pod.labels.get(key).is_none());
    let is_missing = |node: &&Text| {
        cluster.coverage(Resource::Nodes) == Coverage::Current && cluster.node(node).is_none()
    };
    pod.node.as_ref().filter(|_| memberships.iter().any(asks)).filter(is_missing)
}

pub(super) fn group_of(budget: &Budget, pod: &Pod, cluster: &Cluster) -> Option<Text> {
    if !budget.targets(Target::Pods)
        || matches!(budget.scope.select(pod, cluster), Selection::Out(_))
    {
        return None;
    }
    Some(match &budget.group_by {
        None => Text::new(),
        Some(GroupBy::Workload) => format!("{}/{}", pod.namespace, cluster.workload_of(pod)).into(),
        Some(GroupBy::Namespace) => pod.namespace.clone(),
        Some(GroupBy::Node) => pod.node.clone().unwrap_or(arcstr::literal!("(no node)")),
        Some(GroupBy::Label(key)) => {
            // A zone is a label of the node.
            let value =
                pod.labels.get(key).or_else(|| cluster.node(pod.node.as_ref()?)?.labels.get(key));
            GroupBy::label_group(key, value)
        }
    })
}

/// The size of each group that `pods` are in. They must include whole workloads.
fn sizes<'a>(
    budget: &Budget,
    pods: impl Iterator<Item = &'a Arc<Pod>>,
    cluster: &Cluster,
) -> HashMap<Text, u32> {
    let mut workloads: HashMap<Workload, Vec<(Option<Text>, u32)>> = HashMap::new();
    let pods: Vec<_> = pods.filter(|pod| pod.is_active()).collect();
    for replicas in pods.chunk_by(|a, b| a.is_a_replica_of(b)) {
        let groups = workloads.entry(cluster.workload_of(replicas[0])).or_default();
        for group in replicas.iter().map(|pod| group_of(budget, pod, cluster)) {
            match groups.last_mut().filter(|it| it.0 == group) {
                Some((_, live)) => *live += 1,
                None => groups.push((group, 1)),
            }
        }
    }
    let mut sizes = HashMap::new();
    for (workload, groups) in workloads {
        // What a workload desires is the size of a group only if all of it is in that group.
        let desired = cluster.desired(&workload).filter(|_| groups.len() == 1);
        for (group, live) in groups.into_iter().filter_map(|(group, live)| Some((group?, live))) {
            let size: &mut u32 = sizes.entry(group).or_default();
            *size = size.saturating_add(desired.unwrap_or(live));
        }
    }
    sizes
}

/// What one budget counts, in all of its groups.
struct Spent<'a> {
    holdings: Vec<Holding<'a>>,
    /// The groups of the pods that other tools are evicting, and until when each counts.
    evicted: Vec<(Text, Time)>,
    past: Past<'a>,
}

/// By the budget's index, and then by group.
type Sizes = HashMap<usize, HashMap<Text, u32>>;

pub(super) struct PodUsage<'a> {
    inputs: Inputs<'a>,
    sizes: RefCell<Sizes>,
    spent: RefCell<HashMap<usize, Rc<Spent<'a>>>>,
}

pub(super) fn open(inputs: Inputs<'_>) -> BudgetBook<'_, PodUsage<'_>> {
    BudgetBook::open(inputs.budgets.unwrap_or_default(), PodUsage::new(inputs), inputs.now)
}

impl<'a> PodUsage<'a> {
    fn new(inputs: Inputs<'a>) -> Self {
        Self { inputs, sizes: RefCell::default(), spent: RefCell::default() }
    }

    fn spent(&self, index: usize, budget: &Budget) -> Rc<Spent<'a>> {
        let inputs @ Inputs { cluster, budgets, ledger, .. } = self.inputs;
        let read = || {
            Rc::new(Spent {
                holdings: holdings(budget, inputs),
                evicted: evicted_by_others(budget, inputs),
                past: ledger
                    .map(|it| it.past(budget, budgets.unwrap_or_default(), cluster))
                    .unwrap_or_default(),
            })
        };
        Rc::clone(self.spent.borrow_mut().entry(index).or_insert_with(read))
    }

    /// Only the pods that a group's name leads to are counted, where it leads to any.
    fn size(&self, BudgetMembership { index, budget, account }: &BudgetMembership) -> u32 {
        let (cluster, group, mut all) =
            (self.inputs.cluster, &account.group, self.sizes.borrow_mut());
        let known = all.entry(*index).or_default();
        if budget.has_percentages() && !known.contains_key(group) {
            let in_namespace = |it: &Text| {
                cluster.counted(it, budget, || sizes(budget, cluster.pods_in(it), cluster))
            };
            known.extend(
                match (&budget.group_by, group.splitn(3, '/').collect::<Vec<_>>().as_slice()) {
                    (Some(GroupBy::Workload), &[namespace, kind, name]) => {
                        let workload = Workload {
                            namespace: namespace.into(),
                            kind: kind.into(),
                            name: name.into(),
                        };
                        sizes(budget, cluster.pods_of(&workload).into_iter(), cluster)
                    }
                    (Some(GroupBy::Namespace), _) => HashMap::clone(&in_namespace(group)),
                    _ => {
                        let covered =
                            cluster.pod_namespaces().filter(|it| budget.scope.covers_namespace(it));
                        let mut total = HashMap::<_, u32>::new();
                        for sizes in covered.map(in_namespace) {
                            for (group, size) in &*sizes {
                                let sum = total.entry(group.clone()).or_default();
                                *sum = sum.saturating_add(*size);
                            }
                        }
                        total
                    }
                },
            );
        }
        known.get(group).copied().unwrap_or(0)
    }

    /// When the first removal lapses that the member's budget counts, and that is not charged to it.
    pub(super) fn uncharged(&self, member: &BudgetMembership) -> Option<Time> {
        let spent = self.spent(member.index, &member.budget);
        let slots = spent.holdings.iter().filter(|it| !it.is_charged).map(|it| it.slot.times_out);
        slots.chain(spent.evicted.iter().map(|(_, deadline)| *deadline)).min()
    }
}

impl UsageSource for PodUsage<'_> {
    const RECORDS_SIZES: bool = true;

    fn usage(
        &self,
        member @ BudgetMembership { index, budget, account }: &BudgetMembership,
    ) -> Usage {
        let (spent, group, size) = (self.spent(*index, budget), &account.group, self.size(member));
        let mut usage = Usage { recent: spent.past.of(budget, group), ..Usage::default() };
        let mut size_before = 0;
        for it in
            spent.holdings.iter().filter(|it| it.group.as_ref().is_none_or(|own| own == group))
        {
            usage.spend(it.slot.latest_effect(), Some(it.slot.times_out));
            size_before = size_before.max(it.size.unwrap_or(0));
        }
        // A group does not shrink, for its percentages, by the removals that are in progress.
        usage.size = size.max(size_before.min(size.saturating_add(usage.in_progress)));
        usage.in_progress += count(spent.evicted.iter().filter(|(own, _)| own == group));
        usage
    }

    fn busy_groups(&self, member: &BudgetMembership) -> BTreeSet<Text> {
        self.spent(member.index, &member.budget)
            .holdings
            .iter()
            .filter_map(|it| it.group.clone())
            .collect()
    }
}

/// When a slot that is reserved now is freed at the latest: the most patient budget decides.
pub(super) fn timeout(memberships: &[BudgetMembership], now: Time) -> Time {
    now + memberships
        .iter()
        .map(|member| member.budget.slot_timeout.unwrap_or(SLOT_TIMEOUT))
        .max()
        .unwrap_or(SLOT_TIMEOUT)
}

/// A budget's numbers as the ledger has them: one balance without `groupBy`, and with it one for
/// each group that has spent anything, the fullest first.
pub fn balances(budget: &Arc<Budget>, inputs: Inputs<'_>) -> Vec<Balance> {
    let book = BudgetBook::open(std::slice::from_ref(budget), PodUsage::new(inputs), inputs.now);
    let spent = book.source.spent(0, budget);
    let held = spent.holdings.iter().filter_map(|it| it.group.as_ref());
    book.balances(
        held.chain(spent.evicted.iter().map(|it| &it.0)).chain(spent.past.groups(budget)).cloned(),
    )
}
