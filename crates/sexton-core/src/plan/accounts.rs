//! Budgets as they bear on pods: which group a pod is in, how big that is, and what it has spent.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::Inputs;
use super::holders::{Holding, evicted_by_others, holdings};
use crate::amount::count;
use crate::budget::Balance;
use crate::budget::{Budget, Calendar, GroupBy, Hold, Room, Target, Usage};
use crate::ledger::{Account, Charge, Past, SLOT_TIMEOUT};
use crate::model::{Cluster, Coverage, Pod, Resource, Workload};
use crate::select::Selection;
use crate::text::Text;
use crate::time::{Duration, Time};

/// A pod's place in one budget.
#[derive(Debug, Clone)]
pub(super) struct Seat {
    /// The budget's index in the inputs. Names can repeat, between a file and the cluster.
    pub(super) index: usize,
    pub(super) budget: Arc<Budget>,
    pub(super) account: Account,
}

impl Seat {
    /// What its pod competes for: its group, or the whole budget if groups take turns.
    pub(super) fn contest(&self) -> Account {
        if self.budget.one_group_at_a_time {
            self.account.whole_budget()
        } else {
            self.account.clone()
        }
    }
}

/// The pod's place in each budget that selects it, or that might.
pub(super) fn seats(pod: &Pod, inputs: Inputs<'_>) -> Vec<Seat> {
    let budgets = inputs.budgets.unwrap_or_default().iter().enumerate();
    let seats = budgets.filter_map(|(index, budget)| {
        let account =
            Account { budget: budget.name.clone(), group: group_of(budget, pod, inputs.cluster)? };
        Some(Seat { index, budget: Arc::clone(budget), account })
    });
    seats.collect()
}

/// A restart replaces every live pod of a workload, so it takes all of their places.
pub(super) fn seats_of_workload(workload: &Workload, inputs: Inputs<'_>) -> Vec<Seat> {
    let live = inputs.cluster.pods_under(workload).into_iter().filter(|pod| pod.is_active());
    let mut all: Vec<_> = live.flat_map(|pod| seats(pod, inputs)).collect();
    all.sort_by_key(|seat| (seat.index, seat.account.group.clone()));
    all.dedup_by_key(|seat| (seat.index, seat.account.group.clone()));
    all
}

/// The node whose labels would tell the pod's group, if a current view of nodes lacks it.
pub(super) fn unseen_node<'a>(pod: &'a Pod, seats: &[Seat], cluster: &Cluster) -> Option<&'a Text> {
    let asks = |seat: &Seat| matches!(&seat.budget.group_by, Some(GroupBy::Label(key)) if pod.labels.get(key).is_none());
    let is_missing = |node: &&Text| {
        cluster.coverage(Resource::Nodes) == Coverage::Current && cluster.node(node).is_none()
    };
    pod.node.as_ref().filter(|_| seats.iter().any(asks)).filter(is_missing)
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
    let mut workloads: HashMap<Workload, HashMap<Option<Text>, u32>> = HashMap::new();
    for pod in pods.filter(|pod| pod.is_active()) {
        let groups = workloads.entry(cluster.workload_of(pod)).or_default();
        *groups.entry(group_of(budget, pod, cluster)).or_default() += 1;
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

/// One budget's state, as the ledger has it and as a plan goes on to spend it.
struct Book<'a> {
    calendar: Calendar,
    holdings: Vec<Holding<'a>>,
    /// The groups of the pods that other tools are evicting, and until when each counts.
    evicted: Vec<(Text, Time)>,
    past: Past<'a>,
    /// Each group's usage before this plan, and with it.
    usage: HashMap<Text, (Usage, Usage)>,
    /// A group with removals in progress before this plan, and with it.
    busy: [Vec<Text>; 2],
}

impl<'a> Book<'a> {
    fn new(budget: &Budget, inputs: Inputs<'a>) -> Self {
        let Inputs { cluster, budgets, ledger, now, .. } = inputs;
        let (holdings, evicted) = (holdings(budget, inputs), evicted_by_others(budget, inputs));
        let busy: BTreeSet<_> = holdings.iter().filter_map(|it| it.group.clone()).collect();
        let busy: Vec<_> = busy.into_iter().collect();
        let past = ledger.map(|it| it.past(budget, budgets.unwrap_or_default(), cluster));
        Self {
            calendar: budget.calendar(now),
            holdings,
            evicted,
            past: past.unwrap_or_default(),
            usage: HashMap::new(),
            busy: [busy.clone(), busy],
        }
    }

    /// What a group has spent. `size` is its size now.
    fn usage_of(&self, budget: &Budget, group: &Text, size: u32) -> Usage {
        let mut usage = Usage { recent: self.past.of(budget, group), ..Usage::default() };
        let mut size_before = 0;
        for it in self.holdings.iter().filter(|it| it.group.as_ref().is_none_or(|own| own == group))
        {
            usage.spend(it.slot.latest_effect(), it.slot.times_out);
            size_before = size_before.max(it.size.unwrap_or(0));
        }
        // A group does not shrink, for its percentages, by the removals that are in progress.
        usage.size = size.max(size_before.min(size.saturating_add(usage.in_progress)));
        usage.in_progress += count(self.evicted.iter().filter(|(own, _)| own == group));
        usage
    }
}

/// Which state of a budget a question is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    BeforeThePlan,
    WithThePlan,
}

/// By the budget's index, and then by group.
pub(super) type Sizes = HashMap<usize, HashMap<Text, u32>>;

pub(super) struct Books<'a> {
    inputs: Inputs<'a>,
    pub(super) sizes: Sizes,
    opened: HashMap<usize, Book<'a>>,
}

impl<'a> Books<'a> {
    pub(super) fn new(inputs: Inputs<'a>) -> Self {
        Self { inputs, sizes: Sizes::new(), opened: HashMap::new() }
    }

    /// Opens the seat's account. `near` is a workload in its group, which narrows the counting.
    fn open(
        &mut self,
        Seat { index, budget, account }: &Seat,
        near: Option<&Workload>,
    ) -> &mut Book<'a> {
        let inputs @ Inputs { cluster, .. } = self.inputs;
        let book = self.opened.entry(*index).or_insert_with(|| Book::new(budget, inputs));
        if book.usage.contains_key(&account.group) {
            return book;
        }
        let known = self.sizes.entry(*index).or_default();
        if budget.has_percentages() && !known.contains_key(&account.group) {
            known.extend(match (&budget.group_by, near) {
                (Some(GroupBy::Workload), Some(near)) => {
                    sizes(budget, cluster.pods_of(near).into_iter(), cluster)
                }
                (Some(GroupBy::Namespace), Some(near)) => {
                    sizes(budget, cluster.pods_in(&near.namespace), cluster)
                }
                _ => sizes(budget, cluster.pods(), cluster),
            });
        }
        let size = known.get(&account.group).copied().unwrap_or(0);
        let usage = book.usage_of(budget, &account.group, size);
        book.usage.insert(account.group.clone(), (usage.clone(), usage));
        book
    }

    pub(super) fn room<'s>(
        &mut self,
        seat: &'s Seat,
        near: Option<&Workload>,
        view: View,
    ) -> Room<'s> {
        let book = self.open(seat, near);
        let usage = book.usage.get(&seat.account.group);
        let usage =
            usage.map(|(before, with)| if view == View::BeforeThePlan { before } else { with });
        seat.budget.room(&book.calendar, usage.unwrap_or(&Usage::default()))
    }

    /// What stops one more removal from the seat's group.
    pub(super) fn hold(
        &mut self,
        seat: &Seat,
        near: &Workload,
        reason: Option<&str>,
        view: View,
    ) -> Option<Hold> {
        self.room(seat, Some(near), view).hold(reason).or_else(|| {
            let busy = &self.open(seat, Some(near)).busy[usize::from(view == View::WithThePlan)];
            let other = busy
                .iter()
                .find(|group| seat.budget.one_group_at_a_time && **group != seat.account.group);
            other.map(|busy| Hold::OtherGroup { busy: busy.clone() })
        })
    }

    /// When the first removal lapses that the seat's budget counts, and that is not charged to it.
    pub(super) fn uncharged(&mut self, seat: &Seat, near: &Workload) -> Option<Time> {
        let Book { holdings, evicted, .. } = self.open(seat, Some(near));
        let slots = holdings.iter().filter(|it| !it.is_charged).map(|it| it.slot.times_out);
        slots.chain(evicted.iter().map(|(_, deadline)| *deadline)).min()
    }

    /// Spends one removal in each of the seats' accounts.
    pub(super) fn spend(
        &mut self,
        seats: &[Seat],
        near: &Workload,
        times_out: Time,
    ) -> Vec<Charge> {
        let accounts: BTreeSet<_> = seats.iter().map(|seat| &seat.account).collect();
        accounts.into_iter().map(|account| self.spend_in(account, near, times_out)).collect()
    }

    /// A file's budget and the cluster's may have one name. The ledger then counts for both.
    fn spend_in(&mut self, account: &Account, near: &Workload, times_out: Time) -> Charge {
        let Inputs { budgets, now, .. } = self.inputs;
        let mut charge = Charge { account: account.clone(), size: None, remember_seconds: None };
        for (index, budget) in budgets
            .unwrap_or_default()
            .iter()
            .enumerate()
            .filter(|(_, it)| it.name == account.budget)
        {
            let seat = Seat { index, budget: Arc::clone(budget), account: account.clone() };
            let Book { usage, busy: [_, busy], .. } = self.open(&seat, Some(near));
            if budget.one_group_at_a_time && !busy.contains(&account.group) {
                busy.push(account.group.clone());
            }
            let size = usage.get_mut(&account.group).map(|(_, usage)| {
                usage.spend(now, times_out);
                usage.size
            });
            charge.size =
                charge.size.into_iter().chain(size.filter(|_| budget.has_percentages())).min();
            charge.remember_seconds =
                charge.remember_seconds.max(budget.memory().map(Duration::seconds_rounded_up));
        }
        charge
    }
}

/// When a slot that is reserved now is freed at the latest: the most patient budget decides.
pub(super) fn timeout(seats: &[Seat], now: Time) -> Time {
    now + seats
        .iter()
        .map(|seat| seat.budget.slot_timeout.unwrap_or(SLOT_TIMEOUT))
        .max()
        .unwrap_or(SLOT_TIMEOUT)
}

impl Books<'_> {
    pub(super) fn balance(&mut self, seat: &Seat, near: Option<&Workload>) -> Balance {
        let room = self.room(seat, near, View::BeforeThePlan);
        Balance::new(&seat.budget, seat.account.group.clone(), room)
    }
}

/// A budget's numbers as the ledger has them: one balance without `groupBy`, and with it one for
/// each group that has spent anything, the fullest first.
pub fn balances(budget: &Arc<Budget>, inputs: Inputs<'_>) -> Vec<Balance> {
    let mut groups: Vec<_> = if budget.group_by.is_some() {
        let Book { holdings, evicted, past, .. } = Book::new(budget, inputs);
        let (held, evicted) =
            (holdings.into_iter().filter_map(|it| it.group), evicted.into_iter().map(|it| it.0));
        held.chain(evicted).chain(past.groups(budget).cloned()).collect()
    } else {
        vec![Text::new()]
    };
    groups.sort();
    groups.dedup();
    let mut books = Books::new(inputs);
    let balances = groups.into_iter().map(|group| {
        let account = Account { budget: budget.name.clone(), group };
        books.balance(&Seat { index: 0, budget: Arc::clone(budget), account }, None)
    });
    Balance::fullest_first(balances)
}
