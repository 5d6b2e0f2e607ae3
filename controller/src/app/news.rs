//! Turns what arrives into causes for a pass, and drops the rest.

use std::future::pending;
use std::sync::Arc;

use argosy_engine::{status, summary};
use argosy_kubernetes::control::Config;
use argosy_model::application::{Application, REFRESH_ANNOTATION};
use tokio::time::{Instant, sleep_until};

use super::record::Record;
use super::{App, Interrupt, rival};
use crate::cluster::version_of;
use crate::inbox::Cause;

const DELETION_APPROVED: &str = "argocd.argoproj.io/deletion-approved";

impl App {
    pub(super) async fn await_cause(&mut self) {
        loop {
            self.gather();
            let now = Instant::now();
            if self.due.is_some_and(|due| due <= now) {
                return Cause::Timer.join(&mut self.causes);
            }
            let held_until = match self.causes.as_slice() {
                [] => None,
                causes if self.inbox.is_attentive() => self.damper.hold_in_sync(causes, now),
                causes => self.damper.hold(causes, now),
            };
            if held_until.is_none() && !self.causes.is_empty() {
                return;
            }
            self.record.shrink();
            tokio::select! {
                () = self.inbox.filled() => {}
                Ok(()) = self.configs.changed() => {}
                () = self.frame.knocked() => self.show(),
                () = alarm(held_until.into_iter().chain(self.due).min()) => {}
            }
        }
    }

    /// Waits for something in the inbox, or for a change to the configuration that matters to this application.
    pub(super) async fn news(&mut self) {
        loop {
            tokio::select! {
                () = self.inbox.filled() => return,
                Ok(()) = self.configs.changed() => if self.notice_config() { return },
            }
        }
    }

    pub(super) fn gather(&mut self) {
        self.inbox.take_causes().into_iter().for_each(|cause| cause.join(&mut self.causes));
        let _ = self.check_input();
    }

    /// Interrupts if the Application or its configuration has changed, so that a long sync never acts on old orders.
    pub(super) fn check_input(&mut self) -> Result<(), Interrupt> {
        let known = version_of(&self.record.header.resource_version);
        // Anything else is a write of ours coming back, or older than one.
        let object = self.inbox.take_application().filter(|object| version_of(&object.header.resource_version) > known);
        let record = object.and_then(|object| Record::parse(&object.raw).ok());
        let replaced = record.map(|record| self.adopt(record)).is_some();
        if self.notice_config() || replaced { Err(Interrupt::Again) } else { Ok(()) }
    }

    /// Takes in what someone else has written.
    pub(super) fn adopt(&mut self, record: Record) {
        differences(self.record.app(), record.app()).for_each(|cause| cause.join(&mut self.causes));
        if record.header.executor != self.record.header.executor {
            Cause::Operation.join(&mut self.causes);
        }
        if rival::was_at_work(&self.record, &record) {
            self.rival.note_write(&self.config.settings);
            Cause::Rival.join(&mut self.causes);
        }
        self.record = record;
        self.series.show(self.record.app(), &self.cluster_key);
    }

    fn notice_config(&mut self) -> bool {
        let new = self.configs.borrow_and_update().clone();
        let old = std::mem::replace(&mut self.config, new.clone());
        if Arc::ptr_eq(&old, &new) {
            return false;
        }
        let header = &self.record.header;
        // New credentials can mend an error, and change no render that has worked.
        let minds_repositories = || {
            let app = self.record.app();
            let is_scoped = |config: &Config, url| config.repositories.is_scoped_to(url, &header.project);
            !app.status.conditions.is_empty()
                || app.operation.is_some()
                || app
                    .spec
                    .all_sources()
                    .iter()
                    .any(|it| is_scoped(&old, &it.repo_url) != is_scoped(&new, &it.repo_url))
        };
        let matters = !Arc::ptr_eq(&old.settings, &new.settings)
            || !Arc::ptr_eq(&old.repositories, &new.repositories) && minds_repositories()
            || old.project(&header.project) != new.project(&header.project)
            || old.clusters.resolve(&header.destination) != new.clusters.resolve(&header.destination);
        let [before, after] =
            [&old, &new].map(|config| config.clusters.resolve(&header.destination).map(|cluster| &cluster.connection));
        if matters {
            if before == after { Cause::Settings } else { Cause::Connection }.join(&mut self.causes);
        }
        matters
    }
}

pub(super) async fn alarm(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}

fn differences(old: &Application, new: &Application) -> impl Iterator<Item = Cause> + use<> {
    let annotated = |name| new.annotation(name).is_some() && old.annotation(name) != new.annotation(name);
    let deleted = new.metadata.deletion_timestamp.is_some()
        && (old.metadata.deletion_timestamp.is_none() || old.metadata.finalizers != new.metadata.finalizers);
    let operated = (&old.operation, &old.status.operation_state) != (&new.operation, &new.status.operation_state);
    let changes = [
        (
            old.spec != new.spec
                || old.malformed != new.malformed
                || old.metadata.finalizers != new.metadata.finalizers
                || summary::of_application(old, []) != summary::of_application(new, []),
            Cause::Spec,
        ),
        (annotated(REFRESH_ANNOTATION), Cause::Requested),
        (operated || annotated(DELETION_APPROVED), Cause::Operation),
        (deleted, Cause::Deletion),
        // What else others write there stays until the next pass, or we might fight over it.
        (status::is_about_spec(old) && new.status.sync.is_none(), Cause::Status),
    ];
    changes.into_iter().filter_map(|(changed, cause)| changed.then_some(cause))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_a_meaningful_change_is_a_cause() {
        let app = |metadata: Value, plugin: Value| {
            let spec = json!({"source": {"repoURL": "u", "plugin": plugin}});
            Application::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
        };
        let old = app(json!({}), json!({}));
        for (metadata, plugin, expected) in [
            (json!({"labels": {"a": "b"}, "annotations": {"notified": "yes"}}), json!({"env": []}), vec![]),
            (json!({}), json!({"name": "other"}), vec![Cause::Spec]),
            (json!({"annotations": {"link.argocd.argoproj.io/docs": "https://a"}}), json!({}), vec![Cause::Spec]),
            (json!({"annotations": {REFRESH_ANNOTATION: "hard"}}), json!({}), vec![Cause::Requested]),
            (json!({"deletionTimestamp": "2026-01-01T00:00:00Z"}), json!({}), vec![Cause::Deletion]),
        ] {
            assert_eq!(differences(&old, &app(metadata, plugin)).collect::<Vec<_>>(), expected);
        }
    }
}
