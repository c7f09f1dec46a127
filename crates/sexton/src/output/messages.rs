//! What goes to stderr. If that cannot be written, there is nobody left to tell.

use std::io::Write;
use std::sync::Mutex;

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

/// While this is `Some`, notes and warnings go into it instead.
static HELD: Mutex<Option<Vec<String>>> = Mutex::new(None);

/// Gives what `work` would have said, for a page that shows it.
pub(crate) async fn collect<T>(work: impl Future<Output = T>) -> (T, Vec<String>) {
    let swap = |with| HELD.lock().ok().and_then(|mut held| std::mem::replace(&mut *held, with));
    swap(Some(Vec::new()));
    let done = work.await;
    (done, swap(None).unwrap_or_default())
}

fn say(severity: Severity, message: &str) {
    if let Ok(Some(held)) = HELD.lock().as_deref_mut().map(Option::as_mut)
        && severity != Severity::Error
    {
        return held.push(message.into());
    }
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
