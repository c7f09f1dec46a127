//! What can go wrong in a lab.

use std::{io, time::Duration};

/// A failure of the lab, or a refusal by its API server.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The API server refused a request.
    #[error("the API server answered {code}: {message}")]
    Status {
        /// The HTTP status code.
        code: u16,
        /// The server's explanation.
        message: String,
    },
    /// A request got no complete answer.
    #[error("cannot reach {url}")]
    Request {
        /// Where the request went.
        url: String,
        /// The cause.
        source: Box<ureq::Error>,
    },
    /// A document was not the JSON that it should be.
    #[error("invalid JSON")]
    Json(#[from] serde_json::Error),
    /// A document lacks a field that the lab needs.
    #[error("the object has no {0}")]
    MissingField(&'static str),
    /// The operating system refused something.
    #[error("cannot {action}")]
    Io {
        /// What was being done.
        action: String,
        /// The cause.
        source: io::Error,
    },
    /// Keys or certificates could not be made.
    #[error("cannot make the cluster's credentials: {0}")]
    Credentials(String),
    /// A process exited, or never became ready.
    #[error("{name} {problem}; its log ends:\n{log}")]
    Process {
        /// Which process.
        name: String,
        /// What it did.
        problem: String,
        /// The last lines that it wrote.
        log: String,
    },
    /// A download is not the file that its makers published.
    #[error("{url} has SHA-256 {actual}, but its makers list {expected}")]
    Checksum {
        /// Where the file came from.
        url: String,
        /// The published checksum.
        expected: String,
        /// The checksum of what arrived.
        actual: String,
    },
    /// This machine lacks something that the lab cannot install.
    #[error("the lab needs {0}")]
    Needs(String),
    /// What [`wait_for`](crate::wait_for) waited for did not happen.
    #[error("waited {timeout:?} in vain for {what}")]
    Timeout {
        /// What was awaited.
        what: String,
        /// For how long.
        timeout: Duration,
    },
}

impl Error {
    pub(crate) fn request(url: &str, source: impl Into<ureq::Error>) -> Self {
        Self::Request { url: url.to_owned(), source: Box::new(source.into()) }
    }
}

/// Names the action behind an I/O error.
pub(crate) trait Doing<T> {
    fn doing(self, action: impl Into<String>) -> Result<T, Error>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: impl Into<String>) -> Result<T, Error> {
        self.map_err(|source| Error::Io { action: action.into(), source })
    }
}
