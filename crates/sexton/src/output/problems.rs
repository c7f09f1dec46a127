//! What is wrong with policies and budgets. People read it on stderr, and programs in a document.

use serde::Serialize;
use sexton_api::input::{Diagnostic, Severity};
use sexton_api::resource::Identity;
use sexton_core::text::Text;

use super::messages;

#[derive(Default, Serialize)]
pub(crate) struct Problems(Vec<Problem>);

#[derive(Serialize)]
struct Problem {
    severity: Severity,
    kind: Option<&'static str>,
    namespace: Option<Text>,
    name: Option<Text>,
    message: String,
    #[serde(flatten)]
    place: Option<Place>,
}

#[derive(Serialize)]
struct Place {
    file: String,
    line: usize,
    column: usize,
}

impl Problem {
    fn new(severity: Severity, of: Option<&Identity>, message: String) -> Self {
        let (kind, name) = of.map(|it| (it.kind.as_str(), it.name.clone())).unzip();
        Self {
            severity,
            kind,
            namespace: of.and_then(|it| it.namespace.clone()),
            name,
            message,
            place: None,
        }
    }
}

impl Problems {
    /// The command goes on, so an error is shown as a warning.
    pub(crate) fn say(&mut self, severity: Severity, of: Option<&Identity>, message: String) {
        if severity == Severity::Note {
            messages::note(&message)
        } else {
            messages::warning(&message)
        }
        self.0.push(Problem::new(severity, of, message));
    }

    /// For one that was shown as its file was read.
    pub(crate) fn add(&mut self, of: Option<&Identity>, diagnostic: &Diagnostic) {
        let place = diagnostic.position.map(|it| Place {
            file: diagnostic.origin.clone(),
            line: it.line,
            column: it.column,
        });
        let message = if place.is_some() { diagnostic.summary() } else { diagnostic.to_string() };
        self.0.push(Problem { place, ..Problem::new(diagnostic.severity, of, message) });
    }

    /// All but the notes.
    pub(super) fn messages(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|it| it.severity != Severity::Note).map(|it| it.message.as_str())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
