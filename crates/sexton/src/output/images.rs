//! A sweep of a node's images. The JSON's names are a promise: add to them, never change them.

use std::io;

use bytesize::ByteSize;
use serde::Serialize;
use sexton_core::image::{Decision, Finding, Judgement, Verdict};
use sexton_core::pod::plan::Outcome;
use sexton_core::time::Time;
use sexton_images::{Mode, Runtime, Swept};

use super::entry::{self, Clock};
use super::terminal::{BOLD, PLAIN, Table, style_of};
use super::{Format, data, harmless, messages};

pub(crate) struct SweepView<'a> {
    pub(crate) swept: &'a Swept,
    pub(crate) mode: Mode,
    pub(crate) runtime: &'a Runtime,
    pub(crate) node: Option<&'a str>,
    pub(crate) unchecked: &'a [String],
}

#[derive(Serialize)]
struct Document<'a> {
    at: Time,
    runtime: RuntimeEntry<'a>,
    decisions: Vec<Entry<'a>>,
    summary: Summary,
    unchecked: &'a [String],
    errors: &'a [sexton_core::image::Fault],
}

#[derive(Serialize)]
struct RuntimeEntry<'a> {
    name: &'a str,
    version: &'a str,
    endpoint: String,
}

#[derive(Serialize)]
struct Summary {
    images: usize,
    removed: usize,
    bytes: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    kind: &'static str,
    namespace: Option<&'a str>,
    name: &'a str,
    names: Vec<&'a str>,
    uid: Option<&'a str>,
    node: Option<&'a str>,
    bytes: u64,
    #[serde(flatten)]
    judgement: JudgementEntry<'a>,
    also_matched: Vec<JudgementEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome_message: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JudgementEntry<'a> {
    #[serde(flatten)]
    shared: entry::JudgementEntry<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<&'a [Finding]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    end_of_life: Option<bool>,
}

impl<'a> JudgementEntry<'a> {
    fn new(judgement: &'a Judgement, at: Time) -> Self {
        let Judgement { policy, verdict, idle, evidence, .. } = judgement;
        let shared = entry::JudgementEntry {
            planned_move: None,
            policy: &policy.name,
            policy_kind: "ImagePolicy",
            rule: &judgement.rule().name,
            action: "Remove".into(),
            provider: None,
            dry_run: policy.dry_run,
            verdict: verdict.kind(),
            reason: verdict.reason(),
            message: judgement.message(at),
            not_before: verdict.not_before(),
            then: None,
            clock: idle
                .zip(judgement.rule().unused_for)
                .map(|(idle, wait)| Clock::idle(idle, wait)),
            budget: None,
        };
        Self {
            shared,
            findings: evidence.as_ref().map(|scan| scan.findings.as_slice()),
            end_of_life: evidence.as_ref().map(|scan| scan.end_of_life),
        }
    }
}

impl SweepView<'_> {
    pub(crate) fn print(&self, format: Format) -> io::Result<()> {
        let Swept { at, results, faults, .. } = self.swept;
        let Runtime { name, version, endpoint, .. } = self.runtime;
        if let Some(format) = format.for_programs() {
            let document = Document {
                at: *at,
                runtime: RuntimeEntry { name, version, endpoint: endpoint.to_string() },
                decisions: results
                    .iter()
                    .map(|(it, outcome)| self.entry(it, outcome.as_ref()))
                    .collect(),
                summary: self.summary(),
                unchecked: self.unchecked,
                errors: faults,
            };
            return data::print(format, &document);
        }
        if !results.is_empty() {
            self.table().print()?;
            messages::line("");
        }
        let Summary { images, removed, bytes } = self.summary();
        let verb = if self.mode == Mode::Plan { "to remove" } else { "removed" };
        let runtime = format!("{name} {version} at {endpoint}");
        messages::line(&format!(
            "{removed} of {images} images {verb}, {}, in {}.",
            ByteSize(bytes).display().si(),
            harmless(&runtime)
        ));
        match self.node {
            Some(_) => messages::unchecked(self.unchecked),
            None => messages::note(
                "without --node this does not see a pause, pods that have no container yet, or \
                the controller's record of use",
            ),
        }
        Ok(())
    }

    fn summary(&self) -> Summary {
        let goes = |(decision, outcome): &&(Decision, Option<Outcome>)| match self.mode {
            Mode::Plan => decision.removes(),
            Mode::Prune => *outcome == Some(Outcome::Removed),
        };
        let sizes = self.swept.results.iter().filter(goes).map(|(it, _)| it.image.size);
        let removed = sizes.clone().count();
        Summary { images: self.swept.images, removed, bytes: sizes.fold(0, u64::saturating_add) }
    }

    fn entry<'a>(&'a self, decision: &'a Decision, outcome: Option<&'a Outcome>) -> Entry<'a> {
        let (Decision { image, judgement, also_matched }, at) = (decision, self.swept.at);
        Entry {
            kind: "Image",
            namespace: None,
            name: &image.id,
            names: image.names().collect(),
            uid: None,
            node: self.node,
            bytes: image.size,
            judgement: JudgementEntry::new(judgement, at),
            also_matched: also_matched.iter().map(|it| JudgementEntry::new(it, at)).collect(),
            outcome: outcome.map(Outcome::name),
            outcome_message: outcome.and_then(Outcome::detail),
        }
    }

    fn table(&self) -> Table {
        let (mut table, at) = (Table::default(), self.swept.at);
        let fifth = if self.mode == Mode::Plan { "WHEN" } else { "OUTCOME" };
        table.row(
            ["IMAGE", "ID", "SIZE", "VERDICT", fifth, "POLICY/RULE", "WHY"].map(|it| (BOLD, it)),
        );
        for (Decision { image, judgement, .. }, outcome) in &self.swept.results {
            let verdict = &judgement.verdict;
            let when = match (outcome, verdict.not_before()) {
                (Some(outcome), _) => outcome.name().into(),
                (None, Some(time)) => format!("in {}", (time - at).rough()),
                (None, None) if *verdict != Verdict::Remove => "-".into(),
                (None, None) if judgement.policy.dry_run => "dry run".into(),
                (None, None) => "now".into(),
            };
            let name = match (image.tags.as_slice(), image.digests.first()) {
                // Every tag goes with the image, so each must be seen.
                ([_, ..], _) => image.tags.join(","),
                ([], Some(digest)) => {
                    format!("{}:<none>", digest.split('@').next().unwrap_or(digest))
                }
                ([], None) => "<none>".into(),
            };
            let why = outcome.as_ref().and_then(Outcome::detail);
            table.row([
                (PLAIN, name),
                (PLAIN, image.id.trim_start_matches("sha256:").chars().take(13).collect()),
                (PLAIN, ByteSize(image.size).display().si().to_string()),
                (style_of(verdict.kind()), verdict.kind().to_string()),
                (PLAIN, when),
                (PLAIN, format!("{}/{}", judgement.policy.name, judgement.rule().name)),
                (PLAIN, why.map_or_else(|| judgement.message(at), Into::into)),
            ]);
        }
        table
    }
}
