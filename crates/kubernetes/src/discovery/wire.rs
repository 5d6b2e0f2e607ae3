//! The documents of discovery, as far as they are read.

use serde::Deserialize;

use super::{Group, Kind, Version};

/// The answer at `/api` or `/apis`.
#[derive(Deserialize)]
pub(super) struct Root {
    kind: String,
    items: Option<Vec<AggregatedGroup>>,
    versions: Option<Vec<Box<str>>>,
    groups: Option<Vec<ListedGroup>>,
}

pub(super) enum Groups {
    Aggregated(Vec<Group>),
    /// Each group with its versions, the preferred one first. Their kinds take a request each.
    Listed(Vec<(Box<str>, Vec<Box<str>>)>),
}

impl Root {
    /// `None` for any other document, which must not pass for a server with no kinds.
    pub(super) fn into_groups(self) -> Option<Groups> {
        Some(match self.kind.as_str() {
            "APIGroupDiscoveryList" => Groups::Aggregated(self.items.into_iter().flatten().map(Into::into).collect()),
            "APIVersions" => Groups::Listed(vec![("".into(), self.versions?)]),
            "APIGroupList" => Groups::Listed(self.groups.into_iter().flatten().map(ListedGroup::into_names).collect()),
            _ => return None,
        })
    }
}

#[derive(Deserialize)]
struct AggregatedGroup {
    #[serde(default)]
    metadata: Metadata,
    #[serde(default)]
    versions: Vec<AggregatedVersion>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: Box<str>,
}

#[derive(Deserialize)]
struct AggregatedVersion {
    version: Box<str>,
    #[serde(default)]
    resources: Vec<AggregatedResource>,
    #[serde(default)]
    freshness: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AggregatedResource {
    resource: Box<str>,
    /// Missing or empty where only subresources are served.
    response_kind: Option<ResponseKind>,
    #[serde(default)]
    scope: String,
    verbs: Option<Vec<Verb>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseKind {
    kind: Box<str>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Verb {
    List,
    Watch,
    #[serde(other)]
    Other,
}

impl From<AggregatedGroup> for Group {
    fn from(group: AggregatedGroup) -> Self {
        let versions = group.versions.into_iter().map(|version| {
            let kinds = version.resources.into_iter().filter_map(|resource| {
                kind(resource.response_kind?.kind, resource.resource, resource.scope == "Namespaced", resource.verbs)
            });
            Version { name: version.version, stale: version.freshness == "Stale", kinds: kinds.collect() }
        });
        Self { name: group.metadata.name, versions: versions.collect() }
    }
}

fn kind(name: Box<str>, plural: Box<str>, namespaced: bool, verbs: Option<Vec<Verb>>) -> Option<Kind> {
    let verbs = verbs.unwrap_or_default();
    let (listable, watchable) = (verbs.contains(&Verb::List), verbs.contains(&Verb::Watch));
    let is_subresource = plural.contains('/');
    (!name.is_empty() && !is_subresource).then_some(Kind { name, plural, namespaced, listable, watchable })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedGroup {
    name: Box<str>,
    versions: Vec<ListedVersion>,
    preferred_version: Option<ListedVersion>,
}

#[derive(Deserialize, PartialEq)]
struct ListedVersion {
    version: Box<str>,
}

impl ListedGroup {
    fn into_names(mut self) -> (Box<str>, Vec<Box<str>>) {
        self.versions.sort_by_key(|version| Some(version) != self.preferred_version.as_ref());
        (self.name, self.versions.into_iter().map(|version| version.version).collect())
    }
}

/// The answer at `/apis/GROUP/VERSION`.
#[derive(Deserialize)]
pub(super) struct ResourceList {
    resources: Vec<ListedResource>,
}

#[derive(Deserialize)]
struct ListedResource {
    name: Box<str>,
    kind: Box<str>,
    namespaced: bool,
    verbs: Option<Vec<Verb>>,
}

impl ResourceList {
    pub(super) fn into_kinds(self) -> Box<[Kind]> {
        self.resources.into_iter().filter_map(|each| kind(each.kind, each.name, each.namespaced, each.verbs)).collect()
    }
}

/// The answer at `/version`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ServerVersion {
    git_version: String,
}

impl ServerVersion {
    pub(super) fn without_suffix(&self) -> String {
        let numbers = self.git_version.trim_start_matches('v').split(|c: char| !c.is_ascii_digit() && c != '.').next();
        format!("v{}", numbers.unwrap_or_default())
    }
}
