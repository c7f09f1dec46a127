//! The words that the tables of pods, nodes and images share.

use sexton_core::plan::Outcome;
use sexton_core::time::Time;

pub(super) fn when(
    verdict: &str,
    not_before: Option<Time>,
    outcome: Option<&Outcome>,
    at: Time,
) -> String {
    match (outcome, not_before) {
        (Some(outcome), _) => outcome.name().into(),
        (None, Some(time)) => format!("in {}", (time - at).rough()),
        (None, None) if verdict == "Remove" => "now".into(),
        (None, None) => "-".into(),
    }
}

pub(super) fn summary_word(
    verdict: &str,
    removes: bool,
    outcome: Option<&Outcome>,
) -> &'static str {
    match (verdict, outcome) {
        (_, Some(Outcome::Removed)) => "removed",
        ("Remove", None) if removes => "to remove",
        ("Remove", None | Some(Outcome::DryRun)) => "to remove but for a dry run",
        ("Remove", Some(_)) => "not removed",
        ("Defer", _) => "deferred",
        ("Wait", _) => "waiting",
        _ => "blocked",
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
