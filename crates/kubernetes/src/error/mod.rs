//! Failures, with a kind that callers can act on.

mod status;
#[cfg(test)]
mod tests;

use std::{fmt, sync::Arc};

pub use status::Cause;

use crate::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// No answer, or one that says "not now": connect, TLS, timeout, reset, 502 to 504, 429 after retries.
    /// A write may or may not have taken effect.
    Unreachable,
    /// The credentials were refused, or could not be obtained.
    Unauthorized,
    Forbidden,
    /// The object, its namespace or its whole kind is missing. [`Error::is_missing`] tells the first from the rest.
    NotFound,
    AlreadyExists,
    Conflict,
    /// A list or watch cannot go on from where it was: list again.
    Gone,
    /// The same request will fail again: malformed, too large, or denied by admission.
    Invalid,
    /// The server failed for a reason that may pass, such as a webhook that is down.
    Internal,
}

/// The text holds no credentials, and stays the same from one try to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Arc<Inner>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Inner {
    kind: ErrorKind,
    message: String,
    code: Option<u16>,
    details: status::Details,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Inner { kind, message: message.into(), code: None, details: status::Details::default() }))
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        self.0.code
    }

    /// The fields that the server objects to.
    pub fn causes(&self) -> &[Cause] {
        &self.0.details.causes
    }

    /// Whether the server said that this very object does not exist.
    pub fn is_missing(&self, resource: &Resource, name: &str) -> bool {
        let details = &self.0.details;
        // A namespace can have the name of an object in it.
        self.kind() == ErrorKind::NotFound
            && !name.is_empty()
            && details.name == name
            && (details.kind != "namespaces" || resource.plural == "namespaces")
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unreachable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unreachable, message)
    }

    /// A failure of the network, told by its root cause.
    pub(crate) fn network(doing: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self::unreachable(format!("{doing}: {root}"))
    }

    /// Gives only the position, since serde's own message may quote a Secret's value.
    pub(crate) fn malformed(what: &str, error: &serde_json::Error) -> Self {
        let message = format!("the server sent {what} that cannot be read (at column {})", error.column());
        Self::new(ErrorKind::Internal, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
