//! A live view of the control cluster: its configuration, and its Applications.

mod applications;
mod collection;
mod config;
mod follow;
mod inputs;
mod secrets;
mod sets;
#[cfg(test)]
mod tests;

pub use applications::{AppEvent, AppHeader, AppObject, EXECUTOR_ANNOTATION, application_resource, watch_applications};
pub use config::Config;
pub use follow::watch_config;
use futures::StreamExt;
use futures::stream::BoxStream;
pub use secrets::{Secrets, watch_secrets};
pub use sets::{set_resource, watch_sets};

use crate::MirrorEvent;

/// Logs a failure when it begins, not at each attempt.
fn logging_failures(what: String, events: BoxStream<'static, MirrorEvent>) -> BoxStream<'static, MirrorEvent> {
    let mut failure = None;
    let log = move |event: &MirrorEvent| match event {
        MirrorEvent::Failed(error) if failure.replace(error.kind()) != Some(error.kind()) => {
            tracing::warn!(%error, "cannot follow {what} in the control cluster; trying again");
        }
        // A list proves nothing while the watch after it keeps failing.
        MirrorEvent::Applied(_) | MirrorEvent::Deleted(_) => failure = None,
        _ => {}
    };
    events.inspect(log).boxed()
}
