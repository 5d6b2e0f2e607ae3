//! The service account that a sync acts as.

use argosy_model::application::Application;
use argosy_model::cluster::Cluster;
use argosy_model::glob::Glob;
use argosy_model::project::Project;
use argosy_model::settings::Impersonation;

/// The user to impersonate under the given setting, or `None` to act with the cluster's own credentials.
pub fn impersonated_user(
    setting: Impersonation,
    project: &Project,
    app: &Application,
    cluster: &Cluster,
) -> Result<Option<String>, String> {
    match setting {
        Impersonation::Off => Ok(None),
        Impersonation::Optional => first_match(project, app, cluster),
        Impersonation::Enforced => service_account(project, app, cluster).map(Some),
    }
}

/// The project's service account for this destination, as `system:serviceaccount:NAMESPACE:NAME`.
pub fn service_account(project: &Project, app: &Application, cluster: &Cluster) -> Result<String, String> {
    first_match(project, app, cluster)?.ok_or_else(|| {
        format!(
            "project {:?} has no service account for {}, namespace {:?}: see its destinationServiceAccounts",
            project.name, cluster.server, app.spec.destination.namespace
        )
    })
}

fn first_match(project: &Project, app: &Application, cluster: &Cluster) -> Result<Option<String>, String> {
    let invalid = |cause: String| format!("in the destinationServiceAccounts of project {:?}, {cause}", project.name);
    let compile = |pattern| Glob::new(pattern).map_err(|error| invalid(error.to_string()));
    let destination = &app.spec.destination.namespace;
    for rule in &project.spec.destination_service_accounts {
        if !(compile(&rule.server)?.matches(&cluster.server) && compile(&rule.namespace)?.matches(destination)) {
            continue;
        }
        let account = &rule.default_service_account;
        let home = if destination.is_empty() { &app.metadata.namespace } else { destination };
        let (namespace, name) = account.split_once(':').unwrap_or((home, account));
        if !is_name(namespace) || !is_name(name) {
            return Err(invalid(format!("{name:?} in the namespace {namespace:?} cannot be a service account")));
        }
        return Ok(Some(format!("system:serviceaccount:{namespace}:{name}")));
    }
    Ok(None)
}

/// The result goes into a header, and the namespace is the application's word.
fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
}
