//! Kinds whose health Argo CD takes from a script that Argosy was not given.

use std::collections::BTreeMap;

use argosy_model::application::Application;
use argosy_model::glob;
use argosy_model::resource::GroupKind;
use argosy_model::status::{HealthCode, ResourceStatus};

use super::findings::{Found, Topic};

/// A group and its kinds on each line. By default, Argo CD does not store in the status which objects have a health.
const SCRIPTED: &str = include_str!("scripted-kinds.txt");

fn is_scripted_in_argo_cd(GroupKind { group, kind }: &GroupKind) -> bool {
    let fits = |pattern: &str, name: &str| {
        pattern == name || pattern.contains('*') && glob::matches_file_name(pattern, name) == Ok(true)
    };
    let mut lines = SCRIPTED.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '));
    lines.any(|(pattern, kinds)| fits(pattern, group) && kinds.split(' ').any(|pattern| fits(pattern, kind)))
}

pub(super) fn missing_scripts(
    app: &Application,
    ours: &[ResourceStatus],
    has_script: impl Fn(&GroupKind) -> bool,
) -> Vec<Found> {
    let mut kinds = BTreeMap::<_, bool>::new();
    for resource in ours.iter().filter(|resource| !resource.hook) {
        *kinds.entry(resource.key().group_kind()).or_default() |= has_health(resource);
    }
    let is_reported = |kind: &GroupKind| {
        app.status.resources.iter().any(|it| (&it.group, &it.kind) == (&kind.group, &kind.kind) && has_health(it))
    };
    let exists = |kind: &GroupKind| ours.iter().any(|it| it.key().group_kind() == *kind && !is_missing(it));
    let advice = "Give --health-dir the resource_customizations of Argo CD's source, here and on Argosy's shards, or \
        put a script in argocd-cm. Until then, waves and rollouts may not wait for these objects as they do now.";
    let found = |(kind, has_health): (GroupKind, bool)| {
        let message = if has_script(&kind) {
            return None;
        } else if is_scripted_in_argo_cd(&kind) {
            format!("Argo CD has a health script for {kind}, and Argosy has none")
        } else if !has_health && is_reported(&kind) && exists(&kind) {
            format!("Argo CD reports a health for {kind}, and Argosy would not")
        } else {
            return None;
        };
        Some(Topic::Unsupported.found(message, advice))
    };
    kinds.into_iter().filter_map(found).collect()
}

fn is_missing(resource: &ResourceStatus) -> bool {
    resource.health.as_ref().is_some_and(|health| health.status == HealthCode::Missing)
}

fn has_health(resource: &ResourceStatus) -> bool {
    resource.health.is_some() && !is_missing(resource)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_known_by_name_and_by_wildcard() {
        for (group, kind, expected) in [
            ("cert-manager.io", "Certificate", true),
            ("cert-manager.io", "Order", false),
            ("s3.aws.upbound.io", "Bucket", true),
            ("apps", "Deployment", false),
            ("batch", "CronJob", false),
        ] {
            assert_eq!(is_scripted_in_argo_cd(&GroupKind::new(group, kind)), expected, "{kind}.{group}");
        }
    }
}
