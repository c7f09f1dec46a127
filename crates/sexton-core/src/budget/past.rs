//! The finished removals that a budget's rates count, though it was renamed or regrouped since.
//!
//! A history has only a budget's name, a group's name and times. So it counts in every group that
//! its removals may have been in.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Budget, GroupBy, Histories};
use crate::model::Cluster;
use crate::text::Text;
use crate::time::Time;

type Removals<'a> = &'a [(Time, u32)];

/// What a group's name shows of how it was grouped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Grouping<'a> {
    Whole,
    Workload { namespace: &'a str },
    Namespace(&'a str),
    Node,
    Label(&'a str),
}

impl<'a> Grouping<'a> {
    /// `cluster` is given for budgets of pods, where a plain name is a namespace's or a node's.
    fn of(group: &'a str, budget: &Budget, cluster: Option<&Cluster>) -> Self {
        let missing = group.strip_prefix("(no ").and_then(|it| it.strip_suffix(')'));
        let by_node = budget.group_by == Some(GroupBy::Node);
        let is_a_namespace = |cluster: &Cluster| {
            let exists =
                cluster.namespace(group).is_some() || cluster.pods_in(group).next().is_some();
            match (exists, cluster.node(group).is_some() || group.contains('.')) {
                (true, false) => true,
                (false, true) => false,
                // One that has gone is taken for what the budget groups by, or else for what may be anywhere.
                _ => match budget.group_by {
                    Some(GroupBy::Namespace) => true,
                    Some(GroupBy::Node) => false,
                    _ => cluster.namespaces().next().is_none() && cluster.nodes().next().is_some(),
                },
            }
        };
        match (missing.or(group.split_once('=').map(|it| it.0)), group.split_once('/')) {
            _ if group.is_empty() => Self::Whole,
            (Some("node"), _) if missing.is_some() && by_node => Self::Node,
            (Some(key), _) => Self::Label(key),
            (None, Some((namespace, _))) => Self::Workload { namespace },
            (None, None) if cluster.is_some_and(is_a_namespace) => Self::Namespace(group),
            (None, None) => Self::Node,
        }
    }

    fn is_that_of(self, budget: &Budget) -> bool {
        match (self, &budget.group_by) {
            (Self::Label(own), Some(GroupBy::Label(key))) => key == own,
            (Self::Whole, None)
            | (Self::Workload { .. }, Some(GroupBy::Workload))
            | (Self::Namespace(_), Some(GroupBy::Namespace))
            | (Self::Node, Some(GroupBy::Node)) => true,
            _ => false,
        }
    }

    fn namespace(self) -> Option<&'a str> {
        match self {
            Self::Workload { namespace } | Self::Namespace(namespace) => Some(namespace),
            Self::Whole | Self::Node | Self::Label(_) => None,
        }
    }
}

/// Whether the budget, as it is now, could have a group of this name.
pub(crate) fn is_grouped_as(budget: &Budget, group: &str, cluster: Option<&Cluster>) -> bool {
    Grouping::of(group, budget, cluster).is_that_of(budget)
}

/// A history from before a budget had its name or its `groupBy`.
#[derive(Clone)]
struct Inherited<'a> {
    budget: &'a Text,
    group: &'a Text,
    grouping: Grouping<'a>,
    removals: Removals<'a>,
}

/// One budget's past.
#[derive(Clone, Default)]
pub(crate) struct Past<'a> {
    own: HashMap<&'a Text, Removals<'a>>,
    inherited: Vec<Inherited<'a>>,
    cluster: Option<&'a Cluster>,
}

impl Histories {
    /// The past of one of `budgets`. `cluster` is given if it is a budget of pods.
    pub(crate) fn past<'a>(
        &'a self,
        budget: &Budget,
        budgets: &[Arc<Budget>],
        cluster: Option<&'a Cluster>,
    ) -> Past<'a> {
        let mut past = Past { cluster, ..Past::default() };
        let of_its_name = self.of(&budget.name).filter_map(|(_, removals)| removals.first());
        let first = of_its_name.map(|(time, _)| *time).min().unwrap_or(Time::MAX);
        for (account, mut removals) in self.all() {
            let is_own = account.budget == budget.name;
            if !is_own && budgets.iter().any(|it| it.name == account.budget) {
                continue;
            }
            let (group, grouping) = (&account.group, Grouping::of(&account.group, budget, cluster));
            if is_own && grouping.is_that_of(budget) {
                past.own.insert(group, removals);
            } else if budget.memory().is_some()
                && grouping.namespace().is_none_or(|it| budget.scope.covers_namespace(it))
            {
                // Since it has had a history of its own, that has all that it selects.
                if !is_own {
                    removals = &removals[..removals.partition_point(|(time, _)| *time < first)];
                }
                past.inherited.push(Inherited {
                    budget: &account.budget,
                    group,
                    grouping,
                    removals,
                });
            }
        }
        past
    }
}

impl<'a> Past<'a> {
    /// The groups of `budget` that are known by name to have spent anything.
    pub(crate) fn groups(&self, budget: &Budget) -> impl Iterator<Item = &'a Text> {
        let alike = self.inherited.iter().filter(|it| it.grouping.is_that_of(budget));
        self.own.keys().copied().chain(alike.map(|it| it.group))
    }

    /// The times and counts of one of the groups of `budget`, oldest first.
    pub(crate) fn of(&self, budget: &Budget, group: &Text) -> Vec<(Time, u32)> {
        let own = self.own.get(group).copied().unwrap_or_default();
        if self.inherited.is_empty() {
            return own.to_vec();
        }
        let namespace = Grouping::of(group, budget, self.cluster).namespace();
        let may_be_in_it = |it: &&Inherited<'_>| {
            if it.grouping.is_that_of(budget) {
                it.group == group
            } else {
                namespace.zip(it.grouping.namespace()).is_none_or(|(own, theirs)| own == theirs)
            }
        };
        let inherited =
            self.inherited.iter().filter(may_be_in_it).map(|it| (it.budget, it.removals));
        let mut by_budget: BTreeMap<(Time, &Text), u32> = BTreeMap::new();
        for (name, removals) in inherited.chain([(&budget.name, own)]) {
            for (time, count) in removals {
                let sum = by_budget.entry((*time, name)).or_default();
                *sum = sum.saturating_add(*count);
            }
        }
        // One removal has the same time in every budget that it was charged to.
        let mut merged: BTreeMap<Time, u32> = BTreeMap::new();
        for ((time, _), count) in by_budget {
            let most = merged.entry(time).or_default();
            *most = count.max(*most);
        }
        merged.into_iter().collect()
    }
}
