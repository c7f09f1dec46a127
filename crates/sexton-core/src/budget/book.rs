//! Budgets as one plan spends them, whatever their target.

use std::borrow::Cow;
use std::cell::{RefCell, RefMut};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::{Account, Balance, Budget, Calendar, Charge, Headroom, Hold, Usage};
use crate::text::Text;
use crate::time::{Duration, Time};

#[derive(Debug, Clone)]
pub(crate) struct BudgetMembership {
    /// The budget's index in its book. Names can repeat, between a file and the cluster.
    pub(crate) index: usize,
    pub(crate) budget: Arc<Budget>,
    pub(crate) account: Account,
}

impl BudgetMembership {
    pub(crate) fn new(index: usize, budget: &Arc<Budget>, group: Text) -> Self {
        Self {
            index,
            budget: Arc::clone(budget),
            account: Account { budget: budget.name.clone(), group },
        }
    }

    /// The place of an object in each of `budgets` that has a group for it.
    pub(crate) fn all(
        budgets: &[Arc<Budget>],
        group_of: impl Fn(&Budget) -> Option<Text>,
    ) -> Vec<Self> {
        let all = budgets.iter().enumerate();
        all.filter_map(|(index, budget)| Some(Self::new(index, budget, group_of(budget)?)))
            .collect()
    }

    /// What its object competes for: its group, or the whole budget if groups take turns.
    pub(crate) fn contest(&self) -> Account {
        if self.budget.one_group_at_a_time {
            self.account.whole_budget()
        } else {
            self.account.clone()
        }
    }
}

/// What pods, nodes or image workers had in use before a plan.
pub(crate) trait UsageSource {
    /// Whether a group shrinks by its removals, so that a charge must record its size.
    const RECORDS_SIZES: bool = false;

    /// The size of the member's group, and its removals.
    fn usage(&self, member: &BudgetMembership) -> Usage;

    /// The groups of the member's budget that have a removal in progress.
    fn busy_groups(&self, member: &BudgetMembership) -> BTreeSet<Text>;

    /// The disruptions in its group that are no removals.
    fn others(&self, _member: &BudgetMembership) -> u32 {
        0
    }
}

/// Which state of a budget a question is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    BeforeThePlan,
    WithThePlan,
}

/// One budget. Each pair is by [`View`].
#[derive(Clone)]
struct Page {
    calendar: Calendar,
    usage: HashMap<Text, [Usage; 2]>,
    busy: [BTreeSet<Text>; 2],
}

/// It asks its source only about the groups that come up.
#[derive(Clone)]
pub(crate) struct BudgetBook<'a, S> {
    pub(crate) budgets: Cow<'a, [Arc<Budget>]>,
    pub(crate) source: S,
    now: Time,
    pages: RefCell<HashMap<usize, Page>>,
}

impl<'a, S: UsageSource> BudgetBook<'a, S> {
    pub(crate) fn open(budgets: impl Into<Cow<'a, [Arc<Budget>]>>, source: S, now: Time) -> Self {
        Self { budgets: budgets.into(), source, now, pages: RefCell::default() }
    }

    /// The page of the member's budget, with its group on it.
    fn page(
        &self,
        member @ BudgetMembership { index, budget, account }: &BudgetMembership,
    ) -> RefMut<'_, Page> {
        RefMut::map(self.pages.borrow_mut(), |pages| {
            let page = pages.entry(*index).or_insert_with(|| {
                let busy = self.source.busy_groups(member);
                Page {
                    calendar: budget.calendar(self.now),
                    usage: HashMap::new(),
                    busy: [busy.clone(), busy],
                }
            });
            page.usage.entry(account.group.clone()).or_insert_with(|| {
                let usage = self.source.usage(member);
                [usage.clone(), usage]
            });
            page
        })
    }

    fn room<'m>(&self, member: &'m BudgetMembership, view: View, spared: u32) -> Headroom<'m> {
        let page = self.page(member);
        let mut usage = page.usage[&member.account.group][view as usize].clone();
        usage.in_progress =
            usage.in_progress.saturating_add(self.source.others(member).saturating_sub(spared));
        member.budget.room(&page.calendar, &usage)
    }

    /// What stops one more removal from the member's group.
    pub(crate) fn hold(
        &self,
        member: &BudgetMembership,
        reason: Option<&str>,
        view: View,
    ) -> Option<Hold> {
        self.hold_despite(0, member, reason, view)
    }

    /// The same, where so many of the others' disruptions do not count.
    pub(crate) fn hold_despite(
        &self,
        spared: u32,
        member: &BudgetMembership,
        reason: Option<&str>,
        view: View,
    ) -> Option<Hold> {
        self.room(member, view, spared).hold(reason).or_else(|| {
            let page = member.budget.one_group_at_a_time.then(|| self.page(member))?;
            let other = page.busy[view as usize].iter().find(|it| **it != member.account.group);
            other.map(|busy| Hold::OtherGroup { busy: busy.clone() })
        })
    }

    /// What allows no removal at all from the member's budget, whatever has been spent.
    pub(crate) fn freeze(&self, member: &BudgetMembership, reason: Option<&str>) -> Option<Hold> {
        member.budget.freeze(&self.page(member).calendar, reason)
    }

    /// Spends one removal in each of the members' accounts. Its slot is freed by `timeout`, if that is known.
    pub(crate) fn spend(
        &mut self,
        members: &[BudgetMembership],
        timeout: Option<Time>,
    ) -> Vec<Charge> {
        let accounts: BTreeSet<_> = members.iter().map(|member| &member.account).collect();
        accounts.into_iter().map(|account| self.spend_in(account, timeout)).collect()
    }

    /// A file's budget and the cluster's may have one name. The ledger then has one charge for both.
    fn spend_in(&self, account: &Account, timeout: Option<Time>) -> Charge {
        let mut charge = Charge { account: account.clone(), size: None, remember_seconds: None };
        for (index, budget) in
            self.budgets.iter().enumerate().filter(|(_, it)| it.name == account.budget)
        {
            let mut page = self.page(&BudgetMembership::new(index, budget, account.group.clone()));
            page.busy[View::WithThePlan as usize].insert(account.group.clone());
            if let Some([_, usage]) = page.usage.get_mut(&account.group) {
                usage.spend(self.now, timeout);
                let size = (S::RECORDS_SIZES && budget.has_percentages()).then_some(usage.size);
                charge.size = charge.size.into_iter().chain(size).min();
            }
            charge.remember_seconds =
                charge.remember_seconds.max(budget.memory().map(Duration::seconds_rounded_up));
        }
        charge
    }

    /// The numbers of the member's group, before the plan.
    pub(crate) fn balance(&self, member: &BudgetMembership) -> Balance {
        Balance::new(
            &member.budget,
            member.account.group.clone(),
            self.room(member, View::BeforeThePlan, 0),
        )
    }

    /// The first budget's numbers: one balance without `groupBy`, and with it one for each of `groups`, the fullest first.
    pub(crate) fn balances(&self, groups: impl Iterator<Item = Text>) -> Vec<Balance> {
        let Some(budget) = self.budgets.first() else { return Vec::new() };
        let groups: BTreeSet<_> =
            if budget.group_by.is_some() { groups.collect() } else { [Text::new()].into() };
        let mut all: Vec<_> = groups
            .into_iter()
            .map(|group| self.balance(&BudgetMembership::new(0, budget, group)))
            .collect();
        all.sort_by_key(|it| it.available.unwrap_or(u32::MAX));
        all
    }
}
