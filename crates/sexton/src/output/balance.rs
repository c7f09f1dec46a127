//! A budget's numbers, in the explanation of a pod or a node.

use super::terminal::{BOLD, PLAIN, Table};
use serde::Serialize;
use sexton_api::resource::GroupStatus;
use sexton_core::budget::{AlertCheck, AlertState, Balance};
use sexton_core::time::Time;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BalanceEntry<'a> {
    name: &'a str,
    error: Option<&'a str>,
    closed_until: Option<Time>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    by_reason: Vec<ClosureEntry<'a>>,
    group: GroupStatus,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClosureEntry<'a> {
    reason: &'a str,
    closed_until: Option<Time>,
}

impl<'a> BalanceEntry<'a> {
    pub(super) fn new(balance: &'a Balance) -> Self {
        let Balance { budget, closures, .. } = balance;
        Self {
            name: &budget.name,
            error: budget.invalid.as_deref(),
            closed_until: closures.usual,
            by_reason: closures
                .by_reason
                .iter()
                .map(|(reason, closed_until)| ClosureEntry { reason, closed_until: *closed_until })
                .collect(),
            group: balance.into(),
        }
    }
}

pub(super) fn budget(
    table: &mut Table,
    Balance { budget, group, closures, limits, .. }: &Balance,
    has_the_ledger: bool,
) {
    table.row([(BOLD, format!("Budget {}", budget.name))]);
    let mut line = |name: &str, text: &str| table.row([(PLAIN, name), (PLAIN, text)]);
    if let Some(error) = &budget.invalid {
        line("  invalid", error);
    }
    if !group.is_empty() {
        line("  group", group);
    }
    let state = |closed: Option<Time>| {
        closed.map_or("open".into(), |opens| format!("closed until {opens}"))
    };
    if budget.only_during.iter().any(|it| it.reasons.is_empty()) {
        line("  onlyDuring", &state(closures.usual));
    }
    for (reason, closed) in &closures.by_reason {
        line("  onlyDuring", &format!("for {reason}: {}", state(*closed)));
    }
    for AlertCheck { reasons, reading, .. } in &budget.closed_while {
        let only = if reasons.is_empty() {
            String::new()
        } else {
            format!("for {}: ", reasons.join(" or "))
        };
        let state = if reading.state == AlertState::Quiet {
            "open".into()
        } else {
            format!("closed while {}", reading.message)
        };
        line("  closedWhile", &(only + &state));
    }
    for (limit, room) in budget.limits.iter().zip(limits) {
        let state = match (room.active, has_the_ledger) {
            (false, _) => "not active".into(),
            (true, true) => format!("{} of {} used", room.used, room.allowed),
            (true, false) => format!("{} allowed, and its use is not known", room.allowed),
        };
        line("  limit", &format!("{limit}: {state}"));
    }
}
