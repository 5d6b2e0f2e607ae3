//! Syncing as a series of steps, each decided from what is stored and what is live, so that anyone can resume it.

mod checks;
pub(crate) mod hook;
pub mod lifecycle;
pub(crate) mod plan;
mod progress;
mod step;
#[cfg(test)]
mod tests;

use std::time::Duration;

use argosy_model::application::Application;
use argosy_model::operation::{HookType, OperationState, SyncOperation};
pub use checks::Check;
use jiff::Timestamp;
pub use plan::Task;
pub use progress::{Job, Outcome, Progress};
pub use step::{Step, Wait, next};

use crate::desired::Manifest;

pub struct Request<'a> {
    pub app: &'a Application,
    pub state: &'a OperationState,
    pub sync: &'a SyncOperation,
    /// Tells this operation from others of the application, even from one begun in the same second.
    pub id: &'a str,
    pub terminating: bool,
    /// The time since this executor's last write, or since it took the operation up.
    pub quiet_for: Duration,
    /// How long a wave waits after a change to a custom resource whose status cannot show that it is current.
    pub wave_delay: Duration,
}

impl Request<'_> {
    fn run(&self) -> String {
        format!("{} {} {}", self.app.metadata.uid, self.id, self.state.retry_count)
    }

    /// The name under which Argo CD started this hook, in an operation that it left running.
    fn inherited_name(&self, manifest: &Manifest, phase: HookType) -> Option<String> {
        let suffix = format!("-{phase:?}-{}", self.state.started_at.as_second()).to_lowercase();
        let result = self.state.sync_result.as_ref()?;
        let revision = &result.revision[..result.revision.floor_char_boundary(7)];
        let name = format!("{}{}{suffix}", manifest.generate_name, revision.to_lowercase());
        result.resources.iter().any(|each| each.name == name && each.kind == manifest.key.kind).then_some(name)
    }
}

/// Whether deletions were approved at or after `since`. An older approval was for something else.
pub(crate) fn is_approved(app: &Application, since: Timestamp) -> bool {
    let approved =
        app.annotation("argocd.argoproj.io/deletion-approved").and_then(|time| time.parse::<Timestamp>().ok());
    approved.is_some_and(|approved| approved >= since)
}

/// The time that has surely passed since a stored time, which lacks its fraction of a second.
pub(crate) fn elapsed(stored: Timestamp, now: Timestamp) -> Duration {
    Duration::try_from(now.duration_since(stored)).unwrap_or_default().saturating_sub(Duration::from_secs(1))
}
