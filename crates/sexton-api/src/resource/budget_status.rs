//! What the controller reports on a Budget.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sexton_core::amount::Amount;
use sexton_core::budget::{AlertReading, AlertSource, AlertState, Balance, Budget};
use sexton_core::image::{self, ImageLedger};
use sexton_core::node::{self, NodeLedger};
use sexton_core::pod::plan::{Holding, Inputs, balances, holdings};
use sexton_core::time::{Duration, Time};

use super::{Checked, Condition, Readiness};
use crate::input::Severity;

const MOST_LISTED: usize = 20;
const MINUTE: Duration = Duration::minutes(1);

/// What the budget allows, and what is in use.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BudgetStatus {
    /// The generation of the spec that this describes.
    observed_generation: i64,
    /// Ready says whether the budget is valid, and if not, why.
    conditions: Vec<Condition>,
    /// How many may be in progress at once now; with groups, in the fullest. Absent if no limit says.
    allowed: Option<u32>,
    /// How many removals are in progress, in all groups.
    in_use: u32,
    /// How many more may start now; with groups, in the fullest. Absent if there is no limit.
    available: Option<u32>,
    /// When a window next opens or closes, or a full rate next has room.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub next_change: Option<Time>,
    /// One for each of spec.closedWhile.
    closed_while: Vec<AlertReading>,
    /// The minute in which the controller last read those.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    alerts_read_time: Option<Time>,
    /// The numbers of each limit in the 20 fullest groups.
    groups: Vec<GroupStatus>,
    /// The 20 oldest removals in progress.
    holders: Vec<Holder>,
}

/// A budget's numbers in one group.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupStatus {
    /// The group, which is empty without groupBy.
    name: String,
    /// One for each of spec.limits.
    limits: Vec<LimitStatus>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
struct LimitStatus {
    /// The limit, in words.
    limit: String,
    /// Whether it applies now.
    active: bool,
    /// Its max, as a count.
    allowed: u32,
    /// In progress or, for a rate, in its window.
    used: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
struct Holder {
    /// The removed object's namespace.
    namespace: String,
    /// Its name; for an image run, the node's.
    name: String,
    /// Its workload.
    workload: String,
    /// The policy that removed it.
    policy: String,
    /// Its group, which is empty without groupBy.
    group: String,
    /// When it took the slot.
    #[schemars(with = "String", extend("format" = "date-time"))]
    since: Time,
}

/// What the cluster's controller has found of alerts, for a process that may not be able to reach them.
#[derive(Debug, Clone, Default)]
pub struct ReportedAlerts(Vec<(Arc<AlertSource>, AlertReading)>);

impl ReportedAlerts {
    /// From the statuses of these budgets. With `now`, only from those that a running controller keeps.
    pub fn of<'a>(resources: impl Iterator<Item = &'a Checked>, now: Option<Time>) -> Self {
        let each = resources.filter(|it| it.object["spec"]["closedWhile"].is_array()).filter_map(
            |checked| {
                let status = BudgetStatus::deserialize(&checked.object["status"]).ok()?;
                let is_recent = now.is_none_or(|now| {
                    status.alerts_read_time.is_some_and(|at| now < at + MINUTE + MINUTE)
                });
                let budget = checked
                    .budget()
                    .filter(|_| is_recent && status.observed_generation == checked.generation())?;
                let sources: Vec<_> =
                    budget.closed_while.iter().map(|it| Arc::clone(&it.source)).collect();
                Some(sources.into_iter().zip(status.closed_while))
            },
        );
        Self(each.flatten().collect())
    }

    pub fn get(&self, source: &AlertSource) -> Option<&AlertReading> {
        self.0.iter().find(|it| *it.0 == *source).map(|it| &it.1)
    }
}

impl From<&Balance> for GroupStatus {
    fn from(Balance { budget, group, limits, .. }: &Balance) -> Self {
        let limits = budget.limits.iter().zip(limits).map(|(limit, room)| LimitStatus {
            limit: limit.to_string(),
            active: room.active,
            allowed: room.allowed,
            used: room.used,
        });
        Self { name: group.to_string(), limits: limits.collect() }
    }
}

impl BudgetStatus {
    /// The status that `checked`, whose budget is `budget`, should have.
    pub fn new(checked: &Checked, budget: &Arc<Budget>, inputs: Inputs<'_>) -> Self {
        let holders =
            holdings(budget, inputs).into_iter().map(|Holding { slot, group, .. }| Holder {
                namespace: slot.workload.namespace.to_string(),
                name: slot.name.to_string(),
                workload: slot.workload.to_string(),
                policy: slot.policy.to_string(),
                group: group.unwrap_or_default().to_string(),
                since: slot.reserved.whole_seconds(),
            });
        Self::of(checked, budget, &balances(budget, inputs), holders.collect(), inputs.now)
    }

    /// The same for a budget on image runs, whose holders are nodes.
    pub fn for_image_runs(
        checked: &Checked,
        budget: &Arc<Budget>,
        ledger: &ImageLedger,
        inputs: Inputs<'_>,
    ) -> Self {
        let holders = ledger.charged_to(&budget.name).map(|(slot, charge)| Holder {
            namespace: String::new(),
            name: slot.node.to_string(),
            workload: format!("Job/{}", slot.job),
            policy: slot.policy.to_string(),
            group: charge.account.group.to_string(),
            since: slot.reserved.whole_seconds(),
        });
        let all = inputs.budgets.unwrap_or_default();
        let balances = image::balances(budget, all, ledger, inputs.cluster.nodes(), inputs.now);
        Self::of(checked, budget, &balances, holders.collect(), inputs.now)
    }

    /// The same for a budget on nodes.
    pub fn for_nodes(checked: &Checked, budget: &Arc<Budget>, inputs: node::Inputs<'_>) -> Self {
        let retirements = inputs.ledger.into_iter().flat_map(NodeLedger::retirements);
        let holders = retirements.filter_map(|it| {
            let charge = it.charges.iter().find(|charge| charge.account.budget == budget.name)?;
            Some(Holder {
                namespace: String::new(),
                name: it.node.to_string(),
                workload: format!("Node/{}", it.node),
                policy: it.policy.to_string(),
                group: charge.account.group.to_string(),
                since: it.began.whole_seconds(),
            })
        });
        let balances = node::balances(budget, inputs);
        Self::of(checked, budget, &balances, holders.collect(), inputs.pods.now)
    }

    /// Whether the status that a budget carries is of its present spec, and shows anything spent.
    pub fn shows_spending(checked: &Checked) -> bool {
        let status = Self::deserialize(&checked.object["status"]).unwrap_or_default();
        status.observed_generation == checked.generation() && status.has_spent()
    }

    pub fn has_spent(&self) -> bool {
        self.in_use > 0 || self.groups.iter().flat_map(|group| &group.limits).any(|it| it.used > 0)
    }

    /// When to write it again, to show that its alerts are still being read.
    pub fn alerts_age(&self) -> Option<Time> {
        self.alerts_read_time.map(|at| at + MINUTE)
    }

    fn of(
        checked: &Checked,
        budget: &Budget,
        balances: &[Balance],
        holders: Vec<Holder>,
        now: Time,
    ) -> Self {
        let readiness = match (
            &budget.invalid,
            checked.diagnostics.iter().find(|it| it.severity == Severity::Warning),
        ) {
            (Some(error), _) => {
                Readiness::Invalid(format!("it blocks all that it selects: {error}"))
            }
            (None, Some(warning)) => Readiness::Warning(warning.summary()),
            (None, None) => {
                let unread = budget
                    .closed_while
                    .iter()
                    .find(|it| it.reading.state == AlertState::Unreadable);
                unread.map_or(Readiness::Active, |it| {
                    Readiness::Warning(format!("it is closed while {}", it.reading.message))
                })
            }
        };
        let earlier = Self::deserialize(&checked.object["status"]).unwrap_or_default();
        let calendar = budget.calendar(now);
        // With nothing spent in any group, counts hold in them all, and percentages are unknown.
        let idle = budget.room(&calendar, &sexton_core::budget::Usage::default());
        let (rooms, available) = match balances.first() {
            Some(fullest) => (&fullest.limits, fullest.available),
            None => (
                &idle.limits,
                idle.available(Some(""))
                    .filter(|_| !budget.has_percentages() || idle.closures.usual.is_some()),
            ),
        };
        let at_once = budget.limits.iter().zip(rooms).filter(|(limit, room)| {
            let is_known = !balances.is_empty() || !matches!(limit.max, Amount::Percent(1..));
            room.active && limit.per.is_none() && limit.reasons.is_empty() && is_known
        });
        let is_shut = budget.invalid.is_some()
            || idle.closures.usual.is_some()
            || budget.closing_alert(Some("")).is_some();
        let openings =
            balances.iter().flat_map(|balance| &balance.limits).filter_map(|room| room.opens);
        Self {
            observed_generation: checked.generation(),
            conditions: vec![readiness.condition(checked.generation(), &earlier.conditions, now)],
            allowed: at_once.map(|(_, room)| room.allowed).chain(is_shut.then_some(0)).min(),
            in_use: holders.len().try_into().unwrap_or(u32::MAX),
            available: if is_shut { Some(0) } else { available },
            next_change: openings.chain(calendar.next_change).min().map(Time::next_whole_second),
            closed_while: budget.closed_while.iter().map(|it| it.reading.clone()).collect(),
            alerts_read_time: (!budget.closed_while.is_empty())
                .then(|| now.whole_seconds() - Duration::seconds(now.unix_seconds() % 60)),
            groups: balances.iter().take(MOST_LISTED).map(GroupStatus::from).collect(),
            holders: holders.into_iter().take(MOST_LISTED).collect(),
        }
    }
}
