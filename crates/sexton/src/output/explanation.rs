use std::io;

use serde::Serialize;
use sexton_api::snapshot::LEDGER;
use sexton_core::history::Removal;
use sexton_core::pod::plan::{Explanation, Judgement, PolicyExplanation};
use sexton_core::pod::rule::{Finding, Match};
use sexton_core::select::Selection;
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

use super::balance::{BalanceEntry, budget};
use super::entry::{Clock, Entry, JudgementEntry, Object, Protection};
use super::terminal::{BOLD, PLAIN, Table, style_of};
use super::{Format, data, messages};

/// Of a pod or of a node.
pub(crate) struct ExplanationView<'a, E> {
    pub(crate) explanation: &'a E,
    /// Of objects that had its name.
    pub(crate) removals: &'a [&'a Removal],
    pub(crate) at: Time,
    pub(crate) unchecked: &'a [String],
    /// Why it may go although no rule that could be read matches.
    pub(crate) doubt: Option<String>,
}

/// A plan's document with this pod's entry alone, and the reasoning beside it.
#[derive(Serialize)]
struct Document<'a> {
    at: Time,
    object: Object<'a>,
    status: String,
    decisions: Vec<Entry<'a>>,
    policies: Vec<PolicyEntry<'a>>,
    budgets: Vec<BalanceEntry<'a>>,
    #[serde(rename = "ignoredBudgets", skip_serializing_if = "<[_]>::is_empty")]
    ignored_budgets: &'a [Text],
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
    /// `None` if it cannot be told.
    in_scope: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excluded_by: Option<&'static str>,
    rules: Vec<RuleEntry<'a>>,
    protections: Vec<Protection>,
    judgement: Option<JudgementEntry<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RuleEntry<'a> {
    name: &'a str,
    matches: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_field: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    spared: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    due: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clock: Option<Clock>,
}

impl ExplanationView<'_, Explanation> {
    pub(crate) fn print(&self, format: Format) -> io::Result<()> {
        let Some(format) = format.for_programs() else {
            self.table().print()?;
            messages::unchecked(self.unchecked);
            return Ok(());
        };
        data::print(format, &self.document())
    }

    pub(crate) fn document(&self) -> impl Serialize {
        let Explanation { pod, workload, decision, policies, budgets, ignored_budgets } =
            self.explanation;
        Document {
            at: self.at,
            object: Object::new(pod, workload),
            status: pod.status_word().word.to_string(),
            decisions: decision
                .iter()
                .map(|decision| Entry::new(decision, None, self.at))
                .collect(),
            policies: policies.iter().map(|policy| policy_entry(policy, self.at)).collect(),
            budgets: budgets.iter().map(BalanceEntry::new).collect(),
            ignored_budgets,
            doubt: self.doubt.as_deref(),
            removals: self.removals,
            unchecked: self.unchecked,
        }
    }

    fn table(&self) -> Table {
        let Explanation { pod, workload, decision, policies, budgets, ignored_budgets } =
            self.explanation;
        let mut table = Table::default();
        let mut fact = |name: &str, value: &str| table.row([(BOLD, name), (PLAIN, value)]);
        fact("Pod", &pod.key().to_string());
        fact("Workload", &workload.to_string());
        fact("Node", pod.node.as_deref().unwrap_or("none"));
        let readiness = if pod.is_dead() {
            "dead"
        } else if pod.is_ready() {
            "Ready"
        } else {
            "not Ready"
        };
        let reason =
            pod.reason.as_ref().map(|reason| format!(", reason {reason}")).unwrap_or_default();
        fact(
            "Status",
            &format!(
                "{} (phase {}{reason}; {readiness})",
                pod.status_word().word,
                pod.phase.as_str()
            ),
        );
        fact("At", &self.at.whole_seconds().to_string());
        let is_spared =
            policies.iter().flat_map(|it| &it.rules).any(|it| matches!(it.1, Finding::Spared(_)));
        match (decision, &self.doubt) {
            (None, _) if pod.deletion_deadline.is_some() => {
                let holder =
                    pod.finalizers.as_ref().map(|it| format!(", and the finalizer {it} holds it"));
                fact("Verdict", &format!("it has been deleted{}", holder.unwrap_or_default()));
            }
            (None, None) if is_spared => fact("Verdict", "it stays: other pods move instead"),
            (None, None) => fact("Verdict", "it stays: no rule matches"),
            (None, Some(doubt)) => fact("Verdict", &format!("it may go: {doubt}")),
            (Some(decision), doubt) => {
                self.verdict(&mut table, "Verdict", &decision.judgement);
                decision.also_matched.iter().for_each(|it| self.verdict(&mut table, "Also", it));
                if let Some(doubt) = doubt {
                    table.row([(BOLD, "Also"), (PLAIN, doubt.as_str())]);
                }
            }
        }
        for policy in policies {
            table.row::<&str>([]);
            self.policy(&mut table, policy);
        }
        for balance in budgets {
            table.row::<&str>([]);
            budget(&mut table, balance, self.unchecked.iter().all(|it| it != LEDGER));
        }
        for name in ignored_budgets {
            table.row::<&str>([]);
            table.row([(BOLD, format!("Budget {name}"))]);
            table.row([
                (PLAIN, "  state"),
                (
                    PLAIN,
                    "it does not apply: a dead pod serves nothing, so its removal is no disruption",
                ),
            ]);
        }
        super::history::add_removals(&mut table, self.removals, self.at);
        table
    }

    fn verdict(&self, table: &mut Table, label: &str, judgement: &Judgement) {
        let entry = JudgementEntry::new(judgement, self.at);
        table.row([(BOLD, label), (style_of(entry.verdict), &entry.sentence(&entry.action))]);
    }

    fn policy(&self, table: &mut Table, explanation: &PolicyExplanation) {
        let PolicyExplanation { origin, selection, rules, judgement, blockers } = explanation;
        table.row([(BOLD, format!("{} {}", origin.id().kind(), origin.id()))]);
        let mut line = |name: &str, text: &str| table.row([(PLAIN, name), (PLAIN, text)]);
        match selection {
            _ if origin.policy().is_some_and(|it| it.suspend) => line("  state", "suspended"),
            Selection::In => line("  scope", "selects it"),
            Selection::Out(field) => line("  scope", &format!("{field} leaves it out")),
            Selection::Unknown(missing) => line("  scope", &format!("unknown: {missing}")),
        }
        for (name, finding) in rules {
            let label = format!("  rule {name}");
            match finding {
                Finding::No(field) => line(&label, &format!("no: {field} does not match")),
                Finding::Spared(field) => line(
                    &label,
                    &format!("no: {field} matches, and the moves of other pods mend that"),
                ),
                Finding::Unjudged(field) => {
                    line(&label, &format!("unknown: {field} was not judged"))
                }
                Finding::Yes(found) => line(&label, &self.describe(found)),
            }
        }
        for blocker in blockers {
            line("  protection", &format!("{}: {blocker}", blocker.code()));
        }
        if let Some(judgement) = judgement {
            self.verdict(table, "  verdict", judgement);
        }
    }

    fn describe(&self, found: &Match) -> String {
        let answer = match &found.doubt {
            Some(doubt) => format!("in doubt ({doubt})"),
            None if found.due() > self.at => "not yet".into(),
            None => "yes".into(),
        };
        let answer =
            found.placement.as_ref().map_or(answer.clone(), |it| format!("{answer} ({it})"));
        let Some(timer) = &found.timer else { return answer };
        let (field, since, source) = (timer.field, timer.since.at, &timer.since.source);
        let due = if timer.wait > Duration::ZERO {
            format!(", plus {} is {}", timer.wait, timer.end())
        } else {
            String::new()
        };
        format!("{answer}: {field} counts from {since} ({source}){due}")
    }
}

fn policy_entry(explanation: &PolicyExplanation, at: Time) -> PolicyEntry<'_> {
    let PolicyExplanation { origin, selection, rules, judgement, blockers } = explanation;
    let rules = rules.iter().map(|(name, finding)| {
        let (found, failed_field) = match finding {
            Finding::Yes(found) => (Some(found), None),
            Finding::No(field) | Finding::Spared(field) | Finding::Unjudged(field) => {
                (None, Some(*field))
            }
        };
        let clock = found.and_then(|found| found.timer.as_ref()).map(Clock::new);
        RuleEntry {
            name,
            matches: found.is_some(),
            failed_field,
            spared: matches!(finding, Finding::Spared(_)),
            due: found.map(Match::due),
            clock,
        }
    });
    let (in_scope, excluded_by) = match selection {
        Selection::In => (Some(true), None),
        Selection::Out(field) => (Some(false), Some(*field)),
        Selection::Unknown(_) => (None, None),
    };
    PolicyEntry {
        name: &origin.id().name,
        kind: origin.id().kind(),
        suspend: origin.policy().is_some_and(|it| it.suspend),
        in_scope,
        excluded_by,
        rules: rules.collect(),
        protections: blockers
            .iter()
            .map(|it| Protection { reason: it.code(), message: it.to_string() })
            .collect(),
        judgement: judgement.as_ref().map(|judgement| JudgementEntry::new(judgement, at)),
    }
}
