//! Why an application could not be compared, or would not be synced.

use argosy_engine::sync::lifecycle;
use argosy_model::application::Application;
use argosy_model::status::SyncCode;
use jiff::Timestamp;

use super::findings::{Found, Topic};
use crate::app::scene::Scene;
use crate::trouble::Trouble;

pub(super) fn in_progress(app: &Application) -> Option<Found> {
    if app.metadata.deletion_timestamp.is_some() {
        let message = "The Application is being deleted. Argosy would go on with that, as its finalizers ask";
        Some(Topic::Write.found(message, "Let Argo CD finish the deletion first."))
    } else if app.operation.is_some() || lifecycle::running(app).is_some() {
        let message = "A sync is requested or running. Argosy would carry it out";
        Some(Topic::Write.found(message, "Wait for its end, or run `argocd app terminate-op`, and check again."))
    } else {
        None
    }
}

pub(super) fn refused(app: &Application, reason: String) -> Found {
    let advice = match app.spec.source_hydrator {
        Some(_) => "Hydrate in CI and point spec.source at the result, or leave the cluster with Argo CD.",
        None => "Change the spec, the project or the cluster's Secret as the reason says.",
    };
    unless_broken(app, Topic::Unsupported.found("Argosy would refuse the Application", advice)).detail(reason)
}

pub(super) fn cluster_unreadable(trouble: Trouble) -> Found {
    let advice = "Run this where the cluster can be reached, with the right to list what the application deploys.";
    Topic::CannotTell.found("The cluster cannot be read", advice).detail(trouble.problem.message)
}

pub(super) fn render_failed(app: &Application, trouble: Trouble) -> Found {
    let found = if trouble.away_since.is_some() {
        Topic::CannotTell.found("The repository cannot be reached", "Run this where it can be, or give --repo-server.")
    } else if uses_a_plugin(app) {
        Topic::Unsupported.found("The application's plugin is missing, or fails", PLUGIN_ADVICE)
    } else {
        let advice = "Mend what the message names. Use Argo CD's versions of Helm and Kustomize, here and in Argosy.";
        Topic::Disagreement.found("Argosy cannot render the application", advice)
    };
    unless_broken(app, found).detail(trouble.problem.message)
}

pub(super) const PLUGIN_ADVICE: &str = "Give Argosy's repo-server the plugin, as a sidecar or in --plugin-dir. To \
    check it, give this command --repo-server, --plugin-socket-dir or --plugin-dir.";

fn uses_a_plugin(app: &Application) -> bool {
    let mut types = app.status.source_types.iter().chain([&app.status.source_type]);
    app.spec.all_sources().iter().any(|source| source.plugin.is_some()) || types.any(|name| name == "Plugin")
}

/// What does not work under Argo CD either stands in nobody's way.
fn unless_broken(app: &Application, found: Found) -> Found {
    let is_error = |kind: &str| matches!(kind, "ComparisonError" | "InvalidSpecError");
    if app.status.sync_code() == SyncCode::Unknown && app.status.conditions.iter().any(|it| is_error(&it.kind)) {
        Topic::Note.found("Neither Argo CD nor Argosy can compare the application", "Mend it, or delete it.")
    } else {
        found
    }
}

pub(super) fn to_syncing(scene: &Scene, app: &Application) -> Vec<Found> {
    let reasons = [scene.obstacle(app), scene.windows(app, Timestamp::now()).err(), scene.client(app).err()];
    let advice = "Change the project or the setting that the reason names, or leave the cluster with Argo CD.";
    let found = Topic::Unsupported.found("Argosy would compare the application, but never sync it", advice);
    found.details(reasons.into_iter().flatten()).if_detailed().into_iter().collect()
}
