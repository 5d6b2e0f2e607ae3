//! Shows an application to those who look at it, between its passes.

use std::time::Duration;

use argosy_engine::changes::Subject;
use argosy_engine::comparison::{compare, namespace_metadata_changed};
use argosy_engine::problem::ProblemKind;
use argosy_engine::status;
use argosy_model::application::{Application, REFRESH_ANNOTATION};
use argosy_model::status::SyncCode;
use serde_json::json;

use super::App;
use super::scene::{Scene, locate};
use crate::inspection::Sight;

/// The longest that the end of a requested refresh waits for Argo CD's Redis to be fed.
const PUBLISHING: Duration = Duration::from_secs(10);
const PUBLISHING_BEFORE_A_SYNC: Duration = Duration::from_secs(1);

impl App {
    /// Does nothing unless someone is looking.
    pub(super) fn show(&self) {
        self.frame.show(&self.shard, &self.pen, || self.sight(self.record.app()));
    }

    /// Argo CD's API server asks for a refresh when Redis lacks something, and looks again as soon as the annotation is gone.
    pub(super) async fn show_if_requested(&mut self, app: &Application, is_sync_waiting: bool) {
        if self.record.app().annotation(REFRESH_ANNOTATION).is_some() {
            let published = self.frame.publish(&self.shard, &self.pen, || self.sight(app));
            let limit = if is_sync_waiting { PUBLISHING_BEFORE_A_SYNC } else { PUBLISHING };
            let _ = tokio::time::timeout(limit, published).await;
        }
    }

    fn sight(&self, app: &Application) -> Result<Sight, String> {
        // The manifests are not kept current, and the entries in Redis are the other controller's to write.
        if self.rival.pause_left().is_some() {
            return Err("it is paused, because Argo CD's controller writes to it too".to_owned());
        }
        let doubt = doubt(app);
        let unseen = |reason: String| doubt.clone().unwrap_or(reason);
        let view = self.view.as_ref().ok_or_else(|| unseen("it has not been compared yet".to_owned()))?;
        let (project, registration) = locate(&self.config, app)?;
        let instance = app.key().instance_name(&self.config.namespace);
        let scene =
            Scene { config: self.config.clone(), project, registration, cluster: view.cluster.clone(), instance };
        let desired = self.target.placed().filter(|_| doubt.is_none()).unwrap_or_default();
        let (mut observation, glance) = view.glance(&desired, |key| scene.permits(key).is_ok()).map_err(unseen)?;
        let mut comparison = compare(app, &observation);
        if doubt.is_some() {
            comparison.doubt();
        }
        let subjects = comparison.resources.into_iter().filter_map(|status| {
            let object = observation.objects.remove(&status.key())?;
            Some(Subject { status, object })
        });
        let synced = app.status.operation_state.as_ref().and_then(|state| state.sync_result.as_ref());
        let namespace_metadata = synced.filter(|_| namespace_metadata_changed(app)).map(|synced| {
            [&synced.managed_namespace_metadata, &app.spec.sync_policy.managed_namespace_metadata]
                .map(|metadata| json!({"metadata": metadata.clone().unwrap_or_default()}))
        });
        Ok(Sight {
            revisions: app.status.sync.iter().flat_map(|sync| sync.all_revisions()).cloned().collect(),
            subjects: subjects.collect(),
            client: scene.client(app),
            namespace: app.spec.destination.namespace.clone(),
            settings: scene.config.settings.clone(),
            project: scene.project,
            registration: scene.registration,
            doubt,
            namespace_metadata,
            desired,
            glance,
        })
    }
}

/// Why nothing can be said of how the cluster stands to git.
fn doubt(app: &Application) -> Option<String> {
    if app.metadata.deletion_timestamp.is_some() {
        return Some("it is being deleted".to_owned());
    }
    let kinds = [ProblemKind::InvalidSpecError, ProblemKind::ComparisonError];
    let problem = kinds.into_iter().flat_map(|kind| status::reported(&app.status, kind)).next();
    (app.status.sync_code() == SyncCode::Unknown)
        .then(|| problem.map_or_else(|| "it has not been compared yet".to_owned(), |problem| problem.message))
}
