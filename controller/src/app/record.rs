//! The Application as the control cluster has it, and the one way to change it.

use std::future::pending;

use argosy_engine::status;
use argosy_kubernetes::control::{AppHeader, AppObject, application_resource};
use argosy_kubernetes::{Error, ErrorKind};
use argosy_model::application::{AppKey, Application};

use super::{App, CONTROL_RETRY, Interrupt, now};
use crate::cluster::unreadable;
use crate::queue::{Priority, in_turn};
use crate::shard::{STATUS_WRITE, Shard};

pub(super) struct Record {
    pub(super) header: AppHeader,
    pub(super) app: Application,
}

impl Record {
    pub(super) fn parse(json: &[u8]) -> Result<Self, Error> {
        let app = Application::parse(json).map_err(unreadable)?;
        // A record lives long, and the lists of a copy have no spare room.
        Ok(Self { header: AppHeader::parse(json).map_err(unreadable)?, app: app.clone() })
    }

    /// The watch may lag behind the last owner. A status write would find that out, but a resumed sync would not.
    pub(super) async fn first(shard: &Shard, key: &AppKey, uid: &str, object: Option<AppObject>) -> Self {
        let is_at_rest = |Self { app, .. }: &Self| {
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
        let stored = &self.record.app;
        // Argo CD's CLI and notifications wait until `reconciledAt` has caught up with an operation.
        let finished_at = app.status.operation_state.as_ref().and_then(|state| state.finished_at);
        if app == stored && app.status.reconciled_at >= finished_at {
            self.series.show(app, &self.cluster_key);
            return Ok(());
        }
        let (shard, is_bookkeeping) = (self.shard.clone(), self.is_bookkeeping(app));
        let _paced = match is_bookkeeping {
            true => tokio::select! {
                biased;
                permit = shard.bookkeeping.acquire() => permit.ok(),
                () = self.inbox.filled() => return Err(Interrupt::Again),
            },
            false => None,
        };
        app.status.reconciled_at = Some(now()).max(finished_at);
        app.status.controller_namespace.clone_from(&self.config.namespace);
        self.store(app, if is_bookkeeping { Priority::Bookkeeping } else { self.priority(stored) }).await
    }

    /// As [`Self::save`], but with no claim to have compared.
    pub(super) async fn store(&mut self, app: &mut Application, priority: Priority) -> Result<(), Interrupt> {
        let Some(patch) = status::patch(&self.record.app, app) else { return Ok(()) };
        let (shard, is_away) = (self.shard.clone(), self.is_away());
        let (resource, key) = (application_resource(), &self.record.header.key);
        let write = self.pen.write(shard.control.json_patch(
            &resource,
            Some(&key.namespace),
            &key.name,
            patch.to_string(),
            STATUS_WRITE,
        ));
        let written = match in_turn(&shard.requests, Some(&shard.status_writes), priority, write).await? {
            Ok(json) => Record::parse(&json).map_err(Interrupt::Control)?,
            Err(error) => return Err(Box::pin(self.explain(error)).await),
        };
        let old = std::mem::replace(&mut self.record, written).app;
        app.clone_from(&self.record.app);
        let was_away = std::mem::replace(&mut self.shows_outage, is_away);
        self.announce(&old, was_away || is_away);
        Ok(())
    }

    /// A patch that no longer fits the object is refused as invalid, before its precondition is looked at.
    async fn explain(&mut self, error: Error) -> Interrupt {
        let version = self.record.header.resource_version.clone();
        match error.kind() {
            ErrorKind::Conflict | ErrorKind::NotFound => Interrupt::Stale,
            ErrorKind::Invalid if self.reload().await.is_ok() && self.record.header.resource_version != version => {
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
        let stored = &self.record.app;
        if self.priority(stored) == Priority::Urgent || app.operation.is_some() || !status::is_about_spec(stored) {
            return false;
        }
        let (old, new) = (&stored.status, &app.status);
        self.is_away()
            || (old.sync_code(), &old.resources, &old.conditions) == (new.sync_code(), &new.resources, &new.conditions)
    }
}
