//! An application's count of orphans, which reaches its conditions with no refresh.

use std::sync::Arc;

use argosy_engine::desired::{Desired, reaches};
use argosy_engine::orphans::{self, Root};
use argosy_engine::problem::{Problem, ProblemKind};
use argosy_engine::status;
use argosy_model::application::Application;
use argosy_model::cluster::Cluster;
use argosy_model::project::Project;
use parking_lot::Mutex;

use super::scene::Scene;
use super::{App, Interrupt, now};
use crate::cluster::{Survey, Surveyor};
use crate::inbox::{Cause, Inbox};
use crate::shard::Shard;

pub(super) struct Orphans {
    counter: Arc<Counter>,
    survey: Arc<Survey>,
}

struct Counter {
    namespace: String,
    project: Arc<Project>,
    registration: Arc<Cluster>,
    desired: Arc<Desired>,
    shard: Arc<Shard>,
    inbox: Arc<Inbox>,
    count: Mutex<Option<usize>>,
}

impl Surveyor for Counter {
    fn namespace(&self) -> &str {
        &self.namespace
    }

    fn report(&self, roots: &[Root]) {
        let exists = |instance: &str| self.shard.instances.lock().contains(instance);
        let count = orphans::count(roots, &self.project, &self.registration, &self.desired, exists);
        if self.count.lock().replace(count) != Some(count) {
            self.inbox.wake(Cause::Orphans);
        }
    }
}

impl App {
    /// Starts or ends the search, as the project asks. With no `desired`, it goes on as it was.
    pub(super) fn monitor_orphans(&mut self, scene: &Scene, app: &Application, desired: Option<&Arc<Desired>>) {
        let namespace = &app.spec.destination.namespace;
        if scene.project.spec.orphaned_resources.is_none()
            || namespace.is_empty()
            || !reaches(&scene.registration, namespace)
        {
            self.orphans = None;
            return;
        }
        let Some(desired) = desired else { return };
        let survey = scene.cluster.survey();
        if self.causes.contains(&Cause::Requested) {
            survey.hurry();
        }
        // Another project or cluster Secret also gives another `desired`.
        if self
            .orphans
            .as_ref()
            .is_some_and(|known| Arc::ptr_eq(&known.counter.desired, desired) && Arc::ptr_eq(&known.survey, &survey))
        {
            return;
        }
        let counter = Arc::new(Counter {
            namespace: namespace.clone(),
            project: scene.project.clone(),
            registration: scene.registration.clone(),
            desired: desired.clone(),
            shard: self.shard.clone(),
            inbox: self.inbox.clone(),
            count: Mutex::default(),
        });
        survey.add(&counter);
        self.orphans = Some(Orphans { counter, survey });
    }

    /// Until the first count, what the status says stands, so that a restart writes nothing.
    pub(super) fn orphan_warning(&mut self, app: &Application) -> Option<Problem> {
        let counter = self.orphans.as_ref().map(|orphans| &orphans.counter);
        let count = counter.and_then(|counter| *counter.count.lock());
        self.series.show_orphans(app, count);
        match count {
            Some(count) => orphans::warning(&counter?.project, count),
            None => counter.and_then(|_| status::reported(&app.status, ProblemKind::OrphanedResourceWarning).next()),
        }
    }

    pub(super) async fn report_orphans(&mut self) -> Result<(), Interrupt> {
        let mut app = self.record.app().clone();
        let warning = self.orphan_warning(&app);
        status::replace_conditions(&mut app.status, ProblemKind::OrphanedResourceWarning, warning, now());
        self.save(&mut app).await
    }
}
