//! The nodes that a plan launches, and what it does to the hourly cost.

use std::collections::HashMap;
use std::io::{self, Write};

use serde::Serialize;
use sexton_core::model::{Cluster, Pod};
use sexton_core::node::{Launch, Plan, Unplaced};
use sexton_core::pod::plan::Outcome;
use sexton_core::price::Price;
use sexton_core::text::Text;
use sexton_core::time::Time;
use sexton_core::verdict::VerdictKind;

use super::messages;
use super::terminal::{BOLD, GREEN, PLAIN, Table, style_of};

/// A plan's keys about launches. It has none of them unless a policy launches or has launched.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Capacity<'a> {
    launches: Vec<LaunchEntry<'a>>,
    unplaced: Vec<UnplacedEntry<'a>>,
    hourly_cost: Option<Cost>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LaunchEntry<'a> {
    policy: &'a str,
    provider: &'static str,
    offering: &'a str,
    price: Option<Price>,
    dry_run: bool,
    verdict: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_before: Option<Time>,
    /// Only one that is on record has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    replaces: &'a [Text],
    pods: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome_message: Option<&'a str>,
}

#[derive(Serialize)]
struct UnplacedEntry<'a> {
    namespace: &'a str,
    name: &'a str,
    count: usize,
    message: &'a str,
}

#[derive(Serialize)]
struct Cost {
    launched: Price,
    removed: Price,
    change: Price,
}

impl<'a> LaunchEntry<'a> {
    fn new(launch: &'a Launch, dry_run: bool) -> Self {
        Self {
            policy: &launch.policy,
            provider: launch.provider.name(),
            offering: &launch.offering,
            price: launch.price,
            dry_run,
            verdict: "Launch",
            message: launch.purpose(),
            not_before: None,
            id: None,
            replaces: &launch.replaces,
            pods: Vec::new(),
            outcome: None,
            outcome_message: None,
        }
    }

    /// What is the same for those that share a row.
    fn row(&self) -> impl PartialEq {
        let message =
            (self.pods.is_empty() || self.outcome_message.is_some()).then(|| self.message.clone());
        (self.policy, self.offering, self.verdict, self.outcome, message)
    }
}

impl<'a> Capacity<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        outcomes: Option<&'a HashMap<Text, Outcome>>,
    ) -> Option<Self> {
        if plan.drains.launches.is_empty() && !plan.pools.values().any(|it| it.launches) {
            return None;
        }
        let for_pods = plan.demand.launches.iter().map(|planned| {
            let outcome = outcomes
                .filter(|_| planned.not_before.is_none())
                .map(|it| it.get(&planned.launch.id));
            LaunchEntry {
                verdict: if planned.not_before.is_some() { "Wait" } else { "Launch" },
                not_before: planned.not_before,
                pods: planned.pods.iter().map(ToString::to_string).collect(),
                outcome: outcome.map(|it| it.map_or("Requested", Outcome::name)),
                outcome_message: outcome.flatten().and_then(Outcome::detail),
                ..LaunchEntry::new(
                    &planned.launch,
                    planned.dry_run || outcome == Some(Some(&Outcome::DryRun)),
                )
            }
        });
        let successors = plan.successors().map(|(launch, dry_run)| {
            let mut replaced =
                plan.decisions.iter().filter(|it| launch.replaces.contains(&it.node.meta.name));
            let has_gone = outcomes.is_some_and(|all| {
                replaced.any(|it| all.get(&it.node.uid) == Some(&Outcome::Removed))
            });
            LaunchEntry {
                outcome: has_gone.then_some("Launched"),
                ..LaunchEntry::new(launch, dry_run)
            }
        });
        let in_progress = plan.drains.launches.iter().map(|it| LaunchEntry {
            verdict: "InProgress",
            message: format!("{}: {}", it.launch.stage, it.message),
            id: Some(&it.launch.id),
            ..LaunchEntry::new(&it.launch, false)
        });
        let unplaced =
            plan.demand.unplaced.iter().map(|Unplaced { pod, count, why }| UnplacedEntry {
                namespace: &pod.namespace,
                name: &pod.name,
                count: *count,
                message: why,
            });
        Some(Self {
            launches: for_pods.chain(successors).chain(in_progress).collect(),
            unplaced: unplaced.collect(),
            hourly_cost: plan.costs().map(|(launched, removed)| Cost {
                launched,
                removed,
                change: launched - removed,
            }),
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.launches.is_empty()
    }

    /// Launches that are alike share a row.
    pub(super) fn print(&self, has_run: bool, at: Time) -> io::Result<()> {
        let mut rows: Vec<Vec<&LaunchEntry<'_>>> = Vec::new();
        for entry in &self.launches {
            match rows.iter_mut().find(|row| row[0].row() == entry.row()) {
                Some(row) => row.push(entry),
                None => rows.push(vec![entry]),
            }
        }
        let mut table = Table::default();
        let fourth = if has_run { "OUTCOME" } else { "WHEN" };
        table.row(
            ["OFFERING", "NODES", "VERDICT", fourth, "PRICE", "POLICY", "WHY"].map(|it| (BOLD, it)),
        );
        for row in rows {
            let LaunchEntry {
                policy,
                offering,
                price,
                dry_run,
                verdict,
                message,
                not_before,
                outcome,
                outcome_message,
                ..
            } = row[0];
            let style = match not_before {
                _ if *verdict == "Launch" => GREEN,
                Some(_) => style_of(VerdictKind::Wait),
                None => style_of(VerdictKind::Defer),
            };
            let when = match (outcome, not_before) {
                (Some(outcome), _) => (*outcome).into(),
                (_, Some(time)) => format!("in {}", (*time - at).rough()),
                _ => if *verdict == "Launch" && !has_run { "now" } else { "-" }.into(),
            };
            let why = match (outcome_message, row.iter().map(|it| it.pods.len()).sum()) {
                (Some(detail), _) => (*detail).into(),
                (_, count @ 2..) => format!("for {count} pods that fit nowhere"),
                (_, 1) => format!("for {}, which fits nowhere", row[0].pods.concat()),
                (_, 0_usize) => message.clone(),
            };
            table.row([
                (PLAIN, (*offering).into()),
                (PLAIN, row.len().to_string()),
                (style, (*verdict).into()),
                (PLAIN, when),
                (PLAIN, price.map_or("-".into(), |it| it.to_string())),
                (PLAIN, format!("{policy}{}", if *dry_run { " (dry run)" } else { "" })),
                (PLAIN, why),
            ]);
        }
        table.print()
    }

    /// The cost is a result, and what gets no node is a remark.
    pub(super) fn print_remarks(&self) -> io::Result<()> {
        match &self.hourly_cost {
            Some(Cost { launched, removed, change })
                if launched.max(removed) > &Price::default() =>
            {
                writeln!(
                    io::stdout(),
                    "\nHourly cost: {change:+} ({launched} launched, {removed} given up)"
                )?;
            }
            Some(_) => {}
            None => {
                messages::note("the change in hourly cost is unknown, since a price is missing")
            }
        }
        for UnplacedEntry { namespace, name, count, message } in &self.unplaced {
            let others =
                if *count > 1 { format!(" and {} like it", count - 1) } else { String::new() };
            messages::note(&format!(
                "no node is launched for {namespace}/{name}{others}: {message}"
            ));
        }
        Ok(())
    }
}

/// Says what launching does for a pod that has no node.
pub(crate) fn remark_on(pod: &Pod, plan: &Plan, cluster: &Cluster) {
    let is_like = |it: &&Unplaced| cluster.pod(&it.pod).is_some_and(|it| it.needs == pod.needs);
    if let Some(planned) = plan.demand.launches.iter().find(|it| it.pods.contains(&pod.key())) {
        let Launch { policy, offering, .. } = &planned.launch;
        messages::note(&format!("the NodePolicy {policy} would launch a new {offering} for it"));
    } else if let Some(Unplaced { why, .. }) = plan.demand.unplaced.iter().find(is_like) {
        messages::note(&format!("no node is launched for it: {why}"));
    }
}
