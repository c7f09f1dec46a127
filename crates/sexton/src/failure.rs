use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use sexton_api::input::Diagnostic;

use crate::output::messages;

/// Why a command did not finish, sorted by the exit status that it gets.
#[derive(Debug)]
pub(crate) enum Failure {
    Running(String),
    Input(String),
    /// Bad input, at a place in a file.
    File(Box<Diagnostic>),
    /// Bad input, of which the log has spoken already.
    Said,
    /// No failure, but what `diff --exit-code` was asked to tell.
    Differs,
    /// It was told to stop before it was done, and has said what it left.
    Interrupted,
    /// The reader of standard output has gone, as `head` does.
    OutputClosed,
}

impl Failure {
    pub(crate) fn running(error: impl Display) -> Self {
        Self::Running(error.to_string())
    }

    pub(crate) fn input(error: impl Display) -> Self {
        Self::Input(error.to_string())
    }

    /// An error for each of these, if there are any.
    pub(crate) fn of_each(mut errors: Vec<String>) -> Result<(), Self> {
        let last = errors.pop();
        for error in &errors {
            messages::error(error);
        }
        last.map_or(Ok(()), |it| Err(Self::Running(it)))
    }

    pub(crate) fn report(self) -> ExitCode {
        match &self {
            Self::Running(message) | Self::Input(message) => messages::error(message),
            Self::File(diagnostic) => messages::diagnostic(diagnostic),
            Self::Said | Self::Differs | Self::Interrupted | Self::OutputClosed => {}
        }
        ExitCode::from(match self {
            Self::OutputClosed => 0,
            Self::Running(_) => 1,
            Self::Input(_) | Self::File(_) | Self::Said => 2,
            Self::Differs => 3,
            Self::Interrupted => 130,
        })
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Running(message) | Self::Input(message) => f.write_str(message),
            Self::File(diagnostic) => diagnostic.fmt(f),
            Self::Said | Self::Differs | Self::Interrupted | Self::OutputClosed => Ok(()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::running(error),
        }
    }
}
