//! The words that the tables of pods, nodes and images share.

use sexton_core::pod::plan::Outcome;
use sexton_core::time::Time;
use sexton_core::verdict::{Held, VerdictKind};

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(super) fn when(
    verdict: VerdictKind,
    not_before: Option<Time>,
    outcome: Option<&Outcome>,
    at: Time,
) -> String {
    match (outcome, not_before) {
        (Some(outcome), _) => outcome.name().into(),
        (None, Some(time)) => format!("in {}", (time - at).rough()),
        (None, None) if verdict == VerdictKind::Remove => "now".into(),
        (None, None) => "-".into(),
    }
}

/// What to add to the cause of a wait.
pub(super) fn then(held: Option<&Held>) -> String {
    match held {
        Some(Held { reason: Held::NEVER_OPEN, message, .. }) => format!("; but {message}"),
        Some(Held { verdict: VerdictKind::Block, message, .. }) => {
            format!("; then it is blocked: {message}")
        }
        Some(Held { message, .. }) => format!("; then it waits: {message}"),
        None => String::new(),
    }
}

pub(super) fn summary_word(
    verdict: VerdictKind,
    removes: bool,
    outcome: Option<&Outcome>,
) -> &'static str {
    match (verdict, outcome) {
        (_, Some(Outcome::Removed)) => "removed",
        (VerdictKind::Remove, None) if removes => "to remove",
        (VerdictKind::Remove, None | Some(Outcome::DryRun)) => "to remove but for a dry run",
        (VerdictKind::Remove, Some(_)) => "not removed",
        (VerdictKind::Defer, _) => "deferred",
        (VerdictKind::Wait, _) => "waiting",
        (VerdictKind::Block, _) => "blocked",
    }
}

pub(super) fn tally(words: impl Iterator<Item = &'static str>) -> String {
    let mut counts: Vec<(&str, usize)> = Vec::new();
    for what in words {
        match counts.iter_mut().find(|(known, _)| *known == what) {
            Some((_, count)) => *count += 1,
            None => counts.push((what, 1)),
        }
    }
    counts.iter().map(|(what, count)| format!("{count} {what}")).collect::<Vec<_>>().join(", ")
}
