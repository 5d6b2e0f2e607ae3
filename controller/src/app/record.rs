//! The Application as the control cluster has it, and the one way to change it.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::OnceLock;

use argosy_engine::status;
use argosy_kubernetes::control::{AppHeader, AppObject, application_resource};
use argosy_kubernetes::{Error, ErrorKind};
use argosy_model::application::{AppKey, Application};
use serde_json::value::{RawValue, to_raw_value};

use super::lobby::avoid_long_line;
use super::{App, CONTROL_RETRY, Interrupt, now};
use crate::cluster::unreadable;
use crate::queue::{Priority, in_turn};
use crate::shard::{STATUS_WRITE, Shard};

pub(super) struct Record {
    pub(super) header: AppHeader,
    /// Less than a third of the size of `parsed`, which an idle application does without.
    json: Box<[u8]>,
    parsed: OnceLock<Box<Application>>,
}

impl Record {
    pub(super) fn parse(json: &[u8]) -> Result<Self, Error> {
        let header = AppHeader::parse(json).map_err(unreadable)?;
        let json = without_managed_fields(json).map_err(unreadable)?;
        let parsed = Box::new(Application::parse(&json).map_err(unreadable)?).into();
        Ok(Self { header, json, parsed })
    }

    pub(super) fn app(&self) -> &Application {
        self.parsed.get_or_init(|| Box::new(Application::parse(&self.json).expect("it has been parsed before")))
    }

    /// Frees what [`Self::app`] can make again.
    pub(super) fn shrink(&mut self) {
        self.parsed.take();
    }

    /// The watch may lag behind the last owner. A status write would find that out, but a resumed sync would not.
    pub(super) async fn first(shard: &Shard, key: &AppKey, uid: &str, object: Option<AppObject>) -> Self {
        let is_at_rest = |record: &Self| {
            let app = record.app();
            app.operation.is_none()
                && app.metadata.deletion_timestamp.is_none()
                && super::lifecycle::running(app).is_none()
        };
        if let Some(record) = object.and_then(|object| Self::parse(&object.raw).ok()).filter(is_at_rest) {
            return record;
        }
        let mut backoff = CONTROL_RETRY;
        loop {
            match Self::read(shard, key, uid, Priority::Change).await {
                Ok(record) => return record,
                Err(_) => backoff.wait().await,
            }
        }
    }

    /// Never completes for an Application that is gone: the roster is about to end its task.
    pub(super) async fn read(shard: &Shard, key: &AppKey, uid: &str, priority: Priority) -> Result<Self, Error> {
        let resource = application_resource();
        let json =
            in_turn(&shard.requests, None, priority, shard.control.get(&resource, Some(&key.namespace), &key.name));
        match json.await?.map(|json| Self::parse(&json)).transpose()? {
            Some(record) if record.header.uid == uid => Ok(record),
            _ => pending().await,
        }
    }
}

impl App {
    pub(super) async fn reload(&mut self) -> Result<(), Interrupt> {
        let AppHeader { key, uid, .. } = &self.record.header;
        let record = Record::read(&self.shard, key, uid, Priority::Urgent).await;
        self.adopt(record.map_err(Interrupt::Control)?);
        Ok(())
    }

    /// Writes what differs from the record, if anything does, on condition that nobody else has written since.
    pub(super) async fn save(&mut self, app: &mut Application) -> Result<(), Interrupt> {
        status::fit(&mut app.status);
        let stored = self.record.app();
        // Argo CD's CLI and notifications wait until `reconciledAt` has caught up with an operation.
        let finished_at = app.status.operation_state.as_ref().and_then(|state| state.finished_at);
        if app == stored && app.status.reconciled_at >= finished_at {
            self.series.show(app, &self.cluster_key);
            return Ok(());
        }
        let (shard, is_bookkeeping) = (self.shard.clone(), self.is_bookkeeping(app));
        let (gate, priority) = match is_bookkeeping {
            true => (&shard.bookkeeping, Priority::Bookkeeping),
            false => (&shard.status_writes.all, self.priority(stored).min(Priority::Change)),
        };
        // Another pass would have to meet the trouble again, which may take a timeout.
        if !self.with_cluster.has_trouble() && !self.with_sources.has_trouble() {
            avoid_long_line(gate, priority)?;
        }
        // After a failure it has a slower line, and must not keep a turn here while it waits there.
        let _paced = match is_bookkeeping && !self.last_write_failed {
            true => tokio::select! {
                biased;
                pass = gate.enter(priority) => Some(pass),
                () = self.news() => return Err(Interrupt::Again),
            },
            false => None,
        };
        app.status.reconciled_at = Some(now()).max(finished_at);
        app.status.controller_namespace.clone_from(&self.config.namespace);
        self.store(app, priority).await
    }

    /// As [`Self::save`], but with no claim to have compared.
    pub(super) async fn store(&mut self, app: &mut Application, priority: Priority) -> Result<(), Interrupt> {
        let Some(patch) = status::patch(self.record.app(), app).map(|patch| patch.to_string()) else { return Ok(()) };
        let (shard, is_away) = (self.shard.clone(), self.is_away());
        let (resource, key) = (application_resource(), &self.record.header.key);
        let turn = shard.status_writes.turn(priority, self.last_write_failed).await;
        let write =
            self.pen.write(shard.control.json_patch(&resource, Some(&key.namespace), &key.name, patch, STATUS_WRITE));
        let answer = write.await?;
        drop(turn);
        self.last_write_failed = answer.as_ref().is_err_and(|error| error.kind() != ErrorKind::Conflict);
        let written = match answer {
            Ok(json) => Record::parse(&json).map_err(Interrupt::Control)?,
            Err(error) => return Err(Box::pin(self.explain(error)).await),
        };
        let old = std::mem::replace(&mut self.record, written);
        app.clone_from(self.record.app());
        let was_away = std::mem::replace(&mut self.shows_outage, is_away);
        self.announce(old.app(), was_away || is_away);
        Ok(())
    }

    /// A patch that no longer fits the object is refused as invalid, before its precondition is looked at.
    async fn explain(&mut self, error: Error) -> Interrupt {
        let version = self.record.header.resource_version.clone();
        match error.kind() {
            ErrorKind::Conflict | ErrorKind::NotFound => Interrupt::Stale,
            ErrorKind::Invalid if self.reload().await.is_ok() && self.record.header.resource_version != version => {
                self.last_write_failed = false;
                Interrupt::Again
            }
            _ => Interrupt::Control(error),
        }
    }

    fn is_away(&self) -> bool {
        self.with_cluster.has_told_of_outage() || self.with_sources.has_told_of_outage()
    }

    /// The report of an outage, or a new revision and nothing else.
    fn is_bookkeeping(&self, app: &Application) -> bool {
        let stored = self.record.app();
        if self.priority(stored) == Priority::Urgent || app.operation.is_some() || !status::is_about_spec(stored) {
            return false;
        }
        let (old, new) = (&stored.status, &app.status);
        self.is_away()
            || (old.sync_code(), &old.resources, &old.conditions) == (new.sync_code(), &new.resources, &new.conditions)
    }
}

/// They are half of the object.
fn without_managed_fields(json: &[u8]) -> serde_json::Result<Box<[u8]>> {
    type Fields<'a> = BTreeMap<String, &'a RawValue>;
    let mut object: Fields = serde_json::from_slice(json)?;
    let mut metadata: Fields = serde_json::from_str(object.get("metadata").map_or("{}", |raw| raw.get()))?;
    metadata.remove("managedFields");
    let metadata = to_raw_value(&metadata)?;
    object.insert("metadata".to_owned(), &metadata);
    // A copy, since a buffer that is cut to size keeps its place among larger ones.
    Ok(serde_json::to_vec(&object)?.as_slice().into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shrunk_record_gives_the_same_application() {
        let metadata =
            json!({"name": "web", "labels": {"managedFields": "é\""}, "managedFields": [{"manager": "kubectl"}]});
        for object in [
            json!({"metadata": metadata, "spec": {"project": "shop", "new": 1.5}, "operation": {"sync": {}}}),
            json!({"metadata": metadata, "spec": {"project": 7}, "status": null}),
        ] {
            let json = object.to_string();
            let mut record = Record::parse(json.as_bytes()).unwrap();
            record.shrink();
            assert!(record.parsed.get().is_none() && !String::from_utf8_lossy(&record.json).contains("kubectl"));
            assert_eq!(*record.app(), Application::parse(json.as_bytes()).unwrap());
        }
    }
}
