use std::fmt;

use super::SourceFile;

/// How much of a long line is quoted on either side of the place.
const QUOTED_COLUMNS: usize = 60;

/// A place in a text, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Severity {
    /// The input is refused.
    Error,
    /// The input is used, but is probably not what was meant.
    Warning,
    Note,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// The file, or the object in the cluster.
    pub origin: String,
    pub position: Option<Position>,
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// The text before and from the position, on its line.
    pub excerpt: Option<(String, String)>,
}

impl Diagnostic {
    /// One that points at no place in a file.
    pub fn new(severity: Severity, origin: &str, message: impl Into<String>) -> Self {
        let (origin, message) = (origin.to_owned(), message.into());
        Self { severity, origin, position: None, message, help: None, excerpt: None }
    }

    pub(crate) fn error(
        source: &SourceFile,
        position: Position,
        message: impl Into<String>,
    ) -> Self {
        Self::new(Severity::Error, &source.name, message).at(source, position)
    }

    pub(crate) fn at(self, source: &SourceFile, position: Position) -> Self {
        let column = position.column.saturating_sub(1);
        let excerpt = source.text.lines().nth(position.line.saturating_sub(1)).map(|line| {
            let before = line.chars().take(column).skip(column.saturating_sub(QUOTED_COLUMNS));
            (before.collect(), line.chars().skip(column).take(QUOTED_COLUMNS).collect())
        });
        Self { position: Some(position), excerpt, ..self }
    }

    pub(crate) fn with_help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// The file, line and column, or the object.
    pub fn place(&self) -> String {
        match self.position {
            Some(Position { line, column }) => format!("{}:{line}:{column}", self.origin),
            None => self.origin.clone(),
        }
    }

    pub fn summary(&self) -> String {
        match &self.help {
            Some(help) => format!("{}; {help}", self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place(), self.summary())
    }
}

impl std::error::Error for Diagnostic {}
