//! Budgets as they bear on image runs: which nodes get a worker now.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{ImagePolicy, Run, Scene, Visit, VisitOutcome};
use crate::amount::Amount;
use crate::budget::Balance;
use crate::budget::{Budget, Calendar, Hold, Target, Usage};
use crate::ledger::{Account, Charge, ImageLedger, WorkerSlot, is_grouped_as};
use crate::model::Meta;
use crate::text::Text;
use crate::time::{Duration, Time};

/// How many nodes are cleaned at once, unless a budget says.
const DEFAULT_WAVE: Amount = Amount::Percent(20);
/// Of one budget's windows within a worker's time limit. Past that, only the controller stops it.
const MOST_EDGES: usize = 200;

fn group_of(budget: &Budget, node: &Meta) -> Option<Text> {
    budget.group_of_node(Target::ImageRuns, node)
}

/// The size of each of a budget's groups, and what each has spent.
///
/// Every worker counts where its node is now, even one that began before the budget existed:
/// adding a limit must never make room for more.
fn accounts<'a>(
    budget: &Budget,
    budgets: &[Arc<Budget>],
    ledger: &ImageLedger,
    nodes: impl Iterator<Item = &'a Meta>,
) -> (HashMap<Text, u32>, HashMap<Text, Usage>) {
    let groups: HashMap<_, _> =
        nodes.filter_map(|node| Some((&node.name, group_of(budget, node)?))).collect();
    let mut sizes = HashMap::new();
    for group in groups.values() {
        *sizes.entry(group.clone()).or_default() += 1;
    }
    let past = ledger.past(budget, budgets);
    let spent = sizes.keys().chain(past.groups(budget)).filter_map(|group| {
        let recent = Some(past.of(budget, group)).filter(|it| !it.is_empty())?;
        Some((group.clone(), Usage { recent, ..Usage::default() }))
    });
    let mut usage: HashMap<_, _> = spent.collect();
    for slot in ledger.slots() {
        let charged = slot.charges.iter().map(|it| &it.account).filter(|account| {
            account.budget == budget.name && is_grouped_as(budget, &account.group, None)
        });
        let counted: BTreeSet<_> =
            charged.map(|it| &it.group).chain(groups.get(&slot.node)).collect();
        for group in counted {
            usage.entry(group.clone()).or_default().spend(slot.reserved, slot.times_out);
        }
    }
    (sizes, usage)
}

/// Why some of a run's nodes have no worker yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Held {
    /// For people.
    pub why: String,
    /// What it takes for the run to move.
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

/// One budget, as the ledger has it and as this round goes on to spend it.
struct Book<'a> {
    budget: &'a Budget,
    calendar: Calendar,
    sizes: HashMap<Text, u32>,
    usage: HashMap<Text, Usage>,
}

/// Hands out slots for workers, to one run after another.
pub struct Waves<'a> {
    ledger: &'a mut ImageLedger,
    books: Vec<Book<'a>>,
    scene: Scene<'a>,
}

impl<'a> Waves<'a> {
    /// Starts from what the ledger has spent.
    pub fn new(budgets: &'a [Arc<Budget>], ledger: &'a mut ImageLedger, scene: Scene<'a>) -> Self {
        let books = budgets.iter().filter(|it| it.targets(Target::ImageRuns)).map(|budget| {
            let (sizes, usage) =
                accounts(budget, budgets, ledger, scene.nodes.values().map(|node| &node.meta));
            Book { budget, calendar: budget.calendar(scene.now), sizes, usage }
        });
        let books = books.collect();
        Self { ledger, books, scene }
    }

    /// Whether no budget of the user's says how many of this node's kind are cleaned at once.
    fn has_default(&self, node: &Meta) -> bool {
        !self.books.iter().any(|Book { budget, .. }| {
            budget.has_a_standing_limit() && group_of(budget, node).is_some()
        })
    }

    /// Reserves a slot for each node of the run that may start now. Returns what holds the rest.
    pub fn admit(&mut self, run: &Run, policy: &ImagePolicy) -> Option<Held> {
        let Scene { nodes, now, .. } = self.scene;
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
            let charges = self.spend(node, times_out);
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
        let in_turns = self.books.iter().filter(|it| it.budget.one_group_at_a_time);
        (in_turns.map(|it| group_of(it.budget, node)).collect(), node.name.clone())
    }

    fn hold(&self, node: &Meta, policy: &ImagePolicy) -> Option<Held> {
        self.books.iter().find_map(|Book { budget, calendar, sizes, usage }| {
            let (group, name) = (group_of(budget, node)?, &budget.name);
            if let Some(error) = &budget.invalid {
                return Some(
                    Until::SomeoneActs.because(format!("the budget {name} is invalid: {error}")),
                );
            }
            let size = sizes.get(&group).copied().unwrap_or(0);
            let own = Usage {
                size,
                first_timeout: None,
                ..usage.get(&group).cloned().unwrap_or_default()
            };
            let room = budget.room(calendar, &own);
            // One worker applies all of a policy's rules, so a limit on any of them holds it.
            let hold =
                policy.rules.iter().find_map(|rule| room.hold(Some(&rule.name))).or_else(|| {
                    let busy = usage.iter().filter(|(_, it)| it.in_progress > 0);
                    budget.other_group(&group, busy.map(|(busy, _)| busy))
                });
            let until = match hold.as_ref()? {
                Hold::Closed { .. } => Until::BudgetOpens,
                Hold::Full { limit, room, .. } if limit.per.is_some() || room.allowed == 0 => {
                    Until::BudgetOpens
                }
                Hold::Full { .. } | Hold::OtherGroup { .. } => Until::WorkEnds,
            };
            Some(until.because(format!("the budget {name} {}", hold?)))
        })
    }

    /// A file's budget and the cluster's may have one name. The ledger then counts for both.
    fn spend(&mut self, node: &Meta, times_out: Time) -> Vec<Charge> {
        let mut accounts: Vec<_> = (self.books.iter())
            .filter_map(|Book { budget, .. }| {
                Some(Account { budget: budget.name.clone(), group: group_of(budget, node)? })
            })
            .collect();
        accounts.sort();
        accounts.dedup();
        let charges = accounts.into_iter().map(|account| {
            let mut memory = None;
            for book in self.books.iter_mut().filter(|it| it.budget.name == account.budget) {
                book.usage
                    .entry(account.group.clone())
                    .or_default()
                    .spend(self.scene.now, times_out);
                memory = memory.max(book.budget.memory());
            }
            Charge {
                account,
                size: None,
                remember_seconds: memory.map(Duration::seconds_rounded_up),
            }
        });
        charges.collect()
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
    let (calendar, (sizes, mut usage)) =
        (budget.calendar(now), accounts(budget, budgets, ledger, nodes));
    if budget.group_by.is_none() {
        usage.entry(Text::new()).or_default();
    }
    let balances = usage.into_iter().map(|(group, usage)| {
        let size = sizes.get(&group).copied().unwrap_or(0);
        Balance::new(budget, group, budget.room(&calendar, &Usage { size, ..usage }))
    });
    Balance::fullest_first(balances)
}
