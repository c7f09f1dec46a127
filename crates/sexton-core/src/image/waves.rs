//! Budgets as they bear on image runs: which nodes get a worker now.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{ImageLedger, ImagePolicy, Run, RunContext, Visit, VisitOutcome, WorkerSlot};
use crate::amount::Amount;
use crate::budget::{
    Balance, Budget, BudgetBook, BudgetMembership, Calendar, Hold, Target, Usage, UsageSource,
    View, is_grouped_as,
};
use crate::model::Meta;
use crate::text::Text;
use crate::time::Time;

/// How many nodes are cleaned at once, unless a budget says.
const DEFAULT_WAVE: Amount = Amount::Percent(20);
/// Of one budget's windows within a worker's time limit. Past that, only the controller stops it.
const MOST_EDGES: usize = 200;

fn group_of(budget: &Budget, node: &Meta) -> Option<Text> {
    budget.group_of_node(Target::ImageRuns, node)
}

/// Each budget's groups, by the budget's index.
struct WorkerUsage(Vec<HashMap<Text, Usage>>);

impl UsageSource for WorkerUsage {
    fn usage(&self, member: &BudgetMembership) -> Usage {
        self.0[member.index].get(&member.account.group).cloned().unwrap_or_default()
    }

    fn busy_groups(&self, member: &BudgetMembership) -> BTreeSet<Text> {
        self.0[member.index]
            .iter()
            .filter(|(_, it)| it.in_progress > 0)
            .map(|(group, _)| group.clone())
            .collect()
    }
}

/// Every worker counts where its node is now, even one that began before the budget existed:
/// adding a limit must never make room for more.
fn accounts<'a>(
    budget: &Budget,
    budgets: &[Arc<Budget>],
    ledger: &ImageLedger,
    nodes: impl Iterator<Item = &'a Meta>,
) -> HashMap<Text, Usage> {
    let groups: HashMap<_, _> =
        nodes.filter_map(|node| Some((&node.name, group_of(budget, node)?))).collect();
    let (past, mut usage) = (ledger.past(budget, budgets), HashMap::<_, Usage>::new());
    for group in groups.values().chain(past.groups(budget)) {
        usage
            .entry(group.clone())
            .or_insert_with(|| Usage { recent: past.of(budget, group), ..Usage::default() });
    }
    for group in groups.values() {
        usage.entry(group.clone()).or_default().size += 1;
    }
    for slot in ledger.slots() {
        let charged = slot.charges.iter().map(|it| &it.account).filter(|account| {
            account.budget == budget.name && is_grouped_as(budget, &account.group, None)
        });
        let counted: BTreeSet<_> =
            charged.map(|it| &it.group).chain(groups.get(&slot.node)).collect();
        for group in counted {
            usage.entry(group.clone()).or_default().spend(slot.reserved, None);
        }
    }
    usage
}

/// Why some of a run's nodes have no worker yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Held {
    pub why: String,
    pub until: Until,
}

/// What a run waits for. Of several, the first here counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Until {
    /// A worker ends or a retry comes due, which is soon.
    WorkEnds,
    /// Someone mends a fault, or lifts a pause.
    SomeoneActs,
    /// A window, a freeze or a rate gives room.
    BudgetOpens,
}

impl Until {
    fn because(self, why: String) -> Held {
        Held { why, until: self }
    }
}

/// Hands out slots for workers, to one run after another.
pub struct Waves<'a> {
    ledger: &'a mut ImageLedger,
    book: BudgetBook<'a, WorkerUsage>,
    context: RunContext<'a>,
}

impl<'a> Waves<'a> {
    pub fn new(
        budgets: &'a [Arc<Budget>],
        ledger: &'a mut ImageLedger,
        context: RunContext<'a>,
    ) -> Self {
        let own: Vec<_> =
            budgets.iter().filter(|it| it.targets(Target::ImageRuns)).cloned().collect();
        let usage = own.iter().map(|budget| {
            accounts(budget, budgets, ledger, context.nodes.values().map(|node| &node.meta))
        });
        let usage = WorkerUsage(usage.collect());
        Self { ledger, book: BudgetBook::open(own, usage, context.now), context }
    }

    fn memberships(&self, node: &Meta) -> Vec<BudgetMembership> {
        BudgetMembership::all(&self.book.budgets, |budget| group_of(budget, node))
    }

    /// Whether no budget of the user's says how many of this node's kind are cleaned at once.
    fn has_default(&self, node: &Meta) -> bool {
        !self.memberships(node).iter().any(|it| it.budget.has_a_standing_limit())
    }

    /// Reserves a slot for each node of the run that may start now. Returns what holds the rest.
    pub fn admit(&mut self, run: &Run, policy: &ImagePolicy) -> Option<Held> {
        let RunContext { nodes, now, .. } = self.context;
        let busy: HashMap<_, _> = self
            .ledger
            .slots()
            .iter()
            .map(|slot| (slot.node.clone(), slot.run == run.uid))
            .collect();
        // The default holds among all nodes, and among those of this run.
        let (mut all, mut own) = (Share::default(), Share::default());
        let mut queue = Vec::new();
        for node in nodes.values().map(|node| &node.meta) {
            let visit = run.visit(&node.name).filter(|it| it.outcome != VisitOutcome::Skipped);
            let has_default = self.has_default(node);
            if has_default {
                all.count(true, busy.contains_key(&node.name));
                own.count(visit.is_some(), busy.get(&node.name) == Some(&true));
            }
            let is_due = |at: Option<Time>| at.is_none_or(|at| at <= now);
            let waiting =
                visit.filter(|it| it.outcome == VisitOutcome::Pending && is_due(it.retry_at));
            queue.extend(waiting.map(|visit| (node, has_default, visit.attempts + 1)));
        }
        queue.sort_by_cached_key(|(node, ..)| self.place(node));
        // On from where the policy left off, so that runs which are cut short do not all clean the
        // same first nodes.
        if let Some(last) = self.ledger.last_node(&run.spec).and_then(|name| nodes.get(name)) {
            let last = self.place(&last.meta);
            let done = queue.partition_point(|(node, ..)| self.place(node) <= last);
            queue.rotate_left(done);
        }

        let mut space = self.ledger.space();
        let mut holds = Vec::new();
        for (node, has_default, attempt) in queue {
            let hold = if busy.contains_key(&node.name) {
                Some(Until::WorkEnds.because(format!("{} has another worker", node.name)))
            } else if space == 0 {
                let until = if self.ledger.slots().is_empty() {
                    Until::BudgetOpens
                } else {
                    Until::WorkEnds
                };
                Some(until.because("the ledger is full".into()))
            } else {
                let default = has_default.then(|| own.hold().or_else(|| all.hold())).flatten();
                self.hold(node, policy).or(default)
            };
            if let Some(hold) = hold {
                holds.push(hold);
                continue;
            }
            for share in [&mut all, &mut own].into_iter().filter(|_| has_default) {
                share.count(false, true);
            }
            let times_out = now + policy.worker.timeout;
            let charges = self.book.spend(&self.memberships(node), None);
            let slot = WorkerSlot::new(run, &node.name, attempt, now..times_out, charges);
            space = space.saturating_sub(slot.weight());
            self.ledger.reserve(slot, &run.spec);
        }
        let is_retrying =
            |visit: &Visit| visit.outcome == VisitOutcome::Pending && visit.retry_at > Some(now);
        let is_moving = self.ledger.has_workers_of(run) || run.status.nodes.iter().any(is_retrying);
        let held = holds.into_iter().min_by_key(|hold| hold.until)?;
        Some(if is_moving { Until::WorkEnds.because(held.why) } else { held })
    }

    /// In this order, a budget that takes one group at a time finishes each before the next.
    fn place(&self, node: &Meta) -> (Vec<Option<Text>>, Text) {
        let in_turns = self.book.budgets.iter().filter(|it| it.one_group_at_a_time);
        (in_turns.map(|it| group_of(it, node)).collect(), node.name.clone())
    }

    fn hold(&self, node: &Meta, policy: &ImagePolicy) -> Option<Held> {
        self.memberships(node).iter().find_map(|member @ BudgetMembership { budget, .. }| {
            let name = &budget.name;
            if let Some(error) = &budget.invalid {
                return Some(
                    Until::SomeoneActs.because(format!("the budget {name} is invalid: {error}")),
                );
            }
            // One worker applies all of a policy's rules, so a limit on any of them holds it.
            let holds = policy
                .rules
                .iter()
                .filter_map(|rule| self.book.hold(member, Some(&rule.name), View::WithThePlan));
            let hold = holds.min_by_key(|it| matches!(it, Hold::OtherGroup { .. }));
            let until = match hold.as_ref()? {
                Hold::Closed { .. } | Hold::Alerted { .. } => Until::BudgetOpens,
                Hold::Full { limit, room, .. } if limit.per.is_some() || room.allowed == 0 => {
                    Until::BudgetOpens
                }
                Hold::Full { .. } | Hold::OtherGroup { .. } => Until::WorkEnds,
            };
            Some(until.because(format!("the budget {name} {}", hold?)))
        })
    }
}

/// Some nodes under the default limit, and how many of them have a worker.
#[derive(Default)]
struct Share {
    size: u32,
    busy: u32,
}

impl Share {
    fn count(&mut self, is_member: bool, is_busy: bool) {
        self.size += u32::from(is_member);
        self.busy += u32::from(is_busy);
    }

    fn hold(&self) -> Option<Held> {
        let (allowed, busy) = (DEFAULT_WAVE.of(self.size), self.busy);
        (busy >= allowed).then(|| {
            Until::WorkEnds.because(format!(
                "the default budget allows {DEFAULT_WAVE} at once: {busy} of {allowed} used"
            ))
        })
    }
}

/// The first moment of `span` at which a budget allows a policy no worker at all on a node, by a
/// freeze, a closed window or an error of its own. A worker that is at work must stop then.
pub fn closing(
    budgets: &[Arc<Budget>],
    policy: &ImagePolicy,
    node: &Meta,
    span: RangeInclusive<Time>,
) -> Option<Time> {
    // Nothing is spent, and any percentage above zero leaves some.
    let idle = Usage { size: 100, ..Usage::default() };
    let covering = budgets.iter().filter(|budget| group_of(budget, node).is_some());
    let each = covering.filter_map(|budget| {
        let next = |it: &(Time, Calendar)| {
            let at = it.1.next_change.filter(|at| *at > it.0 && span.contains(at))?;
            Some((at, budget.calendar(at)))
        };
        let first = (*span.start(), budget.calendar(*span.start()));
        let (at, _) =
            std::iter::successors(Some(first), next).take(MOST_EDGES).find(|(_, calendar)| {
                let room = budget.room(calendar, &idle);
                budget.invalid.is_some()
                    || policy.rules.iter().any(|it| room.hold(Some(&it.name)).is_some())
            })?;
        Some(at)
    });
    each.min()
}

/// An `ImageRuns` budget's numbers: one balance without `groupBy`, and with it one for each group
/// that has spent anything, the fullest first.
pub fn balances<'a>(
    budget: &Arc<Budget>,
    budgets: &[Arc<Budget>],
    ledger: &ImageLedger,
    nodes: impl Iterator<Item = &'a Meta>,
    now: Time,
) -> Vec<Balance> {
    let usage = WorkerUsage(vec![accounts(budget, budgets, ledger, nodes)]);
    let book = BudgetBook::open(std::slice::from_ref(budget), usage, now);
    let used =
        book.source.0[0].iter().filter(|(_, it)| it.in_progress > 0 || !it.recent.is_empty());
    book.balances(used.map(|(group, _)| group.clone()))
}
