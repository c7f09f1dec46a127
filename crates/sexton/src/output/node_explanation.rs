//! Why a node does or does not go, and what removing it would do.

use sexton_api::snapshot::NODE_LEDGER;
use std::io;

use serde::Serialize;
use sexton_core::history::Removal;
use sexton_core::node::{
    Author, Explanation, Finding, HoldReason, Placement, PolicyExplanation, Provider, Role,
};
use sexton_core::pod::policy::Action;
use sexton_core::time::Time;

use super::balance::{BalanceEntry, budget};
use super::entry::{Clock, JudgementEntry, Protection};
use super::explanation::ExplanationView;
use super::nodes::{NodeEntry, NodeObject, PodEntry};
use super::terminal::{BOLD, PLAIN, Table, style_of};
use super::{Format, data, messages};

/// A plan's document with this node's entry alone, and the reasoning beside it.
#[derive(Serialize)]
struct Document<'a> {
    at: Time,
    object: NodeObject<'a>,
    status: String,
    decisions: Vec<NodeEntry<'a>>,
    protections: Vec<Protection>,
    policies: Vec<PolicyEntry<'a>>,
    pods: Vec<PodEntry<'a>>,
    budgets: Vec<BalanceEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    removals: &'a [&'a Removal],
    unchecked: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PolicyEntry<'a> {
    name: &'a str,
    kind: &'static str,
    suspend: bool,
    in_scope: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    excluded_by: Option<&'static str>,
    rules: Vec<RuleEntry>,
}

#[derive(Serialize)]
struct RuleEntry {
    name: &'static str,
    matches: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    clock: Option<Clock>,
}

impl ExplanationView<'_, Explanation> {
    pub(crate) fn print(&self, format: Format) -> io::Result<()> {
        let pods = &self.explanation.pods;
        let Some(format) = format.for_programs() else {
            self.facts().print()?;
            if !pods.is_empty() {
                let returns = self
                    .explanation
                    .decision
                    .as_ref()
                    .is_some_and(|it| it.judgement.reason.returns());
                pod_table(pods, returns, str::to_owned).print()?;
            }
            messages::unchecked(self.unchecked);
            return Ok(());
        };
        data::print(format, &self.document())
    }

    pub(crate) fn document(&self) -> impl Serialize {
        let Explanation { node, decision, protection, policies, pods, budgets } = self.explanation;
        let policies = policies.iter().map(|PolicyExplanation { policy, excluded_by, reasons }| {
            let rules = reasons.iter().map(|(name, finding)| RuleEntry {
                name: name.as_str(),
                matches: finding.is_some(),
                clock: finding.as_ref().and_then(|it| it.clock.as_ref()).map(Clock::of_a_node),
            });
            let (author, name) = Author::of(&policy.name);
            PolicyEntry {
                name,
                kind: author.as_str(),
                suspend: policy.suspend,
                in_scope: excluded_by.is_none(),
                excluded_by: *excluded_by,
                rules: rules.collect(),
            }
        });
        Document {
            at: self.at,
            object: NodeObject::new(node),
            status: self.status(),
            decisions: decision.iter().map(|it| NodeEntry::new(it, None, self.at)).collect(),
            protections: protection
                .iter()
                .map(|it| Protection { reason: it.code(), message: it.cause() })
                .collect(),
            policies: policies.collect(),
            pods: pods.iter().map(PodEntry::new).collect(),
            budgets: budgets.iter().map(BalanceEntry::new).collect(),
            doubt: self.doubt.as_deref(),
            removals: self.removals,
            unchecked: self.unchecked,
        }
    }

    /// As `kubectl get nodes` shows it.
    fn status(&self) -> String {
        let node = &self.explanation.node;
        let readiness = if node.is_ready { "Ready" } else { "NotReady" };
        format!("{readiness}{}", if node.is_cordoned { ",SchedulingDisabled" } else { "" })
    }

    fn facts(&self) -> Table {
        let Explanation { node, decision, protection, policies, budgets, .. } = self.explanation;
        let mut table = Table::default();
        let mut fact = |name: &str, value: &str| table.row([(BOLD, name), (PLAIN, value)]);
        fact("Node", &node.meta.name);
        fact("Status", &self.status());
        fact("At", &self.at.whole_seconds().to_string());
        if let Some(protection) = protection {
            fact("Protection", &format!("{}: {protection}", protection.code()));
        }
        if let Some(judgement) = decision.as_ref().map(|it| &it.judgement) {
            let entry = JudgementEntry::of_a_node(judgement, self.at);
            let text = entry.sentence(&format!("{} as {}", entry.action, entry.rule));
            table.row([(BOLD, "Verdict"), (style_of(entry.verdict), &text)]);
        } else if let Some(doubt) = &self.doubt {
            fact("Verdict", &format!("it may go: {doubt}"));
        } else {
            fact("Verdict", "it stays: no policy has a reason to retire it");
        }
        for PolicyExplanation { policy, excluded_by, reasons } in policies {
            table.row::<&str>([]);
            let (author, name) = Author::of(&policy.name);
            table.row([(BOLD, format!("{} {name}", author.as_str()))]);
            let mut line = |name: &str, text: &str| table.row([(PLAIN, name), (PLAIN, text)]);
            match excluded_by {
                _ if policy.suspend => line("  state", "suspended"),
                None if policy.is_invalid => line("  state", "invalid, and selects it"),
                Some(what) => line("  pool", &format!("{what} leaves it out")),
                None if matches!(policy.provider, Provider::None | Provider::Agent) => {
                    line("  pool", "has it")
                }
                None => {
                    line("  pool", &format!("has it; the provider is {}", policy.provider.name()))
                }
            }
            for (reason, finding) in reasons {
                line(
                    &format!("  {reason}"),
                    &finding.as_ref().map_or("no".into(), |it| self.describe(it)),
                );
            }
        }
        for balance in budgets {
            table.row::<&str>([]);
            budget(&mut table, balance, self.unchecked.iter().all(|it| it != NODE_LEDGER));
        }
        super::history::add_removals(&mut table, self.removals, self.at);
        table
    }

    fn describe(&self, finding: &Finding) -> String {
        match (&finding.doubt, finding.waits_until(self.at)) {
            (Some(doubt), _) => format!("in doubt ({doubt})"),
            (_, Some(due)) => {
                format!("not until {}: {}", due.whole_seconds(), finding.describe(self.at))
            }
            _ => format!("yes: {}", finding.describe(self.at)),
        }
    }
}

/// `returns` says that the node is to come back, and `reword` gives each cause as it is shown.
pub(super) fn pod_table(pods: &[Placement], returns: bool, reword: fn(&str) -> String) -> Table {
    let mut table = Table::default();
    table.row::<&str>([]);
    table.row(["POD", "WOULD", "HELD BY"].map(|it| (BOLD, it)));
    for placement @ Placement { pod, role, action, destination, hold_reasons, overrides, .. } in
        pods
    {
        let fate = match (role, destination) {
            (Role::Moves, _) if pod.owner.is_none() => "go, and not be replaced".into(),
            (Role::Moves, Some(to)) if *action == Some(Action::Restart) => {
                format!("restart on {to}")
            }
            (Role::Moves, Some(to)) if placement.causes_downtime => {
                format!("be down until it is on {to}")
            }
            (Role::Moves, Some(to)) => format!("move to {to}"),
            (Role::Moves, None) => "have nowhere to go".into(),
            (Role::Terminating, _) => "be waited for".into(),
            (Role::Fixture | Role::Over, _) if returns => "stay".into(),
            (Role::Fixture | Role::Over, _) => "go with the node".into(),
        };
        let passed_over =
            overrides.iter().map(|it| format!("{it}; at drain.timeout it goes regardless"));
        let awaited = placement
            .awaits
            .iter()
            .map(|it| format!("{it}; its operator is to make way for the cordon"));
        let causes: Vec<_> =
            hold_reasons.iter().map(HoldReason::cause).chain(passed_over).chain(awaited).collect();
        let causes = if causes.is_empty() { "-".into() } else { reword(&causes.join("; ")) };
        table.row([pod.key().to_string(), fate, causes].map(|it| (PLAIN, it)));
    }
    table
}
