//! Tells of what a write has changed: in metrics, the log and Events.

use argosy_engine::problem::ProblemKind;
use argosy_engine::status;
use argosy_model::application::Application;
use argosy_model::operation::OperationState;
use argosy_model::status::SyncCode;

use super::App;
use super::scene::Scene;
use crate::events::{Event, Subject};
use crate::metrics::public_url;

const API_VERSION: &str = "argoproj.io/v1alpha1";

impl App {
    /// `in_outage` if the write reports an outage or its end, which concerns many applications and is told once.
    pub(super) fn announce(&mut self, old: &Application, in_outage: bool) {
        let app = self.record.app();
        self.series.show(app, &self.cluster_key);
        if let Some(state) = ended(old, app) {
            self.series.count_sync(app, &self.cluster_key);
            tracing::info!(phase = ?state.phase, revisions = revisions(state), outcome = state.message, "sync ended");
        }
        if let Some(condition) =
            app.status.conditions.iter().find(|each| !in_outage && !old.status.conditions.contains(each))
        {
            tracing::warn!(kind = condition.kind, "{}", condition.message);
        }
        if let Some(event) = event(old, app, in_outage) {
            let (namespace, name, uid) =
                (app.metadata.namespace.clone(), app.metadata.name.clone(), app.metadata.uid.clone());
            let subject = Subject { api_version: API_VERSION, kind: "Application", namespace, name, uid };
            self.shard.events.emit(subject, event, &mut self.event_allowance, &self.pen);
        }
    }

    /// On the cluster's Secret, or else on the project.
    pub(super) fn announce_outage(&self, scene: &Scene, app: &Application) {
        let on = |api_version, kind, name: &str| Subject {
            api_version,
            kind,
            namespace: scene.config.namespace.clone(),
            name: name.to_owned(),
            uid: String::new(),
        };
        let project = on(API_VERSION, "AppProject", &scene.project.name);
        let (subject, what) = if self.with_cluster.has_told_of_outage() {
            let secret = Some(&scene.registration.secret_name).filter(|name| !name.is_empty());
            (
                secret.map_or(project, |name| on("v1", "Secret", name)),
                format!("The cluster {}", public_url(&self.cluster_key)),
            )
        } else if self.with_sources.has_told_of_outage() {
            let urls = app.spec.all_sources().iter().map(|source| public_url(&source.repo_url));
            let urls: Vec<_> = urls.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
            (project, format!("The repository {}, or every repo-server,", urls.join(" or ")))
        } else {
            return;
        };
        self.shard.events.note_outage(
            subject,
            format!("{what} does not answer. The conditions of its applications say more"),
            &self.pen,
        );
    }
}

fn ended<'a>(old: &Application, new: &'a Application) -> Option<&'a OperationState> {
    new.status
        .operation_state
        .as_ref()
        .filter(|state| state.phase.is_finished() && Some(*state) != old.status.operation_state.as_ref())
}

fn revisions(state: &OperationState) -> String {
    state.sync_result.as_ref().map(|result| result.all_revisions().join(", ")).unwrap_or_default()
}

/// At most one for a write, with Argo CD's reasons.
fn event(old: &Application, new: &Application, in_outage: bool) -> Option<Event> {
    let (before, after) = (&old.status, &new.status);
    let arisen = |kind| {
        let [was, is] = [before, after].map(|status| status::reported(status, kind).next());
        is.filter(|problem| was.as_ref() != Some(problem))
    };
    if let Some(problem) = arisen(ProblemKind::CompetingControllerWarning) {
        return Some(Event { reason: "StatusRefreshed", is_warning: true, message: problem.message });
    }
    if let Some(state) = ended(old, new) {
        let is_partial = state.operation.sync.as_ref().is_some_and(|sync| !sync.resources.is_empty());
        let what = if is_partial { "Partial sync operation" } else { "Sync operation" };
        let target = Some(revisions(state))
            .filter(|text| !text.is_empty())
            .map(|text| format!(" to {text}"))
            .unwrap_or_default();
        let is_warning = state.phase.is_failure();
        let outcome = if is_warning { format!("failed: {}", state.message) } else { "succeeded".to_owned() };
        return Some(Event { reason: "OperationCompleted", is_warning, message: format!("{what}{target} {outcome}") });
    }
    if let Some(state) = after.operation_state.as_ref().filter(|state| !state.phase.is_finished()) {
        // Whoever asks for a sync by hand has said so already, and the end of a self-heal tells all.
        let is_heal = state.operation.sync.as_ref().is_some_and(|sync| sync.auto_heal_attempts_count > 0);
        let message = format!("Initiated automated sync to '{}'", revisions(state));
        return (old.operation.is_none() && new.operation.is_some() && !is_heal).then_some(Event {
            reason: "OperationStarted",
            is_warning: false,
            message,
        });
    }
    if in_outage {
        return None;
    }
    if let Some(problem) = arisen(ProblemKind::DeletionError) {
        let message = format!("Unable to delete application resources: {}", problem.message);
        return Some(Event { reason: "StatusRefreshed", is_warning: true, message });
    }
    let will_heal =
        after.sync_code() == SyncCode::OutOfSync && new.spec.automated().is_some_and(|policy| policy.self_heal);
    let mut changes = Vec::new();
    if before.sync_code() != after.sync_code() && !will_heal {
        changes.push(format!("Updated sync status: {:?} -> {:?}", before.sync_code(), after.sync_code()));
    }
    if before.health_code() != after.health_code() {
        changes.push(format!("Updated health status: {:?} -> {:?}", before.health_code(), after.health_code()));
    }
    (!changes.is_empty()).then(|| Event { reason: "ResourceUpdated", is_warning: false, message: changes.join("; ") })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn app(sync: &str, phase: Option<&str>) -> Application {
        let operation = json!({"sync": {}, "initiatedBy": {"automated": true}});
        let state = phase.map(|phase| json!({"phase": phase, "operation": operation, "startedAt": "2026-01-01T00:00:00Z", "syncResult": {"revision": "abc"}}));
        let operation = if phase == Some("Running") { operation } else { Value::Null };
        let status = json!({"sync": {"status": sync}, "operationState": state});
        Application::from_value(json!({"metadata": {}, "operation": operation, "status": status})).unwrap()
    }

    #[test]
    fn a_write_makes_at_most_one_event() {
        let (running, done) = (Some("Running"), Some("Succeeded"));
        for (old, new, in_outage, expected) in [
            (app("Unknown", None), app("OutOfSync", running), false, Some("Initiated automated sync to 'abc'")),
            (app("OutOfSync", running), app("Synced", running), false, None),
            (app("OutOfSync", running), app("Synced", done), false, Some("Sync operation to abc succeeded")),
            (app("Synced", done), app("OutOfSync", done), false, Some("Updated sync status: Synced -> OutOfSync")),
            (app("Synced", done), app("Unknown", done), true, None),
            (app("Synced", done), app("Synced", done), false, None),
        ] {
            assert_eq!(event(&old, &new, in_outage).map(|event| event.message).as_deref(), expected);
        }
    }
}
