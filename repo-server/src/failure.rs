//! Why a source could not be resolved or rendered.

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// The message goes into an application's condition, so it holds no credential and no temporary path.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Stays until the source, the repository or its credentials change.
    Invalid,
    /// A tool ran and refused its input.
    Tool,
    /// The same request may succeed later.
    Outage,
}

impl Failure {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self { cause: Cause::Invalid, message: message.into() }
    }

    pub(crate) fn outage(message: impl Into<String>) -> Self {
        Self { cause: Cause::Outage, message: message.into() }
    }

    pub(crate) fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::invalid(format!("{what}: not supported by this version of Argosy"))
    }

    /// Puts the file or field that the failure is about in front of its message.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { cause: self.cause, message: format!("{subject}: {}", self.message) }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::outage(format!("the repo-server cannot use its disk: {}", error.kind()))
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::outage("the repo-server's task was interrupted")
    }
}

impl From<Failure> for argosy_proto::repo::Failure {
    fn from(failure: Failure) -> Self {
        Self { outage: failure.cause == Cause::Outage, message: failure.message }
    }
}
