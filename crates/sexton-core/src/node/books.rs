//! Budgets as they bear on nodes: which group a node is in, how big that is, and what is in use.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::decision::Reservation;
use super::scene::Scene;
use super::{Counted, Hindrance, Inputs, NodeLedger, NodePolicy, Reason, marks, others, retired};
use crate::amount::Amount;
use crate::budget::Balance;
use crate::budget::{Budget, Calendar, Hold, Limit, Target, Usage};

use crate::ledger::{Account, Charge};
use crate::model::Node;
use crate::plan::{Blocker, Deferral};
use crate::text::Text;
use crate::time::{Duration, Time};

/// How many of a pool's nodes go at once, unless a budget says.
const DEFAULT_LIMIT: Amount = Amount::Percent(10);
/// No Budget can have this name.
const DEFAULT_NAME: &str = "(default)";
/// How long a provider has to take a node away, unless a budget says.
const SLOT_TIMEOUT: Duration = Duration::hours(1);

/// What one group has in use.
#[derive(Clone, Default)]
struct GroupUse {
    usage: Usage,
    /// The nodes that are out of service, and that no retirement accounts for.
    counted: Counted,
    is_busy: bool,
}

impl GroupUse {
    /// A repair does not wait for nodes that are broken or in others' hands, its own among them.
    fn usage_for(&self, reason: Option<Reason>) -> (Usage, Counted) {
        let counted = match reason {
            Some(reason) if reason.rules().is_urgent => {
                Counted { broken: 0, taken: 0, ..self.counted }
            }
            _ => self.counted,
        };
        let in_progress =
            self.usage.in_progress.saturating_add(counted.broken + counted.taken + counted.retired);
        (Usage { in_progress, first_timeout: None, ..self.usage.clone() }, counted)
    }

    /// Until it is over, a retirement counts toward rates as if it were of this moment.
    fn spend(&mut self, now: Time) {
        self.usage.spend(now, now);
        self.is_busy = true;
    }
}

/// One budget, as the ledger has it and as a plan goes on to spend it.
#[derive(Clone)]
struct Book {
    budget: Arc<Budget>,
    calendar: Calendar,
    groups: HashMap<Text, GroupUse>,
}

impl Book {
    fn of(budget: &Arc<Budget>, inputs: Inputs<'_>) -> Self {
        Self::open(budget, inputs, |node| group_of(budget, node), |node, _| group_of(budget, node))
    }

    /// Every retirement counts where its node is now, even one that began before the budget
    /// existed: adding a limit must never make room for more.
    fn open(
        budget: &Arc<Budget>,
        inputs: Inputs<'_>,
        group_of: impl Fn(&Node) -> Option<Text>,
        group_of_retired: impl Fn(&Node, &NodePolicy) -> Option<Text>,
    ) -> Self {
        let (now, ledger) = (inputs.pods.now, inputs.ledger.ok());
        let mut groups: HashMap<Text, GroupUse> = HashMap::new();
        let budgets = inputs.pods.budgets.unwrap_or_default();
        let past = ledger.map(|it| it.histories.past(budget, budgets, None)).unwrap_or_default();
        let of_nodes = inputs.fleet.nodes.values().filter_map(|node| group_of(node));
        for group in past.groups(budget).cloned().chain(of_nodes) {
            groups.entry(group).or_insert_with_key(|group| GroupUse {
                usage: Usage { recent: past.of(budget, group), ..Usage::default() },
                ..GroupUse::default()
            });
        }
        let mut recorded = HashMap::new();
        for retirement in ledger.into_iter().flat_map(NodeLedger::retirements) {
            recorded.insert(&retirement.uid, retirement.holds_a_slot());
            let charged = retirement.charges.iter().filter(|it| it.account.budget == budget.name);
            let current = retirement.node_in(inputs.fleet).and_then(|node| group_of(node));
            let all: BTreeSet<_> =
                charged.map(|it| it.account.group.clone()).chain(current).collect();
            for group in all.into_iter().filter(|_| retirement.holds_a_slot()) {
                groups.entry(group).or_default().spend(now);
            }
        }
        for node in inputs.fleet.nodes.values().filter(|node| !marks::is_retired(node)) {
            let Some(used) = group_of(node).map(|it| groups.entry(it).or_default()) else {
                continue;
            };
            used.usage.size += 1;
            match recorded.get(&node.uid) {
                Some(true) => {}
                _ if !node.is_ready => used.counted.broken += 1,
                None if node.is_deleted || marks::is_marked(node) => used.usage.in_progress += 1,
                None if others::is_out_of_service(node) => used.counted.taken += 1,
                _ => {}
            }
        }
        for (node, policy) in retired::without_successors(inputs) {
            let group =
                group_of_retired(node, policy).filter(|_| recorded.get(&node.uid) != Some(&true));
            if let Some(used) = group.map(|it| groups.entry(it).or_default()) {
                (used.counted.retired, used.is_busy) = (used.counted.retired + 1, true);
            }
        }
        Self { budget: Arc::clone(budget), calendar: budget.calendar(now), groups }
    }

    fn hold(&self, group: &Text, reason: Reason) -> Option<(Hold, Hindrance)> {
        let (usage, counted) =
            self.groups.get(group).cloned().unwrap_or_default().usage_for(Some(reason));
        let hold =
            self.budget.room(&self.calendar, &usage).hold(Some(reason.as_str())).or_else(|| {
                let busy = self.groups.iter().filter(|(_, it)| it.is_busy);
                self.budget.other_group(group, busy.map(|(busy, _)| busy))
            })?;
        let counts_them = matches!(&hold, Hold::Full { limit, room, .. } if limit.per.is_none() && room.allowed > 0);
        let account = Account { budget: self.budget.name.clone(), group: group.clone() };
        let deferral = Deferral::Budget { account, hold: hold.clone() };
        Some((
            hold,
            Hindrance::Budget(deferral, if counts_them { counted } else { Counted::default() }),
        ))
    }

    fn balance(&self, group: &Text) -> Balance {
        let (usage, _) = self.groups.get(group).cloned().unwrap_or_default().usage_for(None);
        Balance::new(&self.budget, group.clone(), self.budget.room(&self.calendar, &usage))
    }
}

fn group_of(budget: &Budget, node: &Node) -> Option<Text> {
    budget.group_of_node(Target::Nodes, &node.meta)
}

/// Every budget on nodes, and last the default, whose groups are the pools.
#[derive(Clone)]
pub(super) struct Books<'s> {
    scene: &'s Scene<'s>,
    books: Vec<Book>,
}

impl<'s> Books<'s> {
    pub(super) fn new(scene: &'s Scene<'s>) -> Self {
        let inputs = scene.inputs;
        let budgets =
            inputs.pods.budgets.into_iter().flatten().filter(|it| it.targets(Target::Nodes));
        let books = budgets.map(|budget| Book::of(budget, inputs));
        let limit = Limit {
            max: DEFAULT_LIMIT,
            per: None,
            window: None,
            from: None,
            until: None,
            reasons: Vec::new(),
        };
        let default =
            Budget { name: DEFAULT_NAME.into(), limits: vec![limit.into()], ..Budget::default() };
        let pool_of = |node: &Node| Self::pool_of(scene, node);
        let default = Book::open(&default.into(), inputs, pool_of, |_, it| Some(it.name.clone()));
        Self { scene, books: books.chain([default]).collect() }
    }

    fn pool_of(scene: &Scene<'_>, node: &Node) -> Option<Text> {
        scene.pools_of(node).next().map(|pool| pool.policy.name.clone())
    }

    /// An invalid budget that selects the node, or that may have been meant to.
    pub(super) fn invalid(scene: &Scene<'_>, node: &Node) -> Option<Blocker> {
        scene.inputs.pods.budgets?.iter().find_map(|budget| {
            let error = budget.invalid.clone().filter(|_| group_of(budget, node).is_some())?;
            Some(Blocker::InvalidBudget { name: budget.name.clone(), error })
        })
    }

    /// The index of each book that limits the node, with its group there.
    fn seats(&self, node: &Node) -> Vec<(usize, Text)> {
        let last = self.books.len() - 1;
        let books = self.books[..last].iter().enumerate();
        let mut seats: Vec<_> =
            books.filter_map(|(i, it)| Some((i, group_of(&it.budget, node)?))).collect();
        if !seats.iter().any(|(index, _)| self.books[*index].budget.has_a_standing_limit()) {
            seats.extend(Self::pool_of(self.scene, node).map(|pool| (last, pool)));
        }
        seats
    }

    /// What stops one more retirement: of several, the one that lasts longest.
    pub(super) fn hold(&self, node: &Node, reason: Reason) -> Option<Hindrance> {
        let seats = self.seats(node).into_iter();
        let holds = seats.filter_map(|(index, group)| self.books[index].hold(&group, reason));
        holds
            .min_by_key(|(hold, _)| std::cmp::Reverse(hold.lasts()))
            .map(|(_, hindrance)| hindrance)
    }

    /// What allows none at all, and so stops a retirement that has its slot already.
    pub(super) fn freeze(&self, node: &Node, reason: Reason) -> Option<Hindrance> {
        self.seats(node).into_iter().find_map(|(index, group)| {
            let Book { budget, calendar, .. } = &self.books[index];
            let hold = budget.freeze(calendar, Some(reason.as_str()))?;
            let account = Account { budget: budget.name.clone(), group };
            Some(Hindrance::Budget(Deferral::Budget { account, hold }, Counted::default()))
        })
    }

    /// Whether a budget that takes one group at a time last took from another than this node's.
    pub(super) fn would_switch_groups(&self, node: &Node) -> bool {
        self.seats(node).into_iter().any(|(index, group)| {
            let budget = &self.books[index].budget;
            let last = self.scene.inputs.ledger.ok().and_then(|it| it.last_group(&budget.name));
            budget.one_group_at_a_time && last.is_some_and(|last| *last != group)
        })
    }

    /// A file's budget and the cluster's may have one name. The ledger then has one charge for both.
    pub(super) fn spend(&mut self, node: &Node, revision: Text) -> Reservation {
        let (mut charges, mut slot_timeout) = (Vec::<Charge>::new(), None);
        let last = self.books.len() - 1;
        let default = Self::pool_of(self.scene, node).map(|pool| (last, pool));
        let seats: BTreeSet<_> = self.seats(node).into_iter().chain(default).collect();
        for (index, group) in seats {
            let Book { budget, groups, .. } = &mut self.books[index];
            groups.entry(group.clone()).or_default().spend(self.scene.now);
            slot_timeout = slot_timeout.max(budget.slot_timeout);
            let account = Account { budget: budget.name.clone(), group };
            let remember_seconds = budget.memory().map(Duration::seconds_rounded_up);
            match charges.iter_mut().find(|it| it.account == account) {
                Some(twin) => twin.remember_seconds = twin.remember_seconds.max(remember_seconds),
                None => charges.push(Charge { account, size: None, remember_seconds }),
            }
        }
        Reservation {
            charges,
            revision,
            roll: None,
            awaited: Vec::new(),
            slot_timeout: slot_timeout.unwrap_or(SLOT_TIMEOUT),
        }
    }

    pub(super) fn balances(&self, node: &Node) -> Vec<Balance> {
        self.seats(node).iter().map(|(index, group)| self.books[*index].balance(group)).collect()
    }
}

/// A `Nodes` budget's numbers: one balance without `groupBy`, and with it one for each group that
/// has anything in use, the fullest first.
pub fn balances(budget: &Arc<Budget>, inputs: Inputs<'_>) -> Vec<Balance> {
    let book = Book::of(budget, inputs);
    let is_used =
        |it: &GroupUse| it.usage_for(None).0.in_progress > 0 || !it.usage.recent.is_empty();
    let used = book.groups.iter().filter(|(_, used)| is_used(used)).map(|(group, _)| group.clone());
    let groups: BTreeSet<_> = used.chain(budget.group_by.is_none().then(Text::new)).collect();
    Balance::fullest_first(groups.iter().map(|group| book.balance(group)))
}
