//! Why an application cannot be compared or synced just now.

use argosy_engine::problem::{Problem, ProblemKind};
use argosy_kubernetes::{Error, ErrorKind};
use tokio::time::Instant;

use crate::sources::SourceError;

#[derive(Clone, Debug)]
pub(crate) struct Trouble {
    pub(crate) problem: Problem,
    /// Set if a cluster or a repository is away, which is no failure of the application's.
    pub(crate) away_since: Option<Instant>,
}

impl Trouble {
    pub(crate) fn lasting(message: String) -> Self {
        ProblemKind::ComparisonError.because(message).into()
    }

    pub(crate) fn away(message: String, since: Instant) -> Self {
        Self { away_since: Some(since), ..Self::lasting(message) }
    }

    /// `doing` completes "Cannot …".
    pub(crate) fn of_cluster(doing: &str, error: &Error) -> Self {
        let message = format!("Cannot {doing}: {error}");
        if is_outage(error) { Self::away(message, Instant::now()) } else { Self::lasting(message) }
    }
}

/// A kind that is not found is being removed or replaced, which discovery will soon show.
pub(crate) fn is_outage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Gone | ErrorKind::NotFound)
}

impl From<Problem> for Trouble {
    fn from(problem: Problem) -> Self {
        Self { problem, away_since: None }
    }
}

impl From<SourceError> for Trouble {
    fn from(error: SourceError) -> Self {
        Self {
            away_since: error.outage.then(Instant::now),
            ..Self::lasting(format!("Cannot load the manifests: {error}"))
        }
    }
}
