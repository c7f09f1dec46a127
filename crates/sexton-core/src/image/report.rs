//! What a worker tells the controller. It leaves it as its termination message, so that reporting
//! takes no rights at all.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Decision, Protection, Scan, Verdict};
use crate::pod::plan::Outcome;
use crate::text::cut;

const MOST_RULES: usize = 64;
const MOST_NAMES: usize = 2;
const MOST_FINDINGS: usize = 10;
const LONGEST_NAME: usize = 255;
const LONGEST_ID: usize = 71;
const LONGEST_MESSAGE: usize = 600;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// How many images each rule removed or, in a dry run, would have.
    #[serde(default)]
    pub removed: BTreeMap<String, u32>,
    #[serde(default)]
    pub bytes: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// A pause held back some of the work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The images that went, failed to go or are vulnerable, those with findings first.
    #[serde(default)]
    pub images: Vec<Entry>,
    #[serde(default)]
    pub omitted: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub reason: String,
    pub message: String,
}

/// One image in a report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// The image's id.
    pub id: String,
    /// Its first two names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// The rule that matched it.
    pub rule: String,
    /// Removed, DryRun, RemovalFailed or, for a vulnerable image that stays, InUse or Kept.
    pub outcome: EntryKind,
    /// Its size, as the runtime counts it.
    #[serde(default)]
    pub bytes: u64,
    /// The identifiers of its ten worst findings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
    /// How many more findings it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_findings: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum EntryKind {
    Removed,
    DryRun,
    RemovalFailed,
    InUse,
    Kept,
}

impl Fault {
    /// The reason of a worker that was told to stop. It says nothing of the node, so it is retried.
    pub const INTERRUPTED: &str = "Interrupted";

    /// A fault with this reason, cut to fit in a run.
    pub fn new(reason: &str, message: impl std::fmt::Display) -> Self {
        let reason = reason.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
        Self { reason, message: cut(&message.to_string(), LONGEST_MESSAGE) }
    }

    /// One fault for several. An interruption gives it its reason, and otherwise the first does.
    pub fn joined(mut faults: Vec<Self>) -> Option<Self> {
        faults.sort_by_key(|fault| fault.reason != Self::INTERRUPTED);
        let share = LONGEST_MESSAGE.checked_div(faults.len())?;
        let messages: Vec<_> = faults.iter().map(|it| cut(&it.message, share)).collect();
        Some(Self::new(&faults.first()?.reason, messages.join("; ")))
    }
}

impl Report {
    /// Sums up each decision with what came of it.
    pub fn new<'a>(
        results: impl Iterator<Item = (&'a Decision, Option<&'a Outcome>)>,
        fault: Option<Fault>,
    ) -> Self {
        let mut report = Self { fault, ..Self::default() };
        for (Decision { image, judgement, .. }, outcome) in results {
            report.paused |= matches!(judgement.verdict, Verdict::Defer(_));
            let rule = judgement.rule().name.to_string();
            let outcome = match (outcome, &judgement.verdict) {
                (Some(Outcome::Removed), _) => EntryKind::Removed,
                (Some(Outcome::DryRun), _) => EntryKind::DryRun,
                (Some(outcome), _) if outcome.is_failure() => EntryKind::RemovalFailed,
                (Some(Outcome::Gone), _) => continue,
                _ if judgement.evidence.is_none() => continue,
                (_, Verdict::Block(Protection::InUse(_) | Protection::SandboxImage)) => {
                    EntryKind::InUse
                }
                _ => EntryKind::Kept,
            };
            if matches!(outcome, EntryKind::Removed | EntryKind::DryRun) {
                *report.removed.entry(rule.clone()).or_default() += 1;
                report.bytes = report.bytes.saturating_add(image.size);
            }
            report.images.push(Entry {
                id: image.id.clone(),
                names: image.names().map(Into::into).collect(),
                rule,
                outcome,
                bytes: image.size,
                findings: judgement.evidence.as_ref().map(Scan::ids).unwrap_or_default(),
                more_findings: None,
            });
        }
        report.images.sort_by_key(|entry| entry.findings.is_empty());
        report.bounded()
    }

    /// With each text and each image's lists cut to length. A report comes from a node, and is
    /// not trusted to be so already.
    pub fn bounded(mut self) -> Self {
        let short = |text: &mut String, longest| *text = cut(text, longest);
        self.fault = self.fault.map(|fault| Fault::new(&fault.reason, fault.message));
        // Rule names become the labels of a metric.
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let rules = self
            .removed
            .into_iter()
            .filter(|(rule, _)| rule.len() <= 63 && rule.chars().all(is_name));
        self.removed = rules.take(MOST_RULES).collect();
        for entry in &mut self.images {
            entry.rule.retain(is_name);
            let more = entry.findings.len().saturating_sub(MOST_FINDINGS);
            entry.more_findings =
                u32::try_from(more).ok().filter(|it| *it > 0).or(entry.more_findings);
            entry.findings.truncate(MOST_FINDINGS);
            entry.names.truncate(MOST_NAMES);
            entry.names.iter_mut().for_each(|name| short(name, LONGEST_NAME));
            for text in entry.findings.iter_mut().chain([&mut entry.id, &mut entry.rule]) {
                short(text, LONGEST_ID);
            }
        }
        self
    }

    pub(super) fn was_interrupted(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.reason == Fault::INTERRUPTED)
    }

    /// How many images were removed or, in a dry run, would have been.
    pub fn count(&self) -> u32 {
        self.removed.values().fold(0, |sum, count| sum.saturating_add(*count))
    }
}
