//! An application's sync status and health, from those of its objects.

use argosy_model::application::Application;
use argosy_model::resource::ResourceKey;
use argosy_model::status::{Health, HealthCode, ResourceStatus, Summary, SyncCode};

use crate::diff::Verdict;
use crate::directives::Role;
use crate::live::{Object, Observation};
use crate::options::Options;
use crate::problem::{Problem, ProblemKind, clipped};
use crate::summary;

#[derive(Debug)]
pub struct Comparison {
    pub sync: SyncCode,
    pub health: HealthCode,
    pub resources: Vec<ResourceStatus>,
    pub summary: Summary,
    pub problems: Vec<Problem>,
}

pub fn compare(app: &Application, observation: &Observation) -> Comparison {
    let defaults = Options::of(&app.spec.sync_policy.sync_options);
    let mut sync = if namespace_metadata_changed(app) { SyncCode::OutOfSync } else { SyncCode::Synced };
    let (mut resources, mut problems) = (Vec::new(), Vec::new());
    for (key, object) in &observation.objects {
        let Some(mut resource) = describe(key, object, observation, defaults) else { continue };
        if resource.requires_pruning && is_managed_namespace(app, key) {
            (resource.status, resource.requires_pruning) = (Some(SyncCode::Synced), false);
        }
        let tolerated = resource.requires_pruning && object.live.iter().any(|live| live.directives.ignore_extraneous);
        if resource.status.is_some_and(|status| status != SyncCode::Synced) && !tolerated {
            sync = SyncCode::OutOfSync;
        }
        if let Some(rival) = observation.rival(key, object) {
            let message = format!("{key} is part of applications {} and {}", app.key(), rival.replace('_', "/"));
            problems.push(ProblemKind::SharedResourceWarning.because(message));
        }
        if let Some(Verdict::Error(cause)) = object.live.as_ref().map(|live| &live.verdict) {
            problems.push(ProblemKind::ComparisonError.because(format!("Cannot compare {key}: {cause}")));
        }
        resources.push(resource);
    }
    let live = observation.objects.values().filter_map(|object| object.live.as_ref());
    let summary = summary::of_application(app, live.map(|live| &live.summary));
    let mut comparison =
        Comparison { sync, health: health(app, observation, &resources), resources, summary, problems };
    if comparison.problems.iter().any(|problem| problem.kind == ProblemKind::ComparisonError) {
        comparison.doubt();
    }
    comparison
}

impl Comparison {
    /// Keeps what the cluster shows, and withdraws every statement about git.
    pub fn doubt(&mut self) {
        self.sync = SyncCode::Unknown;
        for resource in &mut self.resources {
            resource.status = resource.status.and(Some(SyncCode::Unknown));
            resource.requires_pruning = false;
        }
    }
}

pub fn namespace_metadata_changed(app: &Application) -> bool {
    let wanted = &app.spec.sync_policy.managed_namespace_metadata;
    let last = app.status.operation_state.as_ref().and_then(|state| state.sync_result.as_ref());
    wanted.is_some() && last.is_some_and(|result| result.managed_namespace_metadata != *wanted)
}

/// Whether `managedNamespaceMetadata` stands in for a manifest of this object.
pub(crate) fn is_managed_namespace(app: &Application, key: &ResourceKey) -> bool {
    let spec = &app.spec;
    key.is_namespace()
        && spec.sync_policy.managed_namespace_metadata.is_some()
        && key.name == spec.destination.namespace
}

/// `None` for what is not listed: hooks that do not exist, and objects that only look like ours.
fn describe(
    key: &ResourceKey,
    object: &Object,
    observation: &Observation,
    defaults: Options,
) -> Option<ResourceStatus> {
    let (manifest, live) = (object.manifest.as_deref(), object.live.as_deref());
    let directives = manifest.map(|manifest| &manifest.directives).or(live.map(|live| &live.directives))?;
    let hook = directives.hook().is_some();
    if (hook || manifest.is_none()) && !live.is_some_and(|live| observation.is_ours(live)) {
        return None;
    }
    let requires_pruning = observation.is_extraneous(object);
    let forbidden = manifest.is_some_and(|manifest| manifest.forbidden.is_some());
    let status = match (&directives.role, live) {
        _ if requires_pruning => Some(SyncCode::OutOfSync),
        (Role::Hook(_) | Role::Skipped, _) => None,
        _ if forbidden => Some(SyncCode::Unknown),
        (_, Some(live)) if live.verdict == Verdict::Same && !live.terminating => Some(SyncCode::Synced),
        _ => Some(SyncCode::OutOfSync),
    };
    let health = match live {
        _ if status.is_none() || forbidden => None,
        Some(live) if live.directives.ignore_health => None,
        Some(live) => live.health.as_ref().map(|health| Health { message: clipped(&health.message, 1024), ..*health }),
        None => Some(Health { status: HealthCode::Missing, message: String::new() }),
    };
    Some(ResourceStatus {
        group: key.group.clone(),
        version: object.version.clone(),
        kind: key.kind.clone(),
        namespace: key.namespace.clone(),
        name: key.name.clone(),
        status,
        health,
        hook,
        requires_pruning,
        requires_deletion_confirmation: directives.options.or(defaults).needs_confirmation()
            || live.is_some_and(|live| live.directives.options.needs_confirmation()),
        sync_wave: directives.wave,
        unknown: Default::default(),
    })
}

pub(crate) fn is_application(key: &ResourceKey) -> bool {
    key.is("argoproj.io", "Application")
}

pub(crate) fn is_itself(app: &Application, key: &ResourceKey, uid: &str) -> bool {
    is_application(key) && uid == app.metadata.uid
}

/// The worst health of what exists. What is missing shows in the sync status, unless everything is.
fn health(app: &Application, observation: &Observation, resources: &[ResourceStatus]) -> HealthCode {
    let compared: Vec<_> = resources.iter().filter(|resource| resource.status.is_some()).collect();
    let existing = compared.iter().filter_map(|resource| {
        let key = resource.key();
        let live = observation.live(&key)?;
        let code = resource.health.as_ref().map_or(HealthCode::Healthy, |health| health.status);
        let no_word = is_application(&key) && matches!(code, HealthCode::Missing | HealthCode::Unknown);
        Some(if no_word || is_itself(app, &key, &live.uid) { HealthCode::Healthy } else { code })
    });
    existing.max().unwrap_or(if compared.is_empty() { HealthCode::Healthy } else { HealthCode::Missing })
}
