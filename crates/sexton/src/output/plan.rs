use std::collections::HashMap;
use std::io;

use serde::Serialize;
use sexton_api::resource::LastRun;
use sexton_cluster::Outcome;
use sexton_core::pause::Pause;
use sexton_core::plan::{Decision, Plan, Verdict};
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::entry::Entry;
use super::terminal::{BOLD, PLAIN, Table, style_of};
use super::{Format, data, messages};

/// A plan and, after a run, what came of it.
pub(crate) struct PlanView<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) unchecked: &'a [String],
    pub(crate) outcomes: Option<&'a HashMap<Text, Outcome>>,
    pub(crate) image_runs: &'a [LastRun],
}

#[derive(Serialize)]
struct Document<'a> {
    at: Time,
    decisions: Vec<Entry<'a>>,
    unchecked: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    paused: Option<&'a Pause>,
    #[serde(rename = "imageRuns", skip_serializing_if = "<[_]>::is_empty")]
    image_runs: &'a [LastRun],
}

impl PlanView<'_> {
    pub(crate) fn print(&self, format: Format) -> io::Result<()> {
        let Plan { at, decisions, .. } = self.plan;
        if let Some(format) = format.for_programs() {
            let decisions =
                decisions.iter().map(|it| Entry::new(it, self.outcome(it), *at)).collect();
            return data::print(
                format,
                &Document {
                    at: *at,
                    decisions,
                    unchecked: self.unchecked,
                    paused: self.plan.pause.as_ref(),
                    image_runs: self.image_runs,
                },
            );
        }
        if !decisions.is_empty() {
            self.table().print()?;
            messages::line(&format!("\n{}", self.summary()));
        } else if self.image_runs.is_empty() {
            messages::line("No pod matches.");
        }
        if !self.image_runs.is_empty() {
            let mut table = Table::default();
            table.row(["IMAGE RUN", "PHASE", "MESSAGE"].map(|it| (BOLD, it)));
            for LastRun { name, phase, message } in self.image_runs {
                table.row([name, &format!("{phase:?}"), message].map(|it| (PLAIN, it)));
            }
            table.print()?;
        }
        messages::unchecked(self.unchecked);
        if let Some(pause) = &self.plan.pause {
            messages::warning(&pause.to_string());
        }
        Ok(())
    }

    fn outcome(&self, decision: &Decision) -> Option<&Outcome> {
        self.outcomes?.get(&decision.pod.uid)
    }

    fn table(&self) -> Table {
        let mut table = Table::default();
        let fourth = if self.outcomes.is_some() { "OUTCOME" } else { "WHEN" };
        table.row(
            ["NAMESPACE", "POD", "VERDICT", fourth, "ACTION", "POLICY/RULE", "WHY"]
                .map(|it| (BOLD, it)),
        );
        for decision @ Decision { pod, judgement, .. } in &self.plan.decisions {
            let (verdict, outcome) = (&judgement.verdict, self.outcome(decision));
            let when = match (outcome, verdict.not_before()) {
                (Some(outcome), _) => outcome.name().into(),
                (None, Some(time)) => format!("in {}", (time - self.plan.at).rough()),
                (None, None) if *verdict == Verdict::Remove => "now".into(),
                (None, None) => "-".into(),
            };
            let dry_run = if judgement.policy.dry_run { " (dry run)" } else { "" };
            let why = outcome
                .and_then(Outcome::detail)
                .map_or_else(|| judgement.message(self.plan.at), Into::into);
            table.row([
                (PLAIN, pod.namespace.to_string()),
                (PLAIN, pod.name.to_string()),
                (style_of(verdict.name()), verdict.name().into()),
                (PLAIN, when),
                (PLAIN, format!("{}{dry_run}", judgement.action)),
                (PLAIN, format!("{}/{}", judgement.policy.id.name, judgement.rule().name())),
                (PLAIN, why),
            ]);
        }
        table
    }

    fn summary(&self) -> String {
        let mut counts: Vec<(&str, usize)> = Vec::new();
        for decision in &self.plan.decisions {
            let what = match (&decision.judgement.verdict, self.outcome(decision)) {
                (Verdict::Remove, Some(Outcome::Removed)) => "removed",
                (Verdict::Remove, None) if decision.removes() => "to remove",
                (Verdict::Remove, None | Some(Outcome::DryRun)) => "to remove but for a dry run",
                (Verdict::Remove, Some(_)) => "not removed",
                (Verdict::Defer(_), _) => "deferred",
                (Verdict::Wait(_), _) => "waiting",
                (Verdict::Block(_), _) => "blocked",
            };
            match counts.iter_mut().find(|(known, _)| *known == what) {
                Some((_, count)) => *count += 1,
                None => counts.push((what, 1)),
            }
        }
        let counts: Vec<_> = counts.iter().map(|(what, count)| format!("{count} {what}")).collect();
        format!("{}, at {}.", counts.join(", "), self.plan.at.whole_seconds())
    }
}
