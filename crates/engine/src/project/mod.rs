//! What a project lets its applications do.

mod destinations;
mod impersonation;
mod sources;
#[cfg(test)]
mod tests;
mod windows;

use argosy_model::application::Application;
use argosy_model::cluster::Cluster;
use argosy_model::glob::{self, NameList};
use argosy_model::project::{Project, ResourcePattern};
use argosy_model::repository::Repositories;
use argosy_model::resource::ResourceKey;
pub use impersonation::{impersonated_user, service_account};
pub use sources::permits_source;
pub use windows::{Windows, windows};

use crate::fields::items;

/// Whether the application may be in this project, with its sources and its destination. Gives every reason why not.
pub fn check(
    project: &Project,
    app: &Application,
    cluster: &Cluster,
    control_namespace: &str,
    repositories: &Repositories,
) -> Result<(), Vec<String>> {
    let mut verdicts = vec![permits_home(project, &app.metadata.namespace, control_namespace)];
    verdicts
        .extend(app.spec.all_sources().iter().map(|source| permits_source(project, &source.repo_url, repositories)));
    verdicts.push(destinations::permits(project, cluster, &app.spec.destination.namespace));
    let mut reasons: Vec<_> = verdicts.into_iter().filter_map(Result::err).collect();
    reasons.dedup();
    if reasons.is_empty() { Ok(()) } else { Err(reasons) }
}

/// Whether the project takes applications from this namespace.
pub fn permits_home(project: &Project, namespace: &str, control_namespace: &str) -> Result<(), String> {
    let lists = |pattern| NameList::new([pattern]).is_ok_and(|list| list.matches(namespace));
    if namespace.is_empty() || namespace == control_namespace || project.spec.source_namespaces.iter().any(lists) {
        return Ok(());
    }
    Err(format!(
        "an application in the namespace {namespace:?} is not permitted in project {:?}: see its sourceNamespaces",
        project.name
    ))
}

/// Whether an object may be written or deleted. An empty namespace means that it is cluster-scoped.
pub fn permits_resource(project: &Project, cluster: &Cluster, key: &ResourceKey) -> Result<(), String> {
    let spec = &project.spec;
    let (scope, whitelist, blacklist) = match key.namespace.as_str() {
        "" => ("cluster", Some(&spec.cluster_resource_whitelist), &spec.cluster_resource_blacklist),
        _ => ("namespace", spec.namespace_resource_whitelist.as_ref(), &spec.namespace_resource_blacklist),
    };
    let refuse = |why: String| Err(format!("{key} is not permitted in project {:?}: {why}", project.name));
    if whitelist.is_some_and(|list| !list.iter().any(|pattern| covers(pattern, key) == Ok(true))) {
        return refuse(format!("its {scope}ResourceWhitelist does not list it"));
    }
    for pattern in blacklist {
        match covers(pattern, key) {
            Ok(false) => {}
            Ok(true) => return refuse(format!("its {scope}ResourceBlacklist lists it")),
            Err(error) => return refuse(format!("in its {scope}ResourceBlacklist, {error}")),
        }
    }
    if key.namespace.is_empty() {
        return Ok(());
    }
    destinations::permits(project, cluster, &key.namespace).map_err(|reason| format!("{key}: {reason}"))
}

fn covers(pattern: &ResourcePattern, key: &ResourceKey) -> Result<bool, glob::PatternError> {
    // Only the lists of cluster-scoped kinds can name objects.
    let any_name = pattern.name.is_empty() || !key.namespace.is_empty();
    Ok(glob::matches_file_name(&pattern.kind, &key.kind)?
        && glob::matches_file_name(&pattern.group, &key.group)?
        && (any_name || glob::matches_file_name(&pattern.name, &key.name)?))
}

/// A demand of the project that Argosy cannot meet, so that it must not sync the application.
pub fn unsupported(project: &Project, app: &Application) -> Option<String> {
    let policies = project.spec.source_integrity.as_ref().map_or(&[][..], |rules| items(&rules["git"]["policies"]));
    let needs_signature = |url| policies.iter().any(|policy| sources::demands_signature(policy, url));
    let field = if !project.spec.signature_keys.is_empty() {
        "signatureKeys"
    } else if app.spec.all_sources().iter().any(|source| needs_signature(&source.repo_url)) {
        "sourceIntegrity"
    } else {
        return None;
    };
    Some(format!("project {:?} sets {field}, which is not supported: Argosy does not verify signatures", project.name))
}
