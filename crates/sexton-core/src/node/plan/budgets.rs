//! Budgets as they bear on nodes: which group a node is in, how big that is, and what is in use.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::context::NodeContext;
use super::decision::Reservation;
use super::machines::{self, TakenNodes};
use super::retired;
use crate::amount::Amount;
use crate::budget::{
    Balance, Budget, BudgetBook, BudgetMembership, Hold, Limit, Target, Usage, UsageSource, View,
};
use crate::model::{Node, marks, taken};
use crate::node::{Absence, Counted, HoldReason, Inputs, NodeLedger, NodePolicy, Reason};
use crate::pod::plan::{Blocker, Deferral};
use crate::text::Text;
use crate::time::Duration;

/// How many of a pool's nodes go at once, unless a budget says.
const DEFAULT_LIMIT: Amount = Amount::Percent(10);
/// No Budget can have this name.
const DEFAULT_NAME: &str = "(default)";
/// How long a provider has to take a node away, unless a budget says.
const SLOT_TIMEOUT: Duration = Duration::hours(1);

#[derive(Clone, Default)]
struct GroupUse {
    usage: Usage,
    /// The nodes that are out of service, and that no retirement accounts for.
    counted: Counted,
    /// How many of those that are taken are only closed to new pods.
    closed: u32,
    is_busy: bool,
}

/// Each budget's groups, by the budget's index.
#[derive(Clone)]
struct NodeUsage(Rc<[HashMap<Text, GroupUse>]>);

impl NodeUsage {
    fn group(&self, member: &BudgetMembership) -> Option<&GroupUse> {
        self.0[member.index].get(&member.account.group)
    }

    /// The nodes that count against taking this one. A repair does not wait for those that are
    /// broken or in others' hands, and a node that returns not for those that are as it is itself.
    fn counted(&self, member: &BudgetMembership, node: &Node, reason: Reason) -> Counted {
        let (all, closed) =
            self.group(member).map(|it| (it.counted, it.closed)).unwrap_or_default();
        let rules = reason.rules();
        if rules.is_urgent {
            Counted { broken: 0, taken: 0, ..all }
        } else if rules.returns && !node.is_ready {
            Counted { broken: 0, ..all }
        } else if rules.returns && is_only_closed(node) {
            Counted { taken: all.taken - closed, ..all }
        } else {
            all
        }
    }
}

impl UsageSource for NodeUsage {
    fn usage(&self, member: &BudgetMembership) -> Usage {
        self.group(member).map(|it| it.usage.clone()).unwrap_or_default()
    }

    fn busy_groups(&self, member: &BudgetMembership) -> BTreeSet<Text> {
        self.0[member.index]
            .iter()
            .filter(|(_, it)| it.is_busy)
            .map(|(group, _)| group.clone())
            .collect()
    }

    fn others(&self, member: &BudgetMembership) -> u32 {
        self.group(member).map_or(0, |it| it.counted.total())
    }
}

fn is_only_closed(node: &Node) -> bool {
    taken::Taken::of(node).is_some_and(|it| it.only_closes())
}

fn groups_of(
    budget: &Budget,
    inputs: Inputs<'_>,
    by_providers: &TakenNodes<'_>,
) -> HashMap<Text, GroupUse> {
    groups_by(
        budget,
        inputs,
        by_providers,
        |node| group_of(budget, node),
        |node, _| group_of(budget, node),
    )
}

/// Every retirement counts where its node is now, even one that began before the budget
/// existed: adding a limit must never make room for more.
fn groups_by(
    budget: &Budget,
    inputs: Inputs<'_>,
    by_providers: &TakenNodes<'_>,
    group_of: impl Fn(&Node) -> Option<Text>,
    group_of_retired: impl Fn(&Node, &NodePolicy) -> Option<Text>,
) -> HashMap<Text, GroupUse> {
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
        let all: BTreeSet<_> = charged.map(|it| it.account.group.clone()).chain(current).collect();
        for group in all.into_iter().filter(|_| retirement.holds_a_slot()) {
            // Until it is over, a retirement counts toward rates as if it were of this moment.
            let used = groups.entry(group).or_default();
            used.usage.spend(now, None);
            used.is_busy = true;
        }
    }
    for node in
        inputs.fleet.nodes.values().filter(|node| {
            !marks::is_retired(node) && !super::machines::is_warm(by_providers, node)
        })
    {
        let Some(used) = group_of(node).map(|it| groups.entry(it).or_default()) else {
            continue;
        };
        used.usage.size += 1;
        match recorded.get(&node.uid) {
            Some(true) => {}
            _ if !node.is_ready => used.counted.broken += 1,
            None if node.meta.is_deleted || marks::is_marked(node) => used.usage.in_progress += 1,
            None if taken::is_out_of_service(node)
                || by_providers.contains_key(&node.meta.name) =>
            {
                used.counted.taken += 1;
                used.closed += u32::from(is_only_closed(node));
            }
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
    groups
}

fn group_of(budget: &Budget, node: &Node) -> Option<Text> {
    budget.group_of_node(Target::Nodes, &node.meta)
}

/// Every budget on nodes, and last the default, whose groups are the pools.
#[derive(Clone)]
pub(crate) struct NodeBudgets<'s> {
    context: &'s NodeContext<'s>,
    book: BudgetBook<'s, NodeUsage>,
}

impl<'s> NodeBudgets<'s> {
    pub(crate) fn new(context: &'s NodeContext<'s>) -> Self {
        let inputs = context.inputs;
        let budgets =
            inputs.pods.budgets.into_iter().flatten().filter(|it| it.targets(Target::Nodes));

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
        let pool_of = |node: &Node| Some(Self::pool_of(context, node)?.name.clone());
        let of_pools =
            groups_by(&default, inputs, &context.taken, pool_of, |_, it| Some(it.name.clone()));
        let usage = NodeUsage(
            budgets
                .clone()
                .map(|it| groups_of(it, inputs, &context.taken))
                .chain([of_pools])
                .collect(),
        );
        let budgets: Vec<_> = budgets.cloned().chain([default.into()]).collect();
        Self { context, book: BudgetBook::open(budgets, usage, context.now) }
    }

    /// A maintenance names its nodes, and is no pool with a default of its own.
    fn pool_of<'c>(context: &'c NodeContext<'_>, node: &Node) -> Option<&'c NodePolicy> {
        context.pools_of(node).map(|it| &**it.policy).find(|it| it.maintenance.is_none())
    }

    /// An invalid budget that selects the node, or that may have been meant to.
    pub(crate) fn invalid(context: &NodeContext<'_>, node: &Node) -> Option<Blocker> {
        context.inputs.pods.budgets?.iter().find_map(|budget| {
            let error = budget.invalid.clone().filter(|_| group_of(budget, node).is_some())?;
            Some(Blocker::InvalidBudget { name: budget.name.clone(), error })
        })
    }

    fn in_the_default(&self, node: &Node) -> Option<BudgetMembership> {
        let (default, others) = self.book.budgets.split_last()?;
        Some(BudgetMembership::new(
            others.len(),
            default,
            Self::pool_of(self.context, node)?.name.clone(),
        ))
    }

    /// The node's place in each budget that limits it.
    fn memberships(&self, node: &Node) -> Vec<BudgetMembership> {
        let stated = self.book.budgets.split_last().map_or(&[][..], |(_, stated)| stated);
        let mut all = BudgetMembership::all(stated, |budget| group_of(budget, node));
        if !all.iter().any(|it| it.budget.has_a_standing_limit()) {
            all.extend(self.in_the_default(node));
        }
        all
    }

    /// What stops one more retirement: of several, the one that lasts longest.
    pub(crate) fn hold(
        &self,
        node: &Node,
        policy: &NodePolicy,
        reason: Reason,
    ) -> Option<HoldReason> {
        let is_of_a_dry_run =
            Self::pool_of(self.context, node).is_some_and(|it| it.dry_run && !policy.dry_run);
        let mut members = self.memberships(node);
        members.retain(|it| !(is_of_a_dry_run && it.budget.name == DEFAULT_NAME));
        let holds = members.into_iter().filter_map(|member| {
            let counted = self.book.source.counted(&member, node, reason);
            let spared = self.book.source.others(&member) - counted.total();
            let hold = self.book.hold_despite(
                spared,
                &member,
                Some(reason.as_str()),
                View::WithThePlan,
            )?;
            Some((hold, member, counted))
        });
        let (hold, member, counted) =
            holds.min_by_key(|(hold, ..)| std::cmp::Reverse(hold.lasts()))?;
        let counts_them = matches!(&hold, Hold::Full { limit, room, .. } if limit.per.is_none() && room.allowed > 0);
        let counted = if counts_them { counted } else { Counted::default() };
        Some(HoldReason::Budget(Deferral::Budget { account: member.account, hold }, counted))
    }

    /// What allows none at all, and so stops a retirement that has its slot already.
    pub(crate) fn freeze(&self, node: &Node, reason: Reason) -> Option<HoldReason> {
        self.memberships(node).into_iter().find_map(|member| {
            let hold = self.book.freeze(&member, Some(reason.as_str()))?;
            Some(HoldReason::Budget(
                Deferral::Budget { account: member.account, hold },
                Counted::default(),
            ))
        })
    }

    /// Whether a budget that takes one group at a time last took from another than this node's.
    pub(crate) fn would_switch_groups(&self, node: &Node) -> bool {
        self.memberships(node).into_iter().any(|BudgetMembership { budget, account, .. }| {
            let last = self.context.inputs.ledger.ok().and_then(|it| it.last_group(&budget.name));
            budget.one_group_at_a_time && last.is_some_and(|last| *last != account.group)
        })
    }

    /// The default is charged even where it does not limit, in case the budget in its place is deleted.
    pub(crate) fn spend(&mut self, node: &Node, revision: Text) -> Reservation {
        let mut members = self.memberships(node);
        members.extend(self.in_the_default(node));
        let slot_timeout =
            members.iter().filter_map(|it| it.budget.slot_timeout).max().unwrap_or(SLOT_TIMEOUT);
        Reservation {
            charges: self.book.spend(&members, None),
            revision,
            roll: None,
            awaited: Vec::new(),
            absence: Absence::default(),
            start: None,
            is_made_up_for: false,
            slot_timeout,
        }
    }

    pub(crate) fn balances(&self, node: &Node) -> Vec<Balance> {
        self.memberships(node).iter().map(|member| self.book.balance(member)).collect()
    }
}

/// A `Nodes` budget's numbers: one balance without `groupBy`, and with it one for each group that
/// has anything in use, the fullest first.
pub fn balances(budget: &Arc<Budget>, inputs: Inputs<'_>) -> Vec<Balance> {
    let book = BudgetBook::open(
        std::slice::from_ref(budget),
        NodeUsage(
            [groups_of(budget, inputs, &machines::taken(inputs, &machines::by_node(inputs)))]
                .into(),
        ),
        inputs.pods.now,
    );
    let is_used = |it: &GroupUse| {
        it.usage.in_progress > 0 || !it.usage.recent.is_empty() || it.counted != Counted::default()
    };
    book.balances(
        book.source.0[0].iter().filter(|(_, it)| is_used(it)).map(|(group, _)| group.clone()),
    )
}
