//! The clusters and namespaces that a project may deploy to.

use argosy_model::application::Destination;
use argosy_model::cluster::Cluster;
use argosy_model::glob::{self, Glob};
use argosy_model::project::Project;

pub(super) fn permits(project: &Project, cluster: &Cluster, namespace: &str) -> Result<(), String> {
    let refuse = |why: &str| {
        let (server, project) = (&cluster.server, &project.name);
        Err(format!(
            "the destination {server}, namespace {namespace:?}, is not permitted in project {project:?}: {why}"
        ))
    };
    let scoped = cluster.project == project.name;
    if project.spec.permit_only_project_scoped_clusters && !scoped {
        return refuse("it sets permitOnlyProjectScopedClusters, and the cluster's Secret does not name it");
    }
    let mut permitted = scoped && (cluster.namespaces.is_empty() || cluster.namespaces.iter().any(|n| n == namespace));
    for rule in &project.spec.destinations {
        match judge(rule, cluster, namespace) {
            Verdict::Permits => permitted = true,
            Verdict::Denies => return refuse("its destinations deny it"),
            Verdict::Silent => {}
        }
    }
    if permitted { Ok(()) } else { refuse("its destinations do not list it") }
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Permits,
    Denies,
    Silent,
}

fn judge(rule: &Destination, cluster: &Cluster, namespace: &str) -> Verdict {
    use Verdict::{Denies, Permits, Silent};
    let name = match judge_field(&rule.name, &cluster.name) {
        Permits if cluster.name.is_empty() => Silent,
        verdict => verdict,
    };
    match (judge_field(&rule.server, &cluster.server), name, judge_field(&rule.namespace, namespace)) {
        (Permits, _, Permits) | (_, Permits, Permits) => Permits,
        // As in Argo CD, a denied name holds in every namespace, and a denied server only in those of its rule.
        (_, Denies, _) | (Denies, _, Permits) | (Permits, _, Denies) | (_, Permits, Denies) => Denies,
        _ => Silent,
    }
}

/// A pattern with `!` permits all that it does not deny. If it is malformed, it denies everything.
fn judge_field(pattern: &str, value: &str) -> Verdict {
    match pattern.strip_prefix('!') {
        Some(denied) if Glob::new(denied).is_ok_and(|glob| !glob.matches(value)) => Verdict::Permits,
        Some(_) => Verdict::Denies,
        None if glob::matches(pattern, value) => Verdict::Permits,
        None => Verdict::Silent,
    }
}
