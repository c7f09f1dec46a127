use std::fmt::Display;

use crate::input::{Path, Severity};

/// Something to say about one value of a document.
#[derive(Debug)]
pub(super) struct Problem {
    pub(super) severity: Severity,
    pub(super) path: Path,
    /// The key is at fault, not its value.
    pub(super) about_key: bool,
    pub(super) message: String,
    pub(super) help: Option<String>,
}

/// All that is found in one document, so that a user can mend it in one go.
#[derive(Debug, Default)]
pub(super) struct Problems(pub(super) Vec<Problem>);

impl Problems {
    fn add(&mut self, severity: Severity, path: &Path, message: &dyn Display, help: &dyn Display) {
        let help = Some(help.to_string()).filter(|help| !help.is_empty());
        let (path, message) = (path.clone(), message.to_string());
        self.0.push(Problem { severity, path, about_key: false, message, help });
    }

    pub(super) fn error(&mut self, path: &Path, message: impl Display, help: impl Display) {
        self.add(Severity::Error, path, &message, &help);
    }

    pub(super) fn key_error(&mut self, path: &Path, message: impl Display, help: impl Display) {
        self.error(path, message, help);
        if let Some(problem) = self.0.last_mut() {
            problem.about_key = true;
        }
    }

    pub(super) fn warn(&mut self, path: &Path, message: impl Display, help: impl Display) {
        self.add(Severity::Warning, path, &message, &help);
    }

    /// The value, or `None` with its error on record. Core's errors carry their own hints.
    pub(super) fn check<T>(&mut self, path: &Path, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.error(path, error, "")).ok()
    }

    pub(super) fn errors(&self) -> usize {
        self.0.iter().filter(|problem| problem.severity == Severity::Error).count()
    }
}
