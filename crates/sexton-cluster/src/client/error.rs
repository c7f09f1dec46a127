//! What a failed request tells.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use http::header::{DATE, RETRY_AFTER};
use serde_json::Value;
use sexton_api::wire::protobuf;
use sexton_core::text::shorten;

/// One wild `Retry-After` must not stop Sexton for good.
const LONGEST_PAUSE: Duration = Duration::from_mins(10);
const SUBRESOURCES: [&str; 3] = ["/eviction", "/scale", "/status"];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("{message} ({code})")]
    Status {
        code: u16,
        message: String,
        /// How long it asked to be left alone.
        retry_after: Option<Duration>,
        /// It said that the very object that was asked for does not exist.
        is_gone: bool,
        /// It said that the namespace is being deleted.
        is_terminating: bool,
    },
    /// There was no answer, so the request may or may not have taken effect.
    #[error("no answer from {server}: {cause}")]
    NoAnswer { server: Arc<str>, cause: String },
    #[error("the API server's answer cannot be read: {0}")]
    Unreadable(String),
    /// What the request needs is missing or wrong, so it was not sent.
    #[error("{0}")]
    Unusable(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::NoAnswer { .. } | Self::Unreadable(_) | Self::Unusable(_) => None,
        }
    }

    /// Whether there is no right to it, or no such thing. Asking again at once will not help.
    pub fn is_denied_or_absent(&self) -> bool {
        matches!(self.code(), Some(403 | 404))
    }

    /// Whether the object that was asked for does not exist. A 404 alone does not show that: it
    /// also comes from a proxy, for a version that is not served, and for a missing namespace.
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Status { is_gone: true, .. })
    }

    /// Whether it turned an eviction down as things stand, with no fault of Sexton's or its own.
    pub fn is_a_refusal(&self) -> bool {
        match self {
            Self::Status { code: 429, .. }
            | Self::Status { code: 403, is_terminating: true, .. } => true,
            // The Eviction API has no other way to tell this from a failure.
            Self::Status { code: 500, message, .. } => {
                message.contains("more than one PodDisruptionBudget")
            }
            _ => false,
        }
    }

    /// The least time to let pass before asking again, if the server named one.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } => *retry_after,
            Self::NoAnswer { .. } | Self::Unreadable(_) | Self::Unusable(_) => None,
        }
    }

    /// Whether the server could not take the request just now.
    pub(super) fn is_of_load(&self) -> bool {
        self.code() == Some(429) || self.code() >= Some(500) && self.retry_after().is_some()
    }

    /// A failure that came with no headers, as in a watch.
    pub(crate) fn from_status(code: u16, body: &[u8]) -> Self {
        Self::from_reply("", code, &HeaderMap::new(), body)
    }

    /// The failure that a request for `path` was answered with.
    pub fn from_reply(path: &str, code: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let status = protobuf::status_as_json(body);
        let status = status.or_else(|| serde_json::from_slice(body).ok()).unwrap_or_default();
        let mut message = match status["message"].as_str() {
            Some(message) => message.to_owned(),
            None => shorten(String::from_utf8_lossy(body).trim()),
        };
        let cause = status["details"]["causes"][0]["message"].as_str();
        if let Some(cause) = cause.filter(|cause| !message.contains(cause)) {
            message = format!("{message} {cause}");
        }
        let in_the_body = status["details"]["retryAfterSeconds"].as_u64().map(Duration::from_secs);
        let retry_after = retry_after(headers).max(in_the_body).map(|it| it.min(LONGEST_PAUSE));
        let is_gone = code == 404 && is_about(&status["details"], path);
        let is_terminating = status["details"]["causes"][0]["reason"] == "NamespaceTerminating";
        Self::Status { code, message, retry_after, is_gone, is_terminating }
    }

    pub(crate) fn unreadable(cause: impl std::fmt::Display) -> Self {
        Self::Unreadable(cause.to_string())
    }
}

/// The API server gives seconds. A proxy may give a date, which is by its own clock.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    let seconds = header(RETRY_AFTER)?.parse().ok().map(Duration::from_secs);
    seconds.or_else(|| date(RETRY_AFTER)?.duration_since(date(DATE)?).ok())
}

/// Whether a Status's details name the object at `path`. Their `kind` is the resource's plural.
fn is_about(details: &Value, path: &str) -> bool {
    let Some((plural, name)) = details["kind"].as_str().zip(details["name"].as_str()) else {
        return false;
    };
    let (path, object) = (path.split('?').next().unwrap_or(path), format!("/{plural}/{name}"));
    let parents = SUBRESOURCES.iter().filter_map(|it| path.strip_suffix(it));
    parents.chain([path]).any(|it| it.ends_with(&object))
}
