//! Cluster and repository Secrets that Argosy cannot use as they are.

use std::collections::BTreeMap;
use std::path::Path;

use argosy_model::cluster::Cluster;
use argosy_model::repository::Repositories;
use argosy_model::secret::Secret;

use super::findings::{Found, Topic};

pub(super) fn of_repository(secret: &Secret) -> Option<Found> {
    let alone = Repositories::new([secret], &BTreeMap::new(), "");
    let error = alone.access(secret.value("url"), secret.value("project")).err()?;
    let advice = "Mend the key, or use a token, an SSH key or a GitHub App in its place.";
    let found = Topic::Unsupported.found("Argosy cannot use the repository's Secret", advice);
    Some(found.about(format!("Secret {}", secret.name)).detail(error.to_string()))
}

/// Whether it is in the shards' image cannot be seen from here. That it is here is taken as a sign that it is known.
pub(super) fn credential_program(cluster: &Cluster) -> Option<Found> {
    let exec = cluster.connection.exec.as_ref()?;
    let is_cloud = exec.args.first().is_some_and(|cloud| ["aws", "gcp", "azure"].contains(&cloud.as_str()));
    if Path::new(&exec.command).ends_with("argocd-k8s-auth") && is_cloud {
        return None;
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_here = std::env::split_paths(&path).any(|folder| folder.join(&exec.command).is_file());
    let advice = "Put it into the image of Argosy's shards, or into a volume of theirs, with the files and the identity \
        that it needs. This command runs it too.";
    let found = match is_here {
        true => Topic::Note.found(format!("The shards need the credential program {}", exec.command), advice),
        false => Topic::Unsupported.found(format!("The credential program {} is missing", exec.command), advice),
    };
    Some(found.about(format!("Secret {}", cluster.secret_name)))
}
