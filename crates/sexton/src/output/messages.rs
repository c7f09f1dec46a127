//! What goes to stderr. If that cannot be written, there is nobody left to tell.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use sexton_api::input::{Diagnostic, Severity};
use unicode_width::UnicodeWidthStr;

use super::terminal::harmless;

fn label(severity: Severity) -> String {
    let (colour, word) = match severity {
        Severity::Error => (AnsiColor::Red, "error"),
        Severity::Warning => (AnsiColor::Yellow, "warning"),
        Severity::Note => (AnsiColor::Cyan, "note"),
    };
    let style: Style = colour.on_default().bold();
    format!("{style}{word}{style:#}")
}

pub(super) fn line(text: &str) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

fn say(severity: Severity, message: &str) {
    line(&format!("{}: {}", label(severity), harmless(message)));
}

pub(crate) fn error(message: &str) {
    say(Severity::Error, message);
}

pub(crate) fn warning(message: &str) {
    say(Severity::Warning, message);
}

pub(crate) fn note(message: &str) {
    say(Severity::Note, message);
}

pub(crate) fn unchecked(names: &[String]) {
    if !names.is_empty() {
        note(&format!("unchecked, so a run may hold back more: {}", names.join(", ")));
    }
}

/// In the form that editors can jump from: `file:line:column: error: message`.
pub(crate) fn diagnostic(diagnostic: &Diagnostic) {
    let Diagnostic { severity, message, help, excerpt, .. } = diagnostic;
    line(&format!(
        "{}: {}: {}",
        harmless(&diagnostic.place()),
        label(*severity),
        harmless(message)
    ));
    if let Some((before, from)) = excerpt.as_ref().filter(|_| *severity != Severity::Note) {
        let before = harmless(before);
        line(&format!("  | {before}{}\n  | {}^", harmless(from), " ".repeat(before.width())));
    }
    if let Some(help) = help {
        line(&format!("  help: {}", harmless(help)));
    }
}
