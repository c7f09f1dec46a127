//! What Sexton is doing, on one screen.

use std::io;

use serde::Serialize;
use serde_json::{Value, json};
use sexton_api::resource::{BudgetStatus, Checked, Kind};
use sexton_api::snapshot::{LEDGER, Leader, Snapshot};
use sexton_core::budget::Target;
use sexton_core::node;
use sexton_core::pause::Pause;
use sexton_core::pod::plan::{Inputs, Plan};
use sexton_core::time::Time;
use sexton_core::verdict::VerdictKind;

use super::terminal::{BOLD, GREEN, PLAIN, Table, style_of};
use super::work::{self, Work};
use super::{Format, data, messages};

const MOST_LISTED: usize = 15;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StatusView<'a> {
    at: Time,
    /// `None` if the Leases cannot be read.
    leaders: Option<&'a [Leader]>,
    paused: Option<&'a Pause>,
    policies: Vec<PolicyEntry<'a>>,
    budgets: Vec<BudgetEntry<'a>>,
    in_progress: Vec<Work>,
    stuck: Vec<Work>,
    unchecked: &'a [String],
    #[serde(skip)]
    lacks_a_controller: bool,
}

#[derive(Serialize)]
struct PolicyEntry<'a> {
    kind: &'static str,
    namespace: Option<&'a str>,
    name: &'a str,
    ready: Option<bool>,
    state: String,
    message: String,
}

#[derive(Serialize)]
struct BudgetEntry<'a> {
    name: &'a str,
    target: Option<Target>,
    /// As the Budget's own status has them.
    #[serde(flatten)]
    status: Value,
    /// For when nothing says how much of each is used.
    #[serde(skip)]
    written: Vec<String>,
    #[serde(skip)]
    alert: Option<String>,
}

impl<'a> PolicyEntry<'a> {
    fn new(checked @ Checked { identity, .. }: &'a Checked, lacks_a_controller: bool) -> Self {
        let (ready, state, message) = match (checked.error(), checked.condition()) {
            (Some(error), _) => (Some(false), "Invalid".into(), error),
            // A controller that was killed could not say so.
            (_, Some(it)) if lacks_a_controller && it.status == "True" => {
                (Some(false), "NoController".into(), "its controller is not running".into())
            }
            (_, Some(it)) => {
                ((it.status != "Unknown").then_some(it.status == "True"), it.reason, it.message)
            }
            (_, None) => (None, "-".into(), String::new()),
        };
        Self {
            kind: identity.kind.as_str(),
            namespace: identity.namespace.as_deref(),
            name: &identity.name,
            ready,
            state,
            message,
        }
    }
}

impl<'a> StatusView<'a> {
    pub(crate) fn new(
        snapshot: &'a Snapshot,
        resources: &'a [Checked],
        (inputs, node_inputs): (Inputs<'_>, Option<node::Inputs<'_>>),
        plans: &'a (Plan, node::Plan),
        lacks_a_controller: bool,
    ) -> Self {
        let (budgets, policies): (Vec<_>, Vec<_>) =
            resources.iter().partition(|it| it.identity.kind == Kind::Budget);
        let has_the_ledger =
            inputs.ledger.is_ok() && snapshot.unchecked.iter().all(|it| it != LEDGER);
        let budgets =
            budgets.into_iter().zip(inputs.budgets.unwrap_or_default()).map(|(checked, budget)| {
                let mut status = match (budget.target, node_inputs) {
                    (Some(Target::Pods) | None, _)
                        if has_the_ledger && snapshot.namespace.is_none() =>
                    {
                        json!(BudgetStatus::new(checked, budget, inputs))
                    }
                    (Some(Target::Nodes), Some(inputs)) if inputs.ledger.is_ok() => {
                        json!(BudgetStatus::for_nodes(checked, budget, inputs))
                    }
                    // Only the controller has these numbers.
                    _ => checked.object.get("status").cloned().unwrap_or_else(|| json!({})),
                };
                if let Some(fields) = status.as_object_mut() {
                    fields.retain(|key, _| {
                        !matches!(key.as_str(), "conditions" | "observedGeneration")
                    });
                    fields.insert("error".into(), json!(budget.invalid));
                }
                BudgetEntry {
                    name: &checked.identity.name,
                    target: budget.target,
                    status,
                    alert: budget.closing_alert(None).map(|it| it.message.clone()),
                    written: budget.limits.iter().map(ToString::to_string).collect(),
                }
            });
        let (in_progress, stuck) = work::survey(snapshot, plans);
        Self {
            at: inputs.now,
            leaders: snapshot.records.leaders.as_deref(),
            paused: plans.0.pause.as_ref(),
            policies: policies
                .into_iter()
                .map(|it| PolicyEntry::new(it, lacks_a_controller))
                .collect(),
            budgets: budgets.collect(),
            in_progress,
            stuck,
            unchecked: &snapshot.unchecked,
            lacks_a_controller,
        }
    }

    pub(crate) fn print(&self, format: Format) -> io::Result<()> {
        if let Some(format) = format.for_programs() {
            return data::print(format, self);
        }
        self.head().print()?;
        if !self.policies.is_empty() {
            self.policy_table().print()?;
        }
        if !self.budgets.is_empty() {
            self.budget_table().print()?;
        }
        for (title, list) in [("IN PROGRESS", &self.in_progress), ("STUCK", &self.stuck)] {
            if !list.is_empty() {
                self.work_table(title, list).print()?;
            }
        }
        messages::unchecked(self.unchecked);
        Ok(())
    }

    fn head(&self) -> Table {
        let (mut table, alarming) = (Table::default(), style_of(VerdictKind::Remove));
        let mut fact = |name: &str, style, text: &str| table.row([(BOLD, name), (style, text)]);
        match self.leaders {
            None if self.lacks_a_controller => {
                fact("Leader", alarming, "none: no controller is running")
            }
            None => fact("Leader", PLAIN, "unknown: the Leases cannot be read"),
            Some([]) => fact("Leader", alarming, "none: no controller holds a Lease"),
            Some(leaders) => {
                for Leader { identity, since, .. } in leaders {
                    let length = since.map(|it| format!(", for {}", work::length(it, self.at)));
                    fact("Leader", GREEN, &format!("{identity}{}", length.unwrap_or_default()));
                }
            }
        }
        match self.paused {
            Some(pause) => fact("Pause", style_of(VerdictKind::Defer), &pause.to_string()),
            None => fact("Pause", PLAIN, "none"),
        }
        let total = |list: &[Work]| list.iter().map(|it| it.count).sum::<usize>();
        fact(
            "Work",
            PLAIN,
            &format!("{} in progress, {} stuck", total(&self.in_progress), total(&self.stuck)),
        );
        table
    }

    /// Those that need a look come first.
    fn policy_table(&self) -> Table {
        let mut table = titled(["POLICY", "STATE", "MESSAGE"]);
        let mut policies: Vec<_> = self.policies.iter().collect();
        policies.sort_by_key(|it| (it.ready == Some(true), it.state != "Warning"));
        for PolicyEntry { kind, namespace, name, ready, state, message } in
            policies.iter().take(MOST_LISTED)
        {
            let namespace = namespace.map(|it| format!("{it}/")).unwrap_or_default();
            let style = if *ready == Some(false) { style_of(VerdictKind::Defer) } else { PLAIN };
            table.row([
                (PLAIN, &format!("{kind} {namespace}{name}")),
                (style, state),
                (PLAIN, message),
            ]);
        }
        more(&mut table, policies.len());
        table
    }

    fn budget_table(&self) -> Table {
        let mut table =
            titled(["BUDGET", "TARGET", "IN USE", "AVAILABLE", "NEXT CHANGE", "LIMITS"]);
        let mut budgets: Vec<_> = self.budgets.iter().collect();
        budgets.sort_by_key(|it| (it.status["available"] != 0, it.status["inUse"] == 0));
        for BudgetEntry { name, target, status, written, alert } in budgets.iter().take(MOST_LISTED)
        {
            let number = |key: &str| status[key].as_u64().map_or("-".into(), |it| it.to_string());
            let change = status["nextChange"].as_str().and_then(|it| it.parse::<Time>().ok());
            let limits = status["groups"][0]["limits"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|it| it["active"] == true);
            let limits: Vec<_> = limits
                .map(|it| {
                    format!(
                        "{}: {} of {} used",
                        it["limit"].as_str().unwrap_or_default(),
                        it["used"],
                        it["allowed"]
                    )
                })
                .collect();
            let limits = match status["error"].as_str() {
                Some(error) => format!("invalid: {error}"),
                None if let Some(why) = alert => format!("closed while {why}"),
                None if status["groups"].is_null() && !written.is_empty() => written.join("; "),
                None if limits.is_empty() => "-".into(),
                None => limits.join("; "),
            };
            let (target, change) = (
                target.map_or("-".into(), |it| format!("{it:?}")),
                change.map_or("-".into(), |it| format!("in {}", work::length(self.at, it))),
            );
            table.row(
                [(*name).into(), target, number("inUse"), number("available"), change, limits]
                    .map(|it| (PLAIN, it)),
            );
        }
        more(&mut table, budgets.len());
        table
    }

    fn work_table(&self, title: &str, list: &[Work]) -> Table {
        let mut table = titled([title, "FOR", "POLICY", "STATE", "WHAT"]);
        for work @ Work { policy, state, since, message, .. } in list.iter().take(MOST_LISTED) {
            let length = since.map_or("-".into(), |it| work::length(it, self.at));
            table.row([&work.title(), &length, policy, state, message].map(|it| (PLAIN, it)));
        }
        more(&mut table, list.len());
        table
    }
}

fn titled<const N: usize>(titles: [&str; N]) -> Table {
    let mut table = Table::default();
    table.row::<&str>([]);
    table.row(titles.map(|it| (BOLD, it)));
    table
}

fn more(table: &mut Table, total: usize) {
    if total > MOST_LISTED {
        table.row([(PLAIN, format!("and {} more, which -o json lists", total - MOST_LISTED))]);
    }
}
