//! Objects in an application's namespace that belong to nobody.

use std::collections::HashSet;

use argosy_model::cluster::Cluster;
use argosy_model::glob;
use argosy_model::project::{Project, ResourcePattern};
use argosy_model::resource::{GroupKind, ResourceKey};
use argosy_model::settings::Tracking;

use crate::desired::Desired;
use crate::problem::{Problem, ProblemKind};
use crate::project::permits_resource;
use crate::tracking::Header;

/// An object that no other object owns.
#[derive(Clone, Debug, PartialEq)]
pub struct Root {
    key: ResourceKey,
    /// The application that it is marked for.
    owner: Option<String>,
}

impl Root {
    /// Endpoints belong to their Service, and tokens to their ServiceAccount, though neither says so in `ownerReferences`.
    pub fn of(kind: &GroupKind, header: &Header, tracking: &Tracking) -> Option<Self> {
        let key = ResourceKey::new(&kind.group, &kind.kind, &header.namespace, &header.name);
        let is_token = key.is_secret() && header.has_annotation("kubernetes.io/service-account.uid");
        let is_root = !(header.has_owner() || is_token || key.is("", "Endpoints"));
        is_root.then(|| Self { owner: header.owner(kind, tracking).map(str::to_owned), key })
    }
}

/// Which of one namespace's roots are orphans to an application. `exists` knows applications by instance name.
pub fn find<'a>(
    roots: &'a [Root],
    project: &Project,
    cluster: &Cluster,
    desired: &Desired,
    exists: impl Fn(&str) -> bool,
) -> Vec<&'a ResourceKey> {
    let Some(monitor) = &project.spec.orphaned_resources else { return Vec::new() };
    let wanted: HashSet<_> = desired.manifests.iter().map(|manifest| &manifest.key).collect();
    let stateful_sets: Vec<_> =
        roots.iter().filter(|root| root.key.is("apps", "StatefulSet")).map(|root| &root.key.name).collect();
    let is_orphan = |Root { key, owner }: &&Root| {
        !(owner.as_deref().is_some_and(&exists)
            || wanted.contains(key)
            || is_standing(key)
            || key.is("", "PersistentVolumeClaim") && stateful_sets.iter().any(|set| is_claim_of(&key.name, set))
            || monitor.ignore.iter().any(|pattern| ignores(pattern, key))
            || permits_resource(project, cluster, key).is_err())
    };
    roots.iter().filter(is_orphan).map(|root| &root.key).collect()
}

/// How many [`find`] finds.
pub fn count(
    roots: &[Root],
    project: &Project,
    cluster: &Cluster,
    desired: &Desired,
    exists: impl Fn(&str) -> bool,
) -> usize {
    find(roots, project, cluster, desired, exists).len()
}

pub fn warning(project: &Project, count: usize) -> Option<Problem> {
    let warns = project.spec.orphaned_resources.as_ref().is_some_and(|monitor| monitor.warn);
    (warns && count > 0)
        .then(|| ProblemKind::OrphanedResourceWarning.because(format!("Application has {count} orphaned resources")))
}

/// What Kubernetes itself puts into a namespace.
fn is_standing(key: &ResourceKey) -> bool {
    key.group.is_empty()
        && matches!(
            (&*key.kind, &*key.namespace, &*key.name),
            ("ServiceAccount", _, "default")
                | ("ConfigMap", _, "kube-root-ca.crt")
                | ("Service", "default", "kubernetes")
        )
}

/// A StatefulSet names its claims `TEMPLATE-SET-ORDINAL`.
fn is_claim_of(claim: &str, set: &str) -> bool {
    let Some((rest, ordinal)) = claim.rsplit_once('-') else { return false };
    ordinal.parse::<u32>().is_ok() && rest.strip_suffix(set).is_some_and(|template| template.ends_with('-'))
}

fn ignores(pattern: &ResourcePattern, key: &ResourceKey) -> bool {
    let covers = |pattern: &str, text| pattern.is_empty() || glob::matches(pattern, text);
    glob::matches(&pattern.group, &key.group) && covers(&pattern.kind, &key.kind) && covers(&pattern.name, &key.name)
}

#[cfg(test)]
mod tests {
    use argosy_model::settings::Settings;
    use serde_json::{Value, json};

    use super::*;

    fn root(group: &str, kind: &str, name: &str, mut metadata: Value) -> Option<Root> {
        (metadata["name"], metadata["namespace"]) = (name.into(), "shop".into());
        let header = Header::parse(json!({"metadata": metadata}).to_string().as_bytes()).unwrap();
        Root::of(&GroupKind::new(group, kind), &header, &Settings::default().tracking)
    }

    #[test]
    fn only_what_nobody_answers_for_is_an_orphan() {
        let spec = json!({
            "destinations": [{"server": "*", "namespace": "*"}],
            "namespaceResourceBlacklist": [{"group": "", "kind": "ResourceQuota"}],
            "orphanedResources": {"ignore": [{"kind": "Secret", "name": "*.example"}, {"group": "apps"}]},
        });
        let project = Project::parse(json!({"metadata": {"name": "p"}, "spec": spec}).to_string().as_bytes()).unwrap();
        let marked =
            |app| json!({"annotations": {"argocd.argoproj.io/tracking-id": format!("{app}:/ConfigMap:shop/a")}});
        for (kind, name, metadata, expected) in [
            ("ConfigMap", "a", json!({}), 1),
            ("ConfigMap", "a", marked("alive"), 0),
            ("ConfigMap", "a", marked("deleted"), 1),
            ("ConfigMap", "a", json!({"ownerReferences": [{}]}), 0),
            ("ConfigMap", "kube-root-ca.crt", json!({}), 0),
            ("ServiceAccount", "default", json!({}), 0),
            ("Service", "kubernetes", json!({}), 1),
            ("ResourceQuota", "a", json!({}), 0),
            ("Secret", "shop.example", json!({}), 0),
            ("Secret", "other", json!({}), 1),
            ("Secret", "token", json!({"annotations": {"kubernetes.io/service-account.uid": "1"}}), 0),
            ("PersistentVolumeClaim", "data-db-0", json!({}), 0),
            ("PersistentVolumeClaim", "data-mydb-0", json!({}), 1),
        ] {
            let roots: Vec<_> = [root("", kind, name, metadata), root("apps", "StatefulSet", "db", json!({}))]
                .into_iter()
                .flatten()
                .collect();
            let found = count(&roots, &project, &Cluster::in_cluster(), &Desired::default(), |app| app == "alive");
            assert_eq!(found, expected, "{kind} {name}");
        }
        assert_eq!(warning(&project, 3), None);
    }
}
