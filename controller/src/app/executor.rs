//! The annotation that says who carries out the running operation.
//!
//! Within one cluster, slots already keep two shards apart. This is for an application that changes its cluster, and
//! so its slot, in the middle of a sync.

use std::sync::Arc;
use std::time::Duration;

use argosy_engine::status;
use argosy_engine::sync::lifecycle;
use argosy_kubernetes::control::{EXECUTOR_ANNOTATION, application_resource};
use argosy_kubernetes::{Error, ErrorKind};
use argosy_model::application::{AppKey, Application};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::Record;
use super::{App, CONTROL_RETRY, Interrupt};
use crate::queue::Priority;
use crate::shard::{STATUS_WRITE, Shard};

const FORMAT_VERSION: u32 = 1;
/// No event tells us when a Lease is lost.
const LEASE_CHECK: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Executor {
    version: u32,
    /// Of the operation that this is about.
    started_at: Timestamp,
    /// Tells the operation from others begun in the same second. Hooks are stamped with it.
    pub(super) id: String,
    /// The holder of a shard's Lease. Empty once that shard has let go.
    pub(crate) holder: String,
    pub(crate) cluster: String,
}

impl Executor {
    pub(crate) fn parse(annotation: &str) -> Option<Self> {
        serde_json::from_str(annotation).ok()
    }

    /// `None` if no operation runs, or if Argo CD began it.
    pub(crate) fn of(app: &Application) -> Option<Self> {
        let executor = Self::parse(app.annotation(EXECUTOR_ANNOTATION)?)?;
        (executor.started_at == lifecycle::running(app)?.started_at).then_some(executor)
    }

    fn sign(&self, app: &mut Application) {
        let json = serde_json::to_string(self).expect("it is plain data");
        app.metadata.annotations.insert(EXECUTOR_ANNOTATION.to_owned(), json);
    }

    pub(super) fn clear(app: &mut Application) {
        app.metadata.annotations.remove(EXECUTOR_ANNOTATION);
    }
}

impl App {
    /// Whether another shard may still be at work on the running operation.
    pub(super) async fn awaits_executor(&mut self) -> Result<bool, Interrupt> {
        let membership = &self.shard.membership;
        let is_foreign =
            |executor: &Executor| executor.cluster != self.cluster_key && executor.holder != membership.holder();
        let Some(executor) = Executor::of(self.record.app()).filter(is_foreign) else { return Ok(false) };
        let is_alive = membership.is_alive(&executor.holder).await;
        let is_alive =
            is_alive.map_err(|error| Interrupt::Control(Error::new(ErrorKind::Unreachable, error.to_string())))?;
        self.recheck_in(is_alive.then_some(LEASE_CHECK));
        Ok(is_alive)
    }

    /// Names this shard as the executor. An operation that has moved starts over, but keeps its id: the new
    /// destination may be another way to the same cluster, whose hooks are then adopted.
    pub(super) fn take_charge(&self, app: &mut Application) -> String {
        let known = Executor::of(app);
        let Some(state) = &mut app.status.operation_state else { return String::new() };
        if let Some(result) =
            state.sync_result.as_mut().filter(|_| known.as_ref().is_some_and(|known| known.cluster != self.cluster_key))
        {
            result.resources.clear();
        }
        let executor = Executor {
            version: FORMAT_VERSION,
            started_at: state.started_at,
            id: known.map_or_else(|| app.metadata.resource_version.clone(), |known| known.id),
            holder: self.shard.membership.holder(),
            cluster: self.cluster_key.clone(),
        };
        executor.sign(app);
        executor.id
    }
}

/// Tells the application's new owner that this shard has stopped. Only call this once its task here has ended.
pub(crate) async fn let_go(shard: Arc<Shard>, key: AppKey, uid: Box<str>) {
    let attempt = async |last_failed| {
        let record = Record::read(&shard, &key, &uid, Priority::Urgent).await?;
        let app = record.app();
        let mut released = app.clone();
        if let Some(executor) = Executor::of(app).filter(|executor| executor.holder == shard.membership.holder()) {
            Executor { holder: String::new(), ..executor }.sign(&mut released);
        }
        let Some(patch) = status::patch(app, &released) else { return Ok(()) };
        let _turn = shard.status_writes.turn(Priority::Urgent, last_failed).await;
        shard
            .control
            .json_patch(&application_resource(), Some(&key.namespace), &key.name, patch.to_string(), STATUS_WRITE)
            .await
            .map(drop)
    };
    let (mut backoff, mut last_failed) = (CONTROL_RETRY, false);
    while attempt(last_failed).await.is_err() {
        last_failed = true;
        backoff.wait().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_opens() {
        let stored =
            r#"{"version":1,"startedAt":"2026-01-02T03:04:05Z","id":"812","holder":"a_1","cluster":"https://edge"}"#;
        assert_eq!(serde_json::to_string(&Executor::parse(stored).unwrap()).unwrap(), stored);
    }
}
